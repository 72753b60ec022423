"""The builder of made-up recordings, for what no workload does on demand.

A made-up function needs no binary. It is a mapping of its own, /made/NAME, so views show its name
as the DSO. Real binaries can be mapped too, with map_program().
"""

import time as clocks
from pathlib import Path

import elf
from perf_abi import (CPU_CLOCK, EVENT_UPDATE_NAME, KSYMBOL_FLAGS_UNREGISTER, KSYMBOL_TYPE_BPF,
                      REGISTER_COUNTS, SAMPLE_REGS_ABI_64, AttrBit, BranchSample, Context,
                      EventType, Feature, Misc, ReadFormat, Record, Sample)
from perf_encoder import BASIC_FIELDS, Encoder, padded
from tracing_data import format_id, tracing_data

MS = 1_000_000
SECOND = 1000 * MS
DEFAULT_FIELDS = BASIC_FIELDS | Sample.CPU | Sample.PERIOD | Sample.CALLCHAIN
CHRISTMAS = 1_798_156_800 * SECOND  # 2026-12-25 00:00 UTC
EXT_ANCHORS, EXT_LABELS = 5, 9
KERNEL_TEXT = 0xffffffff81000000
# Every recording registers the kernel symbol in_kernel at this address.
KERNEL_FUNCTION = 0xffffffffa0000000


class Recording:
    """Collects records, stamped with `now` unless they are given a time, and saves them.

    events: maps each event's name to its (type, config).
    fields: the sample_type. The options below add the bits that they need.
    group: the names of events whose samples read each other's counters, as with {a,b}:S, or
        True for all.
    branches: samples have a branch stack of calls, as with --call-graph lbr.
    deferred: the kernel may defer the user part of a callchain.
    stack_size: samples have all of `arch`'s registers, and this many bytes of stack.
    registers: samples have only these registers, by perf's numbers.
    switches: the events ask for context switches.
    pid: the thread and process of records that name none.
    """

    def __init__(self, events=None, *, fields=DEFAULT_FIELDS, group=(), branches=False,
                 deferred=False, arch=None, stack_size=0, registers=(), monotonic=False,
                 switches=False, order="<", first_id=1, pid=1, now=SECOND):
        self.events = events or {"cpu-clock": CPU_CLOCK}
        self.registers = registers or (range(REGISTER_COUNTS[arch]) if stack_size else ())
        self.stack_size, self.pid, self.now = stack_size, pid, now
        for field, is_wanted in ((Sample.BRANCH_STACK, branches),
                                 (Sample.REGS_USER, self.registers),
                                 (Sample.STACK_USER, stack_size)):
            fields |= field if is_wanted else 0
        self.encoder = Encoder(order, fields, first_id=first_id)
        self.ids = {name: number for number, name in enumerate(self.events, first_id)}
        self.group = list(self.events if group is True else group)
        self.attrs = [
            Encoder(order, fields | Sample.READ * (name in self.group)).attr(
                config, kind=kind, period=1, stack_size=stack_size,
                flags=[(AttrBit.USE_CLOCKID, 1, monotonic), (AttrBit.DEFER_CALLCHAIN, 1, deferred),
                       (AttrBit.CONTEXT_SWITCH, 1, switches)],
                read_format=(ReadFormat.ID | ReadFormat.GROUP) * (name in self.group),
                branches=BranchSample.CALL_STACK * branches,
                registers=sum(1 << number for number in self.registers),
                clockid=clocks.CLOCK_MONOTONIC * monotonic)
            for name, (kind, config) in self.events.items()]
        self.features, self.records, self.addresses, self.sample_times = {}, [], {}, []
        self.cgroups = {}
        if arch:
            self.features[Feature.ARCH] = self.encoder.string(arch.encode())
        self.ksymbol("in_kernel", KERNEL_FUNCTION, time=0)

    @classmethod
    def of_tracepoints(cls, formats, order="<", long_size=8, kernel_strings="", stacks=False,
                       **options):
        """A recording with one event for each (system, format text). See trace()."""
        events = {number: (EventType.TRACEPOINT, format_id(text))
                  for number, (_, text) in enumerate(formats)}
        made = cls(events, fields=BASIC_FIELDS | Sample.CPU | Sample.PERIOD | Sample.RAW
                   | Sample.CALLCHAIN * stacks, order=order, **options)
        made.features[Feature.TRACING_DATA] = tracing_data(formats, order, long_size,
                                                           kernel_strings)
        return made

    # Feature sections.

    def describe_host(self, hostname="host", release="6.1.0", command="perf record"):
        string, words = self.encoder.string, command.encode().split()
        self.features[Feature.HOSTNAME] = string(hostname.encode())
        self.features[Feature.OSRELEASE] = string(release.encode())
        self.features[Feature.CMDLINE] = self.encoder.pack("I", len(words)) + b"".join(
            map(string, words))

    def count_cpus(self, count):
        self.features[Feature.NRCPUS] = self.encoder.pack("II", count, count)

    def set_wall_clock(self, wall_time, recorded_time=0):
        """Says that the wall clock read `wall_time` at `recorded_time`."""
        self.features[Feature.CLOCK_DATA] = self.encoder.pack(
            "IIQQ", 1, clocks.CLOCK_MONOTONIC, wall_time, recorded_time)

    def set_anchors(self, *anchors, boot=1):
        """Makes it one of perfreel's own. Each anchor is (recorded time, wall time)."""
        self.set_wall_clock(*reversed(anchors[0]))
        self.features[Feature.CLOCK_DATA] += b"PERFREEL" + boot.to_bytes(16, "big") + b"".join(
            self.encoder.u64s(*anchor) for anchor in anchors)

    # Extension records.

    def extension(self, kind, body):
        return self.encoder.record(Record.FINISHED_ROUND,
                                   b"PERFREEL" + self.encoder.pack("II", kind, 1) + body)

    def anchor(self, time, wall_time):
        self.records.append(self.extension(EXT_ANCHORS, self.encoder.u64s(time, wall_time)))

    def label(self, **labels):
        body = "\0".join(word for pair in labels.items() for word in pair)
        self.records.insert(0, self.extension(EXT_LABELS, padded(body)))

    # Sideband records.

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.encoder.record(kind, body, misc))

    def sideband(self, kind, body=b"", tid=None, pid=None, misc=0, time=None, cpu=0):
        tid = tid or self.pid
        self.records.append(self.encoder.sideband(kind, body, self.now if time is None else time,
                                                  misc, pid or tid, tid, cpu))

    def comm(self, tid, name, pid=None, is_exec=False, time=None):
        self.sideband(Record.COMM, self.encoder.pack("ii", pid or tid, tid) + padded(name), tid,
                      pid, Misc.COMM_EXEC * is_exec, time)

    def fork(self, tid, parent, pid=None):
        body = self.encoder.pack("iiiiQ", pid or tid, parent, tid, parent, self.now)
        self.sideband(Record.FORK, body, parent)

    def exit(self, tid, pid=None):
        body = self.encoder.pack("iiiiQ", pid or tid, 1, tid, 1, self.now)
        self.sideband(Record.EXIT, body, tid, pid)

    def switch_out(self, tid=None, pid=None, preempted=False):
        self.sideband(Record.SWITCH, tid=tid, pid=pid,
                      misc=Misc.SWITCH_OUT | Misc.SWITCH_OUT_PREEMPT * preempted)

    def switch_in(self, tid=None, pid=None):
        self.sideband(Record.SWITCH, tid=tid, pid=pid)

    def lost(self, count, time=None, cpu=0):
        self.sideband(Record.LOST, self.encoder.u64s(self.encoder.first_id, count), time=time,
                      cpu=cpu)

    def lost_total(self, count, cpu=0):
        """The total that perf writes at exit, which includes what LOST records reported."""
        self.sideband(Record.LOST_SAMPLES, self.encoder.u64s(count), time=0, cpu=cpu)

    def ksymbol(self, name, address, size=16, unregister=False, time=None):
        body = self.encoder.pack("QIHH", address, size, KSYMBOL_TYPE_BPF,
                                 KSYMBOL_FLAGS_UNREGISTER * unregister)
        self.sideband(Record.KSYMBOL, body + padded(name), time=time)

    def cgroup(self, path):
        """Announces the cgroup if it is new, and returns its id."""
        if path not in self.cgroups:
            self.cgroups[path] = 100 + len(self.cgroups)
            self.sideband(Record.CGROUP, self.encoder.u64s(self.cgroups[path]) + padded(path))
        return self.cgroups[path]

    def round(self):
        self.add(Record.FINISHED_ROUND)

    # Mappings.

    def mmap(self, path, start, size, offset=0, pid=None, time=None, is_data=False):
        pid = pid or self.pid
        body = self.encoder.pack("iiQQQ", pid, pid, start, size, offset) + padded(path)
        mode = Misc.KERNEL if pid == -1 else Misc.USER
        self.sideband(Record.MMAP, body, pid, misc=mode | Misc.MMAP_DATA * is_data, time=time)

    def mmap2(self, path, start, size, offset=0, build_id="", pid=None, time=None):
        pid = pid or self.pid
        self.records.append(self.encoder.mmap2(
            start, padded(path)[:-1], bytes.fromhex(build_id) or None, size, offset,
            self.now if time is None else time, pid, pid))

    def address(self, function):
        return self.addresses.setdefault(function, 0x10000 * (len(self.addresses) + 1))

    def map(self, *functions, pid=None, over=None, time=None):
        """Maps made-up functions, each at its own address or at that of the function `over`."""
        for function in functions:
            self.mmap(f"/made/{function}", self.address(over or function), 4096, pid=pid, time=time)

    def map_program(self, program, bias=0, path=None, with_build_id=True):
        """Maps a real binary's code as the loader would, at its link-time addresses plus `bias`."""
        for offset, address, size in elf.code_segments(program):
            slack = offset % 4096
            self.mmap2(path or Path(program).resolve(), bias + address - slack, size + slack,
                       offset - slack, elf.build_id(program) if with_build_id else "")

    def map_kernel(self, build_id, start=KERNEL_TEXT, time=None):
        self.mmap2("[kernel.kallsyms]_text", start, 0x2000000, start, build_id, pid=-1, time=time)

    # Samples.

    def chain(self, stack):
        """Turns "root;...;leaf" into addresses in those functions, leaf first."""
        return [self.address(function) + 8 for function in reversed(stack.split(";"))]

    def sample(self, stack, tid=None, pid=None, period=1, cpu=0, event=None, time=None, **fields):
        """Adds a sample at `time`, or advances `now` by a nanosecond and adds it then.

        The stack is "root;...;leaf", one address, or a callchain, leaf first. A callchain that
        starts with no context marker is given one. `fields` are those of encode_fields().
        """
        chain = self.chain(stack) if isinstance(stack, str) else stack
        chain = [chain] if isinstance(chain, int) else chain
        if chain[0] < Context.MAX:
            chain = [Context.KERNEL if chain[0] >> 63 else Context.USER, *chain]
        if time is None:
            self.now = time = self.now + 1
        tid = tid or self.pid
        self.sample_times.append(time)
        self.records.append(self.encoder.sample(
            time, 0 if event is None else list(self.events).index(event),
            self.encode_fields(cpu, period, **{"chain": chain, **fields}), chain[1], pid or tid,
            tid, Misc.KERNEL if chain[0] == Context.KERNEL else Misc.USER))

    def sample_stack(self, ip, registers, words):
        """Adds a sample to unwind. `words` are the stack's contents, from the stack pointer up."""
        self.sample(ip, chain=[], registers=registers, user_stack=words)

    def trace(self, event, payload, time=None, cpu=0, pid=1):
        """Adds a sample of the event-th tracepoint. `payload` follows the common fields."""
        common = self.encoder.pack("HBBi", self.events[event][1], 0, 0, pid)
        self.sample(0x1000, pid, cpu=cpu, event=event, time=time, raw=common + payload)

    def encode_fields(self, cpu, period, chain, counters=(), raw=b"", branches=(), registers=None,
                      user_stack=(), data_src=0, cgroup=0):
        """Encodes those fields after the time that the sample_type selects.

        counters: a value for each member of the group. branches: (from, to, flags) for each.
        registers: maps perf's register numbers to values; the others are zero.
        """
        has, pack, u64s = self.encoder.has, self.encoder.pack, self.encoder.u64s
        data = pack("I4x", cpu) * has(Sample.CPU) + u64s(period) * has(Sample.PERIOD)
        if counters:
            data += u64s(len(counters)) + b"".join(
                u64s(value, self.ids[name]) for name, value in zip(self.group, counters))
        if has(Sample.CALLCHAIN):
            data += u64s(len(chain), *chain)
        if has(Sample.RAW):
            raw += bytes(-(len(raw) + 4) % 8)
            data += pack("I", len(raw)) + raw
        if has(Sample.BRANCH_STACK):
            data += u64s(len(branches)) + b"".join(u64s(*branch) for branch in branches)
        if has(Sample.REGS_USER):
            data += u64s(SAMPLE_REGS_ABI_64, *(registers.get(n, 0) for n in self.registers))
        if has(Sample.STACK_USER):
            used = u64s(*user_stack)
            data += u64s(self.stack_size) + used.ljust(self.stack_size, b"\0") + u64s(len(used))
        return data + u64s(data_src) * has(Sample.DATA_SRC) + u64s(cgroup) * has(Sample.CGROUP)

    # Containers.

    def save(self, path="perf.data"):
        """Writes pipe format."""
        encoder, features = self.encoder, dict(self.features)
        header = b"".join(
            encoder.record(Record.EVENT_UPDATE, encoder.u64s(EVENT_UPDATE_NAME, id) + padded(name))
            for name, id in self.ids.items() if isinstance(name, str))
        if formats := features.pop(Feature.TRACING_DATA, None):
            header += encoder.record(Record.HEADER_TRACING_DATA,
                                     encoder.pack("I4x", len(formats))) + formats
        Path(path).write_bytes(encoder.pipe(header + b"".join(self.records), self.attrs, features))
        return path

    def save_file(self, path="perf.data"):
        """Writes file format, with the time span of the samples as the SAMPLE_TIME feature."""
        encoder, features = self.encoder, dict(self.features)
        if Feature.TRACING_DATA not in features:
            features[Feature.EVENT_DESC] = encoder.event_desc(self.attrs,
                                                              map(str.encode, self.events))
        if self.sample_times:
            features[Feature.SAMPLE_TIME] = encoder.u64s(min(self.sample_times),
                                                         max(self.sample_times))
        Path(path).write_bytes(encoder.file(b"".join(self.records), self.attrs, features))
        return path
