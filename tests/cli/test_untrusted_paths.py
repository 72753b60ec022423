"""Root neither follows nor waits on a link or a FIFO that another user left under a known name."""

import os
from pathlib import Path

import pytest

from elf import addresses
from jitdump import CODE, PID
from perfdata import Recording
from script_output import leaves
from support import need_root, peer, perfreel, workload

NOBODY = 65534
KINDS = ["link", "fifo", "link to fifo"]
SPIN = "for (let i = 0; i < 3e8; i++);"


@pytest.fixture(autouse=True)
def as_root():
    need_root()


def plant(path, kind, secret=b"secret"):
    """Puts a link or FIFO of another user at the path. Returns the link's target."""
    target = Path("target").resolve()
    Path(path).parent.mkdir(exist_ok=True)
    os.mkfifo(target) if kind == "link to fifo" else target.write_bytes(secret)
    os.mkfifo(path) if kind == "fifo" else os.symlink(target, path)
    os.lchown(path, NOBODY, NOBODY)
    return target


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("path", [f"tmp/perf-{PID}.map", f"tmp/jit-{PID}.dump"])
def test_in_place_of_a_jit_file(path, kind):
    header = b"DTiJ\1\0\0\0\x28" + bytes(31)
    load = bytes(4) + b"\x3f" + bytes(27) + CODE.to_bytes(8, "little") + b"\x10" + bytes(15)
    secret = header + load + b"secret\0" if "dump" in path else f"{CODE:x} 10 secret\n".encode()
    recording = Recording(monotonic=True, pid=PID)
    recording.mmap2("//anon", CODE, 4096)
    recording.mmap2(f"/tmp/jit-{PID}.dump", 4096, 4096)
    recording.sample(CODE)
    plant(path, kind, secret)
    assert leaves(recording.save(), "--symfs", ".", timeout=20) == ["[unknown]"]

    os.remove(path)
    Path(path).write_bytes(secret)
    assert leaves(recording.save(), "--symfs", ".") == ["secret"]


@pytest.mark.parametrize("kind", KINDS)
def test_in_place_of_a_mapped_binary(kind):
    """Libraries are often reached by links, so it is the build-id that guards against one."""
    program, recording = workload("spin"), Recording()
    recording.map_program(program, CODE, path=Path("spin").resolve())
    recording.sample(CODE + addresses(program)["mid"])
    plant("spin", kind, workload("spin", "-DHOT=other").read_bytes())
    assert leaves(recording.save(), timeout=20, env={**os.environ, "HOME": os.getcwd()}) == [
        "[unknown]"]


@pytest.mark.parametrize("trap", ["echo secret >/tmp/secret && ln -s secret", "mkfifo"])
def test_in_place_of_a_containers_map_while_recording(trap, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    perfreel("record", "-o", "perf.data", "-e", "cpu-clock:u", "unshare", "--pid", "--fork",
             "--mount", "sh", "-c",
             f'mount -t tmpfs none /tmp && {trap} /tmp/perf-1.map && exec "$0" -e "{SPIN}"',
             peer("node"), timeout=60)
    assert "/tmp/perf-" in perfreel("buildid-list").stdout
    assert "perf-1.map" not in perfreel("cache").stdout


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("command", [
    ["record", "-N", "-e", "cpu-clock:u", "-o", "out.json", "true"],
    ["inject", "-i", "made.data", "-o", "out.json"],
    ["repair", "-i", "made.data", "-o", "out.json"],
    ["convert", "-i", "made.data", "-o", "out.json"],
], ids=lambda command: command[0])
def test_in_place_of_an_output(command, kind):
    recording = Recording()
    recording.sample(CODE)
    recording.save("made.data")
    target = plant("out.json", kind)
    result = perfreel(*command, status=None, timeout=20)
    if kind == "link":
        assert target.read_bytes() == b"secret"
        assert result.returncode or not Path("out.json").is_symlink()
    else:
        assert result.returncode and "another user's" in result.stderr


@pytest.mark.parametrize("command", ["info", "buildid-list", "report --header-only", "inject -o x"])
def test_a_url_that_is_taken_for_a_file_is_not_repeated(command):
    result = perfreel(*command.split(), "-i", "clickhouse://me:secret@127.0.0.1:1/db", status=1)
    assert "a 'clickhouse' URL" in result.stderr and "secret" not in result.stderr
