"""The installed manual pages, as man shows them."""
import re

from installing import Checkout, commands, long_options


def test_pages_say_all_that_help_does(tally):
    prefix = tally.directory / "prefix"
    Checkout(tally).make("install", PREFIX=prefix)

    def show(page):
        result = tally.finish(tally.spawn(
            "man", "--warnings", "-M", prefix / "share/man", page,
            env={"LC_ALL": "C.UTF-8", "MANWIDTH": "200", "MANOPT": ""}))
        assert result.stderr == "" and not re.search("@[A-Z]+@", result.stdout)
        for other, section in re.findall(r"\b(tally[\w.-]*)\((\d)\)", result.stdout):
            assert (prefix / f"share/man/man{section}/{other}.{section}").exists()
        return result.stdout

    overview = show("tally")
    for command in commands(tally):
        assert f"tally-{command}(1)" in overview
        page = show(f"tally-{command}")
        said = re.sub(r"(?m)^(Usage|.*Options|Exit status|\w+):", "",
                      tally(command, "--help").stdout).replace("…", "...")
        assert [word for word in said.split() if word not in page] == []
        for option in long_options(tally, command):
            assert re.search(rf"^ +(-\w, )?{option}(=\S+)?$", page, re.MULTILINE)

    (tally.directory / "wrong.conf").write_text("colour = red\n")
    # With the filter, even a daemon that took this file would record nothing.
    error = tally.error("daemon", "--stopped", "--image", prefix / "bin/tally", "-o", "folder",
                        "--config", "wrong.conf")
    page = show("tally.conf")
    assert re.findall(r"^ +([\w-]+) = [A-Z]", page, re.MULTILINE) == (
        error.split("there are ")[1].split(", "))
    assert str(prefix / "etc/tally.conf") in page
