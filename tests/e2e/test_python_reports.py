"""What reads a profile, on Python's frames: real recordings, and profiles with stated stacks."""
import json
import os
import re
import shutil

import pytest

from harness import MS, PROGRAMS, Tally, needs_perf_events, needs_root, wait_until
from profile_file import Profile
from readers import sql
from stand_ins import Pyroscope
from test_top import top  # noqa: F401
from viewing import ask, serve

pytest_plugins = ["stores"]

PYTHON = "/usr/bin/python3"
SHOP = PROGRAMS / "shop.py"
EVALUATOR = "_PyEval_EvalFrameDefault"
START = "python3!_start;libc.so.6!__libc_start_main;python3!Py_BytesMain"
MODULE = f"{START};python3!{EVALUATOR};[python]!<module>@app.py:9"
WORK = f"{MODULE};[python]!work@app.py:3"
FOLDED = {("<module>", "work"): 50 * MS, ("<module>", "work", "deflate"): 30 * MS,
          ("[interpreter]",): 15 * MS, ("[interpreter]", "free"): 5 * MS}


def line_of(text):
    return next(number for number, line in enumerate(SHOP.read_text().splitlines(), 1)
                if text in line)


def stated(**options):
    return (Profile(program="python3", build_ids={"python3": "ab"}, **options)
            .spin(WORK, 10).spin(f"{WORK};python3!PyNumber_Add", 40)
            .spin(f"{WORK};python3!zlib_compress;libz.so.1!deflate", 30)
            .spin(f"{START};python3!Py_Initialize", 10).spin(f"{START};python3!Py_Finalize", 5)
            .spin(f"{START};python3!Py_Finalize;libc.so.6!free", 5).interpreter("python3"))


@pytest.fixture
def app(tally):
    """The runner, with the stated profile as its default."""
    stated().write(tally.profile)
    return tally


@pytest.fixture(scope="module")
def recordings(build_directory, tmp_path_factory):
    runner = Tally(build_directory / "tally", tmp_path_factory.mktemp("shop"))
    shutil.copy(SHOP, runner.directory)
    runner("record", "--", PYTHON, SHOP.name, "0.25")
    runner("heap", "-o", "heap.tally", "--", PYTHON, SHOP.name, "0")
    yield runner.directory
    runner.close()


@pytest.fixture
def shop(build_directory, recordings):
    """A runner in the folder of the real recordings, which it must not change."""
    runner = Tally(build_directory / "tally", recordings)
    yield runner
    runner.close()


def test_the_interpreters_start_and_end_are_one_frame(app):
    assert app.folded() == FOLDED
    assert app.folded("--native").through("Py_BytesMain", "Py_Finalize").total() == 10 * MS


def test_an_interpreter_whose_scripts_were_not_read_stays(tally):
    unread = "python3.8!_start;python3.8!evaluate"
    stated().spin(unread, 7).interpreter("python3.8").write(tally.profile)
    assert tally.folded() == FOLDED | {("_start", "evaluate"): 7 * MS}


def test_an_embedding_program_keeps_its_frames(tally):
    host = "_start;libc.so.6!__libc_start_main;main"
    (Profile().spin(f"{host};draw", 1).spin(f"{host};libpython!Py_Initialize;libpython!setup", 2)
     .spin(f"{host};libpython!run;[python]!plugin@p.py:1;libpython!call;api;libpython!box", 3)
     .interpreter("libpython").write(tally.profile))
    assert {stack[2:]: value for stack, value in tally.folded().items()} == {
        ("main", "draw"): MS, ("main", "[interpreter]"): 2 * MS, ("main", "plugin", "api"): 3 * MS}


def test_cut_stacks_stay_cut(tally):
    (stated().spin(f"python3!{EVALUATOR};[python]!work@app.py:3", 20, cut=12)
     .spin("python3!collect", 5, cut=2).write(tally.profile))
    assert tally.folded().truncated() == {("[truncated]", "work"): 20 * MS,
                                          ("[truncated]", "[interpreter]"): 5 * MS}
    for options in (), ("--native",):
        assert "20.0% of stacks truncated" in tally("report", *options).stdout


def test_only_code_outside_python_draws_advice_on_lines(app):
    assert "-g" not in app("report", "--by", "line").stdout.replace("--go", "")
    stated().spin("other!_start;other!main", 100).write(app.profile)
    assert "50.0% of the cost is in code without source" in app("report", "--by", "file").stdout


@pytest.mark.parametrize("words", ["--focus PyNumber", "--exclude PyNumber", "--image python3"])
def test_a_filter_on_folded_frames_points_to_native(app, words):
    assert "add --native" in app("report", *words.split()).stderr
    assert not app("report", "--native", *words.split()).stderr


def test_filters_see_the_folded_stacks(app):
    assert app.folded("--image", "[python]").total() == 65 * MS
    assert app.folded("--focus", "^work$").total() == 80 * MS
    assert not app("report", "--focus", "work|PyNumber", "--image", "*").stderr
    assert "--native" in app.error("report", "--callers", "PyNumber_Add")


def test_names_in_brackets_are_not_read_as_expressions(tally):
    (stated().spin(f"{WORK};[python]![GIL];libc.so.6!futex", 7)
     .spin(f"{MODULE};[python]!Loader.load@app.py:5", 1).write(tally.profile))
    assert tally.folded("--focus", "[GIL]") == {("<module>", "work", "[GIL]"): 7 * MS}
    assert tally.folded("--exclude", "[interpreter]").total() == 88 * MS


def test_own_format_keeps_both_views_through_merging(app):
    stated(run_id="other").write(app.directory / "other.tally")
    app("export", "--format", "tally", "-o", "both.tally", app.profile, "other.tally")
    assert app.folded("both.tally") == {stack: 2 * value for stack, value in FOLDED.items()}
    assert app.folded("--native", "both.tally").through("PyNumber_Add").total() == 80 * MS
    app("export", "--format", "tally", "-o", "part.tally", "--image", "[python]")
    assert app.folded("part.tally") == app.folded("--image", "[python]")


def test_an_edited_script_is_not_taken_for_a_slower_machine(tally):
    for name, scale in ("old", 100), ("new", 130):
        (Profile(program="python3", build_ids={"python3": "ab"}, run_id=name)
         .spin(WORK, 100 * scale).interpreter("python3").write(tally.directory / name))
    result = tally("diff", "--fail-over", "5%", "old", "new", status=1)
    assert re.search(r"\+3\.00 s .* work +\[python\]", result.stdout)


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_diff_tells_modules_apart_across_checkouts(tally, format):
    for name, cost in ("old", 1000), ("new", 3000):
        (Profile(run_id=name).spin(f"[python]!<module>@/{name}/app.py:1", 1000)
         .spin(f"[python]!<module>@/{name}/tables.py:1", cost).write(tally.directory / name))
    [row] = [line for line in tally("diff", "--format", format, "old", "new").stdout.splitlines()
             if "<module>" in line]
    assert "<module> [tables.py]" in row and "+2.00 s" in row


def test_a_store_gets_folded_stacks(tally, recordings):
    with Pyroscope() as server:
        tally("push", "--to", server.url, recordings / "profile.tally")
        assert server.stacks().through("<module>", "price")
        assert EVALUATOR not in server.stacks().names()
    assert "cannot use --native with a store" in tally.error(
        "report", "--native", f"clickhouse+http://{server.host}")


def test_clickhouse_gives_back_the_folded_stacks(shop, url):
    shop("push", "--to", url, "--create-tables", "profile.tally")
    assert shop.folded(url) == shop.folded()
    assert "number * number" in shop("annotate", "--function", "price", url).stdout


def test_report_by_line(shop):
    report = shop("report", "--by", "line").stdout
    assert re.search(rf"shop\.py:{line_of('the hot loop') + 1} +price", report)
    assert "debug information" not in report
    assert not [name for name in shop.selves("cpu", "--all") if name.startswith("python3")]
    assert EVALUATOR in shop.rows("--native", "--all")


def test_annotate_shows_a_function_and_no_more(shop):
    listing = shop("annotate", "--function", "price").stdout
    assert "def price(" in listing and re.search(r"% +\d+ +number \* number", listing)
    assert "def pack" not in listing and "import" not in listing and "--asm" not in listing
    assert re.search(r"→ price\n", shop("annotate", "--function", "<module>").stdout)
    library = shop("annotate", "--image", "libz*").stdout
    assert "the Python lines that call it" in library and "with -g" not in library


def test_assembly_of_a_python_function_is_its_lines(shop):
    listing = shop("annotate", "--asm", "--function", "price").stdout
    assert "No assembly: it is Python code" in listing
    assert "for number in" in listing and "number * number" in listing


def test_annotate_finds_or_explains_each_kind_of_file(tally):
    profile = Profile()
    for place in "<string>:1", "<frozen importlib.util>:1", "jobs/near.py:1":
        profile.spin(f"[python]!run@{place}", 10)
    profile.write(tally.profile)
    for path in "jobs/near.py", "standard/importlib/util.py":
        (tally.directory / path).parent.mkdir(parents=True)
        (tally.directory / path).write_text(f"text of {path}\n")
    listing = tally("annotate").stdout
    assert "text of jobs/near.py" in listing and "<string> came from no file" in listing
    assert "importlib/util.py is built into Python" in listing
    assert "text of standard/" in tally("annotate", "--source-dir", "standard").stdout


def test_annotate_warns_of_a_script_that_was_edited(tally, recordings):
    edited = shutil.copy(SHOP, tally.directory)
    os.utime(edited, (1 << 32, 1 << 32))
    result = tally("annotate", "--function", "price", "--source-dir", ".",
                   recordings / "profile.tally")
    assert "shop.py is newer than the profile" in result.stderr


def test_heap_summary_leads_with_the_users_line(shop):
    peak = shop("report", "heap.tally").stdout.partition("  Peak ")[2].splitlines()[1]
    assert re.search(rf"%  stock shop\.py:{line_of('the peak')} ← <module> .*\(via loads\)", peak)


@pytest.mark.parametrize("format", ["pprof", "callgrind"])
def test_exports_with_lines_come_back(shop, tmp_path, format):
    def lines(*file):
        return {name: cost for name, cost in shop.selves("cpu", "--all", "--by", "line", *file)
                .items() if "shop.py" in name}

    shop("export", "--format", format, "-o", tmp_path / "out")
    assert lines(tmp_path / "out") == lines() != {}
    assert "it is Python code" in shop("annotate", "--asm", "--function", "price",
                                       tmp_path / "out").stdout


@pytest.mark.parametrize("format", ["folded", "speedscope", "firefox", "svg", "igprof"])
def test_other_exports_are_folded_unless_native(shop, format):
    folded = shop("export", "--format", format).stdout
    native = shop("export", "--format", format, "--native").stdout
    assert "price" in folded and EVALUATOR not in folded
    assert "price" in native and EVALUATOR in native


def test_database_has_pythons_functions(shop, tmp_path):
    shop("export", "--format", "sqlite", "-o", tmp_path / "out")
    rows = sql(tmp_path / "out", "select kind, line from functions join images "
                                 "on images.id = image where functions.name = 'price'")
    assert rows == [("script", line_of("def price"))]


def test_viewer_shows_source_and_takes_native(shop):
    url = serve(shop)
    assert "number * number" in json.dumps(ask(url, "listings", function="price"))
    assert EVALUATOR not in json.dumps(ask(url, "listings"))
    assert ask(serve(shop, "--native"), "listings", function=EVALUATOR)["listings"]


def test_viewer_finds_one_module_among_many(tally, page):
    profile = Profile().spin("[python]!<module>@app.py:1;[python]!main@app.py:5", 1)
    for number in range(300):
        profile.spin(f"[python]!<module>@module{number}.py:1", 10)
    profile.write(tally.profile)
    (tally.directory / "app.py").write_text("start_the_shop()\n")
    page.open(serve(tally), view="source", fn="<module>", image="[python]", file="app.py")
    page.wait_for_text(".listing.source", "start_the_shop()")


@pytest.mark.parametrize("words", [["igprof-analyse", "profile.tally"], ["opreport", "-l"],
                                   ["callgrind_annotate", "profile.tally"]], ids=lambda w: w[0])
def test_stand_ins_fold(tally, words):
    session = tally.directory / "oprofile_data" / "samples" / "current"
    session.mkdir(parents=True)
    for folder in tally.directory, session:
        stated(event="cpu-clock", frequency=1000).write(folder / "profile.tally")
    report = tally("compat", *words).stdout
    assert "work" in report and "PyNumber_Add" not in report


@needs_perf_events
@pytest.mark.parametrize("options, shown", [([], "<module>"), (["--native"], EVALUATOR)])
def test_top(tally, top, options, shown):  # noqa: F811
    script = tally.spawn(PYTHON, SHOP, "60")
    view = top(tally, "-p", script.pid, *options)
    view.press("t")
    view.expect(r"price +\[python\]")
    view.expect(shown)
    if not options:
        # The second view has stacks that were folded for the first.
        first = view.text()
        wait_until(lambda: view.text() != first, "another view")
        assert EVALUATOR not in view.text()


@needs_root
def test_each_file_of_a_daemon_can_be_folded(tally, cgroup):
    def finished_files():
        return sorted((tally.directory / "data").glob("*.tally"))[:-1]

    tally.spawn(*cgroup.enter, PYTHON, SHOP, "60")
    tally.start("daemon", "data", "-F", "999", "--rotate", "1s", "--cgroup", cgroup.path)
    wait_until(lambda: sum("price" in tally.folded(file).names() for file in finished_files()) > 1,
               "two files with samples")
    assert EVALUATOR in tally.folded("--native", "data").names()
    for source in *finished_files(), "data":
        assert EVALUATOR not in tally.folded(source).names()
