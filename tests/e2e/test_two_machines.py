"""A stored profile from AArch64, alone and beside one from x86-64.

It is of split.c, built with -O2 -g -mbranch-protection=standard, and its program is not here.
"""
import json
import shutil
import sqlite3

import pytest

from harness import MS, ROOT
from listings import annotated
from profile_file import CODE, FRAMES, FUNCTIONS, IMAGES, LOCATIONS, STACKS, Profile
from test_fleet_gaps import make_old_store
from viewing import ask, serve

pytest_plugins = ["stores"]

STORED = ROOT / "tests/data/version-1-aarch64.tally"
EM_X86_64 = 62


@pytest.fixture
def arm(tally):
    return shutil.copy(STORED, tally.profile)


def info(tally, *arguments):
    return json.loads(tally("info", "--format", "json", *arguments).stdout)


def mnemonics(listing):
    return [row["text"].split()[0] for row in listing["instructions"]]


@pytest.fixture
def x86(tally, arm):
    """The worst case: a program of the same path, with 50 ms at the other's hottest address."""
    image = next(row for row in info(tally)["images"] if row["name"] == "split")
    address = int(tally.json("--by", "address")["rows"][0]["name"].split("+")[1], 16)
    profile = Profile(program="split", machine="x86_64", frequency=999,
                      event="cpu-clock")
    image = profile.add(IMAGES, "split", image["path"], "", 0, 0, EM_X86_64)
    function = profile.add(FUNCTIONS, "spin", image, 0)
    profile.add(CODE, image, function, address, "\x50\x58")  # push %rax; pop %rax
    location = profile.add(LOCATIONS, image, address, profile.add(FRAMES, function, 0, 0, 0))
    profile.samples.append((0, profile.add(STACKS, 0, location), 1, 1, 0, 50 * MS, 50))
    return profile.write(tally.directory / "x86.tally")


def test_profiles_say_what_they_are_from(tally, arm):
    described = info(tally)
    assert [run["machine"] for run in described["runs"]] == ["aarch64"]
    assert {image["machine"] for image in described["images"]} == {"aarch64"}
    older = STORED.with_name("version-1-aliases.tally")
    assert info(tally, older)["runs"][0]["machine"] == "x86_64"
    (tally.directory / "folded").write_text("main;work 3\n")
    assert info(tally, "folded")["runs"][0]["machine"] == ""


def test_stored_code_is_disassembled(tally, arm):
    assert tally.folded().share("sixty", "spin") == pytest.approx(0.6, abs=0.03)
    listing = annotated(tally, "--asm", "-C", "100", "--function", "spin")["spin"]
    assert {"paciasp", "subs", "b.ne", "bl", "autiasp"} <= set(mnemonics(listing))
    assert sum(row["self"] for row in listing["instructions"]) == tally.rows()["spin"]["self"]
    spin = json.dumps(["spin", "split", tally.rows()["spin"]["file"]])
    assert "b.ne" in json.dumps(ask(serve(tally), "listings", function=spin, asm=1))


def test_stand_ins_read_it(tally, arm):
    assert "b.ne" in tally("compat", "opannotate", "--assembly", "-i", "spin",
                           f"--session-dir={arm}").stdout
    assert "spin" in tally("compat", "callgrind_annotate", "--auto=no", arm).stdout


def test_a_merge_keeps_addresses_and_images_apart(tally, arm, x86):
    tally("export", "--format", "tally", "-o", "both.tally", arm, x86)
    assert [run["machine"] for run in info(tally, "both.tally")["runs"]] == ["aarch64", "x86_64"]
    hottest = tally.json("--by", "address")["rows"][0]
    places = tally.rows("--by", "address", "both.tally")
    assert places[f"{hottest['name']} (aarch64)"]["self"] == hottest["self"]
    assert places[f"{hottest['name']} (x86_64)"]["self"] == 50 * MS
    assert tally.rows("--by", "image", "both.tally")["split (x86_64)"]["self"] == 50 * MS
    assert tally.selves("cpu", "both.tally")["spin"] == tally.selves("cpu")["spin"] + 50 * MS
    for command in (("annotate", "--asm", "--function", "spin", "both.tally"),
                    ("compat", "opannotate", "-a", "-i", "spin", "--session-dir=both.tally")):
        text = tally(*command).stdout
        assert "push   %rax" in text and "b.ne" in text


def test_exports_of_a_merge_keep_images_apart(tally, arm, x86):
    tally("export", "--format", "sqlite", "-o", "both.db", arm, x86)
    with sqlite3.connect(tally.directory / "both.db") as database:
        assert database.execute("select machine from images where name = 'split'").fetchall() == \
            [("aarch64",), ("x86_64",)]
    text = tally("export", "--format", "callgrind", arm, x86).stdout
    assert "/split (aarch64)\n" in text and "/split (x86_64)\n" in text


def test_a_diff_names_both(tally, arm, x86):
    diff = json.loads(tally("diff", "--format", "json", x86, arm).stdout)
    assert any("from x86_64 and the new one from aarch64" in text for text in diff["caveats"])
    assert "processor" not in tally("diff", arm, arm).stdout


def test_both_go_to_a_store_of_the_first_release(tally, arm, x86, cluster, database):
    url = make_old_store(cluster, database)
    tally("push", "--to", url, arm, x86)
    own = tally.json()["total"]
    assert tally.json(url)["total"] == 70 * MS + own + 50 * MS
    assert tally.json("--label", "arch=aarch64", url)["total"] == own
    assert tally.json("--label", "arch=x86_64", url)["total"] == 50 * MS
    assert info(tally, "--label", "arch=aarch64", url)["runs"][0]["machine"] == "aarch64"
    assert info(tally, url)["runs"][0]["machine"] == ""
