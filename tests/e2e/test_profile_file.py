"""Files that are cut, damaged, from other releases, or no profiles; and tally info."""
import json

import pytest

from harness import MS
from profile_file import CHUNK_FIRST_TABLE, HEADER, MARKS, STACKS, Profile, chunk


@pytest.fixture
def chunks():
    """The last four are three samples and the end."""
    return Profile().spin("main;a", 1).spin("main;b", 2).spin("main;c", 4).chunks()


def report(tally, chunks):
    tally.profile.write_bytes(HEADER + b"".join(chunks))
    result = tally("report", "--format", "json")
    return json.loads(result.stdout), result.stderr


def flip(content, index):
    damaged = bytearray(content)
    damaged[index] ^= 0x10
    return bytes(damaged)


def test_info(tally):
    profile = Profile(frequency=999, lost=3, build_ids={"app": "abc123"})
    profile.spin("main", 20, thread=profile.thread(100, 101, "worker")).write(tally.profile)
    info = json.loads(tally("info", "--format", "json").stdout)
    run, = info["runs"]
    assert (run["command"], run["lost"], run["settings"]) == ("app --go", 3, {"frequency": "999"})
    assert [(metric["name"], metric["total"]) for metric in info["metrics"]] == \
        [("cpu", 20 * MS), ("samples", 20)]
    assert info["processes"][0]["threads"][1] == {"tid": 101, "name": "worker"}
    assert info["images"] == [
        {"name": "app", "path": "/opt/app", "build_id": "abc123", "machine": "x86_64"}]
    lines = {" ".join(line.split()) for line in tally("info").stdout.splitlines()}
    assert {"command app --go", "duration 10.0 s", "lost samples 3", "cpu 20 ms 0.0% sum",
            "app 100 2 app --go", "app x86_64 abc123 /opt/app"} <= lines


def test_cut_file_reports_what_is_there(tally, chunks):
    found, warning = report(tally, chunks[:-2] + [chunks[-2][:-3]])
    assert found["total"] == 3 * MS
    assert "incomplete" in warning and "incomplete" in found["warnings"][0]


@pytest.mark.parametrize("index", [0, 9, -1], ids=["magic", "size", "content"])
def test_damage_costs_only_its_chunk(tally, chunks, index):
    chunks[-3] = flip(chunks[-3], index)
    found, warning = report(tally, chunks)
    assert found["total"] == 5 * MS and "damaged" in warning


def test_lost_stacks_keep_their_cost(tally, chunks):
    chunks[-5] = flip(chunks[-5], -1)
    found, _ = report(tally, chunks)
    assert found["total"] == 7 * MS and found["truncated_by"] == {"file_damaged": 7 * MS}


def test_stacks_after_lost_ones_still_count(tally):
    profile = Profile().spin("main;a", 1).spin("main;b", 2).spin("thread;c", 4)
    *tables, _ = profile.table_chunks()
    stacks = [(id, parent and id - parent, location)
              for (parent, location), id in profile.tables[STACKS].items()]
    early, late = (chunk(CHUNK_FIRST_TABLE + STACKS, rows) for rows in (stacks[:2], stacks[2:]))
    report(tally, tables + [flip(early, -1), late] + profile.chunks()[-4:])
    assert tally.folded("-m", "samples") == \
        {("[truncated]",): 1, ("[truncated]", "b"): 2, ("thread", "c"): 4}


def test_later_releases_may_add_chunks_and_columns(tally, chunks):
    wider_marks = chunk(CHUNK_FIRST_TABLE + MARKS, [(1, 1, "warm", 5, "a new column")])
    found, warning = report(tally, chunks[:-1] + [chunk(999, [(1,)], 1), wider_marks, chunks[-1]])
    assert (found["total"], warning) == (7 * MS, "")
    assert "warm" in tally("info").stdout


@pytest.mark.parametrize("command", ["report", "info"])
@pytest.mark.parametrize("content, words", [
    (None, "No such file"), (b"", "empty"), (b"\x7fELF\2\1\1" + bytes(99), "not a profile"),
    (HEADER[:10], "cut short"), (HEADER[:8] + b"\2\0\0\0", "upgrade"),
    (HEADER + chunk(999, [(1,)]), "upgrade"),
    ((HEADER + b"".join(Profile().chunks())) * 2, "name each file"),
], ids=["missing", "empty", "binary", "header", "version", "chunk", "joined"])
def test_refused(tally, command, content, words):
    if content is not None:
        tally.profile.write_bytes(content)
    line = tally.error(command)
    assert "profile.tally" in line and words in line
