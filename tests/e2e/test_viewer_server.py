"""What tally view answers, and whom."""
import json
import random
import signal
import socket
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest

from harness import MS, wait_until
from profile_file import Profile
from viewing import ask, fetch, serve, shop


@pytest.fixture
def url(tally):
    shop().write(tally.profile)
    return serve(tally)


def test_it_listens_on_loopback_behind_a_random_token(tally, url):
    address = urlsplit(url)
    listening = [line.split()[1] for table in ("tcp", "tcp6")
                 for line in Path(f"/proc/net/{table}").read_text().splitlines()
                 if line.split()[3] == "0A" and line.split()[1].endswith(f":{address.port:04X}")]
    assert listening == [f"0100007F:{address.port:04X}"]
    assert len(address.path) >= 32 and urlsplit(serve(tally)).path != address.path
    for target in "/", "/api/overview", address.path[:-2] + "/", "/0" + address.path[1:]:
        assert fetch(url, target=target).status == 403
    assert "default-src 'none'" in fetch(url).headers["Content-Security-Policy"]


def test_other_hosts_and_origins_are_refused(url):
    port = urlsplit(url).port
    for headers, status in [
            ({"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}, 200),
            ({"Host": f"example.test:{port}"}, 403), ({"Host": "127.0.0.1.example.test"}, 403),
            ({"Origin": "http://example.test"}, 403), ({"Origin": "null"}, 403),
            ({"Origin": f"http://127.0.0.1:{port + 1}"}, 403)]:
        assert fetch(f"{url}api/overview", headers=headers).status == status, headers


def test_bad_requests_get_a_reason(url):
    for path in ["nonesuch", "../../etc/passwd", "api/", "api/control", "api/table?by=hue",
                 "api/flame?metric=nonesuch", "api/flame?since=soon", "api/flame?since=nan",
                 "api/flame?pid=-", "api/flame?tid=x", "api/flame?diff=1", "api/flame?x=%",
                 "api/flame?focus=%00", "api/timeline?from=5&to=1", "api/timeline?from=1e300"]:
        response = fetch(url + path)
        assert 400 <= response.status < 500 and json.loads(response.data)["error"], path
    for method, body in ("DELETE", None), ("POST", "{}"), ("POST", "x" * 70_000):
        assert 400 <= fetch(f"{url}api/table", body, method).status < 500
    assert fetch(f"{url}api/control", '{"action": "stop"}').status == 403
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as connection:
        connection.sendall(b"\xff\0 nonsense\r\n\r\n")
        assert ask(url, "table")["total"] == 1000 * MS


def test_no_question_crashes_it(tally):
    url = serve(tally, shop().write(tally.directory / "old"), shop(500).write(tally.profile))
    generator = random.Random(9)
    values = ["", "1", "0", "-1", "3.5", "1e18", "-9e12", "100,101", "main", "samples", "*", "[",
              '["main",1]', "é\n\n", "line", "address", "thread", "cpu", "9" * 30, b"\xff"]
    keys = "metric since until from to pid tid span focus exclude diff old own hold by function"
    statuses = set()
    for _ in range(600):
        question = generator.choice(["flame", "table", "calls", "listings", "timeline"])
        parameters = {key: generator.choice(values) for key in generator.sample(keys.split(), 2)}
        statuses.add(fetch(f"{url}api/{question}?{urlencode(parameters)}").status)
    assert statuses == {200, 400}


def test_a_profile_cannot_name_files_outside(tally):
    work = tally.directory / "work"
    work.mkdir()
    (tally.directory / "secret.c").write_text("hunter2")
    (work / "link.c").symlink_to("../secret.c")
    profile = Profile()
    for number, path in enumerate([tally.directory / "secret.c", "../secret.c", "link.c"]):
        profile.spin(f"f{number}@{path}:1", 10)
    profile.write(work / "profile.tally")
    assert json.dumps(ask(serve(tally, cwd=work), "listings")).count("outside the current") == 3
    named = ask(serve(tally, "--source-dir", "..", cwd=work), "listings")
    assert json.dumps(named).count("hunter2") == 3


def test_the_browser_gets_an_address_that_works_once(tally):
    """Any user can read a command line."""
    shop().write(tally.profile)
    opened = tally.directory / "opened"
    process = tally.start("view", env={"BROWSER": f"sh -c 'echo $0 > {opened}' %s", "SUDO_UID": ""})
    url = process.stdout.readline().strip()
    wait_until(lambda: opened.exists() and opened.read_text(), "the browser")
    ticket = opened.read_text().strip()
    assert urlsplit(url).path.strip("/") not in ticket
    assert fetch(ticket).headers["Location"] == urlsplit(url).path
    assert fetch(ticket).status == 403
    process.send_signal(signal.SIGINT)
    tally.finish(process)


def test_what_cannot_be_served_is_said_at_once(tally, url):
    (tally.directory / "junk").write_bytes(b"\0\1\2")
    for arguments, reason in [
            (["missing"], "missing"), (["junk"], "junk"), (["--diff", "junk"], "two profiles"),
            (["-m", "nonesuch"], "nonesuch"), (["--port", "70000"], "--port"),
            (["--port", urlsplit(url).port], "in use"), (["--control", "junk"], "folder")]:
        assert reason in tally.error("view", *arguments)
