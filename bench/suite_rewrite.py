"""inject beside cp, which is the floor for any rewrite."""

from harness import (DATA, PERFREEL, Command, Cost, Row, in_seconds, measure, recording,
                     take_turns, within)

OUTPUT = DATA / "rewritten.data"


def write_anew(command: Command) -> Cost:
    """Replacing a file would also time the freeing of the old one."""
    cost = measure([*command, OUTPUT])
    OUTPUT.unlink()
    return cost


def beside_cp(name: str) -> Row:
    source = recording(name)
    ours, copy = take_turns(lambda: (write_anew([PERFREEL, "inject", "-i", source, "-o"]),
                                     write_anew(["cp", source])))
    return within(f"inject {name}, beside cp", ours.seconds, copy.seconds, 2, in_seconds)


def rows() -> list[Row]:
    return [beside_cp(name) for name in ("fp", "trace", "dwarf")]
