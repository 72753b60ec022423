"""`sched latency` and `sched timehist` give perf 7's figures, and never turn a loss into a wait."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest

from recording import PERFS, channel, record, recorded_puppet, series
from schedule import DISK, PREEMPTED, RUNNING, SLEEPING, Schedule
from support import need_root, peer, perfreel, run, workload
from totals import inputs

EVENTS = "sched:sched_switch,sched:sched_waking,sched:sched_wakeup_new,sched:sched_stat_runtime"


def sched(*arguments, **options):
    return perfreel("sched", *arguments, **options).stdout


def rows(*flags, **options):
    """Maps each task of `sched latency` to its runtime, count, and average and longest delay."""
    cells = ([cell.strip() for cell in line.split("|")]
             for line in sched("latency", *flags, **options).splitlines())
    return {row[0]: tuple(row[1:5]) for row in cells if len(row) > 5 and row[0] != "Task"}


def random_schedule(seed, first=0, last=600):
    """The steps from `first` to `last` of one seeded run of five threads on two CPUs."""
    choose = random.Random(seed)
    it = Schedule({11: "web", 12: "web", 13: "db", 14: "a b", 15: "log"})
    it.made.count_cpus(2)
    asleep, runnable, now = {11, 12, 13, 14, 15}, set(), 0
    for step in range(last):
        if step == first:
            del it.made.records[6:], it.made.sample_times[:]
        now += choose.choice([1, 7, 90, 2500, 300_000])
        cpu, dice = choose.randrange(2), choose.random()
        current = it.current.get(cpu, 0)
        if dice < 0.35 and asleep:
            asleep.remove(tid := choose.choice(sorted(asleep)))
            runnable.add(tid)
            it.wake(now, tid, cpu)
        elif dice < 0.45 and runnable:
            it.migrate(now, choose.choice(sorted(runnable)), 1 - cpu, cpu)
        elif dice < 0.55 and current:
            it.account(now, choose.randrange(2000), cpu)
        elif current or runnable:
            following = choose.choice(sorted(runnable) or [0])
            state = choose.choice([SLEEPING, SLEEPING, DISK, RUNNING, PREEMPTED])
            runnable.discard(following)
            if current:
                (asleep if state in (SLEEPING, DISK) else runnable).add(current)
            it.switch(now, following, state, cpu)
    return it


@pytest.mark.parametrize("flags", [
    "latency", "latency -p", "latency -p -s runtime", "latency --time 5,15", "timehist",
    "timehist -w -n --state --show-prio -P -V", "timehist -w -M", "timehist -t 11,13 -w",
    "timehist -s -M", "timehist -s --state"])
def test_the_text_is_perfs(flags):
    for seed in range(2):
        random_schedule(seed).save()
        ours, theirs = (text.splitlines() for text in (
            sched(*flags.split()), run(peer("perf-new"), "sched", "-f", *flags.split()).stdout))
        order = sorted if "timehist -s" in flags else list  # perf's is that of a hash table
        assert len(ours) > 9
        assert order(line for line in ours if "INFO" not in line) == order(
            line for line in theirs if "INFO" not in line)


@pytest.mark.threaded
def test_files_read_as_the_one_recording_they_are():
    random_schedule(7).save()
    cuts = [0, 1, 90, 333, 600]
    parts = [random_schedule(7, *ends).save(f"part{ends[0]}") for ends in zip(cuts, cuts[1:])]
    for flags in (["latency", "-p"], ["timehist", "-S", "-w"]):
        assert sched(*flags, *inputs(*reversed(parts))) == sched(*flags)


@pytest.mark.parametrize("tool", ["perfreel", *PERFS])
def test_real_recordings_give_perfs_figures(tool):
    need_root()
    command = ["record", "-o", "perf.data", "-g", "-e", EVENTS, "--", workload("napper"), 50]
    if tool == "perfreel":
        perfreel(*command)
    else:
        run(peer(tool), command[0], "--no-bpf-event", "-N", *command[1:])
    for flags in (["timehist"], ["latency", "-p"]):
        # Two frames are the kernel's. In user code, perf adds inlined frames.
        ours, theirs = (
            [line.split(" <- ")[:2] for line in text.splitlines() if "napper" in line]
            for text in (sched(*flags), run(peer("perf-new"), "sched", *flags).stdout))
        assert ours == theirs and (len(ours) >= 45 or flags[0] == "latency")
    assert sched("timehist").count("do_nanosleep <- ") >= 45


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [[], ["-z"], ["-z", "-o", "-"]], ids=" ".join)
def test_sched_record_sees_every_wakeup(flags):
    need_root()
    name = f"nap{os.getpid()}"
    shutil.copy(workload("napper"), name)
    data = perfreel("sched", "record", "-o", "perf.data", *flags, "--", "sh", "-c",
                    f"exec ./{name} 50 >/dev/null", text=False).stdout
    source = {"input": data, "text": False} if "-" in flags else {}
    text = perfreel("sched", "timehist", "--state", **source).stdout
    lines = [line.split() for line in (text.decode() if source else text).splitlines()]
    naps = [line for line in lines if line[2].startswith(f"{name}[") and line[-1] == "S"]
    # On a stalled CPU a nap can end before the thread has left. After a preemption, the wait that
    # a line shows is that brief one, so the naps are in the lines that follow theirs.
    own = [line for line in lines if line[2].startswith(f"{name}[")]
    waits = [float(line[3]) for last, line in zip(own, own[1:]) if last[-1] == "S"]
    assert 45 <= len(naps) <= 50 and sorted(waits)[len(waits) // 2] >= 0.9
    if not source:
        assert sched("-i", "perf.data", "script").count("sched:sched_switch:") >= 90


def test_an_off_cpu_recording_serves_too_across_its_files():
    with channel() as (flag, command):
        with recorded_puppet(flag, "--off-cpu", "--switch-output") as (it, puppet):
            for turn in range(30):
                run("sleep", "0.003")
                puppet.call(0)
                if turn % 10 == 5:
                    command("switch")
            it.finish()
    assert len(series()) == 4
    lines = sched("timehist", "-w", "--state", "-i", ".").splitlines()
    sleeps = [line for line in lines if re.search(r"puppet\[.* S .*pipe_read", line)]
    assert 30 <= len(sleeps) <= 32 and "<idle>" not in "".join(lines)
    assert sum("awakened: puppet[" in line for line in lines) >= 30
    ((task, row),) = rows("-i", ".").items()
    assert task.startswith("puppet:") and int(row[1]) >= 30


def test_a_loss_is_flagged_and_is_no_wait():
    it = Schedule({1: "client", 2: "server"})
    it.switch(0, 2, cpu=0)
    it.switch(1, 1, cpu=1)
    it.switch(5, 0, cpu=1)
    it.wake(10, 1, cpu=1)
    # Meanwhile CPU 0 ran the client, and woke it again. Only later does it say that it lost that.
    it.switch(900_000, 1, cpu=1)
    it.switch(900_010, 0, cpu=1)
    it.lose(950_000, 77, cpu=0)
    it.wake(960_000, 1, cpu=0)
    it.switch(960_020, 1, cpu=1)
    it.switch(960_050, 0, cpu=1)
    result = perfreel("sched", "latency", "-i", it.save())
    assert rows()["client:1"][1:] == ("1", "20.000 us", "20.000 us")
    assert "lost events (77 out of" in result.stdout and "are not counted" in result.stderr
    lines = [line.split() for line in sched("timehist").splitlines()[3:]]
    assert "1.950000 lost 77 events on cpu 0".split() in lines
    assert [line[3:] for line in lines if line[2] == "client[1]"][1:] == [
        ["0.000", "0.000", "0.000"], ["0.000", "0.020", "0.030"]]


def test_a_task_keeps_its_figures_when_it_exits_and_its_tid_is_reused():
    it = Schedule({1: "first"})
    for start, name in [(0, "first"), (100, "second\x1b[2J")]:
        it.made.now = 10**9 + start * 1000
        it.made.fork(1, 9)
        it.made.comm(1, name)
        it.switch(start + 1, 1)
        it.switch(start + 4, 0)
        it.switch(start + 6, 1)
        it.made.exit(1)
        it.switch(start + 8, 0, 16)
    summary = [line.split()[:4] for line in sched("timehist", "-s", "-i", it.save()).splitlines()]
    assert summary[5:7] == [["first[1]", "9", "2", "0.005"],
                            ["second\\x1b[2J[1]", "9", "2", "0.005"]]
    assert set(rows()) == {"first:1", "second\\x1b[2J:1"}


@pytest.mark.parametrize("arguments, status, advice", [
    ("", 2, "record, latency, timehist"), ("map", 2, "timehist -V"), ("replay", 2, "no 'sched"),
    ("latency -s wait", 2, "runtime"), ("latency -H", 2, "not supported"),
    ("timehist --time 10%/2", 2, "START,STOP"), ("latency", 1, "perfreel sched record")])
def test_a_mistake_is_explained(arguments, status, advice):
    record("true")
    assert advice in perfreel("sched", *arguments.split(), status=status).stderr
    assert Path("perf.data").exists()
