"""`tally count` beside Callgrind, in CPU time, with the recorder's."""
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from bench import intervals, programs
from bench.context import PROFILE, Context, Workload
from bench.figures import Figure, span
from bench.measure import Watch, proportional_memory
from bench.rounds import Question, describe_bytes

PEERS = ["valgrind --version"]
CALLGRIND = "valgrind --tool=callgrind --callgrind-out-file=callgrind.out"
FASTER = "times faster than Callgrind"
FASTER_WITHOUT_STACKS = "times faster than Callgrind, without stacks"
MEAN_TARGETS = {FASTER: 12, FASTER_WITHOUT_STACKS: 22}


def cc1plus(context: Context) -> str:
    context.copy_source("map_and_string.cc")
    return programs.cc1plus(context, "map_and_string.cc", "-O1")


def compare(program: Callable[[Context], str], context: Context) -> Iterator[Figure]:
    context.variables["PROGRAM"] = program(context)
    line = "tally count --no-stacks -- $PROGRAM"
    with_stacks = context.trial("Tally", "tally count -- $PROGRAM", PROFILE)
    tally = context.trial("Tally", line, PROFILE)
    # Tally's run is short, so its memory is watched closely, in runs that are not timed.
    watched = context.trial("Tally", line, PROFILE, Watch(proportional_memory, 0.001))
    callgrind = context.trial("Callgrind", f"{CALLGRIND} $PROGRAM", "callgrind.out",
                              Watch(proportional_memory, 0.1))
    yield from context.settle(
        Question("memory of all processes, to Callgrind's", [watched, callgrind], "watched_memory",
                 "{:.2f}", ("<", 1), describe=describe_bytes),
        Question(FASTER, [callgrind, with_stacks], "cpu", "{:.1f}", ("≥", 8)),
        Question(FASTER_WITHOUT_STACKS, [callgrind, tally], "cpu", "{:.1f}", ("≥", 10)))


def switched_off(context: Context) -> Iterator[Figure]:
    line = programs.sqlite3(context, 200_000)
    trials = [context.trial("Tally", f"tally count --instr-atstart=no -- {line}", PROFILE),
              context.trial("alone", line)]
    yield from context.settle(
        Question("slowdown while counting is off", trials, "cpu", "{:.2f}", ("≤", 1.5)))


def threads(context: Context) -> Iterator[Figure]:
    lines = {"two threads": programs.map_and_string(context, 50, threads=2),
             "one": programs.map_and_string(context, 100, threads=1)}
    counted = [context.trial(label, f"tally count -- {line}", PROFILE)
               for label, line in lines.items()]
    # This shows whether the machine had two cores to give.
    alone = [context.trial(label, line) for label, line in lines.items()]
    yield from context.settle(
        Question("time of two threads, to one that does the work of both", counted, "wall",
                 "{:.2f}", ("≤", 0.6)),
        Question("the same without Tally", alone, "wall", "{:.2f}"))


def short_threads(context: Context) -> Iterator[Figure]:
    context.copy_source("short_threads.c")
    context.prepare("gcc -O2 -pthread short_threads.c -o short_threads")
    line = f"./short_threads {context.sized(10_000)}"
    trials = [context.trial("Tally", f"tally count -- {line}", PROFILE),
              context.trial("Callgrind", f"{CALLGRIND} {line}", "callgrind.out")]
    yield from context.settle(
        Question("CPU time of short threads, to Callgrind's", trials, "cpu", "{:.2f}", ("<", 1)))


def growth_of_slowdown(many: float, few: float, many_alone: float, few_alone: float) -> float:
    return many / many_alone / (few / few_alone)


def libraries(context: Context) -> Iterator[Figure]:
    context.copy_source("many_libraries.c")
    context.prepare("gcc -O2 many_libraries.c -o many_libraries")
    context.prepare("gcc -O2 -shared -fPIC many_libraries.c -o library.so")
    counts = [context.sized(4000), context.sized(1000)]
    for number in range(counts[0]):
        shutil.copy(context.directory / "library.so", context.directory / f"library-{number}.so")
    counted = [context.trial(f"{count}", f"tally count -- ./many_libraries {count}", PROFILE)
               for count in counts]
    alone = [context.trial(f"{count} alone", f"./many_libraries {count}") for count in counts]
    # The loader compares each library with all before it, so the program is not linear itself.
    yield from context.settle(
        Question("slowdown with 4,000 libraries, to that with 1,000", counted + alone, "cpu",
                 "{:.2f}", ("≤", 1.2), growth_of_slowdown))


def summarize(figures: Sequence[Figure]) -> Iterator[Figure]:
    for name, target in MEAN_TARGETS.items():
        parts = [figure for figure in figures if figure.name == name]
        mean = intervals.geometric_mean([part.interval for part in parts if part.interval])
        yield Figure(name, mean.middle, "{:.1f}", parts[0].commands, ("≥", target),
                     runs=sum(part.runs for part in parts), interval=mean,
                     workload="geometric mean")


def headline(figures: Sequence[Figure]) -> str:
    return (f"`count` is {span(figures, FASTER, '{:.0f}')} times faster than Callgrind on "
            f"{len(PROGRAMS)} real programs.")


PROGRAMS: dict[str, tuple[Callable[[Context], str], int]] = {
    "gzip": (partial(programs.gzip, words=1_200_000), 25),
    "sqlite3": (partial(programs.sqlite3, rows=200_000), 45),
    "python3": (partial(programs.python3, rounds=6), 45),
    "cc1plus": (cc1plus, 105)}
WORKLOADS = {name: Workload(partial(compare, program), seconds)
             for name, (program, seconds) in PROGRAMS.items()}
WORKLOADS["switched-off"] = Workload(switched_off, 10)
WORKLOADS["threads"] = Workload(threads, 15)
WORKLOADS["short-threads"] = Workload(short_threads, 10)
WORKLOADS["libraries"] = Workload(libraries, 20)
