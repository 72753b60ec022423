"""Stripped binaries: their addresses are grouped by function, and the advice can help."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from elf import addresses, build_id, code_segments
from folded import folded
from perf_abi import Sample
from perfdata import DEFAULT_FIELDS, Recording
from support import need, peer, perfreel, run, workload

BIAS = 0x550000000000
NO_STACKS = DEFAULT_FIELDS & ~Sample.CALLCHAIN


def stripped_samples(*flags, count=3):
    """Returns a recording with samples at several addresses of each function, and their names."""
    program = workload("spin", *flags)
    run("strip", program, "-o", "app")
    at, recording = addresses(program), Recording(fields=NO_STACKS)
    recording.map_program("app", BIAS)
    for number in range(count):
        recording.sample(BIAS + at["hot_original"] + number % 8)
        recording.sample(BIAS + at["mid"] + number % 8)
    return recording.save(), [f"[app+{at[name]:#x}]" for name in ("hot_original", "mid")]


def report_rows(path, *flags):
    text = perfreel("report", "-i", path, "--sort", "sym", "-g", "none", *flags).stdout
    return sorted(line.split()[-1] for line in text.splitlines() if "%" in line and "#" not in line)


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_reports_and_exports_group_by_function_and_script_does_not(linker):
    peer(f"ld.{linker}")
    path, names = stripped_samples(f"-fuse-ld={linker}")
    assert report_rows(path) == sorted(names)
    assert folded(path) == {(name,): 3 for name in names}
    for kind in ("json", "firefox"):
        perfreel("convert", "-i", path, "--to", kind, "-o", f"{kind}.json")
        text = json.dumps(json.loads(Path(f"{kind}.json").read_text()))
        assert all(name in text for name in names)
    perfreel("convert", "-i", path, "--to", "pprof", "-o", "profile.pb.gz")
    assert report_rows("profile.pb.gz") == sorted(names)
    assert perfreel("script", "-i", path, "-F", "ip,sym").stdout.count("[unknown]") == 6
    assert not report_rows(path, "--hide-unresolved")


def test_a_portable_recording_groups_them_too():
    path, names = stripped_samples()
    perfreel("inject", "--symbols", "-i", path, "-o", "portable.data")
    os.remove("app")
    assert report_rows("portable.data") == sorted(names)
    assert perfreel("script", "-i", "portable.data", "-F", "ip,sym").stdout.count("[unknown]") == 6


@pytest.mark.parametrize("command", ["report", "script"])
def test_the_advice_says_where_the_debug_file_goes(command):
    path, _ = stripped_samples(count=100)
    (warning,) = perfreel(command, "-i", path).stderr.splitlines()
    digits = build_id("app")
    place = f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"
    assert "app is stripped" in warning and place in warning and "--debuginfod" in warning

    Path(f"root{place}").parent.mkdir(parents=True)
    shutil.copy(workload("spin"), f"root{place}")
    shutil.copy("app", "root")
    result = perfreel(command, "-i", path, "--symfs", "root")
    assert "hot_original" in result.stdout and not result.stderr


def test_no_server_can_help_without_a_build_id():
    path, _ = stripped_samples("-Wl,--build-id=none", count=100)
    warning = perfreel("report", "-i", path).stderr
    assert "app is stripped" in warning and "debuginfod" not in warning


def test_a_few_samples_get_no_advice():
    assert not perfreel("report", "-i", stripped_samples()[0]).stderr


def test_the_advice_names_the_debug_package_and_caches_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    need(shutil.which("dpkg"), "needs a Debian system")
    program, recording = Path(shutil.which("sleep")).resolve(), Recording()
    recording.map_program(program, BIAS)
    (_, start, size), *_ = code_segments(program)
    for number in range(100):
        recording.sample(BIAS + start + size // 2 + number)
    path = recording.save()
    warning = perfreel("report", "-i", path).stderr
    assert re.search(r"sleep is stripped.*install coreutils-dbgsym.*--debuginfod", warning)
    [entry] = (tmp_path / "perfreel/sections").iterdir()
    cached = entry.read_text().replace("coreutils", "cached")
    entry.write_text(cached)
    assert perfreel("report", "-i", path).stderr == warning.replace("coreutils", "cached")
    # Empty, cut short, of another state of dpkg, and of another path.
    for stale in ("", cached[:5], "0" + cached[1:], cached.replace("sleep", "sleeq")):
        entry.write_text(stale)
        assert perfreel("report", "-i", path).stderr == warning
