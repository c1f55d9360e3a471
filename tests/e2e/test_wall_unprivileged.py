"""tally record --wall for an ordinary user, whose recorder reads waits' stacks from outside."""
import shutil
import subprocess

import pytest

from harness import MS, PROGRAMS, needs_perf_events, needs_root, run
from pythons import SYSTEM_PYTHON

PLACES = "wait_places.c"
FRAMES = [
    ("main", "frames", "fixed_frame", "nap"),
    ("main", "frames", "grows_frame", "nap"),
    ("main", "frames", "aligns_frame", "nap"),
    ("main", "frames", "recurses", "recurses", "recurses", "nap"),
    ("main", "frames", "awaits_any_signal", "sigtimedwait"),
    ("main", "frames", "spawns", "vfork"),
    ("start_thread", "starts_with_array", "nap"),
    ("__restore_rt", "handles", "nap"),
]


@pytest.fixture(params=[pytest.param("perf", marks=needs_perf_events), "timer"])
def wall(request):
    return ["record", "--wall", "--capture", request.param]


@pytest.fixture
def places(build):
    return build(PLACES, "-w")


def times_of(result):
    return {name: int(time) for name, time in map(str.split, result.stdout.splitlines())}


def test_it_falls_back_to_the_timer(user_tally, build):
    result = user_tally("record", "--wall", "--", "sleep", "0.1",
                        under=[build("refuse.c"), "perf_event_open"])
    assert "using the timer capture" in result.stderr and "no causes of waits" in result.stderr
    assert user_tally.folded("-m", "wait").through("clock_nanosleep").total() > 50 * MS


def test_long_waits_have_their_extents(user_tally, wall, places):
    times = times_of(user_tally(*wall, "--", places, "straight"))
    stacks = user_tally.folded("-m", "wall")
    for name in "shorter", "longer", "next":
        assert stacks.through("main", "straight", name).total() == \
            pytest.approx(times[name], abs=20 * MS)
    assert stacks.through("main").total() == pytest.approx(times["main"], rel=0.05)
    within = user_tally.folded("-m", "wall", "--since", "200ms", "--until", "300ms")
    assert within.through("longer").total() == within.total() == pytest.approx(100 * MS, abs=MS)


@pytest.mark.slow(unless="timer")
def test_short_waits_of_a_periodic_program(user_tally, wall, places):
    times = times_of(user_tally(*wall, "--", places, "periodic"))
    blocked = user_tally.folded("-m", "blocked")
    for name, microseconds in ("shortest", 400), ("shorter", 500), ("longer", 900):
        assert blocked.share("main", "periodic", name) == \
            pytest.approx(microseconds / 1800, abs=0.08)
    assert user_tally.json("-m", "wall")["total"] == pytest.approx(times["main"], rel=0.05)


@pytest.mark.slow(unless="O0")
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0"), ("gcc", "-O2"), ("gcc", "-fno-omit-frame-pointer -static"),
    ("gcc", "-fno-omit-frame-pointer -fstack-clash-protection -fcf-protection -fno-plt"),
    ("clang", "-O0"), ("clang", "-fno-omit-frame-pointer")])
def test_frames_that_need_the_frame_pointer(user_tally, wall, build, compiler, flags):
    user_tally(*wall, "--", build(PLACES, "-w", *flags.split(), compiler=compiler), "frames")
    blocked = user_tally.folded("-m", "blocked")
    for calls in FRAMES:
        assert blocked.through(*calls), calls
    assert not blocked.through("nap").truncated()


def test_the_agent_is_in_no_stack(user_tally):
    user_tally("record", "--wall", "--capture", "timer", "--", "sh", "-c",
               "for i in $(seq 30); do sleep 0.2 & done; wait")
    asleep = user_tally.folded("-m", "blocked").through("clock_nanosleep").total()
    has_fallen_behind = any("fell behind" in gap["text"] for gap in user_tally.json()["gaps"])
    assert asleep > (0 if has_fallen_behind else 30 * 150 * MS)
    assert not [name for name in user_tally.rows("-m", "wait", "--by", "image", "--all")
                if "agent" in name]


@pytest.mark.slow
@needs_perf_events
def test_time_in_the_kernel_is_part_of_a_life(user_tally, build):
    result = user_tally("record", "--wall", "--capture", "perf", "--", build("waits.c", "-w"),
                        "frequent")
    threads = user_tally.json("-m", "wall", "--by", "thread")["rows"]
    lives = [row["self"] / MS for row in threads if row["tid"] != row["pid"]]
    assert sum(lives) == pytest.approx(sum(map(float, result.stdout.split())), rel=0.05)


@pytest.mark.slow(unless="timer")
def test_preemptions_are_where_the_thread_runs(user_tally, wall, build):
    user_tally(*wall, "--", build("waits.c", "-w"), "crowded")
    waits = user_tally.folded("-m", "wait").through("competes")
    preempted = waits.where(lambda stack: stack[-1] == "[waiting for a CPU]")
    # Each of three waits while the others have their 200 ms.
    assert preempted.through("competes", "spin").total() > 750 * MS
    assert user_tally.folded("-m", "blocked").through("competes").total() < 0.05 * waits.total()


@pytest.mark.slow
def test_a_thousand_threads_that_were_waiting_already(user_tally, wall, places):
    program = user_tally.spawn(places, "crowd", stdin=subprocess.PIPE)
    program.stdout.readline()
    user_tally(*wall, "-p", program.pid, "--duration", "500ms")
    user_tally.finish(program, input="")  # which an interrupted wait would fail
    threads = user_tally.json("-m", "wait", "--by", "thread", "--focus", "idles", "--all")["rows"]
    assert len(threads) == 1000 and all(row["self"] > 400 * MS for row in threads)
    assert user_tally.folded("-m", "blocked").through("main", "crowd", "shorter")


def test_a_process_that_forbids_tracing_keeps_its_times(user_tally, wall, places):
    result = user_tally(*wall, "--", places, "undumpable")
    assert result.stderr.count("the right to trace") == 1
    report = user_tally.json("-m", "wait")
    assert report["total"] == pytest.approx(times_of(result)["main"], rel=0.1)
    assert report["truncated_by"]["wait_without_stack"] > 450 * MS
    assert any("the right to trace" in gap["text"] for gap in report["gaps"])


@needs_root
def test_a_process_that_proc_hides_is_a_gap(tally, public_tally, user_tally, places):
    hidden = ["unshare", "--mount", "sh", "-ec", 'mount -t proc -o hidepid=2 proc /proc; exec "$@"',
              "sh", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    command = public_tally, "record", "--wall", "--capture", "timer", "--", places, "undumpable"
    tally.finish(tally.spawn(*hidden, *command, cwd=user_tally.directory))
    assert any("hidepid" in gap["text"] for gap in user_tally.json("-m", "wait")["gaps"])


def test_a_library_in_the_place_of_another(user_tally, wall, build, places):
    plugins = {name.upper(): str(build(PLACES, "-w", "-shared", "-fPIC", f"-DPLUGIN={name}"))
               for name in ("first", "second")}
    user_tally(*wall, "--", places, "plugins", env=plugins)
    blocked = user_tally.folded("-m", "blocked")
    assert blocked.through("main", "plugins", "first")
    assert blocked.through("main", "plugins", "second")


def assert_python_waits(runner, has_gil=True):
    waits = runner.folded("-m", "blocked").user()
    assert waits.through("main", "nap").total() > 150 * MS
    assert waits.where(lambda stack: "idle" in stack and "[GIL]" not in stack).total() > 500 * MS
    for_gil = waits.through("compute", "[GIL]").total()
    assert for_gil > max(0.9 * waits.through("compute").total(), 100 * MS) or not has_gil
    assert not waits.through("nap", "[GIL]")


@pytest.mark.slow(unless="timer")
def test_python(user_tally, wall):
    script = shutil.copy(PROGRAMS / "python_waits.py", user_tally.directory)
    user_tally(*wall, "--", SYSTEM_PYTHON, script)
    assert_python_waits(user_tally)
    assert "MainThread" in user_tally.rows("-m", "wall", "--by", "thread")


ATTACHED_PYTHON = """
import queue, signal, threading
def awaits_work(): queue.Queue().get(timeout=100)
def awaits_signal():
    while True: signal.sigtimedwait(signal.valid_signals(), 0.05)
for _ in range(20): threading.Thread(target=awaits_work).start()
print(flush=True)
awaits_signal()
"""


@pytest.mark.slow
def test_attaching_to_python(user_tally, wall):
    program = user_tally.spawn(SYSTEM_PYTHON, "-c", ATTACHED_PYTHON)
    program.stdout.readline()
    user_tally(*wall, "-p", program.pid, "--duration", "500ms")
    blocked = user_tally.folded("-m", "blocked")
    assert blocked.through("awaits_work", "Queue.get").total() > 20 * 450 * MS
    assert blocked.through("<module>", "awaits_signal", "sigtimedwait").total() > 200 * MS
    assert blocked.share("[waiting for Tally]") < 0.01
    # A timed wait that was stopped goes on as restart_syscall().
    kinds = user_tally.json()["waits"]["kinds"]
    assert max(kinds, key=lambda kind: kind["total"])["kind"] == "thread"


@pytest.mark.slow
def test_each_version_of_python(tally, python):
    tally("record", "--wall", "--capture", "timer", "--", python, PROGRAMS / "python_waits.py")
    flags = run(python, "-c", "import sys; print(sys.abiflags)")
    assert_python_waits(tally, has_gil=not flags.startswith("t"))


def test_go(user_tally, wall):
    program = user_tally.directory / "waits"
    run("go", "build", "-o", program, PROGRAMS / "waits.go")
    user_tally(*wall, "--", program)
    blocked = user_tally.folded("-m", "blocked")
    assert blocked.through("main.main", "main.readsPipe", "syscall.Read").total() > 250 * MS
    assert blocked.truncated().total() < 0.05 * blocked.total()
