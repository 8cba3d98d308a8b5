"""The command line."""

import argparse
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .cluster import SOURCE_DIR
from .contenders import BASELINE, CONTENDERS, USUAL, find
from .metrics import GROUPS, METRICS, Case
from .programs import Osu, Program, WeftBench

# The driver starts a cluster and runs itself in it with this option.
INSIDE = "--inside-cluster"

_DESCRIPTION = """\
Alternates Weft with btl/tcp on a private two-host cluster. Prints each one's median, and the
median of its ratios to the btl/tcp run of the same round. For several rails, faults and odd
networks, see benchmarks/rails."""

_EXAMPLES = """\
examples:
  compare                                     latency, message rate and bandwidth
  compare --metrics bandwidth --rate 1gbit    a gigabit rail
  compare --contenders btl-tcp,auto,auto+checksum=1,tcp+pin_threshold=1024g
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
    program: Program
    mtu: int
    rate: str
    queue: int | None
    offloads: str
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
        first, _, last = word.partition(":")
        low, high = _size(first), _size(last or first)
        if low > high:
            raise argparse.ArgumentTypeError(f"the range '{word}' is empty")
        sizes += [low << doublings for doublings in range((high // low).bit_length())]
    return sizes


def _names(known: Iterable[str]) -> Callable[[str], list[str]]:
    allowed = list(known)

    def names(text: str) -> list[str]:
        chosen = [name.strip() for name in text.split(",")]
        for name in chosen:
            if name not in allowed:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(allowed)}")
        return chosen

    return names


def _contenders(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    try:
        for name in names:
            find(name)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return names


def _within(convert: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = convert(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return value

    return number


def add_contenders(add: Callable[..., object], usual: Sequence[str], rounds: int) -> None:
    add("--contenders", type=_contenders, default=",".join(usual), metavar="LIST",
        help=f"of {', '.join(CONTENDERS)}, each with any number of +VARIABLE=VALUE, where "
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
        help="like 8,64k,1M; 1:4M doubles from 1 to 4M (default: by metric)")
    add_contenders(add, USUAL, rounds=5)
    add("--timeout", type=_within(float, 0.1, 86400), default=120, metavar="S",
        help="seconds after which a job has failed (default %(default)s)")


def _add_program(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the benchmark").add_argument
    add_build(add)
    add("--seconds", type=_within(float, 0.001, 3600), default=0.5, metavar="S",
        help="how long weft-bench measures in each job (default %(default)s)")
    add("--osu", type=Path, metavar="DIR",
        help="run the OSU Micro-Benchmarks installed under DIR instead of weft-bench")
    add("--validate", action="store_true", help="with --osu: have OSU check the data")
    add("--iterations", type=_within(int, 1, 10**8), metavar="N",
        help="with --osu: iterations in each job (default: by size)")


def _add_cluster(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the rail").add_argument
    add("--mtu", type=int, default=1500, metavar="N", help="(default %(default)s)")
    add("--rate", default="none", metavar="R", help="like 1gbit or 250mbit (default %(default)s)")
    add("--queue", type=_size, metavar="BYTES", help="of the switch's ports, with --rate")
    add("--offloads", choices=["on", "off"], help="(default on, but off with --loss)")
    add("--loss", type=_within(float, 0, 99), default=0, metavar="PERCENT",
        help="of packets, dropped in the switch")
    parser.add_argument(INSIDE, action="store_true", help=argparse.SUPPRESS)


def _cases(metrics: Sequence[str], sizes: Sequence[int] | None) -> list[Case]:
    names = [name for word in metrics for name in GROUPS.get(word, [word])]
    cases = [Case(name, size) for name in names for size in sizes or [METRICS[name].default_size]]
    return list(dict.fromkeys(cases))


def _program(given: argparse.Namespace) -> Program:
    if given.osu:
        return Osu(given.osu.resolve(), given.validate, given.iterations)
    return WeftBench(given.build.resolve(), given.seconds, lossy=given.loss > 0)


def parse(arguments: Sequence[str]) -> Options:
    parser = argparse.ArgumentParser(
        prog="compare", usage="%(prog)s [OPTION...]", description=_DESCRIPTION, epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_comparison(parser)
    _add_program(parser)
    _add_cluster(parser)
    given = parser.parse_args(arguments)
    if (given.validate or given.iterations) and not given.osu:
        parser.error("--validate and --iterations need --osu")
    return Options(
        cases=_cases(given.metrics, given.sizes),
        contenders=list(dict.fromkeys(given.contenders)),
        rounds=given.rounds,
        seconds=given.seconds,
        timeout=given.timeout,
        mca=dict(given.mca),
        build_dir=given.build.resolve(),
        program=_program(given),
        mtu=given.mtu,
        rate=given.rate,
        queue=given.queue,
        # With offloads on, the switch would drop 64 KiB at a time.
        offloads=given.offloads or ("off" if given.loss else "on"),
        loss=given.loss,
        inside_cluster=given.inside_cluster,
    )
