"""A program that confines itself runs as it does alone, and stays recorded with its children."""
import os
import re
import shutil
import signal
import socket
import subprocess

import pytest

from harness import about, needs_root, run, wait_until

HEAP, COUNT, TIMER = ("heap",), ("count",), ("record", "--capture", "timer")


@pytest.fixture(params=[HEAP, COUNT, TIMER], ids=["heap", "count", "timer"])
def engine(request):
    return request.param


@pytest.fixture
def confined(build):
    return build("confined.c", "-pthread", "-Wl,-z,now")


def assert_works(tally, engine, times):
    """Each work() is in the profile, under its name and in full."""
    if engine == COUNT:
        assert tally.rows()["work"]["calls"] == times
    elif engine == HEAP:
        assert tally.rows("-m", "alloc-bytes")["work"]["self"] == times * 1_000_000
    else:
        assert tally.folded().through("work", "spin").total() == about(100 * times)


def gap_kinds(tally):
    return {gap["kind"] for gap in tally.json()["gaps"]}


def run_as_alone(tally, engine, *command, options=()):
    alone = tally.finish(tally.spawn(*command))
    recorded = tally(*engine, *options, "--", *command)
    assert recorded.stdout == alone.stdout
    assert [line for line in recorded.stderr.splitlines() if not line.startswith("tally: ")] == \
        alone.stderr.splitlines()


def assert_whole(tally, engine, times):
    assert_works(tally, engine, times)
    assert tally.json()["gaps"] == []


EVERYWHERE = "here in_thread in_fork here spawned replaced"


@pytest.mark.parametrize("way", ["killing_filter", "namespaces no_environment"])
@pytest.mark.parametrize("engine", [HEAP, TIMER], ids=["heap", "timer"])
def test_static_program_that_confines_itself(user_tally, build, engine, way):
    program = build("confined.c", "-pthread", "-static")
    run_as_alone(user_tally, engine, program, *way.split(), *EVERYWHERE.split())
    assert_whole(user_tally, engine, 5)


@pytest.mark.slow(unless=r"user_tally")
@pytest.mark.parametrize("steps, works", [
    *((f"{way} {EVERYWHERE}", 5) for way in [
        "killing_filter", "trapping_filter failing_filter", "landlock close_all",
        "namespaces killing_filter no_environment"]),
    ("pid_namespace in_fork here in_thread spawned in_fork here replaced", 5),
    ("in_raw_clone here in_fork replaced", 2),
    ("undumpable here in_fork here", 2),
    ("no_descriptor here in_thread in_fork here", 3),
    ("no_environment by_shell", 2),
    ("bad_pointers here", 1)])
def test_confined_program_is_recorded_whole(any_tally, engine, confined, steps, works):
    run_as_alone(any_tally, engine, confined, *steps.split())
    assert_whole(any_tally, engine, works)


@needs_root
@pytest.mark.parametrize("steps, works", [
    ("empty_root other_user killing_filter here in_thread in_fork here", 3),
    ("other_user killing_filter in_fork spawned", 1),
    ("lock_all here in_thread check_size", 2)])
def test_program_that_gives_up_root(tally, engine, confined, steps, works):
    run_as_alone(tally, engine, confined, *steps.split())
    assert_whole(tally, engine, works)


def test_locking_fits_an_ordinary_users_limit(user_tally, engine, build):
    program = build("lock_all.c")
    run_as_alone(user_tally, engine, "prlimit", f"--memlock={8 << 20}", program)


@needs_root
def test_times_in_a_time_namespace(tally, engine, confined):
    tally(*engine, "--", confined, "time_namespace", "in_fork", "here", "here", "replaced")
    assert_whole(tally, engine, 3)
    if engine == TIMER:
        lane = tally.folded("--until", "1h").through("work", "spin").total()
        assert lane == about(300)


@pytest.mark.parametrize("engine", [HEAP, TIMER], ids=["heap", "timer"])
def test_new_program_with_one_descriptor_to_spare(any_tally, engine, confined):
    run_as_alone(any_tally, engine, confined, "one_descriptor", "replaced")
    assert_whole(any_tally, engine, 1)


def test_orphan_joins_after_its_parent_has_gone(any_tally, engine, confined):
    any_tally(*engine, "--wait", "--", confined, "killing_filter", "as_orphan", "here")
    assert_whole(any_tally, engine, 1)


def test_sandboxes_with_the_same_pids_stay_apart(any_tally, engine, confined):
    any_tally(*engine, "--", "sh", "-c",
              f"for i in 1 2 3 4; do {confined} in_raw_clone in_fork here & done; wait")
    assert_whole(any_tally, engine, 4)
    costs = [row["self"] for row in any_tally.json("--by", "process")["rows"]]
    assert sum(cost > max(costs) / 10 for cost in costs) == 4


def test_allow_list_of_what_the_c_library_needs(any_tally, engine, confined):
    run_as_alone(any_tally, engine, confined, "allow_list", "large_blocks", "here")
    assert_whole(any_tally, engine, 1)


@pytest.mark.parametrize("steps", [
    "allow_list in_thread in_fork here", "unseen_filter in_fork here replaced",
    "unseen_allow_list in_thread in_fork here"])
def test_what_a_filter_may_keep_out_is_recorded_or_a_gap(any_tally, engine, confined, steps):
    run_as_alone(any_tally, engine, confined, *steps.split())
    if engine == HEAP or not gap_kinds(any_tally):
        assert_whole(any_tally, engine, 2)


@pytest.mark.parametrize("steps", ["bare_list here", "strict_mode"])
def test_recording_stops_where_its_least_needs_are_forbidden(any_tally, engine, confined, steps):
    run_as_alone(any_tally, engine, confined, "here", *steps.split())
    if engine != COUNT:  # which needs no call to go on with code that it has
        assert "partly_recorded" in gap_kinds(any_tally)
        assert_works(any_tally, engine, 1)


def test_bubblewrap(any_tally, engine, confined):
    links = [word for name in ("bin", "lib", "lib64")
             for word in ("--symlink", f"usr/{name}", name)]
    run_as_alone(any_tally, engine, "bwrap", "--unshare-all", "--clearenv", "--ro-bind", "/usr",
                 "/usr", *links, "--proc", "/proc", "--ro-bind", confined, "/confined",
                 "/bin/sh", "-c", "/confined here in_thread && /confined in_fork replaced")
    assert_whole(any_tally, engine, 3)


@needs_root
def test_program_in_a_root_without_our_file_runs_and_is_a_gap(tally, engine, confined, tmp_path):
    for name in "bin", "lib", "lib64":
        (tmp_path / name).symlink_to(f"usr/{name}")
    (tmp_path / "usr").mkdir()
    shutil.copy(confined, tmp_path)
    run_as_alone(tally, engine, "unshare", "--mount", "sh", "-c",
                 "mount --bind /usr usr && exec chroot . /confined here")
    if engine != COUNT or gap_kinds(tally):  # the translator needs no path
        assert "unrecorded_process" in gap_kinds(tally)
    else:
        assert_works(tally, engine, 1)


@pytest.mark.slow(unless=r"user_tally-heap")
def test_stopped_recorder_holds_the_program_up_once(any_tally, engine, confined):
    recorder = any_tally.start(*engine, "--", confined, "await_line", *["in_thread", "spawned"] * 6,
                               "await_line", stdin=subprocess.PIPE)
    assert recorder.stdout.readline() == "ready\n"
    recorder.send_signal(signal.SIGSTOP)
    recorder.stdin.write("\n")
    recorder.stdin.flush()
    # It must get to its end while the recorder stands still.
    assert [recorder.stdout.readline() for _ in range(7)][-1] == "ready\n"
    recorder.send_signal(signal.SIGCONT)
    any_tally.finish(recorder, input="\n")
    assert "recorder was stopped" in " ".join(gap["text"] for gap in any_tally.json()["gaps"])


def calls_after_marker(trace):
    """The system calls of the thread that made the marker and of its offspring, from there on."""
    followed, calls = set(), set()
    lines = [re.match(r"(\d+) +(?:<\.\.\. )?(\w+).*?(?:= (\d+))?$", line)
             for line in trace.read_text().splitlines()]
    lines = [line.groups() for line in lines if line]
    start = next(i for i, (_, name, _) in enumerate(lines) if name == "getpgrp")
    followed.add(lines[start][0])
    for pid, name, result in lines[start:]:
        if pid in followed and name.startswith("clone") and result:
            followed.add(result)
    for pid, name, _ in lines[start:]:
        if pid in followed:
            calls.add(name)
    return calls


MEMORY_AND_THREADS = {"futex", "getpid", "gettid", "madvise", "mmap", "mprotect", "mremap",
                      "munmap", "rt_sigprocmask"}
# A filter that has not been seen kills at any of these, so think twice before adding one.
OWN_CALLS = {
    HEAP: MEMORY_AND_THREADS,
    TIMER: MEMORY_AND_THREADS | {"clock_gettime", "rt_sigaction", "rt_sigreturn", "sigaltstack",
                                 "timer_create", "timer_delete", "timer_settime"},
    COUNT: MEMORY_AND_THREADS | {"arch_prctl", "clone", "prctl", "rt_sigaction", "sigaltstack"},
}


def test_system_calls_after_joining(tally, engine, confined):
    command = [confined, "marker", "large_blocks", "here", "in_thread", "in_thread", "in_fork",
               "here", "in_thread"]
    tally.finish(tally.spawn("strace", "-f", "-o", "alone", *command))
    tally(*engine, "--", *command, under=["strace", "-f", "-o", "recorded"])
    alone, recorded = (calls_after_marker(tally.directory / name) for name in ("alone", "recorded"))
    assert "mremap" in recorded - alone
    assert recorded - alone <= OWN_CALLS[engine]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@needs_root
def test_sshd_takes_logins(tally, engine, confined, tmp_path):
    for key in "host", "user":
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key)
    port = free_port()
    server = os.path.realpath(shutil.which("sshd"))
    helpers = {"SshdSessionPath": "sshd-session", "SshdAuthPath": "sshd-auth"}
    helpers = {option: f"{os.path.dirname(server)}/../lib/openssh/{name}"
               for option, name in helpers.items()}
    (tmp_path / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile {tmp_path}/pid\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nStrictModes no\nUsePAM no\nPermitUserRC no\n" +
        "".join(f"{option} {path}\n" for option, path in helpers.items() if os.path.exists(path)))
    # The users and the folder that the package would have set up, in a namespace of our own.
    (tmp_path / "passwd").write_text(
        f"root:*:0:0::{tmp_path}:/bin/sh\nsshd:*:65533:65533::/run/sshd:/bin/false\n")
    setup = 'mount --bind passwd /etc/passwd && mount -t tmpfs none /run && mkdir -m 755 /run/sshd'
    recorder = tally.start(*engine, "--wait", "--", server, "-D", "-e", "-f", tmp_path / "config",
                           under=["unshare", "--mount", "sh", "-c", f'{setup} && exec "$@"', "sh"])
    wait_until(lambda: recorder.poll() is not None or is_listening(port), "sshd")
    for _ in range(3):
        assert run("ssh", "-F", "none", "-i", tmp_path / "user", "-p", port, "-o", "BatchMode=yes",
                   "-o", "StrictHostKeyChecking=no", "-o", f"UserKnownHostsFile={tmp_path}/known",
                   "root@127.0.0.1", confined, "here", stdin=subprocess.DEVNULL) == "done\n"
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGTERM)
    tally.finish(recorder)
    assert_works(tally, engine, 3)
    # Before a login, sshd's filter forbids the return from any signal's handler.
    assert gap_kinds(tally) <= ({"unsampled", "partly_recorded"} if engine == TIMER else set())
