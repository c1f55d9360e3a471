"""Stacks stay whole with more images than descriptors, and where clocks are shifted."""
import os
import shutil
import subprocess

import pytest

from harness import about, needs_perf_events, needs_root

LIBRARIES = 150
FEW_DESCRIPTORS = ["prlimit", f"--nofile={56 + 4 * os.cpu_count()}"]


@pytest.fixture(params=["small", "large", "debug_file"])
def many_libraries(request, tally, build):
    """The command, without the time for each library."""
    flags = ["-DPADDING=1100000"] if request.param == "large" else []
    library = shutil.copy(build("many_libraries.c", "-DLIBRARY", "-shared", "-fPIC", *flags),
                          tally.directory / "library")
    if request.param == "debug_file":
        for options in ["--only-keep-debug", "library", "library.debug"], \
                ["--strip-debug", "--add-gnu-debuglink=library.debug", "library"]:
            tally.finish(tally.spawn("objcopy", *options))
    for number in range(LIBRARIES):
        shutil.copy(library, tally.directory / f"{number}.so")
    return build("many_libraries.c"), LIBRARIES


def images_named(tally, *arguments):
    rows = tally.json("--all", *arguments)["rows"]
    return {row["image"] for row in rows if row["name"] == "in_library"}


@needs_perf_events
def test_more_images_than_descriptors(tally, record, many_libraries):
    stacks = record(*many_libraries, 5000, under=FEW_DESCRIPTORS)
    assert not stacks.through("work").truncated()
    assert stacks.through("main", "in_library", "work").total() == about(5 * LIBRARIES)


@pytest.mark.parametrize("engine", ["heap", "count"])
def test_more_images_than_descriptors_with_injected_code(tally, engine, many_libraries):
    tally(engine, "--", *many_libraries, 0, under=FEW_DESCRIPTORS)
    assert len(images_named(tally)) == LIBRARIES
    functions = [row for row in tally.json("--all")["rows"] if row["name"] == "in_library"]
    assert all(row["file"].endswith("many_libraries.c") for row in functions)


def shifted(seconds):
    """A command that runs another with its clocks ahead."""
    words = ["unshare", "--time", f"--monotonic={seconds}", f"--boottime={seconds}", "--fork"]
    if os.geteuid():
        words.insert(1, "--map-current-user")
    if subprocess.run([*words, "true"], stderr=subprocess.DEVNULL, check=False).returncode:
        pytest.skip("may not make a time namespace")
    return words


@needs_perf_events
@pytest.mark.parametrize("seconds", [100_000, -20])
@pytest.mark.parametrize("who", ["recorder", "command"])
def test_time_namespace(tally, record, build, who, seconds):
    # The kernel's stamps decide whether a file has changed since it was mapped.
    script = f"cp {build('named.c')} fresh; ./fresh 300"
    if who == "recorder":
        stacks = record("sh", "-c", script, under=shifted(seconds))
    else:
        stacks = record(*shifted(seconds), "sh", "-c", script)
    assert stacks.through("main", "work").total() == about(300)
    assert tally.folded("--since", "100ms").through("main", "work")


@pytest.mark.slow(unless=r"bpf")
@needs_perf_events
@pytest.mark.parametrize("seconds", [100_000, -20])
@pytest.mark.parametrize("who", ["recorder", "command"])
def test_jitdump_stamps_in_a_time_namespace(tally, recorder, build, who, seconds):
    before = {who: shifted(seconds)}
    result = tally(*recorder, "--", *before.get("command", []), build("jit.c", "-w"),
                   "dump_at_exit", under=before.get("recorder", []))
    (tally.directory / result.stdout.strip()).unlink()
    stacks = tally.folded().user()
    for caller, name in ("runs_first", "first"), ("runs_second", "second"):
        assert stacks.through(caller).share(caller, name) > 0.85


@needs_root
@pytest.mark.parametrize("seconds", [100_000, -20])
def test_waits_in_a_time_namespace(tally, recorder, seconds):
    tally(*recorder, "--wall", "--", "sleep", "0.5", under=shifted(seconds))
    assert 0.45e9 < tally.json("-m", "wall")["total"] < 15e9
