"""The viewer's pictures and labels say what their figures are."""
import json

from harness import MIB, MS, wait_until
from profile_file import HEAP, SECOND, SUM, Profile
from viewing import ask, serve, shop


def test_memory_that_is_held_is_drawn_level(tally, page):
    profile = Profile((*HEAP, ("alloc-count", "count", SUM, 0)))
    profile.sample("main", *[100 * MIB] * 4, 1, time=SECOND)
    for seconds, size in (0, 1), (1, 100), (5, 1), (10, 1):
        profile.point("heap", seconds * SECOND, size * MIB)
    profile.write(tally.profile)
    page.open(serve(tally))
    is_filled = [page.color_at(".memory canvas", share, 30)[3] > 0 for share in (0.09, 0.48, 0.52)]
    assert is_filled == [False, True, False]


def test_lanes_have_the_costs_of_the_range(tally, page):
    shop().write(tally.profile)
    page.open(serve(tally))
    page.drag(0.3, 0.8)
    assert [page.number(f".lane:has([data-choice='{choice}'])")
            for choice in ("tid=100", "tid=101", "pid=200")] == [350 * MS, 180 * MS, 0]


def test_a_frame_is_not_its_function(tally, page):
    shop().write(tally.profile)
    page.open(serve(tally))
    page.zoom(0.05, 3)
    assert (page.subject(), page.figures()) == (
        "malloc", {"this frame": 100 * MS, "its self": 100 * MS, "function total": 250 * MS})


def test_focus_keeps_the_lines_of_a_count_with_stacks(tally, page, build):
    tally("count", "--stacks", "--", build("lines.c"), "50")
    url = serve(tally)

    def lines(**parameters):
        listing, = ask(url, "listings", function="leaf", **parameters)["listings"]
        return {row["line"]: row["self"] for row in listing["rows"] if row.get("self")}
    assert len(lines()) > 1 and lines(focus="main") == lines()
    page.open(url, view="source", fn="leaf", focus="main")
    assert max(row[0] or 0 for row in page.rows("listing")) == max(lines().values())
    annotated = tally("annotate", "--focus", "main", "--function", "leaf", "--format", "json")
    listing, = json.loads(annotated.stdout)["rows"]
    assert {row["line"]: row["self"] for row in listing["lines"] if row["self"]} == lines()


def test_a_paused_page_keeps_to_its_moment(tally, page):
    def replace(parse):
        shop(parse).write(tally.directory / "next").replace(tally.profile)
    replace(300)
    url = serve(tally)
    page.open(url)
    replace(400)
    page.waitForSelector(".live")
    wait_until(lambda: page.total() == 1100 * MS, "the second file")
    page.each(".live", "([button]) => button.click()")
    wait_until(lambda: any("hold=" in asked for asked in page.requests()), "the pause")
    page.press("3")
    replace(900)
    wait_until(lambda: ask(url, "overview") and ask(url, "table")["total"] == 1600 * MS,
               "another tab to get the third file")
    page.press("2")
    assert page.total() == 1100 * MS and page.rows()[0][0] == 400 * MS
    page.click("text=Paused")
    wait_until(lambda: page.total() == 1600 * MS, "the third file")


def test_text_that_is_found_is_no_expression(tally, page):
    Profile().spin(["f::operator()"], 10).spin(["operator new"], 90).write(tally.profile)
    page.open(serve(tally), q="operator()")
    assert page.number(".matched") == 10 * MS
    page.press("2")
    assert [row[2] for row in page.rows()] == ["f::operator()"]


def test_arrows_all_show_costs(tally, page):
    (tally.directory / "calls").write_text(
        "events: Ir\nfn=main\n1 5\ncfn=work\ncalls=3 1\n1 60\ncfn=jumped\ncalls=0 1\n1 20\n"
        "fn=work\n1 60\nfn=jumped\n1 20\n")
    page.open(serve(tally, "calls"), view="calls", fn="main")
    labels = page.each(".graph .call text", "all => all.map((text) => text.textContent)")
    assert labels == ["60", "20"]
    assert "3 calls" in page.textContent(".graph .call title")
