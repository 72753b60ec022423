"""Time grows no faster than the input: ten times the samples, the threads or the mappings."""

from pathlib import Path
from typing import Iterator

from harness import (DATA, PERFREEL, Cost, Median, Row, in_seconds, measure, recording,
                     side_by_side, within, workload)

VIEWS = ["script", "report", "convert --to pprof -o -", "convert --to firefox -o -"]


def sprawl(kind: str, count: int) -> Path:
    path = DATA / f"{count}-{kind}.data"
    if not path.exists():
        staged = path.with_suffix(".new")
        measure([PERFREEL, "record", "-o", staged, "-g", "-F", "20000", "--", workload("sprawl"),
                 kind, str(count)])
        staged.rename(path)
    return path


def less_start_up(cost: Cost, start_up: Cost) -> Median:
    assert isinstance(cost.cpu_seconds, Median)
    return Median(turn - start_up.cpu_seconds for turn in cost.cpu_seconds.turns)


def rows() -> Iterator[Row]:
    """Start-up is the time on a tiny input that loads the same symbols. It would hide growth."""
    inputs = {
        "fp beside a tenth of it": [recording(name) for name in ("fp", "fp-tenth", "fp-tiny")],
        "10,000 threads beside 1,000": [sprawl("threads", count) for count in (10_000, 1_000, 10)],
        "50,000 mappings beside 5,000": [sprawl("mappings", n) for n in (50_000, 5_000, 50)],
    }
    for name, paths in inputs.items():
        large, small, tiny = (path.stat().st_size for path in paths)
        growth = (large - tiny) / (small - tiny)
        for view in VIEWS:
            slow, quick, start_up = side_by_side(
                *([str(PERFREEL), *view.split(), "-i", str(path)] for path in paths))
            yield within(f"`{view.removesuffix(' -o -')}`, {name} ({growth:.0%} of the bytes)",
                         less_start_up(slow, start_up), less_start_up(quick, start_up), growth,
                         in_seconds)
