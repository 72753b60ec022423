"""Several inputs: the files of one recorder run are one recording, and other runs stay apart.

Inputs belong to one run if their hostname, release, command line, clock data, attrs and event ids
are equal, and their kernels' build-ids do not differ.
"""

import json
import re
import struct
from pathlib import Path

import pytest

from jitdump import CODE, PID, JitDump
from made_library import Library
from perf_abi import (CONTEXT_SWITCHES, CPU_CLOCK, CYCLES, PAGE_FAULTS, Feature, Misc, Record,
                      Sample)
from perf_encoder import zstd
from perfdata import DEFAULT_FIELDS, KERNEL_TEXT, SECOND, Recording
from support import need_root, perfreel
from tracing_data import format_text
from views import COMMANDS, Sampled, check_views, ctf_text, rows_of, run_view

BASE = 0x400000
MODULE = 0xffffffffc0100000
OLD_KERNEL, NEW_KERNEL = "11" * 20, "22" * 20
WITH_WAITS = {"cpu-clock": CPU_CLOCK, "off-cpu": CONTEXT_SWITCHES}
EPOCH = 1_700_000_000 * SECOND


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return Library(tmp_path_factory.mktemp("library") / "libapp.so",
                   ["main", "parse", "sort", "lock"])


@pytest.fixture
def new(library):
    """Returns a function that starts a file of the process `app`, which maps the library."""
    def new(events=None, restate=True, host=(), **options):
        made = Recording(events, **options)
        made.describe_host(**dict(host))
        made.addresses = {name: library.address(name, BASE) - 8 for name in library.functions}
        if restate:
            made.comm(made.pid, "app", time=0)
            library.map(made, BASE, time=0)
            made.add(Record.FINISHED_INIT)
        return made

    return new


def sample_at(made, seconds, stack="main", **options):
    for second in seconds:
        made.sample(stack, time=second * SECOND, **options)
    return made


def at(seconds, stack="main", weight=1, **fields):
    return [Sampled(second * SECOND, stack, weight, **fields) for second in seconds]


def check_both_orders(paths, samples, *flags, **options):
    check_views(paths, samples, *flags, **options)
    check_views(paths[::-1], samples, *flags, **options)


def read_counters(made, readings):
    for second, counters in readings.items():
        made.sample("main", time=second * SECOND, counters=counters)
    return made


def wait(made, start, end=None, stack="main;lock"):
    made.now = start * SECOND
    made.sample(stack, event="off-cpu", time=made.now)
    made.switch_out()
    if end:
        made.now = end * SECOND
        made.switch_in()
    return made


def waited(seconds, stack="main;lock"):
    return [Sampled(0, stack, seconds * SECOND, "off-cpu")]


def lost_in(paths):
    return int(re.search(rb"Total Lost Samples: (\d+)", run_view("report", paths).stdout)[1])


# One run.

@pytest.mark.parametrize("container", [Recording.save, Recording.save_file], ids=["pipe", "file"])
def test_a_groups_counters_continue_into_the_next_file(new, container):
    events = {"cycles": CYCLES, "cpu-clock": CPU_CLOCK}
    paths = [container(read_counters(new(events, group=True), readings), name)
             for name, readings in (("a", {1: [100, 5], 2: [200, 5]}),
                                    ("b", {3: [300, 5], 4: [400, 12]}))]
    check_both_orders(paths, sorted(at([1, 2, 3, 4], weight=100, event="cycles")
                                    + at([1], weight=5) + at([4], weight=7)))


def test_samples_that_dumps_share_count_once(new):
    spans = [range(1, 5), range(1, 7), range(3, 6), range(4, 10)]
    paths = [sample_at(new(), span).save_file(f"dump{n}") for n, span in enumerate(spans)]
    check_both_orders(paths, at(range(1, 10)))


def test_an_input_that_is_given_twice_counts_once(new):
    check_views([sample_at(new(), [1, 2]).save_file()] * 2, at([1, 2]))


def test_identical_samples_within_a_file_all_count(new):
    paths = [sample_at(new(), [1, 2, 2]).save_file("a"),
             sample_at(new(), [2, 2, 3, 3]).save_file("b")]
    check_both_orders(paths, at([1, 2, 2, 3, 3]))


def test_samples_of_one_time_but_other_bytes_all_count(new):
    first = sample_at(sample_at(new(), [1, 2]), [3], "sort")
    second = sample_at(sample_at(new(), [2, 4]), [3], "parse")
    check_both_orders([first.save_file("a"), second.save_file("b")],
                      at([1, 2]) + at([3], "sort") + at([3], "parse") + at([4]))


def test_sideband_and_losses_that_dumps_share_count_once(new):
    first, second = sample_at(new(), [1]), new()
    first.lost(1, time=SECOND + 1)
    for made in first, second:
        sample_at(made, [2])
        made.now = 3 * SECOND
        made.fork(2, parent=1)
        made.comm(2, "child", is_exec=True)
        made.mmap("/bin/child", BASE, 4096, pid=2)
        made.exit(2)
        made.lost(20)
        sample_at(made, [4])
    second.lost(300, time=5 * SECOND)
    paths = [first.save_file("a"), sample_at(second, [6]).save_file("b")]
    assert lost_in(paths) == 321
    shown = run_view("script", paths, "--show-task-events", "--show-mmap-events",
                     "--show-lost-events").stdout.decode()
    assert re.findall(r" [1-9]\.\d+: PERF_RECORD_(LOST lost \d+|[A-Z]+)", shown) == [
        "LOST lost 1", "FORK", "COMM", "MMAP", "EXIT", "LOST lost 20", "LOST lost 300"]
    run_view("ctf", paths, "--all")
    assert re.findall(r"^\[3\..* (perf_\w+): ", ctf_text(), re.M) == [
        "perf_fork", "perf_comm", "perf_mmap", "perf_exit"]


@pytest.mark.threaded
def test_off_cpu_time_that_dumps_share_counts_once(new):
    """The first dump ends during a wait, and the third restates it with a later start."""
    first = wait(wait(new(WITH_WAITS), 1, 3), 4, stack="sort")
    first.comm(9, "bystander", time=6 * SECOND)
    second = wait(wait(new(WITH_WAITS), 1, 3), 4, stack="sort")
    second.comm(9, "bystander", time=6 * SECOND)
    second.comm(9, "bystander", time=7 * SECOND)
    third = wait(new(WITH_WAITS), 5, 14, "sort")
    paths = [first.save_file("a"), second.save_file("b"), third.save_file("c")]
    check_both_orders(paths, waited(2) + waited(10, "sort"), "--time-kind", "off")


def test_a_file_that_restates_nothing_continues_the_one_before(new):
    first, second = wait(sample_at(new(WITH_WAITS), [1]), 2), new(WITH_WAITS, restate=False)
    second.now = 9 * SECOND
    second.switch_in()
    paths = [first.save_file("a"), sample_at(second, [10], "main;sort").save_file("b")]
    check_both_orders(paths, at([1]) + at([10], "main;sort"), "--event", "cpu-clock")
    check_both_orders(paths, waited(7), "--time-kind", "off")


@pytest.mark.parametrize("restate", [
    lambda made: made.add(Record.FINISHED_INIT), lambda made: made.map_kernel(OLD_KERNEL, time=0),
    lambda made: made.comm(9, "bystander", time=0),
], ids=["FINISHED_INIT", "kernel MMAP", "untimed COMM"])
def test_a_file_that_restates_the_processes_inherits_none(new, restate):
    second = new(restate=False)
    restate(second)
    check_both_orders([sample_at(new(), [1]).save_file("a"), sample_at(second, [2]).save_file("b")],
                      at([1]) + at([2], "?", comm=":1"))


# Different runs.

DIFFERENCES = ["hostname", "release", "command", "clock data", "attrs", "event ids", "kernel"]


def two_runs(new, difference, **options):
    """Starts two files that differ in nothing else."""
    changes = {
        "hostname": dict(host={"hostname": "other"}), "release": dict(host={"release": "7.0.0"}),
        "command": dict(host={"command": "perf record -a"}), "attrs": dict(monotonic=True),
        "event ids": dict(first_id=50),
    }
    runs = new(**options), new(**options, **changes.get(difference, {}))
    for number, (made, kernel) in enumerate(zip(runs, (OLD_KERNEL, NEW_KERNEL))):
        if difference == "clock data":
            made.set_wall_clock(EPOCH + number * SECOND, number * SECOND)
        if difference == "kernel":
            made.features[Feature.BUILD_ID] = made.encoder.build_id(
                bytes.fromhex(kernel), b"[kernel.kallsyms]", Misc.KERNEL)
    return runs


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_equal_samples_of_different_runs_all_count_and_are_merged_by_time(new, difference):
    runs = two_runs(new, difference)
    for made, seconds in zip(runs, ([1, 3, 4], [2, 3, 5])):
        sample_at(made, seconds).lost(10, time=3 * SECOND)
    paths = [made.save_file(name) for made, name in zip(runs, "ab")]
    check_views(paths[::-1], at([1, 2, 3, 3, 4, 5]))
    assert lost_in(paths) == 20


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_different_runs_share_no_counters_threads_or_maps(new, library, difference):
    first, second = two_runs(new, difference, group=True, restate=False)
    first.comm(1, "app", time=0)
    library.map(first, BASE, time=0)
    paths = [read_counters(first, {1: [100]}).save_file("a"),
             read_counters(second, {2: [300]}).save_file("b")]
    check_views(paths, at([1], weight=100) + at([2], "?", 300, comm=":1"))


def test_equal_waits_of_different_runs_all_count(new):
    runs = two_runs(new, "hostname", events=WITH_WAITS)
    paths = [wait(made, 1, 4).save_file(name) for made, name in zip(runs, "ab")]
    check_views(paths, waited(6), "--time-kind", "off")


def test_a_kernel_build_id_that_only_one_file_has_does_not_split_a_run(new):
    first = sample_at(new(), [1, 2])
    first.map_kernel(OLD_KERNEL, time=0)
    first.features[Feature.BUILD_ID] = first.encoder.build_id(
        bytes.fromhex(OLD_KERNEL), b"[kernel.kallsyms]", Misc.KERNEL)
    check_both_orders([first.save_file("a"), sample_at(new(), [2, 3]).save_file("b")],
                      at([1, 2, 3]))


def test_runs_are_merged_by_the_wall_clock_only_if_all_have_it(new):
    before, after, elsewhere = new(), new(), new(host={"hostname": "other"})
    before.set_wall_clock(EPOCH)
    after.set_wall_clock(EPOCH + 1000 * SECOND)
    sample_at(before, [500, 600], "parse").save_file("before")
    sample_at(after, [5, 20], "sort").save_file("after-reboot")
    sample_at(elsewhere, [10]).save_file("no-clock")
    elsewhere.set_wall_clock(EPOCH + 540 * SECOND)
    elsewhere.save_file("elsewhere")
    check_both_orders(["before", "after-reboot", "elsewhere"],
                      at([500], "parse") + at([10]) + at([600], "parse") + at([5, 20], "sort"))
    check_both_orders(["before", "after-reboot", "no-clock"],
                      sorted(at([500, 600], "parse") + at([10]) + at([5, 20], "sort")))


def kallsyms(function):
    return "".join(f"{KERNEL_TEXT + offset:x} T {name}\n"
                   for offset, name in ((0, "_text"), (0x1000, function), (0x2000, "_etext")))


def in_kernel(made, build_id, seconds, start=KERNEL_TEXT, offset=0x1008):
    made.map_kernel(build_id, start, time=0)
    return sample_at(made, seconds, start + offset)


@pytest.mark.parametrize("where", [".cache/perfreel/v1/{id}.kallsyms",
                                   ".debug/.build-id/{id:.2}/{rest}/kallsyms"],
                         ids=["our store", "perf's cache"])
def test_each_input_is_symbolized_with_its_own_kernel(new, store, where):
    for build_id, function in (OLD_KERNEL, "old_read"), (NEW_KERNEL, "new_read"):
        path = Path(where.format(id=build_id, rest=build_id[2:]))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(kallsyms(function))
    paths = [in_kernel(new(), OLD_KERNEL, [1, 3]).save_file("old"),
             in_kernel(new(), NEW_KERNEL, [2]).save_file("new"),
             in_kernel(new(), "33" * 20, [4]).save_file("unknown")]
    check_both_orders(paths, sorted(at([1, 3], "old_read") + at([2], "new_read") + at([4], "?")))
    rows = [line.split() for line in perfreel("diff", "old", "new").stdout.splitlines()]
    assert {row[-1]: row[3] for row in rows if row and row[-1].endswith("_read")} == {
        "old_read": "gone", "new_read": "new"}


@pytest.mark.parametrize("has_clock", [True, False])
def test_a_kernel_that_moved_at_a_reboot_is_symbolized_in_both_boots(new, store, has_clock):
    (store / f"{OLD_KERNEL}.kallsyms").write_text(kallsyms("vfs_read"))
    for boot, name in enumerate("ab", 1):
        made = in_kernel(new(), OLD_KERNEL, [boot], KERNEL_TEXT + boot * 0x200000)
        if has_clock:
            made.set_wall_clock(EPOCH + boot * 1000 * SECOND)
        made.save_file(name)
    check_both_orders(["a", "b"], at([1, 2], "vfs_read"))


@pytest.mark.parametrize("other_second", [1, 3])
def test_the_running_kernel_symbolizes_only_its_own_input(new, store, other_second):
    need_root()
    listed = {name: int(address, 16) for address, name in re.findall(
        r"^(\w+) T (_text|vfs_read)$", Path("/proc/kallsyms").read_text(), re.M)}
    place = listed["_text"], listed["vfs_read"] - listed["_text"] + 1
    running = perfreel("buildid-list", "-k").stdout.strip()
    paths = [in_kernel(new(), running, [2], *place).save_file("this"),
             in_kernel(new(), OLD_KERNEL, [other_second], *place).save_file("other")]
    check_views(paths, sorted(at([2], "vfs_read") + at([other_second], "?")), views=["script"])
    warnings = run_view("report", paths).stderr.decode()
    assert OLD_KERNEL in warnings and running not in warnings and "kptr_restrict" not in warnings


@pytest.mark.threaded
def test_each_input_is_symbolized_with_its_own_modules(new, store):
    """The module has no build-id, so only its own kernel's list can tell its symbols."""
    for second, (build_id, name) in enumerate([(OLD_KERNEL, "old"), (NEW_KERNEL, "new")], 1):
        path = Path(f".debug/.build-id/{build_id[:2]}/{build_id[2:]}/kallsyms")
        path.parent.mkdir(parents=True)
        path.write_text(kallsyms("vfs_read") + f"{MODULE:x} t {name}_write\t[ext4]\n")
        made = new()
        made.map_kernel(build_id, time=0)
        made.mmap("/lib/modules/ext4.ko", MODULE, 0x1000, pid=-1, time=0)
        sample_at(made, [second], MODULE + 8).save_file(name)
    check_both_orders(["old", "new"], at([1], "old_write") + at([2], "new_write"))


def with_jit_code(new, name):
    made = new(pid=PID, monotonic=True, host={"command": f"perf record {name}"})
    made.mmap2("//anon", CODE, 0x1000, CODE, time=0)
    return made


@pytest.mark.threaded
def test_a_reused_pid_has_each_runs_own_jitdump(new):
    for name, size, seconds in ("first", 32, [1, 4]), ("second", 16, [2, 3]):
        made, dump = with_jit_code(new, name), JitDump()
        dump.load(10, 0, size, f"{name}_hot")
        dump.save(made, directory=name)
        sample_at(sample_at(made, seconds[:1], CODE), seconds[1:], CODE + 16)
        made.save_file(f"{name}.data")
    check_both_orders(["first.data", "second.data"], [
        Sampled(second * SECOND, stack, tid=PID)
        for second, stack in enumerate(["first_hot", "second_hot", "?", "first_hot"], 1)])


def test_a_reused_pid_has_each_runs_own_copy_of_its_perf_map(new, store):
    for second, name in enumerate(["first", "second"], 1):
        made, copy_id = with_jit_code(new, name), bytes([second]) * 20
        (store / f"{copy_id.hex()}.jit").write_text(f"{CODE:x} 10 {name}_hot\n")
        made.features[Feature.BUILD_ID] = made.encoder.build_id(copy_id, b"/tmp/perf-%d.map" % PID)
        sample_at(made, [second], CODE).save_file(name)
    check_both_orders(["first", "second"],
                      at([1], "first_hot", tid=PID) + at([2], "second_hot", tid=PID))


# What only a later input has.

def test_stacks_that_only_a_later_input_has_are_shown(new):
    paths = [sample_at(new(fields=DEFAULT_FIELDS & ~Sample.CALLCHAIN), [1], "parse").save_file("a"),
             sample_at(new(), [2], "main;sort", period=3).save_file("b")]
    check_both_orders(paths, at([1], "parse") + at([2], "main;sort", 3),
                      views=[view for view in COMMANDS if view != "call graph"])
    assert {"main;sort": 3}.items() <= {row["stack"]: row["weight"]
                                        for row in rows_of("call graph", paths)}.items()
    report = perfreel("report", "-i", *paths, "-s", "sym", "-g", "none", "-t", "|").stdout
    assert [line for line in report.splitlines() if "|" in line] == [
        "# Children|Self|Symbol", "75.00%|75.00%|[.] sort", "75.00%|0.00%|[.] main",
        "25.00%|25.00%|[.] parse"]


def test_cpus_that_only_a_later_input_has_are_shown(new):
    later = sample_at(sample_at(new(), [2], "sort", cpu=1), [3], "parse", cpu=2)
    paths = [sample_at(new(fields=DEFAULT_FIELDS & ~Sample.CPU), [1]).save_file("a"),
             later.save_file("b")]
    check_both_orders(paths, at([2], "sort"), "--cpu", "1")
    script = perfreel("script", "-i", *paths, "-F", "cpu,time").stdout
    assert re.findall(r"\[(\d+)] +([23])\.", script) == [("001", "2"), ("002", "3")]
    samples = json.loads(run_view("json", paths).stdout)["samples"]
    assert [sample.get("cpu") for sample in samples] == [-1, 1, 2]


@pytest.mark.threaded
def test_events_that_only_a_later_input_has_are_shown(new):
    later = new({"page-faults": PAGE_FAULTS, "cpu-clock": CPU_CLOCK})
    sample_at(sample_at(later, [2], "sort", period=7), [3], event="cpu-clock")
    paths = [sample_at(new(), [1]).save_file("a"), later.save_file("b")]
    faults = at([2], "sort", 7, event="page-faults")
    check_both_orders(paths, at([1]) + faults + at([3]))
    check_both_orders(paths, faults, "--event", "page-faults")


def test_waits_that_only_a_later_input_has_are_shown(new):
    paths = [sample_at(new(), [1]).save_file("a"), wait(new(WITH_WAITS), 2, 5).save_file("b")]
    check_both_orders(paths, waited(3), "--time-kind", "off")


@pytest.mark.parametrize("new_id", [1, 2], ids=["same id", "other id"])
def test_a_tracepoint_has_each_inputs_own_format(new_id):
    formats = {
        "old": (format_text("e", 1, [("int size", 4, 1)], '"size=%d", REC->size'), "<i", [1, 3]),
        "new": (format_text("e", new_id, [("long flags", 8, 1), ("int size", 4, 1)],
                            '"size=%d flags=%ld", REC->size, REC->flags'), "<8xi", [2]),
    }
    for name, (text, layout, seconds) in formats.items():
        made = Recording.of_tracepoints([("test", text)])
        made.describe_host(release=name)
        for second in seconds:
            made.trace(0, struct.pack(layout, 10 * second), second * SECOND)
        made.save_file(name)
    paths, texts = ["new", "old"], ["size=10", "size=20 flags=0", "size=30"]
    script = perfreel("script", "-i", *paths, "-F", "trace").stdout
    assert [line.strip() for line in script.splitlines()] == texts
    report = perfreel("report", "-i", *paths, "--sort", "trace").stdout
    assert sorted(re.findall(r"33\.33% +(.*\S)", report)) == texts
    samples = json.loads(run_view("json", paths).stdout)["samples"]
    assert [(sample["size"], "flags" in sample) for sample in samples] == [
        ("10", False), ("20", True), ("30", False)]
    threads = json.loads(run_view("firefox", paths).stdout)["threads"]
    assert sorted((int(data["size"]), "flags" in data) for thread in threads
                  for data in thread["markers"]["data"]) == [(10, False), (20, True), (30, False)]
    run_view("ctf", paths)
    assert re.findall(r"test:e: .*common_pid = 1, (.*) }", ctf_text()) == [
        "size = 10", "flags = 0, size = 20", "size = 30"]


# --time.

def damage(made):
    """Adds a record that is shorter than its own header."""
    made.records.insert(-1, made.encoder.pack("IHH", Record.SAMPLE, 0, 4))
    return made


@pytest.mark.parametrize("span", ["3.5,6.5", "38%-62%"])
def test_a_file_outside_the_time_span_is_not_read(new, span):
    paths = [damage(sample_at(new(), [1, 2, 3])).save_file("early"),
             sample_at(new(), [4, 5, 6]).save_file("within"),
             damage(sample_at(new(), [8, 9, 10])).save_file("late")]
    assert b"offset" in run_view("script", paths, status=1).stderr
    check_both_orders(paths, at([4, 5, 6] if "," in span else [5, 6]), "--time", span)
    assert not run_view("report", paths, "--time", span).stderr


def test_a_file_between_two_time_spans_is_not_read(new):
    paths = [sample_at(new(), [1, 2]).save_file("a"),
             damage(sample_at(new(), [4, 5])).save_file("b"),
             sample_at(new(), [7, 8]).save_file("c")]
    check_views(paths, at([2, 7]), "--time", "2,3 6,7")


def test_a_span_that_no_file_touches_is_empty(new):
    paths = [damage(sample_at(new(), [n, n + 1])).save_file(f"{n}.data") for n in (1, 3)]
    assert {view: rows_of(view, paths, "--time", "50,60") for view in COMMANDS} == {
        view: [] for view in COMMANDS}


def test_a_time_span_keeps_the_counters_baseline_from_an_earlier_file(new):
    paths = [read_counters(new(group=True), {1: [100], 2: [250]}).save_file("a"),
             read_counters(new(group=True), {3: [300], 4: [370]}).save_file("b")]
    check_both_orders(paths, at([3], weight=50) + at([4], weight=70), "--time", "2.5,")


def test_a_time_span_keeps_a_wait_that_outlasts_its_files_last_sample(new):
    paths = [wait(new(WITH_WAITS), 1, 8).save_file("a"),
             wait(new(WITH_WAITS), 9, 12, "sort").save_file("b")]
    check_both_orders(paths, waited(3) + waited(1, "sort"), "--time-kind", "off", "--time", "5,10")


def test_a_time_span_keeps_the_state_that_a_file_continues(new):
    paths = [sample_at(new(restate=second == 1), [second]).save_file(f"{second}.data")
             for second in (1, 2, 3)]
    check_both_orders(paths, at([3]), "--time", "2.5,")


@pytest.mark.threaded
def test_a_time_span_keeps_the_start_of_perfs_one_zstd_stream(new):
    files = [sample_at(new(), range(start, start + 10)) for start in (1, 11, 21)]
    paths = []
    for made, payload in zip(files, zstd(b"".join(made.records) for made in files)):
        version, zstd_type, level, ratio, ring_size = 0, 1, 1, 1, 1 << 20
        made.features[Feature.COMPRESSED] = made.encoder.pack("5I", version, zstd_type, level,
                                                              ratio, ring_size)
        made.records = [made.encoder.compressed(payload)]
        paths.append(made.save_file(f"{len(paths)}.data"))
    check_both_orders(paths, at(range(1, 31)))
    check_both_orders(paths, at(range(25, 31)), "--time", "25,")


def test_a_file_that_has_no_sample_time_is_read_for_its_span(new):
    paths = [sample_at(new(), [n, n + 1]).save(f"{n}.data") for n in (1, 3, 5)]
    check_both_orders(paths, at([2, 3]), "--time", "2,3")


def test_a_truncated_file_is_not_skipped_for_the_span_of_what_is_left(new):
    short, whole = sample_at(new(), [1, 2, 5]).save("short"), sample_at(new(), [6]).save("whole")
    Path(short).write_bytes(Path(short).read_bytes()[:-8])
    assert "is truncated" in perfreel("script", "-i", short, whole, "--time", "5,").stderr
