"""The viewer chooses functions and threads by what they are, and not by what they are called."""
import pytest

from harness import MS
from profile_file import SECOND, Profile
from viewing import export, serve


@pytest.fixture(params=["served", "exported"])
def address(request):
    return serve if request.param == "served" else export


def namesakes(folder="", cost=30):
    profile = Profile().spin(f"main@m.c:1;first@m.c:2;helper@{folder}a.c:1", 50)
    profile.spin(f"main@m.c:1;second@m.c:3;helper@{folder}b.c:2", cost)
    return profile.spin("main@m.c:1;libc!futex_wait", 7).spin("main@m.c:1;[kernel]!futex_wait", 4)


def test_focus_and_hide_spare_namesakes(tally, page, address):
    namesakes().write(tally.profile)
    page.open(address(tally), view="table")
    page.choose(".rows .name:text-is('helper [b.c]')")
    page.choose("#status >> text=Focus")
    assert page.total() == 30 * MS and page.textContent(".chip") == "focushelperb.c"
    page.back()
    page.choose(".rows .row:has-text('libc')")
    page.dblclick("#status >> text=Hide", delay=150)
    page.settle()
    assert page.total() == 84 * MS and page.each(".chip", "all => all.length") == 1


def test_links_and_lines_lead_to_their_own_function(tally, page):
    namesakes().write(tally.profile)
    for name in "a.c", "b.c", "m.c":
        (tally.directory / name).write_text(f"{name} one\n{name} two\n{name} three\n")
    url = serve(tally)
    page.open(url, view="source", fn="second")
    page.choose(".listing .call a")
    assert [30 * MS, "", 2, "b.c two"] in page.rows("listing")
    page.open(url, view="table", by="line")
    page.choose(".rows .name:text-is('b.c:2')")
    page.press("3")
    assert page.rows("callers") == [[30 * MS, "second"]]


def test_a_lane_that_is_left_alone_keeps_its_name(tally, page, address):
    profile = Profile().spin("main", 50, time=SECOND)
    profile.spin("work", 20, time=2 * SECOND, thread=profile.thread(100, 101, "worker"))
    profile.spin("work", 10, time=3 * SECOND, thread=profile.thread(200, process="other"))
    profile.write(tally.profile)
    labels = "all => all.map((button) => button.dataset.choice + ' ' + button.textContent)"
    page.open(address(tally), focus="work")
    first, worker, other = page.each("[data-choice]", labels)
    assert first.startswith("pid=100 app") and other.startswith("pid=200 other")
    assert worker == "tid=101 worker101"
    page.open(address(tally, "--tid", "101"))
    assert page.each("[data-choice]", labels) == ["tid=101 worker101"]


def test_a_difference_pairs_what_is_chosen(tally, page):
    def run(folder, pid, cost):
        profile = namesakes(folder, cost)
        for number in 1, 2:
            profile.spin("work", number * cost, thread=profile.thread(100, pid + number, "worker"))
        return profile
    old = run("/old/", 110, 30).spin("main@m.c:1;first@m.c:2;legacy", 9)
    url = serve(tally, "--diff", old.write(tally.directory / "old"),
                run("/new/", 120, 40).write(tally.profile))
    sides = "all => all.slice(0, 2).map((figure) => figure.value / 1e6)"
    page.open(url, view="calls", fn="helper", image="app", file="/new/b.c")
    page.choose("#status >> text=Focus")
    page.press("2")
    assert page.each("#facts data", sides) == [30, 40]
    page.open(url, view="table")
    page.choose("[data-choice='tid=122']")
    assert page.each("#facts data", sides) == [60, 80]
    page.back()
    page.choose(".rows .name:text-is('legacy')")
    page.press("3")
    assert (page.subject(), page.rows("callers")) == ("legacy", [[9 * MS, "first"]])
    assert "the old profile alone" in page.textContent("#notices")
