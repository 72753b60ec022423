"""An always-on recorder outlives a disk that is full for a while."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from recording import (channel, perf_counts, perf_lines, recorded_puppet, tmpfs, wait_for_samples,
                       wait_until)
from support import run

pytestmark = pytest.mark.threaded


@pytest.fixture
def disk(tmp_path):
    with tmpfs(tmp_path / "disk", "8m") as path:
        yield path


@contextlib.contextmanager
def filled(disk, leaving=0):
    free = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(free.f_bavail * free.f_frsize - leaving))
    yield
    (disk / "filler").unlink()


def counts(disk):
    assert not list(disk.glob("*-unfinished.*"))
    return [len(perf_lines(path)) for path in sorted(disk.glob("out.*"))]


@pytest.mark.parametrize("quiet", [[], ["-q"]], ids=" ".join)
def test_a_failed_dump_ends_nothing_and_the_next_is_whole(disk, quiet):
    with channel() as (flag, command):
        with recorded_puppet(flag, *quiet, "--keep-last=1h", output=disk / "out") as (it, puppet):
            puppet.call(10)
            with filled(disk):
                command("snapshot")
                puppet.call(200)
            command("snapshot")
            puppet.call(3000)
            messages = it.finish()
    assert counts(disk) == [210, 3210]
    assert "1 of the files could not be written in full" in messages
    assert quiet or "the dump failed" in messages and "No space left on device" in messages


def test_a_dump_that_is_cut_short_keeps_what_fits(disk):
    with channel() as (flag, command):
        with recorded_puppet(flag, "--keep-last=1h", output=disk / "out") as (it, puppet):
            for _ in range(4):
                puppet.call(30000)
                command("snapshot")
            whole = max(path.stat().st_size for path in disk.iterdir())
            for path in disk.iterdir():
                path.unlink()
            with filled(disk, leaving=whole * 3 // 4):
                command("snapshot")
            messages = it.finish()
    partial, last = counts(disk)
    assert 0 < partial < last == 120000 and "the dump is incomplete" in messages


@pytest.mark.parametrize("cap, cut_short", [("--switch-max-files=1", 3),
                                            ("--switch-max-size=1K", 1)])
def test_dumps_that_are_cut_short_never_evict_the_last_complete_one(disk, cap, cut_short):
    with channel() as (flag, command):
        with recorded_puppet(flag, cap, "--keep-last=1h", output=disk / "out") as (it, puppet):
            for _ in range(4):
                puppet.call(15000)
                command("snapshot")
            (whole,) = disk.iterdir()
            size = whole.stat().st_size
            for _ in range(3):
                with filled(disk, leaving=size // 2):
                    command("snapshot")
            assert whole.exists()
            complete, *partial = counts(disk)
            it.finish()
    assert complete == 60000 and len(partial) == cut_short and max(partial) < complete
    assert counts(disk) == [60000]


def test_a_dump_fails_while_its_directory_is_missing():
    os.mkdir("dumps")
    with channel() as (flag, command):
        with recorded_puppet(flag, "--keep-last=1h", output="dumps/out") as (it, puppet):
            puppet.call(7)
            os.rmdir("dumps")
            command("snapshot")
            os.mkdir("dumps")
            assert "the dump failed" in it.finish()
    assert counts(Path("dumps")) == [7]


def test_a_failed_dump_of_overwrite_rings_is_written_with_the_next(disk):
    flags = ["--overwrite", "--switch-output"]
    with channel() as (flag, command):
        with recorded_puppet(flag, *flags, output=disk / "out") as (it, puppet):
            puppet.call(10)
            with filled(disk):
                command("switch")
            puppet.call(200)
            it.finish()
    assert counts(disk) == [10, 200]


def test_a_last_dump_that_fails_is_an_error(disk):
    with recorded_puppet("--keep-last=1h", output=disk / "out") as (it, puppet):
        puppet.call(10)
        with filled(disk):
            assert "No space left on device" in it.finish(status=1)
    assert counts(disk) == []


@pytest.mark.parametrize("mode", [[], ["-z", "--call-graph=live"]], ids=" ".join)
def test_rotation_loses_nothing_while_the_disk_is_full(disk, mode):
    with recorded_puppet("--switch-output", *mode, output=disk / "out") as (it, puppet):
        for outage in (1, 2):
            puppet.call(10)
            wait_until(lambda: (disk / "out").exists())
            # With no inode left, the next file cannot be made, whatever space this one frees.
            used = os.statvfs(disk).f_files - os.statvfs(disk).f_ffree
            run("mount", "-o", f"remount,nr_inodes={used}", disk)
            it.process.send_signal(signal.SIGUSR2)
            wait_until(lambda: it.messages.count("held in memory") == outage)
            puppet.call(200)
            run("mount", "-o", "remount,nr_inodes=1000", disk)
            wait_until(lambda: it.messages.count("has space again") == outage)
        it.finish()
    assert [perf_counts(path, "comm", "-G") for path in sorted(disk.glob("out.*"))] == [
        {"puppet": calls} for calls in (10, 210, 200)]


def test_rotation_goes_on_in_a_new_file_when_one_fills_the_disk(disk):
    with recorded_puppet("--switch-output", output=disk / "out") as (it, puppet):
        puppet.call(10)
        wait_for_samples(10, disk / "out")
        with filled(disk):
            puppet.call(30000)
            wait_until(lambda: "held in memory" in it.messages)
        it.finish()
    assert sum(counts(disk)) == 30010 and len(counts(disk)) >= 2


def test_rotation_says_what_is_lost_if_the_disk_stays_full(disk):
    with recorded_puppet("--switch-output", output=disk / "out") as (it, puppet):
        wait_until(lambda: (disk / "out").exists())
        with filled(disk):
            puppet.call(30000)
            messages = it.finish(status=1)
    lost = int(re.search(r"(\d+) samples that waited for disk space are lost", messages)[1])
    assert lost > 0 and lost + sum(counts(disk)) == 30000
