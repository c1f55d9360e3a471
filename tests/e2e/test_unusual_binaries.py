"""Code keeps its names and its callers when the kernel knows no file for it that can be opened."""
import os
import shutil
import subprocess
import sys

import pytest

from attaching import attached, let_work, start
from harness import needs_perf_events, needs_root, wait_until
from processors import TRIPLET

WHOLE = ("main", "exported", "private", "work")
HOWS = ["huge", "huge_mremap", "huge_memfd", "deleted", "renamed", "memfd", "memfd_closed",
        "archive", "archive_shared", "archive_in_program"]
RECORD = ["record", "-F", "2999", "--capture"]
ENGINES = {"bpf": [*RECORD, "bpf"], "perf": [*RECORD, "perf"], "timer": [*RECORD, "timer"],
           "heap": ["heap"], "count": ["count", "--stacks"]}
ATTACHING = [pytest.param("bpf", marks=needs_root), pytest.param("perf", marks=needs_perf_events),
             "timer", "heap"]


@pytest.fixture
def runner(request, engine):
    return request.getfixturevalue("tally" if engine == "bpf" else "user_tally")


@pytest.fixture
def command(runner, build):
    def command(how):
        program = build("placed.c")
        library = build("placed_library.c", "-shared", "-fPIC", "-fno-toplevel-reorder",
                        "-Wl,-z,max-page-size=0x200000,-e,exported,-soname,libplaced.so")
        before = b""
        if how.startswith("archive"):
            start = program.read_bytes() if how == "archive_in_program" else b"PK\3\4"
            before = start + bytes(8192 - len(start) % 4096)
        (runner.directory / "file").write_bytes(before + library.read_bytes())
        return program, how, "./file", len(before)
    return command


def stacks_of_work(runner):
    stacks = runner.folded().user().through("work")
    assert stacks and not stacks.truncated(), stacks
    return stacks


def check(runner, engine, how):
    stacks = stacks_of_work(runner)
    for stack in stacks:
        calls = stack[stack.index("main"):][:len(WHOLE)]
        # Only the loaded part can be read from outside, and it has no private symbols.
        if engine == "perf" and how in ("deleted", "memfd_closed") and "+0x" in calls[2]:
            calls = (*calls[:2], "private", *calls[3:])
        assert calls == WHOLE, stacks


def record_launched(runner, engine, *command, **options):
    """The program outlasts its mappings' events, however late the recorder is."""
    recorder = runner.start(*ENGINES[engine], "--", *command, stdin=subprocess.PIPE, **options)
    assert recorder.stdout.readline() == "ready\n"
    let_work(recorder)
    if engine in ("bpf", "perf"):
        wait_until(lambda: ";work" in runner("export", "--format", "folded", status=None).stdout,
                   "the work to be recorded")
    runner.finish(recorder)


@pytest.mark.slow(unless=r"^(huge-count|deleted-timer|archive-perf|memfd-heap)$")
@pytest.mark.parametrize("engine", [*ATTACHING, "count"])
@pytest.mark.parametrize("how", HOWS)
def test_launched(runner, command, engine, how):
    record_launched(runner, engine, *command(how))
    check(runner, engine, how)


@pytest.mark.slow(unless=r"^(huge-perf|memfd_closed-perf|deleted-heap)$")
@pytest.mark.parametrize("engine", ATTACHING)
@pytest.mark.parametrize("how", ["huge", "huge_memfd", "deleted", "memfd_closed", "archive"])
def test_attached(runner, command, engine, how):
    process = start(runner, *command(how))
    with attached(runner, process.pid, command=ENGINES[engine]):
        let_work(process)
    runner.finish(process)
    check(runner, engine, how)


@pytest.mark.slow(unless="timer")
@pytest.mark.parametrize("engine", [*ATTACHING, "count"])
def test_other_code_in_a_librarys_place_is_not_taken_for_it(runner, command, engine):
    record_launched(runner, engine, *command("other_code"))
    assert not {"exported", "private"} & runner.folded().user().through("work").names()


@pytest.mark.slow(unless="timer")
@pytest.mark.parametrize("engine", ATTACHING)
def test_attached_after_an_upgrade_of_the_c_library(runner, command, engine):
    libc = shutil.copy(f"/usr/lib/{TRIPLET}/libc.so.6", runner.directory)
    process = start(runner, *command("plain"), env={"LD_PRELOAD": libc, "DELETE": libc})
    with attached(runner, process.pid, command=ENGINES[engine]):
        let_work(process)
    runner.finish(process)
    check(runner, engine, "plain")
    assert stacks_of_work(runner).through("__libc_start_main")


RUN_FROM_MEMFD = """
import os, sys
fd = os.memfd_create("program")
os.write(fd, open(sys.argv[1], "rb").read())
os.execve(fd, sys.argv[1:], os.environ)
"""


@pytest.mark.slow
@pytest.mark.parametrize("engine", [*ATTACHING, "count"])
@pytest.mark.parametrize("how", ["deleted", "memfd"])
def test_program_without_a_file(runner, command, engine, how):
    program, *words = command("plain")
    copy = shutil.copy(program, runner.directory)
    launcher = [sys.executable, "-S", "-c", RUN_FROM_MEMFD] if how == "memfd" else []
    record_launched(runner, engine, *launcher, copy, *words, env={"DELETE": copy})
    assert not os.path.exists(copy)
    check(runner, engine, "plain")
