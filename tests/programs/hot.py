"""A hot function in a process and in its forked child, with time in a C library."""
import os
import time
import zlib


def hot():
    end = time.process_time() + 0.2
    while time.process_time() < end:
        zlib.compress(bytes(range(256)) * 1000)


def outer():
    hot()
    if not os.fork():
        hot()
    else:
        os.wait()


outer()
print(os.getpid())
