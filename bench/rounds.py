"""Repeats trials in alternating order until the questions about them are answered.

A round runs each trial that an open question needs, once. A question gets one value from each
round, so the runs that it compares lie close together in time. It closes when its interval lies on
one side of its target, and a peer that no open question needs is not run again.
"""
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from bench import intervals
from bench.figures import UNDECIDED, Figure, Target, judge

FEWEST_ROUNDS = 3  # even without time left; the interval from two says nothing
NARROW = 0.04  # the width, as a share of the value, that answers a question without a target

Readings = Mapping[str, float]  # "wall" and "cpu" in seconds, and whatever else a trial measures


@dataclass(eq=False)
class Trial:
    label: str
    commands: Sequence[str]
    run: Callable[[], Readings]
    history: list[Readings] = field(default_factory=list)

    def median(self, reading: str) -> float:
        return statistics.median(readings[reading] for readings in self.history)

    def total(self, reading: str) -> float:
        return sum(readings[reading] for readings in self.history)


def commands_of(*trials: Trial) -> list[str]:
    return list(dict.fromkeys(command for trial in trials for command in trial.commands))


def quotient(first: float, second: float = 1) -> float:
    return first / second


def describe_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def describe_bytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


@dataclass(eq=False)
class Question:
    """By default, the first trial's reading over the second's, or that of the only trial."""

    name: str
    trials: Sequence[Trial]
    reading: str
    layout: str
    target: Target | None = None
    formula: Callable[..., float] = quotient  # gets the reading of each trial
    describe: Callable[[float], str] = describe_seconds  # a reading
    rounds_without_target: int = 8  # at most, to leave time to figures that await a verdict
    rounds: list[list[float]] = field(default_factory=list)

    def answer(self, is_last: bool) -> Figure | None:
        is_last = is_last or (not self.target and len(self.rounds) == self.rounds_without_target)
        # A formula with a difference in it can fall below zero, and so has no logarithm.
        interval = intervals.look([self.formula(*readings) for readings in self.rounds], is_last,
                                  geometric=self.formula is quotient)
        if not interval or not (is_last or self.is_settled_by(interval)):
            return None
        detail = ", ".join(f"{trial.label} {self.describe(statistics.median(readings))}"
                           for trial, readings in zip(self.trials, zip(*self.rounds)))
        return Figure(self.name, interval.middle, self.layout, commands_of(*self.trials),
                      self.target, detail if len(self.trials) > 1 else "", len(self.rounds),
                      interval)

    def is_settled_by(self, interval: intervals.Interval) -> bool:
        if self.target:
            return judge(self.target, interval.low, interval.high) != UNDECIDED
        return interval.high - interval.low <= NARROW * abs(interval.middle)


def settle(questions: Sequence[Question], seconds: float, most_rounds: int,
           clock: Callable[[], float] = time.monotonic) -> list[Figure]:
    """Returns a figure for each question, in their order."""
    deadline = clock() + seconds
    answers: dict[Question, Figure] = {}
    for number in range(1, most_rounds + 1):
        unanswered = [question for question in questions if question not in answers]
        if not unanswered:
            break
        trials = list(dict.fromkeys(trial for question in unanswered for trial in question.trials))
        start = clock()
        for trial in trials if number % 2 else reversed(trials):
            trial.history.append(trial.run())
        another_fits = clock() + (clock() - start) <= deadline
        is_last = number == most_rounds or (number >= FEWEST_ROUNDS and not another_fits)
        for question in unanswered:
            question.rounds.append([trial.history[-1][question.reading]
                                    for trial in question.trials])
            if figure := question.answer(is_last):
                answers[question] = figure
    return [answers[question] for question in questions]
