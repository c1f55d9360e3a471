"""tally heap --leaks without an exit: at marks, at the end of a recording, and on signals."""
import resource
import signal
import struct

import pytest

from attaching import attached
from harness import ALLOCATORS, HEAP_FLAGS, wait_until
from processors import TRIPLET
from profile_file import SUM, Profile

# musl has neither the kernel's headers nor that function.
FOR_MUSL = ("-idirafter/usr/include", f"-idirafter/usr/include/{TRIPLET}",
            "-Dsysv_signal=signal")
ENDINGS = {
    signal.SIGTERM: "terminated reset reset_raw one_shot_of_system_v suspended filtered_mildly",
    signal.SIGSEGV: "crashed reset_on_alternate_stack one_shot overflowed overflowed_in_thread "
                    "crashed_together",
    signal.SIGABRT: "aborted aborted_past_handler",
    signal.SIGINT: "interrupted", signal.SIGTRAP: "trapped", signal.SIGPIPE: "broken_pipe",
    signal.SIGUSR1: "after_vfork", signal.SIGRTMIN + 3: "real_time",
}


def planted(tally, metric, *arguments):
    return {name: cost for name, cost in tally.selves(metric, *arguments).items()
            if name.startswith(("lost_", "kept_"))}


def leak_gaps(tally, *arguments):
    return [gap["text"] for gap in tally.json("-m", "leaked-bytes", *arguments)["gaps"]
            if gap["kind"] == "no_leak_search"]


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_mark_has_its_own_leaks(any_tally, heap, allocator):
    heap("heap_live_leaks.c", "marked", flags=ALLOCATORS[allocator], options=["--leaks"],
         runner=any_tally)
    for arguments, expected in [
        ("--at start", {}), ("--at first", {"lost_plain": 2000, "lost_for_a_while": 300}),
        ("--at second", {"lost_plain": 5000}), ("", {"lost_plain": 9000}),
        ("--since first --until second", {"lost_plain": 3000, "lost_for_a_while": -300}),
    ]:
        assert planted(any_tally, "leaked-bytes", *arguments.split()) == expected
        assert not leak_gaps(any_tally, *arguments.split())
    assert "Leaked" in any_tally("report", "--at", "first").stdout


def test_killed_program_keeps_its_last_search(tally, heap):
    heap("heap_live_leaks.c", "marked_and_killed", options=["--leaks"], status=137)
    assert planted(tally, "leaked-bytes") == {"lost_plain": 5000}
    assert leak_gaps(tally) and not leak_gaps(tally, "--at", "second")


@pytest.mark.parametrize("ending", ["signal", "recording"])
def test_running_process_is_searched_from_outside(any_tally, build, ending):
    program = build("heap_live_leaks.c", *HEAP_FLAGS)
    options = ["--duration", "3s"] if ending == "recording" else []
    recorder = any_tally.start("heap", "--leaks", *options, "--", program, "serve", stdin=-1)
    recorder.stdout.readline()
    any_tally("ctl", recorder.pid, "mark", "early")
    print(file=recorder.stdin, flush=True)
    recorder.stdout.readline()
    if ending == "signal":
        recorder.terminate()
    wait_until(lambda: not leak_gaps(any_tally), "the last search")
    any_tally.finish(recorder, status=143 if ending == "signal" else 0, input="")
    assert planted(any_tally, "leaked-bytes", "--at", "early") == {"lost_plain": 5000}
    assert planted(any_tally, "leaked-bytes") == {"lost_plain": 10000}
    assert not leak_gaps(any_tally)
    if ending == "recording":
        assert leak_gaps(any_tally, "--until", "2s")


@pytest.mark.parametrize("allocator, options", [
    *((name, []) for name in ALLOCATORS), ("glibc", ["--with-cpu"])])
def test_busy_threads_make_no_false_leak(tally, heap, allocator, options):
    heap("heap_live_leaks.c", "busy", flags=ALLOCATORS[allocator], options=["--leaks", *options])
    for mark in range(1, 41):
        assert not planted(tally, "leaked-bytes", "--at", mark)
    assert len(planted(tally, "reachable-bytes", "--at", 40)) == 9
    if allocator == "glibc":
        assert tally.json("-m", "leaked-count", "--at", 40)["total"] == 0


def test_blocks_that_come_during_a_search_are_no_leaks(tally, heap):
    heap("heap_live_leaks.c", "growing", options=["--leaks"])
    for mark in range(1, 6):
        assert not planted(tally, "leaked-bytes", "--at", mark)
        assert not leak_gaps(tally, "--at", mark)


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_allocators_memory_hides_no_leak_of_a_fork(tally, heap, allocator):
    heap("heap_live_leaks.c", "forked", flags=ALLOCATORS[allocator], options=["--leaks"])
    expected = {"lost_plain": 1_000_000, "lost_large": 900 << 10, "lost_behind_freed": 9000,
                "lost_before_top": 5000}
    if allocator == "glibc":
        expected["lost_behind_inherited"] = 2400
    assert planted(tally, "leaked-bytes") == expected
    assert bool(leak_gaps(tally)) == (allocator != "glibc")


@pytest.mark.parametrize("options", [[], ["--with-cpu"]], ids=["alone", "with_timer"])
@pytest.mark.parametrize("mode, number", [
    (mode, number) for number, modes in ENDINGS.items() for mode in modes.split()])
def test_signal_ends_the_process_after_a_search(tally, heap, mode, number, options):
    heap("heap_fatal_signals.c", mode, options=["--leaks", *options], status=128 + number)
    assert planted(tally, "leaked-bytes") == {"lost_plain": 5000}
    assert planted(tally, "reachable-bytes") == {"kept_on_stack": 10}
    assert not leak_gaps(tally)
    assert "command_killed" in [gap["kind"] for gap in tally.json()["gaps"]]


def test_filter_that_forbids_the_way_out_gets_no_handler(tally, heap):
    heap("heap_fatal_signals.c", "filtered", options=["--leaks"], status=128 + signal.SIGTERM)
    assert leak_gaps(tally)


@pytest.mark.parametrize("options", [[], ["--with-cpu"]], ids=["alone", "with_timer"])
def test_program_sees_its_own_actions(tally, build, heap, options):
    native = tally.finish(tally.spawn(build("heap_fatal_signals.c", *HEAP_FLAGS), "shown"))
    recorded = heap("heap_fatal_signals.c", "shown", options=["--leaks", *options])
    assert recorded.stdout == native.stdout


def test_first_process_of_a_namespace_ignores_all_but_its_faults(tally, heap):
    assert heap("heap_fatal_signals.c", "first_of_namespace",
                options=["--leaks"]).stdout == "alive\n"
    assert planted(tally, "leaked-bytes") == {"lost_plain": 5000}


def signal_in_core(path):
    """The number, code and address of its note NT_SIGINFO."""
    core = path.read_bytes()
    start = core.index(b"IGISCORE\0\0\0\0") + 12
    return struct.unpack_from("<i4xi4xQ", core, start)


def test_core_shows_the_first_fault(tally, heap):
    with open("/proc/sys/kernel/core_pattern") as pattern:
        if pattern.read().strip() != "core" or not resource.getrlimit(resource.RLIMIT_CORE)[1]:
            pytest.skip("needs the privilege to have cores written to the working folder")
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    heap("heap_fatal_signals.c", "crashed", options=["--leaks"], status=139,
         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most)))
    core, = tally.profile.parent.glob("core*")
    assert signal_in_core(core) == (signal.SIGSEGV, 1, 8)


def test_leaks_of_the_first_release_compare_with_new_ones(tally, heap, tmp_path):
    old = Profile((("alloc-bytes", "bytes", SUM, 0), ("leaked-bytes", "bytes", SUM, 0)))
    old.sample("main;lost_plain", 9000, 9000).write(tmp_path / "old.tally")
    heap("heap_live_leaks.c", "marked", options=["--leaks"])
    assert tally.json("-m", "leaked-bytes", tmp_path / "old.tally", tally.profile)["total"] == 18000
    tally("diff", "-m", "leaked-bytes", tmp_path / "old.tally", tally.profile)


@pytest.mark.parametrize("ending", ["signal", "detaching"])
@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_attaching_judges_the_blocks_allocated_since(user_tally, build, flags, ending):
    process = user_tally.spawn(build("heap_live_leaks.c", *HEAP_FLAGS, *flags), "serve", stdin=-1)
    process.stdout.readline()
    with attached(user_tally, process.pid, "--leaks"):
        for name in "once", "twice":
            print(file=process.stdin, flush=True)
            process.stdout.readline()
            user_tally("ctl", process.pid, "mark", name)
        if ending == "signal":
            process.terminate()
            assert process.wait() == -signal.SIGTERM
    assert planted(user_tally, "leaked-bytes", "--at", "once") == {"lost_plain": 5000}
    assert planted(user_tally, "leaked-bytes") == {"lost_plain": 10000}
    assert not leak_gaps(user_tally)


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.parametrize("mode, number", [
    ("terminated", signal.SIGTERM), ("reset", signal.SIGTERM), ("crashed", signal.SIGSEGV),
    ("aborted", signal.SIGABRT)])
def test_static_program_that_a_signal_ends(tally, build, compiler, mode, number):
    program = build("heap_fatal_signals.c", *HEAP_FLAGS, "-static",
                    *FOR_MUSL * (compiler != "gcc"), compiler=compiler)
    tally("heap", "--leaks", "--", program, mode, status=128 + number)
    assert planted(tally, "leaked-bytes") == {"lost_plain": 5000}
    assert planted(tally, "reachable-bytes") == {"kept_on_stack": 10}
