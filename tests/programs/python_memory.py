"""Keeps memory of many kinds, each from one line. With "trace" it prints what tracemalloc saw."""
import array
import json
import os
import sys
import tracemalloc
import zlib


class Point:
    def __init__(self, x):
        self.x = x


def fill(kept):
    kept.append([number * 1000 for number in range(20000)])  # kind
    kept.append([str(number) for number in range(20000)])  # kind
    kept.append({number: None for number in range(20000)})  # kind
    kept.append([(number, number) for number in range(20000)])  # kind
    kept.append([bytes(400 + number % 300) for number in range(2000)])  # kind
    kept.append([Point(0) for _ in range(20000)])  # kind
    kept.append(bytearray(3000000))  # kind
    kept.append(array.array("d", range(200000)))  # kind
    kept.append(zlib.compressobj(9))  # kind
    len([str(number) for number in range(20000)])  # freed


def main():
    kept = []
    if "asked" in sys.argv:
        print("ready", flush=True)
        for _ in sys.stdin:
            fill(kept)
            print("done", flush=True)
        return
    if "fork" in sys.argv and os.fork():
        os._exit(os.wait()[1])
    if "trace" in sys.argv:
        tracemalloc.start()
    fill(kept)
    if "trace" in sys.argv:
        print(json.dumps({line.traceback[0].lineno: line.size
                          for line in tracemalloc.take_snapshot().statistics("lineno")
                          if line.traceback[0].filename == __file__}), flush=True)
    os._exit(0)


main()
