"""pprof profiles as inputs: made-up ones, Go's own, and ours."""

import collections
import gzip
import random
import re
import subprocess
from pathlib import Path

import pytest

from perf_abi import CPU_CLOCK, PAGE_FAULTS
from perfdata import KERNEL_FUNCTION, MS, Recording
from pprof_encoder import Field, Pprof, field, varint
from scenes import nap, shop
from support import WORKLOADS, need_recording, peer, perfreel, run, workload
from totals import folded_totals, go_pprof, go_stacks, inputs, report_totals

ENCODINGS = {
    "packed": {},
    "unpacked": {"packed": False},
    "sparse ids": {"id_step": 2**40 + 1},
    "shuffled with unknown fields": {"packed": False, "id_step": 2, "rng": random.Random(1)},
}


def kitchen(**encoding):
    made = Pprof("samples/count", "cpu/nanoseconds", **encoding)
    made.sample("main;chop", 3, 30, comm="cook", pid=7, tid=8)
    made.sample("main;stir;taste", 2, 25, comm="cook", pid=7, tid=9)
    made.sample("main;chop", 1, 12, comm="cook", pid=7, tid=8)
    return made


KITCHEN = {"cook;main;chop": 42, "cook;main;stir;taste": 25}


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize("encoding", ENCODINGS.values(), ids=ENCODINGS)
def test_every_encoding_gives_the_same_totals(encoding, gzipped):
    path = kitchen(**encoding).save("no-extension", gzipped)
    assert go_stacks("cpu", path) == {"main;chop": 42, "main;stir;taste": 25}
    assert folded_totals("-i", path) == KITCHEN
    assert report_totals("-i", path, fields="period,sample,pid,sym") == {
        "cpu": [(25, 2, "9:cook", "[.] taste"), (42, 4, "8:cook", "[.] chop")]}


@pytest.mark.parametrize("gzipped", [False, True])
def test_a_pipe_is_read_like_a_file(gzipped):
    with subprocess.Popen(["cat", kitchen().save(gzipped=gzipped)], stdout=subprocess.PIPE) as cat:
        assert folded_totals("-i", "-", stdin=cat.stdout) == KITCHEN


def test_ids_that_are_dense_only_in_part_are_told_apart():
    made = Pprof()
    for number in (3, 2, 1):
        line = field(1, made.function(f"f{number}"))
        made.add(Field.LOCATION, field(1, number) + field(4, line))
    made.sample([1, 2, 3], 1, comm="t").sample([1, 2, 3], 1, comm="t")
    assert folded_totals("-i", made.save()) == {"t;f3;f2;f1": 2}


def test_ids_of_one_two_and_three_bytes_are_read_again_and_again():
    made = Pprof()
    names = [f"f{number}" for number in range(1, 17_001)]
    for _ in range(2):
        made.sample(";".join(names), 1, comm="t")
    assert folded_totals("-i", made.save()) == {";".join(["t", *names]): 2}


def test_each_sample_type_is_an_event_and_the_default_is_first():
    made = Pprof("objects/count", "space/bytes", "delay/milliseconds")
    made.sample("a", 3, 4096, 0).sample("b", 0, 0, 2).sample("nothing", 0, 0, 0)
    tables = report_totals("-i", made.save(), fields="period,sample,sym")
    assert list(tables.items()) == [("delay", [(2 * MS, 1, "[.] b")]),
                                    ("objects", [(3, 3, "[.] a")]),
                                    ("space", [(4096, 1, "[.] a")])]
    made.add(Field.DEFAULT_TYPE, made.string("space"))
    assert list(report_totals("-i", made.save())) == ["space", "objects", "delay"]


def test_a_lone_column_of_samples_is_an_event():
    path = Pprof("samples/count").sample("a", 5).save()
    assert report_totals("-i", path, fields="period,sample,sym") == {"samples": [(5, 5, "[.] a")]}


def test_mappings_become_the_dsos_that_a_recording_has():
    made = Pprof()
    for weight, (path, start) in enumerate([
        ("/usr/lib/libc.so.6", 0x7f0000000000), ("[kernel.kallsyms]_text", 0xffffffff81000000),
        ("/lib/modules/6.1/snd-pcm.ko.xz", 0xffffffffc0000000), ("/tmp/perf-77.map", 0x1000),
        ("[vsyscall]", 0xffffffffff600000), ("/opt/a.kotlin/b.kotlin", 0x400000), ("", 0x500000),
    ], 1):
        mapping = made.mapping(path, start)
        made.sample([made.location("f", mapping=mapping, address=start + 8)], weight)
    assert report_totals("-i", made.save(), fields="period,dso,sym")["cpu"] == [
        (1, "libc.so.6", "[.] f"), (2, "[kernel.kallsyms]", "[k] f"), (3, "[snd_pcm]", "[k] f"),
        (4, "[JIT] tid 77", "[.] f"), (5, "[vsyscall]", "[.] f"), (6, "b.kotlin", "[.] f"),
        (7, "[unknown]", "[.] f")]


def test_locations_without_symbols_and_samples_without_locations_are_kept():
    made = Pprof()
    for start in (0x10000, 0x70000):  # one binary, in two processes
        mapping = made.mapping("/bin/app", start, offset=0x2000)
        made.sample([made.location(mapping=mapping, address=start + 0x34)], 1)
    made.sample([], 5)
    made.sample([made.location((made.function("", system_name="only_system"), 0))], 7)
    assert report_totals("-i", made.save(), fields="period,dso,sym")["cpu"] == [
        (2, "app", "[.] 0x0000000000002034"), (5, "[unknown]", "[.] 0000000000000000"),
        (7, "[unknown]", "[.] only_system")]


def test_inlined_frames_lines_labels_build_ids_and_times_survive_a_conversion():
    made = Pprof("space/bytes")
    made.add(Field.TIME, 1_700_000_000 * 10**9)
    made.add(Field.DURATION, 3 * 10**9)
    mapping = made.mapping("/bin/app", 0x400000, build_id="00c0ffee")
    location = made.location((made.function("inner", "a.h"), 3), (made.function("outer", "a.c"), 9),
                             mapping=mapping, address=0x400100)
    made.sample([location], 64, handler="/login", shard=-5, pid=12)
    assert report_totals("-i", made.save(), fields="period,sym,srcline") == {
        "space": [(64, "[.] outer", "a.h:3")]}

    perfreel("convert", "-i", "in.pprof", "-o", "out.pprof")
    assert go_stacks("space", "out.pprof") == {"outer;inner": 64}
    raw = go_pprof("-raw", "out.pprof")
    for text in ("space/bytes", "0x400100 M=1 inner a.h:3", "outer a.c:9", "/bin/app 00c0ffee",
                 "handler:[/login]", "shard:[-5]", "pid:[12]", "Duration: 3s"):
        assert text in raw
    assert field(Field.TIME, 1_700_000_000 * 10**9) in gzip.decompress(
        Path("out.pprof").read_bytes())


def test_frames_that_pprof_would_drop_give_a_warning():
    made = kitchen()
    made.add(Field.DROP_FRAMES, made.string("stir"))
    assert "drop_frames pattern is not applied" in perfreel("report", "-i", made.save()).stderr


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    directory = tmp_path_factory.mktemp("go")
    run(peer("go"), "build", "-o", "profiles", WORKLOADS / "profiles.go", cwd=directory)
    run("./profiles", cwd=directory)
    return directory


@pytest.mark.parametrize("name, events", [
    ("cpu", ["cpu"]),
    ("heap", ["inuse_space", "alloc_objects", "alloc_space", "inuse_objects"]),
    ("allocs", ["alloc_space", "alloc_objects", "inuse_objects", "inuse_space"]),
    ("block", ["delay", "contentions"]),
    ("mutex", ["delay", "contentions"]),
    ("goroutine", ["goroutine"]),
])
def test_go_runtime_profiles_have_the_stacks_that_pprof_finds(go_profiles, name, events):
    path = go_profiles / f"{name}.pprof"
    assert list(report_totals("-i", path)) == events
    go_pprof("-proto", "-output", "merged.pb.gz", path, path)
    for event in events:
        expected = go_stacks(event, path)
        assert expected and folded_totals("-i", path, "--event", event) == expected
        assert folded_totals("-i", "merged.pb.gz", "--event", event) == {
            stack: 2 * value for stack, value in expected.items()}


@pytest.mark.parametrize("name, event, function, total", [
    ("heap", "alloc_objects", "allocate", 100), ("heap", "inuse_space", "allocate", 25 * 65536),
    ("goroutine", "goroutine", "park", 7), ("block", "contentions", "wait", 3),
    ("mutex", "contentions", "contend", 2),
])
def test_go_runtime_profiles_show_what_the_program_did(go_profiles, name, event, function, total):
    totals = folded_totals("-i", go_profiles / f"{name}.pprof", "--event", event)
    assert sum(count for stack, count in totals.items()
               if f"main.{function}" in stack.split(";")) == total


def rows_by_name(*flags):
    """Adds up the rows of C++ overloads, since pprof has only a function's name."""
    tables = {}
    for event, rows in report_totals(*flags, fields="period,sample,pid,dso,sym").items():
        table = tables[event] = collections.Counter()
        for period, samples, *key in rows:
            table.update({("period", *key): period, ("samples", *key): samples})
    return tables


def assert_round_trip(path, *flags):
    """The flags, if any, must leave one event."""
    perfreel("convert", "-i", path, "-o", "out.pprof", *flags)
    recorded, imported = rows_by_name("-i", path, *flags), rows_by_name("-i", "out.pprof")
    assert recorded and list(imported.values()) == list(recorded.values())
    for weight in ("period", "samples"):
        for event, twin in zip(recorded, imported):
            assert folded_totals("-i", "out.pprof", "--event", twin, "--weight", weight) == \
                folded_totals("-i", path, *(flags or ["--event", event]), "--weight", weight)


def test_our_pprof_of_two_events_reads_back():
    assert_round_trip(shop())
    assert list(report_totals("-i", "out.pprof")) == ["cpu", "page_faults"]


def test_our_pprof_of_waits_reads_back():
    assert_round_trip(nap(), "--time-kind", "off")
    assert folded_totals("-i", "out.pprof") == {"sleeper;[blocked]": 900 * MS}


def test_our_pprof_of_a_real_program_reads_back():
    need_recording()
    perfreel("record", "-e", "cpu-clock:u", "-F", "1000", "--call-graph", "live", "-o", "perf.data",
             workload("inlines"))
    assert_round_trip("perf.data")
    assert any(stack.endswith("::mix") for stack in folded_totals("-i", "out.pprof"))


NAMES = ["a", "b;c", "step 2", "back\\slash", "unit\\x2dname", "line\nbreak", "caf\u00e9", "\udcff"]


@pytest.mark.parametrize("seed", range(5))
def test_any_recording_reads_back_from_its_pprof(seed):
    rng = random.Random(seed)
    made = Recording({"cpu-clock": CPU_CLOCK, "page-faults": PAGE_FAULTS})
    for tid in (1, 2, 3):
        made.comm(tid, rng.choice(NAMES), pid=1)
    made.map("main", "left", "right")
    kernel = [KERNEL_FUNCTION + 16 * number for number in range(1, len(NAMES) + 1)]
    for name, address in zip(NAMES, kernel):
        made.ksymbol(name, address)
    user = [0x1234, *(made.address(name) + 8 * n for name in made.addresses for n in (1, 2))]
    for _ in range(300):
        made.sample(rng.choices(rng.choice([kernel, user]), k=rng.randint(1, 6)),
                    tid=rng.randint(1, 3), pid=1, period=rng.randint(1, 2**rng.randint(1, 40)),
                    event=rng.choice(list(made.events)))
    assert_round_trip(made.save())


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(3))
def test_samples_spread_over_files_in_any_encoding_add_up(seed):
    rng, expected = random.Random(seed), collections.Counter()
    files = [Pprof(**rng.choice(list(ENCODINGS.values()))) for _ in range(9)]
    for _ in range(2000):
        stack, value = ";".join(rng.choices("abcd", k=rng.randint(1, 7))), rng.randrange(1000)
        rng.choice(files).sample(stack, value, comm="t")
        expected[f"t;{stack}"] += value
    paths = [made.save(f"{number}.pb", gzipped=number % 2) for number, made in enumerate(files)]
    assert folded_totals(*inputs(*paths)) == +expected


def refusal(data):
    """The cause, the offset and the hint."""
    Path("bad").write_bytes(data)
    result = perfreel("report", "-i", "bad", status=1)
    match = re.fullmatch(r"perfreel: bad: \w+ pprof profile: (.*) \(at offset (\d+)\)\n"
                         r"  hint: (.*)\n", result.stderr)
    assert match and not result.stdout, result.stderr
    return match[1], int(match[2]), match[3]


def one_sample(locations=b"\x01", values=b"\x01\x01", rest=b""):
    return field(Field.SAMPLE, field(1, locations) + field(2, values) + rest)


@pytest.mark.parametrize("tail, cause, offset", [
    (b"\x12\x7fshort", "a field is truncated or malformed", 0),
    (bytes(8), "a field is truncated or malformed", 0),
    (b"\x48" + b"\xff" * 11, "a field is truncated or malformed", 0),
    (field(Field.SAMPLE, 5), "field 2 has the wrong wire type", 0),
    (field(Field.LOCATION, field(1, 1)), "location 1 is defined twice", 0),
    (field(Field.FUNCTION, field(2, 1)), "a function has no id", 0),
    (one_sample(b"\x63"), "location 99 is used but not defined", 2),
    (one_sample(b"\x00"), "location 0 is used but not defined", 2),
    (one_sample(b"\x01\x81"), "a field of a sample is malformed", 2),
    (one_sample(values=b"\x01"), "a sample has 1 values for 2 sample types", 2),
    (one_sample(values=b"\x01\x01\x01"), "a sample has 3 values for 2 sample types", 2),
    (one_sample(values=b"\x01" + varint(-3)), "a sample has the negative value -3", 5),
    (one_sample(values=b"\x01" + varint(2**63 - 1)), "the values add up to more than 2^63 - 1", 2),
    (one_sample(rest=field(3, field(1, 99))), "string 99 is used, but there are only 13", 11),
    (one_sample(rest=field(3, b"") * 65), "a sample has more than 64 labels", 10 + 2 * 64),
    (one_sample(b"\x01" * 65537), "a stack has more than 65536 frames", 4),
    (field(Field.LOCATION, field(1, 9) + field(2, 4)) + one_sample(b"\x09"),
     "mapping 4 is used but not defined", 2),
    (field(Field.LOCATION, field(1, 9) + field(4, field(1, 50))) + one_sample(b"\x09"),
     "function 50 is used but not defined", 2),
    (field(Field.LOCATION, field(1, 9) + field(4, b"") * 129) + one_sample(b"\x09"),
     "a location has more than 127 inlined frames", 5 + 2 * 128),
    (field(Field.STRING, b"a\0b") + one_sample(rest=field(3, field(1, 13))),
     "a name contains a NUL byte", 2),
    (field(Field.SAMPLE_TYPE, b"") * 4095, "it has more than 4096 sample types", 2 * 4094),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_fault_gets_its_cause_and_offset(tail, cause, offset):
    good = kitchen().encode()
    assert refusal(good + tail)[:2] == (cause, len(good) + offset)


def test_a_profile_cut_before_its_strings_says_so():
    made = kitchen()
    head = made.message(made.fields)
    assert refusal(head)[:2] == ("it ends without a string table", len(head))


def test_a_truncated_gzip_file_says_so():
    made = Pprof()
    for number in range(3000):
        made.sample(f"main;f{number}", number)
    whole = gzip.compress(made.encode())
    Path("cut").write_bytes(whole[:len(whole) // 2])
    assert "gzip stream is truncated" in perfreel("report", "-i", "cut", status=1).stderr


def test_the_difference_of_two_profiles_is_refused_with_a_remedy():
    go_pprof("-proto", "-output", "difference", "-diff_base", kitchen().save("old"),
             Pprof("samples/count", "cpu/nanoseconds").sample("other", 1, 1).save("new"))
    assert "'perfreel diff'" in refusal(Path("difference").read_bytes())[2]


def test_inline_chains_cannot_multiply_a_small_file():
    made = Pprof()
    chain = made.location(*["f"] * 128)
    for _ in range(600):
        made.sample([chain] * 512, 1)
    assert "expand to over 128 times its size" in refusal(made.encode())[0]


def test_long_labels_cannot_multiply_a_small_file():
    made, text = Pprof(), "x" * 2**20
    for number in range(1000):
        made.sample("f", 1, text=text, number=number)
    assert "expand to over 128 times its size" in refusal(made.encode())[0]
