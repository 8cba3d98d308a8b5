"""One `scripts/cluster run`, kept alive so that a test can act on it from outside."""

import os
import re
import shlex
import socket
import struct
import subprocess
import tempfile

from . import ENVIRONMENT, PATIENCE, SOURCE_DIR, await_that, call
from .job import Job, notices

SCRIPT = SOURCE_DIR / "scripts/cluster"
DATA_BYTES = 2_000_000


def _setting_by_rank(each_rank):
    """The daemons of Open MPI 5.0.7 die of a command line with several programs."""
    script = ""
    for rank, own in enumerate(each_rank):
        for name, value in own.items():
            script += (f"[ $OMPI_COMM_WORLD_RANK != {rank} ] || "
                       f"export OMPI_MCA_{name}={shlex.quote(str(value))}; ")
    return ["sh", "-c", script + 'exec "$@"', "sh"]


def hold(script):
    """Starts the script on a command that lasts until its input closes, so that it cannot outlive
    pytest. Returns the process, that command's id, and the words that enter its namespaces."""
    ours, theirs = socket.socketpair()
    with ours:
        ours.settimeout(PATIENCE)
        # The kernel says who wrote to this socket.
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        with theirs:
            process = subprocess.Popen([*script, "--", "sh", "-c", "echo; read -r line"],
                                       stdin=subprocess.PIPE, stdout=theirs, env=ENVIRONMENT)
        ready, credentials, _, _ = ours.recvmsg(1, socket.CMSG_SPACE(12))
    assert ready, f"{script[0]} did not start"
    pid, _, _ = struct.unpack("3i", credentials[0][2])
    return process, pid, ["nsenter", "--all", "--preserve-credentials", f"--target={pid}", "--wd"]


class Cluster:
    def __init__(self, build, hosts=2, **options):
        self.hosts = hosts
        self.component_dir = build
        self.exercise = build / "tests/mpi/exercise"
        self._options = [word for name, value in dict(options, hosts=hosts).items()
                         for word in (f"--{name}", str(value))]
        self._launches = []
        self._resets = 0

    def __enter__(self):
        self._process, _, self._enter = hold([SCRIPT, "run", "--accounting", *self._options])
        return self

    def __exit__(self, *_):
        self._process.stdin.close()
        for launch in self._launches:
            launch.wait()
        self._process.wait(PATIENCE)

    def command(self, *words):
        """Runs a subcommand of scripts/cluster."""
        return call(*self._enter, SCRIPT, *words).stdout

    def call(self, host, *command, **options):
        """Runs a command on a host, as the harness's `call` does here."""
        return call(*self._enter, SCRIPT, "exec", host, *command, **options)

    def call_on_switch(self, *command):
        """Its mounts last, and those of a command on a host do not."""
        return call(*self._enter, *command)

    def start_by(self, host, ranks, *command):
        """Starts a job with another launcher than mpirun."""
        self._launches.append(Launch(self, [*self._enter, SCRIPT, "exec", host, *command], ranks))
        return self._launches[-1]

    def start_on(self, host, *command):
        """Runs a command on a host in the background. It ends with the cluster at the latest."""
        return subprocess.Popen([*self._enter, SCRIPT, "exec", host, *command], env=ENVIRONMENT,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)

    def fault(self, *words):
        self.command("fault", *words)

    def damage(self, kind, percent, offset):
        self.command("fault", "damage", kind, percent, offset)

    def counters(self):
        lines = self.command("counters").splitlines()
        return {name: int(value) for name, value in map(str.split, lines)}

    def await_counter(self, name, least):
        await_that(lambda: self.counters()[name] >= least, f"{name} reached {least}")

    def await_data(self, rail):
        """Until the rail has passed more than probes and acknowledgements could amount to."""
        def passed():
            return sum(value for name, value in self.counters().items()
                       if re.fullmatch(rf"kind\.{rail}\.\w+\.bytes", name))

        goal = passed() + DATA_BYTES
        await_that(lambda: passed() >= goal, f"{rail} carried data")

    def ip(self, host, *words):
        self.command("exec", host, "ip", *words)

    def reset(self, host):
        """Resets the host's TCP connections on the first rail, and returns how many there were."""
        self.fault("--rail", "r0", "reset", host)
        before, self._resets = self._resets, self.counters()["fault.r0.reset.connections"]
        return self._resets - before

    def connections(self, host):
        """How many TCP connections the host has on the first rail."""
        return len(self.command("exec", host, "ss", "--tcp", "--numeric", "--no-header", "state",
                                "established", "src", "10.1.0.0/24").splitlines())

    def start(self, arguments, *, ranks=None, per_host=1, btl="self,vader,weft", mca=None,
              each_rank=None, capabilities=True, mpirun=(), launch_from=None, wrapper=(),
              environment=None, launcher=(), **settings):
        """Starts `exercise` with a string of arguments, or another program given as a list.

        A keyword that is not listed is a btl_weft_ variable; None leaves a variable unset.
        `each_rank` holds one dictionary of further MCA variables for each rank. `wrapper` is a
        command that runs each rank, `launcher` is one that runs mpirun, and `environment` adds to
        that of mpirun.
        """
        ranks = ranks or self.hosts * per_host
        # Without the last, mpirun pauses for seconds between the signals that end a failed job.
        chosen = {"pml": "ob1", "btl": btl, "odls_base_sigkill_timeout": 0}
        # Jobs that spin on the same cores would wait a time slice for every message.
        if "PYTEST_XDIST_WORKER" in os.environ:
            chosen["mpi_yield_when_idle"] = 1
        chosen |= mca or {}
        usual = {"report": 1, "report_detail": "full"} if settings.get("report", 1) else {}
        chosen |= {f"btl_weft_{name}": value for name, value in (usual | settings).items()}
        words = ["exec", launch_from, SCRIPT] if launch_from else []
        words += ["mpirun", "--ranks-per-host", per_host]
        words += [] if capabilities else ["--no-capabilities"]
        words += mpirun
        for name, value in chosen.items():
            words += [] if value is None else ["--mca", name, value]

        program = arguments
        if isinstance(arguments, str):
            program = [self.exercise, "--patience", PATIENCE // 3, *shlex.split(arguments)]
        program = [*wrapper, *program]
        if each_rank:
            ranks, program = len(each_rank), [*_setting_by_rank(each_rank), *program]
        words += ["-np", ranks, *program]
        command = [*self._enter, *launcher, SCRIPT, *words]
        self._launches.append(Launch(self, command, ranks, environment))
        return self._launches[-1]

    def run(self, arguments, **options):
        """Runs a job that must succeed, and say nothing but its report."""
        return self.start(arguments, **options).finish().succeeded()

    def run_to_failure(self, arguments, **options):
        """Runs a job that must fail, and returns Weft's explanation."""
        return self.start(arguments, **options).finish().failed()


class Launch:
    """A job under way."""

    def __init__(self, cluster, command, ranks, environment=None):
        self._cluster, self._ranks = cluster, ranks
        self._before = cluster.counters()
        self._outputs = [tempfile.TemporaryFile("w+", errors="replace") for _ in range(2)]
        command = [str(word) for word in command]
        print("$", shlex.join(command))
        self._process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=self._outputs[0], stderr=self._outputs[1],
            env=ENVIRONMENT | {"WEFT_COMPONENT_DIR": str(cluster.component_dir or ""),
                               **(environment or {})})

    def running(self):
        return self._process.poll() is None

    def so_far(self):
        """Standard output and standard error. The files' offsets are the job's, and must stay."""
        return [os.pread(output.fileno(), 1 << 26, 0).decode(errors="replace")
                for output in self._outputs]

    def await_that(self, condition, meaning):
        def holds():
            running = self.running()
            met = condition()
            assert met or running, f"the job ended before {meaning}"
            return met

        await_that(holds, meaning)

    def await_notice(self, notice):
        self.await_that(lambda: notices(self.so_far()[1], notice), f"Weft said {notice}")

    def wait(self):
        """Returns the job's status, standard output and standard error."""
        try:
            self._process.wait(PATIENCE)
        finally:
            texts = [self._take(output) for output in self._outputs if not output.closed]
        return self._process.returncode, *texts

    def finish(self):
        result = self.wait()
        after = self._cluster.counters()
        switch = {name: value - self._before.get(name, 0) for name, value in after.items()}
        print("switch:", switch)
        return Job(*result, self._ranks, switch)

    @staticmethod
    def _take(output):
        with output:
            output.seek(0)
            text = output.read()
        print(text, end="")
        return text
