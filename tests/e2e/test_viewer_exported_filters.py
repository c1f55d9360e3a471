"""An exported page filters by itself, and gets the server's figures."""
import random

from harness import MS
from profile_file import EXACT, HEAP, SECOND, Profile
from viewing import export, serve, shop, waits

READ_LANES = """all => all.map((lane) =>
    [lane.querySelector("[data-choice]").dataset.choice, lane.querySelector("data").value])"""


def filter_the_shop(tally, page):
    shop().span("render", 3_500_000, SECOND).write(tally.profile)
    (tally.directory / "parse.c").write_text("\nparse();\nmalloc(1);\n")
    page.open(export(tally, "--source"))
    assert page.total() == 1000 * MS
    page.drag(0.3, 0.8)
    assert page.total() == 530 * MS
    page.choose("[data-choice='tid=100']")
    page.zoom(0.1, 3)
    assert (page.subject(), page.figures()["function total"]) == ("malloc", 150 * MS)
    page.press("Escape", "Escape", "2")
    assert page.total() == 750 * MS
    page.choose(".rows .row:nth-child(2)")
    page.choose("#status a[title^=Keep]")
    page.press("3")
    assert page.rows("callers") == [[150 * MS, "render"], [100 * MS, "parse"]]
    page.choose("#filters > a:last-child")
    box = page.box("canvas.spans")
    page.mouse.click(box["x"] + 0.4 * box["width"], box["y"] + 6)
    page.settle()
    assert page.total() == 150 * MS
    page.back()
    page.select("Metric", "samples")
    page.choose(".functions .row[data-key*=parse]")
    page.press("4")
    assert page.total() == 1000 and [300, "", 2, "parse();"] in page.rows("listing")
    page.drag(0.15, 0.3)
    assert page.rows("listing")[-3:] == [
        ["", "", 2, "parse();"], ["", 100, 3, "malloc(1);"], ["", 100, "", "→ malloc"]]


def test_in_chromium(tally, page):
    filter_the_shop(tally, page)


def test_in_firefox(tally, firefox):
    filter_the_shop(tally, firefox)


def read(page, url, states):
    seen = []
    for state in states:
        page.open(url, **state)
        rows = [row for kind in ("table", "callers", "callees") for row in page.rows(kind)]
        seen.append((state, page.total(), sorted(rows, key=str),
                     page.each(".lane:has([data-choice]):has(data)", READ_LANES)))
    return seen


def check_against_server(tally, page, states):
    served = read(page, serve(tally), states)
    assert all(total for _, total, _, _ in served)
    assert read(page, export(tally), states) == served


def test_random_stacks(tally, page):
    generator = random.Random(21)
    profile = Profile(HEAP)
    threads = [None, profile.thread(100, 101, "worker"), profile.thread(200, process="other")]
    frames = ["a@a.c:1", "a@b.c:1", "b|c@a.c:2", "c@a.c:3", "libc!malloc@/usr/include/m.h:1"]
    for _ in range(150):
        size = generator.randint(1, 999)
        profile.sample(generator.choices(frames, k=generator.randint(1, 5)), size,
                       generator.choice([-size, size]), size, size,
                       thread=generator.choice(threads), time=generator.randrange(10 * SECOND),
                       cut=generator.random() < 0.1)
    profile.write(tally.profile)
    table, calls = {"view": "table"}, {"view": "calls", "fn": "c"}
    check_against_server(tally, page, [
        {**table, "since": 2, "until": 7, "metric": "live-bytes"},
        {**table, "focus": '["a","app","b.c"]\nc', "exclude": "b", "by": "file"},
        {**table, "pid": 100, "by": "image", "metric": "largest"},
        {**table, "since": 5, "tid": "101,200", "by": "thread", "metric": "peak-bytes"},
        {**table, "own": 1, "focus": "malloc"},
        {**table, "until": 3, "by": "program"},
        {**calls, "until": 5}])


def test_waits_count_for_their_part(tally, page):
    waits().write(tally.profile)
    check_against_server(tally, page, [
        {"view": "table", "metric": metric, "since": 1.5, "until": 3.8}
        for metric in ("wall", "blocked", "runnable", "caused-wait")])


def test_a_count_says_that_it_estimates(tally, page, build):
    tally("count", "--no-stacks", "--", build("lines.c"), "5")
    page.open(export(tally), view="table", focus="main")
    assert page.total() == tally.json("--focus", "^main$")["total"]
    assert "Stacks are estimates" in page.textContent("#notices")


def test_own_code(tally, page):
    profile = Profile(EXACT).sample("main@m.c:1;load@m.c:2;libc.so.6!malloc", 90)
    profile.sample("main@m.c:1;load@m.c:2", 10).write(tally.profile)
    for address in serve, export:
        page.open(address(tally, "--own", "--library", "libc*"), view="table")
        assert page.rows()[0][:3] == [100, 100, "load"]
        assert page.textContent(".via") == "via malloc 90.0%"
        assert "--own" not in page.textContent("#filters")
        page.choose("button:text-is('Own code')")
        assert page.rows()[0][:3] == [90, 90, "malloc"] and page.state()["own"] == "0"
