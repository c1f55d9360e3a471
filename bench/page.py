"""Shows a suite's results as Markdown, and puts them between the markers of a page."""
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.figures import MISSED, Figure

HEADINGS = ["Figure", "Workload", "Measured", "95% interval", "Target", "Verdict", "Runs",
            "Commands", "Detail"]


class MissingMarkers(Exception):
    pass


@dataclass
class Results:
    setting: str  # the date, the machine and the versions
    figures: list[Figure] = field(default_factory=list)
    variables: dict[str, dict[str, str]] = field(default_factory=dict)  # by name, then workload
    preparations: Sequence[str] = ()
    failed: list[str] = field(default_factory=list)  # workloads


def cells(figure: Figure, numbers: dict[str, int]) -> list[str]:
    target = f"{figure.target[0]} {figure.layout.format(figure.target[1])}" if figure.target else ""
    return [figure.name, figure.workload, figure.layout.format(figure.value),
            figure.describe_interval(), target,
            f"**{MISSED}**" if figure.verdict == MISSED else figure.verdict, str(figure.runs),
            ", ".join(str(numbers[command]) for command in figure.commands), figure.detail]


def table(rows: list[list[str]], aligned: bool) -> str:
    columns = [column for column in zip(HEADINGS, *rows) if any(column[1:])]
    widths = [max(map(len, column)) if aligned else 0 for column in columns]
    lines = [list(map(str.ljust, row, widths)) for row in zip(*columns)]
    lines.insert(1, ["-" * max(width, 3) for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def listing(title: str, lines: Sequence[str]) -> list[str]:
    return [title, "\n".join(f"    {line}" for line in lines)] if lines else []


def render(results: Results, aligned: bool = False) -> str:
    """`aligned` is for a terminal. In a page it would change every row whenever one grows."""
    # Rows of one name stand together, since those are what a reader compares.
    names = list(dict.fromkeys(figure.name for figure in results.figures))
    figures = sorted(results.figures, key=lambda figure: names.index(figure.name))
    commands = dict.fromkeys(command for figure in figures for command in figure.commands)
    numbers = dict(zip(commands, itertools.count(1)))
    parts = [results.setting]
    if results.failed:
        parts.append(f"**These workloads failed, and lack figures: {', '.join(results.failed)}.**")
    if figures:
        parts.append(table([cells(figure, numbers) for figure in figures], aligned))
    parts += listing("The commands:", [f"{number:2}  {line}" for line, number in numbers.items()])
    for variable, values in results.variables.items():
        width = max(map(len, values))
        parts += listing(f"`${variable}` stands for:",
                         [f"{workload:{width}}  {value}" for workload, value in values.items()])
    parts += listing("The inputs come from:", results.preparations)
    return "\n\n".join(parts)


def split_at_block(page: Path, name: str) -> tuple[str, str]:
    """The text up to the end of the opening marker, and from the start of the closing one."""
    match = re.fullmatch(rf"(.*<!-- bench {name} -->\n).*?(<!-- end {name} -->\n.*)",
                         page.read_text(), re.DOTALL)
    if not match:
        raise MissingMarkers(f"{page} lacks the lines <!-- bench {name} --> and "
                             f"<!-- end {name} -->; add them where the figures belong")
    return match[1], match[2]


def replace_block(page: Path, name: str, text: str) -> None:
    before, after = split_at_block(page, name)
    page.write_text(f"{before}\n{text}\n\n{after}")
