"""tally compare, on builds of compared.c that differ by a known amount of work."""
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from comparing import compare
from harness import MS, NOBODY, PARANOID, about, needs_root, wait_until

EXTRA = 100_000  # steps of two instructions, on top of ten million
SLOWER = 3_000_000  # 30 ms on top of 10


@pytest.fixture
def old(build):
    return build("compared.c", name="before")


@pytest.fixture
def new(build):
    return build("compared.c", f"-DEXTRA={EXTRA}", name="after")


@pytest.fixture
def slow(build):
    return build("compared.c", f"-DEXTRA={SLOWER}", name="slow")


@pytest.mark.parametrize("place", ["plain", "thread", "child"])
def test_one_percent_regression_is_caught_and_named(tally, old, new, place):
    result = compare(tally, "--fail-over", "0.5%", f"{old} {place}", f"{new} {place}", status=1)
    assert (result["metric"], result["verdict"]) == ("instructions", "fail")
    assert result["total"]["ratio"] == pytest.approx(1.01, abs=0.0005)
    row = result["rows"][0]
    assert (row["name"], row["image"], row["self"]["change"]) == ("changed", "after", 2 * EXTRA)


def test_regression_under_the_limit_passes(tally, old, new):
    assert compare(tally, "--fail-over", "2%", f"{old} plain", f"{new} plain")["verdict"] == "pass"


def test_without_a_limit_the_verdict_is_a_direction(tally, old, new):
    assert compare(tally, f"{old} plain", f"{new} plain")["verdict"] == "worse"
    assert compare(tally, f"{new} plain", f"{old} plain")["verdict"] == "better"
    same = compare(tally, f"{old} plain", f"{old} plain")
    assert (same["verdict"], same["total"]["change"]) == ("same", 0)


def test_text_for_an_ordinary_user_who_is_left_no_files(user_tally, old, new):
    scratch = user_tally.directory
    result = user_tally("compare", "--fail-over", "0.5%", f"{old} plain", f"{new} plain",
                        status=1, env={"TMPDIR": str(scratch)})
    lines = result.stdout.splitlines()
    assert lines[0].startswith(f"Old: {old} plain · 20,")
    assert any("+200,000" in line and "changed" in line for line in lines)
    assert lines[-1] == "Fail: the total grew by more than 0.5%."
    assert result.stderr == ""
    # The translator's file stays in every user's temporary folder.
    assert [path.name for path in scratch.iterdir()] == [f"tally-{scratch.stat().st_uid}"]


def test_markdown_holds_no_output_of_the_commands(tally, old, new):
    noise = "echo $((6 * 7))x; echo $((6 * 7))x >&2"
    result = tally("compare", "--format", "markdown", f"{noise}; {old} plain | cat",
                   f"{noise}; {new} plain | cat")
    assert result.stdout.startswith("**Total: ")
    assert "\nWorse: the total grew.\n" in result.stdout
    assert "\n| `changed` | `after` | 10,000,005 | 10,200,005 | +200,000 |" in result.stdout
    assert "42x" not in result.stdout + result.stderr


@pytest.mark.parametrize("option", ["--focus", "--toggle-collect"])
def test_one_function_can_be_judged(tally, old, new, option):
    result = compare(tally, "--fail-over", "1.5%", option, "changed", f"{old} thread",
                     f"{new} thread", status=1)
    assert (result["total"]["old"], result["total"]["new"]) == (10_000_005, 10_200_005)


def test_kept_profiles_give_the_same_change(tally, old, new):
    result = compare(tally, "--keep", "a/b", "--runs", "2", f"{old} plain", f"{new} plain")
    again = json.loads(tally("diff", "--format", "json", "a/b/old.tally", "a/b/new.tally").stdout)
    assert again["total"]["change"] == 2 * result["total"]["change"]
    assert result["runs"]["old"] == [result["total"]["old"]] * 2
    assert result["rows"][0]["self"]["change"] == 2 * EXTRA


@pytest.mark.parametrize("metric, change", [
    ("alloc-bytes", 2 * EXTRA), ("peak-bytes", EXTRA), ("leaked-bytes", EXTRA)])
def test_heap_metric(tally, old, new, metric, change):
    result = compare(tally, "-m", metric, "--fail-over", "1%", f"{old} allocate",
                     f"{new} allocate", status=1)
    assert (result["metric"], result["total"]["change"]) == (metric, change)
    assert (result["rows"][0]["name"], result["rows"][0]["self"]["change"]) == ("allocate", change)


def test_maximum_is_not_divided_among_runs(tally, old, new):
    result = compare(tally, "-m", "largest-bytes", "--runs", "3", f"{old} allocate",
                     f"{new} allocate")
    assert result["total"]["change"] == result["rows"][0]["self"]["change"] == EXTRA


def test_allocating_nothing_is_an_improvement(tally, old):
    result = compare(tally, "-m", "alloc-bytes", f"{old} allocate", f"{old} plain")
    assert (result["verdict"], result["total"]["new"]) == ("better", 0)


def test_slowdown_in_a_child_is_timed(any_tally, old, slow):
    result = compare(any_tally, "-m", "cpu", "--fail-over", "10%", f"{old} timed_child",
                     f"{slow} timed_child", status=1)
    runs = result["runs"]
    assert (runs["source"], len(runs["old"]), len(runs["new"])) == ("kernel", *[runs["count"]] * 2)
    assert 0 < runs["low"] < result["total"]["change"] < runs["high"]
    assert result["total"]["change"] == about(30)
    assert result["total"]["old"] >= 10 * MS
    row = next(row for row in result["rows"] if row["name"] == "timed")
    assert row["total"]["change"] == about(30)


@pytest.mark.slow
@pytest.mark.parametrize("capture", ["perf", "timer"])
def test_time_in_the_kernel_leaves_a_users_gate_usable(user_tally, capture):
    if capture == "perf" and PARANOID > 2:
        pytest.skip("needs perf_event_paranoid <= 2")
    fill = "dd if=/dev/urandom of=/dev/null bs=1M count="
    arguments = "-m", "cpu", "--capture", capture, "--fail-over", "2%"
    compare(user_tally, *arguments, "--keep", ".", fill + "40", fill + "4")
    compare(user_tally, *arguments, fill + "4", fill + "40", status=1)
    assert user_tally("diff", "--fail-over", "2%", "new.tally", "old.tally", status=None).returncode


def test_child_that_the_kernel_charges_to_nobody(tally, old, slow):
    result = compare(tally, "-m", "cpu", "--fail-over", "10%", f"{old} disowned_child",
                     f"{slow} disowned_child", status=1)
    assert (result["runs"]["source"], result["total"]["change"]) == ("profile", about(30))


def test_filtered_time_is_from_samples(tally, old, slow):
    result = compare(tally, "-m", "cpu", "-F", "2999", "--focus", "spin", f"{slow} timed",
                     f"{old} timed")
    assert (result["verdict"], result["runs"]["source"]) == ("better", "profile")
    assert result["total"]["old"] == about(40)


def test_time_that_varies_is_inconclusive(tally, old, slow):
    """The new command is slow in every other run."""
    uneven = f"if rm flag; then {slow} timed; else touch flag; {old} timed; fi"
    result = tally("compare", "-m", "cpu", "--runs", "4", "--fail-over", "2%", f"{old} timed",
                   uneven, status=3)
    assert "99.9% interval -" in result.stdout
    assert result.stdout.splitlines()[-1].startswith("Inconclusive: the runs vary too much")


def test_unclear_result_gets_more_runs(tally, old, slow):
    """One slow run in the first eight hides the change."""
    outlier = f"if mkdir flag; then for i in 1 2 3 4; do {slow} timed; done; fi; {slow} timed"
    result = compare(tally, "-m", "cpu", "--capture", "timer", "--warmup", "0", "--max-time", "1m",
                     f"{old} timed", outlier)
    assert result["verdict"] == "worse" and result["runs"]["count"] > 8


def test_runs_take_turns_after_a_warm_up(tally):
    compare(tally, "-m", "cpu", "--runs", "4", "printf o >>order", "printf n >>order")
    assert (tally.directory / "order").read_text() == "on" + "onno" * 2


def test_plain_commands_run_without_a_shell(tally):
    script = tally.directory / "log it"
    script.write_text('#!/bin/sh\nprintf "[%s]" "$WORD" "$@" >>log\n')
    script.chmod(0o755)
    commands = "WORD='a b' './log it' \"c|d\" e\\ f '$g'", '"./log it"'
    result = compare(tally, "--by", "image", "--runs", "1", *commands)
    assert (tally.directory / "log").read_text() == "[a b][c|d][e f][$g][]"
    assert "bash" not in {row["image"] for row in result["rows"]}
    assert (result["old"]["command"], result["new"]["command"]) == commands


def test_both_get_the_shell_if_one_needs_it(tally, old):
    rows = compare(tally, "--by", "image", f"{old} plain", f"{old} plain >out")["rows"]
    assert next(row["self"]["old"] for row in rows if row["name"] == "bash") > 0


@pytest.mark.parametrize("command", [
    "yes | head -n 1", "cd /", 'test "$HOME" != \'$HOME\'', "false; yes | head -n 1; true",
    "sh -c 'exit 134' || true; true"])
def test_shell_syntax(tally, command):
    assert compare(tally, "-m", "alloc-count", "--keep", ".", "true", command)["gaps"] == []
    assert tally.json("new.tally")["gaps"] == []


def test_every_run_reads_the_same_input(tally):
    source = tally.directory / "source"
    source.write_text("ab")
    arguments = "compare", "-m", "alloc-count", "--runs", "2", "cat >>seen", "cat >>seen"
    tally(*arguments, "--input", source)
    tally(*arguments, "--input", "-", input="cd")
    with source.open() as file:
        tally(*arguments, stdin=file)
    assert "--input -" in tally(*arguments, input="ef").stderr
    assert (tally.directory / "seen").read_text() == "ab" * 4 + "cd" * 4 + "ab" * 4


@pytest.mark.parametrize("metric", ["instructions", "cpu", "alloc-bytes"])
@pytest.mark.parametrize("command, why", [
    ("false", "status 1"), ("./absent", "not found"), ("{old} crash", "signal 6"),
    ("{old} crash | cat", "status 134"), ("{old} crash; true", "status 134"),
    ("({old} crash; true); true", "status 134"), ("kill -9 $$", "signal 9")])
def test_failed_command_gives_no_verdict(tally, old, metric, command, why):
    command = command.format(old=old)
    result = tally("compare", "-m", metric, "true", command, status=2)
    message = result.stderr.splitlines()[-1]
    assert message.startswith(f"tally: the new command, {command}, ") and why in message
    assert ("last words" in result.stderr) == ("crash" in command)
    assert result.stdout == ""


@pytest.mark.parametrize("arguments, expected", [
    (["true"], "two commands"),
    (["exit 3", "true"], "the old command, exit 3, failed with status 3"),
    (["true", " "], "names no program"),
    (["true", "echo 'a"], "inside quotes"),
    (["-m", "speed", "true", "true"], "alloc-bytes"),
    (["-F", "99", "true", "true"], "option of tally record"),
    (["-m", "cpu", "--runs", "1", "true", "true"], "at least 2"),
    (["-m", "cpu", "--since", "start", "true", "true"], "repeated runs"),
    (["-m", "D1mr", "--D1=1000,3,64", "true", "true"], "power of two"),
    (["--runs", "2", "--max-time", "1s", "true", "true"], "fixes the number"),
    (["--seed", "", "true", "true"], "empty"),
    (["-m", "cpu", "--seed", "1", "true", "true"], "fix random bytes"),
    (["-m", "live-bytes", "--focus", "absent", "ls", "ls"], "passes the filters"),
    (["--input", "absent", "true", "true"], "No such file"),
    (["--keep", "/dev/null/a", "true", "true"], "cannot keep"),
    (["--toggle-collect", "absent", "true", "true"], "matched no function"),
    (["--instr-atstart=no", "true", "true"], "nothing was counted"),
    (["--thread", "absent", "true", "true"], "passes the filters"),
])
def test_errors(tally, arguments, expected):
    assert expected in tally.error("compare", *arguments)


def test_work_that_outlives_the_command_does_not_pass(tally, old, new):
    arguments = "--fail-over", "0.5%", f"{old} plain", f"{new} orphan"
    result = compare(tally, *arguments, status=3)
    assert any("--wait" in caveat for caveat in result["caveats"])
    assert compare(tally, "--wait", *arguments, status=1)["rows"][0]["name"] == "changed"


@pytest.mark.slow(unless=r"user_tally-alloc-bytes")
@pytest.mark.parametrize("metric", ["instructions", "cpu", "alloc-bytes"])
def test_regression_in_the_background(any_tally, build, metric):
    hog = build("hog.c")
    arguments = "-m", metric, "--fail-over", "2%", f"{hog} 10", f"{hog} 90 background"
    assert compare(any_tally, "--wait", *arguments, status=1)["gaps"] == []
    # On a loaded machine the child may be done before the recorder looks.
    assert compare(any_tally, *arguments, status=None)["verdict"] != "pass"


def test_two_runs_of_nothing_do_not_pass(tally, old):
    arguments = "-m", "alloc-bytes", "--fail-over", "2%", f"{old} plain", f"{old} plain"
    assert "neither side measured anything" in tally("compare", *arguments, status=3).stdout
    tally("compare", "--ignore-warnings", *arguments)


def test_secrets_reach_no_report_error_or_file(tally):
    command = "API_TOKEN=hunter2 sh -c : --password hunter2"
    for form in "text", "markdown", "json":
        text = tally("compare", "--format", form, "--keep", ".", command, command).stdout
        assert "--password" in text and "hunter2" not in text
    assert "hunter2" not in tally("info", "new.tally").stdout
    assert "hunter2" not in tally.error("compare", "true", "false --password hunter2")


@needs_root
def test_uncounted_child_does_not_pass(tally, old, disk_directory):
    privileged = Path(shutil.copy(old, disk_directory / "privileged"))
    os.chown(privileged, NOBODY, NOBODY)
    privileged.chmod(0o4755)
    arguments = "--fail-over", "2%", f"{old} plain; true", f"{privileged} plain; true"
    result = compare(tally, *arguments, status=3)
    assert any(text.startswith("New: ") and "privileged" in text for text in result["caveats"])
    assert compare(tally, "--ignore-warnings", *arguments)["verdict"] == "pass"


@pytest.mark.parametrize("send, number, prefix", [
    (os.killpg, signal.SIGINT, ""), (os.kill, signal.SIGTERM, ""),
    (os.kill, signal.SIGTERM, "trap '' TERM; ")])
def test_interruption_leaves_nothing(tally, send, number, prefix):
    pid_file = tally.directory / "pid"
    process = tally.start("compare", prefix + "sleep 100 & echo $! >pid; wait", "true",
                          env={"TMPDIR": str(tally.directory)})
    wait_until(lambda: pid_file.exists() and pid_file.read_text(), "the command to start")
    assert list(tally.directory.glob("tally-compare-*"))
    send(process.pid, number)
    assert tally.finish(process, status=-number).stdout == ""
    assert not list(tally.directory.glob("tally-compare-*"))
    assert not Path("/proc", pid_file.read_text().strip()).exists()
