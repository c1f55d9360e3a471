"""Gaps in a ClickHouse store, and the layouts of a store that could hide some of its rows."""
import json
import re

import pytest

from clickhouse import CLUSTER, READER, REPLICATED
from harness import MS, ROOT
from profile_file import GAPS, NOTES, SECOND
from stand_ins import MIDNIGHT, downtime, gap_kinds, recording, write_daemon_file
from viewing import ask, serve

pytest_plugins = ["stores"]

UNRECORDED, KILLED, FILE_CUT, UNSAMPLED, KIND_COUNT = 1, 5, 6, 9, 14


def texts(tally, *arguments):
    """Without the hosts, which only a store names."""
    return sorted((gap["kind"], re.sub(r"( \(|: )on .*", ".", gap["text"]))
                  for gap in tally.json(*arguments)["gaps"])


def test_every_kind_reads_back(tally, url):
    profile = recording("web", lost=3).spin("main", 5)
    for kind in set(range(KIND_COUNT)) - {8, 10}:
        for _ in range(1 if kind == FILE_CUT else 2):
            rows = profile.tables.setdefault(GAPS, {})
            why = "" if kind == FILE_CUT else "it's `so`"
            rows[1, 0, kind, "cpu" if why else "", why, len(rows), 0, 9] = len(rows) + 1
    profile.write(tally.profile)
    tally("push", "--to", url)
    assert texts(tally, url) == texts(tally) and len(texts(tally)) == KIND_COUNT - 1
    assert "ended by signal 9" in json.dumps(ask(serve(tally, url), "table"))


def test_only_notes_from_before_gaps_block_a_verdict(tally, url, build):
    def judge(label, *options, status):
        return tally("diff", "--fail-over=5%", f"--old-label={label}", f"--new-label={label}",
                     *options, url, status=status).stdout

    tally("count", "--dump-before=nowhere", "--", build("hog.c"), 1)
    tally("push", "--to", url, "--label=run=fresh")
    assert "matched no function" in judge("run=fresh", status=0)

    profile = recording("quiet", recorder="tally 0.1.0").spin("main", 500)
    profile.spin("main", 500, time=30 * SECOND).write(tally.profile)
    tally("push", "--to", url)
    assert "whole minutes" in judge("host=quiet", f"--since=@{MIDNIGHT - 45}", status=0)

    profile = recording("warned", recorder="tally 0.1.0").spin("main", 500)
    profile.add(NOTES, 1, "Some threads were not counted.")
    profile.write(tally.profile)
    tally("push", "--to", url)
    assert "were not counted" in judge("host=warned", status=3)


def test_unsampled_time_adds_up_over_hosts(tally, url):
    for host, missed in ("a", 300), ("b", 100), ("whole", 0):
        profile = recording(host).spin("main", 500)
        if missed:
            profile.add(GAPS, 1, 0, UNSAMPLED, "cpu", "it hid", 0, 0, missed * MS)
        profile.write(tally.profile)
        tally("push", "--to", url)
    for label, amount in ("host=*", 400), ("host=b", 100):
        assert texts(tally, f"--label={label}", url) == [
            ("unsampled", f"{amount} ms of the CPU time is in no sample: it hid.")]
    assert gap_kinds(tally, "--label=host=whole", url) == []
    verdict = tally("diff", "--fail-over=5%", "--old-label=host=whole", "--new-label=host=a", url,
                    status=None)
    assert verdict.returncode and "in no sample" in verdict.stdout + verdict.stderr


def test_failed_command_blocks_a_verdict(tally, url):
    for host, version, status in ("a", 1, 0), ("b", 2, 0), ("c", 2, 3):
        profile = recording(host, status=status)
        (profile if status else profile.spin("main", 1000)).write(tally.profile)
        tally("push", "--to", url, f"--label=version={version}")
    [gap] = tally.json(url)["gaps"]
    assert gap == {"kind": "command_failed", "text": "The command failed with status 3: on c."}
    for label, kinds in (("version=1", []), ("version=2", ["command_failed"]), ("host!=c", []),
                         ("service=app", ["command_failed"])):
        assert gap_kinds(tally, f"--label={label}", url) == kinds
    sides = "diff", "--fail-over=50%", "--old-label=host=a", "--new-label=version=2", url
    tally(*sides, "--label=host!=c")
    assert tally(*sides, status=None).returncode != 0


def test_gaps_are_those_of_the_time_and_the_processes(tally, url):
    profile = recording("web").spin("main", 1).spin("main", 1, time=90 * SECOND)
    profile.spin("main", 1, thread=profile.thread(200, process="db"))
    profile.add(GAPS, 1, profile.process(200, "db"), UNRECORDED, "gzip", "", SECOND, 9 * SECOND, 0)
    profile.add(GAPS, 1, 0, KILLED, "", "", 100 * SECOND, 0, 9)
    profile.write(tally.profile)
    tally("push", "--to", url)
    assert gap_kinds(tally, "--until", f"@{MIDNIGHT}", url) == ["unrecorded_process"]
    assert gap_kinds(tally, "--since", f"@{MIDNIGHT}", url) == ["command_killed"]
    assert gap_kinds(tally, "--process", "app", url) == ["command_killed"]
    assert gap_kinds(tally, "--process", "db", url) == ["command_killed", "unrecorded_process"]


def test_reply_stays_small_for_ten_thousand_hosts(tally, cluster, database, relay):
    write_daemon_file(tally.directory / "data", 0, 10, status=3)
    write_daemon_file(tally.directory / "data", 30, 10)
    tally("push", "--to", relay.url, "data")
    changes = {"profile": "cityHash64(profile, copy)", "push": "cityHash64(push, copy)",
               "label_values": "arrayMap(v -> v = 'web' ? toString(copy) : v, label_values)"}
    shard = cluster.shards[0]
    for table in "profiles", "gaps":
        columns = [line.split()[0] for line in shard.sql(f"DESC {database}.{table}").splitlines()]
        shard.sql(f"INSERT INTO {database}.{table}_local SELECT "
                  f"{', '.join(changes.get(name, name) for name in columns)} "
                  f"FROM {database}.{table} ARRAY JOIN range(9999) AS copy")
    sizes = []

    def measure(request):
        status, body = relay.forward(request)
        sizes.append(len(body))
        request.reply(status, body)

    relay.answer = measure
    gaps = tally.json(relay.url)["gaps"]
    assert len(gaps) == 2 and all("10,000 times on 10,000 hosts" in gap["text"] for gap in gaps)
    assert sum(sizes) < 4000


def test_downtime_lies_between_a_hosts_files(tally, url):
    folder = tally.directory / "data"
    first, late, last = (write_daemon_file(folder, offset, 40) for offset in (0, 40, 80))
    steady = write_daemon_file(tally.directory / "db", 0, 120, host="db", program="postgres")
    for start in 0, 100:
        recording("laptop", start=MIDNIGHT + start, seconds=1).spin("main", 1).write(tally.profile)
        tally("push", "--to", url)
    tally("push", "--to", url, first, last, steady)
    for options, expected in (
            ([], "40.0 s"), (["--label=host=web"], "40.0 s"), (["--label=host!=web"], ""),
            (["--label=service=app"], "40.0 s"), (["--label=service=postgres"], ""),
            ([f"--since=@{MIDNIGHT + 60}"], "20.0 s"), ([f"--until=@{MIDNIGHT + 45}"], "5.00 s"),
            ([f"--since=@{MIDNIGHT + 50}", f"--until=@{MIDNIGHT + 60}"], "10.0 s"),
            ([f"--since=@{MIDNIGHT + 80}"], "")):
        assert downtime(tally, *options, url) == expected, options
    assert "on web" in tally("report", url).stdout
    tally("push", "--to", url, late)
    assert gap_kinds(tally, url) == []


def test_time_under_other_labels_is_no_downtime(tally, url):
    for offset, version in (0, 1), (10, 2), (20, 1):
        write_daemon_file(tally.directory / "data", offset, 10, is_cut=version == 2,
                          **{"label.version": version})
    tally("push", "--to", url, "data")
    assert gap_kinds(tally, "--label=version=1", url) == []
    assert gap_kinds(tally, "--label=version=2", url) == ["file_cut"]


def make_old_store(cluster, database, name=None):
    """On the first server, or on all as the cluster `name`. It has 70 ms of web0 and web1."""
    lines = (ROOT / "tests/data/store-1.sql").read_text().replace("tally.", f"{database}.")
    _, *statements = lines.splitlines()
    for shard in cluster.shards if name else cluster.shards[:1]:
        shard.sql(f"CREATE DATABASE {database}")
        for statement in statements[::2]:
            table = statement.split()[2]
            shard.sql(statement.replace(table, f"{table}_local") if name else statement)
            if name:
                key = "hash" if " hash " in statement else "profile"
                shard.sql(f"CREATE TABLE {table} AS {table}_local ENGINE = Distributed("
                          f"'{name}', '{database}', '{table.split('.')[1]}_local', {key})")
    for statement in statements[1::2]:
        cluster.shards[0].sql(statement, "insert_distributed_sync=1")
    return f"clickhouse+http://{cluster.shards[0].host}/{database}"


@pytest.mark.parametrize("name", [None, CLUSTER])
def test_store_of_the_first_release(tally, cluster, database, url, name):
    single = make_old_store(cluster, database, name)
    url = url.partition("?")[0] if name else single
    as_reader = {"env": {"TALLY_CREDENTIALS": READER}}

    def read():
        report = json.loads(tally("report", "--format=json", url, **as_reader).stdout)
        return report["total"] // MS, [gap["kind"] for gap in report["gaps"]]

    assert read() == (70, [])
    web0 = recording("web0").spin("main;parse", 30, time=SECOND)
    web0.write(tally.directory / "part")
    web0.spin("main;emit", 10, time=90 * SECOND).write(tally.directory / "web0")
    web1 = recording("web1", status=1).spin("main;parse", 30, time=SECOND)
    web1.spin("main", 5, time=9 * SECOND).write(tally.directory / "web1")
    tally("push", "--to", url, "part", "web0", "web1", "part")
    assert read() == (75, ["command_failed"])
    # As a host that still has that release inserts.
    cluster.shards[0].sql((ROOT / "tests/data/store-1.sql").read_text().splitlines()[-1]
                          .replace("tally.", f"{database}."))


def test_url_without_every_shard_migrates_nothing(tally, cluster, database, url):
    single = make_old_store(cluster, database, CLUSTER)
    for host, status in ("whole", 0), ("failed", 1):
        recording(host, status=status).spin("main", 5).write(tally.directory / host)
    tally("push", "--to", single, "whole")
    assert "--create-tables" in tally.error("push", "--to", single, "failed")
    assert tally.json(single)["total"] == 75 * MS
    tally("push", "--to", url, "--create-tables")
    tally("push", "--to", single, "failed")
    assert gap_kinds(tally, single) == ["command_failed"]
    cluster.shards[0].sql(f"DROP TABLE {database}.gaps")
    assert "missing or hidden" in tally.error("report", single)


def test_cluster_with_replicas_is_refused(tally, cluster, database, url):
    recording("web").spin("main", 5).write(tally.profile)
    for options in (), ["--create-tables"]:
        assert "has replicas" in tally.error("push", "--to", url.replace(CLUSTER, REPLICATED),
                                             *options)
    assert cluster.numbers(
        f"SELECT count() FROM system.databases WHERE name = '{database}'") == [0, 0]
    single = make_old_store(cluster, database, REPLICATED)
    for address in single, url:
        assert "has replicas" in tally.error("push", "--to", address)
        assert "has replicas" in tally.error("report", address, env={"TALLY_CREDENTIALS": READER})
