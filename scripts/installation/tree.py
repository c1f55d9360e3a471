"""Puts files in place and takes them away again.

Meson's installer would overwrite and delete an edited configuration, and needs the build directory
to uninstall. Here the tree holds its own manifest, so that any checkout can remove any version,
wherever it was moved.
"""
import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from .contents import Contents, File, Link

MANIFEST = "lib/tally/manifest.json"


@dataclass
class Manifest:
    """Names are relative to the prefix if they lie below it, and otherwise absolute."""
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # only those that were not there before
    checksums: dict[str, str] = field(default_factory=dict)  # of configuration, as we wrote it


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def put(path: Path, part: File | Link) -> None:
    """Replaces in one step, which leaves a running tally its old binary."""
    fresh = path.with_name(f".{path.name}.new")
    fresh.unlink(missing_ok=True)
    try:
        if isinstance(part, Link):
            fresh.symlink_to(part.target)
        else:
            fresh.write_bytes(part.data)
            fresh.chmod(part.mode)
        fresh.replace(path)
    finally:
        fresh.unlink(missing_ok=True)


class Tree:
    def __init__(self, destination: Path, prefix: Path) -> None:
        self.destination = destination
        self.prefix = prefix
        self.manifest_path = self.locate(MANIFEST)
        self.is_installed = self.manifest_path.exists()
        self.manifest = Manifest(
            **json.loads(self.manifest_path.read_text()) if self.is_installed else {})

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.prefix) if path.is_relative_to(self.prefix) else path)

    def locate(self, name: str) -> Path:
        return self.destination / (self.prefix / name).relative_to("/")

    def is_users(self, name: str) -> bool:
        """Whether a configuration file is there that we did not write as it is."""
        path = self.locate(name)
        return path.is_symlink() or (
            path.exists() and checksum(path.read_bytes()) != self.manifest.checksums.get(name))

    def make_parents(self, path: Path) -> None:
        for name in map(self.name, reversed(path.parents)):
            if not self.locate(name).is_dir():
                self.locate(name).mkdir()
                self.manifest.folders = sorted({*self.manifest.folders, name})

    def remove_files(self, names: set[str]) -> None:
        for name in names:
            if name in self.manifest.checksums and self.is_users(name):
                print(f"Kept {self.locate(name)}, which was edited")
            else:
                self.locate(name).unlink(missing_ok=True)
        self.manifest.files = sorted(set(self.manifest.files) - names)

    def add(self, path: Path, part: File | Link) -> None:
        name = self.name(path)
        is_configuration = isinstance(part, File) and part.is_configuration
        if is_configuration and self.is_users(name):
            print(f"Kept {self.locate(name)}, which is yours")
            return
        self.make_parents(path)
        put(self.locate(name), part)
        self.manifest.files = sorted({*self.manifest.files, name})
        if isinstance(part, File) and is_configuration:
            self.manifest.checksums[name] = checksum(part.data)

    def install(self, contents: Contents) -> None:
        os.umask(0o022)
        self.destination.mkdir(parents=True, exist_ok=True)
        self.make_parents(self.prefix / MANIFEST)
        try:
            for path, part in contents.items():
                self.add(path, part)
            self.remove_files(set(self.manifest.files) - set(map(self.name, contents)))
        finally:
            # What a failure leaves behind can be uninstalled too.
            put(self.manifest_path, File(json.dumps(vars(self.manifest), indent=1).encode()))

    def uninstall(self) -> None:
        self.remove_files(set(self.manifest.files))
        self.manifest_path.unlink()
        for folder in sorted(map(self.locate, self.manifest.folders), reverse=True):
            with suppress(OSError):  # it holds others' files by now
                folder.rmdir()
