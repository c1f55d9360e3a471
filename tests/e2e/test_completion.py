"""The installed completions: each shell finds them by itself, and Tab is pressed on a terminal."""
import os
import pty
import re
import select

import pytest

from harness import TIMEOUT
from installing import Checkout, commands, long_options

# Each shell's command, which loads its completion system and none of the user's settings.
SHELLS = {
    "bash": ["bash", "--rcfile", "/usr/share/bash-completion/bash_completion"],
    "fish": ["fish", "--private"],
    "zsh": ["zsh", "--no-globalrcs"],
}
ZSHRC = """fpath=($XDG_DATA_DIRS/zsh/site-functions $fpath)
autoload compinit && compinit -D -u
bindkey -e
"""

# What is typed after "tally", and the last word after Tab.
CASES = {
    "reco": "record",
    "--vers": "--version",
    "help anno": "annotate",
    "report --call": "--callers",
    "report --format j": "json",
    "report --format=c": "--format=csv",
    "report --by ad": "address",
    "report --tree --by ad": "address",
    "report one --sort ca": "calls",
    "export --format spee": "speedscope",
    "export --format h": "html",
    "view --no-o": "--no-open",
    "view --diff two": "two words.tally",
    "view --port two": "two",
    "view --source-dir sym": "symbols/",
    "push --to URL two": "two words.tally",
    "record --capture t": "timer",
    "count --instr-atstart y": "yes",
    "diff --sort t": "total",
    "stat --by th": "thread",
    "compare -m peak-b": "peak-bytes",
    "report two": "two words.tally",
    "report -n 5 two": "two words.tally",
    "report -n two": "two",
    "report -- two": "two words.tally",
    "diff profile.tally two": "two words.tally",
    "heap --alloc": "--allocator",
    "heap --no-ch": "--no-children",
    "heap -o two": "two words.tally",
    "heap --output=two": "--output=two words.tally",
    "report --debug-dir sym": "symbols/",
    "report --debug-dir=sym": "--debug-dir=symbols/",
    "report -m alloc-c": "alloc-count",
    "report two\\ words.tally -m instr": "instructions",
    "doctor wait-c": "wait-causes",
    "doctor --format j": "json",
    "ctl shu": "shutdown",
    "ctl symbols shu": "shutdown",
    "ctl mark shu": "shu",
    "compat opann": "opannotate",
    "compat opreport two": "two words.tally",
    "compat opreport opann": "opann",
    "record -- peculi": "peculiar-program",
    "record peculi": "peculiar-program",
    "heap -o out --leaks -- peculi": "peculiar-program",
    "record -F 99 peculi": "peculiar-program",
    "count -- peculiar-program two": "two words.tally",
    "record -- peculiar-program --capt": "--capt",
    "record peculiar-program --capt": "--capt",
    "record -o a:b --capture=perf -- tally report --by ad": "address",
    "record -- tally record -- peculi": "peculiar-program",
}


class Shell:
    def __init__(self, tally, name, prefix):
        home = tally.directory / "home"
        # Without this folder, fish starts to index all manual pages.
        (home / ".local/share/fish/generated_completions").mkdir(parents=True)
        (home / ".zshrc").write_text(ZSHRC)
        self.master, terminal = pty.openpty()
        tally.spawn("setsid", "--ctty", "--wait", "env", "-i", f"HOME={home}", "TERM=vt100",
                    "LC_ALL=C.UTF-8", f"PATH={prefix}/bin:/usr/bin:/bin",
                    f"XDG_DATA_DIRS={prefix}/share", *SHELLS[name],
                    stdin=terminal, stdout=terminal, stderr=terminal)
        os.close(terminal)

    def complete(self, typed):
        """Presses Tab, then makes the line the arguments of printf to see the words that it has."""
        os.write(self.master, f"tally {typed}\t\x01printf '<%s>' \x05 END\n".encode())
        screen = b""
        while b"<END>" not in screen:
            assert select.select([self.master], [], [], TIMEOUT)[0], screen
            screen += os.read(self.master, 1 << 16)
        return re.search(b"<([^<>]*)><END>", screen)[1].decode().rstrip("=")


@pytest.mark.parametrize("name", SHELLS)
def test_completion(tally, name):
    prefix = tally.directory / "a prefix"
    Checkout(tally).make("install", PREFIX=prefix)
    (prefix / "bin/peculiar-program").symlink_to("/bin/true")
    (tally.directory / "symbols").mkdir()
    (tally.directory / "symbols.txt").touch()
    tally("heap", "--", "ls")
    tally("count", "-o", "two words.tally", "--", "true")

    cases = dict(CASES)
    if re.search(r"page-faults +software +yes", tally("events").stdout):
        cases |= {"stat -e page-f": "page-faults", "record -e cs,page-f": "cs,page-faults"}
    for command in commands(tally):
        for option in sorted(long_options(tally, command), key=len)[-1:]:
            cases[f"{command} {option[:-1]}"] = option

    shell = Shell(tally, name, prefix)
    try:
        completed = {typed: shell.complete(typed).rstrip("/") for typed in cases}
    finally:
        os.close(shell.master)
    assert completed == {typed: word.rstrip("/") for typed, word in cases.items()}
