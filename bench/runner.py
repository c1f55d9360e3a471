"""Runs a suite's workloads, each with its share of the budget, and outlives those that fail.

A suite is a module with WORKLOADS, a dict of Workload by name. It may also have PEERS, commands
that print the peers' versions; summarize(figures), which yields figures about all workloads; and
headline(figures), which returns its sentences for the README.
"""
import os
import platform
import re
import signal
import sys
import time
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from bench.context import Context, Workload
from bench.page import Results

# A workload hangs if it takes this many times as long as it should, and a minute more.
PATIENCE = 5


class Budget:
    """What one workload leaves, or takes too much, is spread over those that follow."""

    def __init__(self, workloads: Iterable[Workload], seconds: float | None = None,
                 clock: Callable[[], float] = time.monotonic) -> None:
        self.waiting = list(workloads)
        self.clock = clock
        self.deadline = clock() + (seconds or sum(workload.seconds for workload in self.waiting))

    def release(self, workloads: Collection[Workload]) -> None:
        """Leaves the time of workloads that will not run to the others."""
        self.waiting = [workload for workload in self.waiting if workload not in workloads]

    def take(self, workload: Workload) -> float:
        fixed = sum(other.seconds for other in self.waiting if other.is_fixed)
        flexible = sum(other.seconds for other in self.waiting if not other.is_fixed)
        self.waiting.remove(workload)
        if workload.is_fixed:
            return workload.seconds
        return max(self.deadline - self.clock() - fixed, 0) * workload.seconds / flexible


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise TimeoutError(f"it has not ended after {seconds:.0f} s")

    previous = signal.signal(signal.SIGALRM, give_up)
    # It repeats, because cleaning up may hang too.
    signal.setitimer(signal.ITIMER_REAL, seconds, 30)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def describe_setting(context: Context, peers: Iterable[str]) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kernel = platform.release().partition("-")[0]
    versions = ", ".join(context.output(line).strip().partition("\n")[0]
                         for line in ["tally --version", *peers])
    if context.is_smoke:
        return f"A smoke run with {versions}. Its inputs are tiny, and its figures mean nothing."
    return (f"Measured on {time.strftime('%Y-%m-%d')} with {versions}.\n"
            f"The machine has {os.cpu_count()} CPUs ({model[1] if model else platform.machine()}), "
            f"Linux {kernel} and {platform.freedesktop_os_release()['PRETTY_NAME']}.")


def run_workloads(context: Context, workloads: Mapping[str, Workload], budget: Budget,
                  results: Results) -> None:
    for name, workload in workloads.items():
        start, seconds = time.monotonic(), budget.take(workload)
        print(f"bench: measuring {name}, with {seconds:.0f} s", file=sys.stderr)
        context.deadline = start + seconds
        context.variables.clear()
        try:
            with time_limit(PATIENCE * max(seconds, workload.seconds) + 60):
                for figure in workload.run(context):
                    results.figures.append(replace(figure, workload=figure.workload or name))
        except Exception:
            print(f"bench: {name} failed\n{traceback.format_exc()}", file=sys.stderr)
            results.failed.append(name)
        for variable, value in context.variables.items():
            results.variables.setdefault(variable, {})[name] = value
        print(f"bench: {name} took {time.monotonic() - start:.0f} s", file=sys.stderr)


def run_suite(suite: ModuleType, workloads: Mapping[str, Workload], context: Context,
              budget: Budget) -> Results:
    results = Results(describe_setting(context, getattr(suite, "PEERS", [])),
                      preparations=context.preparations)
    run_workloads(context, workloads, budget, results)
    if hasattr(suite, "summarize") and workloads == suite.WORKLOADS and not results.failed:
        results.figures += list(suite.summarize(results.figures))
    return results
