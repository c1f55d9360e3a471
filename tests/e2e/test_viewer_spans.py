"""Spans on the viewer's lanes."""
import pytest

from harness import MS
from profile_file import SECOND, UNFINISHED, Profile
from viewing import HOSTILE, ask, export, serve, waits

STRIP = "canvas.spans"
ROW_HEIGHT = 12


def requests():
    """A request every 10 ms for 10 s. That at 5 s takes 400 ms, half of them in a query."""
    profile = Profile()
    worker = profile.thread(100, 101, "worker")
    for start in range(0, 10 * SECOND, 10_000):
        if not 5 * SECOND <= start < 5_400_000:
            profile.span(HOSTILE, start, 1000)
    profile.span(HOSTILE, 5 * SECOND, 400_000).span("query", 5_100_000, 200_000)
    profile.spin("main;handle;rebuild", 400, time=5_200_000)
    profile.spin("main;handle;parse", 900, time=2_000_500)
    return profile.spin("work", 70, time=5_200_000, thread=worker)


def point_at(page, share, row):
    box = page.box(STRIP)
    place = box["x"] + share * box["width"], box["y"] + (row + 0.5) * ROW_HEIGHT
    page.mouse.move(*place)
    return place


def test_a_click_filters_to_one_span(tally, page):
    requests().write(tally.profile)
    page.open(serve(tally))
    red, green, _, _ = page.color_at(STRIP, 0.539, 2)
    assert red > green + 50
    assert page.color_at(STRIP, 0.2, 2)[3] == 0 < page.color_at(STRIP, 0.2, 6)[3]
    point_at(page, 0.2, 0)
    assert page.textContent("#tip").startswith(f"{HOSTILE} · 1.0 ms · at 2.0")
    point_at(page, 0.52, 1)
    assert page.textContent("#tip").startswith("query · 200 ms")
    place = point_at(page, 0.52, 0)
    assert "400 ms · among the slowest 1%" in page.textContent("#tip")
    page.mouse.click(*place)
    page.settle()
    assert page.textContent(".chip") == f"span{HOSTILE}400 ms"
    assert page.total() == 400 * MS
    page.back()
    assert page.total() == 1370 * MS


@pytest.mark.parametrize("address", [serve, export])
def test_a_span_shows_who_held_it_up(tally, page, address):
    waits().write(tally.profile)
    page.open(address(tally), view="table", metric="caused-wait")
    page.mouse.click(*point_at(page, 0.3, 0))
    page.settle()
    assert [row[:3] for row in page.rows()][0] == [1500 * MS, 1500 * MS, "unlock"]
    assert page.total() == 1500 * MS
    page.select("Metric", "wall")
    assert page.total() == 1600 * MS


def test_an_exported_page_shows_spans(tally, page):
    requests().write(tally.profile)
    tally("export", "--format", "html", "-o", "page.html", "--slowest", "1")
    page.open((tally.directory / "page.html").as_uri())
    assert page.total() == 400 * MS and page.color_at(STRIP, 0.2, 6)[3] == 0
    point_at(page, 0.52, 0)
    assert "400 ms" in page.textContent("#tip")


def test_lanes_keep_to_the_filter_of_the_command_line(tally):
    requests().write(tally.profile)
    url = serve(tally, "--slowest", "1", "--span", "<*")
    [lane] = ask(url, "timeline")["lanes"]
    assert [(span["since"], span["is_slow"]) for span in lane["spans"]] == [(5, True)]
    assert "in the 1 slowest of 961 calls" in ask(url, "table")["facts"]


def test_of_many_spans_the_longest_are_sent(tally):
    profile = Profile().spin("main", 1)
    idle = profile.thread(100, 101, "unsampled")
    for start in range(0, 10 * SECOND, 500):
        profile.span("call", start, 90 if start == 7_654_000 else 10, idle)
    profile.span("call", 9 * SECOND, SECOND, idle, flags=UNFINISHED).write(tally.profile)
    url = serve(tally)
    spans = ask(url, "timeline")["lanes"][1]["spans"]
    assert len(spans) <= 1000
    assert [(span["since"], span["is_unfinished"]) for span in spans if span["is_slow"]] == [
        (7.654, False), (9, True)]
    zoomed = ask(url, "timeline", **{"from": 1, "to": 1.01})["lanes"][1]["spans"]
    assert len(zoomed) == 20
