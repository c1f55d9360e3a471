"""`tally report` on a generated profile of 10 million samples."""
from collections.abc import Iterator
from functools import partial

from bench import programs
from bench.context import PROFILE, Context, Workload
from bench.figures import Figure
from bench.measure import MB
from bench.rounds import Question

SAMPLES = 10_000_000
VIEWS = {"flat": "tally report", "tree": "tally report --tree", "lines": "tally report --by line"}


def report(line: str, context: Context) -> Iterator[Figure]:
    programs.big_profile(context, SAMPLES)
    trial = context.trial("Tally", line)
    yield from context.settle(Question("wall time", [trial], "wall", "{:.2f} s", ("<", 1)))
    yield Figure("peak memory", context.peak_megabytes(line), "{:.0f} MB", [line], ("<", 200),
                 f"the file has {context.size(PROFILE) / MB:.0f} MB")


WORKLOADS = {name: Workload(partial(report, line), 4) for name, line in VIEWS.items()}
