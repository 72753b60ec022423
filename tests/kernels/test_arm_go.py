"""Go on aarch64, where the link register decides much."""

import pytest

from golang import SERVING, STRIPPED, build, check_unwound
from script_output import stacks

pytestmark = pytest.mark.guests("arm-6.12", "big-little-6.1")


def test_a_stripped_program_unwinds_and_its_leaf_keeps_its_caller(guest):
    guest.run("""
        perfreel record -o live -e cpu-clock:u -F 500 --call-graph live gopher 1500
        perfreel record -o fp -e cpu-clock:u -F 500 -g gopher 1000
    """, build(STRIPPED, GOARCH="arm64", CGO_ENABLED="0"))
    check_unwound(stacks("live", "--symfs", guest.root))
    assert {tuple(stack[-5:]) for stack in stacks("fp", "--symfs", guest.root)
            if stack[-1] == "main.work"} == {tuple(SERVING[-5:])}
