"""Counts as input for clang, BOLT and the linker, which must take them as they are."""
import collections
import re
import shutil

import pytest

from harness import PROGRAMS, run
from profile_file import Profile

SOURCE = PROGRAMS / "trained.cc"
FLAGS = ("-O2", "-gline-tables-only", "-fdebug-info-for-profiling", "-ffunction-sections",
         "-Wl,--emit-relocs")
RARE = "_ZL4rarei"


def compiled(tally, *flags, compiler="clang++", name="trained"):
    run(compiler, *flags, SOURCE, "-o", tally.directory / name)
    return tally.directory / name


@pytest.fixture
def trained(tally):
    program = compiled(tally, *FLAGS)
    tally("count", "--", program)
    return program


def exported(tally, form, *arguments):
    return tally("export", "--format", form, *arguments).stdout


def places(text):
    """The text of each line of an LLVM profile, by the path of names and offsets to it."""
    found, path = {}, []
    for line in text.splitlines():
        depth = len(line) - len(line.lstrip())
        first, rest = line.strip().split(":", 1)
        inlined = re.fullmatch(r" (\D\S*):\d+", rest)
        path[depth:] = [f"{first} {inlined[1]}" if inlined else first]
        found[tuple(path)] = rest.strip()
    return found


def test_llvm_profile_has_the_known_counts(tally, trained):
    found = places(exported(tally, "llvm-profile"))
    entries = {path[0]: int(text.split(":")[1]) for path, text in found.items() if len(path) == 1}
    assert entries == {"main": 1, "often": 750, RARE: 250, "clears": 10}
    assert f"1000 often:750 {RARE}:250" in found.values()
    assert found["often", "4 _ZL7tripledi", "3"] == "90"
    # Neither the rounds of a REP instruction nor the instructions of a stub are runs of a line.
    assert (found["clears", "4"], found["clears", "5"].split()[0]) == ("10", "10")


def test_llvm_profile_agrees_with_llvms_own_converter(tally):
    program = compiled(tally, *FLAGS, "-no-pie")
    tally("count", "--", program)
    rows = [row for row in tally.json("--by", "address")["rows"]
            if row["image"] == program.name and row["self"]]
    ranges = [f"{row['name'].split('+0x')[1]}-{row['name'].split('+0x')[1]}:{row['self']}"
              for row in rows]
    (tally.directory / "ranges").write_text("\n".join([str(len(ranges)), *ranges, "0", ""]))
    run(run("llvm-config", "--bindir").strip() + "/llvm-profgen", "--binary", program,
        "-o", "theirs", "--unsymbolized-profile", "ranges", "--format=text", "--use-offset=false",
        cwd=tally.directory)
    theirs = places((tally.directory / "theirs").read_text())
    ours = places(exported(tally, "llvm-profile"))
    # It was given costs, which for a stub's caller and a REP instruction are more than runs.
    compared = [path for path, text in ours.items() if text.isdigit() and int(text) > 10]
    assert len(compared) > 5 and any("." in path[-1] for path in compared)
    assert [ours[path] for path in compared] == [theirs[path] for path in compared]


def test_clang_uses_the_profile(tally, trained):
    for _ in range(2):  # An earlier export is replaced.
        tally("export", "--format", "llvm-profile", "-o", "app.prof")
    module = run("clang++", *FLAGS[:3], "-Werror", "-fprofile-sample-use=app.prof", "-S",
                 "-emit-llvm", SOURCE, "-o", "-", cwd=tally.directory)
    assert re.search(r'"function_entry_count", i64 75[01]\b', module)
    assert re.search(r'"branch_weights", i32 9[01], i32 65[01]\b', module)


def test_the_profile_for_bolt_has_the_known_calls(tally, trained):
    edges = collections.Counter()
    for line in exported(tally, "bolt").splitlines():
        _, source, _, _, target, offset, _, count = line.split()
        edges[source, target, offset == "0"] += int(count)
    assert (edges["main", "often", True], edges["main", f"{RARE}/1", True]) == (750, 250)
    assert edges["clears", "[unknown]", True] == 10


@pytest.mark.heavy
@pytest.mark.parametrize("compiler, flags", [("clang++", FLAGS),
                                             ("g++", ("-O2", "-no-pie", FLAGS[-1],
                                                      "-fno-reorder-blocks-and-partition"))])
def test_bolt_uses_the_profile(tally, compiler, flags):
    program = compiled(tally, *flags, compiler=compiler)
    tally("count", "--", program)
    for _ in range(2):
        tally("export", "--format", "bolt", "-o", "app.fdata")
    result = tally.finish(tally.spawn("llvm-bolt-19", program, "-o", "bolted", "-data=app.fdata",
                                      "-reorder-blocks=ext-tsp", "-split-functions", "-v=1",
                                      "-print-profile-stats"))
    log = result.stdout + result.stderr
    assert not re.search("invalid|mismatch|stale|does not match", log), log
    assert int(re.search(r"(\d+) out of \d+ functions", log)[1]) >= 4
    assert abs(float(re.search(r"bias score: (\S+)%", log)[1])) < 0.5
    assert run(tally.directory / "bolted") == run(program)


def test_the_linker_takes_the_order(tally, trained):
    for _ in range(2):
        tally("export", "--format", "symbol-order", "-o", "order")
    order = (tally.directory / "order").read_text().splitlines()[1:]
    assert order[order.index("main") + 1] == "often" and "never" not in order
    ordered = compiled(tally, *FLAGS, "-fuse-ld=lld", "-Wl,--symbol-ordering-file",
                       f"-Wl,{tally.directory}/order", "-Wl,--fatal-warnings", name="ordered")
    symbols = [line.split()[-1] for line in run("nm", "-n", ordered).splitlines()]
    assert [symbol for symbol in symbols if symbol in order] == order


def test_what_a_binary_lacks_is_said(tally):
    program = compiled(tally, "-O2", compiler="g++")
    tally("count", "--", program)
    assert "-fdebug-info-for-profiling" in tally.error("export", "--format", "llvm-profile")
    assert "-Wl,--emit-relocs" in tally("export", "--format", "bolt").stderr
    assert "no stacks" in tally.error("export", "--format", "bolt", "--focus", "main")
    assert "--image" in tally.error("export", "--format", "bolt", "--image", "nothing")
    assert "no symbols" in tally.error("export", "--format", "bolt", "--image", "libstdc++*")
    shutil.copy("/bin/true", program)
    assert "not the one that ran" in tally.error("export", "--format", "symbol-order")
    Profile().spin("main", 1).write(tally.profile)
    assert "tally count" in tally.error("export", "--format", "llvm-profile")
