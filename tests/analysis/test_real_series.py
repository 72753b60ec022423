"""The files of a real rotation or flight recorder read as the one recording that they are."""

import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from recording import GETPPID, Puppet, channel, recorded_puppet, running, series, wait_until
from support import as_perf_records, need_root, peer, workload
from views import COMMANDS, rows_of, sample_counts

pytestmark = pytest.mark.threaded

CALLS = [300, 0, 500, 200]


def record_series(*flags):
    """Makes the calls in batches, with a new file or dump after each, and one more at exit."""
    with channel() as (control, command):
        with recorded_puppet(control, "-g", *flags) as (recorder, puppet):
            for calls in CALLS:
                puppet.call(calls)
                command("switch")
            recorder.finish()
    assert len(series()) == len(CALLS) + 1
    return series()


@pytest.mark.parametrize("compression", [[], ["-z"]], ids=["plain", "compressed"])
@pytest.mark.parametrize("mode", ["--switch-output", "--keep-last=10m"])
def test_each_event_of_our_series_counts_once(mode, compression):
    paths = record_series(mode, *compression)
    assert sample_counts(paths[::-1]) == dict.fromkeys(COMMANDS, sum(CALLS))
    times = [row["time"] for row in rows_of("script", paths)]
    assert times == sorted(times)


@pytest.mark.parametrize("mode", ["--switch-output", "--keep-last=10m"])
def test_a_real_groups_counter_continues_through_the_series(mode):
    leader = "syscalls:sys_exit_getppid"
    paths = record_series(mode, "--no-inherit", "-e", f"{{{leader},page-faults}}:S")
    assert sample_counts(paths, "--event", leader) == dict.fromkeys(COMMANDS, sum(CALLS))
    assert sum(row["weight"] for row in rows_of("report", paths, "--event", leader)) == sum(CALLS)


def test_off_cpu_time_in_real_dumps_is_that_of_the_last_which_holds_all():
    paths = record_series("--keep-last=10m", "--off-cpu")
    together, last = (sum(row["weight"] for row in rows_of("report", inputs, "--time-kind", "off"))
                      for inputs in (paths, paths[-1:]))
    assert together == last > 0


def has_switched(recorder, files):
    """perf misses a signal that comes just before it sleeps, so the caller may have to retry."""
    recorder.send_signal(signal.SIGUSR2)
    with suppress(AssertionError):
        return wait_until(lambda: len(series()) >= files and Path("perf.data").exists(), 3)
    return False


@pytest.mark.parametrize("perf", ["perf", "perf-new"])
def test_perfs_compressed_rotation_reads_as_one_recording(perf):
    """perf compresses all the files of a rotation as one zstd stream."""
    need_root()
    with running(peer(perf), "record", "-q", "-B", "-N", "--no-bpf-event", "--no-buffering", "-g",
                 "-z", "--switch-output", "-o", "perf.data", "-e", GETPPID,
                 workload("puppet")) as recorder:
        for files, calls in enumerate([300, 500], 1):
            Puppet(recorder).call(calls)
            wait_until(lambda: has_switched(recorder, files))
            # perf overwrites a file that ended in the same hundredth of a second.
            time.sleep(0.02)
        Puppet(recorder).call(200)
        recorder.stdin.close()
        assert recorder.wait(60) == 0
    counts = sample_counts(series())
    assert len(series()) >= 3 and counts["script"] in as_perf_records(1000)
    assert counts == dict.fromkeys(COMMANDS, counts["script"])
    times = [row["time"] for row in rows_of("script", series())]
    start = f"{times[-100] // 10**9}.{times[-100] % 10**9:09},"
    assert [row["time"] for row in rows_of("script", series(), "--time", start)] == [
        each for each in times if each >= times[-100]]
