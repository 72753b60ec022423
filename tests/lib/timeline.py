"""Made-up recordings of threads over time, for what no workload does on demand.

There are no binaries. Each made-up function is a mapping of its own, so its name is its file's.
"""

import re
import struct
from pathlib import Path

from support import perfreel

MS = 1_000_000
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
CLOCK, CYCLES, SWITCHES = (1, 0), (0, 0), (1, 3)
FIELDS = 0x101a7  # IDENTIFIER, IP, TID, TIME, CPU, PERIOD, CALLCHAIN
KERNEL_FUNCTION = 0xffffffffa0000000


def padded(text):
    data = text.encode(errors="surrogateescape") + b"\0"
    return data + bytes(-len(data) % 8)


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


class Timeline:
    """Its events are given as name=(type, config). Set `now` as time goes by."""

    def __init__(self, events=None, group=False, branches=False, deferred=False, more_fields=0):
        events = events or {"cpu-clock": CLOCK}
        self.ids = {name: index + 1 for index, name in enumerate(events)}
        self.parts, self.now, self.places = [b"PERFILE2", words(16)], 1000 * MS, {}
        fields = FIELDS | group << 4 | branches << 11 | more_fields
        for name, (kind, config) in events.items():
            attr = struct.pack("<IIQQQQQ24xQ", kind, 128, config, 1, fields, 12 * group,
                               1 << 18 | deferred << 38, branches << 11)
            self.add(64, attr.ljust(128, b"\0") + words(self.ids[name]))
        for name, number in self.ids.items():
            self.add(78, words(2, number) + padded(name))
        self.sideband(17, struct.pack("<QIHH", KERNEL_FUNCTION, 16, 1, 0) + padded("in_kernel"))

    def add(self, kind, body, misc=0):
        self.parts.append(struct.pack("<IHH", kind, misc, 8 + len(body)) + body)

    def sideband(self, kind, body, tid=1, pid=None, misc=0):
        self.add(kind, body + struct.pack("<iiQQQ", pid or tid, tid, self.now, 0, 1), misc)

    def name(self, tid, name, pid=None, is_exec=False):
        self.sideband(3, struct.pack("<ii", pid or tid, tid) + padded(name), tid, pid,
                      is_exec << 13)

    def fork(self, tid, parent, pid=None):
        self.sideband(7, struct.pack("<iiiiQ", pid or tid, parent, tid, parent, self.now), parent)

    def exit(self, tid, pid=None):
        self.sideband(4, struct.pack("<iiiiQ", pid or tid, 1, tid, 1, self.now), tid, pid)

    def address(self, function):
        return self.places.setdefault(function, 0x10000 * (len(self.places) + 1))

    def map_file(self, path, start, size, pid=1):
        self.sideband(1, struct.pack("<iiQQQ", pid, pid, start, size, 0) + padded(str(path)), pid,
                      misc=2)

    def map(self, *functions, pid=1, over=None):
        for function in functions:
            self.map_file(f"/made/{function}", self.address(over or function), 4096, pid)

    def chain(self, stack):
        """From "root;...;leaf" to addresses, leaf first."""
        return [self.address(function) + 8 for function in reversed(stack.split(";"))]

    def sample(self, stack, tid=1, pid=None, period=1, cpu=0, event=None, chain=None, before=b"",
               after=b""):
        """`before` and `after` are the fields on either side of the callchain."""
        chain = chain or [CONTEXT_USER, *self.chain(stack)]
        self.now += 1
        self.add(9, struct.pack("<QQiiQQQ", self.ids.get(event, 1), chain[1], pid or tid, tid,
                                self.now, cpu, period) + before + words(len(chain), *chain) + after,
                 1 if chain[0] == CONTEXT_KERNEL else 2)

    def switch_out(self, tid=1, preempted=False):
        self.sideband(14, b"", tid, misc=1 << 13 | preempted << 14)

    def switch_in(self, tid=1):
        self.sideband(14, b"", tid)

    def round(self):
        self.add(68, b"")

    def save(self, path="perf.data"):
        Path(path).write_bytes(b"".join(self.parts))
        return path


def samples(*flags):
    """What `script` shows, as (comm, period, "root;...;leaf") for each sample."""
    found = []
    text = perfreel("script", "-F", "comm,period,ip,sym,dso", *flags).stdout
    for head, *frames in (block.splitlines() for block in text.split("\n\n")[:-1]):
        places = (re.fullmatch(r"\s+\w+ (.*) \((?:/made/)?(.*)\)", line) for line in frames)
        names = [place[2] if place[1] == "[unknown]" else place[1] for place in places]
        found.append((head.split()[0], int(head.split()[1]), ";".join(reversed(names))))
    return found
