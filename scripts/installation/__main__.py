"""The command line, which the Makefile calls. See docs/install.md."""
import argparse
import os
import shutil
import sys
from pathlib import Path

from .contents import Layout, contents
from .tree import Tree


def absolute(text: str) -> Path:
    """Not every shell expands the ~ in PREFIX=~/.local, and make does not."""
    return Path(os.path.abspath(os.path.expanduser(text or "/")))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m scripts.installation")
    parser.add_argument("action", choices=["install", "uninstall"])
    parser.add_argument("--build", type=absolute, default="build")
    parser.add_argument("--prefix", type=absolute, required=True)
    parser.add_argument("--destdir", type=absolute, default="")
    parser.add_argument("--sysconfdir")
    parser.add_argument("--unitdir")
    return parser.parse_args()


def install(arguments: argparse.Namespace, tree: Tree) -> None:
    if not shutil.which("scdoc"):
        sys.exit("The manual pages need scdoc. Install it with: make packages")
    prefix = arguments.prefix
    usual_configuration = "/etc" if prefix == Path("/usr") else prefix / "etc"
    layout = Layout(prefix, absolute(arguments.sysconfdir or str(usual_configuration)),
                    absolute(arguments.unitdir or str(prefix / "lib/systemd/system")))
    tree.install(contents(arguments.build / "tally", layout))
    print(f"Installed {tree.locate(str(layout.program))}\n"
          f"For valgrind, opreport and the other old names, put {layout.old_names} first in PATH")


def uninstall(tree: Tree) -> None:
    if tree.is_installed:
        tree.uninstall()
        print(f"Removed Tally from {tree.locate('.')}")
    else:
        print(f"make install has put nothing in {tree.locate('.')}; is that the right PREFIX?")


def main() -> None:
    arguments = parse_arguments()
    try:
        tree = Tree(arguments.destdir, arguments.prefix)
        if arguments.action == "install":
            install(arguments, tree)
        else:
            uninstall(tree)
    except PermissionError as error:
        sys.exit(f"Cannot {arguments.action}: {error.filename}: {error.strerror}; "
                 "use sudo, or a PREFIX of your own such as ~/.local")
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot {arguments.action}: {error}")


main()
