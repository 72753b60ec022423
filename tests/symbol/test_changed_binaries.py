"""A binary that changes during an analysis gives a warning, and never a crash or a wrong name."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from elf import addresses, build_id
from perfdata import Recording
from script_output import frames_in
from support import PERFREEL, run

pytestmark = pytest.mark.threaded

BIAS, HEADER = 0x550000000000, 0x660000000000
# Far more samples than `script` can hold while its output is blocked.
EARLY_SAMPLES = 200_000
UNIT = """static inline __attribute__((always_inline)) void {0}_inlined(void) {{
    __asm__ volatile("nop; nop; nop; nop"); }}
void {0}(void) {{ {0}_inlined(); }}
"""


def build(output, version, identity):
    """Builds a program whose two functions are in separate units. Versions differ only in names."""
    for name in ("early", "late"):
        Path(f"{name}.c").write_text(UNIT.format(f"{version}_{name}"))
    run("gcc", "-O2", "-g", "-fcf-protection=none", "-nostdlib", "-static-pie", "early.c", "late.c",
        f"-Wl,-e{version}_early,--build-id={identity}", "-o", output)


CHANGES = {
    "emptied": lambda: os.truncate("program", 0),
    "halved": lambda: os.truncate("program", os.path.getsize("program") // 2),
    "overwritten": lambda: shutil.copyfile("other", "program"),
    "renamed over": lambda: os.rename("other", "program"),
}


def script_across(change, identity, early_symbol):
    """Changes the binary while `script` is blocked on its output, before its last sample.

    Returns that sample's stack, and the warnings.
    """
    build("program", "old", identity)
    build("other", "new", identity)
    at, recording = addresses("program"), Recording()
    recording.map_program("program", BIAS)
    recording.mmap2(Path("program").resolve(), HEADER, 0x1000, build_id=build_id("program"))
    recording.sample(BIAS + at[early_symbol] + 1 if early_symbol else HEADER + 8)
    early = recording.records.pop()
    for _ in range(EARLY_SAMPLES // 1000):
        recording.records += [early] * 1000
        recording.round()
    recording.sample(BIAS + at["old_late"] + 1)

    command = [PERFREEL, "script", "--workers", "2", "-F", "ip,sym,dso", "-i", recording.save()]
    with open("warnings", "w") as warnings, subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=warnings, text=True) as script:
        start = script.stdout.read(1000)
        CHANGES[change]()
        blocks = (start + script.stdout.read()).rstrip().split("\n\n")
    assert script.returncode == 0 and len(blocks) == EARLY_SAMPLES + 1
    return [frame.name for frame in frames_in(blocks[-1])[0]], Path("warnings").read_text()


@pytest.mark.parametrize("change", ["emptied", "overwritten"])
def test_tables_that_are_loaded_outlive_their_file(change):
    stack, warnings = script_across(change, "sha1", "old_early")
    assert stack == ["old_late", "old_late_inlined"]
    assert warnings.count("program changed during the analysis") == 1
    assert "only its earlier contents were used" in warnings


@pytest.mark.parametrize("change, identity", [
    ("halved", "sha1"), ("overwritten", "sha1"),
    ("emptied", "none"), ("overwritten", "none"), ("renamed over", "none")])
def test_tables_that_are_not_yet_loaded_never_come_from_the_new_file(change, identity):
    """The early samples hit no symbol, so the DWARF is first needed after the change."""
    stack, warnings = script_across(change, identity, None)
    assert stack == ["old_late"]
    assert warnings.count("program changed during the analysis") == 1
    assert "some of its symbols, lines or unwind data are missing" in warnings
