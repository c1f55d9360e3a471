"""The timer capture needs no room on a program's stacks, and little time however deep they are."""
import signal

import pytest

from harness import HEAP_FLAGS, PROGRAMS, about, run

TIMER = ["record", "--capture", "timer"]


@pytest.fixture(params=["-pie", pytest.param("-static", marks=pytest.mark.heavy)])
def program(request, build):
    # Lazy binding would need more room than the small stacks have.
    return build("timer_stacks.c", *HEAP_FLAGS, "-D_FORTIFY_SOURCE=2", "-Wl,-z,now", request.param)


@pytest.mark.parametrize("command", [TIMER, ["heap", "--with-cpu"]], ids=["record", "heap"])
@pytest.mark.parametrize("mode", [
    "small_fiber", "unused_small_stack", "handler_on_its_stack", "handler_in_child",
    "handler_without_a_stack", "stack_that_disarms", "recovers_from_overflow", "storm_of_signals",
    "two_signals_at_once"])
def test_programs_stacks_stay_its_own(user_tally, program, command, mode):
    user_tally(*command, "--", program, mode)
    stacks = user_tally.folded("-m", "cpu").through("spin")
    assert stacks.total() == about(200)
    assert not stacks.truncated()


def test_overflow_kills_a_program_without_a_stack_for_it(tally, program):
    tally(*TIMER, "--", program, "overflows_without_a_stack", status=128 + signal.SIGSEGV)


def test_go_handles_its_signals_on_the_stack_that_it_found(tally, tmp_path):
    run("go", "build", "-o", tmp_path / "faults", PROGRAMS / "timer_faults.go")
    assert tally(*TIMER, "--", tmp_path / "faults").stdout == "3000 faults\n"
    assert tally.folded().through("spin").total() == about(300)


def test_deep_stack_gets_fewer_samples_that_weigh_more(tally, program):
    tally(*TIMER, "--", program, "very_deep")
    report = tally.json()
    assert report["samples"] < 50
    assert not report["truncated"] and not report["gaps"]
    # The program counts our time as its own, so more than a fifth would show here.
    assert 800e6 < tally.folded().through("descend", "long_bottom").total() < 1010e6


def test_deep_stacks_take_no_time_from_shallow_ones(tally, program):
    tally(*TIMER, "--", program, "deep_and_shallow")
    stacks = tally.folded()
    assert stacks.through("shallow_part").total() == about(600)
    assert stacks.through("deep_part").total() > 400e6


def test_signal_ends_a_deep_program(tally, program):
    recorder = tally.start(*TIMER, "--", program, "deep_for_ever")
    assert recorder.stdout.readline() == "deep\n"
    recorder.terminate()
    tally.finish(recorder, status=128 + signal.SIGTERM)
