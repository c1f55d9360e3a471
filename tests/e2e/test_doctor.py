"""tally doctor: each answer is held against what the real command then does."""
import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import NOBODY, PARANOID, PRIVILEGED, ROOT, needs_root, run, wait_until
from processors import require_x86_64

WORK_MS = 100
# The command, and the metric under which a function must appear in its profile.
COMMANDS = {
    "record": ("record", "cpu", "trial_work"),
    "bpf": ("record --capture bpf", "cpu", "trial_work"),
    "perf": ("record --capture perf", "cpu", "trial_work"),
    "timer": ("record --capture timer", "cpu", "trial_work"),
    "wall": ("record --wall", "wait", "trial_wait"),
    "wait-causes": ("record --wall", "caused-wait", "trial_work"),
    "attach": ("record -p", "cpu", "trial_work"),
    "kernel-frames": ("record", "cpu", r".*_\[k\]"),
    "kernel-names": ("record", "cpu", r"\w+_\[k\]"),
    "counters": ("record -e cycles", "cycles", "trial_work"),
    "tracepoints": ("record -e sched:sched_switch", "sched:sched_switch", "trial_wait"),
    "heap": ("heap", "alloc-bytes", "trial_leak"),
    "leaks": ("heap --leaks", "leaked-bytes", "trial_leak"),
    "heap-attach": ("heap -p", "alloc-bytes", "trial_leak"),
    "count": ("count", "instructions", "trial_leak"),
}
RECORDING = [*COMMANDS, "span-probes", "machine"]
PRIVILEGES = ["bpf", "wait-causes", "span-probes", "machine", "kernel-frames", "kernel-names"]
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def ask(runner, *names, under=(), **options):
    result = runner("doctor", "--format", "json", *names, under=under, status=None, **options)
    require_x86_64("on AArch64" in result.stdout)
    answers = {row["name"]: row for row in json.loads(result.stdout)["rows"]}
    fails = bool(names) and not all(answer["works"] for answer in answers.values())
    assert (result.returncode, result.stderr) == (fails, "")
    return answers


def working(answers):
    return {name for name, answer in answers.items() if answer["works"]}


class Examination:
    """Asks the doctor and then the real commands, with both run `under` the same command."""

    def __init__(self, runner, program, cgroup):
        self.runner, self.program, self.cgroup = runner, program, cgroup

    def __call__(self, under, names):
        self.under = under
        self.results = {}
        names = [name for name in names if name != "machine" or self.cgroup]
        answers = ask(self.runner, *names, under=under)
        assert working(answers) == set(filter(self.really_works, names)), answers
        for name, answer in answers.items():
            assert answer["works"] or answer["fix"] or answer["is_impossible"], answer
            if answer["works"] and name == "record":
                info = json.loads(self.read("info", "--format", "json", "record.tally").stdout)
                assert answer["detail"].split()[2] in re.findall(r"\w+", json.dumps(info["runs"]))
        return answers

    def read(self, *arguments):
        return self.runner(*arguments, status=None)

    def record(self, words):
        """The name of the profile, or None if the command fails."""
        if words not in self.results:
            file = re.sub(r"\W+", "_", words) + ".tally"
            command, *options = words.split()
            start = self.attach if options[-1:] == ["-p"] else self.launch
            status = start([command, "-o", file, *options], self.runner.directory / file)
            self.results[words] = None if status else file
        return self.results[words]

    def launch(self, words, file):
        return self.runner(*words, "--", self.program, WORK_MS, under=self.under,
                           status=None).returncode

    def attach(self, words, file):
        """One shell starts both, so that they share its filters, as in a container."""
        script = (f'exec 3<&0; "$0" {WORK_MS} <&3 & '
                  'while test -e /proc/$!/fd/1; do sleep 0.01; done; "$@" $!; exit $?')
        shell = self.runner.start(*words, under=[*self.under, "sh", "-c", script, self.program],
                                  stdin=subprocess.PIPE)
        wait_until(lambda: file.exists() or shell.poll() is not None, "the recorder")
        return self.runner.finish(shell, None).returncode

    def really_works(self, name):
        if name == "machine":
            return bool(self.record(f"record --cgroup {self.cgroup.path}"))
        if name == "span-probes":
            file = self.record("record --span trial_leak")
            return bool(file) and "trial_leak" in self.read("report", "--spans", file).stdout
        words, metric, function = COMMANDS[name]
        file = self.record(words)
        if not file:
            return False
        folded = self.read("export", "--format", "folded", "-m", metric, file).stdout
        return any(re.fullmatch(function, frame) for frame in re.split("[; ]", folded))


@pytest.fixture
def examine(build, request):
    program = build(ROOT / "src/cli/doctor/trial_program.c", "-O0", "-pthread")
    cgroup = request.getfixturevalue("cgroup") if PRIVILEGED else None
    return lambda runner, names, *under: Examination(runner, program, cgroup)(under, names)


@pytest.fixture
def switching_tally(user_tally):
    """Starts as root, for a command before tally that gives up some of that."""
    user_tally.user = None
    user_tally.directory.chmod(0o777)
    return user_tally


def with_capabilities(*names):
    added = ",".join(f"+{name}" for name in names)
    return [*AS_NOBODY, f"--inh-caps={added}", f"--ambient-caps={added}"]


def with_setting(runner, name, value):
    """A command under which a sysctl seems to have another value. The kernel's stays."""
    fake = runner.directory / name
    fake.write_text(f"{value}\n")
    return ["unshare", "--mount", "sh", "-ec", 'mount --bind "$0" "$1"; shift; exec "$@"', fake,
            f"/proc/sys/kernel/{name}"]


def test_ordinary_user(user_tally, examine):
    answers = examine(user_tally, RECORDING)
    assert working(answers) >= {"record", "timer", "wall", "heap", "count"}
    assert answers["bpf"]["fix"] == "sudo tally record --capture bpf -- PROGRAM"
    refusal = user_tally.error("record", "--capture", "bpf", "--", "true", status=125)
    assert refusal == f"tally: {answers['bpf']['detail']}; tally doctor shows what works here"


@needs_root
@pytest.mark.slow
def test_root_has_all_that_the_machine_has(tally, examine, tracefs):
    answers = examine(tally, RECORDING, *tracefs)
    assert working(answers) | {"counters"} == set(RECORDING)
    assert answers["counters"]["works"] != answers["counters"]["is_impossible"]


@needs_root
@pytest.mark.slow
@pytest.mark.parametrize("capabilities, expected", [
    (["bpf"], set()),
    (["perfmon"], {"machine", "kernel-frames"}),
    (["perfmon", "syslog"], {"machine", "kernel-frames", "kernel-names"}),
    (["perfmon", "bpf"], {"machine", "kernel-frames", "bpf", "wait-causes"}),
], ids=lambda value: "+".join(value) if isinstance(value, list) else "")
def test_single_capabilities(switching_tally, examine, capabilities, expected):
    answers = examine(switching_tally, PRIVILEGES, *with_capabilities(*capabilities))
    # Other levels allow more or less, and kernels differ in what they ask for probes.
    assert PARANOID != 2 or working(answers) - {"span-probes"} == expected


@pytest.mark.slow
@pytest.mark.parametrize("calls, names, lost", [
    ("perf_event_open", "record perf wall attach", "perf"),
    ("perf_event_open ptrace", "record attach heap-attach", "attach heap-attach"),
    ("memfd_create", "timer heap count", "timer heap count"),
    ("kill:perf_event_open", "record perf timer", "record perf"),
])
def test_seccomp_filters(user_tally, examine, build, calls, names, lost):
    under = [word for call in calls.split() for word in (build("refuse.c"), call)]
    answers = examine(user_tally, names.split(), *under)
    for name in lost.split():
        assert answers[name]["fix"].startswith("docker run") and answers[name]["fix_is_for_host"]
    assert "record" in lost or answers.get("record", {"works": True})["works"]


@needs_root
def test_each_fix_is_enough_where_perf_events_are_off(switching_tally, build):
    under = [*with_setting(switching_tally, "perf_event_paranoid", 3), *AS_NOBODY,
             build("refuse.c"), "deny:perf_event_open"]
    answers = ask(switching_tally, "record", "perf", "kernel-frames", "bpf", "machine", under=under)
    assert answers["record"]["detail"] == "with the timer capture"
    assert answers["perf"]["fix"] == "sudo sysctl kernel.perf_event_paranoid=2"
    assert answers["kernel-frames"]["fix"] == "sudo sysctl kernel.perf_event_paranoid=1"
    assert all("--cap-add BPF" in answers[name]["fix"] for name in ("bpf", "machine"))


@needs_root
@pytest.mark.slow
def test_a_container_gets_the_capabilities_that_unlock_it(tally):
    def container(*capabilities):
        return ["setpriv", "--bounding-set=" + ",+".join(["-all", *capabilities])]

    for name in "bpf", "machine":
        fix = ask(tally, name, under=container())[name]["fix"]
        added = [word.lower() for word in re.findall(r"--cap-add (\w+)", fix)]
        assert added and (PARANOID > 2 or working(ask(tally, name, under=container(*added))))


@needs_root
def test_debug_file_of_the_c_library(tally):
    hidden = ["unshare", "--mount", "sh", "-ec",
              '! test -d "$0" || mount -t tmpfs none "$0"; exec "$@"', "/usr/lib/debug"]
    for under in [], hidden:
        answer = ask(tally, "debug-info", under=under)["debug-info"]
        tally("heap", "--", "getent", "passwd", "root", under=under)
        stacks = tally("export", "--format", "folded", under=under).stdout
        assert answer["works"] == ("__libc_start_call_main" in stacks)
    assert answer["fix"] == "apt install libc6-dbg"


@pytest.mark.slow
def test_cache(user_tally):
    def check(home):
        environment = {"XDG_CACHE_HOME": str(home)}
        answer = ask(user_tally, "cache", env=environment)["cache"]
        assert not list(home.glob("tally/*"))
        user_tally("heap", "--", "getent", "passwd", "root", env=environment)
        assert answer["works"] == bool(list(home.glob("tally/*")))
        return answer

    assert check(user_tally.directory / "new")["detail"] == f"{user_tally.directory}/new/tally"
    assert "No such file" in check(user_tally.directory / "no/home")["detail"]
    user_tally.finish(user_tally.spawn("mkdir", "-p", "-m", "777", "open/tally"))
    answer = check(user_tally.directory / "open")
    variable, value = answer["fix"].removeprefix("export ").split("=")
    assert "others may write" in answer["detail"]
    assert working(ask(user_tally, "cache", env={variable: value}))


def test_leaves_nothing_and_asks_no_server(user_tally):
    user_tally.finish(user_tally.spawn("mkdir", "tmp"))
    assert ask(user_tally, "debuginfod")["debuginfod"]["fix"].startswith("export DEBUGINFOD_URLS=")
    with socket.create_server(("127.0.0.1", 0)) as server:
        environment = {"TMPDIR": f"{user_tally.directory}/tmp",
                       "XDG_CACHE_HOME": f"{user_tally.directory}/cache",
                       "DEBUGINFOD_URLS": f"http://me:secret@127.0.0.1:{server.getsockname()[1]}"}
        text = user_tally("doctor", "timer", "heap", "debuginfod", "cache", env=environment).stdout
        server.setblocking(False)
        pytest.raises(BlockingIOError, server.accept)
    assert "4 of 4 checks pass" in text and "127.0.0.1" in text and "secret" not in text
    assert [path.name for path in user_tally.directory.rglob("*")] == ["tmp"]


def test_interruption_leaves_nothing(tally):
    doctor = tally.start("doctor", env={"TMPDIR": str(tally.directory)})
    wait_until(lambda: list(tally.directory.glob("*/tally-agent*")), "a trial with the agent")
    doctor.send_signal(signal.SIGINT)
    assert tally.finish(doctor, -signal.SIGINT).stdout == ""
    assert os.listdir(tally.directory) == []

    def is_left(path):
        try:
            return os.getsid(int(path.name)) == doctor.pid and b") Z" not in (
                path / "stat").read_bytes()
        except OSError:
            return False
    wait_until(lambda: not any(map(is_left, Path("/proc").glob("[0-9]*"))), "its children to end")


@needs_root
def test_file_capabilities(user_tally, disk_directory):
    run("cp", user_tally.binary, disk_directory)
    user_tally.binary = disk_directory / "tally"
    os.setxattr(user_tally.binary, "security.capability",
                b"\1\0\0\2" + bytes(8) + (0b11 << 6).to_bytes(8, "little"))  # PERFMON and BPF
    answers = ask(user_tally, "bpf", "heap", "cache")
    assert PARANOID > 2 or working(answers) == {"bpf", "heap"}
    assert answers["cache"]["is_impossible"]


def test_unknown_check(tally):
    assert "there is no check colour" in tally.error("doctor", "colour")
