"""Code without unwind tables is followed to its entry, and where it cannot be, the advice fits."""
import pytest

from harness import needs_perf_events, needs_root, run
from profile_file import Profile

CAPTURES = [pytest.param("perf", marks=needs_perf_events), "timer"]
NO_TABLES = ["-Os", "-fno-asynchronous-unwind-tables", "-fno-toplevel-reorder", "-g0",
             "-fno-reorder-functions"]


def report_of(tally):
    return " ".join(tally("report").stdout.split())


def record(tally, capture, *command):
    tally("record", "--capture", capture, "-F", "2999", "--", *command)
    return tally.folded().user()


@pytest.mark.parametrize("capture", CAPTURES)
@pytest.mark.parametrize("flags", ["-pie", "-static -fno-pie"])
def test_switches_and_calls_that_never_return(user_tally, build, capture, flags):
    stacks = record(user_tally, capture, build("no_tables.c", *NO_TABLES, *flags.split()))
    in_step = stacks.through("step")
    assert in_step and in_step == in_step.through("main", "dispatch", "run_applet", "step"), stacks
    assert not in_step.truncated()


@pytest.mark.parametrize("capture", CAPTURES)
def test_start_up_code_that_seems_to_return(user_tally, build, capture):
    stacks = record(user_tally, capture, build("returning_entry.S", "-nostdlib", "-static", "-g0"))
    assert set(stacks.through("program")) == {("_start", "program")}


@pytest.mark.parametrize("capture", CAPTURES)
def test_free_pascal(user_tally, capture):
    (user_tally.directory / "grid.pas").write_text("""
        program grid;
        var i: longint; s: double;
        begin s := 1; for i := 1 to 20000000 do s := s * 0.5 + i; writeln(s) end.""")
    run("fpc", "-O2", "-g", "grid.pas", cwd=user_tally.directory)
    stacks = record(user_tally, capture, "./grid").through("main")
    assert stacks and not stacks.truncated(), stacks


@pytest.mark.heavy
@pytest.mark.parametrize("capture", CAPTURES)
@pytest.mark.parametrize("words", [["awk", "BEGIN { for (i = 0; i < 500000; i++) s += i * i }"],
                                   ["sh", "-c", "i=0; while [ $i -lt 99999 ]; do i=$((i+1)); done"],
                                   ["sh", "-c", "seq 300000 | sort | gzip | md5sum"]])
def test_static_busybox(user_tally, capture, words):
    stacks = record(user_tally, capture, "busybox", *words)
    assert stacks.truncated().total() < 0.02 * stacks.total(), stacks.truncated()


@pytest.mark.parametrize("capture", CAPTURES)
def test_only_ones_own_code_is_to_be_rebuilt(user_tally, build, capture):
    record(user_tally, capture, build("dead_end.c"))
    assert "to rebuild with" in report_of(user_tally)
    record(user_tally, capture, build("dead_end.c"), "generated")
    report = report_of(user_tally)
    assert "through generated code" in report and "rebuild" not in report


def advice(tally, frames, reason, **settings):
    profile = Profile(**settings)
    profile.paths["busybox"] = "/usr/bin/busybox"
    profile.spin(frames, 10, cut=reason).write(tally.profile)
    return report_of(tally)


def test_installed_code_is_not_to_be_rebuilt(tally):
    line = advice(tally, "busybox!awk_main;callback", 4)
    assert "installed binary" in line and "rebuild" not in line


@pytest.mark.parametrize("reason", [2, 3, 6, 11])
def test_root_is_not_told_to_become_root(tally, reason):
    assert "as root" in advice(tally, "main", reason, capture="perf")
    assert "root" not in advice(tally, "main", reason, capture="perf", **{"as-root": "yes"})
    with_bpf = advice(tally, "main", reason, capture="bpf")
    assert "root" not in with_bpf and "--capture bpf" not in with_bpf


@needs_root
def test_profile_says_who_recorded_it(tally, user_tally):
    for runner in tally, user_tally:
        runner("record", "--", "true")
        assert ("as-root" in runner("info").stdout) == (runner is tally)


@needs_root
def test_the_agents_own_stack_is_blamed_on_no_one_else(tally):
    """The first use of each page of that stack is a fault, and so a sample on it."""
    tally("heap", "-o", "heap.tally", "--", tally.binary, "record", "--capture", "bpf",
          "-e", "page-faults@1", "-o", tally.profile, "--", "sh", "-c", ":")
    at_switch = tally.folded().truncated().through("system_call_on_stack").total()
    assert tally.json()["truncated_by"]["agent_stack"] == at_switch
