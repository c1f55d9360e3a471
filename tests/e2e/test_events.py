"""Events other than CPU time: their names, tally events, and recording them."""
import glob
import json
import re

import pytest

from harness import PARANOID, ROOT, TOLERANCE, about, needs_perf_events, needs_root
from processors import require_x86_64

UNITS = "/sys/bus/event_source/devices"
HAS_COUNTERS = bool(glob.glob(f"{UNITS}/cpu") + glob.glob(f"{UNITS}/*/cpus"))
needs_counters = pytest.mark.skipif(not HAS_COUNTERS, reason="needs hardware counters")
GETPPID = "syscalls:sys_enter_getppid"
PAGES = 3000


@pytest.fixture
def program(build):
    return build("waits.c", "-w")


def pretending(model):
    """Elsewhere libpfm has no tables of x86's models."""
    require_x86_64()
    return {"LIBPFM_FORCE_PMU": model}


def encode(tally, name, model=None):
    line = tally("events", "--encode", name, env=model and pretending(model)).stdout
    return {key: int(value, 0) for key, value in re.findall(r"(\w+)=(\w+)", line)}


# The numbers of models are those of Intel's and AMD's manuals: the unit mask, then the event.
@pytest.mark.parametrize("model, name, kind, config", [
    (None, "page-faults", 1, 2), (None, "cs", 1, 3), (None, "branch-misses", 0, 5),
    (None, "L1-dcache-load-misses", 3, 0x10000), (None, "dTLB-stores", 3, 0x103),
    (None, "r1a8", 4, 0x1a8), ("skl", "CPU_CLK_UNHALTED", 0, 0), ("skl", "INST_RETIRED", 0, 1),
    ("skl", "L2_RQSTS:MISS", 4, 0x3f24), ("skl", "mem_load_retired.l3_miss", 4, 0x20d1),
    ("skl", "BR_MISP_RETIRED:CONDITIONAL", 4, 0x1c5), ("skl", "L2_RQSTS:0x21", 4, 0x2124),
    ("skl", "UOPS_ISSUED:ANY:c=1:i", 4, 0x180010e), ("amd64_fam19h_zen3", "INST_RETIRED", 0, 1),
    ("amd64_fam19h_zen3", "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED", 4, 0xc3),
    ("amd64_fam19h_zen3", "LS_DISPATCH:LD_DISPATCH:STORE_DISPATCH", 4, 0x329),
    ("amd64_fam19h_zen3", "RETIRED_FUSED_INSTRUCTIONS", 4, 0x1000000d0)])
def test_encodings(tally, model, name, kind, config):
    encoding = encode(tally, name, model)
    assert (encoding["type"], encoding["config"]) == (kind, config)


@pytest.mark.parametrize("name, expected", [
    ("cycles", (1, 1, 0)), ("cycles:u", (1, 0, 0)), ("cycles:k:pp@100000", (0, 1, 2)),
    ("L2_RQSTS:MISS:ukp", (1, 1, 1)), ("software/config=2/u", (1, 0, 0))])
def test_modifiers(tally, name, expected):
    encoding = encode(tally, name, "skl")
    assert (encoding["user"], encoding["kernel"], encoding["precision"]) == expected


@needs_perf_events
@pytest.mark.parametrize("event, expected", [
    ("pagefaults", "did you mean page-faults"), ("l2_rqst", "did you mean L2_RQSTS"),
    ("L2_RQSTS:NONE", "tally events L2_RQSTS shows"), ("cs@0", "after the @"), ("cs,", "1 to"),
    ("cs,cs", "named twice"), ("cpu-clock@100", "the safe limit is cpu-clock@"),
    ("nowhere/event=1/", "no unit nowhere"), ("software/bad=1/", "no term or event bad")])
def test_refusals(tally, event, expected):
    assert expected in tally.error("record", "-e", event, "--", "touch", "ran", status=125,
                                   env=pretending("skl"))
    assert not list(tally.directory.iterdir())


@needs_perf_events
@pytest.mark.skipif(HAS_COUNTERS, reason="needs a machine without hardware counters")
@pytest.mark.parametrize("command", ["record", "stat"])
def test_no_event_is_swapped(any_tally, command):
    message = any_tally.error(command, "-e", "page-faults,cycles", "--", "true", status=125)
    assert "cycles: this machine has no hardware counters; try -e cpu-clock" in message


@needs_perf_events
def test_listing(any_tally):
    rows = {row["name"]: row for row in json.loads(any_tally(
        "events", "--format", "json", env=pretending("skl")).stdout)["rows"]}
    is_limited = any_tally.user is not None and PARANOID == 2
    assert not is_limited or rows["page-faults"]["works"] == "in user space"
    assert HAS_COUNTERS or rows["cycles"]["works"] == rows["L2_RQSTS"]["works"] == "no counters"
    assert {"name": "MISS", "value": 0x3f}.items() <= next(
        mask for mask in rows["L2_RQSTS"]["unit_masks"] if mask["name"] == "MISS").items()


def test_searching(tally):
    found = tally("events", "FAULTS", "disk").stdout.splitlines()[1:]
    assert [line.split()[0] for line in found] == ["minor-faults", "major-faults"]
    assert ":DEMAND_DATA_RD_MISS" in tally("events", "l2_rqsts",
                                           env=pretending("skl")).stdout
    assert "nearest names are cycles" in tally.error("events", "cycels")


@needs_root
def test_every_fault_has_its_stack(tally, program):
    tally("record", "-e", "page-faults", "--", program, "events")
    stacks = tally.folded()
    assert stacks.through("events", "touches").total() == pytest.approx(PAGES, rel=0.1)
    assert stacks.through("worker", "touches").total() == pytest.approx(2 * PAGES, rel=0.1)
    assert (tally.json()["metric"], tally.json()["unit"]) == ("page-faults", "count")


def test_several_events_side_by_side(tally, recorder, program):
    tally(*recorder, "-e", "page-faults:u@100", "-e", "cpu-clock", "--", program, "events")
    rows = tally.rows()
    assert rows["spin"]["metrics"]["cpu"]["total"] == about(100)
    assert rows["touches"]["metrics"]["page-faults:u"]["self"] == pytest.approx(3 * PAGES, abs=400)
    assert tally.json("-m", "page-faults")["total"] % 100 == 0
    heading, first = tally("report").stdout.split("\n\n")[1].splitlines()[:2]
    assert heading.split()[:3] == ["self", "total", "page-faults:u"] and "touches" in first
    assert re.search(r"event +page-faults:u@100, cpu-clock\n", tally("info").stdout)


@needs_root
def test_a_precise_event_has_its_callers_in_both_spaces(tally, recorder, build):
    # So many processes bring in the clocks of the CPUs as well.
    tally(*recorder, "-e", "cpu-clock:p", "--", "sh", "-c",
          f"for i in $(seq 10); do {build('split.c')} 1 1; done; "
          "dd if=/dev/zero of=/dev/null bs=1M count=1000")
    stacks = tally.folded()
    assert stacks.through("main", "sixty", "spin").total() == about(120)
    in_kernel = stacks.through("vfs_read_[k]")
    assert in_kernel and not [name for name in in_kernel.names() if re.search(r"0xf|unknown", name)]


@needs_root
def test_pages_that_the_ring_refuses_are_no_fault_of_the_stack(tally, build):
    refuser = build("refuse_ring.c", "-shared", "-fPIC", f"-I{ROOT}/src")
    tally("record", "--capture", "bpf", "--", build("split.c"), 1, 5,
          env={"LD_PRELOAD": str(refuser)})
    report = tally.json()
    assert report["truncated_by"] == {"buffer_full": report["truncated"]} and not report["lost"]
    assert tally.folded().truncated().through("spin").total() == about(100)


@needs_perf_events
@pytest.mark.skipif(PARANOID < 2, reason="needs perf_event_paranoid = 2")
def test_an_ordinary_user_is_told_what_is_left_out(user_tally, program):
    user_tally("record", "-e", "page-faults", "--", program, "events")
    assert user_tally.selves("page-faults")["touches"] == pytest.approx(3 * PAGES, rel=TOLERANCE)
    assert "page-faults:u@" in user_tally("info").stdout
    assert "Only the page-faults in user space" in user_tally("report").stdout
    for event in "cs", "page-faults:k", GETPPID:
        assert "root" in user_tally.error("record", "-e", event, "--", "true", status=125)


@needs_root
def test_tracepoints_of_threads_and_children_alone(tally, recorder, program, tracefs):
    tally.spawn(program, "flood")
    tally(*recorder, "-e", GETPPID, "--", program, "events", under=tracefs)
    stacks = tally.folded()
    assert stacks.total() == 40 and stacks.through("worker", "asks").total() == 20


@pytest.mark.slow
@needs_root
@pytest.mark.parametrize("period, margin", [("@1000", 0), ("", 0.1)])
def test_a_flood_of_events_keeps_its_total(tally, program, tracefs, period, margin):
    tally("record", "-e", GETPPID + period, "--", program, "flood", under=tracefs)
    report = tally.json()
    assert report["total"] == pytest.approx(1_000_000, rel=margin) and not report["lost"]


@needs_counters
def test_cycles_and_instructions(tally, recorder, program):
    tally(*recorder, "-e", "CPU_CLK_UNHALTED:P,instructions", "--", program, "events")
    assert 0.1 < tally.rows()["spin"]["ratios"]["instructions-per-cycle"] < 10
    assert "IPC" in tally("report").stdout
    assert "safe limit" in tally.error("record", "-e", "cycles@100", "true", status=125)
