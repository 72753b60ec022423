"""info beside wc -l, which is the floor for reading a file."""

import struct
from pathlib import Path

from harness import (DATA, MIB, PERFREEL, Row, in_mib, in_seconds, measure, recording, side_by_side,
                     within)

MAX_MEMORY = 64 * MIB


def write_tenfold(source: Path, target: Path) -> None:
    """The same recording with its records ten times over, and without its features."""
    content = memoryview(source.read_bytes())
    start, size = struct.unpack_from("QQ", content, 40)
    header = bytearray(content[:start])
    struct.pack_into("Q16x32s", header, 48, 10 * size, b"")
    with open(target, "wb") as output:
        output.write(header)
        for _ in range(10):
            output.write(content[start:start + size])


def rows_for(name: str) -> list[Row]:
    source, tenfold = recording(name), DATA / "tenfold.data"
    ours, floor = side_by_side([PERFREEL, "info", "-i", source], ["wc", "-l", source])
    try:
        write_tenfold(source, tenfold)
        large = measure([PERFREEL, "info", "-i", tenfold])
    finally:
        tenfold.unlink(missing_ok=True)
    return [
        within(f"info {name}, beside wc -l", ours.seconds, floor.seconds, 3, in_seconds),
        within(f"info {name}, memory", ours.peak_bytes, MAX_MEMORY, 1, in_mib),
        within(f"info {name} ten times over, memory", large.peak_bytes, ours.peak_bytes, 1.2,
               in_mib),
    ]


def rows() -> list[Row]:
    return rows_for("fp") + rows_for("trace")
