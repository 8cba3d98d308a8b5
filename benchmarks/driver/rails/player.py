"""Runs one contender's jobs, inside a cluster."""

import re
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .. import Failure, cluster
from ..contenders import Contender
from .trace import Trace

# Seconds after which mpirun ends a job.
TIMEOUT = 30
# On the cluster's own /run.
_STOP_FILE = Path("/run/weft-bench-stop")
_POLL_SECONDS = 0.005
# Before traffic is disturbed, so that connections are open and windows have grown.
_SETTLE_SECONDS = 0.3
# More than the search for paths sends.
_TRAFFIC_BYTES = 200_000


@dataclass(frozen=True)
class Traffic:
    title: str
    test: str  # of weft-bench
    size: int


@dataclass
class Stream:
    """Traffic under way. It has a trace once it has ended."""

    busiest_rail: str
    trace: Trace = field(init=False)


@dataclass(frozen=True)
class Player:
    contender: Contender
    build_dir: Path
    mca: dict[str, str]
    verbose: bool

    def figures(self, arguments: Sequence[str], rails: str | None = None, *, ranks: int = 2,
                timeout: int = TIMEOUT, hosts: str | None = None) -> dict[tuple[str, int], float]:
        """Runs weft-bench on these rails, or on any. Returns its figures by name and size."""
        before = cluster.bytes_sent("h*")
        output = self._run(arguments, rails, ranks, timeout, hosts)
        rows = re.findall(r"^(\S+) (\d+) ([\d.]+) \S+$", output, re.M)
        figures = {(name, int(size)): float(value) for name, size, value in rows}
        payload = sum(value for (name, _), value in figures.items() if name.endswith("-payload"))
        if not 0 < payload <= cluster.bytes_sent("h*") - before:
            raise Failure(f"the rails did not carry this job:\n{output}")
        return figures

    @contextmanager
    def stream(self, traffic: Traffic, begun_at: int = _TRAFFIC_BYTES) -> Iterator[Stream]:
        """Keeps traffic going from h0 to h1, on any rail, while the block runs.

        The block begins a little after h0 has sent `begun_at` bytes.
        """
        arguments = ["--seconds", str(TIMEOUT), "--until", str(_STOP_FILE), traffic.test,
                     str(traffic.size)]
        _STOP_FILE.unlink(missing_ok=True)
        with ThreadPoolExecutor() as pool:
            start = cluster.bytes_sent("h0")
            job = pool.submit(self._run, arguments, None, 2, TIMEOUT, None)
            try:
                while not job.done() and cluster.bytes_sent("h0") - start < begun_at:
                    time.sleep(_POLL_SECONDS)
                stream = Stream(_busiest_rail())
                yield stream
            finally:
                _STOP_FILE.touch()
            stream.trace = Trace.parse(job.result())

    def _run(self, arguments: Sequence[str], rails: str | None, ranks: int, timeout: int,
             hosts: str | None) -> str:
        contender = self.contender.on_rails(rails)
        # Without the variable, mpirun pauses for seconds between the signals that end a job.
        words = ["-np", str(ranks), "--timeout", str(timeout), *(["-H", hosts] if hosts else []),
                 *contender.arguments({"odls_base_sigkill_timeout": "0"} | self.mca),
                 str(self.build_dir / "benchmarks" / "weft-bench"), *arguments]
        if self.verbose:
            print("scripts/cluster mpirun", *words, file=sys.stderr)
        return cluster.mpirun(words, self.build_dir if contender.needs_weft else None,
                              timeout + TIMEOUT, quiet=not self.verbose)


def _busiest_rail() -> str:
    time.sleep(_SETTLE_SECONDS * 2 / 3)
    before = {rail: cluster.bytes_sent("h0", rail) for rail in cluster.rails()}
    time.sleep(_SETTLE_SECONDS / 3)
    return max(before, key=lambda rail: cluster.bytes_sent("h0", rail) - before[rail])


def await_data(rail: str, amount: int, seconds: float) -> bool:
    """Whether h0 sends that many more bytes on the rail in time."""
    deadline = time.monotonic() + seconds
    goal = cluster.bytes_sent("h0", rail) + amount
    while cluster.bytes_sent("h0", rail) < goal:
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True
