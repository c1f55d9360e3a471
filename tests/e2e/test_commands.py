"""What tally does before any command runs."""
import re


def test_version_for_an_ordinary_user(user_tally):
    assert re.fullmatch(r"tally \d+\.\d+\.\d+\n", user_tally("--version").stdout)


def test_unknown_command_points_to_help(tally):
    assert "--help" in tally.error("recrod")
