"""Names and stacks of generated code, of Go, and of containers."""
import os
import signal
from pathlib import Path

import pytest

from harness import PROGRAMS, needs_root, run

# Name others, with spaces between, to test them too.
GOS = ["go", *os.environ.get("TALLY_GOS", "").split()]


@pytest.fixture
def jit(build):
    return build("jit.c", "-w")


@pytest.fixture
def record_jit(tally, recorder, jit):
    def record(mode):
        result = tally(*recorder, "--", jit, mode)
        (tally.directory / result.stdout.strip()).unlink()
        return tally.folded().user(), result.stderr
    return record


def assert_no_litter(runner, pids):
    assert [path.name for path in runner.directory.iterdir()] == ["profile.tally"]
    assert not any(Path(f"/tmp/perf-{pid}.map").exists() for pid in pids.split())


@pytest.mark.parametrize("mode", ["map", "dump", "dump_at_exit"])
def test_code_that_moves_and_is_replaced(record_jit, mode):
    stacks, _ = record_jit(mode)
    for caller, name in ("runs_first", "first"), ("runs_moved", "first"), ("runs_second", "second"):
        assert stacks.through(caller).share(caller, name) > 0.85
    assert stacks.share("main") > 0.95


def test_names_that_come_at_exit(record_jit):
    assert record_jit("map_at_exit")[0].share("runs_first", "first") > 0.9


@needs_root
def test_a_map_of_another_user_is_not_used(record_jit):
    stacks, messages = record_jit("map_of_another_user")
    assert "first" not in stacks.names() and "process's own user" in messages


@pytest.mark.heavy
@pytest.mark.parametrize("go", GOS)
@pytest.mark.parametrize("options", [
    ["-ldflags=-s -w"], [], ["-buildmode=pie", "-ldflags=-s -w"],
    ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"]], ids=" ".join)
def test_go(tally, record, public_directory, go, options):
    run(go, "build", *options, "-o", tally.directory / "hot", PROGRAMS / "hot.go",
        env=os.environ | {"GOCACHE": str(public_directory / "go"), "CGO_ENABLED": "1", "CC": "gcc"})
    stacks = record("./hot")
    assert stacks.share("main.outer", "main.hot") > 0.4
    assert stacks.through("main.hot").share("main.hot", "main.mix") > 0.3
    assert stacks.truncated().total() < 0.02 * stacks.total()
    assert "hot.go:9" in tally("report", "--by", "line").stdout


@needs_root
def test_a_container_that_has_gone(tally, recorder, build, jit):
    (tally.directory / "inside").mkdir()
    script = f"""mount -t tmpfs none inside; cp {jit} inside/compiler
        cp {build('waits.c', '-w')} inside/short; cd inside; mount -t tmpfs none /tmp
        ./compiler map; ./short events"""
    tally(*recorder, "--", "unshare", "--mount", "--pid", "--fork", "sh", "-ec", script)
    stacks = tally.folded().user()
    assert stacks.through("runs_second").share("second") > 0.85
    assert stacks.through("main", "events", "spin") and not list(tally.directory.glob("inside/*"))


@needs_root
def test_programs_that_end_before_the_recorder_hears_of_them(tally, build):
    (tally.directory / "inside").mkdir()
    script = f"""mount -t tmpfs none inside; cp {build('waits.c', '-w')} inside/short
        sleep 0.1; kill -STOP $PPID; inside/short events; echo done"""
    recorder = tally.start("record", "--", "unshare", "--mount", "sh", "-ec", script)
    assert recorder.stdout.readline() == "done\n"
    recorder.send_signal(signal.SIGCONT)
    tally.finish(recorder)
    assert tally.folded().user().through("main", "events", "spin")
