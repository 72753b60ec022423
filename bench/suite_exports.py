"""Profiles for viewers: the Firefox Profiler's beside samply, and the page beside `report`."""

from typing import Iterator

from harness import (DATA, PEERS, PERFREEL, Command, Row, faster, in_seconds, recording,
                     side_by_side, within)

OUTPUTS = DATA / "exports"


def convert(source: str, kind: str, name: str) -> Command:
    return [PERFREEL, "convert", "--to", kind, "-i", recording(source), "-o", OUTPUTS / name]


def firefox(source: str, extension: str, times: float) -> Row:
    """Both sides compress if the name says so. Only perfreel symbolizes; samply defers that
    until the profile is opened."""
    samply: Command = [PEERS / "samply", "import", recording(source), "--save-only", "-o",
                       OUTPUTS / f"samply{extension}"]
    ours, peer = side_by_side(convert(source, "firefox", f"ours{extension}"), samply)
    return faster(f"firefox from {source} ({extension}), beside `samply import`", ours, peer, times)


def rows() -> Iterator[Row]:
    OUTPUTS.mkdir(parents=True, exist_ok=True)
    try:
        for extension in (".json", ".json.gz"):
            yield firefox("fp", extension, 12)
            yield firefox("dwarf", extension, 6)
        page, report = side_by_side(convert("fp", "html", "ours.html"),
                                    [PERFREEL, "report", "-i", recording("fp")])
        yield within("html from fp, beside our `report`", page.seconds, report.seconds, 1,
                     in_seconds)
    finally:
        for output in OUTPUTS.iterdir():
            output.unlink()
        OUTPUTS.rmdir()
