"""What the page does with the pointer, the keyboard and its URL, on profiles with known answers."""
import pytest

from harness import MIB, MS
from profile_file import EXACT, HEAP, SECOND, SUM, Profile
from viewing import FRAME_HEIGHT, HOSTILE, serve, shop

VIEWS = ["flame", "table", "calls", "source", "assembly"]


@pytest.fixture
def url(tally):
    shop().write(tally.profile)
    return serve(tally)


def test_zoom_and_back(page, url):
    page.open(url)
    page.zoom(0.1, 2)
    assert (page.subject(), page.figures()["its self"]) == ("parse", 300 * MS)
    page.point_at(0.2, 3)
    assert (page.subject("#tip"), page.figures("#tip")["this frame"]) == ("malloc", 100 * MS)
    assert page.color_at(".flame canvas", 0.9, 2 * FRAME_HEIGHT + 2)[3] == 255
    assert page.color_at(".flame canvas", 0.3, 3 * FRAME_HEIGHT + 2)[3] == 0
    page.reload()
    page.settle()
    assert page.subject() == "parse"
    page.choose("#tabs >> text=Calls")
    assert page.rows("callees") == [[100 * MS, "malloc"]]
    page.choose(".graph .box:has-text('malloc')")
    assert page.rows("callers") == [[150 * MS, "render"], [100 * MS, "parse"]]
    for _ in range(3):
        page.back()
    assert page.subject() == "all" and page.state() == {}


def test_a_narrow_frame_drops_outer_scopes_first(tally, page):
    scopes = "engine::internal::compiler::"
    profile = Profile().spin([f"{scopes}Graph::build"], 850).spin([f"{scopes}Graph::trim"], 100)
    profile.spin([f"{scopes}Graph::walk"], 50).write(tally.profile)
    page.addInitScript("""window.labels = [];
        CanvasRenderingContext2D.prototype.fillText = (text) => labels.push(text);""")
    page.open(serve(tally))
    assert {f"{scopes}Graph::build", "Graph::trim", "walk"} <= set(page.evaluate("labels"))


def test_keyboard_alone(page, url):
    page.open(url)
    page.press("ArrowDown", "ArrowDown", "ArrowRight")
    assert (page.subject(), page.figures()["this frame"]) == ("render", 350 * MS)
    page.press("Enter")
    assert page.state()["fn"] == "render" and "zoom" in page.state()
    page.press("Escape", "b", "ArrowDown", "ArrowRight", "ArrowDown")
    assert (page.subject(), page.figures()["this frame"]) == ("render", 150 * MS)
    page.press("2", "ArrowDown")
    assert page.subject() == "crunch"
    page.press("/", "m", "a", "Enter")
    assert [row[2] for row in page.rows()] == ["malloc", "main"]
    page.focus(".range-sheet")
    page.press("ArrowRight", "ArrowRight", "Shift+ArrowRight")
    assert page.total() == 300 * MS
    page.press("?")
    assert page.isVisible("#help")


def test_search_counts_each_stack_once(page, url):
    page.open(url)
    for text, share in ("malloc", "25.0%"), ("parse|malloc", "55.0%"), ("Parse", "no match"), \
            ("(", "no match"):
        page.search(text)
        assert share in page.textContent(".matched")


def test_sorting_and_grouping(page, url):
    page.open(url, view="table")
    page.choose(".heading >> text=Total")
    assert [row[2] for row in page.rows()][:3] == ["main", "parse", "render"]
    page.choose(".heading >> text=Function")
    page.choose(".heading >> text=Function")
    assert [row[2] for row in page.rows()][:2] == ["work", "render"]
    page.select("Group by", "image")
    assert [(row[2], row[0]) for row in page.rows()] == \
        [("app", 680 * MS), ("libc", 250 * MS), ("helper", 70 * MS)]
    for by, first in ("program", [930, "app"]), ("command", [930, "app --go"]), \
            ("host", [1000, "host"]):
        page.select("Group by", by)
        assert [page.rows()[0][0] // MS, page.rows()[0][2]] == first


def test_a_long_table_scrolls_to_its_end(tally, page):
    profile = Profile()
    for number in range(1, 3001):
        profile.spin([f"f{number}"], number)
    profile.write(tally.profile)
    page.open(serve(tally), view="table")
    page.each(".list", "([list]) => { list.scrollTop = list.scrollHeight; }")
    page.wait_for_text(".rows .row:last-child", "f1app")
    assert len(page.rows()) < 200
    page.press("3", "2")
    assert page.rows()[-1][2] == "f1"
    page.open(page.url().split("#")[0], view="table", fn="f1500", image="app")
    assert page.box(".row.chosen")["bottom"] < 900


def test_a_range_and_threads_filter_every_view(page, url):
    page.open(url)
    page.drag(0.8, 0.3)
    assert page.total() == 530 * MS
    page.choose("[data-choice='tid=100']")
    for view in VIEWS:
        page.choose(f"#tabs a[href*='view={view}']")
        assert page.total() == 350 * MS
    page.choose("text=Zoom to range")
    page.drag(0, 0.5)
    assert page.total() == 150 * MS
    page.choose("[data-choice='tid=101']")
    page.choose(".chip:has-text('time')")
    assert page.total() == 930 * MS
    page.choose("text=Show all")
    page.choose("[data-choice='pid=200']")
    assert page.total() == 70 * MS


def test_lanes_show_when_each_thread_ran(page, url):
    page.open(url)
    worker = ".lane:has([data-choice='tid=101']) canvas"
    assert [page.color_at(worker, share, 8)[3] for share in (0.09, 0.69)] == [0, 255]


def test_threads_can_be_chosen_without_times(tally, page):
    profile = Profile(EXACT).sample("main", 30, time=SECOND)
    profile.sample("work", 10, time=2 * SECOND, thread=profile.thread(100, 101))
    profile.write(tally.profile)
    page.open(serve(tally))
    assert not page.isVisible(".axis") and not page.isVisible(".range-sheet")
    page.choose("[data-choice='tid=101']")
    assert page.total() == 10


def test_focus_and_hide_take_names_as_they_are(tally, page):
    Profile().spin("main;f(a*)", 30).spin("main;f(a)", 20).write(tally.profile)
    page.open(serve(tally), view="calls", fn="f(a*)")
    page.choose("#status >> text=Focus")
    assert page.total() == 30 * MS and "f(a*)" in page.textContent(".chip")
    page.back()
    page.choose("#status >> text=Hide")
    assert page.total() == 20 * MS


def test_each_filter_narrows_the_others(tally, page):
    shop().write(tally.profile)
    url = serve(tally, "--focus", "main")
    for state, total in [({"focus": "malloc"}, 250), ({"focus": "malloc\nparse"}, 100),
                         ({"exclude": "render"}, 400)]:
        page.open(url, **state)
        assert page.total() == total * MS
    page.open(serve(tally, "--tid", "101"), pid="100")
    assert page.total() == 180 * MS


def test_functions_that_are_alike_stay_apart(tally, page):
    profile = Profile()
    for cost, frame in enumerate(["helper@a.c:1", "helper@b.c:1", "over(int)", "over(double)",
                                  "void std::sort<int*>(int*, int*)", "operator()"]):
        profile.spin(["main", frame], 60 - 10 * cost)
    profile.write(tally.profile)
    page.open(serve(tally), view="table")
    assert page.each(".rows .name", "all => all.map(name => name.textContent)") == [
        "helper [a.c]", "helper [b.c]", "over(int)", "over(double)", "std::sort", "operator()",
        "main"]
    page.press("ArrowDown", "ArrowDown", "3")
    assert page.rows("callers") == [[50 * MS, "main"]]
    page.press("1")
    assert page.figures()["its self"] == 50 * MS
    page.press("ArrowRight", "4")
    assert page.subject() == "over(int)"
    page.press("1")
    page.search("^std::sort$")
    assert page.number(".matched") == 20 * MS
    page.open(page.url().split("#")[0], view="calls", fn="absent")
    assert "absent has no cost here" in page.textContent("#notices")


def test_merged_files_have_their_own_heading_and_metrics(tally, page):
    old = Profile(HEAP, program="one").sample("main", 1, 1, 1, 1).write(tally.directory / "old")
    page.open(serve(tally, "--diff", old, shop().write(tally.profile)))
    page.choose("text=Merged")
    assert page.inputValue("[aria-label=Metric]") == "alloc-bytes"
    assert "2 runs merged · 1 B" in page.textContent("#facts")


def test_heap_chart_with_peak_and_marks(tally, page):
    profile = Profile((*HEAP, ("alloc-count", "count", SUM, 0)))
    profile.sample("main;load", *[8 * MIB] * 4, 1, time=2 * SECOND)
    profile.sample("main;serve", *[MIB] * 4, 1, time=5 * SECOND)
    profile.mark("loaded", 2 * SECOND)
    for seconds, size in (0, 0), (2, 8), (5, 9), (10, 9):
        profile.point("heap", seconds * SECOND, size * MIB)
        profile.point("rss", seconds * SECOND, (size + 3) * MIB)
    profile.write(tally.profile)
    page.open(serve(tally))
    assert page.textContent(".mark") == "loaded" and page.isVisible(".key.rss")
    page.drag(0.198, 1)
    assert page.total() == tally.json("--since", "loaded")["total"] == MIB
    page.drag(0.3, 0.4)
    assert page.total() == MIB, "a range widens to the next reading"
    box = page.box(".range-sheet")
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 10)
    assert "heap 9.0 MiB · RSS 12.0 MiB" in page.textContent("#tip")


def test_parts_of_resident_memory_follow_the_range(tally, page):
    profile = Profile((*HEAP, ("alloc-count", "count", SUM, 0)))
    for seconds, kept in (2, 1), (10, 30):
        profile.sample("main;load", *[MIB] * 4, 1, time=seconds * SECOND)
        profile.point("heap", seconds * SECOND, 8 * MIB)
        for series, size in ("live", 8), ("kept", kept), ("tally", 2), ("total", 10 + kept):
            profile.point(f"resident-{series}", seconds * SECOND, size * MIB)
    profile.write(tally.profile)
    page.open(serve(tally))
    assert "resident 38.0 MiB" in page.textContent(".resident")
    assert page.textContent(".key.part-kept") == "30.0 MiB freed memory that the allocator keeps"
    page.drag(0.01, 0.199)
    assert page.total() == MIB and "resident 9.0 MiB" in page.textContent(".resident")


def test_difference(tally, page):
    old = shop().spin("main;legacy", 40).write(tally.directory / "old")
    page.open(serve(tally, "--diff", old, shop(parse=900).write(tally.profile)))
    assert page.figures() == {"old": 1040 * MS, "new": 1600 * MS, "change": 560 * MS}
    page.press("ArrowDown", "ArrowDown")
    assert (page.subject(), page.figures()["this frame"]) == ("parse", 600 * MS)
    red, _, blue, _ = page.color_at(".flame canvas", 0.3, 2 * FRAME_HEIGHT + 2)
    assert red > blue + 40
    page.press("2")
    assert [row[:5] for row in page.rows()[:2]] == [
        [600 * MS, 300 * MS, 900 * MS, 600 * MS, "parse"],
        [-40 * MS, 40 * MS, 0, -40 * MS, "legacy"]]
    assert "▲" in page.textContent(".rows .row")
    assert "▼" in page.textContent(".row:has-text('legacy')")
    page.choose("[data-choice='tid=101']")
    assert page.total() == 180 * MS
    page.back()
    page.choose("text=Merged")
    assert page.total() == 2640 * MS


def test_cut_stacks_and_lost_samples(tally, page):
    Profile(lost=50).spin("deep", 300, cut=1).spin("main", 100).write(tally.profile)
    page.open(serve(tally))
    assert "75.0%" in page.textContent("#notices") and "lost" in page.textContent("#notices")
    page.press("ArrowDown")
    assert page.subject().startswith("[truncated") and page.figures()["this frame"] == 300 * MS


def test_empty_and_error_states(tally, page, url):
    page.open(url, since="9.5")
    assert "Nothing matches" in page.textContent("#stage")
    page.choose("text=Clear them")
    assert page.total() == 1000 * MS
    page.open(url, metric="nonesuch")
    page.wait_for_text("[role=alert]", "nonesuch")
    page.choose("text=Start over")
    assert page.total() == 1000 * MS
    tally.close()
    page.wait_for_text("#notices", "has stopped")
    assert page.isVisible(".flame")
    empty = serve(tally, Profile().write(tally.directory / "empty"))
    for view in VIEWS:
        page.open(empty, view=view)
        page.wait_for_text("#stage", "No samples")


def test_a_garbled_url_shows_something(page, url):
    keys = "view zoom q fn image by sort from to diff own span lanes since until pid focus".split()
    for key in keys:
        page.open(url, **{"view": "table" if key in ("by", "sort") else "flame", key: "%(\\x"})
        assert page.isVisible("#stage :is(canvas, .rows, .error, .empty)")


def test_dark_and_narrow(page, url):
    def brightness():
        color = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(color.removeprefix("rgb(").split(",")[0])
    page.resize(380, 700, colorScheme="dark")
    for view in VIEWS:
        page.open(url, view=view)
        assert page.evaluate("document.documentElement.scrollWidth") == 380
        assert page.box("#stage")["height"] > 250 and page.box("#status")["bottom"] <= 700
    assert brightness() < 60
    page.choose("[title='Light or dark']")
    assert brightness() > 200


def test_names_stay_text(tally, page):
    profile = Profile(((HOSTILE, "ns", 0, 1), ("other", HOSTILE, 0, 1)), program=HOSTILE)
    name = HOSTILE.replace("!", "")
    profile.sample(["main", f"{name}@a.c:1"], 5 * MS, 1, thread=profile.thread(100, 101, HOSTILE))
    profile.sample(["main"], MS, 1, time=SECOND).mark(HOSTILE, SECOND)
    profile.write(tally.profile)
    (tally.directory / "a.c").write_text(HOSTILE)
    tally("export", "--format", "html", "--source", "-o", "page.html")
    tally("export", "--format", "svg", "-o", "flame.svg")
    for address in serve(tally), (tally.directory / "page.html").as_uri():
        page.open(address)
        page.zoom(0.5, 2)
        for key in "12354":
            page.press(key)
            assert page.subject() == name and not page.each("img", "all => all.length")
        assert page.rows("listing")[-1][-1] == page.textContent(".mark") == HOSTILE
    page.goto((tally.directory / "flame.svg").as_uri())
    assert not page.each("img, parsererror", "all => all.length")
    assert any(name in text for text in page.each("title", "all => all.map(t => t.textContent)"))
