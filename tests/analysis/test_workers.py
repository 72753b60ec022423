"""Long recordings, whose batches pass from worker to worker."""

import collections
import functools
import random
import subprocess

import pytest

from perfdata import CHRISTMAS, MS, SECOND, Recording
from support import perfreel

pytestmark = pytest.mark.threaded

ROUNDS, SAMPLES_PER_ROUND = 12, 4000


@functools.cache
def changing():
    """Each round renames the threads and maps other code at the same addresses, and then tells of
    an early step of the wall clock. Returns the recording, and each sample's comm and DSO."""
    chance, made, samples = random.Random(9), Recording(), []
    made.set_anchors((SECOND, CHRISTMAS))
    for turn in range(ROUNDS):
        for pid in (1, 2):
            made.comm(pid, f"comm{pid}-{turn}", pid=pid)
            made.mmap(f"/made/dso{pid}-{turn}", 0x10000, 4096, pid=pid)
        for _ in range(SAMPLES_PER_ROUND):
            pid = chance.choice((1, 2))
            made.now += MS // 4
            made.sample([0x10000 + chance.randrange(4), 0x10100], pid, pid=pid)
            samples.append([f"comm{pid}-{turn}", f"dso{pid}-{turn}"])
        made.round()
        made.anchor(SECOND + turn * MS + MS, CHRISTMAS + turn * SECOND + SECOND)
    return made, samples


def view(*arguments, workers, piped):
    path = changing()[0].save()
    flags = [*arguments, "-q", "--workers", workers, "-i"]
    if not piped:
        return perfreel(*flags, path).stdout
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        return perfreel(*flags, "-", stdin=cat.stdout).stdout


def rows_of(text):
    return [line.split() for line in text.splitlines() if line]


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("workers", [1, 2, 7])
def test_each_sample_has_the_thread_and_the_maps_of_its_time(workers, piped):
    samples = changing()[1]
    text = view("script", "-G", "-F", "comm,ip,dso", workers=workers, piped=piped)
    assert [[words[0], words[-1].removeprefix("(/made/").rstrip(")")]
            for words in rows_of(text)] == samples
    for stacks in (["--no-children", "-g", "none"], ["--children", "-g", "none"]):
        text = view("report", "-n", "--sort", "comm,dso", *stacks, workers=workers, piped=piped)
        assert {(words[-2], words[-1]): int(words[-3]) for words in rows_of(text)} == (
            collections.Counter(map(tuple, samples)))


@pytest.mark.parametrize("workers", [1, 3])
def test_a_cached_address_follows_every_mapping_of_code_and_of_data(workers):
    chance, made, expected = random.Random(4), Recording(), []
    pages = {1: ["[unknown]"] * 40}
    made.comm(1, "parent", pid=1)
    for step in range(600):
        made.now += MS
        pid = chance.choice(list(pages))
        if step % 100 == 99:
            pages[step] = list(pages[pid])
            made.fork(step, pid=step, parent=pid)
        count = 25 if step % 40 == 39 else chance.choice((1, 1, 3))
        first = chance.randrange(41 - count)
        pages[pid][first:first + count] = [f"/made/{step}"] * count
        made.mmap(f"/made/{step}", 0x10000 + first * 4096, count * 4096, pid=pid,
                  is_data=chance.random() < 0.8)
        for pid, paths in pages.items():
            made.now += MS
            made.sample([0x10008 + page * 4096 for page in range(len(paths))], pid, pid=pid)
            expected += paths
    text = perfreel("script", "-q", "-F", "ip,dso", "--workers", workers, "-i", made.save()).stdout
    assert [words[1].strip("()") for words in rows_of(text)] == expected


def test_late_anchors_give_the_same_times_of_day_to_any_number_of_workers():
    texts = {view("report", "-n", "-g", "none", "--sort", "tod", "--time-quantum", "100ms",
                  workers=workers, piped=False) for workers in (1, 2, 2, 7)}
    assert len(texts) == 1 and len(rows_of(texts.pop())) > 100
