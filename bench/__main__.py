"""Measures Tally beside its peers and prints the figures with their targets."""
import argparse
import importlib
import os
import pkgutil
import platform
import re
import sys
import tempfile
from pathlib import Path

from bench import suites
from bench.figures import markdown_table
from bench.measure import CommandFailed, Context

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE",
                        help=f"{', '.join(SUITES)} (default: all)")
    parser.add_argument("--only", type=lambda text: text.split(","), default=[],
                        metavar="WORKLOAD,...", help="measure only these workloads")
    parser.add_argument("--repeats", type=int, default=5, help="runs of each command (default: 5)")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build directory")
    arguments = parser.parse_args()
    for name in set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {name}; choose from {', '.join(SUITES)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{os.cpu_count()} CPUs ({model[1] if model else platform.machine()}), "
            f"Linux {platform.release()}")


def main() -> int:
    arguments = parse_arguments()
    # The workload that runs make must not join the make that runs the benchmarks.
    os.environ.pop("MAKEFLAGS", None)
    os.environ.pop("DEBUGINFOD_URLS", None)
    print(f"{describe_machine()}; medians of {arguments.repeats}.")
    measured = []
    for name in arguments.suites or SUITES:
        suite = importlib.import_module(f"bench.suites.{name}")
        with tempfile.TemporaryDirectory(prefix="tally-bench-") as directory:
            figures = list(suite.run(Context(arguments.build.resolve(), Path(directory),
                                             arguments.repeats, arguments.only)))
        if figures:
            print(f"\n## {name}\n\n{suite.__doc__}\n\n{markdown_table(figures)}", flush=True)
        measured += figures
    if not measured:
        print(f"bench: there is no workload {','.join(arguments.only)}", file=sys.stderr)
        return 2
    return any(figure.missed for figure in measured)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CommandFailed as failure:
        print(f"bench: {failure}", file=sys.stderr)
        sys.exit(2)
