"""1,000 hosts with 10 one-minute profiles each, in two ClickHouse shards on this machine."""
import json
import shlex
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench.figures import Figure
from bench.measure import MB, CommandFailed, Context, median, process_cpu_clock
from bench.workloads import WORKLOADS
from tests.e2e.clickhouse import Cluster, running_cluster

HOSTS = 1000
MINUTES = 10
SAMPLES = 2 * 49 * 60  # in a minute: two busy CPUs, at the daemon's rate
MINUTES_A_DAY = 24 * 60
VERSIONS = "1.4", "1.5"
DATABASE = "bench"
TABLES = "samples", "profiles", "stacks", "locations"


def simulate_hosts(context: Context) -> None:
    """Their samples are drawn from one dense recording of real programs."""
    programs = (shlex.join(WORKLOADS[name](context.directory).command)
                for name in ("sqlite3", "python3", "xz", "g++"))
    context.measure([context.tally, "record", "-F", "9999", "-o", "pool", "--",
                     "sh", "-c", "; ".join(programs)])
    context.output(["ninja", "-C", context.build, "make_fleet"])
    context.output([context.build / "make_fleet", "pool", *map(str, (HOSTS, MINUTES, SAMPLES))])


def cpu_time(cluster: Cluster) -> float:
    return sum(time.clock_gettime(process_cpu_clock(shard.process.pid)) for shard in cluster.shards)


def push(context: Context, cluster: Cluster) -> Iterator[Figure]:
    def push_version(number: int) -> float:
        files = [f"host{host}.tally" for host in range(number, HOSTS, len(VERSIONS))]
        return context.measure([context.tally, "push", "--to", cluster.url(DATABASE),
                                "--label", f"version={VERSIONS[number]}", *files]).cpu

    context.output([context.tally, "push", "--to", cluster.url(DATABASE), "--create-tables"])
    before, start = cpu_time(cluster), time.perf_counter()
    with ThreadPoolExecutor() as pushers:
        own = sum(pushers.map(push_version, range(len(VERSIONS))))
    yield Figure("push", f"host's CPU time for {MINUTES} minutes", own / HOSTS * 1e3, "{:.0f} ms",
                 detail=f"all in {time.perf_counter() - start:.0f} s")
    yield Figure("push", "servers' CPU time for the same",
                 (cpu_time(cluster) - before) / HOSTS * 1e3, "{:.0f} ms")


def check_total(context: Context, url: str) -> None:
    report = json.loads(context.output([context.tally, "report", "-m", "samples", "--format",
                                        "json", url]))
    if report["total"] != HOSTS * MINUTES * SAMPLES:
        raise CommandFailed(f"the store has {report['total']:,} samples, which is wrong")


def read(context: Context, cluster: Cluster) -> Iterator[Figure]:
    url = cluster.url(DATABASE)
    check_total(context, url)
    questions = {
        "all hosts": ["report"],
        "one host": ["report", "--label", "host=host7"],
        "diff of two versions": ["diff", "--old-label", f"version={VERSIONS[0]}",
                                 "--new-label", f"version={VERSIONS[1]}"]}

    def ask(words: list[str]) -> tuple[float, float]:
        before = cpu_time(cluster)
        usage = context.measure([context.tally, *words, url])
        return usage.wall, usage.cpu + cpu_time(cluster) - before

    trials = {name: partial(ask, words) for name, words in questions.items()}
    for name, runs in context.take_turns(trials).items():
        yield Figure("read", name, median(runs, lambda run: run[0]), "{:.2f} s",
                     ("<", 2) if name == "all hosts" else None,
                     f"{median(runs, lambda run: run[1]):.2f} s of CPU time, with the servers'")


def measure_sizes(cluster: Cluster) -> Iterator[Figure]:
    def total(column: str, table: str) -> int:
        return sum(cluster.numbers(f"SELECT sum({column}) FROM system.parts WHERE active AND "
                                   f"database = '{DATABASE}' AND table = '{table}_local'"))

    for shard in cluster.shards:
        for table in TABLES:
            shard.sql(f"OPTIMIZE TABLE {DATABASE}.{table}_local FINAL")
    size = total("bytes_on_disk", "samples") + total("bytes_on_disk", "profiles")
    sums = sum(cluster.numbers(f"SELECT sum(length(stacks)) FROM {DATABASE}.samples_local"))
    yield Figure("size", "costs of a host and day", size / HOSTS / MINUTES * MINUTES_A_DAY / MB,
                 "{:.1f} MB", detail=f"{sums / HOSTS / MINUTES:,.0f} distinct stacks a minute, "
                                     f"{size / sums:.1f} bytes each")
    for table in "stacks", "locations":
        count = total("rows", table)
        yield Figure("size", f"each of the {table}", total("bytes_on_disk", table) / count,
                     "{:.0f} bytes", detail=f"{count:,} in all")


def run(context: Context) -> Iterator[Figure]:
    for _ in context.select(["fleet"]):
        simulate_hosts(context)
        with running_cluster(context.directory) as cluster:
            yield from push(context, cluster)
            yield from read(context, cluster)
            yield from measure_sizes(cluster)
