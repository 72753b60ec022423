"""push to a stand-in for Pyroscope, and with it the spool that every server has."""

import base64
import contextlib
import itertools
import os
import random
import socket
import ssl
import time
from pathlib import Path

import pytest

from perfdata import MS, SECOND, Recording
from pushing import following, minute, nap, recently, self_signed, summaries_in
from pyroscope import pyroscope
from recording import record, running, wait_until
from support import PERFREEL, need_recording, perfreel, workload
from totals import folded_totals, go_stacks

UNAVAILABLE = (422, "pushing failed unavailable: at least 1 live replicas required")


@pytest.fixture
def server():
    with pyroscope() as it:
        yield it


def push(server, *arguments, **options):
    return perfreel("push", "--to", server.url, "--spool", "spool", *arguments, **options).stderr


def minutes(count, first=0):
    return [minute(f"in/{n:03}", recently(50) + n * SECOND, **{f"f{n:03}": n + 1})
            for n in range(first, first + count)]


def expected(numbers):
    return {f"f{n:03}": n + 1 for n in numbers}


def test_a_real_recording_arrives_with_its_time_labels_and_stacks(server):
    need_recording()
    hostile = 'a,b}c="\\\n'
    before = time.time()
    record("-e", "cpu-clock:u", "-g", "--label", "service_name=shop{x}",
           "--label", f"zone={hostile}", "--", workload("spin"), 100)
    server.url += "/prefix/"
    assert "; 1 sent" in push(server, "perf.data")
    (profile,) = server.profiles
    assert (profile.path, profile.query["name"]) == ("/prefix/ingest", "shop_x_")
    assert int(before) <= int(profile.query["from"]) == profile.time // SECOND
    assert int(profile.query["from"]) < int(profile.query["until"]) <= time.time() + 1
    assert profile.types == ["samples", "cpu"]
    assert {(labels["zone"], labels["host"]) for labels, _, _ in profile.samples} == {
        (hostile.replace("\n", "\\x0a"), os.uname().nodename)}
    Path("body.pb.gz").write_bytes(profile.body)
    assert sum(go_stacks("cpu", "body.pb.gz").values()) == sum(folded_totals().values())
    assert not summaries_in("spool")


def test_each_kind_of_time_is_a_profile_of_its_own(server):
    push(server, nap())
    assert {profile.types[1]: sum(values[1] for _, _, values in profile.samples)
            for profile in server.profiles} == dict(cpu=100 * MS, off_cpu=900 * MS, wall=SECOND)


def test_what_was_sent_is_not_sent_again_unless_forced(server):
    paths = minutes(3)
    push(server, *paths[:2])
    assert "1 sent; 2 pushed before" in push(server, *paths)
    assert server.samples_by_leaf() == expected(range(3))
    push(server, "--force", paths[0])
    assert server.samples_by_leaf()["f000"] == 2


@pytest.mark.unsanitized
@pytest.mark.parametrize("stacks, name_size", [(17000, 1), (1500, 3000)], ids=["samples", "bytes"])
def test_a_summary_over_the_servers_limits_goes_in_pieces_each_once(server, stacks, name_size):
    made = Recording()
    made.comm(1, "server")
    for n in range(stacks):
        made.map(name := f"{n}{'x' * name_size}")
        made.sample(name)
    server.fault = lambda: UNAVAILABLE if server.requests == 2 else None
    push(server, made.save())
    assert server.requests == 3 and len({each.time // MS for each in server.profiles}) == 2
    assert server.samples_by_leaf() == {f"{n}{'x' * name_size}": 1 for n in range(stacks)}


@pytest.mark.parametrize("failure", [UNAVAILABLE, (503, "starting"), (429, "slow down")])
def test_a_busy_server_is_tried_again(server, failure):
    server.fault = lambda: failure if server.requests in (2, 3) else None
    assert "3 sent" in push(server, *minutes(3))
    assert server.samples_by_leaf() == expected(range(3))


def test_it_gives_up_in_time_with_backoff_and_the_next_push_sends_the_spool(server):
    server.fault = lambda: UNAVAILABLE
    messages = push(server, "--timeout", "1s", *minutes(3), status=1)
    assert "live replicas" in messages and "3 summaries wait in spool/" in messages
    assert 1 <= server.requests <= 4 and len(summaries_in("spool")) == 3
    server.fault = lambda: None
    assert "0 summaries (0 samples); 3 sent" in push(server)
    assert server.samples_by_leaf() == expected(range(3)) and not summaries_in("spool")


def test_a_spool_can_be_sent_to_another_server(server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"pyroscope+http://127.0.0.1:{closed.getsockname()[1]}"
        perfreel("push", "--to", url, "--timeout=1ms", *minutes(2), status=1,
                 env={**os.environ, "XDG_STATE_HOME": os.getcwd()})
    push(server, "perfreel/spool")
    assert server.samples_by_leaf() == expected(range(2))


def test_a_server_that_never_answers_does_not_hold_it(server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server.url = f"pyroscope+http://127.0.0.1:{silent.getsockname()[1]}"
        push(server, "--timeout", "1ms", *minutes(1), status=1, timeout=25,
             env={**os.environ, "PERFREEL_HTTP_TIMEOUT": "1"})
    assert len(summaries_in("spool")) == 1


def test_a_refused_password_keeps_the_spool_and_is_not_tried_again(server):
    Path("password").write_text("open sesame\n")
    server.url = server.url.replace("://", "://me@")
    server.fault = lambda: (401, "who?")
    messages = push(server, "--password-file", "password", *minutes(2), status=1)
    assert server.requests == 1 and "2 summaries wait" in messages and "sesame" not in messages
    server.fault = lambda: None
    push(server, "--password-file", "password")
    assert {each.headers["Authorization"] for each in server.profiles} == {
        "Basic " + base64.b64encode(b"me:open sesame").decode()}


def test_a_rejected_or_corrupt_summary_is_dropped_and_counted_and_the_rest_go_on(server):
    server.fault = lambda: UNAVAILABLE
    push(server, "--timeout", "1ms", minute("old", recently(90), late=1), *minutes(3), status=1)
    corrupt = summaries_in("spool")[2]
    corrupt.write_bytes(corrupt.read_bytes()[:-20])
    server.fault = lambda: None
    messages = push(server, status=1)
    assert "ingestion window" in messages and "reject-older-than" in messages
    assert f"dropped {corrupt.name}" in messages and "2 sent; 2 dropped" in messages
    assert server.samples_by_leaf() == expected([0, 2]) and not summaries_in("spool")


def test_a_full_spool_drops_its_oldest_and_counts_them(server):
    server.fault = lambda: UNAVAILABLE
    messages = push(server, "-q", "--timeout=1ms", "--spool-size=1500", *minutes(20), status=1)
    kept = summaries_in("spool")
    assert sum(path.stat().st_size for path in kept) <= 1500 and 1 < len(kept) < 20
    assert f"; {20 - len(kept)} dropped" in messages
    server.fault = lambda: None
    push(server)
    assert server.samples_by_leaf() == expected(range(20 - len(kept), 20))


def test_a_small_spool_drops_nothing_while_the_server_is_up(server):
    push(server, "--spool-size", "1", *minutes(20))
    assert server.samples_by_leaf() == expected(range(20))


def test_several_pushes_share_a_spool_and_send_each_summary_once(server):
    server.fault = lambda: UNAVAILABLE
    push(server, "--timeout", "1ms", *minutes(40), status=1)
    server.fault = lambda: time.sleep(0.005)
    with contextlib.ExitStack() as stack:
        pushes = [stack.enter_context(running(PERFREEL, "push", "-q", "--to", server.url, "--spool",
                                              "spool")) for _ in range(3)]
        assert [each.wait(60) for each in pushes] == [0] * 3
    assert server.samples_by_leaf() == expected(range(40))


def test_a_follower_outlasts_outages_and_tells_of_each_once(server):
    numbers = itertools.count()
    with following("in", "--to", server.url, "--spool", "spool") as follower:
        for outage in (1, 2):
            server.fault, before = lambda: UNAVAILABLE, server.requests
            for _ in range(3):
                minutes(1, next(numbers))
            wait_until(lambda: len(summaries_in("spool")) == 3 and server.requests > before + 1)
            server.fault = lambda: None
            wait_until(lambda: follower.messages.count("takes summaries again") == outage)
            wait_until(lambda: not summaries_in("spool"))
        messages = follower.stop()
    assert messages.count("live replicas") == 2 and "6 sent" in messages
    assert server.samples_by_leaf() == expected(range(6))


def test_a_killed_sender_loses_nothing_and_repeats_only_identical_requests(server):
    rng = random.Random(3)
    minutes(60)
    for _ in range(6):
        goal = server.requests + rng.randint(1, 8)
        with following("in", "--to", server.url, "--spool", "spool") as follower:
            server.fault = lambda: follower.process.kill() if server.requests == goal else None
            assert follower.process.wait(60) < 0
    server.fault = lambda: None
    push(server, "in")
    server.profiles = [*{(str(each.query), each.body): each for each in server.profiles}.values()]
    assert server.samples_by_leaf() == expected(range(60))


def test_https_needs_a_certificate_that_is_trusted():
    certificate, key = self_signed(Path())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with pyroscope(tls) as server:
        assert "certificate" in push(server, minute("a.data", recently(1), parse=3), status=1)
        assert not server.profiles
        push(server, "--ca-file", certificate)
        assert server.samples_by_leaf() == {"parse": 3}
