"""A plugin that marks as `heavy` the tests that `make test` leaves to `make test-all`.

A test is heavy if it has one of FIXTURES, if its own text names one of PROGRAMS in quotes or
matches OTHER_SIGNS, or if it is marked by hand. Every other test finds stand-ins for PROGRAMS that
fail, so a use that these rules miss is caught even where everything is installed.
"""
import inspect
import os
import re
import tempfile
from pathlib import Path

import pytest

FIXTURES = {"browser", "cluster"}
PROGRAMS = ["chromium", "clickhouse-server", "dpkg-buildpackage", "go", "java", "javac", "node",
            "npm", "redis-cli", "redis-server", "rustc"]
# Rust's sources, the reader that runs Go's pprof, and Python's own test suite.
OTHER_SIGNS = [r'\.rs"', r"\bpprof_top\(", r"\bPYTHON_TESTS\b"]
SIGNS = re.compile("|".join([*(f'"{name}"' for name in PROGRAMS), *OTHER_SIGNS]))

STAND_IN = """#!/bin/sh
echo "make test does not install ${0##*/}: give this test @pytest.mark.heavy" >&2
exit 127
"""
stand_ins = pytest.StashKey[str]()


def pytest_configure(config):
    config.addinivalue_line("markers", "heavy: needs more than make test installs")
    directory = tempfile.TemporaryDirectory(prefix="tally-stand-ins-")
    config.add_cleanup(directory.cleanup)
    os.chmod(directory.name, 0o755)
    for name in PROGRAMS:
        path = Path(directory.name, name)
        path.write_text(STAND_IN)
        path.chmod(0o755)
    config.stash[stand_ins] = directory.name


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    is_named_in = {function: SIGNS.search(inspect.getsource(function))
                   for function in {item.function for item in items}}
    for item in items:
        if is_named_in[item.function] or FIXTURES.intersection(item.fixturenames):
            item.add_marker("heavy")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("heavy"):
            patch.setenv("PATH", item.config.stash[stand_ins], prepend=os.pathsep)
        yield
