"""Every command that a report or a message suggests runs, on the files that the user gave."""
import re
import shlex

import pytest

from profile_file import HEAP, SUM, Profile

FILES = ["a b.tally", "it's.tally", "./-c.tally", "d\n.tally"]
COMMAND = re.compile(r"tally (?:report|info|view)\b.*?\.tally'(?! [$'.])")


def write(tally, kind):
    for run, name in enumerate(FILES):
        if kind == "heap":
            profile = Profile((*HEAP, ("alloc-count", "count", SUM, 0)), engine="heap",
                              run_id=str(run))
            profile.sample("main;load;grow", *[100] * 5).sample("main;f", *[70] * 5)
        else:
            profile = Profile(run_id=str(run))
            profile.spin(["main", "void Box<int>::operator<< <A>(A)", "-it's"], 60, time=5)
            profile.spin("main;load;libc.so.6!malloc", 40, time=5).span("request", 0, 1000)
        profile.write(tally.directory / name)


def follow(tally, text):
    """Runs each command in the text in a shell, and returns their words."""
    commands = COMMAND.findall(text)
    assert len(commands) == len(re.findall(r"tally (?:report|info|view)\b", text)), text
    followed = []
    for command in commands:
        shell = tally.spawn("bash", "-c", "printf '%s\\0' " + command)
        words = tally.finish(shell).stdout.split("\0")[1:-1]
        assert words[-len(FILES):] == FILES
        # The viewer takes the options of export, and would stay.
        tally(*(["export", "--format", "folded", *words[1:]] if words[0] == "view" else words))
        followed.append(words)
    return followed


@pytest.mark.parametrize("kind, views", [
    ("cpu", ["", "--tree", "--flame", "--flame --by thread", "--callers load", "--by line",
             "--flame --by command", "--by program",
             "--spans", "--spans --slowest 1", "--zoom load"]),
    ("heap", ["", "--tree", "--flame -m largest"])])
@pytest.mark.parametrize("options", ["", "--image nothing", "--no-templates --focus 'l.*d|Box'"])
def test_next_commands_run(tally, kind, views, options):
    write(tally, kind)
    given = shlex.split(options)
    for view in views:
        if "nothing" in options and "load" in view:
            continue
        text = tally("report", *view.split(), *given, *FILES).stdout
        followed = follow(tally, text)
        assert followed, text
        assert all(set(given) <= set(words) for words in followed if words[0] != "info")


def test_commands_in_messages_run(tally):
    write(tally, "cpu")
    for command in ("info", "report --callers zzzzzzzzzz", "report --collapse-image nothing",
                    "annotate --file nothing.c"):
        result = tally(*command.split(), *FILES, status=None)
        assert follow(tally, result.stderr or result.stdout), command


def test_recorder_suggests_a_file_that_looks_like_an_option(tally):
    said = tally("record", "-o", "-x.tally", "--", "true").stderr
    tally(*shlex.split(said.split("next: tally ")[1]))
