"""Calls and inclusive costs of tally count, however functions are entered and left."""
import pytest

from readers import callgrind_annotate

FLAGS = ("-w", "-fnon-call-exceptions")


def burned(count, times=1):
    return (2 * count + 2) * times


def costs(rows, *names):
    return [(rows[name]["self"], rows[name]["total"], rows[name]["calls"]) for name in names]


@pytest.fixture
def calls(count):
    """Counts a mode of count_calls.cc, which must come out the same without stacks."""
    def calls(mode, flags=()):
        rows = count("count_calls.cc", mode, flags=FLAGS + flags, options=["--no-stacks"])
        assert count("count_calls.cc", mode, flags=FLAGS + flags) == rows
        return rows
    return calls


def own_stacks(tally, root):
    return {";".join(stack[stack.index(root):]): cost
            for stack, cost in tally.folded().through(root).items()}


def test_recursion_counts_once_and_is_folded(tally, calls):
    rows = calls("recursion")
    # The outermost call of pong lacks only the four instructions of the outermost ping.
    assert costs(rows, "descend", "ping", "pong") == [
        (7998, 7998, 2000), (399, 696, 100), (297, 692, 99)]
    assert own_stacks(tally, "recursion") == {
        "recursion": rows["recursion"]["self"], "recursion;descend": 7998,
        "recursion;ping": 399, "recursion;ping;pong": 297}
    assert tally.json("--tree")["total"] == tally.json()["total"]
    assert not tally.json("--tree", "--focus", "^recursion$")["estimated"]


def test_tail_calls(tally, calls):
    rows = calls("tail_calls")
    assert costs(rows, "first_hop", "second_hop", "third_hop", "burn_inside", "even", "odd") == [
        (200, 2800, 100), (200, 2600, 100), (200, 2400, 100), (2200, 2200, 100),
        (10_000_000, 20_000_001, 5_000_000), (10_000_001, 10_000_001, 5_000_000)]
    stacks = own_stacks(tally, "tail_calls")
    assert stacks["tail_calls;first_hop;second_hop;third_hop;burn_inside"] == 2200
    assert stacks["tail_calls;burn_after"] == burned(1000)


@pytest.mark.parametrize("flags, stub, binding", [
    (("-Wl,-z,now",), 1, 0), (("-Wl,-z,lazy",), 1, 4),
    (("-Wl,-z,now,-z,ibtplt",), 2, 0), (("-Wl,-z,lazy,-z,ibtplt",), 2, 5)], ids=str)
def test_stubs_count_for_the_caller(tally, calls, flags, stub, binding):
    rows = calls("library", flags)
    for caller, length, callee in ("calls_library", 4, "labs"), ("jumps_to_library", 1, "toascii"):
        assert rows[caller]["self"] == 100 * (length + stub) + binding
        assert rows[callee]["calls"] == 100
        below = {row["name"]: row["total"] for row in tally.json("--callers", caller)["rows"]
                 if row["role"] == "callee"}
        assert below[callee] == rows[callee]["total"] and len(below) == 1 + bool(binding)
        assert rows[caller]["total"] == rows[caller]["self"] + sum(below.values())
    assert own_stacks(tally, "library")["library;burn_after"] == burned(1000)


@pytest.mark.parametrize("mode", ["exceptions", "long_jumps", "jumps_from_handler",
                                  "jumps_from_signal_stack", "throws_from_handler"])
def test_calls_end_when_they_are_left(tally, calls, mode):
    rows = calls(mode)
    assert [rows[name]["calls"] for name in ("catcher", "outer", "inner")] == [10] * 3
    assert burned(1000, 10) < rows["inner"]["total"] < rows["outer"]["total"] < burned(1_000_000)
    assert rows["catcher"]["total"] > rows["outer"]["total"] + burned(1_000_000, 10)
    stacks = tally.folded()
    assert stacks.through("escape_by", "catcher", "burn_after").total() == burned(1_000_000, 10)
    for name in "main", "catcher", "outer", "inner":
        assert stacks.through(name).total() == rows[name]["total"]


def test_signal_handlers_are_roots(tally, calls):
    rows = calls("handlers")
    assert rows["handlers"]["total"] - burned(1000, 10) in range(5000)
    assert rows["outer_handler"]["total"] - burned(10_000, 10) in range(2000)
    stacks = tally.folded()
    assert stacks["inner_handler", "burn_right"] == burned(100_000, 10)
    assert stacks["outer_handler", "burn_left"] == burned(10_000, 10)
    assert stacks.through("main", "handlers", "burn_after").total() == burned(1000, 10)


@pytest.mark.parametrize("mode", ["ucontexts", "ucontexts_on_own_stack", "returning_switches",
                                  "jumping_switches"])
def test_each_coroutine_has_its_own_calls(tally, calls, mode):
    rows = calls(mode)
    assert rows["step"]["calls"] == 200
    stacks = tally.folded()
    assert stacks["left", "step", "burn_left"] == burned(10_000, 199)
    assert stacks["right", "step", "burn_right"] == burned(30_000, 199)
    assert stacks.through("main", mode, "schedule", "burn_after").total() == burned(5000, 100)
    for name in "main", "schedule", "left", "right", "step":
        assert stacks.through(name).total() == rows[name]["total"]


@pytest.mark.parametrize("options", [("--no-stacks",), ()], ids=str)
def test_callgrind_annotate_reads_the_export(tally, count, options):
    rows = count("count_calls.cc", "recursion", flags=FLAGS, options=options)
    path = tally.directory / "callgrind.out"
    tally("export", "--format", "callgrind", "-o", path)
    for inclusive, column in (False, "self"), (True, "total"):
        total, theirs = callgrind_annotate(path, "Ir", inclusive)
        assert total == tally.json()["total"]
        for name in "main", "recursion", "descend", "ping", "pong":
            assert theirs[name] == rows[name][column], (name, column)


def test_stacks_survive_filters_merging_and_copying(tally, count):
    count("count_calls.cc", "tail_calls", flags=FLAGS, options=["--stacks"])
    stacks = tally.folded()
    assert tally.json("--focus", "second_hop")["total"] == 2600
    tally("export", "--format", "tally", "--process", "count_*", "-o", "copy.tally")
    assert tally.folded("copy.tally") == stacks
    collapsed = tally.folded("--collapse-image", "ld-*")
    assert collapsed.total() == stacks.total() and collapsed.share("even") == stacks.share("even")
    count("count_calls.cc", "recursion", flags=FLAGS, options=["--no-stacks"])
    both = tally.folded("copy.tally", "profile.tally")
    assert both.through("tail_calls") == stacks.through("tail_calls")
    assert both.total() == stacks.total() + tally.json()["total"]
