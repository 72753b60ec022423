"""Folded stacks as inputs."""

import collections
import gzip
import random
import re
from pathlib import Path

import pytest

from perfdata import KERNEL_FUNCTION, Recording
from scenes import nap, shop
from support import perfreel
from totals import folded_totals, go_stacks, inputs, report_totals

PLAIN = "main;parse 30\nmain;sort;compare 12\n"
TOTALS = {"main;parse": 30, "main;sort;compare": 12}


def save(text, path="stacks"):
    Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_a_count_is_both_the_weight_and_the_samples():
    assert report_totals("-i", save(PLAIN), fields="period,sample,dso,sym") == {
        "folded": [(12, 12, "[unknown]", "[.] compare"), (30, 30, "[unknown]", "[.] parse")]}
    perfreel("convert", "-i", "stacks", "-o", "out.pprof")
    assert go_stacks("folded", "out.pprof") == TOTALS


@pytest.mark.parametrize("text", [
    PLAIN,
    PLAIN.replace("\n", "\r\n"),
    PLAIN.replace("\n", " \t\n"),
    PLAIN.replace("\n", ".0\n"),
    PLAIN.replace(" ", "\t"),
    PLAIN.replace(" ", "   "),
    "\n\n" + PLAIN.replace("\n", "\n \n"),
    "\ufeff" + PLAIN.replace("\n", "\n\ufeff"),
    "# made in 2024\n#no count\n#\n" + PLAIN,
    "main;parse 10\nmain;sort;compare 12\nidle 0\nmain;parse 020\n",
    gzip.compress(PLAIN.encode(), mtime=0),
], ids=repr)
def test_harmless_variations_change_nothing(text):
    result = perfreel("convert", "--to", "folded", "-i", save(text))
    assert result.stdout == PLAIN and "warning" not in result.stderr


def test_standard_input_is_read_like_a_file():
    assert folded_totals("-i", "-", input=PLAIN) == TOTALS


@pytest.mark.parametrize("text", [
    "alone 1\n", "#1;main 5\n", " padded;a b 5\n", "a;;b 5\n", "007;1e5;12 5\n", "a\\b;c\\ 1\n",
    "worker 3;main 1\n",
    "a\\x3bb;step\\x202;\\x5cx41;\\x0a\\xff;caf\u00e9 1\n",
    "a 9223372036854775807\n", "f;" * 65535 + "g 1\n", "a;" + "n" * 100_000 + " 1\n",
], ids=lambda text: repr(text[:30]))
def test_unusual_lines_come_out_as_they_went_in(text):
    assert perfreel("convert", "--to", "folded", "-i", save(text)).stdout == text


def test_only_our_own_escapes_are_undone():
    assert report_totals("-i", save("a\\x3bb\\x202 1\nunit\\x2dname\\x00\\xZ 2\n"))["folded"] == [
        (1, "[.] a;b 2"), (2, "[.] unit\\x2dname\\x00\\xZ")]


def test_suffixes_mark_kernel_jit_and_inlined_frames():
    save("app;read;vfs_read_[k] 1\napp;Map.get_[j];hash_[i];mix_[i] 2\nfirst_[i] 3\napp;_[k] 4\n")
    assert report_totals("-i", "stacks")["folded"] == [
        (1, "[k] vfs_read"), (2, "[.] Map.get"), (3, "[.] first"), (4, "[.] _[k]")]
    assert folded_totals("-i", "stacks") == {
        "app;read;vfs_read": 1, "app;Map.get;hash;mix": 2, "first": 3, "app;_[k]": 4}
    assert folded_totals("-i", "stacks", "--no-inline")["app;Map.get"] == 2


def assert_round_trip(*flags):
    text = perfreel("convert", "--to", "folded", *flags).stdout
    assert text and perfreel("convert", "--to", "folded", "-i", "-", input=text).stdout == text


def test_our_folded_stacks_read_back():
    assert_round_trip("-i", shop())
    assert_round_trip("-i", nap(), "--time-kind", "wall")


@pytest.mark.parametrize("seed", range(5))
def test_any_names_read_back(seed):
    rng, made = random.Random(seed), Recording()
    pieces = [b"a", b";", b" ", b"7", b".", b"\\", b"x", b"3b", b"\n", b"\r", b"\t", b"\xc3",
              b"\xa9"]

    def name():
        return b"".join(rng.choices(pieces, k=rng.randint(1, 5))).decode(errors="surrogateescape")

    addresses = [KERNEL_FUNCTION + 16 * number for number in range(1, 60)]
    for address in addresses:
        made.ksymbol(name(), address)
    for tid in range(1, 9):
        made.comm(tid, name())
    for _ in range(200):
        made.sample(rng.choices(addresses, k=rng.randint(1, 5)), tid=rng.randint(1, 8))
    assert_round_trip("-i", made.save())


@pytest.mark.threaded
def test_lines_spread_over_files_add_up():
    rng, expected, files = random.Random(1), collections.Counter(), [""] * 7
    for _ in range(1000):
        stack, count = ";".join(rng.choices("abc", k=rng.randint(1, 6))), rng.randrange(100)
        files[rng.randrange(len(files))] += f"{stack} {count}\n"
        expected[stack] += count
    paths = [save(text, f"part{number}") for number, text in enumerate(files)]
    assert folded_totals(*inputs(*paths)) == +expected


@pytest.mark.parametrize("text, warning, totals", [
    (PLAIN + "main;worker 3 7\n", "line 3 ends in two numbers", {**TOTALS, "main;worker\\x203": 7}),
    (PLAIN + "# main;idle 7\n", "line 3 looks like a stack, but starts with '# '", TOTALS),
    (PLAIN[:-1], "line 2 has no newline", TOTALS),
])
def test_an_ambiguous_line_gets_a_warning(text, warning, totals):
    assert f"warning: stacks: {warning}" in perfreel("report", "-i", save(text)).stderr
    assert folded_totals("-i", "stacks") == totals


@pytest.mark.parametrize("text, line, cause", [
    (PLAIN + "main;cut", 3, "does not end in a space and a count"),
    (PLAIN + "\n12\n", 4, "does not end in a space and a count"),
    (PLAIN + "a;b 0x10\n", 3, "does not end in a space and a count"),
    ("stack count\n" + PLAIN, 1, "does not end in a space and a count"),
    *((f"a;b {count}\n", 1, f"has the invalid count '{count}'")
      for count in ("1.5", "-1", "+1", "1,000", "1.000", "1e3", ".0")),
    (PLAIN + "a 9223372036854775807\n", 3, "takes the total past 2^63 - 1"),
    ("a;b 18446744073709551617\n", 1, "takes the total past 2^63 - 1"),
    ("\nmain;a 1 2\nmain;b 0 4\n", 2, "ends in two numbers, as every line does"),
    (PLAIN.replace("\n", "\r"), 1, "contains a carriage return"),
    (PLAIN + "\0" * 100, 3, "contains a NUL byte"),
    ("f;" * 65536 + "g 1\n", 1, "has more than 65536 frames"),
    ("f" + ";g_[i]" * 128 + " 1\n", 1, "has more than 127 inlined frames in a row"),
    ("a;" + "n" * 2**24 + " 1\n", 1, "is longer than 16 MiB"),
], ids=lambda value: repr(value)[-30:])
def test_a_bad_line_gets_its_number_cause_and_remedy(text, line, cause):
    result = perfreel("report", "-i", save(text), status=1)
    message = f"perfreel: stacks: line {line} of the folded stacks {cause}"
    assert re.fullmatch(re.escape(message) + r"\n  hint: .+\n", result.stderr) and not result.stdout
