"""Kernel modules, whose parts are scattered from Linux 6.4."""

import bisect
import re

import pytest

pytestmark = pytest.mark.guests("x86-5.10", "x86-current", "arm-6.12")

# Each new file in the overlay is allocated from inside the module.
USE_OVERLAY = """
    mount -t tmpfs none /mnt
    mkdir /mnt/lower /mnt/upper /mnt/work /mnt/merged
    mount -t overlay none -o lowerdir=/mnt/lower,upperdir=/mnt/upper,workdir=/mnt/work /mnt/merged
    touch /mnt/merged/a /mnt/merged/b
"""
RECORD = "-g -e kmem:kmalloc,kmem:kmem_cache_alloc"


def functions_in(kallsyms):
    """(address, name, module) for each function of a module, in order of address."""
    return sorted((int(address, 16), name, module) for address, name, module
                  in re.findall(r"^(\w+) [tT] ([^$]\S*)\t(\[\w+\])$", kallsyms, re.M))


def check_frames(text, functions):
    """Returns the names of the frames that lie in the overlay module, and checks each."""
    names = set()
    for address, name in re.findall(r"^\s*(ffff\w+) (\S+)", text, re.M):
        at = bisect.bisect(functions, int(address, 16), key=lambda function: function[0]) - 1
        start, _, module = functions[at]
        if module == "[overlay]" and 0 <= int(address, 16) - start < 0x2000:
            assert (start, name, module) in functions
            names.add(name)
    return names


def test_every_function_lies_in_its_own_modules_map(guest):
    result = guest.run(f"""
        for module in overlay dm-mod loop vfat squashfs; do modprobe $module; done
        perfreel record -o perf.data {RECORD} sh -c '{USE_OVERLAY}'
        grep -F [ /proc/kallsyms >modules
        perfreel script -F ip,sym,dso
    """)
    functions = functions_in(open("modules").read())
    maps = [(int(start, 16), int(start, 16) + int(size, 16), module) for start, size, module
            in re.findall(r"MMAP2? -1/\d+: \[0x(\w+)\(0x(\w+)\).*: \S+ (\[\w+\])$",
                          "\n".join(guest.perf_lines("perf.data", "comm", "--show-mmap-events")),
                          re.M)]
    assert {"[overlay]", "[dm_mod]", "[9p]"} <= {module for _, _, module in maps}
    for address, name, module in functions:
        if module != "[bpf]":
            assert [owner for start, end, owner in maps if start <= address < end] == [module], name
    assert "ovl_lookup" in check_frames(result.stdout, functions)
    assert set(re.findall(r" ovl_\w+ \((.*)\)", result.stdout)) == {"[overlay]"}


def test_a_module_that_is_loaded_while_recording_gets_its_own_symbols(guest):
    result = guest.run(f"""
        modprobe dm-mod
        rmmod overlay || true
        perfreel record -o perf.data {RECORD} sh -c 'modprobe overlay; {USE_OVERLAY}'
        grep -F [ /proc/kallsyms >modules
        perfreel script -F ip,sym
    """)
    assert "ovl_lookup" in check_frames(result.stdout, functions_in(open("modules").read()))
