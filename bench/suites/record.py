"""`tally record --capture bpf` beside perf: whole stacks, overhead, file size and report time."""
import json
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.figures import Figure
from bench.measure import MB, Command, Context, Usage, median
from bench.workloads import WORKLOADS, Workload

USUAL_RATE = 999
HIGH_RATE = 10_000
# Ubuntu's perf is a wrapper that works only if the running kernel's own tools are installed.
PERF = max(map(str, Path("/usr/lib/linux-tools").glob("*/perf")), default="perf")


class Comparison:
    def __init__(self, context: Context, name: str) -> None:
        self.context = context
        self.name = name
        self.workload: Workload = WORKLOADS[name](context.directory)
        self.figure = partial(Figure, name)
        self.perf: Command = [PERF, "--buildid-dir", context.directory / "build-ids"]

    def tally_record(self, rate: int) -> Command:
        return [self.context.tally, "record", "--capture", "bpf", "-F", str(rate), "--",
                *self.workload.command]

    def perf_record(self, rate: int, *options: str) -> Command:
        return [*self.perf, "record", "-e", "cpu-clock", "-F", str(rate), *options, "--",
                *self.workload.command]

    def record(self, command: Command, output: str) -> Usage:
        # Neither tool should pay for getting rid of the last run's file.
        (self.context.directory / output).unlink(missing_ok=True)
        return self.context.measure(command)

    def overhead(self) -> Iterator[Figure]:
        """At the high rate, beside perf without any stacks."""
        reports = []

        def tally() -> Usage:
            usage = self.record(self.tally_record(HIGH_RATE), "profile.tally")
            report: Command = [self.context.tally, "report", "--format", "json", "-m", "samples"]
            reports.append(json.loads(self.context.output(report)))
            return usage

        runs = self.context.take_turns({
            "alone": lambda: self.context.measure(self.workload.command),
            "perf": lambda: self.record(self.perf_record(HIGH_RATE), "perf.data"),
            "tally": tally})

        def work(usage: Usage) -> float:
            return self.workload.work_done(usage.stderr)

        usual_work = median(runs["alone"], work)
        cpu = {tool: [usage.cpu * usual_work / work(usage) for usage in usages]
               for tool, usages in runs.items()}
        ratios = [ours / theirs for ours, theirs in zip(cpu["tally"], cpu["perf"])]
        samples = sum(report["total"] for report in reports)
        cut = sum(report["truncated"] for report in reports)

        yield self.figure("complete stacks", 100 - 100 * cut / samples, "{:.2f}%",
                          ("≥", 98 if self.name == "make" else 99.5), f"{cut:,} of {samples:,} cut")
        yield self.figure("lost samples", sum(report["lost"] for report in reports), "{:,}",
                          ("≤", 0))
        yield self.figure(
            "CPU time at 10 kHz, to perf's", statistics.median(ratios), "{:.3f}×", ("≤", 1.05),
            ", ".join(f"{tool} {statistics.median(times):.2f} s" for tool, times in cpu.items())
            + f"; ratios {min(ratios):.2f} to {max(ratios):.2f}")
        own = {tool: 1000 * median(runs[tool], lambda usage: usage.own_cpu) for tool in runs}
        yield self.figure("recorder's own CPU time", own["tally"], "{:.0f} ms",
                          detail=f"perf {own['perf']:.0f} ms")

    def memory(self) -> Iterator[Figure]:
        """In runs of their own, since watching memory disturbs the timing."""
        ours = self.context.own_peak_memory(self.tally_record(HIGH_RATE))
        theirs = self.context.own_peak_memory(self.perf_record(HIGH_RATE))
        yield self.figure("recorder's peak memory", ours / MB, "{:.0f} MB", ("<", 100),
                          f"perf {theirs / MB:.0f} MB")

    def file_and_report(self) -> Iterator[Figure]:
        """At the usual rate, beside perf with copies of the stack."""
        def trial(record: Command, output: str, report: Command) -> tuple[int, float]:
            self.record(record, output)
            return (self.context.directory / output).stat().st_size, \
                self.context.measure(report).wall

        runs = self.context.take_turns({
            "tally": partial(trial, self.tally_record(USUAL_RATE), "profile.tally",
                             [self.context.tally, "report"]),
            # perf's quickest report of self and total time; inlined frames slow it greatly.
            "perf": partial(trial, self.perf_record(USUAL_RATE, "--call-graph", "dwarf,32768"),
                            "perf.data", [*self.perf, "report", "--stdio", "-g", "none",
                                          "--no-inline"])})
        size = {tool: median(runs[tool], lambda result: result[0]) for tool in runs}
        time = {tool: median(runs[tool], lambda result: result[1]) for tool in runs}
        yield self.figure("file, times smaller", size["perf"] / size["tally"], "{:,.0f}×",
                          ("≥", 100),
                          f"perf {size['perf'] / MB:.1f} MB, tally {size['tally'] / 1e3:.1f} kB")
        yield self.figure("report, times faster", time["perf"] / time["tally"], "{:,.1f}×",
                          ("≥", 5),
                          f"perf {time['perf'] * 1e3:.0f} ms, tally {time['tally'] * 1e3:.0f} ms")


def run(context: Context) -> Iterator[Figure]:
    for name in context.select(WORKLOADS):
        comparison = Comparison(context, name)
        # These come first because they also warm the caches.
        memory = list(comparison.memory())
        yield from comparison.overhead()
        yield from memory
        yield from comparison.file_and_report()
