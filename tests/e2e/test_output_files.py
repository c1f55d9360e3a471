"""Whose files Tally writes, and that writing them costs nobody another file."""
import gzip
import os
import re
import shutil
import signal
import stat
import subprocess

import pytest

from harness import NOBODY, needs_root, wait_until
from profile_file import Profile

RECORDERS = pytest.mark.parametrize("engine", ["record", "heap", "count"])
FORMATS = ["folded", "pprof", "callgrind", "speedscope", "firefox", "svg", "sqlite", "igprof",
           "tally", "html"]
SUDO = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
PRIVATE_OUTPUTS = {
    "record -- true": "profile.tally",
    "heap -- true": "profile.tally",
    "count -- true": "profile.tally",
    "export --format tally -o out given.tally": "out",
    "export --format sqlite -o out given.tally": "out",
    "compare --runs 1 --keep a/b true true": "a/b/*.tally",
    "compat igprof -mp -z -o out true": "out",
    "compat valgrind --tool=callgrind true": "callgrind.out.*",
}
PRECIOUS = {"text": b"int main;\n", "gzip": gzip.compress(b"notes\n"), "yaml": b"version: 1\n",
            "page": b"<!DOCTYPE html><title>Mine</title>", "byte": b"\0"}


def write_given(tally):
    return Profile().spin("main;work", 10).write(tally.directory / "given.tally")


def names(tally):
    return sorted(path.name for path in tally.directory.iterdir())


def command_of(tally, path):
    return tally("report", path).stdout.split(" · ")[0]


def check_private(tally, command, pattern, owner, **options):
    write_given(tally)
    tally(*command.split(), umask=0, **options)
    paths = list(tally.directory.glob(pattern))
    assert paths
    for path in paths:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        folders = path.parents[:len(path.relative_to(tally.directory).parts) - 1]
        assert {part.stat().st_uid for part in (path, *folders)} == {owner}


@pytest.mark.parametrize("command", PRIVATE_OUTPUTS)
def test_profiles_are_private(user_tally, command):
    """A caller's variables mean nothing to an ordinary user, as under sudo -u."""
    check_private(user_tally, command, PRIVATE_OUTPUTS[command],
                  user_tally.directory.stat().st_uid, env={"SUDO_UID": "1"})


@needs_root
@pytest.mark.parametrize("command, pattern", [
    *PRIVATE_OUTPUTS.items(), ("compat operf true", "oprofile_data/samples/current/*.tally")])
def test_profiles_belong_to_the_caller_of_sudo(tally, command, pattern):
    check_private(tally, command, pattern, NOBODY, env=SUDO)


def test_modes_of_files_that_were_there(tally):
    given = write_given(tally)
    shutil.copy(given, tally.profile)
    tally("heap", "--", "true")
    shutil.copy(given, tally.directory / "replaced")
    tally("export", "--format", "tally", "-o", "replaced", given)
    with open(tally.directory / "redirected", "wb") as out:
        tally("export", "--format", "sqlite", given, stdout=out)
    tally("export", "--format", "svg", "-o", "picture", given)
    assert {name: stat.S_IMODE((tally.directory / name).stat().st_mode) for name in names(tally)} \
        == {"given.tally": 0o644, "picture": 0o644, "profile.tally": 0o600,
            "profile.tally.old": 0o600, "replaced": 0o600, "redirected": 0o600}


@pytest.mark.parametrize("command, status", [
    ("record -o FILE -- touch ran", 125), ("heap -o FILE -- touch ran", 125),
    ("count -o FILE -- touch ran", 125), ("stat -o FILE -- touch ran", 125),
    ("compat igprof -mp -o FILE touch ran", 125),
    ("compat valgrind -q --tool=callgrind --callgrind-out-file=FILE touch ran", 1),
    *((f"export --format {format} -o FILE given.tally", 2) for format in FORMATS)])
def test_other_files_are_not_replaced(tally, command, status):
    write_given(tally)
    for name, content in PRECIOUS.items():
        (tally.directory / name).write_bytes(content)
    (tally.directory / "link").symlink_to("text")
    before = names(tally)
    for name in *PRECIOUS, "link":
        error = tally.error(*command.replace("FILE", name).split(), status=status)
        assert f"cannot replace {name}: it is not" in error
    assert names(tally) == before
    assert {name: (tally.directory / name).read_bytes() for name in PRECIOUS} == PRECIOUS


@pytest.mark.parametrize("format", FORMATS)
def test_export_replaces_its_own_kind_but_no_recording(tally, format):
    given = write_given(tally)
    (tally.directory / "out").touch()
    for _ in range(2):
        tally("export", "--format", format, "-o", "out", given)
    if format != "tally":
        shutil.copy(given, tally.profile)
        tally.error("export", "--format", format, "-o", tally.profile, given)
        assert tally.profile.read_bytes() == given.read_bytes()


@pytest.mark.parametrize("command", [
    "stat -o out -- true", "stat --format csv -o out -- true", "stat --format json -o out -- true",
    "stat -r 2 -o out -- true", "stat -I 20ms -o out -- sleep 0.1", "stat --by thread -o out true",
    "compat igprof -mp -z -o out true", "compat igprof -o out true",
    "compat valgrind --tool=callgrind --callgrind-out-file=out true"])
@needs_root
def test_a_command_replaces_its_earlier_output(tally, command):
    for _ in range(2):
        tally(*command.split())
        assert (tally.directory / "out").stat().st_size


def test_callgrind_dump_does_not_replace_another_file(tally, build):
    (tally.directory / "out.1").write_text("a manual page\n")
    result = tally("compat", "valgrind", "--tool=callgrind", "--callgrind-out-file=out",
                   "--dump-after=main", build("hog.c"), 1, status=None)
    assert "cannot replace" in result.stderr and "out.1" in result.stderr
    assert (tally.directory / "out.1").read_text() == "a manual page\n"


def test_foreign_file_under_the_old_name_is_kept(tally):
    tally("heap", "--", "true")
    old = tally.directory / "profile.tally.old"
    old.write_text("mine")
    assert old.name in tally.error("heap", "--", "true", status=125)
    assert old.read_text() == "mine"


def test_empty_and_dangling_names_are_taken(any_tally):
    any_tally.finish(any_tally.spawn("sh", "-c", "touch empty; ln -s nowhere dangling"))
    for name in "empty", "dangling":
        assert len(any_tally("heap", "-o", name, "--", "true").stderr.splitlines()) == 1
        assert command_of(any_tally, name) == "true"
    assert names(any_tally) == ["dangling", "empty"]


def test_pipes_and_devices_are_written_as_they_are(user_tally):
    user_tally.finish(user_tally.spawn("mkfifo", "-m", "644", "pipe"))
    reader = user_tally.spawn("sh", "-c", "cat pipe > copy")
    user_tally("heap", "-o", "pipe", "--", "true")
    user_tally.finish(reader)
    assert user_tally.json("copy")["gaps"] == []
    assert (user_tally.directory / "pipe").stat().st_mode == stat.S_IFIFO | 0o644
    user_tally("heap", "-o", os.devnull, "--", "true")
    user_tally("export", "--format", "tally", "-o", os.devnull, "copy")
    assert names(user_tally) == ["copy", "pipe"]


@pytest.mark.parametrize("command, mention", [
    ("export --format folded -o /dev/stdout given.tally", "main;work"),
    pytest.param("stat -o /dev/stdout -- true", "elapsed", marks=needs_root),
    pytest.param("compat ocount -e page-faults -f /dev/fd/1 true", "page-faults",
                 marks=needs_root)])
def test_log_behind_a_descriptor_is_added_to(tally, command, mention):
    write_given(tally)
    log = tally.directory / "log"
    log.write_text("earlier\n")
    with open(log, "a") as out:
        tally(*command.split(), stdout=out)
    assert log.read_text().startswith("earlier\n") and mention in log.read_text()


def test_read_only_folder_is_refused_before_the_command_runs(user_tally):
    user_tally.finish(user_tally.spawn("mkdir", "-m", "555", "shut"))
    error = user_tally.error("heap", "-o", "shut/out", "--", "touch", "ran", status=125)
    assert "Permission denied" in error and names(user_tally) == ["shut"]


def test_runs_in_a_row_rotate_silently(any_tally):
    script = 'for n in 1 2 3 4; do "$0" heap -- true $n; done'
    result = any_tally.finish(any_tally.spawn("sh", "-c", script, any_tally.binary))
    assert len(result.stderr.splitlines()) == 4
    assert [command_of(any_tally, name) for name in names(any_tally)] == ["true 4", "true 3"]


@pytest.mark.parametrize("failure", ["exit 3", "kill -KILL $$"])
def test_failed_runs_leave_the_last_good_profile(any_tally, failure):
    any_tally("heap", "--", "true", "good")
    for _ in range(3):
        result = any_tally("heap", "--", "sh", "-c", failure, status=None)
        assert command_of(any_tally, "profile.tally.old") == "true good"
    assert "profile.tally.failed" in result.stderr
    any_tally("heap", "--", "true", "mended")
    assert command_of(any_tally, "profile.tally.old") == "true good"
    assert command_of(any_tally, "profile.tally") == "true mended"


def test_failed_runs_of_operf_leave_the_last_good_session(any_tally):
    def command_in(session):
        [path] = (any_tally.directory / "oprofile_data/samples" / session).glob("*.tally")
        return command_of(any_tally, path)

    any_tally("compat", "operf", "true")
    for number in range(3):
        any_tally("compat", "operf", "false", number, status=None)
    assert [command_in(name) for name in ("previous", "previous.failed", "current")] == \
        ["true", "false 1", "false 2"]


@needs_root
def test_user_goes_on_with_the_files_of_sudo(tally, user_tally):
    for command in "compat operf true", "heap -- true":
        for _ in range(2):
            tally(*command.split(), env=SUDO, cwd=user_tally.directory)
        user_tally(*command.split())
    assert {path.stat().st_uid for path in user_tally.directory.rglob("*")} == {NOBODY}


def test_killed_recorder_leaves_the_last_good_profile(tally):
    tally("heap", "--", "true", "good")
    recorder = tally.start("heap", "--", "cat", stdin=subprocess.PIPE)
    old = tally.directory / "profile.tally.old"
    wait_until(lambda: old.exists() and not old.samefile(tally.profile), "the recording")
    os.killpg(recorder.pid, signal.SIGKILL)
    tally.finish(recorder, status=None)
    tally("heap", "--", "true", "next")
    assert command_of(tally, old) == "true good"


def check_each_kept(tally, stderr, commands):
    printed = re.findall(r" in (\S+) · next", stderr)
    assert sorted(printed) == [name for name in names(tally) if name != "Makefile"]
    assert sorted(command_of(tally, name) for name in printed) == commands


@RECORDERS
def test_recorders_that_run_together_each_keep_a_file(any_tally, engine):
    recorders = [any_tally.start(engine, "--", "head", f"-n{n}", stdin=subprocess.PIPE)
                 for n in range(1, 5)]
    wait_until(lambda: len(list(any_tally.directory.glob("profile*"))) == 4, "four files")
    stderr = "".join(any_tally.finish(recorder, input="").stderr for recorder in recorders)
    check_each_kept(any_tally, stderr, [f"head -n{n}" for n in range(1, 5)])


@pytest.mark.parametrize("launcher", ["make -s -j2", "seq 6 | xargs -P2 -n1 $TALLY heap -- true"])
def test_short_tasks_of_a_parallel_job_each_keep_a_file(tally, launcher):
    (tally.directory / "Makefile").write_text(
        "all: 1 2 3 4 5 6\n1 2 3 4 5 6:\n\t$(TALLY) heap -- true $@\n")
    result = tally.finish(tally.spawn("sh", "-c", launcher,
                                      env={"TALLY": str(tally.binary), "MAKEFLAGS": ""}))
    check_each_kept(tally, result.stderr, [f"true {n}" for n in range(1, 7)])


def once_there(script):
    return "sh", "-c", f"until [ -s out/p.tally ]; do sleep 0.01; done; {script}"


@pytest.mark.parametrize("script", ["rm out/p.tally", "rm -r out", ": > out/p.tally",
                                    "rm out/*; sleep 1.5; rm -f out/*"])
@RECORDERS
def test_profile_that_the_command_removes_is_put_back(user_tally, build, engine, script):
    user_tally.finish(user_tally.spawn("mkdir", "out"))
    user_tally(engine, "-o", "out/p.tally", "--", *once_there(f"{build('hog.c')} 1000; {script}"))
    [path] = (user_tally.directory / "out").iterdir()
    assert (path.name, stat.S_IMODE(path.stat().st_mode)) == ("p.tally", 0o600)
    report = user_tally.json(path)
    assert "file_cut" not in [gap["kind"] for gap in report["gaps"]]
    assert "work" in user_tally.rows(path)


def test_what_the_command_wrote_in_its_place_stays(tally):
    (tally.directory / "out").mkdir()
    result = tally("heap", "-o", "out/p.tally", "--",
                   *once_there("echo mine > new; mv new out/p.tally"))
    assert (tally.directory / "out/p.tally").read_text() == "mine\n"
    assert tally.json(re.search(r" in (\S+) · next", result.stderr)[1])["gaps"] == []


@pytest.mark.parametrize("options", [(), ("--duration", "1ms")], ids=["whole", "duration"])
def test_profile_outlives_its_working_folder(tally, options):
    folder = tally.directory / "build"
    folder.mkdir()
    tally("heap", *options, "--", "sh", "-c", "sleep 0.3; cd ..; rm -r build", cwd=folder)
    assert command_of(tally, folder / "profile.tally").startswith("sh -c")


def test_profile_that_cannot_be_put_back_is_an_error(user_tally):
    user_tally.finish(user_tally.spawn("mkdir", "out"))
    error = user_tally.error("heap", "-o", "out/p.tally", "--",
                             *once_there("rm out/*; chmod 555 out"), status=125)
    assert "cannot be put back: Permission denied" in error
