"""A day of one host: a moment out of its recordings, and the whole out of its summaries."""

import json
import subprocess
from pathlib import Path
from typing import Iterator

from harness import (PERFREEL, Command, Row, cached_directory, faster, in_seconds, measure,
                     side_by_side, workload)

FILES = 1440
# Two threads at 20 kHz give a CPU's minute at 99 Hz in this time.
MS_PER_FILE = 150
SLACK_SECONDS = 0.05


def record_day(directory: Path) -> None:
    measure([PERFREEL, "record", "-e", "cpu-clock", "-F", "20000", "-g", "-z", "--all-cgroups",
             f"--switch-output={MS_PER_FILE}ms", "-o", directory / "perf.data", "--", "timeout",
             str(FILES * MS_PER_FILE * 11 // 10_000), workload("stacks"), "2", "99999999"],
            statuses=(124,))
    files = sorted(directory.iterdir())
    if len(files) < FILES:
        raise RuntimeError(f"the recorder wrote only {len(files)} files")
    for path in files[FILES:]:
        path.unlink()


def moment_row(day: Path) -> Row:
    """A file stands for a minute, so a second is a sixtieth of it."""
    noon = sorted(day.iterdir())[FILES // 2]
    info = json.loads(subprocess.check_output([PERFREEL, "info", "--json", "-i", noon]))
    first, last = info["first_sample_wall_ns"], info["last_sample_wall_ns"]
    since = (first + last) // 2
    report: Command = [PERFREEL, "report", f"--since=@{since}ns",
                       f"--until=@{since + (last - first) // 60}ns", "-i"]
    whole, alone = (subprocess.check_output([*report, source, "-q"]) for source in (day, noon))
    if whole != alone or not whole.strip():
        raise RuntimeError("the directory and the file give different reports")
    ours, peer = side_by_side([*report, day], [*report, noon])
    limit = 2 * peer.seconds + SLACK_SECONDS
    return Row(f"`report` of one second out of {FILES:,} files, beside that file alone",
               in_seconds(ours.seconds), in_seconds(peer.seconds), "",
               f"at most {in_seconds(limit)}", ours.seconds <= limit)


def summaries_row(day: Path) -> Row:
    def push(directory: Path) -> None:
        measure([PERFREEL, "push", "--to", directory, day])

    summaries = cached_directory("day-summaries", push)
    files = sorted(summaries.rglob("*.pb.gz"))
    ours, peer = side_by_side([PERFREEL, "report", "-g", "none", "-i", summaries],
                              ["go", "tool", "pprof", "-symbolize=none", "-top", *files])
    return faster(f"`report -g none` on {len(files):,} summaries, beside `go tool pprof -top`",
                  ours, peer, 15)


def rows() -> Iterator[Row]:
    day = cached_directory("day", record_day)
    yield moment_row(day)
    yield summaries_row(day)
