"""What a suite is given: a directory to run command lines in, and a share of the time.

A command is one line of text, which is both run and printed, so the two cannot differ. It has no
paths: `tally` and the like are links in a folder on the PATH. It is split as a shell would, with
$VARIABLES and a final `> FILE`, but no shell runs, whose cost would be measured too.
"""
import json
import os
import shlex
import shutil
import string
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bench.figures import Figure
from bench.measure import MB, CommandFailed, Usage, Watch, own_peak_memory, running, wait_for
from bench.rounds import Question, Readings, Trial, settle

PROFILE = "profile.tally"
CACHE = "cache"
SMOKE_DIVISOR = 50


@dataclass
class Context:
    build: Path
    against: Path | None  # the directory of another build
    directory: Path  # is removed after the suite
    most_rounds: int
    is_smoke: bool = False
    deadline: float = 0  # of the current workload, by time.monotonic()
    variables: dict[str, str] = field(default_factory=dict)
    preparations: list[str] = field(default_factory=list)  # the lines that made the inputs

    def __post_init__(self) -> None:
        (self.directory / "bin").mkdir()
        self.provide("tally", self.build / "tally")
        # Another python3 may come first on the PATH, as a wrapper script.
        self.provide("python3", "/usr/bin/python3")
        # Ubuntu's perf is a wrapper that works only if the running kernel's tools are installed.
        if perf := max(Path("/usr/lib/linux-tools").glob("*/perf"), default=None):
            self.provide("perf", perf)

    def provide(self, name: str, program: str | Path) -> None:
        """Lets command lines call a program by that name."""
        link = self.directory / "bin" / name
        link.unlink(missing_ok=True)
        link.symlink_to(program)

    def provide_generator(self, name: str) -> None:
        """Builds one of the programs in bench/ that link Tally's code."""
        self.output(shlex.join(["ninja", "-C", str(self.build), name]))
        self.provide(name, self.build / name)

    def sized(self, usual: int) -> int:
        """The size of an input, which a smoke run makes tiny."""
        return max(usual // SMOKE_DIVISOR, 1) if self.is_smoke else usual

    def write(self, name: str, text: str) -> None:
        (self.directory / name).write_text(text)

    def copy_source(self, name: str) -> None:
        shutil.copy(Path(__file__).with_name(name), self.directory)

    def size(self, name: str) -> int:
        return (self.directory / name).stat().st_size

    def expand(self, line: str) -> str:
        return string.Template(line).safe_substitute(self.variables)

    def start(self, line: str, **streams: Any) -> AbstractContextManager["subprocess.Popen[str]"]:
        environment = os.environ | {"PATH": f"{self.directory / 'bin'}:{os.environ['PATH']}"}
        environment["XDG_CACHE_HOME"] = str(self.directory / CACHE)
        # A workload's make must not join the make that runs the benchmarks, and nothing may wait
        # for a download.
        for name in "MAKEFLAGS", "DEBUGINFOD_URLS":
            environment.pop(name, None)
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return running(shlex.split(self.expand(line)), cwd=self.directory, env=environment,
                       **quiet | streams)

    def measure(self, line: str, watch: Watch | None = None) -> Usage:
        """Discards the output, unless the line ends in `> FILE`."""
        command, _, output = line.partition(" > ")
        with (open(self.directory / (output or os.devnull), "wb") as stdout,
              open(self.directory / "stderr", "wb") as stderr):
            start = time.perf_counter()
            with self.start(command, stdout=stdout, stderr=stderr) as process:
                usage = wait_for(process, start, watch)
        if process.returncode != 0:
            raise CommandFailed(
                f"{self.expand(line)} exited with {process.returncode}:\n{self.messages()}")
        return usage

    def peak_megabytes(self, line: str, memory_of: Callable[[int], int] = own_peak_memory) -> float:
        """From a run of its own, since watching memory closely disturbs the timing."""
        return self.measure(line, Watch(memory_of, 0.001)).watched_memory / MB

    def messages(self) -> str:
        """What the latest command wrote to stderr."""
        return (self.directory / "stderr").read_text(errors="replace")

    def output(self, line: str) -> str:
        self.measure(f"{line} > stdout")
        return (self.directory / "stdout").read_text(errors="replace")

    def ask(self, line: str) -> Any:
        return json.loads(self.output(f"{line} --format json"))

    def prepare(self, line: str) -> None:
        """Runs a command that makes an input, once in a suite."""
        if line not in self.preparations:
            self.measure(line)
            self.preparations.append(line)

    def trial(self, label: str, line: str, writes: str = "", watch: Watch | None = None,
              inspect: Callable[[Usage], Readings] = lambda usage: {}) -> Trial:
        """Its readings are those of Usage, the "bytes" that it `writes`, and `inspect`'s."""
        def run() -> Readings:
            # No tool should pay for getting rid of the last run's file.
            if writes:
                (self.directory / writes).unlink(missing_ok=True)
            usage = self.measure(line, watch)
            return {**asdict(usage), "bytes": self.size(writes) if writes else 0, **inspect(usage)}

        return Trial(label, [line], run)

    def cold_trial(self, label: str, line: str,
                   inspect: Callable[[Usage], Readings] = lambda usage: {}) -> Trial:
        """Records with an empty cache each time, and leaves that of the other trials alone."""
        cache, kept = self.directory / CACHE, self.directory / f"{CACHE}-kept"
        warm = self.trial(label, line, PROFILE, inspect=inspect)

        def run() -> Readings:
            cache.mkdir(exist_ok=True)
            cache.rename(kept)
            try:
                return warm.run()
            finally:
                shutil.rmtree(cache, ignore_errors=True)
                kept.rename(cache)

        return Trial(label, [line], run)

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def settle(self, *questions: Question, share: float = 1) -> list[Figure]:
        """Spends at most that share of the time that the workload has left."""
        return settle(questions, share * self.seconds_left(), self.most_rounds)


@dataclass(frozen=True, eq=False)
class Workload:
    run: Callable[[Context], Iterable[Figure]]
    seconds: float  # its usual time; another budget is shared out in proportion
    is_fixed: bool = False  # it has no use for more time, and cannot do with less
