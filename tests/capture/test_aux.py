"""AUX area tracing, with a mock in place of the kernel's half of the PMU."""

import contextlib
import os
import random
import re
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from perf_abi import Feature, Record
from support import PERFREEL, need_recording, peer, perfreel, run, workload

PMUS = {
    "intel_pt": {
        "format/pt": "config:0", "format/cyc": "config:1", "format/mtc": "config:9",
        "format/tsc": "config:10", "format/noretcomp": "config:11", "format/branch": "config:13",
        "format/mtc_period": "config:14-17", "format/psb_period": "config:24-27",
        "caps/mtc": "1", "caps/mtc_periods": "249", "caps/psb_cyc": "1", "caps/psb_periods": "3f",
        "max_nonturbo_ratio": "12",
    },
    "intel_bts": {},
    "arm_spe_0": {"format/ts_enable": "config:0", "caps/min_interval": "1024"},
}
AREA = 65536


@pytest.fixture(autouse=True)
def machine(in_own_directory, monkeypatch):
    need_recording()
    for name, files in PMUS.items():
        for file, text in {"type": "6", **files}.items():
            path = Path("sys/bus/event_source/devices", name, file)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
    monkeypatch.setenv("SYSFS_PATH", os.path.abspath("sys"))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


class Recorder(subprocess.Popen):
    def feed(self, *pieces):
        with open("pieces", "ab") as file:
            file.writelines(struct.pack("=I", len(piece)) + piece for piece in pieces)
        wait_until(lambda: os.path.getsize("fed") == os.path.getsize("pieces"))

    def command(self, line):
        self.stdin.write(line.encode() + b"\n")
        self.stdin.flush()
        assert self.stdout.read(5) == b"ack\n\0"

    def switch(self):
        before = len(series())
        self.send_signal(signal.SIGUSR2)
        wait_until(lambda: len(series()) > before)


@contextlib.contextmanager
def recording(*flags, event="intel_pt//u"):
    environment = {
        **os.environ,
        "LD_PRELOAD": str(workload("mock-tracer", "-shared", "-fPIC", "-ldl")),
        "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
    }
    command = [PERFREEL, "record", "-o", "out", "-N", "-e", event, "-m", ",64K", "--control",
               "fd:0,1", *flags, "--", "sleep", "100"]
    with open("messages", "w") as stderr, Recorder(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=stderr) as recorder:
        try:
            recorder.command("ping")
            wait_until(Path("fed").exists)
            yield recorder
        finally:
            recorder.terminate()
    assert recorder.returncode == 0, Path("messages").read_text()


def series():
    return sorted(Path().glob("out.2*"))


def traces(path):
    """Each AUXTRACE payload, found through the file's AUXTRACE index."""
    data = Path(path).read_bytes()
    start, size = struct.unpack_from("=QQ", data, 40)
    (features,) = struct.unpack_from("=Q", data, 72)
    assert features >> Feature.AUXTRACE & 1
    earlier_features = bin(features % (1 << Feature.AUXTRACE)).count("1")
    (index,) = struct.unpack_from("=Q", data, start + size + 16 * earlier_features)
    found = []
    for entry in range(struct.unpack_from("=Q", data, index)[0]):
        at, header_size = struct.unpack_from("=QQ", data, index + 8 + 16 * entry)
        kind, length = struct.unpack_from("=I4xQ", data, at)
        assert kind == Record.AUXTRACE
        found.append(data[at + header_size:at + header_size + length])
    return found


def dump(path, program="perf-new"):
    return run(peer(program), "report", "-D", "-i", path).stdout


def noise(size, seed):
    return random.Random(seed).randbytes(size)


@pytest.mark.parametrize("flags", [[], ["-z", "-e", "cpu-clock:u", "-g"]], ids=["plain", "mixed"])
def test_full_tracing_keeps_every_byte_through_wraps_and_stops(flags):
    pieces = [noise(8 * (500 + 37 * i), i) for i in range(40)]
    with recording(*flags) as recorder:
        recorder.feed(*pieces)
    assert b"".join(traces("out")) == b"".join(pieces)
    assert re.search(r"trace has \d+ gaps.*-m ,SIZE", Path("messages").read_text())
    assert dump("out").count("PERF_RECORD_AUXTRACE size") == len(traces("out")) > 4


def test_each_rotated_file_has_a_part_of_the_trace_and_its_description():
    pieces = [noise(16000, i) for i in range(16)]
    with recording("-z", "--switch-output=80K") as recorder:
        recorder.feed(*pieces)
    assert len(series()) >= 2
    assert b"".join(trace for path in series() for trace in traces(path)) == b"".join(pieces)
    for path in series():
        assert dump(path).count("PERF_RECORD_AUXTRACE_INFO type: 1") == 1


def test_one_signal_puts_a_snapshot_in_the_file_that_it_ends():
    small, large, last = noise(1000, 1), noise(3 * AREA + 800, 2), noise(2000, 3)
    with recording("-Se", "--switch-output") as recorder:
        for piece in (small, large):
            recorder.feed(piece)
            recorder.switch()
        recorder.feed(last)
    assert [traces(path) for path in series()] == [[small], [large[-AREA:]], [last]]
    for path in series():
        assert re.search(r"Snapshot mode +1", dump(path))


def test_a_snapshot_has_a_size_and_is_taken_only_on_request():
    piece = noise(AREA, 1)
    with recording("-S4K") as recorder:
        recorder.feed(piece)
        recorder.command("snapshot")
        recorder.feed(noise(800, 2))
    assert traces("out") == [piece[-4096:]]


def test_a_snapshot_leaves_a_disabled_event_disabled():
    with recording("-Se") as recorder:
        recorder.command("disable")
        recorder.command("snapshot")
        Path("pieces").write_bytes(struct.pack("=I", 8) + noise(8, 1))
        time.sleep(0.05)
    assert traces("out") == []


def test_a_flight_recorders_dump_has_the_snapshot():
    piece = noise(8000, 1)
    with recording("-S", "--keep-last", "1m") as recorder:
        recorder.feed(piece)
        recorder.switch()
    assert traces(series()[0]) == [piece]


@pytest.mark.unsanitized
@pytest.mark.parametrize("program", ["perf", "perf-new"])
@pytest.mark.parametrize("event, attr, described, piece, decoded", [
    ("intel_pt//u",
     r"config: 0x300e601, .*: 1, sample_type: IP\|TID\|TIME\|CPU\|IDENTIFIER,.*context_switch: 1",
     r"type: 1\s+PMU Type +6\s+Time Shift +31\s+Time Mul\w+ +1789569706.*TSC bit +0x400\s+"
     r"NoRETComp bit +0x800\s+Have sched_switch +2.*MTC freq bits +0x3c000.*ratio +12",
     b"\x02\x82" * 8, "PSB"),
    ("intel_pt/tsc=0,mtc_period=9/u", r"config: 0x3026201,", "type: 1", b"\x02\x23", "PSBEND"),
    ("intel_bts//u", r"disabled: 1, exclude_kernel", r"type: 2\s+PMU Type +6.*Snapshot mode +0",
     struct.pack("=3Q", 0x1234, 0x5678, 0) * 2, "1234 -> 5678"),
    ("arm_spe//u", r"config: 0x1, .*: 1024, .*DATA_SRC", r"type: 4\s+.*PMU Type +:? *6",
     struct.pack("<BQ2BBQ", 0xB0, 0x1234, 0x49, 0, 0x71, 99), "PC 0x1234"),
], ids=["pt", "pt-terms", "bts", "spe"])
def test_perf_understands_each_tracer(program, event, attr, described, piece, decoded):
    with recording(event=event) as recorder:
        recorder.feed(piece)
    assert re.search(attr, run(peer(program), "evlist", "-v", "-i", "out").stdout)
    text = dump("out", program)
    assert re.search("PERF_RECORD_AUXTRACE_INFO " + described, text, re.S)
    addresses = run(peer(program), "script", "-i", "out", "--itrace=bM", "-F", "ip").stdout.split()
    assert addresses == ([] if event.startswith("intel_pt") else ["1234"])
    assert decoded in text and "PERF_RECORD_TIME_CONV" in text and "PERF_RECORD_ID_INDEX" in text


@pytest.mark.parametrize("flags, words", [
    ("-e intel_pt// --keep-last 1s", "--keep-last\n  hint: add -S"),
    ("-e intel_pt// -k monotonic", "-k"),
    ("-e intel_pt// -e intel_bts//", "together"),
    ("-e intel_bts// -C 0", "threads, not CPUs"),
    ("-e intel_pt// -S1M -m ,64K", "larger than the AUX area"),
    ("-e cpu-clock -S", "no event uses an AUX area"),
    ("-e cpu-clock -m 8,8", "no event uses an AUX area"),
])
def test_unsupported_combinations_are_refused_with_the_reason(flags, words):
    assert words in perfreel("record", "-o", "out", *flags.split(), "true", status=2).stderr


def packets(text):
    """For each AUXTRACE record, its packets' offsets and perf's decoding of them."""
    parts = text.split("Intel Processor Trace data")[1:]
    line = re.compile(r"^\.  ([0-9a-f]{8}): +(?:[0-9a-f]{2} )+ *(.*)", re.M)
    return [line.findall(part) for part in parts]


def addresses_in(path, flag):
    return set(run(peer("perf-new"), "script", "-i", path, flag, "-F", "ip").stdout.split())


@pytest.mark.corpus
def test_a_real_intel_pt_trace_comes_through_packet_for_packet():
    source = Path(os.environ["PERFREEL_CORPUS"], "quipper-intel-pt-4.14.data")
    theirs = packets(dump(source))
    with recording("-z") as recorder:
        # The hardware's head rests between packets, and perf decodes each record by itself.
        for trace, listing in zip(traces(source), theirs, strict=True):
            cuts = [int(offset, 16) for offset, _ in listing[::997]] + [len(trace)]
            recorder.feed(*(trace[start:end] for start, end in zip(cuts, cuts[1:])))
    ours = packets(dump("out"))
    ours, theirs = ([name for listing in side for _, name in listing if name != "PAD"]
                    for side in (ours, theirs))
    assert len(traces("out")) > 2 and len(ours) > 50000
    assert ours == theirs
    # With no binaries, perf can still decode the addresses that the packets contain.
    traced = addresses_in(source, "--itrace=qi") - addresses_in(source, "--no-itrace")
    assert len(traced) > 100 and addresses_in("out", "--itrace=qi") >= traced
