"""The checks on the tests themselves: .ci/run, its list of skips, and which tests are heavy."""
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import ROOT, about, run

HEAVY_PROGRAM = "rustc"  # A fixture that named it would make its tests heavy.
LISTED = {"TALLY_ALLOWED_SKIPS": str(ROOT / ".ci/skips")}


@pytest.fixture
def run_tests(tally):
    """Runs a file of tests with the two plugins, and returns what pytest prints."""
    def run_tests(text, *options, status=0, env={}):
        (tally.directory / "test_it.py").write_text(f"import pytest, subprocess\n{text}\n")
        process = tally.spawn(
            sys.executable, "-m", "pytest", "-p", "heavy", "-p", "skips", *options,
            env={"PYTHONPATH": str(Path(__file__).parent), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
                 "TALLY_ALLOWED_SKIPS": "", **env})
        return tally.finish(process, status).stdout
    return run_tests


SKIPS = """
@pytest.fixture
def tool(): pytest.skip("{0}")
def test_by_fixture(tool): pass
@pytest.mark.skipif(True, reason="{0}")
def test_by_mark(): pass
def test_by_call(): pytest.skip("{0}")
"""


def test_only_listed_skips_pass(run_tests):
    assert "3 skipped" in run_tests(SKIPS.format("needs a tool"))
    assert "3 skipped" in run_tests(SKIPS.format("needs two CPUs"), env=LISTED)
    output = run_tests(SKIPS.format("needs two CPUs and a tool"), env=LISTED, status=1)
    assert "1 failed, 2 errors" in output and "not list: needs two CPUs and a tool" in output


@pytest.mark.parametrize("text, status", [
    ("pytest.importorskip('absent')", 2),
    ("@pytest.mark.parametrize('a', [])\ndef test(a): pass", 1),
    ("@pytest.mark.xfail(reason='needs two CPUs')\ndef test(): assert False", 1)],
    ids=["module", "no parameters", "xfail"])
def test_other_ways_not_to_run_fail(run_tests, text, status):
    assert "does not list" in run_tests(text, env=LISTED, status=status)


USES = """
@pytest.fixture
def browser(): pass
@pytest.fixture
def page(browser): pass
def helper(): subprocess.run(["rustc"], check=True)
@pytest.fixture
def program(): subprocess.run(["rustc"], check=True)
def test_fixture(page): pass
def test_named_by_fixture(program): pass
def test_named(): subprocess.run(["rustc"], check=True)
@pytest.mark.heavy
def test_marked(): helper()
def test_hidden(): helper()
def test_plain(): pass
"""


@pytest.fixture
def installed(tally):
    """An environment in which the heavy program works."""
    (tally.directory / HEAVY_PROGRAM).symlink_to(shutil.which("true"))
    return {"PATH": f"{tally.directory}:{os.environ['PATH']}"}


def test_a_core_test_cannot_use_a_heavy_program(run_tests, installed):
    assert "4 passed, 2 deselected" in run_tests(USES, "-m", "heavy", env=installed)
    output = run_tests(USES, "-m", "not heavy", env=installed, status=1)
    assert "1 failed, 1 passed" in output and "make test does not install rustc" in output


def test_ci_runs_each_test_once():
    targets = re.search(r"make --keep-going (.*)", (ROOT / ".ci/run").read_text())[1].split()
    assert {*re.findall(r"^    make (test\S*)", (ROOT / "README.md").read_text(), re.M)} == {
        "test", "test-all"} <= {*targets}
    commands = run("make", "--dry-run", *targets, cwd=ROOT, env={"PATH": os.environ["PATH"]})
    assert re.findall(r"-m pytest .* -m (.*\S)", commands) == ["'not heavy'", "heavy"]
    assert re.findall(r"meson test .* --(\S*suite \w+)", commands) == [
        "no-suite heavy", "suite heavy"]


@pytest.mark.parametrize("verdict, status", [("[       OK ]", 0), ("[  SKIPPED ]", 1)])
def test_ci_allows_listed_skips_and_none_in_a_unit_test(tally, verdict, status):
    shutil.copytree(ROOT / ".ci", tally.directory / ".ci")
    make = tally.directory / "make"
    make.write_text(f"""#!/bin/sh -e
        cat "$TALLY_ALLOWED_SKIPS"
        mkdir -p build-sanitize/meson-logs
        echo '{verdict} a_test' >build-sanitize/meson-logs/testlog.txt""")
    make.chmod(0o755)
    process = tally.spawn(".ci/run", env={"PATH": f"{tally.directory}:{os.environ['PATH']}",
                                          "TALLY_ALLOWED_SKIPS": "", "BUILD": ""})
    assert "needs two CPUs" in tally.finish(process, status).stdout


def test_known_answers_catch_an_error_of_15_percent(user_tally, build):
    user_tally("record", "--", build("named.c"), 1000)
    measured = user_tally.folded().through("spin").total()
    matches = [measured * factor == about(1000) for factor in (0.85, 1, 1.15)]
    assert matches == [False, True, False]
