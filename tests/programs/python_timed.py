"""Prints the CPU time that each of three functions took, in nanoseconds."""
import time

THREAD_TICK_CLOCK = -4


def compute(rounds):
    for number in range(rounds):
        number *= number
    # A timer gives time to whatever runs at the next tick that meets this thread: see tick.h.
    seen = time.clock_gettime(THREAD_TICK_CLOCK)
    while time.clock_gettime(THREAD_TICK_CLOCK) == seen:
        continue


def sixty():
    compute(120000)


def thirty():
    compute(60000)


def ten():
    compute(20000)


compute(0)
for function in sixty, thirty, ten:
    start = time.thread_time_ns()
    function()
    print(function.__name__, time.thread_time_ns() - start)
