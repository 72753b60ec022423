"""`list`, access to tracefs, and the feature sections that describe the host."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from support import PERFREEL, need_recording, need_root, peer, perfreel, run, workload


def names(*arguments, **options):
    return perfreel("list", "--raw-dump", *arguments, **options).stdout.split()


def test_list_agrees_with_perf():
    need_root()
    listed = run(peer("perf"), "list", "--raw-dump", "tracepoint").stdout.split()
    # Newer perfs also list the tracer's own records, which have no id to be recorded by.
    listed = [name for name in listed
              if not name.startswith("ftrace:") or name in ("ftrace:function", "ftrace:print")]
    assert sorted(names("tracepoint")) == sorted(listed) and len(listed) > 100
    assert {"cpu-clock", "page-faults", "context-switches"} <= set(names("sw"))
    assert set(names("sw") + listed) <= set(names())


def test_list_takes_globs_and_words():
    need_root()
    assert names("sched:sched_sw?tch") == ["sched:sched_switch"]
    assert {"cpu-clock", "syscalls:sys_enter_clock_gettime"} <= set(names("clock"))
    assert "no event" in perfreel("list", "nothing-like-it").stderr


def test_list_shows_a_pmus_events_and_terms():
    files = {"type": "4", "events/loads": "event=0xcd", "events/loads.unit": "B",
             "format/event": "config:0-7"}
    for name, text in files.items():
        path = Path("sys/bus/event_source/devices/cpu", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    listed = perfreel("list", "--details", "pmu", env={**os.environ, "SYSFS_PATH": "sys"}).stdout
    assert [line.split()[0] for line in listed.splitlines()] == [
        "cpu/loads/", "event=0xcd", "cpu/event=N/", "rNNN"]


def without_tracefs(*command, **options):
    """Runs the command in a mount namespace of its own, where tracefs is not mounted."""
    need_root()
    script = 'umount -a -t tracefs,debugfs; "$@"; s=$?; grep -c tracefs /proc/mounts; exit $s'
    return run(peer("unshare"), "--mount", "sh", "-c", script, "sh", *command, **options)


def test_an_unmounted_tracefs_is_read_and_left_unmounted():
    result = without_tracefs(PERFREEL, "list", "--raw-dump", "sched:sched_switch")
    assert result.stdout.split() == ["sched:sched_switch", "0"]


def test_without_privilege_the_other_events_are_still_listed():
    powerless = [peer("setpriv"), "--bounding-set=-all", PERFREEL, "list"]
    result = without_tracefs(*powerless)
    assert "cpu-clock" in result.stdout and "run as root" in result.stderr
    assert "run as root" in without_tracefs(*powerless, "tracepoint", status=1).stderr


@pytest.mark.parametrize("perf", ["perf", "perf-new"])
@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_perf_reads_the_same_host_as_it_would_write(perf, output):
    def host(recorder, output, *flags):
        stream = run(recorder, "record", *flags, "-e", "cs:u", "-o", output, "true", text=False)
        header = run(peer(perf), "report", "--header-only", "-I", "-i", output,
                     input=stream.stdout, text=False).stdout.decode()
        wanted = r"^#(?: (?:hostname|os rel|arch|nrcpus|cpudesc|cpuid|total mem|sibling|CPU \d" \
                 r"|node\d+ cpu)|  L\d).*"
        return sorted(re.findall(wanted, header, re.MULTILINE))

    need_recording()
    ours = host(PERFREEL, output)
    assert len(ours) >= 10 and ours == host(peer("perf"), "reference", "--no-bpf-event", "-B")


def test_a_group_of_tracepoints_is_filtered_and_decoded():
    need_root()
    perfreel("record", "-o", "perf.data",
             "-e", "{syscalls:sys_e*_getppid}", "--filter", 'comm == "storm"',
             "-e", "sched:sched_process_exec/name=started/", "--", workload("storm"), 1, 7)
    lines = run(peer("perf"), "script", "-F", "event,trace").stdout.splitlines()
    assert Counter(line.split()[0] for line in lines) == {
        "started:": 1, "syscalls:sys_enter_getppid:": 7, "syscalls:sys_exit_getppid:": 7}
    assert f"filename={workload('storm')}" in lines[0]
