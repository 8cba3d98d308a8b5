"""Where the jobs run: on a private cluster, or on the user's own hosts."""

import os
import shutil
from collections.abc import Sequence
from typing import Protocol

from . import Failure, cluster
from .contenders import Contender, find
from .metrics import METRICS, Metric
from .options import Options
from .programs import weft_bench

_IDLE_RANKS_A_HOST = 4


class Site(Protocol):
    def obstacle(self, contender: Contender) -> str | None:
        """Why it cannot run here, if so."""

    def metric_obstacle(self, metric: Metric) -> str | None:
        """Likewise."""

    def run(self, contender: Contender, metric: Metric, command: Sequence[str],
            timeout: float) -> str:
        """Runs a job, and returns its output."""

    def carried(self) -> int | None:
        """The bytes that the second host has received, where that is known."""


def _missing_component(contender: Contender) -> str | None:
    if contender.component:
        if f"mca:{contender.component}:" not in cluster.output(["ompi_info", "--parsable"], 120):
            return f"this Open MPI has no {contender.component.replace(':', '/')}"
    return None


def _missing_program(metric: Metric) -> str | None:
    if metric.program and not shutil.which(metric.program):
        return f"{metric.program} is not installed"
    return None


def _idle_hosts(contender: Contender) -> int:
    return contender.idle_peers // _IDLE_RANKS_A_HOST


def cluster_options(options: Options) -> list[str]:
    idle = max(_idle_hosts(find(name)) for name in options.contenders)
    return ["--hosts", str(2 + idle), "--rails", "2" if idle else "1", "--mtu", str(options.mtu),
            "--rate", options.rate, "--offloads", options.offloads,
            *(["--queue", str(options.queue)] if options.queue else [])]


class PrivateCluster:
    """From inside it."""

    def __init__(self, options: Options) -> None:
        self._options = options

    def obstacle(self, contender: Contender) -> str | None:
        if self._options.loss and contender.bare and contender.bare.datagrams:
            return "it cannot bear loss"
        return _missing_component(contender)

    def metric_obstacle(self, metric: Metric) -> str | None:
        return _missing_program(metric)

    def run(self, contender: Contender, metric: Metric, command: Sequence[str],
            timeout: float) -> str:
        words = [] if contender.privileged else ["--no-capabilities"]
        if contender.idle_peers:
            idle = [f"h{2 + host}:{_IDLE_RANKS_A_HOST}" for host in range(_idle_hosts(contender))]
            words += ["--ranks-per-host", str(_IDLE_RANKS_A_HOST),
                      "--host", ",".join(["h0:1", "h1:1", *idle])]
        else:
            words += ["--ranks-per-host", "2" if metric.one_host else "1", "--host",
                      "h0:2" if metric.one_host else "h0,h1"]
        words += ["-np", str(2 + contender.idle_peers), *contender.arguments(self._options.mca)]
        return cluster.mpirun([*words, *command],
                              self._options.build_dir if contender.needs_weft else None, timeout)

    def carried(self) -> int | None:
        return cluster.bytes_received("h1")


class OwnHosts:
    """The build folder, and any other program, must be at the same path on both."""

    def __init__(self, options: Options) -> None:
        self._options = options

    def obstacle(self, contender: Contender) -> str | None:
        if contender.idle_peers or not contender.privileged:
            return "it needs the private cluster"
        if missing := _missing_component(contender):
            return missing
        # Only a job can show that a library or a privilege is there on both hosts.
        trial = [*weft_bench(self._options.build_dir, contender), "--seconds", "0.001", "latency",
                 "8"]
        try:
            self.run(contender, METRICS["latency"], trial, self._options.timeout)
        except Failure as failure:
            return f"a trial failed with {str(failure).splitlines()[0].partition(' from:')[0]}"
        return None

    def metric_obstacle(self, metric: Metric) -> str | None:
        return "it needs the private cluster" if metric.one_machine else _missing_program(metric)

    def run(self, contender: Contender, metric: Metric, command: Sequence[str],
            timeout: float) -> str:
        first, second = self._options.hosts
        environment = dict(os.environ)
        if contender.needs_weft:
            environment["OMPI_MCA_mca_base_component_path"] = (
                f"{self._options.build_dir}:SYSTEM_DEFAULT")
        # mpirun's own limit comes first, since only mpirun can end the ranks on the other host.
        words = [*self._options.mpirun, "--timeout", str(int(timeout) + 1), "-np", "2",
                 "--host", f"{first}:2" if metric.one_host else f"{first},{second}",
                 *contender.arguments(self._options.mca), *command]
        return cluster.output(words, 2 * timeout + 10, environment)

    def carried(self) -> int | None:
        return None


def choose(options: Options) -> Site:
    if options.hosts:
        return OwnHosts(options)
    return PrivateCluster(options)
