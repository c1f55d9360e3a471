"""Writes profile files from docs/file-format.md alone, so tests can state every sample."""
import struct
import zlib

SUM, MAXIMUM, LEVEL, PEAK = range(4)
(RUNS, SETTINGS, NOTES, METRICS, LABELS, PROCESSES, THREADS, IMAGES, SOURCES, FUNCTIONS, FRAMES,
 LOCATIONS, STACKS, ARCS, ARC_COSTS, JUMPS, MARKS, POINTS, CODE, CONTEXT_COSTS, GAPS) = range(21)
INTERPRETERS, SPANS = 22, 23
UNFINISHED, MIGRATED = 1, 2
MAX_ROWS = 1 << 16
IMAGE_KINDS = {"[kernel]": 1, "[python]": 4}
CHUNK_SAMPLES, CHUNK_END, CHUNK_FIRST_TABLE = 1, 2, 16
HEADER = b"\x89TALLY\r\n" + struct.pack("<I", 1)
SECOND = 1_000_000  # in microseconds
CPU = (("cpu", "ns", SUM, 1), ("samples", "samples", SUM, 1))
EXACT = (("instructions", "count", SUM, 0),)
HEAP = (("alloc-bytes", "bytes", SUM, 0), ("live-bytes", "bytes", LEVEL, 0),
        ("peak-bytes", "bytes", PEAK, 0), ("largest", "bytes", MAXIMUM, 0))


def varint(value):
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7f | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def sized(content):
    return varint(len(content)) + content


def column(values):
    if isinstance(values[0], str):
        return sized(b"".join(sized(text.encode("utf-8", "surrogateescape")) for text in values))
    return sized(b"\x01" + b"".join(varint(value << 1 ^ value >> 63) for value in values))


def zstd_stored(payload):
    """A zstd frame of uncompressed blocks."""
    frame = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(payload))
    for start in range(0, len(payload), 1 << 16):
        block = payload[start:start + (1 << 16)]
        last = start + len(block) == len(payload)
        frame += (len(block) << 3 | last).to_bytes(3, "little") + block
    return frame


def chunk(kind, rows=(), flags=0):
    columns = [column(values) for values in zip(*rows)]
    payload = varint(len(rows)) + varint(len(columns)) + b"".join(columns)
    content = zstd_stored(payload) if rows else b""
    header = b"\xc7TLY" + struct.pack("<HHII", kind, flags, len(content), zlib.crc32(content))
    return header + struct.pack("<I", zlib.crc32(header)) + content


class Profile:
    """One run. A frame is written "function", or in full "image!function|inlined@file:line"."""

    def __init__(self, metrics=CPU, program="app", lost=0, build_ids=None, engine="record",
                 run_id="id", start_ns=0, **settings):
        self.tables = {}
        self.samples = []
        self.paths = {}  # of images, by name
        self.program = program
        self.build_ids = build_ids or {}
        self.add(RUNS, run_id, engine, f"{program} --go", "host", start_ns, 10 * SECOND, lost,
                 0, 0, 3)
        for name, value in settings.items():
            self.add(SETTINGS, 1, name, str(value))
        for metric in metrics:
            self.add(METRICS, *metric)
        self.main_thread = self.thread(100)

    def add(self, table, *row):
        """Returns the row's id. A reference to the row's own table is given as an id."""
        rows = self.tables.setdefault(table, {})
        return rows.setdefault(row, len(rows) + 1)

    def process(self, pid, name=None):
        name = name or self.program
        return self.add(PROCESSES, 1, pid, 0, name, f"{name} --go")

    def thread(self, pid, tid=None, name="", process=None):
        return self.add(THREADS, self.process(pid, process), tid or pid, name)

    def location(self, frame):
        image_name, _, frame = frame.rpartition("!")
        names, _, place = frame.partition("@")
        path, _, line = place.partition(":")
        image_name = image_name or self.program
        image = self.add(IMAGES, image_name, self.paths.get(image_name, f"/opt/{image_name}"),
                         self.build_ids.get(image_name, ""), 0, IMAGE_KINDS.get(image_name, 0))
        source = self.add(SOURCES, path) if path else 0
        caller = 0
        for name in names.split("|"):
            function = self.add(FUNCTIONS, name, image, source)
            caller = self.add(FRAMES, function, source, int(line or 0), caller)
        address = 0 if image_name == "[python]" else 0x1000 + 16 * caller
        return self.add(LOCATIONS, image, address, caller)

    def interpreter(self, name):
        """Says that all of an image is an interpreter's code."""
        image = next(id for row, id in self.tables[IMAGES].items() if row[0] == name)
        self.add(INTERPRETERS, image, 0, 1 << 32)
        return self

    def sample(self, frames, *values, time=0, thread=None, cpu=0, cut=0, size=None, labels=None):
        """`frames` are root first: a list, or text with ";" between them."""
        stack = 0
        if cut:
            image = self.add(IMAGES, "", "", "", 0, 3)
            frame = self.add(FRAMES, self.add(FUNCTIONS, "[truncated]", image, 0), 0, 0, 0)
            stack = self.add(STACKS, 0, self.add(LOCATIONS, image, cut, frame))
        for frame in frames.split(";") if isinstance(frames, str) else frames:
            stack = self.add(STACKS, stack, self.location(frame))
        label = self.add(LABELS, "size", size, 0) if size else 0
        for name, value in (labels or {}).items():
            label = self.add(LABELS, name, value, label)
        self.samples.append((time, stack, thread or self.main_thread, cpu + 1, label, *values))
        return self

    def spin(self, frames, milliseconds, **where):
        """As many samples as a recording at 1 kHz would take."""
        return self.sample(frames, milliseconds * 1_000_000, milliseconds, **where)

    def mark(self, name, time, pid=100):
        self.add(MARKS, self.process(pid), name, time)

    def point(self, series, time, value, pid=100):
        self.add(POINTS, self.process(pid), series, time, value)

    def span(self, name, start, duration, thread=None, weight=1, flags=0):
        """In microseconds, as other times are here; fractions are kept."""
        self.add(SPANS, thread or self.main_thread, name, round(start * 1000),
                 round(duration * 1000), weight, flags)
        return self

    def table_chunks(self):
        own_references = {LABELS: 2, PROCESSES: 2, FRAMES: 3, STACKS: 0}
        for table in sorted(self.tables):
            rows = [[id, *row] for row, id in self.tables[table].items()]
            for row in rows if table in own_references else ():
                field = 1 + own_references[table]
                row[field] = row[field] and row[0] - row[field]
            for first in range(0, len(rows), MAX_ROWS):
                yield chunk(CHUNK_FIRST_TABLE + table, rows[first:first + MAX_ROWS])

    def chunks(self):
        """The tables, a chunk for each sample, and the end."""
        samples = (chunk(CHUNK_SAMPLES, [sample]) for sample in self.samples)
        return [*self.table_chunks(), *samples, chunk(CHUNK_END)]

    def write(self, path):
        path.write_bytes(HEADER + b"".join(self.chunks()))
        return path
