"""Code that runs bare while counting is off leaves the same counts as code that never does."""
import os
import re
import signal

import pytest

from harness import PROGRAMS

BURN = 2002
# The predictor learns while counting is off, so this keeps a thread out of bare code.
NEVER_BARE = "--branches"
CALL_MODES = re.findall(r"MODE\((\w+)\)", (PROGRAMS / "count_calls.cc").read_text())


def results(tally, *options):
    tally("count", *options)
    return tally.folded(), {name: (row["self"], row["total"], row["calls"])
                            for name, row in tally.rows().items()}


@pytest.mark.slow(unless=r"tail_calls|exceptions|handlers")
@pytest.mark.parametrize("mode", [mode for mode in CALL_MODES if mode != "recursion"])
def test_callers_are_known_when_collection_comes_on(user_tally, build, mode):
    command = ("--toggle-collect", "burn_*", "--",
               build("count_calls.cc", "-w", "-fnon-call-exceptions"), mode)
    assert results(user_tally, *command) == results(user_tally, NEVER_BARE, *command)


def test_callers_are_known_in_hot_code(tally, build):
    program = build("count_hot.c")
    output = tally("count", "--toggle-collect", "rare", "--", program, "seldom_calls").stdout
    stacks = {stack[stack.index("main") + 1:]: cost for stack, cost in tally.folded().items()}
    assert int(output) == 2000
    assert stacks == {("seldom_calls", "usual_leaf", "rare"): 2000,
                      ("seldom_calls", "first_hop", "second_hop", "usual_leaf", "rare"): 2000}


@pytest.mark.parametrize("mode, result", [("carries", 3125), ("skips", 49_000), ("drops", 49_000),
                                          ("faults", 849_500), ("changes", 300_000)])
def test_hot_code_computes_the_same(tally, build, mode, result):
    counted = tally("count", "--toggle-collect", "printf", "--", build("count_hot.c"), mode)
    assert int(counted.stdout) == result


@pytest.mark.parametrize("options", [(), pytest.param(("--cache",), marks=pytest.mark.slow)],
                         ids=str)
def test_busy_threads_count_from_the_start_on(tally, count, options):
    rows = count("count_bare.c", "spinners", options=("--instr-atstart=no", *options))
    assert "burn_unwanted" not in rows
    assert (rows["burn_wanted"]["calls"], rows["burn_wanted"]["total"]) == (8, 8 * BURN)
    callers = "run_spinner", "jumps_on", "spin_then_burn", "burn_wanted"
    assert tally.folded().where(lambda stack: stack[-4:] == callers).total() == 8 * BURN


def test_ctl_starts_a_busy_thread(tally, build):
    recorder = tally.start("count", "--instr-atstart=no", "--", build("count_bare.c"),
                           "spins_until_signal")
    pid = int(recorder.stdout.readline())
    while "  spins\n" not in (backtrace := tally("ctl", recorder.pid, "backtrace").stdout):
        continue
    assert re.search(r"spins\n.* spin_then_burn\n.* jumps_on\n", backtrace)
    tally("ctl", recorder.pid, "start")
    while "counting is on · 0 " in tally("ctl", recorder.pid, "status").stdout:
        continue
    os.kill(pid, signal.SIGUSR1)
    tally.finish(recorder)
    stacks = tally.folded().through("main", "spins_until_signal", "jumps_on", "spin_then_burn")
    assert stacks.through("burn_wanted").total() == BURN
    assert stacks.through("spins").total() == tally.rows()["spins"]["self"] > 0


@pytest.mark.parametrize("mode, options", [("spawns", ()), ("forks", ("--instr-atstart=no",))])
def test_each_process_has_its_own_switch(tally, count, mode, options):
    assert "burn_unwanted" not in count("count_bare.c", mode, options=options)
    assert tally.folded().through("main", mode, "burn_wanted").total() == BURN
