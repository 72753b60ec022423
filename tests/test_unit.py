"""Runs the cmocka programs, each built from tests/LAYER/unit_NAME.c."""

import re

import pytest

from support import BUILD, ROOT, run

NAMES = sorted(source.stem.removeprefix("unit_") for source in ROOT.glob("tests/*/unit_*.c"))


@pytest.mark.threaded
@pytest.mark.parametrize("name", NAMES)
def test_unit(name):
    result = run(BUILD / f"tests/unit-{name}")
    assert re.search(r"PASSED +\] [1-9]", result.stdout + result.stderr)
