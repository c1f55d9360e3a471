"""The harness's runner and compiler, for an emulated arm64 machine."""
import signal
import subprocess

import pytest

from harness import MS, TIMEOUT, Compiler, Tally, cache_home, wait_until
from scripts.guest import boot_files
from scripts.guest.machine import Machine


class LongVectors(Machine):
    """Has the longest that SVE allows, which do not fit into a signal's ucontext_t."""

    def arguments(self):
        return [word.replace("sve256", "sve2048") for word in super().arguments()]


# Where time is counted in instructions, the host's load changes no result.
MACHINES = {
    "4k": Machine("4k", icount=True),
    "16k": Machine("16k", icount=True),
    "unsigned": Machine("4k", icount=True, pointer_authentication=False),
    "long_vectors": LongVectors("4k", icount=True),
    # Its CPUs really run side by side, so its clock is the host's. Assert no times on it.
    "parallel": Machine("16k", cpus=2),
}
# These only read profiles. The host runs them faster, and must be able to.
READERS = {"annotate", "diff", "export", "info", "push", "report", "view"}
MAX_RATE = "kernel.perf_event_max_sample_rate"
SIGNING = "-mbranch-protection=standard"
TICKS_PER_SECOND = 100


def on_machines(*names):
    """Runs a test on each of these MACHINES, and not on "4k" alone."""
    return pytest.mark.parametrize("machine", names)


class CrossCompiler(Compiler):
    def command(self, compiler):
        return [*boot_files.compiler(compiler), "-DSPIN_ON_NOPS"]


class GuestTally(Tally):
    """Runs tally and other commands in the guest, but READERS on the host."""

    def __init__(self, guest, binary, host_binary, directory, user=None):
        super().__init__(binary, directory, user)
        self.guest = guest
        self.host = Tally(host_binary, directory)
        # All guests share it, since each would take seconds to read the C library's debug file.
        caches = cache_home("guests")
        caches.mkdir(exist_ok=True)
        caches.chmod(0o777)
        self.environment = {"XDG_CACHE_HOME": str(caches / str(user or 0))}

    def spawn(self, *command, stdin=subprocess.DEVNULL, cwd=None, env=None, **options):
        """Of Popen's options it has `cwd`, `env`, `text` and `stdin=PIPE`."""
        process = self.guest.start(*command, cwd=cwd or self.directory, user=self.user or 0,
                                   env=self.environment | (env or {}), **options)
        if stdin != subprocess.PIPE:
            process.stdin.close()
        self._processes.append(process)
        return process

    def start(self, *arguments, in_guest=False, **options):
        if arguments[0] in READERS and not in_guest:
            return self.host.start(*arguments, **options)
        return super().start(*arguments, **options)

    def run(self, *command, **options):
        """As harness.run, in the guest."""
        return self.finish(self.spawn(*command, **options)).stdout

    def let_run(self, pid, milliseconds):
        def cpu_time():
            fields = self.run("/busybox/cat", f"/proc/{pid}/stat").rsplit(")", 1)[1].split()
            return (int(fields[11]) + int(fields[12])) * 1000 * MS // TICKS_PER_SECOND

        end = cpu_time() + milliseconds * MS
        wait_until(lambda: cpu_time() >= end, "the program to run")

    def close(self):
        self.host.close()
        for process in self._processes:
            process.signal_group(signal.SIGKILL)
            process.wait(TIMEOUT)
        self._processes.clear()
