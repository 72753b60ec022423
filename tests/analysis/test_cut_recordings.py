"""Cutting a recording into files, anywhere and in any way, changes no view's totals."""

import copy
import os
import random
import re
import resource
from collections import namedtuple
from dataclasses import dataclass

import pytest

from made_library import Library
from perf_abi import CONTEXT_SWITCHES, CPU_CLOCK, CYCLES, PAGE_FAULTS, Record
from perfdata import SECOND, Recording
from views import COMMANDS, Sampled, check_views, run_view

EVENTS = {"cpu-clock": CPU_CLOCK, "cycles": CYCLES, "page-faults": PAGE_FAULTS,
          "off-cpu": CONTEXT_SWITCHES}
GROUP = ["cycles", "page-faults"]
# JSON and CTF would also show the off-cpu samples that a later file restates.
ON_CPU = ["--event", "cpu-clock,cycles,page-faults"]
BASES = [0x100000, 0x200000]
MICROSECOND = 1000

Wait = namedtuple("Wait", "start end stack comm tid")
# A point between two actions: how many records precede it, and the state there.
Checkpoint = namedtuple("Checkpoint", "index now threads maps")


@dataclass
class Thread:
    pid: int
    comm: str
    wait: Wait = None
    chain: list = None
    is_preempted: bool = False


def new_recording():
    made = Recording(EVENTS, group=GROUP)
    made.describe_host()
    made.records.clear()
    return made


class Simulation:
    """Runs a random machine. It keeps the records, and apart from them what truly happened."""

    def __init__(self, seed, libraries, actions=160):
        self.random, self.libraries, self.made = random.Random(seed), libraries, new_recording()
        self.threads = {1: Thread(1, "init"), 2: Thread(1, "worker"), 3: Thread(3, "other")}
        self.maps = {pid: {BASES[0]: 0} for pid in (1, 3)}
        self.samples, self.waits, self.checkpoints = [], [], []
        self.counters, self.lost, self.next_tid = [0, 0], 0, 4
        self.sample_times = {}
        weights = {self.sample: 8, self.read_group: 5, self.block: 4, self.wake: 4, self.fork: 2,
                   self.exec: 1, self.rename: 1, self.mmap: 2, self.exit: 1, self.lose: 1}
        for action in [self.sample, self.block,
                       *self.random.choices([*weights], [*weights.values()], k=actions),
                       self.sample]:
            self.checkpoint()
            running = [tid for tid, thread in self.threads.items() if not thread.wait]
            action(self.random.choice(running))
        self.checkpoint()
        self.waits += [thread.wait._replace(end=self.made.now)
                       for thread in self.threads.values() if thread.wait]

    def checkpoint(self):
        if not self.checkpoints or self.checkpoints[-1].index < len(self.made.records):
            self.checkpoints.append(Checkpoint(len(self.made.records), self.made.now,
                                               *copy.deepcopy((self.threads, self.maps))))

    def tick(self):
        self.made.now += self.random.randint(1, 900) * MICROSECOND
        return self.made.now

    def add_sample(self, tid, **options):
        """Adds a sample with a random stack, and returns the stack's names and addresses."""
        pid, frames = self.threads[tid].pid, []
        for _ in range(self.random.randint(1, 4)):
            base, number = self.random.choice(list(self.maps[pid].items()))
            name = self.random.choice(self.libraries[number].functions)
            frames.append((name, self.libraries[number].address(name, base)))
        chain = [address for _, address in reversed(frames)]
        self.sample_times[len(self.made.records)] = self.tick()
        self.made.sample(chain, tid, pid, cpu=tid % 3, time=self.made.now, **options)
        return ";".join(name for name, _ in frames), chain

    def expect(self, tid, stack, weight, event):
        self.samples.append(Sampled(self.made.now, stack, weight, event, self.threads[tid].comm,
                                    tid))

    def sample(self, tid):
        period = self.random.randint(1, 9) * MICROSECOND
        self.expect(tid, self.add_sample(tid, period=period)[0], period, "cpu-clock")
        if self.random.random() < 0.2:
            self.made.round()

    def read_group(self, tid):
        rises = [self.random.randint(1, 999), self.random.randint(0, 2)]
        self.counters = [value + rise for value, rise in zip(self.counters, rises)]
        stack, _ = self.add_sample(tid, event="cycles", counters=self.counters)
        for event, rise in zip(GROUP, rises):
            if rise:
                self.expect(tid, stack, rise, event)

    def block(self, tid):
        if sum(not thread.wait for thread in self.threads.values()) > 1:
            thread = self.threads[tid]
            stack, thread.chain = self.add_sample(tid, event="off-cpu")
            thread.is_preempted = self.random.random() < 0.3
            thread.wait = Wait(self.tick(), None, stack + ";[preempted]" * thread.is_preempted,
                               thread.comm, tid)
            self.made.switch_out(tid, thread.pid, thread.is_preempted)

    def wake(self, _):
        if blocked := [thread for thread in self.threads.values() if thread.wait]:
            thread = self.random.choice(blocked)
            self.waits.append(thread.wait._replace(end=self.tick()))
            self.made.switch_in(thread.wait.tid, thread.pid)
            thread.wait = None

    def fork(self, tid):
        parent, child = self.threads[tid].pid, self.next_tid
        pid = self.random.choice([parent, child])
        self.next_tid += 1
        self.threads[child] = Thread(pid, self.threads[parent].comm)
        self.maps[pid] = dict(self.maps[parent])
        self.tick()
        self.made.fork(child, parent, pid)

    def is_alone(self, tid):
        return [other for other, thread in self.threads.items() if thread.pid == tid] == [tid]

    def exec(self, tid):
        if self.is_alone(tid):
            self.rename(tid, is_exec=True)
            self.maps[tid] = {}
            self.mmap(tid)

    def rename(self, tid, is_exec=False):
        thread = self.threads[tid]
        thread.comm = f"name{self.random.randrange(6)}"
        self.tick()
        self.made.comm(tid, thread.comm, thread.pid, is_exec)

    def mmap(self, tid):
        pid, base = self.threads[tid].pid, self.random.choice(BASES)
        self.maps[pid][base] = self.random.randrange(len(self.libraries))
        self.tick()
        self.libraries[self.maps[pid][base]].map(self.made, base, pid=pid)

    def exit(self, tid):
        others_run = sum(not thread.wait for thread in self.threads.values()) > 1
        if others_run and tid > 3 and (self.is_alone(tid) or self.threads[tid].pid != tid):
            self.tick()
            self.made.exit(tid, self.threads.pop(tid).pid)

    def lose(self, _):
        count = self.random.randint(1, 50)
        self.lost += count
        self.made.lost(count, time=self.tick())

    def restate(self, made, state):
        """Writes what a recorder writes at the start of a file: threads, maps and open waits."""
        for tid, thread in state.threads.items():
            made.comm(tid, thread.comm, thread.pid, time=0)
            for base, number in state.maps[tid].items() if tid == thread.pid else ():
                self.libraries[number].map(made, base, pid=tid, time=0)
        made.add(Record.FINISHED_INIT)
        made.now = state.now
        for tid, thread in state.threads.items():
            if thread.wait:
                made.sample(thread.chain, tid, thread.pid, event="off-cpu", time=state.now)
                made.switch_out(tid, thread.pid, thread.is_preempted)

    def save(self, path, start, end, state):
        made = new_recording()
        if state:
            self.restate(made, state)
        made.records += self.made.records[start:end]
        made.sample_times += [time for index, time in self.sample_times.items()
                              if start <= index < end]
        return made.save_file(path)

    def cut(self, how, count):
        """Saves the recording as `count` files, and returns their paths in a random order."""
        points, size = self.checkpoints, len(self.made.records)
        if how == "bare":
            cuts = [0, *sorted(self.random.sample(range(1, size), count - 1)), size]
            parts = [(start, end, None if start else points[0])
                     for start, end in zip(cuts, cuts[1:])]
        else:
            last = len(points) - 1
            cuts = [0, *sorted(self.random.sample(range(1, last), count - 1)), last]
            overlap = {"restated": 0, "dumps": 3 * last // count}[how]
            starts = sorted(max(0, cut - self.random.randint(0, overlap)) for cut in cuts[:-1])
            parts = [(points[start].index, points[end].index, points[start])
                     for start, end in zip(starts, cuts[1:])]
        paths = [self.save(f"{how}.{number:03}", *part) for number, part in enumerate(parts)]
        return self.random.sample(paths, count)

    def expected(self, kind, start=0, end=2**63):
        samples = [sample for sample in self.samples if start <= sample.time <= end]
        if kind == "cpu":
            return samples
        event = {"off": "off-cpu", "wall": "wall-time"}[kind]
        waits = [Sampled(wait.end, wait.stack, min(wait.end, end) - max(wait.start, start), event,
                         wait.comm, wait.tid) for wait in self.waits]
        return [wait for wait in waits if wait.weight > 0] + [
            sample._replace(event=event) for sample in samples
            if kind == "wall" and sample.event == "cpu-clock"]

    def random_span(self):
        """A quarter of the recording, whose ends coincide with no record."""
        length = (self.made.now - SECOND) // MICROSECOND // 4
        start = SECOND + self.random.randrange(3 * length) * MICROSECOND + 500
        return start, start + length * MICROSECOND


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    directory = tmp_path_factory.mktemp("libraries")
    return [Library(directory / f"lib{name}.so", [f"{name}_{number}" for number in range(4)])
            for name in ("red", "green", "blue")]


def time_flags(start, end):
    return ["--time", ",".join(f"{time // SECOND}.{time % SECOND:09}" for time in (start, end))]


def check_simulation(simulation, paths):
    for span in (), simulation.random_span():
        flags = time_flags(*span) if span else []
        check_views(paths, simulation.expected("cpu", *span), *ON_CPU, *flags)
        kind = simulation.random.choice(["off", "wall"]) if span else "wall"
        check_views(paths, simulation.expected(kind, *span), "--time-kind", kind, *flags)
    report = run_view("report", paths).stdout
    assert int(re.search(rb"Total Lost Samples: (\d+)", report)[1]) == simulation.lost


@pytest.mark.parametrize("seed", range(2))
def test_an_uncut_recording_shows_what_happened(libraries, seed):
    simulation = Simulation(seed, libraries)
    check_simulation(simulation, simulation.cut("restated", 1))


@pytest.mark.parametrize("how", ["bare", "restated", "dumps"])
@pytest.mark.parametrize("seed", [
    0, *(pytest.param(seed, marks=pytest.mark.unsanitized) for seed in range(1, 6)),
    pytest.param(6, marks=pytest.mark.threaded)])
def test_cutting_a_recording_changes_no_views_totals(libraries, seed, how):
    simulation = Simulation(seed, libraries)
    check_simulation(simulation, simulation.cut(how, 2 + seed))


@pytest.mark.threaded
@pytest.mark.parametrize("how", ["bare", "restated", "dumps"])
@pytest.mark.parametrize("flags", [[], ["--time-kind", "wall"]], ids=["cpu", "wall"])
def test_the_bytes_depend_on_neither_the_workers_nor_the_order_of_inputs(libraries, how, flags):
    paths = sorted(Simulation(11, libraries).cut(how, 6))
    for day, path in enumerate(paths):  # the exports take their date from an mtime
        os.utime(path, (0, 1_700_000_000 + 86400 * day))
    orders = {1: paths, 2: paths[::-1], 5: paths[1::2] + paths[::2]}
    for view in COMMANDS:
        results = [run_view(view, inputs, "--workers", workers, *flags)
                   for workers, inputs in orders.items()]
        first, *others = [(result.stdout, result.stderr) for result in results]
        assert first[0] and others == [first, first], view


@pytest.mark.parametrize("how", ["bare", "restated", "dumps"])
def test_a_series_of_300_files_needs_few_fds(libraries, how):
    simulation = Simulation(12, libraries, actions=450)
    check_views(simulation.cut(how, 300), simulation.expected("cpu"), *ON_CPU, "--workers", 5,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
