"""What must not grow with the size of a program. `make bench ARGS=scale` goes much further."""
from harness import MIB, PROGRAMS, run


def peak_memory(tally, *arguments):
    """A direct child would start from the peak of this process."""
    return int(tally(*arguments, under=["time", "--format=%M"]).stderr.split()[-1]) * 1024


def test_lines_of_many_large_units(tally, tmp_path):
    for version in 4, 5:
        run("gcc", "-c", f"-gdwarf-{version}", f"-DLINE={version}00", "-fno-builtin",
            PROGRAMS / "many_lines.c", "-o", tmp_path / f"{version}.o")
    run("gcc", *["4.o", "5.o", "5.o"] * 5, "-o", "large", cwd=tmp_path)
    # All 4.5 million rows would take 180 MB in libdw.
    assert peak_memory(tally, "heap", "--", tmp_path / "large") < 150 * MIB
    rows = tally.json("--by", "line", "-m", "alloc-count", "--image", "large")["rows"]
    assert {row["name"].rpartition("/")[2]: row["self"] for row in rows if row["self"]} == {
        "many_lines.c:402": 5, "many_lines.c:502": 10}


def test_calls_of_processes_that_end_between_flushes(any_tally, build):
    """The recorder forgets the arcs that it has written, and must lose none by that."""
    program = build("named.c")
    any_tally("count", "--", "sh", "-c", f"for _ in 1 2 3 4 5; do {program} 200; done")
    rows = any_tally.rows("--process", "named")
    assert rows["main"]["calls"] == rows["work"]["calls"] == 5
    assert rows["main"]["total"] >= rows["work"]["total"] > 0
