"""One build's tables are loaded once, and sharing them changes no result."""

import itertools
import os
import shutil
from pathlib import Path

import pytest

from elf import addresses, build_id
from perfdata import KERNEL_TEXT, Recording
from script_output import leaves
from support import PERFREEL, peer, perfreel, run, workload

BIAS = 0x550000000000
MODULE = 0xffffffffc0100000


def link_many_functions(count, identity):
    Path("many.s").write_text('.section .note.GNU-stack,"",@progbits\n.text\n' + "".join(
        f".globl f{i}\n.type f{i},@function\nf{i}: ret\n.size f{i},1\n" for i in range(count)))
    run("gcc", "-nostdlib", "-static-pie", f"-Wl,-ef0,--build-id={identity}", "many.s", "-o", "big")


def sample_each_path(program, paths, function):
    """Maps the program from each path, and samples the function once in each mapping."""
    recording, address = Recording(), addresses(program)[function]
    for number, path in enumerate(paths):
        recording.map_program(program, BIAS + (number << 28), path=Path(path).resolve())
        recording.sample(BIAS + (number << 28) + address)
    return recording.save()


@pytest.mark.unsanitized
@pytest.mark.parametrize("duplicate, identity", [
    (os.link, "sha1"), (shutil.copy, "sha1"), (os.link, "none")])
def test_100_paths_of_one_build_take_less_than_twice_the_memory_of_one(duplicate, identity):
    def peak_kib(count):
        path = sample_each_path("big", paths[:count], "f777")
        result = run(peer("time"), "-f%M", "-opeak", PERFREEL, "script", "-F", "ip,sym", "-i", path)
        assert result.stdout.split()[1::2] == ["f777"] * count
        return int(Path("peak").read_text())

    link_many_functions(20_000, identity)
    paths = [f"job{number}" for number in range(100)]
    for path in paths:
        duplicate("big", path)
    assert peak_kib(100) < 2 * peak_kib(1)


@pytest.mark.threaded
@pytest.mark.parametrize("paths", itertools.permutations(["whole", "stripped", "missing"]))
def test_a_path_gets_the_same_symbols_whichever_path_of_its_build_comes_first(
        paths, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # the shared store may have this build
    program = workload("spin")
    shutil.copy(program, "whole")
    run("strip", program, "-o", "stripped")
    path = sample_each_path(program, paths, "main")
    expected = ["main" if name == "whole" else "[unknown]" for name in paths]
    assert leaves(path, "--symfs", "/", "--no-inline", "--workers", "4") == expected
    warnings = perfreel("script", "-i", path, "--symfs", "/").stderr
    assert warnings.count(" is missing") == 1
    assert f"/missing (build-id {build_id(program)}) is missing" in warnings


def kernel_recording(name, identity, slide, time):
    recording = Recording(now=time)
    recording.map_kernel(identity, KERNEL_TEXT + slide)
    recording.mmap2("[ext4]", MODULE, 0x1000, build_id=identity[:-1] + "0", pid=-1)
    recording.sample(KERNEL_TEXT + slide + 0x1004)
    recording.sample(MODULE + 4)
    return recording.save(name)


@pytest.mark.threaded
@pytest.mark.parametrize("order", ["abc", "cba", "bca"])
def test_each_kernel_and_its_modules_use_their_own_kallsyms(order):
    """Kernels a and b have a list in perf's cache, and c has none."""
    for kernel in "ab":
        cached = Path(f".debug/.build-id/{kernel * 2}/{kernel * 38}/kallsyms")
        cached.parent.mkdir(parents=True)
        cached.write_text(f"{KERNEL_TEXT:x} T _text\n{KERNEL_TEXT + 0x1000:x} T {kernel}_image\n"
                          f"{MODULE:x} t {kernel}_module\t[ext4]\n")
    first, *others = (kernel_recording(f"{kernel}.data", kernel * 40, 0, 1000 * (number + 1))
                      for number, kernel in enumerate(order))
    expected = {"a": ["a_image", "a_module"], "b": ["b_image", "b_module"], "c": ["[unknown]"] * 2}
    found = leaves(first, *(f"--input={path}" for path in others), "--symfs", ".")
    assert sorted(found) == sorted(name for kernel in order for name in expected[kernel])


@pytest.mark.threaded
def test_two_boots_of_one_kernel_share_a_list_but_not_a_slide():
    Path("kallsyms").write_text(f"{KERNEL_TEXT:x} T _text\n{KERNEL_TEXT + 0x1000:x} T vfs_read\n")
    first = kernel_recording("1.data", "ab" * 20, 0x200000, 1000)
    second = kernel_recording("2.data", "ab" * 20, 0x600000, 2000)
    assert leaves(first, "-i", second, "--kallsyms", "kallsyms") == ["vfs_read", "[unknown]"] * 2
