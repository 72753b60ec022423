"""The targets of `record`: running threads, CPUs, users and cgroups, with and without privilege."""

import collections
import os
import resource
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from elf import build_id
from recording import (GETPPID, PERFS, Puppet, info, perf_counts, perf_lines, record, recorder,
                       running, storm, wait_until)
from support import PERFREEL, need, need_root, peer, run, workload

UNUSED_UID = 54321


def wait_for_start(it, output="perf.data"):
    wait_until(lambda: os.path.exists(output) or it.process.poll() is not None)
    assert it.process.poll() is None, it.messages


@pytest.mark.threaded
def test_attaching_synthesizes_comms_and_maps_and_leaves_the_target_running():
    need_root()
    with running(workload("puppet")) as target:
        Puppet(target).call(5)
        with recorder("-e", GETPPID, "-p", target.pid) as it:
            wait_for_start(it)
            Puppet(target).call(100)
            it.finish(signal.SIGINT)
        Puppet(target).call(1)
    for perf in PERFS:
        ((line, count),) = perf_counts("perf.data", "comm,ip,sym,dso", perf=perf).items()
        assert count == 100 and line.startswith("puppet") and "syscall (/" in line
    assert "[kernel.kallsyms]" in [entry["path"] for entry in info()["build_ids"]]


@pytest.mark.parametrize("pace", [["100"], ["300", "chain"], ["1"]], ids=" ".join)
def test_threads_created_while_attaching_are_recorded_exactly_once(pace):
    need_root()
    with running(workload("crowd"), 1000, 10, *pace) as target:
        target.stdout.readline()
        with recorder("-e", GETPPID, "-p", target.pid) as it:
            wait_for_start(it)
            target.stdin.close()
            it.finish()
    assert collections.Counter(perf_counts("perf.data", "tid").values()) == {10: 1000}


@pytest.mark.unsanitized
@pytest.mark.parametrize("piped", [False, True])
def test_nine_thousand_threads(piped):
    need_root()
    needed = 9000 * os.cpu_count() + 500
    need(resource.getrlimit(resource.RLIMIT_NOFILE)[1] > needed, f"needs ulimit -Hn {needed}")
    with running(workload("crowd"), 9000, 2) as target, open("piped", "wb") as stream:
        target.stdout.readline()
        path = "piped" if piped else "perf.data"
        with recorder("-z", "-e", GETPPID, "-p", target.pid, "-D", 1, stdout=stream,
                      output="-" if piped else path) as it:
            wait_until(lambda: "enabled" in it.messages or it.process.poll() is not None)
            target.stdin.close()
            it.finish()
    for perf in PERFS:
        assert perf_counts(path, perf=perf, piped=piped) == {"crowd": 18000}


def test_more_ids_than_a_record_holds_still_tell_events_apart():
    need_root()
    threads = 4200 // os.cpu_count()
    with running(workload("crowd"), threads, 3) as target, open("piped", "wb") as stream:
        target.stdout.readline()
        with recorder("-e", f"{GETPPID},syscalls:sys_exit_getppid", "-p", target.pid, "-D", 1,
                      output="-", stdout=stream) as it:
            wait_until(lambda: "enabled" in it.messages or it.process.poll() is not None)
            target.stdin.close()
            it.finish()
    assert list(perf_counts("piped", "event", piped=True).values()) == [3 * threads] * 2


def test_one_thread_of_many():
    need_root()
    with running(workload("crowd"), 4, 25) as target:
        target.stdout.readline()
        tid = max(map(int, set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}))
        with recorder("-e", GETPPID, "-t", tid) as it:
            wait_for_start(it)
            target.stdin.close()
            it.finish()
    assert perf_counts("perf.data", "tid") == {str(tid): 25}


def test_system_wide_and_per_cpu_recording():
    need_root()
    cpu = max(os.sched_getaffinity(0))
    name = f"ours{os.getpid()}"
    os.symlink(workload("storm"), name)
    command = ["-e", GETPPID, "--filter", f'comm == "{name}"', "taskset", "-c", cpu, f"./{name}"]
    for target in (["-a"], ["-C", cpu]):
        record(*target, *command, 1, 50)
        assert perf_counts("perf.data", "comm,cpu") == {f"{name} [{cpu:03}]": 50}


def test_system_wide_recording_corrupts_no_other_and_still_has_build_ids():
    need_root()
    os.symlink(workload("spin"), "spin")
    record("-a", "-e", "dummy", peer("perf"), "record", "--no-bpf-event", "-o", "theirs",
           "./spin", 20)
    assert any(line.endswith("hot_original") for line in perf_lines("theirs", "ip,sym"))
    mappings = perf_lines("perf.data", "comm", "--show-mmap-events")
    assert any(f"<{build_id('spin')}>]: r-xp {workload('spin')}" in line for line in mappings)


def test_a_users_processes():
    need_root()
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        program = shutil.copy(workload("puppet"), directory)
        with running(program, user=UNUSED_UID) as theirs, running(program) as ours:
            Puppet(theirs).call(0)
            with recorder("-e", GETPPID, "-u", UNUSED_UID) as it:
                wait_for_start(it)
                Puppet(theirs).call(30)
                Puppet(ours).call(40)
                it.finish(signal.SIGTERM)
    assert perf_counts("perf.data", "pid") == {str(theirs.pid): 30}


def test_a_cgroup():
    need_root()
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3]]
    roots += [m[1] for m in mounts if m[2] == "cgroup2"]
    need(roots and os.access(roots[0], os.W_OK), "needs a writable cgroup filesystem")
    group = Path(tempfile.mkdtemp(prefix="perfreel-", dir=roots[0]))
    try:
        script = '"$0" 1 9; echo $$ >"$1"/cgroup.procs; exec "$0" 1 60'
        record("-e", GETPPID, "-G", group.name, "sh", "-c", script, workload("storm"), group)
    finally:
        group.rmdir()
    assert perf_counts() == {"storm": 60}


@pytest.fixture
def unprivileged():
    """Runs perfreel as a user with no privilege and no locked memory, beside a copy of spin."""
    need_root()
    need(Path("/proc/sys/kernel/perf_event_paranoid").read_text() == "2\n", "needs paranoid=2")
    with tempfile.TemporaryDirectory() as directory:
        for program in (PERFREEL, workload("spin")):
            shutil.copy(program, directory)
        os.chown(directory, UNUSED_UID, UNUSED_UID)
        os.chdir(directory)
        yield lambda *arguments, status=0: run(
            "sh", "-c", 'ulimit -l 0; exec ./perfreel record -o perf.data "$@"', "sh", *arguments,
            user=UNUSED_UID, group=UNUSED_UID, env={**os.environ, "HOME": directory}, status=status)
        os.chdir("/")


@pytest.mark.parametrize("flags", [["-g"], ["--call-graph", "live", "-F", "500"]], ids=" ".join)
def test_an_unprivileged_user_gets_stacks(unprivileged, flags):
    messages = unprivileged(*flags, "./spin", 1000).stderr
    frames = collections.Counter(line.split()[-1] for line in perf_lines("perf.data", "ip,sym"))
    assert frames["main"] >= info()["samples"] * 0.9 > 5
    assert "warning" not in messages and "u" in info()["events"][0]["name"].split(":")[1]


@pytest.mark.parametrize("arguments, words", [
    (["-a"], "kernel.perf_event_paranoid=0"),
    (["-e", "cpu-clock:k"], "kernel.perf_event_paranoid=1"),
    (["-m", "64M"], "ulimit -l"),
    (["--namespaces"], "CAP_PERFMON"),
    (["-p", str(os.getpid())], "another user's"),
    (["-e", "sched:sched_switch"], "root"),
], ids=lambda value: value[0] if isinstance(value, list) else "")
def test_a_missing_privilege_is_explained(unprivileged, arguments, words):
    assert words in unprivileged(*arguments, "true", status=1).stderr
    assert not os.path.exists("perf.data")


def test_too_low_an_fd_limit_is_explained():
    need_root()
    with running(workload("crowd"), 200, 1) as target:
        target.stdout.readline()
        result = run("sh", "-c", 'ulimit -n 64; exec "$@"', "sh", PERFREEL, "record", "-o", "x",
                     "-p", target.pid, status=1)
    assert "Too many open files" in result.stderr and "ulimit -n" in result.stderr


@pytest.mark.unsanitized
def test_too_low_an_fd_limit_for_many_cpus_is_explained():
    need_root()
    Path("online").write_text("0-255\n")
    library = workload("many_cpus", "-shared", "-fPIC")
    script = ('mount --bind online /sys/devices/system/cpu/online && ulimit -n "$0" && '
              f'LD_PRELOAD={library} exec "$@"')
    command = [PERFREEL, "record", "-o", "perf.data", "-z", "--threads=16", "-m", "16", *storm(400)]
    result = run("unshare", "-m", "sh", "-c", script, 256, *command, status=1)
    assert "raise 'ulimit -n' above 256" in result.stderr and not os.path.exists("perf.data")
    run("unshare", "-m", "sh", "-c", script, 1100, *command)
    assert perf_counts() == {"storm": 800}


def test_ones_own_processes_are_recorded_though_one_is_private(unprivileged):
    shutil.copy(shutil.which("cat"), "private")
    os.chmod("private", 0o711)  # an unreadable binary makes its process non-dumpable
    as_them = {"user": UNUSED_UID, "group": UNUSED_UID}
    with running("sh", "-c", "exec ./private", **as_them) as private:
        wait_until(lambda: Path(f"/proc/{private.pid}/comm").read_text() == "private\n")
        messages = unprivileged("-u", UNUSED_UID, "./spin", 50).stderr
    assert "leaving out 1 of your threads" in messages and perf_counts()["spin"] > 5


def test_processes_created_while_attaching_have_their_comms_and_maps():
    need_root()
    with running(workload("brood"), 1000) as target:
        target.stdout.readline()
        with recorder("-e", GETPPID, "-p", target.pid) as it:
            wait_for_start(it)
            target.stdin.close()
            it.finish()
    assert all(line.startswith("brood") and line.endswith("syscall")
               for line in perf_lines("perf.data", "comm,ip,sym"))
    assert set(perf_counts("perf.data", "pid").values()) == {1}
