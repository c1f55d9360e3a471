"""The viewer on what is still being recorded, and its control panel."""
import json
import subprocess

import pytest

from harness import MS, needs_root, wait_until
from viewing import fetch, serve, shop


def test_it_follows_a_recording(tally, page, build):
    recorder = tally.start("record", "--", build("server.c"), stdin=subprocess.PIPE)
    wait_until(lambda: tally("report", status=None).returncode == 0, "the first samples")
    page.open(serve(tally))
    page.waitForSelector(".live")
    page.settle()
    wait_until(lambda: not page.textContent("#notices"), "no warning")
    first = page.total()
    wait_until(lambda: page.total() > first, "more samples")
    tally.finish(recorder, status=None)
    whole = tally.json()["total"]
    wait_until(lambda: page.total() == whole and not page.isVisible(".live"), "the end")


def test_it_follows_a_count(tally, page, build):
    recorder = tally.start("count", "--", build("count_steps.c"), stdin=subprocess.PIPE)
    wait_until(lambda: tally("report", status=None).returncode == 0, "the first step")
    page.open(serve(tally))
    page.waitForSelector(".live")
    page.settle()
    first = page.total()
    print("a", file=recorder.stdin, flush=True)
    wait_until(lambda: page.total() > first + 2_000_000, "the next step")
    tally.finish(recorder, input="")
    whole = tally.json()["total"]
    wait_until(lambda: page.total() == whole and not page.isVisible(".live"), "the end")


def test_a_new_recording_replaces_the_old_and_keeps_the_zoom(tally, page):
    shop().write(tally.profile)
    page.open(serve(tally))
    page.zoom(0.1, 2)
    shop(parse=50).write(tally.directory / "next").replace(tally.profile)
    wait_until(lambda: page.total() == 750 * MS, "the new file")
    assert (page.subject(), page.figures()["its self"]) == ("parse", 50 * MS)


@pytest.fixture
def folder(tally, own_program):
    """For a daemon that sees only the test's own program, whatever the panel does."""
    folder = tally.directory / "data"
    folder.mkdir()
    (folder / "panel.conf").write_text(f"image = {own_program('server.c')}\n")
    yield folder
    tally("ctl", folder, "shutdown", status=None)


def status(tally, folder):
    return json.loads(tally("ctl", folder, "status", "--format", "json").stdout)


@needs_root
def test_the_panel_runs_the_daemon(tally, page, folder):
    program = tally.directory / "server"
    viewer = tally.start("view", "--control", "--no-open", folder)
    page.open(viewer.stdout.readline().strip())
    assert page.textContent(".headline h2") == "Not running"
    assert page.inputValue("[name=image]") == str(program) and page.isChecked("[value=cpu-clock]")
    page.fill("[name=frequency]", "often")
    page.click("button:text-is('Start')")
    page.wait_for_text(".complaint", "often")
    page.fill("[name=frequency]", "499")
    page.check("[value=page-faults]")
    page.click("button:text-is('Start')")
    page.wait_for_text(".headline h2", "Recording")
    tally.spawn(program, stdin=subprocess.PIPE)
    wait_until(lambda: page.figures(".tiles")["Samples a second"] > 0, "samples")
    assert page.figures(".tiles")["Running time"] > 0
    page.choose("#tabs >> text=Table")
    page.wait_for_text("#stage", "spin")
    assert "page-faults" in page.textContent("[aria-label=Metric]")

    page.goto("about:blank")
    viewer.terminate()
    tally.finish(viewer)
    assert status(tally, folder)["state"] == "recording"
    page.open(serve(tally, "--control", folder), view="control")
    page.click("button:text-is('Stop')")
    page.wait_for_text(".headline h2", "Stopped")
    assert status(tally, folder)["state"] == "stopped"
    page.click("button:text-is('Shut down')")
    page.wait_for_text(".headline h2", "Not running")
    page.reload()
    page.settle()
    assert page.inputValue("[name=frequency]") == "499" and page.isChecked("[value=page-faults]")


def test_the_panel_sets_nothing_else(tally, folder):
    url = serve(tally, "--control", folder) + "api/control"
    kept = (folder / "panel.conf").read_text()
    settings = json.loads(fetch(url).data)["settings"]
    for bad in [{"output": ["elsewhere"]}, {"cpu": ["0\noutput = elsewhere"]}, {"cpu": "0"},
                {"frequency": ["-1"]}, {"event": [3]}]:
        assert fetch(url, json.dumps({"action": "set", "settings": settings | bad})).status == 400
    for body in "", "[", '{"action": "set"}', '{"action": "dance"}':
        assert fetch(url, body).status == 400
    assert (folder / "panel.conf").read_text() == kept


def test_the_panel_keeps_what_it_does_not_set(tally, folder):
    url = serve(tally, "--control", folder) + "api/control"
    config = folder / "panel.conf"
    config.write_text("rotate = 3s\n" + config.read_text())
    order = json.dumps({"action": "set", "settings": json.loads(fetch(url).data)["settings"]})
    assert fetch(url, order).status == 200 and 'rotate = "3s"' in config.read_text()
    garbled = "typo\n" + config.read_text()
    config.write_text(garbled)
    assert fetch(url, order).status == 400 and config.read_text() == garbled
