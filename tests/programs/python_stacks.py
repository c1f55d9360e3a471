"""Stops in many kinds of stacks to work and to allocate, and prints them as Python sees them."""
import asyncio
import contextlib
import json
import sqlite3
import sys
import threading
import time

SECONDS = float(sys.argv[1])
seen = []


def work():
    end = time.thread_time() + SECONDS
    next(filter(end.__lt__, iter(time.thread_time, None)))
    return bytes(100)


def hold(*_):
    frames = []
    frame = sys._getframe(1)
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append((name, code.co_filename, frame.f_lineno))
        frame = frame.f_back
    seen.append(frames[::-1])
    return len(work())


def inner_generator():
    yield 1
    yield hold()


def outer_generator():
    yield from inner_generator()
    try:
        yield 2
    finally:
        hold()


async def leaf():
    await asyncio.sleep(0)
    hold()


async def task():
    await leaf()
    await asyncio.gather(leaf())


@contextlib.contextmanager
def guard():
    try:
        yield
    except KeyError:
        hold()


def exceptions():
    try:
        raise ValueError
    except ValueError:
        hold()
    with guard():
        raise KeyError


def recurse(depth):
    if depth:
        return recurse(depth - 1)
    return hold()


def recurse_through_c(depth):
    return list(map(recurse_through_c, [depth - 1])) if depth else hold()


def from_sql(value):
    return hold()


def callback():
    database = sqlite3.connect(":memory:")
    database.create_function("f", 1, from_sql)
    database.execute("SELECT f(1)").fetchall()


class Größe:
    def __init__(self):
        hold()

    @property
    def 大小(self):
        return [hold() for _ in "x"]

    def 𠮷(self):
        return (
            lambda: (
                1,
                hold(
                    2,
                ),
            )
        )()


def far_lines():
    """Its table has large steps in both directions, and is longer than a page."""
    source = "def far():\n    return max(\n" + "\n" * 700 + "        hold(), 0) + (\n"
    source += "        len(seen) +\n" * 400 + "        hold())\n"
    source = "x = len(seen)\n" * 3000 + source + "far()\n"
    exec(compile(source, "/no/such/d\xefr/far.py", "exec"), globals())


def main():
    list(outer_generator())
    asyncio.run(task())
    exceptions()
    recurse(900)
    recurse_through_c(100)
    callback()
    thing = Größe()
    thing.大小, thing.𠮷()
    far_lines()
    thread = threading.Thread(target=recurse, args=[1])
    thread.start()
    thread.join()
    print(json.dumps(seen))


main()
