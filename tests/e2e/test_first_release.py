"""What release 0.1.0 wrote: a profile of each engine, and a daemon's folder.

answers.txt holds what that release printed for them, so it must never be made anew.
"""
import re
import shutil

import pytest

from harness import ROOT, needs_root

STORED = ROOT / "tests/data/release-0.1.0"
ANSWERS = dict(re.findall(r"\$ tally (.*)\n([^$]*)", (STORED / "answers.txt").read_text()))


@pytest.fixture(autouse=True)
def copies(tally):
    # The new times keep a daemon from deleting the files for their age.
    shutil.copytree(STORED, tally.directory, dirs_exist_ok=True, copy_function=shutil.copyfile)


@pytest.mark.parametrize("source", ["record.tally", "heap.tally", "count.tally", "daemon"])
def test_reads_as_it_did(tally, source):
    expected = {command: text for command, text in ANSWERS.items() if command.endswith(source)}
    assert expected
    assert {command: tally(*command.split()).stdout for command in expected} == expected


@needs_root
def test_daemon_takes_over_the_folder(tally, own_program):
    old_files = {path.name for path in (STORED / "daemon").glob("*.tally")}
    daemon = tally.start("daemon", "daemon", "--stopped", "--image", own_program("split.c"))
    while f"process {daemon.pid}, in" not in (line := daemon.stderr.readline()):
        assert line
    tally("ctl", "daemon", "save", "earlier")
    tally("ctl", "daemon", "shutdown")
    tally.finish(daemon)
    saved = tally.directory / "daemon/saved/earlier"
    assert {path.name for path in saved.glob("*.tally")} == old_files
    assert (tally("export", "--format", "folded", saved).stdout
            == ANSWERS["export --format folded daemon"])
