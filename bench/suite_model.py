"""The profile model: many distinct stacks, many rotated files, and many pprof files."""

import shutil
import statistics
import subprocess
from pathlib import Path
from typing import Iterator

from harness import (DATA, PEERS, PERFREEL, Command, Row, cached_directory, faster, in_mib,
                     in_seconds, measure, recording, release_0_1, side_by_side, within, workload)

ROTATED_FILES = 32
PPROF_SLICES, PPROF_COPIES = 10, 20
PROFILED_RUNS = 5
MAX_SERIAL_SHARE = 0.05
# Threads of this name read the files and format the tables, and there is one for each CPU.
WORKER_COMM = "reel-work"


def record_rotation(directory: Path) -> None:
    measure([PERFREEL, "record", "-g", "-F", "20000", "-z", "--switch-output=1s", "-o",
             directory / "perf.data", "--", "timeout", str(ROTATED_FILES), workload("stacks"), "2",
             "99999999"], statuses=(124,))
    # The workload's exit may fall just after the last switch, into one more file.
    for path in sorted(directory.iterdir())[ROTATED_FILES:]:
        path.unlink()


def write_pprofs(directory: Path) -> None:
    for number in range(1, PPROF_SLICES + 1):
        first = directory / f"{number}-0.pprof"
        measure([PERFREEL, "convert", "-i", recording("dwarf"), "-o", first,
                 "--time", f"{100 // PPROF_SLICES}%/{number}"])
        for copy in range(1, PPROF_COPIES):
            shutil.copy(first, directory / f"{number}-{copy}.pprof")


def maze_rows() -> Iterator[Row]:
    arguments: Command = ["report", "-i", recording("maze")]
    ours, old = side_by_side([PERFREEL, *arguments], [release_0_1(), *arguments])
    name = "`report` on maze, beside release 0.1"
    yield within(name, ours.seconds, old.seconds, 1 / 2, in_seconds)
    yield within(f"peak memory of {name}", ours.peak_bytes, old.peak_bytes, 1 / 2, in_mib)


def serial_share(command: Command) -> float:
    """Profiles the command. All CPU time outside the worker threads counts as serial."""
    profile = DATA / "self-profile.data"
    try:
        measure([PERFREEL, "record", "-N", "-e", "cpu-clock", "-F", "20000", "-o", profile, "--",
                 *command])
        comms = subprocess.check_output([PERFREEL, "script", "-i", profile, "-F", "comm"],
                                        text=True).splitlines()
    finally:
        profile.unlink(missing_ok=True)
    return sum(comm.strip() != WORKER_COMM for comm in comms) / len(comms)


def rotation_row() -> Row:
    files = sorted(cached_directory("rotated", record_rotation).iterdir())
    report: Command = [PERFREEL, "report", "-i", *files]
    measure(report)
    share = statistics.median(serial_share(report) for _ in range(PROFILED_RUNS))
    return Row(f"`report` on {len(files)} rotated files: CPU in stages that cannot run in parallel",
               f"{share:.1%}", "", "", f"at most {MAX_SERIAL_SHARE:.0%}", share <= MAX_SERIAL_SHARE)


def pprof_rows() -> Iterator[Row]:
    files = sorted(cached_directory("pprofs", write_pprofs).iterdir())
    go = shutil.which("go", path=PEERS) or "go"
    # The files have their symbols, so pprof need not look for the binaries.
    ours, pprof = side_by_side([PERFREEL, "report", "-g", "none", "-i", *files],
                               [go, "tool", "pprof", "-top", "-symbolize=none", *files])
    name = "`report -g none` on pprofs, beside `go tool pprof -top`"
    yield faster(name, ours, pprof, 15)
    yield within(f"peak memory of {name}", ours.peak_bytes, pprof.peak_bytes, 1 / 5, in_mib)


def rows() -> Iterator[Row]:
    yield from maze_rows()
    yield rotation_row()
    yield from pprof_rows()
