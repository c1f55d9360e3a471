"""tally stat, against known counts and perf."""
import csv
import json
import re

import pytest

from harness import MS, TOLERANCE, needs_perf_events, needs_root
from test_events import GETPPID, PAGES, needs_counters

pytestmark = needs_perf_events


@pytest.fixture
def program(build):
    return build("waits.c", "-w")


def stat(runner, *arguments, **options):
    """Each line of its JSON."""
    output = runner("stat", "--format", "json", "-o", "-", *arguments, **options).stdout
    return [json.loads(line) for line in output.splitlines()]


def values(result, event, key=None):
    rows = [row for row in result["rows"] if row["event"].removesuffix(":u") == event]
    return {row[key]: row["value"] for row in rows} if key else sum(row["value"] for row in rows)


def test_default_events(any_tally, program):
    result, = stat(any_tally, "--", program, "events")
    assert values(result, "page-faults") == pytest.approx(3 * PAGES + 100, abs=100)
    assert 31 <= values(result, "context-switches") < 500
    assert 100 * MS < values(result, "task-clock") < result["elapsed_ns"] - 50 * MS


def test_same_as_perf(tally, program):
    theirs = tally.finish(tally.spawn("perf", "stat", "-x,", "-e", "page-faults:u", program,
                                      "events")).stderr
    ours, = stat(tally, "-e", "page-faults:u", program, "events")
    assert values(ours, "page-faults") == pytest.approx(int(theirs.split(",")[0]), abs=20)


def test_text_goes_to_stderr_and_the_status_passes(tally):
    result = tally("stat", "--", "sh", "-c", "echo out; exit 3", status=3)
    assert result.stdout == "out\n" and re.search(r"\d  page-faults.* a second", result.stderr)
    assert not list(tally.directory.iterdir())


def test_by_thread(any_tally, program):
    result, = stat(any_tally, "--by", "thread", "--", "sh", "-c", f"{program} events; true")
    faults = sorted(values(result, "page-faults", "tid").values())
    assert faults[-2:] == pytest.approx([PAGES, 2 * PAGES], rel=TOLERANCE)
    assert values(result, "context-switches", "name")["worker"] >= 30


def test_by_cpu(any_tally, program):
    result, = stat(any_tally, "--by", "cpu", "--", "taskset", "-c", "0", program, "events")
    faults = values(result, "page-faults", "cpu")
    assert faults.pop(0) >= 3 * PAGES and sum(faults.values()) < 200


def test_intervals_add_up(tally, program):
    intervals = stat(tally, "-I", "40ms", "--by", "thread", "--", program, "events")
    assert len(intervals) >= 3
    assert sum(result["elapsed_ns"] for result in intervals) == intervals[-1]["time_ns"]
    faults = [values(result, "page-faults", "name").get("worker", 0) for result in intervals]
    assert sum(faults) == pytest.approx(2 * PAGES, abs=20) and min(faults) == 0


@needs_root
def test_repeats_have_a_spread(tally, program, tracefs):
    result, = stat(tally, "-r", "3", "-e", f"{GETPPID},task-clock", "--", program, "events",
                   under=tracefs)
    calls, clock = result["rows"]
    assert (result["runs"], calls["value"], calls["stddev"]) == (3, 40, 0) and clock["stddev"] > 0


def test_a_failure_ends_the_repeats(tally):
    result = tally("stat", "-r", "5", "sh", "-c", "echo ran; exit 4", status=4)
    assert result.stdout == "ran\n" and "not run again" in result.stderr


def test_attaching_with_csv(tally):
    spinner = tally.spawn("sh", "-c", "printf '=a,b' >/proc/$$/comm; echo; while :; do :; done")
    spinner.stdout.readline()
    tally("stat", "-p", spinner.pid, "--duration", "200ms", "--by", "thread", "-e", "task-clock",
          "--format", "csv", "-o", "counts.csv")
    row, = csv.DictReader((tally.directory / "counts.csv").read_text().splitlines())
    assert (row["name"], int(row["tid"]), row["unit"]) == ("'=a,b", spinner.pid, "ns")
    assert 0 < int(row["value"]) < 1.1 * int(row["time_ns"])


@pytest.mark.parametrize("arguments, status, expected", [
    ("", 125, "no command"), ("-r 2 -I 1s true", 125, "--repeat"), ("-I 1ms true", 125, "10ms"),
    ("-e cs@10 true", 125, "for sampling"), ("-o no/folder true", 125, "cannot write"),
    ("./missing", 127, "not found")])
def test_refusals(tally, arguments, status, expected):
    assert expected in tally.error("stat", *arguments.split(), status=status)


@needs_counters
def test_more_events_than_counters(tally, program):
    events = ",".join(f"instructions:{'u' * n}" for n in range(1, 16))
    result, = stat(tally, "-e", events, "--", program, "crowded")
    counts = [row["value"] for row in result["rows"]]
    assert min(row["coverage"] for row in result["rows"]) < 1 and max(counts) < 1.3 * min(counts)
