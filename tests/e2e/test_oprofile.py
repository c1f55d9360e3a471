"""OProfile's commands. The daemon is always filtered to the test's own programs."""
import os
import re
import shutil
import signal
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from harness import PROGRAMS, TOLERANCE, let_run, needs_perf_events, needs_root, run
from processors import DEBIAN_NAME

pytestmark = needs_perf_events

COMMANDS = ("operf", "opcontrol", "opreport", "opannotate", "ocount", "ophelp", "oparchive",
            "opgprof")
CLOCK = "cpu-clock:1000000"


def samples(milliseconds):
    return pytest.approx(milliseconds, rel=TOLERANCE)


class Shell:
    """Runs command lines as a user types them, with the old names in PATH."""

    def __init__(self, tally):
        self.tally = tally
        self.directory = tally.directory
        folder = self.directory / "bin"
        folder.mkdir()
        for name in COMMANDS:
            (folder / name).symlink_to(tally.binary)
        self.env = {"PATH": f"{folder}:{os.environ['PATH']}", "HOME": str(self.directory)}

    def start(self, line, **options):
        return self.tally.spawn("sh", "-ec", line, env=self.env, **options)

    def __call__(self, line):
        return self.tally.finish(self.start(line)).stdout

    def error(self, line):
        result = self.tally.finish(self.start(line), None)
        assert result.returncode != 0 and len(result.stderr.splitlines()) == 1, result
        return result.stderr

    def rows(self, line):
        """The cells of each row, by the last."""
        rows = [row.split() for row in self(f"{line} --no-header").splitlines()]
        return {row[-1]: row[:-1] for row in rows}


@pytest.fixture
def sh(tally):
    return Shell(tally)


@pytest.fixture
def session(sh, own_program):
    """A shell where operf has recorded ./split."""
    own_program("split.c")
    sh(f"operf -e {CLOCK} ./split")
    return sh


@pytest.fixture
def controlled(sh, own_program):
    """A shell where opcontrol is set up for ./split."""
    sh(f"opcontrol --session-dir=session --image={own_program('split.c')}")
    yield sh
    sh("opcontrol --session-dir=session --shutdown")


def call_graph(text):
    """For each function: the counts of its callers, and of its callees."""
    graph = {}
    for block in text.split("-" * 79 + "\n")[1:-1]:
        lines = block.replace(" [self]", "[self]").splitlines()
        own = next(index for index, line in enumerate(lines) if not line.startswith(" "))
        graph[lines[own].split()[-1]] = [{line.split()[-1]: int(line.split()[0]) for line in part}
                                         for part in (lines[:own], lines[own + 1:])]
    return graph


RECIPE = """opcontrol --stop; opcontrol --reset; opcontrol --callgraph=5 --start
            {}; opcontrol --stop; opcontrol --dump"""


@needs_root
def test_the_usual_recipe(controlled):
    controlled(f"opcontrol -e {CLOCK}")
    for _ in range(2):
        controlled(RECIPE.format("./split"))
        symbols = controlled("opreport --merge=tgid --symbols -x ./split").splitlines()
        assert symbols[2] == "samples  %        symbol name"
        count, _, name = symbols[3].split()
        assert (int(count), name) == (samples(200), "spin")
    callers, callees = call_graph(controlled("opreport --merge=tgid --callgraph ./split"))["spin"]
    assert callers == {"sixty": samples(120), "thirty": samples(60), "ten": samples(20)}
    assert callees["spin[self]"] == int(count)


@needs_root
def test_the_recipe_on_helgrind(controlled, build):
    original = next(Path("/usr").glob(f"lib*/**/valgrind/helgrind-{DEBIAN_NAME}-linux"))
    shutil.copytree(original.parent, controlled.directory / "valgrind", ignore=lambda _, names: [
        name for name in names if not re.search(f"(helgrind.*|core-){DEBIAN_NAME}|supp$", name)])
    helgrind = controlled.directory / "valgrind" / original.name
    controlled(f"opcontrol -e {CLOCK} --image={helgrind}")
    controlled(RECIPE.format(
        f"VALGRIND_LIB={helgrind.parent} valgrind -q --tool=helgrind {build('split.c')}"))
    rows = controlled.rows(f"opreport --merge=tgid --symbols -x {helgrind}")
    assert sum(int(row[0]) for row in rows.values()) > 50
    assert call_graph(controlled(f"opreport --merge=tgid --callgraph {helgrind}"))
    assert re.search(r"\d +anon \(tgid:\d+ range:0x", controlled(f"opreport {helgrind}"))


@needs_root
def test_new_events_need_no_shutdown(controlled):
    controlled(f"opcontrol -e {CLOCK} --start; ./split")
    daemon = controlled("opcontrol --status").splitlines()[0]
    controlled("opcontrol --stop; opcontrol --reset; opcontrol -e page-faults:1 --start; ./split")
    status = controlled("opcontrol --dump; opcontrol --status")
    assert status.startswith(daemon) and "Event 0: page-faults:1:0:1:1\n" in status
    report = controlled("opreport")
    assert "Counted page-faults events" in report and "cpu-clock" not in report + status
    faults = int(controlled("ocount -b -e page-faults ./split").split(",")[1])
    assert int(controlled.rows("opreport -x")["split"][0]) < faults
    assert int(report.splitlines()[5].split()[0]) == pytest.approx(faults, rel=0.3)


@needs_root
def test_refused_event_changes_nothing(controlled):
    before = controlled(f"opcontrol -e {CLOCK} --start >&2; opcontrol --status")
    assert "NO_SUCH" in controlled.error("opcontrol -e NO_SUCH:100000 --callgraph=3")
    assert controlled("opcontrol --status") == before


@needs_root
def test_settings_and_saved_sessions_outlast_the_daemon(controlled):
    controlled(f"opcontrol -e {CLOCK} --separate=thread --start; ./split; ./split")
    controlled("opcontrol --save=two; opcontrol --shutdown")
    status = controlled("opcontrol --status")
    assert status.startswith("Daemon not running") and "Separate options: thread" in status
    assert len(controlled.rows("opreport -l session:two")["spin"]) >= 4
    assert int(controlled.rows("opreport -l -m tgid session:two")["spin"][0]) == samples(400)


def test_operf_as_any_user(any_tally, build):
    sh = Shell(any_tally)
    sh(f"operf {build('split.c')}")
    assert float(sh.rows("opreport -l")["spin"][1]) > 80
    assert any_tally.folded("oprofile_data").through("main", "sixty", "spin")


def test_operf_rotates_or_appends(session):
    session(f"operf -e {CLOCK} ./split; operf -a -e {CLOCK} ./split")
    assert "no such program" in session.error("operf ./missing")
    for words, milliseconds in (("", 400), ("session:previous", 200),
                                ("session:current,previous", 600)):
        assert int(session.rows(f"opreport -l {words}")["spin"][0]) == samples(milliseconds)


def test_operf_attaches_until_interrupted(sh, build):
    server = sh.tally.spawn(build("server.c"), stdin=subprocess.PIPE)
    operf = sh.start(f"exec operf -d there --pid {server.pid}")
    while "Profiler started" not in (line := operf.stderr.readline()):
        assert line
    let_run(server.pid, 200)
    operf.send_signal(signal.SIGINT)
    assert "Profiling done" in sh.tally.finish(operf).stderr
    assert float(sh.rows("opreport -l --session-dir there")["spin"][1]) > 80


def test_image_summary_layout(session):
    lines = session("opreport").splitlines()
    assert re.fullmatch(r"CPU: .*, speed [\d.]+ MHz \(estimated\)", lines[0])
    assert re.fullmatch(r"Counted cpu-clock events .* mask of 0x00 .* count 1000000", lines[1])
    assert lines[2:5] == ["cpu-clock:1000000|", "  samples|      %|", "-" * 18]
    total = session.tally.json("-m", "samples", "oprofile_data")["rows"]
    assert lines[5] == f"{sum(row['self'] for row in total):9} 100.000 split"


def test_symbols_agree_with_tally_report_and_nm(session):
    address, count, _, place = session.rows("opreport -l -w -g -x")["spin"]
    assert f"{address} t spin\n" in run("nm", session.directory / "split")
    assert place.startswith("spin.h:")
    assert int(count) == session.tally.selves("samples", "oprofile_data")["spin"] + \
        session.tally.selves("samples", "oprofile_data")["cpu_milliseconds"]
    details = [line.split() for line in session("opreport -d -n -i spin").splitlines()[1:]]
    assert sum(int(cells[1]) for cells in details) == int(count)
    code = run("objdump", "--disassemble=spin", session.directory / "split")
    assert all(f" {int(cells[0], 16):x}:" in code for cells in details)


@pytest.fixture
def two_programs(sh, own_program):
    """200 ms in ./split, and 100 ms in ./family."""
    own_program("split.c")
    own_program("family.c")
    sh(f"operf -t -e {CLOCK} sh -c './split; ./family work'")
    return sh


@pytest.mark.parametrize("words, expected", [
    ("", ["split", "family"]), ("-r", ["family", "split"]), ("-s image", ["family", "split"]),
    ("./family", ["family"]), ("'image:*/spl*'", ["split"]), ("image-exclude:./split", ["family"]),
    ("event:cpu-clock count:1000000 ./split", ["split"])])
def test_specifications_and_sorting(two_programs, words, expected):
    rows = two_programs(f"opreport -l -n -m all -f -i spin {words}").splitlines()
    found = [name for row in rows for name in ("split", "family") if f"/{name} " in row]
    assert len(rows) == len(expected) and found in (expected, [])
    for row, name in zip(rows, expected):
        assert int(row.split()[0]) == samples({"split": 200, "family": 100}[name])


def test_threshold_and_running_totals(two_programs):
    assert len(two_programs("opreport -l -n -m all -t 50").splitlines()) == 1
    rows = [row.split() for row in two_programs("opreport -l -n -a -m all").splitlines()]
    assert (int(rows[-1][1]), rows[-1][3]) == (sum(int(row[0]) for row in rows), "100.000")


def test_threads_are_columns_until_merged(two_programs):
    report = two_programs("opreport -l -i spin")
    tgids = re.findall(r"Processes with a thread ID of (\d+)", report)
    assert len(tgids) >= 2, report
    counts = [two_programs.rows(f"opreport -l tgid:{tgid}").get("spin", [0])[0] for tgid in tgids]
    assert sorted(map(int, counts))[-2:] == [samples(100), samples(200)]


def test_events_are_columns(sh, build):
    sh(f"operf -e {CLOCK},page-faults:1:0:0:1 {build('split.c')}")
    report = sh("opreport -l -i spin").splitlines()
    assert [line.split()[1] for line in report[1:3]] == ["cpu-clock", "page-faults"]
    assert report[3].startswith("samples  %        samples  %        ")
    assert int(report[4].split()[0]) == samples(200) and int(report[4].split()[2]) < 5


def test_difference_is_of_shares(sh, own_program):
    own_program("split.c")
    own_program("family.c")
    sh(f"operf -e {CLOCK} ./split; operf -e {CLOCK} sh -c './split; ./family work'")
    shares = [float(sh(f"opreport -l -n -i spin {words}").split()[0]) / sum(
        int(row.split()[0]) for row in sh(f"opreport -l -n {words}").splitlines())
        for words in ("session:previous", "")]
    rows = [row.split() for row in sh("opreport -l -n { session:previous } {}").splitlines()]
    change = {row[3]: row[2] for row in rows if row[-1] == "spin"}
    assert change["family"] == "+++"
    assert float(change["split"]) == pytest.approx(100 * (shares[1] / shares[0] - 1), abs=0.01)


def test_xml_keeps_names_as_text(sh, build):
    odd = shutil.copy(build("split.c"), sh.directory / "a<b>&'c")
    sh(f'operf -e {CLOCK} "{odd}"')
    root = ElementTree.fromstring(sh("opreport -X -c"))
    assert root.find("binary").get("name") == str(odd)
    names = {data.get("id"): data.get("name") for data in root.iter("symboldata")}
    spin = next(symbol for symbol in root.findall("binary/symbol")
                if names[symbol.get("idref")] == "spin")
    assert int(spin.find("count").text) == int(sh.rows("opreport -l")["spin"][0])
    assert {names[caller.get("idref")] for caller in spin.find("callers")} == {
        "sixty", "thirty", "ten"}
    details = ElementTree.fromstring(sh("opreport -X -d -i spin"))
    assert sum(int(data.find("count").text) for data in details.iter("detaildata")) == \
        int(spin.find("count").text)


def test_annotated_source_keeps_its_lines(session):
    session("opannotate --source -x --output-dir=out")
    annotated = Path(f"{session.directory}/out{PROGRAMS}/spin.h").read_text().splitlines()
    original = (PROGRAMS / "spin.h").read_text().splitlines()
    assert all(line[16:].startswith(text) for line, text in zip(annotated, original))
    hot = next(line for line in annotated if "REPEAT_FOR(milliseconds, 200000" in line)
    assert int(hot.split()[0]) == samples(200)
    assert "/* spin total:" in session("opannotate -s -x")


def test_annotated_assembly_has_objdumps_addresses(session):
    listing = session("opannotate --assembly -i spin")
    code = run("objdump", "--disassemble=spin", "--no-show-raw-insn", session.directory / "split")
    assert re.findall(r": +(\w+):\t", listing) == re.findall(r"\n +(\w+):\t", code)
    assert sum(map(int, re.findall(r"\n +(\d+) +[\d.]+ :", listing))) == samples(200)
    assert "REPEAT_FOR" in session("opannotate -a -s -i spin")


def test_archive_stands_alone(session):
    lines = ["opreport -l", "opannotate -a -i spin"]
    before = [session(line).splitlines()[5:] for line in lines]
    assert f"{session.directory}/split\n" in session("oparchive -l")
    session("oparchive -o kept; rm -r split oprofile_data")
    assert [session(f"{line} archive:kept").splitlines()[5:] for line in lines] == before


def test_gprof_reads_opgprofs_file(session):
    session("opgprof ./split")
    flat = session("gprof -b -p ./split").splitlines()
    assert float(next(line for line in flat if line.endswith(" spin")).split()[0]) > 90
    assert re.search(r"\d+/\d+ +sixty", session("gprof -b -q ./split"))


def test_ocount(sh, build):
    split = build("split.c")
    event, count, share = sh(f"ocount -b -e task-clock {split}").strip().split(",")
    assert (event, int(count) / 1e6, share) == ("task-clock", samples(200), "100.00")
    sh(f"ocount -f out -e page-faults,task-clock {split}")
    assert re.search(r"Event counts \(actual\) for .*split:\n\tEvent +Count +% time counted\n"
                     r"\tpage-faults +\d+ +100.00\n\ttask-clock +[\d,]+ +100.00\n",
                     (sh.directory / "out").read_text())


def test_ocount_by_thread_at_intervals(sh, build):
    server = sh.tally.spawn(build("server.c"), "two threads", stdin=subprocess.PIPE)
    server.stdout.readline()
    text = sh(f"ocount -b -t -i 200:2 -e task-clock -p {server.pid}")
    threads = sorted(os.listdir(f"/proc/{server.pid}/task"))
    assert text.count("timestamp,") == 2
    assert sorted(re.findall(r"(\d+),task-clock,", text)) == sorted(threads * 2)


def test_ophelp(sh):
    assert "\npage-faults: (counter: all)\n" in sh("ophelp")
    assert sh("opcontrol --list-events") == sh("ophelp")
    sh('ophelp --check-events "$(ophelp --get-default-event)"')
    events = ElementTree.fromstring(sh("ophelp -X")).iter("event")
    assert "page-faults" in {event.get("event_name") for event in events}


@pytest.mark.parametrize("line, cause", [
    *((f"{name} --no-such-flag", "--no-such-flag") for name in COMMANDS),
    ("opcontrol --xen=image", "--xen"),
    ("operf -V all ./split", "-V"),
    ("operf -e cpu-clock:many ./split", "many"),
    ("operf -e cpu-clock:1 ./split", "10000"),
    ("opreport -c -d", "--details"),
    ("opreport -g", "--symbols"),
    ("opreport -m lib -x", "lib"),
    ("opreport -t much", "much"),
    ("opreport colour:red", "colour"),
    ("opreport session:none", "none"),
    ("opreport /bin/ls", "ls"),
    ("opreport -x /bin/ls", "match --exclude-dependent /bin/ls;"),
    ("opreport -l { session:current", "}"),
    ("opannotate", "--source")])
def test_mistake_is_named(session, line, cause):
    assert cause in session.error(line)
