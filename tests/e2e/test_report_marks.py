"""Marks, time series, and metrics that are not sums: levels, peaks and maxima."""
import json

import pytest

from profile_file import HEAP, SECOND, Profile


def heap():
    """Each sample is allocated bytes, the change in live bytes, peak bytes, largest request."""
    profile = Profile(HEAP)
    profile.sample("main;load", 900, 900, 0, 600, time=1 * SECOND)
    profile.mark("loaded", 1 * SECOND)
    profile.sample("main;load", 0, -800, 0, 0, time=1 * SECOND + 1)
    profile.sample("main;cache", 850, 800, 0, 70, time=2 * SECOND)
    profile.mark("warm", 2 * SECOND)
    profile.sample("main;cache", 50, 50, 0, 50, time=3 * SECOND)
    profile.sample("main;load", 0, -100, 900, 0, time=3 * SECOND)
    return profile


def selves(tally, arguments):
    report = tally.json(*arguments.split())
    assert "largest" in arguments or report["total"] == sum(row["self"] for row in report["rows"])
    return {row["name"]: row["self"] for row in report["rows"] if row["self"]}


@pytest.mark.parametrize("arguments, expected", [
    ("-m live-bytes", {"cache": 850}),
    ("-m live-bytes --at loaded", {"load": 900}),
    ("-m live-bytes --at 2", {"load": 100, "cache": 800}),
    ("-m live-bytes --until warm", {"load": 100, "cache": 800}),
    ("-m live-bytes --at 2s", {"load": 100, "cache": 800}),
    ("-m live-bytes --until 2s", {"load": 100}),
    ("-m live-bytes --since loaded --until warm", {"load": -800, "cache": 800}),
    ("-m live-bytes --since 1 --at 2", {"load": -800, "cache": 800}),
    ("-m live-bytes --since warm", {"load": -100, "cache": 50}),
    ("-m live-bytes --since warm --until warm", {}),
    ("-m alloc-bytes --at warm", {"load": 900, "cache": 850}),
    ("-m alloc-bytes --since loaded", {"cache": 900}),
    ("-m peak-bytes --at loaded", {"load": 900}),
    ("-m largest", {"load": 600, "cache": 70}),
    ("-m largest --since warm", {"cache": 50}),
])
def test_figures(tally, arguments, expected):
    heap().write(tally.profile)
    assert selves(tally, arguments) == expected


def test_maximum_is_not_added_up(tally):
    heap().write(tally.profile)
    assert tally.json("-m", "largest")["total"] == 600
    assert tally.rows("-m", "largest")["main"]["total"] == 600
    assert "%" not in tally("report", "-m", "largest").stdout


def test_growth_is_signed_and_ordered_by_size(tally):
    heap().write(tally.profile)
    lines = tally("report", "-m", "live-bytes", "--since", "warm").stdout.splitlines()
    assert "-50 B live-bytes from mark warm to the end" in lines[0]
    assert [line.split() for line in lines[3:5]] == \
        ["-100 B -100 B load app".split(), "+50 B +50 B cache app".split()]


@pytest.mark.parametrize("view", ["--tree", "--tree -n 3", "--tree --cumulative 90%",
                                  "--min-share 10%", "--callers main --min-share 10%"])
def test_changes_that_cancel_are_still_shown(tally, view):
    heap().write(tally.profile)
    text = tally("report", *f"-m live-bytes --since loaded --at warm {view}".split()).stdout
    assert "-800 B" in text and "+800 B" in text and "Nothing" not in text


def test_export_and_diff_take_marks(tally, tmp_path):
    heap().write(tally.profile)
    assert tally.folded("-m", "live-bytes", "--at", "loaded") == {("main", "load"): 900}
    later = Profile(HEAP).sample("main;load", 0, 1800, 0, 0, time=5 * SECOND)
    later.mark("loaded", 5 * SECOND)
    later.write(tmp_path / "later")
    diff = tally("diff", "-m", "live-bytes", "--at", "loaded", tally.profile, "later").stdout
    assert "900 B → 1.8 KiB" in diff


@pytest.mark.parametrize("arguments, words", [
    ("--at cold", "the marks are 1 loaded, 2 warm, 3 again, 4 again"),
    ("--at 5", "the marks are"), ("--at again", "number of one: 3, 4"),
    ("--since warm --until loaded", "warm comes after loaded"),
    ("--at warm --until warm", "both"), ("--at warm profile.tally other.tally", "merged"),
])
def test_bad_marks_are_explained(tally, arguments, words):
    profile = heap()
    profile.mark("again", 4 * SECOND)
    profile.mark("again", 5 * SECOND)
    profile.write(tally.profile)
    Profile(HEAP, run_id="other").write(tally.directory / "other.tally")
    assert words in tally.error("report", *arguments.split())


@pytest.fixture
def family(tally):
    profile = heap()
    child = profile.thread(200)
    profile.sample("main;child", 500, 500, 500, 500, time=4 * SECOND, thread=child)
    profile.mark("warm", 4 * SECOND, pid=200)
    for time, value in enumerate([10, 4096, 30]):
        profile.point("rss", time * SECOND, value)
    profile.point("rss", SECOND, 77, pid=200)
    profile.write(tally.profile)


def test_a_filter_chooses_among_marks_of_one_name(tally, family):
    assert selves(tally, "-m live-bytes --at warm --pid 200") == {"child": 500}


def test_peaks_of_processes_are_not_one_peak(tally, family):
    text = tally("report", "-m", "peak-bytes").stdout
    assert "sum of 2 separate peaks" in text.splitlines()[0] and "never have been reached" in text
    assert tally.json("-m", "peak-bytes")["separate_peaks"] == 2
    assert "sum of 2 separate peaks" in tally("info").stdout
    assert "separate" not in tally("report", "-m", "peak-bytes", "--pid", 200).stdout


def test_info_lists_marks_and_series(tally, family):
    info = json.loads(tally("info", "--format", "json").stdout)
    assert info["marks"][2] == {"number": 3, "name": "warm", "time_ns": 4 * 10**9, "pid": 200}
    assert info["series"][0] == {
        "name": "rss", "unit": "bytes", "pid": 100, "process": "app", "points": 3,
        "minimum": 10, "maximum": 4096, "maximum_time_ns": 10**9, "first": 10, "growth": 20,
        "last": 30}
    lines = [" ".join(line.split()) for line in tally("info").stdout.splitlines()]
    assert {"1 loaded 1.00 s 100", "rss 100 3 4.0 KiB 1.00 s 10 B 30 B +20 B app",
            "rss 200 1 77 B 1.00 s 77 B 77 B 0 app"} <= set(lines)
