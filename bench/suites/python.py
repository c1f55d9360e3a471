"""Python's stacks: `tally record` beside py-spy, and `tally heap` beside memray."""
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.context import PROFILE, Context, Workload
from bench.figures import Figure
from bench.measure import CommandFailed, Usage
from bench.rounds import Question, Readings, Trial
from bench.suites.heap import share_of_added

PEERS = ["py-spy --version", "sh -c 'echo memray $(memray --version)'"]
CAPTURES = "bpf", "perf", "timer"
PY_SPY = "py-spy record --native --rate 999 --format raw --output spy.txt -- python3 $JOB"
MEMRAY = "python3 -m memray run --native --trace-python-allocators --output memray.bin"
COVERED = "{}: samples that have their Python stack"
SLOWED = "{}: time of the work with 999 Hz asked for, to that alone"


def provide_python(context: Context) -> None:
    """memray is a module of one Python, so everything runs on that one."""
    memray = shutil.which("memray")
    if not memray:
        raise CommandFailed("there is no memray: run scripts/tools profilers")
    context.provide("python3", Path(memray).resolve().with_name("python3"))


def read_work(context: Context, usage: Usage) -> Readings:
    return {"work": float((context.directory / "seconds").read_text())}


def read_recording(context: Context, usage: Usage) -> Readings:
    """A sample is due a Python stack if its native one shows that Python code was running."""
    report = context.ask("tally report --native -m samples --by image --focus ^_PyEval_EvalFrame")
    covered = sum(row["total"] for row in report["rows"] if row["name"] == "[python]")
    return {**read_work(context, usage), "due": report["total"], "covered": covered}


def spying(context: Context) -> Trial:
    def run() -> Readings:
        # py-spy may fail in waiting for a command that it has reaped itself, after it has written.
        with context.start(PY_SPY, stdout=subprocess.PIPE) as process:
            said = process.communicate()[0]
        counts = re.search(r"Samples: (\d+) Errors: (\d+)", said)
        if not counts:
            raise CommandFailed(f"{context.expand(PY_SPY)} wrote no profile")
        return {"work": float((context.directory / "seconds").read_text()),
                "due": int(counts[1]) + int(counts[2]), "covered": int(counts[1])}

    return Trial("py-spy", [PY_SPY], run)


def coverage(name: str, trial: Trial, least: float | None) -> Figure:
    """The detail has the real rate, since the agent's timer gets at most the kernel's tick."""
    covered, due = trial.total("covered"), trial.total("due")
    detail = f"{covered:,.0f} of {due:,.0f}, at about {due / trial.total('work'):,.0f} Hz"
    return Figure(COVERED.format(name), covered / max(due, 1), "{:.2%}", trial.commands,
                  ("≥", least) if least else None, detail, len(trial.history))


def compare(job: str, rounds: int, context: Context) -> Iterator[Figure]:
    provide_python(context)
    context.copy_source("python_jobs.py")
    context.variables["JOB"] = f"python_jobs.py {job} {context.sized(rounds)}"
    alone = context.trial("alone", "python3 $JOB", inspect=partial(read_work, context))
    alone.run()  # to warm the caches
    tally = context.trial("Tally", "tally heap -- python3 $JOB", PROFILE)
    memray = context.trial("memray", f"{MEMRAY} $JOB", "memray.bin")
    yield from context.settle(
        Question("`heap`: added CPU time, to what memray adds", [tally, memray, alone], "cpu",
                 "{:.2f}", ("≤", 0.2), share_of_added), share=0.4)

    ours = {f"`{capture}`": context.trial(
        "Tally", f"tally record --capture {capture} -F 999 -- python3 $JOB", PROFILE,
        inspect=partial(read_recording, context)) for capture in CAPTURES}
    spy = spying(context)
    yield from context.settle(
        *(Question(SLOWED.format(name), [trial, alone], "work", "{:.3f}", ("<", 1.05))
          for name, trial in ours.items()),
        Question(SLOWED.format("py-spy"), [spy, alone], "work", "{:.3f}", rounds_without_target=3))
    for name, trial in ours.items():
        yield coverage(name, trial, 0.995)
    yield coverage("py-spy", spy, None)


WORKLOADS = {"calls": Workload(partial(compare, "calls", 40), 18),
             "objects": Workload(partial(compare, "objects", 40), 20),
             "imports": Workload(partial(compare, "imports", 8), 19)}
