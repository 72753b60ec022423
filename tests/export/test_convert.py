"""The convert command, and its JSON."""

import json
import re
import os
import resource
import struct
from pathlib import Path

import pytest

from perfdata import Recording
from recording import perf_record
from support import need_recording, peer, perfreel, run, workload
from tracing_data import format_text


@pytest.fixture
def made(tmp_path):
    fields = [("char comm[8]", 8, 0), ("int delta", 4, 1), ("unsigned long args[2]", 16, 0)]
    recording = Recording.of_tracepoints([("test", format_text("e", 1, fields, '""'))])
    for time in range(1, 1001):
        recording.trace(0, struct.pack("<8si2Q", b'q"\xff', -3, 1, 255), time, cpu=2)
    return recording.save(tmp_path / "perf.data")


def without_duplicate_keys(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def load(path):
    return json.loads(Path(path).read_bytes().decode(), object_pairs_hook=without_duplicate_keys)


@pytest.mark.parametrize("flags", [[], "-g --user-callchains --sample-cpu -k monotonic".split()])
def test_json_equals_perfs(flags):
    need_recording()
    program = workload("stacks", "-static")
    perf_record("perf.data", "-e", "cpu-clock:u", *flags, "--", program, 1, 20000)
    run(peer("perf"), "data", "convert", "--to-json", "perf.json")
    perfreel("data", "convert", "--to-json", "ours.json")
    ours, theirs = load("ours.json"), load("perf.json")
    # Only the workload's own names are compared: libc's have aliases, and perf misnames PLT stubs.
    for frame in (frame for document in (ours, theirs) for sample in document["samples"]
                  for frame in sample["callchain"]):
        if not re.fullmatch(r"leaf|compare|run|main|step_\d+", frame.get("symbol", "")):
            frame.pop("symbol", None)
    assert len(ours["samples"]) > 20
    assert ours == theirs


def test_hostile_thread_names_stay_distinct_in_json():
    need_recording()
    perf_record("perf.data", "-e", "cpu-clock:u", workload("names"))
    perfreel("convert", "-o", "out.json")
    names = {sample["comm"] for sample in load("out.json")["samples"]} - {"names", "perf-exec"}
    assert names == {"a 12 3", "a_12_3", "x;y", "new\nline", "<script>", "</script><b>",
                     'q"\\\\xff'}


def test_json_has_a_tracepoints_fields_under_keys_of_their_own(made):
    Path("out.json").write_text("an older file")
    perfreel("convert", "-o", "out.json")
    samples = load("out.json")["samples"]
    assert len(samples) == 1000
    assert samples[0] == {
        "timestamp": 1, "pid": 1, "tid": 1, "cpu": 2, "comm": ":1", "callchain": [{"ip": "0x1000"}],
        "field_comm": 'q"\\xff', "delta": "-3", "args": "[0x1, 0xff]",
    }


def test_json_with_no_sample_is_valid_and_goes_to_standard_output(made):
    output = perfreel("convert", "--to", "json", "-o", "-", "--pid", "2").stdout
    assert json.loads(output)["samples"] == []


@pytest.mark.parametrize("output", ["perf.data", "./link", "hard"])
def test_an_input_is_never_the_output(made, output):
    before = made.read_bytes()
    os.symlink(made, "link")
    os.link(made, "hard")
    assert "also an input" in perfreel("convert", "--to", "json", "-o", output, status=2).stderr
    with made.open() as stdin:
        perfreel("convert", "--to", "json", "-i", "-", "-o", output, stdin=stdin, status=2)
    assert made.read_bytes() == before


def test_a_failed_write_leaves_the_old_file(made):
    Path("out.json").write_text("an older file")
    result = perfreel("convert", "-o", "out.json", status=1, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (50000, 50000)))
    assert "cannot write out.json" in result.stderr
    assert Path("out.json").read_text() == "an older file"
    assert sorted(os.listdir()) == ["out.json", "perf.data"]


@pytest.mark.parametrize("arguments, words", [
    ("convert -o out.txt", "cannot tell the format"),
    ("convert --to xml", "'xml' is not a format"),
    ("convert --to ctf -o -", "is a directory"),
    ("convert -o out.json --tod", "--tod is for CTF"),
    ("data", "followed by 'convert'"),
    ("data convert", "--to-ctf"),
    ("data convert --to-ctf a --to-json b", "only one"),
])
def test_wrong_usage_says_what_to_do(made, arguments, words):
    assert words in perfreel(*arguments.split(), status=2).stderr
    assert os.listdir() == ["perf.data"]
