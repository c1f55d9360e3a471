"""report --flame."""
import os
import pty
import random
import re

import pytest

from profile_file import HEAP, SECOND, Profile


def levels(tally, *options):
    """From the roots up: (label, start, width) of each box."""
    lines = tally("report", "--flame", *options).stdout.splitlines()
    boxes = ([(box[1].strip(" ─"), box.start(), len(box[0]))
              for box in re.finditer(r"\[([^]]*)\]", line)] for line in reversed(lines))
    return [level for level in boxes if level]


@pytest.fixture
def planted(tally):
    profile = Profile().spin("main;load;malloc", 400).spin("main;load", 200)
    profile.spin("main;parse;load;hash", 100).spin("main;parse", 200).spin("main", 50)
    for i in range(50):
        profile.spin(f"main;small{i}", 1)
    profile.write(tally.profile)


def test_boxes(tally, planted):
    assert levels(tally, "--width", "100") == [
        [("main 100.0%", 0, 100)], [("load 60.0%", 0, 60), ("parse 30.0%", 60, 30)],
        [("malloc 40.0%", 0, 40), ("load", 60, 10)], [("hash", 60, 10)]]
    text = tally("report", "--flame", "--width", "100").stdout
    assert "]░░░░░\n" in text and "\033" not in text
    assert text.endswith("Next: tally report --flame --zoom load --width 100\n")
    assert "tally report --flame" in tally("report").stdout


def test_zoom_merges_all_calls(tally, planted):
    assert levels(tally, "--zoom", "load", "--width", "140") == [
        [("load 70.0%", 0, 140)], [("malloc 40.0%", 0, 80), ("hash 10.0%", 80, 20)]]
    assert "did you mean load" in tally.error("report", "--zoom", "lod")
    assert levels(tally, "--focus", "hash")[-1] == [("hash 100.0%", 0, 160)]
    assert "cannot use --flame" in tally.error("report", "--flame", "--format", "json")


@pytest.mark.parametrize("seed", range(4))
def test_widths_are_true_to_a_column(tally, seed):
    chance = random.Random(seed)
    costs = {name: chance.randint(60, 200) for name in "abcd"}
    profile = Profile()
    for name, cost in costs.items():
        profile.spin(f"main;{name}", cost)
    profile.write(tally.profile)
    width = chance.randint(70, 300)
    boxes = levels(tally, "--width", width)[1]
    assert {label[0]: size for label, _, size in boxes} == pytest.approx(
        {name: cost * width / sum(costs.values()) for name, cost in costs.items()}, abs=1)


def test_growth_and_maxima(tally):
    profile = Profile(HEAP).sample("main;drop", 100, 100, 0, 100)
    profile.sample("main;drop", 0, -100, 0, 0, time=2 * SECOND)
    profile.sample("main;keep", 300, 300, 0, 300, time=2 * SECOND).write(tally.profile)
    growth = ("-m", "live-bytes", "--since", "1s")
    assert [level[0][0] for level in levels(tally, *growth)] == [
        "main 100.0%", "drop 100.0%", "main 100.0%", "keep 100.0%"]
    assert re.search("Grew by 300 B.*Shrank by 100 B",
                     tally("report", "--flame", *growth).stdout, re.S)
    assert levels(tally, "-m", "largest") == [
        [("main 300 B", 0, 160)], [("keep 300 B", 0, 120), ("drop 100 B", 120, 40)]]


def test_deep_stack_keeps_both_ends(tally):
    Profile().spin([f"f{i}" for i in range(500)], 10).write(tally.profile)
    assert [level[0][0].split()[0] for level in levels(tally)] == ["f0", "f1", "f498", "f499"]
    assert len(levels(tally, "--all")) == 500


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal(tally, planted, no_color):
    ours, theirs = pty.openpty()
    tally("report", "--flame", "--width", "40", stdout=theirs,
          env={"NO_COLOR": no_color, "TERM": "xterm"})
    os.close(theirs)
    text = ""
    with open(ours, encoding="utf-8") as screen:
        while "main" not in text:
            text += screen.readline()
    assert ("\033[38;5;16;48;5;" in text) == (not no_color)
    assert len(re.sub("\033.*?m", "", text).splitlines()[-1]) == 40
