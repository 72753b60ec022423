"""Prints one table for the named suites, or for all. A suite is a suite_NAME.py with rows()."""

import importlib
import sys
from pathlib import Path

from harness import Row

VERDICTS = {True: "met", False: "MISSED", None: ""}


def main() -> int:
    suites = sorted(Path(__file__).parent.glob("suite_*.py"))
    names = sys.argv[1:] or [suite.stem.removeprefix("suite_") for suite in suites]
    missed = False
    print("| measure | perfreel | peer | result | target | |\n|---|---|---|---|---|---|")
    for name in names:
        row: Row
        for row in importlib.import_module(f"suite_{name}").rows():
            cells = (row.measure, row.ours, row.peer, row.result, row.target, VERDICTS[row.met])
            print(f"| {' | '.join(cells)} |", flush=True)
            missed |= row.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
