"""A recording outlives a kill, a full disk and a failed write, and all loss is counted."""

import errno
import itertools
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from recording import (GETPPID, PERFS, Puppet, info, perf_counts, perf_lines, record,
                       recorded_puppet, recorder, running, storm, tmpfs, wait_for_samples,
                       wait_until, with_fault)
from support import PERFREEL, need_recording, need_root, peer, perfreel, run, workload

ENDLESS = 10**12


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def command_of(it):
    (child,) = Path(f"/proc/{it.process.pid}/task/{it.process.pid}/children").read_text().split()
    return int(child)


@pytest.mark.parametrize("mode", [[], ["-z", "--threads", "--aio", "--mmap-flush=1M"]], ids=str)
def test_perf_reads_a_growing_file_and_a_killed_one(mode):
    def seconds_until_written(calls):
        nonlocal total
        total += calls
        puppet.call(calls)
        start = time.monotonic()
        wait_for_samples(total)
        return time.monotonic() - start

    total = 0
    with recorded_puppet(*mode) as (it, puppet):
        seconds_until_written(300)
        assert perf_counts() == {"puppet": 300}
        # Each try starts just after a write, which is the worst case. Load can only lengthen it.
        seconds_until_written(1)
        wait_until(lambda: seconds_until_written(200) < 1)
        it.finish(signal.SIGKILL, -signal.SIGKILL)
    for perf in PERFS:
        assert perf_counts(perf=perf) == {"puppet": total}
        assert f"Event count (approx.): {total}" in run(peer(perf), "report", "--stdio").stdout
    assert not info()["complete"] and info()["build_ids"]


@pytest.fixture
def idle_puppet():
    need_root()
    with running(workload("puppet")) as target:
        Puppet(target).call(0)
        yield target


@pytest.mark.unsanitized
@pytest.mark.parametrize("effect, mode", [("kill", []), ("tear", ["-z"])])
def test_a_crash_at_any_write_leaves_what_came_before(effect, mode, idle_puppet):
    # A command's start would race with the first pass, and so vary the number of writes.
    load = ["-e", GETPPID, "-p", idle_puppet.pid, "sh", "-c", "echo 100; read done"]
    outcomes = []
    for number in itertools.count(1):
        Path("perf.data").unlink(missing_ok=True)
        record("-N", *mode, *load, env=with_fault(f"write {number} {effect}"), status=None,
               stdin=idle_puppet.stdout, stdout=idle_puppet.stdin)
        if not os.path.exists("fault.log"):
            break
        # The file gets its name once its leading metadata is complete.
        if not outcomes and not os.path.exists("perf.data"):
            continue
        # The header and a size field are each within one page, which the kernel never tears.
        if effect == "tear" and Path("perf.data").read_bytes()[8] != 16:
            continue
        summary = info()
        outcomes.append((summary["format"], summary["samples"]))
        for perf in PERFS:
            assert len(perf_lines(perf=perf, status=None)) == summary["samples"], (number, perf)
    # Sealing is three writes: the tail, the header, and the last record's size.
    # Only the first can tear, and the last extension record precedes it.
    ending = [("pipe", 100)] * 2 + [("file", 100)] * (effect == "kill")
    assert outcomes[-len(ending):] == ending


def test_a_sealed_file_that_loses_its_tail_still_opens():
    record(*storm(1000))
    os.truncate("perf.data", os.path.getsize("perf.data") // 2)
    summary = info()
    assert 800 < summary["samples"] < 1200 and summary["events"][0]["name"] == GETPPID


@pytest.fixture
def small_disk(tmp_path):
    with tmpfs(tmp_path / "disk", "3m") as disk:
        yield disk


@pytest.mark.threaded
@pytest.mark.parametrize("mode", [[], ["--aio"], ["-z", "-c", "1", "-g", "--threads"]],
                         ids=" ".join)
def test_a_full_disk_ends_the_recording_with_a_sealed_file(small_disk, mode):
    output = small_disk / "perf.data"
    # This leaves less than one uncompressed block.
    (small_disk / "filler").write_bytes(bytes(2600 << 10 if mode else 0))
    messages = record("-o", output, *mode, *storm(ENDLESS), status=1).stderr
    summary = info(output)
    assert "No space left on device" in messages and f"({summary['samples']} samples)" in messages
    assert summary["format"] == "file" and summary["samples"] > 0
    for perf in PERFS:
        assert perf_counts(output, "comm", "-G", perf=perf) == {"storm": summary["samples"]}


def test_a_disk_that_is_full_already_keeps_the_earlier_recording(small_disk):
    (small_disk / "perf.data").write_bytes(bytes(3 << 20))
    messages = record("-o", small_disk / "perf.data", "touch", "ran", status=1).stderr
    assert "No space left on device" in messages and not os.path.exists("ran")
    assert os.listdir(small_disk) == ["perf.data"]


def test_a_file_truncated_by_a_full_disk_evicts_no_complete_one(small_disk):
    flags = ["-o", small_disk / "out", "--switch-output=2M", "--switch-max-files=1"]
    assert "No space left" in record(*flags, *storm(ENDLESS), status=1).stderr
    assert max(path.stat().st_size for path in small_disk.iterdir()) >= 2 << 20


def test_a_full_disk_spares_an_attached_process(small_disk):
    with running(workload("storm"), 1, ENDLESS) as target:
        record("-o", small_disk / "perf.data", "-e", GETPPID, "-p", target.pid, status=1)
        assert target.poll() is None


def test_a_limit_on_file_size_ends_the_recording_with_a_sealed_file():
    limited = ["sh", "-c", 'ulimit -f 400; exec "$@"', "sh", PERFREEL, "record", "-o", "perf.data"]
    assert "File too large" in run(*limited, *storm(ENDLESS), status=1).stderr
    assert perf_counts(perf="perf-new") == {"storm": info()["samples"]}
    assert info()["format"] == "file" and info()["samples"] > 1000


@pytest.mark.unsanitized
def test_a_write_that_fails_halfway_is_rolled_back():
    with recorded_puppet() as (it, puppet):
        puppet.call(7)
        wait_for_samples(7)
        # The limit is within the space already reserved, so only the write itself fails.
        limit = os.path.getsize("perf.data") + 1001
        resource.prlimit(it.process.pid, resource.RLIMIT_FSIZE, (limit, limit))
        puppet.call(30)
        assert it.process.wait(30) == 1 and "File too large" in it.messages
    assert perf_counts(perf="perf-new") == {"puppet": 7}


@pytest.mark.unsanitized
def test_a_write_error_is_reported_and_ends_the_command():
    result = record("-N", *storm(ENDLESS), env=with_fault(f"write 8+ {errno.EIO}"), status=1)
    assert "Input/output error" in result.stderr
    assert len(perf_lines()) == info()["samples"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("fault", ["write 1+ short", f"write 3 {errno.EINTR}"])
@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_short_and_interrupted_writes_lose_nothing(fault, output):
    result = record("-N", "-o", output, *storm(5000), env=with_fault(fault), text=False)
    if output == "-":
        Path("perf.data").write_bytes(result.stdout)
    assert os.path.exists("fault.log") and perf_counts() == {"storm": 10000}


@pytest.mark.unsanitized
@pytest.mark.parametrize("call, step", [("thread", 1), ("allocate", 13)])
def test_a_failed_allocation_or_thread_is_an_error_and_no_crash(call, step):
    need_root()
    for number in itertools.count(1, step):
        Path("perf.data").unlink(missing_ok=True)
        result = record("-N", "-z", "--threads", "-m", "64", "-g", "true", status=None,
                        env=with_fault(f"{call} {number}"))
        if not os.path.exists("fault.log"):
            break
        is_reported = re.search("out of memory|[Aa]llocat|cannot start a thread", result.stderr)
        assert result.returncode == 0 or (result.returncode == 1 and is_reported), number
        if os.path.exists("perf.data"):
            perfreel("info", "-i", "perf.data")
    assert number > 3


def test_a_closed_pipe_stops_an_idle_recording_and_its_command():
    need_root()
    with recorder("sleep", "1000", output="-") as it:
        assert it.process.stdout.read(8) == b"PERFILE2"
        command = command_of(it)
        it.process.stdout.close()
        assert "Broken pipe" in it.finish(status=1)
    assert not is_running(command)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=str)
def test_a_stop_signal_finishes_cleanly(number):
    with recorded_puppet("-z") as (it, puppet):
        command = command_of(it)
        puppet.call(77)
        it.finish(number)
    assert perf_counts() == {"puppet": 77} and info()["format"] == "file"
    assert not is_running(command)


def check_loss_is_accounted_for(messages, produced, piped=False):
    summary = info()
    assert summary["lost"] > 0 and summary["samples"] + summary["lost"] == produced
    assert re.search(rf"lost {summary['lost']} events .* \(-m \d+K\)", messages)
    assert len(perf_lines(piped=piped)) == summary["samples"]
    report = run(peer("perf-new"), "report", "--stdio").stdout
    assert f"Total Lost Samples: {summary['lost']}\n" in report


@pytest.mark.threaded
def test_loss_at_the_very_end_is_counted_too():
    with recorded_puppet("-q", "-m", "1", "-z", "--threads") as (it, puppet):
        puppet.call(30000)
        it.process.send_signal(signal.SIGSTOP)
        puppet.call(5000)
        it.process.send_signal(signal.SIGCONT)
        check_loss_is_accounted_for(it.finish(), 35000)


@pytest.mark.threaded
def test_a_stalled_reader_loses_only_what_is_reported():
    need_root()
    with running(workload("puppet")) as target:
        with recorder("-m", "64", "-e", GETPPID, "-p", target.pid, "-D", 1, output="-") as it:
            wait_until(lambda: "enabled" in it.messages)
            Puppet(target).call(250000)
            target.stdin.close()
            Path("perf.data").write_bytes(it.process.stdout.read())
            check_loss_is_accounted_for(it.finish(), 250000, piped=True)


def test_lost_sideband_is_counted_separately():
    need_root()
    script = 'read go; "$0" 8000 0 </dev/null; echo done; read go || true'
    with recorder("-e", GETPPID, "sh", "-c", script, workload("crowd"), stdout=subprocess.PIPE,
                  preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])) as it:
        wait_until(lambda: os.path.exists("perf.data"))
        it.process.send_signal(signal.SIGSTOP)
        it.process.stdin.write(b"\n")
        it.process.stdin.flush()
        assert it.process.stdout.readline() + it.process.stdout.readline() == b"ready\ndone\n"
        it.process.send_signal(signal.SIGCONT)
        messages = it.finish()
    summary = info()
    assert summary["lost"] == 0 and f"lost {summary['lost_sideband']} records of tasks" in messages


def test_a_signal_ends_the_wait_for_a_fifos_reader():
    need_recording()
    os.mkfifo("fifo")
    with recorder("-v", "touch", "ran", output="fifo") as it:
        wait_until(lambda: "descriptors" in it.messages)
        it.finish(signal.SIGTERM, status=-signal.SIGTERM)
    assert not os.path.exists("ran")
