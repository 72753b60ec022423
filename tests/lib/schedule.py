"""Made-up recordings of the scheduler's tracepoints."""

from perfdata import Recording
from tracing_data import format_text

RUNNING, SLEEPING, DISK, DEAD, PREEMPTED = 0, 1, 2, 16, 256
HARDIRQ = 8


def task(prefix=""):
    return [(f"char {prefix}comm[16]", 16, 0), (f"pid_t {prefix}pid", 4, 1)]


def number(name):
    return [(f"int {name}", 4, 1)]


WAKEUP = task() + number("prio") + number("target_cpu")
FIELDS = {
    "sched_switch": task("prev_") + number("prev_prio") + [("long prev_state", 8, 1)]
    + task("next_") + number("next_prio"),
    "sched_waking": WAKEUP,
    "sched_wakeup_new": WAKEUP,
    "sched_migrate_task": task() + number("prio") + number("orig_cpu") + number("dest_cpu"),
    "sched_stat_runtime": task() + [("u64 runtime", 8, 0)],
}
# perf takes the states' letters from this.
LETTERS = ", ".join(f'{{ {1 << bit}, "{letter}" }}' for bit, letter in enumerate("SDTtXZPI"))
PRINTED = {"sched_switch": f'"%s", __print_flags(REC->prev_state & 255, "|", {LETTERS})'}


class Schedule:
    """Follows which thread each CPU runs. Times are in microseconds, from 1 s."""

    def __init__(self, names, switch_records=False, **options):
        formats = [("sched", format_text(name, 100 + index, fields, PRINTED.get(name, '"x"')))
                   for index, (name, fields) in enumerate(FIELDS.items())]
        self.made = Recording.of_tracepoints(formats, switches=switch_records, **options)
        self.names, self.current, self.switch_records = {0: "swapper", **names}, {}, switch_records
        for tid, name in names.items():
            self.made.comm(tid, name, time=0)

    def task(self, tid):
        return self.made.encoder.pack("16si", self.names[tid].encode(errors="surrogateescape"), tid)

    def emit(self, name, time, cpu, payload, flags=0):
        index, tid = list(FIELDS).index(name), self.current.get(cpu, 0)
        self.made.pid, self.made.now = tid, 10**9 + time * 1000
        raw = self.made.encoder.pack("HBBi", 100 + index, flags, 0, tid) + payload
        self.made.sample(0x1000, cpu=cpu, event=index, time=self.made.now, raw=raw)

    def switch(self, time, to, state=SLEEPING, cpu=0):
        previous, pack = self.current.get(cpu, 0), self.made.encoder.pack
        leaving = self.task(previous) + pack("iq", 120, state if previous else RUNNING)
        self.emit("sched_switch", time, cpu, leaving + self.task(to) + pack("i", 120))
        self.current[cpu] = to
        if self.switch_records and previous:
            self.made.switch_out(previous, preempted=state in (RUNNING, PREEMPTED))
        if self.switch_records and to:
            self.made.switch_in(to)

    def wake(self, time, tid, cpu=0, flags=0, event="sched_waking"):
        self.emit(event, time, cpu, self.task(tid) + self.made.encoder.pack("ii", 120, cpu), flags)

    def migrate(self, time, tid, to, cpu=0):
        self.emit("sched_migrate_task", time, cpu,
                  self.task(tid) + self.made.encoder.pack("iii", 120, cpu, to))

    def account(self, time, microseconds, cpu=0):
        self.emit("sched_stat_runtime", time, cpu,
                  self.task(self.current[cpu]) + self.made.encoder.pack("Q", microseconds * 1000))

    def lose(self, time, count, cpu=0):
        self.made.lost(count, 10**9 + time * 1000, cpu)

    def save(self, path="perf.data"):
        return self.made.save_file(path)
