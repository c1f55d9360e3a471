#!/usr/bin/env python3
"""Usage: python_family.py MODE [ARGUMENT]. Each function named in_* works for WORK_SECONDS."""
import multiprocessing
import os
import subprocess
import sys
import threading
import time

WORK_SECONDS = 0.4


def work():
    end = time.thread_time() + WORK_SECONDS
    while time.thread_time() < end:
        for _ in range(20000):
            pass


def await_agent():
    """How soon it comes depends on the machine's load."""
    while True:
        with open("/proc/self/timers") as timers:
            if timers.read():
                return
        time.sleep(0.001)


def in_main():
    work()


def in_thread():
    work()


def in_fork():
    work()


def in_child():
    await_agent()
    work()


def family(native):
    await_agent()
    others = [multiprocessing.get_context("fork").Process(target=in_fork),
              threading.Thread(target=in_thread)]
    for other in others:
        other.start()
    # Until its exec the child has our name, and may be sampled. So it gets another after that.
    subprocess.run([os.path.realpath(sys.executable), __file__, "in_child"], check=True)
    subprocess.run(["cat", "/proc/self/timers", "/proc/self/environ"], check=True)
    for other in others:
        other.join()
    os.execv(native, [native, str(int(WORK_SECONDS * 1000))])


def serve():
    print("ready", flush=True)
    for _ in sys.stdin:
        in_main()
        print("done", flush=True)


def serve_with_agent():
    await_agent()
    serve()


globals()[sys.argv[1]](*sys.argv[2:])
