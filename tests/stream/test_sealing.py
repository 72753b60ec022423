"""A file is readable after each write of sealing, however large its tables are."""

import errno
import itertools
import os
import re
import subprocess
from pathlib import Path

import pytest

from recording import (GETPPID, PERFS, info, perf_counts, record, recorder, running, wait_until,
                       with_fault)
from support import PERFREEL, need_root, peer, run, workload

pytestmark = pytest.mark.unsanitized

SMALL_STEPS, LARGE_STEPS = ["pipe", "file", "file"], ["pipe", "file", "file", "file"]
LONG_COMMAND = ["env", "UNUSED=" + "x" * 64000]


def with_snapshots():
    return {**os.environ, "LD_PRELOAD": str(workload("snapshots", "-shared", "-fPIC"))}


def check_steps(formats, comm, samples):
    before, *steps = sorted(Path().glob("step.*"))[-len(formats) - 1:]
    assert steps[-1].read_bytes() == Path("perf.data").read_bytes()
    for step, expected in zip(steps, formats):
        summary = info(step)
        assert (summary["format"], summary["samples"]) == (expected, samples), step
        assert summary["events"][0]["name"] == GETPPID
        for perf in PERFS:
            assert perf_counts(step, perf=perf) == {comm: samples}, (step, perf)
            report = run(peer(perf), "report", "--stdio", "-s", "comm", "-i", step).stdout
            assert re.search(rf"100\.00% .* {comm}", report), (step, perf)
        if step.stat().st_size > before.stat().st_size:
            half = (step.stat().st_size + before.stat().st_size) // 2
            Path("torn").write_bytes(step.read_bytes()[:half])
            assert info("torn")["samples"] == samples
            for perf in PERFS:
                assert perf_counts("torn", perf=perf, status=None) == {comm: samples}, (step, perf)
        before = step


@pytest.mark.parametrize("flags, command, formats", [
    ([], [], SMALL_STEPS),
    (["-z"], ["env", "UNUSED=" + "x" * 40000], SMALL_STEPS),
    (["-z"], LONG_COMMAND, LARGE_STEPS),
    (["-e", ",".join(f"emulation-faults/name=idle{n}/" for n in range(1000))], [], LARGE_STEPS),
], ids=["small", "one full record", "large feature", "1000 events"])
def test_each_step_is_readable(flags, command, formats):
    need_root()
    record("-N", "-e", GETPPID, *flags, "--", *command, workload("storm"), 1, 30,
           env=with_snapshots())
    check_steps(formats, "storm", 30)


def test_a_file_that_is_sealed_while_it_is_read_is_not_damaged():
    need_root()
    record("-N", "-m", "64M", "-e", GETPPID, workload("storm"), 1, 300000, env=with_snapshots())
    *_, unsealed, _, _ = sorted(Path().glob("step.*"))
    # The reader waits on its full output, far from the end of the file.
    with running(PERFREEL, "convert", "--to", "json", "-i", unsealed, "-o", "-",
                 stderr=subprocess.PIPE) as reader:
        reader.stdout.readline()
        with open(unsealed, "r+b") as file:
            file.write(Path("perf.data").read_bytes())
        _, messages = reader.communicate()
    assert reader.returncode == 0 and "damage" not in str(messages)


def test_each_step_is_readable_with_more_ids_than_a_record_holds():
    need_root()
    threads = 8300 // os.cpu_count()
    events = ["--no-inherit", "-e", f"{{{GETPPID},emulation-faults}}:S"]  # :S keeps every id
    with running(workload("crowd"), threads, 1) as target:
        target.stdout.readline()
        with recorder("-N", *events, "-p", target.pid, "-D", 1, env=with_snapshots()) as it:
            wait_until(lambda: "enabled" in it.messages or it.process.poll() is not None)
            target.stdin.close()
            it.finish()
    check_steps(LARGE_STEPS, "crowd", threads)


def test_the_space_to_seal_a_large_tail_is_reserved():
    need_root()
    limited = ["sh", "-c", 'ulimit -f 1000; exec "$@"', "sh", PERFREEL, "record", "-o", "perf.data"]
    result = run(*limited, "-e", GETPPID, *LONG_COMMAND, workload("storm"), 1, 10**12, status=1)
    assert "File too large" in result.stderr
    assert Path("perf.data").read_bytes().count(LONG_COMMAND[1].encode()) == 2
    assert info()["complete"] and perf_counts() == {"storm": info()["samples"]}


def with_the_disk_full_from_each_write():
    """Yields the format and the number of samples of each file that is left."""
    for number in itertools.count(1):
        Path("perf.data").unlink(missing_ok=True)
        result = record("-N", "-e", GETPPID, *LONG_COMMAND, workload("storm"), 1, 30, status=None,
                        env=with_fault(f"write {number}+ {errno.ENOSPC}"))
        if not os.path.exists("fault.log"):
            break
        assert result.returncode == 1 and "No space left on device" in result.stderr
        if os.path.exists("perf.data"):
            summary = info()
            assert perf_counts().total() == summary["samples"]
            yield summary["format"], summary["samples"]


def test_a_disk_that_fills_despite_the_reservation_loses_no_written_sample():
    need_root()
    # The number of writes varies from run to run, so one pass may miss the last two.
    wait_until(lambda: ("file", 30) in list(with_the_disk_full_from_each_write()), seconds=120)
