"""1,000 hosts with 10 one-minute profiles each, in two ClickHouse shards on this machine."""
from collections.abc import Iterator

from bench import programs
from bench.context import Context, Workload
from bench.figures import Figure
from bench.measure import MB, CommandFailed, process_cpu_time
from bench.rounds import Question, Readings, Trial
from tests.e2e.clickhouse import Cluster, running_cluster

HOSTS = 1000
MINUTES = 10
SAMPLES = 2 * 49 * 60  # in a minute: two busy CPUs, at the daemon's rate
MINUTES_A_DAY = 24 * 60
VERSIONS = "1.4", "1.5"
DATABASE = "bench"
TABLES = "samples", "profiles", "stacks", "locations"
READERS = {"report of all hosts": "report", "report of one host": "report --label host=host7",
           "diff of two halves": "diff --old-label version={} --new-label version={}".format(
               *VERSIONS)}


def simulate_hosts(context: Context, hosts: int) -> None:
    """Their samples are drawn from one dense recording of real programs."""
    in_turn = programs.in_turn(context, programs.sqlite3, programs.python3, programs.xz,
                               programs.cxx)
    context.prepare(f"tally record -F 9999 -o pool -- {in_turn}")
    context.provide_generator("make_fleet")
    context.prepare(f"make_fleet pool {hosts} {MINUTES} {SAMPLES}")


def cpu_time(cluster: Cluster) -> float:
    return sum(process_cpu_time(shard.process.pid) for shard in cluster.shards)


def push(context: Context, cluster: Cluster, hosts: int) -> Iterator[Figure]:
    """The hosts with even numbers run one version, and the others another. Both push at once."""
    context.prepare("tally push --to $URL --create-tables")
    even, odd = (f'tally push --to "$URL" --label version={version} host*[{digits}].tally'
                 for version, digits in zip(VERSIONS, ("02468", "13579")))
    line = f"sh -c '{even} & {odd} && wait $!'"
    before = cpu_time(cluster)
    usage = context.measure(line)
    yield Figure(f"a host's CPU time to push {MINUTES} minutes", usage.cpu / hosts * 1e3,
                 "{:.0f} ms", [line], detail=f"all hosts in {usage.wall:.0f} s")
    yield Figure("the servers' CPU time for the same", (cpu_time(cluster) - before) / hosts * 1e3,
                 "{:.0f} ms", [line])


def reading(context: Context, cluster: Cluster, line: str) -> Trial:
    def run() -> Readings:
        before = cpu_time(cluster)
        usage = context.measure(line)
        return {"wall": usage.wall, "cpu": usage.cpu + cpu_time(cluster) - before}

    return Trial("Tally", [line], run)


def read(context: Context, cluster: Cluster, hosts: int) -> list[Figure]:
    total = context.ask("tally report -m samples $URL")["total"]
    if total != hosts * MINUTES * SAMPLES:
        raise CommandFailed(f"the store has {total:,} samples of {hosts * MINUTES * SAMPLES:,}")
    questions = []
    for name, arguments in READERS.items():
        trial = reading(context, cluster, f"tally {arguments} $URL")
        questions += [Question(f"{name}: wall time", [trial], "wall", "{:.2f} s",
                               ("<", 2) if arguments == "report" else None),
                      Question(f"{name}: CPU time, with the servers'", [trial], "cpu", "{:.2f} s")]
    return context.settle(*questions)


def measure_sizes(cluster: Cluster, hosts: int) -> Iterator[Figure]:
    def total(column: str, table: str) -> int:
        return sum(cluster.numbers(f"SELECT sum({column}) FROM system.parts WHERE active AND "
                                   f"database = '{DATABASE}' AND table = '{table}_local'"))

    for shard in cluster.shards:
        for table in TABLES:
            shard.sql(f"OPTIMIZE TABLE {DATABASE}.{table}_local FINAL")
    size = total("bytes_on_disk", "samples") + total("bytes_on_disk", "profiles")
    sums = sum(cluster.numbers(f"SELECT sum(length(stacks)) FROM {DATABASE}.samples_local"))
    yield Figure("on disk: the costs of a host and day",
                 size / hosts / MINUTES * MINUTES_A_DAY / MB, "{:.1f} MB", [],
                 detail=f"{sums / hosts / MINUTES:,.0f} distinct stacks a minute, "
                        f"{size / sums:.1f} bytes each")
    for table in "stacks", "locations":
        count = total("rows", table)
        yield Figure(f"on disk: each of the {table}", total("bytes_on_disk", table) / count,
                     "{:.0f} bytes", [], detail=f"{count:,} in all")


def fleet(context: Context) -> Iterator[Figure]:
    hosts = context.sized(HOSTS)
    simulate_hosts(context, hosts)
    with running_cluster(context.directory) as cluster:
        context.variables["URL"] = cluster.url(DATABASE)
        yield from push(context, cluster, hosts)
        yield from read(context, cluster, hosts)
        yield from measure_sizes(cluster, hosts)


WORKLOADS = {"fleet": Workload(fleet, 110, is_fixed=True)}
