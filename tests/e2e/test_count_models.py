"""Simulated caches and branch predictors, against known answers and Callgrind."""
import collections
import itertools
import re

import pytest

from callgrind import GEOMETRY, function_costs, totals_of, valgrind
from harness import run

DRAWS = 100_000
PASSES = 10
# Of a routine with 10 passes. Its return reads the stack once more.
KNOWN = {
    "fits": {"Dr": 2560, "D1mr": 256, "DLmr": 256},
    "fits_last_level": {"Dr": 1310720, "D1mr": 163840, "DLmr": 16384},
    "fits_nowhere": {"Dr": 2621440, "D1mr": 2621440, "DLmr": 2621440},
    "writes": {"Dr": 0, "Dw": 163840, "D1mw": 163840, "DLmw": 16384},
    "changes": {"Dr": 0, "Dw": 163840, "D1mr": 0, "D1mw": 163840},
    "fills_set": {"D1mr": 8},
    "overfills_set": {"D1mr": 90, "DLmr": 9},
    "shares_slot": {"D1mr": 4},
    "straddles": {"Dr": 40960, "D1mr": 40960, "DLmr": 4096},
    "copies": {"Dr": 655360, "Dw": 655360, "D1mr": 10240, "D1mw": 10240, "DLmw": 1024},
}


@pytest.fixture
def program(build):
    return build("count_models.c", "-static")


def simulate(tally, *command, options=("--cache", "--branches")):
    tally("count", *options, "--", *command)
    return tally("export", "--format", "callgrind").stdout


def draws():
    number = 0
    for _ in range(DRAWS):
        number = (number * 1664525 + 1013904223) % 2**32
        yield number


class Cache:
    def __init__(self, size, ways, line_size):
        self.sets = [[] for _ in range(size // ways // line_size)]
        self.ways, self.line_size = ways, line_size

    def misses(self, address, size):
        is_miss = False
        for line in range(address // self.line_size, (address + size - 1) // self.line_size + 1):
            lines = self.sets[line % len(self.sets)]
            if line in lines:
                lines.remove(line)
            else:
                is_miss = True
            lines[:] = [line, *lines[:self.ways - 1]]
        return is_miss


@pytest.mark.parametrize("name", KNOWN)
def test_strides(tally, program, name):
    costs = function_costs(simulate(tally, program, name, PASSES))[name]
    for event, expected in KNOWN[name].items():
        assert costs[event] - expected in ((0, 1) if event.endswith("r") else (0,)), event


def test_code_that_does_not_fit(tally, program):
    costs = function_costs(simulate(tally, program, "long_code", PASSES))["long_code"]
    assert costs["I1mr"] == pytest.approx(1024 * PASSES, abs=2 * PASSES)
    assert costs["ILmr"] == pytest.approx(1024, abs=2)


@pytest.mark.parametrize("geometry", [
    (32768, 8, 64), (49152, 12, 64), (4096, 1, 16), (65536, 256, 256), (16384, 2, 32)])
def test_random_accesses(tally, program, geometry):
    profile = simulate(tally, program, "at_random", DRAWS,
                       options=["--D1=%d,%d,%d" % geometry])
    cache = Cache(*geometry)
    expected = sum(cache.misses((number >> 18) * 8, 8) for number in draws())
    assert function_costs(profile)["at_random"]["D1mr"] - expected in (0, 1)


@pytest.mark.parametrize("geometry", [(32768, 8, 64), (4096, 1, 32), (64, 1, 64)])
def test_each_of_neighbouring_accesses_gets_its_own_misses(tally, program, geometry):
    accesses = [(-8, 8), (-16, 8), (-24, 8), (-32, 8), (968, 8), (976, 8), (1000, 4), (984, 8),
                (2992, 1), (3012, 8), (3048, 8), (3062, 8)]
    rounds = 20_000  # enough for a hot path
    cache, expected = Cache(*geometry), [0] * len(accesses)
    for number in itertools.islice(draws(), rounds):
        for index, (offset, size) in enumerate(accesses):
            expected[index] += cache.misses(4096 + (number >> 16) + offset, size)
    tally("count", "--D1=%d,%d,%d" % geometry, "--", program, "neighbours", rounds)
    found = collections.Counter()
    for metric in "D1mr", "D1mw":
        for row in tally.json("-m", metric, "--by", "address", "--focus", "neighbours")["rows"]:
            found[int(row["address"], 16)] += row["self"]
    listing = run("objdump", "--disassemble=neighbours", program)
    addresses = re.findall(r"(\w+):.*\t(?:push|pop|(?:mov|add) .*\()", listing)
    assert [found[int(address, 16)] for address in addresses] == expected


def test_conditional_branches(tally, program):
    listing = run("objdump", "--disassemble=coin", program)
    toss, loop = (int(address, 16) for address in re.findall(r"(\w+):.*\tj", listing))
    counters, history, misses = collections.Counter(), 0, 0
    for index, number in enumerate(draws()):
        for address, taken in (toss, number >> 31), (loop, index + 1 < DRAWS):
            key = history, address % 128
            misses += (counters[key] >= 2) != taken
            counters[key] = min(max(counters[key] + (1 if taken else -1), 0), 3)
            history = (2 * history + taken) % 128
    costs = function_costs(simulate(tally, program, "coin", DRAWS, options=["--branches"]))["coin"]
    # The start of the program has trained a few of the counters.
    assert costs["Bc"] == 2 * DRAWS and costs["Bcm"] == pytest.approx(misses, abs=20)


def test_indirect_branches(tally, program):
    signs = [number >> 31 for number in draws()]
    costs = function_costs(simulate(tally, program, "two_ways", DRAWS))["two_ways"]
    assert costs["Bi"] == DRAWS
    assert costs["Bim"] == 1 + sum(one != other for one, other in zip(signs, signs[1:]))


@pytest.mark.parametrize("name, size", [
    ("fits_last_level", 3), ("straddles", 9), ("long_code", 9), ("copies", 2), ("changes", 3),
    ("at_random", DRAWS), ("coin", DRAWS), ("two_ways", DRAWS)])
def test_routines_as_in_callgrind(tally, program, name, size):
    ours = function_costs(simulate(tally, program, name, size))[name]
    theirs = function_costs(valgrind(tally, *GEOMETRY, "--branch-sim=yes", program, name, size))
    for event, expected in theirs[name].items():
        assert ours[event] == pytest.approx(expected, rel=0.02, abs=20), event


@pytest.mark.slow
@pytest.mark.parametrize("command", [
    ("gzip", "-c", "/usr/bin/dash"),
    ("sqlite3", ":memory:", "create table t as select value * 7919 % 10007 a "
     "from generate_series(1, 30000); create index i on t(a)")], ids=lambda command: command[0])
def test_real_programs_as_in_callgrind(tally, command):
    ours = totals_of(simulate(tally, *command, options=("--cache", "--branches", "--reproducible")))
    theirs = totals_of(valgrind(tally, *GEOMETRY, "--branch-sim=yes", *command))
    # Valgrind's own preloaded library adds a little to everything.
    for event, expected in theirs.items():
        assert ours[event] == pytest.approx(expected, rel=0.05, abs=1000), event


def test_inclusive_costs_threads_and_cycles(any_tally, program):
    totals = totals_of(simulate(any_tally, program))
    rows = any_tally.rows("-m", "D1mr")
    assert rows["sweep_twice"]["total"] - rows["sweep_twice"]["self"] == \
        rows["fits_last_level"]["self"] == 2 * 16384 + 1
    accesses = totals["Ir"] + totals["Dr"] + totals["Dw"]
    first = totals["I1mr"] + totals["D1mr"] + totals["D1mw"]
    last = totals["ILmr"] + totals["DLmr"] + totals["DLmw"]
    assert any_tally.json("-m", "estimated-cycles")["total"] == \
        accesses - first + 5 * (first - last) + 35 * last


@pytest.mark.parametrize("option", ["--stacks", "--toggle-collect=fits"])
def test_with_other_options(tally, program, option):
    simulate(tally, program, "fits", PASSES, options=("--cache", option))
    assert tally.rows("-m", "D1mr")["fits"]["total"] == 256


def test_system_calls(tally):
    simulate(tally, "sleep", "0.05", options=["--syscalls"])
    # From glibc 2.41 on, a helper of the function makes the call.
    count, time, cpu_time = (tally.rows("-m", metric)["clock_nanosleep"]["total"]
                             for metric in ("sysCount", "sysTime", "sysCpuTime"))
    assert count == 1 and time >= 50e6 > cpu_time


@pytest.mark.parametrize("geometry, rule", [
    ("32768,8,48", "line size must be a power of two"), ("24576,8,64", "number of sets"),
    ("64,8,64", "at least associativity"), ("32768,8", "size, associativity and line size"),
    ("0,8,64", "from 1"), ("32768,8,8", "from 16 to 4096")])
def test_impossible_geometry(tally, geometry, rule):
    assert rule in tally.error("count", f"--LL={geometry}", "--", "true", status=125)
