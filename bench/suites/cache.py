"""`tally count --cache` beside Callgrind's --cache-sim=yes, with the same geometry, in CPU time."""
from collections.abc import Callable, Iterator
from functools import partial

from bench import programs
from bench.context import PROFILE, Context, Workload
from bench.figures import Figure
from bench.rounds import Question
from bench.suites.count import CALLGRIND

PEERS = ["valgrind --version"]
GEOMETRY = "--I1=32768,8,64 --D1=32768,8,64 --LL=8388608,16,64"


def cc1plus(context: Context) -> str:
    context.write("list.cc", "#include <list>\nvoid sort(std::list<int> &list) { list.sort(); }")
    return programs.cc1plus(context, "list.cc", "-O0")


def compare(program: Callable[[Context], str], context: Context) -> Iterator[Figure]:
    context.variables["PROGRAM"] = program(context)
    context.measure("tally count -- $PROGRAM")  # to warm the caches
    tally = context.trial("Tally", f"tally count --cache {GEOMETRY} -- $PROGRAM", PROFILE)
    callgrind = context.trial("Callgrind", f"{CALLGRIND} --cache-sim=yes {GEOMETRY} $PROGRAM",
                              "callgrind.out")
    yield from context.settle(Question("times faster than Callgrind with `--cache-sim=yes`",
                                       [callgrind, tally], "cpu", "{:.1f}", ("≥", 10)))


# The inputs are smaller than for plain counts, so that Callgrind can run several times.
PROGRAMS: dict[str, tuple[Callable[[Context], str], int]] = {
    "gzip": (partial(programs.gzip, words=300_000), 15),
    "sqlite3": (partial(programs.sqlite3, rows=50_000), 25),
    "python3": (partial(programs.python3, rounds=1), 30),
    "cc1plus": (cc1plus, 45)}
WORKLOADS = {name: Workload(partial(compare, program), seconds)
             for name, (program, seconds) in PROGRAMS.items()}
