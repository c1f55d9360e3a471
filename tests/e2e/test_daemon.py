"""tally daemon and tally ctl, always filtered to the test's own programs."""
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import MIB, MS, NOBODY, about, cpu_time, let_run, needs_root, run, wait_until
from stand_ins import Pyroscope, gap_kinds

pytestmark = needs_root


class Daemon:
    def __init__(self, tally, own_program):
        self.tally = tally
        self.folder = tally.directory / "data"
        self.split = own_program("split.c")
        self.server = own_program("server.c")
        self.options = ["-o", self.folder, "--image", self.split, "--image", self.server]
        self.process = None

    def start(self, *options, rate=("-F", "2999")):
        """Returns what the daemon says until it is ready."""
        self.process = self.tally.start("daemon", *self.options, *rate, *options)
        said = ""
        while f"process {self.process.pid}, in" not in said:
            line = self.process.stderr.readline()
            assert line, said
            said += line
        return said

    def ctl(self, *words):
        return self.tally("ctl", self.folder, *words).stdout

    def status(self):
        return json.loads(self.ctl("status", "--format", "json"))

    def work(self):
        """200 ms in spin()."""
        run(self.split)

    def keep_busy(self):
        return self.tally.spawn(self.server, stdin=subprocess.PIPE)

    def spin_time(self, *options):
        return self.tally.folded(*options, self.folder).through("spin").total()

    def files(self):
        return sorted(self.folder.glob("*.tally"))

    def log(self):
        return (self.folder / "daemon.log").read_text()


@pytest.fixture
def daemon(tally, own_program):
    return Daemon(tally, own_program)


def test_flush_makes_all_so_far_readable(daemon, tally):
    daemon.start()
    for total in 200, 400:
        daemon.work()
        daemon.ctl("flush")
        assert daemon.spin_time() == about(total)
    assert tally.folded(daemon.folder).through("main", "sixty", "spin").total() == about(240)
    assert not tally("report", daemon.folder).stderr


def test_status_tells_what_is_open(daemon):
    daemon.start(rate=())
    let_run(daemon.keep_busy().pid, 1000)
    daemon.ctl("flush")
    status = daemon.status()
    assert (status["state"], status["pid"], status["lost"]) == ("recording", daemon.process.pid, 0)
    assert [event["name"] for event in status["events"]] == ["cpu-clock"]
    assert status["settings"]["frequency"] == "49"
    assert 30 < status["samples"] < 49 * status["running_seconds"] + 5
    assert status["samples_per_second"] == pytest.approx(
        status["samples"] / status["recording_seconds"], rel=1e-3)
    assert 0 < status["cpu_seconds"] * 1000 * MS < cpu_time(daemon.process.pid) + 20 * MS
    assert status["files"] == 1
    assert "recording cpu-clock (CPU time at 49 Hz)" in daemon.ctl("status")


def test_stop_and_start(daemon):
    daemon.start("--stopped")
    daemon.work()
    assert (daemon.status()["state"], daemon.files()) == ("stopped", [])
    daemon.ctl("start")
    daemon.work()
    daemon.ctl("stop")
    daemon.work()
    assert daemon.status()["events"] == []
    assert daemon.spin_time() == about(200)
    assert gap_kinds(daemon.tally, daemon.folder) == []
    daemon.ctl("start")
    assert gap_kinds(daemon.tally, daemon.folder) == ["downtime"]


def test_reset_and_save(daemon, tally):
    daemon.start()
    shutil.copy("/etc/passwd", daemon.folder / "notes")
    daemon.work()
    daemon.ctl("reset")
    daemon.work()
    daemon.ctl("save", "first run")
    daemon.work()
    assert "exists already" in tally.error("ctl", daemon.folder, "save", "first run")
    assert "name" in tally.error("ctl", daemon.folder, "save", "../out")
    daemon.ctl("flush")
    assert daemon.spin_time() == about(200)
    assert tally.folded(daemon.folder / "saved/first run").through("spin").total() == about(200)
    assert (daemon.folder / "notes").exists()


def test_other_settings_are_never_mixed_in(daemon, tally):
    daemon.start()
    daemon.work()
    daemon.ctl("set", "event=page-faults@1")
    daemon.work()
    daemon.ctl("flush")
    assert [(event["name"], event["period"]) for event in daemon.status()["events"]] == [
        ("page-faults", 1)]
    report = tally("report", daemon.folder)
    assert "page-faults" in report.stdout.splitlines()[0]
    assert "left out 1 earlier file with other events" in report.stderr
    assert daemon.spin_time("--until", report.stderr.split("'")[1]) == about(200)


@pytest.mark.parametrize("state", [(), ("--stopped",)], ids=["recording", "stopped"])
@pytest.mark.parametrize("change", [
    "event=no-such-event", "frequency=0", "image=/no/such", "cpu=4000", "colour=red",
    "vmlinux=/etc/passwd", "output=/tmp", "frequency"])
def test_failed_change_leaves_the_old_state(daemon, tally, state, change):
    daemon.start(*state)
    before, files = daemon.status(), daemon.files()
    tally.error("ctl", daemon.folder, "set", "tag=new", change)
    after = daemon.status()
    assert all(before[key] == after[key] for key in ("state", "events", "settings"))
    assert daemon.files() == files


def test_rotation_loses_and_repeats_nothing(daemon, tally):
    daemon.start("--rotate", "1s")
    server = daemon.keep_busy()
    wait_until(lambda: len(daemon.files()) >= 4, "rotations")
    server.send_signal(signal.SIGSTOP)
    daemon.ctl("shutdown")
    assert daemon.process.wait() == 0
    whole = tally.folded(daemon.folder).total()
    assert whole == about(cpu_time(server.pid) / MS)
    # Each file stands alone.
    assert sum(tally.folded(file).total() for file in daemon.files()) == whole
    assert tally.folded(daemon.files()[1]).user().share("main", "serve") > 0.9
    assert len(tally.json("--by", "process", daemon.folder)["rows"]) == 1


def test_rss_goes_on_across_files(daemon, tally, own_program):
    program = own_program("forking_server.c", "-w")
    daemon.start("--rotate", "1s", "--image", program)
    server = tally.spawn(program, "memory", stdin=subprocess.PIPE)
    pid = dict(server.stdout.readline().split() for _ in range(3))["growing"]

    def rss(*options):
        report = tally("report", "--format", "json", "--by", "process", "--sort", "rss-growth",
                       "--pid", pid, *options, daemon.folder)
        return [row["rss"] for row in json.loads(report.stdout)["rows"] if "rss" in row]

    wait_until(lambda: len(daemon.files()) >= 3 and rss(), "a reading in an earlier file")
    middle = time.time()
    print(file=server.stdin, flush=True)
    assert [server.stdout.readline() for _ in range(3)] == ["worked\n"] * 3
    daemon.ctl("shutdown")
    assert daemon.process.wait() == 0
    assert [span["growth"] for span in rss()] == [pytest.approx(64 * MIB, abs=2 * MIB)]
    assert [span["last"] < 32 * MIB for span in rss("--until", f"@{middle:.3f}")] == [True]


def test_since_and_until_cut_within_files(daemon, tally):
    daemon.start()
    daemon.work()
    middle = time.time()
    daemon.work()
    daemon.work()
    daemon.ctl("flush")
    assert daemon.spin_time("--until", f"@{middle:.3f}") == about(200)
    assert daemon.spin_time("--since", f"@{middle:.3f}") == about(400)
    assert daemon.spin_time("--since", "10m") == about(600)
    assert "no profile of that time" in tally.error("report", "--until", "2001-02-03",
                                                    daemon.folder)
    assert "yesterdayish" in tally.error("report", "--since", "yesterdayish", daemon.folder)


def test_retention_deletes_only_the_oldest_own_files(daemon):
    daemon.folder.mkdir()
    names = [f"2020010{day}T000000.000000Z.tally" for day in range(1, 5)] + ["mine.tally"]
    for name, hours in zip(names, (100, 3, 2, 1, 100)):
        (daemon.folder / name).write_bytes(bytes(400_000))
        os.utime(daemon.folder / name, (0, time.time() - hours * 3600))
    daemon.start("--max-age", "2d", "--max-size", "1M")
    wait_until(lambda: "for max-age" in daemon.log(), "pruning")
    assert [name for name in names if (daemon.folder / name).exists()] == names[2:]
    assert f"deleted {names[1]}, for max-size" in daemon.log()


def test_files_of_others_stay(daemon):
    dated = "20200101T000000.000000Z.tally"
    elsewhere = daemon.tally.directory / "elsewhere"
    daemon.folder.mkdir()
    elsewhere.mkdir()
    (daemon.folder / "queue").symlink_to(elsewhere)
    (daemon.folder / dated).symlink_to(elsewhere / dated)
    texts = {daemon.folder / name: f"mine: {name}" for name in (
        ".tally-notes.txt", ".tally-backup", "lock", "daemon.log.old", f"{dated}.old",
        "queue/dropped", "queue/20200102T000000.000000Z.tally", f"queue/{dated}")}
    texts |= {daemon.folder / ".tally-a1B2c3": "", daemon.folder / "daemon.log": "mine\n" * 300_000}
    for path, text in texts.items():
        path.write_text(text)
        os.utime(path, (0, 0))
    assert "keeping no log" in daemon.start()
    daemon.ctl("reset")
    daemon.ctl("shutdown")
    assert {path: path.read_text() for path in texts} == texts
    assert (daemon.folder / dated).is_symlink()


@pytest.mark.parametrize("old, stays", [("mine\n", True), ("2020-01-01 00:00:00.000 ended", False)])
def test_full_log_replaces_only_a_log(daemon, old, stays):
    daemon.folder.mkdir()
    (daemon.folder / "daemon.log").write_text("2020-01-02 00:00:00.000 ended\n" * 40_000)
    (daemon.folder / "daemon.log.old").write_text(old)
    daemon.start("--stopped")
    assert "2020" not in daemon.log()
    assert ((daemon.folder / "daemon.log.old").read_text() == old) == stays


@pytest.mark.parametrize("kind", ["file", "link", socket.SOCK_DGRAM, socket.SOCK_STREAM])
def test_only_a_stale_socket_is_replaced(daemon, tally, monkeypatch, kind):
    daemon.folder.mkdir()
    monkeypatch.chdir(daemon.folder)
    control = Path("control")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM if isinstance(kind, str) else kind) as own:
        if kind == "file":
            control.write_text("mine")
        elif kind == "link":
            control.symlink_to("nowhere")
        else:
            own.bind("control")
        before = control.lstat()
        assert "something else has that name" in tally.error("daemon", *daemon.options)
        assert control.lstat().st_ino == before.st_ino


def test_file_in_the_place_of_the_socket_stays(daemon):
    daemon.start("--stopped")
    (daemon.folder / "control").unlink()
    (daemon.folder / "control").write_text("mine")
    daemon.process.terminate()
    assert daemon.process.wait() == 0
    assert (daemon.folder / "control").read_text() == "mine"


def test_file_that_a_killed_daemon_had_not_named_yet_is_removed(daemon):
    daemon.folder.mkdir()
    (daemon.folder / ".tally-a1B2c3").touch()
    (daemon.folder / ".tally-a1B2c3").chmod(0o1600)
    daemon.start()
    assert not list(daemon.folder.glob(".tally-*"))


def test_files_stay_the_daemons_under_sudo(daemon, monkeypatch):
    for name in "SUDO_UID", "SUDO_GID":
        monkeypatch.setenv(name, str(NOBODY))
    daemon.start()
    assert [(file.stat().st_uid, file.stat().st_mode & 0o7777) for file in daemon.files()] == [
        (0, 0o600)]


def test_damaged_file_does_not_hide_the_others(daemon, tally):
    daemon.start()
    daemon.work()
    daemon.ctl("shutdown")
    (daemon.folder / "20200101T000000.000000Z.tally").write_bytes(bytes(range(256)))
    assert "20200101T000000" in tally("report", daemon.folder).stderr
    assert daemon.spin_time() == about(200)


@pytest.mark.slow
def test_sigkill_costs_at_most_a_second(daemon, tally):
    chance = random.Random(8)
    daemon.keep_busy()
    for attempt in range(5):
        said = daemon.start("--rotate", "2s")
        assert ("removed a stale socket" in said) == (attempt > 0)
        time.sleep(1.2 + chance.random() * 1.2)
        killed_at = time.time()
        daemon.process.kill()
        daemon.process.wait()
        assert tally.folded("--since", f"@{killed_at - 1:.3f}", daemon.folder).total() > 0
    for delay in range(0, 400, 40):
        process = tally.start("daemon", *daemon.options)
        time.sleep(delay / 1000)
        process.kill()
        process.wait()
    for file in daemon.files():
        tally("info", file)
    assert "no daemon is running on" in tally.error("ctl", daemon.folder, "status")


def test_killed_file_is_cut_and_the_open_one_is_not(daemon, tally):
    daemon.start("--rotate", "1s")
    wait_until(lambda: len(daemon.files()) >= 3, "rotations")
    since = f"@{time.time():.3f}"
    assert gap_kinds(tally, daemon.folder) == []
    assert gap_kinds(tally, "--since", since, daemon.folder) == []
    daemon.ctl("set", "rotate=1h")
    daemon.ctl("flush")
    daemon.process.kill()
    daemon.process.wait()
    assert gap_kinds(tally, daemon.folder) == ["file_cut"]
    daemon.start("--stopped")
    assert gap_kinds(tally, daemon.folder) == ["file_cut"]
    daemon.ctl("start")
    assert gap_kinds(tally, daemon.folder) == ["downtime", "file_cut"]


def test_second_daemon_is_refused(daemon, tally):
    daemon.start()
    for how in (), ("--background",):
        assert f"another daemon, process {daemon.process.pid}, is already running" in tally.error(
            "daemon", *daemon.options, *how)
    daemon.work()
    daemon.ctl("flush")
    assert daemon.spin_time() == about(200)


def test_background_returns_once_it_records(daemon, tally):
    tally("daemon", *daemon.options, "-F", "2999", "--background")
    try:
        daemon.work()
    finally:
        daemon.ctl("shutdown")
    assert daemon.spin_time() == about(200)
    assert not (daemon.folder / "control").exists()


def test_sigterm_ends_it_cleanly(daemon, tally):
    daemon.start()
    daemon.work()
    daemon.process.terminate()
    assert daemon.process.wait() == 0
    assert not tally("report", *daemon.files()).stderr
    assert daemon.spin_time() == about(200)


def test_config_file_and_sighup(daemon, tally):
    config = tally.directory / "tally.conf"
    config.write_bytes(b'\xef\xbb\xbf# ours\r\n\r\nfrequency = 99  # Hz\r\ntag = "a b"\r\n'
                       b"rotate=5m\r\n")
    daemon.start("-c", config, "--rotate", "1h", "--with-arguments", rate=())
    settings = daemon.status()["settings"]
    assert settings["with-arguments"] == "yes"
    assert [settings[key] for key in ("frequency", "tag", "rotate")] == ["99", "a b", "1h"]
    for text, reply in (("frequency = 199", "reread"), ("\nfrequency = fast", "tally.conf:2: ")):
        config.write_text(text)
        daemon.process.send_signal(signal.SIGHUP)
        assert reply in daemon.process.stderr.readline()
        assert daemon.status()["settings"]["frequency"] == "199"


@pytest.mark.parametrize("text, cause", [
    (b"tag = x\nfrequenzy = 9", "bad.conf:2: there is no setting frequenzy"),
    (b"frequency", "bad.conf:1: expected KEY = VALUE"),
    (b"\r\n\r\nmax-size = 1", "bad.conf:3: cannot use max-size 1"),
    (b"to = clickhouse+http://a:b@c", "bad.conf:1: cannot use the URL"),
    (b"label = a=b\n" * 21, "bad.conf:21: cannot use more than 20"),
    (b"with-arguments = 1", "expected yes or no"),
    (b"rotate = 1ms", "bad.conf:1: cannot use rotate"),
    ("tag = x".encode("utf-16"), "UTF-16"),
    (b"#" * 2_000_000, "limit of 1 MiB")], ids=range(9))
def test_bad_config_is_refused(daemon, tally, text, cause):
    (tally.directory / "bad.conf").write_bytes(text)
    assert cause in tally.error("daemon", *daemon.options, "-c", "bad.conf")
    assert not daemon.folder.exists()


def test_shipped_config_holds_the_defaults(daemon, tally):
    sample = (Path(__file__).parents[2] / "packaging" / "tally.conf").read_text().splitlines()
    defaults = [line[1:] for line in sample if line[1:2].isalpha() and not line.endswith("=")]
    assert len(defaults) > 5
    (tally.directory / "tally.conf").write_text("\n".join(defaults))
    daemon.start("--stopped", rate=())
    usual = daemon.status()["settings"]
    daemon.ctl("shutdown")
    daemon.start("--stopped", "-c", "tally.conf", rate=())
    assert daemon.status()["settings"] == usual


def test_full_disk_keeps_what_was_recorded(daemon, tally):
    daemon.folder.mkdir()
    holder = tally.spawn("unshare", "--mount", "sh", "-c",
                         "mount -t tmpfs -o size=2m none data && echo && read end",
                         stdin=subprocess.PIPE)
    holder.stdout.readline()
    daemon.options[1] = daemon.folder = Path(f"/proc/{holder.pid}/root{daemon.folder}")
    daemon.start()
    daemon.work()
    daemon.ctl("flush")
    with pytest.raises(OSError):
        (daemon.folder / "ballast").write_bytes(bytes(3 << 20))
    server = daemon.keep_busy()
    assert "No space left on device" in daemon.process.stderr.readline()
    server.kill()
    assert daemon.status()["state"] == "failing"
    assert "No space left on device" in tally.error("ctl", daemon.folder, "flush")
    assert tally.folded(daemon.folder).through("sixty").total() == about(120)
    (daemon.folder / "ballast").unlink()
    wait_until(lambda: daemon.status()["state"] == "recording", "the daemon to go on")
    daemon.work()
    daemon.ctl("flush")
    assert tally.folded(daemon.folder).through("sixty").total() == about(240)
    assert "downtime" in gap_kinds(tally, daemon.folder)


def test_other_users_can_neither_steer_nor_read(daemon, user_tally):
    daemon.options[1] = daemon.folder = user_tally.directory / "data"
    daemon.folder.mkdir(0o755)
    daemon.start()
    (daemon.folder / "control").chmod(0o777)
    for request in "status", "shutdown":
        assert "only root and the user" in user_tally.error("ctl", daemon.folder, request)
    user_tally.error("ctl", daemon.folder, "reset")
    assert "only root and the user" in user_tally.error("report", daemon.folder)
    assert daemon.status()["state"] == "recording"
    assert {file.stat().st_mode & 0o777 for file in daemon.folder.glob("*.*")} == {0o600}


def test_daemon_of_a_user_with_capabilities(user_tally, cgroup, build):
    capabilities = "+bpf,+perfmon,+sys_ptrace,+dac_read_search,+syslog"
    user = user_tally.user
    user_tally.user = None
    daemon = user_tally.start(
        "daemon", "data", "--cgroup", cgroup.path, "-F", "2999", under=[
            "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups",
            f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"])
    assert "recording cpu-clock" in daemon.stderr.readline()
    run(*cgroup.enter, build("split.c"))
    user_tally("ctl", "data", "flush")
    user_tally.user = user
    user_tally("ctl", "data", "shutdown")
    assert user_tally.folded("data").through("main", "sixty", "spin").total() == about(120)


def test_ordinary_user_is_told_what_a_daemon_needs(user_tally, cgroup):
    assert "root" in user_tally.error("daemon", "data", "--cgroup", cgroup.path)


@pytest.fixture
def pyroscope(daemon):
    with Pyroscope() as server:
        daemon.options += "--to", server.url
        yield server


def finish_file(daemon):
    daemon.ctl("start")
    daemon.work()
    daemon.ctl("stop")


def wait_for_queue(daemon, **wanted):
    wait_until(lambda: wanted.items() <= daemon.status()["push"].items(), wanted)


def test_finished_files_are_pushed_and_the_last_at_the_end(daemon, tally, pyroscope):
    daemon.start("--label", "version=1.4")
    daemon.work()
    daemon.ctl("flush")
    assert daemon.status()["push"] == {"pushed": 0, "waiting": 0, "refused": 0}
    daemon.ctl("set", "label=version=1.5")
    wait_for_queue(daemon, pushed=1)
    daemon.work()
    daemon.process.terminate()
    assert daemon.process.wait() == 0
    assert [pyroscope.stacks(version=version).total() for version in ("1.4", "1.5")] == [
        tally.folded(file).total() for file in daemon.files()]
    assert not list(daemon.folder.glob("queue/*"))


def test_files_wait_through_an_outage_a_save_and_a_kill(daemon, tally, pyroscope):
    pyroscope.outage = pyroscope.refusal(503, "down for hunter2")
    (tally.directory / "key").write_text("hunter2\n")
    daemon.options[-1] += "?credentials-file=key"
    daemon.start("--label", "version=1.4")
    finish_file(daemon)
    wait_until(lambda: len(pyroscope.requests) >= 2, "a retry")
    assert "0 pushed, 1 waiting, 0 refused; http" in daemon.ctl("status")
    daemon.ctl("save", "early")
    daemon.ctl("start")
    daemon.work()
    daemon.ctl("flush")
    daemon.process.kill()
    assert "hunter2" not in daemon.process.stderr.read() + daemon.log()
    assert daemon.log().count("cannot push") == 1
    daemon.process.wait()

    pyroscope.outage = None
    daemon.start("--stopped", "--label", "version=1.5")
    wait_for_queue(daemon, pushed=2, waiting=0)
    assert pyroscope.stacks(version="1.4").total() == tally.folded(
        daemon.folder, daemon.folder / "saved/early").total()


def test_refused_file_is_set_aside(daemon, tally, pyroscope):
    pyroscope.faults.append(pyroscope.refusal(422, "invalid_argument: not this one"))
    daemon.start()
    finish_file(daemon)
    finish_file(daemon)
    wait_for_queue(daemon, pushed=1, waiting=0, refused=1)
    assert f"cannot push {daemon.files()[0].name}" in daemon.log()
    tally("push", "--to", pyroscope.url, daemon.folder / "refused")
    assert pyroscope.stacks().total() == tally.folded(daemon.folder).total()


@pytest.mark.parametrize("fault", [
    Pyroscope.refusal(422, "failed to push: something new"), Pyroscope.refusal(400, "bad request"),
    Pyroscope.refusal(413, "a proxy's limit"), lambda request: request.reply(200, b"<html>")],
    ids=["422", "400", "413", "page"])
def test_only_an_invalid_argument_sets_a_file_aside(daemon, tally, pyroscope, fault):
    pyroscope.faults.append(fault)
    daemon.start()
    finish_file(daemon)
    wait_for_queue(daemon, pushed=1, waiting=0, refused=0)
    assert pyroscope.stacks().total() == tally.folded(daemon.folder).total()


def test_file_that_always_fails_holds_up_no_other(daemon, pyroscope):
    pyroscope.outage = lambda request: (
        request.reply(500) if "poison" in request.path else pyroscope.ingest(request))
    daemon.start("--label", "kind=poison")
    finish_file(daemon)
    daemon.ctl("set", "label=")
    finish_file(daemon)
    wait_for_queue(daemon, pushed=1, waiting=1, refused=0)


def test_wrong_credentials_set_nothing_aside(daemon, tally, pyroscope):
    pyroscope.outage = lambda request: (
        pyroscope.ingest(request) if request.headers["Authorization"] == "Bearer right"
        else request.reply(401))
    (tally.directory / "key").write_text("wrong")
    daemon.options[-1] += "?credentials-file=key"
    daemon.start()
    finish_file(daemon)
    assert "check the credentials" in daemon.process.stderr.readline()
    (tally.directory / "key").write_text("right")
    assert "pushing again" in daemon.process.stderr.readline()
    wait_for_queue(daemon, pushed=1, waiting=0, refused=0)


def test_server_that_hangs_stops_neither_recording_nor_a_change(daemon, pyroscope):
    pyroscope.outage = pyroscope.hang
    daemon.options[-1] += "?timeout=1h"
    daemon.start()
    finish_file(daemon)
    wait_until(lambda: pyroscope.requests, "the push")
    finish_file(daemon)
    assert daemon.spin_time() == about(400)
    with Pyroscope() as other:
        daemon.ctl("set", f"to={other.url}")
        wait_for_queue(daemon, pushed=2, waiting=0)
    assert len(pyroscope.requests) == 1


def test_retention_bounds_the_queue(daemon, pyroscope):
    pyroscope.outage = pyroscope.refusal(503, "down")
    daemon.start()
    finish_file(daemon)
    os.utime(daemon.files()[0], (0, time.time() - 7200))
    daemon.ctl("set", "max-age=1h")
    wait_for_queue(daemon, waiting=0, dropped=1)
    assert "was never pushed" in daemon.log()
    assert not list(daemon.folder.rglob("*.tally"))

    daemon.ctl("shutdown")
    daemon.start("--stopped", "--to", "")
    assert "1 file was deleted and never pushed" in daemon.ctl("status")
    daemon.ctl("set", f"to={pyroscope.url}")
    finish_file(daemon)
    assert "1 of them never pushed" in daemon.ctl("reset")
    assert "dropped" not in daemon.status()["push"]


def test_rotation_must_suit_pyroscope(daemon, tally, pyroscope):
    for rotation in "1h", "3599s", "1d":
        assert "Pyroscope takes no file" in tally.error("daemon", *daemon.options, "--rotate",
                                                        rotation)
    assert not daemon.folder.exists()
    daemon.start("--stopped", "--rotate", "59m")
    for change in "rotate=1h", f"to={pyroscope.url}?max-age=30m":
        assert "nothing has changed" in tally.error("ctl", daemon.folder, "set", change)
    daemon.ctl("set", "rotate=1h", f"to={pyroscope.url}?max-age=2h")
    daemon.ctl("set", "rotate=1d", f"to={pyroscope.url}?max-age=0")
