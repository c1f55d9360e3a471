"""Each allocation has its whole stack, which ends at the caller of the allocator."""
import pytest

from harness import HEAP_FLAGS

BUILDS = ["-O2", "-O0", "-O2 -no-pie -fno-plt", "-O2 -fno-asynchronous-unwind-tables"]


@pytest.fixture
def stacks(tally, heap):
    """The bytes under leaf(), by the frames from main() on, or by all if there is no main()."""
    def stacks(mode, flags="", **options):
        heap("heap_stacks.c", mode, flags=flags.split(), **options)
        found = tally.folded().through("leaf")
        assert all(stack[-1] in ("leaf", "used") for stack in found)
        assert not found.through("main").truncated()
        return {stack[stack.index("main") if "main" in stack else 0:]: size
                for stack, size in found.items()}
    return stacks


@pytest.mark.parametrize("flags", BUILDS)
def test_any_depth(stacks, flags):
    assert stacks("deep", flags) == {
        ("main", "deep", *["descend"] * depth, "leaf"): 1 for depth in (20000, 19999, 3)}


@pytest.mark.parametrize("flags", BUILDS)
@pytest.mark.parametrize("mode, count, times", [("paths", 4096, 1), ("repeated_paths", 16, 1000)])
def test_paths_that_differ_in_one_frame(stacks, flags, mode, count, times):
    def number(stack):
        turns = [frame for frame in stack if frame in ("left", "right")]
        return sum(1 << depth for depth, frame in enumerate(turns) if frame == "right")

    assert {number(stack): size for stack, size in stacks(mode, flags).items()} == {
        path: (path + 1) * times for path in range(count)}


def test_frames_that_change_their_size(stacks):
    assert stacks("dynamic_frames") == {("main", "dynamic_frames", "wide", "sized", "leaf"): 100}


def test_signal_handlers(stacks):
    [(stack, size)] = stacks("in_handler").items()
    assert (stack[:2], stack[-2:], size) == (("main", "in_handler"), ("handler", "leaf"), 10)


def test_coroutines(stacks):
    found = stacks("coroutines")
    assert {stack[-2]: (size, "main" in stack) for stack, size in found.items()} == {
        "ping": (10, False), "pong": (1000, False), "coroutines": (100_000, True)}


def test_longjmp(stacks):
    assert stacks("jumps") == {("main", "jumps", "jumper", "leaf"): 10,
                               ("main", "jumps", "leaf"): 1000}


@pytest.mark.parametrize("options", [[], ["--with-cpu"]])
def test_thread_with_little_stack_left(stacks, options):
    [stack] = stacks("small_stack", options=options)
    assert stack[-2:] == ("on_small_stack", "leaf") and stack[0] != "[truncated]"


@pytest.mark.parametrize("options", [[], ["--sample", "1"]])
def test_library_loaded_where_another_was(tally, heap, build, options):
    libraries = [build("heap_plugin.c", *HEAP_FLAGS, "-shared", "-fPIC", f"-DNAME={name}",
                       f"-DSIZE={size}", name=f"lib{name}.so")
                 for name, size in (("one", 200), ("two", 3000))] * 3
    addresses = heap("heap_stacks.c", "plugins", options=options,
                     env={"PLUGINS": ":".join(map(str, libraries))}).stdout.split()
    assert len(set(addresses[2:])) == 1
    found = tally.folded()
    assert found.through("main", "plugins", "run", "one").total() == 600
    assert found.through("main", "plugins", "run", "two").total() == 9000
    assert not found.truncated()


def test_cpp_library_in_a_c_program(tally, heap, build):
    library = build("heap_cxx_plugin.cc", *HEAP_FLAGS, "-shared", "-fPIC")
    heap("heap_stacks.c", "plugins", env={"PLUGINS": f"{library}:{library}"})
    assert tally.selves("alloc-bytes")["run"] == 2468


def test_programs_own_operators(tally, build):
    assert tally("heap", "--", build("own_operators.cc", "-O0")).stdout == "2 2\n"
    assert sum(size for stack, size in tally.folded().items() if stack[-1] == "main") == 1200


def test_callers_of_a_function_that_is_being_bound(tally, heap, build):
    library = build("lazy_binding.c", *HEAP_FLAGS, "-DLIBRARY", "-shared", "-fPIC", name="late.so")
    heap("lazy_binding.c", flags=[library, "-Wl,-z,lazy"])
    [stack] = [stack for stack, size in tally.folded().items() if size == 100]
    assert (stack[0], stack[stack.index("main") + 1]) == ("_start", "calls")
    assert stack.count("calls") == 1


def test_frame_pointer_mends_a_wrong_guess(stacks):
    assert stacks("handwritten") == {("main", "handwritten", "trampoline", "leaf"): 1}


def test_rust(tally, build):
    tally("heap", "--", build("crates.rs"))
    report = tally.json()
    assert report["total"] > 0 and report["truncated"] == 0
