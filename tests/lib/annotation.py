"""Reads the text of `annotate`, ours or perf's, and checks it against objdump."""

import re

from perfdata import Recording
from support import peer, perfreel, run

BIAS = 0x550000000000


def instructions(text):
    """Maps each address to its first column and its text."""
    rows = re.findall(r"^ *([\d.]+) +: +([0-9a-f]+): +(.*)", text, re.MULTILINE)
    return {int(address, 16): (float(value), code) for value, address, code in rows}


def annotate(*flags, **options):
    return perfreel("annotate", *flags, **options)


def check_every_function_decodes(library, objdump="objdump"):
    """Annotates each function of the unwind table. Returns the mnemonics."""
    frames = run("readelf", "--debug-dump=frames,no-follow-links", library).stdout
    starts = [int(start, 16) for start in re.findall(r" FDE .*pc=(\w+)\.\.", frames)]
    text = run(peer(objdump), "-dzw", "--no-show-raw-insn", library).stdout
    theirs = {int(address, 16): mnemonic
              for address, mnemonic in re.findall(r"^ *(\w+):\t(\S+)", text, re.MULTILINE)}
    made = Recording()
    made.map_program(library, BIAS)
    # The unwind table starts a signal trampoline one byte early.
    for start in sorted(theirs.keys() & starts):
        made.sample(BIAS + start)
    result = annotate("--no-source", "-i", made.save(), timeout=600)
    ours = instructions(result.stdout)
    assert len(ours) > 0.9 * len(theirs) > 100_000
    assert ours.keys() <= theirs.keys()
    assert [address for address, (_, code) in ours.items() if code.startswith((".", "(bad)"))
            and not theirs.get(address, ".").startswith(".")] == []
    return {code.split()[0] for _, code in ours.values()}
