"""Python frames where the verifier is older, and a BPF program cannot see the sample's time."""

import re
import tarfile
from pathlib import Path

import pytest

from pythons import CALL_TREE, calls, python
from support import run

pytestmark = pytest.mark.guests("x86-5.10", "x86-6.1", "x86-current")


def test_each_stack_in_the_hot_function_has_its_callers(guest):
    interpreter = python("debian").resolve()
    libraries = [word for word in run("ldd", interpreter).stdout.split() if word.startswith("/")]
    standard = Path("/usr/lib", interpreter.name)
    modules = [path for name in ("encodings", "os.py") for path in standard.glob(name)]
    with tarfile.open("python.tar", "w", dereference=True) as archive:
        for path in [interpreter, CALL_TREE, *libraries, *modules]:
            archive.add(path)
    result = guest.run(f"""
        tar -xf /bin/python.tar -C /
        perfreel record -N -e cpu-clock -F 99 --call-graph live -- \\
            {interpreter} -S {CALL_TREE} hold_gil 1.5
    """, Path("python.tar").resolve())
    # A slow guest may be warned of the samples that the interpreter's start left without frames.
    assert not re.search("stacks .*have no Python frames", result.stderr)
    spinning = [path for path in calls() if "spin" in path]
    assert len(spinning) >= 20 and set(spinning) == {("<module>", "hold_gil", "repeat", "spin")}
