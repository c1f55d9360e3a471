"""Ten times the usual size, with each process limited to 7 GB of data. Answers are checked too."""
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bench import programs
from bench.context import PROFILE, Context, Workload
from bench.figures import Figure, Target
from bench.measure import MB, Watch, own_peak_memory

TALLY = "prlimit --data=7000000000 tally"  # the translator reserves 6 GiB
# Ten times the usual rate gives every worker a sample, and needs a larger buffer. That is not what
# a user gets, so the defaults are measured too.
DENSE = "record -F 9999 --buffer-size 64M"
ENGINES = "record", DENSE, "heap", "count"
BLOCKS_PER_WORKER, SPINS = 10, 1_000_000  # as in crowd.c
BINARY_SIZE = 500_000_000
FUNCTIONS_PER_UNIT = 500
CALLED_PER_UNIT = 20
SAMPLES = 100_000_000
SAMPLE_NS = 1_001_001  # as in make_big_profile.c


class Run:
    """One capped run of tally, which writes its standard output to a file."""

    def __init__(self, context: Context, label: str, arguments: str) -> None:
        self.context = context
        self.label = label
        self.line = f"{TALLY} {arguments} > output"
        self.usage = context.measure(self.line, Watch(own_peak_memory, 0.005))

    def output(self) -> str:
        return (self.context.directory / "output").read_text()

    def figure(self, name: str, value: float, layout: str, target: Target, detail: str = ""
               ) -> Figure:
        return Figure(f"`{self.label}`: {name}", value, layout, [self.line], target, detail)

    def costs(self, seconds: float, megabytes: float) -> Iterator[Figure]:
        # What heap and count spend inside the program shows only in the details.
        yield self.figure("CPU time of Tally's own process", self.usage.own_cpu, "{:.1f} s",
                          ("<", seconds), f"all processes {self.usage.cpu:.1f} s")
        yield self.figure("peak memory of Tally's own process", self.usage.watched_memory / MB,
                          "{:,.0f} MB", ("<", megabytes))

    def check(self, what: str, found: float, expected: float, margin: float = 0) -> Figure:
        return self.figure(f"error in {what}", abs(found / expected - 1), "{:.2%}", ("≤", margin),
                           f"{found:,.0f} of {expected:,.0f}")

    def report(self, options: str) -> Any:
        return self.context.ask(f"{TALLY} report {options}")

    def sum_rows(self, column: str, prefix: str, options: str = "") -> int:
        rows = self.report(options)["rows"]
        return sum(row[column] for row in rows if row["name"].startswith(prefix))

    def check_stacks(self) -> Figure:
        report = self.report("-m samples -n 1")
        return self.figure("cut or lost samples",
                           (report["truncated"] + report["lost"]) / report["total"], "{:.2%}",
                           ("≤", 0.005), f"of {report['total']:,}")


def run_engines(context: Context) -> Iterator[Run]:
    for engine in ENGINES:
        yield Run(context, engine, f"{engine} -- $PROGRAM")


def crowd(kind: str, count: int, context: Context) -> Iterator[Figure]:
    count = context.sized(count)
    context.copy_source("crowd.c")
    context.prepare("gcc -O2 -g -D_GNU_SOURCE -pthread crowd.c -o crowd")
    context.variables["PROGRAM"] = f"./crowd {kind} {count}"
    for run in run_engines(context):
        yield from run.costs(1 + count / 1000 * 2, 150 + count / 1000 * 10)
        # At the usual rate a worker lives for less than a period, and need not get a sample.
        if run.label != "record":
            threads = run.report("--by thread --focus ^work$")["rows"]
            # Stacks from arcs are estimates, which lend a little of work() to other threads.
            workers = [row for row in threads if run.label != "count" or row["total"] >= SPINS]
            yield run.check("the workers", len(workers), count, 0.01 if run.label == DENSE else 0)
        if run.label == "heap":
            yield run.check("the allocations", run.sum_rows("self", "work", "-m alloc-count"),
                            count * BLOCKS_PER_WORKER)
        elif run.label == "count":
            yield run.check("the calls", run.sum_rows("calls", "work"), count)
        else:
            yield run.check("the workers' nanoseconds", run.sum_rows("total", "work"),
                            int(run.output()), 0.1)
            yield run.check_stacks()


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
    context.write("unit.c", f"""#include <stdlib.h>
        static inline long mix(long value, int turn) {{ return (value << turn % 7) ^ turn; }}
        {steps}
        static __attribute__((constructor)) void run_unit(void) {{ {calls} }}""")
    context.write("main.c", "int main(void) { return 0; }")
    context.measure("gcc -O2 -g -c unit.c main.c")

    def link(units: int) -> int:
        context.measure(f"gcc main.o {'unit.o ' * units} -o large")
        return context.size("large")

    units = int(context.sized(BINARY_SIZE) / (link(20) - link(10)) * 10) + 1
    link(units)
    return units


def large_binary(context: Context) -> Iterator[Figure]:
    calls = build_large_binary(context) * CALLED_PER_UNIT
    context.variables["PROGRAM"] = "./large"
    for run in run_engines(context):
        yield from run.costs(20, 2 * BINARY_SIZE / MB)
        metric = "-m alloc-count" if run.label == "heap" else ""
        own = f"{metric} --image large --focus ^step --exclude @plt"
        yield run.check("the cost that has a line",
                        run.sum_rows("self", "", f"--by line {own}")
                        - run.sum_rows("self", "[", f"--by file {own}"), run.report(own)["total"])
        if run.label == "heap":
            yield run.check("the allocations", run.sum_rows("self", "step", metric), calls)
        elif run.label == "count":
            yield run.check("the calls", run.sum_rows("calls", "step"), calls)
        else:
            yield run.check_stacks()


def total_of_export(run: Run) -> int:
    return int(run.report("-n 1 output")["total"])


READERS: dict[str, tuple[str, Callable[[Run], int]]] = {
    "report": ("--format json",
               lambda run: sum(row["self"] for row in json.loads(run.output())["rows"])),
    "diff": (f"--format json {PROFILE} {PROFILE}",
             lambda run: int(json.loads(run.output())["new"]["total"])),
    "export --format pprof": ("", total_of_export),
    "export --format callgrind": ("", total_of_export)}


def many_samples(context: Context) -> Iterator[Figure]:
    (context.directory / PROFILE).unlink(missing_ok=True)
    programs.big_profile(context, SAMPLES)
    seconds = {}
    for command, (options, read_total) in READERS.items():
        run = Run(context, command, f"{command} {options}".strip())
        seconds[command] = run.usage.cpu
        yield from run.costs(60, 2000)
        if command.startswith("export"):
            yield run.figure("CPU time over that of `report`",
                             seconds[command] / seconds["report"], "{:.2f}", ("≤", 2))
        yield run.check("the total", read_total(run), context.sized(SAMPLES) * SAMPLE_NS)


WORKLOADS = {"many-threads": Workload(partial(crowd, "threads", 1000), 5, is_fixed=True),
             "many-processes": Workload(partial(crowd, "processes", 10_000), 60, is_fixed=True),
             "large-binary": Workload(large_binary, 30, is_fixed=True),
             "many-samples": Workload(many_samples, 150, is_fixed=True)}
