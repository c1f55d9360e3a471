"""A run counts once, under whatever names it is given."""
import gzip
import shutil
import uuid

import pytest

from harness import MS
from profile_file import SECOND, Profile
from stand_ins import MIDNIGHT, gap_kinds, write_daemon_file


def write_run(path, milliseconds=10):
    """Two threads, each with a sample in the first and in the third second."""
    profile = Profile(run_id=str(uuid.uuid4()))
    for time in SECOND // 2, 5 * SECOND // 2:
        profile.spin("main;parse", milliseconds, time=time)
        profile.spin("main;print", milliseconds, time=time, thread=profile.thread(200))
    return profile.write(path)


def total(tally, *arguments):
    return tally.json(*arguments)["total"]


def export(tally, name, *arguments):
    tally("export", "--format", "tally", "-o", name, *arguments)
    return name


@pytest.fixture
def first(tally):
    (tally.directory / "folder").mkdir()
    return write_run(tally.directory / "folder/first.tally")


def other_name(tally, path, how):
    other = tally.directory / "other"
    if how == "symlink":
        other.symlink_to(path)
    elif how == "hard link":
        other.hardlink_to(path)
    elif how == "copy":
        shutil.copy(path, other)
    elif how == "gzip":
        other.write_bytes(gzip.compress(path.read_bytes()))
    elif how == "export":
        export(tally, other, path)
    return {"same": path, "folder": path.parent}.get(how, other)


@pytest.mark.parametrize("is_imported", [False, True])
@pytest.mark.parametrize("how",
                         ["same", "symlink", "hard link", "copy", "gzip", "export", "folder"])
def test_a_file_under_another_name(tally, first, how, is_imported):
    if is_imported:
        first.write_text("main;parse 30\nmain;print 10\n")
    other = other_name(tally, first, how)
    assert tally.folded(first, other) == tally.folded(other, first) == tally.folded(first)
    assert "counts once" in tally("report", first, other).stderr


def test_runs_that_only_look_alike_add_up(tally, first):
    second = write_run(tally.directory / "second")
    assert total(tally, first, second) == 80 * MS
    assert not tally("report", first, second).stderr


def test_a_copy_within_a_folder(tally, first):
    shutil.copy(first, first.with_name("backup.tally"))
    assert total(tally, first.parent) == 40 * MS


def test_merged_files_that_share_a_run(tally, first):
    second, third = (write_run(tally.directory / str(size), size) for size in (100, 1000))
    left, right = export(tally, "left", first, second), export(tally, "right", second, third)
    assert total(tally, left, right) == total(tally, second, right, first, left) == 4440 * MS


@pytest.mark.parametrize("engine", ["count", "heap"])
def test_calls_and_stacks_count_once_too(tally, engine):
    for name in "ab":
        tally(engine, "-o", name, "--", "ls", "/")
    both = export(tally, "both", "a", "b")
    assert tally.rows("a", both, "b") == tally.rows(both)


def test_the_fuller_copy_counts(tally, first):
    part = export(tally, "part", "--until", "1s", first)
    cut = tally.directory / "cut"
    cut.write_bytes(first.read_bytes()[:-60])
    assert total(tally, cut) < 40 * MS
    for files in (part, first), (first, part), (cut, first), (first, cut):
        assert total(tally, *files) == 40 * MS
        assert gap_kinds(tally, *files) == []


@pytest.mark.parametrize("filters", [("--until=1s", "--since=1s"), ("--pid=100", "--pid=200")])
def test_separate_parts_add_up(tally, first, filters):
    parts = [export(tally, name, option, first) for name, option in zip("ab", filters)]
    assert total(tally, *parts) == total(tally, *parts, *parts) == 40 * MS
    assert total(tally, *parts, first) == 40 * MS


def test_parts_that_overlap_are_refused(tally, first):
    early, one = export(tally, "a", "--until=1s", first), export(tally, "b", "--pid=100", first)
    assert "cannot merge a and b: they overlap" in tally.error("report", early, one)


def test_a_daemons_folder(tally):
    folder = tally.directory / "data"
    files = [write_daemon_file(folder, offset, 10) for offset in (0, 10, 20)]
    whole, joined = total(tally, folder), export(tally, "joined", folder)
    assert whole == 3 * total(tally, files[0])
    for operands in [(folder, folder), (folder, files[1]), (files[2], folder), (*files, folder),
                     (joined, files[1]), (folder, joined), (files[0], files[1], joined)]:
        assert total(tally, *operands) == whole
    halves = [export(tally, side, f"--{side}=@{MIDNIGHT + 15}", folder)
              for side in ("until", "since")]
    assert total(tally, *halves) == total(tally, halves[1], folder) == whole
    files[2].rename(tally.directory / "last")
    early = export(tally, "early", folder)
    (tally.directory / "last").rename(files[2])
    files[0].unlink()
    late = export(tally, "late", folder)
    assert "they overlap" in tally.error("report", early, late)
