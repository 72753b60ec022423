"""A board with two kinds of core. Before Linux 6.6, their PMUs refuse perf's hybrid encoding."""

import collections

import pytest

from support import peer, run

pytestmark = pytest.mark.guests("big-little-5.10", "big-little-6.1", "big-little-6.12")

RECORD = "perfreel record -o perf.data -F 500 --sample-cpu"
ON_BOTH = "sh -c 'taskset -c 0 spin 20; taskset -c 1 spin 20'"


def hot_events(guest):
    """The CPUs and events with a fair number of samples in the workload."""
    lines = guest.perf_lines(fields="cpu,event,ip,sym")
    counts = collections.Counter(" ".join(line.split()[:2]) for line in lines
                                 if line.endswith(" hot_original"))
    assert min(counts.values()) >= 5
    return set(counts)


@pytest.mark.parametrize("flags, suffix", [("", "P"), ("-a", "P"), ("-e cycles:u", "u")])
def test_each_kind_of_core_samples_its_own_cycles(guest, flags, suffix):
    assert "warning" not in guest.run(f"{RECORD} {flags} -- {ON_BOTH}", "spin").stderr
    assert hot_events(guest) == {f"[000] armv8_cortex_a53/cycles/{suffix}:",
                                 f"[001] armv8_cortex_a72/cycles/{suffix}:"}


def test_one_cpu_leaves_the_other_cores_event_empty_but_named(guest):
    guest.run(f"{RECORD} -C 0 -- {ON_BOTH}", "spin")
    assert hot_events(guest) == {"[000] armv8_cortex_a53/cycles/P:"}


@pytest.mark.parametrize("cpu, core", [(0, "a53"), (1, "a72")])
def test_a_per_thread_event_counts_on_its_own_kind_of_core(guest, cpu, core):
    guest.run(f"{RECORD} --per-thread --switch-events -- taskset -c {cpu} spin 30", "spin")
    assert hot_events(guest) == {f"[00{cpu}] armv8_cortex_{core}/cycles/P:"}


@pytest.mark.guests("big-little-5.10")
def test_per_thread_counts_come_from_the_threads_own_kind_of_core(guest):
    guest.run(f"{RECORD} -s -- taskset -c 1 storm 1 1000", "storm")
    header, row = run(peer("perf-new"), "report", "-T", "--stdio").stdout.strip().splitlines()[-2:]
    counts = dict(zip(header.split()[3:], map(int, row.split()[2:])))
    assert counts["armv8_cortex_a72/cycles/P"] > 0 == counts["armv8_cortex_a53/cycles/P"]
