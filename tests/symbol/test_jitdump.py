"""A jitdump's line and unwinding records, and JIT files that change while they are in use."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from jitdump import CODE, PID, JitDump
from perfdata import Recording
from recording import record, running, series, wait_until
from script_output import leaves, stacks
from support import PERFREEL, need, need_recording, need_root, perfreel, workload

pytestmark = pytest.mark.threaded


def with_code(*binaries, pid=PID):
    recording = Recording(arch="x86_64", monotonic=True, pid=pid, now=1)
    recording.mmap2("//anon", CODE, 1 << 30, CODE)
    for number, path in enumerate(binaries, 1):
        recording.mmap2(path, number << 20, 0x1000)
    return recording


def source_lines(path):
    return re.findall(r"\b[\w.]+\.(?:js|src):\d+",
                      perfreel("script", "-i", path, "-F", "ip,sym,srcline").stdout)


@pytest.mark.parametrize("order, bias", [("<", 0), (">", 0), ("<", 0x40), ("<", 0x80)])
def test_lines_follow_their_function_also_in_a_portable_recording(order, bias):
    recording, dump = with_code(), JitDump(order)
    dump.lines(0, [(0, 1, b"a.js"), (0x10, 2, b"\xff"), (0x90, 3, b"b.js")], bias)
    dump.load(100, 0, 0x100, "first", index=1)
    dump.move(200, 0, 0x400, 0x100, index=1)
    dump.lines(0, [(0x20, 8, b"c.js"), (0x8, 7, b"c.js")], bias)
    dump.load(300, 0, 0x100, "second", index=2)
    dump.lines(0x800, [(0, 9, b"elsewhere.js")], bias)
    dump.load(400, 0, 0x100, "third", index=3)
    file = dump.save(recording)
    for time, offset in ((150, 0xf), (151, 0x10), (152, 0x90), (250, 0x410), (350, 0x10),
                         (351, 0x90), (450, 0x10)):
        recording.sample(CODE + offset, time=time)
    expected = ["a.js:1", "a.js:2", "b.js:3", "a.js:2", "c.js:7", "c.js:8"]
    assert source_lines(recording.save()) == expected

    perfreel("inject", "--symbols", "-i", "perf.data", "-o", "portable.data")
    file.unlink()
    assert source_lines("portable.data") == expected


def frameless_jit():
    need(os.uname().machine == "x86_64", "needs an x86-64 machine")
    need_recording()
    return workload("frameless-jit", "-fomit-frame-pointer")


def in_leaf(path="perf.data"):
    return [stack for stack in stacks(path) if stack[-1] == "leaf"]


def assert_unwound(found):
    assert {(stack[0], *stack[-4:]) for stack in found} == {
        ("_start", "main", "run", f"jitted_{number}", "leaf") for number in (1, 2, 3)}


@pytest.mark.parametrize("clock", [[], ["-k", "mono"]])
@pytest.mark.parametrize("mode", ["dwarf", "live"])
def test_unwinding_records_describe_code_with_no_frame_pointer(mode, clock):
    record("-e", "cpu-clock:u", "-F", 499, "--call-graph", mode, *clock, frameless_jit())
    assert_unwound(in_leaf())
    assert {"made.src:1", "made.src:2", "made.src:3"} <= set(source_lines("perf.data"))


def test_each_rotated_file_is_aligned_with_the_dump():
    record("-e", "cpu-clock:u", "-F", 999, "--call-graph", "dwarf", "--switch-output=256K",
           frameless_jit())
    found = [in_leaf(path) for path in series()]
    assert sum(map(bool, found)) >= 3
    assert_unwound(sum(found, []))
    mapped_at = {time for path in series() for time in re.findall(
        r"(\d+\.\d+): PERF_RECORD_MMAP2 .*/jit-\d+\.dump",
        perfreel("script", "-i", path, "--ns", "--show-mmap-events").stdout)}
    assert len(mapped_at) == 1


def test_live_unwinding_reads_a_containers_jitdump():
    need_root()
    Path("private").mkdir()
    record("-e", "cpu-clock:u", "-F", 499, "--call-graph", "live", "unshare", "--pid", "--fork",
           "--mount", "sh", "-c", 'mount -t tmpfs none private && cd private && exec "$0"',
           frameless_jit())
    assert_unwound(in_leaf())


@pytest.mark.parametrize("mode", ["dwarf", "live"])
def test_without_them_the_stack_ends_there_and_says_what_would_help(mode):
    record("-e", "cpu-clock:u", "-F", 499, "--call-graph", mode, frameless_jit(), "bare")
    assert {(stack[0], len(stack)) for stack in in_leaf()} == {("[truncated: no unwind data]", 3)}
    assert "unwinding records" in perfreel("report").stderr


@pytest.mark.parametrize("binaries, advice", [
    (["/jdk/lib/server/libjvm.so"], "-XX:+DumpPerfMapAtExit"),
    (["/bin/python3.11", "/jdk/lib/server/libjvm.so"], "jcmd PID Compiler.perfmap"),
    (["/bin/node"], "--perf-basic-prof"),
    (["/lib/libnode.so.108"], "--perf-basic-prof"),
    (["/dotnet/libcoreclr.so"], "DOTNET_PerfMapEnabled=1"),
    (["/bin/node_exporter"], "have its runtime write"),
])
def test_code_with_no_map_gets_one_warning_that_fits_its_runtime(binaries, advice):
    recording = with_code(*binaries)
    for offset in range(3):
        recording.sample(CODE + offset, time=10)
    (warning,) = perfreel("report", "--symfs", ".", "-i", recording.save()).stderr.splitlines()
    assert f"there is no /tmp/perf-{PID}.map" in warning and advice in warning

    Path("tmp").mkdir()
    Path(f"tmp/perf-{PID}.map").write_text(f"{CODE:x} 1 only_the_first\n")
    assert not perfreel("report", "--symfs", ".").stderr


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_a_file_that_grows_names_what_a_pipe_brings_later(kind):
    """The workload publishes each function only once the one before it has been printed."""
    need(os.uname().machine == "x86_64", "needs an x86-64 machine")
    need_recording()
    symfs = ["--symfs", "."] * (kind == "map")
    os.mkfifo("orders")
    with open("orders", "r+b", 0) as orders, open("printed", "w") as printed, \
            running(PERFREEL, "record", "-e", "cpu-clock:u", "-F", 499, "-g", "-o", "-",
                    workload("growing-jit"), kind, stdin=orders) as recorder, \
            running(PERFREEL, "script", "-i", "-", "-F", "ip,sym", *symfs, stdin=recorder.stdout,
                    stdout=printed, stderr=subprocess.DEVNULL) as script:
        for number, order in enumerate(b"aaar"):
            orders.write(bytes([order]))
            wait_until(lambda: f"grown_{number}" in Path("printed").read_text())
        orders.write(b"q")
        assert recorder.wait(60) == 0 and script.wait(60) == 0


def test_a_half_written_record_hides_nothing_before_it():
    recording, dump = with_code(), JitDump()
    dump.load(100, 0, 16, "whole")
    dump.lines(16, [(0, 1, b"a.js")])
    dump.load(100, 16, 16, "halved")
    recording.sample(CODE, time=200)
    file = dump.save(recording)
    whole, path = file.read_bytes(), recording.save()
    for missing in range(20, 130, 9):
        file.write_bytes(whole[:-missing])
        assert leaves(path) == ["whole"]
