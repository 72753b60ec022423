"""The diff command's tables and exit statuses. Its page is in export/test_page.py."""

import os
from pathlib import Path

import pytest

from elf import addresses
from perf_abi import CPU_CLOCK, PAGE_FAULTS, TASK_CLOCK
from perfdata import KERNEL_FUNCTION, MS, Recording
from scenes import nap, shop, spent
from script_output import stacks
from support import need_recording, peer, perfreel, run, workload


def rows(*arguments, **options):
    """The cells of each row, by its symbol, without its object."""
    lines = [line.split() for line in perfreel("diff", *arguments, **options).stdout.splitlines()
             if line and line[0] != "#"]
    return {cells[-1]: " ".join(cells[:7 + ("~" in cells)]) for cells in lines}


def test_a_slower_program_shows_in_time_though_its_shares_stay():
    spent("perf.data.old", hot=1000, steady=100, dropped=50)
    spent("perf.data", hot=2300, steady=120, added=30)
    assert list(rows().items()) == [
        ("[total]", "1150.00 2450.00 +1300.00 +113.0% 100.00% 100.00% +0.00"),
        ("[hot]", "1000.00 2300.00 +1300.00 +130.0% 86.96% 93.88% +6.92"),
        ("[dropped]", "50.00 0.00 -50.00 gone 4.35% 0.00% -4.35"),
        ("[added]", "0.00 30.00 +30.00 new 0.00% 1.22% +1.22"),
        ("[steady]", "100.00 120.00 +20.00 +20.0% ~ 8.70% 4.90% -3.80"),
    ]


@pytest.mark.parametrize("period, count, is_noise", [(1000, 146, True), (1000, 148, False),
                                                     (1, 101, False)])
def test_noise_is_three_standard_errors_and_counted_events_have_none(period, count, is_noise):
    events = {"page-faults": PAGE_FAULTS}
    row = rows(spent("a", events, period, f=100), spent("b", events, period, f=count))["[f]"]
    assert row.startswith(f"{100 * period} {count * period} ") and ("~" in row) == is_noise


def test_clocks_compare_whatever_their_names_and_rates():
    old = spent("a", {"cpu-clock:u": CPU_CLOCK}, MS, f=100)
    new = spent("b", {"task-clock": TASK_CLOCK}, MS // 4, f=400)
    assert rows(old, new)["[f]"].startswith("100.00 100.00 +0.00 +0.0% 100")


def test_events_that_only_one_side_has_are_named():
    assert "only the old recording has the event page-faults" in \
        perfreel("diff", shop("a"), spent("b", f=1)).stderr
    assert "no event in common" in \
        perfreel("diff", "b", spent("c", {"page-faults": PAGE_FAULTS}, f=1), status=1).stderr
    assert perfreel("diff", "a", "a").stdout.count("# Event") == 2
    assert perfreel("diff", "a", "a", "-C", "clerk").stdout.count("# Event") == 1


def test_a_compilers_clones_are_one_function():
    for path, names in (("a", ["f", "g.coldly"]), ("b", ["f.isra.0", "f.part.1.cold", "g"])):
        made = Recording()
        for number, name in enumerate(names, 1):
            address = KERNEL_FUNCTION + 16 * number
            made.ksymbol(name, address)
            made.sample(address, period=MS)
        made.save(path)
    found = rows("a", "b")
    assert set(found) == {"[total]", "f", "g", "g.coldly"} and found["f"].startswith("1.00 2.00")


def test_functions_match_across_a_rebuild():
    need_recording()
    perfreel("record", "-e", "cpu-clock:u", "-o", "a", workload("spin"), 20)
    perfreel("record", "-e", "cpu-clock:u", "-o", "b", workload("spin", "-O1", "-no-pie"), 200)
    old, new, *_ = rows("a", "b", "--fail-above", "10", status=3)["hot_original"].split()
    assert 0 < float(old) < float(new)


@pytest.mark.parametrize("count, limit, status", [(110, "10", 0), (111, "10%", 3), (50, "0", 0)])
def test_fail_above_exits_3_only_above(count, limit, status):
    result = perfreel("diff", spent("a", f=100), spent("b", f=count), "--fail-above", limit,
                      status=status)
    assert "[total]" in result.stdout and ("grew by 11.00%" in result.stderr) == bool(status)


def test_growth_from_nothing_is_above_any_limit():
    perfreel("diff", spent("a"), spent("b", f=1), "--fail-above", "1000", status=3)


def test_filters_and_time_kinds_apply_to_both_sides():
    found = rows(shop("a"), shop("b"), "-C", "porter", "--event", "cpu-clock")
    assert set(found) == {"[total]", "[write]", "in_kernel"}
    assert found["[total]"].startswith("400.00 400.00")
    assert rows(nap("a"), nap("b"), "--time-kind", "off")["[blocked]"].startswith("900.00 900.00")


def test_one_side_may_be_a_pipe():
    piped = Path(spent("b", f=2)).read_bytes()
    result = perfreel("diff", spent("a", f=1), "-", "--html", "out.html", input=piped, text=False)
    assert b"+100.0%" in result.stdout and os.path.exists("out.html")


@pytest.mark.parametrize("arguments, status, words", [
    ("a b a", 2, "two recordings"),
    ("- -", 2, "only one"),
    ("a b --html b", 2, "also an input"),
    ("a b -c ratio", 2, "perf's -c"),
    ("a missing", 1, "missing"),
])
def test_bad_arguments_say_what_is_wrong(arguments, status, words):
    before = Path(spent("b", f=1)).read_bytes()
    spent("a", f=1)
    assert words in perfreel("diff", *arguments.split(), status=status).stderr
    assert Path("b").read_bytes() == before


def test_self_time_belongs_to_the_real_function_as_in_report():
    Path("sum.c").write_text("""
        volatile int sink;
        static inline __attribute__((always_inline)) void inlined(void) { sink *= 3; }
        void real(void) { inlined(); }
        """)
    run(peer("gcc"), "-O2", "-g", "-shared", "-fPIC", "-nostdlib", "sum.c", "-o", "sum.so")
    for path, count in ("a", 1), ("b", 3):
        made = Recording()
        made.map_program("sum.so", 0x10000)
        for _ in range(count):
            made.sample(0x10000 + addresses("sum.so")["real"] + 8, period=MS)
        made.save(path)
    assert stacks("a") == [["real", "inlined"]]
    report = perfreel("report", "-i", "b", "-q", "-g", "none", "--no-children", "-s", "sym").stdout
    assert report.split() == ["100.00%", "[.]", "real"]
    found = rows("a", "b")
    assert set(found) == {"[total]", "real"} and found["real"].startswith("1.00 3.00")


def test_a_warning_of_loss_names_its_side():
    for name, lost in ("a", 3), ("b", 5):
        made = Recording()
        made.map("main")
        made.sample("main")
        made.lost(lost)
        made.save(name)
    lines = perfreel("diff", "a", "b").stderr.splitlines()
    assert [line.split(";")[0] for line in lines if " lost " in line] == [
        "perfreel: warning: old: the recording lost 3 events",
        "perfreel: warning: new: the recording lost 5 events"]
