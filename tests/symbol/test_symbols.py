"""Symbolizing from ELF, DWARF and kallsyms, and never from the wrong file."""

import gzip
import lzma
import os
import random
import re
import shutil
from pathlib import Path

import pytest

from elf import addresses, build_id
from perfdata import KERNEL_TEXT, Recording
from script_output import leaves, stacks
from support import WORKLOADS, peer, perfreel, run, workload

pytestmark = pytest.mark.threaded

BIAS = 0x550000000000
KERNEL_ID, MODULE_ID = "ab" * 20, "cd" * 20
MODULE = 0xffffffffc0100000
KALLSYMS = """\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T _text
ffffffff81001000 T __do_sys_read
ffffffff81001000 T __x64_sys_read
ffffffff81001040 t vfs_read
ffffffff81002000 T _etext
ffffffffc0100000 t ext4_read\t[ext_4]
ffffffffc0100080 T ext4_write\t[ext_4]
ffffffffc0300000 t bpf_prog_6deef7357e7b4530_filter\t[bpf]
"""


def copy_of(name, *flags, **options):
    shutil.copy(workload(name, *flags, **options), name)
    return Path(name).resolve()


def samples_in(program, *names, **options):
    """A recording with a sample a little way into each of these functions."""
    at, recording = addresses(program), Recording()
    recording.map_program(program, BIAS, **options)
    for name in names:
        recording.sample(BIAS + at[name] + 1)
    return recording.save()


def samples_all_over(program, step):
    recording = Recording()
    recording.map_program(program, BIAS)
    at = addresses(program)
    ips = range(at["_init"], at["_fini"], step)
    for ip in ips:
        recording.sample(BIAS + ip)
    return recording.save(), ips


def move(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def split_debug_info(program, *flags):
    """Strips the program, and returns its debug file."""
    run("objcopy", "--only-keep-debug", *flags, program, "split.debug")
    run("strip", program)
    return "split.debug"


def by_id(program):
    digits = build_id(program)
    return f".build-id/{digits[:2]}/{digits[2:]}"


def lines(path, *flags):
    return perfreel("script", "-i", path, "-F", "ip,sym,srcline", *flags).stdout


def test_aliases_are_chosen_as_perf_chooses():
    program = workload("spin", "-static-pie")
    recording = Recording()
    recording.map_program(program, BIAS)
    functions = [row.split() for row in run("readelf", "-sW", program).stdout.splitlines()]
    starts = {int(row[1], 16) for row in functions if row[3:4] == ["FUNC"] and row[2] != "0"}
    for start in sorted(starts):
        recording.sample(BIAS + start)
    flags = ["script", "-i", recording.save(), "-F", "ip,sym", "--no-inline"]
    assert len(starts) > 500
    assert perfreel(*flags).stdout.split() == run(peer("perf-new"), *flags).stdout.split()


@pytest.mark.parametrize("flags", [
    ["-fuse-ld=bfd"], ["-fuse-ld=bfd", "-fcf-protection", "-Wl,-z,ibtplt"], ["-fuse-ld=lld"],
    ["-fuse-ld=mold"], ["-static-pie"],
])
def test_plt_stubs_are_symbolized(flags):
    peer(flags[0].replace("-fuse-ld=", "ld.") if "fuse" in flags[0] else "ld")
    program = workload("realign", *flags)
    code = run("objdump", "-d", "--disassemble=realigned", program).stdout
    (target,) = {int(line.split("call")[1].split()[0], 16) for line in code.splitlines()
                 if "\tcall" in line and "stack_chk" not in line}
    recording = Recording()
    recording.map_program(program, BIAS)
    recording.sample(BIAS + target + 4)
    assert leaves(recording.save()) in (["strlen@plt"], ["strlen$plt"])


def test_every_stub_is_symbolized_among_thousands_of_relocations():
    """A function whose address is taken gets its slot from the other table of relocations."""
    names = [f"f{n}" for n in range(4200)]
    calls, addresses_taken = (" ".join(form % name for name in names[::step])
                              for form, step in (("%s();", 1), ("taken = %s;", 2)))
    Path("many.c").write_text(f"void {'(), '.join(names)}(), *taken;"
                              f"void calls(void) {{ {calls} {addresses_taken} }}")
    run("cc", "-shared", "-nostdlib", "-fPIC", "many.c", "-o", "many.so")
    stubs = re.findall(r"(?m)^(\w+) <(f\d+@plt)>:", run("objdump", "-d", "many.so").stdout)
    recording = Recording(arch=os.uname().machine)
    recording.map_program("many.so", BIAS)
    for address, _ in stubs:
        recording.sample(BIAS + int(address, 16))
    assert len(stubs) == len(names) and leaves(recording.save()) == [name for _, name in stubs]


def test_aarch64_plt_stubs_are_symbolized():
    Path("calls.c").write_text("void one(void), two(void); void calls(void) { one(); two(); }")
    peer("ld.lld")
    run(peer("clang"), "--target=aarch64-linux-gnu", "-shared", "-nostdlib", "-fPIC",
        "-fuse-ld=lld", "calls.c", "-o", "calls.so")
    plt = re.search(r" \.plt +PROGBITS +(\w+)", run("readelf", "-SW", "calls.so").stdout)
    recording = Recording(arch="aarch64")
    recording.map_program("calls.so", BIAS)
    for offset in (0, 32, 44, 48):
        recording.sample(BIAS + int(plt[1], 16) + offset)
    assert leaves(recording.save()) == [".plt", "one@plt", "one@plt", "two@plt"]


def test_a_stripped_function_does_not_take_its_neighbours_name():
    program = copy_of("spin", "-Wl,--export-dynamic-symbol=hot_original")
    path = samples_in(program, "hot_original", "mid")
    run("strip", program)
    assert leaves(path) == ["hot_original", "[unknown]"]


def test_cpp_is_demangled_unless_asked_not_to():
    name = "_ZN4work6Worker3runEPNS_4TaskE"
    path = samples_in(workload("threads"), name)
    assert leaves(path, "--no-inline") == ["work::Worker::run"]
    assert leaves(path, "--no-inline", "--no-demangle") == [name]


def test_mini_debug_info_is_merged_with_dynsym():
    program = copy_of("spin", "-Wl,--export-dynamic-symbol=mid")
    path = samples_in(program, "hot_original", "mid")
    run("objcopy", "-S", "--keep-symbol=hot_original", split_debug_info(program), "mini")
    Path("mini.xz").write_bytes(lzma.compress(Path("mini").read_bytes()))
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
    assert leaves(path) == ["hot_original", "mid"]


@pytest.mark.parametrize("link", ["spin.debug", ".debug/spin.debug"])
@pytest.mark.parametrize("id_style", ["sha1", "none"])
def test_a_debug_link_is_followed_only_to_the_right_file(link, id_style):
    program = copy_of("spin", f"-Wl,--build-id={id_style}")
    path = samples_in(program, "hot_original")
    move(split_debug_info(program), link)
    run("objcopy", f"--add-gnu-debuglink={link}", program)
    assert "hot_original" in lines(path) and "spin.c:" in lines(path)

    shutil.copy(workload("spin", f"-Wl,--build-id={id_style}", "-DHOT=other"), link)
    assert leaves(path) == ["[unknown]"]


@pytest.mark.parametrize("packing", ["none", "zlib", "zlib-gnu", "zstd"])
def test_symfs_holds_binaries_and_debug_files(packing):
    program = copy_of("spin")
    path = samples_in(program, "hot_original", path="/opt/app/spin")
    debug = split_debug_info(program, f"--compress-debug-sections={packing}")
    move(debug, f"root/usr/lib/debug/{by_id(program)}.debug")
    move(program, "root/opt/app/spin")
    text = lines(path, "--symfs", "root")
    assert "hot_original" in text and "spin.c:" in text


def test_perfs_cache_is_searched(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    program = copy_of("spin")
    path = samples_in(program, "hot_original")
    run(peer("perf"), "buildid-cache", "--add", program)
    program.unlink()
    assert leaves(path) == ["hot_original"]


def test_another_build_is_never_used_and_is_listed_once():
    program = copy_of("spin", "-Wl,--build-id=0x1234567890abcdef")
    path = samples_in(program, "hot_original", "mid", "main")
    shutil.copy(workload("spin", "-DHOT=other"), program)
    result = perfreel("script", "-i", path)
    assert result.stdout.count("[unknown]") == 3
    assert result.stderr.count(f"{program} (build-id 1234567890abcdef) is missing") == 1
    assert "different build" in result.stderr and "--symfs" in result.stderr


def test_a_deleted_file_with_no_build_id_is_not_confused_with_its_replacement():
    program = copy_of("spin")
    assert leaves(samples_in(program, "mid", path=f"{program} (deleted)")) == ["mid"]
    assert leaves(samples_in(program, "mid", path=f"{program} (deleted)", with_build_id=False)) == [
        "[unknown]"]


def test_a_rebuilt_file_with_no_build_id_gives_a_warning():
    program = copy_of("spin")
    path = samples_in(program, "mid", with_build_id=False)
    assert not perfreel("script", "-i", path).stderr
    os.utime(path, (1000, 1000))
    assert f"{program} is newer than the recording" in perfreel("script", "-i", path).stderr


def test_a_copy_with_the_right_build_id_is_found_at_the_top_of_the_symfs():
    path = samples_in(copy_of("spin"), "mid", path="/opt/app/spin")
    assert leaves(path, "--symfs", ".") == ["mid"]


def inline_chains(path):
    """For each sample: the file and line of each level."""
    blocks = [block.splitlines() for block in re.split("\n\n+", lines(path).strip("\n"))]
    return [[row.split()[0] for row in block[1::2]] for block in blocks]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_inlined_frames_and_lines_agree_with_addr2line(compiler):
    program = workload("inlines", "-gdwarf-4", "-gdwarf-aranges" if "clang" in compiler else "-g",
                       compiler=compiler)
    path, ips = samples_all_over(program, 37)
    text = run("addr2line", "-sia", "-e", program, *map(hex, ips)).stdout
    theirs = [[row.split()[0] for row in block.splitlines()[1:]] for block in text.split("0x")[1:]]
    ours = inline_chains(path)
    compared = [(a, b) for a, b in zip(ours, theirs) if len(a) > 1 or len(b) > 1]
    compared = [(a, b) for a, b in compared if not any(row.endswith(("?", ":0")) for row in b)]
    assert len(ours) == len(theirs) and len(compared) > 40
    assert [a for a, _ in compared] == [b for _, b in compared]


@pytest.mark.parametrize("flags", [["-gdwarf-4"], ["-gdwarf-5", "-gdwarf64"]])
def test_units_are_found_with_any_part_of_their_aranges(flags):
    Path("first.c").write_text("int first(int n) { return n * 3; }")
    run("g++", "-O2", *flags, "-ffunction-sections", "-pthread", "first.c",
        WORKLOADS / "inlines.cpp", "-o", "program")
    path, _ = samples_all_over(Path("program").absolute(), 37)
    whole = stacks(path)
    assert max(map(len, whole)) > 4
    run("objcopy", "--dump-section", ".debug_aranges=aranges", "program")
    sets = Path("aranges").read_bytes()
    for part in (sets[:-20], sets[:9], sets * 2, bytes(len(sets)), b"\xff" * len(sets)):
        Path("aranges").write_bytes(part)
        run("objcopy", "--update-section", ".debug_aranges=aranges", "program")
        assert stacks(path) == whole
    run("objcopy", "--remove-section", ".debug_aranges", "program")
    assert stacks(path) == whole


def test_split_and_shared_dwarf_give_the_same_frames():
    program = copy_of("inlines")
    path, _ = samples_all_over(program, 37)
    plain = stacks(path)
    assert max(map(len, plain)) > 4

    shutil.copy(program, "twin")
    run(peer("dwz"), "-m", "shared.debug", "-r", program, "twin")
    assert Path("shared.debug").exists() and stacks(path) == plain

    run("g++", "-O2", "-g", "-gsplit-dwarf", "-fno-omit-frame-pointer", "-pthread",
        WORKLOADS / "inlines.cpp", "-o", program)
    assert stacks(samples_all_over(program, 37)[0]) == plain


def test_corrupt_binaries_cause_no_crash():
    original = workload("inlines", "-gz").read_bytes()
    at, recording = addresses(workload("inlines", "-gz")), Recording(arch="x86_64", stack_size=64)
    generator = random.Random(5)
    for number in range(150):
        damaged, bias = bytearray(original), BIAS + (number << 24)
        start, size = generator.choice([(0, 1024), (0, 24000), (len(original) - 2600, 2600),
                                        (len(original) - 9000, 9000)])
        for _ in range(generator.randrange(1, 40)):
            damaged[start + generator.randrange(size)] = generator.choice([0, 1, 0x7f, 0x80, 0xff])
        Path(f"{number}.elf").write_bytes(damaged)
        recording.mmap2(Path(f"{number}.elf").resolve(), bias, 1 << 20)
        for ip in range(bias + at["_init"], bias + at["_fini"], 401):
            recording.sample_stack(ip, {6: 4096, 7: 4096, 8: ip}, [ip] * 8)
    assert any("main" in stack for stack in stacks(recording.save()))


def test_debuginfod_is_asked_only_on_request(debuginfod):
    program = copy_of("spin", "-Wl,--build-id=0x" + "5e" * 20)
    path = samples_in(program, "hot_original")
    move(split_debug_info(program), f"served/buildid/{'5e' * 20}/debuginfo")
    move(program, f"served/buildid/{'5e' * 20}/executable")
    assert leaves(path) == ["[unknown]"] and not debuginfod
    assert leaves(path, "--debuginfod") == ["hot_original"]


def test_debuginfod_needs_a_server():
    result = perfreel("script", "-i", Recording().save(), "--debuginfod", status=2)
    assert "DEBUGINFOD_URLS" in result.stderr


def kernel_samples(*ips, slide=0, kernel_id=KERNEL_ID):
    recording = Recording()
    recording.map_kernel(kernel_id, KERNEL_TEXT + slide)
    recording.mmap2("/lib/modules/9/ext-4.ko.gz", MODULE, 0x1000, build_id=MODULE_ID, pid=-1)
    for ip in ips:
        recording.sample(ip)
    return recording.save()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_kallsyms_symbolizes_the_image_modules_and_bpf(ending):
    Path("kallsyms").write_text(KALLSYMS, newline=ending)
    path = kernel_samples(KERNEL_TEXT + 0x1004, KERNEL_TEXT + 0x1040, MODULE + 0x90,
                          0xffffffffc0300010)
    assert leaves(path, "--kallsyms", "kallsyms") == [
        "__x64_sys_read", "vfs_read", "ext4_write", "bpf_prog_6deef7357e7b4530_filter"]


def test_kallsyms_from_another_boot_is_relocated_and_its_modules_are_not_trusted():
    Path("kallsyms").write_text(KALLSYMS)
    path = kernel_samples(KERNEL_TEXT + 0x601040, MODULE + 0x90, slide=0x600000)
    assert leaves(path, "--kallsyms", "kallsyms") == ["vfs_read", "[unknown]"]


def test_the_running_kernel_does_not_symbolize_another():
    result = perfreel("script", "-i", kernel_samples(KERNEL_TEXT + 0x1040))
    assert "[unknown]" in result.stdout
    assert "[kernel.kallsyms]" in result.stderr and "--vmlinux" in result.stderr


def test_vmlinux_and_module_files_symbolize_the_kernel():
    Path("k.c").write_text("int n; void _text(void) { n++; } void second(void) { n--; }")
    flags = ["gcc", "-O1", "-g", "-nostdlib", "-fno-pie", "-mcmodel=kernel", "k.c", "-o"]
    run(*flags, "vmlinux", "-static",
        f"-Wl,-Ttext={KERNEL_TEXT:#x},-e_text,--build-id=0x{KERNEL_ID}")
    run(*flags, "module", "-r", f"-Wl,--build-id=0x{MODULE_ID}")
    Path("packed").write_bytes(gzip.compress(Path("module").read_bytes()))
    move("packed", "root/lib/modules/9/ext-4.ko.gz")
    ips = [addresses("vmlinux")["second"] + 0x600000, MODULE + addresses("module")["second"]]

    path = kernel_samples(*ips, slide=0x600000)
    assert leaves(path, "-k", "vmlinux", "--symfs", "root") == ["second", "second"]
    assert "k.c:1" in lines(path, "-k", "vmlinux")
    path = kernel_samples(ips[0], kernel_id="ef" * 20)
    result = perfreel("script", "-k", "vmlinux", "-i", path)
    assert "second" not in result.stdout and "vmlinux is not used" in result.stderr
