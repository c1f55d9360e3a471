"""`tally record --wall` on redis-server under redis-benchmark, beside perf on every switch."""
import os
import time
from collections.abc import Iterator

from bench.context import PROFILE, Context, Workload
from bench.figures import Figure
from bench.measure import CommandFailed
from bench.rounds import Question, Readings, Trial, describe_bytes
from bench.suites.record import PERF

PEERS = ["perf --version"]
REQUESTS = 60_000
START_UP_SECONDS = 0.5


def serving(context: Context, label: str, recorder: str, writes: str = "") -> Trial:
    """Its "wall" is the time that the requests took."""
    # Where the scheduler puts the two would otherwise move the time more than the recorder does.
    first, *_, last = sorted(os.sched_getaffinity(0)) * 2
    server = f"{recorder}taskset -c {first} redis-server --port 0 --unixsocket socket --save ''"
    requests = context.sized(REQUESTS)
    client = f"taskset -c {last} redis-benchmark -s socket -q -t set,get -n {requests}"

    def run() -> Readings:
        for name in filter(None, ("socket", writes)):
            (context.directory / name).unlink(missing_ok=True)
        with context.start(server) as process:
            while not (context.directory / "socket").exists() and process.poll() is None:
                time.sleep(0.01)
            # The recorder reads debug information at first, which is no part of a steady cost.
            time.sleep(START_UP_SECONDS)
            if process.poll() is not None:
                raise CommandFailed(f"{server} exited early, with {process.returncode}")
            wall = context.measure(client).wall
            context.measure("redis-cli -s socket shutdown")
            if process.wait():
                raise CommandFailed(f"{server} exited with {process.returncode}")
        return {"wall": wall, "bytes": context.size(writes) if writes else 0}

    return Trial(label, [server, client], run)


def redis(context: Context) -> Iterator[Figure]:
    perf = serving(context, "perf", f"{PERF} record -e sched:sched_switch -c 1 --call-graph dwarf "
                                    "-- ", "perf.data")
    tally = serving(context, "Tally", "tally record --capture bpf --wall -- ", PROFILE)
    yield from context.settle(Question("wall time of the requests, to that without a recorder",
                                       [tally, serving(context, "alone", "")], "wall", "{:.3f}",
                                       ("≤", 1.05)), share=0.65)
    # This comes last, since writing perf's files to the disk would disturb the timing.
    yield from context.settle(
        Question("file, times smaller than perf's of every switch with `--call-graph dwarf`",
                 [perf, tally], "bytes", "{:,.0f}", ("≥", 50), describe=describe_bytes))


WORKLOADS = {"redis": Workload(redis, 30)}
