"""What is measured. A metric is one kind of job, and each of its figures is a row of the table."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

MIB = 1 << 20

# The key of the one figure that the driver counts itself.
RESETS = "resets"


class Relation(Enum):
    """How a figure is set against the baseline's."""

    RATIO = auto()
    DIFFERENCE = auto()
    NONE = auto()


@dataclass(frozen=True)
class Figure:
    key: str  # as weft-bench prints it
    title: str
    unit: str
    relation: Relation = Relation.RATIO
    over_rounds: Callable[[Sequence[float]], float] = statistics.median


@dataclass(frozen=True)
class Metric:
    test: str  # of weft-bench
    default_size: int  # 0 if it has no size
    figures: tuple[Figure, ...]
    one_host: bool = False
    least_seconds: float = 0  # to measure for, whatever --seconds says
    resets: bool = False  # of the TCP connections, again and again while the job runs
    program: str | None = None  # that must be installed, and takes the place of a benchmark
    one_machine: bool = False  # its ranks share a clock or a file, or it needs the switch

    @property
    def sweeps(self) -> bool:
        """Whether a size leaves the next in the same job as it would be in a job of its own."""
        return self.test in ("latency", "rate", "bandwidth", "bibandwidth", "load")


@dataclass(frozen=True)
class Case:
    """A metric at one size."""

    name: str
    size: int

    @property
    def metric(self) -> Metric:
        return METRICS[self.name]


def _simple(test: str, size: int, title: str, unit: str) -> Metric:
    return Metric(test, size, (Figure(test, title, unit),))


def _burst(test: str, calls: str) -> Metric:
    # Lateness can be zero, which leaves no ratio.
    return Metric(test, 8, (
        Figure(test, f"late after {calls}", "us", Relation.NONE),
        Figure(f"{test}-max", f"late after {calls}, worst", "us", Relation.NONE, max),
    ), one_machine=True)


def _count(program: str, title: str) -> Metric:
    return Metric("lockstep", 8, (Figure("lockstep", f"{title} a ping-pong, both ranks", ""),),
                  program=program, one_machine=True)


def _application(program: str, title: str, unit: str) -> Metric:
    return Metric(program, 0, (Figure(program, title, unit),), program=program)


METRICS = {
    "latency": Metric("latency", 8, (
        Figure("latency", "latency", "us"),
        Figure("latency-p99", "latency, 99th percentile", "us"),
    )),
    # OSU has no percentiles, and so this is always weft-bench's.
    "tail": Metric("latency", 8, (
        Figure("latency-p50", "latency, median", "us"),
        Figure("latency-p99", "latency, 99th percentile", "us"),
    )),
    "rate": _simple("rate", 8, "message rate", "1/s"),
    "bandwidth": _simple("bandwidth", MIB, "bandwidth", "MB/s"),
    "bibandwidth": _simple("bibandwidth", MIB, "two-way bandwidth", "MB/s"),
    "shm-latency": Metric(
        "latency", 8, (Figure("latency", "latency on one host", "us"),), one_host=True
    ),
    "burst-send": _burst("burst-send", "Send"),
    "burst-waitall": _burst("burst-waitall", "Waitall"),
    "burst-isend": _burst("burst-isend", "Isend"),
    "memory": Metric("memory", MIB, (
        Figure("memory", "memory of a rank", "MiB", Relation.DIFFERENCE),
        Figure("memory-rings", "of which packet rings", "MiB", Relation.NONE),
    )),
    "overlap": Metric("overlap", 32 * MIB, (
        Figure("overlap", "overlap", "%", Relation.NONE),
        Figure("overlap-transfer", "the transfer alone", "ms"),
    ), least_seconds=1),
    "utilization": Metric("utilization", MIB, (
        Figure("utilization", "effective utilization", "MB/s"),
        Figure("utilization-bandwidth", "bandwidth while computing", "MB/s"),
        Figure("utilization-available", "CPU left to the program", "%", Relation.NONE),
    )),
    "receive-cpu": Metric("receive-cpu", 8, (
        Figure("receive-cpu", "CPU in a long receive", "%", Relation.NONE),
    ), least_seconds=2),
    "first-message": Metric("first-message", 8, (Figure("first-message", "first message", "us"),),
                            one_machine=True),
    "first-reply": Metric("first-reply", 8, (
        Figure("first-reply", "MPI_Init to first reply", "ms", Relation.DIFFERENCE),
    )),
    "cpu-load": Metric("load", MIB, (
        Figure("load", "CPU load of a rank in a stream", "%", Relation.NONE),
        Figure("load-kernel", "CPU load in the kernel", "%", Relation.NONE),
        Figure("load-bandwidth", "bandwidth at that load", "MB/s"),
    )),
    "system-calls": _count("strace", "system calls"),
    "instructions": _count("valgrind", "instructions"),
    "random-access": _application("hpcc", "HPC Challenge's RandomAccess", "M updates/s"),
    "lammps": _application("lmp", "LAMMPS, 500 atoms", "steps/s"),
    "reset-stall": Metric("stall", MIB, (
        Figure("stall", "longest stall under resets", "ms", Relation.NONE, max),
        Figure(RESETS, "connections reset", "", Relation.NONE, sum),
    ), least_seconds=2, resets=True, one_machine=True),
}

GROUPS = {
    "burst": [name for name in METRICS if name.startswith("burst-")],
    "counts": ["system-calls", "instructions"],
    "applications": ["random-access", "lammps"],
    "all": list(METRICS),
}
