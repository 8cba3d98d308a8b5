"""Jobs of an ordinary user, with a private installation whose weft-rawsock a test may enable."""

import os
import subprocess

import pytest

USER = 65534
GROUP = 4242
# On the cluster's own /run, so that no privileged file is seen outside it, or outlives it.
PREFIX = "/run/weft"
RAWSOCK = f"{PREFIX}/bin/weft-rawsock"
# As root has on a real cluster, the launcher has what it takes to enter the hosts.
_LAUNCHER = "+sys_admin,+net_admin,+dac_override"
_POWERLESS = ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
# What setcap writes for cap_net_raw=ep.
_SETCAP = ("import os, struct, sys; os.setxattr(sys.argv[1], 'security.capability', "
           "struct.pack('<5I', 0x02000001, 1 << 13, 0, 0, 0))")


def _obstacle():
    if os.geteuid() != 0:
        return "only root can become another user and set a file's capability"
    trial = subprocess.run(["unshare", "--net", "--mount", "setpriv", f"--reuid={USER}", "cat",
                            "/proc/self/status"], capture_output=True, text=True)
    if trial.returncode != 0:
        return f"root cannot make namespaces with another user here: {trial.stderr.strip()}"
    if "NoNewPrivs:\t1" in trial.stdout:
        return "no_new_privs is set, so a file's capability has no effect"
    return None


class User:
    def __init__(self, make_cluster, build):
        if obstacle := _obstacle():
            pytest.skip(obstacle)
        self.cluster = make_cluster(users="all")
        self.groups = [GROUP]
        self.as_root("install", "-D", "-t", f"{PREFIX}/lib/openmpi", *build.glob("mca_*_weft.so"))
        self.as_root("install", "-D", "-t", f"{PREFIX}/bin", build / "weft-rawsock",
                     build / "weft-info", self.cluster.exercise)
        self.cluster.component_dir = f"{PREFIX}/lib/openmpi"
        self.cluster.exercise = f"{PREFIX}/bin/exercise"

    def as_root(self, *command):
        return self.cluster.call("h0", *command)

    def enable_rawsock(self):
        """As the manual says."""
        self.as_root("chown", f"0:{GROUP}", RAWSOCK)
        self.as_root("chmod", "0750", RAWSOCK)
        self.as_root("/usr/bin/python3", "-c", _SETCAP, RAWSOCK)

    def _become(self):
        groups = ",".join(map(str, [USER, *self.groups]))
        return ["env", f"HOME={PREFIX}", "setpriv", f"--reuid={USER}", f"--regid={USER}",
                f"--groups={groups}"]

    def call(self, *command, **options):
        """Runs a command on the first host."""
        return self.cluster.call("h0", *self._become(), *command, **options)

    def start(self, arguments, wrapper=(), **options):
        """As the cluster's `start`. Each rank first proves that it is no root and has no power."""
        check = (f'[ "$(id -u)" = {USER} ] && '
                 '! grep -E "^Cap(Inh|Prm|Eff|Amb):.*[1-9a-f]0*$" /proc/self/status && exec "$@"')
        launcher = [*self._become(), "--securebits=+no_setuid_fixup", f"--inh-caps={_LAUNCHER}",
                    f"--ambient-caps={_LAUNCHER}"]
        self.as_root("chmod", "1777", "/run/weft-cluster/sessions")
        return self.cluster.start(
            arguments, launcher=launcher,
            wrapper=[*_POWERLESS, "sh", "-c", check, "sh", *wrapper], **options)
