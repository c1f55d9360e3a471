"""The igprof-analyse front-end and the exporter of IgProf's dumps."""
import bz2
import gzip
import json
import re
import shutil

import pytest

from harness import run
from readers import sql

FILES = {"app": "/opt/app", "lib": "/lib/libwork.so", "c": "/lib/libc.so.6",
         "own": "/opt/libigprof.so"}
GROW = "_ZN3Box4growEi"

# Each stack, as FILE:SYMBOL frames, with its (calls, bytes, live bytes, high-water mark).
MEMORY = {
    f"app:main app:load lib:{GROW} c:_Znwm c:malloc own:hook": (1000, 1_200_000, 200, 5000),
    f"app:main lib:{GROW} lib:walk lib:walk": (2, 700_000, 0, 400_000),
    "app:main app:load": (10, 99_000, 1000, 1000),
    "app:main app:rare": (1, 900, 0, 900),
    "app:main app:rarer": (1, 100, 0, 100),
}

REPORT = """\
Counter: MEM_TOTAL

----------------------------------------------------------------------
Flat profile (cumulative >= 1%)

% total      Total      Calls  Function
  100.0  1'200'500      1'002  <spontaneous> [1]
  100.0  1'200'500      1'002  main [2]
  100.0  1'200'000      1'000  Box::grow(int) [3]


----------------------------------------------------------------------
Flat profile (self >= 0.01%)

% total       Self      Calls  Function
  99.96  1'200'000      1'000  Box::grow(int) [3]
   0.04        500          2  main [2]
   0.00          0          0  <spontaneous> [1]


----------------------------------------------------------------------
Call tree profile (cumulative)

DIVIDER
Rank    % total       Self       Self / Children       Calls / Total      Function
[1]       100.0  1'200'500          0 / 1'200'500      1'002              <spontaneous>
          100.0  .........  1'200'500 / 1'200'500      1'002 / 1'002        main [2]

DIVIDER
          100.0  .........  1'200'500 / 1'200'500      1'002 / 1'002        <spontaneous> [1]
[2]       100.0  1'200'500        500 / 1'200'000      1'002              main
          100.0  .........  1'200'000 / 1'200'000      1'000 / 1'000        Box::grow(int) [3]

DIVIDER
          100.0  .........  1'200'000 / 1'200'500      1'000 / 1'002        main [2]
[3]       100.0  1'200'000  1'200'000 / 0              1'000              Box::grow(int)
""".replace("DIVIDER", "- " * 42)

# What IgProf's own reader takes: no name holds a closing parenthesis.
DUMP_LINE = re.compile(
    r"C[\da-f]+ FN[\da-f]+(=\(F[\da-f]+(=\([^)]*\))?\+[\da-f]+ N=\([^)]*\)\))?\+[\da-f]+"
    r"( V[\da-f]+(=\([^)]+\))?:\([\da-f]+,[\da-f]+,[\da-f]+\))*")


def memory_counters(calls, size, live, peak):
    return (f" V0=(MEM_TOTAL):({calls},{size},{size}) V1=(MEM_MAX):({calls},{size // calls},0)"
            f" V2=(MEM_LIVE):({int(live > 0)},{live},{peak})")


def write_dump(tally, stacks, name="dump", period=0):
    lines = [f"P=(ID=7 N=(/opt/app) T={period:f})"]
    for stack, figures in stacks.items():
        for depth, frame in enumerate(stack.split(), 1):
            file, symbol = frame.split(":", 1)
            lines.append(f"C{depth} FN{len(lines)}=(F{len(lines)}=({FILES[file]})+{len(lines)} "
                         f"N=({symbol}))+0")
        lines[-1] += (f" V0=(PERF_TICKS):({figures},{figures},{figures})" if period
                      else memory_counters(*figures))
    (tally.directory / name).write_text("\n".join(lines) + "\n")
    return name


@pytest.fixture
def analyse(tally):
    write_dump(tally, MEMORY)
    return lambda *arguments: tally("compat", "igprof-analyse", *arguments).stdout


@pytest.fixture
def rows(analyse):
    """Each function's (self, total, total calls), from the JSON report."""
    def rows(*arguments):
        report = json.loads(analyse("--json", *arguments))
        return {report["symbols"][row[1]]: (row[3], row[4], row[7]) for row in report["mainrows"]}
    return rows


def flat_table(text, kind):
    table = re.search(rf"Flat profile \({kind}.*?Function\n(.*?)^$", text, re.S | re.M)[1]
    return [tuple(line.split()) for line in table.splitlines()]


def test_text_layout(tally, analyse):
    write_dump(tally, {"app:main": (2, 500, 0, 0), f"app:main lib:{GROW}": (1000, 1_200_000, 0, 0)})
    assert analyse("-d", "-v", "-g", "-r", "MEM_TOTAL", "dump") == REPORT


def test_tables_end_after_their_threshold(analyse):
    text = analyse("dump")
    assert [row[3] for row in flat_table(text, "cumulative")] == \
        ["<spontaneous>", "main", GROW, "load", "walk", "walk'2", "rare"]
    assert flat_table(text, "self")[-1] == ("0.01", "100", "1", "rarer", "[8]")


def test_counters(tally, rows):
    assert rows("dump")["main"] == (0, 2_000_000, 1014)
    assert rows("dump")[GROW] == (1_200_000, 1_900_000, 1002)
    assert rows("-r", "MEM_LIVE", "dump")["load"] == (1000, 1200, 2)
    assert rows("-r", "MEM_MAX", "dump")[GROW] == (1200, 350_000, 1002)
    assert rows("-r", "MEM_LIVE", "--value", "peak", "dump")["main"][1] == 407_000
    assert rows("-r", "MEM_LIVE_PEAK", "dump")["main"][1] == 407_000
    other = write_dump(tally, {"app:main": (2, 500, 0, 0)}, "other")
    assert rows("dump", other)["main"][1] == 2_000_500


def test_ticks_show_as_seconds(tally, analyse):
    write_dump(tally, {"app:main c:malloc": 250_000, "app:main c:@?0x7f00": 50_000}, period=0.005)
    assert flat_table(analyse("dump"), "self")[:2] == [
        ("83.33", "1'250.00", "malloc", "[3]"), ("16.67", "250.00", "@{libc.so.6+4}", "[4]")]
    assert flat_table(analyse("-c", "-p", "-l", "dump"), "self")[0] == \
        ("83.33", "1'250.00", "250'000", "1", "malloc", "[3]", "/lib/libc.so.6")
    write_dump(tally, {"app:main c:malloc": 100_000}, "slower", period=0.01)
    assert ("16.67", "250.00", "malloc") in \
        [row[:3] for row in flat_table(analyse("-b", "slower", "dump"), "self")]


def test_filters_and_merging(rows):
    assert not {"malloc", "_Znwm", "hook"} & set(rows("dump"))
    assert rows("-nf", "dump")["hook"][0] == rows("-nf", "dump")["malloc"][1] == 1_200_000
    assert rows("-ml", "dump") == {"<spontaneous>": (0, 2_000_000, 1014),
                                   "/opt/app": (100_000, 2_000_000, 1014),
                                   "/lib/libwork.so": (1_900_000, 1_900_000, 1002)}
    merged = rows("-mr", r"s/^(ra)re.*/\1/;s|.*libwork.*|WORK|", "dump")
    assert (merged["ra"][0], merged["WORK"][0]) == (1000, 1_900_000) and "WORK'2" not in merged
    assert rows("-mr", "s/^Box::.*/boxes/", "dump")["boxes"] == rows("dump")[GROW]
    renamed = rows("-d", "-ma", "main>load>Box::grow/loading", "dump")
    assert (renamed["loading"][1], renamed["Box::grow(int)"][1]) == (1_200_000, 700_000)
    assert rows("-d", "-ma", "load/L", "dump")["L:Box::grow(int)"][1] == 1_200_000


@pytest.mark.parametrize("flags, total", [
    ("-mc 99000", 1_999_000), ("-Mc 900", 1000), ("-mf 10", 1_299_000), ("-Mf 2", 701_000),
    ("--min-average-value 9900", 799_000), ("-Ma 1200 --min-count-value=101", 1_200_900)])
def test_thresholds(rows, flags, total):
    assert rows(*flags.split(), "dump")["main"][1] == total


def test_baseline(tally, analyse, rows):
    write_dump(tally, MEMORY | {"app:main app:rare": (1, 300, 0, 0), "app:main app:gone": (
        1, 100, 0, 0), "app:main app:rarer": (1, 0, 0, 0)}, "old")
    assert rows("-b", "old", "dump") == {
        "<spontaneous>": (0, 600, -1), "main": (0, 600, -1), "rare": (600, 600, 0),
        "gone": (-100, -100, -1), "rarer": (100, 100, 0)}
    assert flat_table(analyse("-b", "old", "dump"), "self")[0][:2] == ("0.03", "600")
    assert [(row[0], row[3]) for row in flat_table(analyse("-D", "-b", "old", "dump"), "self")] == \
        [("200.00", "rare"), ("-100.00", "gone"), ("new", "rarer")]
    assert flat_table(analyse("-D", "-b", "dump", "dump"), "cumulative") == []


def test_top_and_tree(analyse):
    assert analyse("-d", "--top", "2", "dump") == (
        "## Entry 1 (1'200'000 bytes)\n#0 Box::grow(int)\n#1 load\n#2 main\n#3 <spontaneous>\n\n"
        "## Entry 2 (700'000 bytes)\n#0 walk'2\n#1 walk\n#2 Box::grow(int)\n#3 main\n"
        "#4 <spontaneous>\n\n")
    assert analyse("-d", "--tree", "dump").splitlines() == [
        "<spontaneous>",
        " |main",
        "   |->(64.95) load",
        "   | |->(60.00) Box::grow(int)",
        "   |Box::grow(int)",
        "     |walk",
        "       |->(35.00) walk'2"]


def test_deep_stacks(tally, rows):
    (tally.directory / "deep").write_text("f;" * 20_000 + "g 1\n")
    assert rows("deep")["f'20000"] == (0, 1, 1)
    result = tally("compat", "igprof-analyse", "--tree", "deep")
    assert result.stdout.endswith("|f'2000\n") and "limit of 2000" in result.stderr


def test_sql(tally, analyse):
    odd = "x');DROP/**/TABLE/**/files;--\"größe"
    write_dump(tally, MEMORY | {f"app:main app:{odd}": (1, 5, 0, 0)})
    path = tally.directory / "report.sql3"
    for _ in range(2):
        assert run("sqlite3", "-bail", path, input=analyse("-d", "--sqlite", "dump")) == ""
    assert sql(path, "pragma foreign_key_check") == []
    assert sql(path, "select * from summary") == [("MEM_TOTAL", 2_000_005, 1015, 0)]
    assert sql(path, """
        select mainrows.id, files.name, self_count, cumulative_count, kids, self_calls, total_calls,
               total_paths, pct
        from mainrows join symbols on symbols.id = symbol_id join files on files.id = filename_id
        where symbols.name = 'Box::grow(int)'""") == \
        [(3, "/lib/libwork.so", 1_200_000, 1_900_000, 700_000, 1000, 1002, 2, 95)]
    assert sql(path, "select * from parents where child_id = 3") == \
        [(2, 3, 700_000, 2, 1, 35), (4, 3, 1_200_000, 1000, 1, 60)]
    assert sql(path, "select * from children where parent_id = 3") == [(5, 3, 700_000, 2, 1, 35)]
    assert (odd,) in sql(path, "select name from symbols")
    report = json.loads(analyse("-js", "dump"))
    assert [3, 4, 1_200_000, 1000, 1, 60] in report["callers"] and odd in report["symbols"]
    assert [3, 5, 700_000, 2, 1, 35] in report["callees"]


@pytest.mark.parametrize("flags", [[], ["-no-pie"]], ids=str)
def test_names_are_looked_up_unless_the_program_changed(tally, build, rows, flags):
    program = shutil.copy(build("blocks.cc", *flags), tally.directory)
    (tally.directory / "dump").write_text(run(program))
    assert rows("-d", "-g", "dump") == {
        "<spontaneous>": (0, 4000, 2), "main": (0, 4000, 2),
        "large(long)": (3000, 3000, 1), "small(int)": (1000, 1000, 1)}
    assert "_ZL5smalli" in rows("-g", "dump")
    shutil.copy(build("blocks.cc", "-O0", *flags), program)
    result = tally("compat", "igprof-analyse", "-g", "dump")
    assert "not the file that was profiled" in result.stderr and "main" not in result.stdout


def test_compressed_dumps_and_symlinks(tally, analyse):
    content = (tally.directory / "dump").read_bytes()
    (tally.directory / "a.gz").write_bytes(gzip.compress(content))
    (tally.directory / "a.bz2").write_bytes(bz2.compress(content))
    link = tally.directory / "igprof-analyse"
    link.symlink_to(tally.binary)
    for name in "a.gz", "a.bz2":
        assert run(link, "--", name, cwd=tally.directory) == analyse("dump")
    assert "--merge-regexp" in run(link, "--help")


@pytest.mark.parametrize("arguments, cause", [
    ("-C dump", "-C is not supported; use tally export --format callgrind"),
    ("--show-pages dump", "--show-pages is not supported"),
    ("-f x dump", "-f is not supported"), ("-o ascending dump", "tally report --sort"),
    ("-x dump", "no option -x"), ("", "name a dump"), ("dump -r", "-r needs COUNTER"),
    ("-r PERF_TICKS dump", "no counter PERF_TICKS; it has MEM_TOTAL, MEM_MAX, MEM_LIVE"),
    ("-D dump", "needs a baseline"), ("--top x dump", "whole number"), ("-s -T dump", "one of"),
    ("--value low dump", "normal, peak"), ("-mr s/a/b dump", "expected s/REGEX/NAME/"),
    ("-mr s/(/b/ dump", "("), ("-ma 100 dump", "--min-average-value"), ("absent", "absent")])
def test_refusals(tally, analyse, arguments, cause):
    assert cause in tally.error("compat", "igprof-analyse", *arguments.split())


def test_unknown_front_end(tally):
    assert "no front-end gprof" in tally.error("compat", "gprof")


def test_a_dump_survives_export(tally, analyse):
    tally("export", "--format", "tally", "-o", "profile.tally", "dump")
    tally("export", "--format", "igprof", "-o", "again")
    header, *lines = (tally.directory / "again").read_text().splitlines()
    assert header == "P=(HEX ID=7 N=(/opt/app) T=0.000000)"
    assert all(DUMP_LINE.fullmatch(line) for line in lines)
    for counter in "MEM_TOTAL", "MEM_MAX", "MEM_LIVE", "MEM_LIVE_PEAK":
        assert analyse("-d", "-r", counter, "again") == analyse("-d", "-r", counter, "dump") == \
            analyse("-r", counter, "profile.tally")
    tally("export", "--format", "igprof", "-m", "live-bytes", "-o", "live")
    assert analyse("live").startswith("Counter: MEM_LIVE\n")


def test_any_metric_can_be_a_counter(tally):
    (tally.directory / "stacks").write_text("main;f(int);read_[k];copy_[k] 3\n[truncated];g 2\n")
    tally("export", "--format", "igprof", "-o", "dump", "stacks")
    assert tally.folded("dump") == {("main", "f(int)"): 3, ("[truncated]", "g"): 2}
    assert tally.json("dump")["truncated"] == 2
    (tally.directory / "stacks").write_text("main -1\n")
    assert "negative" in tally.error("export", "--format", "igprof", "stacks")


def test_recording_becomes_a_dump(tally, record, build, rows):
    record(build("mangled.cc", "-no-pie"))
    tally("export", "--format", "igprof", "-o", "dump")
    _, *lines = (tally.directory / "dump").read_text().splitlines()
    assert all(DUMP_LINE.fullmatch(line) for line in lines)
    assert tally.json("dump")["total"] == pytest.approx(tally.json()["total"], rel=0.001)
    assert any(name.startswith("_Z") for name in rows("dump"))
    assert rows("-d", "dump") == rows("profile.tally")
    assert tally("compat", "igprof-analyse", "-g", "dump").stderr.count("not the file") == 0
