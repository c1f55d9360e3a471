"""The known answers of record, top and the daemon, on AArch64."""
import re
import subprocess

import pytest

from guests import SIGNING, on_machines
from harness import MS, TOLERANCE, about

pytestmark = pytest.mark.usefixtures("without_debug_files")

WITH_FRAME_POINTERS = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"
BUILDS = {"framed": WITH_FRAME_POINTERS, "framed_signed": f"{WITH_FRAME_POINTERS} {SIGNING}",
          "bare": "-fomit-frame-pointer", "bare_signed": f"-fomit-frame-pointer {SIGNING}"}
QUERY = ("with recursive n(i) as (select 1 union all select i + 1 from n limit 20000) "
         "select count(distinct hex(i * i)) from n")
SCRIPT = "import json; [json.dumps([i, {'i': i}]) for i in range(4000)]"


def assert_known_split(stacks, milliseconds):
    work = stacks.user().through("spin")
    assert work.total() == about(milliseconds)
    assert {stack[0] for stack in work} == {"_start"}
    for caller, share in ("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1):
        assert work.share("main", caller, "spin") == pytest.approx(share, rel=TOLERANCE)


@pytest.mark.parametrize("machine, capture, event", [
    *((machine, capture, "cpu-clock") for machine in ("4k", "16k", "unsigned")
      for capture in ("bpf", "perf", "timer")),
    *((machine, capture, "cycles") for machine in ("4k", "16k") for capture in ("bpf", "perf"))])
def test_known_split(tally, user_tally, sysctl, full_rate, build, capture, event):
    """A cycle takes a nanosecond. Only bpf needs a privilege."""
    runner = tally if capture == "bpf" else user_tally
    sysctl("kernel.perf_event_paranoid", 2 if capture == "perf" else 3)
    # A timer fires only at the kernel's tick, so it needs longer turns to tell them apart.
    scale = 100 if capture == "timer" else 3
    programs = [build("split.c", *flags.split(), name=name) for name, flags in BUILDS.items()]
    runner("record", "--capture", capture, "-e", event, "-F", "2999", "--", "sh", "-c",
           "; ".join(f"{program} {scale} 1" for program in programs))
    for name in BUILDS:
        assert_known_split(runner.folded("--process", name), 20 * scale)


@pytest.mark.parametrize("machine, capture", [("4k", "bpf"), ("16k", "perf"), ("16k", "timer")])
def test_debians_stripped_programs(tally, capture):
    repeats = 4 if capture == "timer" else 1
    tally("record", "--capture", capture, "-F", "2999", "--", "sh", "-c",
          'for i in $(seq $0); do sqlite3 :memory: "$1"; python3 -c "$2"; done',
          repeats, QUERY, SCRIPT)
    for name in "sqlite3", "python3":
        report = tally.json("--process", name, "--native")
        assert report["total"] > 50 * MS
        assert report["truncated"] <= 0.005 * report["total"], \
            tally.folded("--process", name, "--native").truncated()


@on_machines("16k")
def test_top_follows_the_whole_machine(tally, build):
    server = tally.spawn(build("server.c"), stdin=subprocess.PIPE)
    server.stdout.readline()
    view = tally.spawn("script", "--quiet", "--return", "--command", f"{tally.binary} top",
                       "/dev/null", stdin=subprocess.PIPE, env={"TERM": "linux"}, text=False)
    screen = b""
    while not re.search(rb"spin\b.*server", screen):
        assert (more := view.stdout.read1()), screen
        screen += more
    tally.finish(view, input=b"q")


def test_the_daemon_records_the_whole_machine(tally, build):
    # A folder of the host's cannot hold a socket.
    folder = tally.run("mktemp", "-d").strip()
    daemon = tally.start("daemon", "-o", folder, "-F", "2999")
    while f"process {daemon.pid}, in" not in (line := daemon.stderr.readline()):
        assert line
    tally.run(build("split.c", SIGNING), 3, 1)
    tally("ctl", folder, "flush")
    tally.run("sh", "-c", f"mkdir data; cp {folder}/*.tally data")
    assert_known_split(tally.folded("data"), 60)
    assert tally.folded("data").through("el0t_64_sync_[k]")
    daemon.terminate()
    tally.finish(daemon)
