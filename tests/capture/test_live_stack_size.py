"""The size of the stack copy that `--call-graph live` chooses."""

import re

import pytest

from recording import PERFS, info, perf_lines, record
from script_output import stacks
from support import need_recording, workload


def chosen_sizes(*flags):
    need_recording()
    messages = record("-v", *flags, "--", "true").stderr
    return [int(size) for size in re.findall(r"stack copies of (\d+) bytes", messages)]


@pytest.mark.parametrize("flags, sizes", [
    ("-e cpu-clock:u -F 99 -m 512K", [65528]),
    ("-e cpu-clock:u -F 256 -m 512K", [32768]),
    ("-e cpu-clock:u -F 4000 -m 512K", [8192]),
    ("-e cpu-clock:u -c 4000000 -m 512K", [32768]),
    ("-e cpu-clock:u,task-clock:u -F 256 -m 512K", [16384, 16384]),
    ("-e cpu-clock:u,page-faults:u -F 99 -m 512K", [65528, 8192]),
    ("-e cpu-clock:u -F 99 -m 512K -I", [61432]),
    ("-e cpu-clock/stack-size=1024/u -F 99", []),
    ("-e cpu-clock:u --call-graph live,1024", []),
    ("-e cpu-clock:u --call-graph dwarf", []),
])
def test_the_copy_is_as_large_as_the_ring_affords(flags, sizes):
    assert chosen_sizes("--call-graph", "live", *flags.split()) == sizes


@pytest.mark.parametrize("more", [[], ["-d", "-W", "-I"]])
def test_a_deep_stack_is_whole_with_no_size_given(more):
    need_recording()
    record("-e", "cpu-clock:u", "-F", 499, "--call-graph", "live", *more, "--",
           workload("cpu_limit"), 0.1, workload("bigframe", "-DKB=40", "-fomit-frame-pointer"),
           status=None)
    found = [stack for stack in stacks("perf.data") if stack[-1] == "leaf"]
    assert len(found) >= 10
    assert {(stack[0], *stack[-4:]) for stack in found} == {
        ("_start", "main", "outer", "big", "leaf")}
    for perf in PERFS:
        assert len(perf_lines("perf.data", "tid", "-G", perf=perf)) == info()["samples"]


def test_a_copy_that_the_kernel_cut_is_still_told_from_a_small_one():
    need_recording()
    for touched, reason in ((1, "cut at an untouched page"), (120 * 1024, "too small")):
        record("-e", "cpu-clock:u", "-F", 499, "--call-graph", "live", "--", workload("cpu_limit"),
               0.1, workload("bigframe", "-DKB=120", f"-DTOUCH={touched}"), status=None)
        assert {stack[0] for stack in stacks("perf.data") if stack[-1] == "leaf"} == {
            f"[truncated: stack copy {reason}]"}
