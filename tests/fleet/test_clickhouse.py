"""What goes into ClickHouse comes out again. `make test-chdb` runs this on a current release."""

import collections
import fnmatch
import itertools
import os
import re
from pathlib import Path

import pytest

from clickhouse import Chdb, cluster
from perfdata import MS, SECOND
from pprof_encoder import Pprof
from pushing import DAY, MINUTE, minute, nap
from recording import record
from stores import NOON, Store, push, save_summary, summary
from support import ROOT, need_recording, peer, perfreel, workload
from totals import at, folded_totals, go_pprof, go_stacks, inputs, report_totals

HOUR = 60 * MINUTE
HOSTILE = ["it's", 'say "hi"', "back\\slash\\", "two\nlines\t", "\udcff\udcfe", "é", "%s %n",
           "') OR 1 --", "`; DROP TABLE summaries; --", "{x:String}", "Code: 60. no", "a=b,c"]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    home = tmp_path_factory.mktemp("clickhouse")
    with (cluster(peer("node-chdb"), home, shards=1, kind=Chdb) if "PERFREEL_CHDB" in os.environ
          else cluster(peer("clickhouse-server"), home)) as them:
        yield them


@pytest.fixture
def store(servers):
    return Store(servers)


def samples(source, *flags, keys="sym"):
    """Maps the values of the keys to their samples. Overloads of one name are added up."""
    tables = report_totals("-i", source, "--sort", keys, *flags, fields=f"sample,{keys}")
    totals = collections.Counter()
    for count, *values in itertools.chain(*tables.values()):
        totals[" ".join(str(value).removeprefix("[.] ") for value in values)] += count
    return totals


def failure(store, *flags, command="report", status=1):
    return perfreel(command, "-i", store.url, *flags, status=status).stderr


def test_real_recordings_give_the_same_totals_from_all_three_tiers(store):
    need_recording()
    Path("recordings").mkdir()
    for name, command in dict(a=[workload("stacks"), 2, 30000], b=[workload("inlines")]).items():
        record("-e", "cpu-clock", "-g", "--label", f"run={name}", "-o", f"recordings/{name}", "--",
               *command)
    perfreel("push", "--to", "summaries", "recordings")
    store.push("recordings")
    for flags in ([], ["--where", "run=a"], ["--no-inline"], ["--comms", "stacks"]):
        recorded, *stored = ((folded_totals("-i", tier, *flags),
                              samples(tier, *flags, keys="comm,dso,sym"))
                             for tier in ("recordings", "summaries", store.url))
        assert recorded[0] and stored == [recorded, recorded], flags


@pytest.mark.parametrize("flags", [[], ["-g", "none", "--no-children", "--sort", "host,srcline"],
                                   ["--symbols", "inner"], ["--dsos", "libx.so"],
                                   ["--comms", "db"], ["--max-stack", 1], ["--no-inline"]], ids=str)
def test_a_report_is_that_of_the_directory(store, flags):
    for number, comm in enumerate(["db", "db", "web"], 1):
        made = Pprof("samples/count", "cpu/nanoseconds")
        library = made.mapping("/lib/libx.so", number << 32, offset=0x1000, build_id="abcd01")
        kernel = made.mapping("[kernel.kallsyms]_text", 0xffffffff80000000 + (number << 21))
        inlined = made.location((made.function("inner", "x.h"), 7),
                                (made.function("outer", "x.c"), 9),
                                mapping=library, address=(number << 32) + 0x40)
        nameless = made.location(mapping=library, address=(number << 32) + 0x80)
        syscall = made.location("sys_read", mapping=kernel,
                                address=0xffffffff80000010 + (number << 21))
        for count, stack in enumerate([[inlined], [nameless, inlined], [syscall, inlined]], number):
            made.sample([*stack, made.location("main")], count ** 3, count ** 3 * MS, comm=comm,
                        host=f"h{number}")
        save_summary(made, host=f"h{number}")
    perfreel("push", "--to", "summaries", "in")
    store.push("summaries")
    ours, theirs = (perfreel("report", "--stdio", "-i", source, *flags).stdout
                    for source in (store.url, "summaries"))
    # The store has the offset of code with no name, and not where one host had mapped it.
    assert "%" in ours and ours == re.sub("0x[123]00000080", "0x1080", theirs)
    assert sum(map(int, store.sql("SELECT uniqExact(hash) FROM {stacks}"))) == 3


def test_pprof_keeps_the_labels_lines_and_build_ids(store):
    made = Pprof("samples/count", "cpu/nanoseconds")
    library = made.mapping("/lib/libx.so", 0x7000, offset=0x1000, build_id="abcd01")
    place = made.location((made.function("f", "x.c"), 9), mapping=library, address=0x7040)
    store.push(save_summary(made.sample([place], 3, 3 * MS, comm="db", host="web1", zone="eu")))
    perfreel("convert", "-i", store.url, "-o", "out.pb.gz")
    assert go_stacks("cpu", "out.pb.gz") == {"f": 3 * MS}
    raw = go_pprof("-raw", "out.pb.gz")
    for part in ("host:[web1] zone:[eu]", "0x1040 M=1 f x.c:9", "/0x0 /lib/libx.so abcd01",
                 "Time: 2026-12-2"):
        assert part in raw


@pytest.mark.parametrize("is_distributed", [False, True])
def test_sending_again_changes_no_total(servers, is_distributed):
    store = Store(servers if is_distributed else servers[:1], is_distributed)
    store.sql("SYSTEM STOP MERGES {summaries}")
    for number in range(20):
        summary({"main;f": number + 1, f"main;g{number}": 1}, NOON + number * 5 * HOUR)
    for server in [*store.servers, servers[0]]:
        push(server.url(store.name), "in")
    assert all(store.rows("summaries")) and sum(store.rows("summaries")) >= 40
    assert samples(store.url) == {"f": 210, **{f"g{number}": 1 for number in range(20)}}


def test_a_summary_that_is_made_again_replaces_the_whole_of_the_first(store):
    store.push(summary({"main;unnamed": 5}, zone="old"))
    store.push(summary({"main;named": 5}, zone="new"))
    assert samples(store.url, keys="zone,sym") == {"new named": 5}


def test_names_and_labels_stay_data(store):
    for number, text in enumerate(HOSTILE, 1):
        summary({f"main;{text.replace(';', '')}": number}, host=text, comm=text,
                **{f"k{text.replace('=', '')}": "yes"})
    perfreel("push", "--to", "summaries", "in")
    store.push("in")
    assert folded_totals("-i", store.url) == folded_totals("-i", "summaries")
    assert samples(store.url, keys="host") == samples("summaries", keys="host")
    for number, text in enumerate(HOSTILE, 1):
        literal = text.replace("\\", "\\\\")
        for condition in (f"host={literal}", f"comm={literal}*", f"k{text.replace('=', '')}=yes"):
            assert sum(samples(store.url, "--where", condition).values()) == number, condition


def test_an_event_name_stays_data(store):
    store.push(save_summary(Pprof("it's\\/x'y").sample("f", 3, host="web1")))
    assert list(folded_totals("-i", store.url).values()) == [3]


def test_globs_mean_what_they_do_in_a_directory(store):
    zones = ["eu-1", "eu-2", "us-1", "EU", "a.c", "abc", "[x", "]", "*", "\\", "é", "\udcff", "\n"]
    for number, zone in enumerate([*zones, None]):
        summary({"f": 1 << number}, host=f"h{number}", **{"zone": zone} if zone else {})
    perfreel("push", "--to", "summaries", "in")
    store.push("in")

    def total(source, *conditions):
        flags = [word for condition in conditions for word in ("--where", condition)]
        return sum(folded_totals("-i", source, *flags).values()) // MS

    for glob in ["", "*", "?", "??", "?*", "eu-*", "*-1", "a.c", "a?c", "*u*", "[a-e]*", "[!e]*",
                 "[^e]*", "[]]", "[!]]", "[[:upper:]]*", "[x", "[[]*", "\\*", "\\\\", "\\", "[\\]]",
                 "[z-a]", "*[", "(a|E)*", "V"]:
        for condition in (f"zone={glob}", f"zone!={glob}"):
            assert total(store.url, condition) == total("summaries", condition), condition
    assert total(store.url, "zone=*-1") == sum(
        1 << zones.index(zone) for zone in fnmatch.filter(zones, "*-1"))
    assert total(store.url, "zone=eu-*", "host!=h1", "zone=us-1") == 0b101


def test_a_summary_counts_whole_if_it_meets_the_span(store):
    midnight = NOON + 12 * HOUR
    for name, start in dict(a=NOON, b=NOON + MINUTE, c=midnight - SECOND, d=NOON + DAY).items():
        summary({name: 1}, start)
    store.push("in")
    for since, until, expected in [
            (NOON + 5 * SECOND, NOON + 6 * SECOND, "a"), (NOON, NOON + MINUTE, "a"),
            (NOON + MINUTE, None, "bcd"), (None, midnight, "abc"),
            (midnight - SECOND, midnight, "c"), (midnight, midnight + SECOND, "c")]:
        flags = [*(["--since", at(since)] if since else []),
                 *(["--until", at(until)] if until else [])]
        assert "".join(sorted(samples(store.url, *flags))) == expected
    result = perfreel("report", "-i", store.url, "--since", at(NOON + SECOND))
    assert "cannot be cut" in result.stderr


def test_an_empty_span_says_what_span_there_is(store):
    assert "no summaries" in perfreel("report", "-i", store.url, status=None).stderr
    store.push(summary({"f": 1}))
    for flags in (["--since", "2200-01-01"], ["--until", at(NOON)]):
        assert "from 2026-12-25 12:00:00" in perfreel(
            "report", "-i", store.url, *flags, status=None, env={**os.environ, "TZ": "UTC"}).stderr


def test_any_label_and_the_time_can_group(store):
    for number in range(4):
        summary({"f": 1 << number}, NOON + number * 30 * MINUTE, f"web{number % 2}", zone="eu")
    perfreel("push", "--to", "summaries", "in")
    store.push("in")
    assert samples(store.url, keys="zone,host") == {"eu web0": 5, "eu web1": 10}
    by_hour = samples(store.url, "--time-quantum", "1h", keys="time")
    assert sorted(by_hour.values()) == [3, 12]
    assert by_hour == samples("summaries", "--time-quantum", "1h", keys="time")


def test_diff_compares_the_store_with_itself(store):
    summary({"main;f": 30, "main;g": 10}, track="stable")
    summary({"main;f": 10, "main;g": 30}, NOON + HOUR, track="canary")
    perfreel("push", "--to", "summaries", "in")
    store.push("in")
    for flags in (["--old-where", "track!=canary", "--new-where", "track=canary"],
                  ["--old-until", at(NOON + HOUR), "--new-since", at(NOON + HOUR)]):
        ours, theirs = (re.findall(r"(?m)^ .*", perfreel("diff", "-i", source, *flags).stdout)
                        for source in (store.url, "summaries"))
        assert "+50.00 " in str(ours) and ours == theirs


def test_each_kind_of_time_is_chosen_as_in_a_recording(store):
    store.push(nap())
    for flags, weight in (([], 100), (["--time-kind", "off"], 900), (["--time-kind", "wall"], 1000),
                          (["--event", "off_cpu"], 900)):
        (rows,) = report_totals("-i", store.url, *flags).values()
        assert sum(row[0] for row in rows) == weight * MS
    assert "cpu, off_cpu, wall" in failure(store, "--event", "cycles", status=2)


def test_the_store_and_a_recording_are_read_as_one(store):
    store.push(minute("old.data", NOON, f=3))
    minute("new.data", NOON + MINUTE, f=4)
    assert folded_totals(*inputs(store.url, "new.data")) == {"server;[main];[f]": 7 * MS}


def test_many_stacks_are_looked_up_in_batches_or_taken_all_at_once(store):
    for host, count in dict(a=13000, b=14000).items():
        summary({f"{host}{n % 100};f{n // 100}": n + 1 for n in range(count)}, host=host)
    store.push("in")
    for flags in (["--where", "host=a"], ["--where", "host=b"], []):
        assert folded_totals("-i", store.url, *flags) == folded_totals(
            *inputs(*Path("in").iterdir()), *flags)
    for number, server in enumerate(store.servers * 2):
        perfreel("convert", "-i", server.url(store.name), "-o", f"{number}.pb.gz")
    assert len({path.read_bytes() for path in Path().glob("*.pb.gz")}) == 1


def test_what_sums_cannot_answer_is_refused(store):
    store.push(summary({"f": 1}, zone="eu"))
    for flags in (["--where", "rack=7"], ["--sort", "rack"]):
        assert re.search("'rack'.*host, .*zone", failure(store, *flags, status=2), re.S)
    assert "totals only" in failure(store, "--time", "10%/1")
    assert "totals only" in failure(store, command="script")
    for flag in ("--cpu", "--pid", "--tid"):
        assert flag in failure(store, flag, 1, status=2)


def test_samples_whose_names_are_lost_still_count_and_are_reported(store):
    store.push(summary({"main;f": 3}))
    for table in ("locations", "stacks"):
        store.sql(f"TRUNCATE TABLE {{{table}}}")
        result = perfreel("convert", "--to", "folded", "-i", store.url)
        assert "of 3 samples" in result.stderr
        assert result.stdout.endswith(f"[truncated: not stored] {3 * MS}\n")
        store.push("in")
        assert samples(store.url) == {"f": 3}


def test_the_schema_is_checked(store):
    path, missing = summary({"f": 1}), store.servers[0].url("missing")
    assert "push --create" in push(missing, path, status=1)
    assert "push --create" in perfreel("report", "-i", missing, status=1).stderr
    assert "no cluster 'other'" in push(missing, "--create", "--cluster", "other", status=1)
    assert "made with --cluster fleet" in store.push("--create", status=1)
    store.push(path, *store.create_flags)
    store.sql("DROP TABLE {db}.perfreel_schema")
    store.sql("CREATE VIEW {db}.perfreel_schema AS SELECT 99 AS version, 'fleet' AS cluster")
    for message in (failure(store), store.push(path, status=1),
                    store.push(*store.create_flags, status=1)):
        assert "version 99" in message


def test_the_statements_in_the_docs_work(store):
    summary({"main;f": 3, "main;g": 4}, NOON, "web1")
    summary({"main;f": 5}, NOON + DAY, "web2")
    store.push("in")
    page = (ROOT / "docs/clickhouse.md").read_text().replace("perfreel.", f"`{store.name}`.")
    by_host, retention = re.findall(r"```sql\n(.*?)```", page, re.S)
    assert store.servers[0].sql(by_host) == "web1\t7\nweb2\t5\n"
    for server in store.servers:
        for statement in retention.strip().split("\n"):
            server.sql(statement)
    assert samples(store.url) == {"f": 5}
