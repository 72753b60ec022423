"""The text of tracepoint samples."""

import random
import re
import struct
from pathlib import Path

import pytest

from perfdata import Recording
from recording import perf_record
from support import need, need_root, peer, perfreel, run
from tracing_data import format_text

EVENTS = Path("/sys/kernel/tracing/events")
FIELDS = [
    ("int small", 4, 1), ("unsigned int bits", 4, 0), ("u64 large", 8, 0), ("short tiny", 2, 1),
    ("u8 mac[6]", 6, 0), ("char name[8]", 8, 0), ("u16 words[2]", 4, 0), ("u8 ip6[16]", 16, 0),
    ("__data_loc char[] path", 4, 0), ("__rel_loc char[] near", 4, 0),
    ("__data_loc u32[] list", 4, 0), ("char tail[]", 0, 0),
]


def values(order):
    location = 8 + 64 + len(b"end\0")
    return struct.pack(
        order + "iIQh6s8s2H16s3I4s4s4s2I", -5, 0x85, 1 << 40, -2, bytes([10, 0, 0, 1, 0xAB, 0xCD]),
        b"full8chr", 7, 300, bytes.fromhex("20010db8000000000000ff0000420000"),
        4 << 16 | location, 4 << 16 | location + 4 - 68, 8 << 16 | location + 8,
        b"end", b"/a", b"rel", 1, 0x20)


PRINTED = {
    '"%d %u %x %lld", REC->small, REC->small, REC->small, REC->small':
        "-5 4294967291 fffffffb -5",
    '"%d %hu %hhx %c", REC->tiny, REC->tiny, REC->bits, REC->bits - 68': "-2 65534 85 A",
    '"[%5d|%-5d|%05d|%+d|%.3d]", REC->small, REC->small, REC->small, 7, 7':
        "[   -5|-5   |-0005|+7|007]",
    '"%#x %#010x %#o %X %#x 100%%", REC->bits, REC->bits, 8, 171, 0':
        "0x85 0x00000085 010 AB 0 100%",
    '"[%*d|%.*s|%-6s|%6s]", -3, 1, 4, REC->name, "ab", "ab"': "[1  |full|ab    |    ab]",
    '"%s %s %s %s", REC->name, __get_str(path), __get_rel_str(near), REC->tail':
        "full8chr /a rel end",
    '"%d %d %d", REC->small < 0, REC->small < 0U, REC->small >> 1': "1 0 -3",
    '"%d %d %d", 1 + 2 * REC->words[0] - 4 - 1, REC->bits & (1 | 4) | 8, !REC->bits ? 1 : 2':
        "10 13 2",
    '"%d %llu %u", (s8)REC->bits, (gfp_t)REC->large + (foo_t) ~0U, (u8)REC->words[1]':
        "-123 4294967295 44",
    '"%d %d %d", REC->bits / 0, REC->bits << 99, REC->words[REC->bits]': "0 0 0",
    '"%zu %d %d", sizeof(u16), sizeof(REC->mac), REC->ent.pid': "2 6 1",
    '"%s", __print_flags(REC->bits, "|", { 1, "A" }, { 2, "B" }, { 1 << 2, "C" }, { LOST, "D" })':
        "A|C|0x80",
    '"%s %s", __print_symbolic(REC->small, { -5, "EIO" }), __print_symbolic(REC->bits, { 1, "A" })':
        "EIO 0x85",
    '"%s %s", __print_hex(REC->mac, 3), __print_hex_str(REC->mac, 99)': "0a 00 00 0a000001abcd",
    '"%s", __print_array(__get_dynamic_array(list), __get_dynamic_array_len(list) / 4, 4)':
        "{0x1,0x20}",
    '"%pI4 %pM %pmR %pI6c", REC->mac, REC->mac, REC->mac, REC->ip6':
        "10.0.0.1 0a:00:00:01:ab:cd cdab0100000a 2001:db8::ff00:42:0",
    '"%pU %*phN", REC->ip6, 2, REC->mac': "20010db8-0000-0000-0000-ff0000420000 0a00",
    '"%p %p %pS %s", (void *)REC->bits, NULL, REC->bits, REC->bits': "0x85 (nil) 0x85 in kernel",
    '"a" "\\"b\\"%s", REC->bits ? "" : "c"': 'a"b"',
}
UNCOMPILED = ("small=-5 bits=133 large=1099511627776 tiny=-2 mac=[10, 0, 0, 1, 171, 205] "
              "name=full8chr words=[7, 300] "
              "ip6=[32, 1, 13, 184, 0, 0, 0, 0, 0, 0, 255, 0, 0, 66, 0, 0] "
              "path=/a near=rel list=[1, 32] tail=end")


def texts(path, program=perfreel):
    output = program("script", "-i", path, "-F", "time,trace", "--ns").stdout
    parts = re.split(r"^ *\d+\.\d{9}: ?", output, flags=re.M)[1:]
    return [text.strip().replace("\n", "\\x0a") for text in parts]


def perf_new(*arguments):
    return run(peer("perf-new"), *arguments)


def printed(print_formats, order="<", long_size=8, raw=None):
    formats = [("test", format_text(f"e{i}", i + 1, FIELDS, text))
               for i, text in enumerate(print_formats)]
    recording = Recording.of_tracepoints(formats, order, long_size, '0x85 : "in kernel\\n"\n')
    for index in range(len(formats)):
        recording.trace(index, values(order) if raw is None else raw, index + 1)
    return texts(recording.save("made.data"))


@pytest.mark.parametrize("order, long_size", [("<", 8), (">", 8), (">", 4)])
def test_print_formats_mean_what_they_do_in_c(order, long_size):
    assert printed(PRINTED, order, long_size) == list(PRINTED.values())


@pytest.mark.parametrize("long_size, text", [(4, "fffffffb 1"), (8, "fffffffffffffffb 0")])
def test_a_long_has_the_recorded_kernels_size(long_size, text):
    assert printed(['"%lx %d", REC->small, -1UL == -1U'], long_size=long_size) == [text]


@pytest.mark.parametrize("order", "<>")
def test_a_field_of_any_type_is_converted_to_any_other(order):
    def as_type(value, size, is_signed):
        return int.from_bytes((value % 256**size).to_bytes(size, "big"), "big", signed=is_signed)

    types = [(size, is_signed) for size in (8, 4, 2, 1) for is_signed in (0, 1)]
    lengths = {1: "hh", 2: "h", 4: "", 8: "ll"}
    fields = [(f"{'us'[signed]}{8 * size} f{size}{signed}", size, signed) for size, signed in types]
    cases = [(field, size, letter) for field in types for size in lengths for letter in "dux"]
    text = ('"' + " ".join(f"%{lengths[size]}{letter}" for _, size, letter in cases) + '\\t|"'
            + "".join(f", REC->f{size}{signed}" for (size, signed), _, _ in cases))
    made = Recording.of_tracepoints([("test", format_text("e", 1, fields, text))], order, 8)
    chance, expected = random.Random(5), []
    for time in range(1, 41):
        value = {field: as_type(chance.getrandbits(64), *field) for field in types}
        made.trace(0, struct.pack(order + "QqIiHhBb", *value.values()), time)
        expected.append(" ".join(format(as_type(value[field], size, letter == "d"),
                                        letter.replace("u", "d"))
                                 for field, size, letter in cases) + "\\x09|")
    assert texts(made.save()) == expected


def test_a_format_that_cannot_be_compiled_gives_names_and_values():
    hostile = [
        '"%d", unknown(REC->bits)', '"%d", REC->absent', '"%d %d", 1', '"%n", 1', '"open', '"%',
        '"%d", ({ 1; })', '"%d", ' + "(" * 100000 + "1", '"%d", ' + "-" * 100000 + "1",
        '"%d", ' + "1 ? 1 : " * 100000 + "1", '"%d", REC->bits' + " + REC->bits" * 100000,
        '"' + "%d" * 10000 + '"' + ", 1" * 10000,
    ]
    assert printed(hostile) == [UNCOMPILED] * len(hostile)


@pytest.mark.parametrize("raw", [b"", b"\xff" * 70], ids=["short", "wild"])
def test_fields_outside_the_sample_are_empty(raw):
    assert printed(['"<%s%s>", __get_str(path), __get_rel_str(near)'], raw=raw) == ["<>"]
    assert len(printed(PRINTED, raw=raw)) == len(PRINTED)


def test_corrupt_tracing_data_loses_only_the_fields():
    damaged = format_text("e", 1, FIELDS, '"x"').replace("size:4", "size")
    recording = Recording.of_tracepoints([("test", damaged)])
    recording.trace(0, values("<"), 1)
    result = perfreel("script", "-i", recording.save("made.data"))
    assert len(result.stdout.splitlines()) == 1
    assert "formats cannot be read" in result.stderr


def plausible_fields(text, generator):
    """Raw bytes for a real format, with numbers that are small, and differ."""
    fields = re.findall(r"field:(.*);\toffset:(\d+);\tsize:(\d+)", text)
    fields = [(name, int(offset), int(size)) for name, offset, size in fields]
    raw = bytearray(max(offset + size for _, offset, size in fields))
    for name, offset, size in fields:
        if name.startswith("__data_loc"):
            raw[offset:offset + 4] = struct.pack("<HH", len(raw), 40)
            raw += b"text".ljust(40, b"\0")
        elif "[" in name:
            is_socket_address = size == 28
            contents = b"\2\0ab" if is_socket_address else b"abc"
            raw[offset:offset + size] = contents.ljust(size, b"\0")[:size]
        else:
            raw[offset:offset + size] = generator.randrange(1, 4).to_bytes(size, "little")
    return bytes(raw[8:])


def test_this_kernels_formats_print_as_in_perf():
    need_root()
    systems = "block ext4 filemap irq net raw_syscalls signal sock syscalls task tcp workqueue"
    paths = [path for name in systems.split() for path in sorted(EVENTS.glob(f"{name}/*/format"))]
    need(paths, "tracefs is not mounted")
    formats = [(path.parent.parent.name, path.read_text()) for path in paths]
    recording, generator = Recording.of_tracepoints(formats), random.Random(1)
    for index, (_, text) in enumerate(formats):
        recording.trace(index, plausible_fields(text, generator), index + 1)
    recording.save("all.data")
    pairs = zip(paths, texts("all.data"), texts("all.data", perf_new), strict=True)
    assert [pair for pair in pairs if pair[1] != pair[2] and "FAILED TO PARSE" not in pair[2]] == []


@pytest.mark.unsanitized
def test_a_real_workloads_tracepoints_print_as_in_perf():
    need_root()
    events = ("sched:sched_switch,sched:sched_wakeup,sched:sched_process_exec,raw_syscalls:*,"
              "syscalls:sys_*_openat,filemap:*,kmem:kmalloc,kmem:mm_page_alloc,"
              "timer:hrtimer_start,signal:*")
    perf_record("real.data", "-e", events, "--", "sh", "-c",
                "trap : USR1; sleep 0.01; kill -USR1 $$")
    ours = texts("real.data")
    assert len(ours) > 200
    assert ours == texts("real.data", perf_new)
