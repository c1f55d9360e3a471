"""`tally record --wall` on redis-server under redis-benchmark, beside perf on every switch."""
import os
import subprocess
import time
from collections.abc import Iterator

from bench.figures import Figure
from bench.measure import MB, Command, Context, median

REQUESTS = 60_000
TRACER = ["perf", "record", "-q", "-e", "sched:sched_switch", "-c", "1", "--call-graph", "dwarf",
          "-o", "perf.data", "--"]


def serve(context: Context, recorder: Command) -> float:
    """Returns the seconds that the requests took."""
    socket = context.directory / "socket"
    # Where the scheduler puts the two would otherwise move the time more than the recorder does.
    first, *_, last = map(str, sorted(os.sched_getaffinity(0)) * 2)
    command = [*recorder, "taskset", "-c", first, "redis-server", "--port", "0", "--unixsocket",
               socket, "--save", ""]
    with subprocess.Popen(command, cwd=context.directory, stdin=subprocess.DEVNULL,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        while not socket.exists() and server.poll() is None:
            time.sleep(0.01)
        # The recorder reads debug information at first, which is no part of a steady cost.
        time.sleep(1)
        try:
            return context.measure(["taskset", "-c", last, "redis-benchmark", "-s", socket, "-q",
                                    "-t", "set,get", "-n", str(REQUESTS)]).wall
        finally:
            context.output(["redis-cli", "-s", socket, "shutdown"])


def run(context: Context) -> Iterator[Figure]:
    for name in context.select(["redis"]):
        runs = context.take_turns({
            "alone": lambda: serve(context, []),
            "tally": lambda: serve(context, [context.tally, "record", "--wall", "--"])})
        traced = serve(context, TRACER)
        alone, ours = median(runs["alone"], float), median(runs["tally"], float)
        yield Figure(name, "slowdown", ours / alone - 1, "{:.1%}", ("≤", 0.05),
                     f"alone {alone:.2f} s, tally {ours:.2f} s, perf {traced:.2f} s")
        theirs, own = ((context.directory / file).stat().st_size
                       for file in ("perf.data", "profile.tally"))
        yield Figure(name, "file, times smaller", theirs / own, "{:.0f}×", ("≥", 50),
                     f"perf {theirs / MB:.1f} MB, tally {own / 1000:.0f} kB")
