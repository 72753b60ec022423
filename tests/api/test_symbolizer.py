"""The library's iterator over symbolized samples, judged by `script`."""

import os
import re
import shutil
from pathlib import Path

import pytest

from perf_abi import CPU_CLOCK, PAGE_FAULTS
from perfdata import MS, Recording
from recording import running
from scenes import shop
from script_output import stacks
from support import BUILD, need_recording, perfreel, run, workload
from totals import inputs

pytestmark = pytest.mark.threaded

EXAMPLE = BUILD / "examples/stacks"
PULL = BUILD / "tests/pull-samples"
LINES, NO_INLINE = 1, 2


def pull(*paths, count=-1, flags=0, symfs="", **options):
    return run(PULL, count, flags, symfs, *paths, **options)


def blocks(text):
    return [block.split("\n") for block in text.split("\n\n")[:-1]]


def from_example(*paths):
    """Each sample as (comm, pid, tid, cpu, time, weight, event, frames). A frame is (function,
    DSO, source line), and its DSO is "inlined" if it is, as in `script`."""
    samples = []
    for head, *lines in blocks(run(EXAMPLE, *paths).stdout):
        comm, *numbers, event = re.fullmatch(r"(.*) (\d+)/(\d+) \[(\d+)\] (\d+): (\d+) (.*)",
                                             head).groups()
        frames = map(re.compile(r"\t(.*) \((.*)\)(?: (\S+:\d+))?( inlined)?").fullmatch, lines)
        samples.append((comm, *map(int, numbers), event, [
            (frame[1], "inlined" if frame[4] else frame[2], frame[3]) for frame in frames]))
    return samples


def from_script(*paths):
    text = perfreel("script", *inputs(*paths), "--ns", "--full-source-path", "-F",
                    "comm,pid,tid,cpu,time,period,event,ip,sym,dso,srcline").stdout
    samples = []
    for head, *lines in blocks(text):
        comm, *numbers, event = re.fullmatch(r" *(.*?) +(\d+)/(\d+) +\[(\d+)\] +([\d.]+): +(\d+) +"
                                             r"(.*): ", head).groups()
        frames = re.findall(r"^\t *\w+ (.*) \((.*)\)$(?:\n  ([^\s?]+:\d+))?", "\n".join(lines),
                            re.M)
        samples.append((comm, *(int(number.replace(".", "")) for number in numbers), event,
                        [(name, dso, source or None) for name, dso, source in frames]))
    return samples


@pytest.fixture(scope="module")
def inlines(tmp_path_factory):
    need_recording()
    path = tmp_path_factory.mktemp("inlines") / "perf.data"
    perfreel("record", "-e", "cpu-clock:u", "-F", "1000", "--call-graph", "dwarf", "--sample-cpu",
             "-o", path, workload("inlines"))
    return path


def many(path, count, start=0):
    made = Recording()
    made.comm(1, "busy")
    made.map("main")
    for number in range(count):
        made.sample("main", time=10**9 + start + 2 * number, cpu=number % 3)
        if number % 100 == 0:
            made.round()
    return made.save(path)


def test_the_example_prints_every_field():
    samples = from_example(shop())
    assert len(samples) == 104 and samples == from_script("perf.data")
    assert samples[99] == ("porter", 1, 2, 0, 2 * 10**9 + 100, 10 * MS, "cpu-clock", [
        ("in_kernel", "in_kernel", None), ("[unknown]", "/made/write", None),
        ("[unknown]", "/made/main", None)])
    assert from_example() == samples


def test_a_real_program_is_unwound_and_symbolized_as_script_does(inlines):
    samples = from_example(inlines)
    assert samples == from_script(inlines)
    assert any(name.endswith("::mix") and dso == "inlined" and "inlines.cpp:" in source
               for *_, frames in samples for name, dso, source in frames)


def test_waits_are_left_out_as_in_script():
    made = Recording({"cpu-clock": CPU_CLOCK, "off-cpu": PAGE_FAULTS})
    made.map("main")
    for event in made.events:
        made.sample("main", event=event)
    samples = from_example(made.save())
    assert [sample[6] for sample in samples] == ["cpu-clock"]
    assert samples == from_script("perf.data")


def test_several_inputs_are_merged_in_time_order():
    paths = [many("late", 3000, start=10_000), many("odd", 3000, start=1), many("even", 3000)]
    samples = from_example(*paths)
    assert [sample[4] - 10**9 for sample in samples] == [*range(6000), *range(10_000, 16_000, 2)]
    assert samples == from_script(*paths)


@pytest.mark.parametrize("flags, words", [(0, []), (NO_INLINE, ["--no-inline"])])
def test_flags_choose_inlined_frames_and_lines(inlines, flags, words):
    plain = pull(inlines, flags=flags).stdout
    assert plain.splitlines() == [";".join(stack) for stack in stacks(inlines, *words)]
    assert ("::mix\n" in plain) == (not flags)
    with_lines = pull(inlines, flags=flags | LINES).stdout
    assert ";main:line;" in with_lines and with_lines.replace(":line", "") == plain


@pytest.mark.parametrize("count", [0, 1, 5000])
def test_it_can_be_closed_early(count):
    result = pull(many("a", 30_000), many("b", 30_000, start=1), count=count)
    assert result.stdout == "[unknown]\n" * count and not result.stderr


@pytest.mark.parametrize("compress", [[], ["-z"]])
@pytest.mark.parametrize("path", ["-", "fifo"])
def test_closing_does_not_wait_for_a_pipe(path, compress):
    perfreel("inject", "-i", many("plain", 30_000), *compress, "-o", "file")
    Path("stream").write_bytes(perfreel("inject", "-i", "file", *compress, text=False).stdout)
    os.mkfifo("fifo")
    # After the stream, the writer holds the pipe open until it is killed.
    script = f"exec >{path}; " * (path != "-") + "cat stream; exec sleep 600"
    with running("sh", "-c", script) as writer:
        assert pull(path, count=3, stdin=writer.stdout, timeout=60).stdout == "[unknown]\n" * 3


def test_a_missing_binary_gets_a_remedy_that_a_program_can_use(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # the shared store may have this build
    program = Path(shutil.copy(workload("spin"), "spin")).resolve()
    main = int(re.search(r"(\w+) T main", run("nm", program).stdout)[1], 16)
    made = Recording()
    made.map_program(program, path="/elsewhere/spin")
    made.sample(main + 1)
    result = pull(made.save())
    assert result.stdout == "[unknown]\n" and "/elsewhere/spin" in result.stderr
    assert result.stderr.count("set the symfs option") == 1 and "--symfs" not in result.stderr
    Path("root/elsewhere").mkdir(parents=True)
    program.rename("root/elsewhere/spin")
    result = pull("perf.data", symfs="root")
    assert result.stdout == "main\n" and not result.stderr


def test_corruption_is_reported_after_all_that_was_readable():
    data = bytearray(Path(many("perf.data", 1000)).read_bytes())
    data[len(data) // 16 * 8:len(data) // 16 * 8 + 256] = b"\xff" * 256
    Path("perf.data").write_bytes(data)
    result = pull("perf.data", status=1)
    printed = perfreel("script", "-F", "time", status=1).stdout
    assert 900 < result.stdout.count("\n") == printed.count("\n") and "status 4: " in result.stderr


def test_bad_options_and_inputs_are_refused():
    Path("stacks.folded").write_text("main;f 1\n")
    assert "status 5: the symbolizer's options have an unknown flag" in pull(
        shop(), flags=4, status=1).stderr
    assert "status 1: path 1 of the options is NULL" in pull("perf.data", "", status=1).stderr
    assert re.match("status 2: .*absent.*No such", pull("perf.data", "absent", status=1).stderr)
    assert pull("perf.data", "stacks.folded", status=1).stderr == (
        "status 5: stacks.folded holds folded stacks, with totals but no single samples; "
        "open the recording that it was made from\n")
