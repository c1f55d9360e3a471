"""`tally report` on other tools' files, beside the tools that come with them."""
from collections.abc import Iterator

from bench import programs
from bench.context import Context, Workload
from bench.figures import Figure
from bench.measure import MB
from bench.rounds import Question, commands_of

PEERS = ["valgrind --version", "go env GOVERSION"]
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


def compare(context: Context, file: str, ours: str, theirs: str, target: int) -> Iterator[Figure]:
    name = theirs.split()[0]
    tally, peer = context.trial("Tally", f"{ours} {file}"), context.trial(name, f"{theirs} {file}")
    yield from context.settle(Question(f"times faster than `{name}`", [peer, tally], "wall",
                                       "{:.1f}", ("≥", target)))
    lines = commands_of(tally, peer)
    own_memory, peers_memory = map(context.peak_megabytes, lines)
    yield Figure("peak memory", own_memory, "{:.0f} MB", lines,
                 detail=f"{name} {peers_memory:.0f} MB; "
                        f"the file has {context.size(file) / MB:.1f} MB")


def callgrind(context: Context) -> Iterator[Figure]:
    """Callgrind's own profile of the C++ compiler, by instruction."""
    context.write("map.cc", """
        #include <map>
        #include <string>
        int &find(std::map<std::string, int> &values, const char *key) { return values[key]; }""")
    context.prepare("valgrind --tool=callgrind --dump-instr=yes --callgrind-out-file=callgrind.out "
                    + programs.cc1plus(context, "map.cc", "-O2"))
    # Both list the functions that make up 99% of the cost.
    yield from compare(context, "callgrind.out", "tally report --cumulative 99%",
                       "callgrind_annotate --auto=no", 20)


def pprof(context: Context) -> Iterator[Figure]:
    """The Go runtime's own heap profile of a program that allocates in very many stacks."""
    numbers = range(context.sized(GO_FUNCTIONS))
    names = ", ".join(f"step{number}" for number in numbers)
    context.write("walk.go", GO_PROGRAM % {"names": names, "stacks": context.sized(GO_STACKS)}
                  + "".join(GO_STEP % {"number": number} for number in numbers))
    context.prepare("go run walk.go")
    # Run through `go tool`, the peer would also pay for starting `go`.
    context.provide("pprof", context.output("go tool -n pprof").strip())
    yield from compare(context, "heap.pprof", "tally report -n 25",
                       "pprof -top -nodecount=25 -symbolize=none", 3)


WORKLOADS = {"callgrind": Workload(callgrind, 28), "pprof": Workload(pprof, 16)}
