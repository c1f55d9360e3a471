"""What other tools' readers make of our exports, and what comes back from them."""
import collections
import json
import os
import pty
import random
import re
from xml.etree import ElementTree

import pytest

from harness import ROOT, Stacks, run
from readers import callgrind_annotate, costs_of, message, pprof_top, sql

PLAIN_NAMES = ["main", "walk", "visit", "leaf", "ns::f<int>(int, char const*)", "größe"]
ODD_NAMES = ["(1) looks interned", "(2)", "fn=x", "two\nlines", "</title><script>alert(1)</script>",
             "]]>&amp;", "'); drop table samples; --", '"\\', "\uffff", "\x1b[31m", "#1"]
SVG = "{http://www.w3.org/2000/svg}"


def write_random_profile(tally, seed, names):
    """Writes pprof with recursion, inlining and two metrics, and returns the stacks of `cpu`."""
    noise = random.Random(seed)
    strings = ["", "samples", "count", "cpu", "nanoseconds", "/opt/app", "c0ffee", "a.c", "tid"]
    locations = [noise.choices(range(len(names)), k=noise.choice([1, 1, 2, 3])) for _ in range(25)]
    locations += [[function] for function in range(len(names))]
    fields = [(1, message((1, 1), (2, 2))), (1, message((1, 3), (2, 4))),
              (3, message((1, 1), (3, 1 << 30), (5, 5), (6, 6)))]
    fields += [(5, message((1, n + 1), (2, len(strings) + n), (4, 7))) for n in range(len(names))]
    for n, functions in enumerate(locations):
        lines = [(4, message((1, function + 1), (2, n + 1))) for function in reversed(functions)]
        fields.append((4, message((1, n + 1), (2, 1), (3, 0x1000 + n), *lines)))
    stacks = Stacks()
    for _ in range(80):
        path = noise.choices(range(len(locations)), k=noise.randint(1, 8))
        cost = noise.randint(1, 1000) * 1_000_000
        stacks[tuple(names[function] for n in path for function in locations[n])] += cost
        fields.append((2, message(*((1, n + 1) for n in reversed(path)), (2, 1), (2, cost),
                                  (3, message((1, 8), (3, noise.randint(1, 3)))))))
    (tally.directory / "random.pprof").write_bytes(
        message(*fields, *((6, text) for text in strings + names)))
    tally("export", "--format", "tally", "-o", "profile.tally", "random.pprof")
    return stacks


def function_costs(stacks):
    names = stacks.names()
    return {name: (stacks.where(lambda stack: stack[-1] == name).total(),
                   stacks.through(name).total()) for name in names}


def export(tally, format, *arguments):
    path = tally.directory / f"export.{format}"
    path.write_bytes(tally("export", "--format", format, *arguments, text=False).stdout)
    return path


@pytest.mark.parametrize("seed", range(8))
def test_export_then_import_keeps_totals_and_stacks(tally, seed):
    stacks = write_random_profile(tally, seed, PLAIN_NAMES + ODD_NAMES * (seed % 2))
    assert costs_of(tally.rows()) == function_costs(stacks)
    for format in "tally", "pprof", "folded":
        assert tally.folded(export(tally, format)) == tally.folded()
    for view in ["--by", "line"], ["--by", "address"], ["--by", "thread"], ["-m", "samples"]:
        assert tally.rows(*view, "export.pprof") == tally.rows(*view)

    report = tally.json(export(tally, "callgrind"))
    assert (report["metric"], report["unit"], report["total"]) == ("cpu", "ns", stacks.total())
    assert sorted((row["self"], row["total"]) for row in report["rows"]) == \
        sorted(function_costs(stacks).values())
    assert not any(row.get("calls") for row in report["rows"])


def test_pprof_reads_it(tally):
    stacks = write_random_profile(tally, 1, PLAIN_NAMES)
    path = export(tally, "pprof")
    assert pprof_top(path, "cpu", "ns") == (stacks.total(), function_costs(stacks))
    assert pprof_top(path, "samples", "count")[0] == 80
    assert "Build ID: c0ffee" in run("go", "tool", "pprof", "-top", path)
    assert "Type: samples" in run("go", "tool", "pprof", "-top",
                                  export(tally, "pprof", "-m", "samples"))


def test_callgrind_annotate_reads_it(tally):
    stacks = write_random_profile(tally, 2, PLAIN_NAMES + ["(1) looks interned", "(2)", "fn=x"])
    path = export(tally, "callgrind")
    total, own = callgrind_annotate(path, "cpu")
    _, inclusive = callgrind_annotate(path, "cpu", inclusive=True)
    assert total == stacks.total() == inclusive.pop("[root]")
    assert {name: (own[name], cost) for name, cost in inclusive.items()} == function_costs(stacks)


def test_sqlite_reads_it(tally):
    stacks = write_random_profile(tally, 3, PLAIN_NAMES + ODD_NAMES)
    path = export(tally, "sqlite")
    assert sql(path, "pragma integrity_check") == [("ok",)]
    assert sql(path, "pragma foreign_key_check") == []
    assert sql(path, "select metric, total from totals") == \
        [("cpu", stacks.total()), ("samples", 80)]
    rows = sql(path, "select function, self, total from function_costs where metric = 'cpu'")
    assert {name: (own, total) for name, own, total in rows} == function_costs(stacks)

    frames = collections.defaultdict(tuple)
    for stack, name in sql(path, "select stack, function from stack_frames order by depth desc"):
        frames[stack] += (name,)
    found = Stacks()
    for stack, value in sql(path, "select stack, value from costs where metric = 'cpu'"):
        found[frames[stack]] += value
    assert found == stacks


def test_documented_queries_run(tally):
    write_random_profile(tally, 3, PLAIN_NAMES)
    path = export(tally, "sqlite")
    manual = (ROOT / "docs/sql.md").read_text().partition("## ClickHouse")[0]
    examples = re.findall(r"```sql\n(.*?)```", manual, re.S)
    assert examples and all(sql(path, " " + example) for example in examples)


def speedscope_stacks(document):
    assert document["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    stacks = Stacks()
    for profile in document["profiles"]:
        assert (profile["type"], profile["unit"]) == ("sampled", "nanoseconds")
        assert profile["endValue"] - profile["startValue"] == sum(profile["weights"])
        for sample, weight in zip(profile["samples"], profile["weights"], strict=True):
            stacks[tuple(document["shared"]["frames"][frame]["name"] for frame in sample)] += weight
    return stacks


def firefox_stacks(document):
    stacks = Stacks()
    for thread in document["threads"]:
        for table in (value for value in thread.values() if isinstance(value, dict)):
            assert {len(column) for column in table.values() if isinstance(column, list)} == \
                {table["length"]}
        assert all(lib < len(document["libs"]) for lib in thread["resourceTable"]["lib"])
        paths = {None: ()}
        for index, (prefix, frame) in enumerate(zip(thread["stackTable"]["prefix"],
                                                    thread["stackTable"]["frame"])):
            name = thread["funcTable"]["name"][thread["frameTable"]["func"][frame]]
            paths[index] = paths[prefix] + (thread["stringArray"][name],)
        samples = thread["samples"]
        assert samples["weightType"] == "tracing-ms" and samples["time"] == sorted(samples["time"])
        for stack, weight in zip(samples["stack"], samples["weight"]):
            stacks[paths[stack]] += round(weight * 1e6)
    return stacks


@pytest.mark.parametrize("format, decode", [("speedscope", speedscope_stacks),
                                            ("firefox", firefox_stacks)])
def test_viewers_get_the_stacks(tally, format, decode):
    stacks = write_random_profile(tally, 4, PLAIN_NAMES + ODD_NAMES)
    assert decode(json.loads(export(tally, format).read_text())) == stacks
    (tally.directory / "timed.txt").write_text("".join(
        f"app 1 {time}: 1000 cpu-clock:\n\t10 {name} (app)\n\t20 main (app)\n\n"
        for time, name in [("5.0", "first"), ("5.2", "third"), ("5.1", "second")]))
    in_order = decode(json.loads(export(tally, format, "timed.txt").read_text()))
    assert [stack[-1] for stack in in_order] == ["first", "second", "third"]
    assert ('"threadCPUDelta":[1000,1000,1000]' in export(tally, format, "timed.txt").read_text()) \
        == (format == "firefox")


def svg_frames(path):
    root = ElementTree.parse(path).getroot()
    assert len(list(root.iter(SVG + "script"))) == 1
    return [(frame.find(SVG + "title").text, float(frame.get("x")[:-1]),
             float(frame.get("width")[:-1])) for frame in root.find(SVG + "svg")]


def test_svg_layout(tally):
    (tally.directory / "stacks").write_text("main;b;c 10\nmain;a 60\nmain 30\n")
    assert svg_frames(export(tally, "svg", "stacks")) == [
        ("all (100 samples, 100.00%)", 0, 100), ("main (100 samples, 100.00%)", 0, 100),
        ("a (60 samples, 60.00%)", 0, 60), ("b (10 samples, 10.00%)", 60, 10),
        ("c (10 samples, 10.00%)", 60, 10)]


def test_svg_names_stay_text(tally):
    write_random_profile(tally, 5, ODD_NAMES)
    names = {title.rpartition(" (")[0] for title, _, _ in svg_frames(export(tally, "svg"))}
    assert {"</title><script>alert(1)</script>", "]]>&amp;"} < names


@pytest.mark.parametrize("format", ["pprof", "callgrind", "speedscope", "firefox", "svg", "sqlite",
                                    "igprof", "tally"])
def test_extremes(tally, format):
    (tally.directory / "deep").write_bytes(b"f;" * 50_000 + b"\xff\xfe 1\n")
    assert export(tally, format, "deep").stat().st_size
    assert export(tally, format, "--focus", "absent", "deep").stat().st_size
    assert "No space left" in tally.error("export", "--format", format, "-o", "/dev/full", "deep")


@pytest.mark.parametrize("format", ["pprof", "callgrind", "tally"])
def test_filters_apply(tally, format):
    stacks = write_random_profile(tally, 6, PLAIN_NAMES)
    assert tally.json(export(tally, format, "--focus", "^leaf$"))["total"] == \
        stacks.through("leaf").total()


@pytest.mark.parametrize("format", ["pprof", "sqlite", "tally"])
def test_binary_formats_refuse_a_terminal(tally, format):
    master, terminal = pty.openpty()
    assert "not for a terminal" in tally.error("export", "--format", format, stdout=terminal)
    os.close(master)
    os.close(terminal)


@pytest.mark.parametrize("format", ["speedscope", "firefox", "svg"])
def test_costs_that_a_picture_cannot_show(tally, format):
    (tally.directory / "change").write_text("a;b -1\na;c 2\n")
    assert "negative" in tally.error("export", "--format", format, "change")
    (tally.directory / "dump").write_text(
        "P=(ID=1 N=(a) T=0)\nC1 FN0=(F0=(a)+1 N=(f))+0 V0=(MEM_MAX):(1,8,0)\n")
    assert "maximum" in tally.error("export", "--format", format, "dump")


def test_pprof_of_many_threads_and_stacks_spans_gzip_members(tally):
    def name(number):
        return f"f{number}{'x' * 2000}"

    samples = [(number % 7 + 1, number % 601, number + 1) for number in range(9000)]
    (tally.directory / "perf.txt").write_text("".join(
        f"app {tid} 1.0: {period} cycles:\n\t10 {name(stack) if period <= 601 else stack} (a)\n\n"
        for tid, stack, period in samples))
    tally("export", "--format", "pprof", "-o", "out.pb.gz", "perf.txt")
    assert (tally.directory / "out.pb.gz").read_bytes().count(b"\x1f\x8b\x08\0\0\0\0\0") > 1
    assert tally.folded("out.pb.gz") == tally.folded("perf.txt")
    assert tally.folded("--tid", "3", "out.pb.gz") == tally.folded("--tid", "3", "perf.txt")
    assert tally.json("out.pb.gz")["total"] == sum(period for _, _, period in samples)
