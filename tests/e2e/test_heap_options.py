"""tally heap --leaks, --mmap and --fds, each against known answers."""
import re

import pytest

from harness import ALLOCATORS, MIB

LOST = {"lost_plain": 5000, "lost_list": 2400, "lost_cycle": 72, "lost_large": 3 * MIB,
        "lost_behind_freed": 90, "lost_in_thread": 70}
KEPT = {"kept_global": 10, "kept_list": 1_200_000, "kept_interior": 300, "kept_thread_local": 40,
        "kept_specific": 50, "kept_in_mapping": 60, "kept_by_running_thread": 80}


def named(costs, *prefixes):
    return {name: cost for name, cost in costs.items() if name.startswith(prefixes)}


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("mode, flags", [
    ("by_return", "-O2"), ("by_exit", "-O2"), ("by_return", "-O0")])
def test_leaks(any_tally, heap, allocator, mode, flags):
    heap("heap_leaks.c", mode, flags=[flags, *ALLOCATORS[allocator]], options=["--leaks"],
         runner=any_tally)
    on_stack = {"kept_on_stack": 20} if mode == "by_exit" else {}
    assert named(any_tally.selves("leaked-bytes"), "lost_", "kept_") == LOST
    assert named(any_tally.selves("reachable-bytes"), "lost_", "kept_") == KEPT | on_stack
    counts = named(any_tally.selves("leaked-count"), "lost_", "kept_")
    assert sum(counts.values()) == 111
    totals = any_tally.json()["heap"]["totals"]
    assert totals["leaked-bytes"] + totals["reachable-bytes"] == totals["live-bytes"]
    if allocator == "glibc":
        assert totals["leaked-count"] == 111


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_inherited_memory_keeps_a_childs_blocks(any_tally, heap, allocator):
    heap("heap_leaks.c", "in_child", flags=ALLOCATORS[allocator], options=["--leaks"],
         runner=any_tally)
    leaked = named(any_tally.selves("leaked-bytes"), "lost_", "kept_")
    assert not named(leaked, "kept_")
    gaps = [gap["kind"] for gap in any_tally.json("-m", "leaked-bytes")["gaps"]]
    if allocator == "glibc":
        assert leaked == {"lost_large": 3 * MIB, "lost_plain": 5000} and not gaps
    else:
        assert gaps == ["no_leak_search"]


def test_words_that_only_look_like_pointers_keep_no_block(tally, heap):
    heap("heap_leaks.c", "on_gigabyte", flags=ALLOCATORS["jemalloc"], options=["--leaks"])
    assert named(tally.selves("leaked-bytes"), "lost_", "kept_") == {"lost_aligned": 4096}


def test_thread_that_is_in_a_hook_at_exit_keeps_its_blocks(tally, heap):
    heap("heap_leaks.c", "while_allocating", options=["--leaks"])
    assert tally.selves("reachable-bytes")["kept_on_stack"] == 20
    assert tally.json("-m", "leaked-count")["total"] == 0


def test_killed_program_is_not_called_free_of_leaks(tally, heap):
    result = heap("heap_leaks.c", "by_kill", options=["--leaks"], status=137)
    assert "no search for leaks" in result.stderr
    text = tally("report").stdout
    assert "no search for leaks" in text and "Leaked" not in text
    assert named(tally.selves("live-bytes"), "lost_", "kept_") == LOST | KEPT


def test_leaks_of_a_real_program_agree_with_memcheck(tally):
    command = ["perl", "-e", "my %table; $table{$_} = [$_] for 1..2000"]
    checked = tally.finish(tally.spawn("valgrind", "--undef-value-errors=no", *command))
    lost = re.findall(r"(?:definitely|indirectly) lost: (\d+) bytes in (\d+)",
                      checked.stderr.replace(",", ""))
    tally("heap", "--leaks", "--", *command)
    totals = tally.json()["heap"]["totals"]
    assert [totals["leaked-bytes"], totals["leaked-count"]] == pytest.approx(
        [sum(map(int, column)) for column in zip(*lost)], rel=0.1)


def test_program_without_leaks(tally):
    tally("heap", "--leaks", "--", "sqlite3", ":memory:", "select 1")
    assert tally.json("-m", "leaked-count")["total"] == 0
    assert tally.json("-m", "reachable-bytes")["total"] > 0


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_mappings(any_tally, heap, allocator):
    heap("heap_resources.c", "mappings", flags=ALLOCATORS[allocator], options=["--mmap"],
         runner=any_tally)

    def mebibytes(metric):
        return {name: size / MIB for name, size in any_tally.selves(metric).items()}

    assert mebibytes("mmap-bytes") == {"released": 100, "holed": 10, "covered": 4, "cover": 1,
                                       "moved": 1, "remapped": 3, "half_touched": 32}
    live = {"holed": 7, "covered": 3, "cover": 1, "remapped": 3, "half_touched": 32}
    assert mebibytes("mmap-live-bytes") == live
    assert mebibytes("mmap-peak-bytes") == {"released": 100}
    assert mebibytes("mmap-untouched-bytes") == pytest.approx(live | {"half_touched": 16}, abs=2)
    assert any_tally.json("-m", "mmap-count")["total"] == 7


@pytest.mark.parametrize("flags", [[], ["-D_FILE_OFFSET_BITS=64", "-D_FORTIFY_SOURCE=2"]])
def test_descriptors(any_tally, heap, flags):
    heap("heap_resources.c", "descriptors", flags=flags, options=["--fds"], runner=any_tally)

    def by_function(metric):
        """A fortified header adds an inlined frame."""
        stacks = any_tally.folded("-m", metric)
        return {name: count for name in stacks.names()
                if name.startswith(("by_", "pairs", "replaced"))
                and (count := stacks.through(name).total())}

    openers = ["open", "openat", "creat", "dup", "fcntl", "socket", "eventfd", "epoll_create1",
               "memfd_create", "fopen", "tmpfile", "opendir"]
    opened = {f"by_{name}": 3 for name in openers}
    assert by_function("fd-opened") == opened | {"pairs": 4, "replaced": 1}
    assert by_function("fd-open") == {f"by_{name}": 1 for name in openers} | {"pairs": 3}
    assert any_tally.json("-m", "fd-open")["total"] == len(openers) + 4


def test_metrics_of_other_options_are_absent(tally, heap):
    heap("heap_resources.c", "mappings")
    for metric in "leaked-bytes", "mmap-bytes", "fd-open", "pool-bytes", "cpu":
        assert metric in tally.error("report", "-m", metric)
