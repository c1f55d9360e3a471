"""Debian's clickhouse-server on loopback, as a cluster, for the tests and the benchmark."""
import http.client
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

SERVER = (os.environ.get("TALLY_CLICKHOUSE") or shutil.which("clickhouse-server")
          or "/usr/sbin/clickhouse-server")
CLUSTER = "fleet"
REPLICATED = "mirrored"  # the same servers, as replicas of one shard
READER = "reader:s3cret pass"  # a user who may change nothing
TIMEOUT = 60

CONFIG = """<yandex>
  <logger><level>warning</level><log>{directory}/server.log</log></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{http_port}</http_port>
  <tcp_port>{tcp_port}</tcp_port>
  <path>{directory}/</path>
  <mark_cache_size>100000000</mark_cache_size>
  <timezone>Asia/Kolkata</timezone>
  <max_partition_size_to_drop>1</max_partition_size_to_drop>
  <remote_servers>{clusters}</remote_servers>
  <users_config>config.xml</users_config>
  <profiles>
    <default><connect_timeout_with_failover_ms>5000</connect_timeout_with_failover_ms></default>
    <reading><readonly>1</readonly></reading>
  </profiles>
  <quotas><default/></quotas>
  <users>
    <default><password/><profile>default</profile>{access}</default>
    <reader><password>{password}</password><profile>reading</profile>{access}</reader>
  </users>
</yandex>"""
ACCESS = "<networks><ip>127.0.0.1</ip></networks><quota>default</quota>"
REPLICA = "<replica><host>127.0.0.1</host><port>{}</port></replica>"


def describe_clusters(ports: list[int]) -> str:
    replicas = [REPLICA.format(port) for port in ports]
    shards = "".join(f"<shard>{replica}</shard>" for replica in replicas)
    mirrored = "<shard><internal_replication>true</internal_replication>{}</shard>".format(
        "".join(replicas))
    return f"<{CLUSTER}>{shards}</{CLUSTER}><{REPLICATED}>{mirrored}</{REPLICATED}>"


@contextmanager
def reserved_port() -> Iterator[int]:
    """It refuses connections until a server listens there, and nobody else is given it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class Shard:
    def __init__(self, directory: Path, http_port: int, tcp_port: int, peers: list[int]) -> None:
        self.directory = directory
        self.port = http_port
        self.host = f"127.0.0.1:{http_port}"
        directory.mkdir()
        (directory / "config.xml").write_text(CONFIG.format(
            directory=directory, http_port=http_port, tcp_port=tcp_port,
            clusters=describe_clusters(peers), access=ACCESS,
            password=READER.partition(":")[2]))
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(
            [SERVER, "--config-file", self.directory / "config.xml"], cwd=self.directory,
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + TIMEOUT
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.sql("SELECT 1")
                return
            except ConnectionError:
                time.sleep(0.02)
        raise RuntimeError(f"ClickHouse did not start; see {self.directory}/server.log")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def sql(self, statement: str, settings: str = "") -> str:
        with closing(http.client.HTTPConnection(self.host, timeout=10 * TIMEOUT)) as connection:
            connection.request("POST", f"/?{settings}", statement.encode())
            reply = connection.getresponse()
            text = reply.read().decode(errors="replace").strip()
        if reply.status != 200:
            raise RuntimeError(text)
        return text


class Cluster:
    def __init__(self, shards: list[Shard]) -> None:
        self.shards = shards

    def url(self, database: str) -> str:
        hosts = ",".join(shard.host for shard in self.shards)
        return f"clickhouse+http://{hosts}/{database}?cluster={CLUSTER}"

    def numbers(self, statement: str) -> list[int]:
        """Each shard's answer."""
        return [int(shard.sql(statement)) for shard in self.shards]


@contextmanager
def running_cluster(directory: Path, size: int = 2) -> Iterator[Cluster]:
    with ExitStack() as stack:
        ports = [stack.enter_context(reserved_port()) for _ in range(2 * size)]
        shards = []
        for number in range(size):
            shards.append(Shard(directory / f"shard{number}", ports[size + number], ports[number],
                                ports[:size]))
            stack.callback(shards[-1].kill)
        for shard in shards:
            shard.wait_until_ready()
        yield Cluster(shards)
