"""The stand-ins for valgrind --tool=callgrind, callgrind_control and callgrind_annotate."""
import re
import signal

import pytest

from callgrind import function_costs, header, totals_of, valgrind
from harness import run, wait_until

FRONT_END = "compat", "valgrind", "--tool=callgrind"
BURNT = 2002  # by burn_a(1000)


@pytest.fixture
def regions(build):
    return build("count_regions.c")


def dumps(runner):
    """The text of each file, by its name with PID for the process."""
    return {re.sub(r"out\.\d+", "out.PID", path.name): path.read_text()
            for path in runner.directory.glob("callgrind.out*")}


def burnt(text):
    return {name: costs["Ir"] for name, costs in function_costs(text).items()
            if name.startswith("burn_")}


def test_valgrinds_own_reader(any_tally, regions):
    process = any_tally.start(*FRONT_END, "--dump-instr=yes", "--instr-atstart=no",
                              "--cache-sim=yes", "--", regions, "starts_and_stops")
    log = any_tally.finish(process).stderr
    path = any_tally.directory / f"callgrind.out.{process.pid}"
    assert burnt(path.read_text()) == {"burn_b": 2 * BURNT}
    assert re.search(r"^ *4,004 .*:burn_b", run("callgrind_annotate", "--auto=no", path), re.M)
    totals = totals_of(path.read_text())
    assert list(totals) == "Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw".split()
    assert f"=={process.pid}== Collected : {' '.join(map(str, totals.values()))}\n" in log


@pytest.mark.parametrize("mode, options", [
    ("dumps", ""), ("dumps", "--separate-threads=yes"), ("toggles", "--collect-atstart=no"),
    ("toggles", "--toggle-collect=burn_c"), ("dumps", "--dump-before=burn_b --dump-after=burn_c"),
    ("toggles", "--zero-before=burn_b --compress-strings=no --compress-pos=no"),
    ("toggles", "--dump-line=no --dump-instr=yes --collect-jumps=yes --branch-sim=yes"),
    ("toggles", "--collect-systime=nsec --read-inline-info=yes --fair-sched=try")])
def test_same_files_as_callgrind(tally, regions, mode, options):
    def describe():
        files = {name: text and (burnt(text), *(header(text, key) for key in
                                                ("desc: Trigger", "part", "events", "positions")))
                 for name, text in dumps(tally).items()}
        for path in tally.directory.glob("callgrind.out*"):
            path.unlink()
        return files

    tally(*FRONT_END, *options.split(), regions, mode)
    ours = describe()
    tally.finish(tally.spawn("valgrind", "--tool=callgrind", *options.split(), regions, mode))
    assert ours == describe()


def test_combined_dumps(tally, regions):
    tally(*FRONT_END, "--combine-dumps=yes", regions, "dumps")
    text, = dumps(tally).values()
    assert re.findall(r"^part: (\d)", text, re.M) == ["1", "2", "3"]
    assert burnt(text) == {"burn_b": BURNT, "burn_c": BURNT + 4002}


def test_a_file_for_each_thread(tally, regions):
    tally(*FRONT_END, "--separate-threads=yes", regions, "two_threads")
    files = dumps(tally)
    assert files.pop("callgrind.out.PID") == ""
    assert {name[-2:]: function_costs(text)["increment"]["Ir"] for name, text in files.items()} == \
        {"01": 2000, "02": 40_000_000, "03": 20_000_000}


def test_stubs_as_functions(tally, regions):
    totals = []
    for answer in "yes", "no":
        tally(*FRONT_END, f"--skip-plt={answer}", "--callgrind-out-file=out", regions, "toggles")
        totals.append(function_costs((tally.directory / "out").read_text())["main"]["Ir"])
    assert totals[0] > totals[1]


@pytest.mark.parametrize("options, programs", [
    ("", {"sh"}), ("--trace-children=yes", {"sh", "env", "sleep"}),
    ("--trace-children=yes --trace-children-skip=*/env,x", {"sh", "sleep"}),
    ("--trace-children=yes --trace-children-skip-by-arg=0.0?", {"sh", "env"})])
def test_children(tally, options, programs):
    result = tally(*FRONT_END, "-q", *options.split(), "sh", "-c",
                   "env -i A=b; sleep 0.01; (exit 1); exit 3", status=3)
    assert (result.stdout, result.stderr) == ("A=b\n", "")
    commands = [header(path.read_text(), "cmd") for path in tally.directory.iterdir()]
    assert {command.split()[0] for command in commands} == programs
    assert len(commands) == len(programs) + 1, "the subshell has a file"


def test_the_file_is_there_when_a_signal_has_ended_the_program(tally):
    process = tally.start(*FRONT_END, "sh", "-c", "kill $$")
    assert process.wait() == -signal.SIGTERM
    assert totals_of(dumps(tally)["callgrind.out.PID"])["Ir"] > 10000


def test_names_of_files_and_settings_from_elsewhere(tally):
    (tally.directory / ".valgrindrc").write_text(
        "\ufeff--memcheck:leak-check=yes\r\n\r\n# --cacheuse=yes\r\n--callgrind:branch-sim=yes\r\n")
    (tally.directory / "valgrind").symlink_to(tally.binary)
    process = tally.spawn("./valgrind", "--callgrind-out-file=%q{WHO}%%.%p", "--log-file=log.%p",
                          "true", env={"WHO": "me", "VALGRIND_OPTS": "--tool=callgrind"})
    assert tally.finish(process).stderr == ""
    assert "Bcm" in totals_of((tally.directory / f"me%.{process.pid}").read_text())
    assert "I   refs:" in (tally.directory / f"log.{process.pid}").read_text()


@pytest.mark.parametrize("arguments, status, expected", [
    ("--tool=massif true", 1, "--tool=massif is not supported"),
    ("--separate-callers=2 true", 1, "--separate-callers=2 is not supported"),
    ("--fn-skip=main true", 1, "--fn-skip is not supported"),
    ("--dump-instr true", 1, "needs a value"), ("--dump-instr=maybe true", 1, "--dump-instr"),
    ("--D1=32768,3,64 true", 1, "power of two"), ("--log-fd=77 true", 1, "no open descriptor"),
    ("--callgrind-out-file=%q{NOT_SET} true", 1, "NOT_SET is not set"),
    ("--callgrind-out-file=no/folder true", 1, "cannot write no/folder"),
    ("", 1, "no program"), ("./missing", 127, "not found")])
def test_refusals(tally, arguments, status, expected):
    assert expected in tally.error(*FRONT_END, *arguments.split(), status=status)
    assert not list(tally.directory.iterdir())


def test_control(any_tally):
    program = any_tally.start(*FRONT_END, "--cache-sim=yes", "sleep", "100")

    def control(*arguments, status=0):
        return any_tally("compat", "callgrind_control", *arguments, program.pid, status=status)

    wait_until(lambda: "nanosleep" in control("-b", status=None).stdout, "the program to sleep")
    assert control().stdout == f"PID {program.pid}: sleep 100\n"
    assert "Events collected: Ir Dr Dw" in control("-s").stdout
    counts = re.search(r"Totals: +Ir +Dw *\n +Th 1 +([\d,]+) ", control("-e", "Ir,Dw").stdout)
    assert "not collected" in control("-e", "Bc", status=1).stderr
    assert "OK" in control("--dump=so far").stdout
    first = dumps(any_tally)["callgrind.out.PID.1"]
    assert header(first, "desc: Trigger") == "dump so far"
    assert totals_of(first)["Ir"] == int(counts[1].replace(",", ""))
    control("-i", "off")
    assert "Instrumentation: off" in control("-s").stdout
    control("-z")
    control("-k")
    any_tally.finish(program, -signal.SIGKILL)
    assert totals_of(dumps(any_tally)["callgrind.out.PID"])["Ir"] == 0
    assert "none of your runs" in control(status=1).stderr


def rows_of(report):
    """The counts and names of a report's lines, in any order."""
    lines = re.findall(r"^ *[\d,]+ .*(?:burn_|dumps|toggles).*", report, re.M)
    return sorted(re.sub(r" +| ?\( ?[\d.]+%\)", " ", line).split() for line in lines)


@pytest.mark.parametrize("options", [
    "", "--inclusive=yes", "--tree=both", "--show=Dr,Ir --sort=Dr --show-percs=no --context=1"])
def test_annotate_as_valgrinds_does(tally, regions, options):
    valgrind(tally, "--cache-sim=yes", regions, "toggles")
    arguments = "--threshold=100", *options.split()
    ours = tally("compat", "callgrind_annotate", *arguments).stdout
    assert ours.startswith("Reading data from 'callgrind.out'")
    theirs = run("callgrind_annotate", *arguments, cwd=tally.directory)
    assert rows_of(ours) == rows_of(theirs) != []


@pytest.mark.parametrize("arguments, expected", [
    ("", "this folder has no callgrind.out"), ("--tree=up", "--tree"), ("--diff", "--diff")])
def test_annotate_refusals(tally, arguments, expected):
    assert expected in tally.error("compat", "callgrind_annotate", *arguments.split())


@pytest.mark.parametrize("options", ["", "--combine-dumps=yes", "--separate-threads=yes"])
def test_files_carry_their_gaps(any_tally, options):
    def record(script):
        any_tally(*FRONT_END, "--trace-children=yes", *options.split(),
                  "--callgrind-out-file=out.%p", "sh", "-c", f"echo $$ >pid; {script}; :")
        pid = (any_tally.directory / "pid").read_text().strip()
        return max(any_tally.directory.glob(f"out.{pid}*"), key=lambda path: path.stat().st_size)

    whole, partial = record("/bin/true"), record("(ulimit -v 1000000; /bin/true)")
    assert any_tally.json(whole)["gaps"] == []
    assert [gap["kind"] for gap in any_tally.json(partial)["gaps"]] == ["unrecorded_process"]
    any_tally("diff", "--fail-over", "50%", whole, partial, status=3)
    assert "PROGRAM TOTALS" in run("callgrind_annotate", "--auto=no", partial)
