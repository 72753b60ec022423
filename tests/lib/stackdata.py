"""Recordings of made-up stacks, and the stacks that `script` finds in any recording."""

import re
import struct
from collections import namedtuple
from pathlib import Path

from support import perfreel, run

PID = 4190001
KERNEL = 0xffffffff81000000
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512
REGISTER_COUNTS = {"x86_64": 24, "aarch64": 33}

Frame = namedtuple("Frame", "name module")


def frames_in(text):
    """The stacks in the output of `script -F ip,sym,dso`, each from its root to its leaf."""
    line = re.compile(r"^\s+[0-9a-f]+ (.*) \((?!deleted)(.*)\)$", re.M)
    return [[Frame(*fields) for fields in reversed(line.findall(block))]
            for block in text.split("\n\n") if block.strip()]


def stacks(path, *flags, **options):
    """Each sample's stack as a list of names, from the root."""
    text = perfreel("script", "-i", path, "-F", "ip,sym,dso", *flags, **options).stdout
    return [[frame.name for frame in stack] for stack in frames_in(text)]


def leaves(path, *flags, **options):
    return [stack[-1] for stack in stacks(path, *flags, **options)]


def build_id(program):
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)
    return found[1] if found else ""


def addresses(program):
    """Each symbol's address, as the linker gave it."""
    rows = (line.split() for line in run("nm", "--defined-only", program).stdout.splitlines())
    return {row[2]: int(row[0], 16) for row in rows if len(row) == 3}


def text(words):
    data = str(words).encode(errors="surrogateescape") + b"\0"
    return data + bytes(-len(data) % 8)


class Recording:
    """A pipe-format recording of one process, on CLOCK_MONOTONIC unless told otherwise."""

    def __init__(self, machine="x86_64", stack_room=0, registers=(), monotonic=True):
        """With room for a stack, every register is sampled."""
        self.register_count, self.stack_room = REGISTER_COUNTS[machine], stack_room
        self.parts = [b"PERFILE2", struct.pack("<Q", 16)]
        mask = sum(1 << bit for bit in (range(self.register_count) if stack_room else registers))
        fields = 0x27 | bool(mask) << 12 | bool(stack_room) << 13  # IP, TID, TIME, CALLCHAIN
        flags = 1 << 18 | monotonic << 25  # sample_id_all, use_clockid
        attr = struct.pack("<IIQQQQQ32xQIi", 1, 128, 0, 1, fields, 0, flags, mask, stack_room,
                           monotonic)
        self.add(64, attr.ljust(128, b"\0") + struct.pack("<Q", 1))
        self.add(80, struct.pack("<QI", 6, 12) + machine.encode().ljust(12, b"\0"))

    def add(self, kind, body, misc=0):
        self.parts.append(struct.pack("<IHH", kind, misc, 8 + len(body)) + body)

    def map(self, path, start, size, offset=0, identity="", time=1, pid=PID):
        identity = bytes.fromhex(identity)
        misc = (1 if pid == -1 else 2) | (1 << 14 if identity else 0)
        self.add(10, struct.pack("<iiQQQI20sII", pid, pid, start, size, offset, len(identity),
                                 identity, 5, 2)
                 + text(path) + struct.pack("<iiQ", pid, pid, time), misc)

    def map_program(self, program, bias=0, path=None, identified=True):
        """Maps its code as the loader would, so that a linker's address plus `bias` is there."""
        for line in run("readelf", "-lW", program).stdout.splitlines():
            if re.match(r"\s*LOAD .* R E ", line):
                offset, address, _, size = (int(word, 16) for word in line.split()[1:5])
                self.map(path or Path(program).resolve(), bias + address - offset % 4096,
                         size + offset % 4096, offset - offset % 4096,
                         build_id(program) if identified else "")

    def map_kernel(self, identity, start=KERNEL):
        self.map("[kernel.kallsyms]_text", start, 0x2000000, start, identity, pid=-1)

    def sample(self, *chain, time=10, registers=()):
        """The chain starts at its leaf."""
        in_kernel = chain[0] >> 63
        words = [len(chain) + 1, CONTEXT_KERNEL if in_kernel else CONTEXT_USER, *chain]
        words += [2, *registers] if registers else []
        self.add(9, struct.pack(f"<QIIQ{len(words)}Q", chain[0], PID, PID, time, *words),
                 1 if in_kernel else 2)

    def sample_stack(self, ip, registers, words):
        """The registers go by perf's numbers, and the words lie from the stack pointer up."""
        values = [registers.get(number, 0) for number in range(self.register_count)]
        stack = struct.pack(f"<{len(words)}Q", *words)
        self.add(9, struct.pack(f"<QIIQQQ{len(values)}QQ", ip, PID, PID, 10, 0, 2, *values,
                                self.stack_room)
                 + stack.ljust(self.stack_room, b"\0") + struct.pack("<Q", len(stack)), 2)

    def save(self, path="made.data"):
        Path(path).write_bytes(b"".join(self.parts))
        return path
