"""Real programs from the distribution, with inputs that keep each busy for one to three seconds."""
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Workload:
    command: list[str]
    # For a program that runs for a fixed time: how much work it did, going by its stderr.
    work_done: Callable[[str], float] = lambda stderr: 1


def sqlite3(directory: Path) -> Workload:
    return Workload(["sqlite3", ":memory:", """
        create table item(id integer primary key, kind integer, name text);
        with recursive n(i) as (select 1 union all select i + 1 from n limit 400000)
            insert into item select i, i * 7919 % 1000, hex(i * 2654435761 % 1000003) from n;
        create index by_name on item(name);
        select kind, count(*), max(name) from item group by kind order by 3 limit 1;
        select count(*) from item a join item b on a.name = b.name where a.kind < 500;"""])


def xz(directory: Path) -> Workload:
    noise = random.Random(1)
    words = [noise.randbytes(noise.randint(1, 5)).hex() for _ in range(5000)]
    (directory / "words.txt").write_text(" ".join(noise.choices(words, k=400_000)))
    return Workload(["xz", "-T2", "--block-size=1MiB", "--stdout", "words.txt"])


def python3(directory: Path) -> Workload:
    return Workload(["/usr/bin/python3", "-c", """if True:
        import json, re
        for round in range(12):
            rows = [{"id": i, "name": f"row {i * 7919 % 10007}"} for i in range(25000)]
            rows = sorted(json.loads(json.dumps(rows)), key=lambda row: row["name"])
            sum(len(re.sub(r"\\d+", "#", row["name"])) for row in rows)"""])


def openssl(directory: Path) -> Workload:
    return Workload(["openssl", "speed", "-mr", "-seconds", "1", "-bytes", "16384", "sha512"],
                    lambda stderr: int(re.findall(r"^\+R:(\d+)", stderr, re.M)[0]))


def cxx(directory: Path) -> Workload:
    (directory / "templates.cc").write_text("""
        #include <map>
        #include <regex>
        #include <variant>
        using Value = std::variant<int, double, std::string>;
        bool find(std::map<std::string, Value> &values, const std::string &key) {
            return std::visit([](auto &value) { return sizeof(value) > 4; }, values[key]) &&
                   std::regex_search(key, std::regex("a+b*"));
        }""")
    return Workload(["g++", "-std=c++17", "-c", "templates.cc"])


def make(directory: Path) -> Workload:
    names = [f"unit{number}" for number in range(60)]
    for name in names:
        (directory / f"{name}.c").write_text(
            f'#include <stdio.h>\nint {name}(int n) {{ return printf("%d", n * n); }}\n')
    (directory / "Makefile").write_text(f"all: {' '.join(name + '.o' for name in names)}\n")
    return Workload(["make", "--always-make", "-j2", "CC=gcc", "CFLAGS=-O2"])


# Each function writes its input into the directory where the command will run.
WORKLOADS = {"sqlite3": sqlite3, "xz": xz, "python3": python3, "openssl": openssl, "g++": cxx,
             "make": make}
