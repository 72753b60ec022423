"""`stat`: exact counts, perf's layouts, and every way for a run to end."""

import csv
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from recording import wait_until
from support import PERFREEL, need_root, peer, perfreel, run, workload

CALLS = "syscalls:sys_enter_getppid"
NO_SUCH_COUNTER = "software/config=999/"


@pytest.fixture(autouse=True)
def as_root():
    need_root()


def storm(threads, calls):
    return ["--", workload("storm"), threads, calls]


def lines(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def stat(*arguments, **options):
    return lines(perfreel("stat", "-j", *arguments, **options).stderr)


def values(rows):
    return [row["counter-value"].removesuffix(".000000") for row in rows]


def is_counting(process):
    """Once the counters are on, it sleeps in ppoll."""
    return "poll" in Path(f"/proc/{process.pid}/wchan").read_text()


def test_a_tracepoint_is_counted_exactly_over_all_threads():
    assert values(stat("-e", CALLS, *storm(3, 10000))) == ["30000"]


def test_no_inherit_leaves_out_the_threads():
    assert values(stat("-i", "-e", CALLS, *storm(3, 10000))) == ["0"]


def test_a_filter_applies():
    rows = stat("-e", "syscalls:sys_enter_write", "--filter", "count == 7", "--",
                "dd", "if=/dev/zero", "of=/dev/null", "bs=7", "count=123", "status=none")
    assert values(rows) == ["123"]


def test_the_default_events_and_their_figures_are_perfs():
    def names_and_units(*command):
        rows = csv.reader(run(*command, "stat", "-x,", "-ddd", "true").stderr.splitlines())
        return [(row[2], row[1], row[6].lstrip("KMG")) for row in rows]

    assert names_and_units(PERFREEL) == names_and_units(peer("perf"))


def test_the_text_is_perfs():
    def shape(*command):
        text = run(*command, "stat", "-e", f"task-clock,{CALLS},{NO_SUCH_COUNTER}", "true").stderr
        masked = re.sub(r" *\d+\.\d+", lambda m: "9" * len(m[0]), text)
        return [line.rstrip() for line in masked.splitlines()]

    assert shape(PERFREEL) == shape(peer("perf"))


MODES = ["", "-r 2", "-I 10000", "-a -A", "-a --per-core", "-a --per-socket", "-C 0",
         "-a --per-die -I 10000", "--per-thread -t SELF", "-a -G /"]


@pytest.mark.parametrize("mode", MODES)
def test_csv_and_json_have_perfs_fields(mode):
    flags = mode.replace("SELF", str(os.getpid())).split()

    def both(form):
        # With -I, perf may print nothing for a command that exits at once.
        command = ["stat", form, "-e", "syscalls:sys_enter_swapoff", *flags, "sleep", "0.1"]
        return [run(program, *command).stderr for program in (PERFREEL, peer("perf-new"))]

    def fields(text):
        return [re.sub(r"\d+\.\d{9}|\d+(?=,100.00)|<not counted>", "0", line)
                for line in text.splitlines() if "swapoff" in line]

    ours, theirs = map(fields, both("-x,"))
    # For a cgroup the kernel's times can be stale, and perf takes that for multiplexing.
    assert ours == [re.sub(r"\d+,\d\d?\.\d\d,", "0,100.00,", line) for line in theirs] != []
    ours, theirs = map(lines, both("-j"))
    for mine, perfs in zip(ours, theirs, strict=True):
        assert [key for key in mine if key != "aggregate-number"] == list(perfs)
        assert all(isinstance(mine[key], type(perfs[key])) for key in perfs)


def test_a_name_with_the_separator_is_quoted():
    name = "software/config=2,config1=0/"
    (row,) = csv.reader(perfreel("stat", "-x,", "-e", name, "true").stderr.splitlines())
    assert row[2] == name and int(row[0]) > 0


@pytest.mark.parametrize("events", ["{},{}", "{{{},{}}}"])
def test_a_missing_event_does_not_stop_the_others(events):
    rows = stat("-e", events.format(NO_SUCH_COUNTER, CALLS), *storm(1, 500))
    assert values(rows) == ["<not supported>", "500"]


def test_a_group_counts_together():
    rows = stat("-e", f"{{{CALLS},syscalls:sys_exit_getppid}}", *storm(2, 700))
    assert values(rows) == ["1400", "1400"]
    assert rows[0]["event-runtime"] == rows[1]["event-runtime"]


def test_repeats_give_the_mean_and_its_error():
    script = f"echo x >> runs; exec {workload('storm')} 1 $(wc -l < runs)00"
    Path("run").write_text(script)
    (base,) = values(stat("-e", CALLS, "sh", "run"))
    Path("runs").unlink()
    (row,) = stat("-r", 3, "-e", CALLS, "sh", "run")
    mean = int(base) + 100
    assert values([row]) == [str(mean)]
    assert row["variance"] == round(100 * 100 / 3 ** 0.5 / mean, 2)


def test_intervals_add_up():
    rows = stat("-I", 5, "-e", CALLS, *storm(2, 300000))
    assert len(rows) > 2 and [r["interval"] for r in rows] == sorted(r["interval"] for r in rows)
    assert sum(int(v) for v in values(rows) if v != "<not counted>") == 600000


def test_an_interval_count_ends_the_run():
    assert len(stat("-I", 10, "--interval-count", 3, "-e", "cs", "sleep", 600)) == 3


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -KILL $$", 137)])
def test_the_exit_status_is_the_commands(script, status):
    assert len(stat("-e", "cs", "sh", "-c", script, status=status)) == 1


def test_a_timeout_ends_the_command():
    (row,) = stat("--timeout", 100, "-e", "duration_time", "sleep", 600)
    assert 1e8 <= float(row["counter-value"]) < 60e9


def test_a_delay_leaves_out_the_start():
    script = f"{workload('storm')} 1 1000; sleep 3; exec {workload('storm')} 1 50"
    assert values(stat("-D", 1500, "-e", CALLS, "sh", "-c", script)) == ["50"]


def test_control_commands_choose_what_is_counted():
    os.mkfifo("ctl")
    os.mkfifo("ack")
    load = f"{workload('storm')} 1"
    script = (f"{load} 1000; echo enable > ctl; read x < ack; {load} 42; "
              f"echo disable > ctl; read x < ack; {load} 1000")
    assert values(stat("-D", -1, "--control", "fifo:ctl,ack", "-e", CALLS, "sh", "-c", script)) \
        == ["42"]


@pytest.mark.parametrize("ending", ["exit", "signal"])
def test_a_running_process_is_counted_by_thread(ending):
    program = """if True:
        import os, sys, threading
        go = threading.Barrier(3)
        def work(calls):
            go.wait()
            for _ in range(calls): os.getppid()
        threads = [threading.Thread(target=work, args=(n,)) for n in (11, 22)]
        for thread in threads: thread.start()
        print(*(thread.native_id for thread in threads), flush=True)
        input(); go.wait()
        for thread in threads: thread.join()
        print(flush=True); sys.stdin.read()"""
    with subprocess.Popen(["python3", "-c", program], stdin=subprocess.PIPE, text=True,
                          stdout=subprocess.PIPE) as target:
        tids = target.stdout.readline().split()
        counter = subprocess.Popen([PERFREEL, "stat", "-j", "--per-thread", "-e", CALLS, "-p",
                                    str(target.pid)], stderr=subprocess.PIPE, text=True)
        wait_until(lambda: is_counting(counter))
        print(file=target.stdin, flush=True)
        target.stdout.readline()
        if ending == "signal":
            counter.send_signal(signal.SIGINT)
            counter.wait(60)
    rows = lines(counter.communicate(timeout=60)[1])
    assert counter.returncode == 0
    assert dict(zip((row["thread"].split("-")[-1] for row in rows), values(rows))) \
        == {str(target.pid): "0", tids[0]: "11", tids[1]: "22"}


def test_a_cgroup_is_counted_on_each_cpu(cgroup):
    cpu = max(os.sched_getaffinity(0))
    script = (f"{workload('storm')} 1 999; echo $$ > {cgroup}/cgroup.procs; "
              f"exec {workload('storm')} 2 250")
    rows = stat("-A", "-e", CALLS, "-G", cgroup.name, "taskset", "-c", cpu, "sh", "-c", script)
    counted = {row["cpu"]: value for row, value in zip(rows, values(rows))
               if value not in ("0", "<not counted>")}
    assert counted == {str(cpu): "500"} and {row["cgroup"] for row in rows} == {cgroup.name}


def test_an_alias_has_its_scale_and_unit():
    pmu = Path("sys/bus/event_source/devices/meter")
    for name, text in {"type": "1", "format/event": "config:0-7", "events/energy": "event=2",
                       "events/energy.scale": "2.5e-3", "events/energy.unit": "Joules"}.items():
        (pmu / name).parent.mkdir(parents=True, exist_ok=True)
        (pmu / name).write_text(text + "\n")
    scaled, plain = stat("-e", "{meter/energy/,page-faults}", "true",
                         env={**os.environ, "SYSFS_PATH": "sys"})
    assert scaled["unit"] == "Joules"
    assert float(scaled["counter-value"]) == pytest.approx(float(plain["counter-value"]) / 400)


def test_output_goes_to_a_file_and_can_be_appended():
    for flags in ([], ["--append"]):
        result = perfreel("stat", "-x,", "-o", "out", *flags, "-e", CALLS, *storm(1, 5))
        assert CALLS not in result.stderr
    assert re.findall(r"^(# started on|5,)", Path("out").read_text(), re.M) \
        == ["# started on", "5,"] * 2


def test_a_commands_name_stays_text():
    assert "\x1b" not in perfreel("stat", "-n", "true", "\x1b[2J").stderr


@pytest.mark.parametrize("flags, message", [
    ("-A true", "add -a"), ("-x, -j true", "either -x or -j"), ("-r 2", "needs a command"),
    ("-D -1 true", "needs --control"), ("-M ipc true", "-M"), ("-e cylces true", "'cycles'"),
])
def test_bad_flags_are_explained(flags, message):
    assert message in perfreel("stat", *flags.split(), status=2).stderr


def test_a_missing_command_is_an_error():
    assert "cannot run 'no-such'" in perfreel("stat", "no-such", status=1).stderr
