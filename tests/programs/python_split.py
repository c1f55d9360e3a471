"""Spends 60, 30 and 10 percent of its time in three functions, and again on three lines."""
import sys
import time

COARSE_CLOCK, THREAD_TICK_CLOCK = 6, -4
UNIT = float(sys.argv[1]) / 2000 / 10


def until(units):
    """Running this to its first result takes the time, in no Python frame of its own."""
    return filter((time.thread_time() + units * UNIT).__lt__, iter(time.thread_time, None))


def meet_tick(_=None):
    """A timer gives time to whatever runs at the kernel's next tick: see tick.h."""
    tick = time.clock_getres(COARSE_CLOCK)
    seen = time.clock_gettime(THREAD_TICK_CLOCK)
    limit = time.thread_time() + 0.003
    while time.clock_gettime(THREAD_TICK_CLOCK) == seen and time.thread_time() < limit:
        due = (time.monotonic() // tick + 1) * tick
        time.sleep(max(due - 0.0002 - time.monotonic(), 0))
        while time.monotonic() < due + 0.0001:
            continue


def compute(units):
    end = time.thread_time() + units * UNIT
    while time.thread_time() < end:
        for number in range(20000):
            number *= number
    meet_tick()


def sixty():
    compute(6)


def thirty():
    compute(3)


def ten():
    compute(1)


def lines():
    meet_tick(next(until(6)))  # 60
    meet_tick(next(until(3)))  # 30
    meet_tick(next(until(1)))  # 10


def main():
    meet_tick()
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
