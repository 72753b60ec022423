"""`record -s` on kernels that write per-thread counts, and on those that only accept the attr."""

import re

import pytest

from recording import GETPPID
from support import peer, run


@pytest.mark.guests("x86-5.10", "x86-6.1", "arm-6.12", "x86-current")
def test_there_are_counts_or_a_warning(guest):
    result = guest.run(f"perfreel record -o perf.data -s -e {GETPPID} -- storm 1 300", "storm")
    table = run(peer("perf-new"), "report", "-T", "--stdio").stdout.split("PID")[-1]
    has_counts = guest.name in ("x86-5.10", "x86-current")
    assert re.findall(r"^ +\d+ +\d+ +(\d+)$", table, re.M) == ["300"] * has_counts
    assert ("-s will record no counts" in result.stderr) != has_counts
