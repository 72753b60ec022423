"""Files that a release wrote must always read the same. tools/freeze-recordings made them."""

import shutil

import pytest

from script_output import stacks
from support import PERFREEL, ROOT, perfreel, run

FROZEN = sorted((ROOT / "tests/compat").glob("0.1/*.data"))
OUTPUTS = sorted(set((ROOT / "tests/compat").glob("*/*.txt"))
                 - {path.with_suffix(".txt") for path in FROZEN})


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_frozen_recording_reads_as_it_did(path, tmp_path, monkeypatch):
    """The binary exists only in the frozen store. The portable recording must not need it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    if path.stem != "portable":
        shutil.copytree(path.parent / "cache", "cache")
    result = perfreel("script", "-i", path, "--comms", "tiny", "-F",
                      "comm,tid,time,period,event,ip,sym,srcline",
                      "--time-kind", "wall" if path.stem == "off-cpu" else "cpu")
    assert " hot\n" in result.stdout
    # Release 0.1 left out the time that an event with :u cannot sample.
    samples = [text for text in result.stdout.split("\n\n") if not text.endswith(" 0 [kernel]")]
    assert "\n\n".join(samples) == path.with_suffix(".txt").read_text()


@pytest.mark.parametrize("path", OUTPUTS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_later_releases_files_give_what_they_gave(path, tmp_path, monkeypatch):
    shutil.copytree(path.parent, ".", dirs_exist_ok=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TZ", "UTC")
    command, expected = path.read_text().split("\n", 1)
    result = run("sh", "-c", f'"$0" {command}', PERFREEL)
    assert result.stdout == expected and expected.strip()


def test_the_demo_needs_no_binaries(tmp_path):
    demo = ROOT / "examples/demo.data"
    assert "missing" not in perfreel("report", "-i", demo, "--symfs", tmp_path).stderr
    found = stacks(demo, "--symfs", tmp_path)
    assert sum("run" in stack for stack in found) > len(found) / 2 > 100
