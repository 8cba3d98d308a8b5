"""Boots the guests in namespaces of their own, and runs a command beside them.

There is no clean-up code. Everything lives in namespaces that the kernel destroys with their first
process, and that process dies with this script, even by SIGKILL.
"""

import os
import signal
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from . import AGENT_PORT, SCRIPT, SHARED, STATE, Refusal, channel, kernel, require_tool
from .switch import Switch

QEMU = "qemu-system-x86_64"
TIMED_OUT = 124  # as from timeout(1)
KERNEL_ARGUMENTS = (
    "console=ttyS0 loglevel=5 panic=-1 oops=panic "
    # A loaded host stalls the guest, which would then give up its quickest clock, or the boot.
    "tsc=reliable no_timer_check nowatchdog "
    # QEMU keeps translated code by its address, so every process can use that of the last.
    "norandmaps "
    # Self-tests and defences that only cost time here.
    "mitigations=off cryptomgr.notests init_on_alloc=0 audit=0 "
    "lsm=capability rcupdate.rcu_expedited=1")


def enter_namespaces(arguments: Sequence[str]) -> int:
    for tool, package in ((QEMU, "qemu-system-x86"), ("ip", "iproute2"), ("rdma", "iproute2"),
                          ("unshare", "util-linux"), ("setpriv", "util-linux")):
        require_tool(tool, package)
    kernel.fetch()
    # unshare ignores these signals, so this process stays, to die of them.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return subprocess.call(
        ["setpriv", "--pdeathsig", "KILL", *_unshare(), SCRIPT, "_init", *arguments])


def _unshare() -> list[str]:
    plain = "unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc".split()
    for command in (plain + ["--user", "--map-root-user"], plain):
        trial = subprocess.run([*command, "true"], stderr=subprocess.PIPE, text=True)
        if trial.returncode == 0:
            return command
    raise Refusal(f"cannot make namespaces ({trial.stderr.strip()}). Run as root, or allow user "
                  "namespaces. A container needs --privileged")


def init(options: Namespace, command: Sequence[str]) -> int:
    """The namespaces' first process."""
    if os.getpid() != 1:
        raise Refusal("_init is internal; use run or boot")
    deadline = time.monotonic() + options.timeout
    for private in ("/run", "/dev/shm"):
        subprocess.run(["mount", "-n", "-t", "tmpfs", "tmpfs", private], check=True)
    SHARED.mkdir(parents=True)
    (STATE / "sessions").mkdir()
    switch = Switch([f"g{n}" for n in range(options.guests)],
                    [f"r{n}" for n in range(options.rails)])
    switch.create()
    folder = kernel.fetch()
    kernel.write_initramfs(folder, STATE / "initramfs")
    machines = {guest: subprocess.Popen(_qemu(folder, switch, guest, options),
                                        stdin=subprocess.DEVNULL, start_new_session=True)
                for guest in switch.guests}

    child = None
    while child is None or child.poll() is None:
        for guest, machine in machines.items():
            if machine.poll() is not None:
                raise Refusal(f"{guest} has stopped. The end of its console:\n{_console(guest)}")
        if time.monotonic() > deadline:
            print(f"weft guest: not finished after {options.timeout} s; see --timeout",
                  *map(_console, machines), sep="\n", file=sys.stderr)
            return TIMED_OUT
        if child is None and all(map(channel.is_listening, range(options.guests))):
            child = subprocess.Popen(command)
        time.sleep(0.1)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _console(guest: str) -> str:
    path = STATE / f"{guest}.console"
    return "\n".join(path.read_text(errors="replace").splitlines()[-60:]) if path.exists() else ""


def _qemu(folder: Path, switch: Switch, guest: str, options: Namespace) -> list[str]:
    number = switch.number(guest)
    settings = f"guest={number} guests={options.guests} rails={options.rails} port={AGENT_PORT}"
    # Nehalem has the CRC32C instruction, and none of the wide ones that are slow to emulate.
    words = [QEMU, "-accel", "tcg,thread=multi", "-cpu", "Nehalem", "-smp", str(options.cpus),
             "-m", str(options.memory), "-nodefaults", "-no-user-config", "-no-reboot",
             "-display", "none", "-serial", f"file:{STATE}/{guest}.console",
             "-kernel", str(folder / "linux"), "-initrd", str(STATE / "initramfs"),
             "-append", f"{KERNEL_ARGUMENTS} {settings}"]
    for share in ("path=/,mount_tag=host,readonly=on", f"path={SHARED},mount_tag=shared"):
        words += ["-virtfs", f"local,{share},security_model=none,multidevs=remap"]
    for subnet, network in enumerate(switch.networks()):
        words += ["-netdev", f"tap,id={network},ifname={network}-{guest},script=no,downscript=no",
                  "-device", f"virtio-net-pci,netdev={network},romfile=,"
                             f"mac=02:00:00:00:{subnet:02x}:{number + 1:02x}"]
    return words
