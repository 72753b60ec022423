"""The frames that an Arm kernel itself puts on a user stack: the vdso's, and a signal's."""

import pytest

pytestmark = pytest.mark.guests("arm-5.10", "arm-6.12")


def folded(guest, workload):
    """The stacks of one second of CPU time, which ends the workload."""
    return guest.run(f"""
        perfreel record -o perf.data -e cycles:u -F 200 --call-graph live -- \
            sh -c 'ulimit -t 1; {workload} || true'
        perfreel convert --to folded -o -
    """, workload).stdout.splitlines()


def test_a_signal_handler_unwinds_to_what_it_interrupted(guest):
    stacks = [stack for stack in folded(guest, "sighandler") if ";in_handler" in stack]
    assert stacks
    for stack in stacks:
        assert ";main;" in stack and ";__kernel_rt_sigreturn;handler;in_handler" in stack


def test_the_vdso_has_symbols_and_callers(guest):
    stacks = [stack for stack in folded(guest, "vdso") if ";__kernel_clock_gettime" in stack]
    assert any(";main;poll_clock;__clock_gettime;__kernel_clock_gettime" in each for each in stacks)
    assert all(";main;" in stack for stack in stacks)
