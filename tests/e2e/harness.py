"""Runs tally and the programs that it profiles, and parses what it prints."""
import collections
import fcntl
import hashlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

import processors

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
NOBODY = 65534
TIMEOUT = 60
TEXT = {"encoding": "utf-8", "errors": "surrogateescape"}
MS = 1_000_000  # in nanoseconds
KIB, MIB = 1 << 10, 1 << 20
TOLERANCE = 0.1  # of a known answer that is sampled
TIMER_WORK_MS = 400  # The timer capture misses a thread's last few ticks, of up to 10 ms each.
HEAP_FLAGS = ("-fno-builtin", "-w")
ALLOCATORS = {"glibc": (), "jemalloc": ("-Wl,--no-as-needed", "-l:libjemalloc.so.2"),
              "tcmalloc": ("-Wl,--no-as-needed", "-l:libtcmalloc_minimal.so.4")}

CAP_SYS_ADMIN = 21
CAPABILITIES = int(Path("/proc/self/status").read_text().split("CapEff:")[1].split()[0], 16)
PRIVILEGED = bool(CAPABILITIES >> CAP_SYS_ADMIN & 1)
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())

needs_root = pytest.mark.skipif(not PRIVILEGED, reason="needs root")
needs_perf_events = pytest.mark.skipif(
    not PRIVILEGED and PARANOID > 2, reason="needs root or perf_event_paranoid <= 2")


def run(*command, **options):
    """Runs a tool that must succeed, and returns its output."""
    result = subprocess.run([str(word) for word in command], capture_output=True,
                            timeout=TIMEOUT, **TEXT, **options)
    assert result.returncode == 0, f"{command} failed:\n{result.stderr}"
    return result.stdout


def wait_until(condition, what):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def cache_home(user):
    """XDG_CACHE_HOME for a user, or with None for the one who runs the tests."""
    return Path(os.environ["TALLY_TESTS_DIRECTORY"], f"cache-{user or 'own'}")


def cpu_time(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) * 1000 * MS // os.sysconf("SC_CLK_TCK")


def let_run(pid, milliseconds):
    end = cpu_time(pid) + milliseconds * MS
    wait_until(lambda: cpu_time(pid) >= end, "the program to run")


def about(milliseconds):
    """Matches CPU time in ns. An answer that is too coarse for this needs more samples."""
    return pytest.approx(milliseconds * MS, rel=TOLERANCE)


class Stacks(collections.Counter):
    """Folded stacks: the value of each tuple of frames, root first."""

    @classmethod
    def parse(cls, text):
        stacks = cls()
        for line in filter(None, text.split("\n")):
            frames, value = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";"))] += int(value)
        return stacks

    def where(self, predicate):
        return Stacks({stack: value for stack, value in self.items() if predicate(stack)})

    def through(self, *calls):
        """The stacks that hold these frames, one directly below the other."""
        return self.where(lambda stack: any(
            stack[start:start + len(calls)] == calls
            for start, frame in enumerate(stack) if frame == calls[0]))

    def truncated(self):
        return self.where(lambda stack: stack[0] == "[truncated]")

    def user(self):
        """The same stacks without their kernel frames."""
        stacks = Stacks()
        for stack, value in self.items():
            frames = tuple(frame for frame in stack if not frame.endswith("_[k]"))
            if frames:
                stacks[frames] += value
        return stacks

    def share(self, *calls):
        return self.through(*calls).total() / self.total()

    def names(self):
        return {frame for stack in self for frame in stack}

    def __repr__(self):
        return "\n".join(f"{';'.join(stack)[:400]} {value}"
                         for stack, value in self.most_common(12)) or "no stacks"


class Tally:
    """Runs tally in one directory, where `profile.tally` is the default file."""

    def __init__(self, binary, directory, user=None):
        self.binary = binary
        self.directory = directory
        self.user = user
        self.profile = directory / "profile.tally"
        self._processes = []

    def spawn(self, *command, env=None, **options):
        """Starts any command, as this runner's user. It is killed when the test ends."""
        environment = {name: value for name, value in os.environ.items()
                       if name not in ("DEBUGINFOD_URLS", "COLUMNS", "LINES", "NO_COLOR")}
        environment["XDG_CACHE_HOME"] = str(cache_home(self.user))
        defaults = {"cwd": self.directory, "stdin": subprocess.DEVNULL,
                    "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                    "env": environment | (env or {}), "start_new_session": True}
        if options.get("text", True):
            defaults |= TEXT
        if self.user is not None:
            defaults |= {"user": self.user, "group": self.user, "extra_groups": []}
        process = subprocess.Popen([str(word) for word in command], **defaults | options)
        self._processes.append(process)
        return process

    def start(self, *arguments, under=(), **options):
        """Starts tally. `under` is a command that runs it, such as prlimit."""
        processors.before_tally(*map(str, arguments or [""]))
        return self.spawn(*under, self.binary, *arguments, **options)

    @staticmethod
    def finish(process, status=0, input=None):
        """Waits for a process, which must exit with `status` unless that is None."""
        stdout, stderr = process.communicate(input, timeout=TIMEOUT)
        processors.after_command(stderr)
        assert status in (None, process.returncode), \
            f"{process.args} exited with {process.returncode}, not {status}:\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def __call__(self, *arguments, status=0, input=None, **options):
        """Runs tally to its end. With `text=False` the input and the output are bytes."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        return self.finish(self.start(*arguments, **options), status, input)

    def error(self, *arguments, status=2, **options):
        """Expects a failure that is explained in one line, and returns the line."""
        lines = self(*arguments, status=status, **options).stderr.splitlines()
        assert len(lines) == 1 and lines[0].startswith("tally: "), lines
        return lines[0]

    def count_as_native(self, *command, status=0, how=(), **options):
        """Expects a command to print the same under tally count as alone, with no warning."""
        native = self.finish(self.spawn(*command, **options), status)
        counted = self("count", *how, "--", *command, status=status, **options)
        assert counted.stdout == native.stdout
        assert counted.stderr.splitlines()[:-1] == native.stderr.splitlines()
        return counted

    def folded(self, *arguments):
        return Stacks.parse(self("export", "--format", "folded", *arguments).stdout)

    def selves(self, metric, *arguments):
        """The self cost of each function that has one, and 0 for any other."""
        rows = self.json("-m", metric, *arguments)["rows"]
        costs = collections.Counter()
        for row in filter(lambda row: row["self"], rows):
            costs[row["name"]] += row["self"]
        return costs

    def json(self, *arguments):
        return json.loads(self("report", "--format", "json", *arguments).stdout)

    def rows(self, *arguments):
        """The rows of the JSON report, by name."""
        return {row["name"]: row for row in self.json(*arguments)["rows"]}

    def close(self):
        for process in self._processes:
            # Until its leader is reaped, a group's id cannot have passed to someone else.
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
            with process:
                pass
        self._processes.clear()


class Compiler:
    """Builds programs into a directory that all workers share and every user can read."""

    COMPILERS = {".c": "gcc", ".S": "gcc", ".cc": "g++", ".cpp": "g++", ".rs": "rustc"}

    def __init__(self, directory):
        self.directory = directory

    def command(self, compiler):
        return [compiler]

    def __call__(self, source, *flags, compiler=None, name=None):
        """Builds `source`, a path or a name in tests/programs, and returns the output's path.

        The flags follow `-O2 -g`. Tests share the output, so copy it before changing it.
        """
        source = PROGRAMS / source
        compiler = compiler or self.COMPILERS[source.suffix]
        defaults = [] if compiler == "rustc" else ["-O2", "-D_GNU_SOURCE", f"-I{PROGRAMS}"]
        command = [*self.command(compiler), "-g", *defaults, source, *flags]
        key = hashlib.sha256(repr((command, name)).encode() + source.read_bytes()).hexdigest()
        output = self.directory / key[:16] / (name or source.stem)
        output.parent.mkdir(exist_ok=True)
        with open(output.parent / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not output.exists():
                with processors.building():
                    run(*command, "-o", output)
        return output
