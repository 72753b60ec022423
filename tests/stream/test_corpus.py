"""The public recordings in $PERFREEL_CORPUS, checked against their manifest and against perf."""

import csv
import json
import os
from pathlib import Path

import pytest

from support import peer, perfreel, run

CORPUS = Path(os.environ.get("PERFREEL_CORPUS", ""))


def manifest():
    if "PERFREEL_CORPUS" not in os.environ:
        return []
    with open(CORPUS / "manifest.tsv") as rows:
        return list(csv.DictReader(rows, delimiter="\t"))


pytestmark = [
    pytest.mark.corpus,
    pytest.mark.parametrize("row", manifest(), ids=[row["name"] for row in manifest()]),
]


def path_of(row):
    return CORPUS / f"{row['name']}.data"


def test_counts_match_the_manifest(row):
    summary = json.loads(perfreel("info", "--json", "-i", path_of(row)).stdout)
    records = summary["records"]
    found = {
        "samples": summary["samples"],
        "mmaps": records.get("MMAP", 0) + records.get("MMAP2", 0),
        "comms": records.get("COMM", 0),
        "format": summary["format"],
        "arch": summary["arch"] or "-",
    }
    assert {key: str(value) for key, value in found.items()} == {key: row[key] for key in found}
    assert summary["complete"]
    assert sum(event["samples"] for event in summary["events"]) == summary["samples"]
    assert row["perf_version"] == "-" or summary["writer"].endswith(row["perf_version"])


def test_dump_and_script_show_every_sample(row):
    dump = perfreel("dump", "--by-time", "-i", path_of(row)).stdout
    assert dump.count("PERF_RECORD_SAMPLE(") == int(row["samples"])
    assert "PERF_RECORD_UNKNOWN" not in dump
    lines = perfreel("script", "-F", "tid", "-i", path_of(row)).stdout.split()
    # A sample that reads a group is shown once for each member.
    assert len(lines) == int(row["samples"]) * (2 if "group-read" in row["traits"] else 1)


@pytest.mark.unsanitized
def test_sample_fields_agree_with_perf(row):
    summary = json.loads(perfreel("info", "--json", "-i", path_of(row)).stdout)
    kinds = [set(event["sample_type"].split("|")) for event in summary["events"]
             if event["samples"] or not summary["samples"]]
    wanted = {"TID": "pid,tid", "TIME": "time", "CPU": "cpu", "PERIOD": "period", "IP": "ip",
              "ADDR": "addr", "BRANCH_STACK": "brstack", "WEIGHT_STRUCT": "weight"}
    if not summary["arch"]:
        del wanted["CPU"]  # With no header, perf shows 0 for any CPU that this machine lacks.
    fields = [names for bit, names in wanted.items() if all(bit in kind for kind in kinds)]
    command = ["script", "-f", "--ns", "-G", "-F", ",".join(fields), "-i", path_of(row)]
    theirs = run(peer("perf-new"), *command, "--no-itrace", status=None, timeout=30).stdout
    ours = perfreel(*command).stdout
    # perf gives up on some files at once or part way; what it does print must be right.
    assert len(ours.splitlines()) >= summary["samples"] * bool(fields)
    assert {*map(tuple, map(str.split, theirs.splitlines()))} <= {
        *map(tuple, map(str.split, ours.splitlines()))}
    is_perfs_own_file = row["format"] == "file" and row["perf_version"][0] in "3456"
    if is_perfs_own_file or theirs.count("\n") == ours.count("\n"):
        assert theirs.split() == ours.split()
