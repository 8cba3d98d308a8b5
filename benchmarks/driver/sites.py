"""Where the jobs run: on a private cluster, or on the user's own hosts."""

import functools
import os
import subprocess
from collections.abc import Sequence
from typing import Protocol

from . import Failure, cluster
from .contenders import Contender, find
from .metrics import Case, Metric
from .options import Options
from .programs import weft_bench

# Of the idle peers, and of the senders beyond the first.
_FURTHER_RANKS_A_HOST = 4


class Site(Protocol):
    def obstacle(self, contender: Contender) -> str | None:
        """Why it cannot run here, if so."""

    def case_obstacle(self, case: Case) -> str | None:
        """Likewise."""

    def use_congestion_control(self, name: str) -> None:
        """For the jobs from now on. Raises Failure if there is no such thing here."""

    def run(self, contender: Contender, case: Case, command: Sequence[str]) -> str:
        """Runs a job, and returns its output."""

    def carried(self) -> int | None:
        """The bytes that the second host has received, where that is known."""


@functools.cache
def _has_component(name: str) -> bool:
    return f"mca:{name}:" in cluster.output(["ompi_info", "--parsable"], 120)


def _missing_component(contender: Contender) -> str | None:
    if contender.component and not _has_component(contender.component):
        return f"this Open MPI has no {contender.component.replace(':', '/')}"
    return None


@functools.cache
def _missing_package(metric: Metric) -> str | None:
    if metric.package and subprocess.run(metric.package.probe, shell=True,
                                         capture_output=True).returncode != 0:
        return f"it is not installed. On Debian: apt-get install {metric.package.name}"
    return None


def _arguments(contender: Contender, case: Case, options: Options) -> list[str]:
    """btl/tcp's windows need osc/pt2pt, which Debian turns off. Open MPI 5 has none, and needs
    none."""
    pt2pt = case.metric.one_sided and not contender.needs_weft and _has_component("osc:pt2pt")
    return contender.arguments(({"osc": "pt2pt"} if pt2pt else {}) | options.mca)


def _ranks_by_host(contender: Contender, case: Case) -> list[int]:
    if case.shape or case.metric.one_host:
        return list(case.shape or [2])
    ranks = contender.idle_peers + (case.senders or 1) - 1
    return [1, 1, *(min(left, _FURTHER_RANKS_A_HOST)
                    for left in range(ranks, 0, -_FURTHER_RANKS_A_HOST))]


def _placement(hosts: Sequence[str], ranks: Sequence[int]) -> list[str]:
    return ["-np", str(sum(ranks)), "--host",
            ",".join(f"{host}:{count}" for host, count in zip(hosts, ranks))]


def _spare_receiver(case: Case) -> list[str]:
    """Words before a command. They keep too many senders off the core of rank 1, the receiver."""
    cores = sorted(os.sched_getaffinity(0))
    if not 1 < len(cores) <= (case.senders or 1):
        return []
    return ["sh", "-c", '[ "$OMPI_COMM_WORLD_RANK" = 1 ] || exec taskset -c "$0" "$@"; exec "$@"',
            ",".join(map(str, [cores[0], *cores[2:]]))]


def cluster_options(options: Options) -> list[str]:
    contenders = [find(name) for name in options.contenders]
    idle = any(it.idle_peers for it in contenders)
    hosts = max([2, *(len(_ranks_by_host(it, case)) for it in contenders for case in options.cases
                      if it.measures(case, options.mtu))])
    return ["--hosts", str(hosts), "--rails", "2" if idle else "1", "--mtu", str(options.mtu),
            "--rate", options.rate, "--offloads", options.offloads,
            *(["--queue", str(options.queue)] if options.queue else [])]


class PrivateCluster:
    """From inside it."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._congestion_control = ""

    def obstacle(self, contender: Contender) -> str | None:
        if self._options.loss and contender.bare and contender.bare.datagrams:
            return "it cannot bear loss"
        return _missing_component(contender)

    def case_obstacle(self, case: Case) -> str | None:
        return _missing_package(case.metric)

    def use_congestion_control(self, name: str) -> None:
        if name != self._congestion_control:
            cluster.set_congestion_control(name)
            self._congestion_control = name

    def run(self, contender: Contender, case: Case, command: Sequence[str]) -> str:
        ranks = _ranks_by_host(contender, case)
        words = [] if contender.privileged else ["--no-capabilities"]
        words += ["--ranks-per-host", str(max(ranks)),
                  *_placement([f"h{host}" for host in range(len(ranks))], ranks),
                  *_arguments(contender, case, self._options), *_spare_receiver(case), *command]
        return cluster.mpirun(words, self._options.build_dir if contender.needs_weft else None,
                              self._options.timeout)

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
            self.run(contender, Case("latency", 8), trial)
        except Failure as failure:
            return f"a trial failed with {str(failure).splitlines()[0].partition(' from:')[0]}"
        return None

    def case_obstacle(self, case: Case) -> str | None:
        if case.metric.one_machine:
            return "it needs the private cluster"
        if (case.senders or 1) > 1:
            return "several senders need the private cluster"
        if len(case.shape or ()) > 2:
            return "more than two hosts need the private cluster; see --ranks"
        return _missing_package(case.metric)

    def use_congestion_control(self, name: str) -> None:
        """The hosts keep their own."""

    def run(self, contender: Contender, case: Case, command: Sequence[str]) -> str:
        timeout = self._options.timeout
        environment = dict(os.environ)
        if contender.needs_weft:
            environment["OMPI_MCA_mca_base_component_path"] = (
                f"{self._options.build_dir}:SYSTEM_DEFAULT")
        # mpirun's own limit comes first, since only mpirun can end the ranks on the other host.
        words = [*self._options.mpirun, "--timeout", str(int(timeout) + 1),
                 *_placement(self._options.hosts, _ranks_by_host(contender, case)),
                 *_arguments(contender, case, self._options), *command]
        return cluster.output(words, 2 * timeout + 10, environment)

    def carried(self) -> int | None:
        return None


def choose(options: Options) -> Site:
    if options.hosts:
        return OwnHosts(options)
    return PrivateCluster(options)
