"""Small recordings that the tests of several exports share."""

from perf_abi import CPU_CLOCK, PAGE_FAULTS, Context
from perfdata import KERNEL_FUNCTION, MS, Recording
from recording import record
from support import need_recording, workload

# The threads of the `names` workload, in printable text.
HOSTILE_NAMES = {"a 12 3", "a_12_3", "x;y", "new\\x0aline", "<script>", "</script><b>", 'q"\\\\xff'}


def record_names():
    need_recording()
    record("-e", "cpu-clock:u", "-g", "--", workload("names"))


def shop(path="perf.data", hostname=None):
    """One second. The clerk parses for 300 ms and then sorts for 300 ms, a third of that in a
    recursive call. Then the porter writes for 400 ms, half of it in the kernel, with 4 faults."""
    made = Recording({"cpu-clock": CPU_CLOCK, "page-faults": PAGE_FAULTS})
    if hostname:
        made.describe_host(hostname)
    made.comm(1, "clerk")
    made.comm(2, "porter", pid=1)
    made.map("main", "parse", "sort", "compare", "write")
    in_kernel = [Context.KERNEL, KERNEL_FUNCTION, Context.USER, *made.chain("main;write")]
    steps = [(30, "main;parse;compare", 1), (20, "main;sort", 1), (10, "main;sort;sort;compare", 1),
             (20, "main;write", 2), (20, in_kernel, 2)]
    for count, stack, tid in steps:
        for _ in range(count):
            made.now += 10 * MS
            made.sample(stack, tid, pid=1, period=10 * MS)
    for _ in range(4):
        made.sample("main;write", 2, pid=1, period=25, event="page-faults")
    return made.save(path)


def nap(path="perf.data", blocked=900 * MS):
    """A thread works for 100 ms, and is then blocked."""
    made = Recording(switches=True)
    made.comm(1, "sleeper")
    made.map("work")
    for _ in range(10):
        made.now += 10 * MS
        made.sample("work", period=10 * MS)
    made.switch_out()
    made.now += blocked
    made.switch_in()
    return made.save(path)


def spent(path, events=None, period=MS, **counts):
    """A recording with the given number of samples in each function, all called from main."""
    made = Recording(events)
    made.comm(1, "program")
    made.map("main", *counts)
    for function, count in counts.items():
        for _ in range(count):
            made.sample(f"main;{function}", period=period)
    return made.save(path)
