"""Checks that each folder of src/ includes only the folders that are listed for it."""
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top down; docs/architecture.md gives each folder's job. The engines (heap, count, stat
# and record) get neither render nor query, and injected code nothing that needs the C library.
EDGES = {
    "compat": "cli daemon open heap count stat record render formats query recording events "
              "symbols profile text os",
    "cli": "viewer daemon open fleet heap count stat record spans render formats query "
           "recording runtimes events symbols profile text os",
    "viewer": "daemon open fleet render formats query events profile text os",
    "daemon": "fleet record formats recording profile text os",
    "open": "fleet formats query runtimes symbols profile text",
    "fleet": "formats query profile text os unwind",
    "heap": "link recording profile text os injected/agent",
    "count": "link recording runtimes symbols profile text os injected/translator",
    "stat": "record recording events os unwind",
    "record": "link recording runtimes events symbols profile text os unwind injected/bpf "
              "injected/python",
    "spans": "record link recording runtimes events symbols profile text os unwind injected/bpf",
    "link": "recording runtimes symbols os unwind injected/agent injected/shared",
    "render": "query events profile text os",
    "formats": "query symbols profile text os unwind",
    "query": "runtimes events symbols profile text os",
    "recording": "runtimes symbols profile text os unwind",
    "runtimes": "symbols profile os unwind injected/python",
    "events": "os",
    "symbols": "profile text os unwind",
    "profile": "text os unwind",
    "text": "os",
    "os": "injected/shared",
    "injected/agent": "injected/python injected/shared unwind",
    "injected/translator": "injected/shared",
    "injected/java": "injected/shared",
    "injected/bpf": "injected/python",
    "injected/python": "",
    "injected/shared": "",
    "unwind": "",
}


def folder_of(path: str) -> str:
    parts = path.split("/")
    return "/".join(parts[:2 if parts[0] == "injected" else 1])


def includes(source: Path) -> Iterator[tuple[str, str, str]]:
    """The place of each include of a header in src/, with the folders at its two ends."""
    for path in sorted(source.glob("*/**/*.[chS]")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = re.match(r'\s*#\s*include\s*"(?:\.\./)*([\w/]+/[\w.]+)"', line)
            if match:
                yield (f"{path}:{number}", folder_of(path.relative_to(source).as_posix()),
                       folder_of(match[1]))


def violations(source: Path) -> Iterator[str]:
    allowed = {folder: set(included.split()) for folder, included in EDGES.items()}
    graphlib.TopologicalSorter(allowed).prepare()  # raises an error that names any cycle
    unused = {(folder, included) for folder in allowed for included in allowed[folder]}
    for place, folder, included in includes(source):
        unused.discard((folder, included))
        if folder not in allowed:
            yield f"{place}: {folder}/ is not listed in {Path(__file__).name}"
        elif included != folder and included not in allowed[folder]:
            yield f"{place}: {folder}/ may not include {included}/"
    for folder, included in sorted(unused):
        yield f"{folder}/ no longer includes {included}/: remove that from {Path(__file__).name}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)
