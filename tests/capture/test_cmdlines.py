"""`record --cmdlines` keeps each process's arguments, and nothing else does."""

import signal
from pathlib import Path

import pytest

from recording import (GETPPID, PERFS, Puppet, channel, perf_counts, record, recorder, running,
                       series)
from support import need_root, perfreel, workload
from totals import samples_by


def test_each_exec_has_its_own_and_a_fork_its_parents():
    need_root()
    script = 'for n in 1 2 3; do (sleep 0.2; echo $n) | "$0" secret-$n >/dev/null; done'
    command = ["-e", GETPPID, "--", "sh", "-c", script, workload("puppet")]
    record(*command)
    assert b"secret-2" not in Path("perf.data").read_bytes()
    record("--cmdlines", *command)
    assert samples_by("cmdline", "-c", "puppet") == {
        f"{workload('puppet')} secret-{n}": n for n in (1, 2, 3)}
    assert samples_by("comm", "--where", "cmdline=*secret-2") == {"puppet": 2}
    for perf in PERFS:
        assert perf_counts(perf=perf)["puppet"] == 6
    record("--cmdlines", "-e", "page-faults", "-c", "1", "sh", "-c", "sleep 0.2; (:); :")
    assert len(samples_by("pid", "--where", "cmdline=sh -c sleep 0.2; (:); :")) >= 2


@pytest.mark.threaded
def test_a_running_process_has_them_in_every_file_and_summary():
    need_root()
    arguments = [workload("puppet"), "a\x1b[2J\nb", "x" * 5000]
    with running(*arguments) as process, channel() as (flag, command):
        Puppet(process).call(0)
        with recorder(flag, "--cmdlines", "--switch-output", "-e", GETPPID,
                      "-p", process.pid) as it:
            for _ in range(3):
                command("ping")
                Puppet(process).call(4)
                command("switch")
            it.finish(signal.SIGTERM)
    whole = " ".join(map(str, arguments))[:3997].replace("\x1b", "\\x1b").replace("\n", "\\x0a")
    for path in series()[:3]:
        assert samples_by("cmdline", "-i", path) == {whole + "...": 4}
    perfreel("convert", "-i", ".", "-o", "all.pprof")
    assert samples_by("cmdline", "-i", "all.pprof") == {whole + "...": 12}


def test_only_the_cgroups_processes_have_theirs_kept(cgroup):
    with running(workload("puppet"), "inside") as ours, channel() as (flag, command):
        (cgroup / "cgroup.procs").write_text(str(ours.pid))
        Puppet(ours).call(0)
        with recorder(flag, "--cmdlines", "-e", GETPPID, "-G", cgroup.name) as it:
            command("ping")
            with running(workload("puppet"), "a-strangers-secret") as other:
                Puppet(other).call(1)
                Puppet(ours).call(2)
                command("ping")
            it.finish(signal.SIGTERM)
    assert samples_by("cmdline") == {f"{workload('puppet')} inside": 2}
    assert b"strangers-secret" not in Path("perf.data").read_bytes()
