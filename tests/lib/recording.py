"""Makes real recordings, and counts what stock perf finds in them."""

import collections
import contextlib
import json
import os
import re
import select
import subprocess
import time
from pathlib import Path

from support import PERFREEL, SANITIZER_EXIT, need, need_root, peer, perfreel, run, workload

GETPPID = "syscalls:sys_enter_getppid"
PERFS = ("perf", "perf-new")


def record(*arguments, **options):
    return perfreel("record", "-o", "perf.data", *arguments, **options)


def storm(calls, threads=2):
    """The last arguments of a record command that makes exactly threads * calls events."""
    need_root()
    return ["-e", GETPPID, "--", workload("storm"), threads, calls]


def info(path="perf.data"):
    return json.loads(perfreel("info", "--json", "-i", path).stdout)


def perf_lines(path="perf.data", fields="comm", *flags, perf="perf", piped=False, status=0):
    """What `perf script` prints, line by line, from a path or through a real pipe."""
    command = [peer(perf), "script", "-f", "-F", fields, *flags, "-i"]
    if piped:
        result = run(*command, "-", input=Path(path).read_bytes(), text=False, status=status)
        text = result.stdout.decode(errors="replace")
    else:
        text = run(*command, path, status=status).stdout
    return [line.strip() for line in text.splitlines() if line.strip()]


def perf_counts(*arguments, **options):
    return collections.Counter(perf_lines(*arguments, **options))


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def wait_for_samples(count, path="perf.data"):
    """The recorder gives the file its name after the command starts, so it may not exist yet."""
    wait_until(lambda: os.path.exists(path) and info(path)["samples"] == count)


def anonymous_memory(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+) kB", status)[1]) << 10


@contextlib.contextmanager
def running(*command, **options):
    """A process that is killed at the end of the block, if it is still there."""
    options.setdefault("stdin", subprocess.PIPE)
    options.setdefault("stdout", subprocess.PIPE)
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Puppet:
    """The program that makes events on demand, behind a process's stdin and stdout."""

    def __init__(self, process):
        self.process = process

    def call(self, count):
        self.process.stdin.write(b"%d\n" % count)
        self.process.stdin.flush()
        assert self.process.stdout.readline() == b"done\n"


class Recorder:
    def __init__(self, process, log):
        self.process = process
        self.log = log

    @property
    def messages(self):
        return self.log.read_text(errors="replace")

    def finish(self, signal=None, status=0):
        """Sends the signal, or else closes the command's stdin. Returns the recorder's stderr."""
        if signal:
            self.process.send_signal(signal)
        else:
            self.process.stdin.close()
        result = self.process.wait(60)
        assert result != SANITIZER_EXIT and result == status, self.messages
        return self.messages


@contextlib.contextmanager
def recorder(*arguments, output="perf.data", **options):
    log = Path(f"recorder-{time.monotonic_ns()}.log").resolve()
    with log.open("w") as stderr:
        with running(PERFREEL, "record", "-o", output, *arguments, stderr=stderr, **options) as it:
            yield Recorder(it, log)


@contextlib.contextmanager
def recorded_puppet(*flags, **options):
    need_root()
    with recorder("-e", GETPPID, *flags, "--", workload("puppet"), **options) as it:
        puppet = Puppet(it.process)
        puppet.call(0)
        yield it, puppet


@contextlib.contextmanager
def tmpfs(path, size):
    """A small disk, to fill."""
    need_root()
    path.mkdir()
    mounted = run("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", path, status=None)
    need(mounted.returncode == 0, "cannot mount a tmpfs")
    try:
        yield path
    finally:
        run("umount", path)


def with_fault(fault):
    """An environment that injects this fault into perfreel; see tests/workloads/faults.c."""
    Path("fault.log").unlink(missing_ok=True)
    library = workload("faults", "-shared", "-fPIC")
    return {**os.environ, "LD_PRELOAD": str(library), "FAULT": fault, "FAULT_LOG": "fault.log"}


def perf_record(output, *arguments):
    """Records with perf 6.1, which takes a second longer to exit without these flags."""
    run(peer("perf"), "record", "--no-bpf-event", "-N", "-o", output, *arguments)


def series():
    """The finished files of a rotation or a flight recorder, oldest first."""
    return sorted(name for name in os.listdir() if re.fullmatch(r"perf\.data\.\d{16}", name))


@contextlib.contextmanager
def channel():
    """Yields a control channel's flag, and a function that sends a command and awaits its ack."""
    os.mkfifo("control")
    os.mkfifo("ack")
    with open("control", "r+b", 0) as control, open("ack", "r+b", 0) as ack:
        def command(text):
            control.write(text.encode() + b"\n")
            assert select.select([ack], [], [], 30)[0] and ack.read(5) == b"ack\n\0"

        yield "--control=fifo:control,ack", command
