"""perf's other layouts for `report` and `script`."""

import re
from pathlib import Path

import pytest

import scenes
from perfdata import Recording
from recording import record
from support import need_recording, need_root, peer, perfreel, run, workload


def body(*flags):
    text = perfreel("report", "-g", "none", *flags).stdout
    return [line.rstrip() for line in text.splitlines() if line and line[0] != "#"]


def test_a_hierarchy_nests_each_key():
    assert body("-i", scenes.shop(), "--event", "cpu-clock", "-H", "-s", "comm,dso") == [
        "    60.00%     clerk",
        "       40.00%     compare",
        "       20.00%     sort",
        "    40.00%     porter",
        "       20.00%     in_kernel",
        "       20.00%     write"]


def test_a_hierarchy_and_symoff_agree_with_perf():
    need_recording()
    record("-e", "cpu-clock:u", "--", workload("stacks"), 2, 20000)
    for flags in (["--hierarchy"], ["--sort", "symoff"]):
        text = run(peer("perf-new"), "report", "--stdio", "-n", *flags).stdout

        def own_code(lines):
            return sorted(line.split() for line in lines if re.search(r"stacks|leaf|step_", line)
                          and line[0] != "#")

        assert own_code(body("-n", *flags)) == own_code(text.splitlines()) != []


def test_a_hierarchys_leaves_have_call_graphs():
    text = perfreel("report", "-i", scenes.shop(), "-H", "-s", "comm,dso").stdout
    assert re.search(r"compare\n +\|\n +---0x40008\n", text)


def test_group_puts_the_events_side_by_side():
    rows = [line.split() for line in body("-i", scenes.shop(), "--group", "--no-children", "-n",
                                          "-s", "comm")]
    assert rows == [["60.00%", "0.00%", "60", "0", "clerk"],
                    ["40.00%", "100.00%", "40", "4", "porter"]]
    assert body("--group", "--no-children", "-s", "comm", "-t", ",", "--percent-limit", 70) \
        == ["40.00%,100.00%,porter"]


def test_threads_have_their_exact_counts():
    need_root()
    result = record("-s", "-e", "syscalls:sys_enter_getppid", "--", workload("storm"), 3, 700)
    lines = perfreel("report", "-T").stdout.split("#     PID")
    if "will record no counts" in result.stderr:
        assert len(lines) == 1
    else:
        assert [line.split()[2] for line in lines[1].splitlines()[1:]].count("700") == 3
    assert "no counts of threads" in perfreel("report", "-T", "-i", scenes.shop()).stderr


def test_widths_clip_and_pad():
    assert body("-i", scenes.nap(), "--no-children", "-s", "comm,dso", "-w", "10,3,0") \
        == ["     100.00%  sle  work"]


def test_one_long_name_does_not_widen_the_other_rows():
    name = "std::vector<" * 40
    Path("in.folded").write_text(f"{name} 1\nshort 2\n")
    text = perfreel("report", "-i", "in.folded", "-g", "none", "-s", "sym,dso").stdout
    assert [len(line) < 80 for line in text.splitlines()].count(False) == 1 and name in text


@pytest.mark.parametrize("flag, times", [("--reltime", [0, 2, 7]), ("--deltatime", [0, 2, 5])])
def test_script_times_count_from_a_line_that_is_shown(flag, times):
    made = Recording()
    made.map("shown", "hidden")
    for second, function in ((9, "hidden"), (10, "shown"), (11, "hidden"), (12, "shown"),
                             (17, "shown")):
        made.sample(function, time=second * 10**9)
    text = perfreel("script", "-i", made.save(), "-F", "time", "--dsos", "shown", flag).stdout
    assert text.split() == [f"{time}.000000:" for time in times]


@pytest.mark.parametrize("flag", ["--reltime", "--deltatime"])
def test_script_times_are_perfs(flag):
    need_recording()
    record("-e", "cpu-clock:u", "-F", 20000, "--", workload("stacks"), 2, 20000)
    flags = ["script", "--ns", "-F", "time", flag]
    assert perfreel(*flags).stdout.split() == run(peer("perf-new"), *flags).stdout.split()
