"""`tally heap -p`: the pauses that a program sees, and its steady cost beside a launched one."""
import signal
import subprocess
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from statistics import median

from bench import programs
from bench.context import PROFILE, Context, Workload
from bench.figures import Figure
from bench.measure import CommandFailed, process_cpu_time, with_descendants
from bench.rounds import Question, Readings, Trial
from bench.suites.heap import EVERY_OBJECT, share_of_added

THREADS = 100
CYCLES = 20
# The first allocations after attaching are the slowest, so they count as part of it.
FIRST_SECONDS = 0.1
EXACT, SAMPLED = "tally heap", "tally heap --sample 512K"


@dataclass(frozen=True)
class Program:
    """It works when it gets a request, and ends each answer with a line "done"."""

    line: str
    warm_up: str
    work: str
    prefix: str = ""


@contextmanager
def serving(context: Context, line: str) -> Iterator["subprocess.Popen[str]"]:
    with context.start(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process
        process.communicate()
    if process.returncode:
        raise CommandFailed(f"{context.expand(line)} exited with {process.returncode}")


def ask(process: "subprocess.Popen[str]", request: str = "") -> str:
    assert process.stdin and process.stdout
    print(request, file=process.stdin, flush=True)
    answer = ""
    for line in process.stdout:
        if line == "done\n":
            return answer
        answer += line
    raise CommandFailed(f"{process.args!r} ended without an answer")


@contextmanager
def attached(context: Context, recorder: str, pid: int) -> Iterator[int]:
    """Gives the recorder's pid once it has attached, which is when its file appears."""
    with context.start(f"{recorder} -p {pid}", stderr=subprocess.PIPE) as process:
        while not (context.directory / PROFILE).exists() and process.poll() is None:
            time.sleep(0.002)
        has_attached = process.poll() is None
        if has_attached:
            yield process.pid
            process.send_signal(signal.SIGINT)
        messages = process.communicate()[1]
    if process.returncode or not has_attached:
        raise CommandFailed(f"{recorder} -p {pid} exited with {process.returncode}:\n{messages}")


def check_recording(context: Context) -> None:
    """A recorder that sees nothing would be cheap."""
    if not context.ask("tally report -m alloc-count -n 1")["total"]:
        raise CommandFailed("the profile has no allocations")


def pauses(context: Context) -> Iterator[Figure]:
    """Each cycle has a new process, since the first attachment has the most to do."""
    context.copy_source("pauses.c")
    context.prepare("gcc -O2 -g -pthread pauses.c -o pauses")
    line = f"./pauses {THREADS}"
    seen: dict[str, list[float]] = {"attaching": [], "detaching": []}
    noise: dict[str, list[float]] = {step: [] for step in seen}
    for _ in range(min(CYCLES, context.most_rounds)):
        (context.directory / PROFILE).unlink(missing_ok=True)
        with serving(context, line) as process:
            ask(process)
            start = time.monotonic()
            with attached(context, EXACT, process.pid):
                time.sleep(FIRST_SECONDS)
                seen["attaching"].append(1000 * float(ask(process)))
                middle = time.monotonic()
            seen["detaching"].append(1000 * float(ask(process)))
            lengths = middle - start, time.monotonic() - middle
        check_recording(context)
        with serving(context, line) as process:
            ask(process)
            for step, seconds in zip(noise, lengths):
                time.sleep(seconds)
                noise[step].append(1000 * float(ask(process)))
    for step, values in seen.items():
        yield Figure(f"longest pause in {step}, with {THREADS} threads", max(values), "{:.1f} ms",
                     [line, f"{EXACT} -p $PID"], ("<", 50), f"median {median(values):.1f} ms",
                     len(values))
        yield Figure(f"longest pause without Tally, in the time that {step} takes",
                     max(noise[step]), "{:.1f} ms", [line],
                     detail=f"median {median(noise[step]):.1f} ms", runs=len(values))


def cpu_time_at_rest(pids: list[int]) -> float:
    """Waits for the recorder, which names new stacks some time after the program has met them."""
    before = float("-inf")
    while (now := sum(map(process_cpu_time, pids))) - before > 0.002:
        before = now
        time.sleep(0.02)
    return now


def steady(context: Context, program: Program, label: str, launcher: str = "", attacher: str = "",
           detaches: bool = False) -> Trial:
    """Its "cpu" is what the program and the recorder take for one request, after warming up."""
    line = f"{program.prefix}{launcher and launcher + ' -- '}$PROGRAM"

    def run() -> Readings:
        (context.directory / PROFILE).unlink(missing_ok=True)
        with serving(context, line) as process, ExitStack() as attachment:
            ask(process, program.warm_up)
            recorder = attachment.enter_context(
                attached(context, attacher, process.pid) if attacher else nullcontext(0))
            ask(process, program.warm_up)
            pids = with_descendants(process.pid)
            if detaches:
                attachment.close()
            elif recorder:
                pids += with_descendants(recorder)
            start = cpu_time_at_rest(pids)
            ask(process, program.work)
            cpu = cpu_time_at_rest(pids) - start
        if launcher or attacher:
            check_recording(context)
        return {"cpu": cpu}

    return Trial(label, [line, f"{attacher} -p $PID"] if attacher else [line], run)


def cost(make_program: Callable[[Context], Program], context: Context) -> Iterator[Figure]:
    program = make_program(context)
    context.variables["PROGRAM"] = program.line
    trial = partial(steady, context, program)
    alone = trial("alone")
    sampled = [trial("attached", attacher=SAMPLED), trial("launched", launcher=SAMPLED)]
    yield from context.settle(
        Question("added CPU time when attached, to that added when launched",
                 [trial("attached", attacher=EXACT), trial("launched", launcher=EXACT), alone],
                 "cpu", "{:.2f}", ("≤", 1.2), share_of_added),
        # Sampling adds so little that a quotient of what it adds would be one of noise.
        Question("whole CPU time with `--sample 512K` when attached, to that when launched",
                 sampled, "cpu", "{:.2f}", ("≤", 1.2)),
        *(Question(f"CPU time with `--sample 512K` when {one.label}, to the program's alone",
                   [one, alone], "cpu", "{:.3f}", ("<", 1.02)) for one in sampled),
        Question("CPU time after detaching, to the program's alone",
                 [trial("detached", attacher=EXACT, detaches=True), alone], "cpu", "{:.3f}",
                 ("<", 1.02)))


def map_and_string(context: Context) -> Program:
    return Program(programs.build_map_and_string(context), "1", str(context.sized(20)))


def python3(context: Context) -> Program:
    programs.python3(context)
    context.write("serve.py", textwrap.dedent("""\
        import runpy, sys
        for line in sys.stdin:
            sys.argv[1:] = [line]
            runpy.run_path("rows.py")
            print("done", flush=True)"""))
    return Program("python3 serve.py", "1", str(context.sized(3)), EVERY_OBJECT)


def sqlite3(context: Context) -> Program:
    return Program("sqlite3", *(
        f".open :memory:\n.read {programs.write_sql(context, rows)}\n.print done"
        for rows in (5000, 100_000)))


WORKLOADS = {"pauses": Workload(pauses, 14, is_fixed=True),
             "map-and-string": Workload(partial(cost, map_and_string), 10),
             "python3": Workload(partial(cost, python3), 14),
             "sqlite3": Workload(partial(cost, sqlite3), 11)}
