"""The time that a daemon's folder does not cover."""
import pytest

from stand_ins import MIDNIGHT, downtime, gap_kinds, write_daemon_file


@pytest.fixture
def folder(tally):
    return tally.directory / "data"


def at(offset):
    return f"@{MIDNIGHT + offset}"


def test_rotation_is_no_gap(tally, folder):
    for offset, seconds in (0, 10), (10, 11), (20, 10):
        write_daemon_file(folder, offset, seconds)
    for options in (), ("--since", at(5), "--until", at(30)), ("--until", at(15)):
        assert gap_kinds(tally, *options, folder) == []
    assert not tally("report", folder).stderr
    assert "series-file" not in tally("info", folder).stdout


@pytest.mark.parametrize("since, until, expected", [
    (None, None, "25.0 s in 2 stretches"), (0, 10, ""), (12, 35, "18.0 s"), (5, 14, "4.00 s"),
    (-7, 8, "7.00 s"), (46, 58, "3.00 s"), (None, 12, "2.00 s"), (31, 39, "")])
def test_downtime_is_that_of_the_range(tally, folder, since, until, expected):
    for offset in 0, 30, 45:
        write_daemon_file(folder, offset, 10)
    options = [word for option, offset in (("--since", since), ("--until", until))
               if offset is not None for word in (option, at(offset))]
    assert downtime(tally, *options, folder) == expected


def test_daemon_that_ended_long_ago_leaves_the_rest_uncovered(tally, folder):
    write_daemon_file(folder, 0, 10)
    assert gap_kinds(tally, "--since", at(0), folder) == ["downtime"]
    assert gap_kinds(tally, folder) == []


@pytest.mark.parametrize("offset", [0, 10])
def test_file_with_other_settings_is_downtime(tally, folder, offset):
    for start in 0, 10, 20:
        write_daemon_file(folder, start, 10, series="faults" if start == offset else "cpu")
    assert downtime(tally, folder) == "10.0 s"


def test_damaged_and_deleted_files(tally, folder):
    files = [write_daemon_file(folder, offset, 10) for offset in (0, 10, 20)]
    files[1].write_bytes(bytes(range(256)))
    assert gap_kinds(tally, folder) == ["downtime", "file_cut"]
    files[1].unlink()
    assert gap_kinds(tally, folder) == ["downtime"]
    tally("export", "--format", "tally", "-o", "joined", folder)
    assert downtime(tally, "joined") == "10.0 s"


@pytest.mark.parametrize("offset", [0, 10])
def test_file_without_an_end_is_cut(tally, folder, offset):
    for start in 0, 10:
        write_daemon_file(folder, start, 10, is_cut=start == offset)
    (folder / "lock").touch()
    assert gap_kinds(tally, folder) == ["file_cut"]


def test_other_operands_fill_the_downtime(tally, folder):
    other = tally.directory / "other"
    for offset in 0, 40:
        write_daemon_file(folder, offset, 10)
    for offset in 10, 30, 55:
        write_daemon_file(other, offset, 10)
    assert downtime(tally, folder, other) == "15.0 s in 2 stretches"
    assert downtime(tally, "--since", at(0), "--until", at(70), folder, other) == (
        "20.0 s in 3 stretches")
