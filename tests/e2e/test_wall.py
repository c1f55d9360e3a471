"""tally record --wall: waiting time by stack, which with CPU time adds up to a thread's life."""
import json
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from harness import MS, TOLERANCE, about, needs_perf_events, needs_root, run, wait_until
from profile_file import SECOND, SUM, Profile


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
        assert wall.share("thirds", name) == pytest.approx(1 / 3, rel=TOLERANCE)
    assert not wall.truncated()
    assert tally.folded("-m", "blocked").through("computes").total() < 20 * MS
    totals = {name: tally.json("-m", name)["total"]
              for name in ("cpu", "wait", "wall", "blocked", "runnable")}
    assert totals["wall"] == totals["cpu"] + totals["wait"]
    assert totals["wait"] == totals["blocked"] + totals["runnable"]
    assert tally.rows()["sleeps"]["metrics"]["wait"]["total"] >= 399 * MS
    report = tally("report").stdout
    assert "Lock · " in report and "Sleep · " in report and "-m wall" in report


def test_waiting_for_a_cpu(tally, recorder, waits):
    tally(*recorder, "--wall", "--", waits, "crowded")
    runnable = tally.json("-m", "runnable", "--by", "thread")["rows"]
    # Each of three waits while the others have their 200 ms.
    assert len([row for row in runnable if row["self"] > 250 * MS]) == 3


@needs_root
def test_a_long_wait_among_many_short_ones(tally, waits):
    lives = tally("record", "--wall", "--", waits, "frequent").stdout.split()
    assert tally.folded("-m", "blocked").through("sleeps").total() >= 99 * MS
    report = tally.json("-m", "wall", "--by", "thread")
    assert len(report["rows"]) == 3
    wall = tally.folded("-m", "wall")
    assert wall.through("chat_and_sleep").total() == about(sum(map(float, lives)))
    assert wall.through("main", "frequent").total() == about(max(map(float, lives)))
    assert report["samples"] < 4 * duration_of(tally) / MS, "160,000 switches have a sample each"


@pytest.mark.parametrize("duration", [100, 900])
def test_waits_under_way_at_both_ends(tally, recorder, waits, duration):
    program = tally.spawn(waits, "idle")
    program.stdout.readline()
    tally(*recorder, "--wall", "-p", program.pid, "--duration", f"{duration}ms")
    threads = tally.json("-m", "wall", "--by", "thread")["rows"]
    assert len(threads) == 2
    assert all(duration * MS <= row["self"] <= duration_of(tally) for row in threads)
    stacks = tally.folded("-m", "wait")
    assert stacks.share("never_wakes", "pause") == pytest.approx(0.5, abs=0.02)
    assert stacks.share("main", "idle") == pytest.approx(0.5, abs=0.02)


def test_a_range_gets_its_part_of_each_wait(tally):
    metrics = [(name, "ns", SUM, 1) for name in ("cpu", "wait", "wall", "blocked", "runnable")]
    profile = Profile(metrics)
    # Asleep from 1 s to 4 s, and then ready until 5 s.
    profile.sample("main;sleeps", 0, 4000 * MS, 4000 * MS, 3000 * MS, 1000 * MS, time=5 * SECOND)
    profile.sample("main;computes", MS, 0, MS, 0, 0, time=6 * SECOND)
    profile.write(tally.profile)

    def totals(*arguments):
        return [tally.json("-m", name, *arguments)["total"] // MS
                for name in ("wall", "wait", "blocked", "runnable")]
    assert totals("--until", "1s") == [0, 0, 0, 0]
    assert totals("--since", "2s", "--until", "2500ms") == [500, 500, 500, 0]
    assert totals("--until", "4200ms") == [3200, 3200, 3000, 200]
    assert totals("--since", "4200ms") == [801, 800, 0, 800]
    assert totals("--since", "2s", "--exclude", "sleeps") == [1, 0, 0, 0]
    assert tally.folded("-m", "wait", "--until", "2s").total() == 1000 * MS
    tally("export", "--format", "tally", "--since", "2s", "--until", "4200ms", "-o", "part.tally")
    assert totals("part.tally") == [2200, 2200, 2000, 200]
    assert totals("part.tally", "--until", "3s") == [1000, 1000, 1000, 0]


def test_a_sleeping_thread_waits_as_long_as_any_range(tally, recorder, waits):
    program = tally.spawn(waits, "idle")
    program.stdout.readline()
    tally(*recorder, "--wall", "-p", program.pid, "--duration", "900ms")
    whole = tally.json("-m", "wall")["total"]
    for start, end in (400, 430), (500, 820):
        threads = tally.json("-m", "wall", "--by", "thread", "--since", f"{start}ms",
                             "--until", f"{end}ms")["rows"]
        assert [row["self"] for row in threads] == pytest.approx([(end - start) * MS] * 2,
                                                                 abs=MS // 10)
        assert whole == sum(tally.json("-m", "wall", side, f"{end}ms")["total"]
                            for side in ("--since", "--until"))


@needs_root
def test_times_count_from_the_command_and_not_from_loading_bpf(tally):
    def is_start_nearer_to_the_command():
        called = time.time_ns()
        began = int(tally("record", "--capture", "bpf", "--wall", "--", "date", "+%s%N").stdout)
        tally("export", "--format", "sqlite", "-o", "run.db")
        with closing(sqlite3.connect(tally.directory / "run.db")) as database:
            (start,), = database.execute("SELECT start_ns FROM runs")
        assert called < start < began
        return began - start < start - called

    assert any(is_start_nearer_to_the_command() for _ in range(3))


@needs_perf_events
def test_lost_switches_are_a_gap(tally, waits):
    recorder = tally.start("record", "--capture", "perf", "--wall", "--", "sh", "-c",
                           f"echo ready; read line; {waits} frequent > lives; "
                           "echo done; read line; true",
                           stdin=subprocess.PIPE)
    assert recorder.stdout.readline() == "ready\n"
    wait_until(tally.profile.exists, "the profile")
    recorder.send_signal(signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    assert recorder.stdout.readline() == "done\n"
    size = tally.profile.stat().st_size
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: tally.profile.stat().st_size > size, "the recorder to catch up")
    tally.finish(recorder, input="")
    assert any(gap["kind"] == "partly_recorded" and "Waiting time" in gap["text"]
               for gap in tally.json("-m", "wait")["gaps"])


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


@needs_root
def test_redis_waits_for_the_disk(tally, disk_directory):
    server = tally.start("record", "--wall", "--", "redis-server", "--port", "0", "--unixsocket",
                         "socket", "--appendonly", "yes", "--appendfsync", "always",
                         "--dir", disk_directory)
    client = "redis-cli", "-s", disk_directory / "socket"
    wait_until(lambda: "PONG" in tally.finish(tally.spawn(*client, "ping"), None).stdout, "redis")
    start = time.monotonic()
    run(*client, "-r", "300", "incr", "key")
    busy = (time.monotonic() - start) * 1e9
    run(*client, "shutdown", "nosave")
    tally.finish(server)
    syncing = tally.folded("-m", "wall").through("flushAppendOnlyFile", "fdatasync").total()
    assert 0.1 * busy < syncing < 1.3 * busy
    assert tally.folded("-m", "blocked").through("flushAppendOnlyFile", "fdatasync")
