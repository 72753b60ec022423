"""A binary on a mount that hangs delays only what needs that binary."""

import os
import re
import shutil
from pathlib import Path

import pytest

from recording import (GETPPID, Puppet, channel, info, recorder, running, series, wait_for_samples,
                       wait_until)
from script_output import stacks
from support import PERFREEL, need, need_root, peer, run, workload

pytestmark = pytest.mark.threaded
# Until its first exec, the command is a fork of perfreel, and would hang too.
PUPPET = ("env", "slow/puppet")


@pytest.fixture
def gate(tmp_path, monkeypatch):
    """Mounts slow/, with the program `puppet`. It hangs for perfreel while the gate exists."""
    need_root()
    need(os.path.exists("/dev/fuse") and os.path.exists("/usr/include/fuse3"), "needs FUSE")
    monkeypatch.setenv("HOME", str(tmp_path))
    os.mkdir("source")
    os.mkdir("slow")
    shutil.copy(workload("puppet", "-fomit-frame-pointer"), "source")
    path = tmp_path / "gate"
    with running(workload("slowfs", "-lfuse3"), "source", path, "slow"):
        wait_until(lambda: os.path.exists("slow/puppet"))
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)
            run("umount", "-l", tmp_path / "slow")


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def test_draining_goes_on_and_the_build_id_comes_later(gate):
    gate.touch()
    script = "echo; read _; exec slow/puppet"
    with running("sh", "-c", script) as target, channel() as (flag, command):
        target.stdout.readline()
        with recorder(flag, "--switch-output", "-m", 64, "-e", GETPPID, "-p", target.pid) as it:
            command("ping")
            target.stdin.write(b"\n")
            # Together these are several times what the rings hold.
            for calls in range(2000, 20001, 2000):
                Puppet(target).call(2000)
                wait_for_samples(calls)
            assert os.path.exists("gate.hit")
            gate.unlink()
            wait_until(lambda: list(Path(".cache").glob(f"**/{build_id('source/puppet')}.elf")))
            wait_until(lambda: "slow/puppet" in run(peer("perf-new"), "buildid-list", "-i",
                                                    command("switch") or series()[-1]).stdout)
            Puppet(target).call(1)
            assert "warning" not in it.finish(15)
    assert sum(info(name)["lost"] for name in series()) == 0
    listed = run(peer("perf"), "buildid-list", "-i", series()[-1]).stdout
    assert f"{build_id('source/puppet')} {Path('slow/puppet').resolve()}" in listed


def test_a_recording_is_sealed_although_a_file_never_opened(gate):
    gate.touch()
    with recorder("-e", GETPPID, *PUPPET) as it:
        Puppet(it.process).call(9)
        it.process.stdin.close()
        wait_until(lambda: "Captured" in it.messages)
        assert info()["format"] == "file" and info()["samples"] == 9
        assert re.search(r"still waiting to open \S+/slow/puppet", it.messages)
        gate.unlink()
        it.finish()


@pytest.mark.parametrize("hangs", ["before the open", "after the open"])
def test_live_stacks_end_at_a_slow_file_until_it_has_been_read(gate, hangs):
    if hangs == "before the open":
        gate.touch()
    with channel() as (flag, command):
        with recorder(flag, "-N", "--call-graph=live", "-e", GETPPID, *PUPPET) as it:
            puppet = Puppet(it.process)
            puppet.call(0)
            if hangs == "after the open":
                wait_until(lambda: os.path.exists("perf.data") and "slow/puppet" in
                           run(PERFREEL, "dump", "-i", "perf.data").stdout)
                gate.touch()
            for calls in (1, 2, 3):
                puppet.call(1)
                wait_for_samples(calls)
            gate.unlink()

            def next_stack_is_whole():
                calls = info()["samples"] + 1
                puppet.call(1)
                wait_for_samples(calls)
                return "_start" in stacks("perf.data")[-1]

            wait_until(next_stack_is_whole)
            messages = it.finish()
    first = stacks("perf.data")[:3]
    assert all("main" in stack and "_start" not in stack for stack in first)
    assert "slow/puppet is slow to read" in messages
