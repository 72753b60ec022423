"""Runs real ClickHouse servers on loopback, for the tests, the benchmarks and the demo."""

import contextlib
import ctypes
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Optional, Union

CLUSTER = "fleet"
# Only this user has a password. "reader" cannot write, and "lenient" would take half an answer.
USER, PASSWORD = "pusher", "s3cret 'of:the@fleet"
PR_SET_PDEATHSIG = 1

CONFIG = """<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>127.0.0.1</listen_host>
<http_port>{port}</http_port><tcp_port>{tcp_port}</tcp_port>{tls}
<path>{home}/</path><tmp_path>{home}/tmp/</tmp_path>
<users_config>users.xml</users_config><default_profile>default</default_profile>
<mark_cache_size>67108864</mark_cache_size><timezone>Asia/Kolkata</timezone>
<remote_servers><{cluster}>{shards}</{cluster}></remote_servers>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
TLS = """<https_port>{}</https_port><openSSL><server><verificationMode>none</verificationMode>
<certificateFile>{}</certificateFile><privateKeyFile>{}</privateKeyFile></server></openSSL>"""
ACCOUNT = """<{0}><password>{1}</password><profile>{2}</profile><quota>default</quota>
<networks><ip>127.0.0.1</ip></networks></{0}>"""
USERS = f"""<yandex>
<profiles><default><background_pool_size>2</background_pool_size></default>
<readonly><readonly>2</readonly></readonly>
<lenient><skip_unavailable_shards>1</skip_unavailable_shards></lenient></profiles>
<users>{ACCOUNT.format("default", "", "default")}{ACCOUNT.format(USER, PASSWORD, "default")}
{ACCOUNT.format("reader", "", "readonly")}{ACCOUNT.format("lenient", "", "lenient")}</users>
<quotas><default></default></quotas>
</yandex>"""


class Server:
    """One server. Its ports stay reserved while it is down, so that it can always come back."""

    def __init__(self, program: Union[str, Path], home: Path) -> None:
        self.program, self.home = program, home
        self.process: Optional[subprocess.Popen[bytes]] = None
        self.reservations = [socket.socket() for _ in range(3)]
        for reservation in self.reservations:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind(("127.0.0.1", 0))
        self.port, self.tcp_port, self.tls_port = (r.getsockname()[1] for r in self.reservations)

    def configure(self, shards: list["Server"], certificate: Optional[tuple[Path, Path]]) -> None:
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "users.xml").write_text(USERS)
        (self.home / "config.xml").write_text(CONFIG.format(
            home=self.home, port=self.port, tcp_port=self.tcp_port, cluster=CLUSTER,
            tls=TLS.format(self.tls_port, *certificate) if certificate else "",
            shards="".join(SHARD.format(shard.tcp_port) for shard in shards)))

    def command(self) -> list[Union[str, Path]]:
        return [self.program, f"--config-file={self.home}/config.xml"]

    def start(self) -> None:
        prctl = ctypes.CDLL(None).prctl
        with open(self.home / "log", "ab") as log:
            self.process = subprocess.Popen(
                self.command(), cwd=self.home, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL))

    def probe(self) -> None:
        socket.create_connection(("127.0.0.1", self.tcp_port)).close()
        self.sql("SELECT 1")

    def wait_until_up(self) -> None:
        deadline = time.monotonic() + 120
        while self.process and self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                self.probe()
                return
            time.sleep(0.05)
        raise RuntimeError(f"ClickHouse did not start: {(self.home / 'log').read_text()}")

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None

    def revive(self) -> None:
        if not self.process:
            self.start()
            self.wait_until_up()

    def url(self, database: str, user: str = "") -> str:
        return f"clickhouse://{user}{'@' * bool(user)}127.0.0.1:{self.port}/{database}"

    def sql(self, query: str, **settings: Union[str, int]) -> str:
        address = f"http://127.0.0.1:{self.port}/?{urllib.parse.urlencode(settings)}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(address, query.encode(), timeout=600) as reply:
                return str(reply.read().decode(errors="surrogateescape"))
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"{query}: {error.read().decode(errors='replace')}") from None


class Chdb(Server):
    """A current ClickHouse, where `program` is a Node.js that finds chdb. It has no users and no
    network, so its cluster is itself."""

    def configure(self, shards: list[Server], certificate: Optional[tuple[Path, Path]]) -> None:
        self.home.mkdir(parents=True)
        (self.home / "config.xml").write_text(
            f"<clickhouse><tcp_port>{self.tcp_port}</tcp_port><timezone>Asia/Kolkata</timezone>"
            f"<remote_servers><{CLUSTER}>{SHARD.format(self.tcp_port)}</{CLUSTER}>"
            "</remote_servers></clickhouse>")

    def command(self) -> list[Union[str, Path]]:
        return [self.program, Path(__file__).parent / "chdb_server.cjs", self.home, str(self.port)]

    def probe(self) -> None:
        self.sql("SELECT 1")


@contextlib.contextmanager
def cluster(program: Union[str, Path], home: Path, shards: int = 2, kind: type[Server] = Server,
            certificate: Optional[tuple[Path, Path]] = None) -> Iterator[list[Server]]:
    """The shards of CLUSTER, running. `certificate` is a PEM file and its key, to serve TLS too."""
    servers = [kind(program, home.resolve() / f"shard{i + 1}") for i in range(shards)]
    try:
        for server in servers:
            server.configure(servers, certificate)
            server.start()
        for server in servers:
            server.wait_until_up()
        yield servers
    finally:
        for server in servers:
            server.kill()
            for reservation in server.reservations:
                reservation.close()
