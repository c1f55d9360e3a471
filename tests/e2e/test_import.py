"""Small files with known answers, as people save them, and files that must be refused."""
import bz2
import gzip
import json
import lzma
import subprocess

import pytest

from readers import costs_of, message, sql

FOLDED = """\
main;größe::mess(int, char const*);日本語 30
main;read;vfs_read_[k] 12
[truncated];deep one 5
main;größe::mess(int, char const*);日本語 3
"""

CALLGRIND = """\
# callgrind format
version: 1
cmd: ./app -x
positions: instr line
event: Cycles = Ir + 10 * D1mr : Estimated cycles
event: Absent = Ir + Bcm
events: Ir D1mr
summary: 1

ob=(1) /opt/app
fl=(1) app.c
fn=(1) main
0x1000 10 20 1
+4 +1 5
cfn=(2) größe
calls=2 0x2000 20
* * 75 2
fi=(2) inline.h
+4 100 7
cob=(2) /lib/libm.so.6
cfi=(3) ???
cfn=(3) (anonymous namespace)::cos@@GLIBC_2.2.5
calls=1 0x50 0
* * 9
fe=(1)
jcnd=3/4 -8 10
+1 12

fn=(2)
0x2000 20 30 2
cfn=(4) größe'2
calls=5 * *
* * 45

fn=(4)
0x2000 20 0x2d
cfn=(4)
calls=4 * *
* * 90

ob=(2)
fl=(3)
fn=(3)
0x50 0 9
totals: 116 3
"""

PERF = """\
# ========
# captured on    : Thu Jan  1 00:00:00 2026
# cmdline : /usr/bin/perf record -g -- ./server 80
# ========
#
Web Content 2  10/11 [001]   100.000000:       1000 cycles:ppp:
\tffffffff81000010 do_read+0x10 ([kernel.kallsyms])
\t            1234 größe(int, char (*)(int))+0x4 (inlined)
\t            1234 outer() const+0x24 (/opt/my app (v2)/server)
\t            2000 [unknown] (/opt/my app (v2)/server)
\t           27249 __libc_start_main@@GLIBC_2.34+0x79 (/lib/libc.so.6 (deleted))

cc1  12/12 [000]   100.500000:        500 cycles:ppp:
\t    7f0000001000 [unknown] ([unknown])

cc1  12/12 [000]   100.600000: PERF_RECORD_LOST lost 7
cc1  12/12 [000]   101.000000: sched:sched_switch: prev_comm=cc1 prev_pid=12 ==> next_pid=0
\t            3000 main+0x1 (/usr/bin/cc1)
"""

IGPROF = """\
P=(HEX ID=1f N=(./my (app)) T=0.000000)
C1 FN0=(F0=(./my (app))+1111 N=(main))+11
C2 FN1=(F0+2000 N=(_ZN3Box4growEi))+8 V0=(MEM_TOTAL):(a,3e8,3e8) V1=(MEM_MAX):(a,c8,0) \
V2=(MEM_LIVE):(2,20,3e8);LK=(0x5000,10);LK=(0x5010,10)
C2 FNa=(F0+3000 N=(@?0x55550003000))+0 V0:(1,10,10) V1:(1,10,0)
C1 FNb=(F1=(/opt/lib/libigprof.so)+5e10 N=(@?0x7f05e10))+0 V0:(1,fffe0,fffe0) V1:(1,fffe0,0)
C1 FN0+11
C2 FN1+8 V3=(MEM_TOTAL):(1,64,64) V4=(MEM_MAX):(1,64,0)
"""

TEXTS = {"folded": FOLDED, "callgrind": CALLGRIND, "perf": PERF, "igprof": IGPROF,
         "fractions": "a;b 12.5\na 0.25\n"}

STRINGS = ["", "objects", "count", "delay", "milliseconds", "/opt/app", "abcdef", "main",
           "_Z5innerv", "app.c", "tenant", "blue"]


def pprof_file(*samples, default=1):
    return message(
        (1, message((1, 1), (2, 2))), (1, message((1, 3), (2, 4))),
        *((2, sample) for sample in samples),
        (3, message((1, 70), (2, 0x7000_1000), (3, 0x7000_9000), (4, 0x1000), (5, 5), (6, 6))),
        (4, message((1, 1 << 40), (2, 70), (3, 0x7000_1234),
                    (4, message((1, 9), (2, 3))), (4, message((1, 8), (2, 20))))),
        (4, message((1, 2), (2, 70), (3, 0x7000_2000))),
        (5, message((1, 8), (2, 7), (4, 9))), (5, message((1, 9), (3, 8), (4, 9))),
        *((6, text) for text in STRINGS), (14, default))


PPROF_SAMPLE = message((1, 2), (1, 1 << 40), (2, 4), (2, 6), (3, message((1, 10), (2, 11))))


def save(tally, content, name="input"):
    (tally.directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def test_folded(tally):
    path = save(tally, FOLDED)
    assert tally.folded(path) == {("main", "größe::mess(int, char const*)", "日本語"): 33,
                                  ("main", "read", "vfs_read_[k]"): 12,
                                  ("[truncated]", "deep one"): 5}
    report = tally.json(path)
    assert (report["metric"], report["total"], report["truncated"]) == ("samples", 50, 5)
    assert tally.rows(path)["vfs_read"]["image"] == "[kernel]"


@pytest.mark.parametrize("stack", ["main", "thread::run;work", "cmd;x", "app 12 cycles: x;y",
                                   "2024;07", "P", "(root);\"a\"", "events:poll;x",
                                   "main;# 1", "main 7;#2"])
def test_folded_stacks_that_look_like_other_formats(tally, stack):
    assert tally.folded(save(tally, f"\n{stack} 12\n")) == {tuple(stack.split(";")): 12}


def test_folded_stacks_with_two_values_get_a_warning(tally):
    assert "two numbers" in tally("report", save(tally, "a;b 1 2\na;c 3 4\n")).stderr
    assert tally("report", save(tally, "a;thread 1 2\na;c 4\n")).stderr == ""


@pytest.mark.parametrize("text", ["main;_Z1fi 1\n", "events: Ir\nfn=_Z1fi'2\n1 1\n",
                                  "a 1 1.0: 1 cycles:\n\t10 _Z1fi+0x1 (a)\n"])
def test_names_are_demangled(tally, text):
    assert tally.rows(save(tally, text))["f(int)"]["self"] == 1


def test_callgrind(tally):
    path = save(tally, CALLGRIND)
    rows = tally.rows(path)
    assert costs_of(rows) == {"main": (32, 116), "größe": (75, 75),
                              "(anonymous namespace)::cos": (9, 9)}
    assert rows["größe"]["calls"] == 11
    assert rows["(anonymous namespace)::cos"]["image"] == "libm.so.6"
    assert tally.rows("-m", "Ir", path) == rows
    assert tally.rows("-m", "Cycles", path)["main"]["total"] == 146
    assert tally.rows("--by", "line", path)["inline.h:100"]["self"] == 7
    assert "no metric Absent" in tally.error("report", "-m", "Absent", path)
    tally("export", "--format", "sqlite", "-o", "db", path)
    assert sql(tally.directory / "db", """
        select f.address, t.address as target, executed, taken from jumps
        join locations f on f.id = source join locations t on t.id = jumps.target""") == \
        [(0x1009, 0x1000, 4, 3)]


def test_callgrind_parts_with_different_events(tally):
    path = save(tally, "events: Ir\nfn=a\n1 5\ntotals: 5\npart: 2\nevents: Dr Ir\nfn=a\n1 2 3\n")
    assert [tally.json("-m", metric, path)["total"] for metric in ("instructions", "Dr")] == \
        [8, 2]


@pytest.mark.parametrize("text, warning", [
    ("events: Ir\nfn=a\n1 5\ntotals: 6\n", "line 4 gives a total of 6"),
    ("creator: callgrind-3.19\nevents: Ir\nfn=a\n1 5\n", "cut short")])
def test_damaged_callgrind_is_read_with_a_warning(tally, text, warning):
    assert warning in tally("report", save(tally, text)).stderr
    assert tally.json("input")["total"] == 5


def test_perf_script(tally):
    path = save(tally, PERF)
    assert tally.folded(path) == {
        ("__libc_start_main", "server+0x2000", "outer() const", "größe(int, char (*)(int))",
         "do_read_[k]"): 1000,
        ("[truncated]", "[unknown]"): 500}
    report = tally.json(path)
    assert (report["metric"], report["truncated"], report["lost"]) == ("cycles", 500, 7)
    assert tally.folded("-m", "sched:sched_switch", path) == {("main",): 1}
    for selection in ["--tid", "11"], ["--cpu", "1"], ["--until", "0.4s"], ["--thread", "Web*2"]:
        assert tally.json(*selection, path)["total"] == 1000


def test_igprof_memory(tally):
    path = save(tally, IGPROF)
    box, nameless = ("main", "Box::grow(int)"), ("main", "my (app)+0x3000")
    assert tally.json(path)["metric"] == "alloc-bytes"
    for metric, stacks in {"alloc-bytes": {box: 1100, nameless: 16},
                           "alloc-count": {box: 11, nameless: 1},
                           "largest-bytes": {box: 200, nameless: 16},
                           "live-bytes": {box: 32}, "live-count": {box: 2}}.items():
        assert tally.folded("-m", metric, path) == stacks


def test_igprof_ticks_in_decimal(tally):
    path = save(tally, "P=(ID=10 N=(a) T=0.005000)\n"
                       "C1 FN10=(F0=(a)+10 N=(main))+1 V0=(PERF_TICKS):(12,12,12)\n")
    assert tally.folded(path) == {("main",): 60_000_000}
    assert tally.folded("-m", "samples", path) == {("main",): 12}


def test_pprof(tally):
    path = save(tally, pprof_file(PPROF_SAMPLE))
    assert tally.folded(path) == {("main", "inner()", "app+0x2000"): 4}
    assert tally.json("-m", "delay", path)["total"] == 6_000_000
    assert tally.json(save(tally, pprof_file(PPROF_SAMPLE, default=0), "last"))["metric"] == "delay"
    assert {"app.c:3", "app.c:20"} <= set(tally.rows("--by", "line", path))
    tally("export", "--format", "sqlite", "-o", "db", path)
    assert sql(tally.directory / "db", "select build_id, name, value from "
               "(select build_id from images where kind = 'user'), labels") == \
        [("abcdef", "tenant", "blue")]


@pytest.mark.parametrize("name", TEXTS)
def test_saved_variants_read_like_clean_files(tally, name):
    clean = TEXTS[name].encode()
    expected = tally.json(save(tally, clean))["rows"]
    for variant in [clean.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + clean, clean.rstrip(),
                    b"\n\n" + clean.replace(b"\n", b" \n\n"),
                    gzip.compress(b"\xef\xbb\xbf\r\n" + clean.replace(b"\n", b"\r\n"))]:
        assert tally.json(save(tally, variant))["rows"] == expected
    assert json.loads(tally("report", "--format", "json", "-", input=gzip.compress(clean),
                            text=False).stdout)["rows"] == expected
    assert "UTF-16" in tally.error("report", save(tally, TEXTS[name].encode("utf-16")))
    assert "carriage return" in tally.error("report", save(tally, clean.replace(b"\n", b"\r")))


def zstd(content, *options):
    return subprocess.run(["zstd", *options], input=content, capture_output=True, check=True).stdout


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_compressed_files(tally, pack):
    halves = pack(b"a 1\n") + pack(b"b 2\n")
    assert tally.folded(save(tally, halves + bytes(512))) == {("a",): 1, ("b",): 2}
    assert "cut short" in tally("report", save(tally, halves[:-2])).stderr
    assert "damaged" in tally.error("report", save(tally, halves[:10] + b"\xff" * 400))
    assert "empty" in tally.error("report", save(tally, pack(b"")))


def test_layers_and_padding_of_compressed_files(tally):
    packed = gzip.compress(pprof_file(PPROF_SAMPLE))
    skipped = b"\x50\x2a\x4d\x18\1\0\0\0x"
    for content in zstd(packed), lzma.compress(packed), skipped + zstd(packed):
        assert tally.json(save(tally, content))["total"] == 4
    assert "three times" in tally.error("report", save(tally, zstd(zstd(packed))))
    padded = lzma.compress(b"a 1\n") + bytes(8) + lzma.compress(b"b 2\n")
    assert tally.json(save(tally, padded))["total"] == 3
    assert "1 GiB of memory" in tally.error("report", save(tally, b"\x28\xb5\x2f\xfd\0\xa8\1\0\0"))


@pytest.mark.slow(unless="gzip")
@pytest.mark.parametrize("pack", [gzip.compress, lambda text: lzma.compress(text, preset=0), zstd],
                         ids=["gzip", "xz", "zstd"])
def test_bombs_stop_early(tally, pack):
    bomb = pack(b"\n" * 2 ** 24) * 1024
    limit = ["prlimit", f"--as={2 ** 31}"] if "sanitize" not in str(tally.binary) else []
    assert "limit of 256 MiB" in tally.error("report", save(tally, bomb), under=limit)
    assert b"limit of 256 MiB" in tally("report", "-", input=bomb, text=False, status=2).stderr


def test_formats_merge(tally):
    paths = [save(tally, FOLDED, "a"), save(tally, PERF, "b")]
    tally("export", "--format", "tally", "-o", "profile.tally", *paths)
    assert tally.json("-m", "samples")["total"] == 53
    assert tally.json("-m", "cycles")["total"] == 1500


BIG = 2 ** 63 - 1
HEADER = "P=(ID=1 N=(a) T=0)\n"
NODE = "C1 FN0=(F0=(a)+1 N=(f))+0"
MALFORMED = [
    ("a;b 1\n\na;c\n", "line 3: expected a space and a number"),
    ("a;b \033[1m1\033[0m\n", "colour codes"),
    ("a;b\N{NO-BREAK SPACE}1\n", "no-break spaces"),
    ("a;b 1,5\n", "line 1: expected a space and a number"),
    ("a;b 1.5\na;b 1e999\n", "line 2: expected a space and a number"),
    (f"a;b {BIG + 1}\n", "below 2^63"),
    (f"a;b {BIG}\na;c 1\n", "line 2: the values of samples add up to more"),
    ("a 1\n" + "f;" * 1_000_001 + "g 1\n", "line 2: a stack is deeper than the limit of 1000000"),
    ("a 1\n" + "f" * 2 ** 21 + " 1\n", "line 2: a name of 2097152 bytes is past the limit"),
    ("a 1\nb\0c 1\n", "line 2: a name holds a NUL"),
    ("events: Ir\nfn=(7)\n", "line 2: the name (7) is used before"),
    (f"events: Ir\nfn=({2 ** 64}) f\n", "line 2: expected an id"),
    ("events: Ir\n1 1\n", "line 2: costs come before any fn="),
    ("version: 1\nfn=f\n1 1\n", "line 3: no events: line"),
    ("version: 2\n", "line 1: only version 1"),
    ("events: Ir\nfn=f\n1 1x\n", "line 3: expected a cost, a whole number below 2^63, found '1x'"),
    ("events: Ir\nfn=f\n1 1 2\n", "line 3: the line has more costs"),
    ("events: Ir\nfn=f\ncalls=1 1\n1 1\n", "line 3: calls= comes before any cfn="),
    ("events: Ir\nfn=f\ncfn=g\ncalls=1 1\n", "line 4: the file ends after calls="),
    ("events: Ir\nfn=f\nwhat is this\n", "line 3: expected costs"),
    (f"events: Ir\nfn=f\n1 {BIG}\n2 1\n", "line 4: the values of instructions add up"),
    (f"events: A\nevent: B = 4 A\nfn=f\n1 {BIG // 2}\n", "line 4: the values of B add up"),
    (f"events: {' '.join(f'E{n}' for n in range(300))}\n", "line 1: there are more metrics"),
    ("a 1 1.0: 1 cycles:\n\tnot a frame\n", "line 2: expected a frame"),
    ("a 1 1.0: 1 cycles:\n\t10 f (a)\n\nWarning\n", "line 4: expected 'COMM TID"),
    (f"a 1 1.0: {BIG} cycles:\n\n" * 2, "line 3: the values of cycles add up"),
    (f"a 1 1.0: {BIG + 1} cycles:\n", "line 1: expected a period"),
    (HEADER + "C1 FN3+0\n", "line 2: FN3 is used before"),
    (HEADER + NODE + "\nC3 FN0+0\n", "line 3: a node at depth 3 cannot follow"),
    (HEADER + "C99999999999 FN0+0\n", "line 2: a stack is deeper"),
    (HEADER + NODE + " V0=(MEM_TOTAL):(1,2\n", "line 2: expected ','"),
    (HEADER + NODE + f" V0=(MEM_TOTAL):(1,{BIG + 1},0)\n", "line 2: the values of alloc-bytes"),
    (pprof_file(PPROF_SAMPLE)[:-9], "the file is cut short"),
    (pprof_file(message((1, 5), (2, 1), (2, 1))), "byte 12: location 5 is used but not defined"),
    (pprof_file(message((1, 2), (2, 1))), "a sample has 1 values for 2"),
    (pprof_file(message((2, 1), (2, BIG))), "the values of delay add up"),
    (pprof_file(default=99), "string 99 is used"),
    (pprof_file(message((1, b"\2" * 1_000_001))), "a stack is deeper"),
]


@pytest.mark.parametrize("content, cause", MALFORMED, ids=[cause for _, cause in MALFORMED])
def test_malformed(tally, content, cause):
    assert cause in tally.error("report", save(tally, content))
