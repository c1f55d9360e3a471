"""tally count against instruction counts that are known on paper, and against Callgrind."""
import shutil

import pytest

from callgrind import Counts, callgrind
from harness import PROGRAMS
from listings import annotated, objdump

# The instructions and the calls of each routine of count_exact.c, in one round.
ROUND = {
    "burn": (2002, 1), "long_row": (5001, 1), "loop_at_entry": (21, 1), "counted_loop": (13, 1),
    "every_fourth": (452, 1), "asks_kernel": (3, 1), "asks_processor": (5, 1),
    "asks_own_address": (3, 1), "pushes_argument": (3, 1), "pops_argument": (1, 1),
    "calls_indirectly": (3, 1), "jumps_on": (1, 1), "nothing": (1, 1), "switches": (68, 8),
    "stores": (4 + 50001, 1), "stores_none": (4 + 1, 1), "moves": (4 + 101, 1),
    "compares_none": (4 + 1, 1), "compares_all": (4 + 4, 1), "compares_some": (4 + 5, 1),
    "compares_to_last": (4 + 5, 1), "scans_none": (4 + 1, 1), "scans_all": (4 + 4, 1),
    "scans_some": (4 + 5, 1),
}


def check_rounds(rows, rounds):
    assert {name: (rows[name]["self"], rows[name]["calls"]) for name in ROUND} == {
        name: (cost * rounds, calls * rounds) for name, (cost, calls) in ROUND.items()}
    below = sum(cost for cost, _ in ROUND.values()) * rounds
    assert rows["run_all"]["total"] == rows["run_all"]["self"] + below
    assert rows["calls_indirectly"]["total"] == 5 * rounds


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-static",), ("-static-pie",)], ids=str)
def test_routines_of_known_length(count, flags):
    check_rounds(count("count_exact.c", "quiet", flags=flags), 10)


@pytest.mark.parametrize("options", [("--no-stacks",), ()], ids=str)
def test_thousands_of_signals_a_second_change_no_count(tally, build, options):
    result = tally("count", *options, "--", build("count_exact.c"), "interrupted")
    rounds, signals = map(int, result.stdout.split())
    rows = tally.rows()
    check_rounds(rows, rounds)
    assert (rows["on_alarm"]["self"], rows["on_alarm"]["total"]) == (2 * signals, 2 * signals)
    stacks = tally.folded()
    assert stacks.through("run_all").total() == rows["run_all"]["total"]


@pytest.mark.parametrize("options", [("--no-stacks",), ()], ids=str)
def test_each_instruction_and_jump(tally, count, options):
    count("count_exact.c", "quiet", options=options)
    listing = annotated(tally, "--asm", "--function", "every_fourth")["every_fourth"]
    assert [(row["text"].split()[0], row["self"], row.get("taken"))
            for row in listing["instructions"]] == [
        ("nop", 10, None), ("test", 1000, None), ("jne", 1000, 750), ("nop", 250, None),
        ("jmp", 250, None), ("ud2", 0, None), ("dec", 1000, None), ("jne", 1000, 990),
        ("ret", 10, None)]


def test_two_runs_count_the_same(tally):
    for name in "first", "second":
        tally("count", "-o", name, "--", "sort", "-r", PROGRAMS / "count_exact.c")
    assert tally.selves("Ir", "first") == tally.selves("Ir", "second")
    tally("diff", "--fail-over", "0%", "first", "second")


def compare_with_callgrind(tally, program, *arguments):
    """Checks each instruction and jump. Returns the calls as we and Callgrind see them."""
    theirs = callgrind(tally, program, *arguments)
    tally("count", "--", program, *arguments)
    tally("export", "--format", "callgrind", "-o", "ours.out")
    ours = Counts(tally.directory / "ours.out", program)
    code = objdump(program, "att", "-j", ".text")
    assert len(ours.costs) > 1000
    # Callgrind gives the stubs of .plt.got to no image, and calls each repetition a jump.
    stubs = {f"{address:x}" for address in objdump(program, "att", "-j", ".plt.got")}
    for address, text in code.items():
        has_stub = text.startswith(("call ", "jmp ")) and text.split()[1] in stubs
        assert ours.costs[address] == theirs.costs[address] * (1 + has_stub), text
        if text.startswith("j") and "<loop_at_entry>" not in text:
            assert ours.taken[address] == theirs.taken[address], text
    return ours.calls, theirs.calls


def test_routines_agree_with_callgrind(tally, build):
    compare_with_callgrind(tally, build("count_exact.c"), "quiet")


@pytest.mark.parametrize("command",
                         [("gzip", "-kfS.packed", "text"), ("sort", "-ro", "out", "text")],
                         ids=lambda command: command[0])
def test_real_programs_agree_with_callgrind(tally, command):
    shutil.copy(PROGRAMS / "count_calls.cc", tally.directory / "text")
    (tally.directory / "text.packed").touch()
    (tally.directory / "out").touch()
    ours, theirs = compare_with_callgrind(tally, shutil.which(command[0]), *command[1:])
    # Without symbols, Callgrind sees no tail calls.
    assert len(theirs) > 20 and not theirs - ours
