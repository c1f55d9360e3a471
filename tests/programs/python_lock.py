"""Threads queue for a lock that one of them holds for long, beside idle workers."""
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

lock, jobs, is_over = threading.Lock(), queue.Queue(), threading.Event()


def rebuilds():
    with lock:
        time.sleep(0.05)


def looks_up():
    while not is_over.is_set():
        with lock:
            pass
        time.sleep(0.001)


pool = ThreadPoolExecutor(8)
list(pool.map(time.sleep, [0.01] * 8))
threads = [threading.Thread(target=body) for body in [looks_up] * 4 + [jobs.get, is_over.wait] * 8]
for thread in threads:
    thread.start()
for _ in range(4):
    time.sleep(0.02)
    rebuilds()
is_over.set()
for _ in range(8):
    jobs.put(None)
