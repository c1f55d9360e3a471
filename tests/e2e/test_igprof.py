"""The igprof front-end, read back through igprof-analyse."""
import gzip
import re
import subprocess

import pytest

from harness import wait_until


def cumulative(tally, dump, counter, function):
    """The figures beside a function in the first table, without the percentage."""
    text = tally("compat", "igprof-analyse", "-d", "-g", "-r", counter, dump).stdout
    row = re.search(rf"^ *[\d.]+ +([\d'. ]+?) +{function}\b", text, re.M)
    return [float(number.replace("'", "")) for number in row[1].split()] if row else [0]


@pytest.fixture
def igprof(tally, build):
    def igprof(options, mode, **run_options):
        return tally("compat", "igprof", *options.split(), build("igprof_modes.c"), mode,
                     **run_options)
    return igprof


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_installation_check(tally, build, tmp_path, level):
    for name in "igprof", "igprof-analyse":
        (tmp_path / name).symlink_to(tally.binary)
    (tmp_path / "program").symlink_to(build("nested_vectors.cc", level))
    script = """PATH=$PWD:$PATH
        igprof -mp -z -o end.gz ./program; echo status $?
        igprof-analyse -d -v -g -r MEM_TOTAL end.gz"""
    output = tally.finish(tally.spawn("sh", "-c", script)).stdout
    assert "status 10" in output
    assert re.search(r" 27'224 +666 +main\b", output), output
    for dump, figures in ("build.gz", [20584, 555]), ("copy.gz", [27224, 666]):
        assert gzip.decompress((tmp_path / dump).read_bytes()).startswith(b"P=(HEX ")
        assert cumulative(tally, dump, "MEM_TOTAL", "main") == figures
    assert cumulative(tally, "copy.gz", "MEM_LIVE", "main")[0] > 10000
    assert cumulative(tally, "end.gz", "MEM_LIVE", "main")[0] == 0


@pytest.mark.parametrize("overhead", ["none", "include", "delta"])
def test_overhead(tally, igprof, overhead):
    usable = int(igprof(f"-mp -mo {overhead} -o dump", "odd_sizes").stdout)
    expected = {"none": 300, "include": usable, "delta": usable - 300}[overhead]
    assert cumulative(tally, "dump", "MEM_LIVE", "odd_sizes") == [expected, 10]


def test_pages_of_zeros(tally, igprof):
    igprof("-ep -o dump", "zero_pages")
    assert cumulative(tally, "dump", "MEM_LIVE", "zero_pages")[0] == 5 * 4096


def test_descriptors(tally, igprof):
    igprof("-fd -o dump", "descriptors")
    assert cumulative(tally, "dump", "FD_USED", "descriptors")[0] == 6
    assert cumulative(tally, "dump", "FD_LIVE", "descriptors")[0] == 1


@pytest.mark.parametrize("options", ["", "-pp", "-pu", "-pp -mp", "-pr"])
def test_time(tally, igprof, options):
    igprof(f"{options} -o dump", "work_and_sleep")
    assert cumulative(tally, "dump", "PERF_TICKS", "spin")[0] > 0.15
    assert (cumulative(tally, "dump", "PERF_TICKS", "sleeper")[0] > 0.2) == (options == "-pr")


@pytest.mark.parametrize("options, name", [
    ("-mp", r"igprof\.igprof_modes\.\d+\.[\d.]+\.gz"), ("-mp -z", r"igprof\.\d+\.gz")])
def test_crash_leaves_a_dump_with_an_automatic_name(tally, igprof, tmp_path, options, name):
    igprof(options, "crash", status=134)
    dump, = tmp_path.glob("igprof.*")
    assert re.fullmatch(name, dump.name)
    assert cumulative(tally, dump, "MEM_LIVE", "crash") == [1000, 1]


def test_target_and_output_to_a_command(tally, build):
    script = f"ls > /dev/null; {build('igprof_modes.c')} odd_sizes"
    tally("compat", "igprof", "-mp", "-t", "_modes", "-o", "|cat > dump", "sh", "-c", script)
    assert all("odd_sizes" in stack for stack in tally.folded("dump"))
    assert cumulative(tally, "dump", "MEM_LIVE", "odd_sizes") == [300, 10]


def test_dumps_go_where_the_program_is(tally, igprof, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    igprof("-mp -o dump", "dump_elsewhere")
    assert (tmp_path / "elsewhere/plain.gz").read_text().startswith("P=(")
    automatic, = tmp_path.glob("elsewhere/igprof.*.gz")
    assert cumulative(tally, automatic, "MEM_LIVE", "dump_elsewhere") == [1000, 1]


def test_flag_file(tally, build, tmp_path):
    process = tally.start("compat", "igprof", "-mp", "-d", "-D", "flag", "-o", "dump",
                          build("igprof_modes.c"), "wait_for_input", stdin=subprocess.PIPE)
    process.stdout.readline()
    (tmp_path / "flag").touch()
    wait_until(lambda: not (tmp_path / "flag").exists(), "the flag to be taken")
    assert "dump" in process.stderr.readline()
    assert cumulative(tally, "dump", "MEM_LIVE", "wait_for_input") == [1000, 1]
    tally.finish(process)
    assert cumulative(tally, "dump", "MEM_LIVE", "wait_for_input") == [1500, 2]


@pytest.mark.parametrize("options, mention", [
    ("-pk", "-pk"), ("-eu", "untouched-bytes"), ("-fp:malloc:libc.so.6", "--callers"),
    ("-np", "-np"), ("-mo all", "all"), ("-o absent/dump", "absent/dump"), ("-x", "-x")])
def test_refusals_come_before_the_run(tally, tmp_path, options, mention):
    assert mention in tally.error("compat", "igprof", *options.split(), "touch", "ran", status=125)
    assert not list(tmp_path.iterdir())
