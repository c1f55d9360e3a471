"""Starts threads when it gets a line, and prints the name that each id should have."""
import _thread
import ctypes
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

PR_SET_NAME = 15
expected: dict[int, str] = {}
parked = threading.Semaphore(0)
leave = threading.Event()


def work() -> None:
    end = time.thread_time() + 0.015
    while time.thread_time() < end:
        bytes(1000)


def name_in_kernel(name: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_NAME, name.encode())


def park(name: str = "") -> None:
    work()
    expected[threading.get_native_id()] = name or threading.current_thread().name
    parked.release()
    leave.wait()


def park_foreign() -> None:
    assert threading.current_thread().name.startswith("Dummy")
    park(Path("/proc/thread-self/comm").read_text().strip())


def park_with_kernels_name() -> None:
    name_in_kernel("decoder")
    park("decoder")


def park_and_cut_name() -> None:
    park()
    name_in_kernel(threading.current_thread().name)


class Crowded(threading.Thread):
    """It has more attributes than the objects of a class can share, and they come first."""

    def __init__(self) -> None:
        for number in range(300):
            setattr(self, f"field{number}", number)
        super().__init__(target=park, name="crowded with attributes")


class Slots:
    __slots__ = ("slot",)


class Slotted(Slots, threading.Thread):
    pass


def start(target: Callable[[], None], name: str = "") -> threading.Thread:
    thread = threading.Thread(target=target, name=name or None)
    thread.start()
    return thread


def tell() -> None:
    print(json.dumps(expected), flush=True)


def various() -> None:
    work()
    expected[threading.get_native_id()] = "MainThread"
    start(park)
    start(park_with_kernels_name)
    start(park_and_cut_name, "a name of more than fifteen characters")
    vars(start(park, "größe, with a dict"))
    renamed = start(park, "名前")
    start(lambda: park("reads postgres://me:***@db/x 🐍"), "reads postgres://me:hunter2@db/x 🐍")
    Crowded().start()
    Slotted(target=park, name="slotted").start()
    _thread.start_new_thread(park_foreign, ())
    pool = ThreadPoolExecutor(2)
    pool.submit(park)
    pool.submit(park)
    for _ in range(11):
        parked.acquire()
    # This is how gevent enters a greenlet, which shares its id with a real thread.
    greenlet = threading.Thread(name="greenlet")
    vars(greenlet)["_native_id"] = next(tid for tid in expected if expected[tid] == "slotted")
    active = vars(threading)["_active"]
    real = dict(active)
    active.clear()
    active.update({id(greenlet): greenlet, **real})
    tell()
    sys.stdin.readline()
    renamed.name = expected[renamed.native_id or 0] = "renamed by another thread"
    work()
    tell()
    sys.stdin.readline()
    leave.set()


def live_briefly() -> None:
    expected[threading.get_native_id()] = threading.current_thread().name
    work()
    time.sleep(0.015)


def brief() -> None:
    """Each thread gets the memory and the descriptor of the one before."""
    while True:
        for _ in range(5):
            start(live_briefly, f"brief thread number {len(expected)}").join()
        tell()
        if not sys.stdin.readline():
            return


def alone() -> None:
    time.sleep(0.05)


print("ready", flush=True)
sys.stdin.readline()
{"various": various, "brief": brief, "alone": alone}[sys.argv[1]]()
