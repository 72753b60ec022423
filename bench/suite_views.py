"""`script` and `report` beside the newest perf: time, and peak memory."""

from pathlib import Path
from typing import Iterator

from harness import (DATA, PERF_NEW, PERFREEL, Row, faster, in_mib, measure, recording,
                     side_by_side, within, workload)

# Each is a view, its input, and how many times faster than perf it should be.
CASES = [
    ("script --no-inline", "fp", 20),
    ("report --stdio --no-inline", "fp", 40),
    ("script", "dwarf", 6),
    ("script", "trace", 10),
]


def tenth_of_fp() -> Path:
    path = DATA / "fp-tenth.perf-new.data"
    if not path.exists():
        staged = path.with_suffix(".new")
        measure([PERF_NEW, "record", "-o", staged, "-g", "-F", "20000", "--", "timeout", "3",
                 workload("stacks"), "2", "99999999"], statuses=(0, 124))
        staged.rename(path)
    return path


def rows() -> Iterator[Row]:
    for view, name, times in CASES:
        arguments = [*view.split(), "-i", str(recording(name))]
        ours, perf = side_by_side([PERFREEL, *arguments], [PERF_NEW, *arguments])
        yield faster(f"`{view}` on {name}", ours, perf, times)
        yield within(f"peak memory of `{view}` on {name}", ours.peak_bytes, perf.peak_bytes, 1,
                     in_mib)
    script = [str(PERFREEL), "script", "--no-inline", "-i"]
    whole, tenth = side_by_side([*script, recording("fp")], [*script, tenth_of_fp()])
    yield within("peak memory of `script` on fp, beside its own on a tenth of that",
                 whole.peak_bytes, tenth.peak_bytes, 1.25, in_mib)
