"""`top`, on processes that the tests start."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from recording import GETPPID, perf_lines, running, wait_until
from support import PERFREEL, need_recording, need_root, perfreel, workload
from tmux import terminal

pytestmark = pytest.mark.threaded


@pytest.fixture
def busy():
    need_recording()
    with running(workload("spin"), 10**7) as process:
        yield process


def tables(text):
    return [[line.split() for line in table.splitlines()[1:] if line and line[0] != "#"]
            for table in text.split("# Samples:")[1:]]


@pytest.mark.parametrize("mode", ["fp", "dwarf", "live"])
def test_every_call_graph_mode_gives_callers(busy, mode):
    text = perfreel("top", "-p", busy.pid, "--call-graph", mode, "-F", 500, "-d", 1,
                    "--iterations", 2, "-E", 30).stdout
    assert {"hot_original", "main"} <= {row[-1] for row in tables(text)[-1]}
    assert list(Path().glob("perf.data*")) == []


def test_each_event_is_counted_once_and_it_ends_with_its_target():
    need_root()
    program = ("import os, sys, time; print(flush=True); input()\n"
               "for _ in range(30): [os.getppid() for _ in range(100)]; time.sleep(0.1)")
    with running("python3", "-c", program) as target:
        target.stdout.readline()
        with running(PERFREEL, "top", "-p", target.pid, "-e", GETPPID, "-z", "-d", 1, "-n", "-s",
                     "comm", text=True) as top:
            top.stdout.readline()
            target.communicate(b"\n")
            counts = [int(rows[0][1]) for rows in tables(top.stdout.read())]
            assert top.wait(60) == 0
    assert sum(counts) == 3000 and len(counts) > 1


def test_old_samples_decay(busy):
    with running(PERFREEL, "top", "-p", busy.pid, "-d", 1, "-n", "-s", "comm", "--iterations", 60,
                 text=True) as top:
        def next_count():
            return next(int(line.split()[1]) for line in top.stdout if line.endswith(" spin\n"))

        next_count()
        busy.send_signal(signal.SIGSTOP)
        counts = [next_count() for _ in range(5)]
    assert counts[-1] == pytest.approx(counts[-2] * 7 / 8, rel=0.1) and counts[-1] < counts[-2]


def test_a_cgroup_with_new_processes_keeps_its_names(cgroup):
    script = f"echo $$ > {cgroup}/cgroup.procs; while :; do {workload('spin')} 20; done"
    with running("sh", "-c", script, start_new_session=True) as shell:
        try:
            text = perfreel("top", "-G", cgroup.name, "-K", "-z", "-d", 1, "--iterations", 3,
                            "-s", "comm,sym", "-E", 1).stdout
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
    wait_until(lambda: not (cgroup / "cgroup.procs").read_text())
    assert [rows[0][1:] for rows in tables(text)[-2:]] == [["spin", "[.]", "hot_original"]] * 2


def test_sigusr2_writes_a_recording_that_perf_reads(busy):
    with running(PERFREEL, "top", "-p", busy.pid, "-o", "kept", stderr=subprocess.PIPE) as top:
        top.stdout.readline()
        top.send_signal(signal.SIGUSR2)
        path = next(line for line in top.stderr if b"last minute" in line).split()[-1].decode()
        top.terminate()
        assert top.wait(60) == 0
    assert [path] == [str(name) for name in Path().glob("kept*")]
    assert any("hot_original" in line for line in perf_lines(path, "ip,sym", perf="perf-new"))


def test_the_browser_updates_pauses_annotates_and_writes(busy):
    def count(lines):
        return int(lines[0].split()[0])

    with terminal() as screen:
        screen.start("top", "-g", "-p", busy.pid, "-d", 1, "-K")
        screen.wait_for("hot_original")
        screen.press("/")
        screen.type("hot_orig")
        screen.press("c", "Enter")
        first = count(screen.wait_for("% main"))
        assert "% main" in "\n".join(screen.wait_for(lambda lines: count(lines) != first))
        screen.press("f")
        paused = count(screen.wait_for("PAUSED"))
        screen.press("w")
        path = re.search(r"to (perf.data.\d+)", screen.wait_for("wrote the last minute")[-1])[1]
        screen.press("a")
        screen.wait_for("sink += i")
        screen.press("q")
        assert count(screen.wait_for("PAUSED")) == paused
        screen.press("f")
        screen.wait_for(lambda lines: count(lines) != paused)
        screen.press("q")
        assert any(path in line for line in screen.check_restored())
    assert "hot_original" in perfreel("report", "-i", path).stdout
