"""`script` and `report` beside the newest perf: time, and peak memory."""

from typing import Iterator

from harness import PERF_NEW, PERFREEL, Row, faster, in_mib, recording, side_by_side, within

# Each is a view, its input, and how many times faster than perf it should be.
CASES = [
    ("script --no-inline", "fp", 65),
    ("report --stdio --no-inline", "fp", 130),
    ("script", "dwarf", 15),
    ("report --stdio --no-inline", "dwarf", 25),
    ("script", "trace", 20),
    ("report --stdio", "second", 8),
]


def rows() -> Iterator[Row]:
    for view, name, times in CASES:
        arguments = [*view.split(), "-i", str(recording(name))]
        ours, perf = side_by_side([PERFREEL, *arguments], [PERF_NEW, *arguments])
        yield faster(f"`{view}` on {name}", ours, perf, times)
        yield within(f"peak memory of `{view}` on {name}", ours.peak_bytes, perf.peak_bytes, 1,
                     in_mib)
    script = [str(PERFREEL), "script", "--no-inline", "-i"]
    whole, tenth = side_by_side([*script, recording("fp")], [*script, recording("fp-tenth")])
    yield within("peak memory of `script` on fp, beside its own on a tenth of that",
                 whole.peak_bytes, tenth.peak_bytes, 1.25, in_mib)
