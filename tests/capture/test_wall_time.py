"""Every way to record stores the wall clock, the boot and the user's labels."""

import os
import signal
import time
from pathlib import Path

import pytest

from perfdata import MS
from recording import (PERFS, channel, info, perf_lines, record, recorded_puppet, series, storm,
                       wait_for_samples)
from support import perfreel
from totals import inputs, samples_by, span, wall_times

SLACK = 2 * MS


def timed_calls(puppet, count):
    """Returns the wall times between which the calls were made."""
    time.sleep(4 * SLACK / 1e9)
    before = time.time_ns()
    puppet.call(count)
    return before - SLACK, time.time_ns() + SLACK


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [
    "", "-z", "-k monotonic", "-k monotonic_raw", "--overwrite", "--keep-last=1m",
    "--switch-output", "--switch-output -z --off-cpu", "--call-graph=live"])
def test_a_span_has_the_calls_that_were_made_in_it(flags):
    with channel() as (control, command):
        with recorded_puppet(control, *flags.split(), "--label", "zone=a=b") as (it, puppet):
            spans = {}
            for count in (3, 5, 7):
                spans[count] = timed_calls(puppet, count)
                if "--switch-output" in flags:
                    command("switch")
            it.finish()
    for count, (since, until) in spans.items():
        assert samples_by("zone,host", "-i", ".", *span(since, until)) == {
            ("a=b", os.uname().nodename): count}
    for path in series() or ["perf.data"]:
        assert info(path)["boot_id"] == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        assert info(path)["labels"] == {"zone": "a=b"}


def test_stock_perf_shows_the_same_time_of_day():
    before = time.time_ns()
    record(*storm(20))
    times = wall_times()
    assert before - SLACK < times[0] == info()["first_sample_wall_ns"]
    assert times[-1] == info()["last_sample_wall_ns"] < time.time_ns() + SLACK
    ours = [line.strip() for line in perfreel("script", "-F", "tod").stdout.splitlines()]
    for perf in PERFS:
        theirs = perf_lines("perf.data", "tod", perf=perf)
        assert len(theirs) == 40 and theirs[0] == ours[0]


def test_a_pipe_and_a_killed_recorders_file_have_them_too():
    with open("piped", "wb") as stream:
        perfreel("record", "-o", "-", "--label", "zone=a", *storm(5), stdout=stream)
    with recorded_puppet("--label", "zone=b") as (it, puppet):
        puppet.call(3)
        wait_for_samples(3)
        it.finish(signal.SIGKILL, status=-signal.SIGKILL)
    perfreel("repair", "-i", "perf.data", "-o", "repaired")
    for path in ("perf.data", "repaired"):
        assert samples_by("zone", *inputs("piped", path), "--since", "-1h") == {"a": 10, "b": 3}


@pytest.mark.parametrize("labels, message", [
    (["zone"], "is not KEY=VALUE"), (["=a"], "not a valid key"), (["a b=c"], "not a valid key"),
    (["__name__=a"], "not a valid key"), (["zone="], "must have 1 to 1024 bytes"),
    (["host=a"], "one of perfreel's own keys"), (["sym=a"], "one of perfreel's own keys"),
    (["zone=a", "zone=b"], "given twice"), ([f"k{n}=a" for n in range(33)], "more than 32 labels")])
def test_a_label_that_could_not_be_asked_for_is_refused(labels, message):
    result = record(*(f"--label={label}" for label in labels), "true", status=2)
    assert message in result.stderr and not os.listdir()


def test_the_most_labels_that_are_allowed_fit():
    labels = {f"k{n}".ljust(63, "_"): "é" * 512 for n in range(32)}
    record("--all-cgroups", *(f"--label={key}={value}" for key, value in labels.items()), *storm(5))
    perfreel("push", "--to", "out", "perf.data")
    assert info()["labels"] == labels and len(perf_lines()) == 10
    assert samples_by(f"{max(labels)},time", "-i", "out").popitem()[1] == 10
