"""Condenses the whole results, as page.py has written them, into the manual's short page.

The short page is made from the text of the results and from nothing else, so the two cannot
disagree, whichever suites were run last. Running this module makes the page again.
"""
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import page
from bench.figures import MET, MISSED, UNDECIDED

ROOT = Path(__file__).resolve().parents[1]
RESULTS, PAGE = ROOT / "bench" / "results.md", ROOT / "docs" / "performance.md"
SETTING = "setting"  # the block that has the dates, versions and machines of all suites
# The figures that the manual needs although they have no target.
ALSO_SHOWN = re.compile(r": CPU time, to the program's alone|^py-spy: time|^a span without"
                        r"|clang's instrumentation|CPU time to push|a host and day")
MOST_LISTED = 3  # More figures than this are given as a range, if all meet their target.
VERDICTS = {f"**{MISSED}**": "**Missed:** ", UNDECIDED: "Undecided: ", MET: "Met: ", "": ""}


@dataclass(frozen=True)
class Row:
    subject: str  # what stands before ": " in a figure's name, if anything
    measure: str  # the rest of the name
    workload: str
    value: str
    target: str
    verdict: str
    commands: Sequence[str]


def listing(block: str, title: str) -> list[str]:
    found = re.search(rf"{re.escape(title)}\n\n((?:    .*\n)+)", block)
    return [line.strip() for line in found[1].splitlines()] if found else []


def read_rows(block: str) -> list[Row]:
    commands = dict(line.split(maxsplit=1) for line in listing(block, "The commands:"))
    headings, _, *lines = (line.split(" | ") for line in re.findall(r"(?m)^\| (.*) \|$", block))
    rows = []
    for line in lines:
        cells = dict(zip(headings, line))
        if cells.get("Target") or ALSO_SHOWN.search(cells["Figure"]):
            subject, _, measure = cells["Figure"].rpartition(": ")
            numbers = re.findall(r"\d+", cells.get("Commands", ""))
            rows.append(Row(subject, measure, cells["Workload"], cells["Measured"],
                            cells.get("Target", ""), cells.get("Verdict", ""),
                            [commands[number] for number in numbers]))
    return rows


def describe_values(rows: Sequence[Row], with_subjects: bool, with_workloads: bool) -> str:
    """As in "`heap` gzip 3, xz 4; `count` gzip 5"."""
    by_subject: dict[str, list[str]] = {}
    for row in rows:
        by_subject.setdefault(row.subject if with_subjects else "", []).append(
            f"{row.workload} {row.value}" if with_workloads else row.value)
    return "; ".join(f"{subject} {', '.join(values)}".strip()
                     for subject, values in by_subject.items())


def describe_range(rows: Sequence[Row]) -> str:
    values = sorted({row.value for row in rows},
                    key=lambda value: float(re.sub(r"[^\d.-]", "", value)))
    return f"{values[0]} to {values[-1]}" if values[1:] else f"all {values[0]}"


def table_line(rows: Sequence[Row], has_namesakes: bool) -> str:
    """For the figures of one measure and one target. Namesakes have another target."""
    first = rows[0]
    with_subjects = len({row.subject for row in rows}) > 1
    with_workloads = len({row.workload for row in rows}) > 1
    name = first.measure
    if first.subject and not with_subjects:
        name = f"{first.subject}: {name}"
    if has_namesakes and not with_workloads:
        name += f" ({first.workload})"
    if len(rows) > MOST_LISTED and all(row.verdict == MET for row in rows):
        values = VERDICTS[MET] + describe_range(rows)
    else:
        values = ". ".join(
            label + describe_values(judged, with_subjects, with_workloads)
            for verdict, label in VERDICTS.items()
            if (judged := [row for row in rows if row.verdict == verdict]))
    return f"| {name} | {first.target} | {values} |"


def join_alike(lines: Iterable[str]) -> list[str]:
    """Lines that differ in just one word become one, with the choices in braces as in bash."""
    joined: list[list[list[str]]] = []  # for each line and each place, the words that stand there
    for words in map(str.split, lines):
        for choices in (choices for choices in joined if len(choices) == len(words)):
            places = [place for place, word in enumerate(words) if choices[place] != [word]]
            if len(places) == 1 and places[0] > 0 and not re.search("[,'\"]", words[places[0]]):
                choices[places[0]].append(words[places[0]])
                break
        else:
            joined.append([[word] for word in words])
    return [" ".join(f"{{{','.join(words)}}}" if words[1:] else words[0] for words in choices)
            for choices in joined]


def condense(block: str) -> str:
    rows = read_rows(block)
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row.measure, row.target), []).append(row)
    measures = [measure for measure, _ in groups]
    table = ["| Figure | Target | Measured |", "|---|---|---|",
             *(table_line(group, measures.count(measure) > 1)
               for (measure, _), group in groups.items())]
    commands = join_alike(dict.fromkeys(command for row in rows for command in row.commands))
    for variable in dict.fromkeys(re.findall(r"\$\w+", " ".join(commands))):
        values = [line.split(maxsplit=1)[1] for line in listing(block, f"`{variable}` stands for:")]
        if values:
            commands.append(f"# {variable}: {'; '.join(values)}")
    parts = [*re.findall(r"(?m)^\*\*These workloads failed.*", block), "\n".join(table),
             "\n".join(f"    {command}" for command in commands)]
    return "\n\n".join(filter(None, parts))


def describe_setting(results: str) -> str:
    runs = re.findall(r"(?m)^Measured on (\S+) with (.*)\.\n(The machine has .*)", results)
    dates = " and ".join(sorted({date for date, _, _ in runs}))
    versions = dict.fromkeys(version for _, text, _ in runs for version in text.split(", "))
    return "\n".join([*dict.fromkeys(machine for _, _, machine in runs),
                      textwrap.fill(f"Measured on {dates} with {', '.join(versions)}.", 100)])


def write(results: Path, short: Path) -> None:
    text = results.read_text()
    page.replace_block(short, SETTING, describe_setting(text))
    for name, block in re.findall(r"<!-- bench (\w+) -->\n(.*?)<!-- end \1 -->", text, re.DOTALL):
        if "| Figure |" in block:
            page.replace_block(short, name, condense(block))


if __name__ == "__main__":
    write(RESULTS, PAGE)
