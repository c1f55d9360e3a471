"""A plugin that marks as `heavy` the tests that `make test` leaves to `make test-all`.

A test is heavy if it has one of FIXTURES, if its text or that of a fixture names one of PROGRAMS in
quotes or matches OTHER_SIGNS, or if it is marked by hand. Every other test finds stand-ins for
PROGRAMS that fail, so a use that these rules miss is caught even where everything is installed.

A test that is marked `slow` is heavy too, except for the cases whose id matches its `unless`.
"""
import functools
import inspect
import os
import re
import tempfile
from pathlib import Path

import pytest

FIXTURES = {"browser", "cluster", "firefox"}
PROGRAMS = ["chromium", "clickhouse-server", "dpkg-buildpackage", "fpc", "gfortran", "gnatmake",
            "go", "java", "javac", "node", "node26", "npm", "postgres", "psql", "redis-cli",
            "redis-server", "rustc", "sshd"]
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
    config.addinivalue_line("markers", "slow(unless): takes too long for make test")
    directory = tempfile.TemporaryDirectory(prefix="tally-stand-ins-")
    config.add_cleanup(directory.cleanup)
    os.chmod(directory.name, 0o755)
    for name in PROGRAMS:
        path = Path(directory.name, name)
        path.write_text(STAND_IN)
        path.chmod(0o755)
    config.stash[stand_ins] = directory.name


@functools.cache
def shows_a_sign(function):
    return bool(SIGNS.search(inspect.getsource(function)))


def is_slow(item):
    marker = item.get_closest_marker("slow")
    return marker and not ("unless" in marker.kwargs
                           and re.search(marker.kwargs["unless"], item.callspec.id))


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        fixtures = [overrides[-1].func for overrides in item._fixtureinfo.name2fixturedefs.values()]
        if (is_slow(item) or FIXTURES & {*item.fixturenames}
                or any(map(shows_a_sign, [item.function, *fixtures]))):
            item.add_marker("heavy")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("heavy"):
            patch.setenv("PATH", item.config.stash[stand_ins], prepend=os.pathsep)
        yield
