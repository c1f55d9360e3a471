"""Fills each shell's template in packaging/completions with the commands and their options."""
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from shlex import quote

from .help_text import Command, Program, Term
from .values import FILTERS, Kind, Values, keywords, operand_kind, option_values


def command_terms(program: Program) -> list[Term]:
    return [Term(command.name, command.summary) for command in program.commands.values()]


def bash_names(terms: list[Term]) -> str:
    return " ".join(term.name for term in terms)


def bash_values(values: Values) -> str:
    return values.value if isinstance(values, Kind) else quote(f"words {bash_names(values)}")


def bash_table(program: Program) -> Iterator[str]:
    yield f"'' | help) keywords='{bash_names(command_terms(program))}' ;;"
    for command in program.commands.values():
        yield f"{command.name})"
        yield f"\toperand={operand_kind(command).value} keywords='{bash_names(keywords(command))}'"
        yield "\toptions=("
        for option in command.options:
            values = option_values(program, command, option)
            takes = bash_values(values) if option.placeholder else "flag"
            yield "\t\t" + " ".join(f"[{spelling}]={takes}" for spelling in option.spellings)
        yield "\t) ;;"


def zsh_terms(terms: list[Term]) -> str:
    return " ".join(quote(f"{term.name}:{term.description}".rstrip(":")) for term in terms)


def zsh_options(program: Program, command: Command) -> Iterator[str]:
    """Specifications for _arguments. All may be repeated, since --help does not say which."""
    for option in command.options:
        values = option_values(program, command, option)
        action = values.value if isinstance(values, Kind) else f"words {zsh_terms(values)}"
        action = action.replace(":", "\\:")
        value = f":{option.placeholder}: _tally_offer {action}" if option.placeholder else ""
        description = re.sub(r"([][\\])", r"\\\1", option.description)
        for spelling in option.spellings:
            # A value may follow a long option after =, and a letter only as the next word.
            joint = "=" if value and spelling.startswith("--") else ""
            yield quote(f"*{spelling}{joint}[{description}]{value}")


def zsh_table(program: Program) -> Iterator[str]:
    yield f"'' | help) keywords=({zsh_terms(command_terms(program))}) ;;"
    for command in program.commands.values():
        yield f"{command.name})"
        yield f"\toperand={operand_kind(command).value} keywords=({zsh_terms(keywords(command))})"
        yield "\tspecifications=("
        yield from (f"\t\t{specification}" for specification in zsh_options(program, command))
        yield "\t) ;;"


def fish_quote(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def fish_values(values: Values) -> str:
    if isinstance(values, Kind):
        return "-F" if values is Kind.FILE else f"-f -a '(__tally_offer {values.value})'"
    rows = (f"{term.name}\\t{fish_quote(term.description)}" for term in values)
    return f"-f -a {fish_quote(' '.join(rows))}"


def fish_table(program: Program) -> Iterator[str]:
    names = fish_values(command_terms(program))
    yield f"complete -c tally -n __tally_wants_command {names}"
    for command in program.commands.values():
        start = f"complete -c tally -n '__tally_in {command.name}'"
        valued = [spelling for option in command.options if option.placeholder
                  for spelling in option.spellings]
        yield ""
        yield f"set -g __tally_valued_{command.name} {' '.join(valued)}"
        if operand_kind(command) is Kind.COMMAND_LINE:
            yield f"set -ga __tally_recorders {command.name}"
        else:
            yield f"{start} {fish_values(operand_kind(command))}"
        if terms := keywords(command):
            unseen = f"not __fish_seen_subcommand_from {' '.join(term.name for term in terms)}"
            yield f"{start} -n '{unseen}' {fish_values(terms)}"
        for option in command.options:
            letter = f" -s {option.letter}" if option.letter else ""
            values = option_values(program, command, option)
            value = f" -r {fish_values(values)}" if option.placeholder else ""
            yield f"{start}{letter} -l {option.name}{value} -d {fish_quote(option.description)}"


TABLES: dict[str, Callable[[Program], Iterator[str]]] = {
    "bash": bash_table, "zsh": zsh_table, "fish": fish_table}


def completion(program: Program, shell: str, templates: Path) -> str:
    text = (templates / f"tally.{shell}").read_text()
    for name, awk_program in FILTERS.items():
        text = text.replace(f"@{name}@", awk_program)
    return re.sub(r"(\t*)# @TABLE@\n",
                  lambda mark: "".join(f"{mark[1]}{line}\n" for line in TABLES[shell](program)),
                  text)
