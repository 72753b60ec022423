"""libperfreel as another program sees it, and the ways in which the project is installed."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support import BUILD, ROOT, need, need_recording, peer, perfreel, run, workload

EXAMPLES = BUILD / "examples"
DECLARED = set(re.findall(r"\b(reel_\w+)\((?!void \*context)",
                          (ROOT / "include/perfreel.h").read_text()))


def sampled_threads(path):
    return Counter(run(peer("perf"), "script", "-i", path, "-F", "tid", "-G").stdout.split())


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    need_recording()
    path = tmp_path_factory.mktemp("library") / "perf.data"
    run(peer("perf"), "record", "-B", "--no-bpf-event", "-g", "--user-callchains",
        "-c", 100_000, "-e", "cpu-clock:u",
        "-o", path, workload("storm"), 2, 200_000)
    return path


def test_the_reader_example_counts_as_perf_does(recording):
    total = sum(sampled_threads(recording).values())
    output = run(EXAMPLES / "count", recording).stdout
    assert total and output.startswith(f"cpu-clock:u: {total} samples, period {total * 100_000},")
    assert "No such file" in run(EXAMPLES / "count", "absent", status=1).stderr


@pytest.mark.threaded
def test_the_filter_example_writes_what_perf_reads(recording):
    threads = sampled_threads(recording)
    tid, count = threads.most_common(1)[0]
    run(EXAMPLES / "filter", tid, recording, "filtered")
    assert len(threads) > 1 and sampled_threads("filtered") == {tid: count}


@pytest.mark.threaded
def test_the_self_recording_example_records_only_its_work():
    need_recording()
    total = int(run(EXAMPLES / "selfie", "self").stdout.split()[0])
    lines = run(peer("perf"), "script", "-i", "self", "-F", "ip,sym", "-G").stdout.splitlines()
    names = [line.split(maxsplit=1)[1] for line in lines]
    # No percentage is asserted, since under a sanitizer most of the time is in its runtime.
    assert len(names) == total and names.count("work") > 20 and "warm_up" not in names
    assert "No such file" in run(EXAMPLES / "selfie", "absent/self", status=1).stderr


@pytest.mark.unsanitized
def test_programs_built_against_release_0_1_run_on_this_library(recording):
    frozen, library = ROOT / "tests/compat/api-0.1", BUILD / "src/api"
    for name in ("count", "filter", "selfie"):
        run(peer("gcc"), "-O2", "-D_GNU_SOURCE", "-pthread", f"-I{frozen}", frozen / f"{name}.c",
            f"-L{library}", f"-Wl,-rpath,{library}", "-lperfreel", "-o", name)
    tid, count = sampled_threads(recording).most_common(1)[0]
    run("./filter", tid, recording, "filtered")
    assert run("./count", "filtered").stdout.startswith(f"cpu-clock:u: {count} samples")
    assert int(run("./selfie", "self").stdout.split()[0]) == sampled_threads("self").total() > 0


def test_examples_are_short():
    assert all(len(path.read_text().splitlines()) < 80 for path in ROOT.glob("examples/*.c"))


@pytest.mark.unsanitized
@pytest.mark.parametrize("library, flag", [("libperfreel.so", "-D"), ("libperfreel.a", "-g")])
def test_a_library_exposes_the_public_header_and_nothing_else(library, flag):
    listing = run("nm", flag, "--defined-only", BUILD / "src/api" / library).stdout
    assert set(re.findall(r" [B-Z] (\w+)", listing)) == DECLARED


def test_the_version_script_lists_the_public_header():
    """Its released blocks never change, so this also keeps a function from being removed."""
    script = (ROOT / "src/api/libperfreel.map").read_text()
    assert set(re.findall(r"(reel_\w+);", script)) == DECLARED


@pytest.mark.unsanitized
@pytest.mark.parametrize("compiler, standard", [("gcc", "c99"), ("g++", "c++11")])
def test_the_header_is_self_contained(compiler, standard):
    run(peer(compiler), f"-std={standard}", "-x", standard.rstrip("0123456789"), "-Wall", "-Wextra",
        "-pedantic", "-Werror", "-fsyntax-only", ROOT / "include/perfreel.h")


@pytest.mark.unsanitized
def test_a_clone_installs_and_works_with_the_checkout_gone(recording):
    need((ROOT / ".git").exists(), "this is not a git checkout")
    prefix = Path("some prefix").resolve()
    tracked = run(peer("git"), "-c", "safe.directory=*", "ls-files", "-z", cwd=ROOT).stdout
    os.mkdir("clone")
    run("xargs", "-0", "cp", "--parents", "-t", Path("clone").resolve(), input=tracked, cwd=ROOT)
    clean = {name: text for name, text in os.environ.items() if not name.startswith(("MAKE", "MF"))}
    run("make", "-C", "clone", "install", "static", "deb", f"PREFIX={prefix}", "BUILD=build",
        "MESON_FLAGS=--buildtype=plain", env=clean, timeout=900)
    (package,) = Path("clone/build").glob("perfreel_*.deb")
    assert "libzstd1" in run("dpkg-deb", "--field", package, "Depends").stdout
    contents = run("dpkg-deb", "--contents", package).stdout
    for path in ("bin/perfreel", "doc/perfreel/changelog.gz", "vendor-completions/_perfreel"):
        assert f"/{path}\n" in contents
    shutil.move("clone/build/perfreel-static", ".")
    shutil.rmtree("clone")

    assert "INTERP" not in run("readelf", "-l", "perfreel-static").stdout
    for program in (prefix / "bin/perfreel", "./perfreel-static"):
        run(program, "record", "-o", "perf.data", "-z", "-g", "--", workload("spin"), 100)
        report = run(program, "report", "--stdio", "--sort", "sym,srcline").stdout
        assert re.search(r"hot_original +spin\.c:", report)
        assert "hot_original" in run(program, "annotate", "--stdio").stdout
        assert "task-clock" in run(program, "stat", "true").stderr
        assert run(program, "view", "-o", "page.html", env={}).stdout.endswith("page.html\n")

    for command in re.findall(r"^  (\S+)", perfreel("help").stdout, re.MULTILINE):
        page = (prefix / f"share/man/man1/perfreel-{command}.1").read_text().replace("\\-", "-")
        flags = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", perfreel("help", command).stdout, re.M)
        assert all(flag in page for flag in flags)
    assert all((prefix / "share" / path).exists() for path in (
        "bash-completion/completions/perfreel", "zsh/site-functions/_perfreel",
        "fish/vendor_completions.d/perfreel.fish"))
