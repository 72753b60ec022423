"""Split DWARF, in .dwo files or in a package, gives the frames that whole DWARF gives."""

import os
import random
import shutil
from pathlib import Path

import pytest

from elf import addresses
from perfdata import Recording
from support import WORKLOADS, peer, perfreel, run

pytestmark = pytest.mark.threaded

BIAS = 0x550000000000
UNITS = {"first": [WORKLOADS / "spin.c", "-Dmain=other_main"], "nest": ["nest.c"]}
NEST = """
#include <stdlib.h>
volatile long total;
#define INLINE static inline __attribute__((always_inline))
INLINE void leaf(long n) { if (__builtin_expect(n == 77, 0)) abort(); total += n; }
INLINE void twig(long n) { for (long i = 0; i < n; i++) leaf(i * total); }
INLINE void branch(long n) { if (n & 1) twig(n); else { leaf(n); twig(total); } }
void unused(long n) { branch(n); }
int main(int count, char **words) { branch(count); twig(atol(words[0])); return 0; }
"""


def build(compiler, *flags):
    """Builds ./app from two units, so that the second has offsets in every shared table."""
    Path("nest.c").write_text(NEST)
    for name, source in UNITS.items():
        run(peer(compiler), "-O2", "-g", "-ffunction-sections", *flags, "-c", *source, "-o",
            f"{name}.o")
    run(compiler, "first.o", "nest.o", "-Wl,--gc-sections,-u,other_main", "-o", "app")


def script(*flags):
    """Symbolizes every byte of the code."""
    recording, at = Recording(), addresses("app")
    recording.map_program("app", BIAS)
    for ip in range(at["_init"], at["_fini"]):
        recording.sample([BIAS + ip, BIAS + at["_start"] + 1])
    return perfreel("script", "-i", recording.save(), "-F", "ip,sym,srcline", *flags)


def pack(packer):
    run(peer(packer), "-o", "app.dwp", *(f"{name}.dwo" for name in UNITS))
    for name in UNITS:
        os.remove(f"{name}.dwo")


@pytest.mark.parametrize("compiler, version, packer", [
    ("gcc", 4, "dwp"), ("gcc", 4, "llvm-dwp"), ("gcc", 5, None), ("gcc", 5, "llvm-dwp"),
    ("clang", 4, "dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp"),
])
def test_the_frames_are_those_of_whole_dwarf(compiler, version, packer):
    build(compiler, f"-gdwarf-{version}")
    whole = script().stdout
    assert whole.count("leaf") > 20 and whole.count("branch") > 20

    build(compiler, f"-gdwarf-{version}", "-gsplit-dwarf")
    assert script().stdout == whole
    if packer:
        pack(packer)
        result = script()
        assert result.stdout == whole and not result.stderr


def test_a_compressed_package_is_found_under_the_symfs():
    build("gcc", "-gdwarf-4", "-gsplit-dwarf")
    whole = script().stdout
    pack("dwp")
    place = Path(f"root{Path.cwd()}")
    place.mkdir(parents=True)
    shutil.copy("app", place)
    run("objcopy", "--compress-debug-sections=zlib", "app.dwp", place / "app.dwp")
    os.remove("app.dwp")
    assert script("--symfs", "root").stdout == whole


@pytest.mark.parametrize("fault", ["missing", "stale", "fifo"])
def test_split_dwarf_that_is_not_there_gets_one_warning(fault):
    build("gcc", "-gdwarf-4", "-gsplit-dwarf", "-O1")
    pack("dwp")
    build("gcc", "-gdwarf-4", "-gsplit-dwarf", "-DHOT=other", "-Dtotal=sum")
    for name in UNITS:
        os.remove(f"{name}.dwo")
        if fault == "fifo":
            os.mkfifo(f"{name}.dwo")
    if fault != "stale":
        os.remove("app.dwp")
    result = script()
    (warning,) = result.stderr.splitlines()
    assert "first.dwo" in warning and "app.dwp" in warning
    assert "main" in result.stdout and "nest.c:" in result.stdout and "leaf" not in result.stdout


def test_corrupt_packages_cause_no_crash():
    build("clang", "-gdwarf-5", "-gsplit-dwarf")
    pack("llvm-dwp")
    program, package = Path("app").read_bytes(), Path("app.dwp").read_bytes()
    at, recording, generator = addresses("app"), Recording(), random.Random(3)
    for number in range(200):
        damaged, bias = bytearray(package), BIAS + (number << 24)
        for _ in range(generator.randrange(1, 12)):
            damaged[generator.randrange(len(damaged))] = generator.choice([0, 1, 0x7f, 0x80, 0xff])
        Path(f"{number}.dwp").write_bytes(damaged)
        Path(str(number)).write_bytes(program)
        recording.mmap2(Path(str(number)).resolve(), bias, 1 << 20)
        for ip in range(bias + at["_init"], bias + at["_fini"], 31):
            recording.sample(ip)
    assert "leaf" in perfreel("script", "-i", recording.save(), "-F", "ip,sym,srcline").stdout
