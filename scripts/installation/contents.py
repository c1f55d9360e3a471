"""What an installation consists of, and where each part goes."""
import os
import re
from dataclasses import dataclass
from pathlib import Path

from .completions import completion
from .help_text import read_program
from .manual import manual_pages
from .values import keywords

SOURCE = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class File:
    data: bytes
    mode: int = 0o644
    is_configuration: bool = False


@dataclass(frozen=True)
class Link:
    target: str


Contents = dict[Path, File | Link]


@dataclass(frozen=True)
class Layout:
    """The places as they will be on the running system, without DESTDIR."""
    prefix: Path
    configuration_folder: Path
    unit_folder: Path

    @property
    def program(self) -> Path:
        return self.prefix / "bin/tally"

    @property
    def configuration(self) -> Path:
        return self.configuration_folder / "tally.conf"

    @property
    def old_names(self) -> Path:
        return self.prefix / "lib/tally/compat"

    @property
    def documents(self) -> Path:
        return self.prefix / "share/doc/tally"

    def completion(self, shell: str) -> Path:
        # Debian's zsh searches site-functions only below /usr/local.
        is_debian = self.prefix == Path("/usr") and Path("/etc/debian_version").exists()
        return self.prefix / "share" / {
            "bash": "bash-completion/completions/tally",
            "fish": "fish/vendor_completions.d/tally.fish",
            "zsh": f"zsh/{'vendor-completions' if is_debian else 'site-functions'}/_tally"}[shell]


def unit_word(path: Path) -> str:
    """A path as one word of a command line in a unit."""
    text = str(path).replace("%", "%%")
    return f'"{text}"' if " " in text else text


def unit(source: Path, layout: Layout) -> File:
    real = {"/usr/bin/tally": layout.program, "/etc/tally.conf": layout.configuration}
    text = re.sub("|".join(real), lambda usual: unit_word(real[usual[0]]), source.read_text())
    return File(text.encode())


def contents(binary: Path, layout: Layout) -> Contents:
    program = read_program(binary)
    parts: Contents = {layout.unit_folder / path.name: unit(path, layout)
                       for path in (SOURCE / "packaging").iterdir()
                       if path.suffix in (".service", ".timer")}
    parts[layout.program] = File(binary.read_bytes(), 0o755)
    parts[layout.prefix / "include/tally.h"] = File((SOURCE / "include/tally.h").read_bytes())
    parts[layout.configuration] = File((SOURCE / "packaging/tally.conf").read_bytes(),
                                       is_configuration=True)
    for name in keywords(program.commands["compat"]):
        parts[layout.old_names / name.name] = Link(
            os.path.relpath(layout.program, layout.old_names))
    for shell in "bash", "fish", "zsh":
        text = completion(program, shell, SOURCE / "packaging/completions")
        parts[layout.completion(shell)] = File(text.encode())
    places = {"CONFIGURATION": layout.configuration, "COMPAT": layout.old_names,
              "DOCS": layout.documents / "docs"}
    for page, text in manual_pages(program, SOURCE / "man", places).items():
        parts[layout.prefix / f"share/man/man{page[-1]}" / page] = File(text.encode())
    for path in (SOURCE / "README.md", SOURCE / "CHANGELOG.md", SOURCE / "LICENSE",
                 *(SOURCE / "docs").rglob("*")):
        if path.is_file():
            parts[layout.documents / path.relative_to(SOURCE)] = File(path.read_bytes())
    return parts
