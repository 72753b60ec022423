"""Python frames in live stacks, judged by the known call trees of tests/workloads/call_tree.py."""

import collections
import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from pythons import (CALL_TREE, EVAL, VERSIONS, calls, calls_of, function_lines, mixed_stacks,
                     python, scene)
from recording import PERFS, channel, info, perf_lines, record, recorder, running, series
from support import PERFREEL, ROOT, WORKLOADS, need, need_root, peer, perfreel, run, workload
from totals import folded_totals, go_pprof, samples_by
from views import run_view

LIVE = ["--call-graph=live", "-e", "cpu-clock", "-F", 999]
# The versions that differ in how a Python frame is tied to its C frame.
DESIGNS = ["3.9", "3.11", "3.14"]
MIXED = ("<module>", "tree", "repeat", "mixed")
LEAVES = [(*MIXED, *path) for path in [
    ("quick_calls", "light", "count"), ("quick_calls", "heavy", "count"),
    ("through_c", "key", "spin"), ("consume", "numbers", "spin"), ("__init__", "函数", "spin"),
    (*["descend"] * 30, "spin")]]
TREE = {leaf[:depth] for leaf in LEAVES for depth in range(len(leaf) + 1)}
TREE |= {("<module>", "Größe"), ("<module>", "Spinner")}  # the bodies of classes run too
SPINNING = ("<module>", "on_request", "hold_gil", "repeat", "spin")
CAP_PERFMON, CAP_BPF = 38, 39


@pytest.fixture(autouse=True)
def privilege():
    need_root()


def record_scene(*arguments, flags=()):
    return record(*LIVE, *flags, "--", *scene(*arguments)).stderr


def share(items, condition):
    assert len(items) >= 20
    return sum(map(bool, map(condition, items))) / len(items)


def count_within(function, *flags):
    return sum(function in path for path in calls(*flags))


def perform(process, name):
    process.stdin.write(name.encode() + b"\n")
    process.stdin.flush()
    assert process.stdout.readline() == b"started\n"


def complete(process, name):
    perform(process, name)
    assert process.stdout.readline() == b"done\n"


@contextlib.contextmanager
def server(seconds=0.2, *launcher):
    """A Python that is already running, and performs scenes on request."""
    with running(*launcher, *scene("on_request", seconds)) as process:
        complete(process, "light")
        yield process


@pytest.mark.unsanitized
@pytest.mark.parametrize("version", [*VERSIONS, "debian"])
def test_the_offsets_are_those_of_the_real_headers(version):
    include = run(python(version), "-S", "-c", "import sys; print('%s/include/python%d.%d' % "
                  "(sys.base_prefix, *sys.version_info[:2]))").stdout.strip()
    need(Path(include, "Python.h").exists(), "Python's headers are not installed")
    run(peer("gcc"), "-w", f"-I{ROOT}/src", f"-I{include}", f"-I{include}/internal",
        WORKLOADS / "python-layout.c", "-o", "layout")
    result = run("./layout", status=None)
    assert result.returncode == 0 and ".layout.code_name" in result.stdout, result.stdout


def check_tree(stacks):
    paths = [calls_of(stack) for stack in stacks]
    assert set(LEAVES) <= set(paths) <= TREE
    inside = [stack for stack in stacks if "mixed" in calls_of(stack)]
    assert share(inside, lambda stack: not stack[0].name.startswith("[truncated")) >= 0.98
    lines, source = function_lines(), CALL_TREE.read_text().splitlines()
    for stack in inside:
        own = [frame for frame in stack if frame.file]
        for frame, name in list(zip(own, calls_of(own)))[1:]:
            assert frame.line in lines[name]
        if "key" in calls_of(stack):
            assert [source[frame.line - 1].strip() for frame in own[1:5]] == [
                "repeat(mixed)", "step()", "through_c()", "sorted([1], key=key)"]


def layout_of(stack):
    """A letter for each frame: p for Python, e for the eval function, and c for other C."""
    return "".join("p" if frame.file else "e" if frame.name.startswith(EVAL) else "c"
                   for frame in stack)


@pytest.mark.parametrize("version", [
    *(pytest.param(version, marks=pytest.mark.unsanitized) for version in VERSIONS
      if version not in DESIGNS), *DESIGNS, "debian", "libpython"])
def test_each_stack_is_a_path_of_the_call_tree(version):
    record_scene("tree", 0.5, version)
    stacks = mixed_stacks()
    check_tree(stacks)
    # From the first sample of the program's own code to the last, few lack it.
    own = [index for index, stack in enumerate(stacks) if "mixed" in calls_of(stack)]
    assert len(own) >= 0.97 * (own[-1] - own[0])
    # Each Python frame calls the eval function that runs it, and sorted() lies between two.
    one_by_one = version in ("3.8", "3.9", "3.10")
    expected = "c+(pec+){6}pe?c*" if one_by_one else "c+p{5}ec+p{2}e?c*"
    keyed = [stack for stack in stacks if calls_of(stack)[-2:] == ("key", "spin")]
    assert share(keyed, lambda stack: re.fullmatch(expected, layout_of(stack))) >= 0.95


@pytest.mark.unsanitized
def test_a_stripped_interpreter_has_its_frames_in_the_same_places():
    """Before 3.11 the C frames are counted, and GCC puts part of the eval function elsewhere."""
    Path("bin").mkdir()
    run("strip", "-o", "bin/python3", python("3.8"))
    Path("lib").symlink_to(python("3.8").parents[1] / "lib")
    record(*LIVE, "--", "bin/python3", "-S", CALL_TREE, "rare_paths", 0.3)
    inside = [stack for stack in mixed_stacks() if calls_of(stack)[-1:] == ("spin",)]
    assert share(inside, lambda stack: re.search("p[ec]c+pe?c*$", layout_of(stack))) >= 0.95
    assert share(inside, lambda stack: re.match("c+(pec+){3}", layout_of(stack))) >= 0.95


@pytest.mark.unsanitized
def test_calls_of_microseconds_get_their_true_shares():
    record_scene("split", 0.6, flags=["-F", 3001])
    paths = calls()
    heavy, light = (sum(name in path for path in paths) for name in ("heavy", "light"))
    assert light > 100 and 2.2 < heavy / light < 4


@pytest.mark.threaded
@pytest.mark.parametrize("version", DESIGNS)
def test_each_thread_has_its_own_frames_with_or_without_the_gil(version):
    record_scene("threads", 0.2, version)
    stacks = mixed_stacks()
    # Any system call may ask for random bits, so only these two tell the reader's stacks.
    reading = [stack for stack in stacks if "threading.py" in str(stack) and any(
        frame.name.startswith(("urandom_read", "get_random_bytes_user")) for frame in stack)]
    assert share(reading, lambda s: calls_of(s) == ("read_noise", "repeat", "<lambda>")) >= 0.98
    assert sum(calls_of(stack) == ("hold_gil", "repeat", "spin") for stack in stacks) >= 50


@pytest.mark.unsanitized
@pytest.mark.parametrize("version", DESIGNS)
def test_a_coroutine_lies_under_the_event_loop_and_those_that_await_it(version):
    record_scene("coroutines", 0.1, version)
    spinning = [stack for stack in mixed_stacks() if "spin" in calls_of(stack)]
    assert share(spinning, lambda stack: any("run_forever" in frame.name for frame in stack)) == 1
    assert {calls_of(stack) for stack in spinning} == {
        ("<module>", "coroutines", "serve", "handle", "spin")}


def test_a_child_of_ten_milliseconds_has_frames():
    record_scene("forks", 0.1)
    pids = perfreel("script", "-G", "-F", "pid").stdout.split()
    children = {pid for pid, path in zip(pids, calls())
                if path == ("<module>", "forks", "child", "spin")}
    assert len(children) == 10


@pytest.mark.unsanitized
def test_children_that_were_forked_before_any_python_ran_have_frames():
    """Nothing in the command line tells the recorder to expect a Python."""
    first, others = (shlex.join(map(str, scene(*it))) for it in (("split", 1), ("hold_gil", 0.03)))
    Path("job").write_text(f"({first}; for i in 1 2 3 4 5 6 7 8; do {others}; done); true")
    record(*LIVE, "--", "sh", "job")
    pids, paths = perfreel("script", "-G", "-F", "pid").stdout.split(), calls()
    assert any("split" in path for path in paths)
    assert len({pid for pid, path in zip(pids, paths) if "hold_gil" in path}) >= 6


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_code_that_takes_the_address_of_freed_code_has_its_own_name(version):
    record_scene("generated", 0.4, version)
    made = [(frame.name, frame.file) for stack in mixed_stacks() for frame in stack
            if frame.name.startswith("made_")]
    assert all(file == name.replace("made", "file") + ".py" for name, file in made)
    assert len(set(made)) >= 80 and max(collections.Counter(made).values()) <= len(made) / 5


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_freed_code_is_told_apart_by_a_name_of_any_length(version):
    record_scene("generated_in_one_file", 0.4, version)
    names = {frame.name for stack in mixed_stacks() for frame in stack if frame.file == "file.py"}
    lengths = collections.Counter(map(len, names - {"<module>"}))
    assert set(lengths) == {3, 72, 202} and min(lengths.values()) >= 80


def test_a_stack_that_is_too_deep_keeps_its_innermost_frames_and_says_so():
    record_scene("abyss", 0.1)
    spinning = [stack for stack in mixed_stacks() if "spin" in calls_of(stack)]
    assert share(spinning, lambda stack: stack[0].name == "[truncated: too many frames]") == 1
    assert {calls_of(stack) for stack in spinning} == {(*["descend"] * 1023, "spin")}


@pytest.mark.unsanitized
def test_python_frames_outlast_a_stack_copy_that_is_too_small():
    record_scene("tree", 0.2, "3.9", flags=["--call-graph=live,1024"])
    assert set(LEAVES[2:]) <= set(calls()) <= TREE


def test_attaching_to_a_running_process():
    with server() as process, channel() as (flag, command):
        with recorder(*LIVE, flag, "-p", process.pid) as it:
            command("ping")
            complete(process, "hold_gil")
            it.finish(signal.SIGINT)
    assert share(calls(), lambda path: path == SPINNING) >= 0.9


def test_a_container_in_a_cgroup_on_every_cpu(cgroup):
    """The interpreter's file exists only in the container's own mount namespace."""
    Path("root").mkdir()
    script = (f'mount -t tmpfs none root && cp "$0" root/app && echo $$ >{cgroup}/cgroup.procs && '
              'exec root/app "$@"')
    launcher = ["unshare", "--mount", "--pid", "--kill-child", "env", "PYTHONHOME=/usr", "sh", "-c",
                script]
    with server(0.2, *launcher) as process, channel() as (flag, command):
        with recorder(*LIVE, flag, "-a", "-G", cgroup.name) as it:
            command("ping")
            complete(process, "hold_gil")
            it.finish(signal.SIGINT)
        process.stdin.close()
        process.wait(30)
    assert share(calls(), lambda path: path == SPINNING) >= 0.9


@pytest.mark.unsanitized
def test_a_recorder_in_a_pid_namespace():
    run("unshare", "--pid", "--fork", "--mount-proc", PERFREEL, "record", "-o", "perf.data",
        *LIVE, "--",
        *scene("hold_gil", 0.2))
    assert count_within("hold_gil") >= 50


@pytest.mark.threaded
def test_every_rotated_file_names_its_samples_and_its_waits():
    with channel() as (flag, command):
        with recorder(*LIVE, flag, "--off-cpu", "--switch-output", "--",
                      *scene("on_request", 0.1)) as it:
            for _ in range(3):
                complete(it.process, "hold_gil")
                for _ in range(3):
                    command("switch")
            it.finish()
    files = series()[:9]
    for path in files[3::3]:
        assert calls("-i", path).count(SPINNING) >= 20
    # In these, the process only waits, in a call that began in an earlier file.
    for path in files[2::3]:
        waits = folded_totals("-i", path, "--time-kind", "off")
        assert waits and all(";on_request;" in stack for stack in waits)


def test_a_dump_names_functions_that_were_first_seen_before_it_begins():
    with channel() as (flag, command):
        with recorder(*LIVE, flag, "--keep-last", "0.3s", "--", *scene("on_request", 1)) as it:
            complete(it.process, "hold_gil")
            command("snapshot")
            it.finish()
    assert share(calls("-i", series()[0]), lambda path: path == SPINNING) >= 0.9


def test_the_names_survive_inject_push_and_every_export():
    record_scene("tree", 0.2, flags=["-z"])
    expected = folded_totals()
    assert any(";<module>;tree;repeat;mixed;through_c;" in stack for stack in expected)
    perfreel("inject", "--symbols", "-i", "perf.data", "-o", "portable.data")
    Path("nothing").mkdir()
    assert folded_totals("-i", "portable.data", "--symfs", "nothing") == expected
    assert calls("--symfs", "nothing") == calls()

    perfreel("push", "--to", "summaries", "perf.data")
    assert folded_totals("-i", "summaries") == expected
    for source in ("perf.data", "summaries"):
        report = perfreel("report", "--stdio", "-g", "none", "-i", source).stdout
        assert re.search(r"python:call_tree\.py +\[p] Größe\.函数\n", report)
    assert "python:call_tree.py" not in samples_by("dso")  # self time is the C code's

    line = function_lines()["through_c"][-1]
    assert f"call_tree.py:{line}\n" in perfreel("script", "-F", "+srcline").stdout
    perfreel("convert", "-o", "out.pb.gz")
    assert f"through_c {CALL_TREE}:{line} " in go_pprof("-raw", "out.pb.gz")
    assert b'"symbol": "through_c"' in run_view("json", ["perf.data"]).stdout
    assert re.search(rb'\["through_c", ?\d+, ?"python"', run_view("html", ["perf.data"]).stdout)

    firefox = json.loads(run_view("firefox", ["perf.data"]).stdout)
    (thread,) = firefox["threads"]
    frames, functions = thread["frameTable"], thread["funcTable"]
    category = {thread["stringArray"][functions["name"][function]]:
                firefox["meta"]["categories"][number]["name"]
                for function, number in zip(frames["func"], frames["category"])}
    assert (category["through_c"], category[EVAL]) == ("Python", "User")


@pytest.mark.unsanitized
@pytest.mark.parametrize("perf", PERFS)
def test_stock_perf_reads_every_sample_and_shows_the_names(perf):
    record_scene("tree", 0.2)
    assert len(perf_lines(perf=perf)) == info()["samples"]
    result = run(peer(perf), "script", "-f", "--no-inline", "-F", "ip,dso")
    name = f"(py::through_c:{CALL_TREE}:{function_lines()['through_c'][0]})"
    assert result.stdout.count(name) == count_within("through_c") > 0
    assert "out of order" not in result.stderr


def test_nothing_is_loaded_without_a_python_or_with_no_interpreters():
    loaded = "loaded the BPF program"
    assert loaded in record_scene("hold_gil", 0.05, flags=["-v"])
    assert loaded not in record("-v", *LIVE, "true").stderr
    messages = record_scene("hold_gil", 0.05, flags=["-v", "--no-interpreters"])
    stacks = mixed_stacks()
    assert "Python" not in messages and not any(map(calls_of, stacks))
    assert any(frame.name == EVAL for stack in stacks for frame in stack)


@pytest.mark.parametrize("flags", [[], ["--jit", "--no-interpreters"]], ids=["bpf", "jit"])
def test_self_time_can_go_to_the_innermost_python_function(flags):
    record(*LIVE, *flags, "--", python("3.12"), WORKLOADS / "trampolines.py")
    perfreel("push", "--to", "summaries", "perf.data")
    expected = collections.Counter()
    for stack, count in folded_totals("--weight", "samples").items():
        names = re.findall(r";(?:py::)?(serve|parse|digest|step)(?=[:;]|$)", stack)
        expected[names[-1] if names else None] += count
    assert expected["digest"] > 20 and expected["step"] > 20
    for source in ("perf.data", "summaries"):
        rows = samples_by("sym", "--python", "-i", source)
        compared = perfreel("diff", "--python", source, source).stdout
        for name in ("digest", "step"):
            pattern = rf" (py::)?{name}(:.*)?$"
            assert sum(rows[row] for row in rows if re.search(pattern, row)) == expected[name]
            assert re.search(pattern, compared, re.MULTILINE)
    for pid in set(perfreel("script", "-F", "pid", "-G").stdout.split()):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def only_line_on_python(messages):
    """Also checks that the native stacks were kept."""
    stacks = mixed_stacks("-f")
    assert not any(map(calls_of, stacks))
    assert any(frame.name == EVAL for stack in stacks for frame in stack)
    (line,) = [line for line in messages.splitlines() if "Python frames" in line]
    return line


def test_jit_is_not_advised_to_one_who_gave_it():
    flags = [*LIVE, "--jit", "-e", "syscalls:sys_enter_getppid"]
    messages = [record(*flags, python(version), "-S", "-c", "import posix, time; "
                       "time.sleep(.2); posix.getppid()").stderr for version in ("3.11", "3.12")]
    assert ["no Python frames" in text for text in messages] == [True, False]


@pytest.mark.parametrize("capabilities", [[CAP_PERFMON], [CAP_PERFMON, CAP_BPF]], ids=str)
def test_the_capabilities_that_it_needs(capabilities, monkeypatch):
    user = 61234
    with tempfile.TemporaryDirectory() as directory:
        os.chown(directory, user, user)
        monkeypatch.chdir(directory)
        shutil.copy(PERFREEL, ".")
        messages = run(workload("with-caps"), user, *capabilities, "--", "./perfreel", "record",
                       "-o", "perf.data", "-N", *LIVE, python("debian"), "-S",
                       shutil.copy(CALL_TREE, "."), "hold_gil",
                       0.1).stderr
        if CAP_BPF in capabilities:
            assert any(frame.name == "hold_gil" for stack in mixed_stacks() for frame in stack)
        else:
            assert "CAP_BPF and CAP_PERFMON, or use --jit" in only_line_on_python(messages)


def test_an_unknown_version_gets_one_line():
    version = int(run(python("debian"), "-c", "import sys; print(sys.hexversion)").stdout)
    symbols = run("readelf", "-W", "--dyn-syms", "-l", python("debian")).stdout
    address = int(re.search(r"(\w+) +8 OBJECT.* Py_Version$", symbols, re.M)[1], 16)
    at = max((int(start, 16), address - int(start, 16) + int(offset, 16))
             for offset, start in re.findall(r"LOAD +(\w+) (\w+)", symbols)
             if int(start, 16) <= address)[1]
    with open(shutil.copy(python("debian"), "future"), "r+b") as copy:
        assert os.pread(copy.fileno(), 4, at) == version.to_bytes(4, "little")
        os.pwrite(copy.fileno(), bytes([99]), at + 2)
    messages = record(*LIVE, "./future", "-S", CALL_TREE, "hold_gil", 0.1,
                      env={**os.environ, "PYTHONHOME": "/usr"}).stderr
    assert re.search(r"CPython 3\.99 .* 3\.8 to 3\.14", only_line_on_python(messages))


def test_a_tracepoint_gets_one_line():
    messages = record("--call-graph=live", "-e", "syscalls:sys_enter_clock_nanosleep", "--",
                      *scene("nap", 0.001)).stderr
    assert "only hardware and software events" in only_line_on_python(messages)


@pytest.mark.parametrize("damage", ["cycle", "wild_pointer", "endless_name"])
def test_damaged_frames_cost_only_their_own_python_frames(damage):
    record_scene(damage, 0.1)
    stacks = mixed_stacks()
    assert sum(calls_of(stack) == ("<module>", damage, "spin") for stack in stacks) >= 20
    assert len(stacks) == info()["samples"] >= 100
    assert max(len(frame.name) for stack in stacks for frame in stack) <= 2048
