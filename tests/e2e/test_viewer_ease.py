"""The viewer does what a click or a key leads one to expect."""
from harness import MS, wait_until
from profile_file import CPU, HEAP, LEVEL, SECOND, SUM, Profile
from viewing import serve, shop, waits

CHOICES = "all => all.map((button) => button.dataset.choice)"


def test_a_blocked_lane_shows_its_waits(tally, page):
    waits().write(tally.profile)
    page.open(serve(tally), view="table")
    page.choose("[data-choice='tid=102']")
    assert page.rows()[0][:3] == [2000 * MS, 2000 * MS, "poll"]
    page.back()
    page.drag(0.1, 0.2)
    page.choose("text=Show the waits")
    assert page.rows()[0][2] == "lock"


def test_source_opens_at_the_costliest_line(tally, page):
    profile = Profile((*CPU, ("faults", "count", SUM, 1)))
    for line, cpu, faults in (1, 1, 1), (27, 50, 1), (600, 1, 50):
        for tid in range(100, 110):
            profile.sample(f"main@long.c:{line}", cpu * MS, cpu, faults, time=line * 1000,
                           thread=profile.thread(100, tid))
    profile.write(tally.profile)
    (tally.directory / "long.c").write_text("work();\n" * 700)

    def is_in_sight(line):
        return page.each(f".listing .place data[value='{line}']", """([place]) => Boolean(place) &&
            document.elementFromPoint(place.getBoundingClientRect().x + 2,
                                      place.getBoundingClientRect().y + 5) === place""")
    page.resize(1200, 800)
    page.open(serve(tally), view="source")
    wait_until(lambda: is_in_sight(27), "the line with the most time")
    page.select("Metric", "faults")
    assert is_in_sight(600)


def test_new_data_keeps_selection_focus_and_scroll(tally, page):
    def replace(cost):
        profile = Profile()
        for number in range(200):
            profile.spin(["main", f"f{number}"], cost if number == 185 else 1000 + 10 * number)
        profile.write(tally.directory / "next").replace(tally.profile)
    replace(2850)
    page.open(serve(tally), view="calls", fn="main")
    page.each(".callees", "([list]) => { list.scrollTop = 260; }")
    page.focus(".callees a:text-is('f185')")
    page.evaluate("getSelection().selectAllChildren(document.activeElement)")
    before = page.total()
    replace(2885)
    wait_until(lambda: page.total() == before + 35 * MS, "the new file")
    assert page.evaluate("""[String(getSelection()), document.activeElement.textContent,
        document.querySelector(".callees").scrollTop]""") == ["f185", "f185", 260]
    assert [row[1] for row in page.rows("callees")[10:13]] == ["f189", "f185", "f188"]


def test_back_and_escape(tally, page):
    shop().write(tally.profile)
    page.open(serve(tally))
    page.press("/", *"mal", "Enter", "/", *"par", "Enter")
    page.choose("[title='Light or dark']")
    page.back()
    assert page.inputValue("[type=search]") == "mal"
    assert page.evaluate("document.documentElement.dataset.theme") == "dark"
    page.drag(0.05, 0.5, over=".axis")
    assert page.total() == 550 * MS
    page.zoom(0.1, 2)
    page.press("Escape")
    assert "zoom" not in page.state() and page.total() == 550 * MS
    page.press("2", "Escape")
    assert page.total() == 1000 * MS


def test_lanes_sort_and_fold_and_rows_filter(tally, page):
    shop().write(tally.profile)
    page.open(serve(tally), view="table", by="thread", since=6.5)
    page.choose("text=by cost")
    assert page.each("[data-choice]", CHOICES) == ["tid=101", "pid=200", "tid=100"]
    height = page.box("#stage")["height"]
    page.choose("text=3 threads")
    assert page.each("[data-choice]", CHOICES) == [] and page.box("#stage")["height"] > height
    page.choose(".rows .row:has-text('worker')")
    assert page.total() == 180 * MS
    assert page.textContent(".chip:has-text('thread')") == "threadworker101"


def test_empty_states_and_chips_are_true(tally, page):
    profile = Profile((*HEAP, ("leaked-bytes", "bytes", LEVEL, 0)))
    profile.sample("main", 8, 0, 8, 8, 0, time=SECOND).write(tally.profile)
    url = serve(tally, "-m", "leaked-bytes", "--rename", "main=start")
    page.open(url, tid=100)
    assert page.textContent("#stage h2") == "No leaks"
    page.select("Metric", "live-bytes")
    assert page.textContent("#stage h2") == "Nothing is left of live-bytes"
    assert "leaked" not in page.textContent("#filters")
    page.open(url, metric="peak-bytes", since=5)
    assert page.total() == 8 and "does not apply to a peak" in page.textContent(".chip")


def test_the_empty_file_beside_those_of_threads_is_skipped(tally, page):
    (tally.directory / "callgrind.out.7").touch()
    for thread in 1, 2:
        (tally.directory / f"callgrind.out.7-0{thread}").write_text(
            f"pid: 7\nthread: {thread}\nevents: Ir\nfn=main\n1 {10 * thread}\n")
    page.open(serve(tally, *sorted(tally.directory.glob("callgrind.out.*"))))
    assert page.total() == 30
    assert "it is empty" in tally.error("report", "callgrind.out.7")
