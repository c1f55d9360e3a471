"""The fixtures of the tests that push to ClickHouse, as a plugin."""
import uuid

import pytest

from clickhouse import running_cluster
from stand_ins import Relay


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("clickhouse")) as cluster:
        yield cluster


@pytest.fixture
def database():
    return f"test_{uuid.uuid4().hex}"


@pytest.fixture
def url(cluster, database):
    return cluster.url(database)


@pytest.fixture
def relay(tally, cluster, database, url):
    tally("push", "--to", url, "--create-tables")
    with Relay(cluster.shards[0].host) as relay:
        relay.url = f"clickhouse+http://{relay.host}/{database}"
        yield relay
