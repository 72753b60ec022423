"""Symbolizing JIT code, from perf-PID.map and jitdump."""

import errno
import os
import random
import re
from pathlib import Path

import pytest

from jitdump import CODE, CODE_DEBUG_INFO, PID, JitDump
from perfdata import Recording
from script_output import leaves, stacks
from support import PERFREEL, WORKLOADS, need_recording, need_root, peer, perfreel, run, workload

pytestmark = pytest.mark.threaded

RECORD = ["record", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "1000", "-m", "512"]
# The symfs keeps a made-up map out of the real /tmp.
MAP, UNDER_ROOT = Path(f"tmp/perf-{PID}.map"), ["--symfs", "."]


def with_code(path="//anon", monotonic=True):
    recording = Recording(arch="x86_64", monotonic=monotonic, pid=PID, now=1)
    recording.mmap2(path, CODE, 1 << 30, CODE)
    return recording


def sampled(recording, *samples):
    """Each sample is given as (time, offset into the JIT code)."""
    for time, offset in samples:
        recording.sample(CODE + offset, time=time)
    return recording.save()


@pytest.mark.parametrize("mapping", ["//anon", "/memfd:doublemapper (deleted)", "[anon:v8]"])
def test_a_perf_map_is_read_as_runtimes_write_it(mapping):
    MAP.parent.mkdir()
    MAP.write_text(f"\ufeff{CODE:x} 100 replaced\n"
                   f"0x{CODE + 0x100:016x} 0x0000000000000020 long Hot.churn(long, int)\r\n"
                   "\nnot an entry\n"
                   f"{CODE + 0x10:X}\t10\tJS:*new [x] /a b.js:1:2\n"
                   f"{CODE + 0x200:x} 10 last")
    path = sampled(with_code(mapping), *((10, at) for at in (0, 0x10, 0x20, 0x11f, 0x120, 0x200)))
    assert leaves(path, *UNDER_ROOT) == [
        "replaced", "JS:*new [x] /a b.js:1:2", "replaced", "long Hot.churn(long, int)", "[unknown]",
        "last"]


@pytest.mark.parametrize("order", "<>")
def test_a_reused_address_is_symbolized_by_time_also_in_a_portable_recording(order):
    recording, dump = with_code(), JitDump(order)
    dump.load(100, 0, 0x100, "first", index=1)
    dump.add(CODE_DEBUG_INFO, 150, bytes(24))
    dump.load(200, 0x40, 0x20, "second", index=2)
    dump.move(300, 0x40, 0x400, 0x20, index=2)
    dump.load(400, 0, 0x80, "third", index=3)
    dump.parts.append(b"\0\0\0\0\xff")
    file = dump.save(recording)
    sampled(recording, (50, 0x40), (150, 0x40), (250, 0x40), (260, 0x400), (350, 0x400))
    recording.mmap2("//anon", CODE, 0x1000, CODE, time=390)
    path = sampled(recording, (450, 0x40), (460, 0x400))
    expected = ["[unknown]", "first", "second", "[unknown]", "second", "third", "second"]
    assert leaves(path) == expected

    perfreel("inject", "--jit", "-i", path, "-o", "portable.data")
    file.unlink()
    assert leaves("portable.data") == expected
    assert f"{file} is missing" in perfreel("script", "-i", path).stderr


def test_a_recording_on_another_clock_is_aligned_with_the_jitdump():
    recording, dump = with_code(monotonic=False), JitDump(created=9000)
    dump.load(9100, 0, 16, "first")
    dump.load(9200, 0, 16, "second")
    dump.save(recording, time=1000)
    assert leaves(sampled(recording, (1150, 0), (1250, 0))) == ["first", "second"]


def test_overlapping_loads_agree_with_a_plain_search():
    recording, dump, generator = with_code(), JitDump(), random.Random(7)
    loads = [(time, generator.randrange(4000), generator.choice([1, 16, 300]))
             for time in range(10, 3000, 10)]
    for time, offset, size in loads:
        dump.load(time, offset, size, f"f{time}")
    dump.save(recording)
    samples = [(time, generator.randrange(4400)) for time in range(5, 3000, 2)]
    assert leaves(sampled(recording, *samples)) == [
        next((f"f{time}" for time, offset, size in reversed(loads)
              if time <= now and offset <= at < offset + size), "[unknown]") for now, at in samples]


@pytest.mark.unsanitized
def test_200000_functions_make_no_files():
    recording, dump = with_code(), JitDump()
    for number in range(200000):
        dump.load(10 + number, number % 1000 * 16, 16, f"f{number}")
    dump.save(recording)
    numbers = range(0, 200000, 97)
    path = sampled(recording, *((10 + number, number % 1000 * 16) for number in numbers))
    perfreel("inject", "--jit", "-i", path, "-o", "portable.data")
    assert leaves("portable.data") == [f"f{number}" for number in numbers]
    assert len(os.listdir()) == 3


@pytest.fixture
def remove_perf_maps():
    """Removes the maps that the recorded processes left in /tmp."""
    need_recording()
    yield
    if not os.path.exists("perf.data"):
        return
    for pid in set(perfreel("script", "-i", "perf.data", "-F", "pid", "-G").stdout.split()):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def assert_churns(path, pattern):
    found = [stack for stack in stacks(path, "--no-inline") if re.search(pattern, stack[-1])]
    assert len(found) >= 20
    return found


@pytest.mark.parametrize("flag, call_graph", [("--perf-basic-prof", "fp"),
                                              ("--perf-prof", "dwarf,16384")])
def test_node(remove_perf_maps, flag, call_graph):
    perfreel(*RECORD, "-N", "--call-graph", call_graph, peer("node"), flag, WORKLOADS / "hot.js")
    found = assert_churns("perf.data", r"\*(churn|drive)")
    assert sum("node::Start" in stack for stack in found) >= 0.9 * len(found)


@pytest.mark.unsanitized
def test_java(remove_perf_maps):
    run(peer("javac"), "-d", ".", WORKLOADS / "Hot.java")
    perfreel(*RECORD, "-N", "--call-graph", "dwarf", peer("java"), "-XX:+PreserveFramePointer",
             "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-cp", ".", "Hot")
    found = assert_churns("perf.data", r"Hot\.(churn|main)")
    assert sum("JavaMain" in stack for stack in found) >= 0.9 * len(found)


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_jit_symbols_outlive_a_container(flag):
    need_root()
    perfreel(*RECORD, "-g", "unshare", "--pid", "--fork", "--mount", "sh", "-c",
             f'mount -t tmpfs none /tmp && cd /tmp && exec "$0" {flag} -', peer("node"),
             input=(WORKLOADS / "hot.js").read_text())
    assert_churns("perf.data", r"\*(churn|drive)")


@pytest.mark.parametrize("flag, error", [("--perf-basic-prof", errno.ENOSYS),
                                         ("--perf-prof", errno.EPERM)])
def test_a_containers_jit_symbols_need_no_openat2(flag, error):
    need_root()
    run(workload("no-openat2"), error, PERFREEL, *RECORD, "-g", "unshare", "--pid", "--fork",
        "--mount", "sh", "-c",
        f'mount -t tmpfs none /tmp && cd /tmp && exec "$0" {flag} -', peer("node"),
        input=(WORKLOADS / "hot.js").read_text())
    assert_churns("perf.data", r"\*(churn|drive)")
