"""Every way to record, under a preloaded stand-in for the refusals of Linux 4.18."""

import collections
import os
import re
import signal
from pathlib import Path

import pytest

from elf import build_id
from recording import (GETPPID, PERFS, Puppet, channel, info, perf_counts, perf_lines, record,
                       recorded_puppet, recorder, running, series, storm, wait_until)
from script_output import stacks
from support import PERFREEL, need_root, peer, perfreel, run, workload

GETPPID_EXIT = "syscalls:sys_exit_getppid"


@pytest.fixture
def old():
    """The options that run a command on the stand-in."""
    need_root()
    return {"env": {**os.environ,
                    "LD_PRELOAD": str(workload("old-kernel", "-shared", "-fPIC", "-ldl")),
                    "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}}


@pytest.mark.parametrize("flags", [
    "", "-z", "--threads --aio", "--overwrite", "--switch-events --namespaces",
    "-d -W --phys-data --transaction -R -P", "-I --user-regs", "-k monotonic", "-r 1",
])
def test_a_command_is_counted_exactly(old, flags):
    messages = record(*flags.split(), *storm(500), **old).stderr
    assert "warning" not in messages
    for perf in PERFS:
        assert list(perf_counts("perf.data", "comm,tid", perf=perf).values()) == [500, 500]


def test_the_file_claims_only_what_the_kernel_gave_and_the_rest_is_said(old):
    messages = record("-v", workload("spin"), 20, **old).stderr
    attr = run(peer("perf-new"), "evlist", "-v").stdout
    assert not re.search("LOST|build_id|ksymbol|bpf_event", attr) and "mmap2: 1" in attr
    assert re.findall(r"before Linux (\S+),", messages) == ["6.0", "5.12", "5.1"]
    assert build_id(workload("spin")) in perfreel("buildid-list").stdout


def test_the_commands_exit_status_is_kept_without_a_pidfd(old):
    record("sh", "-c", "exit 7", status=7, **old)


def test_all_cgroups_records_without_them_and_says_so(old):
    messages = record("--all-cgroups", *storm(5), **old).stderr
    assert "the samples will have no cgroups: --all-cgroups needs Linux 5.7" in messages
    assert perfreel("script", "-F", "comm", "--since", "-1h").stdout.split() == ["storm"] * 10


def test_a_pipe(old):
    with open("piped", "wb") as stream:
        perfreel("record", "-o", "-", *storm(500), stdout=stream, **old)
    for perf in PERFS:
        assert perf_counts("piped", perf=perf, piped=True) == {"storm": 1000}


@pytest.mark.parametrize("target", ["-p {pid}", "-t {pid}", "--per-thread -p {pid}", "-a",
                                    "-C {cpu}"])
def test_a_running_process(old, target):
    cpu = max(os.sched_getaffinity(0))
    with running("taskset", "-c", cpu, workload("puppet")) as process, channel() as (flag, command):
        Puppet(process).call(5)
        with recorder("-e", GETPPID, "--filter", f"common_pid == {process.pid}", flag,
                      *target.format(pid=process.pid, cpu=cpu).split(), **old) as it:
            command("ping")
            Puppet(process).call(100)
            it.finish(signal.SIGINT)
    for perf in PERFS:
        ((line, count),) = perf_counts("perf.data", "comm,ip,sym", perf=perf).items()
        assert count == 100 and re.fullmatch(r"puppet +\w+ syscall", line)


@pytest.mark.parametrize("mode", ["fp", "dwarf", "live"])
def test_stacks(old, mode):
    record("--call-graph", mode, "-F", 500, workload("spin"), 100, **old)
    hot = [stack for stack in stacks("perf.data") if stack[-1] == "hot_original"]
    assert len(hot) > 5 and all("main" in stack for stack in hot)
    frames = collections.Counter(line.split()[-1] for line in perf_lines(
        "perf.data", "ip,sym", "--no-inline"))
    assert frames["hot_original"] >= len(hot) and frames["main"] >= len(hot)


def test_off_cpu_time(old):
    record("--off-cpu", "sleep", "0.1", **old)
    assert any("do_nanosleep" in stack for stack in stacks("perf.data", "--time-kind", "off"))
    assert perf_counts("perf.data", "event")["off-cpu:"] >= 1


@pytest.mark.parametrize("flags, counts", [
    ("--switch-output -z", [30, 70]),
    ("--switch-output --overwrite", [30, 70]),
    ("--keep-last 10m", [30, 100]),
])
def test_a_series_of_files(old, flags, counts):
    with channel() as (flag, command), recorded_puppet(flag, *flags.split(), **old) as (it, puppet):
        puppet.call(30)
        command("switch")
        puppet.call(70)
        it.finish()
    assert [perf_counts(path) for path in series()] == [{"puppet": count} for count in counts]


def test_a_hook_runs(old):
    record("--timestamp-filename", "--on-switch", 'cp "$1" copy', *storm(50), **old)
    assert perf_counts("copy") == {"storm": 100}


def test_a_weak_group_that_fits_stays_whole(old):
    messages = record("-e", f"{{{GETPPID},{GETPPID_EXIT}}}:W", *storm(50)[2:], **old).stderr
    assert run(peer("perf-new"), "evlist", "-g").stdout.startswith(f"{{{GETPPID},{GETPPID_EXIT}}}")
    assert "warning" not in messages


def test_a_group_read_says_that_it_misses_new_threads(old):
    group = f"{{{GETPPID},{GETPPID_EXIT}}}:S"
    messages = record("-e", group, "--", workload("puppet"), input="40\n", **old).stderr
    assert messages.count("will miss every new thread and child process") == 1
    assert perf_counts("perf.data", "event", perf="perf-new")[f"{GETPPID}:"] == 40
    assert "warning" not in record("-i", "-e", group, "true", **old).stderr


@pytest.mark.parametrize("flag", ["--data-page-size", "--code-page-size"])
def test_a_field_that_the_kernel_lacks_is_refused_by_name(old, flag):
    messages = record(flag, "true", status=1, **old).stderr
    assert "Linux 5.11" in messages and flag in messages


@pytest.mark.parametrize("later_calls", [0, 1])
def test_loss_is_counted_if_an_event_follows_it_and_else_admitted(old, later_calls):
    cpu = max(os.sched_getaffinity(0))
    with running("taskset", "-c", cpu, workload("puppet")) as process, channel() as (flag, command):
        Puppet(process).call(0)
        with recorder("-e", GETPPID, "-m", 1, flag, "-p", process.pid, **old) as it:
            command("ping")
            it.process.send_signal(signal.SIGSTOP)
            wait_until(lambda: ") T" in Path(f"/proc/{it.process.pid}/stat").read_text())
            Puppet(process).call(1000)
            it.process.send_signal(signal.SIGCONT)
            wait_until(lambda: info()["samples"])
            Puppet(process).call(later_calls)
            messages = it.finish(signal.SIGINT)
    lost = sum(map(int, re.findall(r"lost (\d+) events", messages)))
    assert ("does not count what it lost" in messages) == (not later_calls)
    assert lost == (1001 - info()["samples"] if later_calls else 0)


@pytest.mark.unsanitized
def test_tracefs_is_mounted_without_the_new_mount_api(old):
    script = ('umount -Rq /sys/kernel/tracing /sys/kernel/debug; LD_PRELOAD="$0" exec "$@"')
    run("unshare", "-m", "sh", "-c", script, old["env"]["LD_PRELOAD"], PERFREEL, "record", "-o",
        "perf.data", *storm(50))
    assert perf_counts() == {"storm": 100}
