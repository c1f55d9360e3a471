"""The verdicts of `tally compare -m cpu --fail-over 1%` on gzip, with this machine's noise."""
import collections
import json
import random
import statistics
import subprocess
from collections.abc import Iterator
from typing import Any

from bench.figures import Figure
from bench.measure import Context, check

WORDS = 200_000
ERROR_STATUS = 2


def gzip(context: Context, scale: float) -> str:
    noise = random.Random(1)
    words = [noise.randbytes(noise.randint(1, 5)).hex() for _ in range(5000)]
    name = f"words-{scale}.txt"
    (context.directory / name).write_text(" ".join(noise.choices(words, k=int(WORDS * scale))))
    return f"gzip --stdout {name}"


def compare(context: Context, old: str, new: str, max_time: str) -> Any:
    command = [str(context.tally), "compare", "-m", "cpu", "--fail-over", "1%",
               "--max-time", max_time, "--format", "json", old, new]
    result = subprocess.run(command, cwd=context.directory, stdin=subprocess.DEVNULL,
                            capture_output=True, text=True)
    if result.returncode == ERROR_STATUS or not result.stdout:
        check(command, result.returncode, result.stderr)
    return json.loads(result.stdout)


def describe(results: list[Any]) -> str:
    verdicts = collections.Counter(result["verdict"] for result in results)
    pairs = statistics.median(result["runs"]["count"] for result in results)
    time = statistics.median(result["total"]["old"] for result in results)
    width = statistics.median(result["total"]["noise"] / result["total"]["old"]
                              for result in results)
    return (", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()) +
            f"; {pairs:.0f} pairs of {time / 1e6:.0f} ms, interval ±{width:.1%}")


# The new side's share of the work, the tries, the time for each, and the target for the failures.
CASES: dict[str, tuple[float, int, str, tuple[str, float] | None]] = {
    "itself": (1, 20, "5s", ("≤", 0)),
    "slower-50": (1.5, 5, "20s", ("≥", 5)),
    "slower-10": (1.1, 2, "20s", None),
}


def run(context: Context) -> Iterator[Figure]:
    for name in context.select(CASES):
        scale, tries, max_time, target = CASES[name]
        old, new = gzip(context, 1), gzip(context, scale)
        results = [compare(context, old, new, max_time) for _ in range(tries)]
        failures = sum(result["verdict"] == "fail" for result in results)
        yield Figure(name, f"called a regression, of {tries}", failures, "{:.0f}", target,
                     describe(results))
