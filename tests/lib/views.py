"""Reads every view and export back as rows, so that one list of samples can check them all.

A row is a dict with those fields of Sampled that the view shows, and `count` if it counts samples.
A stack is "root;...;leaf", with "?" for a frame that has no symbol.
"""

import base64
import gzip
import json
import re
import shutil
from collections import Counter, namedtuple
from pathlib import Path

from support import peer, perfreel, run

Sampled = namedtuple("Sampled", "time stack weight event comm tid",
                     defaults=(1, "cpu-clock", "app", 1))

COMMANDS = {
    "script": "script --ns -F comm,tid,time,period,event,ip,sym",
    "report": "report --no-children -F sample,period,comm,sym -g none -t |",
    "call graph": "report --no-children -s comm,sym -g folded,0,caller,period -t |",
    "folded": "convert --to folded",
    "pprof": "convert --to pprof",
    "firefox": "convert --to firefox",
    "html": "convert --to html",
    "json": "convert --to json",
    "ctf": "convert --to ctf -o out.ctf",
}


def run_view(view, inputs, *flags, **options):
    """Returns the completed process. For CTF, its stdout is the trace's files without UUIDs."""
    shutil.rmtree("out.ctf", ignore_errors=True)
    arguments = [word for path in inputs for word in ("-i", path)]
    result = perfreel(*COMMANDS[view].split(), *arguments, *flags, text=False, **options)
    if view == "ctf" and Path("out.ctf").exists():
        result.stdout = b"".join(path.read_bytes() for path in sorted(Path("out.ctf").iterdir()))
        for uuid in re.findall(rb'uuid = "(.*)"', result.stdout):
            for form in uuid, bytes.fromhex(uuid.decode().replace("-", "")):
                result.stdout = result.stdout.replace(form, b"")
    return result


def stack_of(names):
    """Each view has its own way to show a frame without a symbol."""
    unknown = r"(?!\[blocked]|\[preempted])(\[.*]|0x[0-9a-f]+|[0-9a-f]{16}|0)"
    return ";".join("?" if re.fullmatch(unknown, name) else name for name in names)


def script_rows(result):
    sample = r"^ *(\S+) +(\d+) +(\d+)\.(\d{9}): +(\d+) +(\S+): ((?:.*\n)(?:\t.*\n)*)"
    for comm, tid, whole, part, weight, event, frames in re.findall(sample, result.stdout.decode(),
                                                                    re.M):
        names = re.findall(r"^[ \t]*[0-9a-f]+ (.*)", frames, re.M)
        yield dict(time=int(whole + part), stack=stack_of(reversed(names)), event=event, comm=comm,
                   tid=int(tid), count=1, weight=int(weight))


def report_tables(result):
    return re.findall(r"of event '(.*?)'\n(.*?)(?=# Samples: |\Z)", result.stdout.decode(), re.S)


def report_rows(result):
    for event, table in report_tables(result):
        for count, weight, comm, name in re.findall(r"^(\d+)\|(\d+)\|(.*)\|\[.] (.*)", table, re.M):
            yield dict(event=event, comm=comm, leaf=stack_of([name]), count=int(count),
                       weight=int(weight))


def call_graph_rows(result):
    for event, table in report_tables(result):
        for comm, lines in re.findall(r"^[\d.]+%\|(.*)\|.*\n((?:\d+ .*\n)*)", table, re.M):
            for weight, stack in (line.split(" ", 1) for line in lines.splitlines()):
                yield dict(event=event, comm=comm, stack=stack_of(stack.split("|")),
                           weight=int(weight))


def folded_rows(result):
    has_event_frame = b"--event" in result.stderr
    for line in result.stdout.decode().splitlines():
        stack, weight = line.rsplit(" ", 1)
        comm, *names = stack.split(";")
        event = dict(event=names.pop(0)[1:-1]) if has_event_frame else {}
        yield dict(event, comm=comm, stack=stack_of(names), weight=int(weight))


def take_varint(stream):
    value = shift = 0
    for byte in stream:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            return value
    return None


def varints(data):
    stream = iter(data)
    return iter(lambda: take_varint(stream), None)


def protobuf(data):
    """Maps each field number to its values. pprof uses only varints and length-delimited fields."""
    fields, stream = {}, iter(data)
    while (tag := take_varint(stream)) is not None:
        value = take_varint(stream)
        fields.setdefault(tag >> 3, []).append(
            bytes(next(stream) for _ in range(value)) if tag & 7 else value)
    return fields


def pprof_rows(result):
    """The numbers are those of the fields in pprof's profile.proto."""
    profile = protobuf(gzip.decompress(result.stdout))
    samples, locations, functions = ([*map(protobuf, profile.get(n, []))] for n in (2, 4, 5))
    strings = [text.decode() for text in profile[6]]
    name = {function[1][0]: strings[function[2][0]] for function in functions}
    names = {location[1][0]: [name[protobuf(line)[1][0]] for line in location.get(4, [])] or ["?"]
             for location in locations}
    for sample in samples:
        labels = {strings[label[1][0]]: label for label in map(protobuf, sample[3])}
        stack = [name for location in varints(sample[1][0]) for name in names[location]]
        count, *weights = varints(sample[2][0])
        yield dict(comm=strings[labels["comm"][2][0]], tid=labels["tid"][3][0],
                   stack=stack_of(reversed(stack)), count=count, weight=sum(weights))


def firefox_rows(result):
    for thread in json.loads(result.stdout)["threads"]:
        def names(row):
            function = thread["frameTable"]["func"][thread["stackTable"]["frame"][row]]
            caller = thread["stackTable"]["prefix"][row]
            return [*(names(caller) if caller is not None else []),
                    thread["stringArray"][thread["funcTable"]["name"][function]]]

        samples, tid = thread["samples"], int(re.match(r"\d+", str(thread["tid"]))[0])
        assert samples["time"] == sorted(samples["time"])
        rows = samples["stack"] + [data["cause"]["stack"] for data in thread["markers"]["data"]]
        for index, row in enumerate(rows):
            weight = samples["weight"] and dict(weight=round(samples["weight"][index] * 1e6))
            yield dict(weight or {}, tid=tid, stack=stack_of(names(row)), count=1)


def html_rows(result):
    """Decodes the page's data as src/export/html/page/profile.js does."""
    parts = dict(re.findall(r'<script type="\S+" id="(\w+)">(.*?)</script>', result.stdout.decode(),
                            re.S))
    page = json.loads(parts["names"])
    stacks, rows, sums, waits = (varints(base64.b64decode(parts[name]))
                                 for name in ("stacks", "rows", "sums", "waits"))
    events = {event["bySide"][0]: event["name"] for event in page["events"]}
    paths, known, stack, usual_weight = [[]], [], 0, 0
    for _ in range(1, page["stackCount"]):
        function, has_ends = divmod(next(stacks), 2)
        depth = len(paths[-1]) - (next(stacks) if has_ends else 0)
        paths.append([*paths[-1][:depth], page["functions"][function][0]])
    for _ in range(page["rowCount"]):
        stack += next(rows)
        _, event, *labels = page["series"][next(rows)]
        words = [page["strings"][at] for at in labels]
        known.append(dict(event=events[event], stack=stack_of(paths[stack]),
                          tid=int(dict(zip(words[::2], words[1::2])).get("tid", -1))))
        if next(rows) % 2:
            next(rows)
    for row in known:
        for _ in range(next(sums)):
            _, (count, has_weight) = next(sums), divmod(next(sums), 2)
            weight = next(sums) if has_weight else count * usual_weight
            usual_weight = weight // count
            yield dict(row, count=count, weight=weight)
    for _ in range(page["waitCount"]):
        row, _, length = next(waits), next(waits), next(waits)
        yield dict(known[row], count=1, weight=length)


def json_rows(result):
    for sample in json.loads(result.stdout)["samples"]:
        names = [frame.get("symbol", "?") for frame in sample["callchain"]]
        yield dict(time=sample["timestamp"], comm=sample["comm"], tid=sample["tid"],
                   stack=stack_of(reversed(names)), count=1)


def ctf_text():
    return run(peer("babeltrace2"), "--clock-seconds", "--no-delta", "out.ctf").stdout


def ctf_rows(_):
    event = r"^\[(\d+)\.(\d+)] (?:\S+ )?(\S+): .* perf_tid = (\d+),.* perf_period = (\d+)"
    for whole, part, name, tid, weight in re.findall(event, ctf_text(), re.M):
        yield dict(time=int(whole + part), event=name, tid=int(tid), count=1, weight=int(weight))


PARSERS = {"script": script_rows, "report": report_rows, "call graph": call_graph_rows,
           "folded": folded_rows, "pprof": pprof_rows, "firefox": firefox_rows, "html": html_rows,
           "json": json_rows, "ctf": ctf_rows}


def rows_of(view, inputs, *flags, **options):
    return list(PARSERS[view](run_view(view, inputs, *flags, **options)))


def totals(rows, keys, measure):
    sums = Counter()
    for row in rows:
        sums[tuple(row[key] for key in keys)] += row[measure]
    return dict(sums)


def check_views(inputs, samples, *flags, views=COMMANDS, **options):
    """Asserts that each view shows exactly these samples, and `script` and JSON in this order.

    A wait may be split where a file ends, so with --time-kind only the weights are compared.
    """
    expected = [dict(sample._asdict(), leaf=sample.stack.split(";")[-1], count=1)
                for sample in samples]
    assert expected
    has_waits = "--time-kind" in flags
    for view in views:
        if has_waits and view in ("json", "ctf"):
            continue
        rows = rows_of(view, inputs, *flags, **options)
        assert rows, view
        shown = [key for key in rows[0] if not (has_waits and key in ("time", "count"))]
        keys = [key for key in shown if key not in ("count", "weight")]
        for measure in set(shown) - set(keys):
            assert totals(rows, keys, measure) == totals(expected, keys, measure), (view, measure)
        if view in ("script", "json") and not has_waits:
            assert [row["time"] for row in rows] == [row["time"] for row in expected], view


def sample_counts(inputs, *flags):
    """Each view's number of samples, where every sample has a period of 1."""
    return {view: sum(row.get("count") or row["weight"] for row in rows_of(view, inputs, *flags))
            for view in COMMANDS}
