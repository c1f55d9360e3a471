"""heap and count store costs in steps, and a report of a range says how exact that leaves it."""
import json
import re
import signal
import subprocess
import time

import pytest

from harness import wait_until
from profile_file import EXACT, HEAP, SECOND, Profile


def stated_step(tally, *arguments):
    found = re.search(r"steps, here of ([\d.]+ \w+)", " ".join(
        tally("report", *arguments).stdout.split()))
    return found and found[1]


def stepped(metrics=EXACT, engine="count", **settings):
    """Busy for a second, idle until the sixth, and then busy for one step."""
    profile = Profile(metrics, engine=engine, **settings)
    for quarter in 1, 2, 3, 4, 24:
        profile.sample("work", *[10] * len(metrics), time=quarter * SECOND // 4)
    return profile


def test_the_step_is_stated_where_a_range_cuts_one(tally):
    stepped(**{"step-ms": 300}).write(tally.profile)
    assert stated_step(tally, "--until", "600ms") == "250 ms"
    assert stated_step(tally, "--since", "600ms") == "250 ms"
    assert stated_step(tally, "--since", "3s", "--until", "5900ms") == "300 ms"
    for exact in [], ["--since", "3s"], ["--since", "0s", "--until", "7s"]:
        assert not stated_step(tally, *exact)


def test_without_the_setting_the_samples_tell_the_step(tally):
    stepped().write(tally.profile)
    assert stated_step(tally, "--since", "3s") == "5.00 s"


def test_samples_and_peaks_have_no_step(tally):
    stepped(engine="record").write(tally.profile)
    assert not stated_step(tally, "--until", "600ms")
    stepped(HEAP, "heap").write(tally.profile)
    assert stated_step(tally, "-m", "live-bytes", "--at", "600ms") == "250 ms"
    assert not stated_step(tally, "-m", "peak-bytes", "--until", "600ms")


def test_a_mark_of_a_counted_program_is_exact_for_its_own_process(tally):
    profile = stepped()
    profile.sample("other", 10, time=SECOND, thread=profile.thread(200))
    profile.mark("dump", SECOND // 2)
    profile.write(tally.profile)
    assert not stated_step(tally, "--until", "dump", "--pid", "100")
    assert stated_step(tally, "--until", "dump") == "1.00 s"


@pytest.mark.parametrize("engine", ["heap", "count"])
def test_a_recorder_that_was_held_up_owns_up_to_the_longer_step(any_tally, engine):
    recorder = any_tally.start(engine, "--", "cat", stdin=subprocess.PIPE)
    print("ready", file=recorder.stdin, flush=True)
    assert recorder.stdout.readline() == "ready\n"
    recorder.send_signal(signal.SIGSTOP)
    time.sleep(1.2)
    recorder.send_signal(signal.SIGCONT)

    def longest_step():
        info = json.loads(any_tally("info", "--format", "json").stdout)
        return int(info["runs"][0]["settings"].get("step-ms", 0))
    wait_until(lambda: longest_step() >= 1200, "the long step in the file")
    any_tally.finish(recorder, input="")
    assert longest_step() >= 1200
