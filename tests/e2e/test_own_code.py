"""--own: costs go to the innermost frame of the user's own code, with what that called."""
import csv
import json
import re

import pytest

from harness import MS, PROGRAMS
from profile_file import Profile

ROOT = "libc.so.6!__libc_start_main;main@/src/app.c:9"


@pytest.fixture
def program(build):
    return build("own_code.cc", "-Wl,--no-as-needed", "-lz")


def installed(profile, name, path):
    """Must come before the image's first frame."""
    profile.paths[name] = path
    return profile


def vias(tally, *arguments):
    return {row["name"]: (row["self"] // MS, row.get("via"))
            for row in tally.json("--own", *arguments)["rows"] if row["self"]}


@pytest.fixture
def planted(tally):
    profile = installed(Profile(), "libz.so.1", "/usr/lib/libz.so.1")
    profile.spin(f"{ROOT};load@/src/app.c:2;libc.so.6!malloc;libc.so.6!_int_malloc", 501)
    profile.spin(f"{ROOT};load@/src/app.c:3;libc.so.6!free", 99)
    profile.spin(f"{ROOT};save@/src/io.c:5;libz.so.1!deflate;libc.so.6!memcpy", 200)
    profile.spin(f"{ROOT};libc.so.6!qsort;order@/src/app.c:7", 100)
    profile.spin(f"{ROOT};save@/src/io.c:6;load@/src/app.c:3;libc.so.6!free", 50)
    profile.spin("libc.so.6!start_thread;libz.so.1!worker;libc.so.6!memcpy", 50)
    profile.write(tally.profile)


def test_every_view(tally, planted):
    assert vias(tally) == {"load": (650, "malloc"), "save": (200, "deflate"), "order": (100, None),
                           "[no own code]": (50, "worker")}
    tree = [(row["depth"], row["name"], row.get("via"))
            for row in tally.json("--own", "--tree")["rows"]]
    assert tree == [(1, "main", None), (2, "load", "malloc"), (2, "save", "deflate"),
                    (3, "load", "free"), (2, "order", None), (1, "[no own code]", "worker")]
    assert vias(tally, "--by", "line")["/src/app.c:3"] == (149, "free")
    assert tally.folded("--own")[("main", "order")] == 100 * MS
    text = tally("report", "--own").stdout
    assert re.search(r"load +app +77% via malloc\n.*save +app +via deflate\n", text)
    assert "--own" in text.splitlines()[-1]
    rows = csv.DictReader(tally("report", "--own", "--format", "csv").stdout.splitlines())
    assert next(rows)["via"] == "malloc"


def test_filters_see_the_whole_stack(tally, planted):
    assert vias(tally, "--focus", "^free$") == {"load": (149, "free")}
    assert vias(tally, "--image", "libc.so.6", "--exclude", "load|worker") == {
        "save": (200, "deflate")}


def test_options_overrule_the_evidence(tally, planted):
    assert vias(tally, "--own-code", "libz*")["deflate"] == (200, "memcpy")
    assert vias(tally, "--library", "io.c")["main"] == (200, "save")
    assert vias(tally, "--library", "*", "--own-code", "main")["main"][0] == 950
    assert "matches no" in tally("report", "--own", "--library", "nothing").stderr


@pytest.mark.parametrize("frame", [
    "std::vector<int>::push_back(int)", "push@/usr/include/boost/heap.hpp:1",
    "serde::parse@/home/user/.cargo/registry/src/serde/lib.rs:1", "without_debug_information",
    "[python]!loads@/env/lib/python3.12/json/__init__.py:1", "runtime.mallocgc@proc.go:1",
    "[python]!dot@/home/me/.venv/lib/python3.12/site-packages/numpy/core.py:1",
    "[jit]!java.util.HashMap.put", "[kernel]!vfs_read"])
def test_what_is_not_own(tally, frame):
    caller = "[python]!f@/src/app.py:1" if "[python]" in frame else "f@/usr/src/app/app.c:1"
    Profile().spin([*ROOT.split(";"), caller, frame], 1).write(tally.profile)
    assert list(vias(tally)) == ["f"]


def test_where_all_is_installed_it_counts_as_own(tally):
    profile = installed(Profile(), "app", "/usr/bin/app")
    profile.spin("main;query;libc.so.6!malloc", 1).write(tally.profile)
    assert vias(tally) == {"query": (1, "malloc")}


def test_own_functions_are_added_only_where_libraries_dominate(tally, planted):
    assert re.search(r"Your own code.*\n.*\n.* load .*via malloc", tally("report").stdout)
    assert "Your own code" not in tally("report", "--by", "image").stdout
    Profile().spin("main;work", 9).spin("main;libc.so.6!malloc", 1).write(tally.profile)
    assert "Your own code" not in tally("report").stdout


def test_a_real_program_under_each_engine(tally, program):
    tally("record", "-o", "time", "--", program, 100)
    tally("heap", "-o", "heap", "--", program, 2)
    tally("count", "-o", "count", "--", program, 2)
    for path, *metric in ["time"], ["heap", "-m", "alloc-count"], ["count"]:
        rows = tally.json("--own", *metric, path)["rows"]
        found = {row["name"].split("(")[0]: row.get("via", "") for row in rows[:3]}
        assert found.keys() == {"allocates", "compresses", "indexes"}, path
        assert found["compresses"].startswith("compress") and "std::" in found["indexes"]
        assert sum(row["self"] for row in rows) == tally.json(*metric, path)["total"]
    assert re.search(r"compresses own_code.cc:\d+.*via compress", tally("report", "heap").stdout)
    for path in "time", "count":
        listings = tally("annotate", "--source-dir", PROGRAMS, path).stdout
        assert listings.index("compress(packed") < (listings + "No source").index("No source")


def test_a_diff_and_its_comment(tally, program):
    tally("count", "-o", "old", "--", program, 1)
    tally("count", "-o", "new", "--", program, 1, 2)
    first = json.loads(tally("diff", "--own", "--format", "json", "old", "new").stdout)["rows"][0]
    assert first["name"] == "compresses(int)" and first["via"].startswith("compress")
    comment = tally("diff", "--format", "markdown", "old", "new").stdout
    assert re.search(r"Your own code.*\n\n.*\n.*\n\| `compresses\(int\)` `.*via compress", comment)
