"""Any allocator, launched or attached: by the names that we know, by --allocator, or hidden."""
import shutil

import pytest

from attaching import gaps, record_work
from harness import HEAP_FLAGS, MIB, PROGRAMS, run

JEMALLOC = ("-Wl,--no-as-needed", "-l:libjemalloc.so.2")
BUILDS = {
    "glibc": ("gcc",),
    "static": ("gcc", "-static"),
    "static-pie": ("gcc", "-static-pie"),
    "musl": ("musl-gcc",),
    "static-musl": ("musl-gcc", "-static"),
    "own-malloc": ("gcc", "-DOWN_MALLOC"),
    "own-malloc-static": ("gcc", "-DOWN_MALLOC", "-static"),
    "jemalloc": ("gcc", *JEMALLOC),
    "jemalloc-linked-in": ("gcc", "-l:libjemalloc_pic.a", "-lstdc++", "-lm"),
    "mallocx": ("gcc", "-DMALLOCX", *JEMALLOC),
    "mi_malloc": ("gcc", "-DPREFIX=mi_", "-l:libmimalloc.so.2"),
    "mi_malloc-beside-glibc": ("gcc", "-DPREFIX=mi_", "-lc", "-l:libmimalloc.so.2"),
    "tc_malloc": ("gcc", "-DPREFIX=tc_", "-l:libtcmalloc_minimal.so.4"),
}
LIVE = {"keep": 100_000, "zeros": 30_000, "grow": 50_000, "grow_old": 777, "in_thread": MIB}
ALLOCATED = LIVE | {"grow": 50_500, "churn": 640_000}
POOL = "malloc=pool_get:2,free=pool_put:2,realloc=pool_resize:2:3"

both_ways = pytest.mark.parametrize("how", ["launched", "attached"])


@pytest.fixture
def program(build):
    return lambda compiler, *flags: build("any_allocator.c", *HEAP_FLAGS, *flags, compiler=compiler)


def assert_known_answer(runner, how):
    def own(metric):
        return {name: value for name, value in runner.selves(metric).items()
                if name in ALLOCATED or name == "before"}
    assert own("live-bytes") == LIVE
    assert own("alloc-bytes") == ALLOCATED | ({"before": 100_000} if how == "launched" else {})
    stacks = runner.folded("-m", "alloc-bytes")
    assert stacks.through("main", "keep").total() == LIVE["keep"]
    assert stacks.through("in_thread", "churn").total() == ALLOCATED["churn"]
    assert not stacks.truncated()
    assert gaps(runner) == {}


@both_ways
@pytest.mark.parametrize("name", BUILDS)
def test_exact_bytes_and_stacks(user_tally, program, name, how):
    record_work(user_tally, how, program(*BUILDS[name]), "--mmap")
    assert_known_answer(user_tally, how)
    assert user_tally.folded("-m", "mmap-live-bytes").through("map_own").total() == 2 * MIB
    # The allocator's own mappings hold the heap, which is counted already.
    assert not user_tally.folded("-m", "mmap-bytes").through("in_thread")


@both_ways
@pytest.mark.parametrize("name", ["static", "mi_malloc", "own-malloc"])
def test_nested_calls_do_not_bias_sampling(tally, program, name, how):
    record_work(tally, how, program(*BUILDS[name]), "--sample", "256")
    assert tally.selves("alloc-bytes")["churn"] == pytest.approx(ALLOCATED["churn"], rel=0.1)
    assert tally.selves("live-bytes")["churn"] == 0


@both_ways
@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_named_functions(user_tally, program, flags, how):
    record_work(user_tally, how, program("gcc", "-DPOOL", *flags), "--allocator", POOL)
    assert_known_answer(user_tally, how)


@both_ways
@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_named_function_that_throws_or_is_interrupted(user_tally, build, flags, how):
    program = build("throwing_pool.cc", *HEAP_FLAGS, *flags)
    record_work(user_tally, how, program, "--allocator", "pool_get")
    live = user_tally.selves("live-bytes")
    assert [live[name] for name in ("handler", "interrupted", "later", "pool_get")] == \
        [20, 300, 4000, 0]
    assert not user_tally.folded().truncated()


@both_ways
def test_addresses_in_a_stripped_program(tally, program, how):
    whole = program("gcc", "-DPOOL")
    option = POOL
    for address, _, name in (line.split() for line in run("nm", "-n", "--defined-only", whole)
                             .splitlines()):
        option = option.replace(f"={name}:", f"=0x{address}:")
    run("strip", "-o", tally.directory / "stripped", whole)
    record_work(tally, how, tally.directory / "stripped", "--allocator", option)
    totals = set(tally.selves("live-bytes").values())
    assert "pool" not in option and totals >= set(LIVE.values())


def test_a_known_function_may_be_named_by_address_too(tally, program):
    own = program(*BUILDS["own-malloc"])
    address, = (line.split()[0] for line in run("nm", own).splitlines() if line.endswith(" malloc"))
    record_work(tally, "launched", own, "--allocator", f"malloc=0x{address}")
    assert_known_answer(tally, "launched")
    assert not gaps(tally)


def test_a_debug_file_names_the_allocator(tally, program):
    stripped = shutil.copy(program(*BUILDS["static"]), tally.directory)
    run("objcopy", "--only-keep-debug", stripped, f"{stripped}.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={stripped}.debug", stripped)
    record_work(tally, "launched", stripped)
    assert_known_answer(tally, "launched")


@both_ways
@pytest.mark.parametrize("name", ["static", "static-musl"])
def test_a_hidden_allocator_shows_its_mappings(user_tally, program, name, how):
    record_work(user_tally, how, program(*BUILDS[name], "-s"))
    assert "unseen_memory" in gaps(user_tally)
    sizes = user_tally.folded("-m", "mmap-live-bytes").values()
    assert 2 * MIB in sizes and any(MIB < size < 1.01 * MIB for size in sizes)
    assert "mmap" in user_tally("report").stdout


def test_gos_own_heap_is_named_as_the_gap(tally, tmp_path):
    run("go", "build", "-o", tmp_path / "keys", PROGRAMS / "keys.go")
    tally("heap", "--", tmp_path / "keys")
    gap, = tally.json()["gaps"]
    assert gap["kind"] == "unseen_memory" and "Go's own heap" in gap["text"]


@pytest.mark.heavy
@both_ways
@pytest.mark.parametrize("level", "03")
def test_rusts_global_allocator(user_tally, build, how, level):
    record_work(user_tally, how, build("any_allocator.rs", f"-Copt-level={level}"))
    assert gaps(user_tally) == {}
    for metric, wanted in ("live-bytes", LIVE), ("alloc-bytes", ALLOCATED):
        stacks = user_tally.folded("-m", metric)
        for name in "keep", "grow", "churn":
            assert stacks.through(f"any_allocator::{name}").total() == wanted.get(name, 0)


@pytest.mark.heavy
def test_an_inlined_global_allocator_is_right_or_a_gap(tally, build):
    record_work(tally, "launched", build("any_allocator.rs", "-O", "--cfg=inlined"))
    is_right = tally.folded("-m", "live-bytes").through("any_allocator::keep").total() == 100_000
    assert is_right != ("inlined" in gaps(tally).get("partly_recorded", ""))


@both_ways
def test_functions_without_room_for_a_jump(user_tally, program, how):
    """With -Os nothing pads the empty free()."""
    record_work(user_tally, how, program("gcc", "-DOWN_MALLOC", "-static", "-Os"))
    assert user_tally.selves("alloc-bytes")["churn"] == ALLOCATED["churn"]
    assert user_tally.selves("live-bytes")["churn"] == 0


def test_an_inlined_malloc_is_a_gap(tally, program):
    record_work(tally, "launched", program("gcc", "-DOWN_MALLOC", "-DINLINED"))
    assert "inlined" in gaps(tally)["partly_recorded"]


def test_a_function_that_is_not_there_is_a_gap(tally, program):
    said = record_work(tally, "launched", program("gcc"), "--allocator", "no_such,free")
    assert "no_such" in said and "no_such" in gaps(tally)["partly_recorded"]


@pytest.mark.parametrize("text, cause", [
    ("", "empty"), ("new=f", "roles"), ("malloc=", "missing"), ("malloc=f:7", "1 to 6"),
    ("realloc=f:1", "two"), ("realloc=f:2:2", "positions"), ("0xg", "hexadecimal"),
    ("a,b,c,d,e", "roles")])
def test_bad_option(tally, text, cause):
    assert cause in tally.error("heap", "--allocator", text, "--", "true", status=125)


@pytest.mark.parametrize("flags", [
    ("-DGLIBC", "-static"), ("-DGLIBC", "-DNO_PVALLOC", "-l:libjemalloc_pic.a", "-static")],
    ids=["glibc", "jemalloc"])
def test_operators_and_exceptions_in_a_static_program(tally, build, flags):
    program = build("heap_calls.cc", "-std=c++17", "-fsized-deallocation", *HEAP_FLAGS, *flags)
    count = int(tally("heap", "--", program).stdout)
    for metric, wanted in ("alloc-bytes", 3000), ("live-bytes", 1000):
        cases = [value for name, value in tally.selves(metric).items() if name.startswith("by_")]
        assert cases == [wanted] * count
