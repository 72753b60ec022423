"""The flags that other tools pass to `record`, beside stock perf."""

import collections
import os
import platform
import re
import signal
from pathlib import Path

import pytest

from recording import (GETPPID, PERFS, Puppet, channel, info, perf_counts, perf_lines,
                       perf_record, record, recorded_puppet, recorder, running, series, storm,
                       wait_until)
from script_output import stacks
from support import need_root, peer, perfreel, run, workload

IS_X86 = platform.machine() == "x86_64"
IP, SP = ("IP", "SP") if IS_X86 else ("pc", "sp")


@pytest.fixture(autouse=True)
def as_root():
    need_root()


def attr_of(path):
    """The first event's attr, as perf prints it."""
    line = run(peer("perf-new"), "evlist", "-v", "-i", path).stdout.splitlines()[0]
    return dict(re.findall(r"(\w+): ([^,]+)", line.split(": ", 1)[1]))


def record_with_both(*arguments):
    record(*arguments)
    perf_record("theirs", *arguments)


def registers_in(line):
    return {name: int(value, 16) for name, value in re.findall(r"(\w+):0x(\w+)", line)}


@pytest.mark.parametrize("flags, fields", [
    ("--user-regs", "sample_regs_user"),
    (f"--user-regs={IP.lower()},{SP}", "sample_regs_user"),
    ("-I", "sample_regs_intr"),
    (f"-I{SP} --user-regs={IP}", "sample_regs_intr sample_regs_user"),
    (f"--intr-regs={IP}", "sample_regs_intr"),
    ("-s", "inherit inherit_stat read_format"),
    ("--per-thread", "inherit"),
])
def test_the_attr_is_perfs(flags, fields):
    record_with_both(*flags.split(), "-e", "cpu-clock", "true")
    ours, theirs = attr_of("perf.data"), attr_of("theirs")
    for field in fields.split():
        assert ours.get(field) == theirs.get(field)
    assert re.findall(r"REGS_\w+", ours["sample_type"]) == \
        re.findall(r"REGS_\w+", theirs["sample_type"])


@pytest.mark.parametrize("flag", ["-I?", "--intr-regs=?", "--user-regs=?"])
def test_a_question_mark_lists_perfs_registers(flag):
    theirs = run(peer("perf"), "record", flag, status=None).stderr.splitlines()[0].strip()
    assert perfreel("record", flag).stdout.startswith(theirs) and IP in theirs
    assert not os.path.exists("perf.data")


@pytest.mark.parametrize("mode", ["no", "fp", "dwarf", "live"])
def test_registers_come_with_every_kind_of_stack(mode):
    record("-z", "-d", f"--user-regs={IP},{SP}", f"-I{IP}", "--call-graph", mode, "-F", 500,
           "-e", "cpu-clock:u", workload("spin"), 100)
    fields = ("ip,iregs,uregs", "-G", "--no-inline")
    lines = perf_lines("perf.data", *fields)
    for line in lines:
        ip, interrupt, user = line.split("ABI:")
        assert registers_in(interrupt) == {IP: int(ip, 16)}
        assert registers_in(user)[IP] == int(ip, 16) and registers_in(user)[SP]
        assert len(registers_in(user)) == 2 or mode == "dwarf" or not IS_X86
    assert len(lines) > 5 and perf_lines("perf.data", *fields, perf="perf-new") == lines
    assert perfreel("script", "-F", *fields).stdout.split() == " ".join(lines).split()
    if mode != "no":
        hot = [stack for stack in stacks("perf.data") if stack[-1] == "hot_original"]
        assert hot and all("main" in stack for stack in hot)


def test_a_kernel_mode_sample_has_two_sets_of_registers():
    record(f"--user-regs={IP}", f"-I{IP}", "--call-graph", "live", "-e", "context-switches",
           "-c", 1, "sleep", "0.01")
    lines = perf_lines("perf.data", "iregs,uregs", "-G")
    assert lines
    for line in lines:
        in_kernel, in_user = (registers_in(part)[IP] >> 63 for part in line.split("ABI:")[1:])
        assert in_kernel and not in_user


def data_maps(path):
    lines = perf_lines(path, "comm", "--show-mmap-events", perf="perf-new")
    return {line.split()[-1] for line in lines if re.search(r"\]: r[w-]-[ps] ", line)}


@pytest.mark.parametrize("flags, expected", [
    ("", False), ("--data-mmap", True), ("-d", True), ("-d --no-data-mmap", False),
    ("--no-data-mmap -d", False), ("--call-graph dwarf", True),
    ("--call-graph dwarf --no-data-mmap", False),
])
def test_data_mappings_are_recorded_when_perf_records_them(flags, expected):
    arguments = [*flags.split(), "-e", "cpu-clock", workload("spin"), 1]
    record(*arguments)
    run(peer("perf-new"), "record", "--no-bpf-event", "-B", "-N", "-o", "theirs", *arguments)
    assert data_maps("perf.data") == data_maps("theirs")
    assert (str(workload("spin")) in data_maps("perf.data")) == expected
    assert ("ADDR" in attr_of("perf.data")["sample_type"]) == ("-d" in flags.split())


@pytest.fixture
def has_counts():
    """Whether this kernel writes READ records, which some do not."""
    perf_record("probe", "-s", "-e", "dummy", "sh", "-c", "for _ in 1 2 3 4; do /bin/true; done")
    return "READ events" in run(peer("perf"), "report", "--stats", "-i", "probe").stdout


def thread_counts(path, perf):
    """The table of `perf report -T`, as each thread's count."""
    text = run(peer(perf), "report", "-T", "--stdio", "-i", path).stdout
    rows = re.findall(r"^ +(\d+) +(\d+) +(\d+)$", text.split("PID")[-1], re.M)
    return sorted(int(count) for pid, tid, count in rows if pid != tid)


@pytest.mark.parametrize("flags", ["", "-z --call-graph live", "--keep-last 1m --call-graph dwarf",
                                   "--switch-output -g"])
def test_stat_gives_each_threads_count(has_counts, flags):
    messages = record("-s", "-c", 1000000, *flags.split(), *storm(700, threads=3)).stderr
    assert ("-s will record no counts" in messages) != has_counts
    for perf in PERFS:
        assert thread_counts((series() or ["perf.data"])[0], perf) == [700] * 3 * has_counts


def test_exiting_threads_cost_stat_no_sample_and_no_count(has_counts):
    calls = int(record("-s", "-z", "-m", "64M", "-e", GETPPID, workload("exits"), 2000).stdout)
    assert info()["samples"] == calls
    assert perfreel("dump").stdout.count("PERF_RECORD_READ") == 2001 * os.cpu_count() * has_counts


def test_stat_follows_an_attached_process_and_tells_its_events_apart(has_counts):
    other = "syscalls:sys_enter_getpgid"
    with running("sh", "-c", f"read _; exec {workload('storm')} 2 30") as target, \
            channel() as (flag, command):
        with recorder("-s", "-e", f"{{{GETPPID},{other}}}", flag,
                      "-p", target.pid) as it:
            command("ping")
            target.stdin.close()
            it.finish()
    for perf in PERFS:
        table = run(peer(perf), "report", "-T", "--stdio").stdout.split("PID")[-1]
        header, *rows = (line.split() for line in table.strip().splitlines())
        assert [dict(zip(header[1:], row[2:])) for row in rows] == \
            [{GETPPID: "30", other: "0"}] * 2 * has_counts


def test_stat_says_when_there_will_be_no_counts():
    assert "-s will record no counts" in record("-s", "-i", "true").stderr


def test_per_thread_records_the_first_thread_alone_as_perf_does():
    script = f"{workload('storm')} 1 9; exec {workload('puppet')}"
    record("--per-thread", "-e", GETPPID, "sh", "-c", script, input="25\n")
    run(peer("perf"), "record", "--no-bpf-event", "-N", "-o", "theirs", "--per-thread", "-e",
        GETPPID, "sh", "-c", script, input="25\n")
    for perf in PERFS:
        assert perf_counts(perf=perf) == perf_counts("theirs")
    assert perf_counts()["puppet"] == 25 and "storm" not in perf_counts()


def test_a_per_thread_period_carries_over_from_cpu_to_cpu():
    with recorded_puppet("--per-thread", "-c", 10) as (it, puppet):
        pid = int(Path(f"/proc/{it.process.pid}/task/{it.process.pid}/children").read_text())
        for cpu in (min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))):
            os.sched_setaffinity(pid, {cpu})
            puppet.call(15)
        it.finish()
    assert sum(map(int, perf_lines("perf.data", "period"))) == 30


@pytest.mark.threaded
@pytest.mark.parametrize("flags", ["", "-z --threads=2 --call-graph live", "--overwrite",
                                   "--switch-events --call-graph dwarf,512"])
def test_per_thread_attaches_to_every_thread(flags):
    with running(workload("crowd"), 50, 20) as target, channel() as (flag, command):
        target.stdout.readline()
        with recorder("--per-thread", "-v", *flags.split(), "-e", GETPPID, flag,
                      "-p", target.pid) as it:
            command("ping")
            target.stdin.close()
            assert "on each of 51 threads" in it.finish()
    for perf in PERFS:
        counts = perf_counts("perf.data", "comm,tid", "-G", perf=perf)
        assert collections.Counter(counts.values()) == {20: 50}


def test_per_thread_sleeps_after_one_of_its_threads_has_exited():
    with running(workload("puppet")) as first, running(workload("puppet")) as second, \
            channel() as (flag, command):
        Puppet(first).call(0)
        Puppet(second).call(0)
        with recorder("--per-thread", "-e", GETPPID, flag, "-p", f"{first.pid},{second.pid}") as it:
            command("ping")
            Puppet(second).call(7)
            second.kill()
            second.wait()
            wait_until(lambda: perf_counts(status=None) == {"puppet": 7})
            Puppet(first).call(5)
            first.kill()
            messages = it.finish()
    assert perf_counts() == {"puppet": 12}
    assert int(re.search(r"Woken up (\d+)", messages)[1]) < 10


@pytest.mark.parametrize("mode, counts", [("--switch-output", [30, 70]),
                                          ("--keep-last=10m", [30, 100])])
def test_the_flags_work_together_in_a_series(mode, counts):
    flags = ["--per-thread", "--data-mmap", f"--user-regs={IP}", "-I", "-r", 1, "-z",
             "--call-graph", "live"]
    with channel() as (flag, command), recorded_puppet(flag, mode, *flags) as (it, puppet):
        puppet.call(30)
        command("switch")
        puppet.call(70)
        it.finish()
    for path, count in zip(series(), counts, strict=True):
        for perf in PERFS:
            ((line, found),) = perf_counts(path, "ip,sym,uregs", "-G", perf=perf).items()
            assert found == count and re.fullmatch(rf"(\w+) syscall ABI:2 +{IP}:0x\1", line)
        assert "[stack]" in data_maps(path)
        assert all("main" in stack for stack in stacks(path))


def test_per_thread_is_ignored_for_cpus_with_a_warning():
    messages = record("--per-thread", "-C", 0, "-e", "dummy", "true").stderr
    assert "--per-thread is ignored" in messages


def test_realtime_is_for_the_recorders_threads_and_no_command():
    with recorded_puppet("-r", 7, "-z", "--threads=2", "--timestamp-filename",
                         "--on-switch", "chrt -p $$ >hook") as (it, _):
        pid = it.process.pid
        threads = [int(tid) for tid in os.listdir(f"/proc/{pid}/task")
                   if Path(f"/proc/{pid}/task/{tid}/comm").read_text().startswith("reel-")]
        policies = {(os.sched_getscheduler(tid), os.sched_getparam(tid).sched_priority)
                    for tid in (pid, *threads)}
        command = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        assert os.sched_getscheduler(command) == os.SCHED_OTHER
        it.finish(signal.SIGTERM)
    assert len(threads) >= 3 and policies == {(os.SCHED_FIFO, 7)}
    assert "SCHED_OTHER" in Path("hook").read_text()


@pytest.mark.parametrize("flags, words", [
    ("-r 100", "99"),
    ("--user-regs=nope", "unknown register 'nope'"),
    (f"-I{IP},", "unknown register ''"),
    ("--per-thread --inherit", "--per-thread cannot be combined with inherit"),
    ("--per-thread -e cpu-clock/cpu=0/", "the term cpu"),
])
def test_what_cannot_work_is_refused_with_the_reason(flags, words):
    assert words in record(*flags.split(), "true", status=2).stderr


def test_a_register_that_the_event_cannot_sample_is_explained():
    flag = "-Ixmm0" if IS_X86 else "--user-regs=vg"
    assert "XMM registers need" in record(flag, "-e", "cpu-clock", "true", status=1).stderr
