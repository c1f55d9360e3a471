"""Counting a part of a run: requests in the program, options, and tally ctl."""
import json
import re
import subprocess

import pytest

BURN = 2002
LONG_BURN = 2_000_002


@pytest.fixture(params=[("--no-stacks",), ()], ids=str)
def regions(count, request):
    return lambda mode, *options: count("count_regions.c", mode, options=request.param + options)


def burns(tally, *filters, unit=BURN):
    """How often burn_a, burn_b and burn_c ran, by their costs, calls and stacks alike."""
    rows, stacks = tally.rows(*filters), tally.folded(*filters)
    found = {name[-1]: row["calls"] for name, row in rows.items() if name.startswith("burn_")}
    for letter, calls in found.items():
        name = f"burn_{letter}"
        assert rows[name]["self"] == rows[name]["total"] == stacks.through(name).total()
        assert rows[name]["self"] == calls * unit
    assert stacks.total() == sum(row["self"] for row in tally.json(*filters)["rows"])
    return found


def marks(tally):
    return [mark["name"] for mark in json.loads(tally("info", "--format", "json").stdout)["marks"]]


def test_start_and_stop(tally, regions):
    rows = regions("starts_and_stops", "--instr-atstart=no")
    assert burns(tally) == {"b": 2}
    assert rows["main"]["total"] == tally.json()["total"] < 2 * BURN + 50
    regions("starts_and_stops")
    assert burns(tally) == {"a": 1, "b": 2}


def test_toggle(tally, regions):
    regions("toggles", "--collect-atstart=no")
    assert burns(tally) == {"b": 1}
    regions("toggles")
    assert burns(tally) == {"a": 1, "c": 1}


def test_zero_and_dump(tally, regions):
    regions("dumps")
    assert marks(tally) == ["warm up", "mark-2"]
    assert burns(tally, "--until", "warm up") == {"b": 1}
    assert burns(tally, "--since", "warm up", "--until", "2") == {"c": 1}
    assert burns(tally, "--since", "2", unit=4002) == {"c": 1}


def test_two_threads_in_a_region(tally, count):
    rows = count("count_regions.c", "two_threads", options=["--instr-atstart=no"])
    assert (rows["increment"]["calls"], rows["increment"]["self"]) == (30_000_000, 60_000_000)
    assert not burns(tally)
    tids = [row["tid"] for row in tally.json("--by", "thread")["rows"]]
    assert [tally.rows("--tid", tid).get("increment", {}).get("calls") for tid in tids] == [
        20_000_000, 10_000_000, None]


@pytest.mark.parametrize("glob, calls", [("bench_recursive", 6), ("bench_escaping", 1),
                                         ("bench_jumping", 1), ("bench_thread", 1), ("bench_*", 9)])
def test_toggle_collect(tally, regions, glob, calls):
    rows = regions("benchmarks", "--toggle-collect", glob)
    assert burns(tally) == {"b": calls}
    assert tally.json()["total"] == sum(
        row["total"] for name, row in rows.items() if name.startswith("bench_"))


def test_toggle_collect_can_leave_functions_out(tally, regions):
    regions("benchmarks", "--toggle-collect", "bench_*", "--collect-atstart=yes")
    assert burns(tally) == {"a": 1, "c": 4}


def test_marks_and_zeroing_at_functions(tally, regions):
    regions("benchmarks", "--dump-before", "bench_rec*",
            "--dump-after", "bench_r*", "--dump-after", "bench_e*", "--zero-before", "bench_thread")
    assert marks(tally) == 2 * ["before bench_recursive", "after bench_recursive"] + [
        "after bench_escaping"]
    assert burns(tally, "--until", "1") == {"a": 1}
    assert burns(tally, "--since", "1", "--until", "2") == {"b": 3}
    assert burns(tally, "--since", "4", "--until", "5") == {"b": 1, "c": 1}
    assert burns(tally, "--since", "5") == {"b": 1}


def test_a_glob_that_matches_nothing_is_reported(tally, build):
    result = tally("count", "--toggle-collect", "nowhere", "--", build("count_regions.c"), "dumps")
    assert "--toggle-collect nowhere matched no function" in result.stderr
    assert [gap["kind"] for gap in tally.json()["gaps"]] == ["partly_recorded"]


def test_ctl(tally, build):
    recorder = tally.start("count", "--instr-atstart=no", "--", build("count_regions.c"), "obeys",
                           stdin=subprocess.PIPE)
    assert recorder.stdout.readline() == "ready\n"

    def burn(letter):
        print(letter, file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "done\n"

    def ctl(*words):
        return tally("ctl", recorder.pid, *words).stdout

    burn("a")
    assert "counting is off · 0 instructions" in ctl("status")
    assert "counting is on" in ctl("start")
    burn("a")
    ctl("zero")
    burn("b")
    total = re.search(r"thread \d+ · ([\d,]+) instructions", ctl("counters"))[1]
    assert int(total.replace(",", "")) - LONG_BURN in range(3000)
    assert re.search(r"\d  obeys\n +[\d,]+  main\n", ctl("backtrace"))
    ctl("mark", "half")
    burn("c")
    ctl("stop")
    burn("a")
    tally.finish(recorder, input="")
    assert burns(tally, "--until", "half", unit=LONG_BURN) == {"b": 1}
    assert burns(tally, "--since", "half", unit=LONG_BURN) == {"c": 1}
