"""`tally heap` beside heaptrack, in the CPU time of all processes; its memory and its file."""
import json
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench import workloads
from bench.figures import Figure
from bench.measure import MB, Command, Context, Usage, median

ROUNDS = 100
SAMPLE_BYTES = "512K"

Trials = dict[str, Callable[[], Usage]]


def map_and_string(context: Context, rounds: int = ROUNDS, threads: int = 1) -> Command:
    program = context.directory / "map_and_string"
    if not program.exists():
        source = Path(__file__).resolve().parents[1] / "map_and_string.cc"
        context.output(["g++", "-O2", "-g", "-pthread", source, "-o", program])
    return [program, str(rounds), str(threads)]


def cpu(usage: Usage) -> float:
    return usage.cpu


class Comparison:
    def __init__(self, context: Context, name: str, command: Command) -> None:
        self.context = context
        self.command = command
        self.figure = partial(Figure, name)
        self.profile = context.directory / "profile.tally"
        # heaptrack does not follow exec, so the variable is set outside it.
        self.prefix = ["env", "PYTHONMALLOC=malloc"] if name == "python3" else []

    def alone(self) -> Usage:
        return self.context.measure([*self.prefix, *self.command])

    def tally_command(self, *options: str) -> Command:
        self.profile.unlink(missing_ok=True)
        return [*self.prefix, self.context.tally, "heap", *options, "--", *self.command]

    def tally(self, *options: str) -> Usage:
        return self.context.measure(self.tally_command(*options))

    def heaptrack(self) -> Usage:
        return self.context.measure([*self.prefix, "heaptrack", "-o", "heaptrack", *self.command])

    def allocations(self) -> int:
        """In the latest profile."""
        report: Command = [self.context.tally, "report", "--format", "json", "-m", "alloc-count"]
        return int(json.loads(self.context.output(report))["total"])

    def overhead(self, target: float) -> Iterator[Figure]:
        trials: Trials = {"alone": self.alone, "heaptrack": self.heaptrack, "tally": self.tally}
        runs = self.context.take_turns(trials)
        times = {tool: median(usages, cpu) for tool, usages in runs.items()}
        added = times["tally"] - times["alone"]
        yield self.figure("added CPU time, to heaptrack's",
                          added / (times["heaptrack"] - times["alone"]), "{:.3f}×", ("≤", target),
                          ", ".join(f"{tool} {time:.2f} s" for tool, time in times.items()))
        count = self.allocations()
        yield self.figure("added for each allocation", 1e9 * added / count, "{:.0f} ns",
                          detail=f"{count:,} allocations")
        theirs = next(self.context.directory.glob("heaptrack.*")).stat().st_size
        yield self.figure("file", self.profile.stat().st_size / 1e3, "{:,.0f} kB",
                          detail=f"heaptrack {theirs / 1e3:,.0f} kB")

    def sampling(self) -> Iterator[Figure]:
        trials: Trials = {"alone": self.alone,
                          "tally": partial(self.tally, "--sample", SAMPLE_BYTES)}
        runs = self.context.take_turns(trials)
        costs = [100 * (ours.cpu / plain.cpu - 1)
                 for ours, plain in zip(runs["tally"], runs["alone"])]
        own = 1000 * median(runs["tally"], lambda usage: usage.own_cpu)
        yield self.figure(f"added CPU time with --sample {SAMPLE_BYTES}", statistics.median(costs),
                          "{:.1f}%", ("<", 3),
                          f"{min(costs):.1f}% to {max(costs):.1f}%; the recorder {own:.0f} ms")

    def memory(self) -> Iterator[Figure]:
        """The sum of two peaks, which is no less than the peak of the sum."""
        alone = self.context.own_peak_memory([*self.prefix, *self.command])
        recorder = self.context.own_peak_memory(self.tally_command())
        largest = self.tally().peak_memory
        yield self.figure("peak memory with the recorder", (recorder + largest) / MB, "{:.0f} MB",
                          ("<", 2 * alone / MB + 100),
                          f"alone {alone / MB:.0f} MB, the recorder {recorder / MB:.0f} MB")


def long_run(context: Context) -> Iterator[Figure]:
    """Sampling is for programs that run long enough to outweigh the recorder's fixed cost."""
    return Comparison(context, "long-run", map_and_string(context, ROUNDS * 10)).sampling()


def threads(context: Context) -> Iterator[Figure]:
    """Each thread does the same work, so two make twice the allocations."""
    trials: Trials = {}
    for count in 1, 2:
        comparison = Comparison(context, "threads", map_and_string(context, threads=count))
        trials |= {f"alone {count}": comparison.alone, f"tally {count}": comparison.tally}
    times = {name: median(usages, cpu) for name, usages in context.take_turns(trials).items()}
    detail = ", ".join(f"{name}: {time:.2f} s" for name, time in times.items())
    yield Figure("threads", "CPU time an allocation, two threads to one",
                 times["tally 2"] / 2 / times["tally 1"], "{:.2f}×", ("≤", 1.5), detail)
    yield Figure("threads", "the added part of it",
                 (times["tally 2"] - times["alone 2"]) / 2 / (times["tally 1"] - times["alone 1"]),
                 "{:.2f}×", ("≤", 1.5))


def growth(context: Context) -> Iterator[Figure]:
    """The stacks are the same. The longer run has more snapshots and a longer timeline."""
    def size(rounds: int) -> int:
        comparison = Comparison(context, "growth", map_and_string(context, rounds))
        comparison.tally()
        return comparison.profile.stat().st_size

    short, long = size(ROUNDS // 10), size(ROUNDS * 10)
    yield Figure("growth", "file, with 100 times the allocations", long / short, "{:.2f}×",
                 detail=f"{short / 1e3:.1f} kB, then {long / 1e3:.1f} kB")


def run(context: Context) -> Iterator[Figure]:
    programs: dict[str, tuple[Callable[[], Command], float]] = {
        "map-and-string": (lambda: map_and_string(context), 1 / 6),
        "python3": (lambda: workloads.python3(context.directory).command, 1 / 6),
        "sqlite3": (lambda: workloads.sqlite3(context.directory).command, 1 / 4),
    }
    for name in context.select(programs):
        command, target = programs[name]
        comparison = Comparison(context, name, command())
        # This comes first because it also warms the caches.
        memory = list(comparison.memory())
        yield from comparison.overhead(target)
        yield from comparison.sampling()
        yield from memory
    others = {"long-run": long_run, "threads": threads, "growth": growth}
    for name in context.select(others):
        yield from others[name](context)
