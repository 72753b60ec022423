"""--since, --until, the time of day, and the key time, on made-up recordings."""

import bisect
import os
import random
import re
import time
from pathlib import Path

import pytest

from perf_abi import Sample
from perfdata import CHRISTMAS, DEFAULT_FIELDS, MS, SECOND, Recording
from scenes import spent
from support import ROOT, peer, perfreel, run
from totals import at, folded_totals, go_pprof, inputs, samples_by, span, wall_times
from views import COMMANDS, Sampled, check_views, ctf_text, rows_of, run_view

HOUR = 3600 * SECOND
UTC = {"env": {**os.environ, "TZ": "UTC"}}


def in_zone(zone):
    return {"env": {**os.environ, "TZ": zone}}


def recording(times, *anchors, function="work", boot=1, host="host"):
    made = Recording(first_id=10 * boot, now=min(times))
    made.describe_host(host)
    made.set_anchors(*anchors, boot=boot)
    made.comm(1, "app", time=0)
    made.ksymbol(function, 0xffffffffb0000000, time=0)
    for each in times:
        made.sample(0xffffffffb0000000, time=each)
    return made


def ticks(path="perf.data", count=10, start=CHRISTMAS, **options):
    """A sample each second, from 100 s after boot, which is `start`."""
    times = [(100 + n) * SECOND for n in range(count)]
    return recording(times, (times[0], start), **options).save_file(path)


def parsed(text, **options):
    """The time that a spelling stands for, as the message about an empty span gives it."""
    messages = perfreel("report", "-i", ticks(start=SECOND), "--since", text, **options).stderr
    return re.search(r"no samples since (.*?);", messages)[1]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Asia/Kolkata", "America/St_Johns"])
def test_times_are_spelled_as_systemd_spells_them(zone):
    for text in ["2026-12-25 14:03", "2026-07-01 14:03:10", "2026-12-25", "26-12-25 1:02:03",
                 "Fri 2026-12-25 14:03:10", "2026-12-25 14:03:10 UTC", "@1798203780", "14:03:10",
                 "14:03", "yesterday", "today", "tomorrow"]:
        def by_systemd():
            shown = run(peer("systemd-analyze"), "timestamp", text, **in_zone(zone)).stdout
            return re.search(r"Normalized form: \w+ (.*)", shown)[1]

        # Midnight may pass in between.
        assert {by_systemd(), by_systemd()} & {parsed(text, **in_zone(zone)) for _ in range(2)}


@pytest.mark.parametrize("text, expected", [
    ("2026-12-25T13:03:00Z", "2026-12-25 14:03:00 CET"),
    ("2026-12-25t13:03:00.25z", "2026-12-25 14:03:00.250 CET"),
    ("2026-12-25T08:03:00-05:00", "2026-12-25 14:03:00 CET"),
    ("2026-12-25 18:33+0530", "2026-12-25 14:03:00 CET"),
    ("2026-10-25 02:30", "2026-10-25 02:30:00 CEST"),
    ("2026-10-25 02:30 CET", "2026-10-25 02:30:00 CET"),
    ("@1798203780.5", "2026-12-25 14:03:00.500 CET")])
def test_zones_fractions_and_the_hour_that_comes_twice(text, expected):
    assert parsed(text, **in_zone("Europe/Berlin")) == expected


@pytest.mark.parametrize("flags, count", [
    ("--since -10m", 1), ("--since=-90min", 2), ("--until -1h30m", 1), ("--until now", 3),
    ("--since '3 hours ago' --until -10m", 2), ("--since -1d --until +1s", 3)])
def test_relative_times_count_from_now(flags, count):
    times = [SECOND, HOUR + SECOND, 2 * HOUR]
    recording(times, (2 * HOUR, time.time_ns() - SECOND)).save_file()
    words = [word.strip("'") for word in re.findall(r"'.*'|\S+", flags)]
    assert samples_by("sym", *words) == {"[k] work": count}


@pytest.mark.parametrize("text", ["", "noon", "25:00", "2026-02-30", "14:03 Mars", "-", "@", "10m",
                                  "Mon 2026-12-25", "@1798203780000", "9999-01-01"])
def test_what_is_no_time_is_refused(text):
    messages = perfreel("report", "-i", ticks(), "--until", text, status=2).stderr
    assert "--until" in messages and "hint: give " in messages


def test_a_span_that_runs_backwards_is_refused():
    flags = span(CHRISTMAS + SECOND, CHRISTMAS)
    assert "ends before it starts" in perfreel("report", "-i", ticks(), *flags, status=2).stderr


def test_every_view_takes_since_and_leaves_out_until():
    check_views([ticks()], [Sampled((100 + n) * SECOND, "work") for n in (3, 4, 5)],
                *span(CHRISTMAS + 3 * SECOND, CHRISTMAS + 6 * SECOND))


def test_a_span_and_a_range_of_the_recordings_clock_must_both_hold():
    flags = ["-i", ticks(), "--time", "102,105", *span(CHRISTMAS + 4 * SECOND)]
    assert wall_times(*flags) == [CHRISTMAS + 4 * SECOND, CHRISTMAS + 5 * SECOND]


def two_boots():
    """The later boot's samples are earlier on its own clock."""
    return [recording([n * SECOND for n in (5, 6, 7)], (5 * SECOND, CHRISTMAS + HOUR),
                      function="after", boot=2).save_file("a.data"),
            recording([n * SECOND for n in (6, 7, 8)], (6 * SECOND, CHRISTMAS),
                      function="before").save_file("b.data")]


@pytest.mark.parametrize("view", COMMANDS)
def test_a_span_reaches_across_a_reboot(view):
    rows = rows_of(view, two_boots(), *span(CHRISTMAS + SECOND, CHRISTMAS + HOUR + SECOND))
    assert sum(row.get("count") or row["weight"] for row in rows) == 3
    if view in ("script", "json"):
        assert [row["stack"] for row in rows] == ["before", "before", "after"]


def test_exports_place_each_boot_by_the_wall_clock():
    paths = two_boots()
    expected = [start + n * SECOND for start in (CHRISTMAS, CHRISTMAS + HOUR) for n in range(3)]
    assert wall_times(*inputs(*paths)) == expected
    assert [row["time"] for row in rows_of("ctf", paths, "--tod")] == expected
    perfreel("convert", *inputs(*paths), "-o", "both.pb.gz")
    raw = go_pprof("-raw", "both.pb.gz", **UTC)
    assert "Time: 2026-12-25 00:00:00 +0000" in raw and "Duration: 1h0m" in raw


def test_hosts_interleave_by_the_wall_clock_though_one_sleeps():
    recording([n * SECOND for n in (1, 3, 4)], (SECOND, CHRISTMAS),
              (2 * SECOND, CHRISTMAS + SECOND), (2 * SECOND + 1, CHRISTMAS + HOUR),
              function="laptop").save_file("a.data")
    recording([9 * SECOND, 10 * SECOND, HOUR + 10 * SECOND], (9 * SECOND, CHRISTMAS + 500 * MS),
              function="server", boot=2, host="other").save_file("b.data")
    assert [row["stack"] for row in rows_of("script", ["a.data", "b.data"])] == [
        "laptop", "server", "server", "laptop", "server", "laptop"]


def wandering_clock(rng):
    """Anchors with drift, steps both ways and suspends, and the function that they stand for."""
    anchors = [(SECOND, CHRISTMAS)]
    for _ in range(12):
        now, wall = anchors[-1]
        elapsed = rng.randrange(1, 100) * SECOND
        anchors.append((now + elapsed, wall + elapsed + elapsed // 1000 * rng.randrange(-5, 5)))
        if jump := rng.choice([0, 0, -150 * SECOND, 24 * HOUR]):
            anchors.append((anchors[-1][0] + 1, anchors[-1][1] + jump))

    def wall_time(now):
        index = bisect.bisect(anchors, (now, 1 << 64))
        (start, wall), (end, later) = anchors[index - 1], anchors[index]
        return wall + (later - wall) * (now - start) // (end - start)

    return anchors, wall_time


@pytest.mark.parametrize("seed", range(8))
def test_a_series_on_a_wandering_clock_gives_exactly_the_samples_of_any_span(seed):
    rng = random.Random(seed)
    anchors, wall_time = wandering_clock(rng)
    times = sorted(rng.sample(range(2 * SECOND + 7, anchors[-1][0] - SECOND, 250 * MS), 200))
    Path("series").mkdir()
    for first in range(0, 200, 20):
        recording(times[first:first + 20], *anchors).save_file(f"series/{first}")
    walls = wall_times("-i", "series")
    assert len(walls) == 200 and all(abs(a - wall_time(b)) <= 1 for a, b in zip(walls, times))
    for _ in range(6):
        since, until = sorted(rng.sample(walls, 2))
        assert wall_times("-i", "series", *span(since, until)) == [
            wall for wall in walls if since <= wall < until]


@pytest.mark.threaded
def test_anchors_among_the_records_count_and_survive_a_rewrite():
    made = recording([SECOND], (SECOND, CHRISTMAS))
    made.anchor(2 * SECOND - 1, CHRISTMAS + SECOND - 1)
    made.anchor(2 * SECOND, CHRISTMAS + HOUR)
    made.sample(0xffffffffb0000000, time=3 * SECOND)
    expected = [CHRISTMAS, CHRISTMAS + HOUR + SECOND]
    with open(made.save(), "rb") as stream:
        assert wall_times("-i", "-", stdin=stream) == wall_times() == expected
    for command in ("inject", "repair"):
        perfreel(command, "-i", "perf.data", "-o", command)
        assert wall_times("-i", command, "-i", ticks("other", start=SECOND, boot=2),
                          *span(CHRISTMAS + HOUR)) == expected[1:]
    run_view("ctf", ["perf.data"], "--tod")
    assert re.findall(r"^\[(\d+)\.0+]", ctf_text(), re.M) == [str(t // SECOND) for t in expected]


def test_only_the_part_of_a_wait_within_the_span_counts():
    made = Recording()
    made.set_anchors((SECOND, CHRISTMAS), (3 * SECOND - 1, CHRISTMAS + 2 * SECOND - 1),
                     (3 * SECOND, CHRISTMAS))
    made.comm(1, "sleeper")
    made.switch_out()
    made.now += 4 * SECOND
    made.switch_in()
    flags = ["-i", made.save(), "--time-kind", "off"]
    # The wall clock is set back, and passes through the span twice.
    totals = folded_totals(*flags, *span(CHRISTMAS + 100 * MS, CHRISTMAS + 400 * MS))
    assert list(totals.values()) == [600 * MS]


@pytest.mark.parametrize("view", COMMANDS)
def test_an_empty_span_says_what_span_there_is(view):
    paths = [ticks("a.data"), ticks("b.data", start=CHRISTMAS + HOUR, boot=2)]
    for given in (paths, paths[:1]):
        messages = run_view(view, given, *span(CHRISTMAS + 60 * SECOND, CHRISTMAS + 61 * SECOND),
                            "--where", "host=*", **UTC).stderr.decode()
        assert ("there are no samples from 2026-12-25 00:01:00 UTC to 2026-12-25 00:01:01 UTC; the "
                "input has samples from 2026-12-25 00:00:00 UTC to "
                f"2026-12-25 0{len(given) - 1}:00:09.001 UTC") in messages


@pytest.mark.parametrize("view", COMMANDS)
def test_a_recording_with_no_wall_clock_is_refused_with_the_remedy(view):
    paths = [ticks(), spent("old.data", work=1)]
    messages = run_view(view, paths, "--since", "today", status=2).stderr.decode()
    assert "old.data has no wall clock" in messages and "perf record -k monotonic" in messages


def test_so_are_the_first_releases_files_samples_with_no_time_and_folded_stacks():
    made = Recording(fields=DEFAULT_FIELDS & ~Sample.TIME)
    made.set_wall_clock(CHRISTMAS)
    Path("stacks").write_text("main;work 1\n")
    for path, remedy in [(min((ROOT / "tests/compat/0.1").glob("*.data")), "with this perfreel"),
                         (made.save(), "record them with -T"), ("stacks", "leave out --since")]:
        assert remedy in perfreel("report", "-i", path, "--since", "today", status=2).stderr


def test_slices_of_time_are_perfs():
    made = recording([1000 * MS, 1050 * MS, 1250 * MS, 2999 * MS], (SECOND, CHRISTMAS))
    made.save_file()
    for flags in ([], ["--time-quantum", "1s"], ["--time-quantum", "250ms", "--ns"]):
        text = run(peer("perf-new"), "report", "--stdio", "--no-children", "-g", "none", "-F",
                   "sample,time", *flags).stdout
        theirs = {when: int(count) for count, when in re.findall(r"^ +(\d+) +(\S+)", text, re.M)}
        assert samples_by("time", *flags) == theirs and sum(theirs.values()) == 4


def test_slices_are_in_order_and_on_the_wall_clock_where_that_is_the_question():
    def slices(*flags):
        text = perfreel("report", "-q", "--no-children", "-g", "none", "-t", "|", "-n",
                        "--time-quantum", "2s", *flags, **UTC).stdout
        return re.findall(r"%\|(\d+)\|(.*)\.0+$", text, re.M)

    ticks(count=5)
    days = [("2", "2026-12-25 00:00:00"), ("2", "2026-12-25 00:00:02"),
            ("1", "2026-12-25 00:00:04")]
    assert slices("--sort", "time") == [("2", "100"), ("2", "102"), ("1", "104")]
    assert slices("--sort", "tod") == days
    assert slices("--sort", "time", "--since", at(CHRISTMAS + SECOND)) == [
        ("1", days[0][1]), *days[1:]]
    assert [when[11:] for _, when in slices("--sort", "time", *inputs(*two_boots()))] == [
        "00:00:00", "00:00:02", "01:00:00", "01:00:02"]
    old = spent("old", a=1)
    assert "no wall clock" in perfreel("report", "-s", "tod", "-i", old, status=2).stderr
    assert "cannot be zero" in perfreel("report", "--time-quantum", "0s", status=2).stderr
