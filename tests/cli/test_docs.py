"""The manual is true: its commands run, its messages exist, its lists of flags are complete."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support import BUILD, ROOT, need_root, peer, perfreel, run, workload

pytestmark = pytest.mark.unsanitized

# These need a tracer, another machine, or a change to this one.
CANNOT_RUN_HERE = re.compile(r"intel_pt|arm_spe|\bssh\b|\bsudo\b|debuginfod")


def commands_in(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    if page.name == "README.md":
        lines += re.findall(r"^\|.*?\| `(perfreel .*?)`", page.read_text(), re.MULTILINE)
    commands = [re.sub(r"\s+#.*| &$", "", line) for line in lines]
    return [command for command in commands if not CANNOT_RUN_HERE.search(command)
            and re.search(r"(^|\| |&& )(build/)?perfreel ", command)]


PAGES = [page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
         if commands_in(page)]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    need_root()
    path = tmp_path_factory.mktemp("docs") / "perf.data"
    perfreel("record", "-g", "--off-cpu", "-k", "monotonic", "-o", path, workload("spin"), 20)
    return path


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_a_pages_commands_run(page, recording):
    Path("build").symlink_to(BUILD)
    Path("program").write_text(f"#!/bin/sh\nexec {workload('spin')} 20\n")
    Path("program").chmod(0o700)
    Path("series").mkdir()
    for name in {"perf.data", "perf.data.2026010112000000", "perf.data.old",
                 *re.findall(r"\b[\w-]+\.data\b", "\n".join(commands_in(page)))}:
        shutil.copy(recording, name)
    path = f"{BUILD}:{Path(peer('perf')).parent}:{os.environ['PATH']}"

    for command in commands_in(page):
        command = re.sub(r"\bPID\b", str(os.getpid()), command)
        command = re.sub(r"java -jar app.jar|\./service", "./program", command)
        command = command.replace("DIR", "series").replace("FUNCTION", "hot_original")
        command = command.replace("top -g -p", "top --stdio --iterations 1 -g -p")
        command = command.replace("/mnt/archive/", "/dev/null")
        if "perfreel record" in command and "./program" not in command:
            command += " -- ./program"  # else it would record until stopped
        with open("stdout", "wb") as stdout:
            run("bash", "-o", "pipefail", "-c", command, stdout=stdout,
                env={**os.environ, "PATH": path, "BROWSER": "true", "TMPDIR": os.getcwd()})


def test_the_troubleshooting_page_quotes_real_messages():
    sources = "".join(path.read_text() for directory in ("src", "cli")
                      for path in (ROOT / directory).rglob("*.c"))
    texts = re.sub(r'"\s+"', "", sources)
    quoted = re.findall(r"^\| `(.+?)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    assert len(quoted) > 20 and [text for text in quoted if text not in texts] == []


def flags_in_help(text):
    """Maps each flag, by its long name if it has one, to its letter."""
    found = re.findall(r"^ {2,8}(?=-)(?:(-\w)\b,? ?)?(--[\w-]+)?", text, re.MULTILINE)
    return {name or letter: letter for letter, name in found if name or letter}


def flags_of_perf(perf, command):
    result = run(peer(perf), *command.split(), "-h", status=None)
    return flags_in_help(result.stdout + result.stderr)


def refused_flags(command):
    page = (BUILD / f"packaging/man1/perfreel-{command}.1").read_text().replace("\\-", "-")
    return set("".join(re.findall(r"refused by name:\n\.PP\n(.*)", page)).split())


def positive(flag):
    return flag.replace("--no-", "--")


SECTIONS = dict(re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)",
                           (ROOT / "docs/perf-flags.md").read_text(), re.MULTILINE))


@pytest.mark.parametrize("command", SECTIONS)
def test_the_table_of_flags_matches_both_programs(command):
    def listed(pattern):
        passages = re.findall(pattern, SECTIONS[command], re.MULTILINE | re.DOTALL)
        return set(re.findall(r"`(-[\w-]+)`", " ".join(passages)))

    same, new, absent = (listed(rf"^\*\*{title}:(.*?)(?:\n\n|\Z)")
                         for title in ("Same", "Only here", "Absent"))
    different = listed(r"^\| (`.*?) \|")
    ours = flags_in_help(perfreel("help", command.split()[0]).stdout)
    assert same | new | (different - set(ours.values())) | (different & set(ours)) == set(ours)
    assert absent == refused_flags(command.split()[0])

    old = flags_of_perf("perf", command)
    theirs = flags_of_perf("perf-new", command) | old
    assert set(map(positive, same)) <= set(map(positive, theirs))
    assert {flag for flag in same if theirs.get(flag, "") not in (ours[flag], "")} == set()
    assert {flag for flag in new if flag in old} == set()
    known = {*map(positive, {*ours, *absent}), *ours.values()}
    assert {flag for pair in old.items() for flag in pair if flag and positive(flag) not in known} \
        == set()
