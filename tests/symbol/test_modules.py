"""From Linux 6.4, the size of a module's map is that of all its parts, so the maps overlap."""

import itertools
from pathlib import Path

import pytest

from perfdata import KERNEL_TEXT, Recording
from script_output import frames_in, leaves
from support import perfreel

BASE = 0xffffffffc0200000
# Each has one page of text, and claims this many bytes.
MODULES = {"big": (BASE, 0x9000), "small": (BASE + 0x1000, 0x2000), "far": (BASE + 0x5000, 0x8000)}


def recording_of(order):
    Path("kallsyms").write_text(f"{KERNEL_TEXT:x} T _text\n" + "".join(
        f"{start:x} t in_{name}\t[{name}]\n" for name, (start, _) in MODULES.items()))
    recording = Recording()
    recording.map_kernel("ab" * 20)
    for name in order:
        recording.mmap(f"[{name}]", *MODULES[name], pid=-1)
    return recording


@pytest.mark.parametrize("order", itertools.permutations(MODULES), ids="-".join)
def test_each_module_keeps_its_text_in_whatever_order_they_come(order):
    recording = recording_of(order)
    for start, _ in MODULES.values():
        recording.sample([start + 0xff0])
    text = perfreel("script", "-i", recording.save(), "--kallsyms=kallsyms", "-F", "ip,sym,dso")
    assert frames_in(text.stdout) == [[(f"in_{name}", f"[{name}]")] for name in MODULES]


def test_other_code_under_a_modules_map_never_gets_its_symbols():
    recording = recording_of(["big"])
    recording.sample([BASE + 0x10])
    recording.sample([BASE + 0x1010])
    assert leaves(recording.save(), "--kallsyms=kallsyms") == ["in_big", "in_small"]
