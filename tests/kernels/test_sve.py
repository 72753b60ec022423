"""Unwinding through a frame that holds SVE vectors, whose size depends on their length."""

import pytest

from script_output import stacks

pytestmark = pytest.mark.guests("arm-6.12")
WHOLE = ("main", "holder", "hot")


def hot_stacks(guest, flags, vector_bytes=64, frame_pointers="-fomit-frame-pointer"):
    guest.run(f"""
        echo {vector_bytes} >/proc/sys/abi/sve_default_vector_length
        perfreel record -o perf.data -F 500 {flags} -- sve 50
    """, guest.workload("sve", "-march=armv8.2-a+sve", frame_pointers))
    hot = [stack for stack in stacks("perf.data", "--symfs", guest.root) if stack[-1] == "hot"]
    assert len(hot) >= 10
    return {tuple(stack[-3:]) for stack in hot}


@pytest.mark.parametrize("mode, vector_bytes", [("dwarf", 16), ("dwarf", 256), ("live", 64)])
def test_cycles_sample_the_vector_length(guest, mode, vector_bytes):
    assert hot_stacks(guest, f"--call-graph {mode}", vector_bytes) == {WHOLE}


def test_a_software_event_needs_frame_pointers_and_says_so(guest):
    flags = "-e cpu-clock --call-graph live"
    assert hot_stacks(guest, flags) == {("[truncated: SVE vector length unknown]", "holder", "hot")}
    assert hot_stacks(guest, flags, frame_pointers="-fno-omit-frame-pointer") == {WHOLE}


@pytest.mark.guests("big-little-6.12")
def test_each_kind_of_core_samples_the_vector_length(guest):
    assert hot_stacks(guest, "--call-graph live") == {WHOLE}
