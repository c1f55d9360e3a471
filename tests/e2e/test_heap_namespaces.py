"""Libraries that are opened with RTLD_DEEPBIND or dlmopen are recorded, and behave as alone."""
import os

import pytest

from harness import ALLOCATORS, HEAP_FLAGS, MIB, run

WAYS = {"deepbind": {}, "deepbind_lazy": {"LAZY": "1"}, "dlmopen": {"NAMESPACE": "1"},
        "dlmopen_lazy": {"NAMESPACE": "1", "LAZY": "1"}}
KEPT = {"in_constructor": 1, "keep_each_kind": 1_111_110, "in_dependency": 20,
        "keep_in_mapping": 40, "lose": 50_000}


@pytest.fixture(params=WAYS)
def way(request):
    return WAYS[request.param]


@pytest.fixture
def apart(tally, build):
    """Records a mode of heap_apart.c, and checks that it prints what it does alone."""
    def linked_to(library):
        return ["-Wl,--enable-new-dtags,-rpath,$ORIGIN/../" + library.parent.name]

    def apart(mode, way, *options, program_flags=(), library_flags=()):
        shared = ["heap_apart_library.c", *HEAP_FLAGS, "-shared", "-fPIC", *library_flags]
        dependency = build(*shared, "-DDEPENDENCY", name="libdependency.so")
        library = build(*shared, f"-L{dependency.parent}", "-ldependency", *linked_to(dependency),
                        name="libapart.so")
        program = build("heap_apart.c", *HEAP_FLAGS, *program_flags, *linked_to(library))
        recorded = tally("heap", *options, "--", program, mode, env=way)
        assert recorded.stdout == run(program, mode, env=os.environ | way)
    return apart


def kept(tally):
    live = tally.selves("live-bytes")
    return {name: live[name] for name in KEPT}


def live_through(tally, function):
    return sum(tally.folded("-m", "live-bytes").through(function).values())


@pytest.mark.parametrize("mode", ["kinds", "in_child"])
def test_every_entry_point_constructor_and_dependency(tally, apart, way, mode):
    apart(mode, way)
    assert kept(tally) == KEPT
    assert live_through(tally, "keep_through_libc") == 5
    assert not tally.folded().truncated()


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc"])
def test_library_keeps_glibc_beside_another_allocator(tally, apart, way, allocator):
    apart("kinds", way, program_flags=ALLOCATORS[allocator])
    assert kept(tally) == KEPT


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc"])
def test_library_that_links_the_programs_allocator(tally, apart, allocator):
    apart("kinds", {}, program_flags=ALLOCATORS[allocator], library_flags=ALLOCATORS[allocator])
    assert kept(tally) == KEPT


def test_blocks_that_cross_are_matched(tally, apart, way):
    apart("crossing", way)
    allocated, live = tally.selves("alloc-bytes"), tally.selves("live-bytes")
    assert (allocated["give"], allocated["in_program"]) == (40 * MIB, 50 * MIB)
    assert (live["give"], live["in_program"]) == (0, 0)


def test_namespaces_are_used_again(tally, apart):
    apart("again", WAYS["dlmopen"])
    assert tally.selves("alloc-bytes")["give"] == 40 * 1010


def test_their_variables_and_mappings_keep_blocks(tally, apart, way):
    apart("kinds", way, "--leaks")
    leaked = tally.selves("leaked-bytes")
    # A stale pointer to the last one may be left in a register or on the stack.
    assert leaked.pop("lose") in (49_500, 50_000) and not leaked
