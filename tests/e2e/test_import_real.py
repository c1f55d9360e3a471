"""Files that Callgrind, perf and Go write here and now, against those tools' own readers."""
import collections
import lzma
import re
import subprocess

import pytest

from harness import PROGRAMS, run
from readers import callgrind_annotate, costs_of, pprof_top, sql

OWN_FUNCTIONS = ["main", "worker", "fibonacci", "even", "odd", "leaf"]


@pytest.fixture
def valgrind(build, tmp_path):
    def profile(*options, tool="callgrind"):
        path = tmp_path / f"{tool}{len(list(tmp_path.iterdir()))}.out"
        run("valgrind", f"--tool={tool}", f"--{tool}-out-file={path}", *options,
            build("recursions.c", "-gdwarf-4", "-pthread"))
        return path
    return profile


def by_plain_name(costs):
    plain = collections.Counter()
    for name, cost in costs.items():
        plain[re.sub(r"(@@?GLIBC.*|'\d+)$", "", name).replace("???", "[unknown]")] += cost
    return plain


def self_costs(report):
    costs = collections.Counter()
    for row in report["rows"]:
        costs[row["name"]] += row["self"]
    return +costs


def test_callgrind_agrees_with_callgrind_annotate(tally, valgrind):
    path = valgrind("--dump-instr=yes", "--collect-jumps=yes", "--cache-sim=yes")
    assert tally.json(path)["metric"] == "instructions"
    for metric, event in ("instructions", "Ir"), ("Dr", "Dr"), ("D1mw", "D1mw"):
        report = tally.json("-m", metric, path)
        assert self_costs(report) == by_plain_name(callgrind_annotate(path, event)[1])
        assert report["total"] == self_costs(report).total()
    assert f"totals: {tally.json(path)['total']} " in path.read_text()

    rows = tally.rows(path)
    _, inclusive = callgrind_annotate(path, "Ir", inclusive=True)
    assert {name: rows[name]["total"] for name in OWN_FUNCTIONS} == \
        {name: inclusive[name] for name in OWN_FUNCTIONS}
    assert [rows[name]["calls"] for name in OWN_FUNCTIONS] == [1, 1, 354, 15, 15, 369]


def test_callgrind_layouts_read_alike(tally, valgrind):
    def lines(path):
        return sorted((row["name"], row["self"]) for row in tally.json("--by", "line", path)["rows"]
                      if "recursions.c" in row["name"])

    def functions(path):
        rows = tally.rows(path)
        return [(rows[name]["self"], rows[name]["total"], rows[name]["calls"])
                for name in ("fibonacci", "even", "odd", "leaf")]

    plain = valgrind("--compress-strings=no", "--compress-pos=no")
    parts = valgrind("--dump-instr=yes", "--collect-jumps=yes", "--separate-threads=yes",
                     "--separate-recs=4", "--combine-dumps=yes", "--dump-every-bb=500")
    assert parts.read_text().count("\npart:") > 3
    assert lines(plain) and lines(parts) == lines(plain)
    assert functions(parts) == functions(plain)
    assert len(tally.json("--by", "thread", parts)["rows"]) == 2
    assert tally("report", parts).stderr == ""


def test_callgrind_survives_export(tally, valgrind):
    path = valgrind("--dump-instr=yes", "--collect-jumps=yes", "--branch-sim=yes")
    again = tally.directory / "again.out"
    tally("export", "--format", "callgrind", "-o", again, path)
    for metric in "instructions", "Bc":
        assert tally.json("-m", metric, again)["rows"] == tally.json("-m", metric, path)["rows"]
    rows = tally.rows(path)
    _, inclusive = callgrind_annotate(again, "Ir", inclusive=True)
    assert all(inclusive[name] == rows[name]["total"] for name in OWN_FUNCTIONS)

    jumps = []
    for source in path, again:
        tally("export", "--format", "sqlite", "-o", "db", source)
        jumps += sql(tally.directory / "db", "select sum(executed), sum(taken) from jumps")
    assert jumps[0] == jumps[1] and jumps[0][0] > jumps[0][1] > 0


def test_cachegrind(tally, valgrind):
    path = valgrind(tool="cachegrind")
    result = tally("report", path)
    assert result.stderr == "" and "fibonacci" in result.stdout
    assert re.search(rf"^summary: {tally.json(path)['total']}\b", path.read_text(), re.M)


def take_duration(lines):
    """Takes the duration and the share of it out of pprof's heading, and returns them."""
    for index, line in enumerate(lines):
        if found := re.fullmatch(r"Duration: ([\d.]+)(.*)\( *([\d.]+)%\)", line):
            lines[index] = found[2]
            return [float(found[1]), float(found[3])]
    return []


def test_go_agrees_with_pprof(tally):
    run("go", "run", PROGRAMS / "profiled.go", cwd=tally.directory)
    for name, metric, unit in [("cpu", "cpu", "ns"), ("cpu", "samples", "count"),
                               ("heap", "inuse_space", "B"), ("heap", "alloc_objects", "count")]:
        path = tally.directory / f"{name}.pprof"
        total, costs = pprof_top(path, metric, unit)
        assert tally.json("-m", metric, path)["total"] == total > 0
        assert costs_of(tally.rows("-m", metric, path)) == \
            {name: cost for name, cost in costs.items() if cost != (0, 0)}
    assert tally.json("cpu.pprof")["metric"] == "cpu"
    assert tally.json("heap.pprof")["metric"] == "inuse_space"
    assert tally.rows("-m", "alloc_space", "heap.pprof")["main.allocate"]["self"] >= 99 * 4096

    tally("export", "--format", "pprof", "-o", "again.pprof", "cpu.pprof")
    for view in "-tags", "-lines":
        ours, theirs = (sorted(run("go", "tool", "pprof", view, *["-top"] * (view == "-lines"),
                                   "-symbolize=none", tally.directory / name).splitlines())
                        for name in ("again.pprof", "cpu.pprof"))
        # We keep whole microseconds, which may round the other way.
        assert take_duration(ours) == pytest.approx(take_duration(theirs), abs=0.015)
        assert ours == theirs and re.search("descent|profiled.go:", "".join(ours))


@pytest.fixture
def perf(build, tmp_path):
    def record(*options):
        program = build("recursions.c", "-pthread", "-fno-omit-frame-pointer", name="two words 2")
        result = subprocess.run(
            ["perf", "record", "-N", "-o", "perf.data", "-F", "997", *options, "--", program, "27"],
            cwd=tmp_path, capture_output=True, text=True)
        if result.returncode and re.search("event_paranoid|not found for kernel", result.stderr):
            pytest.skip("perf may not or cannot record here")
        assert result.returncode == 0, result.stderr

        def script(*arguments):
            return run("perf", "script", "-i", "perf.data", *arguments, cwd=tmp_path)
        return script
    return record


@pytest.mark.parametrize("chains", [[], ["-g"], ["--call-graph", "dwarf,4096"]], ids=str)
def test_perf_script(tally, perf, chains):
    script = perf("-e", "cpu-clock:u", "-e", "page-faults/period=1/u", "--sample-cpu", "-d",
                  *chains)
    periods = collections.Counter()
    leaves = collections.Counter()
    for line in script("-G", "-F", "period,event,ip,sym").splitlines():
        period, event, _, symbol = line.split(maxsplit=3)
        periods[event[:4]] += int(period)
        leaves[symbol] += int(period) * event.startswith("cpu")

    for fields in ["--header"], ["-F", "+pid", "--ns", "--show-task-events"], ["-F", "-time"]:
        (tally.directory / "script.txt").write_text(script(*fields))
        assert tally.json("-m", "cpu", "script.txt")["total"] == periods["cpu-"] > 0
        assert tally.json("-m", "page-faults", "script.txt")["total"] == periods["page"] > 0
        assert tally.rows("-m", "cpu", "script.txt")["leaf"]["self"] == leaves["leaf"]
    assert all("two words 2" in name for name in tally.rows("--by", "thread", "script.txt"))

    samples = tally.rows("-m", "samples", "script.txt")["leaf"]["self"], \
        tally.json("-m", "samples", "script.txt")["total"]
    for fields in "ip,sym", "comm,tid,ip,sym,dso", "event,ip,sym", "+insn,+insnlen", "+addr":
        (tally.directory / "other.txt").write_text(script("-F", fields))
        report = tally.json("-m", "samples", "other.txt")
        assert self_costs(report)["leaf"] == samples[0], fields
        # With no other field, a sample whose call chain is empty leaves no trace.
        assert report["total"] == samples[1] or (fields == "ip,sym" and chains), fields

    stacks = tally.folded("-m", "cpu", "script.txt").through("leaf")
    assert stacks.truncated() == ({} if chains else stacks)
    assert bool(stacks.through("worker", "fibonacci", "fibonacci")) == bool(chains)


def test_perf_data(tally, perf):
    script = perf("-e", "cpu-clock:u", "-g")
    (tally.directory / "script.txt").write_text(script())
    expected = tally.folded("script.txt")
    assert expected.through("fibonacci")
    content = (tally.directory / "perf.data").read_bytes()
    odd_name = "-$(touch x); 'a"
    (tally.directory / odd_name).write_bytes(content)
    (tally.directory / "packed").write_bytes(lzma.compress(content, preset=0))
    for name in "perf.data", odd_name, "packed":
        assert tally.folded("--", name) == expected
    assert b"fibonacci" in tally("report", "-", input=content, text=False).stdout
    assert not (tally.directory / "x").exists()


def test_perf_data_that_cannot_be_read(tally):
    (tally.directory / "perf.data").write_bytes(b"PERFILE2h\0\0\0\0\0\0\0")
    assert "perf script failed on it" in tally.error("report", "perf.data")
    assert "install linux-perf" in tally.error("report", "perf.data", env={"PATH": "/nowhere"})
