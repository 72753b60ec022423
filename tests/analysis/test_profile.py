"""What every view shares: threads and maps over time, inputs, filters, and off-CPU time."""

import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from perf_abi import CONTEXT_SWITCHES, CPU_CLOCK, CYCLES, Context, Record
from perfdata import KERNEL_FUNCTION, MS, Recording
from script_output import samples
from support import PERFREEL, need_root, peer, perfreel, run, workload


def stacks(*flags):
    return [stack for _, _, stack in samples(*flags)]


def test_each_sample_has_the_comm_and_the_maps_of_its_time():
    made = Recording()
    made.comm(1, "shell")
    made.map("main", "old")
    made.fork(2, parent=1)
    made.sample("main;old")
    made.map("new", over="old")
    made.comm(1, "renamed")
    made.sample("main;old")
    made.sample("main;old", tid=2)
    made.comm(2, "tool", is_exec=True)
    made.exit(2)
    made.sample("main", tid=2)
    made.sample("main", tid=9)
    made.save()
    assert samples() == [("shell", 1, "main;old"), ("renamed", 1, "main;new"),
                         ("shell", 1, "main;old"), ("tool", 1, "[unknown]"), (":9", 1, "[unknown]")]


def test_a_ksymbol_takes_precedence_within_the_kernel_images_range():
    made = Recording()
    made.mmap("[kernel.kallsyms]", 2**63, 2**63 - 1, pid=-1)
    around = [Context.KERNEL, KERNEL_FUNCTION - 1, KERNEL_FUNCTION, KERNEL_FUNCTION + 16]
    made.sample(around)
    made.ksymbol("in_kernel", KERNEL_FUNCTION, unregister=True)
    made.sample(around)
    made.save()
    image = "([kernel.kallsyms])"
    assert perfreel("script", "-F", "ip,dso").stdout.split()[1::2] == \
        [image, "(in_kernel)", image, image, image, image]


def test_a_group_gives_a_sample_for_each_counter_that_increased():
    made = Recording({"cycles": CYCLES, "cpu-clock": CPU_CLOCK}, group=True)
    made.map("main")
    for cycles, clock in ((100, 7), (250, 7), (300, 10)):
        made.sample("main", counters=[cycles, clock])
    made.save()
    assert perfreel("script", "-F", "period,event").stdout.split() == \
        "100 cycles: 7 cpu-clock: 150 cycles: 50 cycles: 3 cpu-clock:".split()


def test_deferred_user_frames_join_the_samples_with_their_cookie():
    made = Recording(deferred=True)
    for cookie in (41, 42, 42):
        made.sample([Context.KERNEL, KERNEL_FUNCTION, Context.USER_DEFERRED, cookie])
    made.map("main", "read")
    made.sideband(Record.CALLCHAIN_DEFERRED, made.encoder.u64s(42, 2, *made.chain("main;read")))
    made.sample([Context.KERNEL, KERNEL_FUNCTION, Context.USER_DEFERRED, 43])
    made.save()
    assert stacks() == ["in_kernel", "main;read;in_kernel", "main;read;in_kernel", "in_kernel"]


def test_a_branch_stack_of_calls_is_the_user_part_of_the_stack():
    made = Recording(branches=True)
    made.map("main", "middle", "leaf")
    leaf, middle, main = made.chain("main;middle;leaf")
    made.sample([Context.KERNEL, KERNEL_FUNCTION, Context.USER, leaf],
                branches=[(middle, leaf, 0), (main, middle, 1)])
    made.save()
    assert stacks() == ["main;middle;leaf;in_kernel"]
    assert perfreel("script", "-F", "brstack").stdout.split() == [
        f"{middle:#x}/{leaf:#x}/-/-/-/0//-", f"{main:#x}/{middle:#x}/M/-/-/0//-"]


def test_truncated_stacks_are_marked_and_counted_with_their_remedy():
    made = Recording()
    made.map("main", "leaf")
    copy_too_small = [Context.HV, Context.HV, Context.KERNEL]
    made.sample([Context.USER, *made.chain("leaf"), *copy_too_small])
    made.sample([Context.KERNEL, *[KERNEL_FUNCTION] * 127])
    made.sample("main;leaf")
    made.save()
    assert [stack.split(";")[0] for stack in stacks()] == [
        "[truncated: stack copy too small]", "[truncated: too many frames]", "main"]
    assert stacks("--max-stack", "1") == ["leaf", "in_kernel", "leaf"]
    summary = perfreel("report").stderr
    assert "2 of 3 stacks" in summary and "--call-graph dwarf,65528" in summary
    assert "perf_event_max_stack" in summary and summary.count("/made/leaf") == 1


@pytest.fixture
def varied():
    """Four samples, whose periods are 1, 2, 4 and 8, a second apart."""
    made = Recording({"cycles:u": CYCLES, "cpu-clock": CPU_CLOCK})
    made.comm(1, "one")
    made.map("a", "b")
    made.fork(2, parent=1, pid=1)
    made.fork(3, parent=1)
    made.comm(3, "three")
    for index, sample in enumerate([
        dict(stack="a;b"), dict(stack="b;a", tid=2, pid=1, cpu=1), dict(stack="a", tid=3, cpu=2),
        dict(stack=[Context.KERNEL, KERNEL_FUNCTION], tid=3, event="cpu-clock"),
    ]):
        made.now = (index + 1) * 1000 * MS - 1
        made.sample(**sample, period=1 << index)
    made.save()


@pytest.mark.parametrize("flags, periods", [
    ("--comms three,none", [4, 8]), ("--pid 1", [1, 2]), ("--tid 2,3", [2, 4, 8]),
    ("--cpu 1-2", [2, 4]), ("--dsos a", [2, 4]), ("--dsos /made/b", [1]),
    ("--symbols in_kernel", [8]), ("--event cycles", [1, 2, 4]), ("--time 2,3", [2, 4]),
    ("--time 3.000000001,", [8]), ("--time ,1.5", [1]), ("--time 50%/2", [4, 8]),
    ("--time 0%-10%,90%-100%", [1, 8]), ("--comms three --cpu 2", [4]),
])
def test_a_filter_keeps_only_the_matching_samples(varied, flags, periods):
    assert [period for _, period, _ in samples(*flags.split())] == periods
    rows = perfreel("report", "-q", "-g", "none", "-F", "period", *flags.split()).stdout
    assert sum(map(int, rows.split())) == sum(periods)


@pytest.mark.parametrize("arguments, status, advice", [
    ("script --time 3,2", 2, "START,STOP"), ("script --time 10%/11", 2, "10%/2"),
    ("script --event cycle", 2, "cycles:u, cpu-clock"), ("script -F peroid", 2, "'period'"),
    ("script -F +addr", 2, "record again"), ("script -F insn", 2, "not supported"),
    ("script -F +pid,ip", 2, "cannot mix"), ("report --gtk", 2, "not supported"),
    ("report --sort mem", 2, "srcline"), ("report -g wide", 2, "folded"),
    ("report --time-kind off", 1, "--off-cpu"), ("report -i perf.data -i absent", 1, "absent"),
])
def test_a_usage_error_is_explained(varied, arguments, status, advice):
    result = perfreel(*arguments.split(), status=status)
    assert advice in result.stderr and not result.stdout


def test_several_inputs_are_one_recording_in_time_order():
    for start, events in (1, {"cycles": CYCLES}), (2, {"cpu-clock": CPU_CLOCK, "cycles": CYCLES}):
        made = Recording(events)
        made.now = start * 1000 * MS
        made.map(f"in{start}")
        made.sample(f"in{start}", event="cycles", period=start)
        made.save(f"part{start}")
    assert stacks("-i", "part2", "part1") == ["in1", "in2"]
    report = perfreel("report", "-i", "part1", "-i", "part2").stdout
    assert report.count("of event") == 1 and "# Event count (approx.): 3\n" in report


def test_a_corrupt_input_gives_all_that_can_be_read_and_then_fails():
    made = Recording()
    made.map("main")
    made.sample("main")
    made.sideband(Record.MMAP2)
    made.sample("main")
    result = perfreel("script", "-G", "-i", made.save(), status=1)
    assert result.stdout.count("/made/main") == 2 and "offset" in result.stderr


def waiting(on_cpu, with_stacks=True):
    made = Recording({"on-cpu": on_cpu, "off-cpu": CONTEXT_SWITCHES})
    made.map("main", "lock", "spin")
    made.switch_in()
    for stack, ran, waited in (("main;lock", 2, 600), ("main;spin", 3, 40), ("main;lock", 5, 7)):
        made.now += ran * MS - 1
        made.sample("main;spin", period=ran * MS if on_cpu == CPU_CLOCK else 12345)
        if with_stacks:
            made.now -= 1
            made.sample(stack, event="off-cpu")
        made.switch_out(preempted="spin" in stack)
        made.now += waited * MS
        if waited > 10:
            made.switch_in()
    made.comm(5, "bystander")
    made.save()


def milliseconds(*flags):
    total = Counter()
    for _, period, stack in samples(*flags):
        total[stack] += period / MS
    return total


@pytest.mark.parametrize("on_cpu", [CPU_CLOCK, CYCLES])
def test_waits_are_charged_to_the_stack_that_left_the_cpu(on_cpu):
    waiting(on_cpu)
    waits = {"main;lock": 607, "main;spin;[preempted]": 40}
    assert milliseconds("--time-kind", "off") == waits
    assert milliseconds("--time-kind", "wall") == {**waits, "main;spin": 10}
    assert milliseconds("--time-kind", "off", "--time", "1.1,1.2") == {"main;lock": 100}
    assert stacks() == ["main;spin"] * 3


def test_without_stacks_waits_are_the_threads_and_the_summary_says_why():
    waiting(CPU_CLOCK, with_stacks=False)
    assert milliseconds("--time-kind", "off") == {"[blocked]": 607, "[preempted]": 40}
    assert "CAP_PERFMON" in perfreel("report", "--time-kind", "off").stderr


def test_a_thread_that_was_waiting_before_the_recording_is_charged_from_its_start():
    made = Recording()
    made.fork(2, parent=1)
    made.now += 30 * MS
    made.switch_in(1)
    made.switch_in(2)
    made.save()
    assert samples("--time-kind", "off") == [(":1", 30 * MS, "[blocked]")]


@pytest.mark.unsanitized
@pytest.mark.parametrize("call_graph", ["dwarf", "live"])
def test_a_real_programs_wall_time_is_where_it_waited(call_graph):
    need_root()
    measured = perfreel("record", "--off-cpu", "--call-graph", call_graph, "-o", "perf.data",
                        workload("blocked")).stdout.split()
    total = milliseconds("--time-kind", "wall", "--no-inline")
    for function, took in zip(["wait_lock", "wait_pipe", "many_naps"], measured, strict=True):
        charged = sum(ms for stack, ms in total.items() if f"main;{function}" in stack)
        assert charged == pytest.approx(float(took), rel=0.25), function


def churn(processes):
    made = Recording()
    made.map("main")
    for pid in range(2, processes):
        made.now += 10 * MS
        made.fork(pid, parent=1)
        made.comm(pid, f"job{pid}")
        made.map("job", pid=pid)
        made.sample([*made.chain("main;job"), pid << 32], tid=pid)
        made.exit(pid)
        made.round()
    return made.save()


@pytest.mark.unsanitized
def test_scripts_memory_does_not_grow_with_exited_processes_or_unmapped_addresses():
    def peak(processes):
        return int(run("/usr/bin/time", "-f%M", PERFREEL, "script", "-q", "--workers", "1", "-i",
                       churn(processes), stdout=subprocess.DEVNULL).stderr)

    peer("time")
    assert peak(50_000) < peak(5_000) + 2 * 1024


@pytest.mark.threaded
@pytest.mark.parametrize("view", ["script --show-task-events", "report -g graph,0,callee"])
def test_output_is_the_same_with_one_worker_or_many(view):
    churn(4000)
    one, many = (perfreel(*view.split(), "--workers", count) for count in (1, 5))
    assert "job3999" in one.stdout and (one.stdout, one.stderr) == (many.stdout, many.stderr)


@pytest.mark.corpus
def test_script_and_report_read_every_public_file():
    corpus = Path(os.environ["PERFREEL_CORPUS"])
    for line in (corpus / "manifest.tsv").read_text().splitlines()[1:]:
        name, count = line.split("\t")[:2]
        path = corpus / f"{name}.data"
        members = 2 if name == "simpleperf-group-read" else 1
        shown = perfreel("script", "-G", "-i", path).stdout
        assert shown.count("\n") == int(count) * members, name
        perfreel("script", "-i", path, "--show-mmap-events", "--show-task-events")
        assert ("%" in perfreel("report", "-i", path).stdout) == (count != "0"), name
