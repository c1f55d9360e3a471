"""CPU profiles of gperftools, which are named from the binaries that they map."""
import shutil
import struct

import pytest

from harness import run


@pytest.fixture
def gperftools(build, user_tally):
    folder = user_tally.directory

    def profile(*flags):
        program = shutil.copy(build("recursions.c", "-pthread", *flags), folder / "app")
        run(program, "27", env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE_FREQUENCY": "1000",
                                "CPUPROFILE": str(folder / "cpu.prof")})
        return folder / "cpu.prof"
    return profile


def count_samples(path):
    content, offset, total = path.read_bytes(), 40, 0
    while (record := struct.unpack_from("2Q", content, offset))[0]:
        total += record[0]
        offset += 16 + 8 * record[1]
    return total


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-Wl,--build-id=none"], ["-fuse-ld=lld"]],
                         ids=str)
def test_gperftools(user_tally, gperftools, flags):
    path = gperftools(*flags)
    assert user_tally("report", path).stderr == ""
    stacks = user_tally.folded("-m", "samples", path)
    assert stacks.total() == count_samples(path) > 0
    assert user_tally.json(path)["total"] == stacks.total() * 1_000_000
    assert stacks.through("fibonacci", "leaf") and not stacks.through("leaf", "leaf")
    assert not stacks.through("leaf").truncated()
    assert any("recursions.c:" in name for name in user_tally.rows("--by", "line", path))


def test_gperftools_without_its_binary(tally, gperftools, build):
    path = gperftools()
    shutil.copy(build("recursions.c", "-pthread", "-O0", "-fstack-protector-all"),
                path.parent / "app")
    assert "app is not the file that was profiled" in tally("report", path).stderr
    assert "leaf" not in tally.rows(path)
    (path.parent / "app").unlink()
    assert "app is missing" in tally("report", path).stderr
    assert tally.json("-m", "samples", path)["total"] == count_samples(path)


@pytest.mark.parametrize("word", "IQ")
def test_gperftools_by_hand(tally, word):
    words = [0, 3, 0, 10_000, 0, 5, 3, 0x1010, 0x1010, 0x1021, 2, 1, 0x9000, 0, 1, 0]
    content = struct.pack(f"{len(words)}{word}", *words)
    path = tally.directory / "cpu.prof"
    path.write_bytes(content + b"build=/no/app\n1000-2000 r-xp 00003000 08:01 7   $build\n")
    assert tally.folded(path) == {("[truncated]", "app+0x3020", "app+0x3010"): 50_000_000,
                                  ("[truncated]", "[unknown]+0x9000"): 20_000_000}
    path.write_bytes(content[:-4 * struct.calcsize(word)])
    assert "cut short" in tally("report", path).stderr
    assert tally.json("-m", "samples", path)["total"] == 5
