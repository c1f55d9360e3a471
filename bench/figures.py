"""Measured figures, their targets, and the verdicts on them."""
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from bench.intervals import Interval

RELATIONS = {"<": operator.lt, "≤": operator.le, "≥": operator.ge}
MET, MISSED, UNDECIDED = "met", "MISSED", "undecided"

Target = tuple[str, float]  # ("≤", 1.05)


def judge(target: Target, low: float, high: float) -> str:
    relation, limit = target
    ends = [RELATIONS[relation](end, limit) for end in (low, high)]
    return MET if all(ends) else UNDECIDED if any(ends) else MISSED


@dataclass(frozen=True)
class Figure:
    name: str  # says the peer and the rate, so that a row stands alone
    value: float
    layout: str  # formats the value and the target: "{:.2f} s"
    commands: Sequence[str]  # the lines that were measured
    target: Target | None = None
    detail: str = ""  # the measurements behind the value
    runs: int = 1
    interval: Interval | None = None  # sizes and counts have none
    workload: str = ""  # filled in by the runner

    @property
    def verdict(self) -> str:
        if not self.target:
            return ""
        if self.interval:
            return judge(self.target, self.interval.low, self.interval.high)
        return judge(self.target, self.value, self.value)

    def describe_interval(self) -> str:
        if not self.interval or math.isinf(self.interval.high):
            return ""
        return " to ".join(map(self.layout.format, (self.interval.low, self.interval.high)))


def span(figures: Sequence[Figure], name: str, layout: str) -> str:
    """The least and the greatest value of that name, for a sentence: "14 to 16"."""
    values = [figure.value for figure in figures if figure.name == name]
    return " to ".join(dict.fromkeys(map(layout.format, (min(values), max(values)))))
