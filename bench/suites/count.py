"""`tally count` beside Callgrind, in wall time, with the writing of the profile."""
import random
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Figure
from bench.measure import MB, Command, Context, Usage, median
from bench.suites.heap import map_and_string


# Callgrind needs up to a minute for each of these, and so runs once.
def gzip(context: Context) -> Command:
    noise = random.Random(1)
    words = [noise.randbytes(noise.randint(1, 5)).hex() for _ in range(5000)]
    (context.directory / "words.txt").write_text(" ".join(noise.choices(words, k=1_200_000)))
    return ["gzip", "--stdout", "words.txt"]


def sqlite3(context: Context) -> Command:
    return ["sqlite3", ":memory:", """
        create table item(id integer primary key, kind integer, name text);
        with recursive n(i) as (select 1 union all select i + 1 from n limit 200000)
            insert into item select i, i * 7919 % 1000, hex(i * 2654435761 % 1000003) from n;
        create index by_name on item(name);
        select count(*) from item a join item b on a.name = b.name where a.kind < 500;"""]


def python3(context: Context) -> Command:
    return ["/usr/bin/python3", "-c", """if True:
        import json, re
        for round in range(6):
            rows = [{"id": i, "name": f"row {i * 7919 % 10007}"} for i in range(25000)]
            rows = sorted(json.loads(json.dumps(rows)), key=lambda row: row["name"])
            sum(len(re.sub(r"\\d+", "#", row["name"])) for row in rows)"""]


def cc1plus(context: Context) -> Command:
    source = Path(__file__).resolve().parents[1] / "map_and_string.cc"
    context.output(["g++", "-E", source, "-o", "unit.ii"])
    compiler = context.output(["g++", "-print-prog-name=cc1plus"]).strip()
    return [compiler, "-quiet", "-fpreprocessed", "-O1", "unit.ii", "-o", "unit.s"]


WORKLOADS = {"gzip": gzip, "sqlite3": sqlite3, "python3": python3, "cc1plus": cc1plus}


def wall(usage: Usage) -> float:
    return usage.wall


def counted(context: Context, command: Command, *options: str) -> Usage:
    (context.directory / "profile.tally").unlink(missing_ok=True)
    return context.measure([context.tally, "count", *options, "--", *command])


def proportional_memory(pid: int) -> int:
    """Of a process and its children, with each shared page counted once."""
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        own = Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()
    except OSError:
        return 0
    return int(own[0] if own else 0) * 1024 + sum(map(proportional_memory, map(int, children)))


def peak_memory(context: Context, command: Command) -> int:
    """Of the recorder and the program together."""
    peak = 0

    def watch(pid: int) -> None:
        nonlocal peak
        while memory := proportional_memory(pid):
            peak = max(peak, memory)

    context.measure([context.tally, "count", "--", *command], watch)
    return peak


def compare(context: Context, name: str, ratios: list[float]) -> Iterator[Figure]:
    command = WORKLOADS[name](context)
    runs = context.take_turns({"alone": lambda: context.measure(command),
                               "tally": lambda: counted(context, command)})
    theirs = context.measure(["valgrind", "--tool=callgrind", *command])
    alone, ours = median(runs["alone"], wall), median(runs["tally"], wall)
    ratios.append(theirs.wall / ours)
    yield Figure(name, "times faster than Callgrind", ratios[-1], "{:.1f}×", ("≥", 10),
                 f"alone {alone:.2f} s, tally {ours:.2f} s, Callgrind {theirs.wall:.1f} s")
    memory = peak_memory(context, command)
    yield Figure(name, "memory, to Callgrind's", memory / theirs.peak_memory, "{:.2f}×", ("<", 1),
                 f"tally {memory / MB:.0f} MB, Callgrind {theirs.peak_memory / MB:.0f} MB")


def threads(context: Context) -> Iterator[Figure]:
    runs = context.take_turns({
        "together": lambda: counted(context, map_and_string(context, 50, threads=2)),
        "in turn": lambda: counted(context, map_and_string(context, 100, threads=1))})
    together, in_turn = median(runs["together"], wall), median(runs["in turn"], wall)
    yield Figure("two threads", "time, to the same work in turn", together / in_turn, "{:.2f}×",
                 ("≤", 0.6), f"together {together:.2f} s, in turn {in_turn:.2f} s")


def run(context: Context) -> Iterator[Figure]:
    ratios: list[float] = []
    for name in context.select([*WORKLOADS, "threads", "true"]):
        if name in WORKLOADS:
            yield from compare(context, name, ratios)
        elif name == "threads":
            yield from threads(context)
        else:
            runs = context.take_turns({"true": lambda: counted(context, ["true"])})["true"]
            yield Figure("true", "time", 1000 * median(runs, wall), "{:.0f} ms", ("<", 100))
    if len(ratios) == len(WORKLOADS):
        yield Figure("all four", "times faster, geometric mean", statistics.geometric_mean(ratios),
                     "{:.1f}×", ("≥", 15))
