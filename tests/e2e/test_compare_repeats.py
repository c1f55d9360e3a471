"""How tally compare finds out whether a count varies, and the random bytes that it gives."""
import fcntl
import os

import pytest
from comparing import compare
from harness import PROGRAMS, run

EXTRA = 500_000  # steps of two instructions, on top of ten million
DRAW = "od -An -N16 -tx1 /dev/urandom >>"


@pytest.fixture
def old(build):
    return build("compared.c", name="before")


@pytest.fixture
def new(build):
    return build("compared.c", f"-DEXTRA={EXTRA}", name="after")


@pytest.fixture
def scripted(tally):
    """Compares runs that follow a script, a letter each, in the order old, new, new, old.

    Returns the result and the number of runs. The lock holds back the children that they leave.
    """
    def scripted(script, old, new, *arguments, **options):
        with open(tally.directory / "script", "w") as file:
            print(script, end="", file=file, flush=True)
            fcntl.flock(file, fcntl.LOCK_EX)
            result = compare(tally, "--fail-over", "2%", *arguments, f"{old} scripted",
                             f"{new} scripted", **options)
        return result, (tally.directory / "turns").stat().st_size
    return scripted


def test_no_change_takes_two_runs_of_each(scripted, old):
    result, runs = scripted(".", old, old)
    assert (runs, result["caveats"], result["gaps"], "runs" in result) == (4, [], [], False)


def test_a_fail_takes_five_whatever_the_time(scripted, old, new):
    result, runs = scripted(".", old, new, "--max-time", "1ms", status=1)
    assert (runs, result["total"]["noise"], "runs" in result) == (10, 0, False)
    assert result["rows"][0]["self"]["change"] == 2 * EXTRA


@pytest.mark.parametrize("max_time, expected", [("1h", 10), ("1ms", 4)])
def test_another_change_takes_five_if_there_is_time(scripted, old, new, max_time, expected):
    assert scripted(".", new, old, "--max-time", max_time)[1] == expected


def test_runs_that_agree_by_chance_do_not_fail(scripted, old):
    """The new side is dear in the first four pairs, and the old one in the next four."""
    result, _ = scripted(".++." * 2 + "+..+" * 2, old, old, "--max-time", "1ms", status=3)
    assert result["runs"]["low"] < 0 < result["runs"]["high"]


def test_runs_that_agree_by_chance_do_not_pass(scripted, old, new):
    """The old side is dear in the first two pairs, and the new one in all that follow."""
    scripted("+..+" + ".++." * 15, old, new, "--max-time", "1h", "--warmup", "0", status=1)


def test_an_interval_stops_at_nothing(tally, scripted, old):
    result, _ = scripted(".+..", old, old, "--runs", "2", status=3)
    assert result["runs"]["low"] == -result["total"]["old"]
    text = tally("compare", "--runs", "2", f"{old} scripted", f"{old} scripted").stdout
    assert "99.9% interval -100.0% to +" in text


def test_a_cache_hides_no_regression(any_tally, old, new):
    result = compare(any_tally, "--fail-over", "2%", f"{old} fills_cache", f"{new} fills_cache",
                     status=1)
    assert result["rows"][0]["self"]["change"] == 2 * EXTRA and "runs" not in result
    assert [text[:32] for text in result["caveats"] if "warm-up" in text] == \
        ["The first run of the old command"]


def test_a_cache_fails_no_equal_pair(tally, old):
    result = compare(tally, "--fail-over", "2%", f"{old} plain", f"{old} fills_cache")
    assert result["total"]["ratio"] == pytest.approx(1, abs=0.001)


@pytest.mark.slow
def test_a_cache_of_python(tally):
    (tally.directory / "big.py").write_text("".join(f"def f{i}(): pass\n" for i in range(3000)))
    python = "/usr/bin/python3 -S -c"
    result = compare(tally, "--fail-over", "2%", f"{python} 'import big'",
                     f"{python} 'import big; sum(range(30000))'", status=1,
                     env={"PYTHONDONTWRITEBYTECODE": ""})
    assert any("warm-up" in text for text in result["caveats"])


def test_go_is_no_regression_of_itself(tally, public_directory):
    run("go", "build", "-o", tally.directory / "keys", PROGRAMS / "keys.go",
        env=os.environ | {"GOCACHE": str(public_directory / "go")})
    result = compare(tally, "--fail-over", "0.5%", "--max-time", "1ms", "./keys", "./keys",
                     status=None)
    assert result["verdict"] != "fail" and result["total"]["noise"] > 0


@pytest.mark.parametrize("script, arguments", [
    ("..&.........", []), (".&..........", ["--warmup", "1"]), ("+&..........", [])],
    ids=["later run", "warm-up", "first run that is left out"])
def test_a_gap_in_any_run_is_kept(tally, scripted, old, script, arguments):
    result, _ = scripted(script, old, old, "--keep", ".", *arguments, status=3)
    assert [(gap["side"], gap["kind"]) for gap in result["gaps"]] == [("new", "outlived_recording")]
    tally("diff", "--fail-over", "2%", "old.tally", "new.tally", status=3)


def test_a_command_that_runs_only_once(tally):
    assert "add --runs 1" in tally("compare", "mkdir a", "mkdir b", status=2).stderr
    tally("compare", "--runs", "1", "mkdir c", "mkdir d")


def test_each_run_has_its_own_marks(tally, build):
    program = build("compared_marks.c")
    result = compare(tally, "-m", "alloc-bytes", "--since", "middle", "--runs", "4",
                     f"{program} 1000", f"{program} 3000")
    assert result["runs"]["old"] == [1000] * 4 and result["runs"]["new"] == [3000] * 4
    assert result["rows"][0]["self"]["change"] == 2000


def draws(tally, *arguments):
    tally("compare", *arguments, DRAW + "old", DRAW + "new")
    paths = [tally.directory / name for name in ("old", "new")]
    old, new = (path.read_text().splitlines() for path in paths)
    for path in paths:
        path.unlink()
    assert old == new
    return old


def test_each_pair_shares_fresh_random_bytes(any_tally):
    assert len(set(draws(any_tally, "--runs", "2") + draws(any_tally, "--runs", "2"))) == 4


def test_a_seed_fixes_them(tally):
    fixed = draws(tally, "--seed", "hunter2") + draws(tally, "--seed", "hunter2", "--keep", ".")
    assert len(set(fixed)) == 1 and fixed[0] not in draws(tally, "--seed", "other")
    assert "hunter2" not in tally("info", "new.tally").stdout


def test_the_commands_cannot_see_the_seed(tally):
    tally("compare", "--runs", "1", "env >seen", "cat /proc/self/environ >>seen")
    assert "TALLY_SEED" not in (tally.directory / "seen").read_text()


def test_luck_is_seen_and_cancels(tally, old, new):
    result = compare(tally, "--fail-over", "4.9%", f"{old} lucky", f"{new} lucky", status=None)
    runs = result["runs"]
    assert len(set(runs["old"])) > 1
    assert runs["low"] == runs["high"] == pytest.approx(2 * EXTRA, abs=1000)
