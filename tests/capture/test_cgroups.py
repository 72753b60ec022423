"""Recording a cgroup, whose events are CPU-wide and whose sideband covers the whole machine."""

import contextlib
import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest

from recording import (GETPPID, Puppet, channel, info, perf_lines, recorder, running, series,
                       wait_until)
from support import need, need_root, perfreel, run, workload


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    need_root()
    monkeypatch.setenv("HOME", str(tmp_path))
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3]]
    roots += [m[1] for m in mounts if m[2] == "cgroup2"]
    need(roots and os.access(roots[0], os.W_OK), "needs a writable cgroup filesystem")
    group = Path(tempfile.mkdtemp(prefix="perfreel-", dir=roots[0]))
    # A sibling whose name starts like the cgroup's is not in it.
    others = [group / "below", Path(f"{group}-too")]
    for path in others:
        path.mkdir()
    yield group
    for path in [*others, group]:
        path.rmdir()


@contextlib.contextmanager
def puppet_in(name, group=None):
    """Runs a build of its own, under that name."""
    shutil.copy(workload("puppet", f"-Wl,--build-id=0x{name.encode().hex():0<40}"), name)
    join = f'echo $$ >"{group}/cgroup.procs"; ' if group else ""
    with running("sh", "-c", f"{join}exec ./{name}") as process:
        Puppet(process).call(0)
        yield process


def stored_here():
    """An entry that is being added has no origin yet."""
    origins = [Path(line.split(maxsplit=5)[-1]) for line in perfreel("cache").stdout.splitlines()]
    return {path.name for path in origins if path.parent == Path.cwd()}


@pytest.mark.threaded
@pytest.mark.parametrize("mode", [[], ["--call-graph=live"]], ids=" ".join)
def test_only_the_cgroups_binaries_are_stored(cgroup, mode):
    with contextlib.ExitStack() as stack:
        def start(*arguments):
            return stack.enter_context(puppet_in(*arguments))

        start("early-inside", cgroup)
        early_outside, moved = start("early-outside"), start("moved")
        flag, command = stack.enter_context(channel())
        it = stack.enter_context(recorder(flag, *mode, "-e", GETPPID, "-G", cgroup.name))
        command("ping")
        start("late-below", cgroup / "below")
        late_outside = start("late-outside", f"{cgroup}-too")
        (cgroup / "cgroup.procs").write_text(str(moved.pid))
        for process in (early_outside, late_outside, moved):
            Puppet(process).call(5)
        wait_until(lambda: "moved" in stored_here())
        it.finish(15)
    assert stored_here() == {"early-inside", "late-below", "moved"} and info()["samples"] == 5


def test_a_wait_is_not_restated_for_a_process_whose_fork_and_exit_were_lost(cgroup):
    script = 'echo $$ >"$1/cgroup.procs"; printf "jit 20000\\nprocesses 5\\n" | "$0"'
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    with channel() as (flag, command):
        with recorder(flag, "-N", "--switch-output", "--off-cpu", "-G", cgroup.name) as it:
            def switches_in_next_file():
                time.sleep(0.6)
                command("switch")
                return perf_lines(series()[-1], "pid", "-G", "--show-switch-events")

            command("ping")
            it.process.send_signal(signal.SIGSTOP)
            wait_until(lambda: ") T " in Path(f"/proc/{it.process.pid}/stat").read_text())
            run("sh", "-c", script, workload("turnover"), cgroup, **pinned)
            it.process.send_signal(signal.SIGCONT)
            assert len({line.split()[0] for line in switches_in_next_file()}) >= 7
            wait_until(lambda: not switches_in_next_file())
            assert "records of tasks and mappings" in it.finish(signal.SIGTERM)
