"""The timer capture leaves a program's signals, stacks and registers alone on AArch64."""
import pytest

from guests import SIGNING, on_machines
from harness import HEAP_FLAGS, about
from test_timer import TIMER

pytestmark = pytest.mark.usefixtures("quick_runs")
FLAGS = [*HEAP_FLAGS, SIGNING, "-Wl,-z,now"]


@pytest.mark.parametrize("machine, mode", [
    ("16k", "small_fiber"), ("4k", "unused_small_stack"), ("4k", "handler_on_its_stack"),
    ("unsigned", "handler_without_a_stack"), ("long_vectors", "two_signals_at_once")])
def test_programs_stacks_stay_its_own(user_tally, build, mode):
    user_tally(*TIMER, "--", build("timer_stacks.c", *FLAGS, "-D_FORTIFY_SOURCE=2"), mode)
    stacks = user_tally.folded().through("spin")
    assert stacks.total() == about(200)
    assert not stacks.truncated()


@on_machines("long_vectors")
def test_frames_that_go_on_behind_their_context(user_tally, build):
    result = user_tally(*TIMER, "--", build("agent_aarch64.c", *FLAGS), "long_vectors")
    assert result.stdout == "256\n"
    stacks = user_tally.folded()
    assert stacks.through("main", "long_vectors", "hold_vector") and not stacks.truncated()


def test_pending_tick_ends_no_wait(tally, build):
    tally(*TIMER, "--", build("timer_signals.c", *FLAGS), "waits_with_all_blocked")
    assert not tally.folded().through("spin")


@on_machines("16k")
def test_child_of_vfork(user_tally, build):
    user_tally(*TIMER, "--", build("family.c", SIGNING), "by_vfork")
    work = user_tally.folded().through("work", "spin")
    assert work.total() == about(100)
    assert not work.truncated()
