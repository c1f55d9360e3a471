"""Makes the fixtures of the other tests run their commands in an emulated arm64 machine.

So a test of theirs that is imported into this folder runs there. `make test-arm64` runs the folder.
"""
import tempfile
from pathlib import Path

import pytest

from guests import MACHINES, MAX_RATE, CrossCompiler, GuestTally
from harness import NOBODY, ROOT
from scripts.guest.machine import Guest, Share


@pytest.fixture(scope="session")
def cross_build(build_directory):
    return build_directory.with_name(f"{build_directory.name}-arm64")


@pytest.fixture(scope="session")
def guests(public_directory, tmp_path_factory, cross_build):
    """Each is started at its first use, and stays up. An idle one takes no CPU time."""
    shares = [Share(ROOT / "tests"), Share(cross_build), Share(public_directory, writable=True),
              Share(tmp_path_factory.getbasetemp(), writable=True)]
    running = {}

    def guest_of(name):
        if name not in running or running[name].connection.failure:
            running[name] = Guest(MACHINES[name], shares)
        return running[name]

    yield guest_of
    for guest in running.values():
        guest.close()


@pytest.fixture
def machine():
    """See guests.on_machines."""
    return "4k"


@pytest.fixture
def guest(guests, machine):
    return guests(machine)


@pytest.fixture
def sysctl(guest):
    """sysctl("kernel.perf_event_paranoid", 2) holds in the guest until the test ends."""
    before = {}

    def change(name, value):
        before.setdefault(name, guest.run("sysctl", "-n", name).strip())
        guest.run("sysctl", "-w", f"{name}={value}")

    yield change
    for name, value in before.items():
        guest.run("sysctl", "-w", f"{name}={value}")


@pytest.fixture
def without_debug_files(guest):
    """Hides the C library's, which take a new guest's recorder seconds to read."""
    guest.run("/busybox/mount", "-t", "tmpfs", "none", "/usr/lib/debug")
    yield
    guest.run("/busybox/umount", "-l", "/usr/lib/debug")


@pytest.fixture
def full_rate(sysctl):
    """For a test that samples a counter, which makes the kernel lower its limit for good."""
    sysctl(MAX_RATE, 100000)


@pytest.fixture
def exact_sleeps(tally, build):
    """An idle guest's clock follows the host's, so that the host's load lengthens its sleeps."""
    tally.spawn(build("idler.c"))


@pytest.fixture(scope="session")
def build(public_directory):
    return CrossCompiler(public_directory)


@pytest.fixture
def tally(guest, cross_build, build_directory, tmp_path):
    runner = GuestTally(guest, cross_build / "tally", build_directory / "tally", tmp_path)
    yield runner
    runner.close()


@pytest.fixture
def user_tally(guest, cross_build, build_directory, public_directory):
    """Debian's kernel allows it no perf events, unless a test lowers perf_event_paranoid."""
    directory = Path(tempfile.mkdtemp(dir=public_directory))
    directory.chmod(0o777)
    runner = GuestTally(guest, cross_build / "tally", build_directory / "tally", directory, NOBODY)
    yield runner
    runner.close()


@pytest.fixture(params=["bpf", "perf"])
def capture(request):
    """The guest has a root, whoever runs the tests."""
    return request.param


@pytest.fixture
def quick_runs(guest, sysctl):
    """Saves most of a short run's cost: the C library's DWARF, and code at ever new addresses."""
    sysctl("kernel.randomize_va_space", 0)
    guest.run("/busybox/mount", "-t", "tmpfs", "none", "/usr/lib/debug")
    yield
    guest.run("/busybox/umount", "-l", "/usr/lib/debug")


@pytest.fixture
def tracefs():
    """The guest has it mounted."""
    return []
