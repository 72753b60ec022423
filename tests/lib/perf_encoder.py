"""Encodes perf.data's records and containers. It shares no code with perfreel's own writer.

Most tests want perfdata.Recording, which is built on this. The reader's tests use it directly, to
control every byte.
"""

import ctypes
import ctypes.util
import mmap
import struct

from perf_abi import AttrBit, EventType, Misc, Record, Sample

# Every sample has at least these fields.
BASIC_FIELDS = Sample.IDENTIFIER | Sample.IP | Sample.TID | Sample.TIME
PIPE_HEADER_SIZE, FILE_HEADER_SIZE = 16, 104


def padded(text):
    """A NUL-terminated string, padded to a multiple of 8 bytes."""
    data = str(text).encode(errors="surrogateescape") + b"\0"
    return data + bytes(-len(data) % 8)


class Encoder:
    """Returns the parts of a recording in one byte order. Event n has the id first_id + n."""

    def __init__(self, order="<", fields=BASIC_FIELDS, sample_id_all=True, first_id=100):
        self.order, self.fields = order, int(fields)
        self.sample_id_all, self.first_id = sample_id_all, first_id

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def unpack(self, layout, data):
        return struct.unpack(self.order + layout, data)

    def u64s(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def has(self, field):
        return bool(self.fields & field.value)

    def bits(self, *fields):
        """Packs C bit-fields, each given as (first bit, width, value)."""
        return sum(value << (first if self.order == "<" else 64 - first - width)
                   for first, width, value in fields)

    def attr(self, config=0, size=128, flags=(), read_format=0, branches=0, registers=0,
             kind=EventType.SOFTWARE, period=1000, stack_size=0, clockid=0):
        flags = self.bits((AttrBit.SAMPLE_ID_ALL, 1, self.sample_id_all), *flags)
        known = self.pack("IIQQQQQ24xQQIiQ", kind, size, config, period, self.fields, read_format,
                          flags, branches, registers, stack_size, clockid,
                          registers * self.has(Sample.REGS_INTR))
        return known.ljust(size, b"\0")[:size]

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def sample(self, time, event=0, rest=b"", ip=0x1000, pid=7, tid=8, misc=Misc.USER):
        """`rest` holds the fields that follow the time."""
        start = self.pack("QQiiQ", self.first_id + event, ip, pid, tid, time)
        return self.record(Record.SAMPLE, start + rest, misc)

    def samples(self, times):
        return b"".join(map(self.sample, times))

    def sideband(self, kind, body, time=0, misc=0, pid=7, tid=8, cpu=0):
        """A kernel record other than a sample, with the first event's sample_id appended."""
        body += bytes(-len(body) % 8)
        if self.sample_id_all:
            body += self.pack("iiQ", pid, tid, time)
            body += self.pack("I4x", cpu) * self.has(Sample.CPU) + self.u64s(self.first_id)
        return self.record(kind, body, misc)

    def comm(self, name, time=0, misc=0, pid=7, tid=8):
        body = self.pack("ii", pid, tid) + name + b"\0"
        return self.sideband(Record.COMM, body, time, misc, pid, tid)

    def mmap2(self, start, path, build_id, size=0x1000, offset=0, time=0, pid=7, tid=8):
        """With None for the build-id, the record has a zero device and inode in its place."""
        misc = Misc.KERNEL if pid == -1 else Misc.USER
        misc |= Misc.MMAP_BUILD_ID * (build_id is not None)
        body = self.pack("iiQQQB3x20sII", pid, tid, start, size, offset, len(build_id or b""),
                         build_id or b"", mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE)
        return self.sideband(Record.MMAP2, body + path + b"\0", time, misc, pid, tid)

    def build_id(self, build_id, path, misc=Misc.USER):
        return self.record(Record.HEADER_BUILD_ID, self.pack("i24s64s", -1, build_id, path), misc)

    def string(self, text):
        """A string as feature sections store it."""
        return self.pack("I64s", 64, text)

    def event_desc(self, attrs, names):
        return self.pack("II", len(attrs), len(attrs[0])) + b"".join(
            attr + self.pack("I", 1) + self.string(name) + self.u64s(self.first_id + n)
            for n, (attr, name) in enumerate(zip(attrs, names)))

    def compressed(self, payload, kind=Record.COMPRESSED):
        if kind == Record.COMPRESSED2:
            payload = self.u64s(len(payload)) + payload + bytes(-len(payload) % 8)
        return self.record(kind, payload)

    def magic(self, header_size):
        return self.u64s(int.from_bytes(b"PERFILE2", "little"), header_size)

    def pipe(self, data, attrs=None, features=None):
        attrs = enumerate(attrs or [self.attr()])
        header = [self.record(Record.HEADER_ATTR, attr + self.u64s(self.first_id + n))
                  for n, attr in attrs]
        header += [self.record(Record.HEADER_FEATURE, self.u64s(bit) + body)
                   for bit, body in (features or {}).items()]
        return self.magic(PIPE_HEADER_SIZE) + b"".join(header) + data

    def file(self, data, attrs=None, features=None, long="Q", killed=False):
        """`long` is the struct code of the writer's long, the unit of the feature bitmap."""
        attrs, features = attrs or [self.attr()], dict(sorted((features or {}).items()))
        ids = self.u64s(*range(self.first_id, self.first_id + len(attrs)))
        file_attrs = b"".join(attr + self.u64s(FILE_HEADER_SIZE + 8 * n, 8)
                              for n, attr in enumerate(attrs))
        data_offset = FILE_HEADER_SIZE + len(ids) + len(file_attrs)
        table, offset = b"", data_offset + len(data) + 16 * len(features)
        for body in features.values():
            table += self.u64s(offset, len(body))
            offset += len(body)
        bitmap, width = sum(1 << bit for bit in features), 8 * struct.calcsize(long)
        header = self.magic(FILE_HEADER_SIZE) + self.pack(
            "5Q16x", len(attrs[0]) + 16, FILE_HEADER_SIZE + len(ids), len(file_attrs), data_offset,
            0 if killed else len(data))
        header += b"".join(self.pack(long, bitmap >> shift & (1 << width) - 1)
                           for shift in range(0, 256, width))
        tail = b"" if killed else table + b"".join(features.values())
        return header + ids + file_attrs + data + tail


class ZstdBuffer(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_char_p), ("size", ctypes.c_size_t), ("pos", ctypes.c_size_t)]


def zstd(chunks, as_frames=False):
    """Compresses into one flushed stream, as perf does, or into checksummed frames, as we do."""
    library = ctypes.CDLL(ctypes.util.find_library("zstd"))
    library.ZSTD_createCCtx.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.ZSTD_createCCtx())
    checksum_flag, flush, end = 201, 1, 2
    library.ZSTD_CCtx_setParameter(context, checksum_flag, as_frames)
    results = []
    for chunk in chunks:
        storage = ctypes.create_string_buffer(len(chunk) + 1024)
        output = ZstdBuffer(ctypes.cast(storage, ctypes.c_char_p), len(storage))
        assert library.ZSTD_compressStream2(context, ctypes.byref(output),
                                            ctypes.byref(ZstdBuffer(chunk, len(chunk))),
                                            end if as_frames else flush) == 0
        results.append(storage.raw[:output.pos])
    library.ZSTD_freeCCtx(context)
    return results


def chunks_of(data, size):
    return [data[offset:offset + size] for offset in range(0, len(data), size)]
