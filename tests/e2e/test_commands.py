"""What tally does before any command runs."""
import re


def test_version_for_an_ordinary_user(user_tally):
    assert re.fullmatch(r"tally \d+\.\d+\.\d+\n", user_tally("--version").stdout)


def test_unknown_command_points_to_help(tally):
    assert "--help" in tally.error("recrod")


def test_number_may_follow_its_option_without_a_space(tally, tmp_path):
    (tmp_path / "stacks.txt").write_text("a 3\nb 2\nc 1\n")
    assert list(tally.rows("-n2", "stacks.txt")) == ["a", "b"]
    result = tally("record", "--capture", "timer", "-F50", "echo", "-j8")
    assert result.stdout == "-j8\n"
    assert "-x" in tally.error("report", "-x1")
