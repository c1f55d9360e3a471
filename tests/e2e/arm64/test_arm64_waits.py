"""record --wall on AArch64."""
import pytest

from guests import SIGNING, on_machines
from harness import MS
from test_wakers import test_each_wait_has_its_kind_and_its_cause, wakers  # noqa: F401
from test_wall_unprivileged import PLACES, times_of

pytestmark = pytest.mark.usefixtures("exact_sleeps")


@on_machines("16k")
def test_root_gets_the_stack_of_each_wait(tally, build):
    times = times_of(tally("record", "--wall", "--", build(PLACES, "-w", SIGNING), "straight"))
    stacks = tally.folded("-m", "wall")
    for name in "shorter", "longer", "next":
        assert stacks.through("main", "straight", name).total() == \
            pytest.approx(times[name], abs=2 * MS)


@pytest.mark.parametrize("capture, command", [("timer", f"gcc {SIGNING}"), ("perf", "clang")])
def test_a_user_gets_the_callers_of_a_leaf_that_waits(user_tally, sysctl, build, capture, command):
    sysctl("kernel.perf_event_paranoid", 2)
    compiler, *flags = command.split()
    program = build(PLACES, "-w", *flags, compiler=compiler)
    # The recorder can miss waits of the first run, while it waits for the host to give it files.
    user_tally("record", "--wall", "--capture", capture, "--",
               "sh", "-c", '"$0" frames && "$0" frames', program)
    blocked = user_tally.folded("-m", "blocked")
    for calls in [("fixed_frame", "nap"), ("grows_frame", "nap"), ("aligns_frame", "nap"),
                  ("recurses", "recurses", "recurses", "nap"), ("spawns", "vfork"),
                  ("awaits_any_signal", "sigtimedwait")]:
        assert blocked.through("main", "frames", *calls), f"{calls} in {blocked}"
    assert not blocked.through("litters")
    # Two wait in functions that were called through pointers. Those stacks are cut, and not wrong.
    assert {stack[1:] for stack in blocked.truncated()} - {("[waiting]",)} == {("syscall",)}
    assert user_tally.json("-m", "blocked")["truncated_by"].keys() == {"wait_without_stack"}
