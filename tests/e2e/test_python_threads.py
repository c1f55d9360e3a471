"""Threads have the names that Python gives them."""
import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from attaching import attached, start
from harness import PROGRAMS, needs_perf_events, needs_root, wait_until
from pythons import SYSTEM_PYTHON

KERNEL_NAME_LENGTH = 15
BPF = ("record", "--capture", "bpf")
TIMER = ("record", "--capture", "timer")
RECORDERS = [pytest.param(BPF, id="bpf", marks=needs_root), pytest.param(TIMER, id="timer"),
             pytest.param(("heap",), id="heap"),
             pytest.param(("record", "--capture", "perf"), id="perf", marks=needs_perf_events)]


def program(runner, interpreter, mode):
    return [interpreter, "-S", shutil.copy(PROGRAMS / "python_threads.py", runner.directory), mode]


def go_on(process):
    """Returns the names that the program's threads should then have, by id."""
    process.stdin.write("\n")
    process.stdin.flush()
    return {int(tid): name for tid, name in json.loads(process.stdout.readline()).items()}


def names_in(runner, *paths):
    """The file may still be growing, or not be there yet."""
    text = runner("info", "--format", "json", *paths, status=None).stdout
    processes = json.loads(text)["processes"] if text else []
    return {thread["tid"]: thread["name"] for process in processes for thread in process["threads"]}


def await_names(expected, read):
    try:
        wait_until(lambda: read() == expected, "the names")
    except AssertionError:
        assert read() == expected


@pytest.mark.parametrize("command", RECORDERS)
def test_names_are_whole_and_follow_a_rename(tally, python, command):
    process = start(tally, tally.binary, *command, "--", *program(tally, python, "various"))
    for _ in range(2):
        expected = go_on(process)
        await_names(expected, lambda: names_in(tally))
    tally.finish(process)
    assert "ThreadPoolExecutor-0_1" in expected.values()
    assert names_in(tally) == expected


@pytest.mark.slow(unless="bpf|timer")
@pytest.mark.parametrize("command", RECORDERS)
def test_threads_from_before_attaching_are_named(request, command):
    runner = request.getfixturevalue("tally" if command == BPF else "user_tally")
    process = start(runner, *program(runner, SYSTEM_PYTHON, "various"))
    go_on(process)
    with attached(runner, process.pid, command=command):
        expected = go_on(process)
    found = names_in(runner)
    assert process.pid in found and found.items() <= expected.items()
    # The agent tells of no thread that only sleeps.
    assert command != BPF or found == expected


@pytest.mark.slow(unless="bpf")
@pytest.mark.parametrize("command", RECORDERS)
def test_brief_threads_get_their_own_names(tally, python, command):
    """One that comes and goes while the recorder has no CPU keeps the kernel's name."""
    process = start(tally, tally.binary, *command, "--", *program(tally, python, "brief"))
    expected = {}

    def named():
        return {tid: name for tid, name in names_in(tally).items()
                if tid in expected and len(name) > KERNEL_NAME_LENGTH}

    def start_more():
        expected.update(go_on(process))
        return len(named()) >= 5
    wait_until(start_more, "five threads to get their names")
    tally.finish(process)
    assert named().items() <= expected.items()


def test_the_first_thread_still_goes_by_the_name_of_its_program(tally):
    tally(*TIMER, "--", *program(tally, SYSTEM_PYTHON, "alone"))
    assert list(names_in(tally).values()) == ["python3"]
    process = start(tally, *program(tally, SYSTEM_PYTHON, "various"))
    go_on(process)
    with attached(tally, process.pid, command=("heap",)):
        go_on(process)
    assert "MainThread" in tally.rows("-m", "alloc-bytes", "--by", "thread", "--thread", "python3")


@needs_root
def test_threads_in_another_pid_namespace_are_named(tally):
    process = start(tally, tally.binary, *BPF, "--", "unshare", "--pid", "--fork", "--mount-proc",
                    *program(tally, SYSTEM_PYTHON, "various"))
    expected = sorted([*go_on(process).values(), "unshare"])
    await_names(expected, lambda: sorted(names_in(tally).values()))


@needs_root
def test_the_daemon_names_threads(tally):
    own_python = shutil.copy(Path(SYSTEM_PYTHON).resolve(), tally.directory / "python3")
    folder = tally.directory / "data"
    process = start(tally, *program(tally, own_python, "various"))
    daemon = tally.start("daemon", "-o", folder, "--image", own_python, "-F", "2999",
                         stdout=subprocess.DEVNULL)
    assert any(f"process {daemon.pid}, in" in line for line in daemon.stderr)
    expected = go_on(process)

    def flushed_names():
        tally("ctl", folder, "flush")
        return names_in(tally, folder)
    await_names(expected, flushed_names)
    daemon.send_signal(signal.SIGTERM)
    tally.finish(daemon, status=None)
