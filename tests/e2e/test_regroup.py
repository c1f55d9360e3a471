"""--rename, --collapse-image and --collapse-recursion."""
import pytest

from harness import Stacks
from profile_file import EXACT, Profile


def regrouped(tally, stacks, *arguments):
    profile = Profile(EXACT)
    for frames, value in stacks.items():
        profile.sample(frames, value)
    profile.write(tally.profile)
    return tally.folded(*arguments)


def test_rename_merges_equal_results(tally):
    stacks = {"main;sort<int>@a.h": 1, "main;lib.so!sort<long>@b.h": 2, "main;sort": 4,
              "main;sort<int>@a.h;sort<char>": 8}
    assert regrouped(tally, stacks, "--rename", "<.*>=") == \
        Stacks.parse("main;sort 7\nmain;sort;sort 8")
    rows = tally.json("--rename", "<.*>=")["rows"]
    assert [(row["name"], row["self"], row["total"]) for row in rows] == \
        [("sort", 15, 15), ("main", 0, 15)]


def test_renames_chain_and_filters_see_the_new_names(tally):
    arguments = ["--rename", r"^get_(\w+)=read_\1", "--rename", "read_.*=io", "--focus", "^io$"]
    assert regrouped(tally, {"main;get_a": 1, "main;read_b": 2, "main;c": 4}, *arguments) == \
        Stacks.parse("main;io 3")


def test_collapsed_library_keeps_its_callbacks(tally):
    stacks = {"main;libc.so.6!qsort;libc.so.6!merge|swap": 1,
              "main;libc.so.6!qsort;libc.so.6!merge;compare;libc.so.6!strcmp": 2}
    assert regrouped(tally, stacks, "--collapse-image", "libc*") == \
        Stacks.parse("main;libc.so.6 1\nmain;libc.so.6;compare;libc.so.6 2")


@pytest.mark.parametrize("stack, collapsed", [
    ("main;f;f;f;g", "main;f;g"), ("main;f@a.c:1;f@a.c:2", "main;f"), ("main;f|f|f;f", "main;f"),
    ("main;a;b;a;b;a;b;c", "main;a;b;c"), ("main;a;b;a", "main;a;b;a"),
])
def test_collapse_recursion(tally, stack, collapsed):
    assert regrouped(tally, {stack: 3}, "--collapse-recursion") == Stacks.parse(collapsed + " 3")


def test_regrouping_call_arcs(tally):
    tally.profile.write_text(
        "# callgrind format\nevents: Ir\n"
        "ob=app\nfn=main\n1 10\ncob=libz.so\ncfn=z_open\ncalls=3 1\n2 90\n"
        "ob=libz.so\nfn=z_open\n1 60\ncfn=z_read\ncalls=6 1\n2 30\n"
        "fn=z_read\n1 30\n")
    collapsed = tally.rows("--collapse-image", "libz.so")["libz.so"]
    assert (collapsed["self"], collapsed["total"], collapsed["calls"]) == (90, 90, 3)
    merged = tally.rows("--rename", "z_.*=z")["z"]
    assert (merged["self"], merged["total"]) == (90, 90)


@pytest.mark.parametrize("rule, words", [("main", "REGEX=TEXT"), ("(=x", "missing"),
                                         ("a=\\", "replacement")])
def test_bad_rule(tally, rule, words):
    Profile().spin("main", 1).write(tally.profile)
    assert words in tally.error("report", "--rename", rule)


@pytest.mark.parametrize("option", [["--rename", "mian=x"], ["--collapse-image", "libc"]])
def test_rule_that_matches_nothing_warns(tally, option):
    Profile().spin("main;libc.so.6!f", 1).write(tally.profile)
    assert "matches no" in tally("report", *option).stderr
