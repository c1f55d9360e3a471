"""tally push against a mock of Pyroscope; and retries, TLS and credentials, as for any store."""
import base64
import contextlib
import time

import pytest

from harness import MS, Stacks, run
from profile_file import CPU, HEAP, SECOND, SUM, Profile
from readers import costs_of, pprof_top
from stand_ins import Pyroscope, recording


@pytest.fixture
def pyroscope():
    with Pyroscope() as server:
        yield server


@pytest.fixture
def push(tally, pyroscope):
    """Pushes profile.tally, which is two stacks of the last minute unless the test changes it."""
    recording("web1", start=int(time.time()) - 60, seconds=30, frequency=1000).spin(
        "main;parse|scan@a.c:3", 30).spin("main", 10, time=20 * SECOND).write(tally.profile)
    return "push", "--to", pyroscope.url


def test_request_and_its_body(tally, pyroscope, push):
    tally(*push, "--label", "version=1.5")
    [profile] = pyroscope.profiles
    assert (profile.service, profile.labels) == (
        "app", {"engine": "record", "host": "web1", "service": "app", "version": "1.5"})
    assert int(profile.query["from"]) == profile.start == int(profile.query["until"]) - 30
    assert list(profile.types) == ["cpu", "samples"]
    (tally.directory / "body").write_bytes(profile.body)
    assert pprof_top(tally.directory / "body", "cpu", "ns") == (40 * MS, costs_of(tally.rows()))


def test_ordinary_user_pushes_a_recording(user_tally, pyroscope, build):
    user_tally("record", "--capture", "timer", build("split.c"))
    user_tally("push", "--to", pyroscope.url)
    assert pyroscope.stacks(service="split") == user_tally.folded()


def test_memory_has_the_usual_names_and_no_peaks(tally, pyroscope, push):
    Profile(HEAP).sample("main", 100, 40, 70, 60).write(tally.profile)
    tally(*push)
    assert [profile.types for profile in pyroscope.profiles] == [
        {"alloc_space": {("main",): 100}, "inuse_space": {("main",): 40}}]


@pytest.mark.parametrize("count, length", [(17_000, 1), (100, 30_000)], ids=["stacks", "bytes"])
def test_large_profile_goes_in_parts_and_resumes(tally, pyroscope, push, count, length):
    text = "".join(f"main;{'f' * length}{number} {number + 1}\n" for number in range(count))
    tally.profile.write_text(text)
    pyroscope.faults += None, pyroscope.refusal(503, "busy")
    tally(*push)
    assert pyroscope.stacks("samples") == Stacks.parse(text)
    assert len({profile.start for profile in pyroscope.profiles}) == len(pyroscope.profiles) > 1


def test_deep_stack_keeps_its_leaf_and_says_it_is_cut(tally, pyroscope, push):
    frames = [f"f{number}" for number in range(1500)]
    tally.profile.write_text(f"{';'.join(frames)} 3\n{';'.join(frames[:1000])} 4\n{'é' * 40000} 5")
    tally(*push)
    assert pyroscope.stacks("samples") == {
        ("[truncated]", *frames[-999:]): 3, tuple(frames[:1000]): 4, ("é" * 32767,): 5}


def test_names_and_labels_stay_data(tally, pyroscope, push):
    Profile(program="my app{}").spin("not \udcff utf-8", 1).write(tally.profile)
    tally(*push, "--label=a=x,b=y}{", "--label=c= &from=0#\r\nHost: z", "--label=d=" + "," * 1024)
    [profile] = pyroscope.profiles
    assert (profile.service, profile.labels["a"], profile.labels["c"]) == (
        "my_app__", "x%2Cb=y%7D%7B", "%20&from=0#%0D%0AHost: z")
    assert pyroscope.stacks() == {(r"not \xff utf-8",): MS}


@pytest.mark.parametrize("age, cause", [(3700, "older than 60 minutes"), (-900, "in the future")])
def test_profile_outside_the_window_is_not_sent(tally, pyroscope, push, age, cause):
    recording("web1", start=int(time.time()) - age).spin("main", 1).write(tally.profile)
    assert cause in tally.error(*push)
    assert not pyroscope.requests


def test_max_age_leaves_it_to_the_server(tally, pyroscope):
    recording("web1", start=int(time.time()) - 3700).spin("main", 1).write(tally.profile)
    assert "ingestion window" in tally.error("push", "--to", f"{pyroscope.url}?max-age=2h")


@pytest.mark.parametrize("fault, least_delay", [
    (Pyroscope.refusal(429, "slow down", ("Retry-After", "1")), 1),
    (Pyroscope.refusal(502, ""), 0.25),
    (Pyroscope.refusal(422, "resource_exhausted: push rate limit exceeded"), 0.25),
    (Pyroscope.refusal(422, "internal: {why=invalid_argument: no}"), 0.25),
    (Pyroscope.refusal(422, "nobody has seen this"), 0.25),
    (lambda request: request.reply(200, b"<html>Please log in</html>"), 0.25),
    (lambda request: request.drop(), 0.25),
    (lambda request: request.reply(200, b"{", length=9), 0.25)],
    ids=["429", "502", "422", "quoted", "unknown", "page", "dropped", "cut"])
def test_passing_failure_is_retried(tally, pyroscope, push, fault, least_delay):
    pyroscope.faults.append(fault)
    tally(*push)
    first, second = pyroscope.requests
    assert second.time - first.time >= least_delay
    assert pyroscope.stacks() == tally.folded()


@pytest.mark.parametrize("fault, cause, requests", [
    (Pyroscope.refusal(422, "invalid_argument: {state=unavailable}"), "422: invalid_argument", 2),
    (Pyroscope.refusal(413, "\x1b[2J" + "large " * 999), "answered 413", 2),
    (Pyroscope.refusal(401, "no org id"), "add ?tenant=ID", 1),
    (Pyroscope.refusal(307, "", ("Location", "/elsewhere")), "follows no redirect", 1)],
    ids=["422", "413", "401", "307"])
def test_refusal_is_not_retried(tally, pyroscope, push, fault, cause, requests):
    """The second file is tried unless no file could pass."""
    pyroscope.faults.append(fault)
    said = tally(*push, tally.profile, tally.profile, status=2).stderr
    assert cause in said and "\x1b" not in said and len(said) < 1000
    assert len(pyroscope.requests) == requests


def test_silent_server_times_out(tally, pyroscope, push):
    pyroscope.outage = pyroscope.hang
    assert "no answer from" in tally.error("push", "--to", f"{pyroscope.url}?timeout=1s",
                                           "--tries", "1")


def test_timeout_covers_the_whole_reply(tally, pyroscope, push):
    """This reply would be a success, and is never silent for a second."""
    def trickle(request):
        request.reply(200, length=32)
        with contextlib.suppress(OSError):
            for byte in b"{}" + b" " * 30:
                request.wfile.write(bytes([byte]))
                pyroscope.is_closed.wait(0.2)

    pyroscope.outage = trickle
    assert "answer from" in tally.error("push", "--to", f"{pyroscope.url}?timeout=1s", "--tries=1")


def test_samples_of_other_events_are_no_cpu_time(tally, pyroscope, push):
    faults = ("page-faults", "events", SUM, 1)
    Profile([faults, CPU[1]]).sample("main", 700, 7).write(tally.directory / "alone")
    second = Profile([faults, CPU[1], CPU[0]]).sample("main", 50, 5, 0).sample("main", 0, 0, MS)
    second.write(tally.directory / "second")
    tally("export", "--format", "tally", "-o", "merged", tally.profile, "second")
    tally(*push, "alone", "merged")
    assert [pyroscope.stacks(name).total() for name in ("samples", "cpu", "page_faults")] == [
        40, 41 * MS, 750]


def test_gaps_become_a_label_and_are_printed(tally, pyroscope, push):
    assert "warning" not in tally(*push).stderr
    profile = recording("web", start=int(time.time()), command="app private", status=3, lost=2)
    profile.spin("main", 1).write(tally.profile)
    said = tally(*push).stderr
    assert "failed with status 3" in said and "2 samples" in said
    assert pyroscope.profiles[-1].labels["tally_gaps"] == "command_failed lost_samples"
    assert "private" not in str(vars(pyroscope.profiles[-1]))


@pytest.mark.parametrize("secret, header", [
    ("me:hunter2", "Basic " + base64.b64encode(b"me:hunter2").decode()),
    ("hunter2", "Bearer hunter2")])
def test_credentials_are_sent_and_never_shown(tally, pyroscope, push, secret, header):
    pyroscope.outage = pyroscope.refusal(401, f"wrong: {secret}, {header}")
    said = tally.error("push", "--to", f"{pyroscope.url}?tenant=blue",
                       env={"TALLY_CREDENTIALS": secret})
    headers = pyroscope.requests[0].headers
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == (header, "blue")
    assert "wrong: " in said and "hunter2" not in said and header not in said


@pytest.mark.parametrize("content", [
    b"", b"token\r\nX-Other: header", "token".encode("utf-16"), b"t" * 20_000], ids=range(4))
def test_bad_credentials_file_is_refused(tally, pyroscope, push, content):
    (tally.directory / "key").write_bytes(content)
    assert "expected one line" in tally.error("push", "--to",
                                              f"{pyroscope.url}?credentials-file=key")
    assert not pyroscope.requests


@pytest.mark.parametrize("name", ["IP:127.0.0.1", "DNS:other.invalid"])
def test_tls_is_verified(tally, push, name):
    pem = tally.directory / "server.pem"
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-addext",
        f"subjectAltName={name}", "-keyout", pem, "-out", pem)
    with Pyroscope(pem) as server:
        assert "cannot verify" in tally.error("push", "--to", server.url)
        is_ours = name.startswith("IP")
        tally("push", "--to", f"{server.url}?ca-file={pem}", status=0 if is_ours else 2)
        assert len(server.requests) == is_ours


def test_other_commands_start_without_libcurl(tally, push):
    assert "libcurl" not in tally("report", env={"LD_DEBUG": "files"}).stderr
    assert "libcurl" in tally(*push, env={"LD_DEBUG": "files"}).stderr
