"""Recordings to push, and a push that runs on."""

import contextlib
import glob
import os
import signal
import time
from pathlib import Path

from perfdata import MS, SECOND, Recording
from recording import running
from support import PERFREEL, peer, run

MINUTE, DAY = 60 * SECOND, 86400 * SECOND


def minute(path, start, host="web1", **counts):
    """A finished recording that starts at this wall time, with so many samples of a millisecond in
    each function. It appears whole, as a recorder's files do."""
    made = Recording(monotonic=True, first_id=1 + start // SECOND % 1_000_000)
    made.describe_host(host)
    made.set_wall_clock(start, made.now)
    made.comm(1, "server")
    made.map("main", *counts)
    for function, count in counts.items():
        for _ in range(count):
            made.sample(f"main;{function}", period=MS, time=made.now)
            made.now += MS
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    os.rename(made.save_file(".staged"), path)
    return path


def nap():
    """A thread works for 100 ms and is blocked for 900, as `record --off-cpu` sees it."""
    made = Recording()
    flags_at, context_switch = 40, 1 << 26
    attr = int.from_bytes(made.attrs[0], "little") | context_switch << 8 * flags_at
    made.attrs[0] = attr.to_bytes(len(made.attrs[0]), "little")
    made.comm(1, "sleeper")
    made.map("work")
    made.sample("work", period=100 * MS)
    made.switch_out()
    made.now += 900 * MS
    made.switch_in()
    return made.save()


def recently(minutes):
    return (int(time.time()) - 60 * minutes) * SECOND


def summaries_in(directory):
    """Unlike rglob, this bears with a directory that is pruned meanwhile."""
    return sorted(map(Path, glob.glob(f"{directory}/**/*.pb.gz", recursive=True)))


def self_signed(directory):
    """A certificate for loopback, and its key."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    run(peer("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
        "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key)
    return certificate, key


class Follower:
    def __init__(self, process, log):
        self.process, self.log = process, log

    @property
    def messages(self):
        return self.log.read_text(errors="replace")

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.messages
        return self.messages


@contextlib.contextmanager
def following(directory, *flags, **options):
    Path(directory).mkdir(exist_ok=True)
    log = Path(f"push-{time.monotonic_ns()}.log")
    with log.open("w") as stderr:
        with running(PERFREEL, "push", "--follow", directory, *flags, stderr=stderr,
                     **options) as process:
            yield Follower(process, log)
