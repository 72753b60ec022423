"""Each of perf's commands is here, or is refused with what to use in its place."""

import shutil
from pathlib import Path

import pytest

from annotation import BIAS
from elf import addresses, build_id
from perfdata import Recording
from script_output import leaves
from support import peer, perfreel, run, workload


def test_no_command_of_perf_is_unknown():
    for command in run(peer("perf-new"), "--list-cmds").stdout.split():
        result = perfreel("help", command, status=None) if command != "help" else perfreel("help")
        assert result.returncode == 0 or (result.returncode == 2 and "hint: " in result.stderr
                                          and f"perf's command '{command}'" in result.stderr)


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shutil.copy(workload("spin"), "spin")
    made = Recording()
    made.map_program("spin", BIAS)
    made.sample(BIAS + addresses("spin")["hot_original"])
    return made.save()


def stored():
    return perfreel("buildid-cache", "--list").stdout.split()


def test_an_archive_needs_no_binary(recorded):
    assert "perf.data.portable" in perfreel("archive").stderr
    Path("spin").unlink()
    assert leaves("perf.data.portable") == ["hot_original"] != leaves(recorded)


@pytest.mark.parametrize("removal", ["--remove kept", "--purge kept", "--purge-all"])
def test_a_binary_can_be_added_to_the_store_and_removed(recorded, removal):
    Path("spin").rename("kept")
    perfreel("buildid-cache", "--add", "kept")
    assert stored() == [build_id("kept"), str(Path("kept").resolve())]
    assert leaves(recorded) == ["hot_original"]
    perfreel("buildid-cache", *removal.split())
    assert stored() == [] and leaves(recorded) == ["[unknown]"]


def test_a_debug_file_joins_its_stripped_binary(recorded):
    run("objcopy", "--only-keep-debug", "spin", "spin.dbg")
    run("strip", "spin")
    assert leaves(recorded) == ["[unknown]"]
    perfreel("buildid-cache", "--add", "spin,spin.dbg")
    for name in ("spin", "spin.dbg"):
        Path(name).unlink()
    assert "sink += i" in perfreel("annotate", "hot_original").stdout


def test_a_bad_file_is_named_and_the_others_are_added(recorded):
    result = perfreel("buildid-cache", "-a", "perf.data,missing,spin", status=1)
    assert "perf.data is not an ELF file" in result.stderr and "missing" in result.stderr
    assert len(stored()) == 2
