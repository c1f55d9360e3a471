"""How much faster a program gets from an exported count, beside clang's own instrumentation."""
from collections.abc import Iterator

from bench.context import Context, Workload
from bench.figures import Figure, Target
from bench.rounds import Question

PEERS = ["clang++ --version"]
COMPILER = "clang++ -O2 -gline-tables-only -fdebug-info-for-profiling json_queries.cc"
TRAINING_ROUNDS = 20
ROUNDS = 400


def json(context: Context) -> Iterator[Figure]:
    """It is trained on the documents of seed 1, and measured on those of seed 2."""
    context.copy_source("json_queries.cc")
    training = f"1 {context.sized(TRAINING_ROUNDS)}"
    for line in (f"{COMPILER} -o plain",
                 f"tally count -- ./plain {training}",
                 "tally export --format llvm-profile -o counted.prof",
                 f"{COMPILER} -fprofile-sample-use=counted.prof -o counted",
                 f"{COMPILER} -fprofile-generate -o instrumenting",
                 f"env LLVM_PROFILE_FILE=instrumented.raw ./instrumenting {training}",
                 "llvm-profdata merge instrumented.raw -o instrumented.prof",
                 f"{COMPILER} -fprofile-use=instrumented.prof -o instrumented"):
        context.prepare(line)

    def against_plain(name: str, program: str, target: Target | None) -> Question:
        trials = [context.trial(label, f"./{label} 2 {context.sized(ROUNDS)}")
                  for label in (program, "plain")]
        return Question(f"CPU time of a build {name}, to that of a plain one", trials, "cpu",
                        "{:.3f}", target)

    yield from context.settle(
        against_plain("from Tally's profile", "counted", ("≤", 0.9)),
        against_plain("from clang's instrumentation", "instrumented", None))


WORKLOADS = {"json": Workload(json, 40)}
