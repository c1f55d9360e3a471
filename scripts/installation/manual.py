"""Writes the manual pages from --help, with the sections in man/ that --help has no room for."""
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from .help_text import Command, Option, Program, Section, Term

# In the order of man-pages(7). Sections with other headings go where None is.
ORDER = ["NAME", "SYNOPSIS", "DESCRIPTION", "OPTIONS", None, "EXIT STATUS", "ENVIRONMENT",
         "FILES", "EXAMPLES", "SEE ALSO"]
# The options of tally daemon that are not keys of its configuration file.
NOT_KEYS = {"help", "config", "background", "stopped"}

Page = defaultdict[str, list[str]]  # the paragraphs under each heading, in scdoc's markup


def escape(text: str) -> str:
    """Makes one line of which scdoc takes nothing as markup."""
    text = re.sub(r"([\\*_])", r"\\\1", text.replace("\n", " ").replace("…", "..."))
    return re.sub(r"^([-#;.\[|\]`:])", r"\\\1", text)


def sentence(text: str) -> str:
    return escape(text if text.endswith(".") else f"{text}.")


def syntax(text: str) -> str:
    """What is typed as it stands is bold, and what is to be replaced is in italics."""
    return re.sub(r"(?<![\w-])([A-Z]+)\b|[a-z-](?:[\w-]|\\_)*",
                  lambda word: f"_{word[0]}_" if word[1] else f"*{word[0]}*", escape(text))


def entry(term: str, description: str) -> str:
    return f"{term}\n\t{description}" if description else term


def option_entry(option: Option) -> str:
    value = f"=_{escape(option.placeholder)}_" if option.placeholder else ""
    return entry(", ".join(f"*{spelling}*" for spelling in option.spellings) + value,
                 sentence(option.description))


def term_entry(term: Term) -> str:
    return entry(syntax(term.name), term.description and sentence(term.description))


def paragraphs(section: Section) -> list[str]:
    return [text for part in section.parts
            for text in ([escape(part)] if isinstance(part, str) else map(term_entry, part))]


def command_page(command: Command) -> Page:
    page: Page = defaultdict(list)
    page["NAME"] = [f"tally-{command.name} - "
                    + escape(command.summary[0].lower() + command.summary[1:])]
    page["SYNOPSIS"] = [syntax(usage) for usage in command.usages]
    page["DESCRIPTION"] = paragraphs(command.description)
    page["OPTIONS"] = [option_entry(option) for option in command.options]
    for heading, section in command.sections.items():
        page[heading.upper()] = paragraphs(section)
    if command.examples:
        lines = (example.replace("\\", "\\\\") for example in command.examples)
        page["EXAMPLES"] = ["\n".join(["```", *lines, "```"])]
    page["SEE ALSO"] = ["*tally*(1)"]
    return page


def main_page(program: Program) -> Page:
    return defaultdict(list, COMMANDS=[entry(f"*tally-{name}*(1)", sentence(command.summary))
                                       for name, command in program.commands.items()])


def configuration_page(daemon: Command) -> Page:
    return defaultdict(list, KEYS=[
        entry(f"*{option.name}* = _{option.placeholder or 'YES|NO'}_", sentence(option.description))
        for option in daemon.options if option.name not in NOT_KEYS])


def add_written_sections(page: Page, text: str) -> None:
    """They follow what --help says under the same heading."""
    for heading, body in re.findall(r"^# (.*?)\n(.*?)(?=^# |\Z)", text, re.MULTILINE | re.DOTALL):
        if heading == "SEE ALSO" and page[heading]:
            page[heading][-1] += f", {body.strip()}"
        else:
            page[heading].append(body.strip("\n"))


def typeset(name: str, page: Page, version: str) -> str:
    title, _, number = name.rpartition(".")
    blocks = [f'{title.upper()}({number}) "Tally {version}" "Tally Manual"']
    for heading in sorted(page, key=lambda text: ORDER.index(text if text in ORDER else None)):
        if page[heading]:
            blocks += [f"# {heading}", *page[heading]]
    result = subprocess.run(["scdoc"], input="\n\n".join(blocks) + "\n", capture_output=True,
                            encoding="utf-8")
    if result.returncode:
        raise ValueError(f"scdoc refuses the page {name}: {result.stderr.strip()}")
    # Options and paths must be fit to paste: no hyphenation, and ASCII for each dash.
    roff = result.stdout.replace("\n.TH ", "\n.nr HY 0\n.TH ")
    dash = re.compile(r"(?<!\\)(?<!\\h')-")  # A list moves its bullets left with \h'-04'.
    return re.sub(r"(?m)^[^.\n].*", lambda line: dash.sub(r"\\-", line[0]), roff)


def manual_pages(program: Program, written: Path, places: dict[str, Path]) -> dict[str, str]:
    """The pages in roff, by names such as tally.1. Each of `places` replaces its @NAME@."""
    pages = {f"tally-{name}.1": command_page(command) for name, command in program.commands.items()}
    pages["tally.1"] = main_page(program)
    pages["tally.conf.5"] = configuration_page(program.commands["daemon"])
    for path in written.glob("*.scd"):
        text = re.sub(r"@([A-Z]+)@", lambda name: escape(str(places[name[1]])), path.read_text())
        add_written_sections(pages[path.stem], text)
    return {name: typeset(name, page, program.version) for name, page in pages.items()}
