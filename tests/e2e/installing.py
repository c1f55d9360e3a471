"""Installs tally from a copy of the checkout, and checks that an installed tree works."""
import re
import shutil

from harness import HEAP_FLAGS, ROOT, Tally, run
from viewing import ask, fetch, serve

NEEDED = ["CHANGELOG.md", "LICENSE", "Makefile", "README.md", "debian", "docs", "include", "man",
          "packaging", "scripts"]


class Checkout:
    """What installing needs of the checkout and its build, owned by a runner's user."""

    def __init__(self, runner):
        self.runner = runner
        self.path = runner.directory / "the checkout"
        (self.path / "build").mkdir(parents=True)
        run("cp", "-R", *(ROOT / name for name in NEEDED), self.path)
        shutil.copy(runner.binary, self.path / "build")
        if runner.user is not None:
            run("chown", "-R", f"{runner.user}:{runner.user}", self.path)

    def make(self, target, status=0, **variables):
        process = self.runner.spawn(
            "make", "-C", self.path, "--old-file=all", "--old-file=packages-for-deb", target,
            "BUILD=build", *(f"{name}={value}" for name, value in variables.items()),
            env={"MAKEFLAGS": ""}, umask=0o077)
        return self.runner.finish(process, status)

    def remove(self):
        shutil.rmtree(self.path)


def listing(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


def commands(runner):
    names = re.findall(r"^  ([a-z]+)  +\w", runner("--help").stdout, re.MULTILINE)
    return [name for name in names if runner(name, "--help", status=None).stdout]


def long_options(runner, command):
    return re.findall(r"^  (?:-\w, )?(--[\w-]+)", runner(command, "--help").stdout, re.MULTILINE)


def check_tree_works(prefix, runner, build):
    """Runs each engine, the viewer and an old name from `prefix`, as the runner's user."""
    documents = prefix / "share/doc/tally"
    for page in re.findall(r"\]\(([\w/-]+\.md)", (documents / "README.md").read_text()):
        assert (documents / page).exists()

    tally = Tally(prefix / "bin/tally", runner.directory, runner.user)
    program = build("installed.c", *HEAP_FLAGS, f"-I{prefix / 'include'}")
    try:
        tally("record", "--", program)
        assert tally.folded().share("main", "spin") > 0.5
        tally("heap", "--", program)
        assert tally.selves("live-bytes", "--at", "full")["allocate"] == 12345

        url = serve(tally)
        assert b"<title>" in fetch(url).data and fetch(f"{url}main.js").status == 200
        assert "allocate" in str(ask(url, "table"))
        assert "<title>" in tally("export", "--format", "html").stdout

        tally("count", "--", program, "briefly")
        assert tally.rows()["allocate"]["calls"] == 1
        tally.finish(tally.spawn(
            "valgrind", "--tool=callgrind", "--callgrind-out-file=calls", program, "briefly",
            env={"PATH": str(prefix / "lib/tally/compat")}))
        assert re.search(r"^creator: .*tally", (tally.directory / "calls").read_text(), re.M)
    finally:
        tally.close()
