"""tally heap on AArch64. The known answers are those of x86-64."""
import signal

import pytest

import test_heap_counts
import test_heap_leaks
import test_heap_options
from guests import SIGNING, on_machines
from harness import HEAP_FLAGS
from pythons import SYSTEM_PYTHON, python_stacks
from test_heap_counts import figures
from test_heap_leaks import planted
from test_heap_stacks import (  # noqa: F401
    stacks, test_callers_of_a_function_that_is_being_bound, test_coroutines,
    test_frame_pointer_mends_a_wrong_guess, test_longjmp, test_signal_handlers)

pytestmark = pytest.mark.usefixtures("quick_runs")
OWN_FLAGS = [SIGNING, "-Wl,-z,now"]


@pytest.mark.parametrize("machine, allocator", [("4k", "glibc"), ("unsigned", "jemalloc")])
def test_every_entry_point(user_tally, build, allocator):
    test_heap_counts.test_every_entry_point(user_tally, build, allocator, "", "g++")


@pytest.fixture
def small_pages(guest):
    """Beside pages of 16 KiB, a huge one has 32 MiB."""
    setting = "/sys/kernel/mm/transparent_hugepage/enabled"
    guest.run("sh", "-c", f"echo never >{setting}")
    yield
    guest.run("sh", "-c", f"echo always >{setting}")


@on_machines("16k")
def test_peak_and_untouched_bytes(user_tally, heap, small_pages):
    test_heap_counts.test_peak_is_one_moment(user_tally, heap, "glibc")
    test_heap_counts.test_untouched_bytes(user_tally, heap)


@on_machines("parallel")
def test_threads_free_each_others_blocks(tally, heap):
    test_heap_counts.test_threads_free_each_others_blocks(tally, heap, "glibc")


def test_stacks_that_differ_little(stacks):  # noqa: F811
    flags = f"{SIGNING} -fomit-frame-pointer"
    found = stacks("repeated_paths", flags)
    assert sorted(found.values()) == [1000 * path for path in range(1, 17)]
    assert stacks("dynamic_frames", flags) == {
        ("main", "dynamic_frames", "wide", "sized", "leaf"): 100}


@on_machines("16k")
def test_leaks(user_tally, heap):
    test_heap_options.test_leaks(user_tally, heap, "glibc", "by_exit", SIGNING)


def test_registers_and_stacks_of_other_threads_keep_blocks(tally, heap):
    heap("heap_live_leaks.c", "busy", flags=[SIGNING, "-DMARKS=1"], options=["--leaks"])
    assert tally.json("-m", "leaked-count", "--at", 1)["total"] == 0
    assert len(planted(tally, "reachable-bytes", "--at", 1)) == 9


def test_overflow_ends_the_process_after_a_search(tally, heap):
    test_heap_leaks.test_signal_ends_the_process_after_a_search(
        tally, heap, "overflowed_in_thread", signal.SIGSEGV, [])


@on_machines("16k")
def test_tagged_pointers_and_wide_addresses(user_tally, heap, build):
    allocator = build("high_allocator_aarch64.c", *HEAP_FLAGS, "-shared", "-fPIC")
    result = heap("agent_aarch64.c", "odd_addresses", flags=[*OWN_FLAGS, allocator],
                  options=["--leaks"], runner=user_tally)
    assert result.stdout == "52\n"
    assert planted(user_tally, "leaked-bytes") == {"lost_plain": 5000}
    assert planted(user_tally, "reachable-bytes") == {"kept_by_tagged": 120, "kept_by_high": 300}
    found = user_tally.folded()
    assert found.through("work_on_high_stack", "on_high_stack").total() == 40
    assert not found.truncated()


def test_handlers_allocate_within_hooks_whose_branches_are_checked(user_tally, heap):
    calls = int(heap("agent_aarch64.c", "guarded", flags=OWN_FLAGS, options=["--with-cpu"],
                     runner=user_tally).stdout)
    assert calls > 50
    of = figures(user_tally)
    assert of("in_handler") == (1000 * calls, calls, 1000 * calls, calls)
    assert of("interrupted") == (32 * 20000, 20000, 0, 0)
    assert not user_tally.folded().truncated()


def test_pythons_small_objects(tally):
    script = "def fill():\n    return [bytes(67) for _ in range(3000)]\nkept = fill()"
    tally("heap", "--", SYSTEM_PYTHON, "-S", "-c", f"{script}\nimport posix; posix._exit(0)")
    counts = python_stacks(tally, "live-count", "^fill$")
    # Each object, and the list of them.
    assert 3000 < counts.where(lambda stack: stack[-1][0].endswith("<listcomp>")).total() <= 3002
    assert tally.json()["gaps"] == []


def test_static_program(user_tally, heap):
    heap("heap_counts.c", "temporaries", flags=["-static"], runner=user_tally)
    assert user_tally.selves("temporary-count")["early"] == 70


def test_attaching_is_refused(tally):
    process = tally.spawn("sleep", "60")
    assert "tally heap -- COMMAND" in tally.error("heap", "-p", process.pid, status=125)
    assert not tally.profile.exists()
