"""Recording a cgroup, whose sideband covers the whole machine, and each sample's cgroup."""

import contextlib
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from recording import (GETPPID, PERFS, Puppet, channel, info, perf_counts, perf_lines, recorder,
                       running, series, wait_until)
from support import peer, perfreel, run, workload
from totals import samples_by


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


@contextlib.contextmanager
def made_below(cgroup, name):
    (cgroup / name).mkdir()
    try:
        yield cgroup / name
    finally:
        (cgroup / name).rmdir()


def visit(group, home, pid, puppet, count):
    (group / "cgroup.procs").write_text(str(pid))
    puppet.call(count)
    (home / "cgroup.procs").write_text(str(pid))


@pytest.mark.threaded
@pytest.mark.parametrize("flags", ["-G {cgroup}", "-G {cgroup} -z --call-graph=live",
                                   "-G {cgroup} --overwrite", "-p {pid}", "-p {pid} -D 1"])
def test_each_rotated_file_names_the_cgroups_of_its_samples(cgroup, flags):
    """The cgroups are made by another process than the one that is recorded."""
    container = "ab" * 32
    with puppet_in("visitor", cgroup) as process, channel() as (flag, command):
        flags = flags.format(cgroup=cgroup.name, pid=process.pid).split()
        with recorder(flag, "-N", "-e", GETPPID, "--all-cgroups", "--switch-output", *flags) as it:
            command("enable")
            with made_below(cgroup, f"docker-{container}.scope") as lasting:
                for n in range(4):
                    with made_below(cgroup, f"job{n}.service") as brief:
                        for group, count in [(cgroup / "below", 2), (lasting, 3), (brief, 5)]:
                            visit(group, cgroup, process.pid, Puppet(process), count)
                    command("switch")
            it.finish(signal.SIGTERM)
    for n, path in enumerate(series()[:4]):
        expected = {f"/{cgroup.name}/{name}": count for name, count in
                    [("below", 2), (lasting.name, 3), (f"job{n}.service", 5)]}
        assert samples_by("cgroup", "-i", path) == expected
        assert perf_counts(path, "cgroup", "-G", perf="perf-new") == expected
    assert samples_by("container", "-i", ".") == {container: 12, "[none]": 28}
    assert samples_by("comm", "-i", ".", "--where", "unit=job[12].service") == {"visitor": 10}


@pytest.mark.parametrize("perf", PERFS)
def test_perfs_own_recordings_give_the_cgroups_that_perf_shows(cgroup, perf):
    script = 'for group in "$1" "$1/below"; do echo $$ >"$group/cgroup.procs"; "$0" 1 20; done'
    run(peer(perf), "record", "--no-bpf-event", "-N", "-o", "perf.data", "--all-cgroups", "-e",
        GETPPID, "--filter", 'comm == "storm"', "--", "sh", "-c", script, workload("storm"), cgroup)
    text = run(peer("perf-new"), "report", "--stdio", "-F", "sample,cgroup").stdout
    theirs = {path: int(count) for count, path in re.findall(r"^ +(\d+) +(\S+)", text, re.M)}
    assert samples_by("cgroup") == theirs
    assert set(theirs) == {f"/{cgroup.name}", f"/{cgroup.name}/below"}
    assert "# Overhead  Cgroup" in perfreel("report", "--sort", "cgroup").stdout
    fields = "comm,event,cgroup,ip"
    assert [line.split() for line in perfreel("script", "-F", fields).stdout.splitlines()] == [
        line.split() for line in perf_lines("perf.data", fields, perf="perf-new")]


def test_cgroups_that_are_gone_leave_the_openings(cgroup):
    def named_in_next_opening():
        command("switch")
        time.sleep(0.6)
        command("switch")
        text = perfreel("dump", "-i", series()[-1]).stdout
        return re.findall(rf"cgroup: \d+ /{cgroup.name}/(\w+)", text)

    with channel() as (flag, command):
        with recorder(flag, "-N", "-e", GETPPID, "--all-cgroups", "--switch-output", "-G",
                      cgroup.name) as it:
            command("ping")
            with made_below(cgroup, "lasting"):
                for n in range(2000):
                    with made_below(cgroup, f"brief{n}"):
                        pass
                others = len(list(cgroup.parent.glob("**/")))
                wait_until(lambda: len(named_in_next_opening()) < 100 + others, seconds=60)
                assert {"below", "lasting"} <= set(named_in_next_opening())
            it.finish(signal.SIGTERM)
