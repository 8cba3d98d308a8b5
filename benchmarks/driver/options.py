"""The command line."""

import argparse
import itertools
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .cluster import SOURCE_DIR
from .contenders import BASELINE, CONTENDERS, TEAMS, USUAL, find
from .metrics import GROUPS, METRICS, Case, Shape
from .programs import find_osu

# The driver starts a cluster and runs itself in it with this option.
INSIDE = "--inside-cluster"

_SECONDS = 0.5
_T = TypeVar("_T")

_CONGESTION = ["cubic", "bbr"]

_DESCRIPTION = """\
Alternates Weft with btl/tcp, UCX, libfabric and bare sockets, on a private two-host cluster or on
your own hosts. Prints each one's median and spread, and the median of its ratios to the others'
runs of the same round. What is not installed is left out, with a note. For several rails, faults
and odd networks, see benchmarks/rails.

Of the contenders, "unprivileged" is auto with no capabilities, and "crowded" is auto with two rails
and 60 stopped peers. coll-tuned and coll-han are auto with those collectives in place of its own.
"peers" stands for btl-tcp, ucx and libfabric, and "bare" for each bare socket
and the ring. The ring has only ping-pongs; on it and on bare-udp a ping-pong is one packet.

Each size has a job of its own. docs/performance.md says what the metrics time."""

_EXAMPLES = """\
examples:
  compare                                     latency, message rate and bandwidth
  compare --contenders peers,auto,unprivileged,bare --metrics latency,tail,rate,bandwidth
  compare --contenders peers,auto --metrics latency,bandwidth,bibandwidth --sizes 1:4M/2 \\
      --csv sweep.csv --plots .
  compare --contenders btl-tcp,auto,unprivileged --metrics exchange --sizes 64,32k --pauses 500 \\
      --rounds 3 --seconds 0.05 --congestion cubic          a quick look, for tuning
  compare --contenders btl-tcp,auto --metrics polling --pauses 100,3000 --senders 1,12
  compare --contenders btl-tcp,auto,unprivileged --metrics simulations,one-sided,init-finalize
  compare --contenders auto,coll-tuned,coll-han --metrics collectives --ranks 4x4,8x1 --rate 250mbit
  compare --hosts node1,node2 --interface eth0 --contenders peers,auto,bare
  compare --contenders auto,crowded --metrics tail
  compare --contenders btl-tcp,auto --metrics first-reply,applications,counts
  compare --contenders eth+wait=sleep,tcp+wait=sleep --metrics cpu-load --sizes 1k:1M
  compare --metrics bandwidth --rate 1gbit    a gigabit rail
  compare --contenders btl-tcp,auto,auto+checksum=0,tcp+pin_threshold=128k
  compare --metrics overlap,utilization --rate 1gbit \\
      --contenders btl-tcp,btl-tcp-thread,auto,auto+async_progress=1
  compare --metrics receive-cpu,latency --contenders btl-tcp,auto,auto+wait=sleep
  compare --metrics first-message --contenders btl-tcp,tcp,tcp+preconnect=1
  compare --metrics reset-stall --contenders auto,tcp
  compare --metrics burst,shm-latency,memory
  compare --metrics burst --loss 10 --rounds 1
  compare --osu DIR --validate --rounds 1 --sizes 1:4M --metrics latency,rate,bandwidth,bibandwidth
"""


@dataclass(frozen=True)
class Options:
    cases: list[Case]
    contenders: list[str]
    rounds: int
    seconds: float
    timeout: float
    mca: dict[str, str]
    build_dir: Path
    osu: Path | None
    validate: bool
    iterations: int | None
    csv: Path | None
    plots: Path | None
    hosts: list[str]  # none for the private cluster
    interface: str | None
    mpirun: list[str]
    mtu: int
    rate: str
    queue: int | None
    offloads: str
    congestion: list[str]  # one empty name for the user's own hosts
    loss: float
    inside_cluster: bool


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+)([km]?)", text.strip().lower())
    size = int(match[1]) << {"": 0, "k": 10, "m": 20}[match[2]] if match else 0
    if not 1 <= size <= 1 << 30:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size from 1 to 1024M, like 8 or 64k")
    return size


def _sizes(text: str) -> list[int]:
    sizes = []
    for word in text.split(","):
        span, _, steps = word.partition("/")
        first, _, last = span.partition(":")
        low, high = _size(first), _size(last or first)
        if low > high:
            raise argparse.ArgumentTypeError(f"the range '{word}' is empty")
        if steps not in ("", "1", "2", "4", "8"):
            raise argparse.ArgumentTypeError(f"in '{word}', a doubling takes 1, 2, 4 or 8 steps")
        count = int(steps or 1)
        points = ((low << doublings) * (count + step) // count
                  for doublings in range((high // low).bit_length()) for step in range(count))
        sizes += [size for size in dict.fromkeys(points) if size <= high]
    return sizes


def _shapes(text: str) -> list[Shape]:
    shapes = []
    for word in text.split(","):
        even = re.fullmatch(r"(\d{1,2})x(\d+)", word)
        counts = [even[2]] * int(even[1]) if even else word.split("+")
        if not (2 <= len(counts) <= 64 and all(it.isdecimal() and 0 < int(it) <= 64
                                               for it in counts)):
            raise argparse.ArgumentTypeError(
                f"'{word}' is not 2 to 64 hosts of 1 to 64 ranks, like 8x2 or 5+3+1")
        shapes.append(tuple(map(int, counts)))
    return shapes


def _names(known: Iterable[str]) -> Callable[[str], list[str]]:
    allowed = list(known)

    def names(text: str) -> list[str]:
        chosen = [name.strip() for name in text.split(",")]
        for name in chosen:
            if name not in allowed:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(allowed)}")
        return chosen

    return names


def _contenders(known: Collection[str]) -> Callable[[str], list[str]]:
    def contenders(text: str) -> list[str]:
        words = [word.strip() for word in text.split(",")]
        names = [name for word in words for name in TEAMS.get(word, [word])]
        try:
            for name in names:
                _names(known)(name.partition("+")[0])
                find(name)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        return names

    return contenders


def _hosts(text: str) -> list[str]:
    hosts = text.split(",")
    if len(hosts) != 2 or len(set(hosts) - {""}) != 2:
        raise argparse.ArgumentTypeError(f"'{text}' is not two hosts, like node1,node2")
    return hosts


def _within(convert: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = convert(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return value

    return number


def _numbers(low: int, high: int) -> Callable[[str], list[float]]:
    def numbers(text: str) -> list[float]:
        return [_within(int, low, high)(word) for word in text.split(",")]

    return numbers


def add_contenders(
    add: Callable[..., object], known: Collection[str], usual: Sequence[str], rounds: int
) -> None:
    add("--contenders", type=_contenders(known), default=",".join(usual), metavar="LIST",
        help=f"of {', '.join(known)}, each with any number of +VARIABLE=VALUE, where "
        f"btl_weft_ or btl_tcp_ may be left out. Ratios need {BASELINE} (default %(default)s)")
    add("--mca", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"),
        help="an MCA variable for every job; may be repeated")
    add("--rounds", type=_within(int, 1, 1000), default=rounds, metavar="N",
        help=f"jobs for each figure (default {rounds})")


def add_build(add: Callable[..., object]) -> None:
    add("--build", type=Path, default=SOURCE_DIR / "build", metavar="DIR",
        help="the build folder (default: build, in the checkout)")


def _add_comparison(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to compare").add_argument
    add("--metrics", type=_names([*METRICS, *GROUPS]), default="latency,rate,bandwidth",
        metavar="LIST", help=f"of {', '.join([*METRICS, *GROUPS])} (default %(default)s)")
    add("--sizes", type=_sizes, metavar="LIST",
        help="like 8,64k,1M; 1:4M doubles from 1 to 4M, and 1:4M/2 takes two steps to each "
        "doubling (default: by metric)")
    add("--pauses", type=_numbers(0, 10**6), metavar="LIST",
        help="microseconds of computing: before the message of exchange, after-silence and "
        "after-size, and between two calls of MPI_Test in polling (default: by metric)")
    add("--previous", type=_sizes, metavar="LIST",
        help="sizes of the messages before that of after-size (default 8,40k)")
    add("--senders", type=_numbers(1, 64), metavar="LIST",
        help="to the one receiver of polling (default 1)")
    add("--ranks", type=_shapes, metavar="LIST",
        help="of collectives and simulations: 8x2 is eight hosts of two, and 5+3+1 gives each "
        "host's (default 4x4, and 2x1 for simulations)")
    add_contenders(add, CONTENDERS, USUAL, rounds=5)
    add("--timeout", type=_within(float, 0.1, 86400), default=120, metavar="S",
        help="seconds after which a job has failed (default %(default)s)")


def _add_program(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the benchmark").add_argument
    add_build(add)
    add("--seconds", type=_within(float, 0.001, 3600), metavar="S",
        help=f"how long weft-bench measures each size (default {_SECONDS})")
    add("--osu", type=Path, metavar="DIR",
        help="where the OSU Micro-Benchmarks are installed. Without --seconds, --loss or --no-osu, "
        "they are looked for in WEFT_OSU_DIR, on PATH, in /opt/osu and under /usr. weft-bench "
        "measures what they cannot")
    add("--no-osu", action="store_true", help="use weft-bench, even if OSU is installed")
    add("--validate", action="store_true", help="have OSU check the data")
    add("--iterations", type=_within(int, 1, 10**8), metavar="N",
        help="of OSU at each size (default: by size), ping-pongs for the counts (default 5000), "
        "and messages in a run of rate-unbroken (default 100000)")


def _add_output(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("besides the table").add_argument
    add("--csv", type=Path, metavar="FILE", help="a line for each figure, size and contender")
    add("--plots", type=Path, metavar="DIR", help="an SVG file for each figure")


def _add_hosts(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "your own hosts", "The build folder and OSU must be at the same path on both.").add_argument
    add("--hosts", type=_hosts, default=[], metavar="A,B", help="in place of the private cluster")
    add("--interface", metavar="NAME", help="the one to measure, so named on both")
    add("--mpirun", type=shlex.split, metavar="COMMAND",
        help="starts a job, with any options of yours (default mpirun)")


def _add_cluster(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the private cluster's rail").add_argument
    add("--mtu", type=int, default=1500, metavar="N", help="(default %(default)s)")
    add("--rate", default="none", metavar="R", help="like 1gbit or 250mbit (default %(default)s)")
    add("--queue", type=_size, metavar="BYTES", help="of the switch's ports, with --rate")
    add("--offloads", choices=["on", "off"], help="(default on, but off with --loss)")
    add("--congestion", type=_names([*_CONGESTION, "reno"]), metavar="LIST",
        help="TCP's congestion controls, of cubic, bbr and reno. Every contender runs under each, "
        f"and a ratio is taken under the one that suits the peer (default {','.join(_CONGESTION)})")
    add("--loss", type=_within(float, 0, 99), default=0, metavar="PERCENT",
        help="of packets, dropped in the switch")
    parser.add_argument(INSIDE, action="store_true", help=argparse.SUPPRESS)


def _choices(given: Sequence[_T] | None, usual: Sequence[_T]) -> Sequence[_T | None]:
    """A metric with no usual values has no such condition."""
    if not usual:
        return [None]
    return given or usual


def _cases(given: argparse.Namespace) -> list[Case]:
    cases = []
    for name in (name for word in given.metrics for name in GROUPS.get(word, [word])):
        metric = METRICS[name]
        sizes = given.sizes if given.sizes and metric.default_size else [metric.default_size]
        conditions = itertools.product(_choices(given.pauses, metric.pauses),
                                       _choices(given.previous, metric.previous),
                                       _choices(given.senders, metric.senders),
                                       _choices(given.ranks, metric.shapes))
        cases += [Case(name, size, *each) for each in conditions for size in sizes]
    return list(dict.fromkeys(cases))


def _osu(given: argparse.Namespace) -> Path | None:
    """OSU runs for a number of iterations, which under loss could take very long."""
    folder = given.osu or (None if given.no_osu or given.seconds or given.loss else find_osu())
    return folder.resolve() if folder else None


def _conflict(given: argparse.Namespace) -> str | None:
    if given.osu and given.no_osu:
        return "--osu and --no-osu contradict each other"
    if given.validate and not _osu(given):
        return "--validate needs --osu"
    if not given.hosts:
        return "--interface and --mpirun need --hosts" if given.interface or given.mpirun else None
    if (given.rate != "none" or given.queue or given.offloads or given.loss or given.mtu != 1500
            or given.congestion):
        return "the options of the private cluster's rail do not work with --hosts"
    return None if given.interface else "--hosts needs --interface"


def parse(arguments: Sequence[str]) -> Options:
    parser = argparse.ArgumentParser(
        prog="compare", usage="%(prog)s [OPTION...]", description=_DESCRIPTION, epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_comparison(parser)
    _add_program(parser)
    _add_output(parser)
    _add_cluster(parser)
    _add_hosts(parser)
    given = parser.parse_args(arguments)
    if conflict := _conflict(given):
        parser.error(conflict)
    return Options(
        cases=_cases(given),
        contenders=list(dict.fromkeys(given.contenders)),
        rounds=given.rounds,
        seconds=given.seconds or _SECONDS,
        timeout=given.timeout,
        mca=dict(given.mca),
        build_dir=given.build.resolve(),
        osu=_osu(given),
        validate=given.validate,
        iterations=given.iterations,
        csv=given.csv,
        plots=given.plots,
        hosts=given.hosts,
        interface=given.interface,
        mpirun=given.mpirun or ["mpirun"],
        mtu=given.mtu,
        rate=given.rate,
        queue=given.queue,
        # With offloads on, the switch would drop 64 KiB at a time.
        offloads=given.offloads or ("off" if given.loss else "on"),
        congestion=[""] if given.hosts else list(dict.fromkeys(given.congestion or _CONGESTION)),
        loss=given.loss,
        inside_cluster=given.inside_cluster,
    )
