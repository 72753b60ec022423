"""Folded stacks, pprof and Firefox profiles, each through the program that it is made for."""

import collections
import contextlib
import json
import os
import re
import struct
import tempfile
import zlib
from pathlib import Path

import pytest

from perf_abi import EventType
from perfdata import KERNEL_FUNCTION, MS, Recording
from recording import info, record, wait_until
from scenes import HOSTILE_NAMES, nap, record_names, shop
from support import PERFREEL, need_recording, peer, perfreel, run, workload
from tracing_data import format_text


def folded(*flags):
    lines = perfreel("convert", "--to", "folded", *flags, text=False).stdout.splitlines()
    assert lines == sorted(set(lines))
    return {stack: int(count) for stack, count in (line.decode().rsplit(" ", 1) for line in lines)}


def pprof(*flags, path="out.pprof"):
    return run(peer("go"), "tool", "pprof", "-symbolize=none", *flags, path).stdout


def pprof_samples(*flags):
    """Returns the value types, and each sample's values and labels."""
    perfreel("convert", "-o", "out.pprof", *flags)
    types, rest = pprof("-raw").split("Samples:\n")[1].split("\nLocations")[0].split("\n", 1)
    found = re.findall(r"^([ \d]+):.*\n\s+comm:\[(.*)\] host:.*\n\s+pid:\[(\d+)\] tid:\[(\d+)\]",
                       rest, re.M)
    return types.split(), [([*map(int, values.split())], *labels) for values, *labels in found]


@contextlib.contextmanager
def firefox_profiler(path):
    """Yields a function that queries the file through the profiler's own loader."""
    # Its daemon listens in this directory, and the path of a socket must be short.
    with tempfile.TemporaryDirectory() as directory:
        env = {**os.environ, "PROFILER_CLI_SESSION_DIR": directory,
               "PROFILER_CLI_NO_SYMBOLICATE": "1"}

        def tell(*words, status=0):
            return run(peer("profiler-cli"), *words, "--session", "test", env=env, status=status)

        try:
            # It gives its daemon half a second to start, which on a busy machine is too little.
            loaded = tell("load", path, status=None)
            assert loaded.returncode == 0 or "did not become ready" in loaded.stderr, loaded.stderr
            wait_until(lambda: not loaded.returncode or not tell("status", status=None).returncode)
            yield lambda *words: json.loads(tell(*words, "--json").stdout)
        finally:
            tell("stop", status=None)


def firefox(*flags):
    return json.loads(perfreel("convert", "--to", "firefox", *flags, text=False).stdout.decode())


def firefox_stacks(thread):
    def names(row):
        function = thread["frameTable"]["func"][thread["stackTable"]["frame"][row]]
        caller = thread["stackTable"]["prefix"][row]
        name = thread["stringArray"][thread["funcTable"]["name"][function]]
        return name if caller is None else f"{names(caller)};{name}"

    return [f"{thread['name']};{names(row)}" for row in thread["samples"]["stack"]]


@pytest.fixture(scope="module")
def inlines(tmp_path_factory):
    need_recording()
    path = tmp_path_factory.mktemp("inlines") / "perf.data"
    perfreel("record", "-e", "cpu-clock:u", "-F", "1000", "--call-graph", "live", "-o", path,
             workload("inlines"))
    return path


def test_a_folded_line_adds_up_periods_or_samples():
    shop()
    counts = {
        "clerk;[main];[parse];[compare]": 30, "clerk;[main];[sort]": 20,
        "clerk;[main];[sort];[sort];[compare]": 10, "porter;[main];[write]": 20,
        "porter;[main];[write];in_kernel": 20,
    }
    assert folded("--event", "cpu-clock", "--weight", "samples") == counts
    assert folded("--event", "cpu-clock") == {stack: n * 10 * MS for stack, n in counts.items()}


def test_folded_never_adds_one_event_to_another():
    shop()
    assert "--event" in perfreel("convert", "--to", "folded").stderr
    assert folded("--tid", "2") == {
        "porter;[cpu-clock];[main];[write]": 200 * MS, "porter;[page-faults];[main];[write]": 100,
        "porter;[cpu-clock];[main];[write];in_kernel": 200 * MS,
    }


def test_names_that_would_break_a_folded_line_are_escaped():
    made = Recording()
    made.comm(1, "t")
    for name in ("a;b", "a\\x3bb", "step 2", "step 2x"):
        made.ksymbol(name, KERNEL_FUNCTION + made.address(name))
        made.sample(KERNEL_FUNCTION + made.address(name))
    made.save()
    assert set(folded()) == {"t;a\\x3bb", "t;a\\x5cx3bb", "t;step\\x202", "t;step 2x"}


def test_hostile_thread_names_stay_distinct():
    record_names()
    roots = {stack.split(";")[0].replace("\\x3b", ";") for stack in folded()}
    threads = {thread["name"].replace("\n", "\\x0a") for thread in firefox()["threads"]}
    labels = {comm for _, comm, _, _ in pprof_samples()[1]}
    assert roots - {"names"} == threads - {"names"} == labels - {"names"} == HOSTILE_NAMES


def test_pprof_has_a_value_for_each_event_and_labels_for_threads():
    shop()
    types, samples = pprof_samples()
    assert types == ["samples/count", "cpu/nanoseconds[dflt]", "page_faults/count"]
    assert sorted(samples) == [
        ([10, 100 * MS, 0], "clerk", "1", "1"), ([20, 200 * MS, 0], "clerk", "1", "1"),
        ([20, 200 * MS, 0], "porter", "1", "2"), ([24, 200 * MS, 100], "porter", "1", "2"),
        ([30, 300 * MS, 0], "clerk", "1", "1"),
    ]


def test_pprof_sees_our_stacks_with_their_inlined_frames_and_binaries(inlines):
    perfreel("convert", "-i", inlines, "-o", "out.pprof")
    seen = collections.Counter()
    traces = pprof("-traces", "-sample_index=samples")
    for count, frames in re.findall(r"^ +(\d+)   (.*?)\n-----", traces, re.M | re.S):
        names = [name.strip().removesuffix(" (inline)") for name in frames.split("\n")]
        stack = ";".join(["inlines", *reversed(names)])
        seen[stack.replace("<unknown>", "[unknown]")] += int(count)
    assert seen == folded("-i", inlines, "--weight", "samples")
    assert seen.total() == info(inlines)["samples"]
    assert re.search(r"mix \(inline\)", traces)

    build_id = re.search(r"(\w+) \S*/inlines\n", perfreel("buildid-list", "-i", inlines).stdout)[1]
    raw = pprof("-raw")
    assert f"{workload('inlines')} {build_id} [FN][FL][LN][IN]" in raw.split("Mappings\n1:")[1]
    assert re.search(r"mix \S*inlines.cpp:\d+", raw)
    limits = {number: (int(start, 16), int(end, 16))
              for number, start, end in re.findall(r"^(\d+): 0x(\w+)/0x(\w+)/", raw, re.M)}
    for address, mapping in re.findall(r"^ *\d+: 0x(\w+) M=(\d+)", raw, re.M):
        assert limits[mapping][0] <= int(address, 16) < limits[mapping][1]


def test_firefox_has_the_same_stacks(inlines):
    profile = firefox("-i", inlines)
    (thread,) = profile["threads"]
    assert collections.Counter(firefox_stacks(thread)) == folded("-i", inlines, "--weight=samples")
    assert max(thread["frameTable"]["inlineDepth"]) > 1
    assert "inlines" in [library["name"] for library in profile["libs"] if library["codeId"]]


@pytest.mark.unsanitized
def test_the_firefox_profiler_finds_tracks_categories_and_totals():
    shop()
    perfreel("convert", "-o", "out.json.gz")
    with firefox_profiler("out.json.gz") as ask:
        tracks = {track["name"]: track for track in ask("thread", "list")["threads"]}
        assert set(tracks) == {"clerk", "porter", "porter (page-faults)"}
        assert {track["processName"] for track in tracks.values()} == {"clerk"}
        porter = ask("thread", "samples", "--thread", tracks["porter"]["threadHandle"])
        assert {category["name"]: category["samples"] for category in
                porter["categoryBreakdown"]["categories"]} == {"User": 20, "Kernel": 20}
        clerk = ask("thread", "samples", "--thread", tracks["clerk"]["threadHandle"])
        assert {row["name"].split("!")[-1]: row["totalSamples"]
                for row in clerk["topFunctionsByTotal"]} == {
                    "[main]": 60, "[compare]": 40, "[parse]": 30, "[sort]": 30}


@pytest.mark.unsanitized
def test_the_firefox_profiler_shows_tracepoints_as_markers():
    fields = [("char name[8]", 8, 0), ("int type", 4, 1), ("unsigned long at", 8, 0)]
    recording = Recording.of_tracepoints([("test", format_text("e", 1, fields, '""'))])
    for time in range(1, 4):
        recording.trace(0, struct.pack("<8siQ", b'q"\xff', -time, 255), time * MS)
    recording.save("perf.data")
    perfreel("convert", "-o", "out.firefox.json")
    with firefox_profiler("out.firefox.json") as ask:
        markers = ask("thread", "markers", "--list")["flatMarkers"]
    assert [(marker["name"], marker["start"], marker["label"]) for marker in markers] == [
        ("test:e", time - 1, f'name=q"\\xff type=-{time} at=0xff') for time in range(1, 4)]


def test_a_marker_has_its_stack():
    made = Recording({"test:e": (EventType.TRACEPOINT, 1)})
    made.comm(1, "t")
    made.map("main", "call")
    made.sample("main;call")
    made.save()
    (thread,) = firefox()["threads"]
    thread["samples"]["stack"] = [data["cause"]["stack"] for data in thread["markers"]["data"]]
    assert firefox_stacks(thread) == ["t;[main];[call]"]


def test_jit_code_has_its_own_category():
    made = Recording()
    made.mmap("//anon", made.address("made"), 4096)
    made.sample("made")
    made.save()
    profile = firefox()
    (category,) = profile["threads"][0]["frameTable"]["category"]
    assert profile["meta"]["categories"][category]["name"] == "JIT"


def test_wall_time_weighs_waits_in_each_format():
    nap()
    assert folded("--time-kind", "wall") == {"sleeper;[work]": 100 * MS,
                                             "sleeper;[blocked]": 900 * MS}
    types, samples = pprof_samples("--time-kind", "wall")
    assert types[1] == "wall/nanoseconds[dflt]"
    assert sum(values[1] for values, *_ in samples) == 1000 * MS
    samples = firefox("--time-kind", "wall")["threads"][0]["samples"]
    assert (samples["weightType"], sum(samples["weight"])) == ("tracing-ms", 1000)
    assert sum(samples["threadCPUDelta"]) == 100_000


def test_two_hosts_recordings_add_up_in_time_order():
    inputs = ["-i", shop("a.data", "a"), shop("b.data", "b"), "--event", "cpu-clock", "-c",
              "porter"]
    assert sum(folded(*inputs).values()) == 800 * MS
    assert [values for values, *_ in pprof_samples(*inputs)[1]] == [[20, 200 * MS]] * 4
    times = firefox(*inputs)["threads"][0]["samples"]["time"]
    assert len(times) == 80 and times == sorted(times)


@pytest.mark.threaded
@pytest.mark.parametrize("workers", [1, 3])
def test_large_and_small_firefox_tracks_keep_each_sample(workers):
    made, counts = Recording(), {1: 3, 2: 3 << 14, 3: 2, 4: (2 << 14) + 1, 5: 1}
    made.map("main", *map(str, range(200)))
    for tid, count in counts.items():
        for n in range(count):
            made.sample(f"main;{n % 200};{n % 199}", tid=tid, pid=made.pid, time=(n + 2000) * MS)
    made.save()
    threads = firefox("--workers", workers)["threads"]
    assert sorted(int(thread["tid"]) for thread in threads) == list(counts)
    for thread in threads:
        numbers = range(counts[int(thread["tid"])])
        assert thread["samples"]["time"] == list(numbers)
        assert [stack.split(";", 1)[1] for stack in firefox_stacks(thread)] == [
            f"[main];[{n % 200}];[{n % 199}]" for n in numbers]
        assert thread["stackTable"]["category"] == [1] * thread["stackTable"]["length"]


def test_a_large_gzip_is_one_member_whatever_the_workers():
    made = Recording()
    made.map("main", *map(str, range(100)))
    for number in range(60_000):
        made.now += 1234567
        made.sample(f"main;{number % 100};{number % 97}", tid=1 + number % 3, pid=1)
    made.save()
    plain = perfreel("convert", "--to", "firefox", "--workers", "1", text=False).stdout
    perfreel("convert", "-o", "out.json.gz", "--workers", "3")
    first_member = zlib.decompressobj(wbits=31)
    assert first_member.decompress(Path("out.json.gz").read_bytes()) == plain
    assert first_member.eof and not first_member.unused_data and len(plain) > 2 << 19


@pytest.mark.unsanitized
def test_a_profile_with_no_sample_opens():
    shop()
    assert folded("--pid", "9") == {}
    perfreel("convert", "-o", "out.pprof", "--pid", "9")
    assert "cpu/nanoseconds" in pprof("-raw")
    perfreel("convert", "-o", "out.json.gz", "--pid", "9")
    with firefox_profiler("out.json.gz") as ask:
        assert ask("thread", "info")["sampleCount"] == 0


@pytest.mark.unsanitized
@pytest.mark.corpus
def test_each_format_has_the_total_of_each_public_recording():
    paths = sorted(Path(os.environ["PERFREEL_CORPUS"]).glob("*.data"))
    assert paths
    for path in paths:
        messages = perfreel("convert", "-i", path, "-o", "out.pprof", status=None).stderr
        total = int(re.search(r"pprof, (\d+) samples", messages)[1]) if "wrote" in messages else 0
        if not total:
            continue
        assert sum(map(int, re.findall(r"^ +(\d+)[ \d]*: [ \d]+$", pprof("-raw"), re.M))) == total
        assert sum(folded("-i", path, "--weight", "samples").values()) == total, path
        assert sum(track[table]["length"] for track in firefox("-i", path)["threads"]
                   for table in ("samples", "markers")) == total, path


@pytest.mark.parametrize("flags, words", [
    ("--to folded --weight time", "not period or samples"),
    ("--to pprof --weight samples", "--weight is for folded"),
])
def test_a_wrong_weight_is_refused(flags, words):
    assert words in perfreel("convert", "-i", shop(), *flags.split(), status=2).stderr


@pytest.mark.unsanitized
def test_each_rotated_file_becomes_a_profile():
    need_recording()
    os.mkdir("spool")
    hook = f'{PERFREEL} convert -q -i "$1" -o "spool/${{1##*/}}.pprof"'
    record("-g", "--switch-output=100ms", "--on-switch", hook, "--", workload("spin"), 1500)
    files = sorted(Path().glob("perf.data.*"))
    assert len(files) > 1
    for file in files:
        raw = pprof("-raw", path=f"spool/{file.name}.pprof")
        assert sum(map(int, re.findall(r"^ +(\d+) +\d+: ", raw, re.M))) == info(file)["samples"]
