"""The verdicts of `tally compare` on gzip's time, and on a Go program's varying count."""
import collections
import json
import shutil
import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from subprocess import PIPE
from typing import Any

from bench import programs
from bench.context import Context, Workload
from bench.figures import Figure, Target
from bench.measure import CommandFailed

WORDS = 200_000
GO_PROGRAM = Path(__file__).parents[2] / "tests" / "programs" / "keys.go"
AT_ONCE = 2  # halves the time, and gives each try a busy neighbour, as on a shared runner
VERDICT_STATUSES = 0, 1, 3  # pass, fail and inconclusive


def describe(results: list[Any]) -> str:
    verdicts = collections.Counter(result["verdict"] for result in results)
    text = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    # Counts that happened to repeat exactly have no interval.
    if not (means := [result for result in results if "runs" in result]):
        return text
    pairs = statistics.median(result["runs"]["count"] for result in means)
    millions = statistics.median(result["total"]["old"] for result in means) / 1e6
    unit = "ms" if means[0]["unit"] == "ns" else "million instructions"
    width = statistics.median(result["total"]["noise"] / result["total"]["old"] for result in means)
    return f"{text}; {pairs:.0f} pairs of {millions:.0f} {unit}, interval ±{width:.1%}"


def run_at_once(context: Context, line: str, copies: int) -> list[Any]:
    with ExitStack() as stack:
        processes = [stack.enter_context(context.start(line, stdout=PIPE, stderr=PIPE))
                     for _ in range(copies)]
        results = []
        for process in processes:
            output, messages = process.communicate()
            if process.returncode not in VERDICT_STATUSES:
                raise CommandFailed(f"{line} exited with {process.returncode}:\n{messages}")
            results.append(json.loads(output))
    return results


def count_regressions(context: Context, arguments: str, tries: int, target: Target | None
                      ) -> Figure:
    line = f"tally compare --format json {arguments}"
    results: list[Any] = []
    while missing := context.sized(tries) - len(results):
        results += run_at_once(context, line, min(missing, AT_ONCE))
    failures = sum(result["verdict"] == "fail" for result in results)
    return Figure("runs that called it a regression", failures, "{:.0f}", [line], target,
                  describe(results), len(results))


def gzip(work: float, tries: int, max_time: str, target: Target | None, context: Context
         ) -> Iterator[Figure]:
    """The new side has `work` times the input of the old."""
    old, new = (programs.gzip(context, round(WORDS * share)) for share in (1, work))
    yield count_regressions(context, f"-m cpu --fail-over 1% --max-time {max_time} '{old}' '{new}'",
                            tries, target)


def go_against_itself(context: Context) -> Iterator[Figure]:
    shutil.copy(GO_PROGRAM, context.directory)
    context.prepare("go build -o keys keys.go")
    yield count_regressions(context, "--fail-over 0.5% --max-time 4s ./keys ./keys", 20, ("≤", 0))


WORKLOADS = {
    "gzip-itself": Workload(partial(gzip, 1, 20, "3s", ("≤", 0)), 30, is_fixed=True),
    "gzip-50%-slower": Workload(partial(gzip, 1.5, 5, "20s", ("≥", 5)), 10, is_fixed=True),
    "gzip-10%-slower": Workload(partial(gzip, 1.1, 2, "10s", None), 10, is_fixed=True),
    "go-itself": Workload(go_against_itself, 35, is_fixed=True)}
