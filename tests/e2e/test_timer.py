"""The timer capture. It gets a sample for each tick of the kernel, so as few as 100 a second."""
import json

import pytest

from harness import HEAP_FLAGS, TIMER_WORK_MS, about

TIMER = ["record", "--capture", "timer"]


@pytest.fixture
def record(tally):
    def record(*command, options=(), **run_options):
        tally(*TIMER, *options, "--", *command, **run_options)
        return tally.folded()
    return record


def settings(tally):
    return json.loads(tally("info", "--format", "json").stdout)["runs"][0]["settings"]


def test_known_split(any_tally, build):
    script = f"{build('named.c', '-DNAME=major')} 600; {build('named.c', '-DNAME=minor')} 300"
    any_tally(*TIMER, "--", "sh", "-c", script)
    stacks = any_tally.folded()
    assert stacks.through("main", "major", "inlined", "spin").total() == about(600)
    assert stacks.through("main", "minor", "inlined", "spin").total() == about(300)
    assert {stack[0] for stack in stacks.through("spin")} == {"_start"}


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-static"), ("gcc", "-static-pie"), ("musl-gcc", "-pie"), ("musl-gcc", "-static")])
def test_programs_that_take_no_preloaded_agent(user_tally, build, compiler, flags):
    program = build("family.c", flags, compiler=compiler)
    user_tally(*TIMER, "--", "sh", "-c", f"{program} named_thread; true")
    assert user_tally.json()["gaps"] == []
    assert "named-worker" in user_tally.json("--by", "thread")["rows"][0]["name"]
    assert user_tally.folded().through("spin") and not user_tally.folded().truncated()


def test_static_program_keeps_its_signals(record, build):
    program = build("timer_signals.c", *HEAP_FLAGS, "-static")
    assert record(program, "changes_user_and_cancels").through("spin").total() == about(400)
    assert not record(program, "waits_with_all_blocked").through("spin")


def test_real_rate_is_reported(tally, record, build):
    record(build("named.c"), "400", options=["-F", "5000"])
    report = tally.json()
    assert report["total"] == about(400)
    rate = report["samples"] * 1e9 / report["total"]
    assert int(settings(tally)["frequency"]) == pytest.approx(rate, rel=0.01)
    assert f" at {settings(tally)['frequency']} Hz" in tally("report").stdout


def test_time_that_no_tick_met_is_stated(user_tally, build):
    program = build("named.c")
    user_tally(*TIMER, "-F", "100", "--", "sh", "-c", f"for _ in $(seq 150); do {program} 2; done")
    assert "of the CPU time is in no sample" in user_tally("report").stdout
    user_tally(*TIMER, "--", program, "400")
    assert "in no sample" not in user_tally("report").stdout


def test_sleep_costs_no_samples(record):
    assert record("sleep", "0.3").total() < 50e6


@pytest.mark.parametrize("mode, status", [
    ("named_thread", 0), ("fork_in_thread", 0), ("exec_in_thread", 0), ("main_exits_first", 0),
    ("by_vfork", 0), ("by_posix_spawn", 0), ("by_daemon", 0), ("end_by_exit", 42),
    ("end_by_abort", 134), ("end_by_sigkill", 137)])
def test_threads_descendants_and_ends(record, build, mode, status):
    program = build("family.c", f"-DWORK_MS={TIMER_WORK_MS}")
    work = record(program, mode, options=["--wait"], status=status).through("work", "spin")
    assert work.total() == about(TIMER_WORK_MS)
    assert not work.truncated()


def test_thread_has_its_name(tally, record, build):
    record(build("family.c"), "named_thread")
    assert "named-worker" in tally.json("--by", "thread")["rows"][0]["name"]


@pytest.mark.parametrize("mode", [
    "blocks_everything", "handles_everything", "resets_everything", "profiles_itself",
    "sleeps_between", "waits_for_urgent", "masks_a_thread", "masks_a_handler",
    "changes_user_and_cancels", "library_makes_first_thread", "resets_past_the_library"])
def test_programs_signals_stay_its_own(record, build, mode):
    assert record(build("timer_signals.c", *HEAP_FLAGS), mode).through("spin").total() == about(400)


def test_signal_that_comes_with_a_tick_is_not_charged_for_it(record, build):
    stacks = record(build("timer_signals.c", *HEAP_FLAGS), "has_a_timer_of_its_own")
    assert stacks.where(lambda stack: stack[-1] == "spin").total() == about(400)


def test_mask_and_action_pass_to_other_programs(record, build):
    stacks = record(build("timer_signals.c", *HEAP_FLAGS), "bequeaths")
    assert stacks.through("has_inherited", "work", "spin").total() == about(1200)


@pytest.mark.parametrize("mode", [
    "waits_with_all_blocked", "waits_for_requests_with_all_blocked",
    "waits_inline_with_all_blocked", "runs_another_with_a_tick_pending"])
def test_pending_tick_never_reaches_the_program(record, build, mode):
    assert not record(build("timer_signals.c", *HEAP_FLAGS), mode).through("spin")


@pytest.mark.parametrize("command", [TIMER, ["heap", "--with-cpu"]], ids=["record", "heap"])
@pytest.mark.parametrize("mode", [
    "blocks_inline_for_good", "blocks_inline_in_bursts", "blocks_by_context", "blocks_by_syscall"])
def test_time_with_the_signal_blocked_is_a_gap(tally, build, command, mode):
    tally(*command, "--", build("timer_signals.c", *HEAP_FLAGS), mode)
    report = tally.json("-m", "cpu")
    assert report["total"] < 30e6
    [gap] = report["gaps"]
    assert gap["kind"] == "unsampled" and "all signals" in gap["text"]


def test_threads_in_the_loader_and_the_unwinder(tally, build):
    assert tally(*TIMER, "--", build("contention.cc")).stdout == "done\n"
    report = tally.json()
    assert report["truncated"] < 0.1 * report["total"]


def test_refused_perf_events_fall_back_to_the_timer(any_tally, build):
    result = any_tally("record", "--", build("split.c"), 2,
                       under=[build("refuse.c"), "perf_event_open"])
    assert len([line for line in result.stderr.splitlines() if "timer" in line]) == 1
    assert settings(any_tally)["capture"] == "timer"
    assert any_tally.folded().through("spin").total() == about(400)


def test_what_it_cannot_do_is_explained(tally, build):
    line = tally.error(*TIMER, "--", build("named.c", "-static"), status=125,
                       under=[build("refuse.c"), "ptrace"])
    assert "statically linked" in line and "forbids ptrace" in line
    line = tally.error("record", "--", build("named.c", "-fsanitize=address"), status=125,
                       under=[build("refuse.c"), "perf_event_open"])
    assert "sanitizer" in line and "perf" in line
