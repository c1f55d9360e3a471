"""What an export must leave out, and the gaps that it must pass on."""
import base64
import gzip
import re

import pytest

from harness import needs_root
from profile_file import GAPS, NOTES, RUNS, SECOND, Profile
from readers import sql

DATABASES = ["tally", "sqlite"]
WITH_COMMAND = ["pprof", "callgrind", "speedscope", "firefox", "svg", "html"]
WITHOUT_ROOM = ["folded", "igprof"]
FORMATS = [*DATABASES, *WITH_COMMAND, *WITHOUT_ROOM]
LINKED_TEXT_START = 0xffffffff81000000


def export(tally, format, *arguments):
    """Writes the file `format`. Returns all that can be read in it, and what was printed."""
    path = tally.directory / format
    stderr = tally("export", "--format", format, "-o", path, *arguments).stderr
    if format == "tally":
        content = tally("export", "--format", "sqlite", path, text=False).stdout
    else:
        content = path.read_bytes()
    if format == "pprof":
        content = gzip.decompress(content)
    if format == "html":
        content = re.sub(rb"(base64,|sha256-)[\w+/=]+", b"", content)
        content = re.sub(rb"H4sI[\w+/=]+",
                         lambda packed: gzip.decompress(base64.b64decode(packed[0])), content)
    return content.decode(errors="replace"), stderr


def gaps(tally, *arguments):
    return {gap["kind"]: gap["text"] for gap in tally.json(*arguments)["gaps"]}


@pytest.mark.parametrize("format", FORMATS)
def test_arguments_stay_only_in_databases_or_on_request(tally, format):
    tally("heap", "--", "sh", "-c", "env true ZqCustomer --token ZqSecret; exit 1", status=1)
    plain, _ = export(tally, format)
    assert ("ZqCustomer" in plain) == (format in DATABASES)
    whole, _ = export(tally, format, "--with-arguments")
    assert ("ZqCustomer" in whole) == (format not in WITHOUT_ROOM)
    assert "ZqSecret" not in plain + whole


@pytest.mark.parametrize("format", FORMATS)
def test_secrets_in_an_unmasked_profile_are_masked(tally, format):
    profile = Profile().spin("main", 5)
    [run] = profile.tables[RUNS]
    profile.tables[RUNS] = {(*run[:2], "app --password ZqSecret", *run[3:]): 1}
    profile.write(tally.profile)
    assert "ZqSecret" not in export(tally, format, "--with-arguments")[0]


@pytest.mark.parametrize("filter", ["--process app", "--pid 100", "--tid 100", "--focus kept",
                                    "--exclude Zq", "--image app", "--until 2s"])
@pytest.mark.parametrize("format", FORMATS)
def test_nothing_stays_of_what_was_filtered_out(tally, format, filter):
    profile = Profile().spin("main;kept@kept.c:1", 10, time=SECOND)
    other = profile.thread(200, name="ZqThread", process="ZqProcess")
    profile.spin("libZq.so!ZqFunction|ZqInlined@ZqFile.c:2", 10, time=3 * SECOND, thread=other)
    profile.add(NOTES, 1, "ZqProcess was odd")
    profile.add(GAPS, 1, profile.process(200, "ZqProcess"), 2, "ZqProcess", "", 0, 0, 0)
    profile.write(tally.profile)
    assert "ZqFunction" in export(tally, format)[0]
    content, _ = export(tally, format, *filter.split())
    assert re.findall(r"\w*Zq\w*", content) == []
    assert "kept" in content


def test_filter_keeps_the_figures(tally, build):
    tally("count", "--", "sh", "-c", f"{build('hog.c')} 10; true")
    export(tally, "tally", "--process", "hog")
    assert tally.rows("tally") == tally.rows("--process", "hog")
    export(tally, "sqlite", "tally")
    assert sql(tally.directory / "sqlite", "pragma foreign_key_check") == []
    assert {name for name, in sql(tally.directory / "sqlite", "select name from processes")} \
        == {"hog"}


@pytest.mark.parametrize("format", FORMATS)
def test_whole_profile_gives_no_gap_and_no_line(tally, format):
    Profile().spin("main;work", 10).write(tally.profile)
    content, stderr = export(tally, format)
    assert stderr == "" and "filtered on export" not in content and "Gap:" not in content


@pytest.mark.parametrize("format", FORMATS)
def test_filter_is_a_gap(tally, format):
    Profile().spin("main;work", 10).spin("main;rest", 10).write(tally.profile)
    content, stderr = export(tally, format, "--focus", "work")
    sentence = "only a part, exported with --focus"
    assert (sentence in stderr) == (format in WITHOUT_ROOM)
    assert (sentence in content) == (format not in WITHOUT_ROOM)
    if format in ("tally", "pprof", "callgrind"):
        assert list(gaps(tally, format)) == ["filtered"]


@pytest.fixture
def gappy(tally):
    profile = Profile(lost=5).spin("main;work@work.c:1", 95, time=SECOND)
    profile.add(GAPS, 1, 0, 1, "odd, 100%\ntool", "it hid", 0, 0, 0)
    profile.write(tally.profile)
    tally.profile.write_bytes(tally.profile.read_bytes()[:-1])


@pytest.mark.parametrize("format", FORMATS)
def test_gaps_are_carried_or_printed(tally, gappy, format):
    content, stderr = export(tally, format)
    for words in "is not recorded: it hid", "were lost":
        assert words in (stderr if format in WITHOUT_ROOM else content)
    if format in ("tally", "pprof", "callgrind"):
        assert gaps(tally, format).keys() == {"unrecorded_process", "lost_samples", "file_cut"}
        assert gaps(tally, format)["unrecorded_process"] == gaps(tally)["unrecorded_process"]


@pytest.mark.parametrize("command", ["callgrind_annotate profile.tally",
                                     "opreport --session-dir profile.tally",
                                     "igprof-analyse profile.tally"])
def test_stand_ins_print_gaps(tally, gappy, command):
    result = tally("compat", *command.split())
    assert "is not recorded: it hid" in result.stdout + result.stderr


def kernel_addresses(tally, *inputs):
    export(tally, "sqlite", *inputs)
    rows = sql(tally.directory / "sqlite", "select address from locations where address < 0")
    return {address % (1 << 64) for address, in rows}


@needs_root
def test_recorded_kernel_addresses_are_those_of_vmlinux(tally, recorder):
    tally(*recorder, "--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=40")
    with open("/proc/kallsyms") as listing:
        symbols = [line.split() for line in listing]
    [start], [end] = ([int(row[0], 16) for row in symbols if row[2] == name]
                      for name in ("_stext", "_etext"))
    addresses = kernel_addresses(tally)
    assert addresses
    assert all(0 <= address - LINKED_TEXT_START < end - start for address in addresses)
    assert any(name.endswith("_[k]") and "read" in name for name in tally.folded().names())


@pytest.mark.parametrize("format", FORMATS)
def test_imported_kernel_addresses_are_dropped(tally, format):
    (tally.directory / "perf.txt").write_text(
        "app 1 1.0: 1000 cpu-clock:\n"
        "\tffffffff8a412345 [unknown] ([kernel.kallsyms])\n"
        "\tffffffffc0312345 module_read+0x10 ([module])\n"
        "\tffffffff8a012345 vfs_read+0x10 ([kernel.kallsyms])\n"
        "\t401000 main+0x10 (/opt/app)\n\n")
    content, _ = export(tally, format, "perf.txt")
    assert "main" in content and not re.search("f(8a4|c03|8a0)12345", content)
    assert kernel_addresses(tally, "perf.txt") == set()
