"""A 32-bit process has a vdso of its own."""

import os

import pytest

from folded import folded
from recording import perf_record, record
from support import need, need_root, perfreel, workload

WHOLE = ("_start", "run", "ask", "__kernel_vsyscall")


@pytest.fixture
def both():
    """A command that runs 64-bit and 32-bit code, with a vdso each."""
    need_root()
    need(os.uname().machine == "x86_64", "needs an x86-64 machine")
    program = workload("vdso32", "-m32", "-nostdlib", "-static", "-fomit-frame-pointer")
    return ["sh", "-c", f"{program}; true"]


def user_stacks(*flags):
    """Without the kernel's frames."""
    found = folded("perf.data", "--comms", "vdso32", *flags)
    return {stack[:4] for stack in found if "__kernel_vsyscall" in stack or "[vdso]" in stack}


@pytest.mark.parametrize("flags", [["dwarf"], ["live"], ["dwarf", "-N"], ["dwarf", "-B"]])
def test_it_is_named_and_unwound(both, flags):
    record("-e", "cpu-clock", "-F", 2000, "--call-graph", *flags, "--", *both)
    assert user_stacks() == {WHOLE}


def test_it_is_listed_and_kept_beside_the_other(both):
    record("-e", "cpu-clock:u", "--", *both)
    ids = {name: digits for digits, name in map(str.split,
                                                perfreel("buildid-list").stdout.splitlines())}
    assert ids["[vdso]"] != ids["[vdso32]"] and ids["[vdso32]"] in perfreel("cache").stdout


def test_the_same_in_a_recording_of_perfs(both):
    perf_record("perf.data", "-e", "cpu-clock", "-F", 2000, "--call-graph", "dwarf", "--", *both)
    assert user_stacks() == {WHOLE}
