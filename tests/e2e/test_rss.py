"""The resident memory of each process, as record keeps it and as reports show it."""
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import KIB, MIB, needs_perf_events, wait_until


def mebibytes(count):
    return pytest.approx(count * MIB, abs=MIB)


def resident(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * KIB


def series_by_pid(runner, *file):
    output = runner("info", "--format", "json", *file, status=None).stdout
    return {series["pid"]: series for series in json.loads(output or "{}").get("series", [])}


class Workers:
    """The workers of forking_server.c, whose input and output are those of `process`."""

    def __init__(self, process):
        self.process = process
        lines = [process.stdout.readline().split() for _ in range(3)]
        self.pids = {name: int(pid) for name, pid in lines}

    def work(self, runner, recorder=None):
        """Marks their work as from "idle", and returns their sizes once the profile has them."""
        def are_idle():
            series = series_by_pid(runner)
            return all(pid in series and abs(series[pid]["last"] - resident(pid)) < MIB / 2
                       for pid in self.pids.values())
        wait_until(are_idle, "the first readings")
        runner("ctl", (recorder or self.process).pid, "mark", "idle")
        print(file=self.process.stdin, flush=True)
        assert [self.process.stdout.readline() for _ in range(3)] == ["worked\n"] * 3
        sizes = {name: resident(pid) for name, pid in self.pids.items()}

        def has_seen():
            series = series_by_pid(runner)
            return (series[self.pids["growing"]]["last"] > sizes["growing"] - MIB
                    and series[self.pids["spiking"]]["maximum"] > 96 * MIB
                    and series[self.pids["spiking"]]["last"] < sizes["spiking"] + MIB)
        wait_until(has_seen, "the last readings")
        return sizes

    def check(self, runner, sizes):
        rows = runner.json("--by", "process", "--sort", "rss-growth", "--since", "idle")["rows"]
        assert rows[0]["pid"] == self.pids["growing"]
        by_pid = {row["pid"]: row["rss"] for row in rows if "rss" in row}
        rss = {name: by_pid[pid] for name, pid in self.pids.items()}
        assert {name: span["last"] / MIB for name, span in rss.items()} == pytest.approx(
            {name: size / MIB for name, size in sizes.items()}, abs=1)
        assert {name: span["growth"] for name, span in rss.items()} == {
            "steady": mebibytes(0), "growing": mebibytes(64), "spiking": mebibytes(0)}
        assert rss["spiking"]["highest"] - rss["spiking"]["first"] == mebibytes(96)


@pytest.fixture
def server(build):
    return build("forking_server.c", "-w")


def record_launched(runner, server, *options):
    workers = Workers(runner.start("record", *options, "--", server, "memory",
                                   stdin=subprocess.PIPE))
    sizes = workers.work(runner)
    runner.finish(workers.process)
    workers.check(runner, sizes)
    return workers


def test_launched(tally, capture, server):
    record_launched(tally, server, "--capture", capture)


def test_the_timer_capture(user_tally, server):
    record_launched(user_tally, server, "--capture", "timer")


@needs_perf_events
def test_attached(any_tally, server):
    workers = Workers(any_tally.spawn(server, "memory", stdin=subprocess.PIPE))
    recorder = any_tally.start("record", "-p", workers.process.pid)
    sizes = workers.work(any_tally, recorder)
    recorder.send_signal(signal.SIGINT)
    any_tally.finish(recorder)
    workers.check(any_tally, sizes)
    series = series_by_pid(any_tally)
    assert series[workers.process.pid]["last"] == pytest.approx(resident(workers.process.pid),
                                                                abs=MIB / 2)
    assert series[workers.pids["steady"]]["points"] <= 4


def test_outputs(tally, server):
    pid = record_launched(tally, server).pids["growing"]
    heading, first = tally("info").stdout.split("\n  series ")[1].splitlines()[:2]
    assert "growth" in heading and re.search(rf" {pid} .* \+6\d\.\d MiB", first)
    report = tally("report", "--by", "process").stdout
    assert "RSS first" in report and re.search(rf"\+6\d\.\d MiB +{pid} ", report)
    assert "--by process" in tally.error("report", "--sort", "rss-growth")


def test_a_range_of_time(tally, server):
    workers = Workers(tally.start("record", "--", server, "memory", stdin=subprocess.PIPE))
    pid = workers.pids["growing"]
    workers.work(tally)
    tally("ctl", workers.process.pid, "mark", "grown")
    tally.finish(workers.process)

    def growth(*options):
        row, = tally.json("--by", "process", "--sort", "rss-growth", "--pid", pid, *options)["rows"]
        return row["rss"]["growth"]

    assert growth("--since", "grown") == mebibytes(0)
    assert growth("--since", "idle", "--until", "grown") == mebibytes(64)
    tally("export", "--format", "tally", "--until", "idle", "-o", "before.tally")
    assert series_by_pid(tally, "before.tally")[pid]["maximum"] < 32 * MIB
    tally("export", "--format", "tally", "--since", "idle", "-o", "after.tally")
    assert growth("after.tally") == mebibytes(64)
