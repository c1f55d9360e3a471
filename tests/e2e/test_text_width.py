"""Text fits its width and keeps names apart, and --no-templates merges instances."""
import json
import re

import pytest

from harness import MS
from profile_file import HEAP, SUM, Profile

STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
TYPES = ("Order", "Owner", "int")
NAMES = [f"std::pair<{STRING}, bool> db::Table<std::map<{STRING}, std::vector<{type}> > >"
         f"::insert<{STRING}>({STRING} const&, {last})"
         for type in TYPES for last in ("int", "long")]


@pytest.fixture
def planted(tally):
    path = "/src/" + "deep/" * 40 + "table.h"
    for name, factor in (("profile.tally", 1), ("new.tally", 2)):
        profile = Profile(program="app" + "x" * 200, lost=5, note="word " * 60)
        frames = ["main"]
        for i, function in enumerate(NAMES):
            frames.append(f"{function}@{path}:{i + 1}")
            profile.spin(frames, 100 * factor + i)
            profile.span(function, i * 1000, 500)
        profile.write(tally.directory / name)
    heap = Profile((*HEAP, ("alloc-count", "count", SUM, 0)), engine="heap")
    for i, function in enumerate(NAMES):
        heap.sample(["main", f"{function}@{path}:7"], *[1000 + i] * 5)
    heap.write(tally.directory / "heap.tally")


COMMANDS = ["report", "report --tree", "report --by line", "report --by address",
            "report --callers insert", "report --spans", "report --spans --slowest 1",
            "report --flame", "report heap.tally", "annotate", "annotate --by file", "info",
            "diff profile.tally new.tally"]


@pytest.mark.parametrize("options, width", [((), 160), (("--width", "72"), 72)])
def test_all_text_fits(tally, planted, options, width):
    for command in COMMANDS:
        lines = tally(*command.split(), *options).stdout.splitlines()
        wide = [line for line in lines if len(line) > width and not line.startswith("Next: ")]
        assert lines and not wide, command


@pytest.mark.parametrize("width", [60, 100, 160])
def test_rows_stay_apart(tally, planted, width):
    def names(pattern, *command):
        return set(re.findall(pattern, tally(*command, "--width", width).stdout, re.M))

    assert len(names(r"% +([^%\n]*insert.*?)(?:  |$)", "report")) == len(NAMES)
    assert len(names(r"^\| `(.*?insert.*?)`", "diff", "--format", "markdown", "profile.tally",
                     "new.tally")) == len(NAMES)
    assert len(names(r"^(\S*insert.*?) ·", "annotate")
               | names(r"^(db::.*?) ·", "annotate")) == len(NAMES)
    assert len(names(r"% +(.*insert.*table.h:7)", "report", "heap.tally")) == 3


def test_names_are_whole_for_programs_and_on_request(tally, planted):
    for command in ("report --full-names", "report --format csv --width 40", "info --full-names",
                    "report --format json", "annotate --full-names", "export --format folded",
                    "diff --format markdown --full-names profile.tally new.tally"):
        text = tally(*command.split()).stdout
        assert all(name in text for name in NAMES), command
    assert "from 20" in tally.error("report", "--width", "3")


def test_shortened_name_can_be_typed(tally, planted):
    shown = re.search(r"% +([^%\n]*insert.*?)  ", tally("report", "--width", "100").stdout)[1]
    assert {row["subject"] for row in tally.json("--callers", shown)["rows"]} == set(NAMES)


def test_no_templates_merges_instances_only(tally):
    profile = Profile()
    for frame in ("bool operator< <int>(Box<int>, Box<int>)", "bool operator< <A>(Box<A>, Box<A>)",
                  "lib.so!bool operator< <B>(Box<B>, Box<B>)", "f(Box<int>)", "f(Box<A>)"):
        profile.spin(["main", frame], 10)
    profile.write(tally.profile)
    rows = tally.json("--no-templates")["rows"]
    assert {(row["name"], row["image"]): row["self"] // MS for row in rows} == {
        ("operator<", "app"): 20, ("operator<", "lib.so"): 10, ("f(Box<int>)", "app"): 10,
        ("f(Box<A>)", "app"): 10, ("main", "app"): 0}
    assert tally.folded("--no-templates")[("main", "operator<")] == 30 * MS
    diff = tally("diff", "--no-templates", "--all", "--format", "json", *[tally.profile] * 2)
    assert "operator<" in {row["name"] for row in json.loads(diff.stdout)["rows"]}


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_real_templates(tally, build, compiler):
    tally("count", "--", build("templates.cc", "-O0", "-std=c++17", compiler=compiler), "20")
    whole, merged = tally.json(), tally.json("--no-templates")
    assert max(len(row["name"]) for row in whole["rows"]) > 1000
    assert sum(row["self"] for row in merged["rows"]) == whole["total"]
    less = "(anonymous namespace)::Box::operator<"
    assert [row["self"] for row in merged["rows"] if row["name"] == less] == [
        sum(row["self"] for row in whole["rows"]
            if re.match(r"\(anonymous namespace\)::Box<\w+>::operator<", row["name"]))]
    # Only a function that is no template keeps its parameters, which may have arguments.
    assert [row["name"] for row in merged["rows"]
            if re.search(r"(?<!operator)(?<!<)<", row["name"].split("(")[0])] == []
    lines = tally("report", "--all").stdout.splitlines()
    assert max(map(len, lines)) <= 160
    start = next(line for line in lines if line.endswith("image")).index("function")
    names = [line[start:] for line in lines if "%" in line[:start]][:len(whole["rows"])]
    assert len(set(names)) == len(whole["rows"])


@pytest.mark.slow
def test_inlined_lambdas_have_their_parents_names(tally, build):
    tally("count", "--", build("lambdas.cc", "-O2", compiler="g++"))
    for number, line in ((1, 14), (2, 16)):
        name = f"shop::arrange(int)::{{lambda#{number}}}::operator()"
        lines = tally.json("--by", "line", "--focus", re.escape(name) + "$")["rows"]
        assert [row["line"] for row in lines if row["self"]] == [line]
        assert tally.rows("--own")[name]["file"].endswith("lambdas.cc")
    names = set(tally.rows("--no-templates"))
    assert "std::__unguarded_partition" in names and not names & {"operator()", "sort"}
