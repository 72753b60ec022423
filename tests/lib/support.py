"""Running perfreel, its peers and the workloads from tests."""

import contextlib
import ctypes
import functools
import hashlib
import os
import platform
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PERFREEL_BUILD", ROOT / "build")).resolve()
PERFREEL = BUILD / "perfreel"
PEERS = Path(os.environ.get("PERFREEL_PEERS", Path.home() / ".cache/perfreel-peers")) / "bin"
WORKLOADS = ROOT / "tests/workloads"
SANITIZER_EXIT = 99


def run(*command, status=0, timeout=120, text=True, **options):
    """Runs a command to its end, and checks its exit status unless `status` is None."""
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    if text:
        options.update(encoding="utf-8", errors="surrogateescape")
    words = [str(word) for word in command]
    result = subprocess.run(words, timeout=timeout, **options)
    assert result.returncode != SANITIZER_EXIT, f"{words}: {result.stderr}"
    if status is not None:
        assert result.returncode == status, f"{words} gave {result.returncode}: {result.stderr}"
    return result


def perfreel(*arguments, **options):
    return run(PERFREEL, *arguments, **options)


def need(condition, reason):
    """Skips the test where this machine lacks something. In CI a skip is a failure."""
    if not condition:
        pytest.skip(reason)


def peer(name):
    """The path of another program: perf, perf-new, samply, clang..."""
    path = shutil.which(name, path=f"{PEERS}:{os.environ['PATH']}")
    need(path, f"{name} is not installed; see tools/install-packages and tools/install-peers")
    return path


@functools.cache
def may_record(kernel_mode):
    """Asks the kernel, since a container can refuse what the sysctl and the uid allow."""
    software, dummy, exclude_kernel_and_hv = 1, 9, 0b1100000
    flags = 0 if kernel_mode else exclude_kernel_and_hv
    attr = struct.pack("IIQ24xQ80x", software, 128, dummy, flags)
    perf_event_open = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    fd = ctypes.CDLL(None).syscall(perf_event_open, attr, 0, -1, -1, ctypes.c_long(0))
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def as_perf_records(made):
    """The sample counts to accept from perf, since 6.1 occasionally writes a sample twice."""
    return range(made, made + made // 100 + 1)


def need_root():
    need(os.geteuid() == 0 and may_record(kernel_mode=True), "needs root, with perf events allowed")


def need_recording():
    need(may_record(kernel_mode=False), "the kernel forbids recording; see docs/recording.md")


@functools.cache
def workload(name, *flags, compiler=None):
    """Builds tests/workloads/NAME.c or NAME.cpp once, and returns the program's path."""
    (source,) = WORKLOADS.glob(f"{name}.c*")
    compiler = peer(compiler or ("g++" if source.suffix == ".cpp" else "gcc"))
    options = ["-O2", "-g", "-fno-omit-frame-pointer", "-pthread", *flags]
    recipe = hashlib.sha1(repr((compiler, options, source.read_bytes())).encode()).hexdigest()
    program = ROOT / "build/workloads" / recipe[:12] / name
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        staged = program.with_suffix(f".{os.getpid()}")
        run(compiler, source, "-o", staged, *options)
        # Unlike a rename, this never replaces a program that another worker is recording.
        with contextlib.suppress(FileExistsError):
            os.link(staged, program)
        staged.unlink()
    return program
