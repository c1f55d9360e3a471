"""The benchmarks' statistics, their sharing of time and the pages they write. Nothing is timed."""
import itertools
import math
import random
import shutil
import sys
from types import ModuleType

import pytest

from bench import __main__ as command
from bench import digest, intervals, page
from bench.context import Context, Workload
from bench.figures import Figure
from bench.intervals import Interval
from bench.measure import CommandFailed
from bench.rounds import Question, Trial, settle
from bench.runner import Budget
from bench.suites import cost, count, heap, record


@pytest.mark.parametrize("risk, freedom, bound", [
    (0.05, 1, 12.706), (0.05, 2, 4.303), (0.05, 5, 2.571), (0.01, 10, 3.169), (0.005, 3, 7.453),
    (0.05, 60, 2.000)])
def test_bounds_of_students_distribution(risk, freedom, bound):
    assert intervals.student_bound(risk, freedom) == pytest.approx(bound, abs=0.001)


def test_interval_of_a_mean():
    radius = 4.303 * 2 / math.sqrt(3)
    found = intervals.of_mean([8, 10, 12], 0.05)
    assert (found.low, found.middle, found.high) == pytest.approx((10 - radius, 10, 10 + radius),
                                                                  abs=0.001)


def test_geometric_mean_of_intervals():
    found = intervals.geometric_mean([Interval(2 / math.e**3, 2, 2 * math.e**3),
                                      Interval(8 / math.e**4, 8, 8 * math.e**4)])
    assert (found.low, found.middle, found.high) == pytest.approx(
        (4 / math.e**2.5, 4, 4 * math.e**2.5))


@pytest.mark.parametrize("target, low, high, verdict", [
    (("≤", 1.05), 0.9, 1.05, "met"), (("<", 1.05), 0.9, 1.05, "undecided"),
    (("≤", 1.05), 0.9, 1.06, "undecided"), (("≤", 1.05), 1.06, 1.2, "MISSED"),
    (("≥", 10), 10, 12, "met"), (("≥", 10), 9, 15, "undecided"), (("≥", 10), 8, 9.9, "MISSED")])
def test_a_verdict_needs_the_whole_interval(target, low, high, verdict):
    middle = (low + high) / 2
    assert Figure("", middle, "{}", [], target, interval=Interval(low, middle, high)
                  ).verdict == verdict


class Machine:
    """Its clock moves only by the times that its trials report."""

    def __init__(self):
        self.now = 0
        self.order = ""

    def trial(self, label, times):
        def run():
            seconds = next(times)
            self.now += seconds
            self.order += label
            return {"wall": seconds}

        return Trial(label, [label], run)

    def settle(self, *questions, seconds=math.inf, most_rounds=64):
        return settle(questions, seconds, most_rounds, lambda: self.now)


def ratio(first, second, target):
    return Question("ratio", [first, second], "wall", "{:.2f}", target)


def test_trials_alternate_and_a_peer_stops_once_its_target_is_decided():
    machine = Machine()
    ours = machine.trial("t", itertools.repeat(1))
    slow = machine.trial("s", itertools.cycle([20, 21]))
    close = machine.trial("c", itertools.cycle([0.8, 1.25]))
    clear, unclear = machine.settle(ratio(slow, ours, ("≥", 10)), ratio(close, ours, ("≤", 1)),
                                    most_rounds=6)
    assert machine.order == "stc" "cts" "stc" "cts" "ct" "tc"
    assert (clear.verdict, clear.runs, clear.detail) == ("met", 4, "s 20.50 s, t 1.00 s")
    assert clear.value == pytest.approx(math.sqrt(20 * 21))
    assert (unclear.verdict, unclear.runs, unclear.value) == ("undecided", 6, pytest.approx(1))


@pytest.mark.parametrize("seconds, target, runs", [
    (0, ("≤", 1), 3), (21.5, ("≤", 1), 10), (math.inf, ("≤", 1), 64), (math.inf, None, 8)])
def test_repeats_of_an_open_question_end(seconds, target, runs):
    machine = Machine()
    trials = (machine.trial("a", itertools.cycle([0.8, 1.25])),
              machine.trial("b", itertools.repeat(1)))
    assert machine.settle(ratio(*trials, target), seconds=seconds)[0].runs == runs


def test_one_run_decides_nothing():
    machine = Machine()
    [figure] = machine.settle(ratio(machine.trial("a", iter([100])), machine.trial("b", iter([1])),
                                    ("≥", 2)), most_rounds=1)
    assert (figure.verdict, figure.describe_interval()) == ("undecided", "")


def test_stopping_early_keeps_the_confidence():
    """The true ratio is the target itself, so every decided verdict is an error."""
    noise = random.Random(1)
    times = iter(lambda: noise.lognormvariate(0, 0.2), None)
    machine = Machine()
    verdicts = [machine.settle(ratio(machine.trial("", times), machine.trial("", times), ("≤", 1))
                               )[0].verdict for _ in range(2000)]
    assert 0.03 < 1 - verdicts.count("undecided") / len(verdicts) < 0.055


def test_start_up_is_told_from_the_steady_cost():
    times = 0.3 + 1.5 * 2, 0.3 + 1.5 * 0.1, 2, 0.1
    assert (cost.fixed(*times), cost.steady(*times)) == pytest.approx((0.3, 1.5))


def test_time_that_is_left_goes_to_later_workloads():
    machine = Machine()
    first, broken, second, third = (Workload(None, seconds) for seconds in (10, 10, 10, 20))
    fixed = Workload(None, 50, is_fixed=True)
    budget = Budget([first, broken, fixed, second, third], 150, lambda: machine.now)
    assert budget.take(first) == 20
    machine.now = 10
    budget.release([broken])
    assert budget.take(fixed) == 50
    machine.now = 60
    assert budget.take(second) == 30
    machine.now = 200
    assert budget.take(third) == 0


def test_the_default_budget_is_within_25_minutes():
    assert sum(command.usual_minutes(command.SUITES[name]) for name in command.SUITES
               if name != command.AGAINST) <= 25


def test_rendering():
    figures = [
        Figure("speed", 12.04, "{:.1f}", ["peer $P", "tally $P"], ("≥", 10), "peer 12 s", 4,
               Interval(11, 12.04, 13), "gzip"),
        Figure("size", 7, "{} kB", ["tally $P"], workload="gzip"),
        Figure("speed", 8, "{:.1f}", ["peer $P", "tally $P"], ("≥", 10), "", 8, Interval(7, 8, 9),
               "xz")]
    results = page.Results("Today.", figures, {"P": {"gzip": "gzip a", "xz": "xz a"}}, ["make a"],
                           ["zstd"])
    assert page.render(results) == """\
Today.

**These workloads failed, and lack figures: zstd.**

| Figure | Workload | Measured | 95% interval | Target | Verdict | Runs | Commands | Detail |
| --- | --- | --- | --- | --- | --- | --- | --- | --- |
| speed | gzip | 12.0 | 11.0 to 13.0 | ≥ 10.0 | met | 4 | 1, 2 | peer 12 s |
| speed | xz | 8.0 | 7.0 to 9.0 | ≥ 10.0 | **MISSED** | 8 | 1, 2 |  |
| size | gzip | 7 kB |  |  |  | 1 | 2 |  |

The commands:

     1  peer $P
     2  tally $P

`$P` stands for:

    gzip  gzip a
    xz    xz a

The inputs come from:

    make a"""


@pytest.mark.parametrize("suite, values, phrases", [
    (record, {record.SMALLER.format("dwarf"): [300, 62], record.FASTER.format("dwarf"): [20.2, 20],
              record.SMALLER.format("dwarf,32768"): [1200]},
     ["62 to 300 times smaller than those of `perf record --call-graph dwarf` ",
      "reported 20 times"]),
    (heap, {heap.ADDED: [0.08, 0.11]}, ["adds 8% to 11% of"]),
    (count, {count.FASTER: [13.6, 15.8]}, ["is 14 to 16 times faster"]),
    (cost, {cost.WHOLE.format(engine): [number] for number, engine in enumerate(cost.ENGINES, 1)},
     ["`record` takes 1.00 times", "`heap` 4.0 times", "`count` 5.0 times"])])
def test_headlines(suite, values, phrases):
    text = suite.headline([Figure(name, value, "{}", []) for name in values
                           for value in values[name]])
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_the_pages_have_a_place_for_each_suite():
    for name, suite in command.SUITES.items():
        if name != command.AGAINST:
            page.split_at_block(command.RESULTS, name)
            page.split_at_block(command.PAGE, name)
        if hasattr(suite, "headline"):
            page.split_at_block(command.README, name)
    with pytest.raises(page.MissingMarkers, match="<!-- bench absent -->"):
        page.split_at_block(command.PAGE, "absent")


def test_the_short_page_has_each_target_and_its_commands():
    def speed(engine, workload, value, low, high):
        return Figure(f"`{engine}`: speed", value, "{}", ["peer $P", f"tally {engine} -- $P"],
                      ("≥", 10), interval=Interval(low, value, high), workload=workload)

    figures = [speed("heap", "gzip", 12, 11, 13), speed("heap", "xz", 8, 7, 9),
               speed("count", "gzip", 11, 9, 13), speed("count", "xz", 20, 19, 21),
               Figure("aside", 1, "{}", ["tally info"], workload="gzip"),
               *(Figure("size", size, "{:,} kB", ["ls"], ("<", 5000), workload=f"file{size}")
                 for size in (1200, 30, 900, 4)),
               Figure("size", 7, "{} kB", ["ls"], ("<", 5), workload="tiny")]
    results = page.Results("Today.", figures, {"P": {"gzip": "gzip a", "xz": "xz a"}}, ["make a"],
                           ["zstd"])
    assert digest.condense(page.render(results) + "\n") == """\
**These workloads failed, and lack figures: zstd.**

| Figure | Target | Measured |
|---|---|---|
| speed | ≥ 10 | **Missed:** `heap` xz 8. Undecided: `count` gzip 11. Met: `heap` gzip 12; \
`count` xz 20 |
| size | < 5,000 kB | Met: 4 kB to 1,200 kB |
| size (tiny) | < 5 kB | **Missed:** 7 kB |

    peer $P
    tally {heap,count} -- $P
    ls
    # $P: gzip a; xz a"""


def test_joined_commands_stand_for_none_that_did_not_run():
    assert digest.join_alike(["run a 1", "run b 1", "run b 2", "run c 1", "walk c 1"]) == [
        "run {a,b,c} 1", "run b 2", "walk c 1"]


def test_the_short_page_is_in_step_with_the_results(tmp_path):
    copy = shutil.copy(command.PAGE, tmp_path / "page")
    digest.write(command.RESULTS, copy)
    assert copy.read_text() == command.PAGE.read_text(), "run python3 -m bench.digest"


def test_the_printed_line_is_what_runs(tmp_path, build_directory):
    context = Context(build_directory, None, tmp_path, 1, variables={"WORDS": "'a b' c"})
    trial = context.trial("", "printf %s, $WORDS > out", "out")
    assert trial.run()["bytes"] == len("a b,c,")
    assert trial.commands == ["printf %s, $WORDS > out"]
    with pytest.raises(CommandFailed, match="false 'a b' c exited with 1"):
        context.measure("false $WORDS")


def test_memory_is_that_of_the_command_alone(tmp_path, build_directory):
    context = Context(build_directory, None, tmp_path, 1)
    ballast = b"x" * 100_000_000
    assert context.peak_megabytes("sleep 0.2") < 10 < len(ballast) / 1e6
    holder = f"{sys.executable} -c 'import time; held = b\"x\" * 50_000_000; time.sleep(0.5)'"
    assert 50 < context.peak_megabytes(holder) < 70


def block(name, text):
    return f"<!-- bench {name} -->\n{text}\n<!-- end {name} -->\n"


@pytest.fixture
def bench(monkeypatch, tmp_path, build_directory):
    """Runs the command with made-up suites, on pages of its own."""
    def suite(peers=(), **workloads):
        module = ModuleType("suite", "A suite.")
        module.PEERS = peers
        module.WORKLOADS = {name: Workload(run, 1) for name, run in workloads.items()}
        module.headline = lambda figures: f"It is {figures[0].value}."
        return module

    def giving(value):
        return lambda context: [Figure("size", value, "{}", ["tally --version"], ("<", 5))]

    suites = {"broken": suite(["false"], small=giving(1)),
              "partly": suite(bad=lambda context: context.measure("false"), small=giving(2)),
              "good": suite(small=giving(3)), "missing": suite(large=giving(9))}
    monkeypatch.setattr(command, "SUITES", suites)
    for name in "RESULTS", "PAGE", "README":
        monkeypatch.setattr(command, name, tmp_path / name)
        (tmp_path / name).write_text("Prose.\n".join(
            block(suite, "old") for suite in [digest.SETTING, *suites]))
    return lambda *words: command.main(["--build", str(build_directory), *words])


def test_a_suite_writes_only_its_own_blocks_and_only_when_asked(bench):
    before = command.PAGE.read_text()
    assert bench("good") == 0
    assert bench("good", "missing") == 1
    assert {path.read_text() for path in (command.RESULTS, command.PAGE, command.README)} == {
        before}
    assert bench("good", "--write") == 0
    assert command.README.read_text() == before.replace(block("good", "old"),
                                                        block("good", "\nIt is 3.\n"))
    assert "| size | small | 3 | < 5 | met | 1 | 1 |" in command.RESULTS.read_text()
    short = command.PAGE.read_text()
    assert "| size | < 5 | Met: 3 |" in short and "The machine has" in short
    assert block("missing", "old") in short
    page.replace_block(command.RESULTS, "good", "new")
    assert command.RESULTS.read_text() == before.replace(block("good", "old"),
                                                         block("good", "\nnew\n"))


def test_a_failure_loses_no_other_results(bench, capsys):
    assert bench("--write") == 2
    assert "failed, and lack figures: bad" in command.PAGE.read_text()
    text = command.RESULTS.read_text()
    assert block("broken", "old") in text
    assert "failed, and lack figures: bad" in text
    assert all(row in text for row in ("| small | 2 |", "| small | 3 |", "| large | 9 |"))
    assert "It is 2" not in command.README.read_text()
    assert "these suites failed: broken, partly" in capsys.readouterr().err


@pytest.mark.parametrize("words, message", [
    ("absent", "no suite absent"), ("--only absent", "no workload absent"),
    ("--write --smoke", "--smoke mean nothing"), ("--write --only small", "whole table"),
    ("--budget 0", "above 0"), ("--repeats 0", "at least 1"), ("--build /absent", "no tally in")])
def test_mistakes(bench, capsys, words, message):
    with pytest.raises(SystemExit):
        bench(*words.split())
    assert message in capsys.readouterr().err
