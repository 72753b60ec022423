"""The store's list of kernel symbols, which is read a chunk at a time."""

import random

import pytest

from perfdata import KERNEL_TEXT, Recording
from support import perfreel

KERNEL = "11" * 20


@pytest.mark.parametrize("seed", range(3))
def test_every_symbol_keeps_its_first_and_last_byte(store, seed):
    chance, made = random.Random(seed), Recording()
    slid, offset = KERNEL_TEXT + 0x200000, 0x10
    lines, expected = [f"{KERNEL_TEXT:x} T _text\n"], []
    made.map_kernel(KERNEL, slid)
    for number in range(3000):
        size = chance.choice((1, 16, 300, 5000))
        aliases = [f"f{number}_{alias}".ljust(chance.choice((0, 30, 511)), "x")
                   for alias in range(chance.choice((1, 1, 4)))]
        lines += [f"{KERNEL_TEXT + offset:x} t {name}\n" for name in aliases]
        for byte in 0, size - 1:
            made.sample(slid + offset + byte)
            expected.append(f"{aliases[-1]}+{byte:#x}")
        offset += size
    (store / f"{KERNEL}.kallsyms").write_text("".join(lines))
    text = perfreel("script", "-i", made.save(), "-G", "-F", "ip,sym,symoff").stdout
    assert text.split()[1::2] == expected
