"""Debian's servers are attached to under load, and no request fails."""
import subprocess

import pytest

import postgres
from attaching import attached, code_of, gaps
from harness import run, wait_until

pytestmark = pytest.mark.heavy
ROUNDS = [[], ["--sample", "64K"], ["--leaks"], []]


def test_redis(user_tally):
    socket = user_tally.directory / "socket"
    server = user_tally.spawn("redis-server", "--port", "0", "--unixsocket", socket, "--save", "",
                              "--io-threads", "2", stdout=subprocess.DEVNULL)
    wait_until(socket.exists, "Redis to start")

    def ask(*words):
        return run("redis-cli", "-s", socket, *words).strip()

    before = code_of(server.pid)
    load = user_tally.spawn("redis-benchmark", "-s", socket, "-q", "-l", "-c", "10", "-r", "1000",
                            "-n", "5000", "-t", "set,get,lpush,lpop", stdout=subprocess.DEVNULL)
    for number, options in enumerate(ROUNDS):
        with attached(user_tally, server.pid, *options):
            assert ask("setrange", f"large{number}", 5_000_000, "x") == "5000001"
            assert ask("bgsave") == "Background saving started"
            wait_until(lambda: "rdb_bgsave_in_progress:0" in ask("info"), "the save")
            assert "rdb_last_bgsave_status:ok" in ask("info")
        grown = user_tally.folded("-m", "live-bytes").through("setrangeCommand").total()
        assert grown == pytest.approx(5_000_000, rel=0.05)
    # It ends at the first error or lost connection.
    assert load.poll() is None
    assert "total_error_replies:0" in ask("info") and code_of(server.pid) == before
    assert gaps(user_tally) == {}


def test_postgresql(any_tally, public_directory):
    with postgres.start(public_directory) as server:
        client = server.connect(stdin=subprocess.PIPE)

        def ask(query):
            print(query, file=client.stdin, flush=True)
            return client.stdout.readline().strip()

        backend = int(ask("select pg_backend_pid();"))
        query = "select count(distinct md5(i::text)) from generate_series(1, 5000) i;"
        script = f"while [ ! -e stop ]; do psql -XAt -h $PWD -U tester -c '{query}' postgres " \
                 "|| exit; done"
        loads = [server.runner.spawn("sh", "-c", script) for _ in range(2)]
        for options in ROUNDS:
            with attached(any_tally, server.process.pid, *options):
                assert ask("select length(repeat('x', 30000000));") == "30000000"
                assert server.runner.finish(server.connect("-c", query)).stdout == "5000\n"
            stacks = any_tally.folded("-m", "alloc-bytes", "--pid", backend)
            assert stacks.through("repeat").total() == pytest.approx(30_000_000, rel=0.01)
        (server.runner.directory / "stop").touch()
        for load in loads:
            assert set(server.runner.finish(load).stdout.split()) == {"5000"}
