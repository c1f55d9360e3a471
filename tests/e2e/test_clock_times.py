"""--since and --until take the times of a program's own log."""
import json
import time
from datetime import datetime

import pytest

from harness import needs_perf_events, needs_root
from profile_file import SECOND, Profile

START = 1767000000  # 2025-12-29 09:20:00 UTC
MARGIN = 0.0001  # in seconds, for the rounding of times
IN_UTC = {"env": {"TZ": "UTC"}}


@pytest.mark.parametrize("capture", [pytest.param("bpf", marks=needs_root),
                                     pytest.param("perf", marks=needs_perf_events), "timer"])
def test_window_from_the_programs_clock_holds_only_its_work(tally, build, capture):
    program = build("logged_turns.c")
    called = time.time()
    log = tally("record", "--capture", capture, "-F", "9999", "--", program).stdout
    times = list(map(float, log.split()))
    for index, (since, until) in enumerate(zip(times, times[1:])):
        stacks = tally.folded("--since", f"@{since + MARGIN}", "--until", f"@{until - MARGIN}")
        own, other = ("second", "first") if index % 2 else ("first", "second")
        assert not stacks.through(other)
        # A timer's sample comes only at a tick that finds the thread running.
        assert stacks.through(own) or capture == "timer"
    start = json.loads(tally("info", "--format", "json").stdout)["runs"][0]["start"]
    assert called < datetime.fromisoformat(start).timestamp() < times[0]


@pytest.fixture
def stored(tally):
    profile = Profile(start_ns=START * 10 ** 9 + 250_000_000)
    for second, name in enumerate(["one", "two", "three"]):
        profile.sample(name, 1, 1, time=second * SECOND)
    profile.write(tally.profile)
    return profile


@pytest.mark.parametrize("since, until", [
    (f"@{START + 1}.25", f"@{START + 1}.251"), (f"{START + 1}", f"{START + 2}.25"),
    ("09:20:01", "09:20:01.3"), ("2025-12-29 09:20:01", "2025-12-29T10:20:02+01:00"),
    ("0.5s", "09:20:02")])
def test_forms(tally, stored, since, until):
    report = tally("report", "--format", "json", "--since", since, "--until", until, **IN_UTC)
    assert [row["name"] for row in json.loads(report.stdout)["rows"]] == ["two"]


def test_info_gives_the_start_exactly(tally, stored):
    assert "2025-12-29T09:20:00.250000Z" in tally("info").stdout


def test_runs_whose_start_does_not_tell(tally, stored):
    (tally.directory / "stacks.txt").write_text("main 1\n")
    assert "when it began" in tally.error("report", "--since", f"@{START}", "stacks.txt")
    Profile(start_ns=START * 10 ** 9).write(tally.directory / "other.tally")
    assert "merged" in tally.error("report", "--since", f"@{START}", tally.profile, "other.tally")
