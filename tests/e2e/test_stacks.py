"""Stacks are whole and right, or marked as cut, whatever takes them."""
import json
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, TIMER_WORK_MS, TOLERANCE, about, needs_perf_events, needs_root, run

NO_EH_FRAME = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
BUILDS = [
    *(f"{compiler} -fuse-ld={linker} {layout}"
      for compiler in ("gcc", "clang")
      for linker in ("bfd", "gold", "lld")
      for layout in ("-pie", "-no-pie", "-static")),
    "gcc -static-pie",
    "gcc -O0",
    "clang -O0",
    "gcc -g0",
    "gcc -flto",
    "gcc -fno-omit-frame-pointer",
    f"gcc {NO_EH_FRAME}",
    f"gcc {NO_EH_FRAME} -gz",
    f"clang {NO_EH_FRAME}",
    "gcc -Wl,--no-eh-frame-hdr",
    "gcc -Wl,-z,noseparate-code",
    "gcc -Wl,--section-start=.text=0x7654320",
]

BPF, PERF = pytest.param("bpf", marks=needs_root), pytest.param("perf", marks=needs_perf_events)
# Only the first two see the kernel.
kernel_captures = pytest.mark.parametrize("capture", [BPF, PERF])
# For code that cannot call the allocator.
samplers = pytest.mark.parametrize("capture", [BPF, PERF, "timer"])


@pytest.fixture(params=[BPF, PERF, "timer", "heap"])
def capture(request):
    return request.param


@pytest.fixture
def recorder(capture):
    return ["heap"] if capture == "heap" else ["record", "--capture", capture, "-F", "2999"]


@pytest.fixture
def build(build, capture):
    """For heap, spin() allocates as many bytes as it would take nanoseconds."""
    flags = ["-DSPIN_ALLOCATES"] if capture == "heap" else []
    return lambda source, *others, **options: build(source, *others, *flags, **options)


@pytest.fixture
def work_ms(capture):
    return TIMER_WORK_MS if capture == "timer" else 100


def assert_whole(stacks):
    """A few samples in a run may fall where no stack exists, but none in the program's work."""
    assert not stacks.through("spin").truncated()
    assert stacks.truncated().total() <= 0.01 * stacks.total(), stacks.truncated()


@pytest.mark.slow(unless=r"^gcc -fuse-ld=bfd -pie|^clang -fuse-ld=lld|"
                         r"^gcc -f\S+-tables \S+-(bpf|perf)$")
@pytest.mark.parametrize("command", BUILDS)
def test_known_split(record, build, capture, command):
    compiler, *flags = command.split()
    # A timer fires only at the kernel's tick, so it needs longer turns to tell them apart.
    scale, rounds = (100, 1) if capture == "timer" else (5, 2)
    stacks = record(build("split.c", *flags, compiler=compiler), scale, rounds)
    assert_whole(stacks)
    work = stacks.through("spin")
    assert work.total() == about(20 * scale * rounds)
    assert {stack[0] for stack in work} == {"_start"}
    for caller, share in ("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1):
        assert work.share("main", caller, "spin") == pytest.approx(share, rel=TOLERANCE)


def ask_gdb(program, mode):
    """The names on the stack of a mode of shapes.c, and those that are not the C library's."""
    output = run("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off",
                 "-x", Path(__file__).with_name("gdb_backtrace.py"), "--args", program, mode)
    frames = json.loads(re.search(r"^stack: (.*)", output, re.M)[1])
    own = {name for name, source in frames if source.endswith(("shapes.c", "spin.h"))}
    return [name for name, _ in frames], own | {"_start", "[truncated]"}


class Comparison:
    """The stacks of a mode of shapes.c beside gdb's.

    The C library's functions have several names each, so there only the number of frames counts.
    """

    def __init__(self, record, program, mode):
        frames, own = ask_gdb(program, mode)

        def normalize(stack):
            return tuple(name if name in own else "libc" for name in stack)

        self.expected = normalize(frames)
        assert self.expected[-2:] == ("leaf", "spin")
        work = record(program, mode).through("spin")
        assert work
        self.recorded = {normalize(stack[:stack.index("spin") + 1]) for stack in work}

    def assert_same(self):
        assert self.recorded == {self.expected}

    def assert_cut(self, at_least):
        for stack in self.recorded:
            assert stack[0] == "[truncated]"
            assert len(stack) > at_least and stack[1:] == self.expected[1 - len(stack):]


@pytest.mark.slow(unless=r"-gcc-\w+$")
@pytest.mark.parametrize("command", ["gcc", "clang -fuse-ld=lld", "gcc -O0", "gcc -O0 -static"])
@pytest.mark.parametrize("mode", [
    "inlining", "dynamic_frame", "realigned_frame", "recursion", "signal_handler", "no_return",
    "fault_at_entry", "thread", "callback", "exit_handler"])
def test_stacks_match_gdb(record, build, command, mode):
    compiler, *flags = command.split()
    Comparison(record, build("shapes.c", *flags, compiler=compiler), mode).assert_same()


@pytest.mark.slow(unless=r"bpf")
@pytest.mark.parametrize("mode", ["big_frame", "huge_frame", "deep_recursion"])
def test_large_stacks_match_gdb_unless_the_kernel_cuts_them(record, build, capture, mode):
    comparison = Comparison(record, build("shapes.c"), mode)
    if capture == "perf":
        comparison.assert_cut(at_least=1000 if mode == "deep_recursion" else 3)
    else:
        comparison.assert_same()


@pytest.mark.parametrize("capture", [BPF, "timer", "heap"])
@pytest.mark.parametrize("mode", ["giant_frame", "giant_frame_in_thread"])
def test_frame_larger_than_any_copy(record, build, mode, work_ms):
    program = build("shapes.c", f"-DWORK_MS={work_ms}")
    work = record("prlimit", f"--stack={64 << 20}", program, mode).through("spin")
    assert work.through("giant_frame_body", "leaf", "spin").total() == about(work_ms)
    assert not work.truncated()


def test_handler_on_an_alternate_stack(record, build, capture):
    comparison = Comparison(record, build("shapes.c"), "alternate_stack")
    if capture == "perf":  # the kernel copies only the stack that is in use
        comparison.assert_cut(at_least=4)
    else:
        comparison.assert_same()


def test_coroutine_is_whole_and_has_no_invented_callers(record, build):
    work = record(build("shapes.c"), "coroutine").through("spin")
    assert work.share("coroutine_body", "leaf", "spin") == 1
    for stack in work:
        [entry] = stack[:stack.index("coroutine_body")]
        assert re.search(r"start_context|\+0x", entry)


@pytest.mark.parametrize("capture", ["perf"])
@pytest.mark.parametrize("mode, reason", [("deep_recursion", "cop"), ("big_frame", "page")])
@needs_root
def test_report_says_how_often_and_why_stacks_are_cut(tally, record, build, mode, reason):
    record(build("shapes.c"), mode)
    report = tally.json()
    assert report["truncated"] == tally.folded().truncated().total() > 0.8 * report["total"]
    text = tally("report").stdout
    assert re.search(r"\d%.*(cut|truncated)|(cut|truncated).*\d%", text) and reason in text, text


def test_recursion_counts_once_in_the_total(tally, record, build):
    record(build("shapes.c"), "recursion")
    rows = tally.rows()
    # The kernel copies no stack from a sample in the page fault that grows it.
    cut = tally.json()["truncated"]
    assert cut < rows["main"]["total"] / 10
    assert rows["leaf"]["total"] - cut <= rows["recurse"]["total"] <= rows["main"]["total"] + cut


@pytest.mark.parametrize("command", ["gcc", "clang", "gcc -fno-omit-frame-pointer"])
@samplers
def test_prologues_and_epilogues(record, build, command):
    compiler, *flags = command.split()
    stacks = record(build("places.c", *flags, compiler=compiler), "prologue")
    assert_whole(stacks)
    work = stacks.through("saves_registers")
    assert work.total() > 0.5 * stacks.total()
    assert work.share("main", "prologue", "saves_registers") == 1


@pytest.mark.parametrize("flags", [
    "-Wl,-z,lazy", "-Wl,-z,now", "-no-pie", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=gold",
    "-fuse-ld=lld"])
@samplers
def test_plt_stubs(record, build, flags):
    stacks = record(build("places.c", "-fno-builtin", *flags.split()), "plt")
    assert_whole(stacks)
    assert stacks.through("strlen@plt").total() > 0.8 * stacks.total(), stacks
    assert stacks.through("strlen@plt").share("main", "plt", "strlen@plt") == 1


@kernel_captures
def test_stubs_of_a_static_program(record, build):
    stacks = record(build("places.c", "-fno-builtin", "-static"), "plt")
    assert_whole(stacks)
    assert stacks.share("main", "plt") > 0.95


@pytest.mark.parametrize("mode, image", [("vdso", "vdso"), ("loader", "ld-linux")])
@samplers
def test_system_code(tally, record, build, mode, image):
    stacks = record(build("places.c"), mode)
    assert_whole(stacks)
    assert stacks.share("main", mode) > 0.9
    names = {row["name"] for row in tally.json()["rows"] if image in row["image"]}
    assert stacks.where(lambda stack: stack[-1] in names).total() > 0.2 * stacks.total()


@pytest.mark.parametrize("mode", [
    "frame_pointer_only", "other_register", "saved_stack_pointer", "never_returns"])
def test_handwritten_frames(record, build, mode):
    stacks = record(build("odd_frames.c"), mode)
    assert_whole(stacks)
    assert stacks.through("spin").share("main", mode, "leaf", "spin") == 1


@pytest.mark.parametrize("calls", [
    "scratch_register helper", "returns_by_jump", "misaligned frameless helper"])
@samplers
def test_handwritten_leaves(record, build, calls):
    calls = calls.split()
    stacks = record(build("odd_frames.c"), calls[0])
    assert_whole(stacks)
    assert stacks.through(calls[-1]).share("main", *calls) == 1


def test_fiber_that_starts_from_address_zero(record, build):
    work = record(build("odd_frames.c"), "fiber").through("spin")
    assert {stack[:4] for stack in work} == {("fiber_start", "fiber_entry", "leaf", "spin")}


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
@pytest.mark.parametrize("mode, caller", [("callback", "compare"), ("thread", "thread_body")])
def test_musl_which_has_no_call_frame_information(record, build, mode, caller, flags):
    work = record(build("shapes.c", *flags, compiler="musl-gcc"), mode).through("spin")
    assert work.share(caller, "leaf", "spin") == 1
    assert not work.truncated()


@pytest.mark.parametrize("flags", ["", "-s -w"], ids=["plain", "stripped"])
@samplers
def test_goroutines_are_complete(record, tmp_path, flags):
    run("go", "build", f"-ldflags={flags}", "-o", tmp_path / "program", PROGRAMS / "goroutines.go")
    stacks = record(tmp_path / "program")
    assert stacks.truncated().total() < 0.2 * stacks.total(), stacks
    if not flags:
        for caller in "main.main", "main.worker":
            assert stacks.share(caller, "main.fibonacci") > 0.2


@pytest.mark.parametrize("mode", [
    "unmapped_frame", "wrong_offset", "no_progress", "endless_expression", "division_by_zero"])
def test_wrong_frame_information_cuts_the_stack(record, build, mode, work_ms):
    work = record(build("odd_frames.c", f"-DWORK_MS={work_ms}"), mode).through("spin")
    assert work.total() == about(work_ms)
    assert {stack[:4] for stack in work} == {("[truncated]", mode, "leaf", "spin")}


@kernel_captures
def test_short_processes(tally, record, capture):
    record("sh", "-c", "for i in $(seq 600); do /bin/true; done")
    stacks = tally.folded()
    report = tally.json()
    # Each new page of a stack is faulted in, and meanwhile the kernel copies nothing for perf.
    in_holes = report["truncated_by"].get("stack_hole", 0)
    in_faults = stacks.truncated().where(lambda stack: "exc_page_fault_[k]" in stack).total()
    assert in_holes <= (0.05 * report["total"] if capture == "perf" else 0), stacks.truncated()
    assert in_holes - in_faults <= 0.005 * report["total"], stacks.truncated()
    assert report["truncated"] - in_holes <= 0.015 * report["total"], stacks.truncated()


@pytest.mark.slow(unless=r"sqlite3")
@pytest.mark.parametrize("command", [
    ["sqlite3", ":memory:", "with recursive n(i) as (select 1 union all select i + 1 from n "
     "limit 200000) select count(distinct hex(i * i)) from n"],
    ["xz", "-T2", "--block-size=200k", "-k", "-c", "/bin/bash"],
    ["/usr/bin/python3", "-c", "import json; [json.dumps([i, {'i': i}]) for i in range(80000)]"],
    ["openssl", "prime", "-generate", "-bits", "3072"],
    *(["openssl", "speed", "-seconds", "1", "-bytes", "4096", "-evp", cipher]
      for cipher in ("aes-128-gcm", "aes-256-xts")),
], ids=lambda command: Path(command[0]).name)
def test_distribution_programs(tally, record, command):
    record(*command, text=False)
    report = tally.json()
    assert report["total"] > 0
    assert report["truncated"] <= 0.01 * report["total"], tally.folded().truncated()


@needs_root
@kernel_captures
def test_kernel_frames_sit_on_the_user_stack(tally, record, build):
    record(build("places.c"), "kernel")
    stacks = tally.folded()
    in_kernel = stacks.through("main", "kernel").through("vfs_read_[k]")
    assert in_kernel.total() > 0.7 * stacks.total(), stacks
    assert not in_kernel.truncated()
    for stack in stacks:
        kinds = [frame.endswith("_[k]") for frame in stack]
        assert kinds == sorted(kinds)
