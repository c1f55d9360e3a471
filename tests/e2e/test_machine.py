"""tally record on a whole machine, always filtered to the test's own processes."""
import json
import os
import shutil
import subprocess

import pytest

from harness import PARANOID, TOLERANCE, about, let_run, needs_root

pytestmark = needs_root

# A CPU's timer runs on while processes take turns, so on a busy machine each turn rounds the count.
RECORD = ["record", "-F", "9999"]
CPUS = sorted(os.sched_getaffinity(0))


def processes(tally):
    return {row["name"].split()[0] for row in tally.json("--by", "process", "--all")["rows"]}


@pytest.fixture
def start_server(tally, own_program):
    def start_server(*under):
        server = tally.spawn(*under, own_program("server.c"), stdin=subprocess.PIPE)
        server.stdout.readline()
        return server
    return start_server


def test_image_takes_its_processes_from_their_start(tally, own_program, start_server):
    start_server()
    split = own_program("split.c")
    tally(*RECORD, "--image", split, "--", "sh", "-c", f"{split}; {split}")
    stacks = tally.folded().user()
    assert stacks.through("main", "sixty", "spin").total() == about(240)
    assert stacks.through("main", "ten", "spin").total() == about(40)
    assert not stacks.through("spin").truncated()
    assert processes(tally) == {"split"}


@pytest.mark.parametrize("image", ["{directory}/server", "./server", "{directory}/ser*"])
def test_image_finds_a_running_process(tally, start_server, image):
    start_server()
    tally("record", "--image", image.format(directory=tally.directory), "--duration", "500ms")
    assert tally.folded().user().share("main", "serve") > 0.9
    assert processes(tally) == {"server"}


def test_image_may_be_a_library(tally, build, own_program):
    library = shutil.copy(build("split.c", "-shared", "-fPIC", name="libsplit.so"), tally.directory)
    family = own_program("family.c")
    tally(*RECORD, "--image", library, "--", "sh", "-c",
          f"{family} work; LD_PRELOAD={library} {family} work")
    assert tally.folded().through("work").total() == about(100)


@pytest.mark.parametrize("mode", ["fork_in_thread", "exec_in_thread", "main_exits_first"])
def test_image_keeps_threads_and_children(tally, own_program, mode):
    family = own_program("family.c")
    tally(*RECORD, "--image", family, "--", family, mode)
    assert tally.folded().through("work", "spin").total() == about(100)


def test_cgroup_takes_old_and_new_processes_below_it(tally, capture, cgroup, start_server, build):
    start_server(*cgroup.enter)
    tally(*RECORD, "--capture", capture, "--cgroup", cgroup.path, "--", "sh", "-c",
          f'{build("family.c")} work; exec "$@"', "sh", *cgroup.enter, build("split.c"))
    stacks = tally.folded().user()
    assert stacks.through("main", "sixty", "spin").total() == about(120)
    assert stacks.through("main", "serve")
    assert "work" not in stacks.names()


def test_process_group_takes_later_members(tally, build, start_server):
    start_server()
    shell = tally.spawn("sh", "-c", f"read go < fifo; {build('split.c')}; echo > back; read go",
                        stdin=subprocess.PIPE, preexec_fn=lambda: [
                            os.mkfifo(name) for name in ("fifo", "back")])
    tally(*RECORD, "--pgrp", shell.pid, "--", "sh", "-c", "echo > fifo; read done < back")
    stacks = tally.folded()
    assert stacks.through("spin").total() == about(200)
    assert "serve" not in stacks.names()


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_cpu_list_leaves_out_other_cpus(tally, own_program):
    family, split = own_program("family.c"), own_program("split.c")
    tally(*RECORD, "--image", family, "--image", split, "-C", CPUS[1], "--", "sh", "-c",
          f"taskset -c {CPUS[0]} {family} work; taskset -c {CPUS[1]} {split}")
    assert tally.folded().through("spin").total() == about(200)
    assert processes(tally) == {"split"}


def test_time_in_the_kernel_continues_the_users_stack(tally):
    dd = shutil.copy("/bin/dd", tally.directory)
    tally("record", "--image", dd, "--", dd, "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=80")
    stacks = tally.folded()
    in_kernel = stacks.where(lambda stack: "vfs_read_[k]" in stack and "__libc_start_main" in stack)
    assert in_kernel.total() > 0.8 * stacks.total()


def test_32_bit_process_has_named_leaves_and_cut_stacks(tally, own_program):
    split = own_program("split.c", "-m32")
    try:
        subprocess.run(split, check=True)
    except OSError:
        pytest.skip("needs a kernel that runs 32-bit programs")
    tally(*RECORD, "--image", split, "--", split)
    assert tally.folded().through("[truncated]", "spin").total() == about(200)


def test_waits_of_a_chosen_image(tally):
    sleep = shutil.copy("/bin/sleep", tally.directory)
    tally("record", "--wall", "--image", sleep, "--", sleep, "0.3")
    assert tally.folded("-m", "blocked").through("clock_nanosleep").total() == about(300)


def test_short_processes_all_get_names(tally, cgroup):
    tally(*RECORD, "--cgroup", cgroup.path, "--", *cgroup.enter, "sh", "-c",
          "for i in $(seq 500); do /bin/true; done")
    stacks = tally.folded().user()
    assert stacks.through("_dl_start")
    assert stacks.truncated().total() < 0.03 * stacks.total()


def test_several_unwinding_threads_give_the_same_stacks(tally, cgroup, build):
    split = build("split.c")
    tally(*RECORD, "--cgroup", cgroup.path, "--", *cgroup.enter, "sh", "-c",
          f"{split} & {split} & {split}; wait", env={"TALLY_UNWINDERS": "3"})
    stacks = tally.folded().user().through("spin")
    assert stacks.total() == about(600) and not stacks.truncated()
    assert stacks.share("main", "thirty", "spin") == pytest.approx(0.3, rel=TOLERANCE)


def test_stat_counts_a_cgroup(tally, cgroup, build):
    output = tally("stat", "--cgroup", cgroup.path, "-e", "task-clock", "--format", "json", "-o",
                   "-", "--", "sh", "-c", f'{build("family.c")} work; exec "$@"', "sh",
                   *cgroup.enter, build("split.c")).stdout
    assert json.loads(output)["rows"][0]["value"] == about(200)


@pytest.mark.skipif(PARANOID > 2, reason="needs perf_event_paranoid <= 2")
def test_own_process_group_needs_no_privilege(user_tally, build):
    server = user_tally.spawn(build("server.c"), stdin=subprocess.PIPE)
    server.stdout.readline()
    user_tally("record", "--pgrp", server.pid, "--duration", "300ms")
    assert user_tally.folded().share("main", "serve") > 0.9
    output = user_tally("stat", "--pgrp", server.pid, "--duration", "200ms", "-e", "task-clock",
                        "--format", "json", "-o", "-").stdout
    assert json.loads(output)["rows"][0]["value"] > 0


def test_file_tells_its_scope(tally, start_server):
    server = start_server()
    let_run(server.pid, 10)
    tally("record", "-a", "--pgrp", server.pid, "--duration", "100ms")
    assert f"process group {server.pid}" in tally("report").stdout.splitlines()[0]


@pytest.mark.parametrize("arguments, cause", [
    ("--image ./missing", "there is no image ./missing"),
    ("--image {own} --cgroup /no/such", "there is no cgroup /no/such"),
    ("--image {own} --cgroup .", "there is no cgroup ."),
    ("--pgrp 2147483647", "there is no process group"),
    ("--image {own} -C 0-x", "0-x"),
    ("--image {own} -C 4000", "4000"),
    ("--image {own} -p {pid}", "-p goes with none of"),
    ("--image {own} --capture perf", "need the bpf capture"),
    ("--image {own} --vmlinux {own}", "kernel"),
    ("--image {own} --buffer-size 1K", "from 1M to 1G")])
def test_bad_choice_is_refused(tally, own_program, arguments, cause):
    words = arguments.format(own=own_program("split.c"), pid=os.getpid()).split()
    assert cause in tally.error("record", *words, "--duration", "100ms", status=125)
    assert not tally.profile.exists()


def test_ordinary_user_is_told_what_a_machine_needs(user_tally, cgroup):
    assert "root" in user_tally.error("record", "--cgroup", cgroup.path, "--duration", "100ms",
                                      status=125)
