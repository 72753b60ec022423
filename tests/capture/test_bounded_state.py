"""What the recorder holds, and what each file opens with, is bounded by what is alive."""

import collections
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from churn import GETPGID, churn, opening
from recording import (GETPPID, PERFS, Puppet, anonymous_memory, channel, info, perf_counts,
                       perf_lines, record, recorder, running, series, wait_for_samples, wait_until)
from script_output import stacks
from support import need_recording, need_root, peer, perfreel, run, workload

LIVE = ("--call-graph", "live")


def anonymous(records):
    return [line for line in records if line.endswith("//anon")]


def pids(records):
    return set(re.findall(r"COMM.*:(\d+)/\d+$", "\n".join(records), re.MULTILINE))


@pytest.mark.threaded
@pytest.mark.parametrize("mode", [["-g"], ["-z", *LIVE]], ids=" ".join)
def test_unmapped_code_is_forgotten_and_mapped_code_is_not(mode):
    with churn("--switch-output", *mode) as load:
        for _ in range(3):
            load.run("keep", 2)
            load.run_paced("jit", 1000)
        load.run("keep", 1)
        load.wait_for_opening(lambda records: len(anonymous(records)) == 7)
        load.run("calls", 5)
        load.recorder.finish()
    assert sum(len(anonymous(opening(name))) > 7 for name in series()) >= 1
    assert len(anonymous(opening(series()[-1]))) == 7
    if "live" in mode:
        assert ["main" in stack for stack in stacks(series()[-1])] == [True] * 5
    for perf in PERFS:
        assert perf_counts(series()[-1], "comm", "-G", perf=perf) == {"turnover": 5}


def test_a_dump_forgets_code_that_was_unmapped_before_its_span():
    with churn("--keep-last", "500ms") as load:
        load.run_paced("jit", 2000)
        load.run("keep", 3)

        def next_dump_is_clean():
            load.run("calls", 1)
            time.sleep(0.3)
            load.command("snapshot")
            return len(anonymous(opening(series()[-1]))) == 3

        wait_until(next_dump_is_clean, seconds=60)
        load.recorder.finish()


@pytest.mark.threaded
@pytest.mark.parametrize("verb", ["libraries", "binaries"])
def test_each_build_is_unwound_and_then_let_go(verb):
    with churn("-N", "--switch-output", *LIVE, event=GETPGID) as load:
        for _ in range(12):
            load.run(verb, 1)
            load.command("switch")
        load.wait_for_opening(lambda records: not [line for line in records if "/copy" in line])
        wait_until(lambda: not [path for path in load.open_files() if "/copy" in path])
        messages = load.recorder.finish()
    assert "warning" not in messages
    chains = [perf_lines(name, "ip,dso") for name in series() if info(name)["samples"]]
    assert len(chains) == 12
    for chain in chains:
        # Past the copy, the stack goes on to the C library's start-up code.
        copy = min(at for at, line in enumerate(chain) if "/copy" in line)
        assert any("libc" in line for line in chain[copy:])


def program_with_many_fdes(name, count):
    functions = "".join(f".type f{i},@function\nf{i}: .cfi_startproc\nret\n.cfi_endproc\n"
                        for i in range(count))
    Path("many.s").write_text(f'.section .note.GNU-stack,"",@progbits\n.text\n{functions}')
    Path("main.c").write_text("#include <unistd.h>\n"
                              "int main(void) { char c; getpgid(0); return read(0, &c, 1) < 0; }")
    run(peer("gcc"), "-O1", "-Wl,--build-id", "main.c", "many.s", "-o", name)


@pytest.mark.unsanitized
def test_tables_are_shared_by_build_and_freed_when_unused():
    need_root()
    program_with_many_fdes("big", 100000)
    table = 100000 * 40
    # Each group of 20 runs at once, until a line comes. The second has 20 distinct builds.
    data = Path("big").read_bytes()
    at = data.index(b"\3\0\0\0GNU\0") + 8
    for i in range(20):
        shutil.copy("big", f"same{i}")
        Path(f"other{i}").write_bytes(data[:at] + bytes([i]) * 4 + data[at + 4:])
        os.chmod(f"other{i}", 0o700)
    os.mkfifo("hold")
    script = ('echo; for kind in same other; do read _; for p in ./$kind*; do $p <hold & done; '
              'exec 3>hold; read _; exec 3>&-; wait; done; read _; true')
    with recorder("-N", "-e", GETPGID, *LIVE, "sh", "-c", script) as it:
        def memory():
            return anonymous_memory(it.process)

        def step(samples=None):
            it.process.stdin.write(b"\n")
            it.process.stdin.flush()
            wait_until(lambda: samples is None or info()["samples"] == samples)

        it.process.stdout.readline()
        wait_until(lambda: os.path.exists("perf.data"))
        before = memory()
        step(samples=20)
        assert memory() - before < 5 * table
        step()
        step(samples=40)
        assert memory() - before > 15 * table
        step()
        wait_until(lambda: memory() - before < 3 * table)
        it.finish()


@pytest.mark.unsanitized
def test_the_memory_of_a_burst_is_given_back():
    need_root()
    mib = 1 << 20
    with recorder("-N", "-z", "-m", "16M", "-e", GETPPID, "sh", "-c",
                  'echo; read _; "$0" 2 400000; echo; read _; true', workload("storm")) as it:
        it.process.stdout.readline()
        before = anonymous_memory(it.process)
        it.process.send_signal(signal.SIGSTOP)
        it.process.stdin.write(b"\n")
        it.process.stdin.flush()
        while it.process.stdout.readline() != b"\n":
            pass
        it.process.send_signal(signal.SIGCONT)
        wait_until(lambda: anonymous_memory(it.process) - before > 6 * mib)
        wait_until(lambda: anonymous_memory(it.process) - before < 3 * mib, seconds=30)
        it.finish()


@pytest.mark.unsanitized
def test_the_cost_of_a_thread_does_not_grow_with_those_before_it():
    with churn("-N") as load:
        def cpu_for(threads):
            tasks = Path(f"/proc/{load.recorder.process.pid}/task")
            before = sum(int(p.read_text().split()[0]) for p in tasks.glob("*/schedstat"))
            load.run("threads", threads)
            load.command("ping")
            return sum(int(p.read_text().split()[0]) for p in tasks.glob("*/schedstat")) - before

        # Walking the exited threads at each EXIT took over 100 us a thread.
        assert cpu_for(40000) < 40000 * 25000
        load.recorder.finish()
    records, lost = info()["records"], info()["lost_sideband"]
    assert records["FORK"] + records["EXIT"] + lost == 2 * 40000 + 1


@pytest.mark.threaded
@pytest.mark.parametrize("mode", [[], ["--off-cpu"]], ids=" ".join)
def test_a_process_whose_exit_was_lost_is_forgotten(mode):
    need_root()
    os.mkfifo("hold")
    script = ('for i in 1 2 3; do cat hold & done; exec 3>hold; echo; read _; '
              'echo jit 20000 | "$0"; exec 3>&-; wait; echo; read _; true')
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    with channel() as (flag, command):
        with recorder(flag, "--switch-output", "-F", 99, *mode, "sh", "-c", script,
                      workload("turnover"), **pinned) as it:
            def next_opening():
                command("switch")
                time.sleep(0.6)
                command("switch")
                return opening(series()[-1])

            it.process.stdout.readline()
            wait_until(lambda: len(pids(next_opening())) == 4)
            started = pids(opening(series()[-1]))
            it.process.send_signal(signal.SIGSTOP)
            wait_until(lambda: ") T " in Path(f"/proc/{it.process.pid}/stat").read_text())
            it.process.stdin.write(b"\n")
            it.process.stdin.flush()
            assert [it.process.stdout.readline() for _ in range(2)] == [b"done\n", b"\n"]
            it.process.send_signal(signal.SIGCONT)
            # The last of these files starts two rounds after the loss was seen.
            for _ in range(3):
                command("switch")
            assert len(pids(opening(series()[-1])) & started) == 1
            wait_until(lambda: len(pids(next_opening())) == 1, seconds=60)
            assert "records of tasks and mappings" in it.finish()
    # Only the shell's own EXIT is there, and perhaps that of its echo.
    assert sum(info(name)["records"].get("EXIT", 0) for name in series()) in (1, 2)
    assert not anonymous(opening(series()[-1]))
    assert "cat" not in perf_counts(series()[-1], "comm", "-G", "--show-switch-events")


@pytest.mark.threaded
@pytest.mark.parametrize("started", ["exec", "fork"])
@pytest.mark.parametrize("linked", ["-pie", "-no-pie"])
def test_a_process_whose_start_was_lost_is_restored(started, linked):
    need_root()
    puppet = workload("puppet", linked)
    last = 'exec "$1"' if started == "exec" else '"$1"; true'
    script = f'echo; read _; echo jit 20000 | "$0"; {last}'
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    with recorder("-e", GETPPID, *LIVE, "sh", "-c", script, workload("turnover"), puppet,
                  **pinned) as it:
        it.process.stdout.readline()
        it.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: ") T " in Path(f"/proc/{it.process.pid}/stat").read_text())
        it.process.stdin.write(b"\n")
        it.process.stdin.flush()
        assert it.process.stdout.readline() == b"done\n"
        Puppet(it.process).call(0)
        it.process.send_signal(signal.SIGCONT)
        wait_until(lambda: os.path.exists("perf.data") and
                   f"r-xp {puppet}" in perfreel("dump", "-i", "perf.data").stdout, seconds=60)
        Puppet(it.process).call(7)
        assert "records of tasks and mappings" in it.finish()
    assert [stack[0] for stack in stacks("perf.data")[-7:]] == ["_start"] * 7
    for perf in PERFS:
        assert perf_counts(fields="comm,ip,sym", perf=perf)["puppet"] == 7
        assert sum(line.endswith(" main") for line in perf_lines(fields="ip,sym", perf=perf)) == 7


def without_build_id(name, frame):
    """A program whose `inner` has a frame of this size, at the same address for any size."""
    Path(f"{name}.c").write_text(f"""
        #include <unistd.h>
        __attribute__((noinline)) int inner(void) {{
            volatile char pad[{frame}] ; pad[0] = getpgid(0); return pad[0]; }}
        int main(void) {{ char c; inner(); return write(1, "\\n", 1) + read(0, &c, 1) < 0; }}""")
    run(peer("gcc"), "-O1", "-fomit-frame-pointer", "-fno-stack-clash-protection",
        "-Wl,--build-id=none", f"{name}.c", "-o", name)


@pytest.mark.parametrize("replace", ["mv", "cp"])
def test_two_binaries_with_one_path_and_no_build_id_are_told_apart(replace):
    need_root()
    without_build_id("first", 400)
    without_build_id("second", 3000)
    shutil.copy("first", "server")
    script = f"./server; {replace} second server; ./server"
    with recorder("-e", GETPGID, *LIVE, "sh", "-c", script) as it:
        for samples in (1, 2):
            it.process.stdout.readline()
            wait_for_samples(samples)
            it.process.stdin.write(b"\n")
            it.process.stdin.flush()
        it.finish()
    frames = collections.Counter(Path(line.split()[1].strip("()")).name
                                 for line in perf_lines(fields="ip,dso") if "kernel" not in line)
    # Each stack has inner, main and _start.
    assert frames["server"] == 6


def test_a_binary_overwritten_in_place_gets_its_new_build_id():
    need_recording()
    builds = [workload("puppet"), workload("puppet", "-O1")]
    shutil.copy(builds[0], "server")
    serve = "(read n; echo $n; read _) | ./server"
    script = f"read _; {serve}; cp {builds[1]} server; {serve}"
    with channel() as (flag, command):
        with running("sh", "-c", script) as shell:
            with recorder(flag, "-p", shell.pid) as it:
                command("ping")
                shell.stdin.write(b"\n")
                for _ in builds:
                    Puppet(shell).call(0)
                    time.sleep(0.1)
                    command("ping")
                    command("ping")
                    shell.stdin.write(b"\n")
                    shell.stdin.flush()
                it.finish()
    ids = [re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1] for path in builds]
    text = run(peer("perf-new"), "script", "--show-mmap-events", "-i", "perf.data").stdout
    assert re.findall(r"<(\w+)>\]: r-xp .*/server", text) == ids


def test_an_opening_over_the_size_limit_keeps_the_history_and_is_reported():
    with churn("--switch-output=1h", "--switch-max-size=1M") as load:
        load.run_paced("keep", 4000)
        for _ in range(8):
            load.run("calls", 10)
            time.sleep(0.3)
        messages = load.recorder.finish()
    assert sum(len(perf_lines(name)) for name in series()) == 80
    assert messages.count("each file opens with") == 1 and "raise the size limit" in messages


def test_a_cap_that_one_file_exceeds_is_reported():
    with churn("--keep-last=1h", "--switch-max-size=10K") as load:
        load.run("calls", 50000)
        messages = load.recorder.finish()
    assert "--switch-max-size 10.0 KiB cannot be met" in messages and len(series()) == 1


def test_sideband_alone_does_not_outgrow_the_cap():
    with churn("--switch-output=1h", "--switch-max-size=1M") as load:
        load.run_paced("threads", 16000, batch=1000)
        load.recorder.finish()
    assert len(series()) > 1 and sum(map(os.path.getsize, series())) <= 1 << 20


@pytest.mark.threaded
@pytest.mark.parametrize("mode", [[], ["-z"], ["--switch-output=200K"]], ids=" ".join)
def test_max_size_stops_the_recording(mode):
    need_root()
    result = record("--max-size", "300K", *mode, "-e", GETPPID, "--",
                    workload("storm"), 1, 10 ** 12)
    files = series() or ["perf.data"]
    assert 300 << 10 <= sum(map(os.path.getsize, files)) < 500 << 10
    samples = sum(len(perf_lines(name, perf="perf-new")) for name in files)
    assert re.search(r"perf size limit reached \([34]\d\d KB\), stopping session", result.stderr)
    assert f"({samples} samples)" in result.stderr


def test_max_size_is_refused_for_a_flight_recorder():
    need_recording()
    assert "--switch-max-size" in record("--max-size=1M", "--keep-last=1s", "true", status=2).stderr
