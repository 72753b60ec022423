"""Text that a process has moved to anonymous pages keeps its names and its unwind data."""

import pytest

from folded import heaviest
from recording import perf_record, record, running
from support import need_recording, peer, run, workload

SAMPLING = ["-e", "cpu-clock:u", "-F", 2000]


def command(how, linker):
    """Moves the program's own text, or that of a library from this linker."""
    need_recording()
    peer(f"ld.{linker or 'bfd'}")
    library = linker and workload("move_text", "-DLIBRARY", "-shared", "-fPIC",
                                  f"-fuse-ld={linker}")
    return [workload("move_text", "-fomit-frame-pointer"), how, library or "program"]


def record_until_moved(mode, *words):
    """A library is checked in /proc, so its process has to outlast a slow recorder."""
    record(*SAMPLING, "--call-graph", mode, "--", workload("cpu_limit"), 1, *words, "forever",
           status=None)


@pytest.mark.parametrize("how, mode", [("mmap", "dwarf"), ("mmap", "live"), ("mremap", "live")])
def test_a_program_that_moves_its_text(how, mode):
    record(*SAMPLING, "--call-graph", mode, "--", *command(how, None))
    assert heaviest()[0] == "_start" and heaviest()[-3:] == ("main", "run", "hot")
    assert "hot" in run(peer("perf"), "script", "-F", "ip,sym", "-G").stdout.split()


def test_the_same_in_a_recording_of_perfs():
    perf_record("perf.data", *SAMPLING, "--", *command("mmap", None))
    assert heaviest() == ("hot",)


@pytest.mark.parametrize("how, linker, mode", [("all", "bfd", "dwarf"), ("mmap", "lld", "live")])
def test_a_library_whose_text_is_moved(how, linker, mode):
    record_until_moved(mode, *command(how, linker))
    assert heaviest()[-3:] == ("main", "run", "hot")


@pytest.mark.parametrize("how, linker", [("mremap", None), ("all", "bfd"), ("all", "lld")])
def test_text_that_was_moved_before_the_recording(how, linker):
    with running(*command(how, linker), "forever") as process:
        assert process.stdout.readline()
        record(*SAMPLING, "--call-graph", "live", "-p", process.pid, "--", "sleep", 0.3)
    assert heaviest()[-3:] == ("main", "run", "hot")


def test_code_where_a_library_was_does_not_get_its_names():
    record(*SAMPLING, "--", *command("unload", "bfd"))
    assert heaviest() == ("[JIT]",)
