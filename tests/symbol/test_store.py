"""The store of recorded binaries, and portable recordings: symbols that outlive their files."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from elf import build_id
from perfdata import Recording
from script_output import frames_in, leaves, stacks
from support import PERFREEL, need_recording, need_root, peer, perfreel, run, workload

RECORD = ["record", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "3000", "-m", "256"]
DWARF = ["--call-graph", "dwarf"]


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    need_recording()
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(workload("spin", "-fomit-frame-pointer"), "spin")
    return tmp_path / ".cache/perfreel/v1"


def hot_stacks(path="perf.data"):
    return [stack for stack in stacks(path) if stack[-3:] == ["main", "mid", "hot_original"]]


def kept():
    """The store's origins, the most recently used first."""
    return [line.split(maxsplit=5)[5] for line in perfreel("cache").stdout.splitlines()]


@pytest.mark.threaded
@pytest.mark.parametrize("change", ["deleted", "rebuilt"])
def test_symbols_and_unwinding_outlive_the_binary(change):
    perfreel(*RECORD, *DWARF, "./spin", 30)
    os.remove("spin")
    if change == "rebuilt":
        shutil.copy(workload("spin", "-DHOT=other"), "spin")
    assert len(hot_stacks()) >= 10


@pytest.mark.threaded
@pytest.mark.parametrize("call_graph", ["dwarf", "live"])
def test_symbols_outlive_a_mount_and_do_not_keep_it_busy(call_graph):
    need_root()
    os.mkdir("inner")
    perfreel(*RECORD, "--call-graph", call_graph, "unshare", "-m", "sh", "-c",
             "mount -t tmpfs none inner && mv spin inner && inner/spin 150 && "
             "timeout 30 sh -c 'until umount inner; do sleep .1; done'")
    assert not os.listdir("inner") and len(hot_stacks()) >= 10


def test_the_store_can_be_turned_off(store):
    perfreel(*RECORD, "-N", "./spin", 1)
    assert not store.exists() and kept() == []


def test_an_unstripped_binary_replaces_its_stripped_copy():
    run("strip", "spin", "-o", "stripped")
    for program in ("./stripped", "./spin", "./stripped"):
        perfreel(*RECORD, *DWARF, program, 30)
    os.remove("spin")
    assert len(hot_stacks()) >= 10


def test_kernel_symbols_survive_a_reboot():
    need_root()
    perfreel("record", "-o", "perf.data", "-e", "cpu-clock", "true")
    (kernel_id,) = (line.split()[0] for line in perfreel("cache").stdout.splitlines()
                    if line.endswith("[kernel.kallsyms]"))
    rows = (line.split() for line in Path("/proc/kallsyms").read_text().splitlines())
    at = {row[2]: int(row[0], 16) for row in rows}
    # With another build-id, this kernel's symbols can come only from the store.
    for entry in Path(".cache/perfreel/v1").glob(f"{kernel_id}.*"):
        entry.rename(entry.with_stem("77" * 20))
    recording = Recording()
    recording.map_kernel("77" * 20, at["_text"] + 0x200000)
    recording.sample(at["vfs_read"] + 0x200001)
    assert leaves(recording.save()) == ["vfs_read"]


def test_the_least_recently_used_entries_are_evicted_first(store, monkeypatch):
    perfreel(*RECORD, "./spin", 30)
    assert str(Path("spin").resolve()) in kept() and "[vdso]" in kept()
    spin = store / f"{build_id('spin')}.elf"
    os.utime(spin, (1000, 1000))
    os.remove("spin")
    stacks("perf.data", "--dsos", "spin")
    # A stray sample in a library would have marked that entry as used, too.
    for entry in set(store.iterdir()) - {spin}:
        os.utime(entry, (2000, 2000))
    perfreel("cache", "prune", "--max-size", spin.stat().st_size)
    assert kept() == [str(Path("spin").resolve())]

    monkeypatch.setenv("PERFREEL_CACHE_SIZE", "100K")
    assert "larger than" in perfreel(*RECORD, workload("spin"), 1).stderr
    assert 0 < sum(entry.stat().st_size for entry in store.glob("*.elf")) <= 100 << 10
    perfreel("cache", "clear")
    assert not list(store.iterdir())


def test_recorders_share_the_store(store):
    recorders = [subprocess.Popen([PERFREEL, *RECORD, "-o", f"{number}.data", "./spin", "5"],
                                  stderr=subprocess.PIPE, text=True) for number in range(4)]
    assert not any("cannot keep" in recorder.communicate()[1] for recorder in recorders)
    assert (store / f"{build_id('spin')}.elf").read_bytes() == Path("spin").read_bytes()
    assert {entry.suffix for entry in store.iterdir()} == {".elf", ".origin"}
    assert {entry.stat().st_mode & 0o077 for entry in [store, *store.iterdir()]} == {0}


@pytest.mark.parametrize("kind", ["directory", "link"])
def test_a_store_that_another_user_owns_is_not_used(store, kind):
    need_root()
    Path("elsewhere").mkdir()
    store.parent.parent.mkdir()
    if kind == "link":
        store.parent.symlink_to(Path("elsewhere").resolve())
    else:
        store.parent.mkdir()
    os.lchown(store.parent, 65534, 65534)
    assert "another user" in perfreel(*RECORD, "./spin", 1).stderr
    assert not list(store.parent.iterdir())


@pytest.mark.parametrize("words", [["purge"], ["list", "--max-size=1M"], ["list", "clear"]])
def test_cache_refuses_wrong_usage(words):
    perfreel("cache", *words, status=2)


VIEWS = [["script", "-F", "+srcline"], ["script", "--no-inline"], ["report", "--sort", "dso,sym"],
         ["report", "--no-children", "--sort", "srcline"]]


@pytest.mark.threaded
@pytest.mark.parametrize("call_graph", ["dwarf,1024", "fp"])
def test_a_portable_recording_reads_the_same_with_no_binaries(call_graph):
    programs = [shutil.copy(workload(name), ".") for name in ("inlines", "sighandler")]
    event = "cpu-clock" if os.geteuid() == 0 else "cpu-clock:u"
    perfreel(*RECORD, "-N", "-e", event, "--call-graph", call_graph, "sh", "-c",
             '"$0" .15 ./inlines; "$0" .1 ./sighandler; true', workload("cpu_limit"))
    perfreel("inject", "--symbols", "-i", "perf.data", "-o", "portable.data")
    before = [perfreel(*view, "-i", "perf.data").stdout for view in VIEWS]
    assert "app::Eng<unsigned long>::mix" in before[0] and "inlines.cpp:" in before[0]

    for program in programs:
        os.remove(program)
    os.mkdir("empty")
    Path("kallsyms").write_text("")
    bare = ["--symfs", "empty", "--kallsyms", "kallsyms"]
    again = perfreel("inject", "--jit", "-z", *bare, input=Path("portable.data").read_bytes(),
                     text=False)
    Path("again.data").write_bytes(again.stdout)
    for path in ("portable.data", "again.data"):
        after = [perfreel(*view, "-i", path, *bare) for view in VIEWS]
        assert [result.stdout for result in after] == before
        assert not any("missing" in result.stderr for result in after)


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["perf", "perf-new"])
def test_stock_perf_reads_a_portable_recording(name):
    perfreel(*RECORD, *DWARF, "./spin", 30)
    perfreel("inject", "--symbols", "-i", "perf.data", "-o", "portable.data")
    text = run(peer(name), "script", "-i", "portable.data", "-F", "ip,sym,dso",
               "--no-inline").stdout
    theirs = [[frame.name for frame in stack[-3:]] for stack in frames_in(text)]
    assert len(theirs) == len(stacks("perf.data"))
    assert theirs.count(["main", "mid", "hot_original"]) == len(hot_stacks()) >= 10
    assert Path("portable.data").stat().st_size < Path("perf.data").stat().st_size / 10


@pytest.mark.threaded
def test_corrupt_embedded_symbols_are_reported_and_never_misread():
    perfreel(*RECORD, *DWARF, "-N", "./spin", 30)
    perfreel("inject", "--symbols", "-i", "perf.data", "-o", "portable.data")
    os.remove("spin")
    whole = Path("portable.data").read_bytes()
    page = whole.index(b"PERFREEL\x08\0\0\0\x01\0\0\0") + 16
    Path("portable.data").write_bytes(whole[:page + 1] + b"\x7f" + whole[page + 2:])
    result = perfreel("script", "-i", "portable.data", status=1)
    assert "embedded symbol table is corrupt" in result.stderr and "[unknown]" in result.stdout
