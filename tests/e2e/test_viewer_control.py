"""The control panel and the daemon's settings. Each daemon sees only the test's own program."""
import json
import subprocess

import pytest

from harness import let_run, needs_root, wait_until
from viewing import serve

pytestmark = needs_root


@pytest.fixture
def program(own_program):
    return own_program("faults.c")


@pytest.fixture
def folder(tally):
    yield tally.directory / "data"
    tally("ctl", tally.directory / "data", "shutdown", status=None)


def status(tally, folder):
    return json.loads(tally("ctl", folder, "status", "--format", "json").stdout)


def press(page, label):
    page.click(f"button:text-is('{label}')")


@pytest.mark.parametrize("ender", ["panel", "ctl"])
def test_start_goes_on_with_the_settings_of_the_last_daemon(tally, page, folder, program, ender):
    tally("daemon", "--background", "--image", program, "--max-age", "90d", "--tag", "a #1", folder)
    tally("ctl", folder, "set", "frequency=77")
    page.open(serve(tally, "--control", folder), view="control")
    if ender == "panel":
        press(page, "Shut down")
    else:
        tally("ctl", folder, "shutdown")
    page.wait_for_text(".headline h2", "Not running")
    assert page.inputValue("[name=image]") == str(program)
    press(page, "Start")
    page.wait_for_text(".headline h2", "Recording")
    settings = status(tally, folder)["settings"]
    assert [settings[key] for key in ("image", "frequency", "max-age")] == [
        [str(program)], "77", "90d"]


def test_settings_that_cannot_work_are_not_saved(tally, page, folder, program):
    folder.mkdir()
    kept = f"image = {program}\n"
    (folder / "panel.conf").write_text(kept)
    page.resize(420, 640)
    page.open(serve(tally, "--control", folder), view="control")
    page.fill("[name=cgroup]", "no/such/group")
    press(page, "Save settings")
    page.wait_for_text("form .buttons", "Not saved")
    page.wait_for_text(".complaint", "there is no cgroup no/such/group")
    assert page.box(".complaint")["top"] >= page.box(".control")["top"] - 1
    page.fill("[name=cgroup]", "")
    page.uncheck("[value=cpu-clock]")
    press(page, "Save settings")
    page.wait_for_text(".complaint", "at least one event")
    page.check("[value=cpu-clock]")
    page.fill("[name=image]", "/no/such/program")
    press(page, "Save settings")
    page.wait_for_text(".complaint", "/no/such/program")
    assert (folder / "panel.conf").read_text() == kept


@pytest.mark.slow
def test_a_rate_applies_to_an_event_that_is_no_clock(tally, folder, program):
    tally("daemon", "--background", "--image", program, "-e", "page-faults", folder)
    assert "page-faults@1 " in status(tally, folder)["summary"]
    assert "page-faults at 500 Hz" in tally("ctl", folder, "set", "frequency=500").stdout
    worker = tally.spawn(program, stdin=subprocess.PIPE)
    let_run(worker.pid, 1000)
    faults = int(tally.finish(worker, input="").stdout)
    tally("ctl", folder, "stop")
    samples = tally.json("-m", "samples", folder)["total"]
    assert 250 < samples < faults / 20
    total = tally.json("-m", "page-faults", folder)["total"]
    assert total == pytest.approx(faults, rel=0.25)  # five standard errors of 400 samples


@pytest.mark.parametrize("chosen_by", ["page", "option"])
def test_a_metric_that_is_gone_gives_way(tally, page, folder, program, chosen_by):
    tally("daemon", "--background", "--image", program, "-F", "499", folder)
    tally.spawn(program, stdin=subprocess.PIPE)
    wait_until(lambda: status(tally, folder)["samples"], "samples")
    tally("ctl", folder, "flush")
    by_option = chosen_by == "option"
    page.open(serve(tally, "--control", *["-m", "cpu"] * by_option, folder), view="control",
              **{} if by_option else {"metric": "cpu"})
    page.uncheck("[value=cpu-clock]")
    page.check("[value=page-faults]")
    press(page, "Save settings")
    page.wait_for_text("[aria-label=Metric]", "page-faults")
    page.choose("#tabs >> text=Table")
    assert "cannot be shown" not in page.textContent("#stage")
    page.wait_for_text("#stage", "touch_pages")
    assert page.inputValue("[aria-label=Metric]") == "page-faults"
