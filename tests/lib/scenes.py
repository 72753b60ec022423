"""Recordings that the tests of several exports share."""

from recording import record
from support import need_recording, workload
from timeline import CLOCK, CONTEXT_KERNEL, CONTEXT_USER, KERNEL_FUNCTION, MS, Timeline

FAULTS = (1, 2)
# The threads of the `names` workload, in printable text.
HOSTILE_NAMES = {"a 12 3", "a_12_3", "x;y", "new\\x0aline", "<script>", "</script><b>", 'q"\\\\xff'}


def record_names():
    need_recording()
    record("-e", "cpu-clock:u", "-g", "--", workload("names"))


def shop(path="perf.data"):
    """One second. The clerk parses for 300 ms and then sorts for 300 ms, a third of that in a
    recursive call. Then the porter writes for 400 ms, half of it in the kernel, with 4 faults."""
    line = Timeline({"cpu-clock": CLOCK, "page-faults": FAULTS})
    line.name(1, "clerk")
    line.name(2, "porter", pid=1)
    line.map("main", "parse", "sort", "compare", "write")
    in_kernel = [CONTEXT_KERNEL, KERNEL_FUNCTION, CONTEXT_USER, *line.chain("main;write")]
    steps = [(30, "main;parse;compare", 1, None), (20, "main;sort", 1, None),
             (10, "main;sort;sort;compare", 1, None), (20, "main;write", 2, None),
             (20, None, 2, in_kernel)]
    for count, stack, tid, chain in steps:
        for _ in range(count):
            line.now += 10 * MS
            line.sample(stack, tid, pid=1, period=10 * MS, chain=chain)
    for _ in range(4):
        line.sample("main;write", 2, pid=1, period=25, event="page-faults")
    return line.save(path)


def nap(path="perf.data", blocked=900 * MS):
    """A thread works for 100 ms, and is then blocked."""
    line = Timeline()
    line.name(1, "sleeper")
    line.map("work")
    for _ in range(10):
        line.now += 10 * MS
        line.sample("work", period=10 * MS)
    line.switch_out()
    line.now += blocked
    line.switch_in()
    return line.save(path)


def spent(path, events=None, period=MS, **counts):
    """So many samples in each function, all called from main."""
    line = Timeline(events)
    line.name(1, "program")
    line.map("main", *counts)
    for function, count in counts.items():
        for _ in range(count):
            line.sample(f"main;{function}", period=period)
    return line.save(path)
