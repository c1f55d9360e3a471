"""make install and make uninstall."""
import os
import re

import pytest

from harness import run
from installing import Checkout, check_tree_works, listing


@pytest.fixture
def checkout(user_tally):
    return Checkout(user_tally)


@pytest.fixture
def prefix(user_tally):
    return user_tally.directory / "a prefix"


def test_tree_works_when_moved_and_without_the_checkout(any_tally, build):
    checkout = Checkout(any_tally)
    checkout.make("install", PREFIX=any_tally.directory / "first place")
    checkout.remove()
    moved = (any_tally.directory / "first place").rename(any_tally.directory / "second place")
    check_tree_works(moved, any_tally, build)


def test_destdir_holds_everything_and_is_named_nowhere(checkout, user_tally):
    stage = user_tally.directory / "the stage"
    before = listing(checkout.path)
    checkout.make("install", DESTDIR=stage, PREFIX="/usr")
    assert listing(checkout.path) == before
    assert os.listdir(stage / "usr/bin") == ["tally"]
    assert sorted(os.listdir(stage)) == ["etc", "usr"]
    assert os.listdir(stage / "etc") == ["tally.conf"]
    assert sorted(os.listdir(stage / "usr/share/doc/tally")) == [
        "CHANGELOG.md", "LICENSE", "README.md", "docs"]
    assert not any(".wants" in name for name in listing(stage))
    assert "\nExecStart=/usr/bin/tally daemon --config /etc/tally.conf\n" in (
        stage / "usr/lib/systemd/system/tally.service").read_text()
    for path in stage.rglob("*"):
        assert path.stat().st_mode & 0o777 in (0o644, 0o755), path
        assert path.is_dir() or b"the stage" not in path.read_bytes(), path

    checkout.make("uninstall", DESTDIR=stage, PREFIX="/usr")
    assert listing(stage) == set()


def test_unit_names_the_real_places(checkout, prefix):
    settings = prefix.with_name("100% settings")
    checkout.make("install", PREFIX=prefix, SYSCONFDIR=settings)
    unit = prefix / "lib/systemd/system/tally.service"
    assert re.search("^ExecStart=(.*)", unit.read_text(), re.MULTILINE)[1] == (
        f'"{prefix}/bin/tally" daemon --config "{prefix.parent}/100%% settings/tally.conf"')
    assert (settings / "tally.conf").exists()
    checkout.make("uninstall", PREFIX=prefix)
    assert not settings.exists() and not prefix.exists()


def test_uninstall_removes_only_ours_and_needs_no_build(checkout, prefix, user_tally):
    user_tally.finish(user_tally.spawn("mkdir", "-p", prefix / "include", prefix / "bin"))
    (prefix / "bin/valgrind").write_text("the real one")
    before = listing(prefix)
    checkout.make("install", PREFIX=prefix)
    (prefix / "share/man/man1/tally-ho.1").write_text("someone else's")
    moved = prefix.rename(prefix.with_name("moved"))
    run("rm", "-r", checkout.path / "build")

    checkout.make("uninstall", PREFIX=moved)
    assert listing(moved) - before == {
        "share", "share/man", "share/man/man1", "share/man/man1/tally-ho.1"}
    assert before <= listing(moved)
    assert (moved / "bin/valgrind").read_text() == "the real one"
    assert "nothing" in checkout.make("uninstall", PREFIX=moved).stdout


def test_upgrade_drops_old_files_and_keeps_only_an_edited_configuration(checkout, prefix):
    configuration = prefix / "etc/tally.conf"
    (checkout.path / "docs/old.md").write_text("gone in the next version")
    checkout.make("install", PREFIX=prefix)
    assert (prefix / "share/doc/tally/docs/old.md").exists()
    (checkout.path / "docs/old.md").unlink()
    (checkout.path / "packaging/tally.conf").write_text("# the next version\n")
    checkout.make("install", PREFIX=prefix)
    assert not (prefix / "share/doc/tally/docs/old.md").exists()
    assert configuration.read_text() == "# the next version\n"

    configuration.write_text("frequency = 99\n")
    for target in "install", "uninstall":
        assert f"Kept {configuration}" in checkout.make(target, PREFIX=prefix).stdout
        assert configuration.read_text() == "frequency = 99\n"
    assert listing(prefix) == {"etc", "etc/tally.conf"}


def test_failed_installation_says_why_and_can_be_removed(checkout, prefix, user_tally):
    user_tally.finish(user_tally.spawn("mkdir", "-p", "-m", "555", prefix / "include"))
    error = checkout.make("install", status=2, PREFIX=prefix).stderr
    assert "Permission denied; use sudo" in error and "Traceback" not in error
    checkout.make("uninstall", PREFIX=prefix)
    assert listing(prefix) == {"include"}
