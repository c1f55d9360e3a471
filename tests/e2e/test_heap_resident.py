"""The parts of resident memory, and pinned-bytes, against programs that plant known amounts."""
import subprocess

import pytest

from attaching import attached, status_of
from harness import ALLOCATORS, HEAP_FLAGS, MIB, wait_until

SOURCE = "heap_resident.c"
# tcmalloc fills a table of 2 MiB for each 2 GiB of addresses that its heap touches. The heap of a
# program at a fixed address starts within the first GiB, and so never crosses such a border.
LINKED = ALLOCATORS | {"tcmalloc": (*ALLOCATORS["tcmalloc"], "-no-pie")}
WITH_EACH = pytest.mark.parametrize("flags", [
    *(pytest.param(flags, id=name) for name, flags in LINKED.items()),
    pytest.param(("-Wl,--no-as-needed", "-l:libmimalloc.so.2"), id="mimalloc")])
PINNED = 60 * MIB  # 15 of the 16 blocks on each page of 64 MiB
SURVIVORS = 4 * MIB * 248 // 256
AT_FULL = ("--at", "full")


def resident(tally, *arguments):
    return tally.json(*arguments)["heap"]["resident"]


def check_sum(reading, kernels_figure):
    assert sum(reading["parts"].values()) == reading["bytes"]
    assert reading["bytes"] + reading["tally"] == pytest.approx(kernels_figure, rel=0.02)


def start_waiting(tally, build, mode):
    recorder = tally.start("heap", "--", build(SOURCE, *HEAP_FLAGS), mode, stdin=subprocess.PIPE)
    recorder.stdout.readline()
    return recorder


def wait_for_part(tally, part, size):
    wait_until(lambda: tally.profile.stat().st_size and any(
        reading["parts"][part] >= size for reading in resident(tally)), "a reading")


@WITH_EACH
def test_every_part(any_tally, heap, flags):
    result = heap(SOURCE, "all_parts", flags=flags, runner=any_tally)
    [at_mark], [at_exit] = resident(any_tally, *AT_FULL), resident(any_tally)
    assert at_mark["time_ns"] < at_exit["time_ns"]
    check_sum(at_mark, int(result.stdout))
    for parts in at_mark["parts"], at_exit["parts"]:
        assert parts["live"] == pytest.approx(24 * MIB + SURVIVORS, rel=0.02)
        assert parts["shared"] == 12 * MIB and not parts["older"]
        # Libraries and the allocator's own tables come on top.
        assert PINNED * 0.99 < parts["kept"] < PINNED + 5 * MIB
        assert 20 * MIB <= parts["anonymous"] < 23 * MIB
        assert 16 * MIB <= parts["files"] < 22 * MIB
        assert 8 * MIB <= parts["stacks"] < 9 * MIB


@WITH_EACH
def test_fragmentation_is_named(tally, heap, flags):
    heap(SOURCE, "fragmented", flags=flags)
    for moment in AT_FULL, ():
        pinned = tally.selves("pinned-bytes", *moment)
        assert pinned["survivor"] == pytest.approx(PINNED, rel=0.01) and not pinned["passing"]
        assert pinned.total() == resident(tally, *moment)[0]["pinned"]
    lines = tally("report").stdout.split("  Pinned")[1].splitlines()
    assert "survivor" in lines[1]


@WITH_EACH
def test_compact_heap_pins_nearly_nothing(tally, heap, flags):
    asked, kernels_figure = map(int, heap(SOURCE, "compact", flags=flags).stdout.split())
    [reading] = resident(tally, *AT_FULL)
    check_sum(reading, kernels_figure)
    assert reading["parts"]["live"] == pytest.approx(asked, rel=0.002)
    assert reading["parts"]["overhead"] > 5 * MIB and reading["parts"]["kept"] < 4 * MIB
    assert reading["pinned"] < asked / 100
    assert "Pinned" not in tally("report").stdout


@WITH_EACH
def test_inherited_blocks_are_not_called_free(tally, heap, flags):
    result = heap(SOURCE, "forked", flags=flags)
    child = resident(tally, *AT_FULL)[0]
    check_sum(child, int(result.stdout))
    only_child = ("--pid", child["pid"])
    [joined] = resident(tally, "--at", "joined", *only_child)
    assert joined["parts"]["older"] >= 48 * MIB and joined["parts"]["kept"] < MIB
    assert child["parts"]["older"] >= 48 * MIB
    # Half of it lies in pages that the parent had freed. mimalloc leaves a hole in one of 16.
    pinned = tally.selves("pinned-bytes", *only_child)
    assert PINNED * 15 / 16 < pinned["survivor"] <= pinned.total() < PINNED * 1.01


@WITH_EACH
def test_fragmentation_is_named_after_attaching(user_tally, build, flags):
    process = user_tally.spawn(build(SOURCE, *HEAP_FLAGS, *flags), "attached", stdin=-1)
    process.stdout.readline()
    with attached(user_tally, process.pid):
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        user_tally("ctl", process.pid, "mark", "full")
        kernels_figure = int(status_of(process.pid)["VmRSS"].split()[0]) << 10
    [reading] = resident(user_tally, *AT_FULL)
    check_sum(reading, kernels_figure)
    assert reading["parts"]["older"] >= 48 * MIB
    pinned = user_tally.selves("pinned-bytes")
    assert PINNED * 15 / 16 < pinned["survivor"] <= pinned.total() < PINNED * 1.01


@WITH_EACH
def test_sampled_parts_are_estimated(tally, heap, flags):
    result = heap(SOURCE, "all_parts", flags=flags, options=["--sample", "16K"])
    [reading] = resident(tally, *AT_FULL)
    check_sum(reading, int(result.stdout))
    # The survivors rest on 250 samples, so this is over six standard errors.
    assert reading["parts"]["live"] == pytest.approx(24 * MIB + SURVIVORS, abs=1.6 * MIB)
    assert PINNED - 2 * MIB < reading["parts"]["kept"] < PINNED + 7 * MIB
    assert "pinned-bytes" not in tally.json()["heap"]["totals"]
    assert "live blocks (estimated)" in tally("report").stdout


def test_killed_program_keeps_its_last_reading(tally, build):
    recorder = start_waiting(tally, build, "killed")
    wait_for_part(tally, "kept", PINNED * 0.99)
    tally.finish(recorder, status=137, input="\n")
    assert tally.selves("pinned-bytes")["survivor"] == pytest.approx(PINNED, rel=0.01)


def test_program_that_frees_everything_shows_its_highest_reading(tally, build):
    recorder = start_waiting(tally, build, "tidy")
    wait_for_part(tally, "live", 60 * MIB)
    tally.finish(recorder, input="\n")
    [reading] = resident(tally)
    assert reading["parts"]["live"] < MIB < 60 * MIB <= reading["highest"]["parts"]["live"]
    assert "  Earlier" in tally("report").stdout


def test_program_that_outlives_the_recording_is_read_at_its_end(tally):
    tally("heap", "--duration", "0.2s", "--", "sleep", "1")
    [reading] = resident(tally)
    assert reading["time_ns"] >= 200_000_000 and reading["parts"]["files"]
