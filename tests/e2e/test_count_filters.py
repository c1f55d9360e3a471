"""Programs that confine themselves run under tally count as they do alone."""
import pytest

from harness import needs_root

WORK = 2002
USR_ONLY = ("bwrap --unshare-all --ro-bind /usr /usr --symlink usr/lib64 /lib64 "
            "--symlink usr/lib /lib --proc /proc").split()


@pytest.fixture
def program(build):
    return build("count_filters.c", "-w", "-pthread")


@pytest.mark.parametrize("mode", ["traps", "by_address", "keeps_the_numbers", "bare_threads",
                                  "closes_everything", "bad_pointers"])
def test_counted_whole(any_tally, program, mode):
    any_tally.count_as_native(program, mode)
    assert any_tally.selves("instructions")["work"] == WORK
    assert not any_tally.json()["gaps"]


@pytest.mark.parametrize("how", [[], ["--cache"]])
@pytest.mark.parametrize("mode", ["strict", "strict_thread", "all_threads_at_once",
                                  "forbids_the_start"])
def test_a_filter_that_forbids_counting_leaves_a_gap(tally, program, mode, how):
    alone = tally.finish(tally.spawn(program, mode)).stdout
    assert tally("count", *how, "--", program, mode).stdout == alone
    assert tally.selves("instructions")["work"] == WORK
    assert any("seccomp filter" in gap["text"] for gap in tally.json()["gaps"])


@needs_root
def test_a_sandbox_without_the_translators_file(tally, program):
    tally.count_as_native(*USR_ONLY, "--ro-bind", program, "/program", "env", "/program", "works")
    assert tally.selves("instructions")["work"] == WORK


@needs_root
def test_a_sandbox_without_the_translators_libraries(tally, build):
    program = build("count_filters.c", "-w", "-pthread", "-static")
    result = tally("count", "--", "bwrap", "--ro-bind", program, "/program", "/program", "works")
    assert result.stdout == "done\n"
    assert any("libraries are out of its reach" in gap["text"] for gap in tally.json()["gaps"])
