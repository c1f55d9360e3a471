"""`tally count --sharing` beside the program alone, in the CPU time of all processes."""
from collections.abc import Callable, Iterator
from functools import partial

from bench import programs
from bench.context import PROFILE, Context, Workload
from bench.figures import Figure
from bench.rounds import Question
from bench.suites import count


def compare(program: Callable[[Context], str], context: Context) -> Iterator[Figure]:
    context.variables["PROGRAM"] = program(context)
    tally = context.trial("Tally", "tally count --sharing -- $PROGRAM", PROFILE)
    alone = context.trial("alone", "$PROGRAM")
    yield from context.settle(
        Question("CPU time, to the program's alone", [tally, alone], "cpu", "{:.1f}", ("<", 15)))


# Accesses are followed only from the second thread on, which the last two have.
PROGRAMS: dict[str, tuple[Callable[[Context], str], int]] = {
    **{name: (program, 8) for name, (program, _) in count.PROGRAMS.items()},
    "xz": (programs.xz, 15),
    "threads": (partial(programs.map_and_string, rounds=10, threads=2), 10)}
WORKLOADS = {name: Workload(partial(compare, program), seconds)
             for name, (program, seconds) in PROGRAMS.items()}
