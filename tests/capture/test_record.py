"""What `record` writes, judged by stock perf and samply."""

import gzip
import json
import os
import pty
import re
import select
import stat
import time
from pathlib import Path

import pytest

from recording import (GETPPID, PERFS, info, perf_counts, perf_lines, record, recorded_puppet,
                       recorder, running, storm, wait_until)
from support import PERFREEL, need_recording, need_root, peer, perfreel, run, workload

MODES = [
    [],
    ["-z"],
    ["--threads", "--aio"],
    ["-z3", "--threads=2", "--aio=4", "--mmap-flush=64K"],
    ["--compression-level=9", "--threads=numa", "-m", "8M"],
]


def libc_id():
    libc = re.search(r"/\S*libc\.so\S*", run("ldd", workload("storm")).stdout)[0]
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", libc).stdout)[1]


@pytest.mark.threaded
@pytest.mark.parametrize("mode", MODES, ids=" ".join)
def test_both_perfs_read_every_event_from_a_file_and_a_pipe(mode):
    record(*mode, *storm(20000))
    Path("piped").write_bytes(record("-o", "-", *mode, *storm(20000), text=False).stdout)
    for perf in PERFS:
        assert perf_counts(perf=perf) == {"storm": 40000}
        assert perf_counts("piped", perf=perf, piped=True) == {"storm": 40000}
        assert libc_id() in run(peer(perf), "buildid-list").stdout
    assert libc_id() in [entry["build_id"] for entry in info("piped")["build_ids"]]
    assert info()["complete"] and info("piped")["complete"]


@pytest.mark.parametrize("spec", ["cpu", "core", "package", "1", "64"])
def test_every_thread_layout_drains_every_ring(spec):
    record(f"--threads={spec}", "-z22", *storm(1000))
    assert info()["samples"] == 2000


@pytest.mark.unsanitized
@pytest.mark.parametrize("events", ["cpu-clock", "cpu-clock,page-faults"])
def test_samply_imports_every_sample(events):
    need_recording()
    record("-g", "-e", events, "--", workload("spin"), 100)
    run(peer("samply"), "import", "--save-only", "-o", "profile.json.gz", "perf.data")
    threads = json.load(gzip.open("profile.json.gz"))["threads"]
    assert sum(t["samples"]["length"] for t in threads) == info()["events"][0]["samples"] > 20


@pytest.mark.threaded
def test_record_then_report_finds_the_hot_function():
    need_recording()
    record("-z", "-g", "--", workload("spin"), 1000)
    report = perfreel("report", "--stdio", "--no-children").stdout
    assert re.search(r"^ +(9\d|100)\.\d\d% +spin +spin +\[\.\] hot_original", report, re.M), report


def test_the_summary_line_is_worded_as_perfs():
    messages = record("-z", *storm(5000)).stderr
    size, original, ratio = map(float, re.search(
        r"^\[ perf record: Captured and wrote ([\d.]+) MB perf.data \(10000 samples\), "
        r"compressed \(original ([\d.]+) MB, ratio is ([\d.]+)\) \]$", messages, re.M).groups())
    assert size == pytest.approx(os.path.getsize("perf.data") / 2**20, abs=0.001)
    assert original == pytest.approx(10000 * 72 / 2**20, rel=0.05) and ratio > 3
    assert record("-q", "-e", GETPPID, "true").stderr == ""


def test_a_terminal_gets_a_progress_line():
    need_recording()
    ours, theirs = pty.openpty()
    with running(PERFREEL, "record", "-o", "perf.data", "cat", stderr=theirs,
                 env={**os.environ, "TERM": "xterm"}) as it:
        messages = b""
        while not re.search(rb"recording 0:00:0\d +\d+ samples +[\d.]+ \w+ +0 lost", messages):
            assert select.select([ours], [], [], 30)[0] and b"0:00:1" not in messages, messages
            messages += os.read(ours, 4096)
        it.stdin.close()
        assert it.wait(60) == 0


def test_a_background_job_shows_no_progress_line():
    need_recording()
    ours, theirs = pty.openpty()
    script = 'set -m; "$0" record -o perf.data sleep 0.7 & wait $!'
    run("setsid", "--ctty", "--wait", "bash", "-c", script, PERFREEL, stdin=theirs, stderr=theirs,
        env={**os.environ, "TERM": "xterm"})
    messages = b""
    while b"Captured" not in messages:
        messages += os.read(ours, 4096)
    assert b"recording 0:" not in messages


def test_an_earlier_output_becomes_old_and_the_new_one_is_private():
    need_recording()
    Path("perf.data").write_text("earlier")
    record("true")
    assert Path("perf.data.old").read_text() == "earlier"
    assert stat.S_IMODE(os.stat("perf.data").st_mode) == 0o600


def test_a_piped_stdout_gets_the_stream_and_the_commands_output_moves():
    need_recording()
    result = perfreel("record", "echo", "hello", text=False)
    assert result.stdout.startswith(b"PERFILE2\x10") and not Path("perf.data").exists()
    assert b"stdout is a pipe" in result.stderr and b"hello\n" in result.stderr


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -USR1 $$", 138)])
def test_the_exit_status_is_the_commands(script, status):
    need_recording()
    record("sh", "-c", script, status=status)
    assert info()["complete"]


def test_the_command_inherits_no_signal_state_limit_or_fd_of_ours():
    need_recording()
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -Sn; ls /proc/self/fd"
    limited = ["sh", "-c", 'ulimit -Sn 512; exec "$@"', "sh"]
    recorded = run(*limited, PERFREEL, "record", "-o", "perf.data", "sh", "-c", script)
    assert recorded.stdout == run(*limited, "sh", "-c", script).stdout


def test_the_fd_limit_is_raised_only_when_needed():
    need_recording()
    limited = ["sh", "-c", 'ulimit -Sn 4000; exec "$@"', "sh", PERFREEL, "record", "-o", "out"]
    show = ["sh", "-c", "grep 'open files' /proc/$PPID/limits"]
    assert run(*limited, "-N", *show).stdout.split()[3] == "4000"
    soft, hard = run(*limited, "-N", "--call-graph=live", *show).stdout.split()[3:5]
    assert soft == hard


def test_children_are_followed_unless_asked_not_to():
    need_root()
    command = ["-e", GETPPID, "sh", "-c", '"$0" 1 100; "$0" 2 100', workload("storm")]
    record(*command)
    assert perf_counts()["storm"] == 300
    record("-i", *command)
    assert perf_counts()["storm"] == 0


@pytest.mark.parametrize("flags, expected", [
    (["-F", "99"], ["sample_freq }: 99,", "freq: 1", "sample_type: IP|TID|TIME|PERIOD,"]),
    (["-c", "123456"], ["sample_freq }: 123456,", "sample_type: IP|TID|TIME,"]),
    (["-c", "123456", "-P", "--sample-cpu", "-T"], ["IP|TID|TIME|CPU|PERIOD,"]),
    (["-d"], ["ADDR|PERIOD|DATA_SRC", "mmap_data: 1"]),
    (["-R"], ["CPU|PERIOD|RAW"]),
    (["--no-timestamp"], ["sample_type: IP|TID|PERIOD,"]),
    (["--call-graph", "fp,32"], ["CALLCHAIN", "sample_max_stack: 32"]),
    (["--call-graph", "dwarf,4096"], ["REGS_USER|STACK_USER", "sample_stack_user: 4096"]),
    (["-k", "mono"], ["use_clockid: 1", "clockid: 1"]),
    (["--all-user"], ["exclude_kernel: 1"]),
    (["-e", "page-faults/period=3,call-graph=fp/", "-F", "50"], ["freq }: 3,", "CALLCHAIN"]),
], ids=lambda value: " ".join(value))
def test_flags_reach_the_attr_that_perf_reads(flags, expected):
    need_recording()
    record(*flags, "--", workload("spin"), 30)
    attr = run(peer("perf"), "evlist", "-v").stdout
    assert [text for text in expected if text not in attr] == []
    assert len(perf_lines("perf.data", "tid", "-G")) == info()["samples"]


@pytest.mark.parametrize("flag, kind", [
    ("--switch-events", "SWITCH"),
    ("--namespaces", "NAMESPACES"),
])
def test_optional_sideband_is_read_by_perf(flag, kind):
    need_root()
    record(flag, "-e", "cpu-clock,page-faults", "unshare", "-u", "sleep", "0.01")
    show = "--show-switch-events" if kind == "SWITCH" else "--show-namespace-events"
    lines = perf_lines("perf.data", "comm", show)
    assert any(re.match(f"(unshare|sleep) PERF_RECORD_{kind}", line) for line in lines)


def test_several_events_keep_their_names_groups_and_filters():
    need_root()
    record("-e", f"{{cpu-clock,page-faults}},{GETPPID}", "-e", "raw_syscalls:sys_enter",
           "--filter", "id == 110 || id == 173", "--", workload("storm"), 1, 500)
    for perf in PERFS:
        counts = perf_counts("perf.data", "event", perf=perf)
        assert counts[f"{GETPPID}:"] == counts["raw_syscalls:sys_enter:"] == 500
        assert "{cpu-clock,page-faults}" in run(peer(perf), "evlist", "-g").stdout


def test_a_pipe_names_its_event():
    need_recording()
    stream = perfreel("record", "-e", "page-faults/period=1,name=mine/u", "true", text=False).stdout
    Path("piped").write_bytes(stream)
    for perf in PERFS:
        assert set(perf_lines("piped", "event", perf=perf, piped=True)) == {"mine:"}


def test_sparse_socket_numbers_do_not_stop_perf():
    cpus = Path("sys/devices/system/cpu")
    files = {"present": 0, "online": 0, "cpu0/topology/physical_package_id": 30}
    files |= {f"cpu0/topology/{name}_siblings_list": 0 for name in ("core", "thread")}
    for name, value in files.items():
        (cpus / name).parent.mkdir(parents=True, exist_ok=True)
        (cpus / name).write_text(f"{value}\n")
    record("-z", *storm(10), env={**os.environ, "SYSFS_PATH": "sys"})
    assert perf_counts() == {"storm": 20}


def test_a_sampling_leader_reads_its_group():
    need_recording()
    record("-e", "{cpu-clock,task-clock}:S", "--", workload("spin"), 50)
    counts = perf_counts("perf.data", "event", perf="perf-new")
    assert len(counts) == 2 and min(counts.values()) >= info()["samples"] * 0.9 > 10


@pytest.mark.unsanitized
def test_hundreds_of_events_keep_their_names_in_a_pipe_and_a_file():
    need_recording()
    events = ",".join(f"page-faults/period=1,name=faults{n}/u" for n in range(500))
    record("-e", events, "true")
    Path("piped").write_bytes(perfreel("record", "-e", events, "true", text=False).stdout)
    for path in ("perf.data", "piped"):
        counts = perf_counts(path, "event", piped=path == "piped")
        assert len(counts) == 500 and counts["faults499:"] == counts["faults0:"] > 0


def test_a_breakpoint_counts_each_hit():
    need_recording()
    program = workload("spin", "-no-pie")
    address = re.search(r"(\w+) T mid$", run("nm", program).stdout, re.M)[1]
    record("-e", f"mem:0x{address}:x", "--", program, 1)
    assert perf_lines("perf.data", "ip,sym") == [f"{int(address, 16):x} mid"]


def test_a_delay_omits_the_first_samples_but_keeps_the_comms():
    for delay_ms in (700, 3000, 15000):  # on a busy machine, the first calls may come too late
        start = time.monotonic()
        with recorded_puppet("-D", delay_ms) as (it, puppet):
            puppet.call(100)
            was_in_time = time.monotonic() - start < delay_ms / 1000
            wait_until(lambda: "Events enabled" in it.messages)
            puppet.call(7)
            messages = it.finish()
        if was_in_time:
            break
    assert perf_counts() == {"puppet": 7}
    assert messages.index("Events disabled") < messages.index("Events enabled")


def test_another_recorders_build_ids_leave_no_false_flag_in_ours():
    need_recording()
    with recorder("-B", "sh", "-c", 'echo $$; read go; exec "$0" 1', workload("spin")) as it:
        pid = it.process.stdout.readline().decode().strip()
        with running(peer("perf"), "record", "--buildid-mmap", "--no-bpf-event", "-o", "theirs",
                     "-p", pid, "sh", "-c", "echo; read stop") as other:
            other.stdout.readline()
            it.finish()
    (mapping,) = (line for line in perf_lines("perf.data", "comm", "--show-mmap-events")
                  if line.endswith(str(workload("spin"))))
    assert f" {workload('spin').stat().st_ino} " in mapping


def test_build_ids_and_the_store_can_be_left_out(monkeypatch, tmp_path):
    need_recording()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    record("-B", "true")
    assert info()["build_ids"] == []
    record("-N", "true")
    assert info()["build_ids"] and not [p for p in Path("cache").rglob("*") if p.is_file()]


@pytest.mark.parametrize("arguments, status, words", [
    (["-e", "cpu-clok", "true"], 2, "cpu-clock"),
    (["-e", "syscalls:sys_enter_getpipd", "true"], 2, "sys_enter_getp"),
    (["-e", GETPPID, "--filter", "nonsense == 1", "true"], 2, "format"),
    (["-z23", "true"], 2, "22"),
    (["-z0", "true"], 2, "from 1"),
    (["-m", "lots", "true"], 2, "pages"),
    (["--mmap-flush=1X", "true"], 2, "64M"),
    (["--threads=many", "true"], 2, "numa"),
    (["--call-graph", "dwarf,99999", "true"], 2, "65528"),
    (["-F", "10", "-c", "10", "true"], 2, "are mutually exclusive"),
    (["-F", "999999999", "--strict-freq", "true"], 2, "perf_event_max_sample_rate"),
    (["-C", "4000", "true"], 2, "not online"),
    (["-u", "no-such-user", "true"], 2, "no user"),
    (["-k", "sundial", "true"], 2, "monotonic"),
    (["--kcore", "true"], 2, "perf's --kcore is not supported"),
    (["-G", "no/such/cgroup", "true"], 1, "/proc/PID/cgroup"),
    (["-p", "4194304"], 1, "No such process"),
    (["-b", "-e", "cpu-clock", "true"], 1, "branch stacks"),
    (["./no-such-program"], 1, "No such file or directory"),
    (["-o", "no/such/directory", "touch", "ran"], 1, "No such file or directory"),
], ids=lambda value: " ".join(value) if isinstance(value, list) else "")
def test_a_usage_error_is_explained_and_changes_no_file(arguments, status, words):
    need_root()
    Path("perf.data").write_text("earlier")
    assert words in record(*arguments, status=status).stderr
    assert os.listdir() == ["perf.data"] and Path("perf.data").read_text() == "earlier"


def test_a_weak_group_is_split_where_it_cannot_be_opened():
    need_recording()
    events = "{cpu-clock,task-clock/no-inherit/}"
    assert "group" in record("-e", events, "true", status=1).stderr
    record("-e", events + ":W", workload("spin"), 50)
    assert len(perf_counts("perf.data", "event")) == 2


def test_closed_standard_fds_are_never_reused_for_our_own_files():
    need_recording()
    script = '"$0" record -v -o perf.data -- sh -c "test ! -e /dev/fd/2" <&- >&- 2>&-'
    run("sh", "-c", script, PERFREEL)
    assert "perf-exec" in "".join(perf_lines("perf.data", "comm", "--show-task-events"))
    messages = run("sh", "-c", '"$0" record -o - touch ran >&-', PERFREEL, status=1).stderr
    assert "Bad file descriptor" in messages and not os.path.exists("ran")


@pytest.mark.parametrize("name", ["/dev/fd/9", "/proc/self/fd/9"])
def test_an_fd_of_a_regular_file_gets_pipe_format(name):
    script = f'"$0" record -o {name} "$@" 9>first && "$0" inject -i first -o {name} 9>second'
    run("sh", "-c", script, PERFREEL, *storm(50))
    assert perf_counts("second", piped=True) == {"storm": 100}


def test_an_fd_that_was_not_passed_is_never_one_of_our_own():
    record(*storm(1))
    for number in range(3, 8):
        for command in (["record", "touch", "ran"], ["inject", "-i", "perf.data"]):
            result = perfreel(command[0], "-o", f"/dev/fd/{number}", *command[1:], status=1)
            assert "Bad file descriptor" in result.stderr and not os.path.exists("ran")


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_the_commands_output_stays_out_of_stdout_by_any_name(name):
    need_recording()
    result = perfreel("record", "-o", name, "echo", "hello", text=False)
    assert b"hello" in result.stderr
    perfreel("info", "-i", "-", input=result.stdout, text=False)
