"""Recording within the limits of an ordinary user: capabilities and locked memory."""

import itertools
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from recording import Puppet, perf_counts, perf_lines, running
from support import PERFREEL, need, need_root, peer, run, workload

CAP_SYS_PTRACE, CAP_PERFMON = 19, 38
# Locked memory is charged to the user, so each test has one of its own.
UIDS = itertools.count(100000 + os.getpid() * 64)


@pytest.fixture
def as_user():
    """Runs `record` as a new user, in a directory of theirs."""
    need_root()
    need(Path("/proc/sys/kernel/perf_event_paranoid").read_text() == "2\n", "needs paranoid=2")
    uid = next(UIDS)

    def record(*arguments, capabilities=(), preload="", status=0):
        script = 'ulimit -l 64; LD_PRELOAD=$0 exec ./perfreel record -o perf.data "$@"'
        environment = {**os.environ, "HOME": directory,
                       "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
        return run(workload("with-caps"), uid, *capabilities, "--", "sh", "-c", script,
                   preload and shutil.copy(preload, directory), *arguments, env=environment,
                   status=status).stderr

    with tempfile.TemporaryDirectory() as directory:
        for program in (PERFREEL, workload("spin")):
            shutil.copy(program, directory)
        os.chown(directory, uid, uid)
        os.chdir(directory)
        yield record
        os.chdir("/")


@pytest.fixture
def spe(as_user, monkeypatch):
    """Runs `record` with a mock of Arm SPE, whose sysfs directory is like the real driver's."""
    online = Path("/sys/devices/system/cpu/online").read_text()
    for name, text in {"type": "6", "cpumask": online, "format/ts_enable": "config:0"}.items():
        path = Path("sys/bus/event_source/devices/arm_spe_0", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.setenv("SYSFS_PATH", "sys")
    mock = workload("mock-tracer", "-shared", "-fPIC", "-ldl")
    return lambda *flags, **options: as_user("-e", "arm_spe//u", *flags, "true", preload=mock,
                                             **options)


def test_leaving_out_kernel_mode_is_said_once(as_user):
    messages = as_user("-e", "cpu-clock,page-faults", "true")
    assert messages.count("recording user mode only; kernel mode needs root, CAP_PERFMON") == 1
    assert "user mode" not in as_user("-e", "cpu-clock:u", "true")


def test_an_event_of_kernel_mode_warns_that_it_will_be_empty(as_user):
    assert "warning: cs will have no samples" in as_user("-e", "cs", "sleep", "0.01")
    assert perf_counts() == {}


def test_a_realtime_priority_needs_privilege(as_user):
    assert "CAP_SYS_NICE, or 'ulimit -r 5'" in as_user("-r", 5, "true", status=1)


@pytest.mark.parametrize("capabilities", [[CAP_PERFMON], [CAP_PERFMON, CAP_SYS_PTRACE]], ids=len)
def test_another_users_mappings_are_recorded_or_their_absence_explained(as_user, capabilities):
    with running(workload("puppet")) as target:
        Puppet(target).call(0)
        messages = as_user("-p", target.pid, "true", capabilities=capabilities)
    has_maps = str(workload("puppet")) in "".join(perf_lines("perf.data", "comm",
                                                             "--show-mmap-events"))
    assert has_maps != (f"/proc/{target.pid}/maps needs CAP_SYS_PTRACE" in messages)
    assert has_maps or CAP_SYS_PTRACE not in capabilities


def test_too_large_a_ring_is_answered_with_one_that_fits(as_user):
    size = re.search(r"use -m (\d+)K, or raise", as_user("-m", "64M", "true", status=1))[1]
    assert f"a ring of {size}.0 KiB" in as_user("-v", "-m", f"{size}K", "true")


@pytest.mark.parametrize("flags, advice", [([], "a higher 'ulimit -l'"),
                                           (["-m", "16K"], "a larger ring (-m 64K)")])
def test_loss_brings_only_advice_that_the_limit_allows(as_user, flags, advice):
    script = "kill -STOP $PPID; ./spin 100; kill -CONT $PPID"
    capabilities = [CAP_PERFMON] if flags else []
    messages = as_user(*flags, "--call-graph", "dwarf,8192" if flags else "dwarf,65528", "sh", "-c",
                       script, capabilities=capabilities)
    assert f"because the rings were full; try {advice}" in messages


def test_the_rings_of_many_threads_share_the_limit(as_user):
    with running(workload("crowd"), 20, 1) as target:
        target.stdout.readline()
        messages = as_user("-v", "--per-thread", "-p", target.pid, "true",
                           capabilities=[CAP_PERFMON, CAP_SYS_PTRACE])
    assert "on each of 21 threads" in messages


def test_an_ordinary_user_traces_a_command_with_arm_spe(spe):
    assert "each AUX area is only" in spe()
    assert "inherit: 1" in run(peer("perf-new"), "evlist", "-v", "-f").stdout


def test_too_large_an_aux_area_is_answered_with_sizes_that_fit(spe):
    sizes = re.search(r"use -m (\d+K,\d+K), or raise", spe("-m", ",64M", status=1))[1]
    assert "AUX area" not in spe("-m", sizes)


@pytest.mark.unsanitized
def test_a_per_thread_trace_is_described_as_one(spe):
    spe("--per-thread")
    text = run(peer("perf-new"), "report", "-D", "-f").stdout
    assert re.search(r"Per CPU mmaps +:? *0", text) and re.search(r"cpu: -1 +tid: \d+", text)
