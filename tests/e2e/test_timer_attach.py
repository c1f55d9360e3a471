"""The timer capture on running processes: it samples every thread, and leaves nothing behind."""
import errno
from pathlib import Path

import pytest

from attaching import attached, begin, let_work, mappings, start, status_of, traces
from harness import HEAP_FLAGS, PROGRAMS, about, needs_root, run, wait_until

TIMER = ("record", "--capture", "timer")
WORKERS = ["woken", "cramped", "with_own_stack", "from_handler", "newborn", "forked"]
WORK_MS = 200


@pytest.fixture
def program(build):
    return build("attach_timers.c", *HEAP_FLAGS, "-Wl,-z,now")


def timers_of(pid):
    return Path(f"/proc/{pid}/timers").read_text()


def assert_all_are_sampled(runner):
    stacks = runner.folded()
    for worker in WORKERS:
        assert stacks.through(worker, "spin").total() == about(WORK_MS), worker
    assert not stacks.through("spin").truncated()


@pytest.mark.slow(unless="user_tally")
def test_all_threads_are_sampled_and_left_as_they_were(any_tally, program):
    process = start(any_tally, program)
    let_work(process)
    before = traces(process.pid)
    with attached(any_tally, process.pid, command=TIMER):
        assert timers_of(process.pid)
        let_work(process, WORK_MS)
    assert_all_are_sampled(any_tally)
    assert any_tally.json()["gaps"] == []
    left = []
    for _ in range(3):
        assert traces(process.pid) == before and not timers_of(process.pid)
        let_work(process)
        any_tally(*TIMER, "-p", process.pid, "--duration", "10ms")
        left.append(mappings(process.pid))
    assert left[0] == left[1] == left[2]
    any_tally.finish(process)


@pytest.mark.slow
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-static"), ("musl-gcc", "-pie"), ("musl-gcc", "-static")])
def test_other_c_libraries(user_tally, build, compiler, flags):
    process = start(user_tally, build("attach_timers.c", *HEAP_FLAGS, flags, "-Wl,-z,now",
                                      compiler=compiler))
    with attached(user_tally, process.pid, command=TIMER):
        let_work(process, WORK_MS)
    for worker in WORKERS:
        assert user_tally.folded().through(worker, "spin").total() == about(WORK_MS), worker
    let_work(process, 20)
    user_tally.finish(process)


@needs_root
@pytest.mark.slow
def test_in_a_container(tally, build):
    static = build("attach_timers.c", *HEAP_FLAGS, "-static")
    outer = start(tally, "unshare", "--pid", "--net", "--mount", "--fork", "--kill-child",
                  "chroot", "--userspec=nobody", static.parent, f"/{static.name}")
    inner = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    with attached(tally, inner, command=TIMER):
        let_work(outer, WORK_MS)
    assert_all_are_sampled(tally)
    assert not timers_of(inner)
    let_work(outer, 20)
    tally.finish(outer)


def test_it_stands_in_where_perf_events_are_refused(user_tally, build):
    refuse = [build("refuse.c"), "perf_event_open"]
    script = f"echo ready; read line; {build('named.c')} 400; true"
    # Both run under the one filter, as in a container.
    shell = user_tally.spawn(
        *refuse, "sh", "-c",
        f"mkfifo go; sh -c '{script}' <>go >said & until [ -s said ]; do sleep 0.01; done; "
        f"{user_tally.binary} record -p $! & until [ -e profile.tally ]; do sleep 0.01; done; "
        "echo >go; wait $!")
    said = user_tally.finish(shell).stderr
    assert "using the timer capture" in said
    assert user_tally.folded().through("spin").total() == about(400)


@pytest.mark.slow
def test_a_killed_recorder_leaves_it_running(user_tally, program):
    process = start(user_tally, program)
    let_work(process)
    before = traces(process.pid)
    recorder = begin(user_tally, process.pid, command=TIMER)
    recorder.kill()
    recorder.wait()
    let_work(process, 20)
    with attached(user_tally, process.pid, command=TIMER):
        let_work(process, WORK_MS)
    assert_all_are_sampled(user_tally)
    assert traces(process.pid) == before and not timers_of(process.pid)
    let_work(process)
    user_tally.finish(process)


def test_blocked_calls_go_on(user_tally, build):
    results = {"read": 0, "epoll_wait": 0, "nanosleep": 0, "poll": 0, "ppoll": 0,
               "sigtimedwait": -1}
    process = start(user_tally, build("blocked_calls.c"), 1000, *results)
    for frequency in 999, 100_000:
        user_tally(*TIMER, "-F", frequency, "-p", process.pid, "--duration", "10ms")
    lines = [line.split() for line in user_tally.finish(process).stdout.splitlines()]
    assert {name: int(result) for name, result, _, _ in lines} == results
    assert {int(cause) for _, _, cause, _ in lines} == {0, errno.EAGAIN}


def test_the_default_action_of_its_signal_comes_back(tally):
    shell = start(tally, "sh", "-c", "echo ready; while :; do :; done")
    before = traces(shell.pid)
    tally(*TIMER, "-p", shell.pid, "--duration", "100ms")
    assert tally.folded() and traces(shell.pid) == before and not timers_of(shell.pid)
    assert shell.poll() is None


@pytest.mark.slow
def test_go_keeps_the_stacks_that_it_has_taken(tally, tmp_path):
    run("go", "build", "-o", tmp_path / "faults", PROGRAMS / "attach_faults.go")
    process = start(tally, tmp_path / "faults")
    for _ in range(3):
        with attached(tally, process.pid, command=TIMER):
            let_work(process)
        assert tally.folded().through("main.spin")
        let_work(process)
    tally.finish(process)


def test_refusals_name_cause_and_remedy(tally, build, program):
    process = start(tally, program)
    line = tally.error("record", "-p", process.pid, status=125,
                       under=[build("refuse.c"), "perf_event_open", build("refuse.c"), "ptrace"])
    assert "allow ptrace" in line and "perf" in line
    assert "leave out -e" in tally.error(*TIMER, "-e", "page-faults", "-p", process.pid, status=125)
    recorder = tally.start(*TIMER, "-o", "first", "--", "sh", "-c", "echo $$; exec sleep 60")
    pid = int(recorder.stdout.readline())
    wait_until(lambda: status_of(pid)["Name"] == "sleep" and timers_of(pid), "the agent")
    assert "under another tally" in tally.error(*TIMER, "-p", pid, status=125)
