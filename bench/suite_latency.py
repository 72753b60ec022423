"""`sched`, the Perfetto export and the cost of `--off-cpu`."""

import json
import re
import subprocess
from dataclasses import replace
from typing import Iterator

from harness import (DATA, MIB, PERF_NEW, PERFREEL, Command, Cost, Row, faster, in_mib, in_seconds,
                     measure, median_of_rounds, recording, sched_pipe, side_by_side, within)

LOOPS = 200_000
MAX_MEMORY = 64 * MIB


def perfetto_rows() -> Iterator[Row]:
    def export(name: str) -> Command:
        return [PERFREEL, "convert", "--to", "perfetto", "-i", recording(name)]

    ours, script = side_by_side(export("sched"),
                                [PERFREEL, "script", "-i", recording("sched")])
    yield within("`convert --to perfetto` on sched, beside our `script`", ours.seconds,
                 script.seconds, 2, in_seconds)
    for name, cost in (("sched", ours), ("ten times as much", measure(export("sched-tenfold")))):
        yield Row(f"its peak memory on {name}", in_mib(cost.peak_bytes), "", "", "at most 64 MiB",
                  cost.peak_bytes <= MAX_MEMORY)


def time_workload(*recorder: object) -> Cost:
    """The workload reports the seconds, so a recorder's start and end are left out."""
    cost = measure([*map(str, recorder), "sh", "-c", 'exec "$@" >&2', "sh", *sched_pipe(LOOPS)])
    (seconds,) = re.findall(r"Total time: ([\d.]+)", cost.stderr)
    return replace(cost, seconds=float(seconds))


def off_cpu_rows() -> Iterator[Row]:
    lost = []

    def time_ours(*flags: str) -> Cost:
        cost = time_workload(PERFREEL, "record", "--off-cpu", *flags, "-o", "off-cpu.data", "--")
        info = subprocess.check_output([PERFREEL, "info", "--json", "-i", DATA / "off-cpu.data"])
        lost.append(json.loads(info)["lost"])
        return cost

    def one_round() -> list[Cost]:
        return [time_ours("--call-graph", "no"), time_ours("--call-graph", "no", "-e", "dummy"),
                time_ours(), time_workload(PERF_NEW, "sched", "record", "-o", "off-cpu.data", "--"),
                time_workload()]

    ours, only_waits, with_stacks, perf, alone = (
        cost.seconds for cost in median_of_rounds(one_round, 5))
    for path in DATA.glob("off-cpu.data*"):
        path.unlink()
    name = "`--off-cpu` on `perf bench sched pipe`"
    for title, seconds in (
            (f"{name}, without stacks: the slowdown, beside `perf sched record`", ours),
            ("the same, and like the peer without CPU samples", only_waits)):
        yield within(title, seconds / alone, perf / alone, 1, lambda ratio: f"{ratio:.2f}x")
    yield Row("the same, with stacks and CPU samples", f"{with_stacks / alone:.2f}x", "", "")
    yield Row(f"{name}: events lost", str(sum(lost)), "", "", "none", not any(lost))


def rows() -> Iterator[Row]:
    for view, times in (("latency", 2), ("timehist", 3)):
        command: Command = ["sched", "-i", recording("sched"), view]
        ours, perf = side_by_side([PERFREEL, *command], [PERF_NEW, *command])
        yield faster(f"`sched {view}` on sched", ours, perf, times)
    yield from perfetto_rows()
    yield from off_cpu_rows()
