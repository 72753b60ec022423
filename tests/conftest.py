import ctypes.util
import http.server
import os
import tempfile
import threading
from pathlib import Path

import pytest

from support import PEERS, SANITIZER_EXIT, need, need_root

pytest.register_assert_rewrite("golang", "views")


def pytest_configure():
    for sanitizer in ("ASAN", "UBSAN", "TSAN"):
        os.environ[f"{sanitizer}_OPTIONS"] = f"exitcode={SANITIZER_EXIT}:halt_on_error=1"
    os.environ["PERFREEL_PEERS"] = str(PEERS.parent)
    os.environ.pop("DEBUGINFOD_URLS", None)
    os.environ.pop("XDG_CACHE_HOME", None)


@pytest.fixture(scope="module", autouse=True)
def own_home(tmp_path_factory):
    """Keeps our binary store and perf's ~/.debug out of the user's home. Each file of tests has
    its own, because which files share a worker differs from run to run."""
    with pytest.MonkeyPatch.context() as patch:
        for name, directory in (("RUSTUP_HOME", "~/.rustup"), ("CARGO_HOME", "~/.cargo")):
            patch.setenv(name, os.environ.get(name, os.path.expanduser(directory)))
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(autouse=True)
def in_own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    need_root()
    monkeypatch.setenv("HOME", str(tmp_path))
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3]]
    roots += [m[1] for m in mounts if m[2] == "cgroup2"]
    need(roots and os.access(roots[0], os.W_OK), "needs a writable cgroup filesystem")
    group = Path(tempfile.mkdtemp(prefix="perfreel-", dir=roots[0]))
    # A sibling whose name starts like the cgroup's is not in it.
    others = [group / "below", Path(f"{group}-too")]
    for path in others:
        path.mkdir()
    yield group
    for path in [*others, group]:
        path.rmdir()


@pytest.fixture
def debuginfod(tmp_path, monkeypatch):
    """A loopback server for the files under served/. Yields the requested paths."""
    need(ctypes.util.find_library("debuginfod"), "libdebuginfod is not installed")
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path / "served")

        def log_message(self, *_):
            asked.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "fetched"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked
        server.shutdown()


def pytest_collection_modifyitems(config, items):
    if "PERFREEL_CORPUS" not in os.environ:
        absent = [item for item in items if item.get_closest_marker("corpus")]
        items[:] = [item for item in items if not item.get_closest_marker("corpus")]
        config.hook.pytest_deselected(items=absent)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"no test may skip in CI: {report.longrepr}"


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty store of the test's own."""
    monkeypatch.setenv("HOME", str(tmp_path))
    path = tmp_path / ".cache/perfreel/v1"
    path.mkdir(parents=True, mode=0o700)
    return path
