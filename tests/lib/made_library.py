"""Tiny shared libraries, for made-up recordings whose frames need real symbols."""

from pathlib import Path

from elf import addresses
from support import peer, run

FUNCTION_SIZE, MAPPING_SIZE = 16, 0x10000


class Library:
    """Has these functions in this order, so two libraries have theirs at the same offsets."""

    def __init__(self, path, functions):
        self.path, self.functions = Path(path).resolve(), functions
        source = "".join(f".type {name},%function\n{name}: .zero {FUNCTION_SIZE}\n"
                         f".size {name},{FUNCTION_SIZE}\n" for name in functions)
        run(peer("gcc"), "-shared", "-nostdlib", "-x", "assembler", "-", "-o", path, input=source)
        self.offsets = addresses(path)

    def map(self, recording, base, **options):
        recording.mmap(self.path, base, MAPPING_SIZE, **options)

    def address(self, function, base):
        """An address in the middle of the function, when the library is mapped at `base`."""
        return base + self.offsets[function] + FUNCTION_SIZE // 2
