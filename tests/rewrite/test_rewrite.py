"""inject and repair, with stock perf producing the inputs and checking the outputs."""

import fcntl
import json
import os
import re
import resource
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import pytest

from perf_abi import Feature, Misc, Record
from perf_encoder import Encoder
from recording import perf_lines
from support import PERFREEL, as_perf_records, need_root, peer, perfreel, run, workload

CALLS = 2000
GETPPID = ["-e", "syscalls:sys_enter_getppid"]
CORPUS = sorted(Path(os.environ.get("PERFREEL_CORPUS", "/nonexistent")).glob("*.data"))
# Records that carry metadata or structure, which a rewrite moves or regenerates.
FRAMING = re.compile(r"ATTR|FEATURE|TRACING_DATA|BUILD_ID|FINISHED_ROUND|COMPRESSED2?|VENDOR_\d+")


def record_command(perf, *arguments):
    need_root()
    return [peer(perf), "record", "-q", "-B", "--no-bpf-event", *map(str, arguments)]


def storm(threads=1):
    return [workload("storm"), threads, CALLS // threads]


def script(perf, path, fields=None):
    """Pipe format goes through a pipe, as it would in real use."""
    stream = Path(path).read_bytes() if is_pipe_format(path) else b""
    command = [peer(perf), "script", "-f", "-i", "-" if stream else path]
    command += ["-G", "-F", fields] if fields else []
    result = run(*command, input=stream, text=False, timeout=30, status=None)
    return result.stdout.decode(errors="replace").splitlines()


def is_pipe_format(path):
    with open(path, "rb") as recording:
        return recording.read(16)[8:].strip(b"\0") == b"\x10"


def inject_to_pipe(source, target, *flags):
    with open(target, "wb") as output:
        return perfreel("inject", "-i", source, *flags, stdout=output)


def info(path):
    return json.loads(perfreel("info", "--json", "-i", path).stdout)


def build_ids(path):
    lines = run(peer("perf-new"), "buildid-list", "-i", path).stdout.splitlines()
    return {name: id for id, name in (line.split(None, 1) for line in lines if line[0] != " ")}


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    path = tmp_path_factory.mktemp("traced") / "perf.data"
    run(*record_command("perf", "-o", path, *GETPPID, "-e", "cpu-clock/name=tick/", *storm(2)))
    return path


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [[], ["-z3"]], ids=["plain", "compressed"])
def test_perf_sees_no_change_through_pipe_and_file(traced, flags):
    inject_to_pipe(traced, "piped", *flags)
    with open("piped", "rb") as piped:
        perfreel("inject", "-i", "-", "-o", "filed", *flags, stdin=piped)
    assert is_pipe_format("piped") and not is_pipe_format("filed")
    assert (os.path.getsize("filed") < traced.stat().st_size / 2) == bool(flags)
    assert os.stat("filed").st_mode & 0o777 == 0o600

    expected = script("perf", traced)
    assert sum(GETPPID[1] in line for line in expected) in as_perf_records(CALLS)
    assert script("perf", "piped") == script("perf", "filed") == expected
    assert script("perf-new", "piped") == script("perf-new", "filed") == script("perf-new", traced)
    assert len(script("perf-new", "filed")) == len(expected)

    def header(path):
        text = run(peer("perf"), "report", "--header-only", "-I", "-i", path).stdout
        return [line for line in text.splitlines()
                if not re.search("captured on|offset|data size|ompress|missing feat", line)]

    assert header("filed") == header(traced)


def test_the_output_may_name_the_input(traced):
    Path("same").write_bytes(traced.read_bytes())
    perfreel("inject", "-z", "-i", "same", "-o", "same")
    perfreel("inject", "-i", "same", "-o", "same")
    assert script("perf", "same") == script("perf", traced)
    assert os.listdir() == ["same"]


def test_a_directory_becomes_one_file_in_time_order():
    run(*record_command("perf", "--threads", "-z", "-m", "16M", "-o", "directory", *GETPPID,
                        workload("storm"), 2, 10 * CALLS))
    perfreel("inject", "-i", "directory", "-o", "single")
    times = [float(line.rstrip(": ")) for line in script("perf", "single", "time")]
    # With --threads -z, perf sometimes leaves out the end of a data file.
    assert len(times) == len(perf_lines("directory", "time", status=None)) > 10 * CALLS
    assert times == sorted(times)
    assert info("single")["records"]["FINISHED_ROUND"] > 1


@pytest.mark.parametrize("command", [["inject"], ["repair"], ["convert", "--to", "json"]])
def test_no_output_is_written_into_an_input_directory(command):
    os.mkdir("in")
    encoder = Encoder()
    features = {Feature.DIR_FORMAT: encoder.u64s(1)}
    files = {"data": encoder.file(encoder.comm(b"x"), features=features),
             "data.0": encoder.samples([1, 2])}
    for name, content in files.items():
        Path("in", name).write_bytes(content)
    for source in "in", "in/data":
        for name in "data", "data.0", "data.1":
            perfreel(*command, "-i", source, "-o", f"in/{name}", status=2)
    assert {path.name: path.read_bytes() for path in Path("in").iterdir()} == files


def test_a_stream_of_counts_becomes_a_file_that_perf_stat_reports():
    need_root()
    stream = run(peer("perf"), "stat", "record", "-o", "-", "-e", "task-clock,page-faults", "true",
                 text=False).stdout
    perfreel("inject", "-o", "counts", input=stream, text=False)
    assert re.search(r"\d +page-faults", run(peer("perf"), "stat", "report", "-i", "counts").stderr)


@pytest.mark.parametrize("perf", ["perf", "perf-new"])
def test_build_ids_are_added_to_a_compressed_pipe(perf):
    stream = run(*record_command(perf, "-z", "-o", "-", *storm()), text=False).stdout
    perfreel("inject", "-b", "-o", "identified", input=stream, text=False)
    found = build_ids("identified")
    (libc,) = (name for name in found if "/libc.so" in name and "peers" not in name)
    for path in (libc, str(workload("storm"))):
        assert found[path] == run(peer("perf"), "buildid-list", "-i", path).stdout.strip()
    assert found["[kernel.kallsyms]"] == run(peer("perf"), "buildid-list", "-k").stdout.strip()


def test_a_replaced_binary_gets_no_build_id():
    for name in ("storm", "spin"):
        Path(name).write_bytes(workload(name).read_bytes())
        Path(name).chmod(0o700)
    run(*record_command("perf", "--no-buildid-mmap", "-o", "before", "./storm", 1, 1))
    os.rename("spin", "storm")
    result = perfreel("inject", "-bv", "-i", "before", "-o", "after")
    assert f"no build-id for {Path('storm').resolve()}" in result.stderr
    assert not any(name.endswith("/storm") for name in build_ids("after"))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("major, generation", [(254, 0), (259, 0), (0, 0), (8, 77)])
def test_a_mapping_falsely_flagged_as_having_a_build_id_is_corrected(order, major, generation):
    encoder = Encoder(order)
    body = encoder.pack("IIQQQIIQQII", 7, 8, 0x1000, 0x1000, 0, major, 1, 1234, generation, 5, 2)
    Path("flagged").write_bytes(encoder.file(
        encoder.sideband(Record.MMAP2, body + b"/a\0", misc=Misc.USER | Misc.MMAP_BUILD_ID)
        + encoder.mmap2(0x2000, b"/b", bytes(7) + b"\1") + encoder.sample(1)))
    expected = [f"{major:02x}:01 1234 {generation}]: r-xp /a", "<0000000000000001>]: r-xp /b"]
    assert all(text in perfreel("dump", "-i", "flagged").stdout for text in expected)
    if order == "<":
        perfreel("inject", "-i", "flagged", "-o", "mended")
        shown = run(peer("perf"), "script", "-i", "mended", "--show-mmap-events").stdout
        assert all(text in shown for text in expected)


def test_a_failed_write_leaves_the_old_output(traced):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    Path("out").write_text("old")
    for command in ("inject", "repair"):
        result = perfreel(command, "-i", traced, "-o", "out", status=1, preexec_fn=limit_file_size)
        assert "File too large" in result.stderr
        assert os.listdir() == ["out"] and Path("out").read_text() == "old"


@pytest.mark.parametrize("by_terminal", [True, False])
def test_ctrl_c_lets_the_recorder_end_its_stream_but_a_kill_leaves_nothing(traced, by_terminal):
    stream = perfreel("inject", "-i", traced, text=False).stdout
    keyboard, terminal = os.openpty()

    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)

    with subprocess.Popen([PERFREEL, "inject", "-o", "out"], stdin=subprocess.PIPE, bufsize=0,
                          start_new_session=True, preexec_fn=take_terminal) as inject:
        inject.stdin.write(stream[:-1])  # more than a pipe holds, so inject has started
        if by_terminal:
            os.write(keyboard, b"\x03")
            assert os.read(keyboard, 2) == b"^C"
            inject.stdin.write(stream[-1:])
        else:
            inject.send_signal(signal.SIGINT)
            inject.wait(30)
    os.close(keyboard)
    os.close(terminal)
    if by_terminal:
        assert inject.returncode == 0 and script("perf", "out") == script("perf", traced)
    else:
        assert inject.returncode == -signal.SIGINT and not os.listdir()


def test_corruption_stops_inject_but_repair_loses_only_one_block():
    run(*record_command("perf", "-m", "16M", "-o", "whole", *GETPPID, workload("storm"), 1, 50_000))
    perfreel("inject", "-z", "-i", "whole", "-o", "damaged")
    content = bytearray(Path("damaged").read_bytes())
    content[len(content) // 2] ^= 0xFF
    Path("damaged").write_bytes(content)

    result = perfreel("inject", "-i", "damaged", "-o", "damaged", status=1)
    assert "repair" in result.stderr and Path("damaged").read_bytes() == content
    assert "offset" in perfreel("repair", "-i", "damaged", "-o", "mended", status=1).stderr
    assert 25_000 < len(script("perf", "mended", "time")) < 50_000


def recovered(*arguments):
    result = perfreel("repair", *arguments, "-o", "repaired")
    count = int(re.search(r"Recovered (\d+) samples", result.stderr)[1])
    assert info("repaired")["complete"]
    return count, result.stderr


@pytest.mark.parametrize("perf, flags", [("perf", []), ("perf", ["-z"]), ("perf-new", ["-z"])])
def test_repair_recovers_a_killed_perfs_tracepoints(perf, flags):
    """With --no-buffering, perf has written each event by the time that it falls asleep."""
    load = f"{workload('storm')} 1 {CALLS}; exec sleep 60"
    command = record_command(perf, "--no-buffering", "-o", "killed", *flags, *GETPPID, "--filter",
                             'comm == "storm"', "sh", "-c", load)
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as recorder:
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            result = perfreel("info", "--json", "-i", "killed", status=None)
            if result.returncode == 0 and json.loads(result.stdout)["samples"] >= CALLS:
                break
            time.sleep(0.02)
        os.killpg(recorder.pid, signal.SIGKILL)
    before = Path("killed").read_bytes()

    for command in ["script"], ["inject", "-o", "copy"]:
        assert "perfreel repair" in perfreel(*command, "-i", "killed").stderr
    count, messages = recovered("-i", "killed")
    assert count in as_perf_records(CALLS) and "tracefs" in messages
    assert Path("killed").read_bytes() == before
    lines = script("perf", "repaired", "comm,event,trace")
    assert [line.split()[:2] for line in lines] == [["storm", f"{GETPPID[1]}:"]] * count
    assert "100.00%" in run(peer(perf), "report", "--stdio", "-i", "repaired").stdout


def as_if_killed(path):
    """What perf leaves when it dies: its records, a data size of 0, and no features."""
    content = Path(path).read_bytes()
    start, size = struct.unpack_from("QQ", content, 40)
    Path("killed").write_bytes(content[:48] + bytes(8) + content[56:start + size])


def test_a_killed_perfs_stacks_are_unwound_and_symbolized_as_if_it_had_finished():
    run(*record_command("perf", "-o", "whole", "-e", "cpu-clock", "-c", 20000, "--call-graph",
                        "dwarf,2048", *storm()))
    as_if_killed("whole")
    whole, killed = (perfreel("convert", "--to", "folded", "-i", path, "-o", "-").stdout
                     for path in ("whole", "killed"))
    assert "start_thread;" in whole and "syscall" in whole
    assert killed == whole


def test_repair_keeps_a_truncated_file_up_to_the_cut(traced):
    content = traced.read_bytes()[:100_001]
    Path("cut").write_bytes(content)
    at, samples = struct.unpack_from("Q", content, 40)[0], 0
    while at + 8 <= len(content):
        kind, _, size = struct.unpack_from("IHH", content, at)
        at += size
        samples += kind == Record.SAMPLE and at <= len(content)
    assert recovered("-i", "cut")[0] == len(script("perf", "repaired")) == samples > 500


@pytest.mark.parametrize("perf", ["perf", "perf-new"])
def test_repair_joins_the_files_of_a_compressed_rotation(perf):
    piece = f"{workload('storm')} 1 {CALLS}"
    # perf misses a signal that comes just before it sleeps, so that is repeated now and then.
    rotate = ("i=0; until [ $(ls piece.* | wc -l) -ge {} ]; do "
              "[ $((i % 150)) = 0 ] && kill -USR2 $PPID; i=$((i + 1)); sleep .02; done; sleep .02")
    load = "; ".join([piece, rotate.format(1), piece, rotate.format(2), piece])
    run(*record_command(perf, "-z", "--switch-output", "-o", "piece", *GETPPID, "--filter",
                        'comm == "storm"', "sh", "-c", load))
    pieces = sorted(Path().glob("piece.*"))
    assert len(pieces) >= 3
    count, _ = recovered("-i", *pieces)
    assert count in as_perf_records(3 * CALLS)
    assert [line.strip() for line in script(perf, "repaired", "comm")] == ["storm"] * count


def test_repair_joins_our_own_rotation_in_an_order_that_perf_accepts():
    need_root()
    perfreel("record", "-o", "piece", "--switch-output=1M", "-m", "32M", *GETPPID, "--",
             workload("storm"), 2, 50_000)
    pieces = sorted(Path().glob("piece.*"))
    assert len(pieces) > 1 and recovered("-i", *pieces)[0] == 100_000
    result = run(peer("perf"), "script", "-i", "repaired", "-F", "time")
    assert len(result.stdout.splitlines()) == 100_000 and not result.stderr


def test_repair_joins_runs_of_the_same_events_and_no_others(traced):
    run(*record_command("perf", "-o", "again", *GETPPID, "-e", "cpu-clock/name=tick/", *storm()))
    recovered("-i", traced, "-i", "again")
    assert script("perf", "repaired") == script("perf", traced) + script("perf", "again")

    run(*record_command("perf", "-o", "other", "-e", "page-faults", "true"))
    result = perfreel("repair", "-i", traced, "-i", "other", "-o", "mixed", status=1)
    assert "other differs" in result.stderr and not Path("mixed").exists()


def test_repair_refuses_to_change_its_input(traced):
    os.link(traced, "alias")
    assert "never modifies" in perfreel("repair", "-i", traced, "-o", "alias", status=2).stderr
    assert "-o" in perfreel("repair", "-i", traced, status=2).stderr


@pytest.mark.corpus
@pytest.mark.parametrize("path", CORPUS, ids=[path.stem for path in CORPUS])
def test_a_public_file_survives_a_round_trip(path):
    def essence(name):
        summary = info(name)
        records = {kind: n for kind, n in summary["records"].items() if not FRAMING.fullmatch(kind)}
        return records, summary["arch"], summary["events"], summary["build_ids"]

    inject_to_pipe(path, "piped", "-z")
    perfreel("inject", "-i", "piped", "-o", "filed")
    assert essence("filed") == essence(path)
    # Only perf 6.1, which is quick to start, and only where it reads the original.
    samples = script("perf", path, "tid,ip")
    if len(samples) > 1:
        assert len(script("perf", "piped", "tid,ip")) == len(samples)
        assert script("perf", "filed", "tid,ip") == samples
