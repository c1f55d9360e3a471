"""`tally daemon`, filtered to a process group that keeps every CPU busy."""
import os
import select
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from bench import programs
from bench.context import Context, Workload
from bench.figures import Figure
from bench.measure import MB, CommandFailed, own_peak_memory, process_cpu_time
from bench.rounds import Question, Readings, Trial

CPUS = os.cpu_count() or 1
WARM_UP_SECONDS = 10
SHORT_PROCESSES = 50_000
STEPS = 10
ROUNDS_OF_FILES = 8
ROTATING = " --rotate 1s"
# The kernel applies this filter before it copies a stack, so no other process is looked at.
DAEMON = "tally daemon data --background --pgrp $GROUP -F {}"


class Shell:
    """Runs command lines in a process group of its own."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def run(self, line: str) -> float:
        """Returns the seconds that the line took."""
        assert self.process.stdin and self.process.stdout
        start = time.perf_counter()
        print(f"({line}) < /dev/null > /dev/null; echo $?", file=self.process.stdin, flush=True)
        if self.process.stdout.readline() != "0\n":
            raise CommandFailed(f"{line} failed")
        return time.perf_counter() - start


@contextmanager
def start_shell(context: Context) -> Iterator[Shell]:
    with context.start("sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=None) as process:
        context.variables["GROUP"] = str(process.pid)
        try:
            yield Shell(process)
        finally:
            del context.variables["GROUP"]


def status(context: Context) -> Any:
    return context.ask("tally ctl data status")


@contextmanager
def record(context: Context, rate: int, options: str = "") -> Iterator[int]:
    """Records the shell's group. Yields the daemon's pid; afterwards that process has ended."""
    context.measure(DAEMON.format(rate) + options)
    pid = status(context)["pid"]
    with open(os.pidfd_open(pid)) as ended:
        try:
            yield pid
            if not status(context)["samples"]:
                raise CommandFailed("the daemon took no samples, so its cost means nothing")
        finally:
            context.measure("tally ctl data shutdown")
            select.select([ended], [], [])
            shutil.rmtree(context.directory / "data")


def share_when_busy(context: Context, line: str) -> Iterator[Figure]:
    with start_shell(context) as shell, record(context, 49) as pid:
        def keep_busy(seconds: float) -> Readings:
            before, elapsed = process_cpu_time(pid), 0.0
            while elapsed < seconds:
                elapsed += shell.run(line)
            return {"share": (process_cpu_time(pid) - before) / elapsed / CPUS}

        commands = [DAEMON.format(49), line]
        warming = keep_busy(context.sized(WARM_UP_SECONDS))["share"]
        # A stretch is long enough to hold the daemon's writing, which happens every second.
        stretch = Trial("Tally", commands, partial(keep_busy, context.sized(3)))
        share = context.settle(Question("the daemon's own share of all CPUs at 49 Hz", [stretch],
                                        "share", "{:.2%}", ("<", 0.005), formula=float))
    yield from share
    yield Figure(f"the same in its first {WARM_UP_SECONDS} s", warming, "{:.2%}", commands)


def busy_programs(context: Context) -> Iterator[Figure]:
    in_turn = programs.in_turn(context, programs.sqlite3, programs.python3, programs.cxx)
    return share_when_busy(context, f"seq {CPUS} | xargs -n 1 -P {CPUS} {in_turn}")


def busy_build(context: Context) -> Iterator[Figure]:
    return share_when_busy(context, programs.make(context, CPUS))


def slowdown(context: Context) -> Iterator[Figure]:
    build = programs.make(context, CPUS)
    with start_shell(context) as shell:
        def time_build() -> Readings:
            # During this first build a daemon reads the compiler's tables.
            shell.run(build)
            return {"wall": shell.run(f"{build} && {build}") / 2}

        def time_recorded_build() -> Readings:
            with record(context, 999):
                return {**time_build(), "lost": status(context)["lost"]}

        recorded = Trial("Tally", [DAEMON.format(999), build], time_recorded_build)
        slower = context.settle(Question("wall time at 999 Hz, to that with no daemon running",
                                         [recorded, Trial("alone", [build], time_build)], "wall",
                                         "{:.3f}", ("<", 1.05)))
    yield from slower
    yield Figure("lost samples at 999 Hz", recorded.total("lost"), "{:,}", recorded.commands,
                 runs=len(recorded.history))


def short_processes(rate: int, context: Context) -> Iterator[Figure]:
    line = f"seq {context.sized(SHORT_PROCESSES) // STEPS} | xargs -n 1 -P {CPUS} true"
    with start_shell(context) as shell, record(context, rate) as pid:
        sizes = []
        for _ in range(STEPS):
            shell.run(line)
            sizes.append(status(context)["memory_bytes"] / MB)
        peak = own_peak_memory(pid) / MB
    commands = [DAEMON.format(rate), line]
    yield Figure(f"peak memory through {SHORT_PROCESSES:,} short processes at {rate} Hz", peak,
                 "{:.0f} MB", commands, ("<", 150))
    yield Figure(f"its growth after the first fifth of them at {rate} Hz",
                 max(sizes[1:]) / sizes[1] - 1, "{:.1%}", commands, ("<", 0.1),
                 f"from {sizes[1]:.0f} MB to {max(sizes[1:]):.0f} MB")


def rotations(context: Context) -> Iterator[Figure]:
    """Memory rises and falls with each file, so a leak shows best in what a stopped daemon has."""
    line = programs.in_turn(context, partial(programs.sqlite3, rows=50_000),
                            partial(programs.python3, rounds=1), partial(programs.make, jobs=CPUS))
    with start_shell(context) as shell, record(context, 999, ROTATING) as pid:
        sizes = []
        for _ in range(max(context.sized(ROUNDS_OF_FILES), 2)):
            context.measure("tally ctl data start")
            shell.run(line)
            context.measure("tally ctl data stop")
            sizes.append(status(context)["memory_bytes"] / MB)
        peak = own_peak_memory(pid) / MB
    commands = [DAEMON.format(999) + ROTATING, line, "tally ctl data stop"]
    early, late = min(sizes[:len(sizes) // 2]), min(sizes[len(sizes) // 2:])
    yield Figure("peak memory at 999 Hz, with a new file each second", peak, "{:.0f} MB", commands)
    yield Figure("growth of the memory that is left after each file", late / early - 1, "{:.1%}",
                 commands, ("<", 0.1), f"from {early:.1f} MB to {late:.1f} MB")


WORKLOADS = {"programs": Workload(busy_programs, 10), "build": Workload(busy_build, 10),
             "slowed-build": Workload(slowdown, 14),
             "processes-49": Workload(partial(short_processes, 49), 15, is_fixed=True),
             "processes-999": Workload(partial(short_processes, 999), 15, is_fixed=True),
             "rotations": Workload(rotations, 10, is_fixed=True)}
