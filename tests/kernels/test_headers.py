"""The build needs no kernel headers newer than those of Linux 4.18."""

import re
from pathlib import Path

import pytest

from guest import arm_sysroot, prepare
from support import PEERS, ROOT, peer, run

OURS = ROOT / "src/uapi"


def version_of(headers):
    code = re.search(r"LINUX_VERSION_CODE (\d+)", (headers / "linux/version.h").read_text())
    return tuple(int(code[1]).to_bytes(3, "big")[:2])


@pytest.fixture(scope="module")
def old_headers():
    """Those of AlmaLinux 8, since Debian no longer offers any so old."""
    prefix = PEERS.parent / "headers-4.18"
    headers = prefix / "x86_64-conda-linux-gnu/sysroot/usr/include"
    if not headers.exists():
        prepare(peer("micromamba"), "create", "-qy", "-p", prefix, "-c", "conda-forge", "--no-deps",
                "kernel-headers_linux-64=4.18")
    assert version_of(headers) == (4, 18)
    return headers


def test_the_program_in_the_arm_guests_is_built_against_linux_5_10():
    assert version_of(arm_sysroot() / "usr/include") == (5, 10)


def test_every_source_compiles_against_linux_4_18(old_headers):
    sources = [path for top in ("src", "cli", "examples") for path in ROOT.glob(f"{top}/**/*.c")]
    run("xargs", "-P2", "-n30", "gcc", "-fsyntax-only", "-Wall", "-Werror", "-D_GNU_SOURCE",
        '-DPERFREEL_VERSION=""', f"-I{ROOT}/include", f"-I{ROOT}/src", f"-I{OURS}",
        "-isystem", old_headers, input="\n".join(map(str, sources)), timeout=600)


def test_our_definitions_are_the_kernels(old_headers):
    text = "".join(header.read_text() for header in OURS.glob("*/*.h"))
    constants = re.findall(r"^#define ([A-Z]\w+)", text, re.M)
    attr = re.search(r"^struct perf_event_attr {(.*?)^};", text, re.M | re.S)[1]
    fields = re.findall(r"\b(?!union|reserved)[a-z]\w+", attr)
    attrs = ", ".join(f"{{ .{name} = -1 }}" for name in fields)
    Path("abi.c").write_text(f"""
        #include <linux/openat2.h>
        #include <linux/perf_event.h>
        #include <linux/stat.h>
        #include <sys/syscall.h>
        long constants[] = {{ sizeof(struct open_how), {", ".join(constants)} }};
        struct perf_event_attr attrs[] = {{ {attrs} }};
    """)
    assert {"PERF_FORMAT_LOST", "SYS_openat2", "sigtrap", "sig_data"} < {*constants, *fields}
    compile = ["gcc", "-w", "-S", "-o-", "abi.c"]
    assert run(*compile, f"-I{OURS}", "-isystem", old_headers).stdout == run(*compile).stdout
