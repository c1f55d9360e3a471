"""The interpreters that Python's support is tested with, and its stacks with their lines."""
import os
import sqlite3
from contextlib import closing

import pytest

from harness import Stacks

SYSTEM_PYTHON = "/usr/bin/python3"
# scripts/tools installs these. Name others, with spaces between, to test them too.
VERSIONS = ["3.9", "3.10", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
OTHER_PYTHONS = [f"python-{name}" for name in VERSIONS] + os.getenv("TALLY_PYTHONS", "").split()


@pytest.fixture(params=[pytest.param(SYSTEM_PYTHON, id="system"),
                        *(pytest.param(name, marks=pytest.mark.heavy) for name in OTHER_PYTHONS)])
def python(request):
    """Only the system's is sure to be within an ordinary user's reach."""
    return request.param


def python_stacks(runner, metric, focus):
    """The Python frames of each stack through `focus`, root first, as name, file and line."""
    path = runner.directory / "stacks.sqlite"
    path.unlink(missing_ok=True)
    runner("export", "--format", "sqlite", "--focus", focus, "-o", path)
    with closing(sqlite3.connect(path)) as database:
        frames = {None: ()}
        for stack, parent, kind, *frame in database.execute("""
                SELECT st.id, st.parent, i.kind, fn.name, f.file, f.line FROM stacks st
                JOIN locations l ON l.id = st.location JOIN images i ON i.id = l.image
                JOIN frames f ON f.id = l.frame JOIN functions fn ON fn.id = f.function
                ORDER BY st.id"""):
            frames[stack] = frames[parent] + ((tuple(frame),) if kind == "script" else ())
        stacks = Stacks()
        for stack, value in database.execute(
                "SELECT stack, value FROM costs WHERE metric = ? AND value", [metric]):
            stacks[frames[stack]] += value
    return stacks
