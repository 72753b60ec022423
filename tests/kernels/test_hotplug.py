"""CPUs that go offline, return, or first come online during a recording."""

import collections
import re

import pytest

from recording import GETPPID, series

pytestmark = pytest.mark.guests("x86-5.10", "x86-current", "arm-6.12")

GETPPID_EXIT = "syscalls:sys_exit_getppid"
ON_PUPPET = "--filter 'comm == \"puppet\"'"
FUNCTIONS = """
    offline() { echo 0 >/sys/devices/system/cpu/cpu1/online; }
    online() { echo 1 >/sys/devices/system/cpu/cpu1/online; }
    call_on() { taskset -pc $1 $puppet >/dev/null; call $2; }
    has_said() { [ $(grep -c 'CPU 1 has come online' log) = $1 ]; }
    # The recorder then takes CPU 1 for one that has yet to be plugged in.
    unplug() { offline; echo 0 >present; mount --bind present /sys/devices/system/cpu/present; }
    # The command is a puppet that we can drive.
    start_recorded_puppet() {
        mkfifo /tmp/orders /tmp/replies
        start_recorder "$@" -- sh -c 'echo $$ >pid; exec puppet </tmp/orders >/tmp/replies' 2>log
        exec 6>/tmp/orders 7</tmp/replies
        puppet=$(cat pid)
    }
"""


def record(guest, script):
    """Returns the recorder's messages."""
    return guest.run(f"{FUNCTIONS}{script}\nstop_recorder; cat log", "puppet", "spin").stdout


def counts(guest, fields="cpu", path="perf.data", **options):
    return collections.Counter(" ".join(line.split())
                               for line in guest.perf_lines(path, fields, **options))


@pytest.mark.parametrize("flags", ["-a", "-C 0,1 -z --threads", "-a --overwrite", "-G /"])
def test_a_cpu_that_returns_is_recorded_again_and_the_gap_is_reported(guest, flags):
    messages = record(guest, f"""
        start_puppet
        start_recorder -e {GETPPID},{GETPPID_EXIT} {ON_PUPPET} {flags} 2>log
        call_on 1 10
        for round in 1 2 3; do
            call_on 0 1; offline; online; wait_until has_said $round; call_on 1 100
        done
    """)
    assert len(re.findall(r"CPU 1 has come online.* gap of at most \d+ ms", messages)) == 3
    for perf in ("perf", "perf-new"):
        assert counts(guest, "cpu,event", perf=perf) == {
            f"[00{cpu}] {event}:": count
            for cpu, count in enumerate([3, 310]) for event in (GETPPID, GETPPID_EXIT)}


def test_a_cpu_that_first_comes_online_is_in_the_later_files(guest):
    record(guest, f"""
        offline; start_puppet
        start_recorder -e {GETPPID},{GETPPID_EXIT} {ON_PUPPET} -a --switch-output 2>log
        online; wait_until has_said 1; call_on 1 20
        control switch; call_on 1 30
    """)
    assert [counts(guest, "cpu,event", path) for path in series()] == [
        {f"[001] {event}:": count for event in (GETPPID, GETPPID_EXIT)} for count in (20, 30)]


@pytest.mark.parametrize("start", [
    f"start_recorded_puppet -e {GETPPID} {ON_PUPPET}",
    f"start_recorded_puppet -e {GETPPID} {ON_PUPPET} --per-thread",
    f"start_puppet; start_recorder -e {GETPPID} -p $puppet 2>log",
], ids=["command", "per-thread", "attached"])
def test_a_task_is_recorded_on_a_new_cpu_with_no_gap(guest, start):
    messages = record(guest, f"""
        offline; {start}
        call_on 0 5; kill -STOP $recorder
        online; call_on 1 40; call_on 0 5; offline; online; call_on 1 2; kill -CONT $recorder
    """)
    assert counts(guest) == {"[000]": 10, "[001]": 42} and "warning" not in messages


def test_a_command_is_recorded_on_a_cpu_that_is_plugged_in(guest):
    messages = record(guest, f"""
        unplug; start_recorded_puppet -e {GETPPID},{GETPPID_EXIT} {ON_PUPPET}
        call_on 0 5; online; wait_until has_said 1; call_on 1 40
    """)
    assert "except for threads that started in the gap" in messages
    assert counts(guest, "cpu,event") == {
        f"[00{cpu}] {event}:": count
        for cpu, count in enumerate([5, 40]) for event in (GETPPID, GETPPID_EXIT)}


def test_a_process_that_starts_in_the_gap_has_its_name_and_symbols(guest):
    messages = record(guest, f"""
        start_recorder -e {GETPPID} {ON_PUPPET} -a 2>log
        taskset -pc 0 $$ >/dev/null; offline; kill -STOP $recorder; online
        start_puppet taskset -c 1
        kill -CONT $recorder; wait_until has_said 1; call 25
    """)
    ((line, count),) = counts(guest, "comm,ip,sym").items()
    assert count == 25 and re.fullmatch(r"puppet \w+ syscall", line), messages


def test_a_gap_at_the_very_end_is_reported(guest):
    result = guest.run(FUNCTIONS + """
        start_recorder -e dummy -a; kill -STOP $recorder; offline; online
        kill -TERM $recorder; kill -CONT $recorder; wait $recorder
    """)
    assert "CPU 1 has come online" in result.stderr


def test_a_disabled_event_stays_disabled_on_the_new_cpu(guest):
    record(guest, f"""
        offline; start_puppet
        start_recorder -e {GETPPID} {ON_PUPPET} -a -D -1 2>log
        online; wait_until has_said 1; call_on 1 20
        control enable; call_on 1 3
    """)
    assert counts(guest) == {"[001]": 3}


@pytest.mark.parametrize("first", ["call_on 1 50; call_on 0 0; offline", "call_on 0 50"],
                         ids=["returns", "new"])
def test_a_groups_counts_go_on_where_they_stopped(guest, first):
    record(guest, f"""
        {"" if "offline" in first else "offline"}
        start_puppet
        start_recorder -e '{{{GETPPID},{GETPPID_EXIT}}}:S' {ON_PUPPET} -a 2>log
        {first}; online; wait_until has_said 1; call_on 1 20
    """)
    found = counts(guest, "period,event")
    assert found[f"1 {GETPPID}:"] == 70 and set(found) == {f"1 {GETPPID}:", f"1 {GETPPID_EXIT}:"}


@pytest.mark.guests("arm-5.10", "big-little-6.1", "big-little-6.12")
@pytest.mark.parametrize("target", ["-a", ""], ids=["machine", "command"])
def test_hardware_counters_work_on_a_cpu_that_comes_online(guest, target):
    wait = "until grep -q 'CPU 1' log; do sleep 0.1; done" if target else ":"
    guest.run(f"""{FUNCTIONS}
        offline
        perfreel record -o perf.data -F 500 {target} --sample-cpu -- sh -c "
            echo 1 >/sys/devices/system/cpu/cpu1/online; {wait}; taskset -c 1 spin 30" 2>log
    """, "spin")
    hot = [line.split() for line in guest.perf_lines(fields="cpu,event,ip,sym")
           if line.endswith("hot_original")]
    ((cpu, event),) = {tuple(words[:2]) for words in hot}
    assert len(hot) >= 10 and cpu == "[001]" and "cycles" in event and "a53" not in event
