"""tally diff, on profiles whose every sample is known and on real recordings."""
import json

import pytest

from harness import MS, TOLERANCE, needs_perf_events
from profile_file import EXACT, HEAP, Profile

PASS, FAIL, INCONCLUSIVE = 0, 1, 3


def exact(stacks, **options):
    profile = Profile(EXACT, **options)
    for frames, value in stacks.items():
        profile.sample(frames, value)
    return profile


def timed(stacks, build="1", **options):
    profile = Profile(build_ids={"app": build}, **options)
    for frames, milliseconds in stacks.items():
        profile.spin(frames, milliseconds)
    return profile


@pytest.fixture
def diff(tally, tmp_path):
    def diff(old, new, *arguments, **options):
        return tally("diff", old.write(tmp_path / "old").name, new.write(tmp_path / "new").name,
                     *arguments, **options)
    return diff


def parse(result):
    report = json.loads(result.stdout)
    return report, {row["name"]: row for row in report["rows"]}


def pairs(diff, old, new, *arguments):
    report, _ = parse(diff(old, new, "--format", "json", *arguments))
    return sorted((row["name"], row["self"]["old"], row["self"]["new"]) for row in report["rows"])


OLD = {"main;parse": 600, "main;eval;add": 300, "main;log": 100}
NEW = {"main;parse": 660, "main;eval;add": 300, "main;eval;check": 240}


def test_text(diff):
    assert diff(exact(OLD), exact(NEW), "--fail-over", "2%", status=FAIL).stdout == """\
Old: app --go · 1,000 instructions · all stacks complete
New: app --go · 1,200 instructions · all stacks complete

Total: 1,000 → 1,200, +200 (+20.0%, 1.20x)

  old self  new self  change          change in total          function  image
         0       240    +240     new             +240     new  check     app
       100         0    -100    gone             -100    gone  log       app
       600       660     +60  +10.0%              +60  +10.0%  parse     app
         0         0       0                     +240   1.80x  eval      app
         0         0       0                     +200  +20.0%  main      app

Fail: the total grew by more than 2%.
"""


def test_json(diff):
    report, rows = parse(diff(exact(OLD), exact(NEW), "--format", "json", "--fail-over", "25%"))
    assert report["verdict"] == "pass"
    assert report["total"] == \
        {"old": 1000, "new": 1200, "change": 200, "ratio": 1.2, "noise": 0, "within_noise": False}
    assert {name: row["status"] for name, row in rows.items()} == {
        "check": "appeared", "log": "gone", "parse": "changed", "eval": "changed",
        "main": "changed", "add": "same"}
    assert (rows["eval"]["total"]["change"], rows["check"]["self"]["ratio"]) == (240, None)


def test_markdown_keeps_names_as_text(diff):
    text = diff(exact({"main": 1}), exact({"main": 1, "or`<b>": 5}), "--format", "markdown",
                "--rename", "^or=a|b").stdout
    assert text.startswith("**Total: 1 → 6, +5 (+500.0%, 6.00x)**")
    assert "| `a\\|b\\x60<b>` | `app` | 0 | 5 | +5 | new | +5 | new |" in text.splitlines()


@pytest.mark.parametrize("arguments, names", [
    ("-n 2", "check log"), ("--min-share 8%", "check log"),
    ("--sort total -n 3", "check eval main"),
    ("--sort name -n 3", "check log parse"), ("--focus eval", "check eval main add"),
])
def test_limits_and_filters(diff, arguments, names):
    _, rows = parse(diff(exact(OLD), exact(NEW), "--format", "json", *arguments.split()))
    assert list(rows) == names.split()


@pytest.mark.parametrize("new, status", [(500, PASS), (1000, PASS), (1020, PASS), (1021, FAIL)])
def test_exact_counts_have_no_noise(diff, new, status):
    diff(exact({"f": 1000}), exact({"f": new}), "--fail-over", "2%", status=status)


def test_twice_as_slow_with_the_same_shares(diff):
    result = diff(timed(OLD), timed({frames: 2 * cost for frames, cost in OLD.items()}),
                  "--fail-over", "2%", status=FAIL)
    assert "+1.00 s (+100.0%, 2.00x), beyond the noise" in result.stdout


@pytest.mark.parametrize("old, new, options, status", [
    ({"f": 100}, {"f": 130}, [], INCONCLUSIVE),
    ({"f": 10_000}, {"f": 13_000}, [], FAIL),
    ({"f": 10_000}, {"f": 10_800}, [], INCONCLUSIVE),
    ({"f": 10_000}, {"f": 10_800}, ["--jitter", "1%"], FAIL),
    ({"f": 10_000}, {"f": 10_100}, [], PASS),
])
def test_verdict_on_times(diff, old, new, options, status):
    diff(timed(old), timed(new, build="2"), "--fail-over", "2%", *options, status=status)


@pytest.mark.parametrize("by", ["function", "image"])
@pytest.mark.parametrize("new, status", [({"f": 6500, "g": 6500}, INCONCLUSIVE),
                                         ({"f": 5000, "g": 8000}, FAIL)])
def test_the_same_build_on_a_slower_machine(diff, new, status, by):
    diff(timed({"f": 5000, "g": 5000}), timed(new), "--fail-over", "2%", "--by", by, status=status)


def test_real_changes_come_before_noise(diff):
    _, rows = parse(diff(timed({"big": 10_000, "small": 10}), timed({"big": 10_200, "small": 90}),
                         "--format", "json", "--jitter", "0"))
    assert [(name, row["self"]["within_noise"]) for name, row in rows.items()] == \
        [("small", False), ("big", True)]
    assert rows["small"]["self"]["noise"] == 3 * 10 * MS


def test_noise_reaches_no_lower_than_nothing(diff):
    assert "within the noise of -4.0 ms to +9." in diff(timed({"f": 4}), timed({"f": 5})).stdout


def test_a_cut_profile_cannot_pass(tally, tmp_path):
    exact(OLD).write(tmp_path / "old")
    (tmp_path / "new").write_bytes((tmp_path / "old").read_bytes()[:-30])
    result = tally("diff", "--fail-over", "2%", "old", "new", status=INCONCLUSIVE)
    assert "incomplete" in result.stdout and "new is incomplete" in result.stderr


def test_renamed_binary_and_library(diff):
    old = exact({"main;init": 1, "main;libz.so.1!init": 2, "app+0x10": 4},
                build_ids={"app": "aa"})
    new = exact({"main;init": 10, "main;libz.so.2!init": 20, "app2+0x30": 40}, program="app2",
                build_ids={"app2": "bb"})
    assert pairs(diff, old, new) == \
        [("app2+0x*", 4, 40), ("init", 1, 10), ("init", 2, 20), ("main", 0, 0)]
    assert pairs(diff, old, new, "--by", "image") == [("app2", 5, 50), ("libz.so.2", 2, 20)]
    assert pairs(diff, old, new, "--by", "process") == [("app2", 7, 70)]
    assert pairs(diff, old, new, "--by", "thread") == [("app2", 7, 70)]


def test_rebuild_in_another_directory(diff):
    old = exact({"init@/ci/1/a.c:5": 1, "init@/ci/1/b.c:5": 2, "hash.constprop.0": 4})
    new = exact({"init@/ci/2/a.c:9": 10, "init@/ci/2/b.c:9": 20, "hash.isra.0": 40})
    assert pairs(diff, old, new) == [("hash.isra.0", 4, 40), ("init", 1, 10), ("init", 2, 20)]


def test_rename_pairs_a_function_that_changed_its_name(diff):
    arguments = exact({"before": 1}), exact({"after": 3}), "--rename", "before=after"
    assert pairs(diff, *arguments) == [("after", 1, 3)]
    assert diff(*arguments).stderr == ""


@pytest.mark.parametrize("old, new, arguments, words", [
    (exact(OLD), timed(NEW), [], "unlike metrics"),
    (timed(OLD), Profile(HEAP), ["-m", "cpu"], "new: the profile has no metric cpu"),
    (timed(OLD, frequency=99), timed(OLD, frequency=999), ["-m", "samples"], "frequency is 99"),
    (exact(OLD), exact(NEW), ["--focus", "typo", "--fail-over", "1%"], "nothing in either"),
    (exact(OLD), exact({}), ["--fail-over", "1%"], "new has no"),
    (exact(OLD), exact(NEW), ["--fail-over", "much"], "percentage"),
    (exact(OLD), exact(NEW), ["third"], "two profiles"),
])
def test_refused(diff, old, new, arguments, words):
    assert words in diff(old, new, *arguments, status=2).stderr


@needs_perf_events
@pytest.mark.parametrize("slower, function, ratio", [
    ("all", "main", 2), ("thread", "in_thread", 4), ("child", "in_child", 4)])
def test_recorded_regression(tally, build, slower, function, ratio):
    tally("record", "-F", 2999, "-o", "old", "--", build("workload.c", "-pthread"))
    renamed = build("workload.c", "-pthread", "-O1", name="workload-new")
    tally("record", "-F", 2999, "-o", "new", "--", renamed, slower)
    report, rows = parse(tally("diff", "old", "new", "--fail-over", "10%", "--format", "json",
                               status=FAIL))
    assert report["total"]["ratio"] == pytest.approx(2, rel=TOLERANCE)
    assert rows[function]["total"]["ratio"] == pytest.approx(ratio, rel=TOLERANCE)
    assert not rows[function]["total"]["within_noise"]


@needs_perf_events
def test_recorded_twice_is_no_regression(tally, build):
    for _ in range(2):
        tally("record", "-F", 2999, "--", build("workload.c", "-pthread"))
    result = tally("diff", "profile.tally.old", "profile.tally", "--fail-over", "1%", status=None)
    assert result.returncode in (PASS, INCONCLUSIVE)
