"""A launched command gets each signal once and in order, however it was sent."""
import ctypes
import fcntl
import os
import pty
import select
import signal
import termios
from contextlib import suppress
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGINT, SIGRTMIN, SIGTERM, SIGUSR1, SIGWINCH

import pytest

from harness import TIMEOUT, needs_perf_events, wait_until

LAST = signal.SIGRTMAX - 2
LAUNCHERS = [
    "record", "heap", "count",
    pytest.param("stat", marks=needs_perf_events),
    pytest.param("stat -r 2", marks=needs_perf_events)]


def state_of(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    return None


def family_of(pid):
    children = [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
                for child in (task / "children").read_text().split()]
    return [pid, *(member for child in children for member in family_of(child))]


class Job:
    """tell_signals.c under a launcher."""

    def __init__(self, tally, program, launcher, *arguments, **options):
        fifo = tally.directory / "told"
        os.mkfifo(fifo)
        fifo.chmod(0o666)
        self.told = open(fifo, "r+b", buffering=0)
        command = [str(word) for word in (program, fifo, *arguments)]
        words = [" ".join(command), "true"] if launcher == "compare" else ["--", *command]
        self.process = tally.start(*launcher.split(), *words, **options)
        self.pid = self.process.pid
        self.command, = self.read()

    def read(self):
        assert select.select([self.told], [], [], TIMEOUT)[0], "no signal came"
        return tuple(map(int, self.told.readline().split()))

    def received(self):
        """All signals so far. One more, which cannot overtake them, marks their end."""
        os.kill(self.pid, LAST)
        return [number for number, _ in iter(self.read, (LAST, 0))]

    def send_where(self, number, matches):
        for pid in sorted(family_of(self.pid)):
            if matches(Path(f"/proc/{pid}")):
                os.kill(pid, number)


@pytest.fixture
def start(tally, build):
    jobs = []

    def start(launcher, *arguments, runner=tally, **options):
        jobs.append(Job(runner, build("tell_signals.c"), launcher, *arguments, **options))
        jobs[-1].handle = os.pidfd_open(jobs[-1].command)
        return jobs[-1]
    yield start
    for job in jobs:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(job.handle, signal.SIGKILL)
        os.close(job.handle)
        job.told.close()


SENDERS = {
    "to Tally": lambda job, number: os.kill(job.pid, number),
    "to the group": lambda job, number: os.killpg(job.pid, number),
    "to a cgroup": lambda job, number: job.send_where(number, lambda _: True),
    "by the command's words": lambda job, number: job.send_where(
        number, lambda place: b"/told" in (place / "cmdline").read_bytes()),
    "by Tally's name": lambda job, number: job.send_where(
        number, lambda place: "tally" in (place / "comm").read_text()),
    "by Tally's file": lambda job, number: job.send_where(
        number, lambda place: (place / "exe").readlink() == Path(job.process.args[0]).resolve())}


def check_each_sender(job, number):
    for how, send in SENDERS.items():
        send(job, number)
        # Read first, since the kernel would merge a copy with one that is still pending.
        assert job.read() == (number, 0), how
        assert job.received() == [], how


@pytest.mark.parametrize("arguments", [[], ["own_group"]], ids=["in_group", "own_group"])
@pytest.mark.parametrize("launcher", [*LAUNCHERS, "compare"])
def test_once_however_it_is_sent(start, launcher, arguments):
    check_each_sender(start(launcher, *arguments), SIGUSR1 if launcher == "compare" else SIGTERM)


def test_once_for_an_ordinary_user(start, user_tally):
    job = start("record", runner=user_tally)
    check_each_sender(job, SIGTERM)
    os.kill(job.pid, signal.SIGPWR)
    user_tally.finish(job.process)


@pytest.mark.parametrize("launcher", LAUNCHERS[:3])
def test_every_signal_is_passed_on(tally, start, launcher):
    job = start(launcher)
    numbers = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGTSTP,
                                        signal.SIGCHLD, signal.SIGPWR}
    for number in sorted(numbers):
        os.kill(job.pid, number)
        assert job.read() == (number, 0)
    os.kill(job.pid, signal.SIGPWR)
    assert "warning" not in tally.finish(job.process).stderr
    assert tally.json()["gaps"] == []


def test_order_is_kept(start):
    job = start("record")
    status = Path(f"/proc/{job.pid}/status")
    numbers = [SIGWINCH, SIGTERM, SIGTERM, signal.SIGALRM, SIGUSR1, SIGHUP]
    for number in numbers:
        os.kill(job.pid, number)
        wait_until(lambda: "ShdPnd:\t" + "0" * 16 in status.read_text(), "Tally to take it")
    assert job.received() == numbers


def test_queued_signals_keep_their_values(start):
    job = start("record")
    for value in range(1, 201):
        assert ctypes.CDLL(None).sigqueue(job.pid, SIGRTMIN + 1, ctypes.c_void_p(value)) == 0
    assert [job.read() for _ in range(200)] == [(SIGRTMIN + 1, value) for value in range(1, 201)]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("launcher", ["record", "compare", LAUNCHERS[-1]])
def test_job_is_suspended_and_continued(start, launcher, send):
    # The kernel does not suspend a group whose parent is in another session.
    job = start(launcher, start_new_session=False, process_group=0)
    send(job.pid, signal.SIGTSTP)
    wait_until(lambda: state_of(job.pid) == state_of(job.command) == "T", "both to stop")
    send(job.pid, SIGCONT)
    assert job.read() == (SIGCONT, 0)
    assert job.received() == []


@pytest.mark.parametrize("arguments", [[], ["own_group"]], ids=["in_group", "own_group"])
def test_terminal(start, arguments):
    terminal, device = pty.openpty()
    job = start("record", *arguments, stdin=device,
                preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    os.close(device)
    os.write(terminal, b"\x03")
    assert job.read() == (SIGINT, 0)
    termios.tcsetwinsize(terminal, (30, 100))
    assert job.read() == (SIGWINCH, 0)
    assert job.received() == []
    os.close(terminal)
    assert [job.read(), job.read()] == [(SIGHUP, 0), (SIGCONT, 0)]


@pytest.mark.parametrize("how", SENDERS)
def test_compare_interrupts_once(tally, start, how):
    job = start("compare")
    SENDERS[how](job, SIGTERM)
    tally.finish(job.process, -SIGTERM)
    assert job.read() == (SIGTERM, 0)
    assert not select.select([job.told], [], [], 0)[0]


@needs_perf_events
def test_repeats_of_a_short_command_can_be_ended(tally):
    process = tally.start("stat", "-r", "10000", "--", "sh", "-c", "echo >>runs")
    runs = tally.directory / "runs"
    wait_until(lambda: runs.exists() and runs.stat().st_size > 2, "some runs")
    process.terminate()
    assert "task-clock" in tally.finish(process, 128 + SIGTERM).stderr


def test_witnesses_die_with_the_recorder(start):
    job = start("record")
    witnesses = set(family_of(job.pid)) - {job.pid, job.command}
    assert len(witnesses) == 2
    job.process.kill()
    wait_until(lambda: all(state_of(pid) in (None, "Z") for pid in witnesses), "them to end")


def test_signals_outlast_the_witnesses(start):
    job = start("record")
    for pid, number in zip(set(family_of(job.pid)) - {job.pid, job.command},
                           [signal.SIGKILL, signal.SIGSTOP]):
        os.kill(pid, number)
    os.kill(job.pid, SIGTERM)
    assert job.received() == [SIGTERM]


def test_background_job_stops_for_input_and_reads_it_later(tally):
    terminal, device = pty.openpty()
    script = 'set -m; "$0" record -- head -1 & wait $!; echo $?; fg >/dev/null'
    shell = tally.spawn("bash", "-c", script, tally.binary, stdin=device, stderr=device,
                        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    assert int(shell.stdout.readline()) == 128 + signal.SIGTTIN
    os.write(terminal, b"typed\n")
    assert tally.finish(shell).stdout == "typed\n"
    os.close(device)
    os.close(terminal)
