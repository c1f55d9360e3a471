"""The spans and marks of tally.h, and record --span."""
import pytest

import attaching
import test_span_probes
import test_span_recording
from guests import SIGNING, on_machines
from spanning import counts, marks, missing
from test_marks import test_pool  # noqa: F401
from test_span_probes import program, test_attaching_leaves_other_processes_alone  # noqa: F401
from test_span_recording import test_nothing_is_written_into_a_library, users  # noqa: F401

pytestmark = pytest.mark.usefixtures("quick_runs")

TIMER = ("record", "--capture", "timer")


@pytest.mark.parametrize("machine, capture, linking", [
    ("4k", "bpf", "static"), ("4k", "perf", "dynamic"), ("16k", "timer", "dynamic")])
def test_first_and_last_moments(tally, users, capture, linking):  # noqa: F811
    test_span_recording.test_first_and_last_moments(tally, ("record", "--capture", capture), users,
                                                    linking)


@on_machines("16k")
def test_durations_and_marks_agree_with_the_program(user_tally, users):  # noqa: F811
    test_span_recording.test_durations_and_marks_agree_with_the_program(user_tally, TIMER, users)


def test_running_program(user_tally, users):  # noqa: F811
    process = attaching.start(user_tally, users(), "serve")
    attaching.let_work(process, 2000)
    with attaching.attached(user_tally, process.pid, command=TIMER):
        attaching.let_work(process, 20)
    assert counts(user_tally) == {"served": 20}
    assert marks(user_tally) == ["request"] and not missing(user_tally)
    user_tally.finish(process)


@pytest.mark.parametrize("machine, flags", [
    ("4k", ()), ("16k", ("-DADDRESSES_TAKEN", SIGNING))], ids=["at the calls", "inside"])
def test_every_way_to_end(tally, own_program, flags):
    test_span_probes.test_every_way_to_end(tally, own_program, flags)
