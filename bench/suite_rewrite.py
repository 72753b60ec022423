"""inject beside cp, which is the floor for any rewrite."""

from harness import (DATA, PERFREEL, Command, Cost, Row, in_seconds, measure, median_of_rounds,
                     recording, within)

OUTPUT = DATA / "rewritten.data"


def write_new_file(command: Command) -> Cost:
    """Removes the output afterwards, because replacing it would also time freeing its blocks."""
    cost = measure([*command, OUTPUT])
    OUTPUT.unlink()
    return cost


def beside_cp(name: str) -> Row:
    source = recording(name)
    ours, copy = median_of_rounds(lambda: (write_new_file([PERFREEL, "inject", "-i", source, "-o"]),
                                           write_new_file(["cp", source])))
    return within(f"inject {name}, beside cp", ours.seconds, copy.seconds, 2, in_seconds)


def rows() -> list[Row]:
    return [beside_cp(name) for name in ("fp", "trace", "dwarf")]
