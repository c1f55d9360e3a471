"""The programs that are profiled. Each function writes its input and returns its command line."""
import random
import shlex
import textwrap
from collections.abc import Callable

from bench.context import Context

ROUNDS = 100  # of map_and_string, which make about a second


def write_words(context: Context, count: int) -> str:
    count = context.sized(count)
    noise = random.Random(1)
    words = [noise.randbytes(noise.randint(1, 5)).hex() for _ in range(5000)]
    name = f"{count}-words.txt"
    context.write(name, " ".join(noise.choices(words, k=count)))
    return name


def write_sql(context: Context, rows: int) -> str:
    rows = context.sized(rows)
    context.write(f"{rows}-rows.sql", textwrap.dedent(f"""\
        create table item(id integer primary key, kind integer, name text);
        with recursive n(i) as (select 1 union all select i + 1 from n limit {rows})
            insert into item select i, i * 7919 % 1000, hex(i * 2654435761 % 1000003) from n;
        create index by_name on item(name);
        select kind, count(*), max(name) from item group by kind order by 3 limit 1;
        select count(*) from item a join item b on a.name = b.name where a.kind < 500;"""))
    return f"{rows}-rows.sql"


def sqlite3(context: Context, rows: int = 400_000) -> str:
    return f'sqlite3 :memory: ".read {write_sql(context, rows)}"'


def xz(context: Context) -> str:
    return f"xz -T2 --block-size=1MiB --stdout {write_words(context, 400_000)}"


def gzip(context: Context, words: int) -> str:
    return f"gzip --stdout {write_words(context, words)}"


def python3(context: Context, rounds: int = 12) -> str:
    context.write("rows.py", textwrap.dedent("""\
        import json, re, sys
        for round in range(int(sys.argv[1])):
            rows = [{"id": i, "name": f"row {i * 7919 % 10007}"} for i in range(25000)]
            rows = sorted(json.loads(json.dumps(rows)), key=lambda row: row["name"])
            sum(len(re.sub(r"\\d+", "#", row["name"])) for row in rows)"""))
    return f"python3 rows.py {context.sized(rounds)}"


def openssl(context: Context) -> str:
    return "openssl speed -mr -seconds 1 -bytes 16384 sha512"


def cxx(context: Context) -> str:
    context.write("templates.cc", """
        #include <map>
        #include <regex>
        #include <variant>
        using Value = std::variant<int, double, std::string>;
        bool find(std::map<std::string, Value> &values, const std::string &key) {
            return std::visit([](auto &value) { return sizeof(value) > 4; }, values[key]) &&
                   std::regex_search(key, std::regex("a+b*"));
        }""")
    return "g++ -std=c++17 -c templates.cc"


def in_turn(context: Context, *programs: Callable[[Context], str]) -> str:
    return "sh -c " + shlex.quote(" && ".join(program(context) for program in programs))


def cc1plus(context: Context, source: str, optimization: str) -> str:
    """The compiler proper, for Callgrind, which does not follow g++ into it."""
    if context.is_smoke:
        context.write(source, "int main() {}")
    context.prepare(f"g++ -E {source} -o unit.ii")
    context.provide("cc1plus", context.output("g++ -print-prog-name=cc1plus").strip())
    return f"cc1plus -quiet -fpreprocessed {optimization} unit.ii -o unit.s"


def make(context: Context, jobs: int = 2) -> str:
    names = [f"unit{number}" for number in range(context.sized(60))]
    for name in names:
        context.write(f"{name}.c",
                      f'#include <stdio.h>\nint {name}(int n) {{ return printf("%d", n * n); }}\n')
    context.write("Makefile", f"all: {' '.join(name + '.o' for name in names)}\n")
    return f"make --always-make -j{jobs} CC=gcc CFLAGS=-O2"


def build_map_and_string(context: Context) -> str:
    context.copy_source("map_and_string.cc")
    context.prepare("g++ -O2 -g -pthread map_and_string.cc -o map_and_string")
    return "./map_and_string"


def map_and_string(context: Context, rounds: int = ROUNDS, threads: int = 1) -> str:
    return f"{build_map_and_string(context)} {context.sized(rounds)} {threads}"


def big_profile(context: Context, *sizes: int) -> None:
    """Writes profile.tally with that many samples and, if given, distinct stacks."""
    context.provide_generator("make_big_profile")
    numbers = " ".join(str(context.sized(size)) for size in sizes)
    context.prepare(f"make_big_profile profile.tally {numbers}")
