"""Drives the programs that say "ready", work when they get a line, and say "done"."""
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import wait_until


def start(runner, *command, **options):
    process = runner.spawn(*command, stdin=subprocess.PIPE, **options)
    assert process.stdout.readline() == "ready\n"
    return process


def let_work(process, amount=""):
    process.stdin.write(f"{amount}\n")
    process.stdin.flush()
    assert process.stdout.readline() == "done\n"


def begin(runner, pid, *options, command=("heap",), **start_options):
    """Returns a recorder that has attached."""
    runner.profile.unlink(missing_ok=True)
    recorder = runner.start(*command, *options, "-p", pid, **start_options)
    wait_until(lambda: runner.profile.exists() or recorder.poll() is not None, "tally to attach")
    assert recorder.returncode is None, recorder.stderr.read()
    return recorder


@contextmanager
def attached(runner, pid, *options, **start_options):
    """Detaches by Ctrl-C. What the recorder said is then in `said` of the result."""
    recorder = begin(runner, pid, *options, **start_options)
    yield recorder
    recorder.send_signal(signal.SIGINT)
    recorder.said = runner.finish(recorder).stderr


def record_work(runner, how, program, *options):
    """Records a program's work from its start, or from just before that work."""
    if how == "launched":
        return runner("heap", *options, "--", program).stderr
    process = start(runner, program)
    with attached(runner, process.pid, *options) as recorder:
        let_work(process)
    runner.finish(process)
    return recorder.said


def mappings(pid):
    """The start, end, permissions and path of each."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    found = (re.match(r"(\w+)-(\w+) (\S+) \S+ \S+ \S+ *(.*)", line).groups() for line in lines)
    return [(int(start, 16), int(end, 16), mode, path) for start, end, mode, path in found]


def code_of(pid):
    """The content of every mapping of code from a file, and of the vDSO."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return {start: memory.seek(start) and memory.read(end - start)
                for start, end, mode, path in mappings(pid)
                if "x" in mode and path and path != "[vsyscall]"}


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def traces(pid):
    """All of a process that attaching could change, but for the agent's idle code."""
    status = status_of(pid)
    return {"code": code_of(pid), "descriptors": sorted(os.listdir(f"/proc/{pid}/fd")),
            "shared": [path for _, _, mode, path in mappings(pid) if mode.endswith("s")],
            **{name: status[name] for name in ("SigCgt", "SigBlk", "SigIgn", "TracerPid")}}


def gaps(runner):
    return {gap["kind"]: gap["text"] for gap in runner.json()["gaps"]}
