"""The timer capture on running processes and on static programs."""
import errno
import os
import re
import subprocess

import pytest

from attaching import attached, let_work, start
from guests import SIGNING, on_machines
from harness import HEAP_FLAGS, PROGRAMS, TIMEOUT, about, run
from test_heap_attach import OTHER_CALLS, TIMED_CALLS, WAIT_MS
from test_timer_attach import TIMER, WORKERS

pytestmark = pytest.mark.usefixtures("quick_runs")

WORK_MS = 100
# All of a process that attaching could change, but for the agent's idle code.
TRACES = r"""cd /proc/$0; grep -E '^(Sig[CBI]|Tracer)' status; ls fd; cat timers
grep -E '^[^ ]+ ...s' maps
grep -E ' r-xp .*(/|vdso)' maps | while IFS='- ' read start end rest; do
    dd if=mem bs=4096 skip=$((0x$start / 4096)) count=$(((0x$end - 0x$start) / 4096)) | md5sum
done"""


def traces(runner, process):
    return runner.run("sh", "-c", TRACES, process.pid)


@pytest.mark.parametrize("machine, linking", [("4k", "-pie"), ("16k", "-static")])
def test_all_threads_are_sampled_and_left_as_they_were(user_tally, build, linking):
    process = start(user_tally, build("attach_timers.c", *HEAP_FLAGS, SIGNING, linking,
                                      "-Wl,-z,now"))
    let_work(process)
    before = traces(user_tally, process)
    with attached(user_tally, process.pid, command=["record"]):
        assert traces(user_tally, process) != before
        let_work(process, WORK_MS)
    stacks = user_tally.folded()
    for worker in WORKERS:
        assert stacks.through(worker, "spin").total() == about(WORK_MS), worker
    assert not stacks.through("spin").truncated() and user_tally.json()["gaps"] == []
    assert traces(user_tally, process) == before
    let_work(process)
    user_tally.finish(process)


@pytest.mark.parametrize("machine, flags", [("4k", "-DSCALABLE"), ("16k", "-DFAR")])
def test_registers_are_kept(user_tally, build, flags):
    process = start(user_tally, build("held_registers_aarch64.S", "-nostdlib", "-static", flags))
    before = traces(user_tally, process)
    with attached(user_tally, process.pid, command=TIMER):
        user_tally.let_run(process.pid, 30)
    assert user_tally.folded()
    user_tally.let_run(process.pid, 10)
    assert process.poll() is None and traces(user_tally, process) == before


@pytest.mark.parametrize("machine, flags", [("16k", "-DSCALABLE"), ("4k", "-DFAR"), ("4k", "-g")])
def test_a_thread_finds_its_way_back_from_a_killed_tracer(tally, build, flags):
    process = start(tally, build("held_registers_aarch64.S", "-nostdlib", "-static", flags))
    tally(*TIMER, "-p", process.pid, status=125,
          env={"LD_PRELOAD": str(build("dying_tracer.c", "-shared", "-fPIC"))})
    assert "memfd:" in tally.run("cat", f"/proc/{process.pid}/maps")
    tally.let_run(process.pid, 10)
    assert process.poll() is None


@on_machines("4k", "16k")
def test_blocked_calls_go_on(user_tally, build):
    """One shell does all, since an idle guest's clock would run ahead between two commands."""
    results = OTHER_CALLS | TIMED_CALLS
    program = f"{build('blocked_calls.c')} {WAIT_MS} {' '.join(results)}"
    recorder = f"{user_tally.binary} record --no-children -p $(cat pid) --duration 10ms"
    process = user_tally.spawn("sh", "-c", f"{{ sleep {WAIT_MS / 2000}; {recorder}; }} | "
                                           f"sh -c 'echo $$ >pid; exec {program}'")
    lines = [line.split() for line in user_tally.finish(process).stdout.splitlines()[1:]]
    assert user_tally.profile.exists()
    assert {name: int(result) for name, result, _, _ in lines} == results
    assert {int(cause) for _, _, cause, _ in lines} == {0, errno.EAGAIN}
    # A timeout that began afresh would make it half as long again.
    assert all(WAIT_MS <= int(time) < WAIT_MS * 1.45
               for name, _, _, time in lines if name in TIMED_CALLS)


def test_top_attaches_the_timer(user_tally, build):
    process = start(user_tally, build("held_registers_aarch64.S", "-nostdlib", "-static", "-g"))
    before = traces(user_tally, process)
    view = user_tally.spawn("script", "--quiet", "--return", "--command",
                            f"{user_tally.binary} top -p {process.pid}", "/dev/null",
                            stdin=subprocess.PIPE, env={"TERM": "linux", "SHELL": "/bin/sh"})
    shown = ""
    while not re.search(r"hold\b", shown):
        shown += (character := view.stdout.read(1))
        assert character, shown
    view.stdin.write("q")
    view.stdin.flush()
    assert view.wait(TIMEOUT) == 0 and traces(user_tally, process) == before


@pytest.mark.parametrize("machine, linking", [("4k", "-static"), ("16k", "-static-pie")])
def test_static_program(user_tally, build, linking):
    program = build("family.c", linking, SIGNING)
    user_tally(*TIMER, "--", "sh", "-c", f"{program} named_thread; true")
    assert user_tally.json()["gaps"] == []
    assert "named-worker" in user_tally.json("--by", "thread")["rows"][0]["name"]
    assert user_tally.folded().through("spin") and not user_tally.folded().truncated()


def test_go(user_tally):
    program = user_tally.directory / "faults"
    run("go", "build", "-o", program, PROGRAMS / "attach_faults.go",
        env=os.environ | {"GOARCH": "arm64"})
    process = start(user_tally, program)
    with attached(user_tally, process.pid, command=TIMER):
        let_work(process)
    assert user_tally.folded().through("main.spin")
    user_tally.finish(process)
    user_tally(*TIMER, "--", program, input="\n")
    assert user_tally.folded().through("main.spin")
