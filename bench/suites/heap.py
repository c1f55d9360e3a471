"""`tally heap` beside heaptrack, in the CPU time of all processes; its memory and its file."""
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from bench import programs
from bench.context import PROFILE, Context, Workload
from bench.figures import Figure, span
from bench.measure import summed_peak_memory
from bench.programs import ROUNDS, map_and_string
from bench.rounds import Question, Trial, commands_of, describe_bytes

PEERS = ["heaptrack --version"]
ADDED = "added CPU time, to what heaptrack adds"
# Without it, Python serves most objects from pools of its own. heaptrack does not follow exec, so
# the variable is set outside the tools.
EVERY_OBJECT = "env PYTHONMALLOC=malloc "


def sampling(context: Context, alone: Trial, prefix: str = "") -> Question:
    sampled = context.trial("Tally", f"{prefix}tally heap --sample 512K -- $PROGRAM", PROFILE)
    return Question("CPU time with `--sample 512K`, to the program's alone", [sampled, alone],
                    "cpu", "{:.3f}", ("<", 1.03))


def memory(context: Context, alone: Trial, tally: Trial) -> Figure:
    program = context.peak_megabytes(alone.commands[0])
    return Figure("peak memory of program and recorder",
                  context.peak_megabytes(tally.commands[0], summed_peak_memory), "{:.0f} MB",
                  commands_of(tally, alone), ("<", 2 * program + 100),
                  f"the program alone {program:.0f} MB")


def share_of_added(ours: float, theirs: float, alone: float) -> float:
    return (ours - alone) / (theirs - alone)


def quotient_of_added(first: float, second: float, first_alone: float, second_alone: float
                      ) -> float:
    return (first - first_alone) / (second - second_alone)


def compare(program: Callable[[Context], str], prefix: str, context: Context) -> Iterator[Figure]:
    context.variables["PROGRAM"] = program(context)
    alone = context.trial("alone", f"{prefix}$PROGRAM")
    tally = context.trial("Tally", f"{prefix}tally heap -- $PROGRAM", PROFILE)
    heaptrack = context.trial("heaptrack", f"{prefix}heaptrack -o heaptrack $PROGRAM")
    # This comes first because it also warms the caches.
    peak = memory(context, alone, tally)
    count = context.ask("tally report -m alloc-count -n 1")["total"]
    yield from context.settle(
        Question(ADDED, [tally, heaptrack, alone], "cpu", "{:.3f}", ("≤", 1 / 12), share_of_added),
        Question("added CPU time for each allocation", [tally, alone], "cpu", "{:.0f} ns",
                 formula=lambda ours, plain: float(1e9 * (ours - plain) / count)),
        sampling(context, alone, prefix))
    yield peak
    theirs = next(context.directory.glob("heaptrack.*")).stat().st_size
    yield Figure("file", tally.median("bytes") / 1e3, "{:,.0f} kB", commands_of(tally, heaptrack),
                 detail=f"heaptrack {theirs / 1e3:,.0f} kB; {count:,} allocations")


def long_run(context: Context) -> Iterator[Figure]:
    """Sampling is for programs that run long enough to outweigh the recorder's fixed cost."""
    context.variables["PROGRAM"] = map_and_string(context, ROUNDS * 5)
    yield from context.settle(sampling(context, context.trial("alone", "$PROGRAM")))


def threads(context: Context) -> Iterator[Figure]:
    """Both make the same allocations, so that start-up weighs the same in each."""
    lines = {"two threads": map_and_string(context, ROUNDS // 2, threads=2),
             "one": map_and_string(context, ROUNDS, threads=1)}
    profiled = [context.trial(label, f"tally heap -- {line}", PROFILE)
                for label, line in lines.items()]
    alone = [context.trial(f"{label} alone", line) for label, line in lines.items()]
    yield from context.settle(
        Question("CPU time of two threads, to one that does the work of both", profiled, "cpu",
                 "{:.2f}", ("≤", 1.5)),
        Question("the same for the time that Tally adds", [*profiled, *alone], "cpu", "{:.2f}",
                 ("≤", 1.5), quotient_of_added))


def growth(context: Context) -> Iterator[Figure]:
    """The stacks are the same. The longer run has more snapshots and a longer timeline."""
    trials = [context.trial(label, f"tally heap -- {map_and_string(context, rounds)}", PROFILE)
              for label, rounds in (("long", 200), ("short", 2))]
    yield from context.settle(Question("file, to that with a hundredth of the allocations", trials,
                                       "bytes", "{:.2f}", describe=describe_bytes))


def headline(figures: Sequence[Figure]) -> str:
    return (f"`heap` adds {span(figures, ADDED, '{:.0%}')} of the CPU time that heaptrack adds to "
            "programs that allocate heavily.")


WORKLOADS = {
    "map-and-string": Workload(partial(compare, map_and_string, ""), 18),
    "python3": Workload(partial(compare, programs.python3, EVERY_OBJECT), 22),
    "sqlite3": Workload(partial(compare, programs.sqlite3, ""), 15),
    "long-run": Workload(long_run, 21),
    "threads": Workload(threads, 13),
    "growth": Workload(growth, 8)}
