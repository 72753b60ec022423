"""push to a directory: what a summary holds, what is taken, pruning, and --follow."""

import contextlib
import errno
import os
import random
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from perfdata import CHRISTMAS, MS, SECOND, Recording
from pushing import DAY, MINUTE, following, minute, nap, recently, summaries_in
from recording import (anonymous_memory, channel, info, perf_record, record, recorded_puppet,
                       series, tmpfs, wait_until, with_fault)
from scenes import shop, spent
from support import ROOT, need_recording, need_root, perfreel, workload
from totals import folded_totals, go_pprof, go_stacks, inputs, report_totals, samples_by


def push(*arguments, to="out", **options):
    return perfreel("push", "--to", to, *arguments, **options).stderr


def samples_by_leaf(directory="out"):
    return samples_by("dso", "-i", directory)


def test_a_summary_is_named_by_its_day_span_and_host():
    start = CHRISTMAS + 14 * 60 * MINUTE + 3 * MINUTE + 900 * MS
    messages = push(minute("a.data", start, host="web/1 é", parse=150, sort=50),
                    env={**os.environ, "TZ": "Pacific/Auckland"})
    assert messages.endswith("\n[ perfreel push: 1 summary (200 samples) ]\n")
    (path,) = summaries_in("out")
    assert re.fullmatch(r"out/2026-12-25/140300Z-2s-web_1___-[0-9a-f]{16}\.pb\.gz", str(path))
    raw = go_pprof("-raw", path, env={**os.environ, "TZ": "UTC"})
    assert "Time: 2026-12-25 14:03:00.9 +0000 UTC" in raw and "host:[web/1 é]" in raw
    assert "comm:[server]" in raw and "tid:" not in raw


def test_the_id_of_a_released_recording_never_changes():
    """Stores hold these ids, so another would count a recording that is sent again twice."""
    push(minute("a.data", CHRISTMAS, parse=3))
    assert [path.name for path in summaries_in("out")] == ["000000Z-1s-web1-63e3f24986254e8a.pb.gz"]


@pytest.mark.threaded
def test_the_summaries_of_a_real_series_hold_its_stacks_and_labels():
    need_recording()
    record("-e", "cpu-clock:u", "-g", "-z", "--switch-output=100ms", "--label", "zone=a b", "--",
           workload("spin"), 2000)
    push(".")
    assert 2 < len(summaries_in("out")) <= len(series())
    recorded = folded_totals(*inputs(*series()))
    assert folded_totals("-i", "out") == recorded
    assert sum(go_stacks("cpu", *summaries_in("out")).values()) == sum(recorded.values())
    (rows,) = report_totals("-i", "out", fields="period,zone,host").values()
    assert rows == [(sum(recorded.values()), "a b", os.uname().nodename)]


def test_every_event_is_kept():
    push(shop())
    assert report_totals("-i", "out", fields="period,sample,comm") == {
        "cpu": [(400 * MS, 40, "porter"), (600 * MS, 60, "clerk")],
        "page_faults": [(100, 4, "porter")]}


@pytest.mark.parametrize("kind, weight", [("cpu", 100 * MS), ("off", 900 * MS), ("wall", SECOND)])
def test_each_kind_of_time_reads_as_in_the_recording(kind, weight):
    push(nap())
    totals = folded_totals("-i", "out", "--time-kind", kind)
    assert totals == folded_totals("--time-kind", kind) and sum(totals.values()) == weight


def test_the_waits_of_a_real_series_add_up():
    with channel() as (control, command):
        with recorded_puppet(control, "--switch-output", "--off-cpu", "-g") as (recorder, puppet):
            for _ in range(3):
                time.sleep(0.1)
                command("switch")
                puppet.call(10)
            recorder.finish()
    push(*series())
    flags = ["--time-kind", "off"]
    recorded = sum(folded_totals(*inputs(*series()), *flags).values())
    assert sum(folded_totals("-i", "out", *flags).values()) == recorded > 300 * MS


def test_a_copy_a_rewrite_and_a_summary_all_replace_the_same_file():
    minute("a.data", CHRISTMAS, parse=7)
    shutil.copy("a.data", "copy.data")
    perfreel("inject", "-z", "-i", "a.data", "-o", "packed.data")
    push("a.data", to="other")
    for path in ("a.data", "a.data", "copy.data", "packed.data", "other"):
        push(path)
    assert "1 summary (7 samples); 3 pushed before" in push("a.data", "copy.data", "packed.data",
                                                            "other")
    assert len(summaries_in("out")) == 1 and samples_by_leaf() == {"parse": 7}


def test_hosts_with_the_same_times_stay_apart():
    push(*(minute(f"{host}.data", CHRISTMAS, host=host, parse=2) for host in ("a", "b", "c")))
    assert samples_by_leaf() == {"parse": 6}


def test_perfs_and_the_first_releases_recordings_are_taken_with_a_word_on_their_time():
    need_root()
    perf_record("perf.data", "-e", "cpu-clock", "-g", workload("spin"), 50)
    for path in ["perf.data", *(ROOT / "tests/compat/0.1").glob("[!u]*.data")]:  # not unsealed
        shutil.rmtree("out", ignore_errors=True)
        has_clock = "CLOCK_DATA" in info(path)["features"]
        assert ("so its summary ends at the file's date" in push(path)) != has_clock
        assert sum(folded_totals("-i", "out", "--weight=samples").values()) == sum(
            folded_totals("-i", path, "--weight=samples").values())


def test_a_directory_gives_only_its_finished_recordings():
    whole = Path(minute("in/deep/a.data", CHRISTMAS, parse=5)).read_bytes()
    minute("in/perf.data-unfinished.2026122500010000", CHRISTMAS + MINUTE, sort=1)
    minute("in/empty.data", CHRISTMAS + 2 * MINUTE)
    Path("in/copying.data").write_bytes(whole[:-9])
    spent("in/perf.data", write=1)
    Path("in/notes").write_text("main 12\n")
    perfreel("convert", "-i", "in/deep/a.data", "-o", "in/export.pb.gz")
    os.mkfifo("in/fifo")
    os.symlink(".", "in/loop")
    assert push("in").endswith(
        "[ perfreel push: 1 summary (5 samples); 1 with no samples; 2 unfinished ]\n")
    assert samples_by_leaf() == {"parse": 5}


def test_a_named_input_that_cannot_be_pushed_fails_alone():
    whole = Path(minute("a.data", CHRISTMAS, parse=500)).read_bytes()
    Path("cut.data").write_bytes(whole[:len(whole) // 2])
    Path("notes").write_text("main 12\n")
    messages = push("cut.data", "notes", "absent", "-", "a.data", status=1)
    for text in ("cut.data is not a finished recording", "'perfreel repair'",
                 "notes is neither a recording nor a summary", "absent",
                 "standard input is a stream", "1 summary (500 samples); 4 failed"):
        assert text in messages
    assert samples_by_leaf() == {"parse": 500}


def test_a_damaged_recording_gives_what_can_be_read_and_fails():
    data = bytearray(Path(minute("a.data", CHRISTMAS, parse=500)).read_bytes())
    data[len(data) // 2:len(data) // 2 + 200] = b"\xff" * 200
    Path("a.data").write_bytes(data)
    assert "1 failed" in push("a.data", status=1)
    assert 490 < samples_by_leaf()["parse"] < 500


@pytest.mark.parametrize("flags, message", [
    (["a.data"], "push needs a destination"),
    (["--to", "out"], "there is nothing to push"),
    (["--to", "s3://me:secret@host/b", "a.data"], "cannot push to a 's3' URL"),
    (["--to", "out", "--create", "a.data"], "--create is for a server"),
    (["--to", "out", "--cluster", "c", "a.data"], "--cluster goes with --create"),
    (["--to", "pyroscope+http://127.0.0.1:1", "--retain", "1d"], "prune a directory, not a server"),
    (["--to", "pyroscope+http://127.0.0.1:1", "--create"], "Pyroscope needs no tables")])
def test_flags_that_make_no_sense_are_refused(flags, message):
    messages = perfreel("push", *flags, status=2).stderr
    assert message in messages and "secret" not in messages and not os.listdir()


def test_a_destination_that_is_a_file_is_left_alone():
    before = Path(minute("a.data", CHRISTMAS, parse=1)).read_bytes()
    assert "cannot write to the directory a.data" in push("a.data", to="a.data", status=1)
    assert Path("a.data").read_bytes() == before


def test_retain_removes_old_summaries_and_nothing_else():
    ages = {"ancient": 50 * 60, "old": 25 * 60, "recent": 23 * 60, "new": 1}
    push(*(minute(name, recently(age), **{name: 1}) for name, age in ages.items()))
    notes = summaries_in("out")[1].parent / "notes.txt"
    notes.write_text("mine")
    assert "2 pruned" in push("--retain", "1d")
    assert samples_by_leaf() == {"recent": 1, "new": 1} and notes.exists()
    assert not [day for day in Path("out").glob("2*") if not os.listdir(day)]
    assert "0 summaries (0 samples); 1 older than --retain" in push("--retain", "1d", "old")


def test_max_size_keeps_the_newest_that_fit():
    paths = [minute(f"in/{n:02}", CHRISTMAS + n * DAY // 5, **{f"f{n:02}": 1}) for n in range(40)]
    push(*paths, to="all")
    sizes = [path.stat().st_size for path in summaries_in("all")]
    random.Random(1).shuffle(paths)
    assert "33 pruned" in push("--max-size", sum(sizes[-7:]), *paths)
    assert samples_by_leaf() == {f"f{n}": 1 for n in range(33, 40)}
    push("--max-size", "1")
    assert samples_by_leaf() == {"f39": 1}


def test_overlapping_dumps_get_a_warning():
    with channel() as (control, command):
        with recorded_puppet(control, "--keep-last=10m") as (recorder, puppet):
            puppet.call(10)
            time.sleep(0.6)
            puppet.call(10)
            command("switch")
            puppet.call(10)
            recorder.finish()
    assert f"{series()[1]} overlaps the recording before it" in push(*series())


@pytest.mark.unsanitized
@pytest.mark.parametrize("effect", [str(errno.ENOSPC), "kill", "tear"])
def test_a_failed_write_leaves_no_part_of_a_summary(effect):
    paths = [minute(f"in/{n}", CHRISTMAS + n * MINUTE, parse=10) for n in range(2)]
    for nth in range(1, 20):
        shutil.rmtree("out", ignore_errors=True)
        result = perfreel("push", "--to", "out", *paths, env=with_fault(f"write {nth} {effect}"),
                          status=None)
        if not Path("fault.log").exists():
            break
        assert result.returncode in (1, -signal.SIGKILL)
        if written := summaries_in("out"):
            assert samples_by_leaf() == {"parse": 10 * len(written)}
        push(*paths)
        assert samples_by_leaf() == {"parse": 20}
    assert 2 < nth < 19


@pytest.mark.threaded
def test_follow_takes_each_file_of_a_live_recorder_once_through_kills():
    calls = random.Random(2).choices(range(1, 200), k=12)
    with channel() as (control, command), contextlib.ExitStack() as stack:
        follower = stack.enter_context(following("in", "--to", "in/out"))
        flags = [control, "-z", "--switch-output"]
        with recorded_puppet(*flags, output="in/perf.data") as (it, puppet):
            for step, count in enumerate(calls):
                puppet.call(count)
                command("switch")
                if step % 3 == 0:
                    time.sleep(0.01 * step)
                    follower.process.kill()
                    follower = stack.enter_context(following("in", "--to", "in/out"))
            it.finish()
        wait_until(lambda: len(summaries_in("in/out")) == len(calls))
    assert sum(folded_totals("-i", "in/out").values()) == sum(calls)


def test_a_restarted_follower_does_not_bring_back_what_was_pruned():
    for n in range(3):
        minute(f"in/{n}", CHRISTMAS + n * MINUTE, **{f"f{n}": 1})
    with following("in", "--to", "out", "--max-size", "1") as follower:
        wait_until(lambda: [path.name[:6] for path in summaries_in("out")] == ["000200"])
        assert "3 summaries (3 samples); 2 pruned" in follower.stop()
    with following("in", "--to", "out") as follower:
        minute("in/3", CHRISTMAS + 3 * MINUTE, f3=1)
        wait_until(lambda: len(summaries_in("out")) == 2)
        assert "1 summary (1 sample); 3 pushed before" in follower.stop()
    assert samples_by_leaf() == {"f2": 1, "f3": 1}


def test_follow_waits_for_a_copy_and_tells_of_a_bad_file_once():
    whole = Path(minute("a.data", CHRISTMAS, parse=500)).read_bytes()
    with following("in", "--to", "out") as follower:
        Path("in/bad").write_bytes(b"PERFILE2" + b"\xff" * 200)
        wait_until(lambda: "in/bad" in follower.messages)
        for n, size in enumerate((len(whole) // 2, len(whole) - 9, len(whole))):
            Path("in/a.data").write_bytes(whole[:size])
            minute(f"in/z{n}", CHRISTMAS + (n + 1) * MINUTE, sort=1)
            wait_until(lambda: len(summaries_in("out")) > n)
        wait_until(lambda: len(summaries_in("out")) == 4)
        assert follower.stop().count("in/bad") == 1
    assert samples_by_leaf() == {"parse": 500, "sort": 3}


def test_follow_on_a_full_disk_says_so_and_loses_nothing(tmp_path):
    with tmpfs(tmp_path / "disk", "64k") as disk:
        (disk / "filler").write_bytes(bytes(64 << 10))
        with following("in", "--to", disk) as follower:
            minute("in/a", CHRISTMAS, parse=3)
            wait_until(lambda: "No space left on device" in follower.messages)
            (disk / "filler").unlink()
            wait_until(lambda: summaries_in(disk))
            assert "-o" not in follower.stop().split()
        assert samples_by_leaf(disk) == {"parse": 3}


@pytest.mark.unsanitized
def test_a_follower_stays_the_same_size():
    def usage():
        process = follower.process
        return anonymous_memory(process), len(os.listdir(f"/proc/{process.pid}/fd"))

    readings = []
    with following("in", "--to", "out", "--max-size", "4K") as follower:
        for round_ in range(20):
            paths = [minute(f"in/{n:03}", CHRISTMAS + n * MINUTE, **{f"f{n}": 20})
                     for n in range(20 * round_, 20 * round_ + 20)]
            ledger = Path("out/.pushed")
            pushed = 20 * (round_ + 1)
            wait_until(lambda: ledger.exists() and len(ledger.read_text().split()) == pushed)
            for path in paths:
                os.unlink(path)
            readings.append(usage())
        # It may still be at work when it is read.
        memory, fds = map(min, zip(*readings[5:10]))
        wait_until(lambda: usage()[0] < memory + (512 << 10) and usage()[1] <= fds)
        assert "400 summaries (8000 samples)" in follower.stop()


@pytest.mark.unsanitized
def test_a_follower_gives_back_the_memory_of_large_recordings():
    """The later ones matter: malloc holds on to more once it has seen large buffers."""
    with following("in", "--to", "out", "--workers", 8) as follower:
        for k in range(3):
            made = Recording(first_id=k + 1)
            made.map(*(f"f{n}" for n in range(100)))
            chance = random.Random(k)
            for _ in range(30000):
                made.sample([made.address(f"f{n}") for n in chance.choices(range(100), k=40)])
            made.save_file("large")
            os.rename("large", f"in/large{k}")
            wait_until(lambda: len(summaries_in("out")) == k + 1)
        wait_until(lambda: anonymous_memory(follower.process) < 4 << 20)
        assert "3 summaries (90000 samples)" in follower.stop()


def test_the_ledger_forgets_only_its_oldest():
    Path("out").mkdir()
    Path("out/.pushed").write_text("".join(f"{n + 1:016x}\n" for n in range(2 * 65536)))
    push(minute("a.data", CHRISTMAS, parse=1))
    lines = Path("out/.pushed").read_text().split()
    assert len(lines) == 65536 and lines[-2:] == [f"{2 * 65536:016x}",
                                                  summaries_in("out")[0].name[-22:-6]]
