"""`tally record --capture bpf` beside perf: overhead, whole stacks, file size and report time."""
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from bench import programs
from bench.context import PROFILE, Context, Workload
from bench.figures import Figure, span
from bench.measure import Usage
from bench.rounds import Question, Readings, Trial, commands_of, describe_bytes

PEERS = ["perf --version"]
PERF = "perf --buildid-dir build-ids"  # or it would fill ~/.debug
TALLY_RECORD = "tally record --capture bpf -F {} -- $PROGRAM"
PERF_RECORD = PERF + " record -e cpu-clock -F {} -- $PROGRAM"
# This is perf's quickest report of self and total time; inlined frames slow it greatly.
PERF_REPORT = f"{PERF} report --stdio -g none --no-inline"
SMALLER = "file at 999 Hz, times smaller than perf's with `--call-graph {}`"
FASTER = "report at 999 Hz, times faster than perf's with `--call-graph {}`"


def work_done(context: Context) -> int:
    """By the latest run. openssl runs for a fixed time, so a recorder shows as less work."""
    if not context.variables["PROGRAM"].startswith("openssl"):
        return 1
    return int(re.findall(r"^\+R:(\d+)", context.messages(), re.MULTILINE)[0])


def memory(context: Context) -> Figure:
    lines = TALLY_RECORD.format(10_000), PERF_RECORD.format(10_000)
    ours, theirs = map(context.peak_megabytes, lines)
    return Figure("the recorder's peak memory at 10 kHz", ours, "{:.0f} MB", lines, ("<", 100),
                  f"perf without stacks {theirs:.0f} MB")


def record_and_report(context: Context, label: str, record: str, file: str, report: str) -> Trial:
    trial = context.trial(label, record, file,
                          inspect=lambda usage: {"report": context.measure(report).wall})
    trial.commands = [record, report]
    return trial


def files_and_reports(context: Context) -> list[Figure]:
    tally = record_and_report(context, "Tally", TALLY_RECORD.format(999), PROFILE, "tally report")
    questions = []
    # Plain `dwarf` copies 8 KiB of the stack for each sample, which cuts deep stacks.
    for call_graph in "dwarf", "dwarf,32768":
        perf = record_and_report(context, "perf",
                                 PERF_RECORD.format(f"999 --call-graph {call_graph}"), "perf.data",
                                 PERF_REPORT)
        questions += [Question(SMALLER.format(call_graph), [perf, tally], "bytes", "{:,.0f}",
                               ("≥", 100), describe=describe_bytes),
                      Question(FASTER.format(call_graph), [perf, tally], "report", "{:.1f}",
                               ("≥", 5))]
    return context.settle(*questions, share=0.3)


def overhead(context: Context, usual_work: int, complete: float) -> Iterator[Figure]:
    def scale_to_usual_work(usage: Usage) -> Readings:
        return {"cpu": usage.cpu * usual_work / work_done(context)}

    def count_samples(usage: Usage) -> Readings:
        scaled = scale_to_usual_work(usage)
        report = context.ask("tally report -m samples -n 1")
        return {**scaled, **{key: report[key] for key in ("total", "truncated", "lost")}}

    tally = context.trial("Tally", TALLY_RECORD.format(10_000), PROFILE, inspect=count_samples)
    perf = context.trial("perf", PERF_RECORD.format(10_000), "perf.data",
                         inspect=scale_to_usual_work)
    alone = context.trial("alone", "$PROGRAM", inspect=scale_to_usual_work)
    usual = context.trial("Tally", TALLY_RECORD.format(999), PROFILE, inspect=scale_to_usual_work)
    cold = context.cold_trial("Tally", TALLY_RECORD.format(999), scale_to_usual_work)
    yield from context.settle(
        Question("CPU time at 999 Hz, to the program's alone", [usual, alone], "cpu", "{:.2f}",
                 ("<", 1.05)),
        Question("CPU time at 999 Hz, cold, to the program's alone", [cold, alone], "cpu", "{:.2f}",
                 rounds_without_target=3),
        Question("CPU time at 10 kHz, to that under perf without stacks", [tally, perf], "cpu",
                 "{:.2f}", ("≤", 1)),
        Question("CPU time at 10 kHz, to the program's alone", [tally, alone], "cpu", "{:.2f}",
                 rounds_without_target=4))
    runs, samples, cut = len(tally.history), tally.total("total"), tally.total("truncated")
    yield Figure("the recorder's own CPU time at 10 kHz", 1000 * tally.median("own_cpu"),
                 "{:.0f} ms", commands_of(tally, perf), runs=runs,
                 detail=f"perf without stacks {1000 * perf.median('own_cpu'):.0f} ms")
    yield Figure("complete stacks at 10 kHz", 1 - cut / samples, "{:.2%}", tally.commands,
                 ("≥", complete), f"{cut:,} of {samples:,} cut", runs)
    yield Figure("lost samples at 10 kHz", tally.total("lost"), "{:,}", tally.commands, ("≤", 0),
                 runs=runs)


def compare(program: Callable[[Context], str], complete: float, context: Context
            ) -> Iterator[Figure]:
    context.variables["PROGRAM"] = program(context)
    context.measure("$PROGRAM")
    usual_work = work_done(context)
    # This comes first because it also warms the caches.
    peak = memory(context)
    yield from files_and_reports(context)
    yield from overhead(context, usual_work, complete)
    yield peak


def headline(figures: Sequence[Figure]) -> str:
    return (f"Profiles of {len(WORKLOADS)} real programs are "
            f"{span(figures, SMALLER.format('dwarf'), '{:,.0f}')} times smaller than those of "
            "`perf record --call-graph dwarf` at the same 999 Hz, and are reported "
            f"{span(figures, FASTER.format('dwarf'), '{:.0f}')} times faster than by "
            "`perf report`.")


PROGRAMS: dict[str, Callable[[Context], str]] = {
    "sqlite3": programs.sqlite3, "xz": programs.xz, "python3": programs.python3,
    "openssl": programs.openssl, "g++": programs.cxx, "make": programs.make}
WORKLOADS = {name: Workload(partial(compare, program, 0.98 if name == "make" else 0.995),
                            40 if name == "g++" else 18)
             for name, program in PROGRAMS.items()}
