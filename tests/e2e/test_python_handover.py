"""Under the perf capture, an agent samples each Python process, and the kernel all others."""
import os
import shutil
from pathlib import Path

import pytest

from attaching import attached, gaps, let_work, start, traces
from harness import PROGRAMS, about, needs_perf_events, wait_until

PERF = ("record", "--capture", "perf")
PYTHON = "/usr/bin/python3"
WORK_MS = 400

pytestmark = needs_perf_events


@pytest.fixture(scope="module")
def script(public_directory):
    return shutil.copy(PROGRAMS / "python_family.py", public_directory / f"family{os.getpid()}.py")


def timers_of(pid):
    return Path(f"/proc/{pid}/timers").read_text()


def test_each_process_counts_once_and_by_its_own_capture(user_tally, script, build):
    result = user_tally(*PERF, "--", "sh", "-c", f"{script} family {build('named.c')}; true",
                        env={"PATH": "/usr/bin:/bin"})
    stacks = user_tally.folded()
    for function in "in_thread", "in_fork", "in_child":
        assert stacks.through(function, "work").total() == about(WORK_MS), function
    assert stacks.through("spin").total() == about(WORK_MS)
    # The kernel's samples of the same time would have no Python frames.
    working = stacks.where(lambda stack: "work" in stack)
    assert stacks.total() - working.total() < WORK_MS * 1e6
    assert user_tally.folded("-m", "samples").through("spin").total() * 1e6 == about(WORK_MS)
    assert "notify" not in result.stdout and "LD_PRELOAD" not in result.stdout
    threads = [(row["name"], row["tid"]) for row in user_tally.json("--by", "thread")["rows"]]
    assert len(threads) == len(set(threads))
    assert "partly_recorded" not in gaps(user_tally)


@pytest.mark.slow(unless="user_tally")
def test_attaching_leaves_it_as_it_was(any_tally, script):
    process = start(any_tally, PYTHON, script, "serve")
    before = traces(process.pid)
    with attached(any_tally, process.pid, command=PERF):
        let_work(process)
    stacks = any_tally.folded()
    assert stacks.through("serve", "in_main", "work").total() == about(WORK_MS)
    assert stacks.total() == about(WORK_MS)
    assert traces(process.pid) == before and not timers_of(process.pid)
    any_tally.finish(process)


@pytest.mark.slow
def test_a_command_that_outlasts_the_recording_loses_its_agent(user_tally, script):
    recorder = start(user_tally, user_tally.binary, *PERF, "--duration", "500ms", "--",
                     "sh", "-c", f"echo $$ >pid; exec {PYTHON} {script} serve")
    assert any("samples" in line or "sample " in line for line in recorder.stderr)
    pid = int((user_tally.directory / "pid").read_text())
    assert not timers_of(pid) and not any("tally" in path for path in traces(pid)["shared"])
    user_tally.finish(recorder)


def test_a_killed_recorder_leaves_it_running(user_tally, script):
    recorder = start(user_tally, user_tally.binary, *PERF, "--",
                     "sh", "-c", f"echo $$ >pid; exec {PYTHON} {script} serve_with_agent")
    recorder.kill()
    let_work(recorder)
    pid = int((user_tally.directory / "pid").read_text())
    wait_until(lambda: not timers_of(pid), "the timer to go")


@pytest.mark.slow(unless="ptrace")
@pytest.mark.parametrize("obstacle, remedy", [("ptrace", "allow ptrace"), ("-e", "leave out -e")])
def test_without_an_agent_stacks_are_native_and_a_gap_says_why(user_tally, script, build, obstacle,
                                                               remedy):
    under = [build("refuse.c"), "ptrace"] if obstacle == "ptrace" else []
    events = ["-e", "cpu-clock,page-faults"] if obstacle == "-e" else []
    user_tally(*PERF, *events, "--", PYTHON, script, "in_main", under=under)
    assert remedy in gaps(user_tally)["partly_recorded"]
    assert user_tally.folded("--native").through("_PyEval_EvalFrameDefault")
    assert not user_tally.folded().through("work")
