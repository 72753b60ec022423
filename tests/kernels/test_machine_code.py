"""`annotate` on the running kernel's own memory, and on aarch64's glibc."""

import re
from pathlib import Path

import pytest

from annotation import check_every_function_decodes, instructions
from guest import arm_sysroot


@pytest.mark.guests("x86-5.10", "x86-current", "big-little-6.1")
def test_kernel_code_comes_from_kcore(guest):
    guest.run("perfreel record -e cpu-clock:k -F 500 -- dd if=/dev/urandom of=/dev/null bs=64k "
              "count=300; perfreel annotate -n > code; perfreel report -q -n -s sym > report")
    _, count, _, name = Path("report").read_text().split()[:4]
    hottest = Path("code").read_text().split("Source code & Disassembly")[1]
    code = instructions(hottest).values()
    assert f"<{name}>:" in hottest and sum(value for value, _ in code) == int(count)
    assert re.search(r"\b(call|bl)q? +ffff\w+ <\w+>", Path("code").read_text())


@pytest.mark.guests("big-little-6.1")
def test_every_instruction_of_aarch64s_glibc_decodes(guest):
    library = arm_sysroot() / "lib/aarch64-linux-gnu/libc.so.6"
    assert {"ptrue", "irg"} <= check_every_function_decodes(library, "aarch64-linux-gnu-objdump")
