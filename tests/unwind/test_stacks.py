"""Unwinding: every stack is complete or says why it is truncated, and has no wrong frame."""

import os
import random
import re
import shutil
import struct
from pathlib import Path

import pytest

from elf import addresses
from perfdata import Recording
from script_output import frames_in, stacks
from support import WORKLOADS, need, need_recording, peer, perfreel, run, workload

NO_FRAME_POINTERS = "-fomit-frame-pointer"
NO_UNWIND_DATA = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
TOOLCHAINS = [("gcc", "bfd"), ("clang", "lld")]


def record(*command, size=8192, frequency=3000, seconds=None, **options):
    """Records user code only, which needs no privilege."""
    need_recording()
    limit = [workload("cpu_limit"), seconds] if seconds else []
    perfreel("record", "-o", "perf.data", "-e", "cpu-clock:u", "-F", frequency, "-m", 512,
             "--call-graph", f"dwarf,{size}", "--", *limit, *command, status=None, **options)


def recorded_stacks(program, *arguments, flags=("--no-inline",), **options):
    """Omits the samples in the dynamic loader, from before the program began."""
    record(program, *arguments, **options)
    text = perfreel("script", "-i", "perf.data", "-F", "ip,sym,dso", "--comms", Path(program).name,
                    *flags).stdout
    return [[frame.name for frame in stack] for stack in frames_in(text)
            if "/ld-linux" not in stack[0].dso]


def build(name, toolchain, *flags):
    compiler, linker = toolchain
    peer(f"ld.{linker}")
    if (WORKLOADS / f"{name}.cpp").exists():
        compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    return workload(name, f"-fuse-ld={linker}", NO_FRAME_POINTERS, *flags, compiler=compiler)


def is_truncated(stack):
    return stack[0].startswith("[truncated")


def from_main(stack, main="main"):
    return ";".join(stack[stack.index(main):]) if main in stack else None


def in_leaf(found, *names):
    chosen = [stack for stack in found if stack[-1] in names]
    assert len(chosen) >= 5, found[:20]
    return chosen


def assert_complete(found, root="main"):
    """In so short a recording, the few samples of starting and exiting may be more than 2%."""
    assert len(found) >= 10
    assert sum(map(is_truncated, found)) <= 0.02 * len(found), list(filter(is_truncated, found))
    assert sum(root not in stack for stack in found) <= max(4, 0.02 * len(found))


@pytest.mark.parametrize("mode", ["dwarf", "live"])
def test_a_frame_gets_a_register_that_its_callee_saved(mode):
    """All but the first sample leave the callee by a compact rule, which skips that register."""
    need(os.uname().machine == "x86_64", "needs an x86-64 machine")
    need_recording()
    perfreel("record", "-o", "perf.data", "-e", "cpu-clock:u", "--call-graph", mode, "--",
             workload("cfa_in_rbx", NO_FRAME_POINTERS))
    found = in_leaf(stacks("perf.data", "--no-inline"), "spin")
    assert {from_main(stack) for stack in found} == {"main;by_rbx;clobbers_rbx;spin"}


def scramble_stacks(size):
    """In each sample, puts a few words of the registers and the stack in others' places, some of
    them a little changed. The copy's two sizes stay."""
    data, choose = bytearray(Path("perf.data").read_bytes()), random.Random(1)
    at, length = struct.unpack_from("2Q", data, 40)
    end = at + length
    while at < end:
        kind, _, record_size = struct.unpack_from("IHH", data, at)
        at += record_size
        if kind != 9 or record_size < size:
            continue
        stack = at - 8 - size
        places = [*range(stack - 8 * 17, stack - 8, 8), *range(stack, stack + 512, 8)]
        for _ in range(4):
            (word,) = struct.unpack_from("Q", data, choose.choice(places))
            word += choose.choice([0, 0, 1, 8, -8, -4096, 1 << 63])
            struct.pack_into("Q", data, choose.choice(places), word % (1 << 64))
    Path("perf.data").write_bytes(data)


def script_both_ways(*flags):
    """--dsos leaves every stack to the full unwinder."""
    leaves = perfreel("script", "-G", "-F", "ip,dso").stdout
    dsos = ",".join(set(re.findall(r"\((.*)\)$", leaves, re.MULTILINE)))
    return [perfreel("script", "-F", "ip,sym,dso", *flags, *every_dso).stdout
            for every_dso in ([], ["--dsos", dsos])]


@pytest.mark.parametrize("size", [512, 16384])
def test_stacks_unwound_side_by_side_equal_those_unwound_alone(size):
    """The programs run at once, and have frames from sp and from fp, signal frames, and more frames
    than a lane holds."""
    Path("deep.c").write_text("""
        volatile long sum;
        static void down(int n) { if (n) down(n - 1); for (int i = 0; i < 300; i++) sum++; }
        int main(void) { for (;;) down(400); }""")
    run(peer("gcc"), "-O0", "deep.c", "-o", "deep")
    programs = [f"{workload('stacks', NO_FRAME_POINTERS)} 2 99999999", "./deep",
                f"{workload('stacks')} 1 99999999", workload("sighandler")]
    script = "".join(f"{workload('cpu_limit')} .2 {program} & " for program in programs)
    record("sh", "-c", f"{script} wait", size=size, frequency=1000)
    together, alone = script_both_ways()
    assert together == alone
    deepest = max(sum(frame.name == "down" for frame in stack) for stack in frames_in(together))
    assert deepest > 300 if size > 512 else "[truncated: stack copy too small]" in together
    for limit in (1, 3, 250, 251, 252):
        cut, alone = script_both_ways("--max-stack", limit)
        assert cut == alone
        assert max(map(len, frames_in(cut))) == min(limit, max(map(len, frames_in(together))))
    scramble_stacks(size)
    scrambled, alone = script_both_ways()
    assert scrambled == alone != together


@pytest.mark.unsanitized
@pytest.mark.parametrize("toolchain, layout", [
    (("gcc", "bfd"), "-pie"), (("gcc", "bfd"), "-static"), (("gcc", "bfd"), "-static-pie"),
    (("gcc", "lld"), "-no-pie"), (("gcc", "gold"), "-pie"), (("gcc", "mold"), "-pie"),
    (("clang", "bfd"), "-no-pie"), (("clang", "lld"), "-pie"), (("clang", "lld"), "-static"),
])
def test_every_linkers_layout_unwinds(toolchain, layout):
    found = recorded_stacks(build("spin", toolchain, layout), 30)
    assert_complete(found)
    assert {(stack[0], from_main(stack)) for stack in in_leaf(found, "hot_original")} == {
        ("_start", "main;mid;hot_original")}


def test_32_bit_programs_unwind():
    need(os.uname().machine == "x86_64", "needs an x86-64 machine")
    Path("stdlib.h").write_text("#define atol(text) 30")
    Path("start.s").write_text(".globl _start; _start: push %esp; push $2; call main; "
                               "xor %ebx, %ebx; mov $1, %eax; int $0x80\n")
    run("gcc", "-m32", "-O2", "-nostdlib", "-static", "-I.", "-Wa,--noexecstack", "start.s",
        WORKLOADS / "spin.c", "-o", "spin")
    found = in_leaf(recorded_stacks("./spin"), "hot_original")
    assert {";".join(stack) for stack in found} == {"_start;main;mid;hot_original"}


def test_debug_frame_is_used_where_eh_frame_is_absent():
    program = build("spin", TOOLCHAINS[0], *NO_UNWIND_DATA, "-g", "-gz")
    found = in_leaf(recorded_stacks(program, 30), "hot_original")
    assert {from_main(stack) for stack in found} == {"main;mid;hot_original"}


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_frame_pointers_are_the_fallback(toolchain):
    program = build("stacks", toolchain, *NO_UNWIND_DATA, "-fno-omit-frame-pointer")
    found = [stack for stack in recorded_stacks(program, 1, 20000) if "_start" not in stack]
    assert_complete(found, root="run")
    for stack in in_leaf(found, "leaf"):
        assert is_truncated(stack) or stack[-2].startswith("step_")


@pytest.mark.parametrize("flags, call_graph, warns", [
    ([NO_FRAME_POINTERS, "-ffixed-rbp"], "fp", True), ([NO_FRAME_POINTERS], "live", False),
    (["-O0"], "fp", False),
])
def test_a_program_without_frame_pointers_gives_a_warning(flags, call_graph, warns):
    need(os.uname().machine == "x86_64", "needs an x86-64 machine")
    need_recording()
    perfreel("record", "-o", "perf.data", "-e", "cpu-clock:u", "--call-graph", call_graph, "--",
             workload("spin", *flags), 300)
    assert ("keep no frame pointers" in perfreel("report").stderr) == warns


def test_code_with_no_way_to_unwind_is_marked_and_never_guessed():
    found = recorded_stacks(build("bigframe", TOOLCHAINS[0], *NO_UNWIND_DATA, "-DKB=1"), seconds=.1)
    assert {";".join(stack) for stack in in_leaf(found, "leaf")} == {
        "[truncated: no unwind data];big;leaf"}


@pytest.mark.parametrize("growth", ["sub $128,%rsp", "add $-128,%rsp", "lea -8(%rsp),%rsp",
                                    "lea -512(%rsp),%rsp"])
def test_a_stale_return_address_in_a_frame_is_not_taken_for_the_caller(growth):
    if os.uname().machine != "x86_64":
        pytest.skip("the program is x86-64 assembly")
    Path("stale.s").write_text(f"""
        .globl main
        earlier: call main
        main: {growth}
              lea main(%rip),%rax
              mov %rax,(%rsp)
        1:    jmp 1b
        .type main,@function
        .size main,.-main
        .section .note.GNU-stack
        """)
    run(peer("gcc"), "stale.s", "-o", "stale")
    found = in_leaf(recorded_stacks("./stale", seconds=0.1), "main")
    assert {";".join(stack) for stack in found} == {"[truncated: no unwind data];main"}


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_a_stack_that_outgrows_its_copy_says_so_and_what_to_change(toolchain):
    program = build("bigframe", toolchain, "-DKB=12")
    found = in_leaf(recorded_stacks(program, seconds=0.1), "leaf")
    assert {";".join(stack) for stack in found} == {"[truncated: stack copy too small];big;leaf"}
    summary = perfreel("report", "-i", "perf.data").stderr
    assert "stack copy too small" in summary and "dwarf,65528" in summary

    found = in_leaf(recorded_stacks(program, size=16384, seconds=0.1), "leaf")
    assert {from_main(stack) for stack in found} == {"main;outer;big;leaf"}


def test_a_copy_that_the_kernel_truncated_is_distinguished_from_a_small_one():
    program = build("bigframe", TOOLCHAINS[0], "-DKB=40", "-DTOUCH=1")
    found = in_leaf(recorded_stacks(program, size=65528, frequency=1000, seconds=0.1), "leaf")
    assert {";".join(stack) for stack in found} == {
        "[truncated: stack copy cut at an untouched page];big;leaf"}


@pytest.mark.parametrize("toolchain, layout", [(TOOLCHAINS[0], "-pie"), (TOOLCHAINS[1], "-static")])
def test_signal_frames_are_unwound(toolchain, layout):
    found = recorded_stacks(build("sighandler", toolchain, layout), size=16384, seconds=0.3)
    assert_complete(found)
    assert {from_main(stack) for stack in in_leaf(found, "in_handler")} <= {
        f"main;work;{tiny}__restore_rt;handler;in_handler" for tiny in ("", "tiny;")}


def test_a_handler_on_its_own_stack_is_marked():
    found = recorded_stacks(build("sighandler", TOOLCHAINS[0], "-pie"), "own", seconds=0.2)
    assert {";".join(stack) for stack in in_leaf(found, "in_handler")} <= {
        f"[truncated: signal handler on its own stack];{name};__restore_rt;handler;in_handler"
        for name in ("work", "tiny")}


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_the_vdso_is_unwound_and_symbolized_with_an_empty_home(toolchain, tmp_path):
    record(build("vdso", toolchain), seconds=0.15)
    text = perfreel("script", "-i", "perf.data", "--comms", "vdso", "-F", "ip,sym,dso",
                    "--no-inline", env={**os.environ, "HOME": str(tmp_path)}).stdout
    found = [stack for stack in frames_in(text) if stack[-1].dso == "[vdso]"]
    assert len(found) >= 5
    for stack in found:
        assert from_main([frame.name for frame in stack]).startswith("main;poll_clock;")
        assert "vdso" in stack[-1].name


@pytest.mark.parametrize("toolchain", [*TOOLCHAINS, ("gcc", "mold")])
def test_realigned_frames_and_plt_stubs_are_unwound(toolchain):
    found = recorded_stacks(build("realign", toolchain))
    assert_complete(found)
    assert {from_main(stack) for stack in found if stack[-1] == "strlen@plt"} <= {
        "main;realigned;strlen@plt"}


def test_the_lazy_binder_is_unwound():
    program = build("realign", TOOLCHAINS[0])
    found = recorded_stacks(program, "few", size=16384, env={**os.environ, "LD_BIND_NOT": "1"})
    assert_complete(found, root="realigned")
    assert sum(len(stack) > stack.index("realigned") + 3 for stack in found
               if "realigned" in stack) >= 5


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_inlined_frames_are_shown_unless_turned_off(toolchain):
    found = recorded_stacks(build("inlines", toolchain), flags=(), seconds=0.2)
    assert_complete(found)
    mix, sortit = (f"app::Eng<unsigned long>::{name}" for name in ("mix", "sortit"))
    assert f"main;{sortit};{mix}" in {from_main(stack) for stack in found}
    assert not any(mix in stack for stack in stacks("perf.data", "--no-inline"))


@pytest.mark.threaded
@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_threads_unwind_to_their_own_start(toolchain):
    found = recorded_stacks(build("threads", toolchain), size=16384)
    assert_complete(found, root="work::Worker::run")
    assert {stack[-2] for stack in in_leaf(found, "work::Squares::step")} == {"work::Worker::run"}
    assert any("__cxa_throw" in stack and "work::Throws::step" in stack for stack in found)


@pytest.mark.unsanitized
@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_unwinds_and_has_no_hashes(mangling):
    run(peer("rustc"), "-O", "-g", *mangling, WORKLOADS / "shapes.rs", "-o", "shapes")
    found = recorded_stacks("./shapes", flags=())
    assert_complete(found, root="shapes::main")
    for stack in (stack for stack in found if "shapes::turn" in stack):
        assert from_main(stack, "shapes::main").startswith(
            "shapes::main;shapes::total;<shapes::Spiral as shapes::Shape>::area;")
    assert any("shapes::turn" in stack for stack in found)


def test_a_missing_binary_ends_the_stack_with_that_reason(tmp_path):
    shutil.copy(build("spin", TOOLCHAINS[0], "-pie"), "spin")
    record("./spin", 30)
    os.remove("spin")
    found = stacks("perf.data", env={**os.environ, "HOME": str(tmp_path)})
    assert found.count(["[truncated: binary missing]", "[unknown]"]) >= 5


# A program for each machine, in assembly, so that the test knows every frame's layout.
AARCH64 = """
    .macro function name
    .globl \\name
    .type \\name, %function
\\name:
    .endm
function _start
    .cfi_startproc
    .cfi_undefined x30
    bl outer
in_start:
    .cfi_endproc
    .size _start, .-_start
function outer
    .cfi_startproc
    hint #25
    .cfi_negate_ra_state
    stp x29, x30, [sp, #-48]!
    .cfi_def_cfa_offset 48
    .cfi_offset x29, -48
    .cfi_offset x30, -40
    mov x29, sp
    bl bare
in_outer:
    ret
    .cfi_endproc
    .size outer, .-outer
function bare
    stp x29, x30, [sp, #-32]!
    mov x29, sp
    bl leaf
in_bare:
    ret
    .size bare, .-bare
function leaf
    .cfi_startproc
    ret
    .cfi_endproc
    .size leaf, .-leaf
function trampoline
    nop
sigreturn:
    mov x8, #139
    svc #0
    .size trampoline, .-trampoline
"""
X86_64 = """
    .globl _start
_start:
    .cfi_startproc
    .cfi_undefined rip
    call work
in_start:
    hlt
    .cfi_endproc
    .size _start, .-_start
work:
    .cfi_startproc
    ret
    .cfi_endproc
    .size work, .-work
handler:
    .cfi_startproc
    ret
    .cfi_endproc
    .size handler, .-handler
trampoline:
    nop
sigreturn:
    movq $15, %rax
    syscall
    .size trampoline, .-trampoline
"""
STACK = 0x7ffc00000000
FP, LR, SP, PC, VG = 29, 30, 31, 32, 46


def assemble(machine, source):
    """A recording that maps the program, and the program's addresses."""
    labels = re.findall(r"^(in_\w+|sigreturn):", source, re.M)
    # A hidden label is not used for symbolizing, but nm still lists its address.
    Path("program.s").write_text(source + "".join(f".hidden {label}\n" for label in labels))
    peer("ld.lld")
    run(peer("clang"), f"--target={machine}-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
        "program.s", "-o", "program")
    at = addresses("program")
    recording = Recording(arch=machine, stack_size=1024)
    recording.map_program("program")
    return recording, at


def test_aarch64_unwinds_on_any_host():
    recording, at = assemble("aarch64", AARCH64)
    signed = at["in_start"] | 0x002f << 48
    frames = [STACK + 32, at["in_outer"], 0, 0, 0, signed, 0, 0, 0, 0]
    leaf = {PC: at["leaf"], LR: at["in_bare"], FP: STACK, SP: STACK}
    recording.sample_stack(at["leaf"], leaf, frames)

    at_entry = {PC: at["bare"], LR: at["in_outer"], FP: STACK + 32, SP: STACK + 32}
    recording.sample_stack(at["bare"], at_entry, frames[4:])

    saved = [0] * 39 + [leaf.get(number, 0) for number in range(33)]
    handler = {PC: at["leaf"], LR: at["sigreturn"], SP: STACK - 8 * len(saved)}
    recording.sample_stack(at["leaf"], handler, saved + frames)

    recording.sample_stack(at["leaf"], leaf, [STACK + 32, at["leaf"] + 4, *frames[2:]])
    assert [";".join(stack) for stack in stacks(recording.save())] == [
        "_start;outer;bare;leaf",
        "_start;outer;bare",
        "_start;outer;bare;leaf;trampoline;leaf",
        "[truncated: no unwind data];bare;leaf",
    ]


# The CFA is sp + 16 + 8 * VG.
VECTOR_FRAME = """
function holder
    .cfi_startproc
    stp x29, x30, [sp, #-16]!
    {}
    .inst 0x043f57ff // addvl sp, sp, #-1
    .cfi_escape 0x0f, 0x08, 0x8f, 0x10, 0x92, 0x2e, 0x00, 0x38, 0x1e, 0x22
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    bl leaf
in_holder:
    ret
    .cfi_endproc
    .size holder, .-holder
"""


@pytest.mark.parametrize("sets_fp", [False, True])
@pytest.mark.parametrize("samples_vg", [False, True])
def test_a_frame_of_sve_vectors_needs_vg_or_a_frame_pointer(samples_vg, sets_fp):
    _, at = assemble("aarch64", AARCH64 + VECTOR_FRAME.format("mov x29, sp" * sets_fp))
    recording = Recording(arch="aarch64", stack_size=1024,
                          registers=[*range(PC + 1), *[VG] * samples_vg])
    recording.map_program("program")
    for vg in (2, 4, 32):
        record, outer = STACK + 8 * vg, STACK + 8 * vg + 16
        registers = {PC: at["leaf"], LR: at["in_holder"], FP: record if sets_fp else outer,
                     SP: STACK, VG: vg}
        recording.sample_stack(at["leaf"], registers,
                               [0] * vg + [outer, at["in_outer"], 0, at["in_start"], 0, 0, 0, 0])
    root = ["_start", "outer"] if samples_vg or sets_fp else [
        "[truncated: SVE vector length unknown]"]
    assert stacks(recording.save()) == [[*root, "holder", "leaf"]] * 3


def test_the_link_register_gives_an_aarch64_leafs_caller():
    _, at = assemble("aarch64", AARCH64)
    recording = Recording(arch="aarch64", registers=[LR])
    recording.map_program("program")
    recording.sample([at["leaf"], at["in_outer"], at["in_start"]], registers={LR: at["in_bare"]})
    recording.sample([at["in_outer"], at["in_start"]], registers={LR: at["in_outer"]})
    perfreel("inject", "--symbols", "-i", recording.save(), "-o", "portable.data")
    expected = [["_start", "outer", "bare", "leaf"], ["_start", "outer"]]
    assert stacks("perf.data") == expected
    os.remove("program")
    assert stacks("portable.data") == expected


def test_a_return_to_a_label_has_the_same_symbol_in_a_portable_recording():
    _, at = assemble("x86_64", X86_64.replace("in_start:", ".globl label\nlabel:"))
    recording = Recording()
    recording.map_program("program")
    recording.sample([at["work"], at["label"]])
    perfreel("inject", "--symbols", "-i", recording.save(), "-o", "portable.data")
    expected = stacks("perf.data")
    os.remove("program")
    assert stacks("portable.data") == expected == [["label", "work"]]


def test_a_signal_trampoline_needs_no_unwind_data():
    recording, at = assemble("x86_64", X86_64)
    context = [0] * 20 + [STACK + 8 * 23, at["work"]]
    recording.sample_stack(at["handler"], {7: STACK, 8: at["handler"]},
                           [at["sigreturn"], *context, at["in_start"]])
    assert stacks(recording.save()) == [["_start", "work", "trampoline", "handler"]]


EPILOGUE = """
framed:
    .cfi_startproc
    .cfi_def_cfa rbp, 16
    .cfi_offset rbp, -16
    call returning
in_framed:
    .cfi_endproc
    .size framed, .-framed
returning:
    .cfi_startproc
    .cfi_offset rbp, -16
    ret
    .cfi_endproc
    .size returning, .-returning
"""


@pytest.mark.parametrize("sp", [STACK, 0])
def test_a_popped_frame_pointer_is_taken_from_its_register(sp):
    """Below a stack pointer of 0, the address of its slot wraps."""
    recording, at = assemble("x86_64", X86_64 + EPILOGUE)
    recording.sample_stack(at["returning"], {6: sp + 8, 7: sp, 8: at["returning"]},
                           [at["in_framed"], 0, at["in_start"]])
    recording.save()
    for text in script_both_ways():
        assert [[frame.name for frame in stack] for stack in frames_in(text)] == [
            ["_start", "framed", "returning"]]
