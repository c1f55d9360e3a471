"""tally push to a real ClickHouse of two shards, and the reports that read from it."""
import itertools
import json
import random
import re
import shutil
import subprocess

import pytest

from clickhouse import CLUSTER, READER, reserved_port
from harness import HEAP_FLAGS, MS, ROOT, let_run, needs_root, run, wait_until
from profile_file import HEAP, SECOND
from stand_ins import MIDNIGHT, gap_kinds, recording
from viewing import ask, serve

pytest_plugins = ["stores"]

ODD_TEXTS = ["it's \"x\" \\ `y` $z", "a'); DROP TABLE samples; --", "%s%n {a:b} &c=d#", "ü\t日本",
             "not \udcff utf-8", "two\r\nlines"]


def write_hosts(directory, count):
    """Two minutes of each, across midnight, with many stacks in common."""
    chance = random.Random(count)
    frames = ["parse@a.c:1", "parse@a.c:2", "emit|copy@b.c:7", "libc!memcpy", "[kernel]!read"]
    paths = []
    for number in range(count):
        profile = recording(f"web{number}", lost=number)
        for _ in range(40):
            profile.spin(["main", *chance.choices(frames, k=chance.randrange(4))],
                         chance.randrange(1, 99), time=chance.randrange(120 * SECOND),
                         thread=profile.thread(100, 101, chance.choice(["io", "worker"])),
                         cut=chance.choice([0, 0, 0, 2]))
        paths.append(profile.write(directory / f"web{number}.tally"))
    return paths


def figures(tally, *arguments):
    report = tally.json(*arguments)
    rows = sorted(json.dumps([row.get(key) for key in ("name", "image", "self", "total", "calls")])
                  for row in report["rows"])
    return [report[key] for key in ("metric", "unit", "total", "truncated", "lost")], rows


def test_totals_are_those_of_the_merged_files(any_tally, cluster, database, url):
    tally = any_tally
    files = write_hosts(tally.directory, 8)
    assert "pushed 8 files" in tally("push", "--to", url, *files).stderr
    assert tally.folded(url) == tally.folded(*files)
    for options in (), ("-m", "samples"), ("--by", "line"), ("--thread", "io", "--focus", "emit"):
        assert figures(tally, *options, url) == figures(tally, *options, *files)
    assert "8 profiles of 8 hosts" in tally("report", url).stdout
    assert all(cluster.numbers(f"SELECT count() FROM {database}.profiles_local"))
    assert cluster.numbers(f"SELECT count() = uniqExact(hash) FROM {database}.stacks") == [1, 1]
    assert cluster.numbers("SELECT uniqExact(partition) FROM system.parts WHERE database = "
                           f"'{database}' AND table = 'samples_local'") == [2, 2]

    assert "8 had nothing new" in tally("push", "--to", url, tally.directory).stderr
    assert tally.folded(url) == tally.folded(*files)


def test_rows_by_host_and_by_label(tally, url):
    files = write_hosts(tally.directory, 3)
    tally("push", "--to", url, "--label", "zone=eu'1", *files[:2])
    tally("push", "--to", url, files[2])
    for options in ("--by", "host"), ("--by", "host", "--tree"), ("--by", "program"):
        assert figures(tally, *options, url) == figures(tally, *options, *files)
    assert {name: row["total"] for name, row in tally.rows("--by", "zone", url).items()} == {
        "eu'1": tally.json(*files[:2])["total"], "[unknown]": tally.json(files[2])["total"]}
    assert tally.rows("--by", "host", "--label", "host=web1", url, "--focus", "emit") == tally.rows(
        "--by", "host", files[1], "--focus", "emit")
    assert "web2" in tally("diff", "--by", "host", "--old-label", "zone=eu*", "--new-label",
                           "host=*", url).stdout
    assert tally.error("report", "--by", "zo'ne", url).endswith("engine, host, service, zone")
    assert "command lines" in tally.error("report", "--by", "command", url)


def test_one_server_needs_no_cluster(tally, cluster, database, url):
    files = write_hosts(tally.directory, 2)
    single = f"clickhouse+http://{cluster.shards[1].host}/{database}"
    assert "no tables" in tally.error("report", single)
    tally("push", "--to", single, *files)
    tally("export", "--format", "tally", "-o", "copy.tally", single)
    assert tally.folded("copy.tally") == tally.folded(*files)
    mixed = f"{single}?cluster={CLUSTER}"
    assert "tables for one server" in tally.error("push", "--to", mixed, files[0])


def test_each_engine_reads_back(tally, build, url):
    split = build("split.c")
    tally("record", "--capture", "timer", "-o", "record", split)
    tally("heap", "-o", "heap", build("heap_counts.c", *HEAP_FLAGS), "peak")
    tally("count", "-o", "count", "--", "ls", "/")
    tally("push", "--to", url, "record", "heap", "count")
    for engine, metric in (("record", "cpu"), ("heap", "alloc-count"), ("heap", "live-bytes"),
                           ("heap", "peak-bytes"), ("count", "instructions")):
        assert figures(tally, "-m", metric, "--label", f"engine={engine}", url) == figures(
            tally, "-m", metric, engine)
    assert tally.folded("--label", "service=split", url) == tally.folded("record")


def test_each_metric_combines_by_its_rule(tally, url):
    files = [recording(f"db{size}", HEAP).sample("main;grow", size, size, size, size)
             .sample("main;grow", 0, -10, 0, 0, time=90 * SECOND).write(tally.directory / str(size))
             for size in (100, 300)]
    tally("push", "--to", url, *files)
    assert [tally.json("-m", name, url)["total"] for name, *_ in HEAP] == [400, 380, 400, 300]
    assert "each at its own moment" in tally("report", "-m", "peak-bytes", url).stdout


def test_labels_and_times_choose_a_part(tally, url):
    files = write_hosts(tally.directory, 3)
    tally("push", "--to", url, "--label", "zone=eu_1", *files[:2])
    tally("push", "--to", url, "--label", "host=renamed", files[2])
    for filters, chosen in ((["host=web1"], files[1:2]), (["host=web*"], files[:2]),
                            (["host=web0", "host=renamed"], files[::2]), (["zone="], files[2:]),
                            (["zone=eu_*", "host!=web0"], files[1:2])):
        options = [f"--label={text}" for text in filters]
        assert figures(tally, *options, url) == figures(tally, *chosen)
    assert tally.folded(f"{url}&label=host=web1", files[2]) == tally.folded(*files[1:])
    assert "with those labels" in tally.error("report", "--label", "host=w_b*", url)
    assert "renamed, web0, web1" in tally("info", url).stdout

    assert tally.folded("--since", f"@{MIDNIGHT}", url) == tally.folded("--since", "60s", *files)
    assert tally.folded("--until", f"@{MIDNIGHT}", url) == tally.folded("--until", "60s", *files)
    assert "whole minutes" in tally("report", "--since", f"@{MIDNIGHT + 30}", url).stdout
    assert "of that time" in tally.error("report", "--since", f"@{MIDNIGHT + 60}", url)


def test_diff_of_two_versions(tally, url):
    for host, version, parse in ("a", "1.4", 1000), ("b", "1.4", 1000), ("c", "1.5", 3000):
        recording(host).spin("main;parse", parse).spin("main;emit", 1000).write(tally.profile)
        tally("push", "--to", url, "--label", f"version={version}")
    sides = "--old-label", "version=1.4", "--new-label", "version=1.5", url

    def selves(*options, status=0):
        diff = json.loads(tally("diff", "--format=json", *options, *sides, status=status).stdout)
        return {row["name"]: (row["self"]["old"] // MS, row["self"]["new"] // MS)
                for row in diff["rows"] if row["name"] != "main"}

    assert selves() == {"parse": (2000, 3000), "emit": (2000, 1000)}
    assert "from 2 hosts, and NEW" in tally("diff", *sides).stdout
    assert selves("--scale", "--fail-over", "10%", status=1) == {
        "parse": (2000, 6000), "emit": (2000, 2000)}
    assert "in a store" in tally.error("diff", "--scale", url, tally.profile)

    viewer = serve(tally, "--diff", f"{url}&label=version=1.4", f"{url}&label=version=1.5")
    assert ask(viewer, "overview")["trouble"] == ""
    assert ask(viewer, "table")["total"] == 8000 * MS
    assert ask(viewer, "table", diff=1)["rows"][0]["self"]["change"] == 1000 * MS


def test_manual_has_the_columns_and_its_sql_runs(tally, cluster, database, url):
    files = write_hosts(tally.directory, 2)
    tally("push", "--to", url, *files)
    manual = (ROOT / "docs/sql.md").read_text().partition("## ClickHouse")[2]
    columns = cluster.shards[0].sql(
        f"SELECT name FROM system.columns WHERE database = '{database}'").split()
    assert columns and [name for name in columns if f"`{name}`" not in manual] == []

    busiest, dropping = (block.replace("tally.", f"{database}.")
                         for block in re.findall(r"```sql(.*?)```", manual, re.DOTALL))
    rows = map(str.split, cluster.shards[0].sql(busiest).splitlines())
    assert {host: round(float(seconds) * 1000) * MS for host, seconds in rows} == {
        file.stem: tally.json("--since", "60s", file)["total"] for file in files}
    recording("late", start=MIDNIGHT).spin("main", 7).write(tally.profile)
    tally("push", "--to", url)
    # These servers guard every partition as others do those over 50 GB.
    with pytest.raises(RuntimeError, match="size_to_drop"):
        for shard, statement in itertools.product(cluster.shards, dropping.split(";")):
            shard.sql(statement)
    [lifting] = re.findall(r"^    sudo (.*force_drop_table)$", manual, re.MULTILINE)
    for shard, statement in itertools.product(cluster.shards, dropping.split(";")):
        run("sh", "-c", lifting.replace("/var/lib/clickhouse", str(shard.directory)))
        shard.sql(statement)
    assert tally.folded(url) == tally.folded()


def test_names_and_labels_stay_data(tally, url):
    profile = recording(ODD_TEXTS[0], [(ODD_TEXTS[1], "count", 0, 0)])
    for value, text in enumerate(ODD_TEXTS, 1):
        profile.sample(["main", text], value, thread=profile.thread(100, 100 + value, text))
    profile.write(tally.profile)
    labels = [f"--label=key{number}={text}" for number, text in enumerate(ODD_TEXTS)]
    tally("push", "--to", url, *labels)
    tally("push", "--to", url)
    assert figures(tally, *labels, url) == figures(tally)
    assert figures(tally, "--label", "key0=it's*\\ *", url) == figures(tally)
    assert "with those labels" in tally.error("report", "--label", "key0=' OR 1 OR '", url)


def test_file_that_has_grown_replaces_itself(tally, url):
    profile = recording("web")
    for milliseconds in 5, 7:
        profile.spin("main", milliseconds, time=milliseconds * SECOND).write(tally.profile)
        tally("push", "--to", url)
    assert tally.json(url)["total"] == 12 * MS


@pytest.mark.parametrize("table", ["locations", "stacks", "samples", "profiles"])
def test_push_whose_reply_is_lost_counts_once(tally, relay, url, table):
    def lose_reply(request):
        reply = relay.forward(request)
        request.drop() if f".{table}%20FORMAT" in request.path else request.reply(*reply)

    files = write_hosts(tally.directory, 1)
    relay.answer = lose_reply
    assert "no answer from" in tally.error("push", "--to", relay.url, "--tries", "1", *files)
    if table != "profiles":
        assert "holds no profile" in tally.error("report", url)
    tally("push", "--to", url, *files)
    assert figures(tally, url) == figures(tally, *files)


@pytest.mark.parametrize("pushes", [2, 1001])
def test_inserts_that_a_proxy_repeats_count_once(tally, cluster, database, relay, url, pushes):
    """A few such pushes are read apart from the rest, and many with it."""
    usual, *repeated = (
        recording(f"web{number}", HEAP).sample("main;grow", 10, 5, 3, number + 1)
        .write(tally.directory / f"{number}") for number in range(pushes + 1))
    tally("export", "--format", "tally", "-o", "repeated", *repeated)
    for shard in cluster.shards:
        shard.sql("SYSTEM STOP MERGES")
    tally("push", "--to", url, usual)
    relay.answer = lambda request: relay.forward(request) and request.reply(*relay.forward(request))
    tally("push", "--to", relay.url, "repeated")
    rows = cluster.numbers(f"SELECT count() FROM {database}.samples_local WHERE peaks = 0")
    assert sum(rows) == 2 * pushes + 1
    for metric in "alloc-bytes", "largest":
        assert figures(tally, "-m", metric, url) == figures(tally, "-m", metric, usual, "repeated")


def test_shard_that_is_killed_during_the_pushes(tally, cluster, relay, url):
    files = write_hosts(tally.directory, 8)
    victim, inserts, refusals = cluster.shards[1], itertools.count(), []

    def kill_and_restart(request):
        if ".profiles%20FORMAT" in request.path and next(inserts) in (1, 5):
            victim.kill()
        status, body = relay.forward(request)
        if status != 200 and victim.process.returncode is not None:
            refusals.append(tally.error("report", url))
            victim.start()
            victim.wait_until_ready()
        request.reply(status, body)

    relay.answer = kill_and_restart
    tally("push", "--to", relay.url, *files)
    assert len(refusals) == 2
    assert figures(tally, url) == figures(tally, *files)


def test_any_server_of_the_url_will_do(tally, cluster, database, url):
    files = write_hosts(tally.directory, 2)
    tally("push", "--to", url, "--create-tables")
    with reserved_port() as port:
        partly_down = f"clickhouse+http://127.0.0.1:{port},{cluster.shards[1].host}/{database}"
        tally("push", "--to", partly_down, *files)
        assert tally.folded(partly_down) == tally.folded(*files)


def test_damaged_reply_is_never_a_short_report(tally, relay, url):
    files = write_hosts(tally.directory, 1)
    tally("push", "--to", url, *files)
    tally("report", relay.url)
    chance = random.Random(1)
    for damaged, tells_length in itertools.product(range(len(relay.requests)), (False, True)):
        def cut(request):
            status, body = relay.forward(request)
            if len(relay.requests) - 1 != damaged:
                return request.reply(status, body)
            request.reply(status, body[:chance.randrange(len(body))],
                          length=tells_length and len(body))

        relay.requests.clear()
        relay.answer = cut
        assert "cut short" in tally.error("report", relay.url)
    relay.answer = lambda request: request.reply(200, b"<html>Welcome</html>")
    assert "not ClickHouse's" in tally.error("push", "--to", relay.url, "--tries", "1", *files)


def test_stacks_that_the_store_lost_count_as_cut(tally, cluster, database, url):
    files = write_hosts(tally.directory, 1)
    tally("push", "--to", url, *files)
    cluster.shards[0].sql(f"TRUNCATE TABLE {database}.stacks_local")
    assert "the store has lost" in tally("report", url).stderr
    whole, report = tally.json(*files), tally.json(url)
    assert report["total"] == whole["total"] and report["truncated"] > whole["truncated"]


def test_arguments_stay_on_the_host(tally, cluster, database, url):
    for host, options in ("quiet", ()), ("frank", ["--with-arguments"]):
        profile = recording(host, command="app --in private.txt --token hunter2")
        profile.spin("main", 1).write(tally.profile)
        tally("push", "--to", url, *options)
    assert cluster.shards[0].sql(
        f"SELECT label_values[indexOf(label_names, 'host')], command FROM {database}.profiles "
        "ORDER BY command").splitlines() == [
            "quiet\tapp", "frank\tapp --in private.txt --token ***"]


def everything_in(cluster, database):
    return "".join(cluster.shards[0].sql(f"SELECT * FROM {database}.{table}")
                   for table in ("locations", "stacks", "samples", "profiles", "gaps"))


def test_what_was_filtered_out_stays_on_the_host(tally, cluster, database, url):
    profile = recording("web").spin("main;shown", 1).spin("main;private_function", 1)
    profile.spin("main;other", 1, thread=profile.thread(200, process="private_process"))
    profile.write(tally.profile)
    tally("export", "--format", "tally", "-o", "part", "--focus", "shown")
    tally("push", "--to", url, "part")
    stored = everything_in(cluster, database)
    assert "shown" in stored and "private" not in stored
    assert gap_kinds(tally, url) == ["filtered"]


def test_reader_with_a_password(tally, url):
    files = write_hosts(tally.directory, 2)
    tally("push", "--to", url, files[0])
    (tally.directory / "key").write_bytes(b"\xef\xbb\xbf\r\n" + READER.encode() + b"\r\n\r\n")
    as_reader = f"{url}&credentials-file=key"
    assert tally.folded(as_reader) == tally.folded(files[0])
    assert "readonly" in tally.error("push", "--to", as_reader, files[1])
    refusal = tally.error("report", url, env={"TALLY_CREDENTIALS": "reader:guess"})
    assert "check the credentials" in refusal and "guess" not in refusal


def test_bad_file_does_not_stop_the_others(tally, url):
    files = write_hosts(tally.directory, 1)
    (tally.directory / "bad").write_bytes(bytes(range(256)))
    (tally.directory / "text").write_bytes(b"\xef\xbb\xbfa;b 3\r\n\r\na 4\r\n")
    said = tally("push", "--to", url, "bad", "missing", *files, "text", status=2).stderr
    assert all(words in said for words in ("read bad", "read missing", "pushed 2 files"))
    assert tally.folded("--label=engine=folded", url) == {("a", "b"): 3, ("a",): 4}


@pytest.mark.parametrize("arguments, cause", [
    ("push", "no default store"),
    ("push --to http://{}", "must start with"),
    ("push --to clickhouse+http://me:secret@{}", "TALLY_CREDENTIALS"),
    ("push --to clickhouse+http://{}?password=secret", "TALLY_CREDENTIALS"),
    ("push --to clickhouse+http://{}/a`b", "only letters"),
    ("push --to clickhouse+http://{}?clutser=a", "there are cluster,"),
    ("push --to clickhouse+http://{}?credentials-file=secret", "cannot read the credentials-file"),
    ("push --to clickhouse+http://{} --label version", "expected KEY=VALUE"),
    ("push --to clickhouse+http://{} --label a-b=c", "a key is"),
    ("push --to clickhouse+http://{} --tries 2", "gave up after 2 tries"),
    ("report clickhouse+http://{}", "cannot reach"),
    ("report profile.tally clickhouse+http://{} --since 1h", "put them in the URL"),
    ("report clickhouse+http://{} --pid 1", "cannot use --pid"),
    ("report clickhouse+http://{} --by address", "keeps no addresses"),
    ("annotate clickhouse+http://{} --asm", "cannot use --asm"),
    ("report clickhouse+http://{} --since soon", "cannot use the time soon"),
    ("report pyroscope+http://{}", "only pushes"),
    ("report --label a=b", "only a store's URL has labels")])
def test_mistakes_are_explained(tally, arguments, cause):
    recording("web").spin("main", 1).write(tally.profile)
    with reserved_port() as port:
        message = tally.error(*arguments.format(f"127.0.0.1:{port}").split())
    assert cause in message and "secret" not in message


@needs_root
def test_daemon_fills_the_store(tally, url, cgroup, build):
    tally("push", "--to", url, "--create-tables")
    daemon = tally.start("daemon", "data", "--cgroup", cgroup.path, "-F", "999", "--to", url,
                         "--label", "version=1.5")
    assert "recording" in daemon.stderr.readline()
    for _ in range(2):
        tally("ctl", "data", "start")
        run(*cgroup.enter, build("split.c"))
        tally("ctl", "data", "stop")
    wait_until(lambda: "2 pushed, 0 waiting" in tally("ctl", "data", "status").stdout, "pushes")
    assert tally.folded("--label", "version=1.5", url) == tally.folded("data")
    assert tally.folded("--label", f"cgroup=*/{cgroup.path.name}/inner", "--label", "service=split",
                        url).through("spin") == tally.folded("data").through("spin")
    assert "2 had nothing new" in tally("push", "--to", url, "data").stderr
    assert gap_kinds(tally, url) == gap_kinds(tally, "data") == ["downtime"]


@needs_root
@pytest.mark.parametrize("scope", ["--image", "--cgroup"])
def test_daemon_pushes_no_arguments_and_no_other_process(tally, cluster, database, url, cgroup,
                                                         own_program, scope):
    server = own_program("server.c")
    outsider = shutil.copy(server, tally.directory / "private_program")
    daemon = tally.start("daemon", "data", scope, server if scope == "--image" else cgroup.path,
                         "-F", "999", "--to", url)
    assert "recording" in daemon.stderr.readline()
    for command in [outsider], [*cgroup.enter, server, "private_argument"]:
        process = tally.spawn(*command, stdin=subprocess.PIPE)
        let_run(int(process.stdout.readline()), 100)
        tally.finish(process)
    tally("ctl", "data", "stop")
    wait_until(lambda: "1 pushed" in tally("ctl", "data", "status").stdout, "the push")
    assert "private_argument" in tally("info", "data").stdout
    stored = everything_in(cluster, database)
    assert "spin" in stored and "private_" not in stored


def test_the_viewer_compares_two_versions(tally, page, url):
    old, new = write_hosts(tally.directory, 2)
    tally("push", "--to", url, "--label", "version=1.4", old)
    tally("push", "--to", url, "--label", "version=1.5", new)
    page.open(serve(tally, "--old-label", "version=1.4", "--new-label", "version=1.5", url))
    assert [page.figures()[side] for side in ("old", "new")] == \
        [tally.json(path)["total"] for path in (old, new)]
    assert "Assembly" not in page.textContent("#tabs")
    page.open(serve(tally, url), view="table", by="host")
    assert sorted((row[2], row[0]) for row in page.rows()) == sorted(
        (row["name"], row["self"]) for row in tally.json("--by", "host", url)["rows"])
