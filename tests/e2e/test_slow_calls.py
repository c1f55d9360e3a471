"""A real program with one slow request in 200, from its spans to the cause."""
import pytest

from harness import MS, ROOT, needs_perf_events, needs_root
from spanning import spans

SLOWEST = ("--slowest", "0.5%")


@pytest.fixture
def program(build):
    return build("slow_requests.c", "-pthread", f"-I{ROOT / 'include'}")


@pytest.fixture(params=[pytest.param("bpf", marks=needs_root),
                        pytest.param("perf", marks=needs_perf_events), "timer"])
def recording(request, program):
    """Records with each capture, as an ordinary user where that can be done."""
    tally = request.getfixturevalue("tally" if request.param == "bpf" else "user_tally")

    def record(cause, *options):
        tally("record", "--capture", request.param, *options, "--", program, cause)
        return tally
    return record


def contrast_of(tally):
    [row] = tally.json("--spans", *SLOWEST)["rows"]
    return row["contrast"], {entry["function"]: entry for entry in row["contrast"]["rows"]}


def test_the_slow_path_fills_the_slowest_calls(recording):
    tally = recording("compute")
    request = spans(tally)["request"]
    assert request["count"] == 1000 and request["median_ns"] < MS < 40 * MS <= request["max_ns"]
    assert tally.folded(*SLOWEST).share("rebuild") > 0.9
    whole, rows = contrast_of(tally)
    assert rows["rebuild"]["slow_cpu_ns"] > 0.9 * whole["slow_cpu_ns"]


def test_the_slow_calls_wait_is_named(recording):
    whole, rows = contrast_of(recording("sleep", "--wall"))
    assert rows["flush"]["slow_wait_ns"] > 30 * MS > whole["slow_cpu_ns"]


@needs_root
def test_slow_calls_name_their_wait_and_who_caused_it(tally, program):
    tally("record", "--wall", "--", program, "lock")
    _, rows = contrast_of(tally)
    assert rows["update"]["slow_wait_ns"] > 10 * MS > rows["update"]["slow_cpu_ns"]
    assert tally.folded("-m", "caused-wait", *SLOWEST).share("compact") > 0.9
    # The short sleeps between the requests are in none of them.
    assert tally.folded("-m", "blocked").through("idle")
    assert not tally.folded("-m", "blocked", "--span", "request").through("idle")
