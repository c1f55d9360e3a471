"""tally heap's figures equal known answers, and those of Valgrind's memcheck."""
import json
import re

import pytest

from harness import ALLOCATORS, KIB, MIB, PROGRAMS, about, run

TOTALS = ("alloc-bytes", "alloc-count", "live-bytes", "live-count")


def figures(tally, metrics=TOTALS):
    """Returns a function that gives a function's self cost in each metric."""
    costs = [tally.selves(metric) for metric in metrics]
    return lambda name: tuple(cost[name] for cost in costs)


@pytest.mark.parametrize("allocator, preloaded, compiler", [
    ("glibc", "", "g++"), ("glibc", "", "clang++"), ("jemalloc", "", "g++"),
    ("tcmalloc", "", "g++"),
    ("glibc", "libjemalloc.so.2", "g++"), ("glibc", "libtcmalloc_minimal.so.4", "g++")])
def test_every_entry_point(tally, build, allocator, preloaded, compiler):
    program = build("heap_calls.cc", "-std=c++17", "-fsized-deallocation", "-fno-builtin", "-w",
                    f"-D{allocator.upper()}", *ALLOCATORS[allocator],
                    *["-DNO_PVALLOC"] * ("jemalloc" in allocator + preloaded), compiler=compiler)
    count = int(tally("heap", "--", program, env={"LD_PRELOAD": preloaded}).stdout)
    of = figures(tally)
    cases = {name: of(name) for name in tally.selves("alloc-count") if name.startswith("by_")}
    assert len(cases) == count >= 19
    # Where realloc(block, 0) returns an empty block, that is one more allocation.
    assert cases.pop("by_realloc") in [(3000, 3, 1000, 1), (3000, 5, 1000, 1)]
    assert cases == dict.fromkeys(cases, (3000, 3, 1000, 1))
    assert of("failures") == (0, 0, 0, 0)
    assert of("before_failure") == (1000, 1, 1000, 1)
    assert of("empty") == (0, 3, 0, 2)
    assert of("to_be_grown") == (1000, 1, 0, 0)
    assert of("grown") == (5000, 1, 5000, 1)
    assert tally.json("-m", "largest-bytes")["total"] < MIB


@pytest.mark.parametrize("options", [[], ["--leaks", "--mmap", "--fds", "--with-cpu"]])
def test_nothing_of_our_own(any_tally, heap, options):
    heap("heap_counts.c", "nothing", options=options, runner=any_tally)
    totals = any_tally.json()["heap"]["totals"]
    assert {name for name in totals if totals[name]} <= {"cpu", "samples"}


def test_outside_main(tally, heap):
    heap("heap_counts.c", "outside_main")
    assert tally.selves("alloc-bytes") == {"before_libraries": 11, "before_main": 22,
                                           "after_main": 33}
    assert tally.selves("live-bytes") == {"before_main": 22, "after_main": 33}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_peak_is_one_moment(any_tally, heap, allocator):
    heap("heap_counts.c", "peak", flags=ALLOCATORS[allocator], runner=any_tally)
    of = figures(any_tally, ["peak-bytes", "largest-bytes"])
    assert of("early") == (300, 5 * MIB)
    assert of("steady") == (2 * MIB + 1, 3 * MIB)
    assert of("late") == (4 * MIB + 7, 4 * MIB + 7)


def test_timeline_and_summary(tally, heap):
    heap("heap_counts.c", "peak")
    summary = tally.json()["heap"]
    [peak] = summary["peaks"]["peak-bytes"]
    points = summary["timeline"]["heap"]
    assert peak["bytes"] == max(point["bytes"] for point in points) == 6 * MIB + 308
    assert points[-1]["bytes"] == 5 * MIB + 1
    assert points[-1]["time_ns"] - peak["time_ns"] >= 100e6
    assert summary["timeline"]["rss"]
    assert all(0 < point["bytes"] < 16 * MIB for point in summary["timeline"]["rss"])
    assert re.search(r"Peak +6.0 MiB at .*\n +4.0 MiB +66.7% +late heap_counts.c:\d+ ← peak",
                     tally("report").stdout)


def test_short_peak_of_rss_is_not_missed(tally, heap):
    heap("heap_counts.c", "spike")
    points = [point["bytes"] for point in tally.json()["heap"]["timeline"]["rss"]]
    assert 63 * MIB < max(points) < 72 * MIB and points[-1] < 8 * MIB


def test_temporaries_and_sizes(tally, heap):
    heap("heap_counts.c", "temporaries")
    assert tally.selves("temporary-count") == {"early": 70}
    assert [(size["min"], size["max"], size["count"], size["bytes"])
            for size in tally.json()["heap"]["sizes"]] == [
        (9, 16, 70, 700), (65, 128, 30, 3000), (513, 1024, 25, sum(range(1000, 1025))),
        (1025, 2048, 5, sum(range(1025, 1030)))]


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_slack_is_what_the_allocator_adds(tally, heap, allocator):
    slack = int(heap("heap_counts.c", "slack", flags=ALLOCATORS[allocator]).stdout)
    assert tally.selves("slack-bytes")["early"] == slack > 0


def test_untouched_bytes(any_tally, heap):
    heap("heap_counts.c", "untouched", runner=any_tally)
    of = figures(any_tally, ["touched-bytes", "untouched-bytes", "peak-untouched-bytes"])
    huge_pages = 4 * MIB
    assert of("early") == (8 * MIB, 0, 0)
    assert of("steady") == pytest.approx((16 * MIB, 48 * MIB, 48 * MIB), abs=huge_pages)
    assert of("late") == pytest.approx((0, 0, 512 * MIB), abs=huge_pages)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_threads_free_each_others_blocks(tally, heap, allocator):
    heap("heap_counts.c", "threads", flags=ALLOCATORS[allocator])
    of = figures(tally)
    assert of("early") == (8_000_000, 80_000, 4000, 40)
    assert of("steady") == (80_000 * 24, 80_000, 0, 0)
    assert tally.selves("peak-bytes")["early"] == pytest.approx(8_000_000, abs=4 * 64 * KIB)
    rows = tally.json("-m", "live-bytes", "--by", "thread", "--focus", "^early$")["rows"]
    assert [(row["name"], row["self"]) for row in rows] == [("exchanger", 1000)] * 4


def test_many_threads_and_their_destructors(tally, heap):
    heap("heap_counts.c", "many_threads")
    of = figures(tally)
    assert of("early") == (1500 * 50, 1500, 0, 0)
    assert of("late") == (1500 * 11, 1500, 1500 * 11, 1500)


def test_file_does_not_grow_with_allocations(tally, heap):
    heap("heap_counts.c", "very_many")
    assert tally.selves("alloc-count") == {"early": 10**7, "late": 10**7}
    assert tally.profile.stat().st_size < 50 * KIB


@pytest.mark.parametrize("distance, bytes_apart", [("16K", 16 * KIB), ("100000", 100_000)])
def test_sampling_is_unbiased(any_tally, heap, distance, bytes_apart):
    heap("heap_counts.c", "mixture", options=["--sample", distance], runner=any_tally)

    def estimate(value, size):
        """Within six standard deviations."""
        return pytest.approx(value, rel=6 * (bytes_apart / size) ** 0.5)

    of = figures(any_tally)
    assert of("early") == (estimate(2e8, 2e8), estimate(3_125_000, 2e8), 0, 0)
    assert of("steady") == (estimate(2e8, 2e8), estimate(3_125_000, 2e8), estimate(2e7, 2e7),
                            estimate(312_500, 2e7))
    assert of("late") == pytest.approx((2e8, 100, 0, 0), rel=0.02)
    assert any_tally.json()["sample_bytes"] == bytes_apart


@pytest.mark.parametrize("command", [
    ["sqlite3", ":memory:", "create table t(a); with recursive n(i) as (select 1 union all select "
     "i + 1 from n limit 3000) insert into t select hex(i) from n;"
     "select count(distinct a) from t"],
    ["xz", "-1", "--stdout", "--test", "input.xz"],
    ["openssl", "sha256", "input.xz"],
    ["readelf", "--all", "/usr/bin/xz"],
], ids=lambda command: command[0])
def test_real_programs_agree_with_memcheck(tally, tmp_path, command):
    (tmp_path / "input").write_text("tally " * 10000)
    run("xz", tmp_path / "input")
    checked = tally.finish(tally.spawn("valgrind", "--run-libc-freeres=no", "--run-cxx-freeres=no",
                                       "--undef-value-errors=no", *command))
    text = checked.stderr.replace(",", "")
    live_bytes, live_count = re.search(r"in use at exit: (\d+) bytes in (\d+)", text).groups()
    count, size = re.search(r"heap usage: (\d+) allocs \d+ frees (\d+) bytes", text).groups()

    assert tally("heap", "--", *command).stdout == checked.stdout
    report = tally.json()
    assert [report["heap"]["totals"][metric] for metric in TOTALS] == [
        int(size), int(count), int(live_bytes), int(live_count)]
    assert report["truncated"] == 0


def test_time_and_memory_in_one_run(tally, heap):
    heap("marks.c", "server", options=["--with-cpu"], input="\n" * 8)
    assert tally.selves("alloc-bytes")["serving"] == 800
    assert tally.folded("-m", "cpu").through("main", "server", "spin").total() == about(400)


def test_other_commands_read_a_heap_profile(tally, heap):
    heap("heap_counts.c", "peak", options=["-o", "old"])
    heap("heap_counts.c", "temporaries")
    change = json.loads(tally("diff", "-m", "alloc-count", "--fail-over", "1%", "--format", "json",
                              "old", tally.profile, status=1).stdout)
    assert (change["old"]["total"], change["new"]["total"]) == (5, 130)
    for name in "pprof", "callgrind", "igprof":
        tally("export", "--format", name, "-o", name, "old")
        assert tally.json("-m", "alloc-bytes", name)["total"] == 14 * MIB + 308
    listing = tally("annotate", "-m", "peak-bytes", "--source-dir", PROGRAMS, "old").stdout
    assert re.search(r"66.7%.*ALLOCATOR\(late\)", listing)
