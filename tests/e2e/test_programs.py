"""Reports by program, by command and by label."""
import csv
import json
import re
import signal
import subprocess

import pytest

import postgres
from harness import MS, let_run, needs_perf_events, needs_root, wait_until
from profile_file import PROCESSES, THREADS, Profile
from stand_ins import recording, write_daemon_file

OPTIONS = " ".join(f"-I /usr/include/library{number}" for number in range(12))
ENGINES = [pytest.param(("record", "--capture", "bpf"), marks=needs_root, id="bpf"),
           pytest.param(("record", "--capture", "perf"), marks=needs_perf_events, id="perf"),
           pytest.param(("record", "--capture", "timer"), id="timer"),
           pytest.param(("heap",), id="heap"), pytest.param(("count",), id="count")]


def compiler(source, temporary, folder="/src"):
    return (f"/usr/lib/gcc/cc1 -quiet {OPTIONS} -MD {source}.d {folder}/{source}.c "
            f"-dumpbase {source}.c {OPTIONS} -O2 -o /tmp/cc{temporary}.s")


def add_process(profile, pid, parent, name, command, milliseconds=0):
    process = profile.add(PROCESSES, 1, pid, parent, name, command)
    profile.spin("main", milliseconds, thread=profile.add(THREADS, process, pid, ""))
    return process


def write_build(path, temporary="Ab12Cd", parse=500, folder="/src"):
    """make forks, and the child runs gcc, which does the same for cc1."""
    profile = Profile()
    make = add_process(profile, 1, 0, "make", "make -j", 10)
    for pid, source, cost in (10, "parse", parse), (20, "emit", 200):
        fork = add_process(profile, pid, make, "make", "make -j", 1)
        gcc = add_process(profile, pid, fork, "gcc", f"gcc -c {source}.c")
        fork = add_process(profile, pid + 1, gcc, "gcc", f"gcc -c {source}.c", 4)
        add_process(profile, pid + 1, fork, "cc1", compiler(source, temporary, folder), cost)
    return profile.write(path)


def totals(tally, *arguments):
    return {name: row["total"] // MS for name, row in tally.rows(*arguments).items()}


def test_programs_are_summed_and_commands_are_apart(tally):
    write_build(tally.profile)
    assert totals(tally, "--by", "program") == {"cc1": 700, "make": 12, "gcc": 8}
    assert totals(tally, "--by", "command")[compiler("parse", "Ab12Cd")] == 500
    table = tally("report", "--by", "command", "--format", "csv").stdout
    assert next(csv.DictReader(table.splitlines()))["name"] == compiler("parse", "Ab12Cd")
    for arguments in ("report", "--by", "command"), ("report", "--by", "command", "--tree"):
        assert re.search(r"500 ms .* cc1 … /src/parse.c …\n", tally(*arguments).stdout)
    assert "cc1 … /src/emit.c …\n" in tally("info").stdout


def test_commands_of_one_source_keep_the_words_that_differ(tally):
    profile = Profile()
    for pid, option in (1, "-fPIC"), (2, "-DSTATIC"):
        add_process(profile, pid, 0, "cc1", f"{compiler('a', 'Ab12Cd')} {option}", 10)
    add_process(profile, 3, 0, "java", f"java -cp {'/lib/x.jar:' * 40} org.shop.Main", 10)
    profile.write(tally.profile)
    text = tally("report", "--by", "command").stdout
    assert "/src/a.c … -fPIC\n" in text and "/src/a.c … -DSTATIC\n" in text
    assert "org.shop.Main\n" in text


def test_the_tree_of_processes_adds_up_descendants(tally):
    write_build(tally.profile)

    def tree(by):
        return [(row["depth"], row["name"][:14], row["self"] // MS, row["total"] // MS)
                for row in tally.json("--by", by, "--tree")["rows"]]
    assert tree("program") == [(1, "make", 12, 720), (2, "gcc", 8, 708), (3, "cc1", 700, 700)]
    assert tree("command") == [
        (1, "make -j", 12, 720), (2, "gcc -c parse.c", 4, 504), (3, "/usr/lib/gcc/c", 500, 500),
        (2, "gcc -c emit.c", 4, 204), (3, "/usr/lib/gcc/c", 200, 200)]


@pytest.mark.parametrize("folder", ["/src", "/elsewhere"])
def test_diff_pairs_commands_whatever_their_temporary_files(tally, folder):
    old = write_build(tally.directory / "old")
    new = write_build(tally.directory / "new", "Zz99Yy", parse=900, folder=folder)
    assert len(json.loads(tally("diff", "--by", "command", "--format", "json", old, new)
                          .stdout)["rows"]) == 5
    assert re.search(r"\+400 ms .* cc1 … /\w+/parse.c …\n",
                     tally("diff", "--by", "command", old, new).stdout)
    assert re.search(r"\+400 ms .* cc1\n", tally("diff", "--by", "program", old, new).stdout)


def test_the_padded_titles_of_old_files_are_trimmed(tally):
    profile = Profile()
    add_process(profile, 1, 0, "postgres", "'postgres: walwriter '" + " ''" * 80, 1)
    add_process(profile, 2, 0, "unread", "", 2)
    profile.write(tally.profile)
    assert totals(tally, "--by", "command") == {"postgres: walwriter": 1, "unread": 2}
    assert "  postgres: walwriter\n" in tally("info").stdout


@pytest.mark.parametrize("engine", ENGINES)
def test_workers_have_the_titles_that_they_ran_under(tally, user_tally, build, engine):
    runner = tally if "bpf" in engine else user_tally
    runner(*engine, "--", build("titles.c"), "--password", "hunter3", "x" * 60)
    metric = ("-m", "alloc-count") if engine == ("heap",) else ()
    assert runner.rows("--by", "command", *metric).keys() >= {
        "shop: alice SELECT", "shop: bob db://bob:***@db/shop", "shop: careless"}
    info = runner("info", "--format", "json").stdout
    assert "hunter" not in info and "''" not in info


@pytest.mark.parametrize("engine", ENGINES)
def test_a_process_without_samples_has_its_command(tally, engine):
    tally(*engine, "--", "sh", "-c", "sleep 0.1; exec sh -c 'sleep 0.11; :'")
    processes = json.loads(tally("info", "--format", "json").stdout)["processes"]
    titles = [process["title"] for process in processes]
    assert "exec sh" in titles[0] and "sh -c 'sleep 0.11; :'" in titles
    assert {"sleep 0.1", "sleep 0.11"} <= set(titles)


def test_merged_files_by_host_and_label(tally):
    files = [recording(host, **labels).spin("main", cost).write(tally.directory / f"{cost}.tally")
             for host, labels, cost in (("web1", {"label.zone": "eu"}, 1), ("web2", {}, 20),
                                        ("", {"label.zone": "eu"}, 300))]
    assert totals(tally, "--by", "host", *files) == {"web1": 1, "web2": 20, "[unknown]": 300}
    assert totals(tally, "--by", "zone", *files) == {"eu": 301, "[unknown]": 20}
    assert tally.json("--by", "zone", "--tree", *files)["by"] == "zone"
    assert re.search(r"\+300 ms .* eu\n", tally("diff", "--by", "zone", files[0], "-", text=False,
                     input=tally("export", "--format", "tally", "-o", "-", *files[::2],
                                 text=False).stdout).stdout.decode())
    for command in ("report", *files), ("diff", *files[:2]):
        error = tally.error(*command, "--by", "zome")
        assert "program, command" in error and error.endswith("engine, host, service, zone")


def test_a_folder_by_a_label_that_changed(tally):
    folder = tally.directory / "data"
    folder.mkdir()
    for offset, seconds, labels in (0, 2, "1.4"), (2, 3, "1.5"), (5, 7, None), (12, 4, "1.4"):
        write_daemon_file(folder, offset, seconds, **{"label.version": labels} if labels else {})
    assert totals(tally, "--by", "version", folder) == {"1.4": 6, "1.5": 3, "[unknown]": 7}
    assert totals(tally, "--by", "host", folder) == {"web": 16}


@needs_root
def test_under_bpf_each_sampled_process_has_its_command(tally):
    tally("record", "--capture", "bpf", "-F", "4999", "--", "sh", "-c",
          "for i in $(seq 100); do /bin/true $i; done")
    rows = tally.rows("--by", "command", "--process", "true", "--focus", "^_dl_start$")
    assert len(rows) > 20 and all(re.fullmatch(r"/bin/true \d+", name) for name in rows)


def test_a_huge_command_keeps_its_end(tally):
    tally("heap", "--", "true", *[f"-I/usr/include/{number}" for number in range(400)], "main.c")
    title = json.loads(tally("info", "--format", "json").stdout)["processes"][0]["title"]
    assert title.endswith("/399 main.c") and len(title) < 4200


@pytest.mark.heavy
@needs_perf_events
def test_the_workers_of_postgresql_differ(any_tally, public_directory):
    with postgres.start(public_directory) as server:
        recorder = any_tally.start("record", "-p", server.process.pid)
        wait_until(any_tally.profile.exists, "the recording")
        client = server.connect(stdin=subprocess.PIPE)
        print("select pg_backend_pid(); select count(*) from generate_series(1, 100000) a, "
              "generate_series(1, 100000) b;", file=client.stdin, flush=True)
        let_run(int(client.stdout.readline()), 300)
        recorder.send_signal(signal.SIGINT)
        any_tally.finish(recorder)
    assert next(iter(any_tally.rows("--by", "command"))) == (
        "postgres: tester postgres [local] SELECT")
    assert "  postgres: checkpointer\n" in any_tally("info").stdout
