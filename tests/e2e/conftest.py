"""Fixtures for all end-to-end tests. TALLY_BUILD names another build directory than build/."""
import os
import shutil
import signal
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

pytest.register_assert_rewrite("harness", "pythons", "viewing")

import heavy  # noqa: E402
import skips  # noqa: E402
from bench.browser import Browser  # noqa: E402
from firefox import Firefox  # noqa: E402
from harness import (  # noqa: E402
    HEAP_FLAGS, NOBODY, ROOT, Compiler, Tally, cache_home, needs_perf_events, needs_root,
    wait_until)
from pythons import python  # noqa: E402, F401
from viewing import Page  # noqa: E402

BUILD = ROOT / os.environ.get("TALLY_BUILD", "build")
TOOLS = ROOT / "build-tools" / "bin"  # which scripts/tools fills


def pytest_configure(config):
    config.pluginmanager.register(heavy)
    config.pluginmanager.register(skips)
    os.umask(0o022)
    # Under nohup or a script's &, programs would inherit these as ignored, but not as handled.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    if "TALLY_TESTS_DIRECTORY" in os.environ:
        return  # A worker inherits the rest.
    if not (BUILD / "tally").exists():
        raise pytest.UsageError(f"{BUILD / 'tally'} is missing; run make first")
    os.environ["PATH"] = f"{TOOLS}:{os.environ['PATH']}"
    # One directory for all workers, which an ordinary user can enter.
    directory = tempfile.mkdtemp(prefix="tally-tests-")
    os.chmod(directory, 0o755)
    os.environ["TALLY_TESTS_DIRECTORY"] = directory
    # The tests of each user share a cache, which starts empty.
    os.environ["XDG_CACHE_HOME"] = str(cache_home(None))
    if os.geteuid() == 0:
        cache_home(NOBODY).mkdir()
        os.chown(cache_home(NOBODY), NOBODY, NOBODY)
    config.add_cleanup(lambda: shutil.rmtree(directory))


@pytest.fixture(scope="session")
def public_directory():
    return Path(os.environ["TALLY_TESTS_DIRECTORY"])


@pytest.fixture(scope="session")
def build_directory():
    return BUILD


@pytest.fixture(scope="session")
def build(public_directory):
    """build("split.c", "-O0", compiler="clang") compiles once a run and returns the path."""
    return Compiler(public_directory)


@pytest.fixture
def tally(tmp_path):
    """tally("report", status=0) runs tally in the test's tmp_path. See harness.Tally."""
    runner = Tally(BUILD / "tally", tmp_path)
    yield runner
    runner.close()


@pytest.fixture(scope="session")
def public_tally(public_directory):
    """A copy of tally for users who cannot enter the checkout."""
    directory = tempfile.mkdtemp(dir=public_directory)
    os.chmod(directory, 0o755)
    return Path(shutil.copy(BUILD / "tally", directory))


@pytest.fixture
def user_tally(public_tally, public_directory):
    """Like `tally`, but without privileges, in `user_tally.directory`."""
    directory = Path(tempfile.mkdtemp(dir=public_directory))
    user = NOBODY if os.geteuid() == 0 else None
    if user is not None:
        os.chown(directory, user, user)
    runner = Tally(public_tally, directory, user)
    yield runner
    runner.close()


@pytest.fixture
def disk_directory():
    """A public directory on a disk. Debian 13's /tmp is in memory, without setuid or devices."""
    with tempfile.TemporaryDirectory(prefix="tally-tests-", dir="/var/tmp") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


@pytest.fixture(params=[pytest.param("bpf", marks=needs_root),
                        pytest.param("perf", marks=needs_perf_events)])
def capture(request):
    return request.param


@pytest.fixture
def recorder(capture):
    """The arguments that start a recording with each capture, at a rate that suits short runs."""
    return ["record", "--capture", capture, "-F", "2999"]


@pytest.fixture
def record(tally, recorder):
    """record(program, argument) records a command and returns its stacks in user space."""
    def record(*command, options=(), **run_options):
        tally(*recorder, *options, "--", *command, **run_options)
        return tally.folded().user()
    return record


@pytest.fixture
def own_program(build, tmp_path):
    """own_program("split.c") is a copy that no other test runs, for --image."""
    return lambda source, *flags: Path(shutil.copy(build(source, *flags), tmp_path))


@pytest.fixture
def cgroup(tally):
    """A cgroup of the test's own. `enter` is a command that runs another inside it."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    root = next((mount[1] for mount in mounts if mount[2] == "cgroup2"), None)
    if not root or not os.access(root, os.W_OK):
        pytest.skip("needs root, and a cgroup2 file system that it may write")
    path = Path(tempfile.mkdtemp(prefix="tally-tests-", dir=root))
    path.chmod(0o755)
    (path / "inner").mkdir()
    procs = path / "inner" / "cgroup.procs"
    yield SimpleNamespace(path=path, enter=["sh", "-c", f'echo $$ > {procs} && exec "$@"', "sh"])
    tally.close()
    wait_until(lambda: not procs.read_text(), "the cgroup to empty")
    procs.parent.rmdir()
    path.rmdir()


@pytest.fixture
def tracefs():
    """A command that runs another with tracefs mounted, in a namespace of its own."""
    return ["unshare", "--mount", "sh", "-ec",
            'mountpoint -q "$0" || mount -t tracefs none "$0"; exec "$@"', "/sys/kernel/tracing"]


@pytest.fixture(params=["tally", "user_tally"])
def any_tally(request):
    """Both `tally` and `user_tally`."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def heap(tally, build):
    """heap("heap_counts.c", "peak") builds a program, and records a mode of it with tally heap."""
    def heap(source, *arguments, options=(), flags=(), runner=tally, **run_options):
        program = build(source, *HEAP_FLAGS, *flags)
        return runner("heap", *options, "--", program, *arguments, **run_options)
    return heap


@pytest.fixture
def count(tally, build):
    """count("count_exact.c", "quiet") counts a mode of a program, and returns the report's rows."""
    def count(source, *arguments, options=(), flags=(), **run_options):
        tally("count", *options, "--", build(source, *flags), *arguments, **run_options)
        return tally.rows()
    return count


@pytest.fixture(params=["", "--cache --branches --syscalls --reproducible --serial-threads",
                        pytest.param("--instr-atstart=no", marks=pytest.mark.slow)],
                ids=["plain", "simulating", "bare"])
def translation(request):
    """The options of tally count for its usual code, its most involved, and its simplest."""
    return request.param.split()


@pytest.fixture(scope="session")
def browser():
    browser = Browser()
    yield browser
    browser.quit()


@pytest.fixture
def firefox(tmp_path_factory):
    """As `page`, for an exported page in Firefox."""
    firefox = Firefox(tmp_path_factory.mktemp("firefox"))
    try:
        firefox.connect()
        yield Page(firefox)
        assert firefox.problems() == []
    finally:
        firefox.quit()


@pytest.fixture
def page(browser):
    """A new tab. The test fails if the page throws, breaks its policy or asks another host."""
    page = Page(browser)
    yield page
    page.close()
