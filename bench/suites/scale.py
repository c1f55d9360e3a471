"""Ten times the usual size, with each process limited to 7 GB of data. Answers are checked too."""
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bench.figures import Figure
from bench.measure import MB, Command, Context, Usage

CAP = ["prlimit", "--data=7000000000"]  # the translator reserves 6 GiB
# Ten times the usual rate gives every worker a sample, and needs a larger buffer.
ENGINES = {"record": ["record", "-F", "9999", "--buffer-size", "64M"], "heap": ["heap"],
           "count": ["count"]}
BLOCKS_PER_WORKER, SPINS = 10, 1_000_000  # as in crowd.c
BINARY_SIZE = 500 * MB
FUNCTIONS_PER_UNIT = 500
CALLED_PER_UNIT = 20
SAMPLES = 100_000_000
SAMPLE_NS = 1_001_001  # as in make_big_profile.c


class Trial:
    """One capped run of tally, which writes its standard output to a file."""

    def __init__(self, context: Context, name: str, arguments: Command) -> None:
        self.context = context
        self.figure = partial(Figure, name)
        self.output = context.directory / "output"
        self.usage: Usage = context.measure(
            ["sh", "-c", 'exec "$@" > output', "sh", *CAP, context.tally, *arguments], self.watch)

    def watch(self, pid: int) -> None:
        self.own_memory = 0
        while high_water_mark := Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2]:
            self.own_memory = int(high_water_mark.split()[0]) * 1024
            time.sleep(0.005)

    def costs(self, seconds: float, megabytes: float) -> Iterator[Figure]:
        yield self.figure("tally's own CPU time", self.usage.own_cpu, "{:.1f} s", ("<", seconds),
                          f"{self.usage.cpu:.1f} s with descendants")
        yield self.figure("tally's own memory", self.own_memory / MB, "{:.0f} MB", ("<", megabytes))

    def check(self, what: str, found: float, expected: float, margin: float = 0) -> Figure:
        return self.figure(f"error in {what}", abs(found / expected - 1), "{:.2%}", ("≤", margin),
                           f"{found:,.0f} of {expected:,.0f}")

    def ask(self, *arguments: str) -> Any:
        return json.loads(
            self.context.output([*CAP, self.context.tally, *arguments, "--format", "json"]))

    def sum_rows(self, column: str, prefix: str, *options: str) -> int:
        rows = self.ask("report", *options)["rows"]
        return sum(row[column] for row in rows if row["name"].startswith(prefix))

    def check_stacks(self) -> Iterator[Figure]:
        report = self.ask("report", "-m", "samples")
        yield self.figure("cut or lost samples",
                          (report["truncated"] + report["lost"]) / report["total"], "{:.2%}",
                          ("≤", 0.005), f"of {report['total']:,}")


def crowd(context: Context, kind: str, count: int) -> Iterator[Figure]:
    source = Path(__file__).resolve().parents[1] / "crowd.c"
    context.output(["gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", source, "-o", "crowd"])
    for engine, options in ENGINES.items():
        trial = Trial(context, f"{count:,} {kind}, {engine}",
                      [*options, "--", "./crowd", kind, str(count)])
        yield from trial.costs(1 + count / 1000 * 2, 150 + count / 1000 * 10)
        threads = trial.ask("report", "--by", "thread", "--focus", "^work$")["rows"]
        # Stacks from arcs are estimates, which lend a little of work() to other threads.
        workers = [row for row in threads if engine != "count" or row["total"] >= SPINS]
        yield trial.check(f"the {kind}", len(workers), count, 0.01 if engine == "record" else 0)
        if engine == "record":
            yield trial.check("the CPU time", trial.sum_rows("total", "work"),
                              int(trial.output.read_text()), 0.1)
            yield from trial.check_stacks()
        elif engine == "heap":
            yield trial.check("the allocations",
                              trial.sum_rows("self", "work", "-m", "alloc-count"),
                              count * BLOCKS_PER_WORKER)
        else:
            yield trial.check("the calls", trial.sum_rows("calls", "work"), count)


def build_large_binary(context: Context) -> int:
    """Links one unit, with its debug information, many times over. Returns how many."""
    steps = "".join(f"""
        struct part{number} {{ long count, sum[{number + 1}]; struct part{number} *next; }};
        static __attribute__((noipa, used)) long step{number}(long count) {{
            struct part{number} *volatile part = malloc(sizeof(*part));
            part->count = count;
            for (int i = 0; i < 2000; i++)
                part->sum[i % {number + 1}] = mix(part->count, i);
            free(part);
            return count + 1;
        }}""" for number in range(FUNCTIONS_PER_UNIT))
    calls = " ".join(f"step{number}(0);" for number in
                     range(0, FUNCTIONS_PER_UNIT, FUNCTIONS_PER_UNIT // CALLED_PER_UNIT))
    (context.directory / "unit.c").write_text(f"""#include <stdlib.h>
        static inline long mix(long value, int turn) {{ return (value << turn % 7) ^ turn; }}
        {steps}
        static __attribute__((constructor)) void run_unit(void) {{ {calls} }}""")
    (context.directory / "main.c").write_text("int main(void) { return 0; }")
    context.output(["gcc", "-O2", "-g", "-c", "unit.c", "main.c"])

    def link(units: int) -> int:
        context.output(["gcc", "main.o", *["unit.o"] * units, "-o", "large"])
        return (context.directory / "large").stat().st_size

    units = int(BINARY_SIZE / (link(20) - link(10)) * 10) + 1
    link(units)
    return units


def large_binary(context: Context) -> Iterator[Figure]:
    calls = build_large_binary(context) * CALLED_PER_UNIT
    size = (context.directory / "large").stat().st_size
    for engine, options in ENGINES.items():
        trial = Trial(context, f"{size / MB:.0f} MB binary, {engine}", [*options, "--", "./large"])
        yield from trial.costs(20, 2 * size / MB)
        metric = ["-m", "alloc-count"] if engine == "heap" else []
        own = [*metric, "--image", "large", "--focus", "^step", "--exclude", "@plt"]
        yield trial.check("the cost that has a line",
                          trial.sum_rows("self", "", "--by", "line", *own)
                          - trial.sum_rows("self", "[", "--by", "file", *own),
                          trial.ask("report", *own)["total"])
        if engine == "record":
            yield from trial.check_stacks()
        elif engine == "heap":
            yield trial.check("the allocations", trial.sum_rows("self", "step", *metric), calls)
        else:
            yield trial.check("the calls", trial.sum_rows("calls", "step"), calls)


def many_samples(context: Context) -> Iterator[Figure]:
    context.output(["ninja", "-C", context.build, "make_big_profile"])
    context.output([context.build / "make_big_profile", "profile.tally", str(SAMPLES)])

    def total_of_rows(path: Path) -> int:
        return sum(row["self"] for row in json.loads(path.read_text())["rows"])

    def total_of_export(path: Path) -> int:
        return int(trial.ask("report", "-n", "1", str(path))["total"])

    commands: dict[str, tuple[Command, Callable[[Path], int]]] = {
        "report": (["report", "--format", "json"], total_of_rows),
        "diff": (["diff", "--format", "json", "profile.tally", "profile.tally"],
                 lambda path: int(json.loads(path.read_text())["new"]["total"])),
        "pprof": (["export", "--format", "pprof"], total_of_export),
        "callgrind": (["export", "--format", "callgrind"], total_of_export),
    }
    for name, (arguments, read_total) in commands.items():
        trial = Trial(context, f"{SAMPLES // 1_000_000} million samples, {name}", arguments)
        yield from trial.costs(60, 2000)
        yield trial.check("the total", read_total(trial.output), SAMPLES * SAMPLE_NS)


def run(context: Context) -> Iterator[Figure]:
    workloads = {"many-threads": partial(crowd, context, "threads", 1000),
                 "many-processes": partial(crowd, context, "processes", 10_000),
                 "large-binary": partial(large_binary, context),
                 "many-samples": partial(many_samples, context)}
    for name in context.select(workloads):
        yield from workloads[name]()
