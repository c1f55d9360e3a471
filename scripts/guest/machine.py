"""Starts a guest. Each kind of machine is booted once, and later guests resume its saved state.

The host's folders are reached through 9p, at the same paths. qemu cannot save a machine that has
them mounted, so the state is saved just before, and each guest mounts its own.
"""
import dataclasses
import fcntl
import hashlib
import json
import os
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import boot_files
from .process import Connection, GuestError, Process

QEMU = "qemu-system-aarch64"
# The standard algorithm of pointer authentication is very slow to emulate.
PROCESSORS = {True: "max,pauth-impdef=on,sve256=on,sme=off", False: "neoverse-n1"}
KERNEL_OPTIONS = "console=ttyAMA0 quiet panic=-1 cryptomgr.notests mitigations=off nosoftlockup"
MAX_SHARES = 5
BOOT_TIMEOUT = 600
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/busybox", "LANG": "C.UTF-8"}


@dataclasses.dataclass(frozen=True)
class Machine:
    pages: str = "4k"
    # Time is the number of instructions, one a nanosecond, whatever else the host is doing.
    icount: bool = False
    cpus: int = 1
    pointer_authentication: bool = True

    def arguments(self) -> list[str]:
        return ["-machine", "virt,gic-version=3", "-nodefaults", "-no-user-config", "-no-reboot",
                "-display", "none", "-nic", "none", "-m", "2G", "-smp", str(self.cpus),
                "-cpu", PROCESSORS[self.pointer_authentication], "-serial", "stdio",
                *(["-icount", "shift=0"] if self.icount else []),
                "-device", "virtio-serial-device", "-device", "virtserialport,chardev=port"]


@dataclasses.dataclass(frozen=True)
class Share:
    """The guest caches a folder that it cannot write, and may miss the host's changes to it."""
    path: Path
    writable: bool = False
    mount_point: Path | None = None

    def arguments(self, tag: str) -> list[str]:
        # An ordinary user's qemu cannot give files to the guest's users, but can note their owners.
        model = "mapped-xattr" if self.writable and os.geteuid() else "none"
        path = str(self.path).replace(",", ",,")
        return ["-fsdev", f"local,id={tag},path={path},security_model={model},multidevs=remap,"
                f"readonly={'off' if self.writable else 'on'}",
                "-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"]

    def mount_command(self, tag: str) -> str:
        place = shlex.quote(str(self.mount_point or self.path))
        options = "cache=mmap" if self.writable else "cache=loose,ro"
        return f"mkdir -p {place}; mount -t 9p -o trans=virtio,msize=512000,{options} {tag} {place}"


class Emulator:
    """A qemu that ends with this process at the latest."""

    def __init__(self, machine: Machine, shares: Sequence[Share], *arguments: str | Path) -> None:
        port, guest_port = socket.socketpair()
        self.monitor, guest_monitor = socket.socketpair()
        self.console = tempfile.TemporaryFile()
        command = [*machine.arguments(), *arguments,
                   "-chardev", f"socket,id=port,fd={guest_port.fileno()}",
                   "-chardev", f"socket,id=monitor,fd={guest_monitor.fileno()}",
                   "-mon", "monitor,mode=control"]
        # A saved state fits only a machine with the same devices.
        for number in range(MAX_SHARES):
            command += shares[number if number < len(shares) else 0].arguments(f"share{number}")
        with guest_port, guest_monitor:
            self.qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", QEMU, *command], stdin=subprocess.DEVNULL,
                stdout=self.console, stderr=self.console, start_new_session=True,
                pass_fds=[guest_port.fileno(), guest_monitor.fileno()])
        self.connection = Connection(port, self.console_text)
        self.replies = self.monitor.makefile()

    def console_text(self) -> str:
        return os.pread(self.console.fileno(), 1 << 20, 0).decode(errors="replace")

    def ask(self, command: str, **arguments: str | int) -> Any:
        self.monitor.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
        for reply in map(json.loads, self.replies):
            if "return" in reply:
                return reply["return"]
            if "error" in reply:
                raise GuestError(f"qemu refuses {command}: {reply['error']['desc']}")
        raise GuestError(f"qemu has stopped:\n{self.console_text()}")

    def save(self, path: Path) -> None:
        self.ask("qmp_capabilities")
        self.ask("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        self.ask("migrate", uri=f"exec:cat >{shlex.quote(str(path))}")
        while (status := self.ask("query-migrate")["status"]) != "completed":
            if status == "failed":
                raise GuestError(f"qemu cannot save the guest:\n{self.console_text()}")
            time.sleep(0.05)
        # It waits for cat on its way out.
        self.ask("quit")
        self.qemu.wait()

    def close(self) -> None:
        self.qemu.kill()
        self.qemu.wait()
        self.replies.close()
        self.monitor.close()


def booted(machine: Machine, root: Path) -> tuple[Path, list[str | Path]]:
    """The saved state of a machine that has just booted, and the arguments that it booted with."""
    kernel = boot_files.unpacked(machine.pages)
    key = hashlib.sha256(subprocess.check_output([QEMU, "--version"]) + repr(machine).encode())
    for name in "boot_files.py", "machine.py", "runner.c":
        key.update(Path(__file__).with_name(name).read_bytes())
    state = kernel / f"{key.hexdigest()[:16]}.state"
    initial, unfinished = state.with_suffix(".cpio"), state.with_suffix(".new")
    arguments: list[str | Path] = ["-kernel", kernel / "vmlinuz", "-initrd", initial,
                                   "-append", KERNEL_OPTIONS]
    with open(state.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not state.exists():
            initial.write_bytes(boot_files.initial_file_system(root, kernel))
            emulator = Emulator(machine, [Share(root)], *arguments)
            try:
                emulator.connection.ready.result(BOOT_TIMEOUT)
                emulator.save(unfinished)
            finally:
                emulator.close()
            unfinished.rename(state)
    return state, arguments


class Guest(Emulator):
    def __init__(self, machine: Machine, shares: Sequence[Share]) -> None:
        self.machine = machine
        self.root = boot_files.unpacked("root")
        # A folder is mounted after those that hold it.
        shares = [Share(self.root / "usr", mount_point=Path("/usr")),
                  *sorted(shares, key=lambda share: share.path)]
        if len(shares) > MAX_SHARES:
            raise GuestError(f"a guest can share {MAX_SHARES - 1} folders at most")
        state, arguments = booted(machine, self.root)
        super().__init__(machine, shares, *arguments,
                         "-incoming", f"exec:cat {shlex.quote(str(state))}")
        mounts = [share.mount_command(f"share{number}") for number, share in enumerate(shares)]
        self.run("/busybox/sh", "-ec", "\n".join([f"date -s @{int(time.time())}", *mounts]),
                 env={"PATH": "/busybox"})

    def start(self, *command: object, cwd: Path | str = "/", env: Mapping[str, str] | None = None,
              user: int = 0, text: bool = True) -> Process:
        own = {"HOME": "/nonexistent" if user else "/root", "XDG_CACHE_HOME": f"/var/cache/{user}"}
        return self.connection.start([str(word) for word in command], str(cwd),
                                     {**ENVIRONMENT, **own, **(env or {})}, user, text)

    def run(self, *command: object, **options: Any) -> Any:
        """Runs a command that must succeed, and returns its output."""
        process = self.start(*command, **options)
        output, errors = process.communicate(timeout=BOOT_TIMEOUT)
        if process.returncode:
            raise GuestError(f"{process.args} exited with {process.returncode}:\n{errors}")
        return output
