"""Starts a two-shard ClickHouse on loopback, pushes recordings to it, queries it, and cleans up.

Usage: demo_fleet.py BUILD_DIR
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS = Path(os.environ.get("PERFREEL_PEERS", Path.home() / ".cache/perfreel-peers")) / "bin"

sys.path.insert(0, str(ROOT / "tests/lib"))
from clickhouse import CLUSTER, cluster  # type: ignore  # noqa: E402


def demo(build: Path, home: Path, urls: list[str]) -> None:
    # The spool and the store of binaries go there too.
    environment = {**os.environ, "XDG_STATE_HOME": str(home), "XDG_CACHE_HOME": str(home)}

    def show(*arguments: str, check: bool = True) -> bool:
        print(f"\n$ perfreel {shlex.join(arguments)}", flush=True)
        result = subprocess.run([build / "perfreel", *arguments], cwd=home, env=environment,
                                stdout=subprocess.PIPE, text=True, check=check)
        print(result.stdout, end="", flush=True)
        return result.returncode == 0

    def record(track: str, threads: int) -> bool:
        return show("record", "-g", "--label", f"track={track}", "-o", f"{track}.data", "--",
                    "./stacks", str(threads), "200000", check=False)

    subprocess.run(["cc", "-O2", "-g", "-fno-omit-frame-pointer", "-pthread",
                    ROOT / "tests/workloads/stacks.c", "-o", home / "stacks"], check=True)
    for url in urls:
        show("push", "--to", url, "--create", "--cluster", CLUSTER)
    if record("stable", 2) and record("canary", 1):
        recordings, key = ["stable.data", "canary.data"], "track"
    else:
        print("Recording is not allowed here (see `make demo`), so a bundled one is used.")
        recordings, key = [str(ROOT / "examples/demo.data")], "comm"
    show("push", "--to", urls[0], *recordings)
    report = ["report", "--stdio", "--no-children", "-g", "none", "--percent-limit", "2"]
    show(*report, "-i", urls[-1], "--sort", f"host,{key},sym")
    show("convert", "-i", urls[-1], "-o", str(build / "demo-fleet.html"))


def main() -> None:
    with tempfile.TemporaryDirectory() as home, \
            cluster(PEERS / "clickhouse-server", Path(home)) as servers:
        demo(Path(sys.argv[1]).resolve(), Path(home), [server.url("demo") for server in servers])


if __name__ == "__main__":
    main()
