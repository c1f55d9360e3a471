"""Which processes -p takes, in record and stat."""
import json
import signal
import subprocess

import pytest

import postgres
from harness import MS, about, let_run, needs_perf_events, wait_until

pytestmark = needs_perf_events


@pytest.fixture
def serve(build):
    """Starts a mode of forking_server.c, and returns it with its first line."""
    def serve(runner, mode):
        server = runner.spawn(build("forking_server.c", "-w"), mode, stdin=subprocess.PIPE)
        return server, server.stdout.readline().strip()
    return serve


def attach(runner, *arguments):
    recorder = runner.start("record", "-F", "2999", *arguments)
    wait_until(runner.profile.exists, "the recorder to attach")
    return recorder


def record_to_the_end(runner, server, *arguments):
    recorder = attach(runner, *arguments)
    assert runner.finish(server, input="\n").stdout == "done\n"
    return runner.finish(recorder).stderr


def test_descendants_old_and_new_count_once(any_tally, serve):
    server, _ = serve(any_tally, "tree")
    record_to_the_end(any_tally, server, "-p", f"{server.pid},{server.pid}")
    stacks = any_tally.folded()
    totals = [stacks.through(name).total() for name in ("child", "grandchild", "late_child")]
    assert totals == [about(100), about(200), about(100)]


def test_waits_of_descendants(tally, recorder, serve):
    server, _ = serve(tally, "tree")
    tally(*recorder, "--wall", "-p", server.pid, "--duration", "300ms")
    rows = tally.json("-m", "wall", "--by", "process")["rows"]
    assert len(rows) == 3 and all(row["total"] > 250 * MS for row in rows)


def test_no_children_still_follows_new_ones(any_tally, serve):
    server, _ = serve(any_tally, "tree")
    messages = record_to_the_end(any_tally, server, "--no-children", "-p", server.pid)
    stacks = any_tally.folded()
    assert stacks.through("late_child").total() == about(100)
    assert not {"child", "grandchild"} & stacks.names() and "--no-children" not in messages


def test_no_children_hints_at_an_idle_parent(tally, serve):
    server, _ = serve(tally, "tree")
    options = ["-p", server.pid, "--duration", "20ms"]
    assert "--no-children left out 2 processes" in tally("record", "--no-children", *options).stderr
    assert "--no-children" not in tally("record", *options).stderr
    assert "only with -p" in tally.error("record", "--no-children", "true", status=125)


def test_operf_takes_the_process_alone(tally, serve):
    server, _ = serve(tally, "tree")
    (tally.directory / "operf").symlink_to(tally.binary)
    recorder = tally.spawn("./operf", "--pid", server.pid)
    wait_until(lambda: any(tally.directory.rglob("*.tally")), "operf to attach")
    recorder.send_signal(signal.SIGINT)
    tally.finish(recorder)
    info = json.loads(tally("info", "--format", "json", *tally.directory.rglob("*.tally")).stdout)
    assert [process["pid"] for process in info["processes"]] == [server.pid]


def test_a_forbidden_descendant_is_a_gap_unless_it_is_named(user_tally, serve):
    server, guarded = serve(user_tally, "guarded")
    assert f"process {guarded}" in user_tally.error(
        "record", "-p", f"{server.pid},{guarded}", status=125)
    assert "guarded is not recorded" in record_to_the_end(user_tally, server, "-p", server.pid)
    assert user_tally.folded().through("child").total() == about(100)
    assert "unrecorded_process" in [gap["kind"] for gap in user_tally.json()["gaps"]]


def test_the_recorder_leaves_itself_out(any_tally):
    script = 'sleep 60 & "$0" record -p $$ --duration 50ms; kill $!'
    any_tally.finish(any_tally.spawn("sh", "-c", script, any_tally.binary))
    info = json.loads(any_tally("info", "--format", "json").stdout)
    assert {process["name"] for process in info["processes"]} == {"sh", "sleep"}


@pytest.mark.parametrize("attempt", range(3))
def test_children_forked_while_attaching_count_once(any_tally, serve, attempt):
    server, _ = serve(any_tally, "busy")
    let_run(server.pid, 100)
    recorder = attach(any_tally, "-p", server.pid, "-e", "page-faults@50")
    children = int(any_tally.finish(server, input="\n").stdout.split()[0])
    any_tally.finish(recorder)
    faults = [row["total"] for row in any_tally.json("--by", "process", "--all")["rows"]
              if row["pid"] != server.pid]
    assert len(faults) == children and 300 <= min(faults) and max(faults) < 900


def test_stat_counts_descendants(any_tally, serve):
    server, _ = serve(any_tally, "tree")
    counter = any_tally.start("stat", "-p", server.pid, "-e", "task-clock", "--format", "json")
    wait_until(lambda: any_tally("ctl", counter.pid, "mark", status=None).returncode == 0,
               "the counter to attach")
    any_tally.finish(server, input="\n")
    assert json.loads(any_tally.finish(counter).stderr)["rows"][0]["value"] == about(400)


@pytest.mark.heavy
def test_the_postmaster_stands_for_its_backends(any_tally, public_directory):
    with postgres.start(public_directory) as server:
        client = server.connect(stdin=subprocess.PIPE)
        print("select pg_backend_pid(); select count(*) from generate_series(1, 100000) a, "
              "generate_series(1, 100000) b;", file=client.stdin, flush=True)
        backend = int(client.stdout.readline())
        recorder = attach(any_tally, "-p", server.process.pid)
        let_run(backend, 300)
        recorder.send_signal(signal.SIGINT)
        any_tally.finish(recorder)
        assert any_tally.folded("--pid", backend).share("standard_ExecutorRun") > 0.9
        alone = any_tally("record", "--no-children", "-p", server.process.pid, "--duration", "50ms")
        assert "--no-children left out" in alone.stderr
