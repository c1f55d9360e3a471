"""The pages for users: links lead somewhere, and the commands that they show exist."""
import functools
import re

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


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
