"""Opens the flame graph page in a browser, and reads it."""

from support import perfreel

ROW = 18


def show(browser, *flags, **options):
    perfreel("convert", "-o", "out.html", *flags)
    browser.open("out.html", **options)
    return browser


def details(page):
    return page.text("#details").split("  ·  ")


def table(page):
    return page.each("#functions tbody tr",
                     "[...e.cells].map(c => c.firstChild.textContent).join(' ')")


def pixel(page, canvas, across, down):
    return page.each(canvas, f"[...e.getContext('2d').getImageData("
                             f"e.width * {across}, {down}, 1, 1).data]")[0]


def colour_at(page, across, row):
    return pixel(page, "#flames", across, row * ROW + 3)


def named_colour(page, name):
    digits = page.each("html", f"getComputedStyle(e).getPropertyValue('--{name}')")[0]
    return [*bytes.fromhex(digits[1:]), 255]
