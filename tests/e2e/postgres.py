"""A PostgreSQL server of a test's own, which listens only on a socket in its folder."""
import os
import shutil
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness import NOBODY, Tally, wait_until


class Server:
    """`process` is the postmaster. It refuses to run as root, so it is then nobody's."""

    def __init__(self, runner, programs):
        self.runner = runner
        self.programs = programs
        runner.finish(runner.spawn(programs / "initdb", "--no-sync", "--auth=trust",
                                   "--username=tester", "--locale=C", "data"))
        self.process = runner.spawn(programs / "postgres", "-D", "data", "-k", runner.directory,
                                    "-c", "listen_addresses=", "-c", "jit=off")
        wait_until(lambda: runner.finish(self.connect("-c", "select"), None).returncode == 0,
                   "PostgreSQL to start")

    def connect(self, *arguments, **options):
        return self.runner.spawn("psql", "-XAt", "-h", self.runner.directory, "-U", "tester",
                                 *arguments, "postgres", **options)


@contextmanager
def start(public_directory):
    program = shutil.which("postgres")
    assert program, "there is no PostgreSQL: run scripts/tools postgres"
    programs = Path(program).resolve().parent
    directory = Path(tempfile.mkdtemp(dir=public_directory))
    user = NOBODY if os.geteuid() == 0 else None
    if user is not None:
        os.chown(directory, user, user)
    # One that is unpacked in the checkout may be out of that user's reach.
    prefix = programs.parents[3]
    if prefix != Path("/usr"):
        programs = (shutil.copytree(prefix, directory / "usr", symlinks=True)
                    / programs.relative_to(prefix))
    runner = Tally(None, directory, user)
    try:
        server = Server(runner, programs)
        try:
            yield server
        finally:
            server.process.send_signal(signal.SIGINT)
            runner.finish(server.process)
    finally:
        runner.close()
