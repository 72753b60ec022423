"""What Python frames cost the program and the recorder."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator

from harness import (DATA, PERFREEL, Command, Cost, Row, in_seconds, measure, median_of_rounds,
                     side_by_side, within)

DEPTH = 30
# Each level is a function of its own, since recursion would be cheaper to read.
PROGRAM = "".join(f"def level{n}():\n    return level{n + 1}()\n" for n in range(1, DEPTH)) + f"""
def level{DEPTH}():
    total = 0
    for number in range(100_000):
        total += number * number % 7
    return total

for _ in range(1000):
    level1()
"""


def on_one_cpu(recorder: Command, program: Command) -> list[Cost]:
    """A core's speed drifts by more than recording costs. So the recorded program and the plain
    one share a core, and both feel the same drift."""
    pinned: Command = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *program]
    with ThreadPoolExecutor() as pool:
        return median_of_rounds(lambda: list(pool.map(measure, [[*recorder, *pinned], pinned])), 7)


def row(name: str, recorded: float, alone: float) -> Row:
    return within(f"Python, {DEPTH} calls deep at 999 Hz, beside the program alone: {name}",
                  recorded, alone, 1.05, in_seconds)


def rows() -> Iterator[Row]:
    output = DATA / "python.data"
    recorder: Command = [PERFREEL, "record", "--call-graph", "live", "-F", "999", "-o", output,
                         "--"]
    program: Command = ["/usr/bin/python3", "-c", PROGRAM]
    ours, alone = on_one_cpu(recorder, program)
    stacks = subprocess.check_output([PERFREEL, "script", "-F", "ip,sym", "-i", output], text=True)
    if stacks.count(f" level{DEPTH}\n") < 0.95 * stacks.count("\n\n"):
        raise RuntimeError("the samples have no Python frames")
    yield row("CPU, with the recorder's", ours.cpu_seconds, alone.cpu_seconds)
    ours, alone = side_by_side([*recorder, *program], program)
    yield row("start to exit", ours.seconds, alone.seconds)
    for path in DATA.glob(f"{output.name}*"):
        path.unlink()
