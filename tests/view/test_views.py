"""The text of `script` and `report`, beside perf's."""

import os
import pty
import random
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from elf import addresses
from perf_abi import CPU_CLOCK, Context, Sample
from perfdata import DEFAULT_FIELDS, KERNEL_FUNCTION, Recording
from support import PERFREEL, WORKLOADS, need_recording, need_root, peer, perfreel, run, workload


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Two events with stacks."""
    need_recording()
    path = tmp_path_factory.mktemp("views") / "perf.data"
    perfreel("record", "-N", "-o", path, "-g", "--sample-cpu", "-k", "monotonic",
             "-e", "cpu-clock/period=200000/u,task-clock/period=900000/u",
             workload("stacks"), "2", "12000")
    return path


def beside_perf(view, path, flags):
    """Returns our text and perf's. An ifunc's PLT stub has several valid names, so it gets none."""
    arguments = [view, "-i", path, "--no-inline", *flags.split()]
    return [re.sub(r"\S+@plt", "@plt", run(program, *arguments).stdout)
            for program in (PERFREEL, peer("perf-new"))]


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", [
    "", "-G", "--ns -F +pid,-period,+misc", "-F comm,tid,tod,ip,sym --max-stack 2",
    "-F sw:cpu,ip,dso,dsoff -G", "-G --cpu 0", "--symbols leaf -G",
])
def test_script_prints_what_perf_prints(recording, flags):
    ours, perfs = beside_perf("script", recording, flags)
    assert ours.splitlines() == perfs.splitlines() and (ours or "--cpu" in flags)


def test_script_shows_sideband_records_as_perf_does():
    need_recording()
    perfreel("record", "-N", "-o", "perf.data", "--switch-events", workload("stacks"), "2", "100")
    flags = "--show-task-events --show-mmap-events --show-switch-events"
    ours, perfs = (re.findall(r".*(?<! 0\.000000): PERF_RECORD.*", text)
                   for text in beside_perf("script", "perf.data", flags))
    assert ours == perfs
    assert all(kind in "".join(ours) for kind in ("FORK", "EXIT", "MMAP2", "COMM", "SWITCH OUT"))


def test_kernel_code_has_no_offset_in_a_file():
    made = Recording()
    made.sample([Context.KERNEL, KERNEL_FUNCTION])
    made.save()
    assert perfreel("script", "-F", "ip,dsoff").stdout.split()[1:] == ["(in_kernel)"]


def test_script_shows_where_events_were_lost():
    made = Recording()
    made.lost(73)
    made.save()
    result = perfreel("script", "--show-lost-events")
    assert result.stdout.endswith("1.000000: PERF_RECORD_LOST lost 73\n") and "73" in result.stderr
    assert "# Total Lost Samples: 73\n" in perfreel("report").stdout


def test_data_src_is_decoded_as_perf_does():
    made, chance = Recording(fields=DEFAULT_FIELDS | Sample.DATA_SRC), random.Random(1)
    for _ in range(300):
        level = chance.choice([0, *range(1, 7), *range(8, 16)]) << 33 | chance.randrange(5) << 43
        made.sample("main", data_src=chance.getrandbits(33) & chance.getrandbits(33) | level
                    | chance.getrandbits(6) << 37)
    # perf pads the words, and cuts them off at about a hundred characters.
    ours, perfs = ([line.removesuffix("10008").rstrip()[:96] for line in text.splitlines()]
                   for text in beside_perf("script", made.save(), "-G -F data_src,ip"))
    assert ours == perfs and len(ours) == 300


def rows_of(report):
    """Rows of equal weight may come in any order. A chain's stray word may point into a mapping:
    perf lists such an unnamed caller by address, and we by offset, as both do an unnamed leaf."""
    report = re.sub(r"(0\.00% +0  \[\.\] 0x)[0-9a-f]{13}", r"\1", report)
    return sorted(line.split() for line in report.splitlines()
                  if re.match(r" +\d+\.\d\d% |# (Samples|Event count|Children|Overhead)", line))


@pytest.mark.parametrize("flags", [
    "--no-children -n", "--no-children --sort pid,cpu --show-total-period", "-n --sort sym",
    "--sort dso --percent-limit 5", "--no-children --symbols leaf,compare",
    "--no-children --symbols leaf,compare --percentage relative",
])
def test_totals_equal_perfs(recording, flags):
    ours, perfs = beside_perf("report", recording, f"--stdio -g none {flags}")
    assert rows_of(ours) == rows_of(perfs) and len(rows_of(ours)) > 6


@pytest.fixture
def tree():
    """No two branches weigh the same, so their order is fixed. One function is recursive."""
    program, made = workload("stacks", "-static"), Recording()
    made.addresses = addresses(program)
    made.comm(1, "stacks")
    made.mmap(program, 0x400000, 0x100000)
    for stack, period in (("main;run;step_00;leaf", 5000), ("main;run;step_01;step_02;leaf", 2100),
                          ("main;run;step_01;compare", 1300), ("main;run;step_01", 700),
                          ("main;step_03;step_04;step_03;compare", 410), ("step_05;leaf", 330),
                          ("main;run;step_00;step_06", 30)):
        made.sample(stack, period=period)
    perfreel("inject", "-i", made.save("piped"), "-o", "perf.data")  # or perf shows no children
    return "perf.data"


@pytest.mark.parametrize("flags", [
    "--no-children", "-g callee", "--no-children -g graph,5,caller,count", "--sort comm,sym",
    "--no-children -g flat", "--no-children -g folded,0,caller,period", "--percent-limit 10",
    "--no-children -g fractal,15", "--no-children --sort sym",
])
def test_call_graphs_are_drawn_as_perf_draws_them(tree, flags):
    ours, perfs = ([line.rstrip() for line in text.splitlines() if line[:1] != "#" and line.strip()]
                   for text in beside_perf("report", tree, f"--stdio {flags}"))
    # On the same input, perf occasionally marks its remainder line as inlined.
    perfs = [line.replace("[...] (inlined)", "[...]") for line in perfs]
    assert ours == perfs and "step_00" in "".join(ours)


def test_tracepoints_are_totalled_by_their_text():
    need_root()
    perfreel("record", "-N", "-o", "perf.data", "-e", "syscalls:sys_enter_dup2", "sh", "-c",
             "exec 7>&1; exec 8>&1; exec 7>&-; exec 7>&1")
    ours, perfs = beside_perf("report", "perf.data", "--stdio -n --sort trace")
    assert rows_of(ours) == rows_of(perfs) and re.search(r" 2  oldfd: \w+1, newfd: \w+7", ours)


def test_a_separator_gives_unpadded_columns(tree):
    lines = perfreel("report", "-g", "none", "-n", "-t", "_").stdout.splitlines()
    assert "# Children_Self_Samples_Command_Shared Object_Symbol" in lines
    assert "41.54%_7.09%_1_stacks_stacks_[.] step.01" in lines


def test_a_call_that_ends_its_function_is_attributed_to_that_function():
    Path("ends.s").write_text("".join(f".type {name},%function\n{name}: .zero 16\n.size {name},16\n"
                                      for name in ("dies", "next")))
    run(peer("gcc"), "-shared", "-nostdlib", "ends.s", "-o", "ends.so")
    start = int(re.search(r"(\w+) t next", run("nm", "ends.so").stdout)[1], 16)
    made = Recording()
    made.mmap(Path("ends.so").resolve(), 0x10000, 0x10000)
    made.sample([Context.USER, 0x10000 + start, 0x10000 + start])
    assert perfreel("script", "-F", "ip,sym,symoff", "-i", made.save()).stdout.split()[1::2] == \
        ["next+0x0", "dies+0x10"]


def test_source_lines_are_given_on_request(tree):
    source = (WORKLOADS / "stacks.c").read_text().splitlines()
    start = next(index for index, line in enumerate(source) if "int compare(" in line)
    for view in ("script -F ip,srcline -G", "report --sort srcline -g none --no-children"):
        text = perfreel(*view.split(), "--symbols", "compare")
        lines = {int(line) for line in re.findall(r"stacks\.c:(\d+)", text.stdout)}
        assert len(lines) == 1 and start < lines.pop() <= start + 5


@pytest.mark.threaded
@pytest.mark.parametrize("view", ["script -F +srcline", "report -g graph,0.1"])
def test_real_output_is_the_same_with_one_worker_or_many(recording, view):
    one, many = (perfreel(*view.split(), "-i", recording, "--workers", count).stdout
                 for count in (1, 4))
    assert one == many and "step_00" in one


def collapse(script):
    """Parses the text by the rules of the FlameGraph project's stackcollapse-perf.pl."""
    threads = Counter()
    for head, *frames in (block.split("\n") for block in script.split("\n\n")[:-1]):
        threads[re.match(r"([^#\s].*?)\s+(\d+)/*(\d+)*\s+(\[\d+\] +)?[\d.]+: .*: $", head)[1]] += 1
        assert frames and all(re.fullmatch(r"\s+(\w+)\s*(.+) \((\S*)\)", line) for line in frames)
    return threads


def test_awkward_names_stay_distinct_visible_and_parseable():
    need_recording()
    perfreel("record", "-N", "-o", "perf.data", "-g", workload("names"))
    names = {"a 12 3", "a_12_3", "x;y", r"new\x0aline", "<script>", "</script><b>", r'q"\\xff'}
    script, report = perfreel("script").stdout, perfreel("report", "--sort", "comm").stdout
    assert names <= set(collapse(script)) and all(name in report for name in names)


def test_no_control_character_reaches_the_terminal():
    made = Recording({"\033]0;event\a": CPU_CLOCK})
    made.map("\033[2J\x9b")
    for name in ("\033[31m", "#hash", " space", ""):
        made.comm(1, name)
        made.sample("\033[2J\x9b")
    made.save()
    assert len(collapse(perfreel("script").stdout)) == 4
    for view in ("script --show-mmap-events --show-task-events -F +srcline",
                 "report -s +pid,srcline"):
        result = perfreel(*view.split())
        assert r"\x1b[2J" in result.stdout
        assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]", result.stdout + result.stderr)


@pytest.mark.parametrize("arguments, first, second", [
    ("script --header", "# ========", "leaf"), ("report --header", "# ========", "# Samples"),
    ("report --header-only", "# event", "# ========"), ("report --stats", "SAMPLE", "events"),
    ("script -D", "PERF_RECORD_COMM", "PERF_RECORD_SAMPLE"),
])
def test_the_recording_itself_can_be_shown(tree, arguments, first, second):
    assert second in perfreel(*arguments.split()).stdout.partition(first)[2]


@pytest.mark.parametrize("view", ["report", "script"])
def test_a_terminal_gets_a_pager(tree, view, monkeypatch):
    monkeypatch.setenv("PAGER", "sleep 0.05; cat > paged")
    monkeypatch.delenv("PERF_PAGER", raising=False)
    plain = perfreel(view).stdout
    assert not Path("paged").exists()
    controller, terminal = pty.openpty()
    perfreel(view, stdout=terminal, stderr=terminal)
    os.close(controller)
    os.close(terminal)
    assert Path("paged").read_text() == plain


def test_a_missing_pager_loses_no_text(tree, monkeypatch):
    monkeypatch.setenv("PERF_PAGER", "no-such-pager")
    controller, terminal = pty.openpty()
    perfreel("report", "-g", "none", stdout=terminal)
    assert b"# Samples" in os.read(controller, 4096)
    os.close(controller)
    os.close(terminal)


def test_a_closed_pipe_is_no_error_but_a_full_disk_is(recording):
    script = subprocess.Popen([PERFREEL, "script", "-i", recording], stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE)
    script.stdout.close()
    assert script.stderr.read() == b"" and script.wait() == -signal.SIGPIPE
    script.stderr.close()
    with open("/dev/full", "w") as full:
        for view in ("script", "report"):
            assert "No space" in perfreel(view, "-i", recording, stdout=full, status=1).stderr


@pytest.mark.threaded
def test_a_large_forest_is_weighed_exactly():
    """With this many distinct stacks, workers list the frames while another thread weighs them."""
    chance, made = random.Random(5), Recording()
    names, comms = [f"f{number}" for number in range(12)], {1: "one", 2: "two"}
    children, own = Counter(), Counter()
    for tid, comm in comms.items():
        made.comm(tid, comm, pid=1)
    made.map(*names)
    for _ in range(60_000):
        stack, tid = chance.choices(names, k=chance.randint(6, 10)), chance.choice((1, 2))
        made.sample(";".join(stack), tid, pid=1)
        children.update((comms[tid], name) for name in set(stack))
        own[comms[tid], stack[-1]] += 1
    text = perfreel("report", "-i", made.save(), "--sort", "comm,dso", "-n", "-q", "-g", "none")
    assert {tuple(cells[3:]): (cells[0], int(cells[2]))
            for cells in map(str.split, text.stdout.splitlines()) if cells} \
        == {key: (f"{100.0 * count / 60_000:.2f}%", own[key]) for key, count in children.items()}
