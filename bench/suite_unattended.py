"""Rotation left alone: twenty minutes of every kind of churn, and its cost under a light load."""

import json
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from harness import DATA, MIB, PERFREEL, Row, in_mib, workload

SECONDS = int(os.environ.get("PERFREEL_BENCH_SOAK_SECONDS", "1200"))
LIGHT_SECONDS = 60
# Ten times a second; see tests/workloads/turnover.c.
STEP = {"processes": 9, "binaries": 1, "threads": 100, "libraries": 1, "jit": 200}
STEPS_PER_SECOND = 10
# A stall outlasts the sideband rings, so EXITs and mappings are lost in each.
STALLS, STALL_SECONDS = 10, 5
ROTATION = ["record", "-q", "-F", "99", "-z", "--switch-output=10s"]


@dataclass(frozen=True)
class Reading:
    at: float
    cpu_seconds: float
    memory_bytes: int  # resident, without the rings
    fds: int


def read(pid: int) -> Reading:
    process = Path(f"/proc/{pid}")
    resident = re.findall(r"^[\da-f]+-(.*)\n(?:.*\n)*?Rss: +(\d+) kB",
                          (process / "smaps").read_text(), re.MULTILINE)
    # schedstat is exact, whereas utime and stime are sampled at timer ticks.
    on_cpu = sum(int(path.read_text().split()[0]) for path in process.glob("task/*/schedstat"))
    return Reading(time.monotonic(), on_cpu / 1e9,
                   sum(int(kib) << 10 for vma, kib in resident if "[perf_event]" not in vma),
                   len(os.listdir(process / "fd")))


def cpu_share(readings: list[Reading]) -> float:
    first, last = readings[0], readings[-1]
    return (last.cpu_seconds - first.cpu_seconds) / (last.at - first.at)


def records_lost(files: list[Path]) -> int:
    summaries = [json.loads(subprocess.check_output([PERFREEL, "info", "--json", "-i", path]))
                 for path in files]
    return sum(summary["lost"] + summary["lost_sideband"] for summary in summaries)


def opening_size(path: Path) -> int:
    """The bytes of the records, uncompressed, with which a file restates what is running."""
    text = subprocess.check_output([PERFREEL, "dump", "-i", path], text=True)
    sizes = re.findall(r"\[(0x\w+)\]: PERF_RECORD_(?!COMPRESSED)", text.split("FINISHED_INIT")[0])
    return sum(int(size, 16) for size in sizes)


def churn(directory: Path) -> list[Reading]:
    library = workload("turnover", "-shared", "-fPIC")
    store = {"XDG_CACHE_HOME": str(directory), "PERFREEL_CACHE_SIZE": "64M"}
    readings, start, stall_period = [], time.monotonic(), SECONDS // STALLS
    with subprocess.Popen(
            [PERFREEL, *ROTATION, "--call-graph", "live", "-o", "soak", "--", workload("turnover"),
             library], cwd=directory, env={**os.environ, **store}, text=True, bufsize=1,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as recorder:
        assert recorder.stdin and recorder.stdout
        for step in range(SECONDS * STEPS_PER_SECOND):
            recorder.stdin.write("".join(f"{verb} {count}\n" for verb, count in STEP.items()))
            for _ in STEP:
                recorder.stdout.readline()
            second, tenth = divmod(step, STEPS_PER_SECOND)
            if not tenth:
                is_stalled = 0 <= second % stall_period - stall_period // 2 < STALL_SECONDS
                recorder.send_signal(signal.SIGSTOP if is_stalled else signal.SIGCONT)
                readings.append(read(recorder.pid))
            time.sleep(max(start + (step + 1) / STEPS_PER_SECOND - time.monotonic(), 0))
        recorder.send_signal(signal.SIGCONT)
    if recorder.returncode != 0:
        raise RuntimeError("the recorder failed")
    return readings


def early_and_late(values: list[int]) -> tuple[float, float]:
    """The means of three tenths of the run after the first, and of the last three."""
    tenth = max(len(values) // STALLS, 1)
    return statistics.mean(values[tenth:4 * tenth]), statistics.mean(values[-3 * tenth:])


def churn_rows(directory: Path) -> Iterator[Row]:
    readings = churn(directory)
    files = sorted(directory.glob("soak.*"))
    name = f"churn for {SECONDS} s"

    early, late = early_and_late([reading.memory_bytes for reading in readings])
    yield Row(f"{name}: memory without rings, early and late", f"{in_mib(early)}, {in_mib(late)}",
              "", "", "grows under 2 MiB", late - early < 2 * MIB)
    peak = max(reading.memory_bytes for reading in readings)
    yield Row(f"{name}: memory without rings, at most", in_mib(peak), "", "", "under 64 MiB",
              peak < 64 * MIB)
    early, late = early_and_late([reading.fds for reading in readings])
    yield Row(f"{name}: fds, early and late", f"{early:.0f}, {late:.0f}", "", "", "flat",
              late <= early * 1.1)
    openings = [opening_size(path) for path in files]
    early, late = early_and_late(openings)
    yield Row(f"{name}: each file's opening, early and late",
              f"{early / 1024:.0f} KiB, {late / 1024:.0f} KiB", "", "", "grows under 25%",
              late < early * 1.25)
    yield Row(f"{name}: the largest opening", f"{max(openings) / 1024:.0f} KiB", "", "")
    yield Row(f"{name}: records lost in {STALLS} stalls", str(records_lost(files)), "", "")
    yield Row(f"{name}: the recorder's CPU", f"{cpu_share(readings):.2%} of a core", "", "")


def light_rows(directory: Path) -> Iterator[Row]:
    with subprocess.Popen([PERFREEL, *ROTATION, "-g", "-o", directory / "light", "--",
                           workload("churn"), "100", str(LIGHT_SECONDS + 4)]) as recorder:
        time.sleep(2)
        first = read(recorder.pid)
        time.sleep(LIGHT_SECONDS)
        share = cpu_share([first, read(recorder.pid)])
    if recorder.returncode != 0:
        raise RuntimeError("the recorder failed")
    name = "100 new processes a second"
    yield Row(f"{name}: the recorder's CPU", f"{share:.2%} of a core", "", "", "under 0.2%",
              0 < share < 0.002)
    lost = records_lost(list(directory.glob("light.*")))
    yield Row(f"{name}: records lost", str(lost), "", "", "0", lost == 0)


def rows() -> Iterator[Row]:
    DATA.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DATA) as directory:
        yield from light_rows(Path(directory))
        yield from churn_rows(Path(directory))
