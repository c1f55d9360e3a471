"""tally export --format html."""
import base64
import gzip
import re

from harness import MS
from viewing import shop

SECRET = "int secret_recipe;"


def export(tally, *options):
    profile = shop()
    profile.mark("private", 0, pid=200)
    profile.write(tally.profile)
    (tally.directory / "parse.c").write_text(f"\n{SECRET}\n")
    tally("export", "--format", "html", "-o", "page.html", *options)
    tally.profile.unlink()
    (tally.directory / "parse.c").unlink()
    return tally.directory / "page.html"


def unpacked(path):
    answers = re.findall(r'data-answer="[^"]*">([^<]*)<', path.read_text())
    assert answers
    return path.read_bytes() + b"".join(gzip.decompress(base64.b64decode(text)) for text in answers)


def test_the_page_needs_nothing_else(tally, page):
    path = export(tally)
    page.open(path.as_uri())
    page.zoom(0.1, 2)
    assert (page.subject(), page.figures()["this frame"]) == ("parse", 400 * MS)
    page.press("2")
    assert page.rows()[0] == [300 * MS, 400 * MS, "parse", "app"]
    page.press("3")
    assert page.rows("callers") == [[400 * MS, "main"]]
    page.select("Metric", "samples")
    assert page.rows("callers") == [[400, "main"]]
    page.press("4")
    assert "without --source" in page.textContent(".listing")
    assert page.isVisible(".lane:has-text('worker')")
    assert [url for url in page.requests() if not url.startswith("data:")] == [path.as_uri()]
    assert SECRET.encode() not in unpacked(path)


def test_source_is_embedded_on_request(tally, page):
    path = export(tally, "--source")
    assert SECRET.encode() in unpacked(path)
    page.open(path.as_uri(), view="source", fn="parse")
    assert [300 * MS, "", 2, SECRET] in page.rows("listing")
    page.open(path.as_uri(), view="source", fn="main")
    assert "costliest" not in page.textContent(".listing")


def test_what_filters_drop_is_not_in_the_page(tally, page):
    path = export(tally, "--pid", "100", "--exclude", "main")
    page.open(path.as_uri())
    assert page.total() == 180 * MS and page.textContent("#filters") == "filtered on export"
    assert not re.search(b"malloc|private|--exclude.{1,3}main|--pid.{1,3}100", unpacked(path))
