"""Who made a thread wait: caused-wait, the list of locks, and the summary of waits."""
import collections
import csv
import json
import os
import random
import re
import tempfile

import pytest

import postgres
from harness import MS, PROGRAMS, needs_root, wait_until
from profile_file import SECOND, SUM, Profile

WAITERS, LONG_HOLDS, LONG_HOLD = 8, 4, 50 * MS  # as in wakers.c
WAIT_METRICS = [(name, "ns", SUM, 1) for name in ("cpu", "wait", "wall", "blocked", "runnable")]


@pytest.fixture
def wakers(build):
    return build("wakers.c", "-w")


def first_name(origins):
    return origins[0]["frames"][0]["name"]


def names_in(origins):
    return {name for origin in origins
            for name in (origin.get("via"), *(frame["name"] for frame in origin["frames"]))}


def kinds_of(tally, *arguments):
    return {kind["kind"]: kind for kind in tally.json(*arguments)["waits"]["kinds"]}


@needs_root
@pytest.mark.parametrize("mode", ["holder", "process_holder"])
def test_a_rare_long_holder_is_charged_for_the_whole_queue(tally, wakers, mode):
    tally("record", "--wall", "--", wakers, mode)
    caused = tally.folded("-m", "caused-wait").through("uses_table")
    # Of its eight waiters, it wakes only the first.
    assert caused.share("rebuilds") > 0.8
    assert caused.through("rebuilds").total() > 0.8 * WAITERS * LONG_HOLDS * LONG_HOLD
    waited = tally.folded("-m", "blocked").through("uses_table").where(
        lambda stack: "usleep" not in stack)
    assert caused.total() == pytest.approx(waited.total(), rel=0.01)
    assert not caused.truncated()


@needs_root
def test_locks_have_their_waiters_and_holders_and_idle_workers_are_none(tally, wakers):
    tally("record", "--wall", "--", wakers, "holder")
    lock, *others = tally.json("--locks")["rows"]
    assert (lock["name"], lock["process"]) == ("table_lock", wakers.name)
    assert lock["threads"] >= WAITERS
    assert 0.9 * LONG_HOLD < lock["longest"] < lock["total"] / WAITERS
    assert (first_name(lock["waiters"]), first_name(lock["holders"])) == ("looks_up", "rebuilds")
    kinds = kinds_of(tally)
    assert kinds["thread"]["total"] > lock["total"] + sum(other["total"] for other in others)
    assert first_name(kinds["thread"]["waiters"]) == "queue_take"
    assert first_name(kinds["thread"]["causes"]) == "queue_put"

    text = tally("report", "--locks").stdout
    assert re.search(r"^  table_lock · .*\n    waiters\n.* looks_up wakers.c:\d+", text, re.M)
    assert re.search(r"^    holders\n.* rebuilds wakers.c:\d+", text, re.M)
    row = next(csv.DictReader(tally("report", "--locks", "--format", "csv").stdout.splitlines()))
    assert (row["name"], row["waiter"], row["holder"]) == ("table_lock", "looks_up", "rebuilds")
    # A filter chooses among the waits, and their holders stay.
    focused = tally.json("--locks", "--focus", "^looks_up$")["rows"][0]
    assert first_name(focused["holders"]) == "rebuilds"
    assert "-m blocked" in tally("report", "--locks", "--focus", "^looks_up$").stdout

    report = tally("report").stdout
    assert report.index("Lock · ") < report.index("Another thread · ")
    assert "--locks" in report.splitlines()[-1]


@needs_root
def test_a_lock_without_a_symbol_goes_by_its_address(tally, wakers):
    address = tally("record", "--wall", "--", wakers, "heap_holder").stdout.strip()
    assert tally.json("--locks")["rows"][0]["name"] == f"the lock at {address}"


@needs_root
def test_readers_wait_for_the_writer(tally, wakers):
    tally("record", "--wall", "--", wakers, "readers")
    lock = tally.json("--locks")["rows"][0]
    assert lock["name"] == "index_lock"
    assert lock["total"] > 0.8 * WAITERS * LONG_HOLDS * LONG_HOLD
    assert lock["holders"][0]["cost"] > 0.8 * lock["total"]


@needs_root
@pytest.mark.parametrize("microseconds", [3000, 200])
@pytest.mark.parametrize("slow", range(3))
def test_the_slow_stage_of_a_pipeline_is_named(tally, wakers, slow, microseconds):
    name = ("parses", "transforms", "stores")[slow]
    tally("record", "--wall", "--", wakers, "pipeline",
          env={"SLOW_STAGE": str(slow), "ITEM_MICROSECONDS": str(microseconds)})
    # At either end of the pipeline, it wakes only one of the two that wait for it.
    caused = tally.folded("-m", "caused-wait").through("stage")
    others = [caused.share(other) for other in {"parses", "transforms", "stores"} - {name}]
    assert caused.share(name) > 1.5 * max(others)
    causes = kinds_of(tally, "--focus", "^stage$")["thread"]["causes"]
    assert name in names_in(causes[:1])


@needs_root
def test_a_python_lock_is_one_and_a_queue_is_none(tally):
    tally("record", "--wall", "--", "/usr/bin/python3", PROGRAMS / "python_lock.py")
    for options in (), ("--native",):
        lock = tally.json("--locks", *options)["rows"][0]
        assert first_name(lock["waiters"]) == "looks_up"
        assert first_name(lock["holders"]) == "rebuilds"
        assert lock["holders"][0]["cost"] > 0.8 * lock["total"]


@needs_root
def test_each_wait_has_its_kind_and_its_cause(tally, wakers):
    tally("record", "--wall", "--", wakers, "kinds")
    kinds = kinds_of(tally)
    for kind, waiter, cause in (("sleep", "sleeps", "[timer]"), ("network", "receives", "sends"),
                                ("child", "reaps", "[exit]")):
        assert waiter in names_in(kinds[kind]["waiters"][:1])
        assert first_name(kinds[kind]["causes"]) == cause
    caused = tally.folded("-m", "caused-wait")
    assert caused[("[timer]",)] >= 299 * MS
    assert not caused.through("keeps_busy"), "it only happened to run when the timer fired"
    assert caused.through("sends").share("[network]") == 1
    assert "irqentry_exit" not in str(tally.folded("-m", "wait").names())


@needs_root
def test_a_flush_waits_for_the_disk(tally, wakers):
    # The test's own folder may be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        tally("record", "--wall", "-o", tally.profile, "--", wakers, "disk", cwd=folder)
    disk = kinds_of(tally)["disk"]
    assert (first_name(disk["waiters"]), first_name(disk["causes"])) == ("flushes", "[disk]")


@needs_root
def test_a_waker_outside_the_recording_is_named_but_not_unwound(tally, wakers):
    reader, writer = os.pipe()
    recorder = tally.start("record", "--wall", "--", wakers, "from_outside", stdin=reader)
    recorder.stdout.readline()
    tally.finish(tally.spawn("dash", "-c", "sleep 0.1; echo", stdout=writer))
    tally.finish(recorder)
    os.close(reader)
    os.close(writer)
    assert tally.folded("-m", "caused-wait")[("[process dash]",)] >= 99 * MS
    images = json.loads(tally("info", "--format", "json").stdout)["images"]
    assert not any("dash" in image["path"] for image in images)


@needs_root
def test_causes_on_a_whole_machine_and_after_attaching(tally, wakers):
    program = tally.spawn("sh", "-c", f"while {wakers} holder; do :; done")
    for how in ("-p", program.pid), ("--pgrp", program.pid):
        tally("record", "--wall", *how, "--duration", "900ms")
        lock = tally.json("--locks")["rows"][0]
        assert (lock["name"], first_name(lock["holders"])) == ("table_lock", "rebuilds")


@needs_root
def test_a_range_and_an_export_have_their_part_of_each_cause(tally, wakers):
    tally("record", "--wall", "--", wakers, "holder")
    for window in (), ("--since", "40ms", "--until", "150ms"):
        blocked = tally.json("-m", "blocked", *window)["total"]
        assert tally.json("-m", "caused-wait", *window)["total"] == pytest.approx(blocked, rel=0.02)
    tally("export", "--format", "pprof", "-o", "waits.pprof")
    assert tally.folded("-m", "caused-wait", "waits.pprof") == tally.folded("-m", "caused-wait")


@needs_root
def test_a_preemption_is_called_what_it_is(tally, build):
    tally("record", "--wall", "--", build("waits.c", "-w"), "crowded")
    assert tally.selves("runnable").most_common(1)[0][0] == "[waiting for a CPU]"
    assert next(iter(kinds_of(tally))) == "cpu"


def test_threads_that_ran_at_once_and_functions_that_ran_alone(tally):
    profile = Profile(WAIT_METRICS)
    first, second = profile.thread(100), profile.thread(100, 101)
    for tick in range(1, 1001):
        def runs(stack, thread):
            profile.sample(stack, MS, 0, MS, 0, 0, time=tick * SECOND // 1000, thread=thread)
        if tick <= 300:
            runs("main;prepares", first)
        elif tick <= 800:
            runs("main;works", first)
            runs("main;works", second)
        elif tick <= 900:
            runs("main;takes_turns", (first, second)[tick % 2])
    profile.write(tally.profile)
    waits = tally.json("--until", "1s")["waits"]
    assert waits["running"]["shares"] == pytest.approx([0.1, 0.4, 0.5], abs=0.01)
    assert waits["running"]["mean"] == pytest.approx(1.4, abs=0.01)
    assert waits["running"]["timeline"][5::24] == pytest.approx([1, 2, 1], abs=0.01)
    alone = {first_name([origin]): origin["cost"] for origin in waits["alone"]["origins"]}
    assert alone.pop("works", 0) < 5 * MS
    assert alone == pytest.approx({"prepares": 300 * MS, "takes_turns": 100 * MS}, abs=5 * MS)
    assert re.search(r"Ran alone · .*\n.* prepares", tally("report").stdout)


@pytest.mark.parametrize("seed", range(3))
def test_each_cause_goes_to_the_lock_that_its_waiter_was_on(tally, seed):
    chance = random.Random(seed)
    profile = Profile([*WAIT_METRICS, ("caused-wait", "ns", SUM, 1)])
    expected = collections.Counter()
    for tid in range(101, 105):
        thread, time = profile.thread(100, tid), 0
        for _ in range(50):
            lock, holder = chance.choice("abc"), chance.choice(["first", "second"])
            blocked, runnable = chance.randint(1, 5000), chance.randint(0, 100)
            time += chance.randint(1, 100) + blocked + runnable
            labels = {"wait": "lock", "futex": lock}
            profile.sample("main;user", 0, *(1000 * part for part in (
                blocked + runnable, blocked + runnable, blocked, runnable)), 0,
                time=time, thread=thread, labels=labels)
            profile.sample(holder, 0, 0, 0, 0, 0, 1000 * blocked, time=time - runnable,
                           labels=labels | {"waiter": str(tid)})
            expected[lock, holder] += 1000 * blocked
    chance.shuffle(profile.samples)
    profile.write(tally.profile)
    locks = tally.json("--locks")["rows"]
    assert {(lock["name"], first_name([holder])): holder["cost"]
            for lock in locks for holder in lock["holders"]} == expected
    assert sum(lock["total"] for lock in locks) == expected.total()


def test_the_serial_part_of_a_real_program(tally, recorder, wakers):
    tally(*recorder, "--wall", "--", wakers, "serial_part")
    alone = tally.json()["waits"]["alone"]["origins"]
    assert sum(origin["cost"] for origin in alone if "in_series" in names_in([origin])) \
        == pytest.approx(200 * MS, rel=0.15)


def test_what_a_profile_without_waits_or_wakers_says(tally):
    profile = Profile()
    profile.sample("main", 1, 1)
    profile.write(tally.profile)
    assert "record with --wall" in tally.error("report", "--locks")
    assert "waits" not in tally.json()
    profile = Profile(WAIT_METRICS)
    profile.sample("main;pthread_mutex_lock", 0, MS, MS, MS, 0, time=SECOND)
    profile.write(tally.profile)
    assert "as root" in tally.error("report", "-m", "caused-wait")
    assert "as root" in tally("report", "--locks").stdout


@needs_root
@pytest.mark.heavy
def test_postgresql_waits_for_row_locks_and_for_its_log(tally, public_directory):
    with postgres.start(public_directory) as server:
        def pgbench(*arguments):
            return server.runner.spawn(server.programs / "pgbench", "-h", server.runner.directory,
                                       "-U", "tester", *arguments, "postgres")
        server.runner.finish(pgbench("-i"))
        load = pgbench("-c", "8", "-T", "60")
        wait_until(lambda: server.runner.finish(server.connect(
            "-c", "select count(*) > 10 from pgbench_history")).stdout == "t\n", "the load")
        tally("record", "--wall", "-p", server.process.pid, "--duration", "3s")
        load.terminate()
        load.wait()
    report = tally("report").stdout
    locks, disk = (re.search(rf"^  {title} · .*?\n\n", report, re.M | re.S).group()
                   for title in ("Lock", "Disk"))
    assert re.search("XactLockTableWait|LockTuple|heap_update", locks), report
    assert re.search("XLogFlush|issue_xlog_fsync", disk), report
    assert report.index(locks) < report.index("Network or pipe")
