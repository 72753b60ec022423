"""The wall clock of a recording, on machines whose clocks are set, slewed and suspended."""

import pytest

from perfdata import MS, SECOND
from recording import GETPPID
from totals import samples_by, wall_times

# `stamp` is the workload, so the guest's own clock says when each event was.
RECORD = f"""
    start_recorder -e {GETPPID} --filter 'comm == "stamp"' -a "$@"
    # A step counts from when the recorder sees it, which may be just after it answers one ping.
    settle() {{ control ping; control ping; }}
"""
MODES = ["", "-k monotonic", "--switch-output=1s -z", "--keep-last=1h"]


def check_stamps(guest, flags, script):
    output = guest.run(f"set -- {flags}\n{RECORD}\n{script}\nstop_recorder", "stamp").stdout
    brackets = [tuple(map(int, line.split())) for line in output.splitlines()]
    times = wall_times("-i", ".")
    assert len(times) == len(brackets) > 1
    # An emulated machine can stall between its readings of the two clocks.
    for wall, (before, after) in zip(times, brackets):
        assert before - 20 * MS < wall < after + 20 * MS
    return times


@pytest.mark.parametrize("flags", MODES)
def test_steps_both_ways(guest, flags):
    step = "date -s @$(($(date +%s) + {})) >/dev/null; settle; stamp;".format
    times = check_stamps(guest, flags, f"stamp; {step(-86400)} sleep 1; stamp; {step(86400)}")
    assert times[1] < times[0] - 86000 * SECOND and times[3] > times[2] + 86000 * SECOND


@pytest.mark.guests("x86-5.10", "arm-6.12")
@pytest.mark.parametrize("flags", ["", "-k monotonic_raw --switch-output=2s"])
def test_a_clock_that_runs_fast(guest, flags):
    """At 5%, a second drifts as far as a quarter of an hour does on a poor crystal."""
    check_stamps(guest, flags, """
        adjtimex -q -t 10500
        sleep 1
        for n in 1 2 3 4 5 6; do stamp; sleep 1; done
        adjtimex -q -t 10000
    """)


@pytest.mark.guests("x86-5.10", "x86-current")
@pytest.mark.parametrize("flags", ["", "-k monotonic --switch-output=1s"])
def test_a_suspend(guest, flags):
    """The second CPU loses its events, and must have them again at once."""
    times = check_stamps(guest, flags, "stamp; suspend 5; settle; taskset 2 stamp")
    assert times[1] - times[0] > 3 * SECOND


def test_cgroups_are_named_for_root_and_for_a_user(guest):
    guest.run(f"""
        mkdir /sys/fs/cgroup/early.service
        start_puppet
        start_recorder -e {GETPPID} -p $puppet --all-cgroups --switch-output
        mkdir /sys/fs/cgroup/late.service
        for unit in early late early; do
            echo $puppet >/sys/fs/cgroup/$unit.service/cgroup.procs
            call 3
            control switch
        done
        stop_recorder
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        mkdir -m 777 user
        echo $$ >/sys/fs/cgroup/late.service/cgroup.procs
        su alice -c 'perfreel record -o user/own -e page-faults -c 1 --all-cgroups true'
        for pid in $$ $puppet; do echo $pid >/sys/fs/cgroup/cgroup.procs; done
        rmdir /sys/fs/cgroup/*.service
    """, "puppet")
    assert samples_by("unit", "-i", ".", "--event", GETPPID) == {
        "early.service": 6, "late.service": 3}
    assert list(samples_by("cgroup", "-i", "user")) == ["/late.service"]
