"""A name is right or absent, whatever happens to the file that it came from."""
import lzma
import os
import random
import re
import shutil
import struct

import pytest

from harness import PROGRAMS, about, needs_root, run


@pytest.fixture
def named(build):
    """Builds named.c so that it spins under a function of the given name."""
    return lambda name, *flags: build("named.c", f"-DNAME={name}", *flags)


@pytest.fixture
def stripped(named, tmp_path):
    """A stripped copy of named.c, whose symbols are in away/program.debug."""
    (tmp_path / "away").mkdir()
    run("objcopy", "--only-keep-debug", named("hidden"), tmp_path / "away/program.debug")
    run("strip", "-o", tmp_path / "program", named("hidden"))
    return tmp_path / "program"


def install_by_build_id(debug_file, program, directory):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]
    path = directory / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    path.parent.mkdir(parents=True)
    shutil.copy(debug_file, path)


def time_under(stacks, name):
    return stacks.through("main", name, "inlined", "spin").total()


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5", "gcc -gz"])
def test_inlined_frames_and_lines(tally, record, build, command):
    compiler, *flags = command.split()
    assert time_under(record(build("named.c", *flags, compiler=compiler)), "work") == about(100)
    lines = (PROGRAMS / "spin.h").read_text().splitlines()
    loop = next(number for number, line in enumerate(lines, 1) if "200000" in line)
    hottest = max(tally.json("--by", "line")["rows"], key=lambda row: row["self"])
    assert f"spin.h:{loop}" in hottest["name"]


@pytest.mark.parametrize("command", ["g++", "clang++", "g++ -g0"])
def test_cpp_names_have_their_parameters(record, build, command):
    compiler, *flags = command.split()
    stacks = record(build("mangled.cc", *flags, compiler=compiler))
    for name in ("scale(int)", "scale(double)", "Grid<float>::operator()(int)",
                 "Grid<float>::fill(float, char const*) const"):
        assert stacks.through("main", f"geometry::{name}").total() == about(40), stacks
    if "-g0" not in flags:
        assert stacks.through("geometry::Grid<float>::operator()(int)",
                              "geometry::Grid<float>::refresh(long)"), stacks


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust_names(record, build, flags):
    stacks = record(build("crates.rs", "-O", *flags))
    assert stacks.share("crates::main", "<crates::engine::Motor as crates::engine::Run>::run",
                        "crates::engine::turn") > 0.9, stacks
    assert not stacks.through("crates::engine::turn").truncated()


def test_library_names_have_no_version(record, build):
    names = record(build("shapes.c"), "callback").names()
    assert any("qsort" in name for name in names)
    assert not [name for name in names if "@" in name and not name.endswith("@plt")]


def test_name_of_many_kilobytes(record, named):
    name = "very_" * 8000 + "long"
    assert time_under(record(named(name)), name) == about(100)


@pytest.mark.parametrize("name", [b"two words", b"caf\xe9\xff", b"new\nline", b"odd (deleted)"])
def test_odd_paths(tally, record, named, tmp_path, name):
    directory = tmp_path / os.fsdecode(name)
    directory.mkdir()
    program = shutil.copy(named("work"), directory / os.fsdecode(name))
    assert time_under(record(program), "work") == about(100)
    assert tally.rows()["work"]["image"].startswith(name[:3].decode())


def test_stripped_code_is_grouped_by_function(record, named, stripped):
    listing = run("nm", named("hidden")).splitlines()
    symbols = {line.split()[-1]: line.split()[0] for line in listing}
    calls = [f"program+{int(symbols[name], 16):#x}" for name in ("main", "hidden", "spin")]
    work = record(stripped).through(*calls)
    assert work.total() == about(100)
    assert not work.truncated()


def test_debug_file_by_build_id(record, stripped, tmp_path):
    install_by_build_id(tmp_path / "away/program.debug", stripped, tmp_path / "debug")
    stacks = record(stripped, options=["--debug-dir", tmp_path / "debug"])
    assert time_under(stacks, "hidden") == about(100)


@pytest.mark.parametrize("place", [".", ".debug"])
def test_debug_file_by_debuglink(record, stripped, tmp_path, place):
    (tmp_path / place).mkdir(exist_ok=True)
    debug_file = shutil.move(tmp_path / "away/program.debug", tmp_path / place)
    run("objcopy", f"--add-gnu-debuglink={debug_file}", stripped)
    assert time_under(record(stripped), "hidden") == about(100)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_file_of_another_build_is_ignored(record, named, tmp_path, build_id):
    program, debug_file = tmp_path / "program", tmp_path / "program.debug"
    original = named("hidden", f"-Wl,--build-id={build_id}")
    run("objcopy", "--only-keep-debug", original, debug_file)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", original, program)
    run("objcopy", "--only-keep-debug", named("stale", f"-Wl,--build-id={build_id}"), debug_file)
    names = record(program).names()
    assert "stale" not in names and any(name.startswith("program+0x") for name in names)


def test_symbols_in_gnu_debugdata(record, stripped, tmp_path):
    symbols = tmp_path / "away/program.debug"
    run("objcopy", "--strip-debug", symbols)
    symbols.write_bytes(lzma.compress(symbols.read_bytes()))
    run("objcopy", f"--add-section=.gnu_debugdata={symbols}", stripped)
    assert record(stripped).through("main", "hidden", "spin").total() == about(100)


def test_library_loaded_where_another_was(tally, recorder, build, named):
    first, other = (named(name, "-shared", "-fPIC") for name in ("first", "other"))
    result = tally(*recorder, "--", build("plugins.c"), first, 40, other, 200, first, 40)
    assert len(set(result.stdout.split())) == 1, "the libraries must share an address"
    stacks = tally.folded()
    assert time_under(stacks, "first") == about(80)
    assert time_under(stacks, "other") == about(200)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("replace", ["cp", "cp --remove-destination"], ids=["in_place", "anew"])
def test_program_rebuilt_during_the_run(record, named, tmp_path, build_id, replace):
    first, other = (named(name, f"-Wl,--build-id={build_id}") for name in ("first", "other"))
    shutil.copy(first, tmp_path / "program")
    stacks = record("sh", "-c", f"./program 100; {replace} {other} program; ./program 200; "
                    "rm program")
    assert time_under(stacks, "first") == about(100)
    assert time_under(stacks, "other") == about(200)


def test_program_cut_short_right_after_it_ran(record, named, tmp_path):
    shutil.copy(named("work"), tmp_path / "program")
    assert time_under(record("sh", "-c", "./program; : > program"), "work") == about(100)


def test_names_outlive_the_program(tally, record, named, tmp_path):
    program = tmp_path / "program"
    shutil.copy(named("first"), program)
    stacks = record(program)
    assert time_under(stacks, "first") == about(100)
    shutil.copy(named("other"), program)
    assert tally.folded().user() == stacks
    program.unlink()
    assert tally.folded().user() == stacks


@needs_root
@pytest.mark.parametrize("setup", [
    "mount --bind {other} decoy/program",
    "mount -t tmpfs none decoy && cp {other} decoy/program",
], ids=["bind", "tmpfs"])
def test_mount_namespace(record, named, tmp_path, setup):
    (tmp_path / "decoy").mkdir()
    shutil.copy(named("decoy"), tmp_path / "decoy/program")
    script = setup.format(other=named("other")) + " && decoy/program"
    assert time_under(record("unshare", "--mount", "sh", "-c", script), "other") == about(100)


@needs_root
def test_changed_root(record, named, tmp_path):
    shutil.copy(named("work", "-static"), tmp_path / "program")
    assert time_under(record("unshare", "--root", tmp_path, "/program"), "work") == about(100)


NEW_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]


@needs_root
def test_program_in_a_pid_namespace(record, named):
    assert time_under(record(*NEW_PID_NAMESPACE, named("work")), "work") == about(100)


@needs_root
@pytest.mark.parametrize("nested", [[], NEW_PID_NAMESPACE], ids=["same", "nested"])
def test_recorder_in_a_pid_namespace(record, named, nested):
    stacks = record(*nested, named("work"), under=NEW_PID_NAMESPACE)
    assert time_under(stacks, "work") == about(100)


def damage(path, part):
    """Overwrites a part of an ELF file that running it does not need."""
    data = bytearray(path.read_bytes())
    noise = random.Random(part)
    table, = struct.unpack_from("<Q", data, 0x28)
    if part == "table offset":
        struct.pack_into("<Q", data, 0x28, 1 << 62)
    elif part == "table count":
        struct.pack_into("<HH", data, 0x3c, 0xfeff, 0xfefe)
    elif part == "table":
        data[table:] = noise.randbytes(len(data) - table)
    elif part == "tail":
        del data[table - 500:]
    else:
        match = re.search(rf" {re.escape(part)} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", path))
        start, size = int(match[1], 16), int(match[2], 16)
        for _ in range(size // 4):
            data[start + noise.randrange(size)] = noise.randrange(256)
    path.write_bytes(data)


@pytest.mark.parametrize("part", [
    "table offset", "table count", "table", "tail", ".symtab", ".strtab", ".eh_frame",
    ".eh_frame_hdr", ".debug_info", ".debug_abbrev", ".debug_line", ".note.gnu.build-id"])
def test_malformed_elf_costs_only_its_own_names(record, named, tmp_path, part):
    shutil.copy(named("broken"), tmp_path / "program")
    damage(tmp_path / "program", part)
    stacks = record("sh", "-c", f"./program 50 && {named('sound')} 50")
    assert time_under(stacks, "sound") == about(50)
    assert stacks.total() == about(100)


def test_linkage_names_outlast_the_binary(tally, record, build, tmp_path):
    program = tmp_path / "program"
    shutil.copy(build("mangled.cc"), program)
    record(program)
    program.unlink()
    tally("export", "--format", "igprof", "-o", "dump")
    assert "N=(_ZN8geometry5scaleEi)" in (tmp_path / "dump").read_text()
    tally("export", "--format", "tally", "-o", "imported.tally", "dump")
    tally("export", "--format", "igprof", "-o", "again", "imported.tally")
    assert "N=(_ZN8geometry5scaleEi)" in (tmp_path / "again").read_text()
