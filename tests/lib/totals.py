"""Parses the totals that `report`, folded stacks and `go tool pprof` give."""

import calendar
import collections
import os
import re
import time

from support import peer, perfreel, run


def inputs(*paths):
    return [word for path in paths for word in ("-i", path)]


def folded_totals(*flags, **options):
    """Maps each stack of `convert --to folded` to its count."""
    lines = perfreel("convert", "--to", "folded", *flags, **options).stdout.split("\n")[:-1]
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


def report_totals(*flags, fields="period,sym", **options):
    """Maps each event, in the order of `report`, to its sorted rows. A row is a tuple of fields."""
    text = perfreel("report", "--stdio", "--no-children", "-g", "none", "-t", "\t", "-F", fields,
                    *flags, **options).stdout
    tables = {}
    for line in text.split("\n"):
        if event := re.match(r"# Samples: .* of event '(.*)'$", line):
            rows = tables.setdefault(event[1], [])
        elif line and not line.startswith("#"):
            cells = (cell.strip() for cell in line.split("\t"))
            rows.append(tuple(int(cell) if cell.isdigit() else cell for cell in cells))
    return {event: sorted(rows) for event, rows in tables.items()}


def go_pprof(*arguments, **options):
    return run(peer("go"), "tool", "pprof", "-symbolize=none", *arguments, **options).stdout


def go_stacks(sample_type, *paths):
    """Maps each "root;...;leaf" to its value, as `go tool pprof` reads the files."""
    samples, rest = go_pprof("-raw", *paths).split("Samples:\n")[1].split("\nLocations\n")
    header, *lines = samples.split("\n")
    column = [name.split("/")[0] for name in header.split()].index(sample_type)
    names = {}
    for line in rest.split("Mappings\n")[0].splitlines():
        number, name = re.match(r" *(?:(\d+): 0x\w+ (?:M=\d+ )?)?(?:(.*?) \S*:\d+(?::\d+)? s=\d+)?",
                                line).groups()
        location = names.setdefault(number, []) if number else list(names.values())[-1]
        location.append(name or "?")
    totals = collections.Counter()
    for sample in filter(None, (re.fullmatch(r"([ \d]+):([ \d]*)", line) for line in lines)):
        frames = [name for number in sample[2].split() for name in names[number]]
        totals[";".join(reversed(frames))] += int(sample[1].split()[column])
    return dict(+totals)


def samples_by(keys, *flags, **options):
    """Maps each value of the keys to its number of samples. Made-up functions are DSOs."""
    rows = [row for table in report_totals(*flags, fields=f"sample,{keys}", **options).values()
            for row in table]
    return {values[0] if len(values) == 1 else tuple(values): count for count, *values in rows}


def at(wall_time):
    """A time for --since and --until."""
    return f"@{wall_time // 10**9}.{wall_time % 10**9:09}"


def span(since, until=None):
    return [f"--since={at(since)}", *([f"--until={at(until)}"] if until else [])]


def wall_times(*flags, **options):
    """The time of day of each sample, in nanoseconds since 1970."""
    text = perfreel("script", "-G", "--ns", "-F", "tod", *flags, env={**os.environ, "TZ": "UTC"},
                    **options).stdout
    return [calendar.timegm(time.strptime(date, "%Y-%m-%d %H:%M:%S")) * 10**9 + int(ns)
            for date, ns in re.findall(r"(\S+ \S+)\.(\d{9})", text)]
