"""The browser of `report` and `annotate`, in a real terminal."""

import os
import random
import re
import signal
from pathlib import Path

import pytest

import scenes
from annotation import BIAS
from elf import addresses
from perfdata import Recording
from support import perfreel, workload
from tmux import terminal


@pytest.fixture
def screen():
    with terminal() as own:
        yield own


def rows(lines):
    """The words of each line between the titles and the status line."""
    return [line.split() for line in lines[2:-1] if line]


def shop(screen, *flags):
    screen.start("report", "-i", scenes.shop(), "--sort", "dso", *flags)
    return screen.wait_for("q quit")


def test_the_table_has_the_numbers_of_the_text_report():
    chance, made = random.Random(7), Recording()
    names = [f"f{number}" for number in range(9)]
    made.comm(1, "one")
    made.comm(2, "two", pid=1)
    made.map(*names)
    for _ in range(400):
        made.sample(";".join(chance.choices(names, k=chance.randint(1, 7))), chance.choice((1, 2)),
                    pid=1, period=chance.randint(1, 1000))
    flags = ["report", "-i", made.save(), "--sort", "comm,dso", "-n"]
    text = perfreel(*flags, "-q", "-g", "none").stdout
    with terminal(100, 30) as screen:
        screen.start(*flags)
        assert [row[1:] for row in rows(screen.wait_for("q quit"))] \
            == [line.split() for line in text.splitlines() if line]


def test_a_row_opens_into_callees_and_callers(screen):
    screen.start("report", "-i", scenes.shop())
    screen.wait_for("q quit")
    main, parse, sort = (f"0x{0x10000 * n + 8:x}" for n in (1, 2, 3))
    screen.press("Enter")
    lines = screen.wait_for(parse)
    assert rows(lines)[:3] == [
        ["-", "60.00%", "0.00%", "clerk", "main", "[.]", "0x0000000000000008"],
        ["+", "30.00%", parse], ["+", "30.00%", sort]]
    screen.press("C", "Down", "Down", "c", "Enter")
    lines = screen.wait_for(main, absent="callees")
    assert "callers" in lines[0]


def test_zooms_narrow_and_escape_undoes_them(screen):
    whole = rows(shop(screen))
    screen.press("t")
    assert [line.split() for line in screen.wait_for("Zoom into")[1:3]] \
        == [["60.00%", "tid=1", "clerk"], ["40.00%", "tid=2", "porter"]]
    screen.press("Down", "Enter")
    lines = screen.wait_for("> tid=2")
    assert lines[0].startswith("40 samples") and ["+", "40.00%", "20.00%", "write"] in rows(lines)
    screen.press("F", "k")
    assert [row[1:3] for row in rows(screen.wait_for("> the kernel"))] == [["100.00%"] * 2]
    screen.press("F", "Escape", "Escape")
    assert rows(screen.wait_for("100 samples")) == whole
    screen.press("/")
    screen.type("SOR")
    assert rows(screen.wait_for("/SOR")) == [["+", "30.00%", "20.00%", "sort"]]
    screen.press("d")
    assert screen.wait_for("> sort")[0].startswith("30 samples")
    screen.press("d", "Home", "l")
    screen.wait_for("comm=porter")


def test_the_sort_key_and_the_event_change_without_the_file(screen):
    shop(screen)
    Path("perf.data").unlink()
    screen.press("o")
    screen.type("comm")
    assert [row[1:] for row in rows(screen.wait_for("porter"))] \
        == [["60.00%", "60.00%", "clerk"], ["40.00%", "40.00%", "porter"]]
    screen.press("Tab")
    assert [row[1:] for row in rows(screen.wait_for("4 samples of page-faults"))] \
        == [["100.00%", "100.00%", "porter"]]
    for keys, message in (("nonsense", "No sample has a label"), ("srcline", "are not loaded")):
        screen.press("o")
        screen.type(keys)
        screen.wait_for(message)


def test_the_time_kind_changes_without_the_file(screen):
    screen.start("report", "-i", scenes.nap(), "--sort", "sym", "--no-children")
    screen.wait_for("of cpu-clock")
    Path("perf.data").unlink()
    screen.press("T")
    assert rows(screen.wait_for("of off-cpu"))[0][1] == "100.00%"
    screen.press("T")
    assert [row[1] for row in rows(screen.wait_for("of wall-time"))] == ["90.00%", "10.00%"]


def test_the_flame_graph_is_to_scale_and_can_be_widened(screen):
    Path("in.folded").write_text("main;wide;deep 2\nmain;wide 1\nmain;thin 1\n")
    screen.start("report", "-i", "in.folded")
    screen.wait_for("q quit")
    screen.press("g")
    assert screen.wait_for("|deep")[2:6] == ["|all", "|main", f"{'|wide':60}|thin", "|deep"]
    screen.press("Down", "Down", "Right")
    screen.wait_for("25.00%  1 samples  thin")
    screen.press("Enter")
    assert screen.wait_for("|thin", absent="|wide")[4] == "|thin"
    screen.press("Escape", "Left", "x")
    assert screen.wait_for("> wide")[2:5] == ["|all", "|wide", "|deep"]
    screen.press("Escape", "c")
    assert screen.wait_for("callers")[3] == f"{'|deep':40}{'|thin':20}|wide"


@pytest.mark.parametrize("command", ["report", "annotate"])
def test_annotation_opens_at_the_hottest_instruction(screen, command):
    program, made = workload("stacks"), Recording()
    made.map_program(program, BIAS)
    made.sample(BIAS + addresses(program)["leaf"])
    code = perfreel("annotate", "-i", made.save()).stdout
    last = int(re.findall(r" : +(\w+): ", code)[-1], 16)
    for _ in range(3):
        made.sample(BIAS + last)
    screen.start(command, "-i", made.save())
    if command == "report":
        screen.wait_for("q quit")
        screen.press("a")
    lines = screen.wait_for("4 samples in leaf")
    assert [line.split()[0] for line in lines if f" {last:x}:" in line] == ["75.00"]
    screen.press("Tab")
    screen.wait_for("25.00", absent="75.00")
    screen.press("s", "t", "t")
    screen.wait_for(lambda lines: lines[1].split()[0] == "1")
    screen.press("q", *["q"] * (command == "report"))
    screen.check_restored()


def test_wide_and_hostile_names_stay_in_their_columns(screen):
    made = Recording()
    made.map("main")
    for tid, name in enumerate(["日本語", "\x1b[2J\x07", "ascii"], 1):
        made.comm(tid, name, pid=1)
        made.sample("main", tid, pid=1, period=10 - tid)
    screen.start("report", "-i", made.save(), "--sort", "comm,dso")
    lines = screen.wait_for("q quit")[2:5]
    assert [line.split()[3] for line in lines] == ["日本語", "\\x1b[2J\\x07", "ascii"]
    assert lines[0].index("main") + 3 == lines[1].index("main") == lines[2].index("main")


@pytest.mark.parametrize("before, has_color", [("", True), ("NO_COLOR=1", False),
                                               ("TERM=vt100", False)])
def test_it_works_with_and_without_colour(screen, before, has_color):
    screen.start("report", "-i", scenes.shop(), before=before)
    screen.wait_for("q quit")
    assert bool(re.search(r"\x1b\[[34][0-7]m", "".join(screen.lines("-e")))) == has_color


def test_it_survives_every_size_in_every_view(screen):
    shop(screen)
    for keys in (["e"], ["g", "Down", "Down"], ["?"]):
        screen.press(*keys)
        for width, height in ((1, 1), (7, 3), (200, 60), (80, 24)):
            screen.tmux("resize-window", "-x", width, "-y", height)
            screen.press("Down", "Right", "NPage", "Up")
    screen.press("q", "g")
    screen.tmux("resize-window", "-x", 100, "-y", 30)
    screen.wait_for(lambda lines: len(lines) == 30 and "q quit" in lines[29])
    screen.press("q")
    screen.check_restored()


def test_random_keys_do_no_harm(screen):
    shop(screen)
    keys = [*"+eECcgatdkxlFTn?", "Enter", "Enter", "Down", "Down", "Down", "Up", "Left", "Right",
            "End", "Home", "Tab", "BTab", "NPage"]
    screen.tmux("send-keys", *random.Random(3).choices(keys, k=600))
    screen.press("Escape", "Escape", "o")
    screen.wait_for("Sort by")
    screen.press("Escape", "q")
    screen.check_restored()


def test_ctrl_z_gives_the_terminal_back_and_fg_takes_it_again(screen):
    before = shop(screen)
    screen.press("C-z")
    screen.check_restored(128 + signal.SIGTSTP)
    screen.type("fg")
    assert screen.wait_for("q quit") == before


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGSEGV"])
def test_a_signal_restores_the_terminal(screen, name):
    shop(screen)
    screen.press("?")
    screen.wait_for("open or close a row")
    os.kill(int(Path("pid").read_text()), signal.Signals[name])
    screen.check_restored(0 if name == "SIGINT" else 128 + signal.Signals[name])


def test_a_pipe_is_read_while_keys_come_from_the_terminal(screen):
    screen.start("report", before=f"cat {scenes.shop()} |")
    screen.wait_for("100 samples")
    screen.press("q")
    screen.check_restored()


def test_loading_shows_progress_and_can_be_interrupted(screen):
    made = Recording()
    made.map("main")
    for _ in range(20000):
        made.sample("main")
        made.round()
    perfreel("inject", "-i", made.save(), "-o", "-", stdout=open("stream", "wb"))
    size = len(made.records[-1] + made.records[-2])
    Path("tail").write_bytes((made.records[-2] + made.records[-1]) * (1_000_000 // size))
    Path("feed").write_text("cat stream; while cat tail; do sleep 0.02; done")
    screen.start("report", before="sh feed |")
    screen.wait_for(lambda lines: "reading: " in lines[0])
    screen.press("C-c")
    screen.type("echo back=$?")
    screen.wait_for("back=130")


@pytest.mark.parametrize("flags, before", [("--stdio --no-pager", ""), ("", "TERM=dumb PAGER=cat")])
def test_text_is_still_to_be_had_on_a_terminal(screen, flags, before):
    screen.start("report", "-i", scenes.nap(), "-g", "none", *flags.split(), before=before)
    assert "# Total Lost Samples: 0" in screen.check_restored()
