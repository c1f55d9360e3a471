"""tally annotate on source: costs with known answers, selection, and unfriendly files."""
import os
import re

import pytest

from harness import PROGRAMS, run
from listings import annotated, line_costs, line_of, titles
from profile_file import EXACT, HEAP, Profile


@pytest.fixture
def source(tally):
    """a.c, 100 lines long and older than any profile."""
    path = tally.directory / "a.c"
    path.write_text("".join(f"text of {number};\n" for number in range(1, 101)))
    os.utime(path, (1, 1))
    return path


@pytest.fixture
def known(tally, source):
    profile = Profile(EXACT)
    profile.sample("main@a.c:90", 50)
    profile.sample("main@a.c:91;work@a.c:10", 600)
    profile.sample("main@a.c:91;work@a.c:30", 1)
    profile.sample("main@a.c:91;work@a.c:50;work@a.c:50;work@a.c:10", 200)
    profile.sample("main@a.c:92;libz!pack@z/b.c:7", 145)
    profile.sample("main@a.c:92;libz!tiny@z/b.c:20", 4)
    profile.write(tally.profile)


def callgrind_file(tally, *lines):
    path = tally.directory / "made.cg"
    path.write_bytes(os.fsencode("\n".join(["events: Ir", *map(str, lines), ""])))
    return path


def costs_in(tally, *paths):
    return callgrind_file(tally, *(f"fl={path}\nfn=f{index}\n1 10"
                                   for index, path in enumerate(paths)))


def test_lines_have_self_and_total_with_recursion_counted_once(tally, known):
    listings = annotated(tally)
    assert list(listings) == ["work", "pack", "main", "tiny"]
    assert line_costs(listings["work"]) == {10: (800, 800), 30: (1, 1), 50: (0, 200)}
    assert line_costs(listings["main"]) == {90: (50, 50), 91: (0, 801), 92: (0, 149)}
    assert listings["main"]["lines"][2]["callees"] == [{"name": "pack", "total": 145},
                                                       {"name": "tiny", "total": 4}]


def test_text_has_shares_in_the_margin_and_folds_cold_lines(tally, known):
    text = tally("annotate", "--function", "work", "-C", "1").stdout
    assert text.split("\n\n")[1].splitlines() == [
        "work · app · self 801 (80.1%) · total 801 (80.1%)",
        f"    self   total  line  {tally.directory}/a.c",
        "                     9  text of 9;",
        "   80.0%   80.0%    10  text of 10;",
        "                    11  text of 11;",
        "    0.1%             ⋮  37 lines",
        "                    49  text of 49;",
        "           20.0%    50  text of 50;",
        "           20.0%          → work",
        "                    51  text of 51;"]
    unfolded = tally("annotate", "--function", "work", "--no-fold", "--values").stdout
    assert "⋮" not in unfolded and re.search(r" 1 +1 +30  text of 30;", unfolded)


@pytest.mark.parametrize("arguments, expected", [
    ([], ["work", "main", "pack"]),  # The source of pack is missing.
    (["--all"], ["work", "pack", "main", "tiny"]),
    (["-n", "1"], ["work"]),
    (["--sort", "total", "-n", "2"], ["main", "work"]),
    (["--min-share", "14.5%"], ["work", "pack"]),
    (["--cumulative", "90"], ["work", "pack"]),
    (["--function", "tiny", "--function", "main"], ["main", "tiny"]),
    (["--file", "b.c"], ["pack", "tiny"]),
    (["--file", "./z/*.c", "--function", "pack"], ["pack"]),
    (["--image", "libz"], ["pack", "tiny"]),
    (["--by", "file"], ["a.c", "z/b.c"]),
])
def test_selection(tally, known, arguments, expected):
    assert titles(tally("annotate", *arguments).stdout) == expected


@pytest.mark.parametrize("arguments, words", [
    (["--function", "wrok"], "did you mean work"),
    (["--file", "c.c"], "no source file named c.c"),
    (["--source-dir", "nowhere"], "no such directory"),
    (["--path-map", "/build"], "OLD=NEW"),
    (["--syntax", "gas"], "att, intel"),
    (["--context", "-1"], "--context"),
    (["--asm", "--output-dir", "out"], "--output-dir"),
])
def test_bad_options_name_the_cause(tally, known, arguments, words):
    assert words in tally.error("annotate", *arguments)


def test_heap_metrics_follow_their_rules(tally, source):
    profile = Profile(HEAP)
    profile.sample("main@a.c:5;make@a.c:20", 100, 100, 100, 100, time=1)
    profile.sample("main@a.c:5;make@a.c:20", 300, 300, 0, 300, time=2)
    profile.sample("main@a.c:6;make@a.c:21", 50, 50, 50, 50, time=3)
    profile.sample("main@a.c:5;make@a.c:20", 0, -400, 0, 0, time=2_000_000)
    profile.write(tally.profile)
    assert line_costs(annotated(tally)["main"]) == {5: (0, 400), 6: (0, 50)}
    assert line_costs(annotated(tally, "-m", "live-bytes")["make"]) == {21: (50, 50)}
    assert line_costs(annotated(tally, "-m", "largest")["make"]) == {20: (300, 300), 21: (50, 50)}
    assert "%" not in tally("annotate", "-m", "largest").stdout
    assert "-400 B" in tally("annotate", "-m", "live-bytes", "--since", "1s").stdout


def test_totals_from_arcs_mark_recursion_as_a_bound(tally, source):
    path = callgrind_file(
        tally, "fl=a.c", "fn=main", "1 10", "cfn=f", "calls=2 20", "2 90",
        "fn=f", "20 60", "cfn=f", "calls=9 20", "21 200", "cfn=g", "calls=3 40", "22 30",
        "fn=g", "40 30")
    listings = annotated(tally, path)
    assert line_costs(listings["main"]) == {1: (10, 10), 2: (0, 90)}
    assert line_costs(listings["f"]) == {20: (60, 60), 21: (0, 90), 22: (0, 30)}
    assert [line.get("upper_bound") for line in listings["f"]["lines"]] == [None, True, None]
    text = tally("annotate", path).stdout
    assert "≤90.0%" in text and "→ g (3 calls)" in text
    assert annotated(tally, path, "--focus", "g")["g"]["lines"][0]["total"] is None
    assert "--dump-instr=yes" in tally("annotate", "--asm", path).stdout


def test_real_callgrind_file_agrees_with_callgrind_annotate(tally, build):
    program = build("lines.c", "-gdwarf-4")
    run("valgrind", "--tool=callgrind", "--callgrind-out-file=lines.cg", program, "50",
        cwd=tally.directory)
    theirs = run("callgrind_annotate", "--threshold=100", "--show-percs=no", "lines.cg",
                 cwd=tally.directory)
    listing = next(row for name, row in annotated(tally, "lines.cg", "--by", "file").items()
                   if name.endswith("/lines.c"))
    lines = {line["line"]: line for line in listing["lines"]}
    for words in "inlined", "leaf loop", "inner body", "direct call", "case":
        count = re.search(rf"^ *([\d,]+) .*/\* {words} \*/", theirs, re.MULTILINE)[1]
        assert lines[line_of(words)]["self"] == int(count.replace(",", ""))
    cost = re.search(r"^ *([\d,]+) +=> \S*:nested \(1x\)", theirs, re.MULTILINE)[1]
    assert {"name": "nested", "total": int(cost.replace(",", "")), "calls": 1} \
        in lines[line_of("main call")]["callees"]


def test_recording_agrees_with_the_report(tally, build, recorder):
    tally(*recorder, "--", build("lines.c"), "60000")
    listings = annotated(tally, "--source-dir", PROGRAMS)
    for name, row in tally.rows().items():
        if name in ("main", "nested", "mix", "leaf"):
            assert (listings[name]["self"], listings[name]["total"]) == (row["self"], row["total"])
            assert sum(line["self"] for line in listings[name]["lines"]) == row["self"]
    by_line = {row.get("line"): row for row in tally.json("--by", "line")["rows"]
               if row.get("file", "").endswith("/lines.c")}
    for line in listings["nested"]["lines"]:
        row = by_line[line["line"]]
        assert (line["self"], line["total"]) == (row["self"], row["total"])
    body = next(line for line in listings["nested"]["lines"] if "inner body" in line["text"])
    assert {"name": "mix", "total": listings["mix"]["total"], "inlined": True} in body["callees"]


def test_only_the_current_and_the_named_folders_are_shown(tally):
    work = tally.directory / "work"
    for folder in "work", "work-too", "named":
        (tally.directory / folder).mkdir()
        (tally.directory / folder / "a.c").write_text(f"text of {folder};")
    (work / "link.c").symlink_to("../work-too/a.c")
    (work / "door").symlink_to("../work-too")
    path = costs_in(tally, "a.c", tally.directory / "named/a.c", tally.directory / "work-too/a.c",
                    "../work-too/a.c", "link.c", "door/a.c", "/built/../work-too/a.c")

    def shown(*options):
        text = tally("annotate", path, *options, cwd=work).stdout
        assert "outside the current folder" in text
        return set(re.findall(r"text of ([\w-]+);", text))
    assert shown() == {"work"}
    assert shown("--path-map", "/built=../named") == {"work", "named"}
    assert shown("--source-dir", "../named") == {"named"}
    assert "text of work-too" not in tally("annotate", path, "--format", "json", cwd=work).stdout
    tally("annotate", path, "--output-dir", "out", cwd=work)
    assert len(list((work / "out").rglob("*.annotated"))) == 1


def test_missing_source_says_where_it_looked(tally):
    (tally.directory / "here").mkdir()
    text = tally("annotate", costs_in(tally, "/build/src/gone.c"), "--source-dir", "here",
                 "--path-map", "/build=/mapped").stdout
    assert "/mapped/src/gone.c, here/build/src/gone.c, here/gone.c, /build/src/gone.c." in text
    assert re.search(r"100.0% +100.0% +1\n", text)


@pytest.mark.parametrize("recorded, option, found", [
    ("/build/src/x.c", "--source-dir=tree", "tree/src/x.c"),
    ("/build/other/x.c", "--source-dir=tree", "tree/x.c"),
    ("./src/x.c", "--source-dir=tree", "tree/src/x.c"),
    ("/build/x.c", "--path-map=/build/=tree/src", "tree/src/x.c"),
    ("/builder/x.c", "--path-map=/build=tree", None),
    ("./src/x.c", "--path-map=.=tree", "tree/src/x.c"),
    ("./lib/x.c", "--path-map=./lib=tree", "tree/x.c"),
])
def test_finding_moved_source(tally, recorded, option, found):
    (tally.directory / "tree/src").mkdir(parents=True)
    for path in "tree/x.c", "tree/src/x.c":
        (tally.directory / path).write_text(path)
    listing = annotated(tally, costs_in(tally, recorded), option)["f0"]
    assert listing["lines"][0].get("text") == found


def test_warns_of_source_that_is_newer_than_the_binary(tally, build, recorder):
    source = tally.directory / "copy.c"
    source.write_text('#include "spin.h"\nint main(void)\n{\n\tspin(30);\n}\n')
    tally(*recorder, "--", build(source))
    assert tally("annotate", "--function", "main").stderr == ""
    source.write_text("\n" + source.read_text())
    for view in [], ["--asm"]:
        warnings = tally("annotate", "--function", "main", *view).stderr.splitlines()
        assert len(warnings) == 1 and "copy.c is newer than the copy that was" in warnings[0]


def test_warns_of_source_that_is_too_short(tally, source):
    result = tally("annotate", callgrind_file(tally, "fl=a.c", "fn=f", "7 1", "2000000000 1"))
    assert "has no line 2000000000" in result.stderr and len(result.stdout.splitlines()) < 20


def test_odd_bytes_in_source_show_safely(tally):
    (tally.directory / "odd.c").write_bytes(
        b"\xef\xbb\xbffirst\r\n\ta\t\xe4\xb8\xad\tb\r\n\x1b[2J\x00\x07\xc2\x9b.\r"
        b"caf\xe9 \xe2\x80\xae.\n" + "é".encode() * 5000 + b"\nlast")
    path = callgrind_file(tally, "fl=odd.c", "fn=f\x1b[1m", *(f"{line} 1" for line in range(1, 7)))
    assert [line["text"] for line in annotated(tally, path)["f\x1b[1m"]["lines"]] == [
        "first", "        a       中      b", r"\x1b[2J\x00\x07\xc2\x9b.",
        r"caf\xe9 \xe2\x80\xae.", "é" * 1000 + "…", "last"]
    assert all(line.isprintable() for line in
               tally("annotate", path, text=False).stdout.decode().split("\n"))


def test_paths_that_are_no_source_files(tally):
    os.mkfifo(tally.directory / "fifo.c")
    (tally.directory / "loop.c").symlink_to("loop.c")
    with open(tally.directory / "huge.c", "w") as huge:
        huge.truncate(65 << 20)
    reasons = {"fifo.c": "not a regular file", "/dev/zero": "not a regular file",
               "..": "not a regular file", "huge.c": "limit of 64 MiB", "loop.c": "symbolic links",
               "x/" * 3000: "too long"}
    listings = annotated(tally, costs_in(tally, *reasons))
    for index, reason in enumerate(reasons.values()):
        assert reason in listings[f"f{index}"]["notes"][0]


def test_unreadable_source_for_an_ordinary_user(user_tally):
    (user_tally.directory / "secret.c").touch(mode=0)
    assert "Permission denied" in user_tally("annotate", costs_in(user_tally, "secret.c")).stdout


def test_output_directory_has_whole_files(tally, known):
    text = tally("annotate", "--output-dir", "new/out").stdout
    assert "85.1%  new/out/a.c.annotated" in text and "z/b.c" in text
    copy = (tally.directory / "new/out/a.c.annotated").read_text()
    assert re.findall(r"text of (\d+);", copy) == [str(number) for number in range(1, 101)]
    assert re.search(r"80.0% +80.0% +10  text of 10;", copy)


def test_output_stays_inside_its_directory(tally):
    work = tally.directory / "deep/work"
    (work / "out").mkdir(parents=True)
    for name in "up.c", "deep/work/up.c", "deep/work/linked.c", "deep/work/hard.c", "precious":
        (tally.directory / name).write_text(name)
    (work / "out/linked.c.annotated").symlink_to(tally.directory / "precious")
    os.link(tally.directory / "precious", work / "out/hard.c.annotated")
    path = costs_in(tally, "../../up.c", "up.c", "linked.c", "hard.c", work / "../../up.c")

    def outside():
        return {file: file.read_bytes() for file in tally.directory.rglob("*")
                if file.is_file() and work / "out" not in file.parents}
    before = outside()
    tally("annotate", path, "--output-dir", "out", "--source-dir", "/", cwd=work)
    assert outside() == before
    assert len(list((work / "out").rglob("*.annotated"))) == 5

    (work / "linked").mkdir()
    (work / "linked/deep").symlink_to(tally.directory)
    assert "symbolic link" in tally.error(
        "annotate", costs_in(tally, "deep/work/up.c"), "--output-dir", work / "linked")
    assert not (tally.directory / "work").exists()
