"""`convert --to perfetto`, as Perfetto's own trace processor reads it."""

import collections
import json

import pytest

from perfdata import Recording
from perfetto import checked_queries
from recording import GETPPID, channel, info, perf_record, record, recorded_puppet, storm
from schedule import DISK, PREEMPTED, Schedule
from support import need_root, perfreel, workload
from totals import folded_totals, inputs, report_totals

STATES = """select thread.name, state, count(*), sum(dur) from thread_state join thread using (utid)
            where dur > 0 and tid > 0 group by 1, 2"""
STACKS = """
    with recursive path(id, names) as (
        select site.id, frame.name from stack_profile_callsite site
        join stack_profile_frame frame on frame.id = frame_id where parent_id is null
        union all select site.id, names || ';' || frame.name from stack_profile_callsite site
        join path on path.id = site.parent_id join stack_profile_frame frame on frame.id = frame_id)
    select names, count(*) from perf_sample join path on path.id = callsite_id group by 1"""


def trace(*sql, flags=()):
    perfreel("convert", "-o", "out.pftrace", *flags)
    return checked_queries("out.pftrace", *sql)


def test_states_wakers_and_losses_are_exact():
    it = Schedule({1: "client", 2: "a'\"b"})
    it.switch(0, 1)
    it.switch(10, 2)
    it.wake(110, 1)
    it.switch(140, 1, PREEMPTED)
    it.migrate(145, 2, 1)
    it.switch(150, 2, DISK)
    it.wake(1150, 1)
    it.switch(1157, 1)
    it.switch(1160, 0)
    it.lose(2000, 7, cpu=1)
    it.save()
    states, wakers, slices, moves = trace(
        STATES, "select t.name from thread_state s join thread t on t.utid = s.waker_utid",
        "select name from slice",
        "select extract_arg(arg_set_id, 'dest_cpu') from ftrace_event where name like '%migrate%'")
    assert {(name, state): (count, ns) for name, state, count, ns in states} == {
        ("client", "Running"): (3, 23_000), ("client", "S"): (1, 100_000),
        ("client", "D"): (1, 1_000_000), ("client", "R"): (2, 37_000),
        ("a'\"b", "Running"): (2, 1_137_000), ("a'\"b", "R+"): (1, 10_000)}
    assert wakers == [("a'\"b",)] * 2 and slices == [("lost 7 events",)] and moves == [(1,)]


@pytest.mark.threaded
def test_samples_waits_and_tracepoints_come_together():
    need_root()
    record("--off-cpu", "--cmdlines", "-z", "--call-graph", "live", "-e", "cpu-clock", "-e",
           "syscalls:sys_enter_write", "--", "sh", "-c", f"{workload('blocked')} 'an argument'; :")
    stacks, states, waits, writes, processes = trace(
        STACKS, STATES, "select name, count(*) from slice where dur > 0 group by 1",
        "select extract_arg(arg_set_id, 'debug.count') from slice where name like '%enter_write'",
        """select p.cmdline, parent.name, p.start_ts < p.end_ts, count(*) from process p
           join process parent on parent.upid = p.parent_upid join thread on thread.upid = p.upid
           where p.name like '%blocked' group by p.upid""")
    ours = collections.Counter()
    for stack, count in folded_totals("--event", "cpu-clock", "--weight", "samples").items():
        ours[stack.split(";", 1)[1].replace("_[k]", "").replace("_[i]", "")] += count
    assert sum(dict(stacks).values()) == sum(ours.values())
    computing = {stack: count for stack, count in ours.items() if stack.endswith(";compute")}
    assert computing and computing.items() <= dict(stacks).items()
    (rows,) = report_totals("--time-kind", "off", "-c", "blocked", fields="period,state").values()
    asleep = {state: period for period, state in rows}["sleep"]
    assert {row[:2]: row[3] for row in states}["blocked", "S"] == pytest.approx(asleep, rel=0.02)
    assert dict(waits)["wait: pipe"] == 1 and dict(waits)["wait: timer"] >= 100
    assert (1,) in writes and processes == [(f"{workload('blocked')} an argument", "sh", 1, 2)]


@pytest.mark.parametrize("flags", [["-a"], []], ids=["the machine", "one task"])
def test_perfs_recording_of_the_scheduler(flags):
    need_root()
    perf_record("perf.data", "-g", *flags, "-e", "sched:sched_switch,sched:sched_waking", "--",
                workload("napper"), 30)
    waits, processes = trace(
        """select count(*) from slice join thread_track t on t.id = track_id join thread
           using (utid) where thread.name = 'napper' and slice.name = 'wait: timer'""",
        "select count(*) from process where name = 'napper'")
    assert waits[0][0] in (30, 31) and processes == [(1,)]


def test_every_tracepoint_of_a_series_arrives_once():
    with channel() as (flag, command):
        with recorded_puppet(flag, "--switch-output", "--off-cpu") as (it, puppet):
            for _ in range(4):
                puppet.call(500)
                command("switch")
            it.finish()
    events, marks, threads = trace(
        "select count(*) from ftrace_event where name = 'sys_enter_getppid'",
        f"select count(*) from slice where name = '{GETPPID}'",
        "select count(*) from thread where name = 'puppet'", flags=inputs("."))
    assert events == marks == [(2000,)] and threads == [(1,)]


def test_a_groups_members_are_counters():
    need_root()
    record("-e", "{cpu-clock,page-faults}:S", workload("spin"), 30)
    totals = {event: sum(row[0] for row in rows) for event, rows in report_totals().items()}
    counters, samples = trace(
        """select name, cast(max(value) as int) from counter
           join thread_counter_track t on t.id = track_id group by 1""",
        "select count(*) from perf_sample")
    assert dict(counters) == totals and samples == [(info()["samples"],)]


def test_stacks_stay_right_when_their_tables_start_again():
    made, names = Recording(), [f"f{n}" for n in range(40)]
    made.comm(1, "deep")
    made.map(*names)
    for n in range(20_000):
        made.sample(";".join(["f0"] * 100 + [names[n // 40**k % 40] for k in range(3)]))
    made.save()
    (leaves,) = trace("""select m.name, count(*), min(depth) from perf_sample
        join stack_profile_callsite s on s.id = callsite_id
        join stack_profile_frame f on f.id = frame_id
        join stack_profile_mapping m on m.id = mapping group by 1 order by 2""")
    assert leaves == [("/made/f12", 800, 102), *sorted(
        (f"/made/f{n}", 1600, 102) for n in range(12))]


def test_short_lived_processes_are_each_one_process():
    record(*storm(1)[:2], "--off-cpu", "--", "sh", "-c", "for i in $(seq 1500); do (:); done")
    ((counts,),) = trace("select count(*), count(end_ts) from process where name = 'sh'")
    assert counts == (1501, 1501)


def test_what_cannot_be_one_timeline_is_refused():
    for boot in (1, 2):
        made = Recording(monotonic=True)
        made.set_anchors((0, boot * 10**18), boot=boot)
        made.sample(0x1000)
        made.save_file(f"boot{boot}")
    for flags, advice in [(inputs("boot1", "boot2"), "one machine's files"),
                          (["-i", "boot1", "--time-kind", "off"], "leave out --time-kind")]:
        assert advice in perfreel("convert", "-o", "a.perfetto-trace", *flags, status=2).stderr


def test_firefoxs_tracks_start_and_end_with_their_process():
    made = Recording()
    made.comm(1, "make", time=0)
    made.sample(0x1000)
    for tid, start, end in [(2, 10, 30), (3, 40, None)]:
        made.now = 10**9 + start * 10**6 + 1
        made.fork(tid, 1)
        made.mmap2(f"cmdline::cc -c {tid}.c", 0xffe, 1, pid=tid)
        made.sample(0x1000, tid)
        if end:
            made.now = 10**9 + end * 10**6 + 1
            made.exit(tid)
    made.save()
    threads = json.loads(perfreel("convert", "--to", "firefox").stdout)["threads"]
    keys = "processName processStartupTime processShutdownTime registerTime unregisterTime".split()
    assert [[thread[key] for key in keys] for thread in threads] == [
        ["make", 0, None, 0, None], ["cc -c 2.c", 10, 30, 10, 30],
        ["cc -c 3.c", 40, None, 40, None]]
