"""What Python frames cost the program and the recorder."""

import subprocess
from typing import Iterator

from harness import DATA, PERFREEL, Command, Row, in_seconds, side_by_side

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


def rows() -> Iterator[Row]:
    output = DATA / "python.data"
    program: Command = ["/usr/bin/python3", "-c", PROGRAM]
    ours, alone = side_by_side(
        [PERFREEL, "record", "--call-graph", "live", "-F", "999", "-o", output, "--", *program],
        program)
    stacks = subprocess.check_output([PERFREEL, "script", "-F", "ip,sym", "-i", output], text=True)
    if stacks.count(f" level{DEPTH}\n") < 0.95 * stacks.count("\n\n"):
        raise RuntimeError("the samples have no Python frames")
    for name, recorded, base in (("CPU, with the recorder's", ours.cpu_seconds, alone.cpu_seconds),
                                 ("start to exit", ours.seconds, alone.seconds)):
        yield Row(f"Python, {DEPTH} calls deep at 999 Hz, beside the program alone: {name}",
                  in_seconds(recorded), in_seconds(base), f"{recorded / base - 1:.1%} more",
                  "at most 5% more", recorded <= 1.05 * base)
    for path in DATA.glob(f"{output.name}*"):
        path.unlink()
