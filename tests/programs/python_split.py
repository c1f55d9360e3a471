"""Spends 60, 30 and 10 percent of its time in three functions, and again on three lines."""
import sys
import time

UNIT = float(sys.argv[1]) / 2000 / 10


def until(units):
    """Running this to its first result takes the time, in no Python frame of its own."""
    return filter((time.thread_time() + units * UNIT).__lt__, iter(time.thread_time, None))


def compute(units):
    end = time.thread_time() + units * UNIT
    while time.thread_time() < end:
        for number in range(20000):
            number *= number


def sixty():
    compute(6)


def thirty():
    compute(3)


def ten():
    compute(1)


def lines():
    next(until(6))  # 60
    next(until(3))  # 30
    next(until(1))  # 10


def main():
    sixty()
    thirty()
    ten()
    lines()


if sys.argv[2:] == ["asked"]:
    print("ready", flush=True)
    for _ in sys.stdin:
        main()
        print("done", flush=True)
else:
    main()
