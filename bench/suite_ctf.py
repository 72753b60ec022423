"""Converting to CTF: time beside perf 6.1, as newer builds lack the converter, and peak memory."""

import shutil
from pathlib import Path
from typing import Iterator

from harness import (DATA, MIB, PERFREEL, Command, Cost, Row, faster, in_mib, measure,
                     median_of_rounds, recording)

MAX_MEMORY = 64 * MIB
LARGE_SIZE = 2 << 30
TRACE = DATA / "converted.ctf"


def convert(program: Command, source: Path) -> Cost:
    """The trace is deleted afterwards, so that neither side pays for replacing one."""
    try:
        return measure([*program, "data", "convert", "-i", source, "--to-ctf", TRACE])
    finally:
        shutil.rmtree(TRACE, ignore_errors=True)


def memory(name: str, ours: Cost, peer: str) -> Row:
    return Row(name, in_mib(ours.peak_bytes), peer, in_mib(ours.peak_bytes),
               f"at most {in_mib(MAX_MEMORY)}", ours.peak_bytes <= MAX_MEMORY)


def large_conversion() -> Cost:
    """The workload of `trace`, ten times as long. The file is too large to keep."""
    large = DATA / "large.data"
    try:
        measure(["perf", "record", "-B", "-o", large, "-e", "raw_syscalls:sys_enter", "-e",
                 "raw_syscalls:sys_exit", "-m", "4096", "--", "dd", "if=/dev/zero", "of=/dev/null",
                 "bs=1", "count=5500000"])
        if large.stat().st_size < LARGE_SIZE:
            raise RuntimeError(f"perf lost so many events that {large} is under 2 GiB")
        return convert([PERFREEL], large)
    finally:
        large.unlink(missing_ok=True)


def rows() -> Iterator[Row]:
    source = recording("trace", "perf")
    # perf is so slow that the deadline would allow no extra rounds, but our short runs need them.
    ours, perf = median_of_rounds(lambda: (convert([PERFREEL], source), convert(["perf"], source)),
                                  min_rounds=7)
    yield faster("CTF from trace, beside `perf data convert`", ours, perf, 70)
    yield memory("CTF peak memory, trace", ours, in_mib(perf.peak_bytes))
    yield memory("CTF peak memory, 2 GiB of the same", large_conversion(), "")
