"""Real CPythons, and the Python frames in a recording of tests/workloads/call_tree.py."""

import ast
import re
from collections import namedtuple
from pathlib import Path

from support import PEERS, WORKLOADS, need, perfreel, run, workload

VERSIONS = [f"3.{minor}" for minor in range(8, 15)]
CALL_TREE = WORKLOADS / "call_tree.py"
EVAL = "_PyEval_EvalFrameDefault"

Frame = namedtuple("Frame", "name file line")


def python(name):
    """A version from conda-forge, "debian", or "libpython": a program that embeds Debian's."""
    if name == "libpython":
        config = Path("/usr/bin/python3-config")
        need(config.exists(), "python3-dev is not installed; see tools/install-packages")
        return workload("python-embedded",
                        *run(config, "--includes", "--ldflags", "--embed").stdout.split())
    path = Path("/usr") if name == "debian" else PEERS.parent / f"python{name}"
    need((path / "bin/python3").exists(), f"{path} has no Python; see tools/install-peers")
    return path / "bin/python3"


def scene(name, seconds, version="debian"):
    return [python(version), "-S", CALL_TREE, name, seconds]


def mixed_stacks(*flags):
    """Each sample's frames, from the root. Only a Python frame has a file and a line."""
    text = perfreel("script", "--no-inline", "-F", "ip,sym,dso,dsoff", *flags).stdout
    frame = re.compile(r"^\s+\w+ (.*?) \((?:python:(.*)\+0x(\w+)|.*)\)$", re.M)
    return [[Frame(name, file, int(line or "0", 16))
             for name, file, line in reversed(frame.findall(block))]
            for block in text.split("\n\n") if block.strip()]


def calls_of(stack):
    """The program's own functions, without the qualifiers that names have from 3.11."""
    return tuple(frame.name.rpartition(".")[2] for frame in stack if frame.file == str(CALL_TREE))


def calls(*flags):
    return [calls_of(stack) for stack in mixed_stacks(*flags)]


def function_lines():
    """Maps each function of the program to the range of its lines."""
    return {node.name: range(node.lineno, node.end_lineno + 1)
            for node in ast.walk(ast.parse(CALL_TREE.read_bytes()))
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))}
