"""Rotation, the flight recorder and the control channel."""

import collections
import os
import re
import signal
import time
from pathlib import Path

import pytest

from recording import (GETPPID, Puppet, channel, info, perf_counts, perf_lines, record,
                       recorded_puppet, recorder, running, series, storm, wait_for_samples,
                       wait_until)
from support import need_recording, need_root, peer, perfreel, run, workload


def sample_counts():
    return [len(perf_lines(name)) for name in series()]


@pytest.mark.threaded
@pytest.mark.parametrize("mode", [
    ["-z", "--switch-output=50ms"],
    ["--switch-output=2M"],
    ["-z", "--threads", "--aio", "--switch-output=signal,100K,50ms"],
], ids=" ".join)
def test_each_file_stands_alone_and_no_event_is_lost_or_doubled(mode):
    record(*mode, *storm(100000))
    total = collections.Counter()
    for name in series():
        counts = perf_counts(name, "comm,ip,sym")
        # A file from before the command's start, or after its end, has nothing mapped.
        assert not counts or "libc.so" in run(peer("perf"), "buildid-list", "-i", name).stdout
        total += counts
    ((line, count),) = total.items()
    assert count == 200000 and re.fullmatch(r"storm +\w+ syscall", line)
    assert len(series()) >= 2 and sorted(os.listdir()) == series()


@pytest.mark.threaded
def test_a_switch_is_acknowledged_once_its_file_is_sealed():
    with channel() as (flag, command), recorded_puppet(flag, "--switch-output") as (it, puppet):
        for files, calls in enumerate((10, 0, 30), start=1):
            puppet.call(calls)
            command("switch")
            assert len(series()) == files and info(series()[-1])["format"] == "file"
        puppet.call(40)
        command("stop")
        messages = it.finish()
    assert sample_counts() == [10, 0, 30, 40]
    assert re.findall(r"\[ perf record: Dump (\S+) \]", messages) == series()
    assert "perf.data.<timestamp> (80 samples)" in messages


def test_control_commands_are_perfs():
    with channel() as (flag, command), recorded_puppet(flag, "-D", "-1") as (it, puppet):
        for calls, text in ((1, "enable"), (20, f"disable {GETPPID}"), (300, "enable nothing"),
                            (4000, f"bogus\n\nenable {GETPPID}"), (5, "ping"), (0, "evlist -v")):
            puppet.call(calls)
            command(text)
        messages = it.finish()
    assert perf_counts() == {"puppet": 25}
    assert "unknown control command 'bogus'" in messages and "no event 'nothing'" in messages
    assert f"{GETPPID}: type: 2" in messages


def test_control_through_fds_outlives_its_writer():
    commands, sender = os.pipe()
    acks, acker = os.pipe()
    with recorded_puppet(f"--control=fd:{commands},{acker}", "-D", "-1",
                         pass_fds=(commands, acker)) as (it, puppet):
        os.write(sender, b"x" * 3000 + b"\nenable")
        os.close(sender)
        assert os.read(acks, 16) == b"ack\n\0"
        puppet.call(9)
        it.finish()
    assert perf_counts() == {"puppet": 9}


@pytest.mark.threaded
def test_a_storm_of_signals_loses_no_final_request():
    with recorded_puppet("-z", "--switch-output") as (it, puppet):
        for _ in range(5):
            puppet.call(100)
            for _ in range(300):
                it.process.send_signal(signal.SIGUSR2)
        wait_until(lambda: sum(info(name)["samples"] for name in series()) == 500)
        it.finish()
    assert sum(sample_counts()) == 500


def test_an_event_switches_the_output():
    with recorded_puppet("--switch-output-event", "syscalls:sys_enter_getpgid") as (it, puppet):
        puppet.call(11)
        puppet.call(-1)
        wait_until(series)
        puppet.call(22)
        it.finish()
    assert sample_counts() == [11, 22]


def test_a_timestamp_alone_names_one_file():
    record("--timestamp-filename", *storm(10))
    assert os.listdir() == series() and sample_counts() == [20]


def test_pruning_keeps_the_newest_and_spares_other_files():
    Path("perf.data.2000010100000000").write_text("not ours")
    with channel() as (flag, command):
        with recorded_puppet(flag, "--switch-output", "--switch-max-files", 2) as (it, puppet):
            for calls in (1, 2, 3):
                puppet.call(calls)
                command("switch")
            it.finish()
    assert [info(name)["samples"] for name in series()[1:]] == [3, 0]
    assert Path(series()[0]).read_text() == "not ours"


def test_the_size_cap_holds():
    record("--switch-output=1h", "--switch-max-size=3M", *storm(60000))
    assert 1 << 20 < sum(map(os.path.getsize, os.listdir())) <= 3 << 20


def test_files_that_wait_for_the_disk_count_towards_the_cap():
    max_waiting = 0
    with recorder("--switch-output=1h", "--switch-max-size=1M", *storm(50000)) as it:
        while it.process.poll() is None:
            waiting = sum("-unfinished." in name for name in os.listdir())
            max_waiting = max(max_waiting, waiting)
            time.sleep(0.001)
        it.finish()
    # One file is being sealed, the next is waiting, and a listing may straddle a rename.
    assert max_waiting <= 3 and series()


def test_the_next_start_keeps_a_crashed_file_and_a_live_one_is_refused():
    for calls in (12, 34):
        with recorded_puppet("--switch-output=1h") as (it, puppet):
            puppet.call(calls)
            wait_for_samples(calls)
            assert "another recorder" in record("--switch-output", "true", status=1).stderr
            it.finish(signal.SIGKILL, -signal.SIGKILL)
    assert "kept the unfinished recording" in record("--switch-output", "true").stderr
    assert [len(perf_lines(path)) for path in sorted(Path().glob("*-unfinished.*"))] == [12, 34]


def test_a_plain_recording_does_not_take_a_rotating_ones_file():
    with recorded_puppet("--switch-output") as (it, puppet):
        puppet.call(3)
        wait_until(lambda: os.path.exists("perf.data"))
        assert "another recorder" in record("true", status=1).stderr
        it.finish()
    assert sample_counts() == [3]


def test_rotation_continues_when_its_file_is_moved():
    with channel() as (flag, command), recorded_puppet("--switch-output", flag) as (it, puppet):
        command("ping")
        puppet.call(3)
        os.rename("perf.data", "moved")
        Path("perf.data").write_text("not ours")
        command("switch")
        puppet.call(4)
        assert "moved or removed" in it.finish()
    assert len(perf_lines("moved")) == 3 and sample_counts() == [4]
    assert [path.read_text() for path in Path().glob("perf.data-unfinished.*")] == ["not ours"]


def test_overwrite_rings_warn_that_they_reach_no_size():
    need_recording()
    messages = record("--overwrite", "--switch-output=1M", "true").stderr
    assert "the size limit is never reached" in messages


def test_the_hook_gets_each_path_as_an_argument():
    need_recording()
    name = "a b;touch pwned;$(touch pwned)'"
    messages = record("-o", name, "--switch-output=50ms", "--on-switch",
                      'test -s "$1" && echo "$1" >>seen; exit 3',
                      "sh", "-c", "until [ -e seen ]; do sleep .05; done").stderr
    files = sorted(entry for entry in os.listdir() if entry.startswith(name))
    assert sorted(Path("seen").read_text().splitlines()) == files and len(files) > 1
    assert messages.count("failed with exit status 3") == len(files) and not os.path.exists("pwned")


def test_hanging_hooks_are_bounded_and_reported():
    flags = ["--switch-output", "--on-switch", "echo $$ >>started; exec sleep 1000",
             "--on-switch-timeout=2s"]
    with channel() as (flag, command), recorded_puppet(flag, *flags) as (it, _):
        for _ in range(6):
            command("switch")
        children = Path(f"/proc/{it.process.pid}/task/{it.process.pid}/children").read_text()
        assert len(children.split()) <= 1 + 4
        messages = it.finish()
    assert messages.count("was killed") + messages.count("was not run") == len(series()) == 7
    assert not any(os.path.exists(f"/proc/{pid}") for pid in Path("started").read_text().split())


def span_of(name):
    times = [float(line.rstrip(":")) for line in perf_lines(name, "time", "-G")]
    return times[-1] - times[0]


@pytest.mark.threaded
def test_each_dump_holds_the_last_span_with_the_comms_of_exited_processes():
    need_recording()
    os.symlink(workload("spin"), "spin")
    script = "while :; do ./spin 10; done"
    with channel() as (flag, command):
        with recorder(flag, "--keep-last", "3s", "-F", 997, "-g", "sh", "-c", script) as it:
            command("ping")
            time.sleep(3.5)
            assert not list(Path().glob("perf.data*"))
            it.process.send_signal(signal.SIGUSR2)
            wait_until(series)
            command("snapshot")
            it.finish(signal.SIGTERM)
    assert len(series()) == 3
    for name in series():
        assert span_of(name) == pytest.approx(3, rel=0.1)
        lines = perf_lines(name, "comm,pid,ip,sym", "-G")
        assert not [line for line in lines if line.startswith(":")]
        assert len({line.split()[1] for line in lines if line.endswith("hot_original")}) > 3


def test_the_byte_cap_shortens_the_span_and_says_so():
    messages = record("--keep-last", "1h,200K", *storm(150000)).stderr
    (dump,) = series()
    assert "holds only the last" in messages and os.path.getsize(dump) < 230 << 10
    assert list(perf_counts(dump)) == ["storm"]


def test_overwrite_rings_give_the_newest_events_once():
    flags = ["--overwrite", "--tail-synthesize", "-m", 4, "--switch-output"]
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    with channel() as (flag, command), recorded_puppet(flag, *flags, **pinned) as (it, puppet):
        puppet.call(5000)
        assert not list(Path().glob("perf.data*"))
        command("switch")
        puppet.call(7)
        it.finish()
    ring = 4 * os.sysconf("SC_PAGE_SIZE") // 72
    first, second = (perf_counts(name, perf="perf-new") for name in series())
    assert ring * 0.8 < first["puppet"] <= ring and second == {"puppet": 7}


def test_one_event_overwrites_while_another_is_kept_in_full():
    need_root()
    script = 'for i in 1 2 3 4 5 6; do "$0" 1 6000; done'
    record("-m", 256, "-e", "syscalls:sys_enter_getppid/no-overwrite,name=kept/",
           "-e", "syscalls:sys_exit_getppid/name=overwritten/", "--overwrite",
           "sh", "-c", script, workload("storm"))
    counts = collections.Counter(tuple(line.split()) for line in perf_lines(fields="comm,event"))
    kept, overwritten = counts["storm", "kept:"], counts["storm", "overwritten:"]
    assert kept >= 36000 - info()["lost"] and 0 < overwritten < kept


@pytest.mark.threaded
def test_live_stacks_are_plain_callchains_in_every_rotated_file():
    need_recording()
    program = workload("stacks", "-fomit-frame-pointer")
    record("-z", "--call-graph", "live", "-F", 2000, "--switch-output=100ms",
           workload("cpu_limit"), 0.5, program, 2, 10**9, status=None)
    frames = collections.Counter()
    for name in series():
        frames.update(line.split()[-1] for line in perf_lines(name, "ip,sym", perf="perf-new"))
        assert "STACK_USER" not in run(peer("perf"), "evlist", "-v", "-i", name).stdout
    samples = sum(info(name)["samples"] for name in series())
    assert len(series()) > 1 and frames["run"] >= 0.97 * samples > 100


def blocked_seconds(*inputs):
    flags = [word for name in inputs for word in ("-i", name)]
    report = perfreel("report", "--stdio", "--time-kind=off", "--comms=puppet", *flags).stdout
    return int(re.search(r"Event count \(approx.\): (\d+)", report)[1]) / 1e9, report


@pytest.mark.parametrize("stacks", ["fp", "live"])
def test_a_thread_that_stays_blocked_is_charged_in_every_file(stacks):
    flags = ["--off-cpu", "-z", "--call-graph", stacks, "--switch-output"]
    with channel() as (flag, command), recorded_puppet(flag, *flags) as (it, _):
        earliest = time.monotonic()
        command("switch")
        time.sleep(0.3)
        command("switch")
        longest = time.monotonic() - earliest
        it.finish()
    seconds, report = blocked_seconds(series()[1])
    assert 0.3 <= seconds <= longest and "read" in report


def test_blocked_time_is_charged_only_while_events_are_enabled():
    with channel() as (flag, command), recorded_puppet(flag, "--off-cpu", "-D", "-1") as (it, _):
        time.sleep(0.15)
        earliest = time.monotonic()
        command("enable")
        time.sleep(0.1)
        command("disable")
        longest = time.monotonic() - earliest
        time.sleep(0.15)
        it.finish()
    assert 0.1 <= blocked_seconds("perf.data")[0] <= longest


def test_a_thread_that_was_asleep_all_along_is_charged():
    need_recording()
    with running(workload("puppet")) as target:
        Puppet(target).call(0)
        earliest = time.monotonic()
        record("--off-cpu", "-p", target.pid, "sleep", "0.3")
        assert 0.29 <= blocked_seconds("perf.data")[0] <= time.monotonic() - earliest


@pytest.mark.parametrize("flags, words", [
    (["--switch-output=5"], "signal,100M,1h"),
    (["--switch-output=0s"], "greater than zero"),
    (["--switch-output", "-o", "-"], "stream"),
    (["--switch-max-files", "3"], "--switch-output"),
    (["--keep-last", "5"], "30s"),
    (["--keep-last", "5s", "--overwrite"], "--keep-last without --overwrite"),
    (["--keep-last", "5s", "-o", "x" * 240], "too long"),
    (["--off-cpu", "--no-timestamp"], "needs the time"),
    (["--call-graph", "live", "-e", "cpu-clock/time=0/"], "needs the time"),
    (["--control", "pipe:x"], "fifo:CTL"),
], ids=lambda value: " ".join(value)[:30] if isinstance(value, list) else "")
def test_a_wrong_always_on_flag_is_explained(flags, words):
    need_recording()
    assert words in record(*flags, "true", status=2).stderr and os.listdir() == []
