"""Measures perfreel beside a peer, in one run, and makes the inputs that benchmarks share."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
PERFREEL = Path(os.environ.get("PERFREEL_BUILD", ROOT / "build")).resolve() / "perfreel"
PEERS = Path(os.environ.get("PERFREEL_PEERS", Path.home() / ".cache/perfreel-peers")) / "bin"
PERF_NEW = PEERS / "perf-new"
# Inputs take minutes to record and gigabytes of disk, so they are kept between runs.
DATA = Path(os.environ.get("PERFREEL_BENCH_DATA", ROOT / "build/bench"))
ROUNDS = int(os.environ.get("PERFREEL_BENCH_ROUNDS", "3"))
MAX_ROUNDS, SECONDS_FOR_MORE_ROUNDS = 11, 30
MIB = 1 << 20
RELEASE_0_1 = "3d0be7a"

Command = Sequence[Union[str, Path]]


class Median(float):
    """A median that remembers its turns, so that a ratio can be given with its range."""

    turns: Sequence[float]

    def __new__(cls, values: Iterable[float]) -> "Median":
        turns = list(values)
        self = super().__new__(cls, statistics.median(turns))
        self.turns = turns
        return self


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: float
    stderr: str


@dataclass(frozen=True)
class Row:
    """One line of the table. `met` is None for a figure that has no target."""

    measure: str
    ours: str
    peer: str
    result: str
    target: str = ""
    met: Optional[bool] = None


def measure(command: Command, timeout: int = 900, statuses: Sequence[int] = (0,)) -> Cost:
    """Runs a command once in DATA, with its stdout discarded."""
    DATA.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile() as stderr, tempfile.NamedTemporaryFile("r") as peak:
        # A child inherits its parent's peak RSS, so a small parent has to measure it.
        wrapper = ["/usr/bin/time", "-q", "-f%M", "-o", peak.name, "timeout", str(timeout)]
        start = time.perf_counter()
        child = subprocess.Popen(
            [*wrapper, *command],
            cwd=DATA,
            env={**os.environ, "DEBUGINFOD_URLS": "", "PAGER": "cat"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        stderr.seek(0)
        messages = stderr.read().decode(errors="replace")
        if child.returncode not in statuses:
            raise RuntimeError(f"{command} gave {child.returncode}: {messages}")
        return Cost(seconds, usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024, messages)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        Median(cost.seconds for cost in costs),
        Median(cost.cpu_seconds for cost in costs),
        Median(cost.peak_bytes for cost in costs),
        costs[-1].stderr,
    )


def median_of_rounds(one_round: Callable[[], Sequence[Cost]],
                     min_rounds: int = ROUNDS) -> list[Cost]:
    """Returns each side's median cost. The first round only warms up. Short rounds are the
    noisiest, so more of them are run."""
    one_round()
    rounds: list[Sequence[Cost]] = []
    deadline = time.monotonic() + SECONDS_FOR_MORE_ROUNDS
    while len(rounds) < min_rounds or (len(rounds) < MAX_ROUNDS and time.monotonic() < deadline):
        rounds.append(one_round())
    return [median(costs) for costs in zip(*rounds)]


def side_by_side(*commands: Command) -> list[Cost]:
    """Alternates the commands, so that noise affects them all equally."""
    return median_of_rounds(lambda: [measure(command) for command in commands])


def spread(above: float, below: float, form: str) -> str:
    """The least and the greatest ratio of one turn, or nothing for a single measurement."""
    if not isinstance(above, Median) or not isinstance(below, Median):
        return ""
    ratios = [a / b for a, b in zip(above.turns, below.turns) if b > 0]
    return f" ({min(ratios):{form}} to {max(ratios):{form}})"


def faster(name: str, ours: Cost, peer: Cost, times: float) -> Row:
    ratio = peer.seconds / ours.seconds
    return Row(name, in_seconds(ours.seconds), in_seconds(peer.seconds),
               f"{ratio:.1f}x faster{spread(peer.seconds, ours.seconds, '.1f')}",
               f"at least {times:g}x", ratio >= times)


def within(name: str, ours: float, peer: float, max_ratio: float,
           show: Callable[[float], str]) -> Row:
    ratio = ours / peer
    return Row(name, show(ours), show(peer), f"{ratio:.0%}{spread(ours, peer, '.0%')}",
               f"at most {max_ratio:.0%}", ratio <= max_ratio)


def in_seconds(seconds: float) -> str:
    return f"{seconds:.3f} s"


def in_mib(size: float) -> str:
    return f"{size / MIB:.1f} MiB"


def cached_directory(name: str, fill: Callable[[Path], None]) -> Path:
    """Fills DATA/name once. It gets that name only when complete, so an interrupt is harmless."""
    directory, staged = DATA / name, DATA / f"{name}.new"
    if not directory.exists():
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir(parents=True)
        fill(staged)
        staged.rename(directory)
    return directory


def release_0_1() -> Path:
    def build(directory: Path) -> None:
        measure(["git", "-C", ROOT, "archive", "-o", directory / "source.tar", RELEASE_0_1])
        measure(["tar", "-xf", directory / "source.tar", "-C", directory])
        measure(["meson", "setup", directory / "build", directory])
        measure(["ninja", "-C", directory / "build", "perfreel"])

    return cached_directory("release-0.1", build) / "build/perfreel"


def workload(name: str, *flags: str) -> Path:
    program = DATA / "".join((name, *flags))
    if not program.exists():
        measure(["gcc", "-O2", "-g", "-fno-omit-frame-pointer", "-pthread", *flags,
                 ROOT / f"tests/workloads/{name}.c", "-o", program])
    return program


def sched_pipe(loops: int) -> list[str]:
    """Two processes that wake each other. perf-new would find its own `perf` on the path."""
    return ["taskset", "-c", "0", str(shutil.which("perf")), "bench", "sched", "pipe", "-l",
            str(loops)]


def stacks_for(seconds: str) -> Command:
    return ["--", "timeout", seconds, workload("stacks"), "2", "99999999"]


def sched_flags(loops: int) -> Command:
    names = "switch waking wakeup_new migrate_task process_fork stat_runtime".split()
    return ["--sample-cpu", "-m", "4096", *(f"-esched:sched_{name}" for name in names), "--",
            *sched_pipe(loops)]


def recording(name: str, recorder: Union[str, Path] = PERF_NEW) -> Path:
    """One of the inputs below, as a stock perf records it."""
    path = DATA / f"{name}.{Path(recorder).name}.data"
    if path.exists():
        return path
    flags: dict[str, Command] = {
        "fp": ["-g", "-F", "20000", *stacks_for("30")],
        "fp-tenth": ["-g", "-F", "20000", *stacks_for("3")],
        "fp-tiny": ["-g", "-F", "20000", *stacks_for("0.03")],
        "second": ["-g", *stacks_for("1")],
        "maze": ["-g", "-F", "20000", "--", workload("maze"), "25"],
        "dwarf": ["--call-graph", "dwarf", "-F", "10000", "-m", "4096", "--", "g++", "-O2", "-c",
                  ROOT / "tests/workloads/compile-me.cpp", "-o", "/dev/null"],
        "sched": sched_flags(200_000),
        "sched-tenfold": sched_flags(2_000_000),
        "trace": ["-e", "raw_syscalls:sys_enter", "-e", "raw_syscalls:sys_exit", "-m", "4096", "--",
                  "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=500000"],
    }
    staged = path.with_suffix(".new")
    measure([recorder, "record", "-o", staged, *flags[name]], statuses=(0, 124))
    return staged.rename(path)
