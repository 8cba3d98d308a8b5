"""What is measured. A metric is one kind of job, and each of its figures is a row of the table."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

KIB = 1 << 10
MIB = 1 << 20

# The keys of the figures that the driver works out itself.
RESETS = "resets"
BOUND = "bound"

Shape = tuple[int, ...]  # the ranks on each host
_TWO_RANKS = (1, 1)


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
class Package:
    name: str  # Debian's
    probe: str  # a shell command that succeeds if it, or its like, is installed


@dataclass(frozen=True)
class Metric:
    test: str  # of weft-bench
    default_size: int  # 0 if it has no size
    figures: tuple[Figure, ...]
    one_host: bool = False
    least_seconds: float = 0  # to measure for, whatever --seconds says
    least_seconds_a_mib: float = 0  # likewise, by the size
    resets: bool = False  # of the TCP connections, again and again while the job runs
    program: str | None = None  # that takes the place of a benchmark
    package: Package | None = None  # that must be installed
    one_machine: bool = False  # its ranks share a clock or a file, or it needs the switch
    one_sided: bool = False
    # The values to try by default, of those of a case's conditions that it has.
    pauses: tuple[int, ...] = ()
    previous: tuple[int, ...] = ()
    senders: tuple[int, ...] = ()
    shapes: tuple[Shape, ...] = ()
    # For a collective: how many times its size the busiest port must carry.
    port_load: Callable[[Shape], float] | None = None

    @property
    def deciding(self) -> Figure | None:
        """The figure that tells which congestion control suits a contender, if that can matter."""
        if self.one_host or self.test == "lockstep":
            return None
        return next((it for it in self.figures if it.relation is Relation.RATIO), None)


@dataclass(frozen=True)
class Case:
    """A metric at one size, and under one of each of its conditions."""

    name: str
    size: int
    pause: int | None = None  # microseconds of computing
    previous: int | None = None  # bytes in the messages before the timed one
    senders: int | None = None
    shape: Shape | None = None

    @property
    def metric(self) -> Metric:
        return _MEAN if self.name == MEAN else METRICS[self.name]

    @property
    def least_seconds(self) -> float:
        return max(self.metric.least_seconds, self.metric.least_seconds_a_mib * self.size / MIB)

    @property
    def shape_text(self) -> str | None:
        """None for the usual two ranks."""
        if self.shape in (None, _TWO_RANKS):
            return None
        assert self.shape
        if len(set(self.shape)) == 1:
            return f"{len(self.shape)}x{self.shape[0]}"
        return "+".join(map(str, self.shape))

    @property
    def conditions(self) -> list[str]:
        forms = {"pause {} us": self.pause, "after {} B": self.previous,
                 "1 sender" if self.senders == 1 else "{} senders": self.senders,
                 "{} ranks": self.shape_text}
        return [form.format(value) for form, value in forms.items() if value is not None]

    def title(self, figure: Figure) -> str:
        return ", ".join([figure.title, *self.conditions])


def _simple(test: str, size: int, title: str, unit: str) -> Metric:
    return Metric(test, size, (Figure(test, title, unit),))


def _burst(test: str, calls: str) -> Metric:
    # Lateness can be zero, which leaves no ratio.
    return Metric(test, 8, (
        Figure(test, f"late after {calls}", "us", Relation.NONE),
        Figure(f"{test}-max", f"late after {calls}, worst", "us", Relation.NONE, max),
    ), one_machine=True)


def _command(program: str, package: str) -> Package:
    return Package(package, f"command -v {program}")


def _count(program: str, title: str) -> Metric:
    return Metric("lockstep", 8, (Figure("lockstep", f"{title} a ping-pong, both ranks", ""),),
                  program=program, package=_command(program, program), one_machine=True)


def _application(program: str, package: str, title: str, unit: str) -> Metric:
    return Metric(program, 0, (Figure(program, title, unit),), program=program,
                  package=_command(program, package))


def _simulation(name: str, title: str, package: Package) -> Metric:
    return Metric(name, 0, (Figure(name, title, "ms"),), program=name, package=package,
                  shapes=(_TWO_RANKS,))


def _times(test: str, title: str) -> tuple[Figure, ...]:
    return Figure(test, title, "us"), Figure(f"{test}-mean", f"{title}, mean", "us")


def _polled(test: str, who: str) -> Metric:
    return Metric(test, 16 * KIB, (Figure(test, f"MPI_Test by {who}", "ms"),), pauses=(1000,),
                  senders=(1,))


def _one_sided(test: str, title: str) -> Metric:
    return Metric(test, 20000 * 8, (Figure(test, title, "ms"),), one_sided=True)


def _collective(test: str, size: int, title: str,
                port_load: Callable[[Shape], float] | None = None) -> Metric:
    bound = Figure(BOUND, f"{title}, over the busiest port's need", "", Relation.NONE)
    return Metric(test, size, (Figure(test, title, "us"), *[bound] * bool(port_load)),
                  shapes=((4, 4, 4, 4),), port_load=port_load)


_COLLECTIVES = {metric.test: metric for metric in (
    _collective("coll-barrier", 0, "barrier"),
    _collective("coll-bcast", MIB // 2, "bcast", lambda shape: 1),
    _collective("coll-reduce", MIB // 2, "reduce", lambda shape: 1),
    _collective("coll-allreduce", MIB // 2, "allreduce", lambda shape: 2 - 2 / len(shape)),
    _collective("coll-allgather", 32 * KIB, "allgather", lambda shape: sum(shape) - min(shape)),
    _collective("coll-alltoall", 16, "alltoall"),
    _collective("coll-alltoallv", 16, "alltoallv"),
    _collective("coll-once", 8, "dup, allreduce and free"),
)}

_OPERATIONS = "put", "get", "accumulate"

_SIMULATIONS = {metric.test: metric for metric in (
    _simulation("petsc", "PETSc's CG, 64 x 64",
                Package("libpetsc-real-dev", "pkg-config --exists PETSc")),
    _simulation("lammps-small", "LAMMPS, 256 atoms", _command("lmp", "lammps")),
    _simulation("fftw", "FFTW, 32 x 32 x 32",
                Package("libfftw3-mpi-dev", "mpicc -E -include fftw3-mpi.h -x c /dev/null")),
    _simulation("gromacs", "GROMACS, water with PME", _command("gmx_mpi", "gromacs")),
)}

# Not measured, but worked out from the simulations.
MEAN = "geometric-mean"
_MEAN = _simple(MEAN, 0, "geometric mean", "ms")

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
    "rate-unbroken": Metric("unbroken", 8, (
        Figure("unbroken", "rate in an unbroken run", "1/s"),
        Figure("unbroken-first", "rate in a job's first such run", "1/s"),
    )),
    "bandwidth": _simple("bandwidth", MIB, "bandwidth", "MB/s"),
    "bibandwidth": _simple("bibandwidth", MIB, "two-way bandwidth", "MB/s"),
    "exchange": Metric("exchange", 32 * KIB, _times("exchange", "exchange"), pauses=(0, 500, 2000)),
    "after-silence": Metric("one-way", 8, _times("one-way", "one way"), one_machine=True,
                            pauses=(500, 10000)),
    "after-size": Metric("one-way", 8 * KIB, _times("one-way", "one way"), one_machine=True,
                         pauses=(0, 500), previous=(8, 40 * KIB)),
    "test-receiver": _polled("test-receiver", "the receiver"),
    "test-sender": _polled("test-sender", "the senders"),
    "test-both": _polled("test-both", "both ends"),
    **{f"strided-{it}": _one_sided(f"strided-{it}", f"strided {it}") for it in _OPERATIONS},
    **{f"flood-{it}": _one_sided(f"flood-{it}", f"flood of 8-byte {it}s") for it in _OPERATIONS},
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
        Figure("overlap-both", "with as much computing", "ms"),
    ), least_seconds_a_mib=1 / 32),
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
    "init-finalize": Metric("init-finalize", 0, (
        Figure("init-finalize", "MPI_Init and MPI_Finalize", "ms"),
        Figure("init-finalize-more", "the same, by difference", "ms", Relation.DIFFERENCE),
        Figure("init", "of which MPI_Init", "ms", Relation.DIFFERENCE),
        Figure("finalize", "of which MPI_Finalize", "ms", Relation.DIFFERENCE),
    )),
    "cpu-load": Metric("load", MIB, (
        Figure("load", "CPU load of a rank in a stream", "%", Relation.NONE),
        Figure("load-kernel", "CPU load in the kernel", "%", Relation.NONE),
        Figure("load-bandwidth", "bandwidth at that load", "MB/s"),
    )),
    "system-calls": _count("strace", "system calls"),
    "instructions": _count("valgrind", "instructions"),
    "random-access": _application("hpcc", "hpcc", "HPC Challenge's RandomAccess", "M updates/s"),
    "lammps": _application("lmp", "lammps", "LAMMPS, 500 atoms", "steps/s"),
    **_SIMULATIONS,
    **_COLLECTIVES,
    "reset-stall": Metric("stall", MIB, (
        Figure("stall", "longest stall under resets", "ms", Relation.NONE, max),
        Figure(RESETS, "connections reset", "", Relation.NONE, sum),
    ), least_seconds=2, resets=True, one_machine=True),
}

GROUPS = {
    "burst": [name for name in METRICS if name.startswith("burst-")],
    "collectives": list(_COLLECTIVES),
    "counts": ["system-calls", "instructions"],
    "polling": [name for name, metric in METRICS.items() if metric.senders],
    "one-sided": [name for name, metric in METRICS.items() if metric.one_sided],
    "simulations": list(_SIMULATIONS),
    "applications": ["random-access", "lammps", *_SIMULATIONS],
    "all": list(METRICS),
}
