"""shop.py SECONDS: uses about that much CPU time in each of price() and pack()."""
import json
import sys
import time
import zlib


def price(until: float) -> None:
    while time.process_time() < until:
        for number in range(20000):  # the hot loop
            number * number


def pack(until: float) -> None:
    while time.process_time() < until:
        zlib.compress(b"%d" % 7**4000 * 100)


def stock() -> object:
    text = "[" + "[1, 2, 3], " * 30000 + "0]"
    return json.loads(text)  # the peak


seconds = float(sys.argv[1])
price(time.process_time() + seconds)
pack(time.process_time() + seconds)
kept = stock()
