"""One thread sleeps, one waits for the end, and two take turns with the GIL."""
import threading
import time


def nap():
    for _ in range(40):
        time.sleep(0.005)


def compute():
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        sum(range(1000))


def idle(event):
    event.wait()


def main():
    nap()
    event = threading.Event()
    threads = [threading.Thread(target=idle, args=[event]),
               threading.Thread(target=compute), threading.Thread(target=compute)]
    for thread in threads:
        thread.start()
    threads[1].join()
    threads[2].join()
    time.sleep(0.3)
    event.set()


main()
