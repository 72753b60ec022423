"""Reading every container, byte order and writer's output, and recovering from bad input."""

import gzip
import json
import lzma
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from perf_abi import AttrBit, BranchSample, Feature, ReadFormat, Record, Sample
from perf_encoder import BASIC_FIELDS, Encoder, chunks_of, zstd
from support import PERFREEL, as_perf_records, need_root, peer, perfreel, run, workload

TIMES = list(range(1, 301))
ORDERS = pytest.mark.parametrize("order", "<>")
CONTAINERS = pytest.mark.parametrize("container", [Encoder.file, Encoder.pipe])
USER_ONLY = [(AttrBit.EXCLUDE_KERNEL, 1, 1), (AttrBit.EXCLUDE_HV, 1, 1)]
b = Encoder()
HOST_AND_ARCH = {Feature.HOSTNAME: b.string(b"a"), Feature.ARCH: b.string(b"arm")}


def read(recording, *command, **options):
    """Runs a command on bytes, or on a path."""
    if isinstance(recording, bytes):
        Path("in.data").write_bytes(recording)
        recording = "in.data"
    return perfreel(*command, "-i", recording, **options)


def info(recording, **options):
    return json.loads(read(recording, "info", "--json", **options).stdout)


def times_in(dump):
    return [int(time) for time in re.findall(r"(\d+) 0x\w+ \[\w+\]: PERF_RECORD_SAMPLE", dump)]


def times(recording, *flags, **options):
    return times_in(read(recording, "dump", *flags, **options).stdout)


@ORDERS
@CONTAINERS
@pytest.mark.parametrize("attr_size", [64, 72, 96, 128, 144, 400])
def test_every_attr_size_reads_in_both_byte_orders(order, container, attr_size):
    w = Encoder(order)
    precise_and_user = [*USER_ONLY, (AttrBit.PRECISE_IP, 2, 2)]
    attrs = [w.attr(0, attr_size), w.attr(2, attr_size, precise_and_user)]
    data = w.samples(TIMES) + w.sample(301, event=1)
    summary = info(container(w, data, attrs, {Feature.ARCH: w.string(b"mips")}))
    assert [(event["name"], event["samples"]) for event in summary["events"]] == [
        ("cpu-clock", 300), ("page-faults:upp", 1)]
    assert summary["byte_order"] == ("little" if order == "<" else "big")
    assert (summary["format"], summary["arch"]) == (container.__name__, "mips")
    assert summary["complete"] is True


def test_a_32_bit_big_endian_bitmap_reads():
    w = Encoder(">")
    features = {Feature.HOSTNAME: w.string(b"router"), Feature.ARCH: w.string(b"mips"),
                Feature.CLN_SIZE: w.pack("I", 32)}
    summary = info(w.file(w.samples(TIMES), features=features, long="I"))
    assert summary["hostname"] == "router"
    assert summary["features"] == ["HOSTNAME", "ARCH", "CLN_SIZE"]


@ORDERS
def test_every_sample_field_decodes(order):
    w = Encoder(order, fields=(Sample.WEIGHT_STRUCT << 1) - 1 - Sample.WEIGHT)
    attr = w.attr(read_format=sum(ReadFormat), registers=0b101,
                  branches=BranchSample.HW_INDEX | BranchSample.COUNTERS)
    flags = w.bits((0, 1, 1), (4, 16, 777), (20, 4, 5))
    rest = w.pack("3QII Q", 0xadd, 100, 55, 3, 0, 4242)
    rest += w.pack("9Q", 2, 0x10, 0x20, 0xa1, 100, 0, 0xa2, 101, 9)
    rest += w.pack("3Q I4s", 2, 0xc1, 0xc2, 4, b"raw!")
    rest += w.pack("6Q", 1, 6, 0xf0, 0x70, flags, 0xcc)
    rest += w.pack("3Q Q16xQ", 2, 0xe0, 0xe2, 16, 8)
    rest += w.pack("3Q 3Q", 3 << 48 | 2 << 32 | 1, 0xd5, 0x7a, 1, 0x11, 0x12)
    rest += w.pack("5Q8x", 0x9a, 31, 4096, 8192, 8)
    text = read(w.file(w.sample(5, rest=rest), [attr]), "dump").stdout
    for field in [
        "3 5 0x100 [0x180]: PERF_RECORD_SAMPLE(IP, 0x2): 7/8: 0x1000 period: 4242 addr: 0xadd",
        "id 0000000000000065, value 00000000000000a2, lost 9", "1: 00000000000000c2", "raw!",
        "hw_idx:6", "f0 -> 0000000000000070 777 cycles M    type 5 counters 0xcc",
        "reg2  0x00000000000000e2", "ustack: size 8", "weight: 1,0x2,0x3", "data_src: 0xd5",
        "transaction: 0x7a", "intr regs: mask 0x5 ABI 32-bit", "phys_addr: 0x9a", "cgroup: 31",
        "data page size: 4096", "code page size: 8192", "aux: size 8", "stream_id: 55",
    ]:
        assert field in text


@ORDERS
@pytest.mark.parametrize("kind", [Record.COMPRESSED, Record.COMPRESSED2])
@pytest.mark.parametrize("as_frames", [False, True])
def test_records_may_span_compressed_records(order, kind, as_frames):
    w = Encoder(order)
    payloads = zstd(chunks_of(w.samples(TIMES), 333), as_frames)
    recording = w.file(b"".join(w.compressed(payload, kind) for payload in payloads))
    assert times(recording) == TIMES
    assert info(recording)["compression"]["uncompressed_bytes"] == len(w.samples(TIMES))


def test_a_frame_may_span_compressed_records_and_follow_a_skippable_one():
    stream = b"\x50\x2a\x4d\x18\x03\0\0\0abc" + zstd([b.samples(TIMES)], as_frames=True)[0]
    assert times(b.pipe(b"".join(map(b.compressed, chunks_of(stream, 50))))) == TIMES


@CONTAINERS
@pytest.mark.parametrize("wrap", [bytes, gzip.compress, lzma.compress,
                                  lambda data: zstd([data], as_frames=True)[0]])
def test_a_gzip_xz_or_zstd_recording_reads_from_a_path_and_from_stdin(container, wrap):
    wrapped = b"".join(map(wrap, chunks_of(container(b, b.samples(TIMES)), 5000)))
    assert times(wrapped) == TIMES
    assert times_in(perfreel("dump", input=wrapped, text=False).stdout.decode()) == TIMES


@CONTAINERS
def test_a_truncated_gzip_file_gives_the_records_before_the_cut(container):
    result = read(gzip.compress(container(b, b.samples(TIMES)))[:-200], "dump")
    found = times_in(result.stdout)
    assert 100 < len(found) < 300 and found == TIMES[:len(found)]
    assert "is truncated" in result.stderr


def test_a_bad_gzip_checksum_is_reported_as_corruption():
    wrapped = bytearray(gzip.compress(b.pipe(b.samples(TIMES))))
    wrapped[-6] ^= 1
    result = read(bytes(wrapped), "dump", status=1)
    assert times_in(result.stdout) == TIMES and "gzip" in result.stderr


@CONTAINERS
def test_unknown_records_attr_fields_and_features_are_counted_and_skipped(container):
    news = b.record(40, bytes(24)) + b.record(99) + b.record(70000, bytes(8)) * 2
    attr = b.attr(size=160)[:152] + b.pack("Q", 0xbeef)
    recording = container(b, b.sample(1) + news + b.sample(2), [attr], {77: b"later"})
    summary = info(recording)
    assert {"SAMPLE": 2, "UNKNOWN_40": 1, "UNKNOWN_99": 1, "UNKNOWN_70000": 2}.items() <= (
        summary["records"].items())
    assert summary["complete"] and summary["features"] == ["UNKNOWN_77"]
    assert "field_at_152: 0xbeef" in read(recording, "evlist", "-v").stdout


@CONTAINERS
def test_a_long_aux_payload_is_skipped(container):
    payload = b.samples(TIMES) * 100
    aux = b.record(Record.AUXTRACE, b.pack("Q32x", len(payload))) + payload
    assert times(container(b, b.sample(1) + aux + b.sample(2))) == [1, 2]


@pytest.mark.parametrize("bit, body", [
    (Feature.BUILD_ID, b.pack("IHH", 0, 2, 0) + bytes(92)),
    (Feature.CMDLINE, b.pack("II", 0xffffffff, 0x7fffffff)),
    (Feature.HOSTNAME, b.pack("I4s", 4, b"long")),
    (Feature.EVENT_DESC, b.pack("II", 0xffffffff, 0)),
    (Feature.TRACING_DATA, b"not tracing data"),
])
def test_a_corrupt_feature_section_affects_nothing_else(bit, body):
    result = read(b.file(b.samples(TIMES), features={bit: body, Feature.ARCH: b.string(b"arm")}),
                  "info", "--json")
    summary = json.loads(result.stdout)
    assert (summary["samples"], summary["arch"]) == (300, "arm")
    assert f"section {bit}" in result.stderr


def test_a_feature_section_outside_the_file_affects_nothing_else():
    recording = bytearray(b.file(b"", features=HOST_AND_ARCH))
    recording[264:272] = b.pack("Q", 1 << 60)
    summary = info(bytes(recording))
    assert (summary["hostname"], summary["arch"], summary["complete"]) == (None, "arm", True)


def test_order_respects_rounds_and_keeps_equal_times_in_file_order():
    end = b.record(Record.FINISHED_ROUND)
    data = b.samples([10, 30, 20]) + end + b.comm(b"first", 25) + b.samples([15, 25, 50]) + end
    stream = b.pipe(data + b.samples([40, 60]))
    text = perfreel("dump", "--by-time", input=stream, text=False).stdout.decode()
    assert times_in(text) == [10, 15, 20, 25, 30, 40, 50, 60]
    assert re.search(r"\n20 .*\n(\.\.\..*\n)*25 .*COMM", text)


def test_a_late_record_is_sorted_in_a_file_and_gives_a_warning_in_a_stream():
    late = b.pipe(b.sample(20) + b.record(Record.FINISHED_ROUND) * 2 + b.sample(10))
    assert times(late, "--by-time") == [10, 20]
    result = perfreel("dump", "--by-time", input=late, text=False)
    assert times_in(result.stdout.decode()) == [20, 10] and b"too late" in result.stderr


def test_an_event_described_late_is_not_given_a_sample_that_it_does_not_fit():
    chained = Encoder(fields=BASIC_FIELDS | Sample.CALLCHAIN)
    late = b.record(Record.HEADER_ATTR, chained.attr() + b.pack("Q", 105))
    data = b.sample(10) + b.sample(20, event=5) + late
    text = read(b.pipe(data), "script", "-F", "time", "--ns", status=1).stdout
    assert text.split() == ["0.000000010:"]


def test_sideband_without_times_stays_beside_its_samples():
    w = Encoder(sample_id_all=False)
    data = w.sample(10) + w.comm(b"a") + w.sample(40) + w.comm(b"b") + w.samples([20, 30])
    text = read(w.file(data), "dump", "--by-time").stdout
    assert re.findall(r"(?m)^[1-9]\d*(?= )|(?<=COMM: ).", text) == "10 a b 20 30 40".split()


@CONTAINERS
@pytest.mark.parametrize("cut", [3, 8, 21, 40])
def test_a_truncated_file_gives_everything_before_the_cut(container, cut):
    result = read(container(b, b.samples(TIMES) + b.sample(301))[:-cut], "info", "--json")
    summary = json.loads(result.stdout)
    is_undetectable = container is Encoder.pipe and cut == len(b.sample(1))
    assert (summary["samples"], summary["complete"]) == (300, is_undetectable)
    assert ("is truncated" in result.stderr) != is_undetectable


def test_a_file_truncated_among_its_features_keeps_the_first():
    recording = b.file(b.samples(TIMES), features=HOST_AND_ARCH)
    for cut in (1, 68):
        summary = info(recording[:-cut])
        assert (summary["hostname"], summary["arch"], summary["complete"]) == ("a", None, False)
    assert "is truncated" in read(recording[:-150], "evlist").stderr


@pytest.mark.parametrize("leftover", [b"", b.sample(1)[:30], bytes(5000)])
def test_a_killed_recorders_file_is_unfinished(leftover):
    recording = b.file(b.samples(TIMES) + leftover, features={Feature.ARCH: b""}, killed=True)
    result = read(recording, "dump")
    assert times_in(result.stdout) == TIMES and "unfinished" in result.stderr


def test_a_file_that_lacks_only_the_last_write_of_sealing_is_complete():
    last_round = b.pack("IHH", Record.FINISHED_ROUND, 0, 500)
    summary = info(b.file(b.samples(TIMES) + last_round, features={Feature.ARCH: b.string(b"arm")}))
    assert (summary["samples"], summary["complete"]) == (300, True)


def test_ids_may_be_listed_only_in_event_desc():
    attrs = [b.attr(0), b.attr(1)]
    event_desc = b.u64s(Feature.EVENT_DESC) + b.event_desc(attrs, [b"e0", b"e1"])
    recording = b"".join([b.magic(16), *(b.record(Record.HEADER_ATTR, attr) for attr in attrs),
                          b.record(Record.HEADER_FEATURE, event_desc),
                          b.sample(1, 0), b.sample(2, 1), b.sample(3, 1)])
    assert [(e["name"], e["samples"]) for e in info(recording)["events"]] == [("e0", 1), ("e1", 2)]


def test_ids_that_fill_one_attr_record_continue_in_the_next():
    full = b.record(Record.HEADER_ATTR, b.attr() + b.pack("8174Q", *range(1000, 9174)))
    recording = b.magic(16) + full + b.pipe(b.sample(1) + b.sample(2, event=900))[16:]
    assert [event["samples"] for event in info(recording)["events"]] == [2]


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_our_own_file_reads_without_its_feature_sections(flags):
    data = b.samples(TIMES) + b.sample(301, event=1)
    read(b.file(data, [b.attr(0), b.attr(2)], {Feature.ARCH: b.string(b"arm")}), "inject",
         "-o", "ours", *flags)
    ours = Path("ours").read_bytes()
    data_end = sum(b.unpack("QQ", ours[40:56]))
    for size in (data_end, len(ours) - 8):
        summary = info(ours[:size])
        assert [event["samples"] for event in summary["events"]] == [300, 1]
        assert (summary["arch"], summary["complete"]) == ("arm", False)
    for filler in (b"\0", b"\xff"):
        summary = info(ours[:data_end].ljust(len(ours), filler), status=1)
        assert [event["samples"] for event in summary["events"]] == [300, 1]
        assert summary["arch"] == "arm"


@CONTAINERS
@pytest.mark.parametrize("at, bad", [(6, b"\0\0"), (6, b"\x99\x03"), (6, b"\xf8\xff"),
                                     (6, b"\x10\0"), (0, b"\xff" * 8), (0, bytes(40))])
def test_corruption_loses_one_record_and_reports_its_offset(container, at, bad):
    recording = bytearray(container(b, b.samples(TIMES)))
    offset = recording.index(b.sample(100))
    recording[offset + at:offset + at + len(bad)] = bad
    result = read(bytes(recording), "dump", status=1)
    assert times_in(result.stdout) == [time for time in TIMES if time != 100]
    assert f"offset {offset}" in result.stderr


def test_a_sample_whose_fields_exceed_its_size_is_corrupt():
    w = Encoder(fields=b.fields | Sample.CALLCHAIN)
    data = b"".join(w.sample(time, rest=w.pack("QQ", depth, 0))
                    for time, depth in [(1, 1), (2, 1 << 61), (3, 2), (4, 1)])
    assert times(w.file(data), status=1) == [1, 4]


def test_a_later_file_of_a_compressed_rotation_points_to_repair():
    later = zstd(chunks_of(b.samples(TIMES), 4000))[1]
    assert "repair -i" in read(b.file(b.compressed(later)), "info", status=1).stderr


@pytest.mark.parametrize("content, words", [
    (b"", "empty"),
    (b"   sleep 42 [001] 1234.567890:   1 cycles: ffff foo\n" * 9, "perf script"),
    (b"\x7fELF\2\1\1" + bytes(99), "ELF"),
    (gzip.compress(bytes(257).replace(b"\0", b"a") + b"ustar\0"), "tar archive"),
    (b"version https://git-lfs.example/spec/v1\n", "Git LFS"),
    (random.Random(1).randbytes(999), "binary data"),
    (b.file(b"")[:50], "inside its header"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_the_error_for_another_kind_of_file_says_what_it_is(content, words):
    result = read(content, "info", status=1)
    assert words in result.stderr and "in.data" in result.stderr and not result.stdout


def test_a_missing_input_and_a_plain_directory_are_reported():
    assert "perf.data: No such file" in perfreel("info", status=1).stderr
    assert "directory" in read(".", "info", status=1).stderr


def test_the_error_for_an_exceeded_limit_states_the_limit():
    too_many = b.file(b"", [b.attr(size=64)] * 65537)
    assert "events exceeds the limit of 65536" in read(too_many, "info", status=1).stderr
    wide_window = b"\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00"
    assert "128 MiB" in read(wide_window * 2, "info", status=1).stderr
    assert "128 MiB" in read(b.pipe(b.compressed(wide_window)), "info", status=1).stderr


@pytest.mark.unsanitized
def test_a_compression_bomb_is_refused():
    zeros = b"\x02\x00\x10\x00" * 16000  # each RLE block of four bytes expands to 128 KiB
    frame = b"\x28\xb5\x2f\xfd\x00\x58" + zeros
    assert "limit" in read(b.pipe(b.compressed(frame)), "info", status=1).stderr
    assert "limit" in read(zstd([b.pipe(b"")])[0] + zeros, "info", status=1).stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize("at", [16, 24, 32, 40, 48, 64, 240, 248, 264])
def test_a_huge_number_allocates_nothing(at):
    aux = b.record(Record.AUXTRACE, bytes(40))
    recording = bytearray(b.file(aux + b.samples(TIMES)))
    recording[at:at + 8] = b.pack("Q", 900 << 20)
    Path("in.data").write_bytes(recording)
    result = run("sh", "-c", f"ulimit -v 100000; exec '{PERFREEL}' info in.data", status=None)
    assert result.returncode in (0, 1) and "memory" not in result.stderr


def test_a_file_that_shrinks_while_it_is_read_is_truncated():
    Path("in.data").write_bytes(b.file(b.samples(range(1, 40001))))
    with subprocess.Popen([PERFREEL, "dump", "in.data"], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as dump:
        first = dump.stdout.readline()
        os.truncate("in.data", 1000000)
        found = times_in(first + dump.stdout.read())
        assert "is truncated" in dump.stderr.read() and dump.wait() == 0
    assert found == list(range(1, (1000000 - 256) // 40 + 1))


@pytest.mark.threaded
@pytest.mark.parametrize("as_frames", [False, True])
def test_a_directory_merges_its_files_by_time(as_frames):
    os.mkdir("dir")
    Path("dir/data").write_bytes(b.file(b.comm(b"first"), features={Feature.DIR_FORMAT: b.u64s(1)}))
    Path("dir/data.2").touch()
    for number, first in [(0, 1), (1, 2), (10, 3)]:
        payloads = zstd(chunks_of(b.samples(range(first, 60001, 3)), 100004), as_frames)
        Path(f"dir/data.{number}").write_bytes(b"".join(map(b.compressed, payloads)))
    assert times("dir", "--by-time") == list(range(1, 60001))
    assert info("dir/data")["format"] == "directory"


@pytest.mark.parametrize("perf", ["perf", "perf-new"])
@pytest.mark.parametrize("flags", [["-z"], ["--threads"], ["-z", "--threads"], ["-z", "-o", "-"]])
def test_perfs_own_recordings_read_completely_and_in_order(perf, flags):
    need_root()
    with open("piped", "wb") as piped:
        run(peer(perf), "record", "-q", "-B", "--no-bpf-event", "-m", "512", *flags,
            "-e", "syscalls:sys_enter_getppid", workload("storm"), 2, 2000, stdout=piped)
    path = "piped" if "-" in flags else "perf.data"
    found = times(path, "--by-time")
    assert len(found) in as_perf_records(4000) and found == sorted(found)
    assert read(path, "evlist").stdout.splitlines()[0] == "syscalls:sys_enter_getppid"


def test_the_two_kinds_of_loss_record_are_not_added():
    lost = b.sideband(Record.LOST, b.pack("QQ", 100, 5))
    lost += b.sideband(Record.LOST_SAMPLES, b.pack("Q", 7))
    ext_record = b.record(Record.FINISHED_ROUND, b"PERFREEL" + b.pack("IIQ", 3, 1, 2))
    summary = info(b.file(lost + ext_record))
    assert (summary["lost"], summary["lost_sideband"]) == (7, 2)


def test_a_binary_that_was_hit_is_listed_though_it_has_no_build_id():
    recording = b.file(b.mmap2(0x1000, b"/hit", b"") + b.mmap2(0x8000, b"/idle", b"") + b.sample(1))
    assert read(recording, "buildid-list", "-H").stdout == f"{'':40} /hit\n"


def test_build_ids_from_features_records_and_mappings_are_listed_once():
    listed, mapped, idle = b"\1" * 20, b"\2" * 16, b"\3" * 20
    data = (b.build_id(listed, b"/listed") + b.mmap2(0x1000, b"/hit", mapped) * 2
            + b.mmap2(0x8000, b"/idle", idle) + b.sample(1))
    recording = b.file(data, features={Feature.BUILD_ID: b.build_id(listed, b"/listed")})
    assert read(recording, "buildid-list").stdout.split() == [
        listed.hex(), "/listed", mapped.hex(), "/hit", idle.hex(), "/idle"]
    assert read(recording, "buildid-list", "-H").stdout.split() == [mapped.hex(), "/hit"]
    assert info(recording)["build_ids"][1] == {"build_id": mapped.hex(), "path": "/hit"}


@pytest.mark.parametrize("command", ["info", "info --json", "dump", "buildid-list",
                                     "report --header-only"])
def test_control_characters_in_names_are_escaped(command):
    name = b'\x1b[2J"\xff'
    recording = b.file(b.comm(name) + b.mmap2(0, name, b"\1"),
                       features={Feature.HOSTNAME: b.string(name)})
    text = read(recording, *command.split(), text=False).stdout.decode()
    assert "[2J" in text and "\x1b" not in text


def proto(*fields):
    """A protocol buffer of short fields, each a tag and a number below 128, or bytes."""
    return b"".join(bytes([tag << 3, value]) if isinstance(value, int)
                    else bytes([tag << 3 | 2, len(value)]) + value for tag, value in fields)


def sized(entry):
    return b.pack("I", len(entry)) + entry


@pytest.mark.parametrize("bit, table", [
    (Feature.SIMPLEPERF_FILE,
     sized(b"/app.so\0" + b.pack("IQIQI", 2, 100, 1, 108, 16) + b"work\0" + b.pack("Q", 4))),
    (Feature.SIMPLEPERF_FILE2,
     sized(proto((1, b"/app.so"), (2, 2), (3, 100),
                 (4, proto((1, 108), (2, 16), (3, b"work"))), (6, proto((1, 4)))))),
    (Feature.HIPERF_FILES_SYMBOL,
     b.pack("I", 1) + b.string(b"/app.so") + b.pack("IQQ", 2, 100, 4) + b.string(b"")
     + b.pack("IQI", 1, 108, 16) + b.string(b"work")),
], ids=["simpleperf", "newer simpleperf", "hiperf"])
def test_a_recordings_own_symbol_table_symbolizes_a_missing_binary(bit, table):
    recording = b.file(b.mmap2(0xff0, b"/app.so", b"\1") + b.sample(1), features={bit: table})
    result = read(recording, "script", "-F", "ip,sym,symoff")
    assert result.stdout.split() == ["1000", "work+0x4"] and "missing" not in result.stderr


def test_evlist_shows_groups_and_rates():
    groups = b.pack("I", 1) + b.string(b"{anon_group}") + b.pack("II", 1, 2)
    attrs = [b.attr(config, flags=USER_ONLY) for config in range(3)]
    recording = b.file(b.sample(1), attrs, {Feature.GROUP_DESC: groups})
    assert read(recording, "evlist", "-g").stdout.split() == [
        "cpu-clock:u", "{task-clock:u,page-faults:u}"]
    assert read(recording, "evlist", "-F").stdout.startswith("cpu-clock:u: sample_period=1000\n")


def test_report_and_script_flags_give_the_same_dump_stats_and_header():
    recording = Path("in.data")  # written once, because the header shows its mtime
    recording.write_bytes(b.file(b.samples(TIMES), features={Feature.HOSTNAME: b.string(b"box")}))
    dump = read(recording, "dump").stdout
    assert read(recording, "report", "-D").stdout == read(recording, "script", "-D").stdout == dump
    stats = read(recording, "report", "--stats").stdout
    assert dump.endswith(stats) and "SAMPLE events:        300  (100.0%)" in stats
    header = read(recording, "report", "--header-only").stdout
    assert "# hostname : box\n" in header and header in read(recording, "report", "--header").stdout
