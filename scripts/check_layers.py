"""Checks that each folder of src/ includes only the folders below it."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["compat", "cli", "viewer", "daemon", "open", "fleet", "heap", "count", "record",
          "preload", "render", "formats", "query", "events", "target", "runtimes", "symbols", "profile", "text",
          "unwind"]
# Code that runs in the kernel or inside the target, and the recorders that share a header with it.
INJECTED: dict[str, set[str]] = {
    "bpf": {"record"}, "agent": {"heap", "record", "preload"}, "translator": {"count"},
    "inside": {"target"}, "java": set()}


def may_include(folder: str, included: str) -> bool:
    if folder == included:
        return True
    if folder in INJECTED:
        return included in ("unwind", "inside")
    if included in INJECTED:
        return folder in INJECTED[included]
    return included in LAYERS[LAYERS.index(folder):]


def violations(source: Path) -> Iterator[str]:
    folders = [*LAYERS, *INJECTED]
    for path in sorted(source.glob("*/**/*.[chS]")):
        folder = path.relative_to(source).parts[0]
        if folder not in folders:
            yield f"{path}: {folder}/ has no place among the layers in {Path(__file__).name}"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = re.match(r'\s*#\s*include\s*"(?:\.\./)*(\w+)/', line)
            if match and match[1] in folders and not may_include(folder, match[1]):
                yield f"{path}:{number}: {folder}/ may not include {match[1]}/"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)
