"""What a profile should hold and does not: recorders find it, and every report says so."""
import json
import os
import shutil
import signal
from ctypes.util import find_library

import pytest

from harness import MIB, needs_perf_events, needs_root, wait_until
from profile_file import GAPS, SECOND, Profile

HEAP, COUNT, TIMER = ("heap",), ("count",), ("record", "--capture", "timer")
INJECTING = [pytest.param(HEAP, id="heap"), pytest.param(COUNT, id="count"),
             pytest.param(TIMER, id="timer")]
ENGINES = [*INJECTING,
           pytest.param(("record", "--capture", "perf"), id="perf", marks=needs_perf_events),
           pytest.param(("record", "--capture", "bpf"), id="bpf", marks=needs_root)]


def gaps(tally, *arguments):
    """The sentences of each kind, joined."""
    found = {}
    for gap in tally.json(*arguments)["gaps"]:
        found[gap["kind"]] = found.get(gap["kind"], "") + gap["text"]
    return found


@pytest.fixture
def hog(build):
    return build("hog.c")


@pytest.mark.parametrize("engine", ENGINES)
def test_whole_run_has_no_gap_and_one_line(tally, hog, engine):
    result = tally(*engine, "--", "sh", "-c", f"{hog} 1000 fork | cat; (exec {hog} 1000); true")
    assert tally.json()["gaps"] == []
    assert json.loads(tally("info", "--format", "json").stdout)["gaps"] == []
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("mode", [
    "fork_without_allocating", "fork_fills_inherited_block", "kill_without_waiting",
    "failing_spawns", "tiny_blocks", "fragments", "mapped_file", "large_stacks"])
@pytest.mark.parametrize("engine", [HEAP, (*HEAP, "--sample", "512K"), COUNT],
                         ids=["heap", "sampled", "count"])
def test_look_alike_is_no_gap(user_tally, build, engine, mode):
    user_tally(*engine, "--", build("whole.c", "-fno-builtin"), mode)
    assert gaps(user_tally) == {}


@pytest.mark.slow(unless=r"timer|heap")
@pytest.mark.parametrize("engine", INJECTING)
def test_many_short_programs_are_no_gap(tally, engine):
    tally(*engine, "--", "sh", "-c", "for i in $(seq 60); do echo $(env true) | cat; done")
    assert gaps(tally).keys() <= {"unsampled"}  # timers miss them, as other tests expect


@pytest.mark.parametrize("engine", ENGINES)
def test_child_from_before_the_command_is_none_of_its_descendants(tally, hog, engine):
    shell = tally.start(*engine, "--wait", "--", hog, 500, stdout=None, stderr=None,
                        under=["sh", "-c", 'sleep 600 & exec "$@"', "sh"])
    try:
        tally.finish(shell)
    finally:
        os.killpg(shell.pid, signal.SIGKILL)
    assert gaps(tally) == {}


def is_right_or_declared(tally, engine):
    """Of `hog 3000`, whose work() holds 300 MB and runs 300 million rounds."""
    work = tally.rows().get("work", {"total": 0})["total"]
    is_right = work > 0 if engine == TIMER else work >= 300_000_000
    return is_right != bool(gaps(tally).keys() & {"unrecorded_process", "partly_recorded"})


@pytest.mark.parametrize("way", ["clearenv", "execve", "nofile", "nosocket", "fork"])
@pytest.mark.parametrize("engine", INJECTING)
def test_descendant_is_recorded_or_declared(any_tally, hog, engine, way):
    any_tally(*engine, "--", hog, 3000, way)
    assert is_right_or_declared(any_tally, engine), gaps(any_tally)


@needs_root
@pytest.mark.parametrize("engine", INJECTING)
def test_descendant_in_another_network_is_recorded_or_declared(tally, hog, engine):
    tally(*engine, "--", "unshare", "--net", "--fork", hog, 3000)
    assert is_right_or_declared(tally, engine), gaps(tally)


def test_unrecorded_program_is_named_once_with_its_cause(tally, build):
    static = build("hog.c", "-static", "-w", name="a-static-program-of-long-name")
    result = tally("heap", "--", "sh", "-c", f"{static} 3000; true",
                   under=[build("refuse.c"), "ptrace"])
    gap, = tally.json()["gaps"]
    assert gap["kind"] == "unrecorded_process" and "forbids ptrace" in gap["text"]
    assert result.stderr.count("is not recorded") == 1


def test_short_unrecorded_programs_add_up(tally, build):
    """An unrecorded shell tells nobody what it runs, and its children live for a millisecond."""
    short = build("hog.c", name="short")
    launcher = build("launcher.c", "-static")
    tally("heap", "--", "env", launcher, "/bin/sh", "-c",
          f"for i in $(seq 1000); do {short} 0; done", under=[build("refuse.c"), "ptrace"])
    assert "short" in gaps(tally)["unrecorded_process"]


def test_filter_keeps_the_gaps_of_what_it_asks_for(tally, hog):
    other = shutil.copy(hog, tally.directory / "other")
    tally("heap", "--", "sh", "-c", f"{hog} 1000 arena; {other} 10; true")
    assert "unseen_memory" in gaps(tally, "--process", "hog")
    assert gaps(tally, "--process", "other") == {}


@pytest.mark.parametrize("engine", ENGINES)
def test_descendant_that_outlives_the_command(tally, engine):
    os.mkfifo(tally.directory / "ready")
    script = "(sh -c 'echo > ready; read line < ready' >/dev/null 2>&1 &); read line < ready"
    result = tally(*engine, "--", "sh", "-c", script)
    (tally.directory / "ready").write_text("\n")
    assert "sh still ran" in gaps(tally)["outlived_recording"] and "--wait" in result.stderr


@pytest.mark.parametrize("engine", ENGINES)
def test_descendant_that_ends_with_the_command_is_no_gap(tally, build, engine):
    tally(*engine, "--", build("straggler.c"))
    assert gaps(tally).keys() <= {"unsampled"}  # it can end between two ticks


@pytest.mark.parametrize("engine", ENGINES)
def test_waiting_leaves_no_gap(tally, hog, engine):
    tally(*engine, "--wait", "--", hog, 1000, "background")
    assert gaps(tally) == {} and tally.rows()["work"]["total"]


def test_unrecorded_daemon_is_seen_to_outlive_the_command(user_tally, build):
    fifo = user_tally.directory / "ready"
    os.mkfifo(fifo)
    fifo.chmod(0o666)
    script = "0; (setsid sh -c 'echo > ready; read line < ready' >&- 2>&- &); read line < ready; :"
    user_tally("heap", "--", build("hog.c"), script, "clearenv")
    fifo.write_text("\n")
    assert "sh still ran" in gaps(user_tally)["outlived_recording"]


@pytest.mark.parametrize("engine", ENGINES)
def test_failed_and_killed_commands(tally, hog, engine):
    tally(*engine, "--", "sh", "-c", "exit 134", status=134)
    assert gaps(tally) == {"command_failed": "The command failed with status 134."}
    tally(*engine, "--", hog, 1, "abort", status=134)
    assert gaps(tally) == {"command_killed": "The command was ended by signal 6 (Aborted)."}


@pytest.mark.parametrize("engine", ENGINES)
def test_duration_is_a_gap_only_if_it_ends_the_recording(tally, engine):
    tally(*engine, "--duration", "100ms", "--", "sleep", "1")
    assert list(gaps(tally)) == ["duration"] and "100 ms" in gaps(tally)["duration"]
    assert gaps(tally, "--until", "50ms") == {}
    tally(*engine, "--duration", "1h", "--", "true")
    assert gaps(tally) == {}


@pytest.mark.parametrize("engine", ENGINES)
def test_file_is_live_until_its_recorder_is_killed(tally, engine):
    recorder = tally.start(*engine, "--", "sleep", "600")
    wait_until(lambda: tally.profile.exists() and tally.profile.stat().st_size, "the first write")
    assert list(gaps(tally)) == ["live"]
    for command in (["report"], ["info"], ["export", "--format", "folded"]):
        result = tally(*command)
        assert "is live" in result.stderr and "incomplete" not in result.stdout + result.stderr
    tally.close()
    assert recorder.returncode == -signal.SIGKILL and list(gaps(tally)) == ["file_cut"]


def test_memory_of_an_own_allocator(any_tally, hog):
    result = any_tally("heap", "--", hog, 1000, "arena")
    assert "hog has about 95." in gaps(any_tally)["unseen_memory"]
    assert "more memory" in result.stderr
    any_tally("heap", "--mmap", "--", hog, 1000, "arena")
    assert gaps(any_tally) == {}


def test_peak_of_a_file_is_not_unseen_memory(tally, hog):
    tally("heap", "--", hog, 1000, "file")
    assert "hog has about 95." in gaps(tally)["unseen_memory"]


@pytest.mark.parametrize("options", [(), ("--sample", "512K")])
@pytest.mark.parametrize("way, function", [
    ("arena", "arena"), ("sbrk", "break_arena"), ("dontfork", "arena_kept_from_forks")])
def test_own_allocator_is_shown_by_its_mappings(tally, hog, way, function, options):
    tally("heap", *options, "--", hog, 1000, way)
    assert "mappings were recorded by stack" in gaps(tally)["unseen_memory"]
    assert tally.selves("mmap-live-bytes")[function] == pytest.approx(100_000_000, abs=4096)
    text = tally("report").stdout
    assert text.index("  Mappings") < text.index("  Allocated")
    assert function in text[text.index("  Allocated"):]


def test_sampling_leaves_out_only_a_few_small_mappings(tally, hog):
    tally("heap", "--sample", "512K", "--", hog, 1000, "small")
    live = tally.selves("mmap-live-bytes")["small_arenas"]
    assert 100_000_000 - 18 * 4096 <= live <= 100_000_000


def test_few_mappings_add_no_metrics(tally, hog):
    tally("heap", "--", hog, 10, "arena")
    assert "mmap-bytes" not in tally.json()["heap"]["totals"]


@pytest.mark.parametrize("way", ["deepbind", "longjmp"])
def test_ways_around_the_hooks_leave_no_gap(user_tally, build, hog, way):
    user_tally("heap", "--", hog, 1000, way, build("hog.c", "-shared", "-fPIC"))
    assert user_tally.selves("live-bytes")["work"] == 100_000_000
    assert gaps(user_tally) == {}


def test_bypassed_hooks_are_right_or_declared(user_tally, build):
    user_tally("heap", "--", build("mimalloc_api.c", f"-l:{find_library('mimalloc')}"))
    is_right = user_tally.json("-m", "live-bytes")["total"] >= 80 * MIB
    assert is_right != ("unseen_memory" in gaps(user_tally))


def test_leaks_are_unknown_between_searches(tally, build, hog):
    recorder = tally.start("heap", "--leaks", "--", "head", "-n1", stdin=-1)
    wait_until(lambda: tally.profile.exists() and tally.profile.stat().st_size, "the first write")
    tally("ctl", recorder.pid, "mark", "warm")
    assert "no_leak_search" in gaps(tally, "-m", "leaked-bytes")
    tally.finish(recorder, input="\n")
    assert gaps(tally, "-m", "leaked-bytes", "--at", "warm") == {}
    assert gaps(tally, "-m", "leaked-bytes") == {}
    assert gaps(tally, "-m", "live-bytes", "--at", "warm") == {}
    tally("heap", "--leaks", "--", hog, 1, "abort", status=134)
    assert gaps(tally).keys() == {"command_killed"}


@pytest.fixture
def gappy(tally):
    profile = Profile(lost=5).spin("main;work@work.c:1", 95, time=SECOND)
    profile.add(GAPS, 1, 0, 1, "<b>\x1b[2Jtool", "it hid", 0, 0, 0)
    profile.add(GAPS, 1, 0, 99, "", "", 0, 0, 0)
    return profile.write(tally.profile)


@pytest.mark.parametrize("command", [
    ["report"], ["report", "--tree"], ["report", "--format", "csv"], ["annotate"], ["info"],
    ["export", "--format", "folded"], ["diff", "profile.tally", "profile.tally"]],
    ids=" ".join)
def test_every_output_shows_gaps(tally, gappy, command):
    result = tally(*command)
    text = result.stdout + result.stderr
    assert "[2Jtool is not recorded: it hid." in text and "\x1b" not in text
    assert "5 samples (5.0%) were lost" in text and "a later Tally" in text


def test_merging_keeps_gaps(tally, gappy):
    other = Profile(program="other").spin("main", 5).write(tally.directory / "other.tally")
    other.write_bytes(other.read_bytes()[:-1])
    kinds = {"unrecorded_process", "other", "lost_samples", "file_cut"}
    assert gaps(tally, other, gappy).keys() == kinds
    tally("export", "--format", "tally", "-o", "both.tally", other, gappy)
    assert gaps(tally, "both.tally").keys() == kinds


def test_many_gaps_make_few_sentences(tally):
    profile = Profile().spin("main", 1)
    for number in range(3000):
        profile.add(GAPS, 1, 0, 1, f"tool{number % 100}", "", number, 0, 1000)
    profile.write(tally.profile)
    texts = [gap["text"] for gap in tally.json()["gaps"]]
    assert len(texts) == 9 and "92 more" in texts[-1]
    assert texts[0] == (
        "tool0 (30 processes), which used at least 30 µs of CPU time, is not recorded.")
