"""The hooks need little of the program's stack, and a signal may interrupt them anywhere."""
import pytest

from harness import ALLOCATORS, HEAP_FLAGS, run

BIND_NOW = "-Wl,-z,now"
HOOK_FRAME = 128  # in bytes, on top of the allocator's own frames


def rooms_in(text):
    return {name: int(room) for name, room in map(str.split, text.splitlines())}


@pytest.mark.parametrize("options", [["--mmap", "--fds"], ["--sample", "1"], ["--leaks"]])
@pytest.mark.parametrize("place", ["main", "fiber", "thread", "handler", "child"])
def test_hooks_fit_where_the_allocator_does(user_tally, build, place, options):
    command = [build("heap_room.cc", *HEAP_FLAGS, BIND_NOW), place,
               build("heap_plugin.c", *HEAP_FLAGS, "-shared", "-fPIC", BIND_NOW)]
    alone = rooms_in(run(*command))
    recorded = rooms_in(user_tally("heap", *options, "--", *command).stdout)
    # A call of malloc() that has to ask the kernel for memory needs as much as "large".
    assert {call: room for call, room in recorded.items()
            if room > max(alone[call], alone["large"]) + HOOK_FRAME} == {}
    assert recorded["malloc"] <= alone["large"]
    stacks = user_tally.folded("-m", "alloc-bytes").where(lambda stack: "work" in stack)
    assert sum(stacks.values()) == 2 * 200
    assert all("measure_all()" in stack for stack in stacks)


def interrupt(tally, heap, mode, *options, allocator="glibc"):
    """Returns how many attempts were made, after checking that no later call was lost."""
    output = heap("heap_interrupted.cc", mode, options=options, runner=tally,
                  flags=["-fnon-call-exceptions", BIND_NOW, *ALLOCATORS[allocator]]).stdout
    attempts, later_calls = map(int, output.split())
    assert attempts > 200
    assert tally.selves("live-bytes")["later()"] == 1000 * later_calls
    return attempts


@pytest.mark.slow(unless=r"jump")
@pytest.mark.parametrize("mode", ["jump", "throw", "cancel"])
def test_leaving_a_handler_loses_at_most_that_call(user_tally, heap, mode):
    attempts = interrupt(user_tally, heap, mode)
    # Two whole rounds of two allocations come before the one that is interrupted.
    assert 4 * attempts <= user_tally.selves("alloc-count")["interrupted()"] <= 6 * attempts
    assert not user_tally.folded().through("later()").truncated()


@pytest.mark.slow(unless=r"allocate-glibc")
@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("mode", ["allocate", "switch"])
def test_interrupted_call_that_goes_on_loses_nothing(user_tally, heap, mode, allocator):
    attempts = interrupt(user_tally, heap, mode, allocator=allocator)
    assert user_tally.selves("alloc-count")["interrupted()"] == 6 * attempts
    assert user_tally.selves("live-bytes")["interrupted()"] == 0
    assert len(user_tally.rows("--by", "thread")) == 1


@pytest.mark.parametrize("options", [[], ["--with-cpu"]])
def test_threads_that_jump_out_while_the_tables_grow(user_tally, heap, options):
    interrupt(user_tally, heap, "storm", *options)
