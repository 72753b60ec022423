"""Time grows no faster than the input: ten times the samples, the threads or the mappings."""

from pathlib import Path
from typing import Iterator

from harness import (DATA, PERFREEL, Row, in_seconds, measure, recording, side_by_side, within,
                     workload)

VIEWS = ["script", "report", "convert --to pprof -o -", "convert --to firefox -o -"]


def sprawl(kind: str, count: int) -> Path:
    path = DATA / f"{count}-{kind}.data"
    if not path.exists():
        staged = path.with_suffix(".new")
        measure([PERFREEL, "record", "-o", staged, "-g", "-F", "20000", "--", workload("sprawl"),
                 kind, str(count)])
        staged.rename(path)
    return path


def rows() -> Iterator[Row]:
    pairs = {
        "fp beside a tenth of it": (recording("fp"), recording("fp-tenth")),
        "10,000 threads beside 1,000": (sprawl("threads", 10_000), sprawl("threads", 1_000)),
        "50,000 mappings beside 5,000": (sprawl("mappings", 50_000), sprawl("mappings", 5_000)),
    }
    for name, (large, small) in pairs.items():
        growth = large.stat().st_size / small.stat().st_size
        for view in VIEWS:
            command = [str(PERFREEL), *view.split(), "-i"]
            slow, quick = side_by_side([*command, large], [*command, small])
            yield within(f"`{view.removesuffix(' -o -')}`, {name}", slow.seconds, quick.seconds,
                         growth, in_seconds)
