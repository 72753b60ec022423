"""`stat`, `top`, the browser and `annotate` beside the newest perf."""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import termios
import time
from pathlib import Path
from typing import Iterator

from harness import (DATA, PERF_NEW, PERFREEL, ROUNDS, Command, Cost, Row, faster, in_mib,
                     in_seconds, median_of_rounds, recording, side_by_side, within, workload)

TOP_SECONDS = 10
QUIET_SECONDS = 0.5
DOWN, END, ESCAPE = "\x1bOB", "\x1bOF", "\x1b"
# Each is typed in turn. A prompt's text is typed before the key that is timed.
KEYS = ["\r", DOWN, "\r", "c", "c", "C", "e", "C", END, "\r", "C", "g", DOWN, DOWN, DOWN, DOWN,
        "\r", DOWN, "\r", "c", "c", ESCAPE, "g", "/f\r", ESCAPE, DOWN, "x", "g", "g", ESCAPE, "d",
        "d", "t", "t", "odso\r", "\r", "opid,sym\r", "\r", "a", "q", "k", "k"]


class Terminal:
    """A program on a pseudo-terminal of 120 by 40."""

    def __init__(self, command: Command) -> None:
        self.started = time.perf_counter()
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
            os.chdir(DATA)
            os.execve(command[0], tuple(command),
                      {**os.environ, "TERM": "xterm", "DEBUGINFOD_URLS": ""})

    def read(self, timeout: float) -> bytes:
        return os.read(self.fd, 1 << 16) if select.select([self.fd], [], [], timeout)[0] else b""

    def wait_for(self, text: bytes) -> float:
        """The time from the start until the text is on the screen."""
        seen = b""
        while text not in seen:
            more = self.read(900)
            if not more:
                raise RuntimeError(f"{text!r} did not appear")
            seen = seen[-len(text):] + more
        return time.perf_counter() - self.started

    def press(self, keys: str) -> float:
        """The time from the key to the last output that it causes."""
        start = end = time.perf_counter()
        os.write(self.fd, keys.encode())
        while self.read(QUIET_SECONDS):
            end = time.perf_counter()
        return end - start

    def end(self, seconds: float) -> Cost:
        """The cost so far. What a program does at exit is not counted."""
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        cpu = sum(int(path.read_text().split()[0]) for path in threads) / 1e9
        status = Path(f"/proc/{self.pid}/status").read_text()
        peak = int(status.split("VmHWM:")[1].split()[0]) * 1024
        os.kill(self.pid, 9)
        os.waitpid(self.pid, 0)
        os.close(self.fd)
        return Cost(seconds, cpu, peak, "")


def watch(program: Path, pid: int) -> Cost:
    terminal = Terminal([program, "top", "-g", "-p", str(pid)])
    terminal.wait_for(b"leaf")
    while time.perf_counter() < terminal.started + TOP_SECONDS:
        terminal.read(0.1)
    return terminal.end(TOP_SECONDS)


def top_rows() -> Iterator[Row]:
    with subprocess.Popen([workload("stacks"), "2", "99999999"]) as load:
        try:
            ours, perf = median_of_rounds(
                lambda: [watch(program, load.pid) for program in (PERFREEL, PERF_NEW)])
        finally:
            load.kill()
    name = f"`top -g -p` on `stacks` for {TOP_SECONDS} s"
    yield within(f"{name}: CPU", ours.cpu_seconds, perf.cpu_seconds, 1 / 8, in_seconds)
    yield within(f"{name}: peak memory", ours.peak_bytes, perf.peak_bytes, 1 / 3, in_mib)


def first_screen(program: Path) -> Cost:
    terminal = Terminal([program, "report", "--no-inline", "-i", recording("fp")])
    return terminal.end(terminal.wait_for(b"start_thread"))


def time_keys() -> list[float]:
    terminal = Terminal([PERFREEL, "report", "-i", recording("maze")])
    terminal.wait_for(b"q quit")
    times = []
    for keys in KEYS:
        typed, key = (keys[:-1], "\r") if keys.endswith("\r") else ("", keys)
        terminal.press(typed)
        times.append(terminal.press(key))
    terminal.end(0)
    return times


def key_row() -> Row:
    medians = [statistics.median(turns) for turns in zip(*(time_keys() for _ in range(ROUNDS)))]
    if os.environ.get("PERFREEL_BENCH_VERBOSE"):
        print([(key, round(seconds * 1000)) for key, seconds in zip(KEYS, medians)])
    return Row(f"the slowest of {len(KEYS)} keys on maze", in_seconds(max(medians)), "", "",
               "under 0.1 s", 0 < max(medians) < 0.1)


def rows() -> Iterator[Row]:
    # perf 7 fails on its default events where the machine has no counters.
    stat = ["stat", "-e", "task-clock,context-switches,cpu-migrations,page-faults,cycles,"
            "instructions,branches,branch-misses", "true"]
    ours, perf = side_by_side([PERFREEL, *stat], [PERF_NEW, *stat])
    yield faster("`stat true`", ours, perf, 2)
    annotate: Command = ["annotate", "--stdio", "-s", "leaf", "-i", recording("fp")]
    ours, perf = side_by_side([PERFREEL, *annotate], [PERF_NEW, *annotate])
    yield faster("`annotate --stdio -s leaf` on fp", ours, perf, 3)
    yield from top_rows()
    yield key_row()
    ours, perf = median_of_rounds(lambda: [first_screen(PERFREEL), first_screen(PERF_NEW)])
    yield faster("the browser's first screen on fp", ours, perf, 40)
