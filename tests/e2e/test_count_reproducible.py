"""With --reproducible and --serial-threads, nothing that the machine chooses moves a count."""
import pytest

from callgrind import totals_of

SIMULATING = "--cache", "--branches"


@pytest.fixture
def program(build):
    return build("count_reproducible.c", "-w", "-mrdrnd")


def observe(runner, *command, options=("--reproducible",), **run_options):
    """What a command prints, and the total of each event."""
    printed = runner("count", *options, *SIMULATING, "--", *command, **run_options).stdout
    return printed, totals_of(runner("export", "--format", "callgrind").stdout)


def test_random_numbers_repeat_but_differ_from_each_other(any_tally, program):
    first, _ = observe(any_tally, program, "chance")
    assert observe(any_tally, program, "chance")[0] == first
    assert len(set(first.split())) == 13


def test_without_the_option_they_are_real(tally, program):
    first, second = (observe(tally, program, "chance", options=())[0].split() for _ in range(2))
    assert len(first) == 13 and not set(first) & set(second)


@pytest.mark.parametrize("option", ["--reproducible", "--seed=1"])
def test_a_wrapper_does_not_change_the_numbers(tally, program, option):
    assert observe(tally, "env", program, "print_random", options=[option])[0] == \
        observe(tally, program, "print_random", options=[option])[0]


def test_the_numbers_without_a_seed_are_those_of_stored_baselines(tally, program):
    assert observe(tally, program, "chance")[0].split()[:2] == ["6df628c4915ea73b",
                                                                "6e789e6aa1b965f4"]


def test_a_seed_chooses_every_random_number(any_tally, program):
    def numbers(*options, **run_options):
        words = observe(any_tally, program, "chance", options=options, **run_options)[0].split()
        return words[:7] + words[9:]  # without the two time stamps
    first = numbers("--seed", "one")
    assert len(set(first)) == 11
    assert numbers("--reproducible", env={"TALLY_SEED": "one"}) == first
    assert numbers("--seed=one", env={"TALLY_SEED": "two"}) == first
    for others in (numbers("--seed", "two"), numbers("--reproducible"),
                   numbers(env={"TALLY_SEED": "one"})):
        assert not set(others) & set(first)


def test_a_seeded_stream_is_chacha20(tally, program):
    """The answer is from: openssl enc -chacha20 -K SHA256_OF_SEED -iv 0 < /dev/zero."""
    printed = tally("count", "--seed", "one", "--", program, "print_random").stdout
    assert printed == "de8df563c024da86\n"


def test_exec_repeats_no_key(tally, program):
    draw = f"{program} print_random"
    printed = tally("count", "--seed", "one", "--", "sh", "-c", f"{draw}; exec sh -c '{draw}; :'")
    assert len(set(printed.stdout.split())) == 2


def test_the_seed_stays_secret(any_tally):
    show = "env; cat /proc/$$/cmdline /proc/$$/environ /proc/$PPID/cmdline /proc/$PPID/environ"
    for options in ["--seed", "hunter2"], ["--seed=hunter2"], ["--reproducible"], []:
        printed = any_tally("count", *options, "--", "sh", "-c", show,
                            env={"TALLY_SEED": "hunter2"}).stdout
        assert "count" in printed and "hunter2" not in printed + any_tally("info").stdout


def test_the_variable_changes_no_count(tally, program):
    assert observe(tally, program, "addresses", options=["--seed=1", "--serial-threads"]) == \
        observe(tally, program, "addresses", options=["--reproducible", "--serial-threads"],
                env={"TALLY_SEED": "1"})


def test_an_empty_seed_is_refused(tally):
    assert "--seed is empty" in tally("count", "--seed", "", "--", "true", status=125).stderr


@pytest.mark.slow
@pytest.mark.parametrize("linking", ["-pie", "-no-pie", "-static"])
def test_a_longer_variable_changes_nothing(tally, build, linking):
    program = build("count_reproducible.c", "-w", "-mrdrnd", linking)
    short, *longer = (
        observe(tally, program, "addresses", options=("--reproducible", "--serial-threads"),
                env={"UNREAD": "x" * size, "LAST": "here"}) for size in (1, 24, 100_000))
    assert "here" in short[0] and longer == [short, short]


def test_addresses_stay_where_randomisation_cannot_be_switched_off(user_tally, build, program):
    options = "--reproducible", "--serial-threads"
    container = build("refuse.c"), "personality"
    free = observe(user_tally, program, "addresses", options=options)
    assert observe(user_tally, program, "addresses", options=options, under=container) == free
    assert free[0].splitlines()[2].endswith(" 0"), "there is a vDSO"
    plain = [observe(user_tally, program, "addresses", options=(), under=container)[0]
             for _ in range(2)]
    assert plain[0] != plain[1]


@pytest.mark.parametrize("model, features", [("x86-64-v2", "1 0"), ("x86-64-v3", "1 1")])
def test_processor(tally, program, model, features):
    printed, _ = observe(tally, program, "processor", options=("--cpu-model", model))
    assert printed == f"{features} 0 1 8388608\n"


def test_real_program(tally):
    command = "sqlite3", ":memory:", "select hex(randomblob(9)) from generate_series(1, 99)"
    assert observe(tally, *command, env={"A": "a"}) == observe(tally, *command, env={"A": "a" * 99})


def test_threads_in_a_fixed_order(any_tally, program):
    first, *others = (observe(any_tally, program, "threads",
                              options=("--reproducible", "--serial-threads")) for _ in range(4))
    assert others == [first] * 3
