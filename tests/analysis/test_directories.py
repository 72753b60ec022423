"""-i DIR: what counts as an input, what is skipped, and a directory that changes meanwhile."""

import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from perfdata import CHRISTMAS, MS, SECOND, Recording
from pushing import DAY, MINUTE, minute, summaries_in
from recording import GETPPID, channel, perf_record, recorded_puppet, running, storm, wait_until
from scenes import spent
from support import PERFREEL, peer, perfreel, run
from totals import samples_by, span, wall_times
from views import Sampled, check_views


def by_leaf(*flags, source="in"):
    return samples_by("dso", "-i", source, *flags)


def by_comm(*flags):
    return samples_by("comm", "-i", "in", *flags)


def rotated(count, samples=3, directory="in"):
    """A minute in each file, as our recorder writes them. File N has the function fN."""
    Path(directory).mkdir(parents=True, exist_ok=True)
    for n in range(count):
        made = Recording(now=SECOND + n * MINUTE)
        made.describe_host()
        made.set_anchors((made.now, CHRISTMAS + n * MINUTE))
        made.comm(1, "app", time=0)
        made.map(f"f{n}", time=0)
        for _ in range(samples):
            made.sample(f"f{n}", time=made.now)
            made.now += 50 * SECOND // samples
        made.save_file(f"{directory}/perf.data.{n:016}")


def opened(*arguments):
    """The files of the directory from which more than a few headers' worth was read."""
    run(peer("strace"), "-f", "-y", "-e", "trace=read,pread64", "-o", "trace", PERFREEL, *arguments)
    sizes = {}
    trace = Path("trace").read_text()
    for path, size in re.findall(r"<\S*/((?:in|out)/\S+)>.* = (\d+)$", trace, re.M):
        sizes[path] = sizes.get(path, 0) + int(size)
    return sizes


def test_every_view_reads_a_tree_as_one_recording():
    samples = []
    for n, path in enumerate(["in/z", "in/a/data", "in/a/data.2026122500000000", "in/b/c/d.zst"]):
        made = Recording(now=(n + 1) * SECOND)
        made.comm(1, "app", time=0)
        made.ksymbol(f"f{n}", 0xffffffffb0000000, time=0)
        made.sample(0xffffffffb0000000)
        samples.append(Sampled(made.now, f"f{n}"))
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        made.save_file(path)
    run(peer("zstd"), "-q", "in/b/c/d.zst", "-o", "packed")
    os.rename("packed", "in/b/c/d.zst")
    check_views(["in"], samples)


def test_perfs_directory_format_opens_alone_and_as_a_member():
    Path("in").mkdir()
    perf_record("in/threads", "--threads", *storm(50))
    alone = samples_by("comm", "-i", "in/threads")["storm"]
    spent("in/other", work=3)
    assert 100 <= alone <= 101 and by_comm() == {"storm": alone, "program": 3}


def test_what_is_no_recording_is_left_out_with_a_word():
    minute("in/a.data", CHRISTMAS, parse=5)
    perfreel("convert", "-i", "in", "-o", "in/export.pb.gz")
    Path("in/notes").write_text("main 12\n")
    Path("in/empty").touch()
    Path("in/cut").write_bytes(b"PERFILE2h")
    for name in (".hidden", "copy.tmp", ".git/objects"):
        minute(f"in/{name}", CHRISTMAS + MINUTE, hidden=1)
    os.mkfifo("in/fifo")
    os.symlink(".", "in/loop")
    os.symlink("nowhere", "in/dangling")
    os.symlink(Path(minute("outside", CHRISTMAS + 2 * MINUTE, linked=2)).resolve(), "in/link")
    assert by_leaf() == {"parse": 5, "linked": 2}
    messages = perfreel("script", "-i", "in").stderr
    assert "leaving out 3 files, neither recording nor summary: in/empty..." in messages
    assert re.search(r"warning: in/cut.*; leaving it out", messages)


def test_a_directory_with_nothing_to_read_is_an_error():
    Path("in/below").mkdir(parents=True)
    for _ in range(2):
        result = perfreel("report", "-i", spent("a", work=1), "-i", "in", status=1)
        assert "in is a directory with no recordings or summaries" in result.stderr
        Path("in/notes").write_text("main 12\n")


def test_other_programs_pprofs_are_read_where_they_are_all_there_is():
    for n in range(2):
        perfreel("convert", "-i", minute("a", CHRISTMAS + n * MINUTE, work=n + 1),
                 "-o", f"{n}.pb.gz")
    os.unlink("a")
    assert by_leaf(source=".") == {"work": 3}
    assert by_leaf(*span(CHRISTMAS + MINUTE), source=".") == {"work": 2}


def test_a_recording_and_its_summaries_count_once():
    rotated(3)
    perfreel("push", "--to", "in/summaries", "in")
    shutil.copytree("in/summaries", "in/backup")
    os.unlink(f"in/perf.data.{0:016}")
    assert by_leaf() == {"f0": 3, "f1": 3, "f2": 3}
    assert by_leaf(*span(CHRISTMAS + MINUTE + SECOND, CHRISTMAS + 2 * MINUTE)) == {"f1": 2}
    result = perfreel("script", "-G", "-F", "comm", "-i", "in")
    assert result.stdout.split() == ["app"] * 6 and "6 files, with totals only" in result.stderr
    assert "needs single samples" in perfreel("script", "-i", "in/backup", status=1).stderr


def test_a_summary_that_meets_the_span_counts_whole_and_says_so():
    rotated(4)
    perfreel("push", "--to", "out", "in")
    flags = span(CHRISTMAS + MINUTE + 20 * SECOND, CHRISTMAS + 2 * MINUTE + SECOND)
    assert by_leaf(*flags, source="out") == {"f1": 3, "f2": 3}
    assert "a summary cannot be cut" in perfreel("report", "-i", "out", *flags).stderr
    assert not perfreel("report", "-i", "out", *span(CHRISTMAS, CHRISTMAS + MINUTE)).stderr
    in_utc = {**os.environ, "TZ": "UTC"}
    assert samples_by("time", "-i", "out", "--time-quantum", "2m", env=in_utc) == {
        "2026-12-25 00:00:00.000000": 6, "2026-12-25 00:02:00.000000": 6}
    # Its name says that it lasts to the end of a second, and so this one is opened.
    for since in (CHRISTMAS + DAY, CHRISTMAS + 3 * MINUTE + 33500 * MS):
        messages = perfreel("report", "-i", "out", "--where", "host=a", *span(since)).stderr
        assert "there are no samples since" in messages and "the input has samples from" in messages


@pytest.mark.unsanitized
def test_files_outside_the_span_are_not_read():
    rotated(20, samples=200)
    flags = span(CHRISTMAS + 7 * MINUTE, CHRISTMAS + 8 * MINUTE)
    assert by_leaf(*flags) == {"f7": 200}
    sizes = opened("report", "-i", "in", *flags)
    assert {int(path[-2:]) for path, size in sizes.items() if size > 1024} - {19} == {7}
    perfreel("push", "--to", "out", "in")
    assert list(opened("report", "-i", "out", *flags)) == [str(summaries_in("out")[7])]


def test_files_from_before_an_upgrade_do_not_fail_a_span():
    rotated(2)
    spent("in/old.data", ancient=1)
    assert "ancient" in by_leaf()
    assert by_leaf(*span(CHRISTMAS)) == {"f0": 3, "f1": 3}
    messages = perfreel("report", "-i", "in", *span(CHRISTMAS + DAY)).stderr
    assert "warning: leaving out 1 file, with no wall clock" in messages
    for path in Path("in").glob("perf.data.*"):
        path.unlink()
    assert "in/old.data has no wall clock" in perfreel("report", "-i", "in", *span(CHRISTMAS),
                                                       status=2).stderr


def test_a_summary_that_is_still_being_copied_is_left_out():
    rotated(2)
    perfreel("push", "--to", "out", "in")
    os.truncate(summaries_in("out")[1], 100)
    assert by_leaf(source="out") == {"f0": 3}
    assert "truncated; leaving it out" in perfreel("report", "-i", "out").stderr


def test_a_member_is_never_overwritten_by_the_output():
    rotated(3)
    victim = f"in/perf.data.{0:016}"
    result = perfreel("convert", "-i", "in", "--to", "json", "-o", victim,
                      *span(CHRISTMAS + MINUTE), status=2)
    assert "is also an input" in result.stderr and by_leaf()["f0"] == 3


@pytest.mark.threaded
@pytest.mark.parametrize("workers", [1, 4])
def test_files_that_are_renamed_or_pruned_after_the_listing(workers):
    """The output is a full pipe, so the query waits in the first file while the others change."""
    rotated(5, samples=3)
    rotated(1, samples=100_000)
    name = "in/perf.data.{:016}".format
    with running(PERFREEL, "script", "-G", "-F", "ip,dso", "-i", "in", "--workers", workers,
                 stderr=subprocess.PIPE, text=True) as query:
        first = query.stdout.readline()
        os.unlink(name(0))
        os.unlink(name(1))
        os.rename(name(2), "in/finished")
        minute(name(2), CHRISTMAS + DAY, impostor=1)
        os.unlink(name(4))
        shown = re.findall(r"/made/(\w+)", first + query.stdout.read())
        assert query.wait(60) == 0 and "2 files were pruned before" in query.stderr.read()
    assert shown == ["f0"] * 100_000 + ["f2"] * 3 + ["f3"] * 3


def test_a_file_that_is_still_growing_gives_what_it_has():
    Path("in").mkdir()
    with channel() as (control, command):
        with recorded_puppet(control, "--switch-output", output="in/perf.data") as (it, puppet):
            puppet.call(5)
            command("switch")
            puppet.call(7)
            wait_until(lambda: len(wall_times("-i", "in", "--since", "-1h")) == 12)
            assert by_comm("--since", "-1h") == by_comm() == {"puppet": 12}
            it.finish()


@pytest.mark.threaded
@pytest.mark.parametrize("pruning", [[], ["--switch-max-files=4"]], ids=["kept", "pruned"])
def test_queries_beside_a_recorder_that_rotates_fast(pruning):
    Path("in").mkdir()
    made, is_over = [0], threading.Event()
    # With no bound, each slow query would leave the next one more files, and be slower still.
    allowance = threading.Semaphore(4)
    with channel() as (control, command):
        with recorded_puppet(control, "-z", "--switch-output", *pruning,
                             output="in/perf.data") as (it, puppet):
            def rotate():
                while allowance.acquire() and not is_over.is_set():
                    puppet.call(10)
                    command("switch")
                    made.append(made[-1] + 10)

            thread = threading.Thread(target=rotate)
            thread.start()
            try:
                allowed = 4
                for n, switches in enumerate([30] * 10 + [2] * 4):
                    wait_until(lambda: len(made) > allowed)
                    finished = made[-2]
                    allowed += switches
                    allowance.release(switches)
                    flags = ["--event", GETPPID, *["--since", "-1h"] * (n % 2)]
                    try:
                        count = by_comm(*flags).get("puppet", 0)
                    except AssertionError as error:
                        # Thirty switches can replace all four files while a query starts.
                        if pruning and switches > 4 and "were all pruned before" in str(error):
                            continue
                        raise
                    assert (0 if pruning else finished) <= count <= made[-1] + 10
            finally:
                is_over.set()
                allowance.release()
                thread.join()
            it.finish()
