"""Runs a process and measures what it costs."""
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MB = 1e6
GRACE_SECONDS = 2


class CommandFailed(Exception):
    pass


@dataclass(frozen=True)
class Watch:
    """Asks for a running process's memory, in bytes, at intervals."""

    memory_of: Callable[[int], int]
    seconds: float


@dataclass(frozen=True)
class Usage:
    wall: float  # seconds
    cpu: float  # seconds, with all descendants
    own_cpu: float  # seconds, of the first process alone
    watched_memory: int  # the most that the Watch saw


def process_cpu_time(pid: int) -> float:
    # This is the clock that clock_getcpuclockid(3) returns, which Python does not offer.
    return time.clock_gettime(~pid << 3 | 2)


def read_kilobytes(path: str, key: str) -> int:
    """In bytes; 0 once the process has ended."""
    try:
        words = Path(path).read_text().partition(key)[2].split()
    except OSError:
        return 0
    return int(words[0]) * 1024 if words else 0


def own_peak_memory(pid: int) -> int:
    """wait4() cannot tell this: its figure is never less than the peak of this Python program."""
    return read_kilobytes(f"/proc/{pid}/status", "VmHWM:")


def with_descendants(pid: int) -> list[int]:
    children = []
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            children += (task / "children").read_text().split()
    return [pid, *(member for child in children for member in with_descendants(int(child)))]


def summed_peak_memory(pid: int) -> int:
    """The peaks of a process and its descendants, which are no less than the peak of their sum."""
    return sum(map(own_peak_memory, with_descendants(pid)))


def proportional_memory(pid: int) -> int:
    """Of a process and its descendants, with each shared page counted once."""
    return sum(read_kilobytes(f"/proc/{member}/smaps_rollup", "Pss:")
               for member in with_descendants(pid))


@contextmanager
def running(words: list[str], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """In a process group of its own, which is ended if the process still runs afterwards."""
    with subprocess.Popen(words, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            for number in signal.SIGTERM, signal.SIGKILL:
                if process.poll() is None:
                    os.killpg(process.pid, number)
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(GRACE_SECONDS)


def wait_for(process: "subprocess.Popen[str]", start: float, watch: Watch | None) -> Usage:
    """`start` is the perf_counter() from before the process began."""
    watched = 0
    with open(os.pidfd_open(process.pid)) as ended:
        while not select.select([ended], [], [], watch.seconds if watch else None)[0]:
            assert watch
            watched = max(watched, watch.memory_of(process.pid))
    wall = time.perf_counter() - start
    # A process's own clock can be read until it is reaped.
    own_cpu = process_cpu_time(process.pid)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Usage(wall, usage.ru_utime + usage.ru_stime, own_cpu, watched)
