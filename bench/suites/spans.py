"""What one span costs the program: from tally.h, and with `record --span`."""
from collections.abc import Iterator
from pathlib import Path

from bench.context import PROFILE, Context, Workload
from bench.figures import Figure, Target
from bench.measure import CommandFailed, Usage
from bench.rounds import Question, Readings, Trial

HEADER = Path(__file__).parents[2] / "include" / "tally.h"
UNSAMPLED_CALLS = 20_000
FLOOD_CALLS = 5_000_000
PROBED_CALLS = 50_000


def calling(context: Context, recorder: str, mode: str, calls: int) -> Trial:
    """Its "ns" are the program's CPU time for one call. A recording must hold them all."""
    context.copy_source("span_costs.c")
    context.write(HEADER.name, HEADER.read_text())
    context.prepare("gcc -O2 -g span_costs.c -o span_costs")
    calls = context.sized(calls)

    def inspect(_: Usage) -> Readings:
        ns = float((context.directory / "cost").read_text())
        counted = context.ask("tally report --spans")["count"] if recorder else calls
        if abs(counted - calls) > 0.02 * calls:
            raise CommandFailed(f"the profile has {counted} of {calls} calls")
        return {"ns": ns}

    return context.trial(mode, f"{recorder}./span_costs {mode} {calls} > cost",
                         PROFILE if recorder else "", inspect=inspect)


def cost(name: str, trial: Trial, target: Target | None) -> Question:
    return Question(name, [trial], "ns", "{:,.0f} ns", target, describe="{:,.0f} ns".format)


def header(context: Context) -> Iterator[Figure]:
    recorder = "tally record -- "
    yield from context.settle(
        cost("a span, while all are kept",
             calling(context, recorder, "header", UNSAMPLED_CALLS), ("<", 100)),
        cost("a span in a flood, which is sampled",
             calling(context, recorder, "header", FLOOD_CALLS), ("<", 100)),
        cost("a span without Tally", calling(context, "", "header", FLOOD_CALLS), None))


def probes(context: Context) -> Iterator[Figure]:
    yield from context.settle(
        cost("a call of a function that is only called directly",
             calling(context, "tally record --span handle_request -- ", "direct", PROBED_CALLS),
             ("<", 4000)),
        cost("a call of a function that is exported, or called through a pointer",
             calling(context, "tally record --span handle_callback -- ", "pointer", PROBED_CALLS),
             ("<", 4000)))


WORKLOADS = {"header": Workload(header, 5), "probes": Workload(probes, 7)}
