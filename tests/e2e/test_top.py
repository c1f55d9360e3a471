"""tally top, on a real pseudo-terminal whose screen pyte keeps."""
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pyte
import pytest

from harness import let_run, needs_perf_events, needs_root, run, wait_until

pytestmark = needs_perf_events

DOWN, ENTER, ESCAPE = "j", "\r", "\x1b"


class Top:
    def __init__(self, tally, *arguments, under=()):
        self.master, self.terminal = pty.openpty()
        self.screen = pyte.Screen(1, 1)
        self.stream = pyte.ByteStream(self.screen)
        self.set_size(24, 120)
        self.modes = termios.tcgetattr(self.terminal)
        self.process = tally.start("top", *arguments, stdin=self.terminal, stdout=self.terminal,
                                   env={"TERM": "linux", "LC_ALL": "C.UTF-8"}, under=under)

    def set_size(self, lines, columns):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def text(self):
        while select.select([self.master], [], [], 0)[0]:
            self.stream.feed(os.read(self.master, 1 << 16))
        return "\n".join(self.screen.display)

    def expect(self, pattern):
        try:
            wait_until(lambda: re.search(pattern, self.text(), re.MULTILINE), pattern)
        except AssertionError as error:
            raise AssertionError(self.text()) from error

    def press(self, keys):
        os.write(self.master, keys.encode())


@pytest.fixture
def top():
    started = []
    yield lambda *arguments, **options: started.append(Top(*arguments, **options)) or started[-1]
    for view in started:
        os.close(view.master)
        os.close(view.terminal)


def start_server(tally, program):
    server = tally.spawn(program, stdin=subprocess.PIPE)
    server.stdout.readline()
    return server


def test_hottest_function_and_its_callers(any_tally, top, build):
    view = top(any_tally, "-p", start_server(any_tally, build("server.c")).pid)
    view.expect(r"function +image *\n +[5-9]\d\.\d% +\S+ +spin +server")
    view.press(ENTER)
    view.expect("caller  serve")
    view.press(ESCAPE)
    view.expect("function +image")
    view.press("t")
    view.expect(r"function +image *\n.* 100(\.0)?% ")
    view.press("q")
    assert view.process.wait() == 0
    assert termios.tcgetattr(view.terminal) == view.modes
    assert not list(any_tally.directory.iterdir())


def test_without_perf_events_it_attaches_the_timer(tally, top, build):
    server = start_server(tally, build("server.c"))
    view = top(tally, "-p", server.pid, under=[build("refuse.c"), "perf_event_open"])
    view.expect(r"function +image *\n +\S+ +\S+ +spin +server")
    timers = Path(f"/proc/{server.pid}/timers")
    assert timers.read_text()
    view.press("q")
    assert view.process.wait() == 0
    assert not timers.read_text() and server.poll() is None


@needs_root
def test_machine_view_follows_the_last_seconds(tally, top, own_program):
    program = own_program("server.c")
    view = top(tally, "--image", program)
    view.expect("no samples just now")
    server = start_server(tally, program)
    view.expect("spin +server")
    view.press("bb")
    view.expect(f"server.* pid {server.pid}")
    server.kill()
    view.expect("no samples just now")


@needs_root
def test_the_end_of_a_process_with_generated_code_closes_nothing_else(tally, top, own_program):
    program = own_program("server.c")
    view = top(tally, "--image", program)
    view.expect("no samples just now")
    run(sys.executable, "-c", "import mmap, os; code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, "
        "mmap.PROT_EXEC); os.fork() and os.wait()")
    start_server(tally, program)
    view.expect("spin +server")
    assert os.readlink(f"/proc/{view.process.pid}/fd/0") == os.ttyname(view.terminal)


@pytest.mark.slow
def test_lost_samples_show_while_they_are_in_the_window(user_tally, top, build):
    server = start_server(user_tally, build("server.c"))
    view = top(user_tally, "-p", server.pid)
    view.expect(r"\Alast .*\n *\n.*function.*\n.*spin")
    view.process.send_signal(signal.SIGSTOP)
    let_run(server.pid, 2000)
    view.process.send_signal(signal.SIGCONT)
    view.expect(r"^[\d,]+ samples .* were lost")
    server.send_signal(signal.SIGSTOP)
    view.expect(r"\Alast .*\n *\n.*function")


def test_time_in_the_kernel_is_sampled_or_a_gap(any_tally, top):
    copier = any_tally.spawn("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M")
    view = top(any_tally, "-p", copier.pid)
    view.expect(r"\[kernel\]|^\S+ m?s of the CPU time is in no sample: the time in the kernel")
    assert ("[kernel]" in view.text()) != ("in no sample" in view.text())


def test_tiny_window_and_the_end_of_the_process(tally, top, build):
    server = start_server(tally, build("server.c"))
    view = top(tally, "-p", server.pid)
    view.expect("spin")
    for size in (2, 5), (10, 40):
        view.set_size(*size)
        view.process.send_signal(signal.SIGWINCH)
        view.press(DOWN * 3)
    view.expect(r"\Alast .*\n(.*\n){8}.*q quit")
    server.kill()
    assert f"pid {server.pid} has ended" in tally.finish(view.process).stderr


def test_needs_a_terminal(tally):
    assert "needs a terminal" in tally.error("top", "-p", os.getpid())
