"""Facts about ELF files, as binutils reports them."""

import re

from support import run


def build_id(program):
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)
    return found[1] if found else ""


def addresses(program):
    """Maps each symbol to its link-time address."""
    rows = (line.split() for line in run("nm", "--defined-only", program).stdout.splitlines())
    return {row[2]: int(row[0], 16) for row in rows if len(row) == 3}


def code_segments(program):
    """Yields the file offset, address and size of each executable segment."""
    for line in run("readelf", "-lW", program).stdout.splitlines():
        if re.match(r"\s*LOAD .* R E ", line):
            offset, address, _, size = (int(word, 16) for word in line.split()[1:5])
            yield offset, address, size
