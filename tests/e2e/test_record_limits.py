"""Bad input, missing privileges and scarce resources."""
import os
import re
import shutil
import stat

import pytest

from harness import MS, PARANOID, TOLERANCE, about, needs_perf_events, needs_root
from profile_file import Profile

pytestmark = needs_perf_events
needs_user_perf_events = pytest.mark.skipif(PARANOID > 2, reason="needs perf_event_paranoid <= 2")


def assert_split(tally):
    work = tally.folded().through("spin")
    assert not work.truncated()
    assert work.share("main", "sixty", "spin") == pytest.approx(0.6, rel=TOLERANCE)


def lines_about(word, result):
    return [line for line in result.stderr.splitlines() if word in line.lower()]


@pytest.mark.parametrize("arguments, mention", [
    ("", "command"),
    ("--", "command"),
    ("--frobnicate -- true", "--frobnicate"),
    ("-F 0 -- true", "-F"),
    ("-F -5 -- true", "-F"),
    ("-F fast -- true", "fast"),
    ("--duration soon -- true", "soon"),
    ("--capture magic -- true", "magic"),
    ("-p nobody", "nobody"),
    ("-p 4194305", "4194305"),  # above the kernel's largest pid
    ("-o absent/out.tally -- true", "absent/out.tally"),
])
def test_bad_arguments(tally, arguments, mention):
    assert mention in tally.error("record", *arguments.split(), status=125)
    assert not list(tally.directory.iterdir())


@pytest.mark.parametrize("command, status", [
    ("no-such-program", 127), ("./absent", 127), ("./plain.txt", 126), ("./", 126)])
def test_command_that_cannot_run_costs_no_profile(tally, recorder, tmp_path, command, status):
    (tmp_path / "plain.txt").write_text("text")
    previous = Profile().spin("main", 1).write(tally.profile).read_bytes()
    assert command in tally.error(*recorder, "--", command, status=status)
    assert tally.profile.read_bytes() == previous


def test_output_that_is_a_directory_stays_in_place(tally, tmp_path):
    (tmp_path / "results").mkdir()
    assert "results" in tally.error("record", "-o", "results", "--", "touch", "ran", status=125)
    assert [path.name for path in tmp_path.iterdir()] == ["results"]


@needs_root
def test_output_that_is_a_device_stays_in_place(tally, disk_directory):
    device = disk_directory / "null"
    os.mknod(device, stat.S_IFCHR | 0o666, os.stat("/dev/null").st_rdev)
    tally("record", "-o", device, "--", "true")
    assert device.is_char_device()


@needs_user_perf_events
def test_unwritable_output_is_refused_before_the_command_runs(user_tally):
    (user_tally.directory / "closed").mkdir(0o555)
    line = user_tally.error("record", "-o", "closed/out", "--", "touch", "ran", status=125)
    assert "closed/out" in line and "Permission denied" in line and "-o" in line
    assert not (user_tally.directory / "ran").exists()


@needs_root
def test_full_disk(tally, recorder, build, tmp_path):
    (tmp_path / "disk").mkdir()
    on_small_disk = ["unshare", "--mount", "sh", "-c", """
        mount -t tmpfs -o size=256k none disk && "$@"
        status=$?; cp disk/out profile.tally; exit $status""", "sh"]
    # The compiler brings more new names than fit in the file's last, half-used block.
    script = f"""
        {build("split.c")}
        until {tally.binary} export --format folded disk/out 2>&1 |
            grep -q sixty; do sleep 0.1; done
        cat /dev/zero > disk/filler 2> /dev/null
        echo '#include <regex>' | g++ -fsyntax-only -x c++ -
        sleep 1
        echo done"""
    result = tally(*recorder, "-o", "disk/out", "--", "sh", "-c", script, under=on_small_disk,
                   status=125)
    assert result.stdout == "done\n"
    assert len(lines_about("no space left", result)) == 1
    assert tally.folded().through("main", "sixty", "spin")


def test_file_size_limit(tally, recorder, build):
    result = tally(*recorder, "--", "sh", "-c", f"{build('split.c')}; echo done",
                   under=["prlimit", "--fsize=1200"], status=125)
    assert result.stdout == "done\n"
    assert len(lines_about("too large", result)) == 1


def test_few_descriptors(tally, record, build):
    # Each copy is one more image to keep track of.
    script = f"for i in $(seq 60); do cp {build('named.c')} copy$i; ./copy$i 5; done"
    stacks = record("sh", "-c", script, under=["prlimit", f"--nofile={32 + 5 * os.cpu_count()}"])
    assert stacks.through("main", "work").total() == about(300)


def test_too_few_descriptors(tally, recorder):
    line = tally.error(*recorder, "--", "true", under=["prlimit", "--nofile=6"], status=125)
    assert "ulimit -n" in line


@needs_root
def test_best_capture_is_chosen_in_silence(tally):
    assert not lines_about("capture", tally("record", "--", "true"))
    assert "bpf" in tally("info").stdout


def test_refused_bpf_falls_back_to_perf(tally, build):
    result = tally("record", "--", build("split.c"), under=[build("refuse.c"), "bpf"])
    line, = lines_about("bpf", result)
    assert "perf" in line
    assert_split(tally)


@pytest.mark.parametrize("call, capture", [("bpf", "bpf"), ("perf_event_open", "perf")])
def test_refused_capture_is_explained(tally, build, call, capture):
    line = tally.error("record", "--capture", capture, "--", "touch", "ran",
                       under=[build("refuse.c"), call], status=125)
    assert re.search("seccomp|container|root|CAP_", line)
    assert not list(tally.directory.iterdir())


@needs_root
@pytest.mark.skipif(PARANOID < 2, reason="needs perf_event_paranoid = 2")
def test_hidden_kernel_addresses_give_no_wrong_names(tally, record, build):
    record(build("places.c"), "kernel", under=["setpriv", "--bounding-set=-syslog"])
    stacks = tally.folded()
    assert stacks.through("main", "kernel").total() == about(150)
    kernel_names = {name for name in stacks.names() if name.endswith("_[k]")}
    assert kernel_names and not any(re.fullmatch(r"\w+_\[k]", name) for name in kernel_names)


@needs_user_perf_events
@pytest.mark.parametrize("locked_bytes", [
    None, pytest.param(65536, marks=needs_root), pytest.param(0, marks=needs_root)])
def test_ordinary_user(user_tally, build, locked_bytes):
    limit = []
    if locked_bytes is not None:
        limit = ["prlimit", f"--memlock={locked_bytes}"]
        # What is left is an allowance for each user, which tests beside this one would use up.
        user_tally.user = 60000 + locked_bytes // 65536
        os.chown(user_tally.directory, user_tally.user, -1)
    result = user_tally("record", "--", build("split.c"), under=limit)
    assert len(lines_about("capture", result)) == 1
    assert_split(user_tally)


@needs_root
@needs_user_perf_events
def test_capabilities_are_enough_for_bpf(user_tally, build):
    user, user_tally.user = user_tally.user, None
    user_tally("record", "--capture", "bpf", "--", build("split.c"), under=[
        "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups",
        "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"])
    assert_split(user_tally)


@pytest.mark.skipif(PARANOID != 2, reason="needs perf_event_paranoid = 2")
def test_ordinary_user_is_told_of_unseen_kernel_time(user_tally, build):
    user_tally("record", "--", build("places.c"), "kernel")
    assert not [name for name in user_tally.folded().names() if name.endswith("_[k]")]
    assert re.search(r"\d ms.*kernel|kernel.*\d ms", user_tally("report").stdout)


@needs_user_perf_events
def test_ordinary_user_is_told_of_a_program_out_of_reach(user_tally, build):
    program = shutil.copy(build("named.c"), user_tally.directory / "secret")
    assert not lines_about("not sampled", user_tally("record", "--", program))
    program.chmod(0o111)
    assert "secret" in lines_about("not sampled", user_tally("record", "--", program, 500))[0]
    assert "unreadable program" in user_tally("report").stdout


@needs_user_perf_events
def test_ordinary_user_attaches_to_an_own_process(user_tally, build):
    program = user_tally.spawn(build("named.c"), 60000)
    user_tally("record", "-p", program.pid, "--duration", "300ms")
    assert user_tally.folded().share("main", "work") > 0.9


@needs_root
def test_ordinary_user_cannot_attach_to_another_users_process(tally, user_tally):
    program = tally.spawn("sleep", "60")
    line = user_tally.error("record", "-p", program.pid, status=125)
    assert str(program.pid) in line and re.search("root|sudo", line)


@needs_root
@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_workers_that_live_for_less_than_a_period(tally, build, kind):
    program = build("short_workers.c")
    # Another program's young threads pass the same clocks, and must stay out of the profile.
    tally.spawn(build("short_workers.c", name="bystander"), kind, 2000)
    spent = int(tally("record", "--", program, kind, 4000).stdout)
    assert tally.folded().through("work").total() == about(spent / MS)
    assert set(tally.rows("--by", "process")) == {"short_workers"}


def test_short_workers_are_a_gap_without_bpf(tally, build):
    tally("record", "--capture", "perf", "--", build("short_workers.c"), "processes", 500)
    assert "unsampled" in [gap["kind"] for gap in tally.json()["gaps"]]
