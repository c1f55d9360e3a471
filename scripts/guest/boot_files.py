"""What the guest boots from: Debian's kernel, and an initial file system that is made here."""
import functools
import lzma
import re
import stat
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
RUNNER = Path(__file__).with_name("runner.c")
MODULES = "virtio_mmio", "virtio_console", "9pnet_virtio", "9p"

# All that does not depend on the host's files, which are mounted later.
INIT = """#!/busybox/busybox sh
set -e
/busybox/busybox --install -s /busybox
export PATH=/busybox
mkdir -p /dev /proc /sys /usr /run /root /var/cache /var/lib /var/log /var/tmp /tmp
chmod 1777 /tmp /var/tmp /var/cache
for name in bin lib sbin; do ln -s usr/$name /$name; done
mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mount -t devpts pts /dev/pts
mount -t tmpfs shm /dev/shm
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tracefs tracing /sys/kernel/tracing
hostname guest
ip link set lo up
for module in /modules/*; do insmod $module; done
until [ -e /dev/vport*p1 ]; do sleep 0.01; done
exec /runner /dev/vport*p1
"""
ETC = {"passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/sh\n",
       "group": "root:x:0:\nnogroup:x:65534:\n", "hosts": "127.0.0.1 localhost guest\n"}


def unpacked(name: str) -> Path:
    """The folder of `root` or of a kernel, which is downloaded at first use."""
    return Path(subprocess.check_output([SOURCE / "scripts/arm64_packages", name], text=True)[:-1])


@functools.cache
def compiler(name: str) -> list[str]:
    """The command that does for the guest what gcc, g++, clang or clang++ does for the host."""
    sysroot = f"--sysroot={unpacked('root')}"
    if name.startswith("clang"):
        return [name, "--target=aarch64-linux-gnu", sysroot, "-fuse-ld=lld"]
    return [f"{unpacked('gcc')}/usr/bin/aarch64-linux-gnu-{name}", sysroot]


def add_module(kernel: Path, name: str, modules: dict[str, bytes]) -> None:
    """Adds a module after those that it needs. One that has no file is part of the kernel."""
    for path in kernel.glob(f"{name}.ko*"):
        data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        for needed in re.findall(rb"\0depends=([\w,-]+)", data):
            for other in needed.decode().split(","):
                add_module(kernel, other, modules)
        modules.setdefault(name, data)


def cpio(files: dict[str, bytes]) -> bytes:
    """An archive in the kernel's "newc" format."""
    folders = sorted({str(Path(name).parent) for name in files})
    entries = [*((name, stat.S_IFDIR, b"") for name in folders),
               *((name, stat.S_IFREG, data) for name, data in files.items()),
               ("TRAILER!!!", 0, b"")]
    archive = bytearray()
    for number, (name, kind, data) in enumerate(entries):
        fields = number, kind | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0
        header = "070701" + "".join(f"{field:08x}" for field in fields) + name + "\0"
        for part in header.encode(), data:
            archive += part + bytes(-len(part) % 4)
    return bytes(archive)


def initial_file_system(root: Path, kernel: Path) -> bytes:
    modules: dict[str, bytes] = {}
    for name in MODULES:
        add_module(kernel, name, modules)
    with tempfile.TemporaryDirectory() as directory:
        runner = Path(directory, "runner")
        subprocess.run([*compiler("clang"), "-O2", "-D_GNU_SOURCE", "-static", "-o", runner,
                        RUNNER], check=True)
        return cpio({
            "init": INIT.encode(), "runner": runner.read_bytes(),
            "busybox/busybox": (root / "usr/bin/busybox").read_bytes(),
            **{f"etc/{name}": text.encode() for name, text in ETC.items()},
            **{f"modules/{number:02}.ko": data for number, data in enumerate(modules.values())}})
