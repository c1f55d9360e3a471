"""Measures Tally beside its peers, and prints the figures with their commands and targets."""
import argparse
import signal
import sys
import tempfile
import textwrap
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType

from bench import digest, page
from bench.context import Context, Workload
from bench.figures import MISSED
from bench.runner import Budget, run_suite
from bench.suites import (attach, builds, cache, compare, cost, count, daemon, feedback, fleet,
                          formats, heap, python, record, report, scale, sharing, spans, viewer,
                          wall)

# Those with the closest calls come last, where they get the time that the others have left.
SUITES = {suite.__name__.rpartition(".")[2]: suite
          for suite in (scale, fleet, compare, formats, report, cache, sharing, count, feedback,
                        viewer, cost, daemon, wall, spans, python, heap, attach, record, builds)}
AGAINST = "builds"  # the suite that compares two builds, and has no place in the page
RESULTS, PAGE, README = digest.RESULTS, digest.PAGE, digest.ROOT / "README.md"
MISSED_STATUS, FAILED_STATUS = 1, 2


def usual_minutes(suite: ModuleType) -> float:
    return float(sum(workload.seconds for workload in suite.WORKLOADS.values())) / 60


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    listing = [f"  {name:8} {usual_minutes(suite):3.1f} min  {', '.join(suite.WORKLOADS)}"
               for name, suite in SUITES.items()]
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=", description=__doc__,
        epilog="\n".join(["suites, with their usual time and their workloads:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE",
                        help=f"run only these (default: all; {AGAINST} only with --against)")
    parser.add_argument("--only", type=lambda text: text.split(","), default=[],
                        metavar="WORKLOAD,...", help="measure only these workloads")
    parser.add_argument("--budget", type=float, metavar="MINUTES",
                        help="the time to spread over all figures (default: the usual times below)")
    parser.add_argument("--repeats", type=int, default=64, metavar="N",
                        help="the most runs of a command for one figure (default: 64)")
    parser.add_argument("--smoke", action="store_true",
                        help="run everything once on tiny inputs, only to see that it works")
    parser.add_argument("--write", action="store_true",
                        help="update bench/results.md, docs/performance.md and the README")
    parser.add_argument("--build", type=Path, default=Path("build"), metavar="DIR",
                        help="the build directory whose tally is measured (default: build)")
    parser.add_argument("--against", type=Path, metavar="DIR",
                        help=f"a directory with another tally, for the suite {AGAINST}")
    arguments = parser.parse_intermixed_args(words)
    arguments.suites = arguments.suites or [name for name in SUITES
                                            if name != AGAINST or arguments.against]
    if mistake := find_mistake(arguments):
        parser.error(mistake)
    return arguments


def find_mistake(arguments: argparse.Namespace) -> str | None:
    for name in set(arguments.suites) - set(SUITES):
        return f"there is no suite {name}; choose from {', '.join(SUITES)}"
    known = dict.fromkeys(name for suite in arguments.suites for name in SUITES[suite].WORKLOADS)
    for name in set(arguments.only) - set(known):
        return f"there is no workload {name}; choose from {', '.join(known)}"
    if arguments.repeats < 1:
        return "--repeats must be at least 1"
    if arguments.budget is not None and not 0 < arguments.budget < 1e6:
        return "--budget must be a number of minutes above 0"
    if arguments.write and arguments.smoke:
        return "the figures of --smoke mean nothing, so it cannot be combined with --write"
    if arguments.write and arguments.only:
        return "--write replaces a suite's whole table, so it cannot be combined with --only"
    if (AGAINST in arguments.suites) != bool(arguments.against):
        return f"the suite {AGAINST} and --against need each other"
    for directory in arguments.build, arguments.against:
        if directory and not (directory / "tally").is_file():
            return f"there is no tally in {directory}"
    return None


def write(name: str, results: page.Results) -> None:
    """What a failed workload leaves goes into the page, which says so, but makes no headline."""
    if results.figures:
        page.replace_block(RESULTS, name, page.render(results))
        digest.write(RESULTS, PAGE)
    if results.figures and hasattr(SUITES[name], "headline"):
        text = (f"The last run of the benchmark `{name}` failed in part." if results.failed
                else SUITES[name].headline(results.figures))
        page.replace_block(README, name, textwrap.fill(text, 100, break_on_hyphens=False))


def measure(name: str, workloads: Mapping[str, Workload], arguments: argparse.Namespace,
            budget: Budget) -> page.Results:
    with tempfile.TemporaryDirectory(prefix="tally-bench-") as directory:
        context = Context(arguments.build.resolve(),
                          arguments.against and arguments.against.resolve(), Path(directory),
                          1 if arguments.smoke else arguments.repeats, arguments.smoke)
        return run_suite(SUITES[name], workloads, context, budget)


def main(words: Sequence[str]) -> int:
    arguments = parse_arguments(words)
    chosen = {name: {key: workload for key, workload in SUITES[name].WORKLOADS.items()
                     if key in arguments.only or not arguments.only} for name in arguments.suites}
    budget = Budget([workload for suite in chosen.values() for workload in suite.values()],
                    arguments.budget and 60 * arguments.budget)
    failed, missed = [], []
    for name in filter(chosen.get, chosen):
        print(f"\n## {name}\n\n{SUITES[name].__doc__}\n", flush=True)
        try:
            results = measure(name, chosen[name], arguments, budget)
            print(page.render(results, aligned=True), flush=True)
            if arguments.write and name != AGAINST:
                write(name, results)
        except Exception:
            print(f"bench: the suite {name} failed\n{traceback.format_exc()}", file=sys.stderr)
            budget.release(chosen[name].values())
            failed.append(name)
            continue
        if results.failed:
            failed.append(name)
        if any(figure.verdict == MISSED for figure in results.figures):
            missed.append(name)
    for what, names in ("missed a target", missed), ("failed", failed):
        if names:
            print(f"bench: these suites {what}: {', '.join(names)}", file=sys.stderr)
    return FAILED_STATUS if failed else MISSED_STATUS if missed else 0


if __name__ == "__main__":
    # Commands run in sessions of their own, and end only if this program gets to clean up.
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    sys.exit(main(sys.argv[1:]))
