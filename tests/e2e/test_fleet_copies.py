"""A store's total stays right whichever copies of a run it gets, in whatever order."""
import itertools
import shutil
import threading
import uuid

import pytest

from harness import MS, needs_root, run, wait_until
from profile_file import CPU, GAPS, HEADER, HEAP, SECOND, SUM
from stand_ins import MIDNIGHT, downtime, gap_kinds, recording, write_daemon_file

pytest_plugins = ["stores"]

FILTERED = 13
SAMPLES = ("main;a", 1, 10), ("main;b", 2, 50), ("main;a", 4, 70), ("main;b", 8, 110)


@pytest.fixture
def write(tally):
    def write(name, kept, is_narrowed=False, **options):
        """Without `is_narrowed`, a part is as the first release exported it."""
        profile = recording("web", **options)
        for frames, milliseconds, second in (SAMPLES[index] for index in kept):
            profile.spin(frames, milliseconds, time=second * SECOND)
        if is_narrowed:
            profile.add(GAPS, 1, 0, FILTERED, "--focus", "", 0, 0, 0)
        chunks = profile.chunks()[:None if options.get("is_finished", True) else -1]
        (tally.directory / name).write_bytes(HEADER + b"".join(chunks))
        return name
    return write


@pytest.fixture
def totals(tally, url):
    def totals(*files):
        """The milliseconds and the gaps that the orders of pushing lead to."""
        outcomes = set()
        for order in itertools.permutations(files):
            label = f"--label=order={uuid.uuid4().hex}"
            tally("push", "--to", url, label, *order, status=None)
            report = tally.json(label, url)
            outcomes.add((report["total"] // MS, *sorted(gap["kind"] for gap in report["gaps"])))
        return outcomes
    return totals


@pytest.mark.parametrize("is_narrowed", [True, False], ids=["marked", "unmarked"])
def test_whole_outranks_its_parts(write, totals, is_narrowed):
    assert totals(write("whole", range(4)), write("late", [1, 3], is_narrowed),
                  write("early", [0, 2], is_narrowed)) == {(15,)}


def test_whole_outranks_cut_and_empty_copies(write, totals):
    cut = write("cut", [0, 1], seconds=60, is_finished=False)
    empty = write("empty", [], seconds=1, is_finished=False)
    assert totals(write("whole", range(4)), cut, empty) == {(15,)}
    assert totals(write("later", range(3), seconds=80, is_finished=False), cut, empty) == {
        (7, "file_cut")}
    assert totals("whole", write("endless", range(4), is_finished=False)) == {(15,)}


def test_real_exports(tally, write, totals):
    write("whole", range(4))
    recording("other").spin("main", 100).write(tally.directory / "other")
    for name, *options in (("focused", "--focus", "b"), ("late", "--since", "60s"),
                           ("renamed", "--rename", "a=b"), ("merged", "other", "focused")):
        tally("export", "--format", "tally", "-o", name, *options, "whole")
    assert totals("whole", "focused", "late") == totals("whole", "renamed") == {(15,)}
    assert {total for total, *_ in totals("merged", "other", "whole")} == {115}


def test_parts_add_up_only_if_their_times_are_apart(tally, write, totals, url):
    write("early", [0, 1], True), write("late", [2, 3], True), write("odd", [1, 3], True)
    assert totals("early", "late") == {(15, "filtered")}
    assert totals("early", "late", write("whole", range(4))) == {(15,)}
    assert totals("early", "odd") == {(10, "filtered")}
    tally("push", "--to", url, "early")
    assert "counts only the larger" in tally("push", "--to", url, "odd").stderr
    assert "has a larger part" in tally.error("push", "--to", url, "early")
    assert "1 had nothing new" in tally("push", "--to", url, "odd").stderr
    assert "warning" not in tally("push", "--to", url, "whole").stderr
    assert "2 had nothing new" in tally("push", "--to", url, "early", "odd").stderr
    assert "1 profile of 1 host" in tally("report", "--label=order=", url).stdout


def test_waits_may_overlap_whatever_their_times(tally, totals):
    for name, second, waited in ("early", 0, 8), ("late", 5, 5):
        profile = recording("web", [("wall", "ns", SUM, 1), *CPU])
        profile.sample("main", waited * MS, 0, 0, time=second * SECOND)
        profile.add(GAPS, 1, 0, FILTERED, "--since", "", 0, 0, 0)
        profile.write(tally.directory / name)
    assert totals("early", "late") == {(8, "filtered")}


def test_level_that_falls_does_not_lower_the_rank(tally, url):
    profile = recording("web", HEAP).sample("main", 100, 100, 0, 100)
    profile.write(tally.directory / "early")
    profile.sample("main", 0, -90, 0, 0, time=SECOND).write(tally.directory / "whole")
    tally("push", "--to", url, "early", "whole", "early")
    assert tally.json("-m", "live-bytes", url)["total"] == 10


def test_runs_that_start_together_are_two(write, totals):
    assert totals(write("one", [0]), write("two", [0, 1], run_id=str(uuid.uuid4()))) == {(4,)}


@pytest.mark.parametrize("slow, fast", itertools.permutations(["whole", "cut", "same"], 2))
def test_two_pushes_at_once(tally, write, relay, url, slow, fast):
    """The slow one has decided to push before the other starts, and ends after it."""
    write("whole", range(4)), write("same", range(4))
    write("cut", [0], seconds=20, is_finished=False)
    has_decided, may_go_on = threading.Event(), threading.Event()

    def hold(request):
        if ".profiles%20FORMAT" in request.path:
            has_decided.set()
            may_go_on.wait()
        request.reply(*relay.forward(request))

    relay.answer = hold
    pusher = tally.start("push", "--to", relay.url, slow)
    try:
        wait_until(has_decided.is_set, "the slow push")
        tally("push", "--to", url, fast)
    finally:
        may_go_on.set()
    tally.finish(pusher)
    assert (tally.json(url)["total"], gap_kinds(tally, url)) == (15 * MS, [])


def test_replacement_outlasts_merges(tally, write, cluster, database, url):
    tally("push", "--to", url, write("part", [1], True), write("whole", range(4)), "part")
    for shard in cluster.shards:
        shard.sql(f"OPTIMIZE TABLE {database}.profiles_local FINAL")
    tally("push", "--to", url, "part")
    assert tally.folded(url) == tally.folded("whole")
    assert sorted(cluster.numbers(f"SELECT count() FROM {database}.profiles_local")) == [0, 2]


def test_folder_joined_into_one_export(tally, totals, url):
    folder = tally.directory / "data"
    files = [write_daemon_file(folder, offset, 11, lost=offset) for offset in (0, 10, 20)]
    write_daemon_file(folder, 20, 4, is_cut=True, lost=20)
    tally("export", "--format", "tally", "-o", "earlier", folder)
    write_daemon_file(folder, 20, 11, lost=20)
    tally("export", "--format", "tally", "-o", "joined", folder)
    tally("export", "--format", "tally", "-o", "part", "--since", f"@{MIDNIGHT + 15}", "--until",
          f"@{MIDNIGHT + 25}", folder)
    assert totals("joined", files[1], "part") == {(33, "lost_samples")}
    assert totals("earlier", files[2], files[0]) == {(33, "lost_samples")}
    assert totals("earlier") == {(26, "file_cut", "lost_samples")}
    tally("push", "--to", url, "joined")
    assert "3 had nothing new" in tally("push", "--to", url, folder).stderr
    assert tally.folded("--label=order=", url) == tally.folded(folder)
    assert tally.json("--label=order=", url)["lost"] == 30
    assert downtime(tally, url) == ""


def test_sample_where_two_files_overlap_counts_once(tally, totals):
    folder = tally.directory / "data"
    files = write_daemon_file(folder, 0, 11), write_daemon_file(folder, 10, 2, busy_seconds=1)
    tally("export", "--format", "tally", "-o", "joined", folder)
    assert totals("joined", files[1]) == {(12,)}


def test_what_could_count_twice_unnoticed_is_refused(tally, write, url):
    tally("push", "--to", url, write("whole", range(4)))
    tally("export", "--format", "tally", "-o", "sum", url)
    folder = tally.directory / "data"
    # What the first release made of a folder looks like one file.
    shutil.copy(write_daemon_file(folder, 0, 20), tally.directory / "joined")
    write_daemon_file(folder, 20, 10, **{"label.version": "2"})
    tally("export", "--format", "tally", "-o", "relabelled", folder)
    for name, cause in (("sum", "read from a store"), ("joined", "does not say which"),
                        ("relabelled", "different labels")):
        assert cause in tally.error("push", "--to", url, name)
    assert tally.json(url)["total"] == 15 * MS


@needs_root
def test_real_daemon(tally, url, own_program):
    split = own_program("split.c")
    daemon = tally.start("daemon", "data", "--image", split, "-F", "999", "--rotate", "1s")
    assert "recording" in daemon.stderr.readline()
    while len(files := sorted(tally.directory.glob("data/*.tally"))) < 3:
        run(split)
    tally("ctl", "data", "flush")
    shutil.copy(files[-1], tally.directory / "growing")
    tally("export", "--format", "tally", "-o", "joined", "data")
    run(split)
    tally("ctl", "data", "shutdown")
    for label, order in ("a", ["joined", "growing", "data"]), ("b", ["data", "joined", "growing"]):
        tally("push", "--to", url, f"--label=order={label}", *order)
        assert tally.json(f"--label=order={label}", url)["total"] == tally.json("data")["total"]
        assert gap_kinds(tally, f"--label=order={label}", url) == []
