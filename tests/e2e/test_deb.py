"""The Debian package, which an ordinary user builds. It is unpacked, and never installed."""
import re
from pathlib import Path

import pytest

from harness import ROOT, run
from installing import Checkout, check_tree_works, commands, listing
from processors import DEBIAN_NAME, TRIPLET


def packages_in(relations):
    return set(re.findall(r"(?:^|[,|])\s*([a-z0-9][\w+.-]+)", relations))


def check_libraries(package, binary):
    """Each library that the program links or loads belongs to a package that is asked for."""
    depends, suggests = (packages_in(run("dpkg-deb", "--field", package, name))
                         for name in ("Depends", "Suggests"))
    linked = re.findall(r"NEEDED +(lib\S+)", run("objdump", "-p", binary))
    loaded = {name for path in (ROOT / "src").rglob("*.c") if "library_load(" in path.read_text()
              for name in re.findall(r'"(lib[\w-]+\.so\.\d+)"', path.read_text())}
    assert linked and loaded
    names = [*linked, *loaded]
    owners = run("dpkg-query", "--search", *(f"*/{TRIPLET}/{name}" for name in names))
    for line in owners.splitlines():
        owner = line.split(":")[0]
        assert {owner, owner.removesuffix("t64")} & depends, line
    assert f"libcapstone{run('pkg-config', '--modversion', 'capstone')[0]}" in depends
    assert "libdebuginfod1" in suggests


@pytest.mark.heavy
def test_package(user_tally, build):
    checkout = Checkout(user_tally)
    before = listing(user_tally.directory)
    checkout.make("deb")
    version = user_tally("--version").stdout.split()[1]
    name = Path(checkout.path.name, "build", f"tally_{version}_{DEBIAN_NAME}.deb")
    assert listing(user_tally.directory) - before == {str(name)}
    package = (user_tally.directory / name).rename(user_tally.directory / name.name)
    checkout.remove()

    root = user_tally.directory / "root"
    run("dpkg-deb", "--raw-extract", package, root)
    files = listing(root)
    assert files >= {
        "lib/systemd/system/tally.service", "usr/share/bash-completion/completions/tally",
        "usr/share/fish/vendor_completions.d/tally.fish", "usr/share/zsh/vendor-completions/_tally",
        "usr/share/man/man1/tally.1.gz", "usr/share/man/man5/tally.conf.5.gz",
        *(f"usr/share/man/man1/tally-{command}.1.gz" for command in commands(user_tally))}
    assert {name for name in files if "bin/" in name} == {"usr/bin/tally"}
    assert "usr/lib/tally/manifest.json" not in files, "make uninstall would remove dpkg's files"
    assert {line.split()[1] for line in run("dpkg-deb", "--contents", package).splitlines()} == {
        "root/root"}
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/tally.conf\n"

    # debhelper enables a unit of a new installation unless it first asks if it was installed.
    setup = (root / "DEBIAN/postinst").read_text()
    assert "debian-installed 'tally.service'" in setup
    assert not re.search(r"invoke (re)?start|_dh_action=start", setup)
    assert "stop tally.service" in (root / "DEBIAN/prerm").read_text()

    check_libraries(package, root / "usr/bin/tally")
    check_tree_works(root / "usr", user_tally, build)


def test_build_dependencies_are_those_of_packages_txt():
    field = re.search(r"^Build-Depends:((?:\n .*)+)", (ROOT / "debian/control").read_text(), re.M)
    build_essential = {"gcc", "libc6-dev", "make"}
    assert packages_in(field[1]) - {"debhelper-compat"} == set(
        run(ROOT / "scripts/packages", "list", "build").split()) - build_essential
