"""Other tools' readers, as oracles, and a writer of pprof files for cases that no tool makes."""
import collections
import contextlib
import re
import sqlite3

from harness import run


def pprof_top(path, sample_type, unit):
    """The total, and each function's (self, inclusive) cost."""
    text = run("go", "tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none",
               f"-sample_index={sample_type}", f"-unit={unit}", path)
    row = r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \((?:partial-)?inline\))?$"
    costs = {name: (int(own), int(total)) for own, total, name in re.findall(row, text, re.M)}
    return int(re.search(r"of (\d+)\w* total", text)[1]), costs


def callgrind_annotate(path, event, inclusive=False):
    """The total, and each function's cost over all its files."""
    text = run("callgrind_annotate", "--auto=no", "--threshold=100", "--show-percs=no",
               f"--show={event}", f"--sort={event}", f"--inclusive={'yes' if inclusive else 'no'}",
               path, cwd="/")
    costs = collections.Counter()
    for cost, name in re.findall(r"^ *([\d,]+) +[^: ]*:(.*?)(?: \[[^ ]*\])?$", text, re.M):
        costs[name] += int(cost.replace(",", ""))
    return int(re.search(r"([\d,]+) +PROGRAM TOTALS", text)[1].replace(",", "")), +costs


def sql(path, statement):
    """The rows that SQLite gives. Its shell in Debian 13 garbles control characters in JSON."""
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.text_factory = lambda text: text.decode(errors="surrogateescape")
        return database.execute(statement).fetchall()


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Encodes (number, value) pairs, where a value is an integer, text or another message."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(value)) + value
    return encoded


def costs_of(rows):
    return {name: (row["self"], row["total"]) for name, row in rows.items()}
