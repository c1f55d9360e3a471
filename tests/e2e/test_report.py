"""tally report on profiles whose every sample is known."""
import collections
import csv
import fcntl
import io
import os
import pty
import re
import shlex
import struct
import termios

import pytest

from harness import MS
from profile_file import EXACT, SECOND, Profile


@pytest.fixture
def server(tally):
    """One second of CPU time in two processes, three threads and three images."""
    profile = Profile(frequency=1000)
    worker = profile.thread(100, 101, "worker")
    child = profile.thread(200, process="gzip")
    main = "main@main.c:10"
    profile.spin(f"{main};parse@parse.c:5;libc.so.6!malloc", 100, time=1 * SECOND)
    profile.spin(f"{main};parse@parse.c:7", 200, time=2 * SECOND)
    profile.spin(f"{main};eval@eval.c:3;eval@eval.c:3;eval|add@eval.c:9", 300, time=3 * SECOND,
                 cpu=1)
    profile.spin("start;work@eval.c:20;libc.so.6!malloc", 250, time=4 * SECOND, thread=worker,
                 cpu=1)
    profile.spin("gzip!deflate", 150, time=5 * SECOND, thread=child, cpu=2)
    return profile.write(tally.profile)


def costs(tally, *arguments):
    return [(row["name"], row["self"] // MS, row["total"] // MS)
            for row in tally.json(*arguments)["rows"]]


def selves(tally, *arguments):
    found = collections.Counter()
    for name, own, _ in costs(tally, *arguments):
        found[name] += own
    return +found


def test_flat_counts_recursion_once_and_inlined_calls_as_frames(tally, server):
    assert costs(tally) == [
        ("malloc", 350, 350), ("add", 300, 300), ("parse", 200, 300), ("deflate", 150, 150),
        ("main", 0, 600), ("eval", 0, 300), ("start", 0, 250), ("work", 0, 250)]
    report = tally.json()
    assert {key: report[key] for key in ("metric", "unit", "total", "truncated", "lost")} == \
        {"metric": "cpu", "unit": "ns", "total": 1000 * MS, "truncated": 0, "lost": 0}
    assert report["rows"][0] == \
        {"name": "malloc", "image": "libc.so.6", "self": 350 * MS, "total": 350 * MS}


def test_text(tally, server):
    assert tally("report", "-n", 3).stdout == """\
app --go · 1.00 s CPU · 1,000 samples at 1000 Hz · all stacks complete

    self          total         function  image
  350 ms  35.0%  350 ms  35.0%  malloc    libc.so.6
  300 ms  30.0%  300 ms  30.0%  add       app
  200 ms  20.0%  300 ms  30.0%  parse     app
  … and 5 more, which --all shows

As a flame graph: tally report --flame
Next: tally report --callers malloc, or tally view
"""


@pytest.mark.parametrize("by, expected", [
    ("image", {"app": 500, "libc.so.6": 350, "gzip": 150}),
    ("file", {"[unknown]": 500, "eval.c": 300, "parse.c": 200}),
    ("line", {"malloc:?": 350, "eval.c:9": 300, "parse.c:7": 200, "deflate:?": 150}),
    ("process", {"app": 850, "gzip": 150}),
    ("thread", {"app": 600, "worker": 250, "gzip": 150}),
    ("cpu", {"cpu1": 550, "cpu0": 300, "cpu2": 150}),
])
def test_groupings(tally, server, by, expected):
    assert selves(tally, "--by", by) == expected


def test_by_address_names_the_function_and_line(tally, server):
    row = tally.json("--by", "address")["rows"][1]
    assert (row["function"], row["file"], row["line"], row["self"]) == \
        ("add", "eval.c", 9, 300 * MS)
    assert row["name"] == "app+" + row["address"]


@pytest.mark.parametrize("view", [[], ["--tree"]])
@pytest.mark.parametrize(
    "by", ["function", "image", "file", "line", "address", "process", "thread", "cpu"])
def test_every_format_holds_the_whole_cost(tally, server, by, view):
    rows = tally.json("--by", by, *view)["rows"]
    assert sum(row["self"] for row in rows) == 1000 * MS
    cells = list(csv.DictReader(io.StringIO(
        tally("report", "--by", by, "--format", "csv", *view).stdout)))
    assert [(cell["name"], int(cell["self"]), int(cell["total"])) for cell in cells] == \
        [(row["name"], row["self"], row["total"]) for row in rows]
    text = tally("report", "--by", by, *view).stdout
    assert all(row["name"] in text for row in rows)


def test_tree(tally, server):
    assert tally("report", "--tree", "--thread", "app").stdout.splitlines()[2:-2] == """\
   total            self         function     image
  600 ms  100.0%                 main         app
  300 ms   50.0%  200 ms  33.3%  ├ parse      app
  100 ms   16.7%  100 ms  16.7%  │ └ malloc   libc.so.6
  300 ms   50.0%                 └ eval       app
  300 ms   50.0%                   └ eval     app
  300 ms   50.0%                     └ eval   app
  300 ms   50.0%  300 ms  50.0%        └ add  app""".splitlines()


def test_callers_and_callees(tally, server):
    def links(name):
        return [(row["role"], row["name"], row["total"] // MS)
                for row in tally.json("--callers", name)["rows"]]
    assert links("malloc") == \
        [("caller", "work", 250), ("caller", "parse", 100), ("subject", "malloc", 350)]
    assert links("parse") == \
        [("caller", "main", 300), ("subject", "parse", 300), ("callee", "malloc", 100)]
    assert "did you mean malloc?" in tally.error("report", "--callers", "maloc")
    assert "no stack with any cost has that" in tally("report", "--callers", "[truncated]").stdout


@pytest.mark.parametrize("typed", [
    "db::Tree<int>::insert(int) const", "db::Tree<int>::insert", "db::Tree::insert", "insert"])
def test_callers_takes_part_of_a_long_name(tally, typed):
    Profile().spin("main;db::Tree<int>::insert(int) const", 5).spin("main;reinsert", 7) \
        .write(tally.profile)
    assert costs(tally, "--callers", typed) == \
        [("main", 5, 5), ("db::Tree<int>::insert(int) const", 5, 5)]


@pytest.mark.parametrize("arguments, milliseconds", [
    ("--pid 200", 150), ("--pid 100,200", 1000), ("--tid 101", 250), ("--tid 100-101", 850),
    ("--process gz*", 150), ("--thread worker --thread gzip", 400),
    ("--cpu 1", 550), ("--cpu 0,2", 450), ("--image libc*", 350), ("--image /opt/gzip", 150),
    ("--focus parse", 300), ("--focus ^add$", 300), ("--focus parse|work", 550),
    ("--exclude main", 400), ("--focus malloc --exclude work", 100),
    ("--since 2s", 900), ("--until 2s", 100), ("--since 1500ms --until 3.5", 500),
    ("--cpu 1 --focus malloc --since 1s", 250),
])
def test_filters(tally, server, arguments, milliseconds):
    assert tally.json(*arguments.split())["total"] == milliseconds * MS
    assert sum(selves(tally, *arguments.split()).values()) == milliseconds
    assert tally.folded(*arguments.split()).total() == milliseconds * MS


def test_the_suggested_command_keeps_the_selection(tally, server):
    last = tally("report", "--rename", "^m.*c$=new", "--tid", 101, server).stdout.splitlines()[-1]
    command = shlex.split(last.removeprefix("Next: tally report"))
    assert costs(tally, *command) == [("work", 250, 250), ("new", 250, 250)]


def test_missing_source_lines_are_explained(tally, server):
    assert "50.0% of the cost is in code without source" in tally("report", "--by", "line").stdout
    assert not tally.json("--by", "line", "--image", "app")["caveats"]


def test_filter_that_keeps_nothing_says_so(tally, server):
    assert "Nothing passes the filters" in tally("report", "--pid", 7).stdout


@pytest.mark.parametrize("arguments, names", [
    ("--min-share 20%", "malloc add parse"), ("--threshold 20.1", "malloc add"),
    ("--cumulative 65%", "malloc add"), ("--cumulative 66%", "malloc add parse"),
    ("--sort total -n 2", "main malloc"), ("--sort total --min-share 50%", "main"),
    ("--sort name -n 3", "add malloc parse"),
    ("--tree --min-share 30%", "main parse eval eval eval add"),
    ("--tree --cumulative 80%", "main parse malloc eval eval eval add start work malloc"),
    ("--tree -n 2", "main parse"), ("--callers malloc --min-share 50%", "work malloc"),
])
def test_thresholds_and_order(tally, server, arguments, names):
    assert [name for name, _, _ in costs(tally, *arguments.split())] == names.split()


def test_only_text_is_limited_unasked(tally):
    profile = Profile()
    for number in range(300):
        profile.spin(f"f{number}", 1)
    profile.write(tally.profile)
    assert len(tally.json()["rows"]) == len(tally.json("--tree")["rows"]) == 300
    assert (tally.json()["total"], tally.json()["samples"]) == (300 * MS, 300)
    assert "and 275 more" in tally("report").stdout
    assert len(re.findall(r" f\d+ ", tally("report", "--all").stdout)) == 300


def test_cut_stacks_and_lost_samples_are_stated(tally):
    Profile(lost=25).spin("main;f", 60).spin("g;f", 10, cut=2).spin("h", 5, cut=4) \
        .write(tally.profile)
    report = tally.json()
    assert (report["truncated"], report["lost"]) == (15 * MS, 25)
    assert report["truncated_by"] == {"copy_limit": 10 * MS, "no_unwind_info": 5 * MS}
    text = tally("report").stdout
    assert "20.0% of stacks truncated" in text and "25 samples (25.0%) were lost" in text
    assert "13.3% of stacks are truncated: they are deeper" in text
    assert "were lost" in tally("report", "--format", "csv").stderr
    assert [row[0] for row in costs(tally, "--callers", "[truncated]")] == ["[truncated]", "g", "h"]


def test_files_are_merged(tally, server, tmp_path):
    Profile().spin("libc.so.6!malloc", 50).write(tmp_path / "second")
    assert costs(tally, server, "second")[0] == ("malloc", 400, 400)
    assert tally.json(server, "-m", "samples", "second")["total"] == 1050
    assert tally.json(server, "second", "--by", "process")["rows"][0]["self"] == 850 * MS


def test_call_arcs_give_exact_totals_and_estimated_trees(tally):
    tally.profile.write_text(
        "# callgrind format\nevents: Ir\n"
        "fn=main\n1 10\ncfn=f\ncalls=3 1\n2 90\n"
        "fn=f\n1 60\ncfn=g\ncalls=6 1\n2 30\n"
        "fn=g\n1 30\n")
    assert [(row["name"], row["self"], row["total"], row["calls"])
            for row in tally.json()["rows"]] == [("f", 60, 90, 3), ("g", 30, 30, 6),
                                                 ("main", 10, 100, 0)]
    assert tally.json("-m", "Ir")["total"] == 100
    assert not tally.json("--callers", "f")["estimated"]
    tree = tally.json("--tree")
    assert tree["estimated"] and [row["total"] for row in tree["rows"]] == [100, 90, 30]


def test_deep_stack(tally):
    Profile(EXACT).sample(["main"] + ["down"] * 20_000, 7).write(tally.profile)
    assert tally.rows()["down"]["total"] == 7
    assert "20001 down" in tally("report", "--tree").stdout


def test_functions_of_one_name_are_told_apart_by_file(tally):
    Profile().spin("init@x/a.c:1;init@y/a.c:1;init@x/b.c:1;once@x/b.c:9", 1).write(tally.profile)
    assert re.findall(r"\[(.*)\]", tally("report", "--tree").stdout) == ["x/a.c", "y/a.c", "b.c"]


def test_names_stay_text(tally):
    names = ['=cmd("x"),y', "esc\x1b[2J\nline", "latin\udce9", "größe"]
    Profile(EXACT).sample(names, 1).write(tally.profile)
    assert set(tally.rows()) == {'=cmd("x"),y', "esc\x1b[2J\nline", "latin\\xe9", "größe"}
    cells = csv.DictReader(io.StringIO(tally("report", "--format", "csv").stdout))
    assert {cell["name"] for cell in cells} == \
        {"'=cmd(\"x\"),y", "esc\\x1b[2J\\x0aline", "latin\\xe9", "größe"}
    assert "\x1b" not in tally("report", "--tree").stdout


def on_terminal(tally, columns, **env):
    reader, writer = pty.openpty()
    fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    tally("report", stdout=writer, env={"TERM": "xterm", **env})
    os.write(writer, b"END")
    output = b""
    while not output.endswith(b"END"):
        output += os.read(reader, 65536)
    os.close(reader)
    os.close(writer)
    return output.decode()


def test_terminal_gets_colour_and_short_names(tally):
    name = "ns::Map<" + "std::pair<int, long>, " * 20 + "int>::find(Key const&)"
    Profile().spin([name], 5).write(tally.profile)
    assert "\x1b[" in on_terminal(tally, 80)
    plain = on_terminal(tally, 80, NO_COLOR="1")
    assert "\x1b" not in plain and "ns::Map<…>::find(Key const&)" in plain
    assert max(map(len, plain.splitlines())) <= 80
    assert name in tally("report", "--full-names").stdout


@pytest.mark.parametrize("arguments, words", [
    ("--by colour", "function, image"), ("--format xml", "text, json, csv"),
    ("-m heat", "it has cpu, samples"), ("--min-share lots", "percentage"),
    ("--cumulative 101%", "100%"), ("-n 0", "from 1"), ("--cpu 3-1", "0,4-7"),
    ("--focus (", "missing"), ("--since soon", "1.5s"), ("--since 2s --until 1s", "empty"),
    ("--tree --callers f", "both"), ("--callers f --by cpu", "--focus"), ("--bogus", "--help"),
])
def test_bad_options_are_explained(tally, server, arguments, words):
    assert words in tally.error("report", *arguments.split())


def test_full_output_is_an_error(tally, server):
    with open("/dev/full", "w") as full:
        assert "No space left" in tally.error("report", stdout=full)


@pytest.mark.parametrize("command", ["report", "info", "diff"])
def test_help_has_examples(tally, command):
    assert f"Examples:\n  tally {command}" in tally(command, "--help").stdout
    assert tally("help", command).stdout == tally(command, "--help").stdout
