"""Types the commands that a page of the manual shows, one after another, in a folder of examples.

A command is changed only where it would take long or reach beyond the test: inputs and durations
shrink, the whole machine is narrowed to the test's own program, and the store is the test's own.
A program that is sampled must still run for dozens of the timer's ticks, or a report might lack the
function that the next command names. So only exact counts get a smaller input than the manual's.
"""
import os
import pty
import re
import shutil
import signal

from harness import ROOT, wait_until
from viewing import fetch

EXAMPLES = ROOT / "docs" / "examples"
FEW_IDS = 10_000
CHANGES = {
    r"^tally (count|compare|compat valgrind) .*":
        lambda line: line[0].replace("ids.txt", "few-ids.txt"),
    r"(record .*fixed) ids.txt": r"\1 many-ids.txt", r"3e6": "4e5", r"(~|\$HOME)/src": ".",
    r"--duration \w+": "--duration 100ms", r"-m cpu '": "-m cpu --runs 3 '",
    r"/var/lib/tally": "folder", r"tally daemon": "tally daemon folder --image ./server",
    r"tally ctl (?=[a-z])": "tally ctl folder ",
    r"record -a": "record -a --image ./server", r"tally top(?! -p)": "tally top --image ./server"}
NEVER_RUN = "sudo systemctl"


def typed_commands(page):
    """Each command, with the output that is shown below it. A block with output has prompts."""
    text = re.sub(r"(?s)```.*?```", "", page.read_text())
    for block in re.findall(r"(?m)(?<=\n\n)    \S.*\n(?:(?:    .*)?\n)*", text):
        if block.startswith("    $ "):
            yield from re.findall(r"(?m)^    \$ (.*)\n((?:(?!    \$ ).*\n)*)", block)
        else:
            yield from ((line.strip(), "") for line in block.splitlines() if line)


def write_inputs(folder):
    for name, lines in ("few-ids.txt", FEW_IDS), ("ids.txt", 50_000), ("many-ids.txt", 400_000):
        (folder / name).write_text("".join(f"{number}\n" for number in range(lines)))


class Walkthrough:
    def __init__(self, runner, examples, changes):
        self.runner = runner
        self.changes = CHANGES | changes
        self.server = None
        for path in examples.iterdir():
            os.chown(shutil.copy(path, runner.directory), runner.user or -1, -1)
        self.environment = {"PATH": f"{runner.binary.parent}:{os.environ['PATH']}",
                            "HOME": str(runner.directory), "BROWSER": "true", "TERM": "xterm"}

    def start(self, line, **streams):
        return self.runner.spawn("bash", "-o", "pipefail", "-c", line, env=self.environment,
                                 **streams)

    def running_server(self, _):
        self.server = self.server or self.runner.spawn("./server", 1_000_000)
        return str(self.server.pid)

    def view(self, line):
        process = self.start(f"exec {line}")
        address = process.stdout.readline().strip()
        assert address, process.stderr.read()
        assert fetch(address).status == 200
        process.send_signal(signal.SIGINT)
        return self.runner.finish(process)

    def top(self, line):
        keyboard, terminal = pty.openpty()
        with open(keyboard, "r+b", buffering=0) as screen:
            process = self.start(line, stdin=terminal, stdout=terminal)
            os.close(terminal)
            while b"quit" not in screen.read(65536):
                pass
            screen.write(b"q")
            return self.runner.finish(process)

    def type(self, line, shown):
        line = re.sub(r" +# .*|^sudo ", "", line)
        for pattern, replacement in self.changes.items():
            line = re.sub(pattern, replacement, line)
        line = re.sub(r"\b1234\b", self.running_server, line)
        if assignment := re.fullmatch(r'(\w+)="(.*)"', line):
            self.environment[assignment[1]] = assignment[2]
        if line.endswith("&"):
            self.start(line[:-1])
            return wait_until(lambda: self.runner("ctl", self.server.pid, "mark", status=None
                                                  ).returncode == 0, "the recorder to attach")
        if line.startswith("tally view"):
            return self.view(line)
        if line.startswith("tally top"):
            return self.top(line)
        status = 1 if "Fail:" in shown else 125 if "tally: cannot" in shown else 0
        return self.runner.finish(self.start(line), status)

    def follow(self, page, is_root):
        """Returns what the commands printed. Those with sudo are left to root."""
        try:
            results = [self.type(line, shown) for line, shown in typed_commands(page)
                       if not line.startswith(NEVER_RUN) and (is_root or line[:5] != "sudo ")]
        finally:
            if (self.runner.directory / "folder" / "control").exists():
                self.runner("ctl", "folder", "shutdown", status=None)
        return [result.stdout for result in results if result]
