"""Names on AArch64, its profiles on the host and the host's on it, and what it cannot count."""
import json
import re
import shutil

import pytest

from guests import SIGNING, on_machines
from harness import PROGRAMS, ROOT, run
from listings import annotated
from test_doctor import ask

PROGRAM = "linked_aarch64.c"
FLAGS = ("-fno-builtin", "-Wl,--section-start=.far=0x20000000")
TEXT_APART = "-Wl,--section-start=.text=0x40000000"  # or lld would put it just after .far
# Debian's loader and start-up files do not do their part, so no processor may check these.
GUARDED_STUBS = (SIGNING, "-Wl,-z,force-bti,-z,pac-plt")
CALLEES = ("past_data", "with_extensions", "through_veneer", "through_stub", "through_vdso")
RECORD = ("record", "--capture", "perf", "--frequency", "4999", "--")
IN_KERNEL = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=100")
LINKED_TEXT_START = 0xffffffff81000000
MAX_TEXT_SIZE = 24 << 20


def line_that_calls(name):
    lines = (PROGRAMS / PROGRAM).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if f"/* calls {name} */" in text)


def instructions_of(tally, function, *arguments, **options):
    listing, = json.loads(tally("annotate", "--format", "json", "--asm", "-C", "100", "--function",
                                function, *arguments, **options).stdout)["rows"]
    return {int(row["address"], 16): row["text"] for row in listing["instructions"]}


@pytest.mark.parametrize("machine, compiler, flags", [
    ("unsigned", "gcc", GUARDED_STUBS), ("16k", "gcc", ()),
    ("16k", "clang", (TEXT_APART, "-Wl,-z,max-page-size=16384")),
    ("unsigned", "clang", (TEXT_APART, *GUARDED_STUBS))],
    ids=["bfd-guarded", "bfd-64k", "lld-16k", "lld-guarded"])
def test_what_linkers_and_assemblers_add(tally, build, machine, compiler, flags):
    tally(*RECORD, build(PROGRAM, *FLAGS, *flags, compiler=compiler))
    stacks = tally.folded().user()
    assert not [name for name in stacks.names() if name.startswith(("$", "linked_aarch64+"))]
    for calls in (("past_data",), ("through_veneer", "distant@veneer"),
                  ("through_veneer", "distant"), ("through_stub", "abs@plt")):
        assert stacks.through("main", *calls), (calls, stacks)
    assert any("__kernel_clock_gettime" in stack for stack in stacks.through("through_vdso"))
    assert not [name for name in stacks.names() if name.startswith("[vdso]")]
    calls = {line["line"]: [callee["name"] for callee in line.get("callees", ())]
             for line in annotated(tally, "--function", "main")["main"]["lines"]}
    for name in CALLEES:
        assert name in calls[line_that_calls(name)]


def test_a_stripped_program_has_named_stubs_and_veneers(tally, build):
    program = build(PROGRAM, *FLAGS, "-s", "-rdynamic")
    tally(*RECORD, program)
    assert tally.folded().user().names() >= {"distant@veneer", "abs@plt"}


def test_instructions_read_as_objdump_reads_them_on_either_machine(tally, build):
    program = build(PROGRAM, *FLAGS)
    tally(*RECORD, program)
    dump = run("aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", program)
    expected = {int(address, 16): text for address, text
                in re.findall(r"^ *([0-9a-f]+):\t(.*)", dump, re.MULTILINE)}

    def words(text):
        return re.sub(r"<.*|//.*|0x", "", text).split()

    listed = instructions_of(tally, "with_extensions")
    assert len(listed) > 15 and listed == instructions_of(tally, "with_extensions", in_guest=True)
    assert {address: words(text) for address, text in listed.items()} == \
        {address: words(expected[address]) for address in listed}


def test_the_hosts_profile_is_read_in_the_guest(tally):
    program = tally.directory / "lines"
    run("gcc", "-O2", "-g", PROGRAMS / "lines.c", "-o", program)
    tally.host("count", "--", program, "20")
    shutil.copy(ROOT / "tests/data/version-1-aarch64.tally", tally.directory / "arm.tally")
    for command in (("annotate", "--asm", "--function", "nested"),
                    ("report", "--by", "address", "--focus", "^nested$"),
                    ("export", "--format", "callgrind", "profile.tally", "arm.tally")):
        assert tally(*command, in_guest=True).stdout == tally(*command).stdout


def kernel_offsets(tally, start, *arguments):
    return [int(row["name"].split("+")[1], 16) - start
            for row in tally.json("--by", "address", "--image", "*kernel*", *arguments)["rows"]
            if row["self"]]


@on_machines("4k", "16k")
def test_kernel_functions_have_names_and_hide_the_offset(tally, recorder):
    tally(*recorder, "--", *IN_KERNEL)
    stacks = tally.folded()
    assert stacks.through("__arm64_sys_read_[k]").total() > stacks.total() / 2
    assert not [name for name in stacks.names() if name.startswith(("$", "[kernel]"))]
    offsets = kernel_offsets(tally, LINKED_TEXT_START)
    assert offsets and all(0 <= offset < MAX_TEXT_SIZE for offset in offsets)


def test_kernel_addresses_are_those_of_a_vmlinux(tally, build):
    notes = tally.run("cat", "/sys/kernel/notes", text=False)
    build_id = notes.split(b"\x14\0\0\0\3\0\0\0GNU\0")[1][:20].hex()
    start = 0xffff800008010000
    vmlinux = build("vmlinux_aarch64.S", "-nostdlib", "-static",
                    f"-Wl,-e,_stext,-Ttext={start:#x},--build-id=0x{build_id}")
    tally("record", "--capture", "perf", "--vmlinux", vmlinux, "--", *IN_KERNEL)
    assert tally.folded().share("whole_kernel_[k]") > 0.5
    tally("export", "--format", "tally", "-o", "exported.tally")
    offsets = kernel_offsets(tally, start, "exported.tally")
    assert offsets and all(0 <= offset < MAX_TEXT_SIZE for offset in offsets)


def test_compare_and_doctor_know_that_nothing_can_be_counted(tally):
    for options in (), ("-m", "estimated-cycles"):
        message = tally.error("compare", *options, "true", "true")
        assert "need x86-64" in message and "use -m cpu" in message
    assert "alloc-bytes" in tally("compare", "-m", "alloc-bytes", "--runs", "2", "true",
                                  "true").stdout
    assert ask(tally, "count")["count"]["is_impossible"]
