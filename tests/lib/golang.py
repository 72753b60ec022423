"""Builds tests/workloads/gopher.go, and knows its stacks. PERFREEL_GO may name another go."""

import os
from pathlib import Path

from support import ROOT, WORKLOADS, peer, run

SOURCE = WORKLOADS / "gopher.go"
STRIPPED = "-ldflags=-s -w"
SERVING = ["runtime.goexit", "runtime.main", "main.main", "main.serve", "main.route", "main.work"]
SWITCHES = {"runtime.mcall", "runtime.morestack"}


def go(*arguments, input="", **environment):
    return run(os.environ.get("PERFREEL_GO") or peer("go"), *arguments, input=input, timeout=600,
               env={**os.environ, "GOCACHE": str(ROOT / "build/go-cache"), **environment}).stdout


def build(*flags, **environment):
    go("build", "-o", "gopher", *flags, SOURCE, **environment)
    return Path("gopher").resolve()


def check_unwound(stacks):
    """A thread's first instructions, and a copy that a page cuts short, are the only excuses."""
    whole = [stack for stack in stacks if "[truncated" not in stack[0]]
    assert len(whole) >= 0.98 * len(stacks)
    assert {tuple(stack) for stack in whole if stack[-1] == "main.work"} == {tuple(SERVING)}
    for stack in whole:
        assert not (SWITCHES | {"runtime.systemstack"}) & set(stack[1:]), stack
        assert "main.stir" not in stack or stack[0] == "runtime.goexit", stack
