"""Which inputs are imported, and how they combine with recordings in each command."""

import gzip
import random
from pathlib import Path

import pytest

from perfdata import MS
from pprof_encoder import Pprof, field
from scenes import shop, spent
from support import perfreel
from totals import folded_totals, go_stacks, inputs, report_totals


def pprof(path="in.pprof"):
    made = Pprof("samples/count", "cpu/nanoseconds")
    return made.sample("main;f", 2, 2 * MS, comm="a").sample("main;g", 1, MS, comm="b").save(path)


def folded(path="in.folded", f=2, g=1):
    Path(path).write_text(f"main;f {f}\nmain;g {g}\n")
    return path


@pytest.mark.parametrize("data", [
    b"", b"\n\n", b"# only a comment 1\n", b"Some prose,\nwritten in 2024\nand then edited.\n",
    b'{\n"a": 1,\n"b": 2\n}\n', b"int a = 1;\nint b = 2;\n", b"<svg>" + b"a;b " * 20_000,
    b"dd 7 [000] 1.000001: raw_syscalls:sys_exit: NR 0 = 1\n" * 3,
    b"goroutine profile: total 1\n1 @ 0x42da75 0x45dd04\n", "a;b 1\n".encode("utf-16"),
    field(1, field(8, 12345) + field(10, 1)) * 9, gzip.compress(b"hello\n", mtime=0),
    bytes(100), random.Random(1).randbytes(1000),
], ids=lambda data: repr(data[:20]))
def test_other_files_are_not_imported(data):
    Path("other").write_bytes(data)
    assert "other is not a perf.data recording" in perfreel("report", "-i", "other",
                                                            status=1).stderr


def test_a_recording_with_a_corrupt_start_is_not_imported():
    whole, rng = Path(shop()).read_bytes(), random.Random(1)
    for data in (*(whole[cut:] for cut in range(1, 40)),
                 *(rng.randbytes(size) + whole[size:] for size in range(1, 40))):
        Path("corrupt").write_bytes(data)
        assert "not a perf.data recording" in perfreel("report", "-i", "corrupt", status=1).stderr


@pytest.mark.parametrize("order", [1, -1])
def test_a_pprof_event_joins_the_recorded_event_that_it_was_named_for(order):
    perfreel("convert", "-i", shop(), "-o", "shop.pprof")
    alone = report_totals("-i", "perf.data", fields="period,sample,comm,dso,sym")
    both = report_totals(*inputs(*["perf.data", "shop.pprof"][::order]),
                         fields="period,sample,comm,dso,sym")
    assert list(both.values()) == [[(2 * period, 2 * samples, *rest)
                                    for period, samples, *rest in rows] for rows in alone.values()]


def test_other_pprof_events_stay_apart():
    heap = Pprof("inuse_space/bytes").sample("f", 4096).save()
    assert report_totals(*inputs(spent("perf.data", f=3), heap), fields="period") == {
        "cpu-clock": [(3 * MS,)], "inuse_space": [(4096,)]}


def test_folded_counts_are_never_added_to_another_event():
    tables = report_totals(*inputs(spent("perf.data", f=3), folded(), pprof()), fields="period")
    assert tables == {"cpu-clock": [(6 * MS,)], "folded": [(3,)]}


@pytest.mark.parametrize("workers", [1, 2])
def test_values_of_one_name_in_different_units_are_never_added(workers):
    paths = [Pprof(f"space/{unit}").sample("f", 1).save(f"{number}.pb")
             for number, unit in enumerate(["bytes", "bytes", "pages"])]
    message = perfreel("report", "--workers", workers, *inputs(*paths), status=1).stderr
    assert "'bytes'" in message and "'pages'" in message


def test_several_inputs_convert_to_one_output():
    perfreel("convert", *inputs(pprof("one"), pprof("two")), "-o", "out.pprof")
    assert go_stacks("cpu", "out.pprof") == go_stacks("cpu", "one", "two") == {
        "main;f": 4 * MS, "main;g": 2 * MS}
    assert folded_totals(*inputs("out.pprof", spent("perf.data", f=3))) == {
        "a;main;f": 4 * MS, "b;main;g": 2 * MS, "program;[main];[f]": 3 * MS}


def diff_rows(*arguments):
    """Maps each symbol to its old and new value."""
    lines = [line.split() for line in perfreel("diff", *arguments).stdout.splitlines()]
    return {cells[-1]: (cells[0], cells[1]) for cells in lines if cells and cells[0] != "#"}


def test_diff_compares_two_imported_files():
    assert diff_rows(folded("old", f=200), folded("new", f=50, g=7)) == {
        "[total]": ("201", "57"), "f": ("200", "50"), "g": ("1", "7")}
    slower = Pprof("cpu/milliseconds").sample("main;f", 9).save("slower")
    assert diff_rows(pprof(), slower) == {
        "[total]": ("3.00", "9.00"), "f": ("2.00", "9.00"), "g": ("1.00", "0.00")}


@pytest.mark.parametrize("export", ["old.pprof", "old.folded"])
def test_diff_pairs_an_export_with_a_recording(export):
    perfreel("convert", "-i", spent("old.data", f=3, g=2), "-o", export)
    assert diff_rows(export, spent("new.data", f=5, g=2)) == {
        "[total]": ("5.00", "7.00"), "[f]": ("3.00", "5.00"), "[g]": ("2.00", "2.00")}


def test_diff_warns_that_it_takes_folded_counts_as_time():
    assert "taken as nanoseconds" in perfreel("diff", folded(), spent("new.data", f=5)).stderr


def test_diff_does_not_guess_which_of_several_events_is_folded():
    assert "no event in common" in perfreel("diff", folded(), shop(), status=1).stderr
    assert diff_rows(folded(), shop(), "--event", "page-faults")["[total]"] == ("3", "100")


def test_filters_apply_to_imported_samples():
    assert folded_totals("-i", pprof(), "--comms", "b") == {"b;main;g": MS}
    assert folded_totals("-i", pprof(), "--symbols", "f") == {"a;main;f": 2 * MS}
    assert folded_totals("-i", folded(), "--max-stack", 1) == {"f": 2, "g": 1}


@pytest.mark.parametrize("make", [pprof, folded])
@pytest.mark.parametrize("command", [
    "script", "convert --to json", "convert --to ctf -o out", "convert --to firefox",
    "report --time 1,2", "inject -o out",
])
def test_a_view_of_single_samples_says_that_it_needs_them(make, command):
    result = perfreel(*command.split(), "-i", make(), status=None)
    assert result.returncode and not result.stdout and not Path("out").exists()
    assert {pprof: "a pprof profile", folded: "folded stacks"}[make] in result.stderr
    assert "single samples" in result.stderr
