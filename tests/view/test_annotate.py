"""`annotate`: the right code, the right source, and perf's counts."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest

from annotation import BIAS, annotate, check_every_function_decodes, instructions
from elf import addresses, build_id
from jitdump import CODE, PID, JitDump
from perfdata import KERNEL_TEXT, Recording
from recording import record
from support import need_recording, peer, perfreel, run, workload

SOURCE = """\
#include <unistd.h>
volatile int sink;
static inline void bump(int n) { sink += n; /* INLINED \x1b[2J */ }
__attribute__((noinline)) void other(void) { sink = 0; }
__attribute__((noinline)) void work(int n)
{
\tfor (int i = 0; i < n; i++)
\t\tbump(i);
\tother();
\tsink = getpid();
}
int main(int c, char **v) { work(c); }
"""


def build(source=SOURCE, directory="src/deep"):
    Path(directory).mkdir(parents=True, exist_ok=True)
    path = Path(directory, "work.c").resolve()
    path.write_text(source)
    os.utime(path, (1e9, 1e9))
    run("gcc", "-O2", "-g", "-o", "program", path)
    return path


def sampled(program="program", function="work", offsets=(0,), path="perf.data", now=10**9):
    made = Recording(now=now)
    made.map_program(program, BIAS)
    for offset in offsets:
        made.sample(BIAS + addresses(program)[function] + offset, period=10)
    return made.save(path)


def code_of(text):
    return [code for _, code in instructions(text).values()]


@pytest.mark.parametrize("recorder", ["ours", "perf-new"])
def test_each_instructions_count_is_perfs(recorder):
    need_recording()
    command = ["-e", "cpu-clock:u", "--", workload("stacks"), 2, 20000]
    if recorder == "ours":
        record(*command)
    else:
        run(peer("perf-new"), "record", "-N", "-o", "perf.data", *command)
    ours = instructions(annotate("-n", "leaf").stdout)
    theirs = instructions(run(peer("perf-new"), "annotate", "--stdio", "-n", "-s", "leaf").stdout)
    counts = {address: count for address, (count, _) in ours.items()}
    assert counts == {address: count for address, (count, _) in theirs.items()}
    assert sum(counts.values()) > 20


def test_it_shows_source_inlined_calls_jumps_and_named_calls():
    build()
    text = annotate("-i", sampled(), "work").stdout
    code = "\n".join(code_of(text))
    assert re.search(r"^j\w+ +\w+ <work\+0x\w+>$", code, re.M)
    assert f"{addresses('program')['other']:x} <other>" in code and "<getpid@plt>" in code
    assert "work.c:3 in bump (inlined at work.c:8)" in text
    assert ": 7            for (int i = 0; i < n; i++)\n" in text
    assert "INLINED \\x1b[2J" in text and "\x1b" not in text


def test_the_columns_and_the_syntax_can_be_chosen():
    build()
    second = list(instructions(annotate("-i", sampled()).stdout))[1] - addresses("program")["work"]
    sampled(offsets=(0, second, second, second))

    def first_two(*flags):
        return [value for value, _ in instructions(annotate(*flags).stdout).values()][:2]

    assert first_two() == [25, 75] and first_two("-n") == [1, 3]
    assert first_two("--show-total-period") == [10, 30]
    assert "%" in annotate().stdout and "%e" not in annotate("-M", "intel").stdout
    assert instructions(annotate("--objdump", "objdump").stdout).keys() \
        == instructions(annotate().stdout).keys()


def test_several_files_add_up_and_two_builds_stay_apart():
    build()
    sampled(path="a.data")
    sampled(path="b.data", offsets=(0, 0), now=2 * 10**9)
    perfreel("buildid-cache", "--add", "program")
    build(SOURCE.replace("getpid", "getuid"))
    sampled(path="c.data", now=3 * 10**9)
    old, new = annotate("-n", "-i", "a.data", "-i", "b.data", "-i", "c.data").stdout.split(
        "Source code & Disassembly")[1:]
    assert "(3 samples" in old and "<getpid@plt>" in old and "<getuid@plt>" not in old
    assert "(1 samples" in new and "<getuid@plt>" in new


def test_a_binary_that_is_gone_comes_from_the_store():
    need_recording()
    shutil.copy(workload("spin", "-DHOT=gone_soon"), "spin")
    record("-e", "cpu-clock:u", "--", "./spin", 100)
    before = annotate("gone_soon").stdout
    Path("spin").unlink()
    assert annotate("gone_soon").stdout == before and instructions(before)


def test_a_portable_recording_has_lines_but_no_code():
    build(SOURCE + "int portable;")
    perfreel("archive", sampled())
    Path("program").unlink()
    result = annotate("-i", "perf.data.portable", "work", status=1)
    assert "cannot annotate work in program" in result.stderr and "buildid-cache" in result.stderr
    assert re.search(r"100.00 : \d", annotate("-i", "perf.data.portable", "--source-only").stdout)


def test_sources_are_found_under_a_prefix_and_assembly_is_shown_without_them():
    source = build()
    sampled()
    Path("src").rename("moved")
    bare = annotate()
    assert "--prefix" in bare.stderr and "work.c:7" in bare.stdout and "for (" not in bare.stdout
    found = annotate("--prefix", "moved", "--prefix-strip", len(source.parts) - 3)
    assert "for (" in found.stdout and found.stderr == ""
    assert instructions(bare.stdout) == instructions(found.stdout)


def test_sources_come_from_debuginfod(debuginfod):
    source = build(SOURCE + "int served;")
    sampled()
    served = Path(f"served/buildid/{build_id('program')}/source{source}")
    served.parent.mkdir(parents=True)
    source.rename(served)
    assert "for (" not in annotate().stdout and not debuginfod
    assert "for (" in annotate("--debuginfod").stdout


@pytest.mark.parametrize("flags", [[], ["--source-only"]])
def test_a_source_that_is_newer_than_the_binary_is_flagged(flags):
    source = build()
    sampled()
    assert annotate(*flags).stderr == ""
    os.utime(source, (time.time() + 100,) * 2)
    assert f"{source} is newer than the binary" in annotate(*flags).stderr


def test_source_only_gives_each_line_its_share():
    build()
    made = Recording()
    made.map_program("program", BIAS)
    for function in ("other", "other", "other", "main"):
        made.sample(BIAS + addresses("program")[function])
    text = annotate("-i", made.save(), "--source-only").stdout
    assert re.findall(r"([\d.]+) : (\d+)", text) == [("75.00", "4"), ("25.00", "12")]
    assert re.findall(r" : (\d+|\.\.\.)", text) == [*"1234567", "...", "9", "10", "11", "12"]


@pytest.mark.unsanitized
def test_every_instruction_of_glibc_decodes():
    mnemonics = check_every_function_decodes(Path(run("gcc", "-print-file-name=libc.so.6")
                                                  .stdout.strip()).resolve())
    assert os.uname().machine != "x86_64" or {"kmovd", "vpternlogd"} <= mnemonics


def test_aarch64_code_decodes_on_any_host():
    Path("a.s").write_text("""
        .arch armv9-a+memtag
        .globl plain, modern
        .type plain, %function; .type modern, %function
        plain: subs x0, x0, 1; b.ne plain; tbz x1, 3, 1f; bl modern; 1: ret
        .size plain, . - plain
        modern: ptrue p0.b; irg x0, x1; cbz x0, modern; ret
        .size modern, . - modern""".replace(";", "\n"))
    run(peer("aarch64-linux-gnu-as"), "a.s", "-o", "a.o")
    run(peer("aarch64-linux-gnu-ld"), "--build-id", "-e", "plain", "a.o", "-o", "arm")
    plain, modern = (code_of(annotate("-i", sampled("arm", name)).stdout)
                     for name in ("plain", "modern"))
    assert [re.findall(r"^\S+|<.*>", code) for code in plain + modern] == [
        ["subs"], ["b.ne", "<plain>"], ["tbz", "<plain+0x10>"], ["bl", "<modern>"], ["ret"],
        ["ptrue"], ["irg"], ["cbz", "<modern>"], ["ret"]]


def test_what_cannot_be_decoded_is_reported():
    Path("a.s").write_text(".globl f\n.type f, @function\nf: nop\n.byte 0x06\nret\n.size f, 3\n")
    run("gcc", "-nostdlib", "-static", "-Wl,-ef,--build-id", "a.s", "-o", "odd")
    result = annotate("-i", sampled("odd", "f"), env={**os.environ, "PATH": ""})
    assert "1 places in f were not decoded" in result.stderr and len(code_of(result.stdout)) == 3


def test_jit_code_comes_from_the_jitdump_with_its_lines():
    Path("app.js").write_text("first();\nsecond();\n")
    made, dump = Recording(pid=PID, monotonic=True), JitDump()
    dump.load(1, 0x100, 1, "callee", 0, b"\xc3")
    dump.lines(0, [(0, 1, b"app.js"), (1, 2, b"app.js")])
    dump.load(1, 0, 7, "old", 1, b"\x55\xe8\xfa\0\0\0\xc3")
    dump.load(5 * 10**9, 0, 2, "new", 2, b"\x90\xc3")
    dump.save(made)
    made.mmap2("//anon", CODE, 0x1000)
    made.sample(CODE + 1)
    made.sample(CODE, time=6 * 10**9)
    old = annotate("-i", made.save(), "old").stdout
    share, call = instructions(old)[CODE + 1]
    assert share == 100 and re.fullmatch(r"callq? +\w+ <callee>", call)
    assert "second();" in old and code_of(annotate("new").stdout)[0] == "nop"


def test_kernel_code_comes_from_vmlinux():
    Path("k.c").write_text("int n;\nvoid _text(void) { n++; }\nvoid second(void) { _text(); n--; }")
    run("gcc", "-O0", "-g", "-nostdlib", "-fno-pie", "-mcmodel=kernel", "k.c", "-o", "vmlinux",
        "-static", f"-Wl,-Ttext={KERNEL_TEXT:#x},-e_text,--build-id=0x{'ab' * 20}")
    slide, made = 0x600000, Recording()
    made.map_kernel("ab" * 20, KERNEL_TEXT + slide)
    made.sample(addresses("vmlinux")["second"] + slide)
    text = annotate("-i", made.save(), "-k", "vmlinux", "second").stdout
    assert instructions(text)[addresses("vmlinux")["second"] + slide][0] == 100
    assert f"{KERNEL_TEXT + slide:x} <_text>" in text and "n--;" in text


def test_an_unknown_symbol_gets_the_nearest():
    build()
    assert "did you mean 'work'" in annotate("-i", sampled(), "wrok", status=2).stderr
