"""--switch-resume: a restarted recorder takes over the files of its series."""

import os
import signal
from pathlib import Path

import pytest

from recording import (channel, info, perf_lines, record, recorded_puppet, series, storm, tmpfs,
                       wait_until)
from support import perfreel

RESUME = ["--switch-output", "--switch-resume"]


def counts():
    """Of each finished file, by stock perf."""
    return [len(perf_lines(name)) for name in series()]


def finish(calls, *flags):
    return record(*RESUME, *flags, *storm(calls, threads=1)).stderr


def inode_in_progress():
    return next((entry.inode() for entry in os.scandir() if entry.name == "perf.data"), None)


def crash(calls, *flags):
    earlier = inode_in_progress()
    with recorded_puppet(*flags) as (it, puppet):
        wait_until(lambda: inode_in_progress() not in (None, earlier))
        puppet.call(calls)
        wait_until(lambda: info()["samples"] == calls and not unfinished())
        it.finish(signal.SIGKILL, status=-signal.SIGKILL)


def unfinished():
    return sorted(name for name in os.listdir() if "unfinished" in name or "sealing" in name)


def test_earlier_runs_count_and_go_oldest_first():
    for calls in (1, 2, 3, 4):
        finish(calls, "--switch-max-files=3")
    assert counts() == [2, 3, 4]


def test_earlier_runs_count_towards_the_size():
    for day in (1, 2, 3, 4):
        Path(f"perf.data.2001010{day}00000000").write_bytes(bytes(1 << 20))
    with recorded_puppet(*RESUME, "--switch-max-size=4M") as (it, _):
        # The file in progress may take a quarter and a little more.
        wait_until(lambda: len(series()) == 2)
        it.finish()
    assert series()[:-1] == ["perf.data.2001010300000000", "perf.data.2001010400000000"]


def test_only_names_that_the_recorder_gives_are_pruned():
    others = ["perf.data.2001010100000000.gz", "perf.data.200101010000000", "perf.data.old",
              "perf.data.2001130100000000", "perf.data.2001023000000000", "perf.data.notes",
              "perf.data2.2001010100000000", "other.2001010100000000", "perf.data.20010101000000+1"]
    for name in [*others, "perf.data.2001010100000000"]:
        Path(name).write_text("x")
    os.mkdir("perf.data.2001010200000000")
    Path("perf.data.2001010200000000/perf.data.2001010100000000").write_text("x")
    os.symlink("perf.data.old", "perf.data.2001010300000000")
    before = set(os.listdir())
    finish(1, "--switch-max-files=1")
    assert before - set(os.listdir()) == {"perf.data.2001010100000000"}
    assert os.listdir("perf.data.2001010200000000")


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_what_a_crash_left_is_sealed_and_treated_like_the_rest(flags):
    finish(1)
    crash(20, *RESUME, *flags)
    finish(3, *flags, "--on-switch", 'echo "$1" >> switched')
    assert counts() == [1, 20, 3] and not unfinished()
    assert {info(name)["format"] for name in series()} == {"file"}
    assert sorted(Path("switched").read_text().split()) == series()[1:]


@pytest.mark.unsanitized
def test_a_crash_loop_stays_within_the_cap():
    for calls in (1, 2, 3, 4):
        crash(calls, *RESUME, "--switch-max-files=2")
    assert counts() == [2, 3] and info()["samples"] == 4


def test_unfinished_files_keep_their_place():
    crash(7, "--switch-output")
    os.rename("perf.data", "perf.data-unfinished.2001010200000000")
    for calls, name in ((1, ".2001010100000000"), (2, ".2001010200000000"),
                        (3, "-unfinished.2001010300000000")):
        record(*storm(calls, threads=1))
        os.rename("perf.data", "perf.data" + name)
    finish(4, "--switch-max-files=4")
    assert counts() == [2, 7, 3, 4] and not unfinished()


def test_a_file_that_cannot_be_sealed_is_kept_until_its_turn():
    Path("perf.data").write_bytes(bytes(4096))
    assert "stays unfinished, and is pruned in its turn" in finish(1, "--switch-max-files=2")
    assert [Path(name).read_bytes() for name in unfinished()] == [bytes(4096)]
    finish(2, "--switch-max-files=2")
    assert counts() == [1, 2] and not unfinished()


@pytest.mark.unsanitized
def test_a_full_disk_loses_no_unfinished_file(tmp_path):
    crash(20000, "--switch-output")
    data = Path("perf.data").read_bytes()
    with tmpfs(tmp_path / "disk", len(data) * 3 // 2) as disk:
        (disk / "out").write_bytes(data)
        assert "stays unfinished" in finish(1, "-o", disk / "out")
        left, _ = sorted(disk.iterdir())
        assert left.read_bytes() == data


def test_a_file_that_another_recorder_holds_is_left_alone():
    with recorded_puppet("--switch-output") as (it, _):
        wait_until(lambda: os.path.exists("perf.data"))
        os.rename("perf.data", "perf.data-unfinished.2001010100000000")
        finish(1, "--switch-max-files=1")
        assert unfinished() == ["perf.data-unfinished.2001010100000000"]
        it.finish()


def test_the_series_stays_in_order_when_the_clock_is_behind_it():
    finish(1)
    os.rename(series()[0], "perf.data.2099010100000000")
    crash(2, *RESUME)
    assert "named for a later time" in finish(3, "--switch-max-files=2")
    assert counts() == [2, 3]


def test_files_that_others_removed_leave_room():
    for calls in (1, 2, 3):
        finish(calls)
    with channel() as (flag, command):
        with recorded_puppet(flag, *RESUME, "--switch-max-files=4") as (it, puppet):
            command("switch")
            os.remove(series()[2])
            puppet.call(5)
            it.finish()
    assert counts() == [1, 2, 0, 5]


def test_dumps_resume_too():
    for calls in (1, 2, 3):
        record("--keep-last=1m", "--switch-resume", "--switch-max-files=2", *storm(calls, 1))
    assert counts() == [2, 3]


def test_resuming_needs_a_series():
    assert "add --switch-output" in perfreel("record", "--switch-resume", "true", status=2).stderr
