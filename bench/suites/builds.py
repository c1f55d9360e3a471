"""This build of Tally beside the one that --against names, engine by engine."""
from collections.abc import Iterator
from functools import partial

from bench import programs
from bench.context import PROFILE, Context, Workload
from bench.figures import Figure
from bench.rounds import Question

# No interval can show that two times are equal, so "no slower" needs a margin.
TARGET = "≤", 1.05


def compare(context: Context, arguments: str, writes: str = "") -> list[Figure]:
    assert context.against
    context.provide("other-tally", context.against / "tally")
    trials = [context.trial(label, f"{tally} {arguments}", writes)
              for label, tally in (("this", "tally"), ("the other", "other-tally"))]
    for trial in trials:
        trial.run()  # to warm the caches
    return context.settle(Question("CPU time, to the other build's", trials, "cpu", "{:.3f}",
                                   TARGET))


def engine(options: str, context: Context) -> Iterator[Figure]:
    # Short runs give many pairs, and leave Tally a large part of the time.
    context.variables["PROGRAM"] = programs.sqlite3(context, 100_000)
    yield from compare(context, f"{options} -- $PROGRAM", PROFILE)


def report(context: Context) -> Iterator[Figure]:
    (context.directory / PROFILE).unlink(missing_ok=True)
    programs.big_profile(context, 1_000_000)
    yield from compare(context, "report")


ENGINES = {"bpf": "record --capture bpf -F 10000", "perf": "record --capture perf",
           "timer": "record --capture timer", "heap": "heap", "count": "count"}
WORKLOADS = {name: Workload(partial(engine, options), 15) for name, options in ENGINES.items()}
WORKLOADS["report"] = Workload(report, 8)
