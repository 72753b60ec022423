"""Groups of events: `:S` before and after Linux 6.12, and `:W` on a real PMU."""

import collections

import pytest

from recording import GETPPID
from support import peer, run

RECORD = "perfreel record -o perf.data"
GROUP = f"'{{{GETPPID},syscalls:sys_exit_getppid}}:S'"


def leader_samples(guest):
    return collections.Counter(guest.perf_lines(fields="event"))[f"{GETPPID}:"]


@pytest.mark.guests("x86-5.10", "x86-6.1")
def test_before_6_12_a_group_read_says_that_it_misses_new_threads(guest):
    result = guest.run(f"""
        echo 7 | {RECORD} -e {GROUP} --filter 'comm != "sh"' -- sh -c 'storm 2 100; exec puppet'
    """, "storm", "puppet")
    assert result.stderr.count("will miss every new thread and child process") == 1
    assert leader_samples(guest) == 7


@pytest.mark.guests("x86-5.10", "x86-6.1")
def test_the_advised_way_records_those_threads(guest):
    result = guest.run(f"{RECORD} -e {GROUP} --filter 'comm == \"storm\"' -a -- storm 2 100",
                       "storm")
    assert "warning" not in result.stderr and leader_samples(guest) == 200


@pytest.mark.guests("arm-6.12", "x86-current")
def test_from_6_12_a_group_read_follows_new_threads(guest):
    result = guest.run(f"{RECORD} -e {GROUP} -- storm 2 100", "storm")
    assert "warning" not in result.stderr and leader_samples(guest) == 200


@pytest.mark.guests("arm-5.10", "arm-6.12")
@pytest.mark.parametrize("modifiers", ["W", "SW"])
def test_a_weak_group_sheds_what_does_not_fit_and_every_event_samples(guest, modifiers):
    names = [f"e{i}" for i in range(9)]
    events = ",".join(f"cycles/name={name}/" for name in names)
    result = guest.run(f"{RECORD} -F 200 -e '{{{events}}}:{modifiers}' -- spin 100", "spin")
    assert [line.split()[2] for line in result.stderr.splitlines()
            if "is sampled by itself" in line] == names[7:]
    groups = run(peer("perf-new"), "evlist", "-g").stdout.split()
    assert groups == ["{" + ",".join(names[:7]) + "}", *names[7:]]
    assert set(guest.perf_lines(fields="event")) == {f"{name}:" for name in names}
