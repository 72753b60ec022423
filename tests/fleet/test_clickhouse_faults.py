"""ClickHouse when the sender, a server or the network fails, and behind passwords and TLS."""

import contextlib
import glob
import http.client
import http.server
import itertools
import os
import re
import threading
from pathlib import Path

import pytest

from clickhouse import PASSWORD, USER, cluster
from perfdata import MS
from pushing import MINUTE, following, minute, self_signed, summaries_in
from recording import running, wait_until
from stores import NOON, Store, push, summary
from support import BUILD, PERFREEL, ROOT, need_recording, peer, perfreel, run
from totals import folded_totals


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def servers(tmp_path_factory, certificate):
    with cluster(peer("clickhouse-server"), tmp_path_factory.mktemp("clickhouse"),
                 certificate=certificate) as them:
        yield them


@pytest.fixture
def store(servers):
    for server in servers:
        server.revive()
    return Store(servers)


def summaries(count=12):
    """Enough for each shard to get some of every table. Returns their folded stacks."""
    for number in range(count):
        summary({f"main;f{number}": number + 1}, NOON + number * MINUTE)
    return {f"server;main;f{number}": (number + 1) * MS for number in range(count)}


def spool_is_empty():
    """Unlike pathlib, glob lets a follower remove a directory meanwhile."""
    return not glob.glob("spool/**/*.pb.gz", recursive=True)


def environment(**variables):
    return dict(env={**os.environ, **variables})


class Relay(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = self.path.encode() + body

        def forward():
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.to)) as to:
                to.request("POST", self.path, body, dict(self.headers))
                reply = to.getresponse()
                return reply.status, reply.read()

        if answer := self.server.handle(request, forward):
            self.send_response(answer[0])
            self.send_header("Content-Length", str(len(answer[1])))
            self.end_headers()
            self.wfile.write(answer[1])

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def relayed(store, handle):
    """A URL of the store at which handle(request, forward) gives each status and body, or None to
    hang up. So a fault comes at an exact point, with no clock."""
    with http.server.HTTPServer(("127.0.0.1", 0), Relay) as relay:
        relay.to, relay.handle = store.servers[0].port, handle
        threading.Thread(target=relay.serve_forever, args=[0.01]).start()
        try:
            yield f"clickhouse://127.0.0.1:{relay.server_port}/{store.name}"
        finally:
            relay.shutdown()


def is_insert(request, table):
    return f".{table}+FORMAT".encode() in request


@pytest.mark.parametrize("table", ["locations", "stacks", "summaries"])
def test_a_sender_that_is_killed_before_the_answer_leaves_exact_totals(store, table):
    expected, reached, killed = summaries(), threading.Event(), threading.Event()

    def handle(request, forward):
        answer = forward()
        if killed.is_set() or not is_insert(request, table):
            return answer
        reached.set()
        killed.wait(120)

    with relayed(store, handle) as url:
        with running(PERFREEL, "push", "--to", url, "--spool", "spool", "in"):
            assert reached.wait(120)
        killed.set()
        assert "; 12 sent" in push(url)
    assert folded_totals("-i", store.url) == expected
    assert not summaries_in("spool")


@pytest.mark.parametrize("victim", [0, 1], ids=["server", "shard"])
@pytest.mark.parametrize("table", ["stacks", "summaries"])
def test_a_server_that_is_killed_in_mid_push_leaves_exact_totals(store, table, victim):
    expected, inserts = summaries(), itertools.count()

    def handle(request, forward):
        if is_insert(request, table) and not next(inserts):
            store.servers[victim].kill()
        with contextlib.suppress(OSError):
            return forward()

    with relayed(store, handle) as url:
        assert "; 0 sent" in push(url, "--timeout", "1ms", "in", status=1)
        assert len(summaries_in("spool")) == 12
        store.servers[victim].revive()
        assert "; 12 sent" in push(url)
    assert folded_totals("-i", store.url) == expected


def test_a_shard_that_is_down_is_an_error_whatever_the_user_profile_allows(store):
    expected = summaries()
    store.push("in")
    store.servers[1].kill()
    for user in ("", "lenient"):
        result = perfreel("report", "-i", store.servers[0].url(store.name, user), status=1)
        assert "a shard is down" in result.stderr and not result.stdout
    store.servers[1].revive()
    assert folded_totals("-i", store.servers[0].url(store.name, "lenient")) == expected


def test_a_follower_outlasts_a_restart_and_tables_that_are_made_anew(store):
    def arrives(number):
        minute(f"live/{number}", NOON + number * MINUTE, f=1, g=2)
        wait_until(lambda: sum(store.rows("summaries")) and spool_is_empty(), 120)
        assert folded_totals("-i", store.url) == folded_totals("-i", f"live/{number}")
        store.sql("DROP DATABASE {db}")
        store.create()

    with following("live", "--to", store.url, "--spool", "spool") as follower:
        arrives(0)
        arrives(1)
        store.servers[0].kill()
        minute("live/2", NOON + 2 * MINUTE, f=5)
        wait_until(lambda: "server is running" in follower.messages, 120)
        store.servers[0].revive()
        wait_until(spool_is_empty, 120)
        follower.stop()
    assert folded_totals("-i", store.url) == {"server;[main];[f]": 5 * MS}


def test_a_follower_sends_each_name_once(store):
    requests = []
    with relayed(store, lambda request, forward: requests.append(request) or forward()) as url, \
            following("live", "--to", url, "--spool", "spool"):
        for number in range(3):
            minute(f"live/{number}", NOON + number * MINUTE, f=1)
            wait_until(lambda: sum(store.rows("summaries")) > number, 120)
    assert [sum(is_insert(request, table) for request in requests)
            for table in ("locations", "stacks", "summaries")] == [1, 1, 3]


@pytest.mark.parametrize("damage, message", [
    (lambda rows: rows[:-1], "not valid"),
    (lambda rows: rows + b"Code: 241. Memory limit exceeded\n", "Memory limit exceeded")])
def test_no_reply_that_ends_badly_gives_half_an_answer(store, damage, message):
    summaries()
    store.push("in")
    for victim in itertools.count():
        numbers = itertools.count()

        def handle(_, forward):
            status, rows = forward()
            return status, damage(rows) if next(numbers) == victim else rows

        with relayed(store, handle) as url:
            result = perfreel("report", "-i", url, status=None)
        if next(numbers) <= victim:
            break
        assert (result.returncode, result.stdout) == (1, "") and message in result.stderr
    assert victim > 5 and result.returncode == 0


def test_a_password_comes_from_the_environment_or_a_file_and_is_never_shown(store):
    expected, url = summaries(), store.servers[0].url(store.name, USER)
    Path("password").write_text(f"{PASSWORD}\n")
    for command in (["push", "--spool", "spool", "in", "--to"], ["report", "-i"]):
        message = perfreel(*command, url, status=1,
                           **environment(PERFREEL_PASSWORD="wr0ng")).stderr
        assert "PERFREEL_PASSWORD" in message and "wr0ng" not in message
    assert "; 12 sent" in push(url, "--password-file", "password")
    for variables in (dict(PERFREEL_PASSWORD=PASSWORD), dict(PERFREEL_PASSWORD_FILE="password")):
        assert folded_totals("-i", url, **environment(**variables)) == expected


@pytest.mark.parametrize("command", [
    ["push", "--to"], ["report", "-i"], ["script", "-i"], ["info", "-i"],
    ["report", "--time", "1,2", "-i"],
    ["diff", "--old-where", "a=b", "-i"], ["convert", "--to", "folded", "-i"]], ids=" ".join)
def test_a_password_in_the_url_is_refused_and_not_repeated(store, command):
    result = perfreel(*command, store.servers[0].url(store.name, f"{USER}:hunter2"), status=None)
    assert result.returncode and "hunter2" not in result.stderr + result.stdout


def test_a_user_who_may_only_read_can_query_but_not_push(store):
    expected, url = summaries(), store.servers[0].url(store.name, "reader")
    assert "INSERT too" in push(url, "in", status=1)
    store.push("in")
    assert folded_totals("-i", url) == expected


def test_tls_checks_the_certificate(store, certificate):
    expected = summaries()
    url = f"clickhouses://127.0.0.1:{store.servers[0].tls_port}/{store.name}"
    trusting = environment(PERFREEL_CA_FILE=str(certificate[0]))
    assert "PERFREEL_CA_FILE" in push(url, "in", status=1)
    assert "PERFREEL_CA_FILE" in perfreel("report", "-i", url, status=1).stderr
    assert "host name" in perfreel("report", "-i", url.replace("127.0.0.1", "localhost"), status=1,
                                   **trusting).stderr
    assert "; 12 sent" in push(url, "--ca-file", certificate[0])
    assert folded_totals("-i", url, **trusting) == expected


def test_names_that_would_need_quoting_and_wrong_ports_are_refused(store):
    server = store.servers[0]
    for database in ("", "a`b", "a/b", "a%60"):
        assert "database's name" in push(server.url(database), status=2)
    assert "--cluster" in store.push("--create", "--cluster", "a'b", status=2)
    native = f"clickhouse://127.0.0.1:{server.tcp_port}/{store.name}"
    assert "port" in perfreel("report", "-i", native, status=1).stderr.lower()


@pytest.mark.unsanitized
def test_the_demo_shows_a_report_and_leaves_nothing():
    need_recording()
    peer("clickhouse-server")
    Path("tmp").mkdir()
    shown = run("python3", ROOT / "tools/demo_fleet.py", BUILD,
                **environment(TMPDIR=os.path.abspath("tmp"))).stdout
    assert re.search(r"%.*canary", shown) and re.search(r"%.*stable", shown)
    assert not os.listdir("tmp")
