"""Every way to record, on every kernel. Stock perf judges the files, outside the guest.

Emulated interrupts come late and unevenly, so only tracepoints are counted exactly.
"""

import collections
import re

import pytest

from recording import GETPPID, info, series
from script_output import stacks

GETPGID = "syscalls:sys_enter_getpgid"
RECORD = "perfreel record -o perf.data"
ON_PUPPET = f"-e {GETPPID} --filter 'comm == \"puppet\"'"


def counts(guest, path="perf.data", fields="comm", *flags, **options):
    return collections.Counter(guest.perf_lines(path, fields, *flags, **options))


def comms(guest, path="perf.data", **options):
    """An emulated clock may stand still, and a new perf has no comm for samples tied with an EXIT.
    So perf 6.1 gives the names, and the new one must agree on the total."""
    found = counts(guest, path, perf="perf", **options)
    assert counts(guest, path, **options).total() == found.total()
    return found


def perf_stacks(guest, *flags):
    """Each sample's functions, from the root."""
    found = []
    for line in guest.perf_lines("perf.data", "comm,ip,sym", *flags):
        if frame := re.fullmatch(r"[0-9a-f]+ (.*)", line):
            found[-1].insert(0, frame[1])
        else:
            found.append([])
    return found


def assert_spins(found, exceptions=0):
    hot = [stack[-3:] for stack in found if stack[-1:] == ["hot_original"]]
    assert len(hot) >= 10
    assert hot.count(["main", "mid", "hot_original"]) >= len(hot) - exceptions, hot


def test_a_command_is_sampled_with_the_best_event_there_is(guest):
    result = guest.run(f"{RECORD} -F 500 -- spin 80; perfreel report --stdio --sort sym", "spin")
    assert re.search(r"% +\[\.\] hot_original", result.stdout)
    assert counts(guest, fields="comm,ip,sym").total() == sum(
        event["samples"] for event in info()["events"])
    assert sum(line.endswith(" hot_original") for line in guest.perf_lines(fields="ip,sym")) >= 10
    for event in counts(guest, fields="event"):
        assert ("cycles" if guest.is_arm else "cpu-clock") in event


@pytest.mark.parametrize("flags", ["", "-z", "--threads --aio", "--overwrite -m 1M"])
def test_a_command_and_its_threads_are_counted_exactly(guest, flags):
    guest.run(f"{RECORD} {flags} -e {GETPPID} -- storm 3 1000", "storm")
    assert comms(guest) == {"storm": 3000}
    for perf in ("perf", "perf-new"):
        assert list(counts(guest, fields="tid", perf=perf).values()) == [1000] * 3


def test_a_pipe(guest):
    result = guest.run(f"perfreel record -o - -e {GETPPID} -- storm 2 1000 | tee perf.data | "
                       "perfreel script -i - -F comm", "storm")
    assert result.stdout.split() == ["storm"] * 2000
    assert comms(guest, piped=True) == {"storm": 2000}


@pytest.mark.parametrize("target, expected", [
    ("-p $first", [100]),
    ("-t $puppet", [200]),
    ("-u alice", [100]),
    ("-a", [100, 200]),
    ("-C 1", [200]),
    ("-G second", [200]),
])
def test_a_target_gets_its_own_events_and_no_others(guest, target, expected):
    guest.run(f"""
        mkfifo /tmp/first
        taskset 1 su alice -c 'exec puppet' </tmp/first >replies &
        first=$!
        exec 5>/tmp/first
        echo 0 >&5
        wait_until test -s replies
        start_puppet taskset 2
        mkdir -p /sys/fs/cgroup/second
        echo $puppet >/sys/fs/cgroup/second/cgroup.procs

        start_recorder {ON_PUPPET} {target}
        echo 100 >&5
        call 200
        wait_until sh -c 'test $(wc -l <replies) = 2'
        stop_recorder
    """, "puppet")
    assert sorted(counts(guest, fields="pid").values()) == expected
    # The processes were already running, so their names and maps came from /proc.
    (where,) = counts(guest, fields="comm,ip,sym,dso")
    assert re.fullmatch(r"puppet +\w+ (syscall \(.*/bin/puppet\)|.* \(\[kernel.*)", where)


def test_frame_pointers(guest):
    # On x86 a function hides its caller while it has no frame: on entry, and on return.
    guest.run(f"{RECORD} -F 500 -g -- spin 50", guest.workload("spin", "-O0"))
    assert_spins(perf_stacks(guest), exceptions=4)
    assert_spins(stacks("perf.data", "--symfs", guest.root), exceptions=4)


@pytest.mark.parametrize("mode", ["dwarf", "live"])
def test_unwinding(guest, mode):
    signs = ["-mbranch-protection=pac-ret"] * guest.is_arm
    result = guest.run(f"{RECORD} -F 500 --call-graph {mode} -- spin 80; perfreel script -F ip,sym",
                       guest.workload("spin", "-fomit-frame-pointer", *signs))
    assert re.search(r"hot_original\n.* mid\n.* main\n(.+\n)+.* _start\n", result.stdout)
    assert_spins(stacks("perf.data", "--symfs", guest.root))
    if mode == "live" or not guest.is_arm:
        assert_spins(perf_stacks(guest))


def test_kernel_stacks_have_perfs_symbols(guest):
    result = guest.run(f"{RECORD} -g -e sched:sched_process_exec true; perfreel script -F ip,sym")
    ours = re.findall(r"^\s*ffff\w{12} (.*)", result.stdout, re.M)
    (theirs,) = perf_stacks(guest, "--kallsyms", guest.kallsyms)
    assert "bprm_execve" in ours
    assert ours == theirs[::-1][:len(ours)]


def test_tracepoint_fields_are_printed_as_perf_prints_them(guest):
    result = guest.run(f"""
        {RECORD} -e sched:sched_process_exec,sched:sched_process_exit,sched:sched_switch sleep 0.1
        perfreel script -F event,trace
    """)
    ours = [line.strip() for line in result.stdout.splitlines()]
    assert "filename=/bin/sleep" in result.stdout
    assert ours == guest.perf_lines(fields="event,trace")


def test_a_group(guest):
    guest.run(f"printf '%s\\n' 30 -1 -1 | {RECORD} -e '{{{GETPPID},{GETPGID}}}' puppet >/dev/null",
              "puppet")
    assert counts(guest, fields="event") == {f"{GETPPID}:": 30, f"{GETPGID}:": 2}


def test_what_a_small_ring_drops_is_counted(guest):
    result = guest.run(f"""
        start_puppet
        start_recorder -e {GETPPID} -m 1 -p $puppet
        kill -STOP $recorder
        wait_until grep -q stopped /proc/$recorder/status
        call 5000
        kill -CONT $recorder
        stop_recorder
    """, "puppet")
    lost = int(re.search(r"lost ([\d,]+)", result.stderr)[1].replace(",", ""))
    assert 0 < lost == 5000 - comms(guest)["puppet"]


def test_rotation_splits_events_among_whole_files(guest):
    guest.run(f"""
        start_puppet
        start_recorder {ON_PUPPET} -a -z --switch-output
        for calls in 100 200; do call $calls; control switch; done
        call 300
        stop_recorder
    """, "puppet")
    assert [comms(guest, path) for path in series()] == [{"puppet": n} for n in (100, 200, 300)]


def test_the_flight_recorder_dumps_what_it_holds(guest):
    guest.run(f"""
        start_puppet
        start_recorder {ON_PUPPET} -a --keep-last 1h
        call 100
        control snapshot
        call 50
        stop_recorder
    """, "puppet")
    assert [comms(guest, path) for path in series()] == [{"puppet": 100}, {"puppet": 150}]


def test_a_killed_recorder_leaves_a_readable_file(guest):
    guest.run(f"""
        start_puppet
        start_recorder -e {GETPPID} -p $puppet
        call 100
        wait_until sh -c 'test $(perfreel script -F comm 2>/dev/null | wc -l) = 100'
        kill -KILL $recorder
    """, "puppet")
    assert comms(guest) == {"puppet": 100}


def test_off_cpu_time_has_the_stack_that_blocked(guest):
    result = guest.run(f"""
        {RECORD} -F 100 --off-cpu --call-graph live -- blocked
        perfreel convert --time-kind off --to folded -o -
    """, "blocked")
    assert ";main;many_naps;" in result.stdout
    assert any("many_naps" in stack for stack in perf_stacks(guest))


def test_an_ordinary_user_records_user_mode(guest):
    guest.run(f"""
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        su alice -c '{RECORD} -F 500 --call-graph live -- spin 80'
    """, "spin")
    assert_spins(perf_stacks(guest))


def test_the_store_outlives_a_binary(guest):
    result = guest.run("""
        cp /bin/spin gone
        start_recorder -e cpu-clock:u -F 500 -a
        ./gone 1000000 &
        wait_until sh -c 'perfreel cache | grep -q /work/gone'
        wait_until sh -c 'perfreel script -F ip,sym 2>/dev/null | grep -q hot_gone'
        kill $!
        stop_recorder
        rm gone
        perfreel script -F ip,sym,dso
    """, guest.workload("spin", "-DHOT=hot_gone"))
    assert "hot_gone (/work/gone)" in result.stdout
