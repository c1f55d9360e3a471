"""tally heap follows every process, loses nothing at any end, and leaves the program unharmed."""
import os
import shutil
import signal
import subprocess

import pytest

from harness import ALLOCATORS, HEAP_FLAGS, needs_root, wait_until
from processors import LOADER

EVERYTHING = ["--leaks", "--mmap", "--fds", "--with-cpu"]


@pytest.fixture
def family(build):
    return build("heap_family.c", *HEAP_FLAGS)


def assert_parent_and_child(tally):
    """The child frees the blocks that it inherits, which is nothing to the parent."""
    for metric in "alloc-bytes", "live-bytes", "peak-bytes":
        costs = tally.selves(metric)
        assert (costs["parent"], costs["child"]) == (1000, 7000), metric
    assert len(tally.json("--by", "process", "--focus", "^(parent|child)$")["rows"]) == 2
    assert not tally.folded().truncated()


@pytest.mark.parametrize("mode", [
    "by_fork", "by_raw_fork", "by_two_forks", "by_vfork", "by_posix_spawn", "by_system", "by_exec",
    "by_exec_without_environment", "by_fexecve", "after_failed_exec", "by_daemon"])
def test_descendants_count_only_their_own(any_tally, family, mode):
    any_tally("heap", "--wait", "--", family, mode)
    assert_parent_and_child(any_tally)


@pytest.mark.parametrize("launcher", [
    "env -i", "env LD_PRELOAD=libjemalloc.so.2", "env -u LD_PRELOAD", "setsid --wait",
    "prlimit --as=400000000", "prlimit --nofile=8", LOADER,
    pytest.param("setpriv --reuid 65534", marks=needs_root),
    pytest.param("unshare --pid --fork", marks=needs_root)])
def test_launchers(tally, family, launcher):
    tally("heap", "--", *launcher.split(), family, "by_fork")
    assert_parent_and_child(tally)


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("options", [[], EVERYTHING])
def test_fork_while_other_threads_allocate(tally, heap, allocator, options):
    heap("heap_family.c", "fork_among_threads", flags=ALLOCATORS[allocator], options=options)
    counts = tally.selves("alloc-count")
    assert (counts["parent"], counts["child"]) == (100, 40 * 7)
    assert tally.selves("live-bytes")["bystander"] == 0


def test_child_is_searched_though_the_loaders_lock_was_held(tally, family):
    tally("heap", "--leaks", "--", family, "fork_beside_loader")
    assert tally.selves("reachable-bytes")["bystander"] == 5
    assert tally.selves("leaked-bytes")["child"] >= 6000


def test_quick_exit_is_searched(tally, family):
    tally("heap", "--leaks", "--", family, "end_by_quick_exit")
    assert tally.selves("reachable-bytes")["parent"] == 1000


def test_more_children_at_once_than_the_socket_has_room_for(tally, family):
    tally("heap", "--", family, "children_at_once")
    assert tally.selves("alloc-count")["child"] == 700


def test_children_draw_their_own_samples(tally, family):
    """Each has an even chance of being sampled at all."""
    tally("heap", "--sample", "10000", "--", family, "many_children")
    assert 8 < len(tally.json("--by", "process", "--focus", "^child$")["rows"]) < 52


@pytest.mark.parametrize("mode, status", [
    ("end_by_exit", 42), ("end_by_system_call", 43), ("end_by_abort", 134), ("end_by_fault", 139),
    ("end_by_double_free", 134), ("end_by_sigterm", 143), ("end_by_sigkill", 137)])
def test_no_allocation_is_missing_at_any_end(any_tally, family, mode, status):
    any_tally("heap", "--", family, mode, status=status)
    for metric, value in ("alloc-count", 100), ("live-bytes", 1000), ("peak-bytes", 1000):
        stacks = any_tally.folded("-m", metric)
        assert stacks.through("main", mode, "begin", "parent").total() == value
    assert any_tally("report").stderr == ""


def start_waiting(tally, family, *options):
    process = tally.start("heap", *options, "--", family, "until_told", stdin=subprocess.PIPE)
    pid = int(process.stdout.readline())
    wait_until(lambda: "parent 1000" in tally("export", "--format", "folded", status=None).stdout,
               "the first snapshot")
    return process, pid


@pytest.mark.parametrize("options", [[], EVERYTHING])
def test_program_outlives_a_killed_recorder(tally, family, options):
    process, _ = start_waiting(tally, family, *options)
    process.kill()
    result = tally.finish(process, -signal.SIGKILL)
    assert result.stdout == "done\n" and "ERROR" not in result.stderr
    assert tally.selves("live-bytes")["parent"] == 1000
    assert tally("report").stderr.startswith("tally: ")


def test_program_killed_from_outside(tally, family):
    process, pid = start_waiting(tally, family)
    os.kill(pid, signal.SIGKILL)
    tally.finish(process, 137)
    assert tally.selves("live-bytes")["parent"] == 1000


def test_duration_ends_the_recording_but_not_the_command(tally, family):
    script = f"sleep 1.5; {family} by_fork; echo done"
    result = tally("heap", "--duration", "0.1s", "--", "sh", "-c", script)
    assert result.stdout == "done\n" and "ERROR" not in result.stderr
    assert "parent" not in tally.selves("alloc-bytes")


def test_full_tables_keep_the_totals_and_say_so(tally, heap):
    heap("heap_stacks.c", "paths", env={"TALLY_TABLE_ROWS": "1024"})
    report = tally.json()
    assert (report["total"], report["heap"]["totals"]["live-bytes"]) == (sum(range(4097)), 0)
    assert 0 < report["truncated"] == report["truncated_by"]["table_full"] < report["total"]
    assert "the table of stacks was full" in tally("report").stdout


def test_dropped_allocations_are_counted(tally, heap):
    heap("heap_counts.c", "many_threads")
    everything = tally.json("-m", "alloc-count")["total"]
    heap("heap_counts.c", "many_threads", env={"TALLY_TABLE_ROWS": "64"})
    report = tally.json("-m", "alloc-count")
    assert 0 < report["total"] < everything <= report["total"] + report["lost"]
    assert "dropped" in tally("report").stdout


@pytest.mark.parametrize("options", [[], EVERYTHING, ["--sample", "4K"]])
def test_threads_in_the_loader_and_the_unwinder(tally, build, options):
    assert tally("heap", *options, "--", build("contention.cc")).stdout == "done\n"
    assert tally.json()["total"] > 0 and tally.json()["truncated"] == 0


@pytest.mark.parametrize("command", [
    "cat", "ls /proc/self/fd", "cat /proc/self/limits",
    "grep -E ^(Sig[BIC]|Threads|Umask|NoNewPrivs) /proc/self/status"])
def test_program_sees_no_difference(tally, command):
    alone = tally.finish(tally.spawn(*command.split(), stdin=subprocess.PIPE), input="a\0b")
    assert tally("heap", "--fds", "--", *command.split(), input="a\0b").stdout == alone.stdout


@pytest.fixture
def unsuitable(build, tmp_path):
    def unsuitable(kind):
        if kind == "32-bit":
            (tmp_path / "exit.S").write_text(
                ".globl _start\n_start: mov $1, %eax; mov $0, %ebx; int $0x80\n")
            return build(tmp_path / "exit.S", "-m32", "-nostdlib", "-static")
        return build("named.c", "-fsanitize=address")
    return unsuitable


@pytest.mark.parametrize("kind", ["32-bit", "sanitizer"])
def test_unsuitable_program_is_refused_at_once(tally, unsuitable, kind):
    assert kind in tally.error("heap", "--", unsuitable(kind), status=125)
    assert not tally.profile.exists()


@pytest.mark.parametrize("kind", ["32-bit", "sanitizer"])
def test_unsuitable_descendant_runs_and_is_mentioned(tally, unsuitable, kind):
    result = tally("heap", "--", "sh", "-c", f"{unsuitable(kind)} 1 && echo done")
    assert result.stdout == "done\n" and kind in result.stderr
    assert kind in tally("report").stdout


@needs_root
def test_setuid_program_is_refused_at_once(user_tally, build, disk_directory):
    program = shutil.copy(build("named.c"), disk_directory)
    os.chown(program, 65533, 65533)
    os.chmod(program, 0o4755)
    assert "setuid" in user_tally.error("heap", "--", program, status=125)


@pytest.mark.parametrize("arguments, mention, status", [
    ("", "no command", 125), ("--sample 0 -- true", "--sample 0", 125),
    ("--sample lots -- true", "lots", 125), ("--sample 1K --leaks -- true", "--leaks", 125),
    ("-- ./absent", "absent", 127), ("-- /dev/null", "/dev/null", 126)])
def test_bad_arguments(tally, arguments, mention, status):
    assert mention in tally.error("heap", *arguments.split(), status=status)
    assert not tally.profile.exists()


def test_file_size_limit_does_not_stop_the_program(tally, family):
    result = tally("heap", "--", family, "until_told", under=["prlimit", "--fsize=600"],
                   status=None)
    assert result.stdout.endswith("done\n") and "profile.tally" in result.stderr
