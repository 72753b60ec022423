"""Summaries with any contents, and databases to push them to."""

import itertools
import zlib
from pathlib import Path

from clickhouse import CLUSTER
from perfdata import CHRISTMAS, MS
from pprof_encoder import Field, Pprof
from pushing import MINUTE
from support import perfreel

NOON = CHRISTMAS + 12 * 60 * MINUTE
database_numbers = itertools.count()


def save_summary(made, start=NOON, host="web1"):
    """Makes a Pprof the summary of this host's minute."""
    number = zlib.crc32(repr((start, host)).encode())
    made.add(Field.TIME, start)
    made.add(Field.DURATION, MINUTE - 1)
    made.add(Field.COMMENT, made.string(f"perfreel.id={number:016x}"))
    Path("in").mkdir(exist_ok=True)
    return made.save(f"in/{number:08x}.pb.gz", gzipped=True)


def summary(counts, start=NOON, host="web1", **labels):
    """`counts` maps each stack to its samples, which are a millisecond each."""
    made = Pprof("samples/count", "cpu/nanoseconds")
    for stack, count in counts.items():
        made.sample(stack, count, count * MS, **{"comm": "server", "host": host, **labels})
    return save_summary(made, start, host)


def push(url, *arguments, **options):
    return perfreel("push", "--to", url, "--spool", "spool", *arguments, **options).stderr


class Store:
    """A new database with our tables, spread over these servers."""

    def __init__(self, servers, is_distributed=True):
        self.servers, self.name = servers, f"test-{next(database_numbers)}"
        self.url = servers[0].url(self.name)
        self.suffix = "_local" * is_distributed
        self.create_flags = ["--create", *["--cluster", CLUSTER] * is_distributed]
        self.create()

    def create(self):
        for server in self.servers:
            push(server.url(self.name), *self.create_flags)

    def push(self, *arguments, **options):
        return push(self.url, *arguments, **options)

    def sql(self, query):
        """Runs it on each server. {NAME} stands for that server's own part of the table."""
        tables = {name: f"`{self.name}`.{name}{self.suffix}"
                  for name in ("summaries", "stacks", "locations")}
        return [server.sql(query.format(db=f"`{self.name}`", **tables)) for server in self.servers]

    def rows(self, table):
        return [int(count) for count in self.sql(f"SELECT count() FROM {{{table}}}")]
