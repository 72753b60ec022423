"""The flame graph page on maze, in each browser that is installed."""

import contextlib
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Iterator

from harness import DATA, PERFREEL, ROOT, ROUNDS, Row, in_seconds, measure, recording

sys.path.insert(0, str(ROOT / "tests/lib"))
from browser import Chromium, Firefox, find_chromium, find_firefox  # type: ignore  # noqa: E402

# Notes the longest time from an input event until the frame that follows it has been drawn.
WATCH = """['keydown', 'click', 'change', 'pointermove', 'lostpointercapture', 'popstate'].forEach(
    type => addEventListener(type, () => {
        const start = performance.now();
        requestAnimationFrame(() => requestAnimationFrame(() => {
            window.slowest = Math.max(window.slowest ?? 0, performance.now() - start);
        }));
    }, true))"""
TAKE = "[window.slowest, window.slowest = 0][0]"
FIRST_ROW = "#functions tbody tr"

ACTIONS: dict[str, Callable[[Any], object]] = {
    "zoom": lambda page: page.click("#flames", 0.5, 100),
    "zoom out": lambda page: page.press("Escape"),
    "invert": lambda page: page.press("i"),
    "invert back": lambda page: page.press("i"),
    "search": lambda page: page.press("/", "1"),
    "regular expression": lambda page: page.click("#regex"),
    "next match": lambda page: page.press("n"),
    "clear": lambda page: [page.press("Escape") for _ in range(2)],
    "range": lambda page: page.drag("#timeline", 0.1, 0.9),
    "compare": lambda page: page.click("#compare"),
    "second range": lambda page: page.drag("#timeline", 0.92, 0.4),
    "all time": lambda page: page.click("#all-time"),
    "heat map": lambda page: page.press("m"),
    "lanes": lambda page: page.press("l"),
    "thread": lambda page: page.choose("#thread", "maze"),
    "pick": lambda page: page.click(FIRST_ROW),
    "callers and callees": lambda page: page.press("c"),
    "back": lambda page: page.back(),
    "hide": lambda page: page.press("h"),
    "recursion": lambda page: page.press("r"),
    "pick again": lambda page: page.click(FIRST_ROW),
    "merge library": lambda page: page.press("F"),
    "sort": lambda page: page.click("th:nth-child(2) button"),
}


def one_visit(page: Any) -> list[float]:
    """The time to the first picture, and then each action's."""
    page.open(DATA / "maze.html")
    times = [page.evaluate("performance.now()")]
    page.evaluate(WATCH)
    for action in ACTIONS.values():
        action(page)
        times.append(page.evaluate(TAKE))
    return [ms / 1000 for ms in times]


def rows() -> Iterator[Row]:
    measure([PERFREEL, "convert", "-i", recording("maze"), "-o", "maze.html"])
    for kind, program in ((Chromium, find_chromium()), (Firefox, find_firefox())):
        if not program:
            continue
        with tempfile.TemporaryDirectory(dir=DATA) as home, \
                contextlib.closing(kind(program, Path(home))) as page:
            visits = [one_visit(page) for _ in range(ROUNDS)]
        first, *others = (float(statistics.median(turns)) for turns in zip(*visits))
        if os.environ.get("PERFREEL_BENCH_VERBOSE"):
            print({name: round(seconds * 1000) for name, seconds in zip(ACTIONS, others)})
        name = f"the page of maze in {kind.__name__}"
        yield Row(f"{name}: the first picture", in_seconds(first), "", "", "within 2 s", first <= 2)
        yield Row(f"{name}: the slowest of {len(ACTIONS)} actions", in_seconds(max(others)), "", "",
                  "within 0.2 s", 0 < min(others) and max(others) <= 0.2)
