"""report --spans, --span and --slowest, on files that state every span and sample."""
import csv
import io
import json
import random
import sqlite3

import pytest

from profile_file import CPU, MAXIMUM, MIGRATED, SPANS, SUM, UNFINISHED, Profile

MS = 1000  # in microseconds
START = 1767000000  # 2025-12-29 09:20:00 UTC
SLOW_PATH = "main;serve;handle;rebuild;hash"
WALL = (*CPU, *((name, "ns", SUM, 1) for name in ("wait", "wall", "blocked", "runnable")),
        ("longest-wait", "ns", MAXIMUM, 0), ("caused-wait", "ns", SUM, 1))


class Timed(Profile):
    """Times are microseconds."""

    def __init__(self, **settings):
        super().__init__(WALL, start_ns=START * 10 ** 9, **settings)

    def run(self, frames, time, length=MS, **where):
        self.sample(frames, length * 1000, 1, 0, length * 1000, 0, 0, 0, 0, time=time, **where)

    def wait(self, frames, start, blocked, runnable=0, longest=None, **where):
        whole = (blocked + runnable) * 1000
        self.sample(frames, 0, 0, whole, whole, blocked * 1000, runnable * 1000,
                    (blocked if longest is None else longest) * 1000, 0,
                    time=start + blocked + runnable, **where)

    def cause(self, frames, start, length, waiter, **where):
        self.sample(frames, 0, 0, 0, 0, 0, 0, 0, length * 1000, time=start + length,
                    labels={"wait": "lock", "waiter": str(waiter)}, **where)


def server(slow=20):
    """One request in 200 takes `slow` ms of CPU time and waits for 10 ms; others take 0.25 ms."""
    profile = Timed()
    time = 0
    for number in range(400):
        if number % 200 == 70:
            profile.span("handle", time, (slow + 10) * MS)
            for step in range(slow):
                profile.run(SLOW_PATH, time + step * MS + 1)
            profile.wait("main;serve;handle;flush;[kernel]!sys_fsync;[kernel]!io_wait",
                         time + slow * MS, 10 * MS)
            time += (slow + 10) * MS
        else:
            profile.span("handle", time, 250)
            if number % 4 == 0:
                profile.run("main;serve;handle;parse", time + 100)
            time += 250
        profile.run("main;serve;log", time + 10, 50)
        time += 50
    return profile


def spans(tally, *options):
    report = tally("report", "--spans", "--format", "json", *options, env={"TZ": "UTC"})
    return {row["name"]: row for row in json.loads(report.stdout)["rows"]}


def costs(tally, *options):
    """Self costs in microseconds."""
    report = json.loads(tally("report", "--format", "json", *options).stdout)
    return {row["name"]: row["self"] / 1000 for row in report["rows"] if row["self"]}


def test_figures(tally):
    profile = Timed()
    lengths = list(range(1, 1001))
    random.Random(1).shuffle(lengths)
    for index, length in enumerate(lengths):
        profile.span("get", index * 2 * MS, length)
    profile.span("=put", 5, 7).write(tally.profile)
    found = spans(tally)
    assert list(found) == ["get", "=put"]
    get = found["get"]
    assert [get[key] for key in ("count", "median_ns", "p99_ns", "max_ns", "total_ns")] == [
        1000, 500_000, 990_000, 1_000_000, 500_500_000]
    assert [(bucket["from_ns"] // 1000, bucket["count"]) for bucket in get["histogram"]] == [
        (1, 1), (2, 3), (5, 5), (10, 10), (20, 30), (50, 50), (100, 100), (200, 300), (500, 500),
        (1000, 1)]
    assert [call["duration_ns"] // 1000 for call in get["slowest"]] == list(range(1000, 990, -1))
    assert len(spans(tally, "-n", "3")["get"]["slowest"]) == 3
    rows = list(csv.DictReader(io.StringIO(tally("report", "--spans", "--format", "csv").stdout)))
    assert [(row["name"], row["count"], row["p99_ns"]) for row in rows] == [
        ("get", "1000", "990000"), ("'=put", "1", "7000")]
    text = tally("report", "--spans").stdout
    assert "1,000 500 µs 990 µs 1.0 ms" in " ".join(text.split())
    assert "sampled" not in text and text.endswith("Next: tally report --spans --slowest 1%\n")
    assert "tally report --spans" in tally("report").stdout
    assert "tally report --spans" in tally("info").stdout


@pytest.mark.parametrize("settings", [{}, {"series": "host"}])
def test_times_of_a_call_choose_it(tally, settings):
    profile = Timed(**settings)
    calls = {"before": (0.3, 999.4), "own": (999.8, 5000.4), "after": (6000.3, 9)}
    for name, (start, length) in calls.items():
        profile.span("call", start, length).run(name, round(start + length / 2))
    profile.write(tally.profile)
    call = spans(tally)["call"]["slowest"][0]
    assert call["clock"] == "2025-12-29 09:20:00.000999"
    window = ("--since", call["since"], "--until", call["until"])
    assert list(costs(tally, *window)) == ["own"]
    assert spans(tally, *window)["call"]["count"] == 1
    assert spans(tally, "--since", call["clock"])["call"]["count"] == 2


def test_weights_count(tally):
    profile = Timed()
    profile.span("call", 0, 10, weight=98).span("call", 100, 500).span("call", 1000, 900)
    profile.run("fast", 5, 10)
    profile.run("slow", 1500, 900)
    profile.write(tally.profile)
    call = spans(tally)["call"]
    assert [call[key] for key in ("count", "recorded", "median_ns", "p99_ns")] == [
        100, 3, 10_000, 500_000]
    text = tally("report", "--spans").stdout
    assert "3 were recorded for 100 calls, and one stands for up to 98" in text
    assert "No span over 10 µs stands for others" in text
    assert costs(tally, "--slowest", "1%") == {"slow": 900}
    assert "Spans were sampled" in tally("report", "--span", "call").stdout
    tally("export", "--format", "tally", "-o", "part.tally", "--span", "call")
    for path in (tally.profile, "part.tally"):
        assert costs(tally, "--span", "call", path) == {"fast": 980, "slow": 900}
    contrast = spans(tally, "--slowest", "1%")["call"]["contrast"]
    assert (contrast["other_calls"], contrast["other_cpu_ns"]) == (99, round(98 * 10_000 / 99))


def test_sampled_span_within_another_adds_no_time(tally):
    profile = Timed()
    profile.span("outer", 0, 100).span("outer", 10, 20, weight=8).span("inner", 10, 9, weight=4)
    profile.wait("lock", 12, 5)
    profile.write(tally.profile)
    assert [costs(tally, "-m", "wait", "--span", name)["lock"]
            for name in ("outer", "*", "inner")] == [5, 5, 20]
    assert costs(tally, "-m", "longest-wait", "--span", "inner") == {"lock": 5}


def test_unfinished_calls_are_no_figures_but_may_be_slowest(tally):
    profile = Timed()
    profile.span("call", 0, 100).span("call", 200, 9 * MS, flags=UNFINISHED)
    profile.span("call", 300, 1, thread=profile.thread(100, 101), flags=UNFINISHED)
    profile.span("hangs", 0, 5, flags=UNFINISHED).run("stuck", 5 * MS)
    profile.write(tally.profile)
    found = spans(tally)
    assert [found["call"][key] for key in ("count", "unfinished", "median_ns", "max_ns")] == [
        3, 2, 100_000, 100_000]
    assert (found["hangs"]["median_ns"], found["hangs"]["histogram"]) == (None, [])
    text = tally("report", "--spans").stdout
    assert "over 9.0 ms" in text and "3 calls had not finished" in text
    assert costs(tally, "--slowest", "1") == {"stuck": MS}
    assert spans(tally, "--slowest", "1")["call"]["contrast"]["other_calls"] == 1


def test_call_that_ended_on_another_thread_is_declared(tally):
    profile = Timed()
    profile.span("call", 0, 9 * MS, flags=MIGRATED).run("work", MS)
    profile.write(tally.profile)
    assert spans(tally)["call"]["slowest"][0]["cpu_ns"] is None
    for options in (["--spans"], ["--span", "call"]):
        assert "ended on another thread" in tally("report", *options).stdout


def test_slowest_filters_every_command(tally):
    server().write(tally.profile)
    assert costs(tally, "--slowest", "0.5%") == costs(tally, "--slowest", "2") == {"hash": 40 * MS}
    assert costs(tally, "--span", "han*") == {"hash": 40 * MS, "parse": 100 * MS}
    assert list(tally.folded("--slowest", "0.5%")) == [tuple(SLOW_PATH.split(";"))]
    heading = "in the 2 slowest of 400 calls of handle"
    assert heading in tally("report", "--tree", "--slowest", "0.5%").stdout
    server(slow=30).write(tally.directory / "new.tally")
    difference = tally("diff", "--slowest", "0.5%", tally.profile, "new.tally").stdout
    assert heading in difference and "+20 ms" in difference and "parse" not in difference
    listing = tally("annotate", "--slowest", "2").stdout
    assert "hash" in listing and "parse" not in listing
    # Each merged run keeps to its own spans, though their threads have the same id.
    other = Timed(run_id="other")
    other.run("elsewhere", 25 * MS)
    other.write(tally.directory / "other.tally")
    assert costs(tally, "--slowest", "3", tally.profile, "new.tally", "other.tally") == {
        "hash": 80 * MS}


def test_what_slow_calls_did(tally):
    server().write(tally.profile)
    handle = spans(tally, "--slowest", "0.5%")["handle"]
    contrast = handle["contrast"]
    assert [contrast[key] for key in ("slow_calls", "slow_mean_ns", "other_mean_ns")] == [
        2, 30_000_000, 250_000]
    assert [(row["depth"], row["function"], row["slow_cpu_ns"], row["slow_wait_ns"],
             row["other_cpu_ns"]) for row in contrast["rows"]] == [
        (1, "handle", 20_000_000, 10_000_000, round(100_000_000 / 398)),
        (2, "rebuild", 20_000_000, 0, 0), (3, "hash", 20_000_000, 0, 0),
        (2, "flush", 0, 10_000_000, 0), (3, "io_wait", 0, 10_000_000, 0)]
    calls = spans(tally, "-n", "3")["handle"]["slowest"]
    assert [(call["cpu_ns"], call["wait_ns"]) for call in calls] == [
        (20_000_000, 10_000_000), (20_000_000, 10_000_000), (None, None)]
    text = " ".join(tally("report", "--spans", "--slowest", "0.5%").stdout.split())
    assert "+20 ms 20 ms 0 0 0 rebuild" in text
    assert "handle,flush,app,2,10000000,0,10000000,0,0" in tally(
        "report", "--spans", "--slowest", "0.5%", "--format", "csv").stdout


def test_slow_calls_without_samples_ask_for_wall(tally):
    profile = Profile().span("call", 0, 50 * MS).span("call", 60 * MS, 10)
    profile.spin("work", 1).write(tally.profile)
    assert "record with --wall" in tally("report", "--spans", "--slowest", "1").stdout


def test_each_name_has_its_own_slowest_among_the_threads_chosen(tally):
    profile = Timed()
    worker = profile.thread(100, 101, "worker")
    for name, start, length, thread in (("a", 0, 90, None), ("a", 100, 80, worker),
                                        ("b", 200, 5, None), ("b", 300, 4, None)):
        profile.span(name, start, length, thread).run(f"{name}{length}", start, thread=thread)
    profile.run("beside", 10, thread=worker)
    profile.write(tally.profile)
    assert set(costs(tally, "--slowest", "1")) == {"a90", "b5"}
    assert "in the slowest 1 of each name, 2 of 4 calls of a and b" in tally(
        "report", "--slowest", "1").stdout
    assert set(costs(tally, "--slowest", "1", "--span", "b")) == {"b5"}
    assert set(costs(tally, "--slowest", "1", "--thread", "worker")) == {"a80"}
    assert set(costs(tally, "--slowest", "1", "--since", "0.25ms")) == {"b4"}
    assert list(spans(tally, "--tid", "101")) == ["a"]
    assert "No span passes" in tally("report", "--spans", "--pid", "7").stdout


@pytest.mark.parametrize("seed", range(4))
def test_any_spans_count_each_moment_once(tally, seed):
    chance = random.Random(seed)
    profile = Timed()
    threads = {tid: profile.thread(100, tid) for tid in (100, 101, 102)}
    covered = {tid: set() for tid in threads}
    since, until = sorted(chance.sample(range(1, 1100), 2)) if seed % 2 else (0, 2000)
    for _ in range(30):
        tid, start, length = chance.choice([100, 101]), chance.randrange(1000), chance.randrange(60)
        profile.span("call", start, length, threads[tid])
        covered[tid].update(range(max(start, since), min(start + length, until)))
    expected = {name: {} for name in ("cpu", "blocked", "runnable", "longest-wait", "caused-wait")}
    for name in map(str, range(80)):
        tid, start = chance.choice(list(threads)), chance.randrange(1000)
        blocked, runnable = chance.randrange(1, 90), chance.randrange(20)
        profile.run(name, start, 1, thread=threads[tid])
        profile.wait(name, start, blocked, runnable, thread=threads[tid])
        profile.cause(name, start, blocked, tid, thread=threads[102])
        asleep = len(covered[tid] & set(range(start, start + blocked)))
        ready = len(covered[tid] & set(range(start + blocked, start + blocked + runnable)))
        values = (start in covered[tid], asleep, ready, blocked * bool(asleep + ready), asleep)
        for metric, value in zip(expected, values):
            if value:
                expected[metric][name] = value
    profile.write(tally.profile)
    options = ("--span", "call", "--since", f"{since / 1000}ms", "--until", f"{until / 1000}ms")
    tally("export", "--format", "tally", "-o", "part.tally", *options)
    for metric, wanted in expected.items():
        assert costs(tally, "-m", metric, *options) == wanted, metric
        assert costs(tally, "-m", metric, "part.tally") == wanted, metric


def test_range_of_time_clips_caused_waits(tally):
    profile = Timed()
    profile.cause("holder", 10 * MS, 30 * MS, 101)
    profile.wait("waiter", 10 * MS, 30 * MS)
    profile.write(tally.profile)
    window = ("--since", "15ms", "--until", "20ms")
    assert costs(tally, "-m", "caused-wait", *window) == {"holder": 5 * MS}
    assert costs(tally, "-m", "longest-wait", *window) == {"waiter": 30 * MS}
    assert costs(tally, "-m", "longest-wait", "--since", "40ms") == {}


@pytest.mark.parametrize("capture, longest", [("bpf", None), ("perf", 15), ("timer", 0)])
def test_sample_of_many_short_waits_goes_where_the_real_one_lies(tally, capture, longest):
    profile = Timed(capture=capture)
    profile.span("call", 0, 5 * MS).span("call", 10 * MS, 100)
    profile.span("call", 20 * MS, 5 * MS, flags=UNFINISHED)
    profile.wait("idle", 4 * MS + 20, MS, longest=longest)
    profile.wait("lock", 9 * MS + 50, MS, longest=longest)
    profile.wait("stuck", 21 * MS, 4 * MS + 9)
    profile.write(tally.profile)
    assert costs(tally, "-m", "wait", "--span", "call") == {"lock": MS, "stuck": 4 * MS}


def test_filtered_export_keeps_only_its_spans(tally):
    profile = server()
    profile.span("private", 0, 10, thread=profile.thread(200, process="other")).write(tally.profile)
    for options, count in ((["--pid", "100"], 400), (["--span", "handle", "--slowest", "2"], 2),
                           (["--since", "1ms", "--until", "3ms"], 7)):
        tally("export", "--format", "tally", "-o", "part.tally", *options)
        assert {name: row["count"] for name, row in spans(tally, "part.tally").items()} == {
            "handle": count}


def test_export_masks_secrets_in_urls(tally):
    profile = Timed().span("GET /login?token=hunter2", 0, 2).span("Token::operator=(int)", 0, 1)
    profile.write(tally.profile)
    tally("export", "--format", "tally", "-o", "copy.tally")
    assert list(spans(tally, "copy.tally")) == ["GET /login?token=***", "Token::operator=(int)"]


def test_exports_with_times_hold_spans(tally):
    profile = Timed()
    profile.run("work", MS)
    unsampled = profile.thread(100, 101)
    profile.span("call", 500, 1500, weight=3).span("hangs", MS, 9, unsampled, flags=UNFINISHED)
    profile.write(tally.profile)
    threads = json.loads(tally("export", "--format", "firefox").stdout)["threads"]
    assert [(thread["tid"], thread["stringArray"][markers["name"][0]], markers["startTime"],
             markers["endTime"], markers["phase"], markers["data"][0]["calls"])
            for thread in threads for markers in [thread["markers"]]] == [
        ("100", "call", [0.5], [2.0], [1], 3), ("101", "hangs", [1.0], [None], [2], 1)]
    tally("export", "--format", "sqlite", "-o", "spans.db")
    assert sqlite3.connect(tally.directory / "spans.db").execute("SELECT * FROM spans").fetchall(
    ) == [(1, 1, "call", 500_000, 1_500_000, 3, 0, 0), (2, 2, "hangs", 1_000_000, 9000, 1, 1, 0)]


def test_files_of_a_daemon_share_one_clock(tally):
    for number in range(2):
        start = START + 10 * number
        profile = Profile(series="host", run_id=str(number), start_ns=start * 10 ** 9)
        profile.span("call", MS, (number + 1) * MS).spin(f"work{number}", 1, time=MS + 5)
        profile.write(tally.directory / f"{number}.tally")
    files = ("0.tally", "1.tally")
    assert spans(tally, *files)["call"]["slowest"][0]["since"] == f"@{START + 10}.001000"
    assert list(costs(tally, "--slowest", "1", *files)) == ["work1"]


def test_values_from_a_file_may_be_anything(tally):
    profile = Timed()
    for start in (-2 ** 63, -1, 2 ** 63 - 1):
        for length in (-2 ** 63, 0, 2 ** 63 - 1):
            for thread, weight in ((1, 0), (99, 2 ** 32 - 1)):
                profile.add(SPANS, thread, "\x1b[2J\udcff", start, length, weight, 0xfc)
    profile.run("work", 5)
    profile.write(tally.profile)
    assert next(iter(spans(tally).values()))["count"] == 9 * 2 ** 32
    for options in (["--spans"], ["--spans", "--slowest", "50%"], ["--slowest", "1"]):
        assert "\x1b" not in tally("report", *options).stdout


@pytest.mark.parametrize("options, words", [
    (["--slowest", "0"], "such as 1%"), (["--slowest", "0.5"], "such as 1%"),
    (["--slowest", "101%"], "such as 1%"), (["--slowest", "nan%"], "such as 1%"),
    (["--span", "handel"], "no span handel; it has handle"), (["--spans", "--tree"], "--slowest")])
def test_mistakes(tally, options, words):
    Timed().span("handle", 0, 1).write(tally.profile)
    assert words in tally.error("report", *options)


@pytest.mark.parametrize("options", [["--spans"], ["--slowest", "1%"], ["--span", "handle"]])
def test_profile_without_spans_says_how_to_record_them(tally, options):
    Profile().spin("main", 1).write(tally.profile)
    assert "record --span FUNCTION" in tally.error("report", *options)
    assert "--spans" not in tally("report").stdout
