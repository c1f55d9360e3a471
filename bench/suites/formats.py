"""`tally report` on other tools' files, beside the tools that come with them."""
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.figures import Figure
from bench.measure import MB, Command, Context, median

GO_FUNCTIONS = 2000
GO_STACKS = 200_000
GO_PROGRAM = """package main

import ("math/rand"; "os"; "runtime"; "runtime/pprof")

var steps []func(depth int)
var kept []byte

func main() {
    steps = []func(int){%(names)s}
    runtime.MemProfileRate = 1
    for i := 0; i < %(stacks)d; i++ { steps[rand.Intn(8)](12 + rand.Intn(14)) }
    runtime.MemProfileRate = 0
    runtime.GC()
    file, _ := os.Create("heap.pprof")
    pprof.Lookup("allocs").WriteTo(file, 0)
}
"""
GO_STEP = """
func step%(number)d(depth int) {
    if depth == 0 { kept = make([]byte, 64); return }
    steps[(%(number)d * 31 + rand.Intn(3)) %% len(steps)](depth - 1)
}
"""


def callgrind(context: Context) -> tuple[Path, str, Command]:
    """Callgrind's own profile of the C++ compiler, by instruction."""
    (context.directory / "map.cc").write_text("""
        #include <map>
        #include <string>
        int &find(std::map<std::string, int> &values, const char *key) { return values[key]; }""")
    context.output(["g++", "-E", "map.cc", "-o", "map.ii"])
    compiler = context.output(["g++", "-print-prog-name=cc1plus"]).strip()
    profile = context.directory / "cc1plus.callgrind"
    context.output(["valgrind", "--tool=callgrind", "--dump-instr=yes",
                    f"--callgrind-out-file={profile}", compiler, "-quiet", "-O2", "map.ii"])
    return profile, "callgrind_annotate", ["callgrind_annotate", "--auto=no", profile]


def pprof(context: Context) -> tuple[Path, str, Command]:
    """The Go runtime's own heap profile of a program that allocates in very many stacks."""
    numbers = range(GO_FUNCTIONS)
    names = ", ".join(f"step{number}" for number in numbers)
    (context.directory / "walk.go").write_text(
        GO_PROGRAM % {"names": names, "stacks": GO_STACKS}
        + "".join(GO_STEP % {"number": number} for number in numbers))
    context.output(["go", "run", "walk.go"])
    profile = context.directory / "heap.pprof"
    # Run through `go tool`, the peer would also pay for starting `go`.
    tool = context.output(["go", "tool", "-n", "pprof"]).strip()
    return profile, "pprof -top", [tool, "-top", "-symbolize=none", profile]


WORKLOADS: dict[str, tuple[Callable[[Context], tuple[Path, str, Command]], int]] = {
    "callgrind": (callgrind, 20),
    "pprof": (pprof, 3),
}


def run(context: Context) -> Iterator[Figure]:
    for name in context.select(WORKLOADS):
        prepare, target = WORKLOADS[name]
        profile, peer, command = prepare(context)
        runs = context.take_turns({
            "tally": partial(context.measure, [context.tally, "report", profile]),
            peer: partial(context.measure, command)})
        ours, theirs = (median(runs[who], lambda usage: usage.wall) for who in ("tally", peer))
        yield Figure(name, f"speed against {peer}", theirs / ours, "{:.1f}×", ("≥", target),
                     f"{ours:.2f} s against {theirs:.2f} s; {profile.stat().st_size / MB:.1f} MB")
        ours, theirs = (median(runs[who], lambda usage: usage.peak_memory) / MB
                        for who in ("tally", peer))
        yield Figure(name, "peak memory", ours, "{:.0f} MB", detail=f"{peer}: {theirs:.0f} MB")
