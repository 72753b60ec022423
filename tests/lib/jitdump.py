"""Made-up jitdump files."""

import struct
from pathlib import Path

# No real process is likely to have this pid, so no real /tmp/perf-PID.map is found for it.
PID = 4190001
# The address of the made-up JIT code. Offsets below are relative to it.
CODE = 0x7f0000000000
MAGIC, VERSION, HEADER_SIZE, EM_X86_64 = 0x4a695444, 1, 40, 62
CODE_LOAD, CODE_MOVE, CODE_DEBUG_INFO = 0, 1, 2


class JitDump:
    def __init__(self, order="<", created=0):
        self.order = order
        self.parts = [struct.pack(order + "6IQQ", MAGIC, VERSION, HEADER_SIZE, EM_X86_64, 0, PID,
                                  created, 0)]

    def add(self, kind, time, body):
        self.parts.append(struct.pack(self.order + "IIQ", kind, 16 + len(body), time) + body)

    def load(self, time, offset, size, name, index=0, code=b""):
        fields = struct.pack(self.order + "II4Q", PID, PID, CODE + offset, CODE + offset, size,
                             index)
        self.add(CODE_LOAD, time, fields + name.encode() + b"\0" + code.ljust(size, b"\0"))

    def lines(self, offset, entries, bias=0):
        """Describes the next load. Each entry is (offset into the function, line, file)."""
        self.add(CODE_DEBUG_INFO, 0, struct.pack(self.order + "QQ", CODE + offset, len(entries))
                 + b"".join(struct.pack(self.order + "QII", CODE + offset + at + bias, line, 0)
                            + file + b"\0" for at, line, file in entries))

    def move(self, time, old, new, size, index):
        self.add(CODE_MOVE, time, struct.pack(self.order + "II5Q", PID, PID, CODE + new, CODE + old,
                                              CODE + new, size, index))

    def save(self, recording, time=1, directory="."):
        """Writes the file, and maps it in the recording, which is how a runtime announces it."""
        path = Path(directory, f"jit-{PID}.dump").resolve()
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"".join(self.parts))
        recording.mmap2(path, 0x1000, 0x1000, time=time)
        return path
