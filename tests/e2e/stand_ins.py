"""For tests of pushing: other hosts' profiles, a mock of Pyroscope, and a faulty relay."""
import collections
import gzip
import http.client
import json
import os
import re
import ssl
import threading
import time
import uuid
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from harness import MIB, TIMEOUT, Stacks
from profile_file import CPU, HEADER, RUNS, SECOND, Profile

# Whatever the environment says, nothing may go through a proxy or carry the user's secrets.
os.environ.update(no_proxy="*", TALLY_CREDENTIALS="")

MIDNIGHT = 1_772_323_200  # 2026-03-01, in UTC


def recording(host, metrics=CPU, start=MIDNIGHT - 60, seconds=120, command="app", status=0,
              is_finished=True, run_id=None, **options):
    """A profile, without samples yet, as that host would record it."""
    profile = Profile(metrics, **options)
    run_id = run_id or str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{host} {start}"))
    profile.tables[RUNS] = {(run_id, "record", command, host, start * 10**9, seconds * SECOND,
                             options.get("lost", 0), 0, status, 3 * is_finished): 1}
    return profile


def write_daemon_file(folder, offset, seconds, host="web", is_cut=False, series="cpu",
                      busy_seconds=None, **options):
    """From `offset` after midnight, as the first release wrote it. It has 1 ms in each second."""
    profile = recording(host, start=MIDNIGHT + offset, seconds=seconds, is_finished=not is_cut,
                        series=series, **options)
    for second in range(busy_seconds or seconds):
        profile.spin(["main", f"at{offset}"], 1, time=second * SECOND + SECOND // 2)
    folder.mkdir(exist_ok=True)
    path = folder / time.strftime("%Y%m%dT%H%M%S.000000Z.tally", time.gmtime(MIDNIGHT + offset))
    path.write_bytes(HEADER + b"".join(profile.chunks()[:-1 if is_cut else None]))
    return path


def gap_kinds(tally, *arguments):
    return sorted(gap["kind"] for gap in tally.json(*arguments)["gaps"])


def downtime(tally, *arguments):
    """How long it is, as a report words it."""
    texts = [gap["text"] for gap in tally.json(*arguments)["gaps"] if gap["kind"] == "downtime"]
    return "; ".join(re.search("for (.*?)(, the first)? from ", text)[1] for text in texts)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(SimpleNamespace(
            path=self.path, headers=self.headers, time=time.monotonic()))
        self.server.answer(self)

    def reply(self, status, body=b"", headers=(), length=None):
        self.send_response(status)
        for header in ("Content-Length", length or len(body)), *headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = bool(length)

    def drop(self):
        self.close_connection = True

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.requests = []
        self.is_closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def server_bind(self):
        """Without the look-up of the host's name."""
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def server_close(self):
        self.is_closed.set()
        self.shutdown()
        super().server_close()

    def hang(self, request):
        self.is_closed.wait(TIMEOUT)
        request.drop()


class Relay(Server):
    """Stands before a ClickHouse server. A test may replace `answer`."""

    def __init__(self, upstream):
        super().__init__()
        self.upstream = upstream

    def forward(self, request):
        with closing(http.client.HTTPConnection(self.upstream, timeout=TIMEOUT)) as connection:
            connection.request("POST", request.path, request.body, dict(request.headers))
            reply = connection.getresponse()
            return reply.status, reply.read()

    def answer(self, request):
        request.reply(*self.forward(request))


def take_varint(data, at):
    value = shift = 0
    while data[at] & 128:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def decode(data):
    """The values of each field of a protocol buffer, by its number."""
    fields, at = collections.defaultdict(list), 0
    while at < len(data):
        key, at = take_varint(data, at)
        value, at = take_varint(data, at)
        if key & 7 == 2:
            value, at = data[at:at + value], at + value
        fields[key >> 3].append(value)
    return fields


def numbers(values):
    """Those of a repeated field, packed or not."""
    for value in values:
        at = 0
        if isinstance(value, int):
            yield value
        while isinstance(value, bytes) and at < len(value):
            number, at = take_varint(value, at)
            yield number


def parse_pprof(data):
    """Its start, and the stacks of each sample type. Text must be UTF-8, as Go demands."""
    profile = decode(data)
    texts = [text.decode() for text in profile[6]]
    names = {row[1][0]: texts[row[2][0]] for row in map(decode, profile[5])}
    frames = {row[1][0]: [names[decode(line)[1][0]] for line in row[4]]
              for row in map(decode, profile[4])}
    types = {texts[decode(row)[1][0]]: Stacks() for row in profile[1]}
    for sample in map(decode, profile[2]):
        stack = tuple(name for location in numbers(sample[1]) for name in frames[location])[::-1]
        for stacks, value in zip(types.values(), numbers(sample[2])):
            stacks[stack] += value
    return SimpleNamespace(start=profile[9][0] / 1e9, types=types, texts=texts,
                           sample_count=len(profile[2]))


class Pyroscope(Server):
    """/ingest with the server's default limits. It refuses even what the server would shorten."""

    def __init__(self, certificate=None):
        super().__init__(certificate)
        self.url = f"pyroscope+http{'s' * bool(certificate)}://{self.host}"
        self.profiles = []
        self.faults = collections.deque()  # each answers one request; None lets one pass
        self.outage = None  # answers all requests

    @staticmethod
    def refusal(status, message, *headers):
        body = json.dumps({"code": "unknown", "message": message}).encode()
        return lambda request: request.reply(status, body, headers)

    def answer(self, request):
        (self.outage or self.faults and self.faults.popleft() or self.ingest)(request)

    def ingest(self, request):
        target = urlsplit(request.path)
        query = {key: value for key, [value] in parse_qs(target.query).items()}
        name = re.fullmatch(r"([-./\w]+)\{(\w+=[^,}]*(?:,\w+=[^,}]*)*)\}", query["name"], re.A)
        if target.path != "/ingest" or query["format"] != "pprof" or not name:
            return self.refusal(400, "name: not valid")(request)
        labels = {key: value.strip() for key, _, value in
                  (pair.partition("=") for pair in name[2].split(","))}
        data = gzip.decompress(request.body)
        profile = parse_pprof(data)
        depth = max(len(stack) for stacks in profile.types.values() for stack in stacks)
        for is_broken, limit in (
                (len(data) > 2 * MIB, "burst size"), (profile.sample_count > 16_000, "samples"),
                (depth > 1000, "depth"), (len(labels) > 30 - 4, "label names"),
                (any(len(text.encode()) > 65_535 for text in profile.texts), "symbol length"),
                (any(len(value.encode()) > 2048 for value in labels.values()), "label length"),
                (any("-" in name for name in profile.types), "sample type"),
                (not -600 < time.time() - profile.start < 3600, "ingestion window")):
            if is_broken:
                return self.refusal(422, f"invalid_argument: over the limit: {limit}")(request)
        self.profiles.append(SimpleNamespace(service=name[1], labels=labels, query=query,
                                             body=request.body, **vars(profile)))
        request.reply(200)

    def stacks(self, sample_type="cpu", **labels):
        return Stacks(sum((profile.types.get(sample_type, Stacks()) for profile in self.profiles
                           if labels.items() <= profile.labels.items()), Stacks()))
