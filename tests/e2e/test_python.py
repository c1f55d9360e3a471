"""Python's functions and lines in the stacks of each capture, and of tally heap."""
import json
import os
import re
import shlex
import signal

import pytest

from attaching import attached, gaps, let_work, start
from harness import MS, PROGRAMS, about, needs_root, run, wait_until
from pythons import SYSTEM_PYTHON, python_stacks

BPF, TIMER = ("record", "--capture", "bpf"), ("record", "--capture", "timer")
SPLIT = PROGRAMS / "python_split.py"
CAPTURES = [pytest.param(BPF, id="bpf", marks=needs_root), pytest.param(TIMER, id="timer")]
ENGINES = [*CAPTURES, pytest.param(("heap",), id="heap")]


def metric_of(engine):
    return "alloc-count" if engine == ("heap",) else "cpu"


def assert_split(runner, *options):
    """For a second of python_split.py."""
    stacks = runner.folded(*options).user().through("<module>", "main")
    # A few instructions have no line.
    by_line = {row.get("line"): row["total"]
               for row in runner.json("--by", "line", *options)["rows"]
               if row.get("file", "").endswith(SPLIT.name)}
    source = SPLIT.read_text().splitlines()
    for name, percent in ("sixty", 60), ("thirty", 30), ("ten", 10):
        line = [text.endswith(f"# {percent}") for text in source].index(True) + 1
        # Each end of a phase can be off by a tick of the kernel.
        expected = pytest.approx(5 * percent * MS, abs=25 * MS)
        assert stacks.through("main", name, "compute").total() == expected
        assert by_line[line] == expected
    assert runner.json(*options)["gaps"] == []


@pytest.mark.parametrize("engine", CAPTURES)
def test_known_split(tally, engine, python):
    tally(*engine, "--", python, SPLIT, 1000)
    assert_split(tally)
    compute = tally.folded().user().through("compute")
    assert compute.where(lambda stack: stack[-1] == "compute").total() > 0.8 * compute.total()
    native = tally.folded("--native").through("compute")
    assert native.total() == tally.folded().through("compute").total()
    assert all("Py_RunMain" in stack and stack[0] == "_start" for stack in native)


@pytest.mark.parametrize("engine", ENGINES)
def test_stacks_are_those_that_python_sees(tally, engine, python):
    seconds = 0.001 if engine == ("heap",) else 0.05
    output = tally(*engine, "--", python, PROGRAMS / "python_stacks.py", seconds).stdout
    expected = {tuple(map(tuple, stack)) for stack in json.loads(output)}
    found = {stack[:-2] for stack in python_stacks(tally, metric_of(engine), "^work$")
             if [name for name, _, _ in stack[-2:]] == ["hold", "work"]}
    assert len(expected) == 15 and found == expected
    stacks = tally.folded("-m", metric_of(engine)).through("from_sql", "hold", "work")
    assert all(stack.index("callback") < stack.index("sqlite3_step") < stack.index("from_sql")
               for stack in stacks)
    assert not tally.folded("-m", metric_of(engine)).through("hold").truncated()


def is_possible(stack):
    """See python_chains.py."""
    first = next(index for index, (_, file, _) in enumerate(stack) if file.startswith("chain_"))
    (_, file, _), *_ = chain = stack[first:]
    number = file.removeprefix("chain_")
    if [name for name, _, _ in stack[:first]] != ["<module>", "main", "run"]:
        return False
    start = int(number) % 50
    expected = [(f"{letter}_{number}", file, start + 3 + 2 * index)
                for index, letter in enumerate("abcde")]
    name, leaf_file, line = chain[-1]
    # The innermost may be at its `def`, or at an instruction of the compiler's with no line.
    return (len(chain) <= 5 and list(chain[:-1]) == expected[:len(chain) - 1]
            and (name, leaf_file) == expected[len(chain) - 1][:2]
            and line in (None, start + 2 * len(chain), start + 2 * len(chain) + 1))


def record_chains(runner, engine, python, seconds):
    runner(*engine, "--", python, PROGRAMS / "python_chains.py", seconds)
    metric = "alloc-count" if engine == ("heap",) else "samples"
    chains = python_stacks(runner, metric, r"^[a-e]_\d+$")
    assert list(chains.where(lambda stack: not is_possible(stack))) == []
    assert chains.total() > 0.5 * runner.json("-m", metric)["total"]
    assert len({stack[3][1] for stack in chains}) > 10
    return chains


@pytest.mark.parametrize("engine", ENGINES)
def test_no_impossible_stack_while_code_comes_and_goes(tally, engine, python):
    rate = ["-F", "9999"] if engine == BPF else []
    record_chains(tally, (*engine, *rate), python, 0.7)


@needs_root
@pytest.mark.heavy
def test_no_impossible_stack_in_many_samples(tally):
    """Any other version takes as long, so TALLY_PYTHONS chooses it."""
    python = (os.getenv("TALLY_PYTHONS") or SYSTEM_PYTHON).split()[0]
    count = 0
    while count < 100_000:
        count += record_chains(tally, (*BPF, "-F", "9999"), python, 4).total()
    samples = tally.folded("-m", "samples", "--native").through("Py_RunMain")
    running = samples.where(lambda stack: any("EvalFrame" in name for name in stack))
    assert running.share("<module>") > 0.995


@needs_root
def test_waits_have_their_stacks(tally, python):
    tally(*BPF, "--wall", "--", python, PROGRAMS / "python_waits.py")
    waits = tally.folded("-m", "blocked").user()
    assert waits.through("main", "nap").total() > 180 * MS
    assert waits.through("idle").total() > 550 * MS
    assert waits.where(lambda stack: "idle" in stack and "[GIL]" not in stack).total() > 500 * MS
    for_gil = waits.through("compute", "[GIL]")
    has_gil = not run(python, "-c", "import sys; print(sys.abiflags)").startswith("t")
    assert for_gil.total() >= 0.95 * waits.through("compute").total() if has_gil else not for_gil
    assert for_gil.total() > 100 * MS or not has_gil
    assert all(stack[-1] == "[GIL]" for stack in for_gil)
    assert not waits.through("nap", "[GIL]")


@pytest.mark.parametrize("engine", CAPTURES)
def test_attaching(tally, engine, python):
    process = start(tally, python, SPLIT, 1000, "asked")
    with attached(tally, process.pid, command=engine):
        let_work(process)
    assert_split(tally)


@pytest.fixture
def user_split(user_tally):
    path = user_tally.directory / SPLIT.name
    _, rest = SPLIT.read_text().split("\n", 1)
    path.write_text(f"#!/usr/bin/env -S {SYSTEM_PYTHON} -I\n{rest}")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("has_perf_events", [True, False])
@pytest.mark.parametrize("is_launched", [True, False])
def test_ordinary_user(user_tally, build, user_split, is_launched, has_perf_events):
    under = [] if has_perf_events else [build("refuse.c"), "perf_event_open"]
    if is_launched:
        user_tally("record", "--", "sh", "-c", f"{user_split} 1000; true", under=under)
    else:
        process = start(user_tally, user_split, 1000, "asked")
        with attached(user_tally, process.pid, command=["record"], under=under):
            let_work(process)
    assert_split(user_tally)


FAMILY = """
import multiprocessing, subprocess, sys, time
def work():
    end = time.process_time() + 0.1
    while time.process_time() < end: sum(range(1000))
def forked(): work()
def spawned(): work()
if __name__ == "__main__" and sys.argv[1:]:
    work()
elif __name__ == "__main__":
    for method, target in ("fork", forked), ("spawn", spawned):
        process = multiprocessing.get_context(method).Process(target=target)
        process.start()
        process.join()
    subprocess.run([sys.executable, __file__, "child"], check=True)
"""


@pytest.mark.slow(unless="bpf|timer")
@pytest.mark.parametrize("engine", ENGINES)
def test_descendants_of_a_renamed_copy_in_a_venv(tally, engine):
    run(SYSTEM_PYTHON, "-m", "venv", "--copies", "--without-pip", tally.directory / "venv")
    (tally.directory / "venv/bin/python3").rename(tally.directory / "venv/bin/service")
    (tally.directory / "family.py").write_text(FAMILY)
    tally(*engine, "--", "env", "venv/bin/service", "family.py")
    stacks = tally.folded("-m", metric_of(engine))
    assert all(stacks.through(caller, "work") for caller in ("forked", "spawned", "<module>"))


GREENLETS = """
from greenlet import greenlet
def work(): max(map(str, range(20000)))
def left():
    for _ in range(40): work(); second.switch()
def right():
    while True: deeper(3)
def deeper(n): return list(map(deeper, [n - 1])) if n else (work(), first.switch())
first, second = greenlet(left), greenlet(right)
first.switch()
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_each_greenlet_has_a_whole_stack_of_its_own(tally, engine):
    tally(*engine, "--", SYSTEM_PYTHON, "-c", GREENLETS)
    assert not tally.folded("-m", metric_of(engine)).through("work").truncated()
    stacks = python_stacks(tally, metric_of(engine), "^work$")
    assert {tuple(name for name, _, _ in stack) for stack in stacks} == {
        ("left", "work"), ("right", *["deeper"] * 4, "work")}


@needs_root
def test_short_processes_on_a_whole_machine(tally, cgroup):
    """They are over before the recorder hears of them."""
    script = "def brief(): sum(range(300000))\nbrief()"
    command = f"for i in $(seq 40); do {SYSTEM_PYTHON} -ISc {shlex.quote(script)}; done"
    keeper = start(tally, *cgroup.enter, SYSTEM_PYTHON, SPLIT, 100, "asked")
    recorder = tally.start(*BPF, "--cgroup", cgroup.path)
    wait_until(tally.profile.exists, "the recorder")
    let_work(keeper)
    wait_until(lambda: tally.folded().through("sixty"), "the first process")
    tally.finish(tally.spawn(*cgroup.enter, "sh", "-c", command))
    recorder.send_signal(signal.SIGINT)
    tally.finish(recorder)
    running = tally.folded("--native").through("PyRun_StringFlags")
    assert running.through("_PyEval_EvalFrameDefault").share("brief") > 0.9


@pytest.fixture(scope="module")
def embedding():
    """The folder of the system's headers, and its version."""
    return run(SYSTEM_PYTHON, "-c", "import sysconfig as s\n"
               "print(s.get_path('include'), s.get_python_version())").split()


@pytest.mark.parametrize("engine", CAPTURES)
@pytest.mark.parametrize("linking", ["shared", "static"])
def test_program_that_embeds_it(tally, build, embedding, engine, linking):
    include, version = embedding
    libraries = [f"-lpython{version}"] if linking == "shared" else [
        f"-l:libpython{version}.a", "-no-pie", "-fno-lto", "-lm", "-lz", "-lexpat"]
    tally(*engine, "--", build("python_host.c", f"-I{include}", *libraries))
    stacks = tally.folded().through("main", "run_script", "<module>", "script", "host_work")
    assert stacks.total() == about(400)


@pytest.mark.parametrize("engine", ENGINES)
def test_library_that_is_loaded_and_unloaded(tally, build, embedding, engine):
    include, version = embedding
    script = "def script():\n    for i in range(1000000): i * i\nscript()"
    tally(*engine, "--", build("python_host.c", f"-I{include}", "-DLOADED"),
          f"libpython{version}.so", script)
    assert tally.folded("-m", metric_of(engine)).share("main", "<module>", "script") > 0.3
    if engine == ("heap",):
        assert tally.selves("alloc-count")["script"] > 2 * 1_990_000


@pytest.mark.parametrize("engine", ENGINES)
def test_stack_beyond_the_limit_is_cut(tally, engine):
    script = ("import sys; sys.setrecursionlimit(20000)\n"
              "def down(n): return down(n - 1) if n else max(map(str, range(300000)))\n"
              "for _ in range(8): down(9000)")
    options = ["--sample", "100K"] if engine == ("heap",) else []
    tally(*engine, *options, "--", SYSTEM_PYTHON, "-c", script)
    deep = tally.folded("-m", metric_of(engine)).where(lambda stack: stack.count("down") >= 8192)
    assert deep and deep == deep.truncated()


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ENGINES)
def test_unknown_version_gives_native_stacks_and_a_gap(tally, engine):
    tally(*engine, "--", "python-3.8", SPLIT, 200)
    assert re.search(r"Python 3\.8.*native frames", gaps(tally)["partly_recorded"])
    assert tally.folded("-m", metric_of(engine)).through("_PyEval_EvalFrameDefault")


@pytest.mark.heavy
@pytest.mark.parametrize("engine", CAPTURES)
def test_users_own_perf_flag_adds_no_frames(tally, engine):
    tally(*engine, "--", "sh", "-c", f"python-3.13 -Xperf {SPLIT} 1000 & wait; rm /tmp/perf-$!.map")
    assert_split(tally)


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ENGINES)
def test_one_interpreter_inside_another(tally, engine):
    inner = "def inside():\n    for i in range(20000): 7 ** 1000\ninside()"
    tally(*engine, "--", "python-3.13", "-c", "import _interpreters as i\n"
          f"def outside(): i.exec(i.create(), {inner!r})\noutside()")
    stacks = tally.folded("-m", metric_of(engine)).through("inside")
    assert stacks and stacks == stacks.through("<module>", "outside")


def test_state_that_is_freed_during_the_search_for_a_thread(tally, build):
    script = ("import sys\nfrom ctypes import *\npythonapi.PyThreadState_Get.restype = c_void_p\n"
              "state = c_void_p(pythonapi.PyThreadState_Get())\n"
              "CDLL(sys.argv[1]).run_beside_vanishing_state(state)")
    library = build("python_vanishing.c", "-shared", "-fPIC")
    tally(*TIMER, "--", SYSTEM_PYTHON, "-c", script, library)
    assert tally.folded().through("stranger")
