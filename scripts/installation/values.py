"""What may stand as an option's value or as a command's operand, whatever the shell."""
import re
import subprocess
from enum import Enum

from .help_text import Command, Option, Program, Term


class Kind(Enum):
    """Values that are found while completing. Each shell's template handles every one."""
    TEXT = "text"  # nothing to offer
    FILE = "file"
    FOLDER = "folder"
    PROGRAM = "program"
    COMMAND_LINE = "command_line"  # a program, and all words after it are its own
    PID = "pid"
    EVENT = "event"
    METRIC = "metric"


Values = Kind | list[Term]

KINDS = {"FILE": Kind.FILE, "OUT": Kind.FILE, "PATH": Kind.FILE, "DIR": Kind.FOLDER,
         "SHELL": Kind.PROGRAM, "PID": Kind.PID, "PID,...": Kind.PID, "EVENT": Kind.EVENT,
         "METRIC": Kind.METRIC}

# Programs for awk, which pick names from the tables of tally events and tally info.
FILTERS = {"EVENTS": '$3 == "yes" { print $1 }',
           "METRICS": 'NF == 0 { on = 0 } on { print $1 } $1 == "metric" { on = 1 }'}

# Placeholders that stand for one of a few words.
CHOICES = {"FORMAT", "KEY", "KIND", "MODEL", "SYNTAX", "WHAT"}
ENUMERATION = re.compile(r"(?<!\S)(?:[\w-]+, )*[\w-]+ or [\w-]+$")

# Their descriptions do not list the choices. They are refused before anything is run or read.
LISTED_ON_ERROR = {("stat", "by"), ("diff", "sort"), ("compare", "sort"), ("compare", "metric")}


def words(names: list[str]) -> list[Term]:
    return [Term(name, "") for name in names]


def choices_on_error(program: Program, command: Command, option: Option) -> list[Term]:
    error = subprocess.run([program.path, command.name, f"--{option.name}=?", "true", "true"],
                           capture_output=True, encoding="utf-8").stderr
    return words(re.findall(r"[\w-]+", error.partition(" are ")[2]))


def option_values(program: Program, command: Command, option: Option) -> Values:
    placeholder = option.placeholder or ""
    if (command.name, option.name) in LISTED_ON_ERROR:
        return choices_on_error(program, command, option)
    if "|" in placeholder:
        return words(placeholder.split("|"))
    if section := command.sections.get(f"{placeholder.capitalize()}s"):
        return section.terms
    first_clause = re.sub(r" \(.*?\)|;.*", "", option.description)
    if placeholder in CHOICES and (match := ENUMERATION.search(first_clause)):
        return words(re.split(", | or ", match[0]))
    return KINDS.get(placeholder, Kind.TEXT)


def keywords(command: Command) -> list[Term]:
    """The words that the first operand is chosen from: ctl's requests, doctor's checks."""
    usage = " ".join(command.usages)
    if "REQUEST" in usage:
        terms = command.description.terms
    elif section := command.sections.get("Names") or command.sections.get("Checks"):
        terms = section.terms
    else:
        return []
    descriptions: dict[str, str] = {}
    for term in terms:
        for name in re.findall(r"[a-z][\w-]+", term.name):
            descriptions.setdefault(name, term.description)
    return [Term(*row) for row in descriptions.items()]


def operand_kind(command: Command) -> Kind:
    usage = re.sub(r"(?<!\w)--?[a-z]+ [A-Z]+", "", " ".join(command.usages))
    for pattern, kind in (("-- COMMAND", Kind.COMMAND_LINE), ("COMMAND", Kind.PROGRAM),
                          ("FILE|OLD", Kind.FILE), ("DIR", Kind.FOLDER), ("ARGUMENT", Kind.FILE),
                          ("WORD", Kind.EVENT)):
        if re.search(pattern, usage):
            return kind
    return Kind.TEXT
