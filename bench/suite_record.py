"""The recorder's cost, loss, size and start-up time, beside perf's."""

import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterator

from harness import (DATA, MIB, PERF_NEW, PERFREEL, Command, Cost, Median, Row, faster, in_mib,
                     in_seconds, measure, median_of_rounds, release_0_1, side_by_side, within,
                     workload)

EVENT = "syscalls:sys_enter_getppid"
EVENTS = 2_000_000
STORM_ROUNDS = 7


def info(path: Path) -> Any:
    return json.loads(subprocess.check_output([PERFREEL, "info", "--json", "-i", path]))


def own_cpu(cost: Cost) -> float:
    """The recorder's CPU time: the total minus the workload's, which storm prints."""
    (seconds,) = re.findall(r"storm cpu ([\d.]+)", cost.stderr)
    return cost.cpu_seconds - float(seconds)


def storm(recorder: Command, output: Path) -> Cost:
    output.unlink(missing_ok=True)
    return measure([*recorder, "-o", output, "-e", EVENT, "--",
                    workload("storm"), "2", str(EVENTS // 2)])


def peak_with_rings(output: Path, events: int) -> float:
    """Newer kernels do not count ring buffers in a process's RSS, so their size is added."""
    script = '"$0" 2 "$1"; grep -A4 -F "[perf_event]" /proc/$PPID/smaps >&2'
    cost = measure([PERFREEL, "record", "-z", "-o", output, "-e", EVENT, "--", "sh", "-c", script,
                    workload("storm"), str(events // 2)])
    mapped, resident = (sum(map(int, re.findall(rf"^{key}: +(\d+) kB", cost.stderr, re.M)))
                        for key in ("Size", "Rss"))
    if not mapped:
        raise RuntimeError("found no rings")
    return cost.peak_bytes + (mapped - resident) * 1024


def storm_rows(output: Path) -> Iterator[Row]:
    recorders: list[Command] = [[PERFREEL, "record", "-z"], [PERF_NEW, "record", "-z", "-B"]]
    cpu: list[list[float]] = [[], []]
    sizes: list[list[int]] = [[], []]
    missing = [0, 0]
    for recorder in recorders:
        storm(recorder, output)
    for _ in range(STORM_ROUNDS):
        for side, recorder in enumerate(recorders):
            cpu[side].append(own_cpu(storm(recorder, output)))
            sizes[side].append(output.stat().st_size)
            missing[side] = max(missing[side], EVENTS - info(output)["samples"])
    yield within("record -z: the recorder's CPU on storm", Median(cpu[0]), Median(cpu[1]), 0.12,
                 in_seconds)
    yield within("record -z: file size", Median(sizes[0]), Median(sizes[1]), 1.1, in_mib)
    yield Row("record -z: events lost of 2,000,000, worst run", str(missing[0]), str(missing[1]),
              "", "0", missing[0] == 0)
    for events in (EVENTS, 10 * EVENTS):
        peak = peak_with_rings(output, events)
        yield Row(f"record -z: peak memory with rings, {events:,} events", in_mib(peak), "", "",
                  "at most 64 MiB", peak <= 64 * MIB)


def live_row(output: Path) -> Row:
    def bytes_per_sample(mode: str) -> float:
        measure([PERFREEL, "record", "-z", "--call-graph", mode, "-o", output, "--", "timeout", "5",
                 workload("stacks"), "2", "99999999"], statuses=(124,))
        return output.stat().st_size / int(info(output)["samples"])

    live, dwarf = bytes_per_sample("live"), bytes_per_sample("dwarf")
    return Row("record -z: bytes a sample, live beside dwarf", f"{live:.1f}", f"{dwarf:.1f}",
               f"{dwarf / live:.1f}x smaller", "at least 12x", dwarf / live >= 12)


def live_cpu_rows(output: Path) -> Iterator[Row]:
    """The shell reports the recorder's CPU time so far, and then the workload's, which includes the
    kernel's sampling."""
    script = ('sed "s/^/started /" /proc/$PPID/task/*/schedstat >&2; TIMEFORMAT="load %3U %3S"; '
              'time timeout 5 "$0" 2 99999999')

    def per_sample(program: Path) -> list[Cost]:
        cost = measure([program, "record", "-z", "--call-graph", "live", "-o", output, "--", "bash",
                        "-c", script, workload("stacks")], statuses=(124,))
        (load,) = re.findall(r"load ([\d.]+) ([\d.]+)", cost.stderr)
        own = cost.cpu_seconds - sum(map(float, load))
        start_up = sum(map(int, re.findall(r"started (\d+)", cost.stderr))) / 1e9
        samples = int(info(output)["samples"])
        return [replace(cost, cpu_seconds=cpu / samples) for cpu in (own, own - start_up)]

    costs = median_of_rounds(lambda: per_sample(PERFREEL) + per_sample(release_0_1()), 7)
    for name, ours, old in zip(("with", "without"), costs[:2], costs[2:]):
        yield within(f"record -z --call-graph live: CPU a sample {name} start-up, beside 0.1",
                     ours.cpu_seconds, old.cpu_seconds, 1 / 2, lambda cpu: f"{cpu * 1e6:.2f} us")


def rows() -> Iterator[Row]:
    output = DATA / "recorded.data"
    yield from storm_rows(output)
    nothing: Command = ["-o", output, "true"]
    ours, live, peer = side_by_side([PERFREEL, "record", *nothing],
                                    [PERFREEL, "record", "--call-graph", "live", *nothing],
                                    [PERF_NEW, "record", *nothing])
    yield faster("record true, start to exit", ours, peer, 5)
    yield faster("record --call-graph live true, beside perf record true", live, peer, 5)
    yield live_row(output)
    yield from live_cpu_rows(output)
    for path in DATA.glob(f"{output.name}*"):
        path.unlink()
