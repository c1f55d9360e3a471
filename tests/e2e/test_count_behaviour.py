"""Small programs see the same signals, processes and code under tally count as natively."""
import os
import re
import shutil
import signal

import pytest

from harness import NOBODY, PROGRAMS, needs_root, run

SIGNAL_FLAGS = ("-w", "-mno-red-zone", "-lm")
FATAL = {"fatal_overflow": signal.SIGSEGV, "blocked_fault": signal.SIGSEGV,
         "fatal_trap": signal.SIGTRAP}
REFUSED = {"sets_gs": "sets the gs register", "reads_gs": "uses the gs register",
           "old_system_call": "32-bit system call"}
TESTED_APART = {*FATAL, *REFUSED, "unknown_instruction", "count_descriptors",
                "without_descriptors", "filters_system_calls", "vsyscall"}
EXIT_32 = ".globl _start; _start: mov $1, %eax; mov $7, %ebx; int $0x80\n"


def modes_of(source):
    modes = re.findall(r"MODE\((\w+)\)", (PROGRAMS / source).read_text())
    return [mode for mode in modes if mode not in TESTED_APART]


@pytest.fixture
def processes(build):
    return build("count_processes.c", "-w")


@pytest.mark.parametrize("mode", modes_of("count_signals.c"))
def test_signals(tally, build, mode, translation):
    tally.count_as_native(build("count_signals.c", *SIGNAL_FLAGS), mode, how=translation)


@pytest.mark.parametrize("mode", FATAL)
def test_fatal_signals_keep_their_counts(tally, build, mode):
    tally("count", "--", build("count_signals.c", *SIGNAL_FLAGS), mode, status=128 + FATAL[mode])
    assert mode in tally.rows()


@pytest.mark.parametrize("mode", modes_of("count_processes.c"))
def test_processes(user_tally, processes, mode, translation):
    user_tally.count_as_native(processes, mode, how=translation)


@needs_root
def test_locking_all_memory_as_root(tally, processes):
    assert tally.count_as_native(processes, "locked_memory").stdout == "1\n"


@pytest.mark.parametrize("compiler, linking", [
    ("gcc", "-no-pie"), ("gcc", "-static"), ("gcc", "-static-pie"), ("musl-gcc", "-pie")])
def test_kinds_of_program(tally, build, compiler, linking):
    program = build("count_processes.c", "-w", linking, compiler=compiler)
    tally.count_as_native(program, "spawns")
    assert {"spawns", "identity"} <= set(tally.rows())


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitized_programs(tally, build, sanitizer, translation):
    program = build("count_processes.c", "-w", f"-fsanitize={sanitizer}")
    assert tally("count", *translation, "--", program, "exec_in_thread").stdout == "replaced\n"


@pytest.mark.parametrize("launcher", [
    "env -i", "env LD_PRELOAD=libjemalloc.so.2", "prlimit --nofile=8", "setsid --wait",
    "prlimit --stack=unlimited", "/lib64/ld-linux-x86-64.so.2",
    pytest.param("setpriv --reuid 65534", marks=needs_root),
    pytest.param("unshare --pid --fork", marks=needs_root)])
def test_launchers(tally, processes, launcher):
    tally.count_as_native(*launcher.split(), processes, "identity")
    assert "identity" in tally.rows()


@needs_root
@pytest.mark.parametrize("launcher", ["unshare --net", "unshare --net --fork"])
def test_children_without_a_network(tally, processes, launcher):
    tally.count_as_native(*launcher.split(), processes, "forks")
    assert "forks" in tally.rows()


@pytest.mark.parametrize("first_line", ["#!/bin/sh -e\n", ""])
def test_scripts(tally, first_line):
    script = tally.directory / "script"
    script.write_text(first_line + 'read line; echo "$0 $# $2 $line"; exit 3\n')
    script.chmod(0o755)
    result = tally("count", "--", "./script", "", "a b", input="in\n", status=3)
    assert result.stdout == "./script 2 a b in\n"


@pytest.mark.parametrize("mode", modes_of("count_code.c"))
def test_changing_code(tally, build, mode, translation):
    libraries = {name: str(build("count_code.c", "-w", "-shared", "-fPIC", f'-DANSWER="{answer}"'))
                 for name, answer in (("FIRST", 1), ("SECOND", 2))}
    tally.count_as_native(build("count_code.c", "-w", "-zexecstack"), mode, env=libraries,
                          how=translation)


def gap_kinds(tally):
    return [gap["kind"] for gap in tally.json()["gaps"]]


def test_running_out_of_descriptors_is_reported(any_tally, processes):
    result = any_tally("count", "--", processes, "without_descriptors")
    assert result.stdout == run(processes, "without_descriptors")
    assert "no descriptor to spare" in result.stderr
    assert "partly_recorded" in gap_kinds(any_tally)


@pytest.mark.parametrize("launcher, warning", [
    ("prlimit --as=400000000", "echo is not recorded: ulimit"),
    ("prlimit --data=400000000", "echo is not recorded: ulimit")])
def test_children_that_run_uncounted(tally, launcher, warning):
    result = tally("count", "--", *launcher.split(), "echo", "ran")
    assert result.stdout == "ran\n" and warning in result.stderr
    assert any(warning in gap["text"] for gap in tally.json()["gaps"])


def test_a_low_memory_limit_reaches_the_next_program(any_tally):
    result = any_tally("count", "--", "bash", "-c",
                       "ulimit -v 400000; ulimit -v; grep 'address space' /proc/self/limits; :")
    assert result.stdout.split() == "400000 Max address space 409600000 409600000 bytes".split()
    assert "holds only for programs that it runs" in result.stderr


def test_a_debugger_meets_its_own_program(tally, processes):
    result = tally("count", "--", "gdb", "-nx", "-batch", "-ex", "break forks", "-ex", "run",
                   "--args", processes, "forks")
    assert "Breakpoint 1, forks" in result.stdout and "a debugger traces it" in result.stderr


def test_counting_goes_on_after_the_vsyscall_page(tally, processes):
    assert tally("count", "--", processes, "vsyscall").stdout == "1\n"
    assert "after_vsyscall" in tally.rows()


def test_counting_goes_on_under_a_seccomp_filter(tally, processes):
    assert tally.count_as_native(processes, "filters_system_calls").stdout == "0\n"
    assert "exit" in tally.rows() and not gap_kinds(tally)


@pytest.mark.parametrize("mode", REFUSED)
def test_what_cannot_be_translated_is_refused(any_tally, processes, mode):
    result = any_tally("count", "--", processes, mode, status=125)
    assert re.search(f"{REFUSED[mode]}.* at 0x", result.stderr)
    assert "partly_recorded" in gap_kinds(any_tally)


@pytest.mark.parametrize("engine", ["heap", "count"])
def test_no_engine_starts_under_another_recorders_agent(tally, engine):
    result = tally("heap", "--", tally.binary, engine, "-o", "inner.tally", "--", "true",
                   status=125)
    assert "another recorder's" in result.stderr
    assert not (tally.directory / "inner.tally").exists()


def test_an_unknown_instruction_is_named_by_address(any_tally, build):
    program = build("count_processes.c", "-w", "-no-pie")
    address = int(re.search(r"(\w+) T unknown\n", run("nm", program))[1], 16)
    result = any_tally("count", "--", program, "unknown_instruction", status=128 + signal.SIGILL)
    assert f"does not know at {address:#x}" in result.stderr


def test_32_bit_programs(any_tally, build, tmp_path):
    source = tmp_path / "exit32.S"
    source.write_text(EXIT_32)
    program = build(source, "-m32", "-nostdlib", "-static")
    assert "32-bit" in any_tally.error("count", "--", program, status=125)
    # Not every kernel runs them.
    command = "sh", "-c", f"{program}; echo $?"
    result = any_tally("count", "--", *command)
    assert result.stdout == run(*command)
    assert "exit32 is not recorded: it is a 32-bit" in result.stderr


@pytest.mark.parametrize("arguments", [[], ["closes"]])
def test_threads_in_a_landlock_sandbox(any_tally, build, arguments):
    any_tally.count_as_native(build("count_landlock.c", "-pthread"), *arguments)
    assert any_tally.selves("instructions")["work"] == 4 * 2_000_002


@needs_root
def test_setuid_that_the_mount_ignores(tally):
    script = """mount -t tmpfs -o nosuid none "$0"; cp /usr/bin/id "$0"
        chown 1:1 "$0/id"; chmod 6755 "$0/id"; exec "$@" "$0/id" -u"""
    (tally.directory / "ignoring").mkdir()
    result = tally("count", "--", under=["unshare", "--mount", "sh", "-ec", script, "ignoring"])
    assert result.stdout == "0\n" and not tally.json()["gaps"] and tally.json()["total"] > 0


@needs_root
@pytest.mark.parametrize("mode, reason", [(0o6755, "setuid"), (0o711, "cannot be read")])
def test_programs_of_another_user(user_tally, disk_directory, mode, reason):
    program = shutil.copy(shutil.which("id"), disk_directory)
    os.chown(program, NOBODY - 1, NOBODY - 1)
    os.chmod(program, mode)
    assert reason in user_tally.error("count", "--", program, status=125)
    command = "env", program, "-u"
    result = user_tally("count", "--", *command)
    assert result.stdout == user_tally.finish(user_tally.spawn(*command)).stdout
    assert re.search(f"id is not recorded: .*{reason}", result.stderr)
