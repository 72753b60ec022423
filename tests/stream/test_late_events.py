"""Streams that describe an event after their data has begun, as they are read and rewritten."""

import json
import re
from pathlib import Path

import pytest

from perf_abi import Feature, Record, Sample, Software
from perf_encoder import Encoder
from support import peer, perfreel, run

CLOCK, FAULTS, SWITCHES = Software.CPU_CLOCK, Software.PAGE_FAULTS, Software.CONTEXT_SWITCHES
INJECTIONS = pytest.mark.parametrize("command", [["inject"], ["inject", "--symbols"]], ids=" ".join)
REWRITES = pytest.mark.parametrize("command", [["inject"], ["inject", "--symbols"], ["repair"]],
                                   ids=" ".join)
b = Encoder()
chained = Encoder(fields=b.fields | Sample.CALLCHAIN)
EMPTY_CHAIN = bytes(8)


def described(config, *events, by=b):
    return b.record(Record.HEADER_ATTR, by.attr(config) + b.u64s(*(100 + n for n in events)))


def descriptions(*ids):
    entries = (b.attr() + b.pack("I", 1) + b.string(b"") + b.pack("Q", 100 + n) for n in ids)
    header = b.pack("QII", Feature.EVENT_DESC, len(ids), 128)
    return b.record(Record.HEADER_FEATURE, header + b"".join(entries))


def listed(index, event):
    return b.record(Record.SIMPLEPERF_EVENT_ID, b.pack("QQQ", 1, index, 100 + event))


def write_stream(*records):
    Path("in").write_bytes(b.magic(16) + b"".join(records))


def counts(path):
    summary = json.loads(perfreel("info", "--json", "-i", path).stdout)
    return [event["samples"] for event in summary["events"]]


def as_perf_reads(path):
    text = run(peer("perf"), "script", "-i", path, "-F", "time,event", "--ns").stdout
    return {int(time): name for time, name in re.findall(r"0\.(\d+): +([\w-]+)", text)}


@REWRITES
def test_an_event_described_just_before_its_samples_keeps_them(command):
    write_stream(described(CLOCK, 0), b.sample(10), described(FAULTS, 1), b.sample(20, 1),
                 b.sample(30))
    perfreel(*command, "-i", "in", "-o", "out")
    assert as_perf_reads("out") == {10: "cpu-clock", 20: "page-faults", 30: "cpu-clock"}


HARMLESS = {
    "the same event again": (
        [described(CLOCK, 0), b.sample(10), described(CLOCK, 0), b.sample(20)], [0, 2]),
    "more ids than one record holds": (
        [described(CLOCK, 0), b.sample(10), described(FAULTS, *range(1, 8175)),
         described(FAULTS, 9000), b.sample(20, 9000)], [1, 0, 1]),
    "ids in a record of their own": (
        [described(CLOCK, 0), described(FAULTS, 1), b.sample(10), listed(1, 2), b.sample(20, 2)],
        [1, 1]),
    "ids of a lone event, after their samples": (
        [described(CLOCK), b.sample(10), listed(0, 0), described(FAULTS, 1), b.sample(20, 1)],
        [1, 1]),
    "a description too late to give ids": (
        [described(CLOCK, 0), described(FAULTS, by=chained), b.sample(10), b.sample(20, 1),
         descriptions(0, 1)], [1, 0]),
    "a description too early to give ids": (
        [descriptions(0, 1), described(CLOCK, 0), described(FAULTS, by=chained), b.sample(10),
         b.sample(20, 1)], [1, 0]),
    "a description too early for a lone event": (
        [descriptions(0), described(CLOCK, by=chained), b.comm(b"a"), described(FAULTS, 1),
         b.sample(10), b.sample(20, 1)], [0, 1]),
    "a description that gives a taken id": (
        [described(CLOCK), described(FAULTS, 1), descriptions(1, 1), b.sample(10, 1)], [0, 1]),
}


@REWRITES
@pytest.mark.parametrize("case", HARMLESS)
def test_a_rewrite_gives_each_sample_the_event_that_it_had(command, case):
    records, expected = HARMLESS[case]
    write_stream(*records)
    perfreel(*command, "-i", "in", "-o", "file")
    Path("pipe").write_bytes(perfreel(*command, "-i", "in", "-o", "-", text=False).stdout)
    assert counts("file") == expected and sum(counts("pipe")) == sum(expected)


# In each, the sample at 10 is too short for the event that claims it, and the one at 20 is not.
CLAIMED = [b.sample(10, 1), b.sample(20, 1, EMPTY_CHAIN)]
CLAIM = [described(FAULTS, 1, by=chained), b.sample(30, 1, EMPTY_CHAIN)]
TOO_LATE = {
    "before any event": CLAIMED + CLAIM,
    "taken for the lone event's": [described(CLOCK, 0), *CLAIMED, *CLAIM],
    "of no event": [described(CLOCK, 0), described(SWITCHES, 2), *CLAIMED, *CLAIM],
    "of another event": [described(CLOCK, 0), described(SWITCHES, 1), *CLAIMED, *CLAIM],
}


@pytest.mark.parametrize("case", TOO_LATE)
def test_repair_gives_samples_to_the_event_described_after_them_if_they_fit(case):
    write_stream(*TOO_LATE[case])
    message = perfreel("repair", "-i", "in", "-o", "out", status=1).stderr
    assert "are left out: 1\n" in message and "Recovered 2 samples" in message
    assert as_perf_reads("out") == {20: "page-faults", 30: "page-faults"}
    assert counts("out")[-1] == 2


@INJECTIONS
@pytest.mark.parametrize("case", TOO_LATE)
def test_inject_leaves_an_event_described_too_late_to_repair(command, case):
    write_stream(*TOO_LATE[case])
    message = perfreel(*command, "-i", "in", "-o", "out", status=1).stderr
    offset = Path("in").stat().st_size - len(b"".join(CLAIM))
    assert "described too late" in message and str(offset) in message and "repair" in message
    assert not Path("out").exists()


def test_a_dropped_sample_assigns_no_id():
    write_stream(described(CLOCK, by=chained), b.sample(10), described(FAULTS, 1), b.sample(20))
    message = perfreel("repair", "-i", "in", "-o", "out", status=1).stderr
    assert "1 damaged place" in message and counts("out") == [0, 0]


def test_repair_lists_the_ids_of_an_event_that_was_alone():
    write_stream(described(CLOCK), b.sample(10), described(FAULTS, 1), b.sample(20, 1),
                 b.sample(30))
    perfreel("repair", "-i", "in", "-o", "out", status=1)
    assert as_perf_reads("out") == {10: "cpu-clock", 20: "page-faults", 30: "cpu-clock"}


@pytest.mark.parametrize("late", [[listed(1, 2)], [listed(2, 2), described(SWITCHES, 3)]])
def test_repair_assigns_ids_that_are_listed_out_of_order(late):
    write_stream(described(CLOCK, 0), described(FAULTS, 1, by=chained), b.sample(10),
                 b.sample(20, 2), *late)
    perfreel("repair", "-i", "in", "-o", "out", status=1)
    assert counts("out")[:2] == [1, 0]
