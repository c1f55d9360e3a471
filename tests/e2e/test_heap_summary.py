"""The summary that opens a heap profile's report, on files whose every sample is stated here."""
import json

import pytest

from harness import KIB
from profile_file import LEVEL, MAXIMUM, PEAK, SECOND, SUM, Profile

RULES = {"alloc-bytes": SUM, "alloc-count": SUM, "live-bytes": LEVEL, "live-count": LEVEL,
         "peak-bytes": PEAK, "largest-bytes": MAXIMUM, "temporary-count": SUM, "slack-bytes": SUM,
         "peak-untouched-bytes": PEAK}
VECTOR = "std::vector<int, std::allocator<int> >::push_back(int const&)@vector:9"


class Heap(Profile):
    def __init__(self, more=None, sampled=0, **options):
        self.rules = RULES | (more or {})
        super().__init__([(name, "bytes" if "bytes" in name else "count", rule, sampled)
                          for name, rule in self.rules.items()], **options)

    def change(self, frames, time=SECOND, pid=100, size="17-32", **values):
        """The values are named after the metrics, with underscores."""
        row = [values.pop(name.replace("-", "_"), 0) for name in self.rules]
        assert not values
        return self.sample(frames, *row, time=time, thread=self.thread(pid), size=size)


def example(**options):
    heap = Heap(**options)
    heap.change(f"main@app.c:5;load@table.c:41;{VECTOR}", size="4097-8192", alloc_bytes=24 * KIB,
                alloc_count=3, live_bytes=24 * KIB, live_count=3, peak_bytes=24 * KIB,
                largest_bytes=8 * KIB, peak_untouched_bytes=4 * KIB)
    heap.mark("loaded", SECOND)
    heap.change("main@app.c:6;parse@parse.c:7", time=2 * SECOND, alloc_bytes=16 * KIB,
                alloc_count=997, live_bytes=2 * KIB, live_count=64, peak_bytes=8 * KIB,
                temporary_count=250, slack_bytes=3 * KIB, largest_bytes=32)
    heap.change(f"main@app.c:5;load@table.c:41;{VECTOR}", time=3 * SECOND, size="4097-8192",
                live_bytes=-24 * KIB, live_count=-3)
    for time, level in ((1, 24), (2, 32), (3, 2), (4, 2)):
        heap.point("heap", time * SECOND, level * KIB)
    heap.point("rss", SECOND, 64 * KIB)
    return heap


def summary(tally, *arguments):
    """The text, with each run of spaces as one."""
    lines = tally("report", *arguments).stdout.splitlines()
    return "\n".join(" ".join(line.split()) for line in lines)


def origins(tally, metric="alloc-bytes"):
    return [(origin["cost"], *(frame["name"] for frame in origin["frames"]))
            for origin in tally.json()["heap"]["origins"][metric]]


def test_text(tally):
    example().write(tally.profile)
    assert summary(tally).startswith(f"""\
app --go · 40.0 KiB alloc-bytes · all stacks complete

Allocated 40.0 KiB in 1,000 calls · 25.0% temporary · 3.0 KiB slack · largest 8.0 KiB
24.0 KiB 60.0% load table.c:41 ← main app.c:5 (via std::vector::push_back)
16.0 KiB 40.0% parse parse.c:7 ← main app.c:6

Peak 32.0 KiB at 2.00 s · 4.0 KiB of it never touched
24.0 KiB 75.0% load table.c:41 ← main app.c:5 (via std::vector::push_back)
8.0 KiB 25.0% parse parse.c:7 ← main app.c:6

Unfreed 2.0 KiB in 64 blocks at exit
2.0 KiB 100.0% parse parse.c:7 ← main app.c:6

Sizes calls bytes
≤ 32 B 997 ████████████ 16.0 KiB ████▉
≤ 8 KiB 3 ▏ 24.0 KiB ███████▎

Timeline 0 to 4.00 s
heap {"▃" * 11}{"▄" * 11}{"▁" * 12} up to 32.0 KiB
RSS {"█" * 34} up to 64.0 KiB
""")


def test_json(tally):
    example().write(tally.profile)
    heap = tally.json()["heap"]
    assert heap["totals"] == {"alloc-bytes": 40 * KIB, "alloc-count": 1000, "live-bytes": 2 * KIB,
                              "live-count": 64, "largest-bytes": 8 * KIB, "temporary-count": 250,
                              "slack-bytes": 3 * KIB}
    assert heap["peaks"] == {"peak-bytes": [{"process": "app", "pid": 100, "bytes": 32 * KIB,
                                             "untouched": 4 * KIB, "time_ns": 2 * 10**9}]}
    assert heap["origins"]["live-bytes"] == [{"cost": 2 * KIB, "frames": [
        {"name": "parse", "image": "app", "file": "parse.c", "line": 7},
        {"name": "main", "image": "app", "file": "app.c", "line": 6}]}]
    assert heap["sizes"] == [{"min": 17, "max": 32, "count": 997, "bytes": 16 * KIB},
                             {"min": 4097, "max": 8192, "count": 3, "bytes": 24 * KIB}]
    assert [point["bytes"] // KIB for point in heap["timeline"]["heap"]] == [24, 32, 2, 2]
    assert heap["timeline"]["rss"] == [{"time_ns": 10**9, "bytes": 64 * KIB}]


@pytest.mark.parametrize("arguments", ["-m alloc-bytes", "--by line", "--tree", "--callers parse"])
def test_other_views_have_none(tally, arguments):
    example().write(tally.profile)
    assert "Allocated" not in summary(tally, *arguments.split())
    assert "heap" not in tally.json(*arguments.split())


@pytest.mark.parametrize("arguments, expected", [
    ("--focus parse", "Peak 8.0 KiB of the peak at 2.00 s\n8.0 KiB 100.0% parse"),
    ("--exclude parse", "Unfreed nothing at exit"),
    ("--at loaded", "Live 24.0 KiB in 3 blocks at that moment\n24.0 KiB 100.0% load"),
    ("--at loaded", "Peak 32.0 KiB at 2.00 s, outside this range"),
    ("--since loaded", "Allocated 16.0 KiB in 997 calls"),
    ("--since loaded", "Growth -22.0 KiB and +61 blocks in this range\n-24.0 KiB load"),
    ("--since 2.5s", "Timeline 2.50 s to 4.00 s\nheap ▄"),
    ("--pid 7", "Allocated 0 B in 0 calls"),
])
def test_filters(tally, arguments, expected):
    example().write(tally.profile)
    assert expected in summary(tally, *arguments.split())


def test_peaks_of_processes_are_not_added_up(tally):
    heap = example()
    heap.change("main;child@child.c:1", pid=200, alloc_bytes=50 * KIB, alloc_count=1,
                peak_bytes=50 * KIB)
    heap.point("heap", 5 * SECOND, 50 * KIB, pid=200)
    heap.write(tally.profile)
    assert """Peak 50.0 KiB at 5.00 s in app (200)
50.0 KiB 100.0% child child.c:1 ← main
Other peaks at their own moments: 32.0 KiB in app (100)
""" in summary(tally)
    assert "82.0 KiB" not in summary(tally)
    assert "Peak 32.0 KiB" in summary(tally, "--pid", "100")


def test_leaks_mappings_pools_and_descriptors(tally):
    heap = example(more={
        "leaked-bytes": SUM, "leaked-count": SUM, "reachable-bytes": SUM, "fd-opened": SUM,
        "fd-open": LEVEL, "mmap-bytes": SUM, "mmap-count": SUM, "mmap-live-bytes": LEVEL,
        "mmap-peak-bytes": PEAK, "pool-bytes": SUM, "pool-count": SUM, "pool-peak-bytes": PEAK})
    heap.change("lose", leaked_bytes=48, leaked_count=2).change("keep", reachable_bytes=2000)
    heap.change("map", mmap_bytes=900, mmap_count=3, mmap_live_bytes=300, mmap_peak_bytes=600)
    heap.change("take", pool_bytes=70, pool_count=7, pool_peak_bytes=20)
    heap.change("connect", fd_opened=5, fd_open=2).write(tally.profile)
    assert """Unfreed 2.0 KiB in 64 blocks at exit
Leaked 48 B in 2 blocks that nothing points to
48 B 100.0% lose
Reachable 2.0 KiB still referenced
2.0 KiB 100.0% keep

Mappings 600 B at their peak · 900 B in 3 calls · 300 B held at exit
600 B 100.0% map

Pools 20 B at their peak · 70 B in 7 blocks · 0 B held at exit
20 B 100.0% take

Descriptors 2 left open at exit · 5 opened
2 100.0% connect
""" in summary(tally)
    assert "Next: tally report --tree -m leaked-bytes" in summary(tally)


def test_memory_that_was_not_searched_is_not_called_free_of_leaks(tally):
    heap = example(more={"leaked-bytes": SUM, "leaked-count": SUM, "reachable-bytes": SUM})
    heap.change("keep", pid=200, live_bytes=10, reachable_bytes=10).write(tally.profile)
    assert "2.0 KiB of it not searched for leaks\n2.0 KiB 99.5% parse" in summary(tally)


@pytest.mark.parametrize("plumbing", [
    "libc.so.6!strdup", "libc.so.6!printf;libc.so.6!_IO_file_doallocate",
    "std::map<int, int>::operator[](int const&)|std::__new_allocator<int>::allocate(unsigned long)",
    "void std::vector<int>::_M_realloc_insert<int>(int&&)", "operator new(unsigned long)",
    "alloc::vec::Vec<T,A>::push;alloc::raw_vec::finish_grow;__rdl_alloc",
    "<alloc::string::String as core::clone::Clone>::clone",
    "<T as alloc::string::ToString>::to_string",
    "xmalloc", "db_malloc_zero;app+0x1230", "Arena::allocate(unsigned long)",
])
def test_origins_skip_plumbing(tally, plumbing):
    heap = Heap().change(f"_start;libc.so.6!__libc_start_main;main;one;{plumbing}", alloc_bytes=20)
    heap.change(f"main;other;{plumbing}", alloc_bytes=10).write(tally.profile)
    assert origins(tally) == [(20, "one", "main"), (10, "other", "main")]


@pytest.mark.parametrize("name", [
    "leak_malloc", "make(std::string const&)", "mystd::make",
    "std::vector<int> make<int>()", "<app::Row as core::clone::Clone>::clone"])
def test_origins_keep_the_programs_functions(tally, name):
    Heap().change(["main", name], alloc_bytes=20).write(tally.profile)
    assert origins(tally) == [(20, name, "main")]


def test_origin_with_many_callers_is_one_row(tally):
    heap = Heap()
    for number in range(20):
        heap.change(f"main;user{number};grow;make", alloc_bytes=5)
    heap.change("libc.so.6!start;libc.so.6!setlocale", alloc_bytes=7).write(tally.profile)
    assert origins(tally) == [(100, "make", "grow"), (7, "setlocale")]


def test_frames_are_named_as_briefly_as_tells_them(tally):
    heap = Heap().change(["main", "app+0x10", "Row* db::make<Row>(int)", "app+0x20"], alloc_bytes=9)
    heap.write(tally.profile)
    assert "9 B 100.0% app+0x20 ← db::make ← main\n" in summary(tally)


def test_histogram_joins_rows_and_loses_nothing(tally):
    heap = Heap()
    for power in range(4, 30):
        heap.change("main", size=f"{2**power // 2 + 1}-{2**power}", alloc_count=1,
                    alloc_bytes=2**power)
    heap.write(tally.profile)
    rows = [line.split() for line in summary(tally).splitlines() if line.startswith("≤")]
    assert len(rows) == 6 and sum(int(row[3]) for row in rows) == 26
    assert rows[-1][1:4] == ["512", "MiB", "1"]


def test_dropped_allocations_are_not_blamed_on_a_frequency(tally):
    example(lost=12).write(tally.profile)
    assert "12 allocations or samples were dropped" in summary(tally)
    assert "-F" not in summary(tally)


@pytest.mark.parametrize("metric", ["alloc-bytes", "alloc-count"])
@pytest.mark.parametrize("growth, status", [(1.0, 0), (1.3, 1)])
def test_noise_of_a_sampled_heap_follows_its_distance(tally, tmp_path, metric, growth, status):
    """One row stands for 10,000 samples here, which vary by 1%."""
    for name, count in (("old", 320_000), ("new", int(320_100 * growth))):
        heap = Heap(sampled=1, **{"sample-bytes": KIB})
        heap.change("main", alloc_bytes=32 * count, alloc_count=count).write(tmp_path / name)
    result = tally("diff", "-m", metric, "--fail-over", "10%", "--format", "json", "old", "new",
                   status=status)
    assert json.loads(result.stdout)["rows"]
    assert "estimated from a sample every 1.0 KiB" in summary(tally, "old")
