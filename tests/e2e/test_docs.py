"""The pages for users: links lead somewhere, and the commands that they show work."""
import functools
import re
import shutil

import pytest

from harness import PARANOID, PRIVILEGED, ROOT, run
from walkthrough import EXAMPLES, FEW_IDS, Walkthrough, typed_commands, write_inputs

pytest_plugins = ["stores"]

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their commands build, test or install Tally itself, which other tests do.
ABOUT_THE_PROJECT = {"architecture", "contributing", "fuzzing", "install", "performance"}
TESTED_APART = {"README", "first-steps", "fleet"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [(page, *link) for page in PAGES
             for link in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())]
    assert links
    broken = []
    for page, name, anchor in links:
        target = page.parent / (name or page.name)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def files_below(*folders):
    return [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]


def test_code_and_man_pages_name_pages_that_exist():
    texts = {path: path.read_text() for path in files_below("src", "man", "web", "include")}
    named = {(path.name, name) for path, text in texts.items()
             for name in re.findall(r"[/_]([a-z0-9-]+\.md)(?![a-z])", text)}
    assert named
    assert [row for row in named if not (ROOT / "docs" / row[1]).exists()] == []


def test_the_architecture_names_files_that_exist():
    named = re.findall(r"`([\w/]+\.(?:[ch]|js))`", (ROOT / "docs/architecture.md").read_text())
    paths = [str(path) for path in files_below("src", "web", "include")]
    assert named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []


def shown_commands(page):
    """Each command of tally in a block or a span of code, with those words that are tally's."""
    code = re.findall(r"^    (?:\$ |sudo )?(tally .*)|`(?:sudo )?(tally [^`]*)`", page.read_text(),
                      re.MULTILINE)
    for line in map("".join, code):
        unquoted = re.sub(r"""(['"]).*?\1""", "WORD", line)
        words = re.split(r" -- | \| | && |  ", unquoted)[0].split()
        if words[1].isalpha() and words[1].islower() and words[1] not in ("compat", "help"):
            yield words[1], words[2:]


def test_shown_options_exist(tally):
    @functools.cache
    def known(command):
        return re.findall(r"(?<!\w)--?\w[\w-]*", tally(command, "--help").stdout)

    shown = [(page.name, command, word.split("=")[0]) for page in PAGES
             for command, words in shown_commands(page) for word in ["--help", *words]
             if re.match(r"-[A-Za-z]$|--[a-z]", word)]
    assert shown
    assert [row for row in shown if row[2] not in known(row[1])] == []


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text())
    assert {*linked} == {page.name for page in (ROOT / "docs").glob("*.md")}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("manual") / "examples")
    shutil.copy(ROOT / "include/tally.h", folder)
    write_inputs(folder)
    script = folder / "orders.py"
    script.write_text(script.read_text().replace("200_000", "40_000"))
    run("make", f"CPPFLAGS=-fdebug-prefix-map={folder}=.", cwd=folder)
    return folder


def follow(runner, examples, page, changes=None):
    """An ordinary user gets the timer capture, as on Debian, except for other events."""
    is_root = PRIVILEGED and runner.user is None
    if not is_root and PARANOID > 2 and page.stem in ("events", "perf"):
        pytest.skip("needs perf_event_paranoid <= 2")
    capture = {} if is_root else {r"^tally record (?!-e)": "tally record --capture timer "}
    return Walkthrough(runner, examples, capture | (changes or {})).follow(page, is_root)


@pytest.mark.slow(unless="user")
def test_the_first_investigation_finds_what_it_says(any_tally, examples):
    *_, report, listing, _, calls, _, _, instructions, time = follow(
        any_tally, examples, ROOT / "docs/first-steps.md")
    assert re.search(r"\(--own\):\n.*\n.* lookup ", report)
    assert re.search(r"% +26 +if \(strcmp", listing)
    assert int(re.search(r"% +([\d,]+)  \S+ +libc", calls)[1].replace(",", "")) > 100 * FEW_IDS
    assert "Better: the total shrank" in instructions and "Total:" in time


@pytest.mark.slow
def test_the_readme_shows_a_real_report(any_tally, examples):
    *_, report = follow(any_tally, examples, PAGES[0], {r"^make .*": "true"})[:3]
    assert "libsqlite3.so.0" in report


@pytest.mark.slow
@pytest.mark.parametrize("page", [
    page for page in PAGES
    if page.stem not in ABOUT_THE_PROJECT | TESTED_APART and [*typed_commands(page)]],
    ids=lambda page: page.stem)
def test_shown_commands_work(any_tally, examples, page):
    # The commands for the servers of a store are run by test_fleet.py.
    assert follow(any_tally, examples, page, {r"^install .*force_drop_table": "true"})


def test_the_commands_for_a_fleet_work(any_tally, examples, cluster, url):
    printed = follow(any_tally, examples, ROOT / "docs/fleet.md",
                     {r"'?clickhouse\+http://db[^ ]*": f"'{url}'"})
    assert any("lookup" in text and "Total:" in text for text in printed)
