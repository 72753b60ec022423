"""What it costs merely to read, copy and compress each input: the floor under the other rows."""

from typing import Iterator

from harness import (DATA, PERFREEL, Row, in_mib, in_seconds, measure, recording, side_by_side,
                     workload)


def rows() -> Iterator[Row]:
    storm, copy = DATA / "storm.data", DATA / "copy.data"
    measure([PERFREEL, "record", "-o", storm, "-e", "syscalls:sys_enter_getppid", "--",
             workload("storm"), "2", "1000000"])
    inputs = {"storm": storm} | {name: recording(name) for name in ("fp", "dwarf", "trace")}
    for name, path in inputs.items():
        costs = side_by_side(["wc", "-l", path], ["cp", "--remove-destination", path, copy],
                             ["zstd", "-1", "--single-thread", "-c", path])
        times = ", ".join(in_seconds(cost.seconds) for cost in costs)
        size = in_mib(path.stat().st_size)
        yield Row(f"floor on {name} ({size}): wc -l, cp, zstd -1", "", times, "")
    storm.unlink()
    copy.unlink()
