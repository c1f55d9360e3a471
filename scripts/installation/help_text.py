"""Reads what tally says in --help: the one source of the manual pages and the completions."""
import re
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

OPTION = re.compile(r"  (?:-(\w), )?--([\w-]+)(?:=(\S+))? +(.*)")


@dataclass(frozen=True)
class Option:
    letter: str | None
    name: str
    placeholder: str | None  # for the value, if it takes one
    description: str

    @property
    def spellings(self) -> list[str]:
        return ([f"-{self.letter}"] if self.letter else []) + [f"--{self.name}"]


@dataclass(frozen=True)
class Term:
    """A row of a list, such as that of formats."""
    name: str
    description: str


@dataclass
class Section:
    """Paragraphs and lists, in their order."""
    parts: list[str | list[Term]] = field(default_factory=list)

    @property
    def terms(self) -> list[Term]:
        return [term for part in self.parts if isinstance(part, list) for term in part]


@dataclass
class Command:
    name: str
    summary: str
    usages: list[str] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    description: Section = field(default_factory=Section)
    sections: dict[str, Section] = field(default_factory=dict)  # by heading, such as "Formats"


@dataclass(frozen=True)
class Program:
    path: Path
    version: str
    commands: dict[str, Command]


def parse_terms(lines: list[str]) -> list[Term]:
    """Splits at the descriptions' column, since a long term leaves only one space before it."""
    gaps = (re.search(r"\S  +", line) for line in lines)
    columns = Counter(gap.end() for gap in gaps if gap)
    column = columns.most_common(1)[0][0] if columns else max(map(len, lines))
    terms: list[Term] = []
    for line in lines:
        name, description = line[:column].strip(), line[column:].strip()
        if not name:
            continued = terms.pop()
            name, description = continued.name, f"{continued.description} {description}"
        terms.append(Term(name, description))
    return terms


def parse_options(lines: list[str]) -> list[Option]:
    options = []
    for line in lines:
        match = OPTION.fullmatch(line)
        if not match:
            raise ValueError(f"cannot read this line of --help as an option: {line}")
        options.append(Option(match[1], match[2], match[3], match[4]))
    return options


def add_block(command: Command, block: str) -> None:
    """A block is some prose, some indented lines, or prose that introduces such lines."""
    prose, *indented = re.split(r"(?:^|\n)(?=  )", block)
    if prose == "Usage:":
        command.usages += [line.strip() for line in indented]
    elif prose == "Examples:":
        command.examples += [line.removeprefix("  ") for line in indented]
    elif prose.endswith(" Options:"):
        command.options += parse_options(indented)
    else:
        section = command.description
        if heading := re.match(r"(Exit status): |(\w+):$", prose):
            section = command.sections.setdefault(heading[1] or heading[2], Section())
            prose = prose[heading.end():]
        if prose:
            section.parts.append(prose)
        if indented:
            section.parts.append(parse_terms(indented))


def parse_command(name: str, summary: str, text: str) -> Command:
    command = Command(name, summary)
    for block in re.split(r"\n\n+", text.strip("\n")):
        add_block(command, block)
    command.options.sort(key=lambda option: option.name == "help")
    return command


def read_program(path: Path) -> Program:
    def ask(*arguments: str) -> str:
        return subprocess.run([path, *arguments], capture_output=True, encoding="utf-8").stdout

    rows = re.findall(r"^  ([a-z]+) +([A-Z].*)", ask("--help"), re.MULTILINE)
    if not rows:
        raise ValueError(f"{path} --help lists no commands")
    commands = {name: parse_command(name, summary, ask(name, "--help")) for name, summary in rows}
    return Program(path, ask("--version").split()[1], commands)
