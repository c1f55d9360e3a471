"""scripts/packages and scripts/tools, on a machine whose apt and dpkg are stand-ins."""
import shutil

import pytest

from harness import ROOT

SERVER = "clickhouse-server"
SHELL_TOOLS = "awk bash cat chmod dirname env id ln mkdir rm sed sort touch tr".split()
STAND_INS = {
    "sudo": '"$@"',
    "dpkg-query": 'for name in $INSTALLED; do echo "installed $name"; done',
    # Like a new machine's, it knows no package before an update.
    "apt-cache": '[[ -e $HOME/updated && " $OFFERED " == *" $2 "* ]] && echo "  Candidate: 1.0"',
    "apt-get": """echo "$*" >>"$HOME/calls"
        case $* in
        update*) touch "$HOME/updated" ;;
        *--download-only*) [[ $OFFERED == *"${!#}"* ]] ;;
        esac""",
    "dpkg": "echo amd64",
    "dpkg-deb": "",
}


class Machine:
    def __init__(self, runner):
        self.runner = runner
        self.home = runner.directory
        shutil.copytree(ROOT / "scripts", self.home / "scripts")
        (self.home / "bin").mkdir()
        (self.home / "calls").touch()
        for name in SHELL_TOOLS:
            (self.home / "bin" / name).symlink_to(shutil.which(name))
        for name, text in STAND_INS.items():
            self.add_program(name, text)

    def add_program(self, name, text):
        (self.home / "bin" / name).write_text(f"#!/bin/bash\n{text}\n")
        (self.home / "bin" / name).chmod(0o755)

    def run(self, *command, **variables):
        unset = {"TALLY_CLICKHOUSE": ""}
        places = {"PATH": str(self.home / "bin"), "HOME": str(self.home)}
        return self.runner.finish(self.runner.spawn(*command, env=unset | places | variables))

    def requests(self, verb):
        """What apt-get was asked to do this to."""
        lines = (self.home / "calls").read_text().splitlines()
        return [word for line in lines
                for word in f" {line}".partition(f" {verb} ")[2].split()
                if not word.startswith(("-", "DPkg::"))]

    def tools(self):
        return [path.name for path in (self.home / "build-tools/bin").iterdir() if path.exists()]


@pytest.fixture
def machine(tally):
    return Machine(tally)


@pytest.mark.parametrize("offered, installed, expected", [
    ("new old", "", ["new", "plain"]), ("old", "", ["old", "plain"]),
    ("new", "old", ["plain"]), ("new", "new other,plain", [])])
def test_each_release_gets_its_own_name(machine, offered, installed, expected):
    (machine.home / "packages.txt").write_text("test\tnew old\ntest\tplain\nheavy\tbig\n")
    machine.run("scripts/packages", "install", "test", OFFERED=offered, INSTALLED=installed)
    assert machine.requests("install") == expected


def test_no_package_is_a_server():
    lines = (ROOT / "packages.txt").read_text().splitlines()
    names = [name for line in lines if line[:1].isalpha() for name in line.split()[1:]]
    assert "redis-tools" in names and not [name for name in names if name.endswith("-server")]


def test_servers_are_not_installed(machine):
    machine.add_program("redis-check-rdb", "")
    for _ in range(2):
        machine.run("scripts/tools", "redis", "clickhouse", OFFERED=SERVER)
    assert [name.removesuffix("-server") for name in sorted(machine.tools())] == [
        "clickhouse", "redis"]
    assert machine.requests("install") == [SERVER]
    assert "--download-only" in (machine.home / "calls").read_text()


def test_other_pythons_come_when_one_download_fails(machine):
    machine.add_program("micromamba", '[[ $* == *=3.1[24] ]] && mkdir -p "$5/bin" && '
                        'touch "$5/bin/python3"')
    assert "python-3.15" in machine.run("scripts/tools", "python").stderr
    assert sorted(machine.tools()) == ["python-3.12", "python-3.14"]


def test_what_cannot_be_had_is_explained(machine):
    messages = machine.run("scripts/tools", "clickhouse", "python").stderr
    assert "TALLY_CLICKHOUSE" in messages and "micromamba" in messages
    assert machine.tools() == []
