"""A throw-away view of this machine, for installing into. Nothing written there outlives it."""

import fcntl
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from . import PATIENCE, SOURCE_DIR, call
from .job import Job

NOBODY = 65534
_TARBALL = "weft-*.tar.gz"
_OVERLAID = ["usr", "etc", "var"]
# The namespace lasts until its input closes, so it cannot outlive pytest.
_SET_UP = f"""
mount -n -t tmpfs -o mode=755 tmpfs "$1"
cd "$1"
for name in {' '.join(_OVERLAID)}; do
    mkdir -p upper/$name work/$name
    mount -n -t overlay -o lowerdir=/$name,upperdir=upper/$name,workdir=work/$name overlay /$name
done
mkdir home
chown {NOBODY}:{NOBODY} home
echo ready
read -r line
"""


def checkout_files(*options):
    """What git ls-files lists, but for files that have been deleted since."""
    if not (SOURCE_DIR / ".git").exists():
        pytest.skip("this is not a git checkout")
    names = call("git", "-C", SOURCE_DIR, "ls-files", "-z", *options).stdout.split("\0")
    return {name for name in names if (SOURCE_DIR / name).is_file()}


def make_tarball(build, tmp_path_factory):
    """Runs make dist, once for all of pytest's workers."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with open(build / "config.status") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not any(folder.glob(_TARBALL)):
            call("make", "-C", build, "dist", "GZIP_ENV=--fast")
            shutil.move(max(build.glob(_TARBALL), key=os.path.getmtime), folder)
    return next(folder.glob(_TARBALL))


class Machine:
    """Commands run in a private mount namespace, as nobody unless they ask for root."""

    def __init__(self, build, tarball):
        self._build, self._tarball = build, tarball

    def __enter__(self):
        if os.geteuid() != 0:
            pytest.skip("it needs root, to lay overlays over /usr and to become another user")
        self._top = Path(tempfile.mkdtemp(dir="/tmp"))
        self.home = self._top / "home"
        self._process = subprocess.Popen(
            ["unshare", "--mount", "--propagation=private", "sh", "-ec", _SET_UP, "sh", self._top],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._process.stdout.readline() == "ready\n", "cannot mount the overlays"
        # The checkout may be where only root can go.
        shutil.copytree(SOURCE_DIR / "scripts", self.outside(self._top / "scripts"))
        shutil.copy(self._build / "tests/mpi/exercise", self.outside(self._top))
        self.shell(f"chmod -R a+rX {self._top}/scripts {self._top}/exercise", root=True)
        return self

    def __exit__(self, *_):
        self._process.communicate()
        self._top.rmdir()

    def outside(self, path):
        """The name by which this process can reach a path of the machine's."""
        return Path(f"/proc/{self._process.pid}/root{path}")

    def shell(self, script, root=False, check=True, timeout=PATIENCE):
        """Runs in the home folder, with a new user's environment."""
        user = [] if root else ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}",
                                "--clear-groups"]
        path = "/usr/local/bin:/usr/bin:/bin" + (":/usr/sbin:/sbin" if root else "")
        result = subprocess.run(
            ["nsenter", "--mount", f"--target={self._process.pid}", *user, "env", "-i",
             f"--chdir={self.home}", f"HOME={self.home}", f"PATH={path}", "bash", "-ec", script],
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout)
        assert result.returncode == 0 or not check, \
            f"{script}:\n{result.stdout[-5000:]}{result.stderr[-5000:]}"
        return result

    def unpack_tarball(self):
        """Into the folder "source"."""
        tarball = Path(shutil.copy(self._tarball, self.outside(self.home)))
        tarball.chmod(0o644)
        self.shell(f"tar xf {tarball.name} && mv {tarball.name.removesuffix('.tar.gz')} source")

    def clone(self):
        """Into "source", from a repository that also has the changes that are not yet committed."""
        for name in checkout_files("--cached", "--others", "--exclude-standard"):
            copy = self.outside(self.home / "origin" / name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE_DIR / name, copy)
        self.shell(f"chown -R {NOBODY}:{NOBODY} origin", root=True)
        self.shell("cd origin && git init -q && git add -A && "
                   "git -c user.name=Weft -c user.email=weft@weft.invalid commit -qm All && "
                   "git clone -q file://$PWD ../source")

    def added(self, folder):
        """The files that have been written to /usr, /etc or /var, and are still there."""
        upper = self.outside(self._top / "upper")
        return sorted(f"/{path.relative_to(upper)}" for path in (upper / folder).rglob("*")
                      if path.is_file())

    def run_job(self, before=":", program=None):
        """Between two hosts, with no option that names Weft or says where it is."""
        program = program or f"{self._top}/exercise --patience {PATIENCE // 3} --scale 5 random"
        cluster = self._top / "scripts/cluster"
        script = (f"{cluster} mpirun --mca btl_weft_report 1 --mca btl_weft_report_detail full "
                  f"--mca mpi_yield_when_idle 1 -np 2 {program} && "
                  f"{cluster} counters >counters")
        result = self.shell(f"{before}; {cluster} run --accounting -- sh -c {shlex.quote(script)}")
        lines = self.outside(self.home / "counters").read_text().splitlines()
        switch = {name: int(value) for name, value in map(str.split, lines)}
        return Job(0, result.stdout, result.stderr, 2, switch).succeeded()
