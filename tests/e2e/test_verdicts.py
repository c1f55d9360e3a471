"""Which gaps overturn a verdict, on profiles whose every sample and gap is known."""
import json

import pytest
from harness import MS, PARANOID
from profile_file import CPU, EXACT, GAPS, LEVEL, NOTES, RUNS, SECOND, SUM, Profile

PASS, FAIL, ERROR, INCONCLUSIVE = range(4)
KINDS = """other unrecorded_process partly_recorded outlived_recording command_failed command_killed
    file_cut duration lost_samples unsampled downtime no_leak_search unseen_memory
    filtered live""".split()
UNBOUNDED = [kind for kind in KINDS if kind not in ("no_leak_search", "unseen_memory")]
HEAP = (("alloc-bytes", "bytes", SUM, 0), ("live-bytes", "bytes", LEVEL, 0),
        ("leaked-bytes", "bytes", SUM, 0), ("fd-open", "count", LEVEL, 0))


def lacking(profile, kind, subject="", size=0, process=0, start=0):
    profile.add(GAPS, 1, process, KINDS.index(kind), subject, "", start, 0, size)
    return profile


def counted(cost, **options):
    return Profile(EXACT, **options).sample("main", cost)


def timed(milliseconds, kernel=0, **options):
    """`kernel` more milliseconds were in the kernel, as an ordinary user's recorder notes."""
    profile = Profile(**options).spin("main;work", milliseconds)
    (run,) = profile.tables[RUNS]
    profile.tables[RUNS] = {(*run[:7], kernel * MS, *run[8:]): 1}
    return profile


def heap(allocated=100, live=0, leaked=0):
    return Profile(HEAP).sample("main", allocated, live, leaked, 0)


@pytest.fixture
def judge(tally, tmp_path):
    def judge(old, new, *arguments, status):
        return tally("diff", "--fail-over", "2%", "--jitter", "0", *arguments,
                     old.write(tmp_path / "old"), new.write(tmp_path / "new"), status=status).stdout
    return judge


@pytest.mark.parametrize("kind", UNBOUNDED)
def test_a_gap_blocks_only_the_verdict_that_it_could_overturn(judge, kind):
    assert "Inconclusive: on the new side " in \
        judge(counted(100), lacking(counted(50), kind), status=INCONCLUSIVE)
    assert "Inconclusive: on the old side " in \
        judge(lacking(counted(100), kind), counted(200), status=INCONCLUSIVE)
    judge(counted(100), lacking(counted(200), kind), status=FAIL)
    judge(lacking(counted(100), kind), counted(100),
          status=INCONCLUSIVE if kind.startswith("command") else PASS)


@pytest.mark.parametrize("kind", UNBOUNDED)
def test_only_a_chosen_gap_may_be_on_both_sides(judge, kind):
    judge(lacking(counted(100), kind), lacking(counted(100), kind),
          status=PASS if kind in ("duration", "filtered") else INCONCLUSIVE)


def test_ignored_gaps_still_show(judge):
    sides = lacking(counted(100), "command_failed", size=3), \
        lacking(counted(50), "unrecorded_process", "gzip")
    report = json.loads(judge(*sides, "--ignore-warnings", "--format", "json", status=PASS))
    assert [(gap["side"], gap["kind"]) for gap in report["gaps"]] == \
        [("old", "command_failed"), ("new", "unrecorded_process")]
    for gap in report["gaps"]:
        side = gap.pop("side")
        assert report[side]["gaps"] == [gap]
        for form in "text", "markdown":
            assert f"{side.title()}: {gap['text']}" in \
                judge(*sides, "--ignore-warnings", "--format", form, status=PASS)


def test_whole_runs_have_no_gaps(judge):
    report = json.loads(judge(counted(1), counted(1), "--format", "json", status=PASS))
    assert report["gaps"] == report["old"]["gaps"] == report["new"]["gaps"] == []


def test_a_gap_outside_the_filters_does_not_block(judge):
    new = counted(100)
    new.thread(200, process="helper")
    lacking(new, "partly_recorded", "helper", process=new.process(200, "helper"))
    judge(counted(100), new, "--process", "app", status=PASS)
    later = lacking(counted(100), "duration", start=2 * SECOND)
    judge(counted(100), later, "--until", "1s", status=PASS)


@pytest.mark.parametrize("kind, blocked", [
    ("no_leak_search", "leaked-bytes"), ("unseen_memory", "alloc-bytes live-bytes leaked-bytes")])
@pytest.mark.parametrize("metric", [metric[0] for metric in HEAP])
def test_a_gap_bears_only_on_its_metrics(judge, kind, blocked, metric):
    judge(heap(), lacking(heap(), kind), "-m", metric,
          status=INCONCLUSIVE if metric in blocked.split() else PASS)


def test_a_level_that_was_cut_short_is_no_baseline(judge):
    judge(lacking(heap(live=100), "file_cut"), heap(live=50), "-m", "live-bytes",
          status=INCONCLUSIVE)


@pytest.mark.parametrize("metric", ["cpu", "samples"])
@pytest.mark.parametrize("missing", [
    lambda cost, size: timed(cost, lost=size),
    lambda cost, size: timed(cost, kernel=size),
    lambda cost, size: lacking(timed(cost), "unsampled", "cpu", size * MS),
    lambda cost, size: lacking(timed(cost, kernel=size), "unsampled", "cpu", size * MS),
], ids=["lost", "kernel", "unsampled", "much kernel"])
def test_a_known_size_blocks_only_if_it_could_change_the_verdict(judge, metric, missing):
    for old, new, status in [
            (timed(10_000), missing(10_000, 200), PASS),
            (timed(10_000), missing(10_000, 201), INCONCLUSIVE),
            (missing(10_000, 5000), missing(10_000, 5000), PASS),
            (missing(10_000, 5000), missing(10_000, 6000), INCONCLUSIVE),
            (missing(10_000, 5000), timed(20_000), FAIL),
            (missing(10_000, 10_000), timed(20_000), INCONCLUSIVE)]:
        judge(old, new, "-m", metric, status=status)


def test_a_filter_cannot_divide_what_is_missing(judge):
    focus = "--focus", "work"
    judge(timed(1000, lost=100), timed(1000, lost=100), *focus, status=INCONCLUSIVE)
    judge(timed(1000, kernel=100), timed(1000, kernel=110), *focus, status=PASS)
    judge(timed(1000, kernel=100), timed(1000, kernel=130), *focus, status=INCONCLUSIVE)


@pytest.mark.parametrize("metric, status", [("cpu", PASS), ("faults", INCONCLUSIVE)])
def test_an_unsampled_event_leaves_the_others_alone(judge, metric, status):
    def both():
        return Profile((*CPU, ("faults", "count", SUM, 1))).sample("main", MS, 1, 100)
    judge(both(), lacking(both(), "unsampled", "faults"), "-m", metric, status=status)


def test_dropped_allocations_may_be_of_any_size(judge):
    judge(heap(10**9), Profile(HEAP, lost=1).sample("main", 1, 0, 0, 0), status=INCONCLUSIVE)


@pytest.mark.parametrize("metrics, metric", [
    (EXACT, "instructions"), (CPU, "cpu"), (CPU, "samples"), *((HEAP, row[0]) for row in HEAP)])
def test_nothing_on_both_sides_does_not_pass(judge, metrics, metric):
    empty = Profile(metrics)
    assert "neither side" in judge(empty, empty, "-m", metric, status=INCONCLUSIVE)
    judge(empty, empty, "-m", metric, "--ignore-warnings", status=PASS)


@pytest.mark.parametrize("metric", ["live-bytes", "leaked-bytes"])
def test_a_zero_from_a_real_run_is_a_result(judge, metric):
    judge(heap(), heap(), "-m", metric, status=PASS)
    judge(heap(), heap(), "-m", metric, "--focus", "main", status=PASS)
    judge(heap(), heap(), "-m", metric, "--focus", "typo", status=ERROR)
    judge(heap(100, 10, 10), heap(), "-m", metric, status=PASS)
    judge(heap(100, 10, 10), Profile(HEAP), "-m", metric, status=ERROR)


@pytest.mark.parametrize("recorder, status", [("tally 0.1.0", INCONCLUSIVE), ("other 1.0", PASS)])
def test_a_warning_from_before_gaps_blocks(judge, recorder, status):
    new = counted(50, recorder=recorder)
    new.add(NOTES, 1, "Some threads were not counted.")
    assert "Some threads were not counted." in judge(counted(100), new, status=status)


@pytest.mark.skipif(PARANOID != 2, reason="needs perf_event_paranoid = 2")
def test_a_remark_of_a_recorder_with_gaps_does_not_block(user_tally, build):
    user_tally("record", "-e", "page-faults@1", "-o", "run", "--", build("hog.c"), 10)
    text = user_tally("diff", "--fail-over", "2%", "run", "run", status=PASS).stdout
    assert "Only the page-faults in user space were sampled" in text


@pytest.mark.parametrize("recorder", ["count", "heap", "record"])
def test_a_build_that_crashes_does_not_pass(any_tally, build, recorder):
    hog = build("hog.c")
    any_tally(recorder, "-o", "old", "--", hog, 100)
    any_tally(recorder, "-o", "new", "--", hog, 900, "abort", status=134)
    text = any_tally("diff", "--fail-over", "2%", "old", "new", status=INCONCLUSIVE).stdout
    assert text.splitlines()[-1].startswith("Inconclusive: on the new side the command was killed")
