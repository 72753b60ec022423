"""Recordings for tests: real ones, and made-up tracepoint samples that no workload produces."""

import re
import struct

from support import peer, run

SAMPLE_TYPE = 0x10587  # IDENTIFIER, IP, TID, TIME, CPU, PERIOD, RAW
COMMON_FIELDS = [
    ("unsigned short common_type", 2, 0),
    ("unsigned char common_flags", 1, 0),
    ("unsigned char common_preempt_count", 1, 0),
    ("int common_pid", 4, 1),
]


def perf_record(output, *arguments):
    """Records with perf 6.1, which without these flags takes a second more to end."""
    run(peer("perf"), "record", "--no-bpf-event", "-N", "-o", output, *arguments)


def format_text(name, number, fields, print_format):
    """A tracefs format. The fields, each (declaration, size, signed), follow without gaps."""
    lines, offset = [f"name: {name}", f"ID: {number}", "format:"], 0
    for index, (declaration, size, signed) in enumerate(COMMON_FIELDS + fields):
        lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};")
        lines += [""] * (index == len(COMMON_FIELDS) - 1)
        offset += size
    return "\n".join([*lines, "", f"print fmt: {print_format}", ""])


def format_id(text):
    return int(re.search(r"^ID: (\d+)", text, re.M)[1])


class Recording:
    """A pipe-format recording with one event for each (system, format text)."""

    def __init__(self, formats, order="<", long_size=8, kernel_strings=""):
        self.order, self.long_size = order, long_size
        self.ids = [format_id(text) for _, text in formats]
        self.parts = [b"PERFILE2" if order == "<" else b"2ELIFREP", self.pack("Q", 16)]
        sample_id_all = 1 << (18 if order == "<" else 45)
        for index, number in enumerate(self.ids):
            attr = self.pack("IIQQQQQ", 2, 128, number, 1, SAMPLE_TYPE, 0, sample_id_all)
            self.add(64, attr.ljust(128, b"\0") + self.pack("Q", index + 1))
        data = self.tracing_data(formats, kernel_strings)
        data += bytes(-len(data) % 8)
        self.add(66, self.pack("II", len(data), 0))
        self.parts.append(data)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def sized(self, layout, text):
        data = text.encode(errors="surrogateescape")
        return self.pack(layout, len(data)) + data

    def tracing_data(self, formats, kernel_strings):
        size = self.long_size
        page = (f"\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                f"\tfield: local_t commit;\toffset:8;\tsize:{size};\tsigned:1;\n"
                f"\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                f"\tfield: char data;\toffset:{8 + size};\tsize:4080;\tsigned:0;\n")
        return b"".join([
            b"\x17\x08\x44tracing0.6\0", self.pack("BBI", self.order == ">", size, 4096),
            b"header_page\0", self.sized("Q", page), b"header_event\0", self.sized("Q", ""),
            self.pack("II", 0, len(formats)),
            *(system.encode() + b"\0" + self.pack("I", 1) + self.sized("Q", text)
              for system, text in formats),
            self.sized("I", ""), self.sized("I", kernel_strings), self.sized("Q", ""),
        ])

    def add(self, kind, body, misc=0):
        self.parts.append(self.pack("IHH", kind, misc, 8 + len(body)) + body)

    def sample(self, event, fields, time, cpu=0, pid=1):
        """`fields` are the raw bytes that follow the common ones."""
        raw = self.pack("HBBi", self.ids[event], 0, 0, pid) + fields
        raw += bytes(-(len(raw) + 4) % 8)
        self.add(9, self.pack("QQIIQIIQI", event + 1, 0x1000, pid, pid, time, cpu, 0, 1, len(raw))
                 + raw, misc=2)

    def trailer(self, time, cpu):
        return self.pack("IIQIIQ", 1, 1, time, cpu, 0, 1)

    def lost(self, count, time, cpu=0):
        self.add(2, self.pack("QQ", 1, count) + self.trailer(time, cpu))

    def lost_total(self, count, cpu=0):
        """What perf writes at its exit, for losses that it may have told of already."""
        self.add(13, self.pack("Q", count) + self.trailer(0, cpu))

    def round(self):
        self.add(68, b"")

    def save(self, path):
        with open(path, "wb") as file:
            file.writelines(self.parts)
        return path
