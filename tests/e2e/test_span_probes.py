"""record --span times the calls of programs that know nothing of Tally."""
import os
import shutil
import subprocess

import pytest

import attaching
from harness import MS, PROGRAMS, needs_root, run, wait_until
from spanning import counts, missing, spans

PAUSE = 20 * MS
ENDINGS = {"recursive": 3, "ends_nearby": 3, "ends_in_library": 3, "ends_by_pointer": 3,
           "loops_to_entry": 1, "throws": 10, "catches": 10, "jumps": 1, "quits": 1}


def spanned(*functions):
    return ("record", *(word for function in functions for word in ("--span", function)))


@pytest.fixture
def program(own_program):
    return own_program("probed_calls.cc")


def is_probed(process):
    print("?", file=process.stdin, flush=True)
    return {"probed\n": True, "free\n": False}[process.stdout.readline()]


@needs_root
@pytest.mark.slow(unless=r"inside")
@pytest.mark.parametrize("flags", [(), ("-DADDRESSES_TAKEN",), ("-DADDRESSES_TAKEN", "-static")],
                         ids=["at the calls", "inside", "static"])
def test_every_way_to_end(tally, own_program, flags):
    assert tally(*spanned(*ENDINGS), "--", own_program("probed_calls.cc", *flags),
                 "ways").stdout == "done\n"
    rows = spans(tally)
    assert counts(tally) == ENDINGS and not missing(tally)
    assert [name for name, row in rows.items() if row["unfinished"]] == ["quits"]
    for name in "ends_nearby", "ends_in_library", "ends_by_pointer":
        assert min(call["duration_ns"] for call in rows[name]["slowest"]) >= PAUSE
    nested = [call["duration_ns"] for call in rows["recursive"]["slowest"]]
    assert all(outer >= inner + PAUSE for outer, inner in zip(nested, nested[1:]))
    # The calls that were skipped ended there and then, before the long pause that precedes quits.
    for call in rows["throws"]["slowest"] + rows["jumps"]["slowest"]:
        assert call["start_ns"] + call["duration_ns"] + 10 * PAUSE <= \
            rows["quits"]["slowest"][0]["start_ns"]


@needs_root
def test_names_as_users_type_them(tally, program):
    tally(*spanned("Till::ring", "shop::Till::ring(double)", "weigh", "shop::weigh<char>"), "--",
          program, "ways")
    assert counts(tally) == {"shop::Till::ring": 2, "shop::Till::ring(double)": 1,
                             "shop::weigh": 2, "shop::weigh<char>": 1}


@needs_root
@pytest.mark.slow(unless=r"bpf")
@pytest.mark.parametrize("capture", ["bpf", "perf", "timer"])
def test_threads_forks_and_descendants(tally, program, capture):
    tally(*spanned("plain"), "--capture", capture, "--", "sh", "-c", f"{program} spread; true")
    assert counts(tally) == {"plain": 111} and not missing(tally)


@needs_root
@pytest.mark.slow
def test_function_of_a_shared_library(tally, program):
    tally(*spanned("usleep"), "--", program, "ways")
    assert counts(tally) == {"usleep": 13} and spans(tally)["usleep"]["median_ns"] >= PAUSE


@needs_root
@pytest.mark.slow
def test_new_process_in_a_shared_library_is_a_gap(tally):
    tally(*spanned("malloc"), "--", "sh", "-c", "ls; ls")
    assert "first milliseconds" in missing(tally)


@needs_root
@pytest.mark.slow
def test_program_that_turns_up_later(tally, program):
    recorder = tally.start(*spanned("plain"), "--", "sh", "-c", "$HIDDEN serve",
                           env={"HIDDEN": str(program)}, stdin=subprocess.PIPE)
    assert recorder.stdout.readline() == "ready\n"
    wait_until(lambda: is_probed(recorder), "the probes")
    tally("ctl", recorder.pid, "mark")  # which it answers once all probes are in
    attaching.let_work(recorder, 12)
    tally.finish(recorder)
    assert counts(tally) == {"plain": 12} and "first milliseconds" in missing(tally)


@needs_root
def test_attaching_leaves_other_processes_alone(tally, program):
    target = attaching.start(tally, program, "serve")
    earlier = attaching.start(tally, program, "serve")
    with attaching.attached(tally, target.pid, command=spanned("plain")):
        attaching.let_work(earlier, 1000)
        attaching.let_work(target, 30)
        assert is_probed(target) and not is_probed(earlier)
    assert counts(tally) == {"plain": 30} and not missing(tally) and not is_probed(target)


@needs_root
@pytest.mark.slow
def test_process_that_comes_later_is_set_free(tally, program):
    target = attaching.start(tally, program, "serve")
    with attaching.attached(tally, target.pid, command=spanned("plain")):
        attaching.let_work(target, 4)
        later = attaching.start(tally, program, "serve")
        attaching.let_work(later, 1000)
        wait_until(lambda: not is_probed(later), "the probes to be removed")
        attaching.let_work(target, 30)
    assert counts(tally) == {"plain": 34} and not missing(tally)


@needs_root
@pytest.mark.heavy
@pytest.mark.parametrize("options", [[], ["-ldflags=-s -w"]], ids=["whole", "stripped"])
def test_go(tally, public_directory, options):
    run("go", "build", *options, "-o", tally.directory / "goroutines",
        PROGRAMS / "probed_goroutines.go",
        env=os.environ | {"GOCACHE": str(public_directory / "go")})
    assert tally(*spanned("main.handle", "descend"), "--", "./goroutines").stdout == "1225 1225\n"
    assert counts(tally) == {"main.handle": 20, "main.descend": 1000} and not missing(tally)
    for row in spans(tally).values():
        assert not row["unfinished"] and row["median_ns"] >= 5 * MS


@needs_root
def test_functions_that_cannot_be_timed(tally, program):
    def refusal(function, *targets):
        return tally.error(*spanned(function), *(targets or ("--", program)), status=125)

    assert "plian was not found" in refusal("plian")
    assert "inlined everywhere" in refusal("always_inlined")
    assert "variants" in refusal("strlen")
    assert "name of a function" in refusal(" ")
    assert "whole machine" in refusal("plain", "--image", program)
    assert "plian was not found" in tally(*spanned("plian"), "--", "sh", "-c", "true").stderr
    assert "plian was not found" in missing(tally)


def test_user_without_probes_is_sent_to_the_header(user_tally):
    assert "tally.h" in user_tally.error(*spanned("main"), "--", shutil.which("true"), status=125)


@needs_root
def test_samples_in_a_probe_have_whole_stacks(tally, build):
    tally(*spanned("work"), "-F", "2999", "--", build("probed_loop.c"))
    stacks = tally.folded()
    assert stacks.share("main", "work") > 0.1 and not stacks.truncated()
