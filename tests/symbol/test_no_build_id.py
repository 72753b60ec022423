"""Binaries with no build-id: kept like any other, and never mistaken for another file."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from elf import build_id
from folded import heaviest
from recording import perf_record, record, running, series, wait_until
from support import need, need_recording, need_root, peer, perfreel, run, workload

NO_ID = "-Wl,--build-id=none"
SAMPLING = ["-e", "cpu-clock:u", "-F", 2000]


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    need_recording()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def install(function):
    """The builds differ in nothing but this name."""
    Path("dir").mkdir(exist_ok=True)
    Path("dir/app").unlink(missing_ok=True)
    shutil.copy(workload("spin", NO_ID, f"-DHOT={function}"), "dir/app")
    os.utime("dir/app", (1000, 1000))


@contextlib.contextmanager
def container():
    """Runs dir/app in a mount namespace, while this one has another program at that path."""
    need_root()
    install("on_the_host")
    inside = workload("spin", NO_ID, "-DHOT=in_the_tent")
    script = f"mount -t tmpfs none dir && cp {inside} dir/app && exec dir/app 100000"
    with running("unshare", "-m", "sh", "-c", script) as process:
        wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "app\n")
        yield process.pid


@pytest.mark.parametrize("mode", ["dwarf", "live"])
def test_a_containers_binary_outlives_the_container(mode):
    with container() as pid:
        record(*SAMPLING, "--call-graph", mode, "-p", pid, "--", "sleep", 0.3)
    assert heaviest()[-3:] == ("main", "mid", "in_the_tent")
    assert "dir/app" in perfreel("cache").stdout


@pytest.mark.parametrize("flag", ["-N", "-B"])
def test_without_a_copy_the_hosts_file_is_not_used(flag):
    with container() as pid:
        record(*SAMPLING, flag, "-p", pid, "--", "sleep", 0.3)
        assert heaviest("perf.data", "--symfs", f"/proc/{pid}/root") == ("in_the_tent",)
    assert heaviest() == ("[app]",)
    assert "dir/app is missing" in perfreel("report").stderr


def test_nor_is_it_used_for_a_recording_of_perfs():
    with container() as pid:
        perf_record("perf.data", *SAMPLING, "-p", pid, "--", "sleep", 0.3)
    assert heaviest() == ("[app]",)
    assert "not the file that was mapped" in perfreel("report").stderr


def test_every_rotated_file_survives_a_rebuild():
    install("original")
    record(*SAMPLING, "--switch-output=1s", "--", workload("cpu_limit"), 2, "dir/app", 100000,
           status=None)
    install("rebuilt_")
    assert len(series()) > 1 and heaviest(series()[0]) == heaviest(series()[1]) == ("original",)


@pytest.mark.parametrize("perf", ["perf", "perf-new"])
def test_stock_perf_still_finds_the_binary(perf):
    install("original")
    record(*SAMPLING, "dir/app", 30)
    perfreel("inject", "-b", "-i", "perf.data", "-o", "injected.data")
    for path in ("perf.data", "injected.data"):
        assert "original" in run(peer(perf), "script", "-i", path, "-F", "ip,sym").stdout
        assert "dir/app" not in perfreel("buildid-list", "-i", path).stdout


def test_a_portable_recording_keeps_the_names():
    install("original")
    record(*SAMPLING, "-B", "dir/app", 30)
    perfreel("inject", "--symbols", "-i", "perf.data", "-o", "portable.data")
    install("rebuilt_")
    assert heaviest("portable.data") == ("original",)


def test_a_debug_link_is_followed():
    install("original")
    run("objcopy", "--only-keep-debug", "dir/app", "dir/app.debug")
    run("objcopy", "-S", "--add-gnu-debuglink=dir/app.debug", "dir/app")
    record(*SAMPLING, "dir/app", 30)
    assert heaviest() == ("original",)


def test_a_go_binary_is_kept(monkeypatch):
    need(shutil.which("go"), "go is not installed")
    monkeypatch.setenv("GOCACHE", str(workload("spin").parents[1] / "go-cache"))
    Path("app.go").write_text("package main\nvar n int\n"
                              "func main() { for i := 0; i < 2e8; i++ { n += i } }")
    run("go", "build", "-o", "app", "app.go")
    if build_id("app"):
        run("objcopy", "-R", ".note.gnu.build-id", "app")
    record(*SAMPLING, "./app")
    Path("app").unlink()
    assert heaviest() == ("main.main",)
