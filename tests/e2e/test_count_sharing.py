"""count --sharing, on programs whose contended accesses are known."""
import json
import os

import pytest

from harness import PROGRAMS

TIMES = 200_000
EACH_SIDE = 2 * TIMES  # a load and a store
ONE_CPU = ("taskset", "-c", str(min(os.sched_getaffinity(0))))


def line_of(mark):
    lines = (PROGRAMS / "sharing.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {mark} */" in line)


@pytest.fixture
def program(build):
    return build("sharing.c", "-pthread")


def find(tally, *command, options=(), **how):
    tally("count", "--sharing", *options, "--", *command, **how)
    return tally.json()["sharing"]["findings"]


def fields(finding):
    return {side.get("field"): side["reads"] + side["writes"] for side in finding["sides"]}


def test_two_ints_of_one_struct_come_first_with_both_sides(any_tally, program):
    finding, = find(any_tally, program, "global")
    assert (finding["kind"], finding["accesses"]) == ("false-sharing", 2 * EACH_SIDE)
    assert [(each["kind"], each["name"]) for each in finding["objects"]] == [("global", "counters")]
    assert [(side["field"], side["offset"], side["size"], side["line"], side["writes"])
            for side in finding["sides"]] == [
        ("counters.pair.left", 0, 4, line_of("LEFT"), TIMES),
        ("counters.pair.right", 4, 4, line_of("RIGHT"), TIMES)]
    assert len({side["thread"]["tid"] for side in finding["sides"]}) == 2
    assert any_tally.selves("false-sharing") == {"add_left": EACH_SIDE, "add_right": EACH_SIDE}
    assert not any_tally.selves("true-sharing")
    text = any_tally("report").stdout
    assert text.index("global counters") < text.index("counters.pair.right") < text.index("self")


@pytest.mark.slow(unless=r"talking")
@pytest.mark.parametrize("case", ["global", "talking", "phases", "pool"])
def test_the_figure_is_the_same_on_one_cpu(tally, program, case):
    for under in (), ONE_CPU:
        first = find(tally, program, case, under=under)[0]
        assert fields(first) == {"counters.pair.left": EACH_SIDE, "counters.pair.right": EACH_SIDE}


@pytest.mark.slow(unless=r"padded|sequential|condition")
@pytest.mark.parametrize("case", ["padded", "sequential", "readers", "barrier", "semaphore",
                                  "condition", "flag", "pipe", "pool-in-turns"])
def test_threads_that_do_not_fight_do_not_show(tally, program, case):
    assert find(tally, program, case) == []
    assert "No threads fight" in tally("report").stdout


def test_a_block_that_another_thread_reuses_does_not_show(tally, program):
    first, second, _ = tally("count", "--sharing", "--", program, "reuse").stdout.splitlines()
    assert first == second
    assert tally.json()["sharing"]["findings"] == []


@pytest.mark.slow
def test_blocks_that_are_handed_over_do_not_show_but_their_queue_does(tally, program):
    findings = find(tally, program, "handover")
    assert {each["kind"] for finding in findings for each in finding["objects"]} == {"global"}


def test_an_atomic_counter_is_true_sharing(tally, program):
    finding, = find(tally, program, "atomic")
    assert (finding["kind"], finding["accesses"]) == ("true-sharing", 2 * TIMES)
    assert [side["line"] for side in finding["sides"]] == [line_of("ATOMIC")] * 2


@pytest.mark.slow
def test_a_mutex_is_true_sharing_only(tally, program):
    finding, = find(tally, program, "mutex")
    assert finding["kind"] == "true-sharing"
    assert set(fields(finding)) == {"guarded.mutex", "guarded.value"}
    assert finding["sides"][0]["function"] == "add_under_lock"


@pytest.mark.slow(unless=r"gcc--O2")
@pytest.mark.parametrize("compiler, level", [("gcc", "-O2"), ("gcc", "-O0"), ("clang", "-O2")])
def test_blocks_and_stacks_are_named(tally, build, compiler, level):
    program = build("sharing.c", "-pthread", level, compiler=compiler)
    finding, = find(tally, program, "block")
    block, = finding["objects"]
    assert (block["kind"], block["type"], block["size"]) == ("block", "struct pair", 8)
    assert block["allocated"][0]["line"] == line_of("ALLOCATION")
    assert set(fields(finding)) == {"left", "right"}

    finding, = find(tally, program, "stack")
    stack, = finding["objects"]
    assert (stack["kind"], stack["thread"]["tid"]) == ("stack", stack["thread"]["pid"])
    assert set(fields(finding)) == {"local.left", "local.right"}


@pytest.mark.slow
@pytest.mark.parametrize("case, expected", [
    ("nested", {"nested.pairs[1][2].left": EACH_SIDE, "nested.pairs[1][2].right": EACH_SIDE}),
    ("straddling", {"straddled.across": TIMES, "straddled.after": TIMES}),
    ("interleaved", {"elements[0] to elements[4094]": 20480,
                     "elements[1] to elements[4095]": 20480}),
    ("crowd", {f"slots[{index}]": EACH_SIDE for index in range(48)})])
def test_fields(tally, program, case, expected):
    assert fields(find(tally, program, case)[0]) == expected


@pytest.mark.slow
def test_neighbouring_blocks(tally, program):
    finding, = find(tally, program, "neighbours")
    assert finding["between_blocks"] and finding["accesses"] == 2 * EACH_SIDE


@pytest.mark.slow
@pytest.mark.parametrize("case, expected", [
    ("class", {"app::stats.hits", "app::stats.misses[2]"}), ("unique", {"hits", "misses[2]"}),
    ("vector", {"[0].sum", "[1].sum"}), ("openmp", {f"sums[{index}]" for index in range(4)}),
    ("turns", set()), ("openmp-in-turns", set()), ("openmp-barrier", set())])
def test_classes_and_openmp(tally, build, case, expected):
    findings = find(tally, build("sharing_classes.cc", "-fopenmp"), case)
    assert {field for finding in findings for field in fields(finding)} == expected


@pytest.mark.slow
@pytest.mark.parametrize("case, options, status", [
    ("killed", (), 137), ("forked", ("--wait",), 0), ("global", ("--cache", "--branches"), 0),
    ("global", ("--stacks",), 0), ("global", ("--serial-threads", "--reproducible"), 0),
    ("global", ("--toggle-collect", "add_*"), 0), ("backwards", (), 0)])
def test_other_ends_and_options(tally, program, case, options, status):
    finding, = find(tally, program, case, options=options, status=status)
    assert finding["accesses"] == sum(tally.selves("false-sharing").values()) == 2 * EACH_SIDE


@pytest.mark.slow
def test_signals_do_no_harm(tally, program):
    tally.count_as_native(program, "signals", how=["--sharing"])
    # An instruction that a signal stops is probed again, and each may add an access.
    finding, = tally.json()["sharing"]["findings"]
    ticks = tally.rows().get("take_tick", {"self": 0})["self"]
    assert 0 <= finding["accesses"] - 2 * EACH_SIDE <= ticks


def test_signals_do_not_step_through_long_probes(tally, program):
    tally.count_as_native(program, "signals-and-posts", how=["--sharing"])
    assert tally.rows()["sweep_and_post"]["calls"] == 2


@pytest.mark.slow
def test_nothing_is_found_while_counting_is_off(tally, program):
    tally("count", "--sharing", "--instr-atstart=no", "--", program, "global")
    assert "counters" not in tally("report", status=None).stdout


@pytest.mark.slow
def test_too_many_threads_are_a_gap(tally, program):
    tally("count", "--sharing", "--", program, "too-many")
    gap, = tally.json()["gaps"]
    assert gap["kind"] == "partly_recorded" and "256 threads" in json.dumps(gap)


def test_findings_survive_export_and_merging(tally, program):
    finding, = find(tally, program, "block")
    tally("export", "--format", "tally", "-o", "copy.tally")
    assert tally.json("copy.tally")["sharing"]["findings"] == [finding]
    tid = finding["sides"][0]["thread"]["tid"]
    tally("export", "--format", "tally", "--tid", tid, "-o", "part.tally")
    part, = tally.json("part.tally")["sharing"]["findings"]
    assert (part["objects"], part["sides"]) == (finding["objects"], finding["sides"][:1])
    find(tally, program, "block")
    merged, = tally.json("profile.tally", "copy.tally")["sharing"]["findings"]
    assert merged["accesses"] == 2 * finding["accesses"]
    assert sum(tally.folded("-m", "false-sharing").values()) == 2 * EACH_SIDE


@pytest.mark.slow
def test_a_real_program_is_unharmed(tally):
    (tally.directory / "words").write_text(" ".join(str(n * n) for n in range(15_000)))
    command = "sh", "-c", "xz -1 -T2 --block-size=50KiB -c words | cksum"
    native = tally.finish(tally.spawn(*command))
    assert tally("count", "--sharing", "--", *command).stdout == native.stdout
    # Whether a thread gets enough of the blocks to be thinned out is up to the scheduler.
    assert all("used often" in json.dumps(gap) for gap in tally.json()["gaps"])


def test_cache_says_that_it_does_not_model_sharing(tally, program):
    remark = "--sharing finds"
    assert remark in tally("count", "--cache", "--", program, "padded").stderr
    assert remark in tally("report").stdout
    assert remark not in tally("count", "--cache", "--", program, "alone").stderr
