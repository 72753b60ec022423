"""The page as an investigation: its address, its numbers beside `report`'s, and its other views."""

import collections
import os
import random
import re
import shlex
import xml.etree.ElementTree as xml
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

import pytest

from page import ROW, colour_at, details, named_colour, pixel, show, table
from perf_abi import CPU_CLOCK, PAGE_FAULTS
from perfdata import CHRISTMAS, MS, SECOND, Recording
from recording import record, wait_until
from scenes import shop, spent
from schedule import PREEMPTED, Schedule
from support import ROOT, need_recording, perfreel, workload
from totals import folded_totals, inputs, report_totals


def shown(percent):
    """JavaScript rounds a tie up, where Python's format rounds it to even."""
    return f"{Decimal(percent).quantize(Decimal('0.1'), ROUND_HALF_UP)}%"


@pytest.fixture
def page(browser):
    return show(browser, "-i", shop())


def all_shown(page):
    return [page.each("select, input", "e.value"), page.each("button", "e.ariaPressed"),
            table(page), page.each("#range, #matched, #command, #about, #chips"),
            [colour_at(page, 0.06 + across / 8, row) for across in range(8) for row in (1, 2)]]


def its_command(page, *more):
    """The flags of the `report` that the page says gives its numbers."""
    program, command, *flags = shlex.split(page.text("#command"))
    assert (program, command) == ("perfreel", "report")
    return [*flags, *more]


def test_each_step_survives_a_reload_and_is_undone_by_back(page):
    steps = [lambda: page.choose("#thread", "clerk"), lambda: page.drag("#timeline", 0.1, 0.55),
             lambda: page.press("i"), lambda: page.press("/", *"sort", "ArrowDown"),
             lambda: page.click("#flames", 0.2, 1.5 * ROW), lambda: page.press("h")]
    views = [all_shown(page)]
    for step in steps:
        step()
        page.mouse("Moved", "h1")
        views.append(all_shown(page))
        assert views[-1] != views[-2]
    address = page.evaluate("location.hash")
    page.reload()
    assert all_shown(page) == views[-1]
    for view in reversed(views[:-1]):
        page.back()
        assert all_shown(page) == view
    page.open("out.html", address)
    assert all_shown(page) == views[-1]


def test_menus_and_numbers_agree_after_a_visit_elsewhere(page):
    page.choose("#event", "page-faults")
    page.choose("#thread", "porter")
    before = all_shown(page)
    Path("other.html").write_text("<title>other</title>")
    page.visit(Path("other.html").resolve().as_uri())
    page.return_from_another_page()
    assert all_shown(page) == before and details(page)[1] == "total 100 (100.0%)"


def test_an_edited_address_breaks_nothing(chromium):
    page = show(chromium, "-i", shop())
    fields = re.findall(r"'(\w+)'", (ROOT / "src/export/html/page/address.js").read_text().split(
        "];")[0])
    choose = random.Random(1)
    values = ["", "1", "2.3", "0.1.2.3", "99999", "-1", "x", "callers", "inverted", "old", "5.900"]
    for _ in range(60):
        address = "&".join(f"{field}={choose.choice(values)}" for field in choose.sample(fields, 7))
        page.evaluate(f"location.hash = '{address}'")
        page.settle()
        assert re.match(r"[\d,]+ samples?", page.text("#about")), address


def test_each_graph_keeps_its_zoom_and_a_dropped_zoom_stays_dropped(page):
    page.click("#flames", 0.35, 2.5 * ROW)
    page.press("i", "i")
    assert details(page)[0] == "[sort]"
    page.choose("#thread", "porter")
    page.choose("#thread", "All")
    assert details(page)[0] == "[main]"


def test_self_time_is_reports_and_inlined_time_is_shown_as_such(browser):
    need_recording()
    record("-e", "cpu-clock:u", "--call-graph", "live", "timeout", "0.4", workload("inlines"),
           status=None)
    page = show(browser, "-c", "inlines")
    (rows,) = report_totals(*its_command(page)).values()
    whole = sum(period for period, _ in rows)
    cells = page.each("#functions tbody tr", "[e.cells[0].textContent, e.cells[2].title]")
    period, name = max(rows)
    assert cells[0] == [shown(100 * period / whole), name[4:]]
    page.press("i", "ArrowDown")
    assert details(page)[0] == name[4:] and details(page)[2].endswith(f"({cells[0][0]})")
    page.press("/", *"::mix")
    leaves = sum(count for stack, count in folded_totals("-c", "inlines").items()
                 if re.search(r"mix[^;]*$", stack))
    page.press("Escape", "/", *"mix")
    assert leaves and table(page)[0].startswith(f"({shown(100 * leaves / whole)})")


@pytest.mark.parametrize("how", ["table", "search"])
def test_thin_frames_are_marked_and_visited(browser, how):
    made = Recording()
    made.map("main", "a", "b", "c", "deep", "wide", "needle")
    for stack, period in [("main;a;deep;needle", 3), ("main;b", 40_000), ("main;c;needle", 2),
                          ("main;wide", 60_000)]:
        made.sample(stack, period=period * MS)
    page = show(browser, "-i", made.save())
    if how == "table":
        page.click("#functions tbody tr:nth-child(3)")
    else:
        page.press("/", *"needle", "ArrowDown")
    assert colour_at(page, 0.001, 4) == named_colour(page, "accent")
    for key, weight in [("n", 3), ("n", 2), ("N", 3), ("n", 2), ("n", 3)]:
        page.press(key)
        assert details(page)[::2] == ["[needle]", f"total {weight} ms (0.0%)"]
        assert colour_at(page, 0.5, 2)[3] > 0 and page.each("#reset", "e.disabled") == [False]


@pytest.mark.parametrize("pattern, matched", [
    ("compare|SORT", "Matched 60.0%"), ("^\\[(\\w+_?)+alloc\\]$", "Matched 10.0%"),
    ("^.(a|aa)+b", "No match"), ("foo(", "Not a valid pattern"), ("a{1,9999}", "too large"),
    ("(a)\\1", "not supported"), ("\\bs[n-p]r?t{1,2}\\b", "Matched 20.0%"), ("x*", "Matched 100")])
def test_a_regular_expression_is_a_mode_that_cannot_hang(browser, pattern, matched):
    page = show(browser, "-i", spent("a", compare=4, sort=2, _int_malloc=1, **{"a" * 200: 3}))
    page.click("#regex")
    page.press("/", *pattern)
    assert matched in page.text("#matched")


def test_regular_expressions_match_as_the_browsers_own(chromium):
    source = (ROOT / "src/export/html/page/regex.js").read_text().replace("export ", "")
    choose = random.Random(5)

    def pattern(depth):
        atom = choose.choice(["a", "B", ".", "[^a]", "\\w", "\\.", "_"] + depth * [None, None])
        atom = atom or f"({choose.choice(['', '?:'])}{pattern(depth - 1)}|{pattern(depth - 1)})"
        return (choose.choice(["", "", "", "^", "\\b"]) + atom
                + choose.choice(["", "", "*", "+", "?", "{2}", "{1,3}?", "{2,}"])
                + (pattern(depth - 1) if depth else choose.choice(["", "", "$", "\\B"])))

    patterns = [pattern(2) for _ in range(400)]
    texts = ["".join(choose.choices("abA._ ", k=choose.randrange(7))) for _ in range(40)]
    chromium.visit("about:blank")
    outcomes = chromium.evaluate(f"""(() => {{ {source}; return {patterns}.flatMap(p => {{
        const ours = new LinearRegex(p);
        return {texts}.map(t => ours.test(t) === RegExp(p, 'i').test(t) ? ours.test(t) : p);
    }}); }})()""")
    assert set(outcomes) == {True, False}


def test_a_narrow_window_keeps_the_numbers_and_shows_the_focus(chromium):
    page = show(chromium, "-i", spent("perf.data", **{"long" * 200: 1}), width=420)
    page.press("ArrowDown", "ArrowDown")
    assert page.each("#details :last-child", "e.getBoundingClientRect().right")[0] <= 420
    assert page.each("#details :last-child, html", "e.scrollWidth <= e.clientWidth") == [True] * 2
    assert page.each("#callees", "getComputedStyle(e, '::after').borderTopWidth") == ["2px"]
    assert pixel(page, "#flames", 0.5, 2 * ROW) == named_colour(page, "accent")


def busy(path="perf.data", seed=1):
    """Four seconds of threads that run and wait at random, in two containers."""
    choose = random.Random(seed)
    made = Recording(switches=True, monotonic=True, now=5 * SECOND + 123)
    made.describe_host("web1")
    made.set_anchors((5 * SECOND, CHRISTMAS))
    made.map("main", "a", "b", "c")
    made.comm(1, "x*'y")
    made.comm(2, "other", pid=1)
    waiting = set()
    while made.now < 9 * SECOND:
        made.now += choose.randrange(1, 6 * MS)
        tid = choose.choice([1, 2])
        if tid in waiting:
            made.switch_in(tid, 1)
            waiting.remove(tid)
        elif choose.random() < 0.2:
            made.switch_out(tid, 1, preempted=choose.random() < 0.5)
            waiting.add(tid)
        else:
            made.sample(f"main;{choose.choice('abc')}", tid, 1, period=MS, cpu=choose.randrange(2))
    return made.save(path)


@pytest.mark.parametrize("kind", ["cpu", "wall"])
def test_the_pages_command_gives_its_numbers_for_any_range(browser, kind):
    page = show(browser, "-i", busy(), "--time-kind", kind, "--time", "5.5,8.7")
    assert "filtered by --time 5.5,8.7" in page.text("#about")
    page.choose("#thread", "x*'y")
    page.drag("#timeline", 0.31, 0.62)
    for _ in range(11):
        total = sum(folded_totals(*its_command(page)).values())
        unit = {"s": SECOND, "ms": MS, "µs": 1000, "0": 1}
        number, *rest = details(page)[1].split()[1:-1]
        assert float(number) * unit[(rest or "0")[0]] == pytest.approx(total, rel=6e-4)
        page.press("+")
    first, end = map(float, re.findall(r"[\d.]+", page.text("#range"))[:2])
    assert end - first == pytest.approx(0.002)
    assert re.search(rf"s \(\d\d:\d\d:{first + 0.5:06.3f} to ", page.text("#range"))


def test_a_hybrid_cpu_opens_on_the_event_with_the_samples(browser):
    made = Recording({"cpu_atom/cycles/": CPU_CLOCK, "cpu_core/cycles/": PAGE_FAULTS})
    made.map("main")
    for event in ["cpu_atom/cycles/"] * 3 + ["cpu_core/cycles/"] * 1230:
        made.sample("main", event=event)
    page = show(browser, "-i", made.save())
    assert page.each("#event option", "[e.text, e.selected]") == [
        ["cpu_atom/cycles/ – 3 samples", False], ["cpu_core/cycles/ – 1,230 samples", True]]


def test_callers_are_merged_above_a_function_and_callees_below(page):
    page.click("#functions tbody tr")
    page.press("c")
    height = page.each("#caller-flames", "e.clientHeight")[0]
    tips = []
    for across, row in [(0.5, 0), (0.3, 1), (0.9, 1), (0.9, 2), (0.9, 3)]:
        page.mouse("Moved", "#caller-flames", across, height - (row + 0.5) * ROW)
        tips.append(page.each("#tip p")[:3:2])
    assert tips == [["[compare]", "total 400 ms (40.0%)"], ["[parse]", "total 300 ms (30.0%)"],
                    *[[name, "total 100 ms (10.0%)"] for name in ("[sort]", "[sort]", "[main]")]]
    page.click("#functions tbody tr:nth-child(2)")
    page.mouse("Moved", "#flames", 0.1, 2.5 * ROW)
    assert page.each("#tip p")[:3:2] == ["[compare]", "total 100 ms (10.0%)"]
    page.click("#chips button")
    assert page.each("#callers", "e.hidden") == [True]


def test_frames_are_hidden_and_merged_and_the_total_stays(page):
    def after(row, key):
        page.click(f"#functions tbody tr:nth-child({row})")
        page.press(key)
        rows = table(page)
        assert details(page) == ["all", "total 1 s (100.0%)"]
        page.click("#chips button")
        return rows

    assert after(1, "h")[:2] == ["30.0% 30.0% [parse]", "30.0% 30.0% [sort]"]
    assert after(3, "f")[:2] == ["40.0% 40.0% [compare]", "40.0% 40.0% [write]"]
    assert "in_kernel" not in "".join(after(4, "H"))
    assert "20.0% 20.0% [in_kernel]" in after(4, "F")
    assert colour_at(page, 0.35, 4)[3] == 255
    page.press("r")
    page.mouse("Moved", "#flames", 0.35, 3.5 * ROW)
    assert page.each("#tip p")[0] == "[compare]" and colour_at(page, 0.35, 4)[3] == 0


def test_a_deep_stack_is_inverted_with_its_frames_hidden_and_collapsed(chromium):
    made, names = Recording(), [f"f{n}" for n in range(12)]
    made.map("noise", *names)
    made.sample(";".join(f"{name};noise;{name}" for name in names) + ";noise")
    page = show(chromium, "-i", made.save())
    page.click("#functions tbody tr")
    page.press("h", "r", "i")
    for name in reversed(names):
        page.press("ArrowDown")
        assert details(page)[0] == f"[{name}]"


def test_source_lines_have_their_shares_and_are_there_only_if_asked_for(browser):
    need_recording()
    record("-e", "cpu-clock:u", "-g", workload("spin"), 100)
    page = show(browser, "--source")
    page.click("#functions tbody tr")
    (rows,) = report_totals(fields="period,srcline").values()
    period, place = max(rows)
    number = int(place.split(":")[1])
    text = (ROOT / "tests/workloads/spin.c").read_text().split("\n")[number - 1].expandtabs()
    lines = page.each("#source tbody tr", "[0, 2, 3].map(at => e.cells[at].textContent)")
    assert [shown(100 * period / sum(row[0] for row in rows)), str(number), text] in lines
    assert text.strip() not in perfreel("convert", "--to", "html").stdout
    assert "--source is for html" in perfreel("convert", "--source", "--to", "folded",
                                              status=2).stderr


def test_a_periodic_stall_is_a_line_in_the_heat_map(browser):
    made = Recording()
    made.map("work", "collect")
    for ms in range(0, 40_000, 5):
        if not 400 <= ms % 1000 < 500:
            made.sample("collect" if 500 <= ms % 1000 < 600 else "work", period=5 * MS,
                        time=SECOND + ms * MS)
    page = show(browser, "-i", made.save())
    page.press("m")
    for across in (0.21, 0.51, 0.91):
        assert [pixel(page, "#heat-map", across, down)[3] > 0 for down in (52, 67, 82)] == [
            True, False, True]
    page.drag("#heat-map", 0.51, 0.51, 76, 88)
    assert page.text("#range").startswith("20.50 to 20.60 s")
    assert table(page) == ["100.0% 100.0% [collect]"]


def waits():
    it = Schedule({1: "client", 2: "server"}, switch_records=True, stacks=True)
    it.switch(0, 1)
    it.switch(1, 2)
    it.wake(600_000, 1)
    it.switch(1_000_000, 1, PREEMPTED)
    return it.save()


def test_waits_have_their_states_colours_lanes_and_labels(browser):
    page = show(browser, "-i", waits(), "--time-kind", "wall")
    assert page.each("#legend span") == ["running", "runnable", "blocked"]
    for across, state in [(0.3, "blocked"), (0.8, "runnable")]:
        assert pixel(page, "#lanes", across, 8) == named_colour(page, state)
    page.choose("#group", "By state")
    assert [colour_at(page, across, 1) for across in (0.2, 0.8)] == [
        named_colour(page, state) for state in ("runnable", "blocked")]
    page.choose("#where", "runnable")
    assert details(page)[1] == "total 400 ms (100.0%)" and page.text("#chips") == "state = runnable"
    assert sum(folded_totals(*its_command(page)).values()) == 400 * MS
    page.click("#lanes", 0.5, 8)
    assert page.each("#thread", "e.selectedOptions[0].text")[0].startswith("client")


def test_summaries_have_a_timeline_and_hosts(browser):
    for host in ("web1", "web2"):
        for minute in range(6):
            made = Recording(monotonic=True, now=(60 * minute + 1) * SECOND)
            made.describe_host(host)
            made.set_anchors((SECOND, CHRISTMAS), boot=len(host) + int(host[-1]))
            made.map("early", "late")
            for _ in range(59):
                made.sample("early" if minute < 3 else "late", period=SECOND * int(host[-1]))
                made.now += SECOND
            perfreel("push", "--to", "summaries", made.save_file(f"{host}-{minute}"))
    page = show(browser, "-i", "summaries")
    assert "12 inputs  ·  2 hosts" in page.text("#about")
    page.drag("#timeline", 0.5, 0.84)
    page.choose("#where", "web2")
    assert table(page) == ["100.0% 100.0% [late]"] and details(page)[1] == "total 236 s (100.0%)"
    assert sum(folded_totals(*its_command(page)).values()) == 236 * SECOND
    page = show(browser, *inputs("web1-0", "web2-5"))
    page.choose("#group", "By host")
    page.press("ArrowDown")
    assert details(page)[:2] == ["web2", "total 118 s (66.7%)"]


def test_two_ranges_are_compared_at_one_length(browser):
    made = Recording()
    made.map("main", "steady", "new")
    for ms in range(3000):
        for stack in ["main;steady"] + ["main;new"] * (ms >= 2000):
            made.sample(stack, period=MS, time=SECOND + ms * MS)
    page = show(browser, "-i", made.save(), fragment="#range=0.1000")
    page.click("#compare")
    assert "Now drag" in page.text("#range")
    page.drag("#timeline", 0.7, 0.999)
    rows = {row.split()[-1]: row.split() for row in table(page)}
    assert "scaled" in page.text("#range") and rows["[steady]"][:2] == ["0", "0"]
    assert rows["[new]"][0] == "+" + rows["[new]"][-3] and "grew" in page.text("#legend")
    red, _, blue, _ = colour_at(page, 0.2, 2)
    assert red > blue + 50


def test_the_view_is_saved_as_svg_and_png(browser):
    name = "<b>&amp"
    page = show(browser, "-i", spent("perf.data", **{name: 3, "other": 1}))
    page.click("#flames", 0.3, 2.5 * ROW)
    for kind in ("svg", "png"):
        page.click(f"#save-{kind}")
        path = page.downloads / f"flames.{kind}"
        wait_until(lambda: path.exists() and re.search(b"</svg>|IEND", path.read_bytes()[-8:]))
    texts = [node.text for node in xml.parse(page.downloads / "flames.svg").iter() if node.text]
    assert texts[2:] == ["all", "[main]", f"[{name}]"] and texts[1] == page.text("#command")
    width = int.from_bytes((page.downloads / "flames.png").read_bytes()[16:20], "big")
    assert width == 2 * page.each("#flames", "e.clientWidth")[0]


def test_the_table_has_the_totals_of_folded_stacks(browser):
    choose, made, names = random.Random(3), Recording(), [f"f{n}" for n in range(12)]
    made.map(*names)
    for _ in range(500):
        made.sample(";".join(choose.choices(names, k=choose.randrange(1, 9))), period=MS)
    page = show(browser, "-i", made.save())
    own, total = collections.Counter(), collections.Counter()
    for stack, weight in folded_totals().items():
        own[stack.split(";")[-1]] += weight / (5 * MS)
        total.update(dict.fromkeys(stack.split(";")[1:], weight / (5 * MS)))
    assert set(table(page)) == {f"{shown(own[name])} {shown(total[name])} {name}" for name in total}


def test_view_opens_a_private_page_or_gives_its_path(tmp_path):
    bare = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    bare.update(TMPDIR=str(tmp_path), BROWSER="")
    result = perfreel("view", shop("a.data"), env=bare)
    path = Path(result.stdout.strip())
    assert "no browser" in result.stderr and path.parent.stat().st_mode & 0o777 == 0o700
    assert path.read_text() == perfreel("convert", "--to", "html", "-i", "a.data").stdout
    result = perfreel("view", "a.data", "-o", "it's $(here).html",
                      env={**bare, "BROWSER": "cp -t ."})
    assert "are the same file" in result.stderr and Path("it's $(here).html").exists()
    Path("xdg-open").write_text('#!/bin/sh\ncp "$1" opened.new; mv opened.new opened\n')
    Path("xdg-open").chmod(0o700)
    result = perfreel("view", "a.data", env={**bare, "DISPLAY": ":9",
                                             "PATH": f"{tmp_path}:{bare['PATH']}"})
    assert "no browser" not in result.stderr and wait_until(Path("opened").exists)
    before = set(tmp_path.glob("perfreel-*"))
    assert "absent" in perfreel("view", "absent", env=bare, status=1).stderr
    assert set(tmp_path.glob("perfreel-*")) == before
