"""`tally daemon`, filtered to a process group that keeps every CPU busy."""
import json
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bench.figures import Figure
from bench.measure import MB, CommandFailed, Context, median, process_cpu_clock
from bench.workloads import WORKLOADS

BUSY_SECONDS = 30
SHORT_PROCESSES = 50_000
STEPS = 10


class Machine:
    """A shell in a process group of its own, and a daemon that records only that."""

    def __init__(self, context: Context, shell: "subprocess.Popen[str]") -> None:
        self.context = context
        self.shell = shell

    def run(self, line: str) -> float:
        """Returns the seconds that a command line took."""
        assert self.shell.stdin and self.shell.stdout
        start = time.perf_counter()
        print(f"({line}) > /dev/null; echo $?", file=self.shell.stdin, flush=True)
        if self.shell.stdout.readline() != "0\n":
            raise CommandFailed(f"{line} failed")
        return time.perf_counter() - start

    def control(self, *words: str) -> str:
        return self.context.output([self.context.tally, "ctl", "data", *words])

    def status(self) -> Any:
        return json.loads(self.control("status", "--format", "json"))


@contextmanager
def record(context: Context, *options: str) -> Iterator[Machine]:
    with subprocess.Popen(["sh"], cwd=context.directory, stdin=subprocess.PIPE, text=True,
                          stdout=subprocess.PIPE, start_new_session=True) as shell:
        machine = Machine(context, shell)
        context.output([context.tally, "daemon", "data", "--background", "--pgrp", str(shell.pid),
                        *options])
        try:
            yield machine
        finally:
            machine.control("shutdown")
            shutil.rmtree(context.directory / "data")


def cost_when_busy(context: Context, name: str, line: str) -> Iterator[Figure]:
    with record(context) as machine:
        clock = process_cpu_clock(machine.status()["pid"])
        shares = []
        for _ in range(2):
            before, elapsed = time.clock_gettime(clock), 0.0
            while elapsed < BUSY_SECONDS:
                elapsed += machine.run(line)
            shares.append((time.clock_gettime(clock) - before) / elapsed / (os.cpu_count() or 1))
        yield Figure(name, "daemon's share of all CPUs", shares[1], "{:.2%}", ("<", 0.005),
                     f"{shares[0]:.2%} in the first {BUSY_SECONDS} s")


def cost_of_build(context: Context, build: str) -> Iterator[Figure]:
    with record(context, "-F", "999") as machine:
        def recorded() -> float:
            machine.control("start")
            machine.run(build)
            # The first builds have the daemon read the compiler's tables.
            seconds = machine.run(f"{build}; {build}; {build}")
            machine.control("stop")
            return seconds

        runs = context.take_turns({"alone": lambda: machine.run(f"{build}; {build}; {build}"),
                                   "tally": recorded})
        alone, ours = median(runs["alone"], float), median(runs["tally"], float)
        yield Figure("build", "slowdown at 999 Hz", ours / alone - 1, "{:.1%}", ("<", 0.05),
                     f"alone {alone:.2f} s, tally {ours:.2f} s, {machine.status()['lost']} lost")


def memory_of_short_processes(context: Context, rate: str) -> Iterator[Figure]:
    with record(context, "-F", rate) as machine:
        sizes = []
        for _ in range(STEPS):
            machine.run(f"seq {SHORT_PROCESSES // STEPS} | xargs -n 1 -P {os.cpu_count()} true")
            sizes.append(machine.status()["memory_bytes"] / MB)
    yield Figure("processes", f"most memory at {rate} Hz", max(sizes), "{:.0f} MB", ("<", 150),
                 ", ".join(f"{size:.0f}" for size in sizes))
    yield Figure("processes", f"growth after the first fifth at {rate} Hz",
                 sizes[-1] / sizes[1] - 1, "{:.1%}", ("<", 0.1))


def run(context: Context) -> Iterator[Figure]:
    build = shlex.join([*map(str, WORKLOADS["make"](context.directory).command),
                        f"-j{os.cpu_count()}"])
    for name in context.select(["programs", "build", "processes"]):
        if name == "programs":
            in_turn = "; ".join(shlex.join(map(str, WORKLOADS[program](context.directory).command))
                                for program in ("sqlite3", "python3", "g++"))
            yield from cost_when_busy(context, name,
                                      f"({in_turn}) & " * (os.cpu_count() or 1) + "wait")
        elif name == "build":
            yield from cost_when_busy(context, name, build)
            yield from cost_of_build(context, build)
        else:
            for rate in "49", "999":
                yield from memory_of_short_processes(context, rate)
