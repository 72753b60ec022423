"""CTF traces, as both Babeltraces read them, beside perf's own conversion."""

import os
import random
import re
import resource
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from perf_abi import Record
from perfdata import Recording
from recording import perf_record
from support import PERFREEL, need, need_recording, need_root, peer, perfreel, run, workload
from tracing_data import format_text

READERS = ["babeltrace2", "babeltrace2-new"]
COUNTER = [("test", format_text("count", 1, [("u32 number", 4, 0)], '"%u", REC->number'))]
TRACEPOINTS = ("sched:sched_switch,sched:sched_process_exec,sched:sched_process_fork,signal:*,"
               "raw_syscalls:*,syscalls:sys_*_openat,kmem:kmalloc,timer:hrtimer_start,cpu-clock")


def babeltrace(directory, reader="babeltrace2", *flags):
    return run(peer(reader), "--clock-seconds", "--no-delta", *flags, directory)


def events(directory, reader="babeltrace2"):
    return babeltrace(directory, reader).stdout.splitlines()


def counted(directory):
    """The time, CPU and number of each event of a COUNTER recording."""
    text = babeltrace(directory).stdout
    found = re.findall(r"\[(\d+)\.(\d+)\].*cpu_id = (\d+).* number = (\d+)", text)
    return [(int(whole + part), int(cpu), int(number)) for whole, part, cpu, number in found]


def counter_recording(samples, path="in.data", round_every=0):
    """One event for each (time, cpu), numbered in that order."""
    recording = Recording.of_tracepoints(COUNTER)
    for number, (when, cpu) in enumerate(samples):
        recording.trace(0, struct.pack("<I", number), when, cpu)
        if round_every and number % round_every == 0:
            recording.round()
    recording.save(path)
    return [(when, cpu, number) for number, (when, cpu) in enumerate(samples)]


def convert(*flags, **options):
    return perfreel("convert", "-i", "in.data", "-o", "out.ctf", *flags, **options)


def packets(stream):
    """Each packet's CPU and size."""
    data, at = stream.read_bytes(), 0
    while at < len(data):
        bits, cpu = struct.unpack_from("<Q8xI", data, at + 48)
        yield cpu, bits // 8
        at += bits // 8


def settings(directory):
    text = (Path(directory) / "metadata").read_text()
    blocks = re.findall(r"^(?:env|clock) \{.*?^\};", text, re.M | re.S)
    return [line for block in blocks for line in block.splitlines() if "uuid" not in line]


@pytest.mark.parametrize("record_flags, flags", [
    (["-e", TRACEPOINTS], []),
    (["-e", TRACEPOINTS, "-g", "-k", "monotonic"], ["--all", "--tod"]),
    (["-e", "cpu-clock:u", "-F", "10000", "-d", "-W", "--call-graph", "dwarf,64"], ["--all"]),
    (["-e", "{cpu-clock,page-faults}:S", "-F", "10000", "--no-inherit"], []),
], ids=["tracepoints", "all-tod", "no-cpu", "group"])
def test_every_event_and_field_equals_perfs(record_flags, flags):
    need_root()
    Path("empty").touch()
    refusal = run(peer("perf"), "data", "convert", "-i", "empty", "--to-ctf", "none", status=None)
    need(not re.search("not compiled in|unknown option", refusal.stderr), "this perf has no CTF")
    # perf's CTF writer fails partway through the odd recording, which leaves nothing to compare.
    for _ in range(3):
        perf_record("in.data", *record_flags, "--", "sh", "-c", "trap : USR1; sleep 0.01; "
                    "kill -USR1 $$; i=0; while [ $i -lt 9999 ]; do i=$((i+1)); done")
        shutil.rmtree("perf.ctf", ignore_errors=True)
        perfs = run(peer("perf"), "data", "convert", "-i", "in.data", "--to-ctf", "perf.ctf",
                    *flags, status=None)
        if "flush failed" not in perfs.stderr:
            break
    assert perfs.returncode == 0, perfs.stderr
    perfreel("data", "convert", "-i", "in.data", "--to-ctf", "out.ctf", *flags)
    for reader in READERS:
        ours = sorted(events("out.ctf", reader))
        assert len(ours) > 20
        assert ours == sorted(events("perf.ctf", reader))
    assert settings("out.ctf") == settings("perf.ctf")


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("order", "<>")
def test_every_kind_of_field_and_any_name(order, reader):
    fields = [
        ("s8 event", 1, 1), ("u8 _event", 1, 0), ("short 2nd", 2, 1), ("void * perf_ip", 4, 0),
        ("u64 wide[3]", 24, 0), ("u8 address[4]", 4, 0), ("char name[4]", 4, 0),
        ("__data_loc s16[] _list", 4, 1), ("__rel_loc char[] near", 4, 0), ("u32 rest[]", 0, 0),
    ]
    recording = Recording.of_tracepoints([('a"\\', format_text("b", 1, fields, '""'))], order, 4)
    raw = struct.pack(order + "bBhI3Q4B4s2I2h4sI", -1, 2, -3, 4, 5, 6, 1 << 40, 127, 0, 0, 1,
                      b"\t\xff\xc3\xa9", 4 << 16 | 56, 4 << 16 | 4, -7, 8, b"rel", 9)
    recording.trace(0, raw, time=1)
    recording.save("in.data")
    convert()
    (line,) = events("out.ctf", reader)
    assert 'a"\\:b: ' in line
    assert re.sub(r"\[\d\] = ", "", line.split("common_pid = 1, ")[1]).startswith(
        "event = -1, event_dupl_1 = 2, 2nd = -3, perf_ip_dupl_1 = 0x4, "
        "wide = [ 5, 6, 1099511627776 ], address = [ 127, 0, 0, 1 ], "
        'name = "\\\\x09\\\\xffé", list_len = 2, list = [ -7, 8 ], near = "rel", rest_len = ')


def test_hostile_thread_names_stay_distinct():
    need_recording()
    perf_record("in.data", "-e", "cpu-clock:u", workload("names"))
    convert("--all")
    for reader in READERS:
        text = babeltrace("out.ctf", reader).stdout
        names = set(re.findall(r'perf_comm: .* comm = (".*") }', text))
        assert len(names - {'"names"', '"perf-exec"'}) == 7


@pytest.mark.threaded
def test_each_cpu_has_one_stream_and_packets_are_bounded():
    expected = counter_recording([(1 + i, i % 300) for i in range(6000)])
    convert("--packet-size", "500")
    assert counted("out.ctf") == expected
    streams = [list(packets(path)) for path in Path("out.ctf").glob("perf_stream_*")]
    assert sorted(cpu for stream in streams for cpu in {cpu for cpu, _ in stream}) == [*range(300)]
    assert 400 < max(size for stream in streams for _, size in stream) <= 500


def test_events_later_than_their_round_keep_their_times():
    generator = random.Random(1)
    samples = [(generator.randrange(1, 10**9), generator.randrange(3)) for _ in range(40000)]
    expected = counter_recording(samples, round_every=10)
    convert("--max-memory", min_memory())
    assert sorted(counted("out.ctf")) == sorted(expected)


def test_the_totals_of_perfs_off_cpu_come_at_the_end_and_not_in_584_years():
    sentinel_time = 2**64 - 2**32
    counter_recording([(1, 0), (10**9, 0), (sentinel_time, 0)])
    convert()
    assert [line.split()[0] for line in events("out.ctf")][1:] == ["[1.000000000]"] * 2
    assert "3 in 1.000 s" in perfreel("info", "-i", "in.data").stdout
    assert f"{sentinel_time // 10**9}." in perfreel("script", "-i", "in.data").stdout


def test_several_inputs_and_filters():
    first = counter_recording([(10 * i + 1, i % 2) for i in range(100)])
    second = counter_recording([(10 * i + 2, i % 2) for i in range(100)], "other.data")
    convert("-i", "other.data", "--cpu", "1", "--time", "0.000000500,")
    assert counted("out.ctf") == sorted(e for e in first + second if e[1] == 1 and e[0] >= 500)


@pytest.mark.parametrize("reader", READERS)
def test_lost_events_are_discarded_events_once(reader):
    recording = Recording.of_tracepoints(COUNTER)
    recording.lost(3, time=5, cpu=1)
    recording.trace(0, bytes(4), time=10, cpu=1)
    recording.lost(40, time=20, cpu=1)
    recording.trace(0, bytes(4), time=30, cpu=1)
    recording.lost_total(543)
    recording.save("in.data")
    convert()
    warnings = babeltrace("out.ctf", reader).stderr
    assert re.findall(r"discarded (\d+) events", warnings) == ["3", "40", "500"]


def min_memory():
    refusal = perfreel("convert", "-o", "out.ctf", "--max-memory", "1M", status=2).stderr
    return re.search(r"--max-memory (\d+M)", refusal)[1]


def test_too_small_a_packet_size_is_refused_with_the_minimum():
    expected = counter_recording([(1, 0), (2, 0)])
    refusal = convert("--packet-size", "0", status=2).stderr
    least = int(re.search(r"--packet-size (\d+)", refusal)[1])
    convert("--packet-size", least - 1, status=2)
    assert os.listdir() == ["in.data"]
    convert("--packet-size", least)
    assert counted("out.ctf") == expected


def wide_recording(size):
    fields = [(f"u8 data[{size}]", size, 0)]
    return Recording.of_tracepoints([("test", format_text("wide", 1, fields, '""'))])


def check_min_memory(recording, samples):
    recording.save("in.data")
    limit = min_memory()
    result = run(peer("time"), "-f%M", PERFREEL, "convert", "-i", "in.data", "-o", "out.ctf",
                 "--max-memory", limit)
    assert f" {samples} samples" in result.stderr and "truncated" not in result.stderr
    assert int(result.stderr.split()[-1]) <= int(limit[:-1]) * 1024


@pytest.mark.unsanitized
@pytest.mark.parametrize("with_rounds", [False, True], ids=["no-rounds", "false-rounds"])
def test_the_minimum_memory_suffices_for_a_large_input_in_reverse(with_rounds):
    recording = wide_recording(300)
    for number in range(150000):
        recording.trace(0, bytes(300), 10**6 - number, cpu=number % 64, pid=number)
        if with_rounds and number % 100 == 0:
            recording.round()
    check_min_memory(recording, 150000)


@pytest.mark.unsanitized
def test_the_minimum_memory_suffices_for_arrays_that_the_samples_lack():
    recording = wide_recording(8000)
    for number in range(1500):
        recording.trace(0, b"", 1 + number)
    check_min_memory(recording, 1500)


@pytest.mark.unsanitized
def test_the_minimum_memory_suffices_with_long_aux_payloads():
    recording = Recording.of_tracepoints(COUNTER)
    for number, size in enumerate([40 << 20, 8, 1 << 20, 0]):
        recording.add(Record.AUXTRACE, recording.encoder.pack("Q32x", size))
        recording.records.append(bytes(size))
        recording.trace(0, bytes(4), 1 + number)
    check_min_memory(recording, 4)


def test_force_replaces_a_trace_and_nothing_else():
    counter_recording([(1, 0), (2, 1)])
    convert()
    expected = counter_recording([(3, 0)])
    assert "--force" in convert(status=1).stderr
    convert("--force")
    assert "working directory" in perfreel("convert", "-f", "--to", "ctf", "-i", "../in.data",
                                           "-o", ".", cwd="out.ctf", status=1).stderr
    assert counted("out.ctf") == expected
    Path("out.ctf/notes.txt").write_text("mine")
    assert "notes.txt" in convert("--force", status=1).stderr
    assert sorted(os.listdir()) == ["in.data", "out.ctf"]
    assert sorted(os.listdir("out.ctf")) == ["metadata", "notes.txt", "perf_stream_0"]


def test_a_failed_write_leaves_the_old_trace():
    expected = counter_recording([(1, 0)])
    convert()
    counter_recording([(1 + i, 0) for i in range(5000)])
    result = convert("--force", status=1, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (50000, 50000)))
    assert "cannot write" in result.stderr
    assert counted("out.ctf") == expected
    assert sorted(os.listdir()) == ["in.data", "out.ctf"]


def test_an_interrupt_leaves_nothing():
    counter_recording([(1 + i, 0) for i in range(40000)], round_every=100)
    with subprocess.Popen([PERFREEL, "convert", "-i", "-", "-o", "out.ctf"],
                          stdin=subprocess.PIPE) as child:
        child.stdin.write(Path("in.data").read_bytes())
        child.stdin.flush()
        deadline = time.monotonic() + 60
        while not list(Path().glob(".perfreel-*/*")) and time.monotonic() < deadline:
            time.sleep(0.01)
        child.send_signal(signal.SIGTERM)
        assert child.wait(60) == -signal.SIGTERM
    assert os.listdir() == ["in.data"]


def test_time_of_day_needs_the_recordings_clock():
    counter_recording([(1, 0)])
    assert "-k" in convert("--tod", status=1).stderr
