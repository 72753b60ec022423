"""Go programs: names, lines and whole stacks from the pclntab, however they were linked."""

import collections
import os
import re

import pytest

from elf import addresses
from golang import SERVING, SOURCE, STRIPPED, SWITCHES, build, check_unwound, go
from perfdata import Recording
from recording import record
from script_output import stacks
from support import WORKLOADS, need_recording, perfreel

BUILDS = {
    "plain": [],
    "stripped": [STRIPPED],
    "pie": ["-buildmode=pie", STRIPPED],
    "cgo": [WORKLOADS / "gopher_cgo.go"],
    "cgo-pie": ["-buildmode=pie", STRIPPED, WORKLOADS / "gopher_cgo.go"],
}


def sampled(program, mode):
    need_recording()
    record("-e", "cpu-clock:u", "-F", 4000, "--call-graph", mode, "--", program, 400)
    return stacks("perf.data")


def line_with(text):
    return 1 + next(n for n, line in enumerate(SOURCE.read_text().split("\n")) if text in line)


@pytest.mark.threaded
@pytest.mark.parametrize("mode", ["dwarf,32768", "live"])
@pytest.mark.parametrize("kind", BUILDS)
def test_stacks_are_whole_and_have_no_false_caller(kind, mode):
    found = sampled(build(*BUILDS[kind]), mode)
    check_unwound(found)
    if kind == "cgo":
        assert {(stack[0], *stack[-2:]) for stack in found if stack[-1] == "c_leaf"} == {
            ("runtime.asmcgocall", "c_caller", "c_leaf")}


@pytest.mark.parametrize("kind", ["plain", "pie"])
def test_frame_pointers_stop_where_the_goroutine_is_left(kind):
    found = sampled(build(*BUILDS[kind]), "fp")
    assert any(stack[-1] == "main.work" and stack[:3] == SERVING[:3] for stack in found)
    assert not [stack for stack in found if SWITCHES & set(stack[1:])]


def test_lines_and_inlined_calls_survive_stripping_and_travel():
    sampled(build(STRIPPED), "live")
    perfreel("inject", "--symbols", "-i", "perf.data", "-o", "portable")
    os.mkdir("empty")
    for flags in ([], ["-i", "portable", "--symfs", "empty"]):
        text = perfreel("script", "-F", "ip,sym,srcline", "-S", "main.work", *flags).stdout
        lines = collections.defaultdict(set)
        for name, line in re.findall(r"(main\.\w+).*\n +gopher\.go:(\d+)", text):
            lines[name].add(int(line))
        assert {line_with("for i := 0; i < n"), line_with("sink += i")} & lines["main.work"]
        assert lines["main.route"] == {line_with("the inlined call")}
        assert lines["main.serve"] == {line_with("the outer call")}


@pytest.mark.parametrize("arch", ["amd64", "arm64", "386", "s390x"])
def test_every_function_has_the_name_and_line_that_go_gives_it(arch):
    """The symbols that stripping removes say where the functions are."""
    program = build(GOARCH=arch, CGO_ENABLED="0")
    starts = sorted({address for name, address in addresses(program).items()
                     if name.startswith(("main.", "time.", "runtime.")) and ".." not in name})
    theirs = go("tool", "addr2line", program,
                input="".join(f"{start:x}\n" for start in starts)).split("\n")
    expected = {start: (name, place)
                for start, name, place in zip(starts, theirs[::2], theirs[1::2])
                if name != "?"}
    made = Recording()
    made.map_program(build(STRIPPED, GOARCH=arch, CGO_ENABLED="0"), with_build_id=False)
    for start in expected:
        made.sample(start)
    text = perfreel("script", "-i", made.save(), "-F", "ip,sym,srcline", "--no-inline",
                    "--full-source-path").stdout
    assert re.findall(r"\t *\w+ (.*)\n +(\S+)", text) == list(expected.values())
    assert len(expected) > 500
