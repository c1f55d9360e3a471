"""Makes, runs and frees code without end. A frame's name and line tell which caller it must have.

The functions of round N are called a_N to e_N, lie in the file chain_N, and call in that order.
They start N % 50 lines into the file. Their frames differ in size, and they call in different ways.
"""
import sys
import time

SOURCE = """
def a_N():
    for _ in range(ROUNDS): sum(b_N()); [*b_N()]
def b_N():
    for number in range(4): yield c_N(number, 2, 3)
def c_N(one, two, three, LOCALS):
    return sorted([one, two], key=d_N)[0] + d_N(three)
def d_N(value):
    return e_N(value) + e_N(value)
def e_N(value, first=1):
    return value + 1000
"""


def run(number, rounds):
    source = SOURCE.replace("_N", f"_{number:06}").replace("ROUNDS", str(rounds))
    source = source.replace("LOCALS", "".join(f"x{i}=0, " for i in range(number % 5)))
    space = {}
    exec(compile("\n" * (number % 50) + source, f"chain_{number:06}", "exec"), space)
    space[f"a_{number:06}"]()
    space.clear()


def main():
    end = time.process_time() + float(sys.argv[1])
    number = 0
    while time.process_time() < end:
        number += 1
        run(number, 200)


main()
