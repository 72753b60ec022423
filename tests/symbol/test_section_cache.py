"""Inflated debug sections and kallsyms are kept for the next run, and never change a result."""

import resource
from pathlib import Path

import pytest

from elf import addresses
from perfdata import Recording
from script_output import leaves
from support import need_root, perfreel, run

BIAS = 0x550000000000


@pytest.fixture
def sections(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/perfreel/sections"


def build(inner):
    """A program whose .debug_str alone is large enough to be kept."""
    padding = "".join(f"int unused_{number:04}_{'x' * 200};\n" for number in range(1500))
    Path("app.c").write_text(f"""{padding}volatile int sink;
        static inline __attribute__((always_inline)) void {inner}(void) {{ sink = 1; }}
        void outer(void) {{ {inner}(); }}
        int main(void) {{ outer(); }}""")
    run("cc", "-O1", "-g", "-gz=zlib", "-fcf-protection=none", "app.c", "-o", "new")
    Path("app").write_bytes(Path("new").read_bytes())  # in place, so that it keeps its inode
    made = Recording()
    made.map_program(Path("app").resolve(), BIAS)
    made.sample(BIAS + addresses("app")["outer"])
    return made.save()


def names(path, **options):
    result = perfreel("script", "-i", path, "-F", "ip,sym", **options)
    assert result.stderr == ""
    return [line.split()[1] for line in result.stdout.splitlines() if line.strip()]


def test_an_entry_is_written_once_and_then_used(sections):
    path = build("inner_a")
    assert names(path) == ["inner_a", "outer"]
    [entry] = sections.iterdir()
    inode = entry.stat().st_ino
    assert b"inner_a\0" in entry.read_bytes() and entry.stat().st_mode & 0o077 == 0
    with open(entry):  # so that a new file could not get its inode
        assert names(path) == ["inner_a", "outer"]
        assert entry.stat().st_ino == inode


@pytest.mark.parametrize("damage", [lambda data: data.replace(b"inner_a", b"wrong_a"),
                                    lambda data: data[:1000], lambda data: bytes(len(data))])
def test_a_damaged_entry_is_replaced(sections, damage):
    path = build("inner_a")
    names(path)
    [entry] = sections.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert names(path) == ["inner_a", "outer"]
    assert entry.read_bytes() == whole


def test_a_rebuilt_file_gets_its_own_names(sections):
    assert names(build("inner_a")) == ["inner_a", "outer"]
    assert names(build("inner_b")) == ["inner_b", "outer"]


def test_the_entries_keep_to_their_cap_and_are_cleared(sections, monkeypatch):
    monkeypatch.setenv("PERFREEL_CACHE_SIZE", "6M")
    for inner in ("inner_a", "inner_b", "inner_c"):
        names(build(inner))
    assert len(list(sections.iterdir())) == 2
    assert "holds inflated debug sections" in perfreel("cache").stderr
    perfreel("cache", "clear")
    assert list(sections.iterdir()) == []


def test_kallsyms_is_kept_for_the_running_kernel_alone(sections):
    need_root()
    perfreel("record", "-N", "-o", "own.data", "-e", "cpu-clock", "true")
    (kernel_id,) = (line.split()[0] for line in perfreel("buildid-list", "-i", "own.data")
                    .stdout.splitlines() if line.endswith("[kernel.kallsyms]"))
    rows = (line.split() for line in Path("/proc/kallsyms").read_text().splitlines())
    at = {row[2]: int(row[0], 16) for row in rows}

    def leaf(build_id):
        recording = Recording()
        recording.map_kernel(build_id, at["_text"] + 0x200000)
        recording.sample(at["vfs_read"] + 0x200001)
        return leaves(recording.save())

    assert leaf(kernel_id) == ["vfs_read"]
    [entry] = sections.iterdir()
    entry.write_text(entry.read_text().replace(" vfs_read\n", " was_kept\n"))
    assert leaf(kernel_id) == ["was_kept"]
    entry.rename(entry.with_stem("77" * 20))
    assert leaf("77" * 20) == ["[unknown]"]


def test_a_cache_that_cannot_be_written_does_no_harm(sections):
    path = build("inner_a")
    assert names(path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
                 ) == ["inner_a", "outer"]
    assert not sections.exists()
    sections.parent.mkdir(parents=True)
    sections.touch()
    assert names(path) == ["inner_a", "outer"]
