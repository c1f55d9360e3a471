"""Hardware counters, as qemu emulates them: each instruction takes a cycle and a nanosecond."""
import pytest

from guests import MAX_RATE, on_machines
from harness import MS, about
from stand_ins import gap_kinds
from test_oprofile import Shell
from test_stat import stat, values

pytestmark = pytest.mark.usefixtures("full_rate", "without_debug_files")

COUNTERS = 7


@pytest.fixture
def loop(build):
    """Its argument is how many instructions it runs in counted()."""
    return build("counted_loop_aarch64.c")


def test_a_period_gives_each_sample_that_is_due(tally, capture, loop):
    tally("record", "--capture", capture, "-e", "cycles:uP@400000", "--", loop, 20 * MS)
    assert tally.folded().through("main", "counted").total() == pytest.approx(20 * MS, abs=400000)
    assert not gap_kinds(tally)


@on_machines("16k")
def test_a_precise_event_has_its_callers_in_both_spaces(tally):
    tally("record", "--capture", "bpf", "-e", "cycles:pp", "-F", "2999", "--",
          "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=50")
    in_kernel = tally.folded().through("vfs_read_[k]")
    assert in_kernel.share("read", "el0t_64_sync_[k]") == 1 and not in_kernel.truncated()
    assert "no more precisely than any other event" in tally("report").stdout


@pytest.mark.parametrize("machine, capture", [("4k", "bpf"), ("16k", "bpf"), ("4k", "perf")])
def test_throttling_is_a_gap(tally, capture, loop):
    """The kernel may lower its limit at any time, as the command does here."""
    tally("record", "--capture", capture, "-e", "cycles@200000", "--", "sh", "-c",
          f"sysctl -w {MAX_RATE}=1000; {loop} {20 * MS}")
    assert gap_kinds(tally) == ["unsampled"]
    assert "the kernel throttled sampling; give a longer period" in tally("info").stdout


def test_deep_stacks_leave_the_machine_a_high_rate(tally, capture, guest, loop):
    tally("record", "--capture", capture, "-e", "cycles:u@400000", "--", loop, 400 * MS, 300_000)
    assert int(guest.run("sysctl", "-n", MAX_RATE)) >= 5000
    assert tally.folded().through("counted").total() == pytest.approx(400 * MS, rel=0.3)


def test_stat_is_exact(user_tally, sysctl, loop):
    sysctl("kernel.perf_event_paranoid", 2)
    short, long = (stat(user_tally, "-e", "cycles,instructions", loop, count)[0]
                   for count in (10 * MS, 30 * MS))
    for event in "cycles", "instructions":
        assert values(long, event) - values(short, event) == pytest.approx(20 * MS, rel=0.001)


def test_stat_scales_events_that_take_turns(tally, loop):
    events = [f"instructions:{'u' * n}" for n in range(1, 2 * COUNTERS - 1)]
    result, = stat(tally, "-e", ",".join(events), loop, 200 * MS)
    assert [row["value"] for row in result["rows"]] == [about(200)] * len(events)
    assert all(0.4 < row["coverage"] < 0.6 for row in result["rows"])


def test_record_scales_an_event_while_it_takes_turns(tally, loop):
    # These leave it the counter of cycles, the only one whose overflows qemu reports in time.
    rivals = ",".join(f"instructions:{'u' * n}" for n in range(1, COUNTERS + 3))
    tally("record", "--capture", "perf", "-e", "cycles:u@500000", "--", "sh", "-c",
          f"{loop} {150 * MS}; {tally.binary} stat -e {rivals} {loop} {250 * MS}")
    assert tally.folded().through("counted").total() == about(400)
    assert "is scaled up" in tally("report").stdout


def test_an_event_that_the_processor_lacks_is_refused(tally):
    assert "cannot count it" in tally.error("record", "-e", "branch-misses", "true", status=125)


def test_oprofile_changes_between_two_counters_and_one(tally, loop):
    sh = Shell(tally)
    sh.env["PATH"] += ":/busybox"

    def samples():
        return [int(cell) for cell in sh.rows(f"opreport -l {loop}")["counted"][:-1:2]]

    work = f"{loop} {400 * MS}; opcontrol --stop; opcontrol --dump"
    sh(f"opcontrol --session-dir=$(mktemp -d) --image={loop} --start "
       f"-e CPU_CYCLES:1000000:0:0:1 -e INST_RETIRED:10000000:0:0:1; {work}")
    # The counters are the CPU's, so the daemon's own work shifts where their overflows fall.
    assert samples() == [pytest.approx(400, rel=0.1), pytest.approx(40, rel=0.25)]
    daemon = sh("opcontrol --status").splitlines()[0]
    sh(f"opcontrol --reset; opcontrol -e CPU_CYCLES:2000000:0:0:1 --start; {work}")
    assert samples() == [pytest.approx(200, rel=0.1)]
    assert sh("opcontrol --status; opcontrol --shutdown").startswith(daemon)
