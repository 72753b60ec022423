"""Views, exports and rewrites when writes, allocations and thread starts go wrong."""

import errno
import itertools
import os
import re
import resource
import shutil
import struct
from pathlib import Path

import pytest

from perfdata import Recording
from recording import with_fault
from scenes import shop
from schedule import Schedule
from support import perfreel
from totals import folded_totals
from tracing_data import format_text

pytestmark = pytest.mark.unsanitized

COMMANDS = {
    "ctf": ["convert", "--to", "ctf", "--all", "--force"],
    "json": ["convert", "--to", "json"],
    "pprof": ["convert", "--to", "pprof"],
    "firefox": ["convert", "--to", "firefox"],
    "folded": ["convert", "--to", "folded"],
    "html": ["convert", "--to", "html"],
    "perfetto": ["convert", "--to", "perfetto"],
    "repair": ["repair"],
    "inject": ["inject"],
    "inject-z": ["inject", "-z"],
}
each_command = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


def make_input(samples, cpus=2):
    fields = [("u32 number", 4, 0), ("char name[4]", 4, 0)]
    printed = '"%s", __print_flags(REC->number, "|", { 1, "A" })'
    recording = Recording.of_tracepoints([("test", format_text("e", 1, fields, printed))])
    for number in range(samples):
        recording.trace(0, struct.pack("<I4s", number, b"abc"), 1 + number, cpu=number % cpus)
    recording.save("in.data")
    os.mkdir("to")


def attempt(command, fault=None, **options):
    environment = with_fault(fault) if fault else None
    return perfreel(*command, "-i", "in.data", "-o", "to/out", env=environment, status=None,
                    **options)


def contents():
    """The contents of the output's directory, without the UUIDs, which differ on each run."""
    files = {str(path): path.read_bytes() for path in Path("to").rglob("*") if path.is_file()}
    metadata = files.get("to/out/metadata", b"")
    for text in re.findall(rb'uuid = "(.*)"', metadata):
        uuid = bytes.fromhex(text.decode().replace("-", ""))
        files = {name: data.replace(text, b"").replace(uuid, b"") for name, data in files.items()}
    return os.listdir("to"), files


def with_each_call_failing(command, call, effect=""):
    """Injects the fault into each call in turn. The output must be complete or absent."""
    assert attempt(command).returncode == 0
    whole = contents()
    for number in itertools.count(1):
        shutil.rmtree("to")
        os.mkdir("to")
        result = attempt(command, f"{call} {number} {effect}")
        if not os.path.exists("fault.log"):
            return
        assert result.returncode in (0, 1), (number, result.stderr)
        expected = whole if result.returncode == 0 else ([], {})
        assert contents() == expected, (number, result.stderr)
        yield result


@each_command
@pytest.mark.parametrize("effect", ["short", errno.EINTR])
def test_short_and_interrupted_writes_lose_nothing(command, effect):
    make_input(3000)
    assert {result.returncode for result in with_each_call_failing(command, "write", effect)} == {0}


@each_command
@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EIO], ids=errno.errorcode.get)
def test_a_failed_write_is_reported_and_leaves_no_output(command, number):
    make_input(3000)
    results = list(with_each_call_failing(command, "write", number))
    assert results
    for result in results:
        assert result.returncode == 1 and os.strerror(number) in result.stderr


@each_command
@pytest.mark.parametrize("call", ["allocate", "thread"])
def test_a_failed_allocation_or_thread_is_an_error_or_harmless(command, call):
    make_input(10)
    workers = ["--workers", "2"] * (command[0] == "convert")
    results = list(with_each_call_failing(command + workers, call))
    assert results or call == "thread" and command in (["inject"], ["repair"])
    for result in results:
        is_reported = re.search("out of memory|[Aa]llocat|cannot start a thread", result.stderr)
        assert result.returncode == 0 or is_reported, result.stderr


def test_a_failed_write_within_a_large_firefox_track_is_reported():
    make_input(40_000)
    results = list(with_each_call_failing(COMMANDS["firefox"], "write", errno.ENOSPC))
    assert len(results) > 2
    assert all(os.strerror(errno.ENOSPC) in result.stderr for result in results)


@pytest.mark.parametrize("command", [
    "script -i in.data", "report -i in.data", "report -i shop -i shop", "diff shop shop",
    "sched latency -i sched", "sched timehist -S -w -i sched"])
@pytest.mark.parametrize("fault", ["allocate {}", "thread {}", f"write {{}} {errno.ENOSPC}",
                                   "write {} short"])
def test_a_view_is_whole_or_says_that_it_failed(command, fault):
    make_input(10)
    shop("shop")
    it = Schedule({1: "client"})
    it.wake(0, 1)
    it.switch(5, 1)
    it.switch(9, 0)
    it.save("sched")
    words = [*command.split(), "--workers=2"]
    whole = perfreel(*words).stdout
    for number in itertools.count(1):
        result = perfreel(*words, env=with_fault(fault.format(number)), status=None)
        if not os.path.exists("fault.log"):
            break
        if result.returncode == 0:
            assert result.stdout == whole, number
        else:
            assert result.returncode in (1, 2) and "short" not in fault, (number, result.stderr)
            assert re.search("memory|[Aa]llocat|start a thread|No space", result.stderr), number
    assert number > 1


@pytest.mark.parametrize("call", ["allocate", "thread"])
def test_push_leaves_a_whole_summary_or_none_and_can_be_repeated(call):
    shop("shop")
    right = folded_totals("-i", "shop", "--event", "cpu-clock")
    for number in itertools.count(1):
        shutil.rmtree("out", ignore_errors=True)
        result = perfreel("push", "--to", "out", "shop", env=with_fault(f"{call} {number}"),
                          status=None)
        assert result.returncode in (0, 1, 2), (number, result.stderr)
        if result.returncode == 0 or list(Path("out").glob("*/*.pb.gz")):
            assert folded_totals("-i", "out", "--event", "cpu") == right, number
        if not os.path.exists("fault.log"):
            break
    assert number > 1


def test_256_cpus_need_no_more_fds_than_two():
    make_input(1000, cpus=256)
    result = attempt(COMMANDS["ctf"],
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (12, 12)))
    assert result.returncode == 0, result.stderr
    assert len(os.listdir("to/out")) == 256 + 1
