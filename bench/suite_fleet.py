"""A fleet's summaries in a two-shard ClickHouse: the bytes that they take, and a flame graph."""

import collections
import functools
import gzip
import itertools
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator, Optional

from harness import (DATA, PEERS, PERFREEL, ROOT, Command, Row, cached_directory, in_seconds,
                     measure, recording, side_by_side, within)

sys.path.insert(0, str(ROOT / "tests/lib"))
from clickhouse import CLUSTER, cluster  # type: ignore  # noqa: E402
from pprof_encoder import Field, Pprof, field, varint  # type: ignore  # noqa: E402

HOSTS, MINUTES, SERVICES = 100, 60, 20
# A minute of one busy CPU at 99 Hz, drawn from this many stacks of a real recording.
SAMPLES, PERIOD, STACKS = 5940, 10**9 // 99, 2160
MINUTE = 60 * 10**9
START = 1_798_156_800 * 10**9  # 2026-12-25 00:00 UTC
MAX_BYTES_PER_SAMPLE = 3
TABLES = ("locations", "stacks", "summaries")

SUMS = """SELECT (arrayJoin(arrayMap((s, w) -> (s, w), series.stacks, series.weights)) AS pair).1
    AS stack, sum(pair.2) AS weight FROM bench.summaries FINAL ARRAY JOIN series GROUP BY stack"""
NAMES = """(SELECT hash, arrayStringConcat(arrayReverse(functions), ';') AS names
    FROM bench.locations FINAL ORDER BY hash)"""
# transform() is faster here than a join with the locations.
FOLDED = f"""SELECT arrayStringConcat(arrayMap(location -> transform(location,
        (SELECT groupArray(hash) FROM {NAMES}), (SELECT groupArray(names) FROM {NAMES}), ''),
        arrayReverse(chain)), ';') AS frames, sum(weight)
    FROM (SELECT hash AS stack, locations AS chain FROM bench.stacks FINAL)
    ANY INNER JOIN ({SUMS}) USING stack GROUP BY frames"""


def real_stacks(limit: Optional[int]) -> collections.Counter[str]:
    """The first samples of a compiler's recording, for as long as they have so few stacks."""
    script = subprocess.check_output([PERFREEL, "script", "-i", recording("dwarf"), "-F", "ip,sym"],
                                     text=True, stderr=subprocess.DEVNULL)
    counts: collections.Counter[str] = collections.Counter()
    for sample in filter(None, map(str.strip, script.split("\n\n"))):
        stack = ";".join(line.split(None, 1)[1] for line in reversed(sample.split("\n")))
        if stack not in counts and len(counts) == limit:
            break
        counts[stack] += 1
    return counts


def write_host(directory: Path, host: int, stacks: collections.Counter[str]) -> None:
    service, rng = f"service{host % SERVICES}", random.Random(host)
    made = Pprof("samples/count", "cpu/nanoseconds")
    labels = b"".join(field(3, made.label(*label)) for label in dict(
        comm=service, host=f"host{host}", unit=f"{service}.service").items())
    heads = [field(1, b"".join(varint(made.location(name))
                               for name in reversed([service, *stack.split(";")]))) + labels
             for stack in stacks]
    tables, cumulative = made.encode(), list(itertools.accumulate(stacks.values()))

    @functools.cache
    def sample(stack: int, count: int) -> bytes:
        values = field(2, varint(count) + varint(count * PERIOD))
        return bytes(field(Field.SAMPLE, heads[stack] + values))

    for minute in range(MINUTES):
        drawn = rng.choices(range(len(heads)), cum_weights=cumulative, k=SAMPLES)
        (directory / f"{host:03}-{minute:02}.pb.gz").write_bytes(gzip.compress(b"".join([
            tables, *itertools.starmap(sample, collections.Counter(drawn).items()),
            field(Field.TIME, START + minute * MINUTE), field(Field.DURATION, MINUTE - 1),
            field(Field.STRING, b"perfreel.id=%016x" % rng.getrandbits(64)),
            field(Field.COMMENT, len(made.strings))]), compresslevel=1))


def write_fleet(directory: Path) -> None:
    stacks = real_stacks(STACKS)
    for host in range(HOSTS):
        write_host(directory, host, stacks)


def write_varied_host(directory: Path) -> None:
    write_host(directory, 0, real_stacks(None))


def store(servers: list[Any], database: str, summaries: Path, spool: Path) -> float:
    """Returns the bytes for each sample, once the parts are merged, as they are in time."""
    push: Command = [PERFREEL, "push", "--spool", spool, "--to"]
    paths = sorted(summaries.iterdir())
    for server in servers:
        measure([*push, server.url(database), "--create", "--cluster", CLUSTER])
    measure([*push, servers[0].url(database), *paths])
    for server, table in itertools.product(servers, TABLES):
        server.sql(f"OPTIMIZE TABLE {database}.{table}_local FINAL")
    size = f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = '{database}'"
    return sum(int(server.sql(size)) for server in servers) / (len(paths) * SAMPLES)


def query(server: Any, sql: str) -> Command:
    """With the fastest size of block for FOLDED, of 16, 64, 256 and the default."""
    return ["curl", "-sSf", "--noproxy", "*", f"http://127.0.0.1:{server.port}/?max_block_size=64",
            "--data-binary", sql]


def check_same_stacks(ours: Command, theirs: Command) -> None:
    # Our folded stacks start with the comm.
    folded = {line.split(";", 1)[1]
              for line in subprocess.check_output(ours, text=True).splitlines()}
    if folded != set(subprocess.check_output(theirs, text=True).replace("\t", " ").splitlines()):
        raise RuntimeError("the server's folded stacks are not ours")


def rows() -> Iterator[Row]:
    fleet = cached_directory("fleet", write_fleet)
    varied = cached_directory("varied-host", write_varied_host)
    with tempfile.TemporaryDirectory(dir=DATA) as home, \
            cluster(PEERS / "clickhouse-server", Path(home)) as servers:
        size = store(servers, "bench", fleet, Path(home, "spool"))
        yield Row(f"{HOSTS} hosts for {MINUTES} minutes, stored", f"{size:.2f} bytes a sample", "",
                  "", f"at most {MAX_BYTES_PER_SAMPLE}", size <= MAX_BYTES_PER_SAMPLE)
        size = store(servers, "varied", varied, Path(home, "spool"))
        yield Row(f"one host for {MINUTES} minutes, with every stack of the recording, stored",
                  f"{size:.2f} bytes a sample", "", "")

        convert: Command = [PERFREEL, "convert", "-q", "-i", servers[0].url("bench")]
        check_same_stacks([*convert, "--to", "folded"], query(servers[0], FOLDED))
        ours, page, folded, sums = side_by_side(
            [*convert, "--to", "folded"], [*convert, "-o", f"{home}/flame.html"],
            query(servers[0], FOLDED), query(servers[0], SUMS))
        name = "the folded stacks of all of it"
        yield within(f"{name}, beside the server's own time for the same",
                     ours.seconds, folded.seconds, 1.5, in_seconds)
        yield Row(f"{name}, beside the server's sums by hash, with no names",
                  in_seconds(ours.seconds), in_seconds(sums.seconds),
                  f"{ours.seconds / sums.seconds:.0%}")
        yield Row("the page of all of it, with its hosts and its timeline",
                  in_seconds(page.seconds), "", "")
