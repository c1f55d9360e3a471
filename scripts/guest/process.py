"""Processes in the guest, which look like those of `subprocess`. runner.c is the other end."""
import enum
import io
import itertools
import os
import queue
import signal
import socket
import struct
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import IO, Any

HEADER = struct.Struct("<IIIiI")
MAX_INPUT = 1 << 16
START_TIMEOUT = 60
Kind = enum.IntEnum("Kind", "START INPUT SIGNAL SIGNAL_GROUP READY STARTED OUTPUT EXITED", start=0)


class GuestError(Exception):
    pass


class Output(io.RawIOBase):
    """What a process prints. It waits here without limit, so one reader never holds up another."""

    def __init__(self) -> None:
        self.chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.ended = threading.Event()
        self.rest = b""

    def add(self, chunk: bytes) -> None:
        self.chunks.put(chunk)
        if not chunk:
            self.ended.set()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or self.chunks.get()
        if not self.rest:
            self.chunks.put(b"")
        count = min(len(buffer), len(self.rest))
        buffer[:count], self.rest = self.rest[:count], self.rest[count:]
        return count


class Input(io.RawIOBase):
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self.send = send

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        chunk = bytes(data[:MAX_INPUT])
        if chunk:
            self.send(chunk)
        return len(chunk)

    def close(self) -> None:
        if not self.closed:
            self.send(b"")
        super().close()


class Process:
    """As `subprocess.Popen` with three pipes. `pid` is the guest's, and leads a session there."""

    def __init__(self, connection: "Connection", slot: int, args: Sequence[str], text: bool):
        def stream(binary: io.BufferedReader | io.BufferedWriter) -> IO[Any]:
            return io.TextIOWrapper(binary, "utf-8", "surrogateescape") if text else binary

        self.connection, self.slot, self.args = connection, slot, args
        self.started: Future[int] = Future()
        self.exited: Future[int] = Future()
        self.outputs = Output(), Output()
        self.stdin = stream(io.BufferedWriter(Input(lambda data: self.send(Kind.INPUT, 0, data))))
        self.stdout, self.stderr = (stream(io.BufferedReader(raw)) for raw in self.outputs)

    @property
    def pid(self) -> int:
        return self.started.result(START_TIMEOUT)

    @property
    def returncode(self) -> int | None:
        return self.exited.result() if self.exited.done() else None

    def is_over(self) -> bool:
        return self.exited.done() and all(output.ended.is_set() for output in self.outputs)

    def send(self, kind: Kind, value: int, text: bytes = b"") -> None:
        if not self.exited.done():
            self.connection.send(kind, self.slot, 0, value, text)

    def send_signal(self, number: int) -> None:
        self.send(Kind.SIGNAL, number)

    def signal_group(self, number: int) -> None:
        self.send(Kind.SIGNAL_GROUP, number)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def poll(self) -> int | None:
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        try:
            return self.exited.result(timeout)
        except TimeoutError:
            raise subprocess.TimeoutExpired(self.args, timeout or 0) from None

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        if input:
            self.stdin.write(input)
        self.stdin.close()
        self.wait(timeout)
        if not all(output.ended.wait(timeout) for output in self.outputs):
            raise subprocess.TimeoutExpired(self.args, timeout or 0)
        return self.stdout.read(), self.stderr.read()


class Connection:
    """The serial port. `explain` says why it may have closed."""

    def __init__(self, port: socket.socket, explain: Callable[[], str]) -> None:
        self.port, self.explain = port, explain
        self.processes: dict[int, Process] = {}
        self.ready: Future[None] = Future()
        self.failure: GuestError | None = None
        self.lock = threading.Lock()
        threading.Thread(target=self.listen, daemon=True).start()

    def send(self, kind: Kind, slot: int, user: int, value: int, text: bytes) -> None:
        with self.lock:
            self.port.sendall(HEADER.pack(kind, slot, user, value, len(text)) + text)

    def start(self, command: Sequence[str], directory: str, environment: Mapping[str, str],
              user: int, text: bool) -> Process:
        if self.failure:
            raise self.failure
        slot = next(slot for slot in itertools.count() if slot not in self.processes)
        process = self.processes[slot] = Process(self, slot, command, text)
        words = [directory, *command, *(f"{name}={value}" for name, value in environment.items())]
        self.send(Kind.START, slot, user, len(command),
                  b"".join(os.fsencode(word) + b"\0" for word in words))
        return process

    def receive(self, kind: int, slot: int, value: int, text: bytes) -> None:
        if kind == Kind.READY:
            self.ready.set_result(None)
            return
        process = self.processes[slot]
        if kind == Kind.STARTED:
            process.started.set_result(value)
        elif kind == Kind.OUTPUT:
            process.outputs[value - 1].add(text)
        else:
            process.exited.set_result(os.waitstatus_to_exitcode(value))
        if process.is_over():
            del self.processes[slot]

    def listen(self) -> None:
        try:
            with self.port.makefile("rb") as port:
                while len(header := port.read(HEADER.size)) == HEADER.size:
                    kind, slot, _, value, length = HEADER.unpack(header)
                    self.receive(kind, slot, value, port.read(length))
        except ConnectionResetError:
            pass
        self.failure = GuestError(f"the guest has stopped:\n{self.explain()}")
        awaited: list[Future[Any]] = [self.ready]
        for process in list(self.processes.values()):
            awaited += process.started, process.exited
            for output in process.outputs:
                output.add(b"")
        for future in awaited:
            if not future.done():
                future.set_exception(self.failure)
