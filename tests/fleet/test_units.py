"""The systemd units are valid, and their commands work together."""

import re
import signal
from pathlib import Path

import pytest

from pushing import summaries_in
from recording import running, wait_until
from support import PERFREEL, ROOT, need_root, peer, run, workload
from totals import report_totals

pytestmark = pytest.mark.unsanitized

UNITS = {path.name: path.read_text() for path in ROOT.glob("packaging/*.service")}


def test_systemd_accepts_the_units():
    for name, unit in UNITS.items():
        Path(name).write_text(unit.replace("ExecStart=perfreel", f"ExecStart={PERFREEL}"))
    result = run(peer("systemd-analyze"), "verify", "--man=no", *(f"./{name}" for name in UNITS))
    assert len(UNITS) == 2 and "perfreel" not in result.stderr


def command_of(name, **variables):
    unit = UNITS[name].replace("\\\n", "").replace("/var/lib/", "")
    variables = dict(re.findall(r'^Environment="(\w+)=(.*)"', unit, re.MULTILINE), **variables)
    line = re.search(r"ExecStart=perfreel (.*)", unit)[1]
    return [PERFREEL, *re.sub(r"\$(\w+)", lambda found: variables[found[1]], line).split()]


def test_what_the_one_records_the_other_pushes():
    need_root()
    Path("perfreel").mkdir()
    record = command_of("perfreel.service", RECORD_FLAGS="--label zone=a")
    run(*record, "--dry-run")
    record.remove("-a")
    with running(*command_of("perfreel-push.service")) as push:
        for starts in (1, 2):
            run(*record, "--", workload("spin"), 200)
            wait_until(lambda: len(summaries_in("perfreel-push/summaries")) == starts)
        push.send_signal(signal.SIGTERM)
        assert push.wait(60) == 0
    recorded, pushed = (report_totals("-i", source, fields="sample,zone,cgroup,sym")
                        for source in ("perfreel", "perfreel-push/summaries"))
    assert recorded["cpu-clock"] == pushed["cpu"] != []
