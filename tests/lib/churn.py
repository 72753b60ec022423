"""Drives a recording of tests/workloads/turnover.c, and looks at what its recorder holds."""

import contextlib
import os
import re
import time
from pathlib import Path

from recording import GETPPID, channel, recorder, series, wait_until
from support import need_root, perfreel, workload

GETPGID = "syscalls:sys_enter_getpgid"


class Churn:
    def __init__(self, it, command):
        self.recorder = it
        self.command = command

    def run(self, verb, count):
        process = self.recorder.process
        process.stdin.write(f"{verb} {count}\n".encode())
        process.stdin.flush()
        assert process.stdout.readline() == b"done\n"

    def run_paced(self, verb, count, batch=500):
        """Lets the recorder catch up after each batch, so that a busy machine loses nothing."""
        for done in range(0, count, batch):
            self.run(verb, min(batch, count - done))
            self.command("ping")
            time.sleep(0.06)
            self.command("ping")

    def next_opening(self):
        """Returns the lines of `dump` for the records that a file started now opens with."""
        self.command("switch")
        time.sleep(0.6)
        self.command("switch")
        return opening(series()[-1])

    def wait_for_opening(self, condition):
        wait_until(lambda: condition(self.next_opening()), seconds=60)

    def open_files(self):
        links = []
        for fd in Path(f"/proc/{self.recorder.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.append(os.readlink(fd))
        return links


def opening(path):
    text = perfreel("dump", "-i", path).stdout
    return re.findall(r"PERF_RECORD_(?:MMAP2|COMM|FORK)\b.*", text.split("FINISHED_INIT")[0])


@contextlib.contextmanager
def churn(*flags, event=GETPPID, **options):
    need_root()
    library = workload("turnover", "-shared", "-fPIC")
    with channel() as (flag, command):
        with recorder(flag, "-e", event, *flags, "--", workload("turnover"), library,
                      **options) as it:
            load = Churn(it, command)
            load.run("calls", 0)
            yield load
