"""The jobs of the suite `python`: python_jobs.py NAME ROUNDS.

It writes the time that the rounds took into the file `seconds`, so that neither the interpreter's
start nor a profiler's is counted as a steady cost.
"""
import importlib
import json
import sys
import time

IMPORTED = "argparse", "email.mime.multipart", "http.client", "logging.config", "unittest"
FORGOTTEN = {"argparse", "dataclasses", "difflib", "email", "gettext", "http", "inspect", "logging",
             "pprint", "socketserver", "unittest", "urllib"}


def fibonacci(number: int) -> int:
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


def calls() -> None:
    fibonacci(24)


def objects() -> None:
    rows = [{"id": number, "name": f"row {number * 7919 % 10007}"} for number in range(5000)]
    sorted(json.loads(json.dumps(rows)), key=lambda row: str(row["name"]).upper())


def imports() -> None:
    """Its stacks are deep, and its code objects are always new."""
    # The list is fixed, since a profiler that is written in Python has imported some itself.
    for name in [name for name in sys.modules if name.partition(".")[0] in FORGOTTEN]:
        del sys.modules[name]
    for name in IMPORTED:
        importlib.import_module(name)


if __name__ == "__main__":
    job = {"calls": calls, "objects": objects, "imports": imports}[sys.argv[1]]
    start = time.perf_counter()
    for _ in range(int(sys.argv[2])):
        job()
    with open("seconds", "w") as file:
        print(time.perf_counter() - start, file=file)
