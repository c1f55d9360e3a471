"""Split DWARF gives the same inlined calls from a .dwp package as from loose .dwo files."""
import random

import pytest

from harness import PROGRAMS, run

OTHER_UNIT = "static int twice(int n) { return 2 * n; } int other(int n) { return twice(n); }"


def build_split(directory, compiler, version, packer):
    """Returns the program and its package, which is not yet in its place."""
    (directory / "other.c").write_text(OTHER_UNIT)
    run(compiler, "-O2", "-D_GNU_SOURCE", f"-gdwarf-{version}", "-gsplit-dwarf", "-c", "other.c",
        PROGRAMS / "lines.c", cwd=directory)
    run(compiler, "other.o", "lines.o", "-o", "lines", cwd=directory)
    run(packer, "other.dwo", "lines.dwo", "-o", "package", cwd=directory)
    return directory / "lines", directory / "package"


def counted(tally, program, *options):
    tally("count", *options, "--", program, "10")
    return tally.folded("--image", "lines")


@pytest.mark.parametrize("tools", [("gcc", 4, "dwp"), ("gcc", 5, "llvm-dwp"),
                                   ("clang", 5, "llvm-dwp")], ids=str)
def test_a_package_stands_for_its_files(user_tally, tools):
    program, package = build_split(user_tally.directory, *tools)
    loose = counted(user_tally, program)
    assert loose.through("nested", "mix")
    for path in user_tally.directory.glob("*.dwo"):
        path.unlink()
    assert not counted(user_tally, program).through("nested", "mix")
    package = package.rename(f"{program}.dwp")
    assert counted(user_tally, program) == loose
    (user_tally.directory / "debug").mkdir()
    package.rename(user_tally.directory / "debug/lines.dwp")
    assert counted(user_tally, program, "--debug-dir", "debug") == loose


@pytest.mark.slow
def test_a_damaged_package_costs_only_inlined_calls(tally):
    program, package = build_split(tally.directory, "gcc", 4, "dwp")
    total = counted(tally, program).total()
    for path in tally.directory.glob("*.dwo"):
        path.unlink()
    for seed in range(20):
        noise = random.Random(seed)
        content = bytearray(package.read_bytes())
        for _ in range(30):
            content[noise.randrange(64, len(content))] = noise.randrange(256)
        program.with_suffix(".dwp").write_bytes(content)
        assert counted(tally, program).total() == total
