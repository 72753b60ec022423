"""Uncompressed files that we seal, inject or repair load in Perfetto, with all their samples."""

import os
from pathlib import Path

import pytest

from elf import build_id
from perf_abi import Feature, Record
from perf_encoder import Encoder
from perfetto import query, samples_by_comm
from recording import GETPPID, channel, info, perf_record, record, recorded_puppet, series, storm
from support import PERFREEL, ROOT, need_recording, need_root, perfreel, workload

pytestmark = pytest.mark.unsanitized

FROZEN = sorted((ROOT / "tests/compat/0.1").glob("*.data"))
b = Encoder()


def assert_loads(path="perf.data"):
    assert query(path, "select count(*) from perf_sample") == [(info(path)["samples"],)]
    assert info(path)["samples"] > 0


@pytest.mark.parametrize("flags", [
    "-g", "--call-graph dwarf", "--call-graph live", "-e cpu-clock,page-faults -k monotonic",
    "--off-cpu --switch-events", "-e {cpu-clock,page-faults}:S --no-inherit",
])
def test_a_sealed_file_loads(flags):
    need_root()
    record(*flags.split(), "--", workload("spin"), 30)
    assert_loads()


@pytest.mark.parametrize("argument", ["", "x" * 64000], ids=["small tail", "large tail"])
def test_tracepoints_load(argument):
    need_root()
    record("-e", GETPPID, "env", f"UNUSED={argument}", workload("storm"), 2, 500)
    assert samples_by_comm("perf.data") == {"storm": 1000}


def record_series(*flags):
    with channel() as (flag, command), recorded_puppet(flag, *flags) as (it, puppet):
        puppet.call(10)
        command("switch")
        puppet.call(20)
        it.finish()
    return series()


def test_each_rotated_file_loads():
    assert [*map(samples_by_comm, record_series("--switch-output"))] == [
        {"puppet": 10}, {"puppet": 20}]


def test_each_dump_loads_once_a_hook_has_decompressed_it():
    dumps = record_series("--keep-last=10m", "--on-switch", f'{PERFREEL} inject -i "$1" -o "$1"')
    assert [*map(samples_by_comm, dumps)] == [{"puppet": 10}, {"puppet": 30}]


def test_embedded_symbols_leave_the_unwound_stacks_and_build_ids_readable():
    need_recording()
    program = workload("spin", "-fomit-frame-pointer")
    record("-e", "cpu-clock:u", "--call-graph", "dwarf", program, 30)
    perfreel("inject", "--symbols", "-i", "perf.data", "-o", "portable.data")
    assert_loads("portable.data")
    ((depth, identity),) = query("portable.data", f"""
        select max(depth), build_id from stack_profile_callsite site
        join stack_profile_frame frame on frame.id = site.frame_id
        join stack_profile_mapping mapping on mapping.id = frame.mapping
        where mapping.name = '{program}'""")
    assert depth >= 4 and identity == build_id(program)


def test_a_compressed_file_has_no_samples_there_until_inject_decompresses_it():
    record("-z", *storm(50))
    assert samples_by_comm("perf.data") == {}
    perfreel("inject", "-i", "perf.data", "-o", "perf.data")
    assert samples_by_comm("perf.data") == {"storm": 100}


def test_repair_makes_a_truncated_file_of_perfs_load():
    perf_record("whole", *storm(1000))
    Path("cut").write_bytes(Path("whole").read_bytes()[:os.path.getsize("whole") // 2])
    perfreel("repair", "-i", "cut", "-o", "perf.data")
    assert_loads()


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: path.stem)
def test_inject_mends_the_files_of_the_first_release(path):
    perfreel("inject", "-i", path, "-o", "perf.data")
    assert_loads()


@pytest.mark.parametrize("features", [
    {},
    {Feature.HOSTNAME: b.pack("I", 3) + b"ab\0"},
    {Feature.BRANCH_STACK: b"", Feature.STAT: b"", Feature.SAMPLE_TIME: b.u64s(1, 3)},
    {Feature.HOSTNAME: b.string(b"a"), Feature.BRANCH_STACK: b""},
    {Feature.CMDLINE: b.string(b"hiperf record")},
], ids=["none", "odd size", "empty ones first", "empty one last", "hiperf's command line"])
def test_features_of_any_size_load(features):
    Path("in").write_bytes(b.file(b.samples([1, 2, 3]), features=features))
    perfreel("inject", "-i", "in", "-o", "perf.data")
    assert_loads()


def test_an_event_that_lists_no_ids_loads():
    Path("in").write_bytes(b.magic(16) + b.record(Record.HEADER_ATTR, b.attr()) + b.samples([1, 2]))
    perfreel("inject", "-i", "in", "-o", "perf.data")
    assert_loads()
