"""An unknown date is left out, and never shown as 1970. The page's is in test_page.py."""

import gzip
import json
import os
import time
from pathlib import Path

import pytest

from perfdata import SECOND, Recording
from pprof_encoder import Field
from scenes import shop
from support import perfreel
from views import protobuf

JUNE_2025 = 1_750_000_000


def captured_on(*flags, **options):
    text = perfreel("convert", "--to", "json", *flags, text=False, **options).stdout
    return json.loads(text)["headers"]["captured-on"]


def start_in_pprof(*flags):
    output = perfreel("convert", "--to", "pprof", *flags, text=False).stdout
    return protobuf(gzip.decompress(output)).get(Field.TIME)


def test_a_file_has_its_date_and_a_pipe_has_none():
    os.utime(shop(), (0, JUNE_2025))
    assert captured_on() == "2025-06-15T15:06:40Z"
    assert " 2025\n" in perfreel("report", "--header-only").stdout
    piped = Path("perf.data").read_bytes()
    assert captured_on("-i", "-", input=piped) == ""
    assert b"captured on" not in perfreel("report", "--header-only", input=piped, text=False).stdout


@pytest.mark.parametrize("mtime", [0, 1, -1])
def test_an_mtime_that_an_archive_dropped_is_no_date(mtime):
    os.utime(shop(), (0, mtime))
    assert captured_on() == ""
    assert "captured on" not in perfreel("report", "--header-only").stdout
    # The profilers' formats need a start, so they get the time of the conversion.
    firefox = json.loads(perfreel("convert", "--to", "firefox").stdout)
    assert firefox["meta"]["startTime"] / 1000 == pytest.approx(time.time(), abs=3600)
    assert start_in_pprof()[0] / SECOND == pytest.approx(time.time(), abs=3600)


def test_folded_stacks_give_a_profile_with_no_date():
    Path("stacks").write_text("main;f 3\n")
    assert start_in_pprof("-i", "stacks") is None


def test_a_synthesized_record_has_no_time_of_day():
    made = Recording()
    made.set_wall_clock(JUNE_2025 * SECOND, JUNE_2025 * SECOND)  # as with -k realtime
    made.comm(1, "app", time=0)
    made.sample(0x1000, time=JUNE_2025 * SECOND)
    text = perfreel("script", "-i", made.save(), "-F", "tod", "--show-task-events",
                    env={**os.environ, "TZ": "UTC"}).stdout
    assert [line.split()[0] for line in text.splitlines()] == ["N/A", "2025-06-15"]
