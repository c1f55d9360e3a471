"""Marks from tally ctl and from the program, pools, and who may use the control socket."""
import subprocess

import pytest

from harness import HEAP_FLAGS, ROOT, about, needs_root, run
from spanning import marks


@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++"])
def test_marks_from_the_program(any_tally, build, compiler):
    any_tally("heap", "--", build("marks.c", *HEAP_FLAGS, compiler=compiler), "phases")

    def live(*arguments):
        return {name.split("(")[0]: size
                for name, size in any_tally.selves("live-bytes", *arguments).items()
                if name.startswith(("loading", "serving"))}

    assert marks(any_tally) == ["loaded", "served"]
    assert live("--at", "loaded") == {"loading": 5000}
    assert live("--at", "served") == {"serving": 3000}
    assert live("--since", "loaded", "--until", "served") == {"loading": -5000, "serving": 3000}
    assert live("--since", "served") == {"serving": 7}


def test_pool(tally, heap):
    heap("marks.c", "pool")
    for metric, value in {"pool-bytes": 1212, "pool-count": 101, "pool-live-bytes": 492,
                          "pool-live-count": 41, "pool-peak-bytes": 1200}.items():
        stacks = tally.folded("-m", metric)
        assert stacks.through("main", "pool", "take_from_pool").total() == stacks.total() == value
    assert tally.selves("live-bytes") == {"loading": 1200}


@pytest.mark.parametrize("mode", ["phases", "pool"])
def test_header_does_nothing_without_tally(build, mode):
    assert run(build("marks.c", *HEAP_FLAGS), mode) == ""


@pytest.mark.parametrize("language", [
    "gcc -xc -std=c89", "clang -xc -std=c11", "g++ -xc++ -std=c++98",
    "clang++ -xc++ -std=c++20"])
def test_header_draws_no_warnings(language):
    run(*language.split(), "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only",
        f"-I{ROOT / 'include'}", "-",
        input='#include "tally.h"\nvoid f(void) { TALLY_SPAN("f"); }\n')


class Server:
    def __init__(self, tally, build, *recorder):
        self.process = tally.start(*recorder, "--", build("marks.c", *HEAP_FLAGS), "server",
                                   stdin=subprocess.PIPE)
        self.pid = int(self.process.stdout.readline())

    def serve(self, count):
        for _ in range(count):
            print(file=self.process.stdin, flush=True)
            self.process.stdout.readline()


def test_marks_from_outside(any_tally, build):
    server = Server(any_tally, build, "heap")
    server.serve(2)
    any_tally("ctl", server.process.pid, "mark", "warm & ready")
    assert any_tally.selves("live-bytes", "--at", "warm & ready")["serving"] == 200
    server.serve(3)
    any_tally("ctl", server.pid, "mark")
    server.serve(1)
    any_tally.finish(server.process)
    assert any_tally.selves("live-bytes", "--since", "1", "--until", "2") == {"serving": 300}
    assert any_tally.selves("live-bytes")["serving"] == 600


@pytest.mark.parametrize("capture", ["auto", "timer"])
def test_marks_in_a_recording_of_time(tally, build, capture):
    server = Server(tally, build, "record", "--capture", capture)
    server.serve(2)
    tally("ctl", server.pid, "mark", "half")
    server.serve(4)
    tally.finish(server.process)
    assert tally.folded("--until", "half").through("spin").total() == about(100)
    assert tally.folded("--since", "half").through("spin").total() == about(200)


@needs_root
def test_only_the_owner_may_set_marks(tally, user_tally, build):
    server = Server(tally, build, "heap")
    for pid in server.process.pid, server.pid:
        assert "permission denied" in user_tally.error("ctl", pid, "mark", "foreign")
    tally.finish(server.process)
    assert marks(tally) == []


def test_bad_requests_leave_the_recording_alone(tally, build):
    server = Server(tally, build, "heap")
    assert "dance" in tally.error("ctl", server.pid, "dance")
    assert "bytes" in tally.error("ctl", server.pid, "mark", "x" * 100_000)
    assert "PID" in tally.error("ctl", "mark")
    server.serve(1)
    tally.finish(server.process)
    assert marks(tally) == [] and tally.selves("live-bytes")["serving"] == 100


def test_process_that_is_not_recorded(tally):
    assert "not being recorded" in tally.error("ctl", tally.spawn("sleep", "60").pid, "mark")
