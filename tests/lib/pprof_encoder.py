"""Writes pprof profiles (profile.proto) for tests, in any of the encodings that protobuf allows."""

import enum
import gzip
from pathlib import Path

Field = enum.IntEnum("Field", "SAMPLE_TYPE SAMPLE MAPPING LOCATION FUNCTION STRING DROP_FRAMES "
                     "KEEP_FRAMES TIME DURATION PERIOD_TYPE PERIOD COMMENT DEFAULT_TYPE")


def varint(value):
    value, data = value % 2**64, b""
    while value >= 0x80:
        value, data = value >> 7, data + bytes([value & 0x7f | 0x80])
    return data + bytes([value])


def field(number, value):
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    return varint(number << 3) + varint(value)


# One field of each wire type, with numbers that profile.proto does not use.
UNKNOWN_FIELDS = (field(100, 7) + field(101, b"text") + varint(102 << 3 | 1) + bytes(8)
                  + varint(103 << 3 | 5) + bytes(4))


def interleave(pairs, rng):
    """Shuffles (number, value) pairs, but keeps the order of those with the same number."""
    numbers, queues = [number for number, _ in pairs], {}
    for pair in reversed(pairs):
        queues.setdefault(pair[0], []).append(pair)
    rng.shuffle(numbers)
    return [queues[number].pop() for number in numbers]


class Pprof:
    """Collects the fields of a profile.

    types: "name/unit" for each sample type.
    packed: repeated numbers are packed.
    id_step: the distance between ids; 1 makes them dense.
    rng: if given, every message has its fields in random order, and unknown fields too.
    """

    def __init__(self, *types, packed=True, id_step=1, rng=None):
        self.packed, self.id_step, self.rng = packed, id_step, rng
        self.fields, self.strings, self.tables = [], {"": 0}, {}
        for name in types or ["cpu/nanoseconds"]:
            self.add(Field.SAMPLE_TYPE,
                     self.message(enumerate(map(self.string, name.split("/")), 1)))

    def message(self, pairs):
        pairs = interleave(list(pairs), self.rng) if self.rng else pairs
        return b"".join(field(*pair) for pair in pairs) + (UNKNOWN_FIELDS if self.rng else b"")

    def add(self, number, value):
        self.fields.append((number, value))

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def entry(self, table, *pairs):
        """Gives the id of the entry with these fields, and adds it if it is new."""
        ids = self.tables.setdefault(table, {})
        if pairs not in ids:
            ids[pairs] = (len(ids) + 1) * self.id_step
            self.add(table, self.message([(1, ids[pairs]), *pairs]))
        return ids[pairs]

    def mapping(self, path, start, size=0x10000, offset=0, build_id=""):
        return self.entry(Field.MAPPING, (2, start), (3, start + size), (4, offset),
                          (5, self.string(path)), (6, self.string(build_id)))

    def function(self, name, file="", system_name=""):
        return self.entry(Field.FUNCTION, (2, self.string(name)), (3, self.string(system_name)),
                          (4, self.string(file)))

    def location(self, *lines, mapping=0, address=0):
        """Each line is a function's name, or (function id, line number). The innermost is first."""
        lines = [(self.function(line), 0) if isinstance(line, str) else line for line in lines]
        return self.entry(Field.LOCATION, (2, mapping), (3, address),
                          *((4, field(1, function) + field(2, line)) for function, line in lines))

    def repeated(self, number, values):
        if self.packed:
            return [(number, b"".join(map(varint, values)))]
        return [(number, value) for value in values]

    def label(self, key, value):
        """Like real writers, this omits a zero."""
        pair = (2, self.string(value)) if isinstance(value, str) else (3, value)
        return self.message([(1, self.string(key)), *[pair] * bool(pair[1])])

    def sample(self, stack, *values, **labels):
        """The stack is "root;...;leaf", or a list of location ids with the leaf first."""
        if isinstance(stack, str):
            stack = [self.location(name) for name in reversed(stack.split(";"))]
        self.add(Field.SAMPLE, self.message([
            *self.repeated(1, stack), *self.repeated(2, values),
            *((3, self.label(*label)) for label in labels.items())]))
        return self

    def encode(self):
        strings = [(Field.STRING, text.encode(errors="surrogateescape")) for text in self.strings]
        return self.message(self.fields + strings)

    def save(self, path="in.pprof", gzipped=False):
        Path(path).write_bytes(gzip.compress(self.encode()) if gzipped else self.encode())
        return path
