"""What other writers make of the formats that Tally reads, and formats that it only names."""
import gzip
import marshal

import pytest

from readers import costs_of


def save(tally, content, name="input"):
    (tally.directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


CALLS = {
    "lsprof": "events: T\nsummary: 100\nfi=app.py\nfn=top\n1 10\ncfn=helper\ncfi=lib.py\n"
              "calls=3 7\n1 90\n\nfi=lib.py\nfn=helper\n7 90\n",
    "fe after a creator": "creator: callgrind-3\nevents: T\nfl=a\nfn=top\n1 10\ncfi=b\ncfn=helper\n"
                          "calls=3 7\n1 90\nfe=b\nob=\nfn=helper\n7 90\ntotals: 100\n",
    "fi with costs": "events: T\nfl=a\nfn=top\ncfi=b\ncfn=helper\ncalls=3 7\n1 90\nfi=b\n1 10\n"
                     "fn=helper\n7 90\n",
    "Callgrind's inlined file": "creator: callgrind-3\nevents: T\nfl=a\nfn=top\ncfi=a\ncfn=helper\n"
                                "calls=3 7\n1 90\nfi=b\n1 10\nfn=helper\n7 90\ntotals: 100\n",
    "no cfi": "events: T\nfl=a\nfn=top\n1 10\ncfn=helper\ncalls=3 7\n1 90\nfl=b\nfn=helper\n7 90\n",
    "no cob": "events: T\nob=y\nfl=b\nfn=(2) helper\n7 90\nob=x\nfl=a\nfn=top\n1 10\ncfi=b\n"
              "cfn=(2)\ncalls=3 7\n1 90\n",
    "Xdebug 2": "\n==== NEW PROFILING FILE ======\nversion: 0.9.6\ncmd: a.php\npart: 1\n\n"
                "events: T\n\nfl=b\nfn=helper\n7 90\n\nfl=a\nfn=top\n\nsummary: 100\n\n0 10\n"
                "cfn=helper\ncalls=3 0 0\n1 90\n",
    "Calltree": "timeframe (BB): 0 - 9\nevents: T\nfn=top\nrec=0\nfrfn=(1) helper\n1-4 6\n5+2 3\n"
                "8:9 1\ncfn=(1)\nrcalls=3 7\n1 90\nfn=(1)\nln=7\nbb=0x10 1 1\n7 90\n",
}


@pytest.mark.parametrize("writer", CALLS)
def test_callgrind_dialects(tally, writer):
    path = save(tally, CALLS[writer])
    assert [(row["name"], row["self"], row["total"], row["calls"])
            for row in tally.json(path)["rows"]] == [("helper", 90, 90, 3), ("top", 10, 100, 0)]
    assert tally.folded(path) == {("top",): 10, ("top", "helper"): 90}
    assert tally("report", path).stderr == ""


@pytest.mark.parametrize("call, others", [("cfi=c\n", ""), ("", "fl=c\nfn=f\n1 1\n")])
def test_callgrind_namesakes_stay_apart(tally, call, others):
    path = save(tally, f"events: T\nfl=a\nfn=top\n{call}cfn=f\ncalls=3 7\n1 1\n"
                       f"fl=b\nfn=f\n7 90\n{others}")
    assert [row["calls"] for row in tally.json(path)["rows"] if row["self"] == 90] == [0]


def test_totals_above_the_whole_get_a_warning(tally):
    path = save(tally, "events: T\nfn=top\n1 10\ncfn=f\ncalls=1 1\n1 500\nfn=f\n1 90\n")
    assert costs_of(tally.rows(path))["top"] == (10, 510)
    for options in [], ["--callers", "f"], ["--by", "line"], ["--tree"]:
        assert tally("report", *options, path).stderr.count("above 100%") == 1, options


HEADINGS = ["{} 4{} 100.001: 1000 cpu-clock: ", "{} 4{} cycles:", "{} 4{}"]
FRAMES = ["1193 parse+0x33 (/bin/app)", "401000 RegExp: a (/tmp/perf-4.map)",
          "105d main (/bin/app)"]
STACK = ("main", "RegExp: a", "parse")


def perf_text(heading, threads, indent="\t"):
    chain = "".join(f"{indent}{frame}\n" for frame in FRAMES)
    return "".join(f"{heading.format(thread, i)}\n{chain}\n" for i, thread in enumerate(threads))


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize("thread", ["#1 worker", "# x", "#", "|pipe"])
def test_perf_threads_named_like_other_lines(tally, heading, thread):
    header = "# ========\n# captured on : today\n#  0 [4G]: 0-31\n# ========\n#\n"
    for start in "", header:
        path = save(tally, start + perf_text(heading, [thread, "app", thread]) + "# the end\n")
        assert tally.folded("-m", "samples", path) == {STACK: 3}
    assert tally.json("-m", "samples", "--thread", thread, path)["total"] == 2


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize("indent", ["", " ", " " * 20])
def test_perf_script_without_tabs(tally, heading, indent):
    path = save(tally, perf_text(heading, ["cc1", "dd", "app"], indent))
    assert tally.folded("-m", "samples", path) == {STACK: 3}


def test_perf_chains_alone_with_expanded_tabs(tally):
    chain = "".join(f"\t{frame.split()[0]:>16} {frame.split(maxsplit=1)[1]}\n" for frame in FRAMES)
    assert tally.folded(save(tally, f"\n{chain}\n{chain}".expandtabs())) == {STACK: 2}


def test_folded_stacks_that_all_start_like_comments(tally):
    assert tally.folded(save(tally, "# a remark\n#1 worker;f 2\n")) == {("#1 worker", "f"): 2}


def test_folded_fractions(tally):
    path = save(tally, "main;parse 12.5\nmain;solve 37.25\nmain 2.5e-1\nmain;wait 50\n")
    report = tally.json(path)
    assert (report["metric"], report["unit"], report["total"]) == ("weight", "millionths", 10 ** 8)
    assert "37.25  37.2%" in tally("report", path).stdout
    assert tally("export", "--format", "folded", path).stdout == \
        "main 0.25\nmain;parse 12.5\nmain;solve 37.25\nmain;wait 50\n"
    assert tally.folded(save(tally, "a 1e+06\nb 2.0\n")) == {("a",): 10 ** 6, ("b",): 2}
    assert tally.json(save(tally, "a 1e15\nb 2.75\n"))["total"] == 10 ** 15 + 3
    assert "rounded" in tally("report", save(tally, "a 0.0000014\nb 0.0000004\n")).stderr


OTHERS = {
    "massif": "desc: (none)\ncmd: ./a 1\ntime_unit: i\n#-----------\nsnapshot=0\n",
    "heaptrack": gzip.compress(b"v 10400 3\nX ./a 1\nI 1000 3e\n"),
    "gprof": b"gmon\1\0\0\0" + bytes(12),
    "JFR": b"FLR\0\0\2\0\1",
    "V8 profile": '{"nodes":[{"id":1,"callFrame":{"functionName":"a;b"}}]}',
    "V8 heap snapshot": '{"snapshot":{"meta":{}}}',
    "V8 log": "v8-version,10,2,154,26,-node.26,0\n",
    "Chrome trace": '[\n {"name": "a;b", "ph": "X", "ts": 1\n}]',
    "DHAT": '{"dhatFileVersion":2\n,"mode":"heap"}',
    "JSON": '\n{\n  "a": 1\n}',
    "jemalloc": "heap_v2/524288\n  t*: 1: 8 [0: 0]\n",
    "cProfile": marshal.dumps({("a.py", 1, "f"): (1, 1, 0.1, 0.1, {})}),
    "old text format": "goroutine profile: total 4\n",
    "perf report": "# To display the header\n#\n# Overhead  Command\n  50.00%  a 1\n",
    "not a profile in a format": "version 1.5\nof some notes\non a program\n",
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_formats_are_named(tally, name):
    message = tally.error("report", save(tally, OTHERS[name]))
    assert name in message and "line" not in message


@pytest.mark.parametrize("name", ["speedscope", "firefox"])
def test_exports_that_are_not_read_back_are_named(tally, name):
    tally("export", "--format", name, "-o", "out", save(tally, "a;b 1\n"))
    assert name in tally.error("report", "out").lower()


@pytest.mark.parametrize("root", ["{main}", "<module>", "[app]", "v 1", "gmon", "PERFILE2 a b c"])
def test_folded_stacks_that_start_like_other_formats(tally, root):
    assert tally.folded(save(tally, f"{root};f 1\n")) == {(root, "f"): 1}
