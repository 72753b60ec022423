"""A stand-in for Pyroscope's /ingest, with the rules that its source (version 2) applies to pprof.

It keeps every request that it accepts, where a real server may later remove a repeat.
"""

import collections
import contextlib
import gzip
import http.server
import json
import re
import threading
import time
import urllib.parse
from dataclasses import dataclass

from views import protobuf, varints

MAX_AGE_SECONDS, MAX_SIZE, MAX_SAMPLES = 3600, 4 << 20, 16000


class Invalid(Exception):
    pass


@dataclass
class Profile:
    path: str
    query: dict
    headers: dict
    body: bytes
    types: list
    time: int
    samples: list  # of (labels, "root;...;leaf", values)


def parse(body):
    """The numbers are those of the fields in pprof's profile.proto."""
    raw = gzip.decompress(body)
    if len(raw) > MAX_SIZE:
        raise Invalid("the profile exceeds the size limit")
    profile = protobuf(raw)
    strings = [text.decode() for text in profile[6]]
    samples, mappings, locations, functions = ([*map(protobuf, profile.get(n, []))]
                                               for n in (2, 3, 4, 5))
    if len(samples) > MAX_SAMPLES:
        raise Invalid("the profile exceeds the samples count limit")
    if profile[9][0] < (time.time() - MAX_AGE_SECONDS) * 1e9:
        raise Invalid("the profile is outside of ingestion window")
    types = [strings[protobuf(each)[1][0]] for each in profile[1]]
    if any("-" in name for name in types):
        raise Invalid("sample type contains -")
    name = {function[1][0]: strings[function[2][0]] for function in functions}
    path = {mapping[1][0]: strings[mapping[5][0]] for mapping in mappings}
    names = {location[1][0]: [name[protobuf(line)[1][0]] for line in location.get(4, [])]
             or [path.get(location.get(2, [0])[0], "?")] for location in locations}
    rows = []
    for sample in samples:
        labels = {strings[label[1][0]]: strings[label[2][0]] for label in map(protobuf, sample[3])}
        if not all(re.fullmatch(r"[a-zA-Z_.][\w.]*", key, re.ASCII) for key in labels):
            raise Invalid("invalid label name")
        stack = [name for location in varints(sample[1][0]) for name in names[location]]
        rows.append((labels, ";".join(reversed(stack)), [*varints(sample[2][0])]))
    return types, profile[9][0], rows


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, message=None):
        body = json.dumps({"code": "unknown", "message": message}).encode() if message else b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        body, url = self.rfile.read(size), urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        if len(body) < size:
            return None
        self.server.requests += 1
        if failure := self.server.fault():
            return self.answer(*failure)
        if not url.path.endswith("/ingest"):
            return self.answer(404, "not found")
        if not re.fullmatch(r"[\w./-]+(\{.*\})?", query.get("name", ""), re.ASCII):
            return self.answer(400, "name: invalid service name")
        try:
            if query.get("format") != "pprof":
                raise Invalid("not the format that was meant")
            self.server.profiles.append(
                Profile(url.path, query, dict(self.headers), body, *parse(body)))
        except Invalid as cause:
            return self.answer(422, f"pushing failed invalid_argument: {cause}")
        return self.answer(200)

    def log_message(self, *_):
        pass


class Pyroscope(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.profiles, self.requests = [], 0
        self.fault = lambda: None  # or gives the status and message of a failure
        self.url = f"pyroscope+http://127.0.0.1:{self.server_port}"

    def handle_error(self, *_):
        """Senders are killed in mid-request."""

    def samples_by_leaf(self):
        totals = collections.Counter()
        for profile in self.profiles:
            for _, stack, values in profile.samples:
                totals[stack.split(";")[-1].removeprefix("/made/")] += values[0]
        return dict(totals)


@contextlib.contextmanager
def pyroscope(tls=None):
    with Pyroscope() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("+http", "+https")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
