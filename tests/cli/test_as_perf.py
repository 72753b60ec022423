"""The command lines that hotspot and perf2bolt run as perf, and the text that they match."""

import re

import pytest

from perf_abi import Sample
from perf_encoder import Encoder
from perfdata import DEFAULT_FIELDS, Recording
from recording import record
from support import need_recording, peer, perfreel, run, workload


def test_hotspot_finds_the_features_that_it_asks_about():
    options = perfreel("version", "--build-options").stdout
    for name in ("zstd", "aio", "libtraceevent"):
        assert f" {name}: [ on  ]" in options
    assert " libpython: [ OFF ]" in options
    assert {"--switch-events", "--sample-cpu"} <= set(perfreel("record", "--help").stdout.split())


def test_the_build_options_are_rows_of_perfs():
    def rows(text):
        return set(re.findall(r"^(.{22}): \[ (?:on |OFF) ]  # (HAVE_\w+)", text, re.M))

    ours = perfreel("version", "--build-options").stdout
    theirs = "".join(run(peer(perf), "version", "--build-options").stdout
                     for perf in ("perf", "perf-new"))
    assert rows(ours) <= rows(theirs) and len(rows(ours)) == ours.count("\n") - 1
    assert perfreel("-vv").stdout == ours


@pytest.mark.parametrize("word", ["version", "--version", "-v"])
def test_the_version_alone_is_one_line(word):
    assert re.fullmatch(r"perfreel \d+\.\d+\.\d+\n", perfreel(word).stdout)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    need_recording()
    path = tmp_path_factory.mktemp("bolt") / "perf.data"
    record("-N", "-o", path, "-e", "cpu-clock:u", "sh", "-c", '"$0" 20; true', workload("spin"))
    return path


def beside_perf(command, path):
    """The words of each line, from us and from perf."""
    arguments = [*command.split(), "-f", "-i", path]
    return [[line.split() for line in result.stdout.splitlines()]
            for result in (perfreel(*arguments), run(peer("perf-new"), *arguments))]


@pytest.mark.parametrize("fields", ["pid,event,ip", "pid,ip,brstack", "pid,brstack"])
def test_perf2bolt_gets_perfs_samples(recording, fields):
    ours, perfs = beside_perf(f"script -F {fields}", recording)
    assert ours == perfs and ours


@pytest.mark.parametrize("kind, record_type", [("mmap", "MMAP2"), ("task", "FORK")])
def test_perf2bolt_gets_perfs_sideband(recording, kind, record_type):
    ours, perfs = ([text for line in lines for text in re.findall("PERF_RECORD.*", " ".join(line))]
                   for lines in beside_perf(f"script --show-{kind}-events --no-itrace", recording))
    assert ours == perfs and any(record_type in text for text in ours)


def test_perf2bolt_gets_perfs_build_ids(recording):
    ours, perfs = beside_perf("buildid-list", recording)
    assert sorted(ours) == sorted(perfs) and str(workload("spin")) in [path for _, path in ours]


def test_perf2bolt_gets_perfs_branches_and_addresses():
    made = Recording(branches=True)
    made.sample(0x1000, branches=[(0x2000, 0x1000, 1), (0x3000, 0x2000, 2)])
    ours, perfs = beside_perf("script -G -F pid,ip,brstack", made.save_file())
    assert ours == perfs and len(ours[0]) == 4

    need_recording()
    record("-N", "-e", "page-faults:u", "-c", "1", "-d", "true")
    ours, perfs = beside_perf("script -F pid,event,addr,ip", "perf.data")
    assert ours == perfs and ours


@pytest.mark.parametrize("field, remedy", [
    ("addr", "-d"), ("data_src", "-d"), ("weight", "-W"), ("cpu", "--sample-cpu"), ("time", "-T"),
    ("iregs", "-I"), ("uregs", "--user-regs"), ("phys_addr", "--phys-data"),
])
def test_a_field_that_the_samples_lack_gets_perfs_sentence(field, remedy, tmp_path):
    encoder = Encoder(fields=Sample.IDENTIFIER | Sample.IP | Sample.TID)
    (tmp_path / "perf.data").write_bytes(encoder.file(encoder.sample(1)))
    sentence = re.search(r"Samples for .*", run(peer("perf-new"), "script", "-F", f"ip,{field}",
                                                status=None).stderr)[0]
    assert perfreel("script", "-F", f"ip,{field}", status=2).stderr == (
        f"perfreel: {sentence}\n  hint: leave it out, or record again with {remedy}\n")


@pytest.mark.parametrize("field, attribute", [("pid", "TID"), ("tid", "TID"), ("ip", "IP")])
def test_the_sentence_names_even_the_most_basic_fields(field, attribute, tmp_path):
    (tmp_path / "perf.data").write_bytes(Encoder(fields=Sample.TIME).file(b""))
    assert f"do not have {attribute} attribute set. Cannot print '{field}' field." in perfreel(
        "script", "-F", field, status=2).stderr


def test_absent_branch_stacks_are_only_a_warning_as_perf_goes_on():
    made = Recording(fields=DEFAULT_FIELDS)
    made.sample(0x1000)
    result = perfreel("script", "-F", "pid,brstack", "-i", made.save())
    assert result.stdout.split() == ["1"]
    assert result.stderr.count("do not have BRANCH_STACK attribute set") == 1
