"""The spans and marks of tally.h reach the profile, under every capture and for any user."""
import re
import signal

import pytest

import attaching
from harness import MS, needs_perf_events, needs_root, run
from processors import TRIPLET
from spanning import counts, info, marks, missing, span_report, spans

BRIEF = {"outer": 1, "inner": 100, "threaded": 100, "abandoned": 2, "forked": 7, "endless": 1}
LINKINGS = {"dynamic": ("gcc",), "static": ("gcc", "-static"), "musl": ("musl-gcc", "-static"),
            "c++": ("g++", "-flto", "-Wl,--gc-sections"), "lld": ("clang", "-fuse-ld=lld")}


@pytest.fixture(params=[pytest.param("bpf", marks=needs_root),
                        pytest.param("perf", marks=needs_perf_events), "timer"])
def how(request):
    return ("record", "--capture", request.param)


@pytest.fixture
def runner(request, how):
    """Root for the bpf capture, and else an ordinary user."""
    return request.getfixturevalue("tally" if "bpf" in how else "user_tally")


@pytest.fixture
def users(build):
    def users(linking="dynamic"):
        compiler, *flags = LINKINGS[linking]
        if compiler == "musl-gcc":
            flags += ["-idirafter/usr/include", f"-idirafter/usr/include/{TRIPLET}"]
        return build("span_users.c", "-pthread", *flags, compiler=compiler)
    return users


def unforeseen(*command):
    """A command line in which the recorder cannot see the program."""
    return {"arguments": ("--", "sh", "-c", "$HIDDEN"),
            "env": {"HIDDEN": " ".join(map(str, command))}}


def expect_brief(runner):
    assert counts(runner) == BRIEF
    assert {name for name, row in spans(runner).items() if row["unfinished"]} == {
        "abandoned", "endless"}
    assert marks(runner) == ["first", "last"] and not missing(runner)


@pytest.mark.parametrize("linking", ["dynamic", "static"])
def test_first_and_last_moments(runner, how, users, linking):
    runner(*how, "--", users(linking), "brief")
    expect_brief(runner)


@pytest.mark.slow
@pytest.mark.parametrize("linking", ["musl", "c++", "lld"])
def test_other_toolchains(tally, users, linking):
    tally("record", "--", users(linking), "brief")
    expect_brief(tally)


def test_killed_descendant_loses_nothing(runner, how, users):
    runner(*how, "--", "sh", "-c", f"{users()} killed; true")
    expect_brief(runner)


def test_durations_and_marks_agree_with_the_program(runner, how, users):
    inside, outside = map(int, runner(*how, "--", users(), "timed").stdout.split())
    assert inside * 0.999 < spans(runner)["early"]["max_ns"] < outside * 1.001
    assert {"early", "late"} & runner.folded("--until", "middle").names() == {"early"}
    assert {"early", "late"} & runner.folded("--since", "middle").names() == {"late"}


@pytest.mark.slow(unless=r"dynamic")
@pytest.mark.parametrize("linking", ["dynamic", "static"])
def test_attached_twice(runner, how, users, linking):
    process = attaching.start(runner, users(linking), "serve")
    for amount in 300, 20:
        attaching.let_work(process, 5)
        with attaching.attached(runner, process.pid, command=how):
            attaching.let_work(process, amount)
        assert counts(runner) == {"served": amount}
        assert marks(runner) == ["request"] and not missing(runner)
    runner.finish(process)


def test_unforeseen_program_keeps_its_first_calls(runner, how, users):
    hidden = unforeseen(users(), "timed")
    runner(*how, *hidden["arguments"], env=hidden["env"])
    assert counts(runner) == {"early": 1} and marks(runner) == ["middle"]


@needs_perf_events
def test_what_an_unforeseen_program_loses_is_a_gap(tally, users):
    hidden = unforeseen(users(), "killed")
    tally("record", *hidden["arguments"], env=hidden["env"], status=None)
    # Its fork is named too, unless the recorder happened to read that in time.
    assert re.search(r"span_users( \(2 processes\))? is not fully recorded", missing(tally))


def test_spans_cross_libraries(tally, build):
    library = build("span_library.c", "-DLIBRARY", "-shared", "-fPIC", name="libspans.so")
    tally("record", "--", build("span_library.c", library))
    assert counts(tally) == {"across": 1, "library": 1} and not spans(tally)["across"]["unfinished"]
    tally("record", "--", build("span_library.c", "-DLOADER"), library)
    assert counts(tally) == {"library": 3} and not missing(tally)


def test_nothing_is_written_into_a_library(user_tally, build):
    """It could be unloaded, and its memory be in other use, by the time that a write lands."""
    library = build("span_library.c", "-DLIBRARY", "-shared", "-fPIC", name="libspans.so")
    process = attaching.start(user_tally, build("span_host.c"), library)
    for amount in 1500, 7:
        with attaching.attached(user_tally, process.pid, command=["record"]):
            attaching.let_work(process, amount)
        assert counts(user_tally) == {"library": amount} and not missing(user_tally)
    user_tally.finish(process)


@needs_root
def test_threads_in_a_pid_namespace(tally, users):
    tally("record", "--", "unshare", "-pf", users(), "timed")
    assert "[unknown]" not in [process["name"] for process in info(tally)["processes"]]
    assert "early" in tally.folded("--span", "early").names()


def test_depth(tally, users):
    tally("record", "--", users(), "deep", 500)
    assert counts(tally) == {"level": 500} and not missing(tally)
    tally("record", "--", users(), "deep", 1500)
    assert counts(tally) == {"level": 1024} and "too many were open" in missing(tally)


def test_spans_in_signal_handlers(tally, users):
    handled, looped = map(int, tally("record", "--", users(), "interrupted").stdout.split())
    assert counts(tally) == {"handler": pytest.approx(handled, abs=1),
                             "loop": pytest.approx(looped, rel=0.03)}


def test_flood_is_sampled_and_keeps_the_rare_calls(tally, users):
    tally("record", "--", users(), "flood")
    quick = spans(tally)["quick"]
    assert span_report(tally)["sampled"] and quick["recorded"] < 300_000
    assert quick["count"] == pytest.approx(3_000_000, rel=0.02) and counts(tally)["rare"] == 30
    assert sum(bucket["count"] for bucket in quick["histogram"] if bucket["to_ns"] > 3 * MS) >= 30
    assert all(call["weight"] == 1 for call in quick["slowest"])


@needs_perf_events
def test_no_system_call_under_a_filter(tally, users):
    tally("record", "--", users(), "confined")
    assert counts(tally) == {"confined": 5} and marks(tally) == ["confined"]
    tally("record", "--", users(), "without-open", users("static"))
    assert counts(tally) == {"level": 3} or missing(tally)


@pytest.mark.parametrize("mode", ["brief", "flood", "confined"])
def test_program_runs_without_tally(users, mode):
    assert run(users(), mode) == ""


@pytest.mark.slow
def test_flood_in_an_attached_program(tally, users):
    process = attaching.start(tally, users(), "serve")
    with attaching.attached(tally, process.pid, command=["record"]):
        attaching.let_work(process, 3_000_000)
    assert counts(tally) == {"served": pytest.approx(3_000_000, rel=0.05)}


@pytest.mark.slow(unless=r"timer")
def test_program_outlives_a_killed_recorder(runner, how, users):
    process = attaching.start(runner, users(), "serve")
    recorder = attaching.begin(runner, process.pid, command=how)
    recorder.kill()
    runner.finish(recorder, -signal.SIGKILL)
    attaching.let_work(process, 100_000)
    with attaching.attached(runner, process.pid, command=how):
        attaching.let_work(process, 9)
    assert counts(runner) == {"served": 9} and not missing(runner)
    runner.finish(process)
