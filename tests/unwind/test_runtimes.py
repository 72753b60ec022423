"""The README's recipe on real programs: whole stacks, with their own functions named."""

import os
import re
from pathlib import Path

import pytest

from pythons import python
from recording import PERFS, info, perf_lines, record, series
from script_output import frames_in, stacks
from support import WORKLOADS, need_recording, need_root, peer, perfreel, run, workload

pytestmark = pytest.mark.threaded

LIVE = ["-N", "-e", "cpu-clock:u", "-F", "999", "--call-graph", "live"]
SETTINGS = ("NODE_OPTIONS", "JAVA_TOOL_OPTIONS", "PYTHONPERFSUPPORT", "DOTNET_PerfMapEnabled",
            "DOTNET_ReadyToRun")


@pytest.fixture(autouse=True)
def own_settings(monkeypatch):
    """Also removes the maps that the recorded processes left in /tmp."""
    need_recording()
    for name in SETTINGS:
        monkeypatch.delenv(name, raising=False)
    yield
    for path in Path().glob("perf.data*"):
        for pid in set(perfreel("script", "-i", path, "-F", "pid", "-G").stdout.split()):
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    run(peer("javac"), "-d", classes, WORKLOADS / "Layers.java")
    return [peer("java"), "-cp", classes, "Layers"]


def record_warm(*arguments):
    """Live stacks end in a binary while it is slow to read, as a cold one on a busy disk is. The
    recording that says so has brought it into the page cache."""
    if "is slow to read" in record(*arguments).stderr:
        record(*arguments)


def whole_stacks(share=0.98):
    found = [";".join(stack) for stack in stacks("perf.data", "--no-inline")]
    cut = [stack for stack in found if stack.startswith("[truncated")]
    assert len(found) >= 50 and len(cut) <= (1 - share) * len(found), cut[:10]
    return [stack for stack in found if not stack.startswith("[truncated")]


def assert_calls(found, function, callers):
    """A sample in a prologue may lack one caller."""
    chosen = [stack for stack in found if re.search(function, stack)]
    assert len(chosen) >= 30
    assert sum(bool(re.search(callers, stack)) for stack in chosen) >= 0.9 * len(chosen)


def script_of(path):
    result = perfreel("script", "-i", path, "-F", "ip,sym,dso", "--no-inline")
    assert "no names" not in result.stderr
    return result.stdout


def settings_seen(**own):
    result = record("-v", "--jit", "-e", "cpu-clock:u", "env", env={**os.environ, **own})
    seen = dict(line.partition("=")[::2] for line in result.stdout.splitlines())
    return seen, result.stderr


def test_jit_sets_each_runtimes_variables_and_says_so():
    seen, messages = settings_seen(OTHER="kept")
    assert seen["OTHER"] == "kept" and "-XX:+PreserveFramePointer" in seen["JAVA_TOOL_OPTIONS"]
    for name in SETTINGS:
        assert f"--jit sets {name}={seen[name]}\n" in messages
    assert "NODE_OPTIONS" not in record("-e", "cpu-clock:u", "env").stdout


def test_the_users_own_settings_take_precedence():
    seen, messages = settings_seen(NODE_OPTIONS="--no-warnings", PYTHONPERFSUPPORT="0",
                                   JAVA_TOOL_OPTIONS="-Xmx1g", COMPlus_PerfMapEnabled="3")
    assert re.fullmatch("--perf-basic-prof .* --no-warnings", seen["NODE_OPTIONS"])
    assert seen["JAVA_TOOL_OPTIONS"].endswith("AtExit -Xmx1g")
    assert seen["PYTHONPERFSUPPORT"] == "0" and "--jit keeps PYTHONPERFSUPPORT=0" in messages
    assert "DOTNET_PerfMapEnabled" not in seen
    assert settings_seen(**seen)[0]["NODE_OPTIONS"] == seen["NODE_OPTIONS"]


@pytest.mark.parametrize("command", [[], ["true"]])
def test_jit_refuses_a_running_process(command):
    result = record("--jit", "-p", os.getpid(), *command, status=None)
    assert result.returncode and "cannot change a running process" in result.stderr


@pytest.mark.unsanitized
def test_java(java):
    record_warm(*LIVE, "--jit", *java)
    found = whole_stacks()
    assert_calls(found, r"Layers\.digest", r";JavaMain;.*Layers\.parse.*Layers\.digest")
    assert any("CompileBroker::compiler_thread_loop" in stack for stack in found)
    assert "no names" not in perfreel("report").stderr
    for perf in PERFS:
        assert len(perf_lines("perf.data", "tid", "-G", perf=perf)) == info()["samples"]


@pytest.mark.unsanitized
def test_java_without_jit_is_told_its_flags(java):
    record_warm(*LIVE, *java)
    summary = perfreel("report").stderr
    assert "-XX:+DumpPerfMapAtExit" in summary
    assert "-XX:+PreserveFramePointer" in summary or os.uname().machine != "x86_64"


@pytest.mark.unsanitized
@pytest.mark.parametrize("in_container", [False, True])
def test_a_map_written_at_exit_names_every_rotated_file(java, in_container):
    if in_container:
        need_root()
        java = ["unshare", "--pid", "--fork", "--mount", "--mount-proc", "sh", "-c",
                'exec < "$1" && mount -t tmpfs none /tmp && cd /tmp && cat > Layers.class && '
                'exec "$0" Layers', java[0], java[2] / "Layers.class"]
    record(*LIVE[1:], "--jit", "-F", 499, "--switch-output=250ms", *java)
    in_jit_code = [[frame for stack in frames_in(script_of(path)) for frame in stack
                    if frame.dso.startswith("/tmp/perf-")] for path in series()]
    assert sum(map(bool, in_jit_code)) >= 2
    for frames in in_jit_code:
        assert sum(frame.name == "[unknown]" for frame in frames) <= len(frames) // 4 + 20
    assert sum(any("Layers." in frame.name for frame in frames) for frames in in_jit_code) >= 2


def test_node():
    record_warm(*LIVE, "-F", 2999, "--jit", peer("node"), WORKLOADS / "layers.js")
    assert_calls(whole_stacks(), r"JS:.parse ", r";node::Start;.*JS:.Module\._compile .*JS:.parse ")
    assert "no names" not in perfreel("report").stderr


def test_nodes_jitdump_gives_lines():
    record_warm(*LIVE, "-F", 2999, peer("node"), "--perf-prof", WORKLOADS / "layers.js")
    whole_stacks()
    text = perfreel("script", "-F", "ip,sym,srcline").stdout
    # Node 20 may write the file's name from memory that it has freed.
    lines = [int(line) for line in re.findall(r"JS:.digest .*\n.*:(\d+)\n", text)]
    assert len(lines) >= 30 and sum(4 <= line <= 6 for line in lines) >= 0.8 * len(lines)


@pytest.mark.parametrize("version, flags, mode", [
    ("3.12", [], "live"), ("3.12", [], "dwarf,32768"), ("3.13", ["-X", "perf_jit"], "live"),
    ("3.14", [], "live"),
])
def test_pythons_trampolines(version, flags, mode):
    record_warm(*LIVE, "--call-graph", mode, "--no-interpreters", "--jit", python(version),
                *flags, WORKLOADS / "trampolines.py")
    assert_calls(whole_stacks(), "py::digest", "py::serve.*py::parse.*py::digest")


@pytest.mark.unsanitized
def test_rust():
    run(peer("rustc"), "-O", WORKLOADS / "shapes.rs", "-o", "shapes")
    record(*LIVE, "-F", 2999, "./shapes")
    assert_calls(whole_stacks(), "shapes::total", "^_start;.*shapes::main;shapes::total")


@pytest.mark.unsanitized
def test_clang():
    need_root()
    record_warm(*LIVE, peer("clang++"), "-O2", "-c", WORKLOADS / "compile-me.cpp")
    assert_calls(whole_stacks(0.95), "clang::Sema::", ";cc1_main;.*clang::ParseAST;")


@pytest.mark.parametrize("mode, advice, useless", [
    ("live,8192", "--call-graph live,65528", "dwarf"),
    ("dwarf", "--call-graph dwarf,65528", "live"),
    ("live", "--call-graph fp", "65528"),
    ("dwarf,65528", "--call-graph fp", "65528"),
])
def test_the_advice_for_a_deep_stack_fits_the_mode(mode, advice, useless):
    record(*LIVE, "-F", 199, "--call-graph", mode, workload("cpu_limit"), 0.1,
           workload("bigframe", "-DKB=120"), status=None)
    (line,) = (line for line in perfreel("report").stderr.splitlines() if "too small" in line)
    assert advice in line and useless not in line
