"""Debug information that turns up after the recording."""
import http.server
import os
import pty
import re
import shutil
import socket
import threading

import pytest

from harness import needs_root, run
from listings import annotated, line_of


class Stripped:
    """A recording of a stripped program, whose debug file is out of sight."""

    def __init__(self, tally, recorder, original):
        self.original = original
        self.build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", original))[1]
        self.binary = tally.directory / "lines"
        self.debug_file = tally.directory / "hidden/lines.debug"
        self.debug_file.parent.mkdir()
        run("objcopy", "--only-keep-debug", original, self.debug_file)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={self.debug_file}", original,
            self.binary)
        tally(*recorder, "--", self.binary, "40000")

    def install(self, folder):
        path = folder / ".build-id" / self.build_id[:2] / f"{self.build_id[2:]}.debug"
        path.parent.mkdir(parents=True)
        shutil.copy(self.debug_file, path)


@pytest.fixture
def stripped(tally, recorder, build):
    recording = Stripped(tally, recorder, build("lines.c"))
    assert not is_named(tally.folded())
    return recording


def is_named(stacks):
    return stacks.share("main", "nested") > 0.5 and stacks.share("main", "nested", "mix") > 0


@pytest.fixture
def server(tally):
    """A debuginfod server on loopback that serves the folder `served`."""
    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tally.directory / "served")

        def log_message(self, *arguments):
            server.requests.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.environment = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                              "DEBUGINFOD_CACHE_PATH": str(tally.directory / "cache"),
                              "no_proxy": "127.0.0.1"}
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("has_binary", [True, False])
def test_debug_dir_gives_names_inlining_and_lines(tally, stripped, has_binary):
    total = tally.json()["total"]
    stripped.install(tally.directory / "debug")
    if not has_binary:
        stripped.binary.unlink()
    assert is_named(tally.folded("--debug-dir", "debug"))
    report = tally.json("--debug-dir", "debug", "--by", "address", "--image", "lines")
    rows = [row for row in report["rows"] if row["image"] == "lines" and "line" in row]
    answers = run("addr2line", "-e", stripped.original, *(row["address"] for row in rows))
    assert len(rows) > 5 and [row["line"] for row in rows] \
        == [int(line) for line in re.findall(r":(\d+)", answers)]
    assert tally.json("--debug-dir", "debug")["total"] == total
    listings = annotated(tally, "--debug-dir", "debug", "--asm")
    assert line_of("inlined") in {row.get("line") for row in listings["nested"]["instructions"]}


def test_loose_files_among_others_of_the_same_build(tally, stripped):
    for name in "a", "m", "z", "0", "lines":
        shutil.copy(stripped.binary, stripped.debug_file.parent / name)
    os.mkfifo(stripped.debug_file.parent / "fifo")
    stripped.debug_file.rename(stripped.debug_file.parent / "renamed")
    assert is_named(tally.folded("--debug-dir", "hidden"))


def test_debug_link_and_unstripped_binary(tally, stripped):
    linked = shutil.copy(stripped.debug_file, tally.directory)
    assert is_named(tally.folded())
    os.unlink(linked)
    shutil.copy(stripped.original, stripped.binary)
    assert is_named(tally.folded())


@needs_root
def test_default_directory(tally, stripped):
    stripped.install(tally.directory / "debug")
    script = 'mount --bind debug /usr/lib/debug && "$@"'
    in_namespace = ["unshare", "--mount", "sh", "-c", script, "sh"]
    assert "nested" in tally("report", under=in_namespace).stdout


def test_another_build_gives_no_names(tally, stripped, build):
    other = build("lines.c", "-O1")
    shutil.copy(other, stripped.debug_file)
    shutil.copy(other, tally.directory / "lines.debug")
    shutil.copy(other, stripped.binary)
    stripped.install(tally.directory / "debug")
    assert "nested" not in tally.folded("--debug-dir", "debug", "--debug-dir", "hidden").names()
    assert "no such directory" in tally.error("report", "--debug-dir", "nowhere")


def test_export_keeps_the_names(tally, stripped):
    tally("export", "--format", "tally", "--debug-dir", "hidden", "-o", "named.tally")
    assert is_named(tally.folded("named.tally"))


@pytest.mark.parametrize("is_right", [True, False])
def test_debuginfod(tally, stripped, server, build, is_right):
    served = tally.directory / f"served/buildid/{stripped.build_id}/debuginfo"
    served.parent.mkdir(parents=True)
    shutil.copy(stripped.debug_file if is_right else build("lines.c", "-O1"), served)
    assert ("nested" in tally("report", env=server.environment).stdout) == is_right
    assert f"/buildid/{stripped.build_id}/debuginfo" in server.requests
    assert "nested" not in tally("report", env=server.environment | {"DEBUGINFOD_URLS": ""}).stdout


@pytest.fixture
def silent_server():
    """The URL of a server on loopback that takes requests and never answers, and their count."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)

        def new_connections():
            try:
                listener.accept()[0].close()
            except BlockingIOError:
                return 0
            return 1 + new_connections()
        yield f"http://user:secret@127.0.0.1:{listener.getsockname()[1]}", new_connections


@pytest.mark.slow(unless="alone")
@pytest.mark.parametrize("company", ["alone", "beside another"])
def test_a_silent_server_is_waited_for_once(tally, build, server, silent_server, company):
    stripped = Stripped(tally, ["record", "--capture", "timer"], build("lines.c"))
    url, new_connections = silent_server
    working = server.environment["DEBUGINFOD_URLS"]
    environment = server.environment | {
        "DEBUGINFOD_URLS": url if company == "alone" else f"{working} {url}",
        "DEBUGINFOD_TIMEOUT": "1", "XDG_CACHE_HOME": str(tally.directory / "home")}
    said = tally("report", env=environment).stderr
    assert said.count("waiting for debug files from 127.0.0.1") == 1
    assert said.count("was silent for 1 s") == 1 and "secret" not in said
    assert new_connections()

    served = tally.directory / f"served/buildid/{stripped.build_id}/debuginfo"
    served.parent.mkdir(parents=True)
    shutil.copy(stripped.debug_file, served)
    again = tally("report", env=environment | {"DEBUGINFOD_URLS": f"{url} {working}"})
    assert again.stderr.count("is left out") == 1 and "nested" in again.stdout
    assert "nested" in tally("report", env=environment | {"DEBUGINFOD_URLS": url}).stdout
    assert not new_connections()


@pytest.mark.slow
def test_a_terminal_shows_the_wait_in_one_place(tally, build, server, silent_server):
    Stripped(tally, ["record", "--capture", "timer"], build("lines.c"))
    screen, terminal = pty.openpty()
    tally("report", stderr=terminal, env=server.environment | {
        "DEBUGINFOD_URLS": silent_server[0], "DEBUGINFOD_TIMEOUT": "1", "TERM": "xterm",
        "XDG_CACHE_HOME": str(tally.directory / "home")})
    first_line = os.read(screen, 1 << 16).decode().split("\n")[0]
    os.close(terminal)
    os.close(screen)
    assert first_line.startswith("\rtally: waiting for debug files") and "was silent" in first_line


def test_images_that_have_lines_are_not_looked_up(tally, recorder, build, server):
    program = build("lines.c")
    tally(*recorder, "--", program, "20000")
    tally("report", env=server.environment)
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]
    assert not any(build_id in request for request in server.requests)


@pytest.mark.parametrize("linker, is_certain", [("bfd", True), ("lld", False)])
def test_pprof_offsets_are_named_only_if_they_are_addresses(tally, recorder, build, linker,
                                                            is_certain):
    Stripped(tally, recorder, build("lines.c", f"-fuse-ld={linker}", "-Wl,--build-id"))
    tally("export", "--format", "pprof", "-o", "stripped.pb.gz")
    assert ("nested" in tally.folded("stripped.pb.gz", "--debug-dir", "hidden").names()) \
        == is_certain
