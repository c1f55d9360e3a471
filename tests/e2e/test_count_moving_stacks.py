"""Inclusive costs and stacks survive when a runtime moves a stack, as Go does."""
import os

import pytest

from harness import PROGRAMS, run


@pytest.fixture(scope="module", params=["", "-s -w"], ids=["symbols", "stripped"])
def program(request, public_directory):
    path = public_directory / f"goroutines-{os.getpid()}-{request.param_index}"
    run("go", "build", "-ldflags", request.param, "-o", path, PROGRAMS / "count_goroutines.go",
        env=os.environ | {"GOCACHE": str(public_directory / "go"), "CGO_ENABLED": "0"})
    return path


def check_callers(tally, callers, calls, has_stacks):
    rows = tally.rows()
    hot = rows["main.hot"]
    assert hot["calls"] == calls
    totals = [rows[name]["total"] for name in callers] + [hot["total"], hot["self"]]
    assert totals == sorted(totals, reverse=True)
    if has_stacks:
        stacks = tally.folded().where(lambda stack: stack[-1] == "main.hot")
        assert stacks.through(*callers, "main.hot").total() == hot["self"]


@pytest.mark.parametrize("options", [("--no-stacks",), ()], ids=str)
@pytest.mark.parametrize("mode, calls", [("grows", 1), ("shrinks", 4), ("recovers", 2),
                                         ("preempted", 2)])
def test_callers_hold_what_follows_a_move(tally, program, options, mode, calls):
    tally("count", *options, "--", program, mode)
    check_callers(tally, ["runtime.main", "main.main", f"main.{mode}"], calls, not options)


@pytest.mark.parametrize("count, options", [(70_000, ("--no-stacks",)), (2000, ())], ids=str)
def test_many_goroutines(user_tally, program, count, options):
    result = user_tally("count", *options, "--", program, count, env={"GOMAXPROCS": "4"})
    assert len(result.stderr.splitlines()) == 1
    check_callers(user_tally, ["main.worker", "main.work"], 2 * count, not options)


def test_collection_follows_a_goroutine_from_thread_to_thread(tally, program):
    tally("count", "--toggle-collect", "main.work", "--", program, 2000, env={"GOMAXPROCS": "4"})
    rows = tally.rows()
    assert rows["main.hot"]["calls"] == 4000
    assert "main.many" not in rows and not rows.get("main.worker", {}).get("self")


@pytest.mark.parametrize("direction", ["up", "down"])
def test_any_stack_that_is_copied(tally, count, direction):
    rows = count("count_moving_stack.c", direction, options=["--stacks"])
    burns = [rows[name]["total"] // 2002 for name in ("inner", "middle", "outer", "main")]
    assert burns == [1, 2, 3, 4]
    assert tally.folded().through("main", "enter", "outer", "burn").total() == 2002


def test_signal_just_after_a_switch_of_stacks(count):
    rows = count("count_switched_stack.c", flags=["-pthread"])
    assert rows["outer"]["total"] > rows["inner"]["total"] > rows["hot"]["total"] > 1_000_000
