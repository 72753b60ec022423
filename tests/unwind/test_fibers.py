"""A fiber's stack is whole when it ends where the fiber began."""

import os

import pytest

from folded import folded
from recording import record
from support import need, need_recording, workload


def stacks_in_hot(mode, *command):
    need_recording()
    record("-N", "-e", "cpu-clock:u", "-F", 2000, "--call-graph", mode, "--", *command)
    found = {stack for stack in folded("perf.data", "--no-inline") if stack[-1] == "hot"}
    assert found
    return found


@pytest.mark.parametrize("mode", ["dwarf", "live"])
def test_a_makecontext_fiber_is_whole(mode):
    (stack,) = stacks_in_hot(mode, workload("fibers", "-fomit-frame-pointer"), "ucontext")
    assert stack[1:] == ("fiber_main", "hot")
    assert "context" in stack[0] or stack[0].startswith("[libc.so.6+")  # with no libc6-dbg


@pytest.mark.parametrize("mode", ["dwarf", "live"])
def test_a_boost_fiber_is_whole(mode):
    need(os.path.exists("/usr/include/boost/context/fiber.hpp"), "Boost.Context is not installed")
    (stack,) = stacks_in_hot(mode, workload("boost_fiber", "-lboost_context"))
    assert stack[0] == "make_fcontext" and "fiber_entry" in stack[1]


@pytest.mark.parametrize("kind, root", [
    ("guard", ["guard"]), ("label", ["make_fiber"]),
    ("trampoline", ["[truncated: no unwind data]", "call_on"]),
    ("0xdeaddeaddeaddead", []), ("0x7654321", ["[truncated: code in no known mapping]"]),
])
def test_other_roots_are_told_from_stray_words(kind, root):
    need(os.uname().machine == "x86_64", "needs an x86-64 machine")
    program = workload("fibers", "-fomit-frame-pointer")
    assert stacks_in_hot("dwarf", program, kind) == {(*root, "fiber_main", "hot")}
