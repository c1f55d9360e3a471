"""Prints the CPU time that each of three functions took, in nanoseconds."""
import time


def compute(rounds):
    for number in range(rounds):
        number *= number


def sixty():
    compute(120000)


def thirty():
    compute(60000)


def ten():
    compute(20000)


for function in sixty, thirty, ten:
    start = time.thread_time_ns()
    function()
    print(function.__name__, time.thread_time_ns() - start)
