"""Random instruction sequences compute the same translated as natively."""
import os

import pytest

import random_code
from harness import run

# Name more to search further.
SEEDS = os.environ.get("TALLY_SEEDS", "1 2").split()
ROUTINES = 120


@pytest.fixture(scope="module", params=SEEDS)
def assembly(request, tmp_path_factory):
    source = tmp_path_factory.mktemp("sequences") / "sequences.s"
    source.write_text(random_code.write(int(request.param), ROUTINES))
    run("gcc", "-c", source, "-o", source.with_suffix(".o"))
    return source.with_suffix(".o")


@pytest.mark.parametrize("linking, arguments", [
    ("-pie", "image"), ("-no-pie", "image"), ("-pie", "near"), ("-pie", "low"), ("-pie", "far"),
    ("-pie", "far-writable"), ("-pie", "image signals"), ("-pie", "far-writable signals")])
def test_registers_flags_and_memory(tally, build, assembly, linking, arguments, translation):
    program = build("count_sequences.c", assembly, linking)
    native = run(program, "image").splitlines()
    assert len(set(native)) == ROUTINES
    counted = tally("count", *translation, "--", program, *arguments.split())
    assert counted.stdout.splitlines() == native
