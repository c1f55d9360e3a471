"""What is recorded, when recording ends, and that the program is none the worse for it."""
import os
import pty
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import MS, about, cpu_time, let_run, needs_perf_events, wait_until

pytestmark = needs_perf_events


def assert_finished(tally):
    """Readers warn of a file that has no proper end."""
    assert "warning:" not in tally("export", "--format", "folded").stderr


def wait_for_samples(tally):
    wait_until(lambda: "serve" in tally("export", "--format", "folded", status=None).stdout,
               "the first samples")


@pytest.fixture
def launch(tally, recorder, build):
    """Starts recording server.c, and returns the recorder and the server's pid."""
    def launch(*options, **spawn_options):
        process = tally.start(*recorder, *options, "--", build("server.c"), stdin=subprocess.PIPE,
                              **spawn_options)
        return process, int(process.stdout.readline())
    return launch


@pytest.fixture
def start_server(tally, build):
    def start_server(*arguments, program=None):
        server = tally.spawn(program or build("server.c"), *arguments, stdin=subprocess.PIPE)
        server.stdout.readline()
        return server
    return start_server


@pytest.mark.parametrize("mode", [
    "named_thread", "fork_in_thread", "exec_in_thread", "main_exits_first", "by_vfork",
    "by_posix_spawn"])
def test_threads_and_descendants_are_followed(record, build, mode):
    work = record(build("family.c"), mode).through("work", "spin")
    assert work.total() == about(100)
    assert not work.truncated()


def test_threads_and_processes_have_their_names(tally, record, build):
    record("sh", "-c", f"{build('family.c')} named_thread; {build('split.c')}")
    for by, name, time in ("thread", "named-worker", 100), ("process", "split", 200):
        rows = tally.json("--by", by)["rows"]
        assert sum(row["self"] for row in rows if name in row["name"]) == about(time), rows


def test_other_processes_are_not_recorded(record, build, start_server):
    start_server()
    assert "serve" not in record(build("split.c")).names()


def test_wait_records_a_daemon_to_its_end(record, build):
    work = record(build("family.c"), "by_daemon", options=["--wait"]).through("by_daemon", "work")
    assert work.total() == about(100)
    assert not work.truncated()


def test_descendants_left_running_are_mentioned_and_unharmed(tally, recorder, build):
    process = tally.start(*recorder, "--", "sh", "-c", f"exec 3<&0; {build('server.c')} <&3 &",
                          stdin=subprocess.PIPE)
    process.wait(60)
    result = tally.finish(process)
    assert "--wait" in result.stderr
    assert result.stdout.endswith("done\n")


@pytest.mark.parametrize("mode, status", [
    ("end_by_exit", 42), ("end_by_abort", 134), ("end_by_sigterm", 143), ("end_by_sigkill", 137)])
def test_status_is_passed_on(tally, record, build, mode, status):
    assert record(build("family.c"), mode, status=status).through(mode).total() == about(100)
    assert_finished(tally)


def test_crash_is_mentioned(tally, recorder, build):
    assert "signal 6 (Abort" in tally(*recorder, "--", build("family.c"), "end_by_abort",
                                      status=134).stderr
    assert "signal" not in tally(*recorder, "--", "sh", "-c", "exit 134", status=134).stderr


def test_closed_standard_descriptors(tally, recorder):
    closed = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"]
    tally(*recorder, "--", "sh", "-c", "! test -e /proc/self/fd/2", under=closed)
    assert b"next: " not in tally.profile.read_bytes()
    assert_finished(tally)


def test_input_and_output_pass_through(tally, recorder):
    result = tally(*recorder, "--", "sh", "-c", "cat; echo complaint >&2", input="a\0b\n")
    assert result.stdout == "a\0b\n"
    assert "complaint\n" in result.stderr


@pytest.mark.parametrize("command", [
    "env", "ls /proc/self/fd", "cat /proc/self/limits",
    "grep -E ^(Sig[BI]|Cpus_allowed|Umask|NoNewPrivs) /proc/self/status", "nice"])
def test_program_inherits_nothing_from_the_recorder(tally, recorder, command):
    limited = ["prlimit", "--nofile=512:", "--memlock=65536:"]
    alone = tally.finish(tally.spawn(*limited, *command.split()))
    assert tally(*recorder, "--", *command.split(), under=limited).stdout == alone.stdout


def test_threads_in_the_loader_and_the_unwinder(tally, recorder, build):
    assert tally(*recorder, "--", build("contention.cc")).stdout == "done\n"
    stacks = tally.folded()
    for name in "throw_and_catch", "take_backtrace", "load_and_unload":
        assert stacks.where(lambda stack: any(name in frame for frame in stack)), stacks


def test_killed_recorder_keeps_all_but_the_last_second(tally, launch):
    process, pid = launch()
    let_run(pid, 1800)
    spent = cpu_time(pid)
    process.kill()
    assert tally.finish(process, -signal.SIGKILL).stdout == "done\n"
    assert tally.folded().through("main", "serve", "spin").total() > 0.9 * spent - 1000 * MS
    assert tally("report").stderr.startswith("tally: warning:")


@pytest.mark.parametrize("send, number", [
    (os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGHUP),
], ids=["ctrl_c", "sigterm", "hangup"])
def test_signal_ends_the_run_cleanly(tally, launch, send, number):
    process, pid = launch()
    let_run(pid, 150)
    send(process.pid, number)
    process.wait(60)
    tally.finish(process, 128 + number)
    assert tally.folded().through("main", "serve").total() > 100 * MS
    assert_finished(tally)


def test_duration_ends_the_recording_but_not_the_command(tally, recorder, build):
    script = f"{build('named.c')} 700; echo done; exit 3"
    result = tally(*recorder, "--duration", "300ms", "--", "sh", "-c", script, status=3)
    assert result.stdout == "done\n"
    assert 0 < tally.folded().through("work").total() < 500 * MS


def test_attach_for_a_duration(tally, recorder, start_server):
    server = start_server("threaded")
    tally(*recorder, "-p", server.pid, "--duration", "300ms")
    stacks = tally.folded()
    assert stacks.through("main", "serve", "spin") and stacks.through("early_thread", "spin")
    assert not stacks.through("spin").truncated()
    assert tally.finish(server).stdout == "done\n"


def test_attach_follows_new_threads_until_the_process_ends(tally, recorder, start_server):
    server = start_server()
    process = tally.start(*recorder, "-p", server.pid)
    wait_for_samples(tally)
    print("t", file=server.stdin, flush=True)
    assert server.stdout.readline() == "thread done\n"
    tally.finish(server)
    tally.finish(process)
    assert tally.folded().through("late_thread", "spin").total() == about(100)


def test_attach_after_the_main_thread_has_ended(tally, recorder, build):
    program = tally.spawn(build("family.c"), "main_exits_for_long")
    wait_until(lambda: ") Z" in Path(f"/proc/{program.pid}/stat").read_text(), "main to end")
    tally(*recorder, "-p", program.pid, "--duration", "300ms")
    assert tally.folded().share("long_worker", "spin") > 0.9


def test_ctrl_c_detaches(tally, recorder, start_server):
    server = start_server()
    process = tally.start(*recorder, "-p", server.pid)
    wait_for_samples(tally)
    process.send_signal(signal.SIGINT)
    tally.finish(process)
    assert_finished(tally)
    assert tally.finish(server).stdout == "done\n"


def test_attach_after_the_program_was_replaced(tally, recorder, build, start_server, tmp_path):
    program = shutil.copy(build("server.c"), tmp_path)
    server = start_server(program=program)
    os.unlink(program)
    shutil.copy(build("split.c"), program)
    tally(*recorder, "-p", server.pid, "--duration", "200ms")
    assert tally.folded().share("main", "serve", "spin") > 0.9


@pytest.mark.parametrize("options, rate", [([], 999), (["-F", "250"], 250), (["-F", "4000"], 4000)])
def test_frequency(tally, capture, build, options, rate):
    tally("record", "--capture", capture, *options, "--", build("split.c"))
    time, samples = tally.json(), tally.json("-m", "samples")
    assert (time["metric"], time["unit"]) == ("cpu", "ns")
    assert time["total"] == about(200)
    assert time["total"] / samples["total"] == pytest.approx(1e9 / rate, rel=0.02)


def test_sleep_costs_no_samples(tally, record):
    record("sleep", "0.3")
    assert tally.json()["total"] < 100 * MS


def test_samples_dropped_by_a_stalled_recorder_are_counted(tally, launch):
    process, pid = launch("-F", "10000")
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(pid, [min(cpus)])
    process.send_signal(signal.SIGSTOP)
    let_run(pid, 1000)
    # A CPU's ring tells of its losses only with its next record, and this one gets no more.
    os.sched_setaffinity(pid, [max(cpus)])
    process.send_signal(signal.SIGCONT)
    let_run(pid, 100)
    spent = cpu_time(pid)
    tally.finish(process)
    report = tally.json("-m", "samples")
    assert (report["total"] + report["lost"]) * MS / 10 == about(spent / MS)


def test_status_line_only_on_a_terminal(tally, launch):
    terminal, device = pty.openpty()
    os.set_blocking(terminal, False)
    with open(terminal, "rb", buffering=0) as screen, open(device, "wb") as stderr:
        process, _ = launch(stderr=stderr, env={"TERM": "xterm"})
        shown = bytearray()

        def updated_twice():
            shown.extend(screen.read() or b"")
            return len(set(re.findall(rb"\r[^\r\n]*?([\d,]+) samples", shown))) >= 2

        wait_until(updated_twice, "a status line that changes")
        tally.finish(process)

    process, pid = launch(text=False)
    let_run(pid, 600)
    assert not re.search(rb"[\r\x1b]", tally.finish(process).stderr)


def test_previous_profile_is_kept(tally, record, build, tmp_path):
    record(build("named.c"), 20)
    previous = tally.profile.read_bytes()
    assert record(build("split.c")).through("sixty")
    assert (tmp_path / "profile.tally.old").read_bytes() == previous


def test_output_option(tally, recorder, build):
    result = tally(*recorder, "-o", "my run.tally", "--", build("named.c"))
    assert "tally report" in result.stderr and "my run.tally" in result.stderr
    assert not tally.profile.exists()
    assert tally.folded("my run.tally").through("work")
