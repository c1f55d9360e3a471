"""Python's frames on AArch64, whose C library keeps a thread's descriptor below its pointer."""
import shutil

import pytest

from guests import on_machines
from harness import MS, PROGRAMS
from pythons import SYSTEM_PYTHON
from test_wall_unprivileged import times_of

PERIOD, TICK = 1 * MS, 4 * MS
NAPS = """
import threading, time
def nap(): time.sleep(0.1)
def main():
    thread = threading.Thread(target=nap, name="napper")
    thread.start()
    thread.join()
main()
"""


def assert_split(runner, capture, error):
    script = shutil.copy(PROGRAMS / "python_timed.py", runner.directory)
    times = times_of(runner("record", "--capture", capture, "--", SYSTEM_PYTHON, "-S", script))
    stacks = runner.folded().user()
    assert times["ten"] > error
    for name in "sixty", "thirty", "ten":
        assert stacks.through("<module>", name, "compute").total() == \
            pytest.approx(times[name], abs=error)
    assert runner.json()["gaps"] == []


@on_machines("16k")
def test_known_split(tally):
    assert_split(tally, "bpf", error=2 * PERIOD)


def test_known_split_for_a_user(user_tally):
    assert_split(user_tally, "timer", error=TICK + 2 * PERIOD)


@pytest.mark.parametrize("capture", ["bpf", "timer"])
def test_waits_and_names_of_threads(tally, exact_sleeps, capture):
    tally("record", "--wall", "--capture", capture, "--", SYSTEM_PYTHON, "-S", "-c", NAPS)
    waits = tally.folded("-m", "blocked").user()
    for calls in ("Thread.run", "nap"), ("<module>", "main", "Thread.join"):
        assert waits.through(*calls).total() == pytest.approx(100 * MS, rel=0.2)
    assert "napper" in tally.rows("-m", "wall", "--by", "thread")
