"""Weft, through MPI, against perftest on the bare device."""

import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass

from driver.metrics import MIB
from driver.report import align, number_text, size_text

from . import jobs
from .options import Options

_SMALL, _LARGE = 8, MIB
# As many as weft-bench has in a window.
_READS = 64
_ROUND_TRIPS_A_SECOND = 10000


def _weft_latency(options: Options) -> list[float]:
    figures = jobs.weft(options, "latency", [_SMALL], {}, 4 * options.seconds).figures
    return [figures["latency-p50", _SMALL], figures["latency", _SMALL]]


def _bare_latency(options: Options) -> list[float]:
    count = round(4 * options.seconds * _ROUND_TRIPS_A_SECOND)
    # perftest does not know that rxe can send inline, as Weft does.
    _size, _count, _least, _most, typical, mean, *_ = jobs.perftest(
        "ib_send_lat", _SMALL, "-n", str(count), "-I", str(_SMALL))
    return [typical, mean]


def _weft_bandwidth(options: Options) -> list[float]:
    figures = jobs.weft(options, "bandwidth", [_LARGE], {}, options.seconds).figures
    return [figures["bandwidth", _LARGE]]


def _bare_bandwidth(options: Options) -> list[float]:
    _size, _count, _peak, mean, _rate = jobs.perftest("ib_read_bw", _LARGE, "-n", str(_READS))
    # Its megabytes are binary.
    return [mean * MIB / 1e6]


@dataclass(frozen=True)
class _Comparison:
    baseline: str
    size: int
    unit: str
    figures: tuple[str, ...]
    bare: Callable[[Options], list[float]]
    weft: Callable[[Options], list[float]]


_COMPARISONS = {
    "latency": _Comparison("ib_send_lat", _SMALL, "us", ("median latency", "mean latency"),
                           _bare_latency, _weft_latency),
    "bandwidth": _Comparison("ib_read_bw", _LARGE, "MB/s", ("bandwidth",),
                             _bare_bandwidth, _weft_bandwidth),
}


def measure(options: Options, part: str) -> str:
    it = _COMPARISONS[part]
    samples: dict[str, list[list[float]]] = {it.baseline: [], "weft": []}
    for name in jobs.schedule(options, list(samples)):
        samples[name].append((it.weft if name == "weft" else it.bare)(options))
        print(f"{name}: {samples[name][-1][0]:,.1f} {it.unit}", file=sys.stderr)

    rows = [["", "size", "unit", "baseline", "its figure", "weft", "ratio", "range"]]
    for column, figure in enumerate(it.figures):
        bare, ours = ([run[column] for run in runs] for runs in samples.values())
        ratios = [our / base for our, base in zip(ours, bare)]
        rows.append([figure, size_text(it.size), it.unit, it.baseline,
                     number_text(statistics.median(bare)), number_text(statistics.median(ours)),
                     f"{statistics.median(ratios):.2f}x",
                     f"{min(ratios):.2f} to {max(ratios):.2f}"])
    return "\n".join(align(rows))
