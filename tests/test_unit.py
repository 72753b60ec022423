"""Runs each cmocka program of tests/unit."""

import re

import pytest

from support import BUILD, ROOT, run

NAMES = [
    source.stem
    for source in sorted(ROOT.glob("tests/unit/*.c"))
    if "cmocka_run_group_tests" in source.read_text()
]


@pytest.mark.threaded
@pytest.mark.parametrize("name", NAMES)
def test_unit(name):
    result = run(BUILD / f"tests/unit-{name}")
    assert re.search(r"PASSED +\] [1-9]", result.stdout + result.stderr)
