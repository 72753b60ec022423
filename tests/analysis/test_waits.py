"""A wait says how long it was blocked and how long runnable, for what, and who ended it."""

import contextlib
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest

from recording import PERFS, Puppet, channel, perf_counts, record, recorder, running, series
from schedule import DISK, HARDIRQ, PREEMPTED, Schedule
from support import ROOT, need_root, perfreel, run, workload
from totals import folded_totals, report_totals, samples_by

OFF = ("--time-kind", "off")
FIRST_CPU = str(min(os.sched_getaffinity(0)))


def time_by(keys, *flags):
    (rows,) = report_totals(*OFF, *flags, fields=f"period,{keys}").values()
    return {tuple(values): period for period, *values in rows}


@pytest.fixture
def made():
    it = Schedule({1: "client", 2: "server"}, switch_records=True, stacks=True)
    it.switch(0, 1)
    it.switch(10, 2)
    it.wake(110, 1)
    it.switch(140, 1, PREEMPTED)
    it.switch(150, 2, DISK)
    it.wake(1150, 1, flags=HARDIRQ)
    it.switch(1157, 1, PREEMPTED)
    it.switch(1160, 2)
    it.wake(1163, 1)
    it.switch(1163, 1, PREEMPTED)
    return it.save()


def test_a_wait_is_split_at_its_wakeup(made):
    assert time_by("state,waker", "-c", "client") == {
        ("sleep", "server:2"): 103_000, ("runnable", "server:2"): 30_000,
        ("disk", "[interrupt]"): 1_000_000, ("runnable", "[interrupt]"): 7_000}
    assert time_by("state", "-c", "server") == {("blocked",): 10_000, ("preempted",): 13_000}


@pytest.mark.parametrize("flags, total", [
    ("--min-wait 4us", 1_137_000), ("--max-wait 130us", 133_000),
    ("--min-wait 4us --max-wait 1ms", 130_000), ("--where state=runnable", 37_000)])
def test_waits_are_chosen_by_their_whole_length(made, flags, total):
    assert time_by("comm", "-c", "client", *flags.split()) == {("client",): total}


def test_rows_show_the_lengths_of_their_waits():
    it = Schedule({1: "client"}, switch_records=True)
    for n in range(202):
        it.switch(n * n, 1)
        it.switch(n * n, 0)
    text = perfreel("report", *OFF, "--waits", "-q", "-g", "none", "--no-children", "-s", "comm",
                    "-i", it.save()).stdout
    assert text.split() == "100.00% 201 0.201 0.397 0.401 client".split()


@pytest.mark.parametrize("flags", ["--min-wait 1ms", "--waits"])
def test_cpu_time_has_no_waits(made, flags):
    assert "--time-kind off" in perfreel("report", *flags.split(), status=2).stderr


@contextlib.contextmanager
def hogs():
    hog = ("taskset", "-c", FIRST_CPU, "sh", "-c", "while :; do :; done")
    with running(*hog), running(*hog):
        yield


@pytest.mark.parametrize("attaches", [False, True])
def test_time_runnable_agrees_with_schedstat(attaches):
    need_root()
    napper = ["taskset", "-c", FIRST_CPU, "chrt", "-b", "0", workload("napper"), 200]
    with hogs():
        if attaches:
            with running(*napper) as process, channel() as (flag, command):
                with recorder(flag, "--off-cpu", "-p", process.pid) as it:
                    command("ping")
                    right = int(process.communicate(b"\n")[0])
                    it.finish()
        else:
            right = int(record("--off-cpu", "--", *napper).stdout)
    times = time_by("state", "-c", "napper")
    assert times[("runnable",)] + times.get(("preempted",), 0) == pytest.approx(right, rel=0.1)
    assert right > 50e6 and times[("sleep",)] < 0.7 * sum(times.values())


@pytest.mark.threaded
@pytest.mark.parametrize("flags", ["--call-graph=live", "--call-graph=dwarf -z"])
def test_a_locks_waiter_leads_to_its_holder(flags):
    need_root()
    record("--waker-stacks", *flags.split(), workload("blocked"))
    stacks = folded_totals(*OFF, "--where", "state=sleep")
    tids = samples_by("pid", *OFF)
    holder = f"blocked:{max(int(tid.split(':')[0]) for tid in tids)}"
    causes = time_by("sym,reason,waker", "--where", "state=sleep")
    assert causes["[.] wait_lock", "futex", holder] > 500e6
    assert causes["[.] wait_pipe", "pipe", holder] > 250e6
    assert causes["[.] many_naps", "timer", "[timer]"] > 50e6
    longest = max((stack for stack in stacks if ";wait_lock;" in stack), key=stacks.get)
    assert ";holder;" in longest.split(";[woken by]")[1]
    assert not [key for key in causes if "schedule" in key[0]]
    compared = perfreel("diff", *OFF, "perf.data", "perf.data").stdout
    assert "  wait_lock\n" in compared and "schedule" not in compared
    for perf in PERFS:
        assert perf_counts("perf.data", "event", "-G", perf=perf)["off-cpu:"] > 100


def test_a_wait_for_the_disk_is_told_from_sleep():
    need_root()
    path = ROOT / "build/workloads" / f"synced-{os.getpid()}"
    record("--off-cpu", workload("napper"), 20, path)
    path.unlink()
    causes = samples_by("state,reason", *OFF)
    assert causes["sleep", "timer"] == 20 and causes["disk", "disk"] >= 20


@pytest.mark.parametrize("target", ["-p", "-G"])
def test_a_waker_outside_the_target_is_named_in_each_file_and_no_other_task(target, cgroup):
    shutil.copy(workload("puppet"), "stranger")
    me = f"{Path('/proc/thread-self/comm').read_text().strip()}:{threading.get_native_id()}"
    with running(workload("puppet")) as ours, running("./stranger") as other:
        (cgroup / "cgroup.procs").write_text(str(ours.pid))
        with channel() as (flag, command):
            with recorder(flag, "--off-cpu", "--switch-output", target,
                          ours.pid if target == "-p" else cgroup.name) as it:
                for _ in range(3):
                    command("ping")
                    for process in [ours, other] * 6:
                        Puppet(process).call(0)
                        run("sleep", "0.002")
                    command("switch")
                it.finish(signal.SIGTERM)
    for path in series()[1:3]:
        assert samples_by("waker,reason", *OFF, "-i", path, "--where", "state=sleep")[
            me, "pipe"] == 6
        assert "stranger" not in perfreel("script", "--event", "off-cpu-wakeup", "-i", path).stdout
        assert target == "-G" or b"stranger" not in Path(path).read_bytes()


def test_time_in_the_kernel_counts_where_it_cannot_be_sampled():
    need_root()
    record("--off-cpu", "-e", "cpu-clock:u", "timeout", "0.5", "dd", "if=/dev/urandom",
           "of=/dev/null", "bs=1M", status=124)
    result = perfreel("convert", "--to", "folded", "--time-kind", "wall", "-c", "dd")
    stacks = folded_totals("--time-kind", "wall", "-c", "dd")
    times = [float(time.strip(":")) for time in perfreel(
        "script", "-G", "-F", "time", "--time-kind", "wall", "-c", "dd").stdout.split()]
    assert sum(stacks.values()) / 1e9 == pytest.approx(times[-1] - times[0], abs=0.05)
    assert stacks["dd;[kernel]"] > 0.1e9 and "nor their callers are known" in result.stderr


def test_waits_are_split_and_have_wakers_without_stacks():
    need_root()
    record("--off-cpu", "--call-graph", "no", workload("napper"), 30)
    assert "CALLCHAIN" not in perfreel("evlist", "-v").stdout
    # On a stalled CPU a nap can end before the thread has left.
    assert samples_by("state,reason,waker", *OFF)["runnable", "unknown", "[interrupt]"] >= 20
