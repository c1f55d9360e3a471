"""Each view, on real profiles of each engine, against tally report and tally annotate."""
import json

import pytest

from harness import PROGRAMS
from viewing import serve

SOURCE = ("--source-dir", PROGRAMS)


@pytest.fixture(params=["record", "heap", "count", "callgrind"])
def subject(request, tally, build, heap):
    """Makes a profile, and returns a function in it that has a cost and a caller."""
    if request.param == "heap":
        heap("heap_counts.c", "peak")
    elif request.param == "record":
        tally("record", "-F", "2999", "--", build("lines.c"), "20000")
    else:
        tally("count", "--", build("lines.c"), "50")
    if request.param == "callgrind":
        tally("export", "--format", "callgrind", "-o", "imported")
        (tally.directory / "imported").replace(tally.profile)
    own = [row for row in tally.json()["rows"] if "programs/" in row.get("file", "")]
    return own[0]


def check_table(tally, page, *options):
    report = tally.json(*options)
    expected = [(row["self"], row["total"], row["name"]) for row in report["rows"]]
    has_calls = any(row.get("calls") for row in report["rows"])
    shown = page.rows()
    assert page.total() == report["total"] and len(shown) >= min(len(expected), 25) > 0
    assert [(row[0], row[1], row[2 + has_calls]) for row in shown] == expected[:len(shown)]
    if has_calls:
        assert [row[2] or 0 for row in shown] == \
            [row["calls"] for row in report["rows"]][:len(shown)]


def check_flame(tally, page, subject):
    report = tally.json()
    assert page.figures()["total"] == report["total"]
    page.search(f"^{subject['name']}$")
    # A flame graph from call arcs rounds its paths.
    assert page.number(".matched") == pytest.approx(subject["total"], rel=0.001)
    page.search("")
    page.choose("text=Bottom-up")
    page.point_at(0.001, 1)
    top = report["rows"][0]
    assert (page.subject("#tip"), page.figures("#tip")) == (top["name"], {"self": top["self"]})


def check_calls(tally, page, subject):
    figures = page.figures()
    assert (figures["self"], figures["total"]) == (subject["self"], subject["total"])
    assert figures.get("calls") == subject.get("calls")
    rows = tally.json("--callers", subject["name"])["rows"]
    for role in "caller", "callee":
        shown = {(row[-1], row[0], len(row) == 3 and row[1] or 0)
                 for row in page.rows(f"{role}s")}
        assert shown == {(row["name"], row["total"], row.get("calls", 0))
                         for row in rows if row["role"] == role}
    boxes = page.each(".graph .box text:not(.share)", "all => all.map(text => text.textContent)")
    assert rows[0]["role"] == "caller" and {subject["name"], rows[0]["name"]} <= set(boxes)


def check_listing(tally, page, subject, kind):
    options, key, field = (("--asm",), "instructions", "address") if kind == "assembly" else \
        ((), "lines", "line")
    listing, = json.loads(tally("annotate", "--function", subject["name"], "--format", "json",
                                *options, *SOURCE).stdout)["rows"]
    hottest = max(listing[key], key=lambda row: row["self"])
    place = int(hottest[field], 16) if isinstance(hottest[field], str) else hottest[field]
    cost, _, _, text = next(row for row in page.rows("listing") if row[2] == place)
    assert cost == hottest["self"] > 0 and hottest["text"].strip() in text


def test_every_view_has_the_figures_of_the_command_line(tally, page, subject):
    url = serve(tally, *SOURCE)
    page.open(url)
    check_flame(tally, page, subject)
    page.choose("#tabs >> text=Table")
    check_table(tally, page)
    page.choose(f".table .name:text-is('{subject['name']}')")
    page.choose("#status >> text=Calls >> nth=-1")
    check_calls(tally, page, subject)
    page.choose("#tabs >> text=Source")
    check_listing(tally, page, subject, "source")
    page.choose("#tabs >> text=Assembly")
    check_listing(tally, page, subject, "assembly")


def test_each_metric_of_a_heap(tally, page, heap):
    heap("heap_counts.c", "peak")
    page.open(serve(tally), view="table")
    for metric in "alloc-count", "peak-bytes", "largest-bytes":
        page.select("Metric", metric)
        check_table(tally, page, "-m", metric)
    page.press("1")
    assert page.figures()["total"] == tally.json("-m", "largest-bytes")["total"]
    assert page.number(".lane.memory") == tally.json("-m", "peak-bytes")["total"]


def test_an_ordinary_user_views_waiting_threads(user_tally, page, build):
    user_tally("record", "--wall", "--", "sh", "-c", "sleep 0.2; :")
    page.open(serve(user_tally), view="table", metric="wait")
    check_table(user_tally, page, "-m", "wait")
    assert page.isVisible(".key.waiting") and page.isVisible(".lane button:has-text('sleep')")
