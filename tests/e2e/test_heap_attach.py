"""tally heap -p: it harms nothing, leaves nothing, and says why when it may not."""
import errno
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest

from attaching import (attached, begin, code_of, gaps, let_work, mappings, start, status_of,
                       traces)
from harness import HEAP_FLAGS, MIB, needs_root, wait_until

TIMED_CALLS = {"epoll_wait": 0, "epoll_pwait": 0, "nanosleep": 0, "poll": 0, "ppoll": 0,
               "sigtimedwait": -1, "semtimedop": -1}
OTHER_CALLS = {"read": 0, "write": MIB, "recv": MIB}
WAIT_MS = 1500


@pytest.fixture
def program(build):
    return build("any_allocator.c", *HEAP_FLAGS)


def test_detaching_restores_all_and_attaching_again_works(any_tally, program):
    process = start(any_tally, program)
    before = traces(process.pid)
    left = []
    for options in 2 * ([], ["--leaks"]):
        any_tally("heap", *options, "-p", process.pid, "--duration", "10ms")
        assert traces(process.pid) == before
        left.append(mappings(process.pid))
    assert left[1] == left[2] == left[3]
    size = int(status_of(process.pid)["VmSize"].split()[0]) << 10
    with attached(any_tally, process.pid, "--leaks"):
        assert code_of(process.pid) != before["code"]
        let_work(process)
    after = traces(process.pid)
    # The C library installs a handler for its first thread, whose stack and arena it keeps.
    assert after == before | {"SigCgt": after["SigCgt"]} and int(after["SigCgt"], 16) == 1 << 32
    assert (int(status_of(process.pid)["VmSize"].split()[0]) << 10) - size < 100 * MIB
    assert any_tally.selves("live-bytes")["keep"] == 100_000
    assert "growth since attaching" in any_tally("report").stdout
    any_tally.finish(process)


def test_marks_by_the_targets_pid_and_its_end(tally, program):
    process = start(tally, program)
    recorder = begin(tally, process.pid)
    tally("ctl", process.pid, "mark", "idle")
    let_work(process)
    tally.finish(process)
    tally.finish(recorder)
    assert not tally.selves("live-bytes", "--at", "idle")
    assert tally.selves("live-bytes")["keep"] == 100_000


@pytest.mark.parametrize("calls", [[*OTHER_CALLS, *TIMED_CALLS], ["epoll_wait"], ["nanosleep"],
                                   ["write"], ["ppoll"]], ids=lambda calls: calls[0])
def test_blocked_calls_go_on(user_tally, build, calls):
    process = start(user_tally, build("blocked_calls.c"), WAIT_MS, *calls)
    time.sleep(WAIT_MS / 2000)
    for options in [], ["--leaks"]:
        user_tally("heap", "--no-children", *options, "-p", process.pid, "--duration", "10ms")
    lines = [line.split() for line in user_tally.finish(process).stdout.splitlines()]
    assert sorted(line[0] for line in lines) == sorted(calls)
    for name, result, cause, milliseconds in lines:
        assert int(result) == (TIMED_CALLS | OTHER_CALLS)[name], name
        assert int(cause) == (errno.EAGAIN if int(result) < 0 else 0), name
        # A timeout that began afresh would make it half as long again.
        assert name in OTHER_CALLS or WAIT_MS <= int(milliseconds) < WAIT_MS * 1.45, name


def test_descendants_and_later_programs(user_tally, program, build):
    static = build("any_allocator.c", *HEAP_FLAGS, "-static")
    script = f"{program}; {program} </dev/null >/dev/null; {static} </dev/null >/dev/null; true"
    for options, count in ([], 3), (["--no-children"], 2):
        shell = start(user_tally, "sh", "-c", script)
        recorder = begin(user_tally, shell.pid, *options)
        let_work(shell)
        user_tally.finish(shell)
        user_tally.finish(recorder)
        assert user_tally.selves("live-bytes")["keep"] == count * 100_000
        assert gaps(user_tally) == {}


def test_fork_at_the_first_moment_is_recorded(tally, build):
    process = start(tally, build("fork_at_attach.c", *HEAP_FLAGS, "-fPIE", "-pie"))
    tally("heap", "-p", process.pid)
    assert tally.selves("live-bytes")["keep"] == 1000


def test_exec_from_a_thread_while_the_others_are_seized(user_tally, build):
    """Such a program may get away from each attempt, but neither side may hang."""
    process = start(user_tally, build("exec_loop.c", "-pthread"))
    for _ in range(8):
        result = user_tally("heap", "-p", process.pid, "--duration", "10ms", status=None)
        assert result.returncode == 0 or "cannot attach" in result.stderr
    assert process.poll() is None
    before = mappings(process.pid)
    wait_until(lambda: mappings(process.pid) != before, "it to go on")


def test_forks_are_restored_too(tally):
    shell = start(tally, "bash", "-c", "echo ready; read; (echo done; read); true")
    before = code_of(shell.pid)
    with attached(tally, shell.pid):
        let_work(shell)
        child = int(Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text())
        assert code_of(child) != before
    assert code_of(child) == before == code_of(shell.pid)
    tally.finish(shell)


def test_a_killed_recorder_is_cleaned_up_after(tally, program):
    process = start(tally, program)
    before = traces(process.pid)["code"]
    recorder = begin(tally, process.pid)
    recorder.kill()
    recorder.wait()
    let_work(process)
    tally("heap", "-p", process.pid, "--duration", "10ms")
    assert code_of(process.pid) == before
    tally.finish(process)


@needs_root
@pytest.mark.parametrize("user", ["root", "nobody"])
def test_in_a_container(tally, build, user):
    static = build("any_allocator.c", *HEAP_FLAGS, "-static")
    outer = start(tally, "unshare", "--pid", "--net", "--mount", "--ipc", "--fork", "--kill-child",
                  "chroot", f"--userspec={user}", static.parent, f"/{static.name}")
    with attached(tally, outer.pid):
        let_work(outer)
    assert tally.folded("-m", "live-bytes").through("main", "keep").total() == 100_000
    tally.finish(outer)


def assert_refused(runner, process, cause, **options):
    before = mappings(process.pid), code_of(process.pid)
    assert cause in runner.error("heap", "-p", process.pid, status=125, **options)
    assert (mappings(process.pid), code_of(process.pid)) == before
    assert not runner.profile.exists()


def test_a_stopped_process_is_refused(tally, program):
    process = start(tally, program)
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: status_of(process.pid)["State"].startswith("T"), "it to stop")
    assert_refused(tally, process, f"kill -CONT {process.pid}")
    assert status_of(process.pid)["State"].startswith("T")


def test_one_that_stops_later_is_restored_and_stays_stopped(tally, program):
    process = start(tally, program)
    before = traces(process.pid)
    with attached(tally, process.pid):
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_of(process.pid)["State"].startswith("T"), "it to stop")
    assert traces(process.pid) == before
    wait_until(lambda: status_of(process.pid)["State"].startswith("T"), "it to stop again")
    process.send_signal(signal.SIGCONT)
    let_work(process)


def test_a_debugger_is_named(tally, program):
    process = start(tally, program)
    tally.spawn("strace", "-o", "/dev/null", "-p", process.pid)
    wait_until(lambda: status_of(process.pid)["TracerPid"] != "0", "strace")
    assert_refused(tally, process, "strace")


def test_an_earlier_tracer_of_ours_is_waited_for(tally, program):
    process = start(tally, program)
    named_like_ours = shutil.copy(shutil.which("strace"), tally.directory / "tally tracer")
    tracer = tally.spawn(named_like_ours, "-o", "/dev/null", "-p", process.pid)
    wait_until(lambda: status_of(process.pid)["TracerPid"] != "0", "the tracer")
    recorder = tally.start("heap", "-p", process.pid, "--duration", "10ms")
    time.sleep(0.6)
    tracer.kill()
    tally.finish(recorder)


def test_a_second_recorder_is_refused(tally, program):
    process = start(tally, program)
    with attached(tally, process.pid) as first:
        assert str(first.pid) in tally.error("heap", "-o", "second", "-p", process.pid, status=125)
        let_work(process)
    assert tally.selves("live-bytes")["keep"] == 100_000


@needs_root
def test_another_users_process_is_refused(tally, user_tally, program):
    assert_refused(user_tally, start(tally, program), "as root")


def test_our_own_filter_is_named(tally, build, program):
    assert_refused(tally, start(tally, program), "seccomp filter that tally runs under",
                   under=[build("refuse.c"), "ptrace"])


@needs_root
def test_the_targets_filter_is_read_or_respected(tally, user_tally, build, program):
    refuse = build("refuse.c")
    process = start(user_tally, refuse, "kill:memfd_create", program)
    assert_refused(user_tally, process, "seccomp")
    with attached(tally, process.pid):
        let_work(process)
    assert tally.selves("live-bytes")["keep"] == 100_000
    user_tally.finish(process)
    tally.profile.unlink()
    assert_refused(tally, start(user_tally, refuse, "kill:mremap", program), "forbids mremap")


@pytest.mark.parametrize("options, cause", [
    (["-p", 2 ** 22 + 1], "no such process"), (["-p", 1, "--", "true"], "not both"),
    (["-p", 1, "--fds"], "--fds"), (["-p", 1, "--with-cpu"], "tally record -p")])
def test_bad_options(tally, options, cause):
    assert cause in tally.error("heap", *options, status=125)


@pytest.mark.parametrize("cycles", [15, pytest.param(None, marks=pytest.mark.heavy)])
def test_cycles_with_killed_recorders(user_tally, build, cycles):
    """TALLY_ATTACH_CYCLES and TALLY_ATTACH_SEED make a longer or another round."""
    cycles = cycles or int(os.environ.get("TALLY_ATTACH_CYCLES", 100))
    chance = random.Random(os.environ.get("TALLY_ATTACH_SEED", cycles))
    process = start(user_tally, build("attach_stress.c", *HEAP_FLAGS),
                    build("attach_stress.c", *HEAP_FLAGS, "-shared", "-fPIC"))
    libc = next(start for start, _, mode, path in mappings(process.pid)
                if "x" in mode and "/libc.so" in path)
    before = code_of(process.pid)[libc]
    for cycle in range(cycles):
        command = chance.choice([["heap"], ["heap", "--sample", "4K"], ["heap", "--leaks"],
                                 *2 * [["record", "--capture", "timer"]]])
        recorder = user_tally.start(*command, "-p", process.pid, "--duration", "20ms")
        if cycle % 2 == 0 or cycle == cycles - 1:
            assert "could not be restored" not in user_tally.finish(recorder).stderr
        else:
            # Most of its life goes to starting and naming, so wait for a step that matters.
            steps = chance.randrange(1, 7)
            for step in range(steps):
                while recorder.poll() is None and step % 2 == (
                        status_of(process.pid)["TracerPid"] != "0"):
                    pass
            time.sleep(chance.choice([0, chance.uniform(0, 0.005)]))
            recorder.kill()
            recorder.wait()
        assert process.poll() is None, process.stdout.read()
    with attached(user_tally, process.pid):
        wait_until(lambda: user_tally.selves("alloc-count")["churn"], "allocations")
    assert code_of(process.pid)[libc] == before
    assert user_tally.finish(process).stdout == "fine\n"
