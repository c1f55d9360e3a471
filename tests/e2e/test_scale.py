"""What must not grow with the size of a program. `make bench ARGS=scale` goes much further."""
import os

from harness import MIB, PROGRAMS, run


def test_lines_of_many_large_units(tally, tmp_path):
    for version in 4, 5:
        run("gcc", "-c", f"-gdwarf-{version}", f"-DLINE={version}00", "-fno-builtin",
            PROGRAMS / "many_lines.c", "-o", tmp_path / f"{version}.o")
    run("gcc", *["4.o", "5.o", "5.o"] * 5, "-o", "large", cwd=tmp_path)
    recorder = tally.start("heap", "--", tmp_path / "large")
    _, recorder.returncode, usage = os.wait4(recorder.pid, 0)
    assert recorder.returncode == 0
    rows = tally.json("--by", "line", "-m", "alloc-count", "--image", "large")["rows"]
    assert {row["name"].rpartition("/")[2]: row["self"] for row in rows if row["self"]} == {
        "many_lines.c:402": 5, "many_lines.c:502": 10}
    # All 4.5 million rows would take 180 MB in libdw.
    assert usage.ru_maxrss * 1024 < 150 * MIB
