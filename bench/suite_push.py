"""What push costs beside the conversion that it contains."""

import sys
import tempfile
from pathlib import Path
from typing import Iterator

from harness import (DATA, PEERS, PERFREEL, ROOT, Command, Row, in_seconds, measure, recording,
                     side_by_side, within, workload)

sys.path.append(str(ROOT / "tests/lib"))
import clickhouse  # type: ignore  # noqa: E402


def always_on_minute() -> Path:
    """As many samples as the systemd unit records on two busy CPUs."""
    path = DATA / "minute.data"
    if not path.exists():
        measure([PERFREEL, "record", "-e", "cpu-clock", "-F", "990", "-g", "-z", "-o", path, "--",
                 "timeout", "6", workload("stacks"), "2", "99999999"], statuses=(0, 124))
    return path


def rows() -> Iterator[Row]:
    inputs = {"a minute at 99 Hz": always_on_minute(), "dwarf": recording("dwarf")}
    with tempfile.TemporaryDirectory(dir=DATA) as home, \
            clickhouse.cluster(PEERS / "clickhouse-server", Path(home), shards=1) as (server,):
        destinations: dict[str, Command] = {
            "a directory": ["--to", f"{home}/summaries"],
            "ClickHouse": ["--to", server.url("bench"), "--spool", f"{home}/spool"]}
        measure([PERFREEL, "push", *destinations["ClickHouse"], "--create"])
        for name, path in inputs.items():
            convert: Command = [PERFREEL, "convert", "-i", path, "-o", f"{home}/out.pb.gz"]
            commands: list[Command] = [
                [PERFREEL, "push", *flags, path] for flags in destinations.values()]
            peer, *pushes = side_by_side(convert, *commands)
            for destination, ours in zip(destinations, pushes):
                yield within(f"CPU of `push` of {name} to {destination}, beside `convert`",
                             ours.cpu_seconds, peer.cpu_seconds, 1.5, in_seconds)
