"""Confidence intervals for the mean of repeated measurements, which may be looked at early.

Each look is Student's interval, with a chance of its own to miss the true mean. Those chances add
up to 5%. So the interval at which the repeats stop is right at least 95% of the time, although it
was chosen for lying on one side of a target.
"""
import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

EARLY_LOOKS = 4, 8, 16, 32  # after this many values
EARLY_RISK = 0.005
LAST_RISK = 0.05 - len(EARLY_LOOKS) * EARLY_RISK


@dataclass(frozen=True)
class Interval:
    low: float
    middle: float
    high: float


def student_share(t: float, freedom: int) -> float:
    """The share of Student's distribution within ±t, by its finite series."""
    angle = math.atan(t / math.sqrt(freedom))
    is_odd = freedom % 2 == 1
    term = math.cos(angle) if is_odd else 1.0
    series = 0.0
    for power in range(freedom % 2, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return (angle + series) * 2 / math.pi if is_odd else series


@functools.cache
def student_bound(risk: float, freedom: int) -> float:
    """The t beyond which, on both sides together, lies the share `risk`."""
    low, high = 0.0, 1000.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (middle, high) if student_share(middle, freedom) < 1 - risk else (low, middle)
    return high


def of_mean(values: Sequence[float], risk: float) -> Interval:
    mean = statistics.fmean(values)
    if len(values) < 2:
        return Interval(-math.inf, mean, math.inf)
    radius = (student_bound(risk, len(values) - 1) * statistics.stdev(values)
              / math.sqrt(len(values)))
    return Interval(mean - radius, mean, mean + radius)


def look(values: Sequence[float], is_last: bool, geometric: bool) -> Interval | None:
    """The interval, if a look is due. `is_last` must not depend on what the look would show."""
    if not is_last and len(values) not in EARLY_LOOKS:
        return None
    risk = LAST_RISK if is_last else EARLY_RISK
    if not geometric:
        return of_mean(values, risk)
    logs = of_mean([math.log(value) for value in values], risk)
    return Interval(math.exp(logs.low), math.exp(logs.middle), math.exp(logs.high))


def geometric_mean(parts: Sequence[Interval]) -> Interval:
    """Of independent geometric intervals, whose radii add in squares."""
    middle = statistics.geometric_mean(part.middle for part in parts)
    radius = math.hypot(*(math.log(part.high / part.middle) for part in parts)) / len(parts)
    return Interval(middle / math.exp(radius), middle, middle * math.exp(radius))
