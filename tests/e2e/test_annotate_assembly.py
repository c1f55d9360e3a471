"""tally annotate --asm, with objdump as the oracle."""
import os
import re
import shutil

import pytest

from harness import PROGRAMS, run
from listings import annotated, line_of, objdump, spelled_alike
from processors import needs_x86_64
from profile_file import EXACT, FRAMES, FUNCTIONS, IMAGES, LOCATIONS, STACKS, Profile

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"


def instructions(listing):
    return {int(row["address"], 16): row for row in listing["instructions"]}


def at_entries(tally, binary, *nm_options):
    """A Callgrind file with a cost at the start of each function."""
    symbols = re.findall(r"^(\w+) \w+ [TW] (\w+)", run("nm", "-S", *nm_options, binary), re.M)
    path = tally.directory / "entries.cg"
    path.write_text(f"positions: instr\nevents: Ir\nob={binary}\n" + "".join(
        f"fn={name}\n0x{address} 1\n" for address, name in symbols))
    return path


@pytest.fixture
def program(tally, build):
    """A copy of lines.c's program that a test may change."""
    return lambda *flags: shutil.copy(build("lines.c", *flags), tally.directory / "lines")


def count(tally, program):
    run("valgrind", "--tool=callgrind", "--dump-instr=yes", "--collect-jumps=yes",
        "--callgrind-out-file=lines.cg", program, "50", cwd=tally.directory)
    return "lines.cg"


@needs_x86_64
@pytest.mark.slow
@pytest.mark.parametrize("syntax", ["att", "intel"])
def test_the_c_library_reads_as_in_objdump(tally, syntax):
    expected = objdump(LIBC, syntax)
    listings = annotated(tally, at_entries(tally, LIBC, "-D"), "--syntax", syntax)
    found = {address: row["text"] for listing in listings.values()
             for address, row in instructions(listing).items()}
    assert len(found) > 50_000
    # objdump spells out the operands of string instructions, and the predicates of comparisons.
    spelled_out = re.compile(r"(rep\w* |movs |movs[bwlq] |v?cmp\w+s[sd]|vpcmp|fst[sc]w|.*ds:0x)")
    differences = [(text, expected.get(address)) for address, text in found.items()
                   if not spelled_out.match(expected.get(address, "rep "))
                   and spelled_alike(text) != spelled_alike(expected[address])]
    assert differences[:10] == []
    assert len(found.keys() - expected.keys()) < 5


@needs_x86_64
@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-fuse-ld=lld",), ("-O0",), ("-static",)])
def test_instructions_and_call_targets(tally, program, flags):
    binary = program(*flags)
    listings = annotated(tally, at_entries(tally, binary), "--asm", "--function", "nested",
                         "--function", "straight")
    assert len(listings) == 2
    for name, listing in listings.items():
        expected = objdump(binary, "att", f"--disassemble={name}")
        found = instructions(listing)
        assert found.keys() == expected.keys()
        for address, text in expected.items():
            assert spelled_alike(found[address]["text"]) == spelled_alike(text)
            if re.match(r"call +\w+ <", text):
                assert f"<{found[address]['target']}>" == text.split()[-1]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_loops_are_cycles_of_control_flow(tally, build, compiler):
    binary = build("lines.c", "-fno-unroll-loops", compiler=compiler)
    listings = annotated(tally, at_entries(tally, binary), "--asm")

    def depths(function, words=None):
        return {row.get("loop_depth", 0) for row in listings[function]["instructions"]
                if not words or row.get("line") == line_of(words) and "nop" not in row["text"]}
    assert max(depths("nested", "inlined")) == 2
    assert depths("nested", "direct call") == {1}
    assert depths("straight") == {0}
    assert min(depths("interpret", "case")) >= 1
    text = tally("annotate", "entries.cg", "--function", "nested", "--asm", "--no-fold",
                 "--source-dir", PROGRAMS).stdout
    assert text.count("┌") == text.count("└") == 2 and "loop 2: " in text and " <leaf>" in text
    assert re.search(rf"lines.c:{line_of('inlined')}  return .* inlined from mix", text)


@needs_x86_64
def test_exact_counts_for_each_instruction(tally, program):
    rows = annotated(tally, count(tally, program("-gdwarf-4")), "--asm")["nested"]["instructions"]
    assert [row["self"] for row in rows if row["text"].startswith("div")] == [50 * 300]
    assert max(row.get("taken", 0) for row in rows) == 50 * 299
    calls = [row for row in rows if row["text"].startswith("call")]
    assert [(row["self"], row["callees"][0]["name"], row["callees"][0]["calls"]) for row in calls] \
        == [(50, "leaf", 50)] * 2
    assert calls[0]["total"] == calls[1]["total"] == 50 + tally.rows("lines.cg")["leaf"]["self"] \
        // 101 * 50


def test_callgrind_file_with_another_binary(tally, program):
    path = count(tally, program("-gdwarf-4"))
    assert "no build id" in annotated(tally, path, "--asm")["nested"]["notes"][0]
    binary = program("-O0")
    listing = annotated(tally, path, "--asm")["nested"]
    assert "is newer than the profile" in listing["notes"][0]
    assert all("text" not in row for row in listing["instructions"])
    os.utime(binary, (1, 1))
    assert "not the one that ran" in annotated(tally, path, "--asm")["nested"]["notes"][0]


@needs_x86_64
def test_recorded_code_needs_no_binary(tally, program, recorder):
    binary = program()
    expected = objdump(binary, "att", "--disassemble=nested")
    tally(*recorder, "--", binary, "60000")
    os.unlink(binary)
    listing = annotated(tally, "--asm", "--function", "mix")["nested"]
    found = instructions(listing)
    assert {address: spelled_alike(row["text"]) for address, row in found.items()} \
        == {address: spelled_alike(text) for address, text in expected.items()}
    rows = tally.rows()
    assert sum(row["self"] for row in found.values()) == listing["self"] \
        == rows["nested"]["self"] + rows["mix"]["self"]
    direct, indirect = (row for row in found.values() if row["text"].startswith("call"))
    assert direct["target"] == "leaf" and direct["line"] == line_of("direct call")
    assert indirect["callees"][0]["name"] == "leaf"


@needs_x86_64
@pytest.mark.parametrize("flags, reason", [((), "build id differs"),
                                           (("-Wl,--build-id=none",), "modification time differs")])
def test_other_code_comes_only_from_the_same_binary(tally, program, flags, reason):
    binary = program(*flags)
    build_id = "".join(re.findall(r"Build ID: (\w+)", run("readelf", "-n", binary)))
    profile = Profile(EXACT)
    image = profile.add(IMAGES, "lines", str(binary), build_id, os.stat(binary).st_mtime_ns, 0)
    frame = profile.add(FRAMES, profile.add(FUNCTIONS, "_start", image, 0), 0, 0, 0)
    address = min(objdump(binary, "att", "--disassemble=_start"))
    stack = profile.add(STACKS, 0, profile.add(LOCATIONS, image, address, frame))
    profile.samples.append((0, stack, profile.main_thread, 0, 0, 1))
    profile.write(tally.profile)

    def start(*options):
        return annotated(tally, "--asm", *options)["_start"]
    assert start()["instructions"][-1]["text"] == "hlt"
    (tally.directory / "saved").mkdir()
    os.rename(binary, tally.directory / "saved/copy")
    assert "No such file" in start()["notes"][0]
    os.mkfifo(binary)
    assert "not an ELF file" in start()["notes"][0]
    os.unlink(binary)
    program("-O1", *flags)
    assert reason in start()["notes"][0] and "text" not in start()["instructions"][0]
    assert ("text" in start("--debug-dir", "saved")["instructions"][0]) == (not flags)
