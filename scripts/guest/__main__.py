"""Runs a command in an emulated arm64 Debian, with the cross-built tally in its PATH.

The command starts in the current directory, which it may write. It may also read the source tree.
Both have the same paths as on the host. Everything else is lost when the command ends.
"""
import argparse
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any

from .boot_files import SOURCE
from .machine import ENVIRONMENT, Guest, Machine, Share
from .process import GuestError

NOBODY = 65534


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/arm64 run", description=__doc__)
    parser.add_argument("--pages", choices=["4k", "16k"], default="4k",
                        help="4k: Linux 6.1 with 48-bit addresses; 16k: Linux 6.12 with 52")
    parser.add_argument("--icount", action="store_true",
                        help="count time and cycles in instructions, which makes them exact")
    parser.add_argument("--cpus", type=int, help="2 by default, and 1 with --icount")
    parser.add_argument("--no-pointer-authentication", action="store_true",
                        help="emulate a processor that lacks it")
    parser.add_argument("--user", action="store_true", help="run as nobody, not as root")
    parser.add_argument("--share", type=Path, action="append", default=[], metavar="FOLDER",
                        help="let the guest write this folder too")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND...")
    arguments = parser.parse_args()
    if arguments.command[:1] == ["--"]:
        del arguments.command[0]
    if not arguments.command:
        parser.error("there is no command")
    return arguments


def copy(source: Any, destination: IO[bytes]) -> None:
    while chunk := source.read1():
        destination.write(chunk)
        destination.flush()


def pass_input(destination: IO[bytes]) -> None:
    # Not through sys.stdin, whose lock Python needs when it exits.
    with destination:
        copy(open(sys.stdin.fileno(), "rb", closefd=False), destination)


def run(guest: Guest, arguments: argparse.Namespace) -> int:
    build = SOURCE / f"{os.environ.get('BUILD', 'build')}-arm64"
    process = guest.start(*arguments.command, cwd=Path.cwd(), user=NOBODY * arguments.user,
                          env={"PATH": f"{build}:{ENVIRONMENT['PATH']}"}, text=False)
    signal.signal(signal.SIGINT, lambda number, _: process.signal_group(number))
    threading.Thread(target=pass_input, args=[process.stdin], daemon=True).start()
    copiers = [threading.Thread(target=copy, args=pair) for pair in
               ((process.stdout, sys.stdout.buffer), (process.stderr, sys.stderr.buffer))]
    for copier in copiers:
        copier.start()
    status = process.wait()
    # What it left running would hold its output open. -1 is all but the guest's first process.
    guest.start("/busybox/kill", "-KILL", "-1")
    for copier in copiers:
        copier.join()
    return status if status >= 0 else 128 - status


def main() -> int:
    arguments = parse_arguments()
    machine = Machine(arguments.pages, arguments.icount,
                      arguments.cpus or (1 if arguments.icount else 2),
                      not arguments.no_pointer_authentication)
    writable = {path.resolve() for path in (Path.cwd(), *arguments.share)}
    shares = [Share(path, path in writable) for path in writable | {SOURCE}]
    try:
        guest = Guest(machine, shares)
        try:
            return run(guest, arguments)
        finally:
            guest.close()
    except (GuestError, subprocess.SubprocessError) as error:
        print(f"scripts/arm64: {error}", file=sys.stderr)
        return 125


sys.exit(main())
