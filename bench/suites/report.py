"""`tally report` on a generated profile of 10 million samples."""
from collections.abc import Iterator
from functools import partial

from bench.figures import Figure
from bench.measure import MB, Context, median

SAMPLES = 10_000_000
VIEWS: dict[str, list[str]] = {"flat": [], "tree": ["--tree"], "lines": ["--by", "line"]}


def run(context: Context) -> Iterator[Figure]:
    profile = context.directory / "profile.tally"
    for view in context.select(VIEWS):
        if not profile.exists():
            context.output(["ninja", "-C", context.build, "make_big_profile"])
            context.output([context.build / "make_big_profile", profile, str(SAMPLES)])
        report = partial(context.measure, [context.tally, "report", *VIEWS[view]])
        runs = context.take_turns({view: report})[view]
        yield Figure(view, "time to report", median(runs, lambda usage: usage.wall), "{:.2f} s",
                     ("<", 1), f"{SAMPLES:,} samples in {profile.stat().st_size / MB:.0f} MB")
        yield Figure(view, "peak memory", median(runs, lambda usage: usage.peak_memory) / MB,
                     "{:.0f} MB", ("<", 200))
