"""Python's small objects and malloc's blocks are charged to Python's lines, once each."""
import functools
import json

import pytest

from attaching import attached, let_work, start
from harness import PROGRAMS, run
from pythons import SYSTEM_PYTHON, python_stacks

MEMORY = PROGRAMS / "python_memory.py"
LINES = dict(enumerate(MEMORY.read_text().splitlines(), 1))


@functools.cache
def trace(python):
    return json.loads(run(python, MEMORY, "trace"))


def assert_as_traced(runner, python=SYSTEM_PYTHON):
    """Both charge a block to the innermost Python frame."""
    found = dict.fromkeys(LINES, 0)
    for stack, size in python_stacks(runner, "live-bytes", "^fill$").items():
        if stack and stack[-1][1].endswith(MEMORY.name):
            found[stack[-1][2]] += size
    traced = {int(line): size for line, size in trace(python).items() if size > 100_000}
    assert {line for line, text in LINES.items() if text.endswith("# kind")} <= set(traced)
    assert {line: size for line, size in found.items() if size > 100_000} == \
        pytest.approx(traced, rel=0.05)
    assert runner.json()["gaps"] == []


def test_bytes_by_line(tally, python):
    tally("heap", "--", python, MEMORY)
    assert_as_traced(tally, python)


def test_attached(tally, python):
    process = start(tally, python, MEMORY, "asked")
    for _ in range(2):
        with attached(tally, process.pid):
            let_work(process)
        assert_as_traced(tally, python)
        let_work(process)
    tally.finish(process)


@pytest.mark.parametrize("allocator", ["malloc", "pymalloc", "debug"])
def test_allocator_that_the_user_chose(tally, allocator):
    tally("heap", "--", SYSTEM_PYTHON, MEMORY, env={"PYTHONMALLOC": allocator})
    assert_as_traced(tally)


def test_forked_child_of_an_ordinary_user(user_tally):
    script = user_tally.directory / MEMORY.name
    script.write_text(MEMORY.read_text())
    user_tally("heap", "--", SYSTEM_PYTHON, script, "fork")
    assert_as_traced(user_tally)


def test_sampled(tally):
    tally("heap", "--sample", "64", "--", SYSTEM_PYTHON, MEMORY)
    assert_as_traced(tally)


@pytest.mark.slow
@pytest.mark.parametrize("python", [SYSTEM_PYTHON, "python-3.14t"])
def test_tracemalloc_goes_on_working(tally, python):
    traced = tally("heap", "--", python, MEMORY, "trace").stdout
    assert json.loads(traced) == pytest.approx(trace(python), abs=1000)


def test_detaching_puts_pythons_allocator_back(tally):
    script = ("import ctypes, sys\nprint('ready', flush=True)\nfor _ in sys.stdin:\n"
              "    table = (ctypes.c_void_p * 5)()\n"
              "    ctypes.pythonapi.PyMem_GetAllocator(2, table)\n"
              "    print(*table, file=sys.stderr)\n    print('done', flush=True)")
    process = start(tally, SYSTEM_PYTHON, "-c", script)
    let_work(process)
    with attached(tally, process.pid):
        let_work(process)
    let_work(process)
    before, during, after = tally.finish(process).stderr.splitlines()
    assert before == after != during


def test_no_false_leaks(tally, python):
    script = "import os\nkept = [[str(i)] for i in range(50000)]\nos._exit(0)"
    tally("heap", "--leaks", "--", python, "-c", script)
    leaked, live = (tally.json("-m", name)["total"] for name in ("leaked-bytes", "live-bytes"))
    assert leaked < 0.01 * live


def test_thread_that_outlives_its_python_states(tally, build, python):
    script = ("import ctypes, sys\ndef callback(): bytearray(1_000_000)\n"
              "ctypes.CDLL(sys.argv[1]).call_from_thread(ctypes.CFUNCTYPE(None)(callback))")
    library = build("python_callbacks.c", "-shared", "-fPIC", "-fno-builtin")
    tally("heap", "--", python, "-c", script, library)
    stacks = tally.folded("-m", "alloc-bytes").through("call_often")
    assert stacks.through("callback").total() > 10**7
    stacks = tally.folded("-m", "alloc-count").through("overwrite_freed_memory")
    assert (stacks.total(), stacks.through("callback").total()) == (2000, 0)


UNLINKED = """
import sys
from ctypes import c_void_p
def outer(): inner()
def inner():
    frame = c_void_p.from_address(id(sys._getframe(1)) + 24).value
    link = c_void_p.from_address(frame + 8)
    caller, link.value = link.value, None
    bytearray(1_000_000)
    link.value = caller
outer()
"""


@pytest.mark.heavy
@pytest.mark.parametrize("python", ["python-3.12", "python-3.14"])
def test_frames_that_end_without_a_marker(tally, python):
    """Greenlet leaves them so while it allocates the copy of a stack."""
    tally("heap", "--", python, "-c", UNLINKED)
    assert tally.folded("-m", "alloc-bytes").through("outer", "inner").total() > 10**6


# Each round has new code objects. Those that are kept push later ones to other addresses.
RELOADED = """
def load():
    kept = []
    for turn in range(120):
        outer, inner = turn % 2, turn % 3
        names = {}
        exec(compile("\\n" * inner + "def take(): return bytearray(1 << 20)", "in", "exec"), names)
        exec(compile("\\n" * outer + "for _ in range(3): take()", "out", "exec"), names)
        kept.append(names["take"].__code__ if turn % 5 == 0 else None)
        names.clear()
load()
"""


def test_code_that_is_loaded_again_keeps_its_own_lines(tally):
    tally("heap", "--", SYSTEM_PYTHON, "-c", RELOADED)
    megabytes = {(stack[-2][2], stack[-1][2]): size >> 20
                 for stack, size in python_stacks(tally, "alloc-bytes", "^take$").items()}
    assert megabytes == {(outer, inner): 60 for outer in (1, 2) for inner in (1, 2, 3)}
