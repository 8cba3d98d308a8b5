"""Debian's kernel, unpacked but never installed, and the initramfs that starts it."""

import fcntl
import lzma
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from . import LIB, Refusal, require_tool

# The cloud kernel is smaller, but has neither rxe nor 9p.
PACKAGE = "linux-image-amd64"
MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay", "dummy", "virtio_net", "crc32_generic",
           "8021q", "bonding", "sch_tbf", "ib_uverbs", "rdma_rxe")
XZ_MAGIC = b"\xfd7zXZ\0"


def fetch() -> Path:
    """Returns a folder with the kernel and its modules, which is filled only the first time."""
    cache = Path(os.environ.get("WEFT_GUEST_CACHE") or LIB.parents[2] / "build-guest").resolve()
    # One that was filled for other modules will not do.
    folder = cache / f"kernel-{zlib.crc32(repr(MODULES).encode()):08x}"
    if folder.is_dir():
        return folder
    if platform.machine() != "x86_64":
        raise Refusal("the guests run this machine's own programs, so it must be an x86-64")
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "lock", "w") as lock, tempfile.TemporaryDirectory(dir=cache) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.is_dir():
            _select(_download(Path(scratch)), Path(scratch) / "kernel").rename(folder)
    return folder


def _download(scratch: Path) -> Path:
    require_tool("apt-get", "apt")
    advice = "Run apt-get update, and try again"
    depends = subprocess.run(["apt-cache", "depends", PACKAGE], capture_output=True, text=True)
    package = re.search(r"linux-image-\d\S+", depends.stdout)
    if package is None:
        raise Refusal(f"apt knows no {PACKAGE}. {advice}")
    print(f"weft guest: unpacking {package[0]} in {scratch.parent}", file=sys.stderr)
    download = subprocess.run(["apt-get", "download", package[0]], cwd=scratch,
                              capture_output=True, text=True)
    if download.returncode != 0:
        raise Refusal(f"cannot download {package[0]}. {advice}.\n{download.stderr}")
    subprocess.run(["dpkg", "-x", next(scratch.glob("*.deb")), scratch / "root"], check=True)
    return scratch / "root"


def _select(root: Path, folder: Path) -> Path:
    """Keeps the kernel, and the modules that we need under names that sort in loading order."""
    (folder / "modules").mkdir(parents=True)
    # The emulator would take seconds over what the kernel does to decompress itself.
    image = next(root.glob("boot/vmlinuz-*")).read_bytes()
    start = image.find(XZ_MAGIC)
    if start >= 0:
        image = lzma.LZMADecompressor().decompress(image[start:])
    (folder / "linux").write_bytes(image)

    files = {path.name.split(".")[0].replace("-", "_"): path for path in root.rglob("*.ko*")}
    added: list[str] = []

    def add(name: str) -> None:
        # What has no file is built in.
        if name in added or name not in files:
            return
        code = files[name].read_bytes()
        code = lzma.decompress(code) if code.startswith(XZ_MAGIC) else code
        for depends in re.findall(rb"\0depends=([\w,-]+)\0", code):
            for other in depends.decode().replace("-", "_").split(","):
                add(other)
        (folder / "modules" / f"{len(added):02}-{name}.ko").write_bytes(code)
        added.append(name)

    for name in MODULES:
        add(name)
    return folder


def write_initramfs(kernel: Path, archive: Path) -> None:
    busybox = require_tool("busybox", "busybox-static")
    if subprocess.run(["ldd", busybox], capture_output=True).returncode == 0:
        raise Refusal(f"{busybox} is not static. On Debian: apt-get install busybox-static")
    with tempfile.TemporaryDirectory(dir=archive.parent) as name, open(archive, "wb") as output:
        root = Path(name)
        shutil.copytree(kernel / "modules", root / "modules")
        for source, target in ((Path(busybox), "busybox"), (LIB / "init.sh", "init"),
                               (LIB / "agent.sh", "agent")):
            shutil.copy(source, root / target)
            (root / target).chmod(0o755)
        names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
        subprocess.run([busybox, "cpio", "-o", "-H", "newc"], cwd=root, input=names.encode(),
                       stdout=output, stderr=subprocess.DEVNULL, check=True)
