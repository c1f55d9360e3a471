"""Callgrind as an oracle: runs it, and reads files of its format without Tally's help."""
import collections
import os
import re

GEOMETRY = "--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"


class Counts:
    """What ran in one image, by address: instructions, calls of it, and jumps taken from it."""

    def __init__(self, path, image):
        self.costs, self.calls, self.taken = (collections.Counter() for _ in range(3))
        image = os.path.realpath(image)
        names, images = {}, {}
        lines = iter(path.read_text().splitlines())
        for line in lines:
            key, _, value = line.partition("=")
            if key in ("ob", "cob"):
                number, _, name = value.partition(" ")
                images[key] = names.setdefault(number, name)
            elif key == "calls":
                count, target, _ = value.split()
                if images.pop("cob", images["ob"]) == image:
                    self.calls[int(target, 16)] += int(count)
                next(lines)
            elif key == "jcnd" and images["ob"] == image:
                self.taken[int(next(lines).split()[0], 16)] += int(value.split("/")[0])
            elif line.startswith("0x") and images["ob"] == image:
                address, _, *cost = line.split()
                self.costs[int(address, 16)] += int(cost[0]) if cost else 0


def header(text, key):
    return re.search(f"^{key}: *(.*)", text, re.M)[1]


def totals_of(text):
    events = header(text, "events").split()
    return dict.fromkeys(events, 0) | dict(zip(events, map(int, header(text, "totals").split())))


def function_costs(text):
    """The self cost of each function, by event."""
    events, skipped = header(text, "events").split(), len(header(text, "positions").split())
    costs, names = collections.defaultdict(collections.Counter), {}
    lines = iter(text.splitlines())
    for line in lines:
        if named := re.match(r"([cj]?)fn=(\(\d+\))? ?(.*)", line):
            name = names.setdefault(named[2], named[3]) if named[2] else named[3]
            if not named[1]:
                function = name
        elif line.startswith("calls="):
            next(lines)
        elif re.match(r"[\d+*-]", line):
            costs[function].update(dict(zip(events, map(int, line.split()[skipped:]))))
    return costs


def valgrind(runner, *arguments):
    output = runner.directory / "callgrind.out"
    runner.finish(runner.spawn(
        "valgrind", "--tool=callgrind", f"--callgrind-out-file={output}", *arguments))
    return output.read_text()


def callgrind(runner, program, *arguments):
    valgrind(runner, "--dump-instr=yes", "--collect-jumps=yes", "--compress-pos=no", program,
             *arguments)
    return Counts(runner.directory / "callgrind.out", program)
