"""Callgrind as an oracle: runs it, and reads files of its format without Tally's help."""
import collections
import os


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


def callgrind(runner, program, *arguments):
    output = runner.directory / "callgrind.out"
    runner.finish(runner.spawn(
        "valgrind", "--tool=callgrind", f"--callgrind-out-file={output}", "--dump-instr=yes",
        "--collect-jumps=yes", "--compress-pos=no", program, *arguments))
    return Counts(output, program)
