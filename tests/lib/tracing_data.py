"""Made-up tracepoint formats, and the TRACING_DATA section that holds them."""

import re
import struct

COMMON_FIELDS = [
    ("unsigned short common_type", 2, 0),
    ("unsigned char common_flags", 1, 0),
    ("unsigned char common_preempt_count", 1, 0),
    ("int common_pid", 4, 1),
]


def format_text(name, number, fields, print_format):
    """A tracefs format file. The fields, each (declaration, size, signed), have no padding."""
    lines, offset = [f"name: {name}", f"ID: {number}", "format:"], 0
    for index, (declaration, size, signed) in enumerate(COMMON_FIELDS + fields):
        lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};")
        lines += [""] * (index == len(COMMON_FIELDS) - 1)
        offset += size
    return "\n".join([*lines, "", f"print fmt: {print_format}", ""])


def format_id(text):
    return int(re.search(r"^ID: (\d+)", text, re.M)[1])


def tracing_data(formats, order, long_size, kernel_strings):
    """The section for a list of (system, format text), padded to a multiple of 8 bytes."""
    def pack(layout, *values):
        return struct.pack(order + layout, *values)

    def sized(layout, text):
        data = text.encode(errors="surrogateescape")
        return pack(layout, len(data)) + data

    page = (f"\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{long_size};\tsigned:1;\n"
            f"\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
            f"\tfield: char data;\toffset:{8 + long_size};\tsize:4080;\tsigned:0;\n")
    section = b"".join([
        b"\x17\x08\x44tracing0.6\0", pack("BBI", order == ">", long_size, 4096),
        b"header_page\0", sized("Q", page), b"header_event\0", sized("Q", ""),
        pack("II", 0, len(formats)),
        *(system.encode() + b"\0" + pack("I", 1) + sized("Q", text) for system, text in formats),
        sized("I", ""), sized("I", kernel_strings), sized("Q", ""),
    ])
    return section + bytes(-len(section) % 8)
