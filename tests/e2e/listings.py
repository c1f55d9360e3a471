"""Reads what tally annotate prints, and what objdump says about the same code."""
import json
import re

from harness import PROGRAMS, run


def line_of(words):
    """The number of the line of lines.c that has this comment."""
    lines = (PROGRAMS / "lines.c").read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if f"/* {words} */" in text)


def annotated(tally, *arguments):
    """The listings of the JSON output, by name."""
    output = json.loads(tally("annotate", "--format", "json", *arguments).stdout)
    return {row["name"]: row for row in output["rows"]}


def line_costs(listing):
    return {line.get("line"): (line["self"], line["total"]) for line in listing["lines"]}


def titles(text):
    return re.findall(r"^(\S+) · (?:\S+ · )?self ", text, re.MULTILINE)


def objdump(binary, syntax="att", *options):
    """The text of each instruction, by address."""
    text = run("objdump", "-dzw", "--no-show-raw-insn", "-M", syntax, *options, binary)
    return {int(address, 16): instruction for address, instruction
            in re.findall(r"^ *([0-9a-f]+):\t(.*)", text, re.MULTILINE)}


def spelled_alike(text):
    """Removes the differences of spelling between objdump and us."""
    text = re.sub(r"\s*(<.*|#.*)", "", text).lower()
    text = re.sub(r"^((?:bnd |notrack )?(?:j\w+|call|xbegin) +)([0-9a-f]+)$", r"\g<1>0x\2", text)
    text = re.sub(r"\b0x0(?=\()|\+0x0(?=\])", "", text)
    text = re.sub(r"\s+", "", text.replace("movabs", "mov").replace("st(0)", "st"))
    text = re.sub(r"^(data16|cs)*(nop|xchg%?ax,%?ax).*", "nop", text)
    text = re.sub(r"([fg]s:)\[(0x\w+)\]", r"\1\2", text)
    text = re.sub(r"^(s[ah][lr]|ro[lr])([bwlq]?)\$(?:0x)?1,", r"\1\2", text)
    text = re.sub(r"^((?:s[ah][lr]|ro[lr]).*),1$", r"\1,0x1", text)
    return re.sub(r"rip-(0x\w+)", lambda match: f"rip+{2 ** 64 - int(match[1], 16):#x}", text)
