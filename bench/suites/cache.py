"""`tally count --cache` beside Callgrind's --cache-sim=yes, with the same geometry."""
from collections.abc import Iterator

from bench.figures import Figure
from bench.measure import Context, median
from bench.suites.count import WORKLOADS, counted, wall

GEOMETRY = "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"


def compare(context: Context, name: str) -> Figure:
    command = WORKLOADS[name](context)
    runs = context.take_turns({"tally": lambda: counted(context, command, "--cache")})
    theirs = context.measure(["valgrind", "--tool=callgrind", "--cache-sim=yes", *GEOMETRY,
                              *command])
    ours = median(runs["tally"], wall)
    return Figure(name, "times faster than Callgrind", theirs.wall / ours, "{:.1f}×", ("≥", 5),
                  f"tally {ours:.2f} s, Callgrind {theirs.wall:.1f} s")


def run(context: Context) -> Iterator[Figure]:
    for name in context.select(WORKLOADS):
        yield compare(context, name)
