"""Places to run a job over verbs, and the evidence that their devices give."""

import os
import re
import shlex
import socket
from fnmatch import fnmatch
from pathlib import Path

from harness import PATIENCE, SOURCE_DIR, call
from harness.cluster import Launch, hold
from harness.job import Job

SCRIPT = SOURCE_DIR / "scripts/guest"
SHARED = Path("/run/weft-guest/shared")
# The guests end with pytest. This is for a pytest that never does.
LIFETIME = 4 * 3600
KIB, MIB = 1 << 10, 1 << 20


class VerbsJob(Job):
    """Its `switch` reads GUEST.RAIL.tx_bytes, and the devices' counters as HOST.DEVICE.NAME."""

    def assert_carried_by_verbs(self, least=1):
        """No other backend had a path, and the devices sent enough packets for all the data."""
        paths = self.paths() + self.paths(same_host=True)
        assert sorted(self.reports) == list(range(self.ranks))
        assert {path.backend for path in paths} == {"verbs"}
        sent = sum(path.bytes_sent for path in paths)
        assert sent >= max(self.payload, least)
        assert self.total("damaged") == 0
        # An adapter need not count what it loops back; the soft-RoCE driver does.
        if any(fnmatch(name, "*.sent_pkts") for name in self._switch):
            assert self.switch("*.sent_pkts") * self.largest_packet >= max(self.payload, least)


class VerbsLaunch(Launch):
    def await_growth(self, counter, amount):
        """Waits until the counter has risen by so much from now."""
        least = self._cluster.counter(counter) + amount
        self.await_that(lambda: self._cluster.counter(counter) >= least,
                        f"{counter} rose by {amount}")

    def abandon(self):
        self._process.terminate()
        self.wait()

    def finish(self):
        status, stdout, stderr = self.wait()
        after = self._cluster.counters()
        moved = {name: value - self._before.get(name, 0) for name, value in after.items()}
        print("counters:", {name: value for name, value in moved.items() if value})
        # The job harness expects the test cluster's host names, and an address of one word.
        for number, name in enumerate(self._cluster.names):
            stderr = re.sub(rf"\b{re.escape(name)}(\.[\w.-]+)?(?=, rank)", f"h{number}", stderr)
        job = VerbsJob(status, stdout, stderr.replace(" qp ", "/qp"), self._ranks, moved)
        job.largest_packet = self._cluster.largest_packet
        return job


class Hosts:
    """A subclass gives names, cpus, rail, largest_packet, signals, counters and _mpirun."""

    def __init__(self, build):
        self.component_dir = build
        self._launches = []

    def start(self, arguments, *, program="mpi/exercise", ranks=2, mca=None, each_rank=None,
              wrapper=(), **settings):
        """Takes what the job harness's Cluster.start takes. By default: verbs on the first rail."""
        chosen = {"pml": "ob1", "btl": "self,weft", "odls_base_sigkill_timeout": 0,
                  "mca_base_component_path": f"{self.component_dir}:SYSTEM_DEFAULT",
                  "mpi_yield_when_idle": int(ranks > self.cpus)} | (mca or {})
        settings = {"report": 1, "report_detail": "full", "backends": "verbs",
                    "if_include": self.rail, **settings}
        chosen |= {f"btl_weft_{name}": value for name, value in settings.items()}
        words = self._mpirun(ranks)
        for name, value in chosen.items():
            words += [] if value is None else ["--mca", name, value]
        command = [*wrapper, self.component_dir / "tests" / program,
                   "--patience", PATIENCE // 3, "--signals", self.signals, *shlex.split(arguments)]
        for own in each_rank or ():
            assignments = [f"OMPI_MCA_btl_weft_{name}={value}" for name, value in own.items()]
            words += ["-np", 1, "env", *assignments, *command, ":"]
        words = words[:-1] if each_rank else [*words, "-np", ranks, *command]
        self._launches.append(VerbsLaunch(self, words, ranks))
        return self._launches[-1]

    def run(self, arguments, **options):
        """Runs a job that must succeed, and say nothing but its report."""
        return self.start(arguments, **options).finish().succeeded()

    def run_to_failure(self, arguments, **options):
        """Runs a job that must fail, and returns Weft's explanation."""
        return self.start(arguments, **options).finish().failed()


class ThisMachine(Hosts):
    """A device that the user named. All ranks are here, so their data stays in the machine."""

    largest_packet = 4096
    cpus = len(os.sched_getaffinity(0))

    def __init__(self, build, device, folder):
        super().__init__(build)
        self.names, self.signals = [socket.gethostname().split(".")[0]], folder
        self._device = Path("/sys/class/infiniband", device)
        assert self._device.is_dir(), f"there is no RDMA device {device}; see ibv_devices"
        self.rail = ",".join(self._interfaces())
        assert self.rail, f"{device} has no network interface, by which Weft chooses a device"

    def _interfaces(self):
        names = {path.name for path in self._device.glob("device/net/*")}
        for path in self._device.glob("ports/*/gid_attrs/ndevs/*"):
            try:
                names.add(path.read_text().strip())
            except OSError:  # an empty place in the table
                continue
        return sorted(names)

    def _mpirun(self, ranks):
        return ["mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost",
                "--mca", "oob_tcp_if_include", "lo"]

    def counters(self):
        return {f"{self._device.name}.{path.parents[1].name}.sent_pkts": int(path.read_text())
                for path in self._device.glob("ports/*/hw_counters/sent_pkts")}

    def close(self):
        for launch in self._launches:
            launch.abandon()


class Guests(Hosts):
    """One `scripts/guest boot`, kept alive so that tests can act on it from outside."""

    rail, signals = "r0", SHARED / "signals"
    largest_packet = 1024  # RoCE's MTU on a link of 1500

    def __init__(self, build, guests, cpus):
        super().__init__(build)
        self.names = [f"g{number}" for number in range(guests)]
        self.cpus = guests * cpus
        self._options = f"--guests {guests} --cpus {cpus} --rails 2 --timeout {LIFETIME}".split()
        self._process = None
        self._undoing = []

    def boot(self):
        """Does so unless they are up, and empties the folder for signals."""
        if self._process is None or self._process.poll() is not None:
            self._process, pid, self._enter = hold([SCRIPT, "boot", *self._options])
            self._signals = Path(f"/proc/{pid}/root{self.signals}")
            self._ports = Path(f"/proc/{pid}/net/dev")
            self._launches, self._undoing = [], []
        self._signals.mkdir(exist_ok=True)
        for path in self._signals.iterdir():
            path.unlink()

    def close(self):
        if self._process is not None:
            self._process.stdin.close()
            self._process.wait(PATIENCE)
            for launch in self._launches:
                launch.wait()
        self._process = None

    def command(self, *words):
        """Runs a subcommand of scripts/guest."""
        return call(*self._enter, SCRIPT, *words).stdout

    def shell(self, guest, text, undo=None):
        """`undo` is run after the test."""
        if undo:
            self._undoing.append(("exec", guest, "sh", "-ec", undo))
        return self.command("exec", guest, "sh", "-ec", text)

    def cut(self, rail):
        self._undoing.append(("repair", rail))
        self.command("cut", rail)

    def restore(self):
        while self._undoing:
            self.command(*self._undoing[-1])
            self._undoing.pop()

    def is_restored(self):
        return not self._undoing and not any(launch.running() for launch in self._launches)

    def signal(self, name):
        (self._signals / name).touch()

    def _mpirun(self, ranks):
        return [*self._enter, SCRIPT, "mpirun", "--ranks-per-host", ranks // len(self.names)]

    def counters(self):
        return self._port_counters() | {name: value for guest in self.names
                                        for name, value in self._device_counters(guest).items()}

    def counter(self, name):
        """Troubles a guest only if the switch does not know."""
        ports = self._port_counters()
        return (ports if name in ports else self._device_counters(name.split(".")[0]))[name]

    def _port_counters(self):
        rows = re.findall(r"(r\d)-(g\d): *(\d+)", self._ports.read_text())
        return {f"{guest}.{rail}.tx_bytes": int(value) for rail, guest, value in rows}

    def _device_counters(self, guest):
        # The kernel serves a reading for 10 ms, which is less than a command takes to start.
        text = self.shell(guest, "cd /sys/class/infiniband; grep . */ports/1/hw_counters/*")
        return {f"{guest}.{device}.{name}": int(value)
                for device, name, value in re.findall(r"^(\w+)/\S+/(\w+):(\d+)$", text, re.M)}
