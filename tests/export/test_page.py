"""The flame graph page's first view, and its mouse and keys, in Chromium and in Firefox."""

import os
import re
from pathlib import Path

import pytest

from page import ROW, colour_at, details, show, table
from perfdata import MS, Recording
from recording import wait_until
from scenes import HOSTILE_NAMES, nap, record_names, shop, spent
from support import perfreel


@pytest.fixture
def page(browser):
    return show(browser, "-i", shop())


def test_the_page_needs_nothing_else_and_has_the_inputs_total(chromium):
    page = show(chromium, "-i", shop())
    assert [request["request"]["url"][:5] for request in page.seen("Network.requestWillBeSent")] \
        == ["file:"]
    assert details(page) == ["all", "total 1 s (100.0%)"]
    assert page.text("#about").startswith("100 samples")


def test_the_heading_has_a_date_only_if_the_input_has_one(browser):
    os.utime(shop(), (0, 1_750_000_000))
    assert "2025" in show(browser).text("#about")
    Path("stacks").write_text("main;f 3\n")
    assert show(browser, "-i", "stacks").text("#about") == "3 samples"


def test_the_table_counts_a_recursive_function_once_and_sorts(page):
    assert table(page) == ["40.0% 40.0% [compare]", "20.0% 30.0% [sort]", "20.0% 40.0% [write]",
                           "20.0% 20.0% in_kernel", "0.0% 100.0% [main]", "0.0% 30.0% [parse]"]
    page.click("th:nth-child(2) button")
    assert table(page)[0] == "0.0% 100.0% [main]"


def test_a_click_zooms_and_hovering_shows_a_tooltip(page):
    page.mouse("Moved", "#flames", 0.35, 2.5 * ROW)
    assert page.each("#tip p") == ["[sort]", "sort", "total 300 ms (30.0%)", "self 200 ms (20.0%)"]
    assert colour_at(page, 0.1, 4)[3] == 0
    page.click("#flames", 0.35, 2.5 * ROW)
    assert colour_at(page, 0.1, 4)[3] == 255 and colour_at(page, 0.5, 3)[3] == 0
    page.click("#reset")
    assert details(page)[0] == "all" and colour_at(page, 0.1, 4)[3] == 0


def test_an_animated_zoom_finishes(chromium):
    page = show(chromium, "-i", shop(), motion="no-preference")
    page.click("#flames", 0.35, 2.5 * ROW)
    wait_until(lambda: colour_at(page, 0.005, 4)[3] == 255)


def test_the_keyboard_walks_and_zooms(page):
    def name_after(*keys):
        page.press(*keys)
        return details(page)[0]

    assert name_after("ArrowDown", "ArrowDown") == "[write]"
    assert name_after("ArrowDown", "ArrowLeft") == "[sort]"
    assert name_after("ArrowLeft", "ArrowUp", "Enter") == "[parse]"
    assert name_after("ArrowRight") == "[parse]"
    assert name_after("Backspace") == "[main]"
    assert name_after("Escape") == "all"
    page.press("?")
    assert page.each("dialog", "e.open") == [True]


@pytest.mark.parametrize("text, matched", [
    ("SORT", "Matched 30.0% (300 ms)"), ("[parse]", "Matched 30.0% (300 ms)"),
    ("compare|sort", "No match"), ("[libc.so.6]", "No match"), ("foo(", "No match"),
])
def test_a_search_counts_each_stack_once(page, text, matched):
    page.press("/", *text)
    assert page.text("#matched") == matched


def test_a_row_of_the_table_highlights_its_function(page):
    before = colour_at(page, 0.2, 3)
    page.click("#functions tbody tr")
    assert page.text("#matched") == "Matched 40.0% (400 ms)"
    assert before != colour_at(page, 0.2, 3) and colour_at(page, 0.2, 2)[3] < 255


def test_the_inverted_view_starts_at_the_leaves(page):
    page.press("i", "ArrowDown")
    assert details(page)[::2] == ["[compare]", "total 400 ms (40.0%)"]
    page.press("ArrowDown")
    assert details(page)[::2] == ["[parse]", "total 300 ms (30.0%)"]


def test_a_thread_and_an_event_can_be_chosen(page):
    page.choose("#thread", "porter (tid 2)")
    assert details(page)[1] == "total 400 ms (100.0%)"
    page.choose("#event", "page-faults")
    assert details(page)[1] == "total 100 (100.0%)" and table(page)[0] == "100.0% 100.0% [write]"


def test_a_time_range_can_be_dragged_moved_and_set_by_keyboard(page):
    page.drag("#timeline", 0, 0.298)
    assert table(page)[0] == "100.0% 100.0% [compare]" and "300 ms" in details(page)[1]
    page.drag("#timeline", 0.1, 0.99)
    assert table(page)[0].endswith("in_kernel")
    page.press("Escape")
    assert details(page)[1] == "total 1 s (100.0%)"
    page.press("+", "ArrowLeft")
    assert details(page)[1] == "total 500 ms (100.0%)" and len(table(page)) == 4


def test_a_range_gets_its_part_of_a_wait(browser):
    page = show(browser, "-i", nap(), "--time-kind", "wall")
    assert details(page)[1] == "total 1 s (100.0%)"
    page.drag("#timeline", 0.5, 0.75)
    first, end = map(float, re.findall(r"[\d.]+", page.text("#range"))[:2])
    assert details(page)[1] == f"total {(end - first) * 1000:.4g} ms (100.0%)" and end > 0.7


def test_the_theme_follows_the_system_until_it_is_switched(chromium):
    def brightness():
        return int(re.search(r"\d+", page.each("body", "getComputedStyle(e).background")[0])[0])

    page = show(chromium, "-i", shop(), scheme="dark")
    dark_box = colour_at(page, 0.5, 1)
    assert brightness() < 50
    page.press("t")
    assert brightness() > 200 and sum(colour_at(page, 0.5, 1)) > sum(dark_box)


def test_hostile_thread_names_stay_distinct_and_are_escaped(browser):
    record_names()
    page = show(browser)
    threads = page.each("optgroup[label=Threads] option")
    assert {thread.split(" (tid")[0] for thread in threads} - {"names"} == HOSTILE_NAMES
    assert page.each("b") == [] and len(page.each("script")) == 2


def test_hostile_function_names_and_paths_are_escaped(browser):
    name = "<!--<script><b>&amp"
    page = show(browser, "-i", spent(f"{name}.data", **{name: 1}))
    page.mouse("Moved", "#flames", 0.5, 2.5 * ROW)
    assert page.text("h1") == f"{name}.data" and page.each("#tip p")[:2] == [f"[{name}]", name]
    assert page.each("b") == [] and table(page)[0] == f"100.0% 100.0% [{name}]"


def test_a_long_name_loses_its_template_arguments_first(browser):
    name = "std::map<std::string, std::less<std::string> >::operator< <int>"
    page = show(browser, "-i", spent("perf.data", **{name: 1}))
    assert table(page)[0] == "100.0% 100.0% [std::map<…>::operator< <…>]"


def test_a_page_with_no_sample_says_so(browser):
    page = show(browser, "-i", shop(), "--pid", "9")
    page.press("ArrowDown", "Enter", "i", "/", "a")
    assert page.each("#empty", "e.hidden") == [False]


@pytest.mark.unsanitized
def test_a_stack_thousands_deep_can_be_followed_to_its_end(chromium):
    made = Recording()
    made.map("main", "again", "end")
    made.sample(f"main;{'again;' * 5000}end")
    page = show(chromium, "-i", made.save())
    page.evaluate("Array.from({length: 5002}, () => document.body.dispatchEvent("
                  "new KeyboardEvent('keydown', {key: 'ArrowDown', bubbles: true}))).length")
    page.settle()
    assert details(page)[0] == "[end]" and page.each("#scroller", "e.scrollTop")[0] > 4900 * ROW


def test_a_diff_colours_growth_shrinking_and_noise(browser):
    perfreel("diff", spent("a", falls=600, gone=100, grows=200, stays=100),
             spent("b", falls=300, grows=600, stays=110), "--html", "out.html")
    browser.open("out.html")
    falls, grows, stays = (colour_at(browser, across, 2)[:3] for across in (0.2, 0.6, 0.97))
    assert falls[2] > falls[0] + 50 and grows[0] > grows[2] + 50 and max(stays) < min(stays) + 20
    assert details(browser) == ["all", "1 s → 1.01 s", "+10 ms (+1.0%), within noise"]
    assert table(browser)[:3] == ["+400 ms +400 ms 200 ms 600 ms [grows]",
                                  "−300 ms −300 ms 600 ms 300 ms [falls]",
                                  "−100 ms −100 ms 100 ms 0 [gone]"]
    assert set(browser.each("td:not(:last-child)", "e.scrollWidth <= e.clientWidth")) == {True}
    browser.click("#functions tbody tr:nth-child(3)")
    assert browser.text("#matched") == "Gone: it was 100 ms"
    assert details(browser)[2:] == ["100 ms → 0", "−100 ms (gone)"]
    browser.press("Escape")
    browser.click("#flames", 0.65, 2.5 * ROW)
    assert details(browser)[::2] == ["[gone]", "100 ms → 0"]


def test_a_measured_wait_has_no_noise(browser):
    arguments = [nap("a", 900 * MS), nap("b", 910 * MS), "--time-kind", "off", "--html", "out.html"]
    assert "+10.00      +1.1%    " in perfreel("diff", *arguments).stdout
    browser.open("out.html")
    assert details(browser)[-1] == "+10 ms (+1.1%)"
