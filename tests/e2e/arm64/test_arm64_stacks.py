"""Stacks on AArch64, where a return address starts in a register and may be signed."""
import pytest

from guests import SIGNING, on_machines
from harness import Compiler
from test_stacks import ask_gdb

FRAMES = "frames_aarch64.c"
SHORT = "-DWORK_MS=12"
OMITTING = "-fomit-frame-pointer"
SHAPES = ["dynamic_frame", "realigned_frame", "signal_handler", "alternate_stack", "no_return",
          "fault_at_entry", "thread", "callback", "big_frame", "huge_frame"]


@pytest.fixture
def capture():
    return "bpf"


@pytest.fixture
def recorder(capture):
    """A period that no loop divides, so that samples fall on every instruction."""
    return ["record", "--capture", capture, "-F", "9973"]


@pytest.fixture(scope="module")
def seen_by_gdb(public_directory):
    program = Compiler(public_directory)("shapes.c", "-DWORK_MS=1")
    answers = [ask_gdb(program, mode) for mode in SHAPES]
    own = {name for _, names in answers for name in names}
    return {tuple(name for name in frames if name in own) for frames, _ in answers}, own


def captures(*names):
    return pytest.mark.parametrize("capture", names)


@captures("bpf", "timer")
def test_own_frames_are_those_that_gdb_sees_on_the_host(record, build, seen_by_gdb):
    expected, own = seen_by_gdb
    work = record("sh", "-c", 'for mode; do "$0" $mode; done', build("shapes.c", SHORT, SIGNING),
                  *SHAPES, "coroutine").through("spin")
    assert not work.truncated()
    assert {tuple(name for name in stack[:stack.index("spin") + 1] if name in own)
            for stack in work if "coroutine_body" not in stack} == expected
    assert {stack[1:4] for stack in work.through("coroutine_body")} == {
        ("coroutine_body", "leaf", "spin")}


@pytest.mark.parametrize("capture, command", [
    ("bpf", f"gcc {SIGNING}"), ("perf", f"gcc {OMITTING}"), ("perf", f"clang {SIGNING}"),
    ("perf", f"clang {OMITTING}"), ("timer", f"clang {SIGNING}")])
def test_every_instruction_of_a_prologue_or_an_epilogue(record, build, capture, command):
    compiler, *flags = command.split()
    length = "-DWORK_MS=200" if capture == "timer" else "-DWORK_MS=40"
    stacks = record(build(FRAMES, length, *flags, compiler=compiler), "prologues")
    chain = "main", "prologues", "grows", "has_array", "saves_registers", "frameless"
    work = stacks.where(lambda stack: stack[-1] in chain[2:])
    assert not work.truncated()
    seen = {stack[stack.index("main"):] for stack in work}
    # A timer fires only with the kernel's tick, which is too rare to meet every function.
    assert seen <= {chain[:n] for n in (3, 4, 5, 6)} and len(seen) >= 4 - 2 * (capture == "timer")


@captures("perf", "timer")
def test_a_frame_that_holds_scalable_vectors(record, build):
    work = record(build(FRAMES, SHORT, OMITTING, "-march=armv8.2-a+sve"), "vectors").through("spin")
    assert work.share("main", "vectors", "holds_vectors", "leaf", "spin") == 1


@captures("perf", "timer")
def test_generated_code_that_has_only_a_frame_record(record, build):
    work = record(build(FRAMES, SHORT, SIGNING), "generated").through("spin")
    assert {stack[stack.index("main"):][:2] for stack in work} == {("main", "generated")}
    assert {stack[0] for stack in work} == {"_start"}


@on_machines("16k")
@captures("bpf", "perf", "timer")
def test_a_stack_above_48_bits(tally, recorder, build):
    result = tally(*recorder, "--", build(FRAMES, SHORT, SIGNING), "high_stack")
    assert int(result.stdout, 16) >> 48
    work = tally.folded().user().through("spin")
    assert work.share("start_thread", "spins", "leaf", "spin") == 1 and not work.truncated()


def test_a_thread_that_is_just_leaving_clone(tally, record, build):
    record(build(FRAMES), "newborns")
    stacks = tally.folded()
    assert stacks.through("ret_from_fork_[k]") and not stacks.truncated()
    assert not stacks.through("ret_from_fork_[k]").through("starts_thread")


@captures("perf")
def test_the_vdso_which_has_no_table(tally, record, build):
    stacks = record(build(FRAMES, SHORT), "vdso")
    names = {row["name"] for row in tally.json()["rows"] if "vdso" in row["image"]}
    inside = stacks.where(lambda stack: stack[-1] in names)
    assert inside.total() > 0.2 * stacks.total()
    assert {stack[stack.index("main"):-1] for stack in inside} <= {
        ("main", "vdso", "clock_gettime"), ("main", "vdso", "cpu_milliseconds", "clock_gettime")}
