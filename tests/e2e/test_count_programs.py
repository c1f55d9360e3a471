"""Real programs give their native output and exit status under tally count."""
import os
import random
import re
import socket

import pytest

from harness import PROGRAMS, TIMEOUT, run, wait_until

PYTHON = "/usr/bin/python3"
SHELL = {
    "pipelines": """trap 'echo caught' USR1; kill -USR1 $$; yes | head -2; echo ${PIPESTATUS[@]}
        sort -n --parallel=2 <(seq 9999 -1 1) | sha256sum; timeout 0.05 sleep 9; echo $?""",
    "perl": r"""perl -e '$SIG{ALRM} = sub { die "late\n" }; eval { kill ALRM, $$; sleep 9 };
        print $@; $n{$_ % 7} .= $_ for 1 .. 99; open C, "-|" or exit print sort values %n;
        print map { s/(1+)/<$1>/gr } <C>'""",
    "gcc": """echo 'int main() { return __builtin_puts("hi") < 0; }' | gcc -O2 -xc - -S -o a.s
        cat a.s; gcc a.s; ./a.out""",
    "git": """export GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a,DATE=2020-01-01T00:00Z} HOME=$PWD
        git init -qb main $$; cd $$; seq 99 > file; git add .; git commit -m one; git repack -q
        git log --stat""",
    "sqlite3": """sqlite3 $$.db 'create table t as select value a, value * 7 % 1000 b
        from generate_series(1, 20000); create index i on t(b);
        select b, sum(a), avg(a) from t group by b order by 2 limit 5'""",
    "xz": "seq 200000 | xz -1 -T2 --block-size=200000 | tee $$.xz | cksum; xz -dcT2 $$.xz | cksum",
}
PYTHON_TESTS = """
    test_signal.WakeupSignalTests.test_pending test_signal.PendingSignalsTests.test_pthread_kill
    test_signal.ItimerTest.test_itimer_prof test_signal.RaiseSignalTest
    test_threading.ThreadTests.test_various_ops test_threading.ThreadTests.test_is_alive_after_fork
    test_threading.SemaphoreTests test_subprocess.POSIXProcessTestCase.test_terminate
    test_subprocess.POSIXProcessTestCase.test_exception_cwd
    test_subprocess.ProcessTestCase.test_communicate""".split()


@pytest.mark.slow(unless=r"plain")
@pytest.mark.parametrize("name", SHELL)
def test_tools(tally, name, translation):
    result = tally.count_as_native("bash", "-c", SHELL[name] + "; exit $((40 + $?))", status=40,
                                   how=translation)
    assert result.stdout


def test_parts_of_pythons_own_tests(user_tally, translation):
    result = user_tally("count", *translation, "--", PYTHON, "-m", "unittest",
                        *(f"test.{name}" for name in PYTHON_TESTS))
    assert int(re.search(r"^Ran (\d+) tests", result.stderr, re.M)[1]) > len(PYTHON_TESTS)


def test_go(tally, public_directory, translation):
    run("go", "build", "-o", tally.directory / "trees", PROGRAMS / "count_runtime.go",
        env=os.environ | {"GOCACHE": str(public_directory / "go"), "CGO_ENABLED": "0"})
    assert "collected: true" in tally.count_as_native("./trees", how=translation).stdout


def test_node(tally, translation):
    result = tally.count_as_native("node", PROGRAMS / "count_runtime.cjs", how=translation)
    assert "worker" in result.stdout


def test_java(tally, translation):
    run("javac", "-d", tally.directory, PROGRAMS / "CountRuntime.java")
    result = tally.count_as_native("java", "-Xmx32m", "-XX:-UsePerfData", "CountRuntime",
                                   how=translation)
    assert result.stdout.endswith("true\ntrue\n")


def test_redis(tally):
    server = tally.start("count", "--", "redis-server", "--port", "0", "--unixsocket", "socket")
    wait_until((tally.directory / "socket").exists, "the server")
    scores = random.Random(1).sample(range(10000), 500)
    with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as replies:
        client.settimeout(TIMEOUT)
        wait_until(lambda: not client.connect_ex(str(tally.directory / "socket")), "a connection")

        def ask(command):
            client.sendall(command.encode() + b"\r\n")
            return replies.readline().decode().strip()

        assert {ask(f"ZADD set {score} m{score}") for score in scores} == {":1"}
        assert ask(f"ZRANK set m{scores[0]}") == f":{sorted(scores).index(scores[0])}"
        assert ask("EVAL 'return redis.call(\"ZCARD\", \"set\")' 0") == ":500"
        assert ask("EVAL 'error(1)' 0").startswith("-ERR")
        assert ask("BGSAVE").startswith("+")
        wait_until((tally.directory / "dump.rdb").exists, "the forked child's dump")
        assert ask("SHUTDOWN NOSAVE") == ""
    tally.finish(server)
    assert "RDB looks OK" in run("redis-check-rdb", tally.directory / "dump.rdb")
