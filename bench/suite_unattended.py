"""Ten minutes of rotation over a load that starts 100 short processes a second."""

import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from harness import DATA, MIB, PERFREEL, Row, in_mib, workload

SECONDS = int(os.environ.get("PERFREEL_BENCH_SOAK_SECONDS", "600"))
READINGS = 60


@dataclass(frozen=True)
class Reading:
    at: float
    cpu_seconds: float
    resident_bytes: int
    fds: int


def read(pid: int) -> Reading:
    process = Path(f"/proc/{pid}")
    (resident,) = re.findall(r"VmRSS:\s+(\d+) kB", (process / "status").read_text())
    # schedstat is exact, whereas utime and stime are sampled at timer ticks.
    on_cpu = sum(int(path.read_text().split()[0]) for path in process.glob("task/*/schedstat"))
    return Reading(time.monotonic(), on_cpu / 1e9, int(resident) * 1024,
                   len(os.listdir(process / "fd")))


def soak(directory: Path) -> list[Reading]:
    recorder = subprocess.Popen(
        [PERFREEL, "record", "-q", "-F", "99", "-g", "-z", "--switch-output=10s", "-o",
         directory / "soak", "--", workload("churn"), "100", str(SECONDS + 2)])
    readings = []
    for _ in range(READINGS):
        time.sleep(SECONDS / READINGS)
        readings.append(read(recorder.pid))
    if recorder.wait() != 0:
        raise RuntimeError("the recorder failed")
    return readings


def rows() -> Iterator[Row]:
    DATA.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DATA) as directory:
        readings = soak(Path(directory))
        files = [json.loads(subprocess.check_output([PERFREEL, "info", "--json", "-i", path]))
                 for path in Path(directory).iterdir()]
    name = f"rotation for {SECONDS} s"
    early, late = readings[READINGS // 6:READINGS // 3], readings[-READINGS // 6:]

    before, after = (max(r.resident_bytes for r in part) for part in (early, late))
    yield Row(f"{name}: memory, early and late", f"{in_mib(before)}, {in_mib(after)}", "", "",
              "grows under 1 MiB", after - before < MIB)
    before, after = (min(r.fds for r in part) for part in (early, late))
    yield Row(f"{name}: fds, early and late", f"{before}, {after}", "", "", "flat",
              after <= before)
    lost = sum(file["lost"] + file["lost_sideband"] for file in files)
    yield Row(f"{name}: records lost in {len(files)} files", str(lost), "", "", "0", lost == 0)
    first, last = readings[0], readings[-1]
    share = (last.cpu_seconds - first.cpu_seconds) / (last.at - first.at)
    yield Row(f"{name}: the recorder's CPU at 99 Hz", f"{share:.2%} of a core", "", "",
              "under 0.5%", 0 < share < 0.005)
