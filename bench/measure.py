"""Runs commands and measures what they cost."""
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Command = Sequence[str | Path]
Result = TypeVar("Result")
MB = 1e6


class CommandFailed(Exception):
    pass


@dataclass(frozen=True)
class Usage:
    wall: float  # seconds
    cpu: float  # seconds, with all descendants
    own_cpu: float  # seconds, of the first process alone
    peak_memory: int  # resident bytes of the largest process; never less than this program's
    stderr: str


def process_cpu_clock(pid: int) -> int:
    """What clock_getcpuclockid(3) returns, which Python does not offer."""
    return ~pid << 3 | 2


@dataclass(frozen=True)
class Context:
    """What a suite is given. Commands run in `directory`, which is removed afterwards."""

    build: Path
    directory: Path
    repeats: int
    only: Sequence[str]

    @property
    def tally(self) -> Path:
        return self.build / "tally"

    def select(self, workloads: Iterable[str]) -> Iterable[str]:
        """Yields the workloads that the user asked for, saying which is next."""
        for name in workloads:
            if not self.only or name in self.only:
                print(f"measuring {name}", file=sys.stderr)
                yield name

    def output(self, command: Command) -> str:
        result = subprocess.run(command, cwd=self.directory, stdin=subprocess.DEVNULL,
                                capture_output=True, text=True, errors="replace")
        check(command, result.returncode, result.stderr)
        return result.stdout

    def measure(self, command: Command, watch: Callable[[int], None] | None = None) -> Usage:
        """Runs a command and discards its output. `watch` gets its pid while it runs."""
        log = self.directory / "stderr"
        start = time.perf_counter()
        with open(log, "wb") as stderr:
            process = subprocess.Popen(command, cwd=self.directory, stdin=subprocess.DEVNULL,
                                       stdout=subprocess.DEVNULL, stderr=stderr)
        if watch:
            watch(process.pid)
        # A process's own clock can be read until it is reaped.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall = time.perf_counter() - start
        own_cpu = time.clock_gettime(process_cpu_clock(process.pid))
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        messages = log.read_text(errors="replace")
        check(command, process.returncode, messages)
        return Usage(wall, usage.ru_utime + usage.ru_stime, own_cpu, usage.ru_maxrss * 1024,
                     messages)

    def own_peak_memory(self, command: Command) -> int:
        """The peak resident bytes of the first process alone, up to its last millisecond."""
        peak = 0

        def watch(pid: int) -> None:
            nonlocal peak
            while high_water_mark := Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2]:
                peak = max(peak, int(high_water_mark.split()[0]) * 1024)
                time.sleep(0.001)

        self.measure(command, watch)
        return peak

    def take_turns(self, trials: Mapping[str, Callable[[], Result]]) -> dict[str, list[Result]]:
        """Repeats the trials in rotating order, so that a drifting machine treats all alike."""
        names = list(trials)
        results: dict[str, list[Result]] = {name: [] for name in names}
        for repeat in range(self.repeats):
            first = repeat % len(names)
            for name in names[first:] + names[:first]:
                results[name].append(trials[name]())
        return results


def median(results: Iterable[Result], value: Callable[[Result], float]) -> float:
    return statistics.median(map(value, results))


def check(command: Command, status: int, stderr: str) -> None:
    if status != 0:
        raise CommandFailed(f"{shlex.join(map(str, command))} exited with {status}:\n{stderr}")
