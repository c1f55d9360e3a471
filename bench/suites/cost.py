"""What each engine costs against the unprofiled program, at start-up and from then on."""
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from bench import programs
from bench.context import PROFILE, Context, Workload
from bench.figures import Figure, span
from bench.measure import Usage
from bench.rounds import Question, Readings

ENGINES = ("record --capture bpf", "record --capture perf", "record --capture timer", "heap",
           "count")
WHOLE = "`{}`: CPU time, to the program's alone"


def start_up(context: Context) -> Iterator[Figure]:
    questions = []
    for engine in ENGINES:
        trial = context.trial("Tally", f"tally {engine} -- true", PROFILE)
        trial.run()  # to warm the caches
        cold = context.cold_trial("Tally", trial.commands[0])
        questions += [Question(f"`{engine}`: wall time", [trial], "wall", "{:.3f} s",
                               ("<", 0.1) if engine == "count" else None),
                      Question(f"`{engine}`: CPU time", [trial], "cpu", "{:.3f} s", ("<", 0.025)),
                      Question(f"`{engine}`: CPU time, cold", [cold], "cpu", "{:.3f} s",
                               rounds_without_target=3)]
    yield from context.settle(*questions)


def steady(long: float, short: float, long_alone: float, short_alone: float) -> float:
    """The time under Tally for each further second of the program's own."""
    return (long - short) / (long_alone - short_alone)


def fixed(long: float, short: float, long_alone: float, short_alone: float) -> float:
    """What remains of the time under Tally when the steady part is taken away."""
    return short - short_alone * steady(long, short, long_alone, short_alone)


def slowdown(program: Callable[[Context, int], str], size: int, context: Context
             ) -> Iterator[Figure]:
    """A long and a short run tell start-up apart. `true` would have fewer libraries to read."""
    def count_samples(usage: Usage) -> Readings:
        return {"samples": context.ask("tally report -m samples -n 1")["total"],
                "sampled_cpu": usage.cpu - usage.own_cpu}

    context.variables |= {"LONG": program(context, size), "SHORT": program(context, size // 12)}
    alone = context.trial("long alone", "$LONG"), context.trial("short alone", "$SHORT")
    alone[0].run()  # to warm the caches
    questions, recordings = [], {}
    for engine in ENGINES:
        long, short = (context.trial(label, f"tally {engine} -- ${label.upper()}", PROFILE)
                       for label in ("long", "short"))
        short.run()  # to warm Tally's cache
        cold = context.cold_trial("long", long.commands[0])
        if engine.startswith("record"):
            long = recordings[engine] = context.trial(long.label, long.commands[0], PROFILE,
                                                      inspect=count_samples)
        questions += [Question(WHOLE.format(engine), [long, alone[0]], "cpu", "{:.2f}"),
                      Question(f"`{engine}`: the same, cold", [cold, alone[0]], "cpu", "{:.2f}",
                               rounds_without_target=3),
                      Question(f"`{engine}`: warm and without start-up", [long, short, *alone],
                               "cpu", "{:.2f}", formula=steady),
                      Question(f"`{engine}`: CPU time of start-up", [long, short, *alone], "cpu",
                               "{:.2f} s", formula=fixed)]
    yield from context.settle(*questions)
    # All ask for 999 Hz, but the timer may get no more than the kernel's tick, and so cost less.
    for engine, trial in recordings.items():
        yield Figure(f"`{engine}`: samples in a second of CPU time",
                     trial.total("samples") / trial.total("sampled_cpu"), "{:,.0f}",
                     trial.commands, runs=len(trial.history))


def headline(figures: Sequence[Figure]) -> str:
    record, heap, count = (span(figures, WHOLE.format(engine), layout) for engine, layout in
                           ((ENGINES[0], "{:.2f}"), ("heap", "{:.1f}"), ("count", "{:.1f}")))
    return (f"Against runs of about a second of sqlite3 and python3 alone, start-up included, "
            f"`record` takes {record} times the CPU time, `heap` {heap} times, and `count` "
            f"{count} times.")


WORKLOADS = {"true": Workload(start_up, 5),
             "sqlite3": Workload(partial(slowdown, programs.sqlite3, 400_000), 25),
             "python3": Workload(partial(slowdown, programs.python3, 12), 25)}
