"""tally record --wall: waiting time by stack, which with CPU time adds up to a thread's life."""
import json
import signal
import time

import pytest

from harness import MS, needs_perf_events, needs_root, run, wait_until


@pytest.fixture
def waits(build):
    return build("waits.c", "-w")


def duration_of(tally):
    return json.loads(tally("info", "--format", "json").stdout)["runs"][0]["duration_ns"]


@needs_root
def test_thirds(tally, waits):
    tally("record", "--wall", "--", waits, "thirds")
    wall = tally.folded("-m", "wall").through("main", "thirds")
    for name in "computes", "sleeps", "waits_for_lock":
        assert wall.share("thirds", name) == pytest.approx(1 / 3, abs=0.08)
    assert not wall.truncated()
    assert tally.folded("-m", "blocked").through("computes").total() < 20 * MS
    totals = {name: tally.json("-m", name)["total"]
              for name in ("cpu", "wait", "wall", "blocked", "runnable")}
    assert totals["wall"] == totals["cpu"] + totals["wait"]
    assert totals["wait"] == totals["blocked"] + totals["runnable"]
    assert tally.rows()["sleeps"]["metrics"]["wait"]["total"] >= 399 * MS
    report = tally("report").stdout
    assert "wait" in report.splitlines()[3] and "nanosleep" in report and "-m wall" in report


def test_waiting_for_a_cpu(tally, recorder, waits):
    tally(*recorder, "--wall", "--", waits, "crowded")
    runnable = tally.json("-m", "runnable", "--by", "thread")["rows"]
    # Each of three waits while the others have their 200 ms.
    assert len([row for row in runnable if row["self"] > 250 * MS]) == 3


@needs_root
def test_a_long_wait_among_many_short_ones(tally, waits):
    tally("record", "--wall", "--", waits, "frequent")
    assert tally.folded("-m", "blocked").through("sleeps").total() >= 99 * MS
    report = tally.json("-m", "wall", "--by", "thread")
    lives = [row["self"] for row in report["rows"]]
    assert lives == pytest.approx([duration_of(tally)] * 3, rel=0.3)
    assert report["samples"] < 4 * duration_of(tally) / MS, "160,000 switches have a sample each"


@pytest.mark.parametrize("duration", [100, 900])
def test_waits_under_way_at_both_ends(tally, recorder, capture, waits, duration):
    program = tally.spawn(waits, "idle")
    program.stdout.readline()
    tally(*recorder, "--wall", "-p", program.pid, "--duration", f"{duration}ms")
    threads = tally.json("-m", "wall", "--by", "thread")["rows"]
    assert len(threads) == 2
    assert all(duration * MS <= row["self"] <= duration_of(tally) for row in threads)
    if capture == "bpf":
        stacks = tally.folded("-m", "wait")
        assert stacks.share("never_wakes", "pause") == pytest.approx(0.5, abs=0.02)
        assert stacks.share("main", "idle") == pytest.approx(0.5, abs=0.02)


@needs_root
def test_a_killed_recorder_has_stored_the_open_waits(tally, waits):
    program = tally.spawn(waits, "idle")
    program.stdout.readline()
    recorder = tally.start("record", "--wall", "-p", program.pid)
    wait_until(lambda: "never_wakes" in tally("export", "--format=folded", "-m", "wait",
                                              status=None).stdout, "the wait in the file")
    recorder.send_signal(signal.SIGKILL)
    tally.finish(recorder, -signal.SIGKILL)
    assert tally.folded("-m", "wait").through("never_wakes").total() > 200 * MS


@needs_root
def test_other_processes_are_left_out(tally, waits):
    tally.spawn(waits, "crowded")
    tally("record", "--wall", "--", "sh", "-c", "sleep 0.1; true")
    assert set(tally.rows("-m", "wall", "--by", "process")) == {"sh", "sleep"}


@needs_perf_events
def test_without_privilege_the_times_have_no_stacks(user_tally, waits):
    assert "no stacks for waits" in user_tally("record", "--wall", "--", waits, "thirds").stderr
    report = user_tally.json("-m", "blocked", "--by", "thread")
    assert [row["self"] for row in report["rows"]] == pytest.approx([850 * MS, 450 * MS], rel=0.2)
    assert report["truncated_by"] == {"wait_without_stack": report["total"]}
    assert "stacks of waiting threads are missing" in user_tally("report", "-m", "wall").stdout


@needs_root
def test_redis_waits_for_the_disk(tally):
    if run("stat", "-f", "-c", "%T", tally.directory).strip() == "tmpfs":
        pytest.skip("needs a temporary folder on a disk")
    server = tally.start("record", "--wall", "--", "redis-server", "--port", "0", "--unixsocket",
                         "socket", "--appendonly", "yes", "--appendfsync", "always")
    client = "redis-cli", "-s", tally.directory / "socket"
    wait_until(lambda: "PONG" in tally.finish(tally.spawn(*client, "ping"), None).stdout, "redis")
    start = time.monotonic()
    run(*client, "-r", "300", "incr", "key")
    busy = (time.monotonic() - start) * 1e9
    run(*client, "shutdown", "nosave")
    tally.finish(server)
    syncing = tally.folded("-m", "wall").through("flushAppendOnlyFile", "fdatasync").total()
    assert 0.1 * busy < syncing < 1.3 * busy
    assert tally.folded("-m", "blocked").through("flushAppendOnlyFile", "fdatasync")


def test_the_timer_cannot(tally):
    assert "--wall" in tally.error("record", "--wall", "--capture", "timer", "true", status=125)
