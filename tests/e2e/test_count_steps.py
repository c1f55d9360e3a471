"""Counts reach the file while the program runs, and their totals stay exact."""
import json
import subprocess

import pytest

from harness import wait_until

BURN = 2_000_002


class Run:
    """A count of a program that does what it is told, and waits in between."""

    def __init__(self, tally, build, options):
        self.tally = tally
        # Without debug information, which gives a function its source some time after its name.
        program = build("count_steps.c", "-g0")
        self.recorder = tally.start("count", *options, "--", program, stdin=subprocess.PIPE)
        assert self.recorder.stdout.readline() == "ready\n"

    def do(self, letters):
        for letter in letters:
            print(letter, file=self.recorder.stdin, flush=True)
            assert self.recorder.stdout.readline() == "done\n"

    def await_self(self, name, cost):
        wait_until(lambda: self.tally.rows().get(name, {}).get("self") == cost,
                   f"{name} to reach the file")

    def file_time(self):
        """A time after all that the file has."""
        runs = json.loads(self.tally("info", "--format", "json").stdout)["runs"]
        return f"{runs[0]['duration_ns'] // 1000 + 1}us"

    def finish(self):
        self.tally.finish(self.recorder, input="")


@pytest.fixture(params=[("--no-stacks",), (), ("--cache", "--branches")], ids=str)
def run(any_tally, build, request):
    return Run(any_tally, build, request.param)


def burns(tally, *filters):
    """How often each burner ran, by costs, calls, stacks and the call that is still open."""
    rows, stacks = tally.rows(*filters), tally.folded(*filters)
    found = {name[-1]: row["calls"] for name, row in rows.items() if name.startswith("burn_")}
    for letter, calls in found.items():
        name = f"burn_{letter}"
        assert rows[name]["self"] == rows[name]["total"] == calls * BURN
        assert stacks.through(name).total() == calls * BURN
    on_main = sum(calls for letter, calls in found.items() if letter != "t")
    assert rows["main"]["total"] - on_main * BURN in range(BURN // 10)
    return found


def test_a_running_count_can_be_read_and_cut_by_time(run):
    run.do("aa")
    run.await_self("burn_a", 2 * BURN)
    assert burns(run.tally) == {"a": 2}
    between = run.file_time()
    run.do("bbb")
    run.finish()
    assert burns(run.tally, "--until", between) == {"a": 2}
    assert burns(run.tally, "--since", between) == {"b": 3}
    assert burns(run.tally) == {"a": 2, "b": 3}


def test_a_killed_recorder_keeps_what_came_before(run):
    run.do("atb")
    run.await_self("burn_b", BURN)
    run.recorder.kill()
    run.tally.finish(run.recorder, input="", status=-9)
    assert burns(run.tally) == {"a": 1, "t": 1, "b": 1}


def test_zeroing_takes_back_what_is_in_the_file(run):
    run.do("amtb")
    run.await_self("burn_b", BURN)
    run.do("za")
    run.await_self("burn_a", 2 * BURN)
    run.do("zaaa")
    run.finish()
    assert burns(run.tally) == {"a": 4}
    assert burns(run.tally, "--until", "1") == {"a": 1}
    run.tally("export", "--format", "tally", "-o", "copy.tally")
    assert burns(run.tally, "copy.tally") == {"a": 4}


def test_zeroing_leaves_other_processes_alone(tally, build):
    run = Run(tally, build, ())
    run.do("fb")
    run.await_self("burn_b", BURN)
    run.do("z")
    run.finish()
    assert burns(tally) == {"a": 1}


def test_steps_change_no_cost_call_or_jump(tally, build):
    """The burners' loops and the reading of lines have branches that some steps never take."""
    def export(waits):
        run = Run(tally, build, ["--reproducible"])
        for count in 1, 2:
            run.do("a")
            if waits:
                run.await_self("burn_a", count * BURN)
        run.finish()
        lines = tally("export", "--format", "callgrind").stdout.splitlines()
        return sorted(line for line in lines if line.startswith(("jcnd", "jump", "calls", "total")))

    def counts(lines):
        return sorted(line.split()[0] for line in lines) + lines[-1:]
    assert any(line.startswith("jcnd") for line in export(False))
    assert counts(export(True)) == counts(export(False))


@pytest.mark.parametrize("at_once", ["1", "40"])
def test_short_threads_keep_their_own_counts_across_steps(tally, build, at_once):
    count = 4000
    tally("count", "--", build("count_short_threads.c", "-pthread"), str(count), at_once)
    assert tally.selves("instructions")["work"] == count * (count + 2)
    assert tally.selves("instructions", "--thread", "3777")["work"] == 2 * 3777 + 1
