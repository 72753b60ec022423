"""Loads a file into Perfetto's own trace processor, and queries it.

The numbers are those of the fields and methods in Perfetto's trace_processor.proto.
"""

from pathlib import Path

from pprof_encoder import field
from support import PEERS, need, peer, run
from views import protobuf, varints

APPEND, FINALIZE, QUERY = 1, 2, 3
INTEGER, STRING = 2, 4
NO_OPTIMIZING = ["--no-wasm-tier-up", "--no-wasm-dynamic-tiering"]  # it would take most of the time
PIECE_SIZE = 1 << 16  # the UI also feeds a file in pieces


def rows_in(results):
    cells = []
    for batch in (protobuf(batch) for result in results for batch in result.get(3, [])):
        kinds, integers, strings = (batch.get(number, [b""])[0] for number in (1, 2, 5))
        values = {INTEGER: varints(integers), STRING: iter(strings.decode().split("\0"))}
        cells += [next(values[kind]) if kind in values else None for kind in kinds]
    return list(zip(*[iter(cells)] * len(results[0][1])))


def query(path, sql):
    return queries(path, sql)[0]


def queries(path, *sql):
    """Returns each one's rows of integers, strings and None. Asserts that none gave an error."""
    directory = PEERS.parent / "perfetto"
    need(directory.exists(), "Perfetto is not installed; see tools/install-peers")
    data = Path(path).read_bytes()
    calls = [field(2, APPEND) + field(101, data[at:at + PIECE_SIZE])
             for at in range(0, len(data), PIECE_SIZE)]
    calls += [field(2, FINALIZE),
              *(field(2, QUERY) + field(103, field(1, text.encode())) for text in sql)]
    requests = b"".join(field(1, field(1, number) + call) for number, call in enumerate(calls))
    output = run(peer("node"), *NO_OPTIMIZING, Path(__file__).with_name("trace_processor.cjs"),
                 directory, input=requests, text=False).stdout
    replies = [protobuf(reply) for reply in protobuf(output)[1]]
    appended, results = ([protobuf(reply[number][0]) for reply in replies if number in reply]
                         for number in (201, 203))
    errors = [result[2] for result in appended + results if 2 in result]
    assert not errors, (path, errors[0])
    starts = [at for at, result in enumerate(results) if 1 in result]  # with the column names
    return [rows_in(results[start:end]) for start, end in zip(starts, [*starts[1:], None])]


def checked_queries(path, *sql):
    """The same, and asserts that the stats table shows no error."""
    errors, *rows = queries(path, "select name, value from stats where value > 0 "
                            "and severity = 'error'", *sql)
    assert errors == []
    return rows


def samples_by_comm(path):
    """Perfetto ignores FORK records, so only a process's first thread has the name."""
    return dict(query(path, """
        select first.name, count(*) from perf_sample join thread using (utid)
        join process using (upid) join thread first on first.tid = process.pid
        group by first.name"""))
