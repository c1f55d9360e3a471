"""Calling contexts against an oracle, and code that leaves the path along which it got hot."""
import pytest

from harness import Stacks

ROUNDS = 50_000
MARK_COST = 4


def fold_recursion(stack):
    folded = []
    for name in stack:
        folded = folded[:folded.index(name) + 1] if name in folded else folded + [name]
    return tuple(folded)


def test_contexts_are_those_of_instrumented_functions(user_tally, build):
    program = build("count_oracle.cc", "-w", "-finstrument-functions", "-pthread")
    expected = Stacks()
    for stack, marks in Stacks.parse(user_tally("count", "--", program).stdout).items():
        expected[fold_recursion(stack)] += marks * MARK_COST
    counted = Stacks()
    for stack, cost in user_tally.folded().where(lambda stack: stack[-1] == "mark").items():
        counted[stack[stack.index("run_thread") if "run_thread" in stack else 0:-1]] += cost
    assert len(+expected) > 16 and dict(counted) == dict(+expected)
    mark = user_tally.rows()["mark"]
    assert mark["self"] == mark["total"] == mark["calls"] * MARK_COST == expected.total()


def test_a_bounded_total_points_to_the_stacks(tally):
    tally("count", "--", "true")
    report = " ".join(tally("report", "--by", "image").stdout.split())
    assert "upper bound" in report and "--tree is exact" in report
    assert "upper bound" not in tally("report", "--tree").stdout


@pytest.fixture(params=[("--no-stacks",), ()], ids=str)
def hot(tally, build, request):
    """Counts a mode, and checks its result and the (self, total, calls) of some functions."""
    def hot(mode, result, **expected):
        output = tally("count", *request.param, "--", build("count_hot.c"), mode).stdout
        assert int(output) == result
        rows, stacks = tally.rows(), tally.folded()
        for name, costs in expected.items():
            assert (rows[name]["self"], rows[name]["total"], rows[name]["calls"]) == costs, name
            assert stacks.where(lambda stack: stack[-1] == name).total() == costs[0], name
    return hot


def test_flags_pass_through_hot_calls(hot):
    hot("carries", ROUNDS // 16, flips=(3 * ROUNDS, 3 * ROUNDS, ROUNDS),
        carries=(7 * ROUNDS + 2, 10 * ROUNDS + 2, 1))


def test_hot_callee_returns_elsewhere(hot):
    hot("skips", ROUNDS - 1000, may_skip=(5 * ROUNDS, 5 * ROUNDS, ROUNDS),
        skips=(4 * ROUNDS - 998, 9 * ROUNDS - 998, 1))


def test_hot_callee_drops_its_return_address(hot):
    hot("drops", ROUNDS - 1000, may_drop=(5 * ROUNDS, 5 * ROUNDS, ROUNDS),
        drops_inside=(3 * ROUNDS - 2000, 8 * ROUNDS - 2000, ROUNDS))


def test_hot_loop_ends_at_any_lap(hot):
    laps = sum(number % 64 + 1 for number in range(1, ROUNDS + 1))
    cost = 3 * laps + 5 * ROUNDS + 2
    hot("laps", laps, laps=(cost, cost, 1))


def test_hot_leaf_turns_recursive(hot):
    calls = ROUNDS + 1000
    inner = 3 * ROUNDS + 5000
    hot("calls_back", 0, calls_leaf=(2 * calls, 2 * calls + inner, calls),
        mostly_leaf=(inner, inner + 2000, calls))


def test_fault_in_a_hot_callee(hot):
    faults = ROUNDS // 100
    hot("faults", 17 * ROUNDS - faults, loads=(8 * ROUNDS - faults, 8 * ROUNDS - faults, ROUNDS),
        loads_through=(2 * ROUNDS, 10 * ROUNDS - faults, ROUNDS))


def test_hot_callee_is_replaced(hot):
    hot("changes", 6 * ROUNDS)


def test_generated_code_has_the_names_of_its_map(hot):
    hot("generates", 0, first=(300, 300, 100), second=(20, 70, 10), third=(50, 50, 10))


def test_lines_under_a_focus_are_exact_or_marked(tally, count):
    count("count_hot.c", "carries")
    whole = tally.json("--by", "address", "--focus", "carries")
    assert not whole["estimated"] and whole["total"] == 10 * ROUNDS + 2
    assert {ROUNDS // 16, ROUNDS - ROUNDS // 16} <= {row["self"] for row in whole["rows"]}
    assert not tally.json("--focus", "printf")["estimated"]
    # The loader calls some of what the first call of printf needs from other places too.
    assert tally.json("--by", "address", "--focus", "main")["estimated"]
    assert "lines estimated" in tally("report", "--by", "address", "--focus", "main").stdout


def test_shares_of_one_stack_are_marked_unless_they_are_exact(tally, count):
    count("count_inlined.c")

    def is_estimated(focus, *options):
        report = tally.json("--focus", f"^{focus}$", *options)
        assert report["total"]
        return report["estimated"]

    assert is_estimated("both_shared", "--tree") and not is_estimated("both_shared")
    assert is_estimated("second_shared") and is_estimated("inner")
    assert not is_estimated("both_without_inlined", "--tree")
    assert is_estimated("both_without_inlined", "--tree", "--by", "line")
    assert not is_estimated("both_without_inlined", "--by", "line")
    assert not is_estimated("alone", "--tree", "--by", "line")
    assert tally.json("--tree")["estimated"] and not tally.json()["estimated"]
    assert "inlined calls estimated" in tally("report", "--tree").stdout


@pytest.mark.slow
def test_calls_past_the_budget_keep_their_arcs(tally, build):
    result = tally("count", "--", build("count_hot.c"), "branches_out")
    assert "further calls keep only their arcs" in result.stderr
    rows = tally.rows()
    assert (rows["level_0"]["total"], rows["level_21"]["calls"]) == (4 * 2**21 - 3, 2**21)
    below = tally.folded().where(lambda stack: stack[-1] == "level_21")
    assert below.total() == 2**21
    assert set(below.truncated()) == {("[truncated]", "level_20", "level_21")}


def test_inlined_calls_are_in_the_stacks(tally, count):
    rows = count("lines.c", 50)
    stacks = tally.folded()
    assert stacks.through("nested", "mix").total() == rows["mix"]["total"] > 0
    for by in "function", "line":
        assert tally.json("--focus", "^mix$", "--by", by)["total"] == rows["mix"]["total"]
    assert stacks.total() == tally.json()["total"]


@pytest.mark.parametrize("mode", ["map", "map_at_exit", "dump", "dump_at_exit"])
def test_names_from_either_file_at_any_time(user_tally, build, mode):
    result = user_tally("count", "--", build("jit.c", "-w", "-DSTAGE=1"), mode)
    (user_tally.directory / result.stdout.strip()).unlink()
    stacks = user_tally.folded()
    assert stacks.through("runs_first").share("runs_first", "first") > 0.99
    assert "[anonymous]" not in stacks.names()
    assert len(result.stderr.splitlines()) == 1


def test_a_map_that_appears_late_is_a_gap(tally, build):
    result = tally("count", "--", build("count_hot.c"), "names_late")
    (tally.directory / result.stdout.split()[0]).unlink()
    assert "stacks of those functions are merged" in result.stderr
    assert tally.rows()["late"]["self"] == 6 * ROUNDS
