"""Node, Java and other compilers under each capture, and under tally heap."""
import collections
import re
import shutil
from pathlib import Path

import pytest

from attaching import attached, let_work, start
from harness import HEAP_FLAGS, PROGRAMS, needs_perf_events, run, wait_until

NODE_FLAGS = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
BYTES_BY_FUNCTION = {number: number * 1000 for number in range(1, 51)}

# The recent one lies in the checkout, which another user may be unable to enter.
each_node = pytest.mark.parametrize(
    "any_tally,node", [("tally", "node"), ("user_tally", "node"), ("tally", "node26")],
    indirect=["any_tally"])


@pytest.fixture(params=[pytest.param("auto", marks=needs_perf_events), "timer"])
def sampler(request):
    return ["record", "--capture", request.param]


@pytest.fixture(scope="module")
def scripts(public_directory):
    return Path(shutil.copytree(PROGRAMS, public_directory / "scripts", dirs_exist_ok=True,
                                ignore=lambda _, names: [n for n in names if n[-3:] != ".js"]))


@pytest.fixture
def classes(any_tally):
    run("javac", "-d", any_tally.directory, PROGRAMS / "Hot.java", PROGRAMS / "Unloading.java")
    return any_tally.directory


def map_of(pid):
    return Path(f"/tmp/perf-{int(pid)}.map")


def assert_no_litter(runner, pid):
    assert [path.name for path in runner.directory.iterdir()
            if path.suffix != ".class"] == ["profile.tally"]
    assert not map_of(pid).exists()


def bytes_by_number(runner, pattern, *below):
    """What was allocated under the functions that match, by the number in their names."""
    totals = collections.Counter()
    stacks = runner.folded("-m", "alloc-bytes")
    for stack, size in stacks.where(lambda stack: set(below) <= set(stack)).items():
        for match in filter(None, (re.fullmatch(pattern, frame) for frame in stack)):
            assert stack[0] != "[truncated]"
            totals[int(match[1])] += size
    return totals


@pytest.mark.parametrize("mode", ["map", "dump", "dump_at_exit"])
@pytest.mark.slow(unless="^map")
def test_the_timer_follows_code_that_moves_and_is_replaced(user_tally, build, mode):
    program = build("jit.c", "-w", "-DSTAGE=400")
    result = user_tally("record", "--capture", "timer", "--", program, mode)
    (user_tally.directory / result.stdout.strip()).unlink()
    stacks = user_tally.folded()
    for caller, name in ("runs_first", "first"), ("runs_moved", "first"), ("runs_second", "second"):
        assert stacks.through(caller).share(caller, name) > 0.85
    assert stacks.share("main") > 0.95


@pytest.mark.parametrize("mode", ["execute_only", "map_at_exit"])
def test_the_timer_names_code_that_it_cannot_read_or_name_at_first(user_tally, build, mode):
    program = build("jit.c", "-w", "-DSTAGE=400")
    Path(user_tally("record", "--capture", "timer", "--", program, mode).stdout.strip()).unlink()
    assert user_tally.folded().share("main", mode, "runs_first", "first") > 0.85


@pytest.mark.parametrize("mode", [
    "map", "memory_file", "dump", "new_mappings", "late_names", "forks", "threads"])
def test_each_allocation_has_the_name_of_its_moment(any_tally, build, mode):
    result = any_tally("heap", "--", build("jit_allocations.c", *HEAP_FLAGS), mode)
    map_of(result.stdout).unlink(missing_ok=True)
    assert bytes_by_number(any_tally, r"generated_(\d+)", "allocate") == BYTES_BY_FUNCTION


def test_attaching_reads_an_older_map(any_tally, build):
    process = start(any_tally, build("jit_allocations.c", *HEAP_FLAGS), "on_request")
    with attached(any_tally, process.pid):
        let_work(process)
    any_tally.finish(process)
    map_of(process.pid).unlink()
    assert bytes_by_number(any_tally, r"generated_(\d+)", "allocate") == BYTES_BY_FUNCTION


@pytest.mark.heavy
@each_node
def test_node(any_tally, sampler, node, scripts):
    result = any_tally(*sampler, "--", node, scripts / "hot.js")
    assert "--no-runtime-flags" in result.stderr and "no interpreted" not in result.stderr
    stacks = any_tally.folded().user().through("repeat")
    assert stacks.share("computes", "hot") + stacks.through("computes").share("hot") > 0.5
    assert stacks.through("compresses").through("deflate")
    assert stacks.truncated().total() < 0.05 * stacks.total()
    rows = any_tally.rows()
    assert [name for name in rows if re.fullmatch(r"(o?\W+)?hot", name)] == ["hot"]
    assert rows["hot"]["file"] == str(scripts / "hot.js")
    assert_no_litter(any_tally, result.stdout)


@pytest.mark.heavy
@each_node
@pytest.mark.parametrize("how", ["launched", "attached"])
def test_nodes_heap_while_functions_are_collected(any_tally, node, scripts, how):
    # Its cache would keep the functions, whose addresses are to be used again.
    command = ["--expose-gc", "--no-compilation-cache", scripts / "churn.js"]
    if how == "launched":
        assert_no_litter(any_tally, any_tally("heap", "--", node, *command).stdout)
    else:
        process = start(any_tally, node, *NODE_FLAGS, *command, "on_request")
        with attached(any_tally, process.pid):
            let_work(process)
        any_tally.finish(process)
        map_of(process.pid).unlink()
    found = bytes_by_number(any_tally, r"made_(\d+)", "churn",
                            "node::NodeArrayBufferAllocator::AllocateUninitialized(unsigned long)")
    assert found == {number: 10000 + number for number in range(300)}


def test_the_timer_attaches_to_node(any_tally, scripts):
    process = start(any_tally, "node", *NODE_FLAGS, "--expose-gc", scripts / "churn.js",
                    "on_request")
    recorder = any_tally.start("record", "--capture", "timer", "-p", process.pid)
    wait_until(any_tally.profile.exists, "tally to attach")
    let_work(process)
    any_tally.finish(process)
    any_tally.finish(recorder)
    map_of(process.pid).unlink()
    assert any_tally.folded().through("_start").through("churn")


@pytest.mark.parametrize("flags,environment", [
    (["--perf-basic-prof"], {}), ([], {"NODE_OPTIONS": "--perf-basic-prof"})])
def test_a_users_own_map_is_kept_and_has_interpreted_functions(tally, scripts, flags, environment):
    result = tally("record", "--", "node", *flags, scripts / "hot.js", env=environment)
    map_of(result.stdout).unlink()
    assert tally.folded().through("Module._compile").through("hot")


def test_a_scripts_arguments_are_not_nodes(tally, scripts):
    result = tally("record", "--", "node", scripts / "hot.js", "--prof", "--perf-basic-prof")
    assert "hot" in tally.rows()
    assert_no_litter(tally, result.stdout)


@pytest.mark.parametrize("node", ["node", "node26"])
def test_a_map_without_interpreted_functions_is_told_of(tally, node, scripts):
    result = tally("record", "--", "env", node, "--perf-basic-prof", scripts / "hot.js")
    map_of(result.stdout).unlink()
    assert "--interpreted-frames-native-stack" in result.stderr
    assert "no interpreted functions" in tally("report").stdout


@pytest.mark.parametrize("engine", ["record", "heap"])
def test_without_runtime_flags(tally, engine):
    result = tally(engine, "--no-runtime-flags", "node", "-p", "process.execArgv.length")
    assert result.stdout == "2\n" and "--perf-basic-prof" not in result.stderr


def test_a_map_that_no_sample_needs_is_removed(user_tally):
    result = user_tally("record", "--capture", "timer", "-F", "1", "node", "-p", "process.pid")
    assert_no_litter(user_tally, result.stdout)


def test_java(any_tally, sampler, classes):
    result = any_tally(*sampler, "--", "java", "-cp", classes, "Hot")
    stacks = any_tally.folded().user().through("JavaMain")
    assert stacks.share("Hot.main", "Hot.outer", "Hot.hot") > 0.5
    assert stacks.through("Hot.hot", "Hot.mix") and not stacks.truncated()
    assert_no_litter(any_tally, result.stdout)


def test_javas_heap_while_classes_are_unloaded(any_tally, classes):
    result = any_tally("heap", "--", "java", "-cp", classes, "Unloading")
    found = bytes_by_number(any_tally, r"Made(\d)\.allocate", "Unloading.main",
                            "Unsafe_AllocateMemory0")
    assert found == {number: 100000 * number for number in range(1, 10)}
    assert_no_litter(any_tally, result.stdout)


def test_the_agent_for_java_says_which_code_was_freed(tally, tmp_path):
    run("javac", "-d", tmp_path, PROGRAMS / "Unloading.java")
    agent = re.search(r"-agentpath:[^,]*", tally("record", "java", "-version").stderr)[0]
    printed = run("java", agent, "-Xcomp", "-XX:CompileCommand=quiet",
                  "-XX:CompileCommand=compileonly,Made*::*", "-cp", tmp_path, "Unloading")
    text = map_of(printed).read_text()
    map_of(printed).unlink()
    freed = set(re.findall("^(\\w+ \\w+) \037$", text, re.M))
    assert freed and freed <= set(re.findall("^(\\w+ \\w+) \037\\w+$", text, re.M))
