"""The cache under XDG_CACHE_HOME changes only the speed."""
import os
import shutil

import pytest

from harness import MIB, NOBODY, needs_root, run

SOURCE = """
static inline __attribute__((always_inline)) void %s(volatile int *n) { while (--*n) continue; }
char ballast[%d] = { 1 };
int main(void) { volatile int n = 1000; %s(&n); return 0; }
"""


class Counter:
    """Counts a program with a cache of the test's own."""

    def __init__(self, tally):
        self.tally = tally
        self.home = tally.directory / "home"
        self.folder = self.home / "tally"
        self.environment = {"XDG_CACHE_HOME": str(self.home)}

    def build(self, inlined, *flags):
        """Large enough not to be copied, and so to have an entry. It has no C library."""
        (self.tally.directory / "source.c").write_text(SOURCE % (inlined, 2 * MIB, inlined) + """
            void _start(void) { __asm__("syscall" :: "a"(60), "D"(main())); }""")
        run("gcc", "-g", "-O0", "-static", "-nostdlib", *flags, "source.c", "-o", "built",
            cwd=self.tally.directory)
        program = self.tally.directory / "program"
        program.write_bytes((self.tally.directory / "built").read_bytes())
        program.chmod(0o755)
        os.utime(program, (1, 1))
        return program

    def __call__(self, *command, **options):
        """The stacks, and every address with its function, file and line."""
        self.tally("count", "--reproducible", *command, env=self.environment, **options)
        return self.tally.folded(), self.tally.json("--by", "address", "-n", "99999")["rows"]

    def entries(self):
        """Writing an entry again gives it another inode."""
        return {path: path.stat().st_ino for path in self.folder.glob("*")}


@pytest.fixture
def counter(tally):
    return Counter(tally)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-6] ^= 1  # in the last name
    path.write_bytes(content)


def test_cold_warm_and_damaged_give_one_profile(any_tally):
    counter = Counter(any_tally)
    program = counter.build("first")
    cold = counter(program)
    assert cold[0].share("main", "first") > 0.9
    written = counter.entries()
    [entry] = written
    sound = entry.read_bytes()
    assert counter(program) == cold and counter.entries() == written
    for damage in (flip_a_bit, lambda path: os.truncate(path, len(sound) // 2),
                   lambda path: os.truncate(path, 0),
                   lambda path: (path.unlink(), os.mkfifo(path))):
        damage(entry)
        assert counter(program) == cold
        assert entry.read_bytes() == sound


@pytest.mark.slow
def test_the_c_library_is_named_alike_by_many_at_once(counter, build):
    program = build("lines.c")
    crowd = [counter.tally.start("count", "-o", f"{i}.tally", program, "1", env=counter.environment)
             for i in range(4)]
    for process in crowd:
        counter.tally.finish(process)
    written = counter.entries()
    assert written and not any(path.suffix for path in written)
    warm = counter(program, "1")
    assert counter.entries() == written
    counter.folder.chmod(0o777)  # which puts it out of use
    assert counter(program, "1") == warm
    assert any(row["image"] == "libc.so.6" and "line" in row for row in warm[1])


@pytest.mark.parametrize("build_id", ["none", "0x0123456789abcdef"])
def test_a_file_never_gets_the_names_of_its_former_self(counter, build_id):
    for name in "first", "other":
        program = counter.build(name, f"-Wl,--build-id={build_id}")
        assert counter(program)[0].share("main", name) > 0.9
    assert len(counter.entries()) == 2


def test_a_debug_file_counts_while_it_is_installed(counter, tally):
    program = counter.build("first")
    run("objcopy", "--only-keep-debug", program, tally.directory / "hidden")
    run("objcopy", "--strip-debug", program)
    (tally.directory / "debug").mkdir()
    without = counter("--debug-dir", "debug", program)
    assert "first" not in without[0].names()
    shutil.copy(tally.directory / "hidden", tally.directory / "debug")
    assert "first" in counter("--debug-dir", "debug", program)[0].names()
    (tally.directory / "debug/hidden").unlink()
    assert counter.entries() and counter("--debug-dir", "debug", program) == without


def test_a_home_that_cannot_be_written(user_tally):
    counter = Counter(user_tally)
    program = counter.build("first")
    counter.home.mkdir(0o555)
    assert "first" in counter(program)[0].names() and not counter.folder.exists()


@needs_root
@pytest.mark.parametrize("owner, mode", [(NOBODY, 0o755), (0, 0o777)])
def test_root_keeps_out_of_what_others_can_write(counter, owner, mode):
    program = counter.build("first")
    counter(program)
    [entry] = counter.entries()
    os.chown(counter.home, owner, owner)
    counter.home.chmod(mode)
    os.utime(entry, (1, 1))
    counter(program)
    assert entry.stat().st_mtime == 1, "reading it would have marked it as used"
    shutil.rmtree(counter.folder)
    counter(program)
    assert not list(counter.home.iterdir())


def test_the_oldest_entries_make_room(counter):
    counter.folder.mkdir(0o700, parents=True)
    unfinished, older, newer, foreign = (counter.folder / name for name in (
        "a" * 64 + ".12345678", "b" * 64, "c" * 64, "notes"))
    for age, path in enumerate((newer, older, unfinished, foreign)):
        path.touch()
        os.truncate(path, 200 * MIB)
        os.utime(path, (1000 - age, 1000 - age))
    counter(counter.build("first"))
    assert newer.exists() and foreign.exists() and len(counter.entries()) == 3


@needs_root
def test_the_kernel_is_named_alike(counter, tally):
    def names():
        tally("record", "--capture", "perf", "-F", "9999", "--", "dd", "if=/dev/zero",
              "of=/dev/null", "bs=64K", "count=3000", env=counter.environment)
        return {row["address"]: row["name"] for row in tally.json(
            "--by", "address", "--image", "[[]kernel]", "-n", "99999")["rows"]}
    cold, warm = names(), names()
    common = cold.keys() & warm.keys()
    assert common and all(cold[address] == warm[address] for address in common)
    assert any(b"read_zero" in entry.read_bytes() for entry in counter.entries())
