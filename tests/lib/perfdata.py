"""Builds perf.data by hand, sharing no code with our writer, to test the reader with."""

import ctypes
import ctypes.util
import struct

MMAP, LOST, COMM, SAMPLE, MMAP2, LOST_SAMPLES = 1, 2, 3, 9, 10, 13
ATTR, BUILD_ID_RECORD, FINISHED_ROUND, AUXTRACE, FEATURE = 64, 67, 68, 71, 80
COMPRESSED, COMPRESSED2 = 81, 83
BUILD_ID, HOSTNAME, ARCH, CMDLINE = 2, 3, 6, 11
IP_TID_TIME, CALLCHAIN, IDENTIFIER = 0b111, 1 << 5, 1 << 16
SAMPLE_ID_ALL = 18


class Builder:
    """Makes the parts of a recording in one byte order. Event n has the id 100 + n."""

    def __init__(self, order="<", fields=IDENTIFIER | IP_TID_TIME, trailers=True):
        self.order, self.fields, self.trailers = order, fields, trailers

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def unpack(self, layout, data):
        return struct.unpack(self.order + layout, data)

    def bits(self, *fields):
        """C bit-fields, each given as (first bit, width, value)."""
        return sum(value << (first if self.order == "<" else 64 - first - width)
                   for first, width, value in fields)

    def attr(self, config=0, size=128, flags=(), read_format=0, branches=0, registers=0):
        flags = self.bits((SAMPLE_ID_ALL, 1, self.trailers), *flags)
        known = self.pack("IIQQQQQ24xQQ8xQ", 1, size, config, 1000, self.fields, read_format,
                          flags, branches, registers, registers)
        return known.ljust(size, b"\0")[:size]

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def sample(self, time, event=0, rest=b""):
        return self.record(SAMPLE, self.pack("QQIIQ", 100 + event, 0x1000, 7, 8, time) + rest, 2)

    def samples(self, times):
        return b"".join(map(self.sample, times))

    def sideband(self, kind, body, time=0, misc=0):
        trailer = self.pack("IIQQ", 7, 8, time, 100) if self.trailers else b""
        return self.record(kind, body + bytes(-len(body) % 8) + trailer, misc)

    def comm(self, name, time=0):
        return self.sideband(COMM, self.pack("II", 7, 8) + name + b"\0", time)

    def mmap2(self, start, path, build_id):
        body = self.pack("IIQQQB3x20sII", 7, 8, start, 0x1000, 0, len(build_id), build_id, 5, 2)
        return self.sideband(MMAP2, body + path + b"\0", misc=2 | 1 << 14)

    def build_id(self, build_id, path):
        return self.record(BUILD_ID_RECORD, self.pack("i24s64s", -1, build_id, path), 2)

    def text(self, text):
        return self.pack("I64s", 64, text)

    def compressed(self, payload, kind=COMPRESSED):
        if kind == COMPRESSED2:
            payload = self.pack("Q", len(payload)) + payload + bytes(-len(payload) % 8)
        return self.record(kind, payload)

    def magic(self, size):
        return self.pack("QQ", int.from_bytes(b"PERFILE2", "little"), size)

    def pipe(self, data, attrs=None, features=None):
        attrs = enumerate(attrs or [self.attr()])
        opening = [self.record(ATTR, attr + self.pack("Q", 100 + n)) for n, attr in attrs]
        opening += [self.record(FEATURE, self.pack("Q", bit) + body)
                    for bit, body in (features or {}).items()]
        return self.magic(16) + b"".join(opening) + data

    def file(self, data, attrs=None, features=None, word="Q", killed=False):
        """`word` is the writer's long, of which the feature bitmap is made."""
        attrs, features = attrs or [self.attr()], dict(sorted((features or {}).items()))
        ids = b"".join(self.pack("Q", 100 + n) for n in range(len(attrs)))
        slots = b"".join(attr + self.pack("QQ", 104 + 8 * n, 8) for n, attr in enumerate(attrs))
        start = 104 + len(ids) + len(slots)
        table, place = b"", start + len(data) + 16 * len(features)
        for body in features.values():
            table += self.pack("QQ", place, len(body))
            place += len(body)
        bitmap, width = sum(1 << bit for bit in features), 8 * struct.calcsize(word)
        header = self.magic(104) + self.pack("5Q16x", len(attrs[0]) + 16, 104 + len(ids),
                                             len(slots), start, 0 if killed else len(data))
        header += b"".join(self.pack(word, bitmap >> at & (1 << width) - 1)
                           for at in range(0, 256, width))
        tail = b"" if killed else table + b"".join(features.values())
        return header + ids + slots + data + tail


class Span(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_char_p), ("size", ctypes.c_size_t), ("at", ctypes.c_size_t)]


def zstd(pieces, as_frames=False):
    """Compresses as perf does, into one flushed stream, or as we do, into checksummed frames."""
    library = ctypes.CDLL(ctypes.util.find_library("zstd"))
    library.ZSTD_createCCtx.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.ZSTD_createCCtx())
    checksum_flag, flush, end = 201, 1, 2
    library.ZSTD_CCtx_setParameter(context, checksum_flag, as_frames)
    results = []
    for piece in pieces:
        room = ctypes.create_string_buffer(len(piece) + 1024)
        output = Span(ctypes.cast(room, ctypes.c_char_p), len(room))
        assert library.ZSTD_compressStream2(context, ctypes.byref(output),
                                            ctypes.byref(Span(piece, len(piece))),
                                            end if as_frames else flush) == 0
        results.append(room.raw[:output.at])
    library.ZSTD_freeCCtx(context)
    return results


def pieces_of(data, size):
    return [data[at:at + size] for at in range(0, len(data), size)]
