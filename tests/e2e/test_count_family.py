"""tally count counts each thread, process and library once, and keeps counts after a crash."""
import signal

import pytest


def test_threads_are_counted_apart(tally, count):
    assert count("count_family.c", "threads")["work"]["calls"] == 2
    for thread, cost in ("small", 2_000_002), ("large", 4_000_002):
        assert tally.selves("Ir", "--thread", thread)["burn_child"] == cost


@pytest.mark.parametrize("options", [("--no-stacks",), ()], ids=str)
@pytest.mark.parametrize("mode", ["forks", "vforks", "forks_and_execs", "vforks_and_execs",
                                  "spawns"])
def test_children_are_counted_once(tally, count, mode, options):
    rows = count("count_family.c", mode, options=options)
    expected = {"burn_before": 2002, "burn_child": 4002, "burn_after": 6002}
    if not mode.endswith("forks"):
        expected["burn_new_program"] = 8002
    assert {name: (row["self"], row["calls"]) for name, row in rows.items() if "burn" in name} == {
        name: (cost, 1) for name, cost in expected.items()}
    assert rows[mode]["calls"] == 1
    assert rows["main"]["total"] > rows[mode]["total"] > 2002 + 4002 + 6002
    assert tally.folded().through("main", mode, "burn_child").total() == 4002
    assert len({row["pid"] for row in tally.json("--by", "process")["rows"]}) == 2


def test_another_library_at_the_same_address(tally, build):
    plugins = {name: str(build("count_family.c", "-shared", f"-DPLUGIN={name}", name=f"{name}.so"))
               for name in ("one", "two")}
    result = tally("count", "--", build("count_family.c"), "plugins", env=plugins)
    assert len(set(result.stdout.split())) == 1
    rows = tally.rows()
    assert [(rows[name]["image"], rows[name]["self"], rows[name]["calls"]) for name in plugins] == [
        ("one.so", 3 * 2002, 3), ("two.so", 3 * 4002, 3)]


@pytest.mark.parametrize("mode, number", [("crashes", signal.SIGSEGV),
                                          ("is_killed", signal.SIGKILL)])
def test_counts_outlive_the_program(count, mode, number):
    rows = count("count_family.c", mode, status=128 + number)
    assert rows["burn_before"]["self"] == 2002
    assert rows["main"]["total"] > rows[mode]["total"] > 2002
