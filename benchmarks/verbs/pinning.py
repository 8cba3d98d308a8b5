"""Copy or pin: the time of a ping-pong under each policy, by size."""

import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from driver import Failure
from driver.report import align, number_text, size_text

from . import jobs
from .options import Options

# What is within eager_limit or fits an envelope is always copied, so the arms that pin lower both.
_LEAST_ENVELOPE = 256
_PIN = {"pin_threshold": 0, "eager_limit": 128, "envelope_size": _LEAST_ENVELOPE}


@dataclass(frozen=True)
class _Arm:
    title: str
    settings: dict[str, int]
    kept_its_word: Callable[[Counter[str]], bool]


_COPY = _Arm("always copy", {"pin_threshold": 1 << 40},
             lambda it: it["registrations"] == it["rdma_reads"] == 0)
_EVERY_TIME = _Arm("pin every time", _PIN | {"rcache_max_bytes": 0},
                   lambda it: it["cache_hits"] == 0 < it["gets"] <= it["rdma_reads"])
_CACHED = _Arm("pin with cache", _PIN,
               lambda it: it["cache_hits"] > 0 < it["gets"] <= it["rdma_reads"])
_DEFAULT = _Arm("default", {}, lambda it: True)
_FIXED = (_COPY, _EVERY_TIME, _CACHED)
_ARMS = (*_FIXED, _DEFAULT)

# By arm and size: one time a round.
Times = dict[tuple[str, int], list[float]]


def measure(options: Options) -> str:
    sizes = sorted(set(options.sizes))
    if sizes[0] <= _LEAST_ENVELOPE:
        raise Failure(f"Weft never pins {_LEAST_ENVELOPE} bytes or fewer: give larger --sizes")
    times: Times = defaultdict(list)
    counters = {}
    for arm in jobs.schedule(options, _ARMS):
        result = jobs.weft(options, "latency", sizes, arm.settings, options.seconds)
        if not arm.kept_its_word(result.counters):
            raise Failure(f"'{arm.title}' did something else: {dict(+result.counters)}")
        counters[arm.title] = result.counters
        for size in sizes:
            times[arm.title, size].append(result.figures["latency-p50", size])
        print(f"{arm.title}:", *(number_text(times[arm.title, size][-1]) for size in sizes), "us",
              file=sys.stderr)

    return "\n".join([
        "Half a round trip in us, with each buffer reused:",
        *_table(times, sizes), "",
        *(_crossover(times, sizes, arm) for arm in (_EVERY_TIME, _CACHED)),
        _distance(times, sizes), "",
        f"The last round's counters, for {4 * len(sizes)} buffers (two a rank and size):",
        *_counters(counters)])


def _ratio(times: Times, size: int, arm: _Arm, other: _Arm) -> float:
    pairs = zip(times[arm.title, size], times[other.title, size])
    return statistics.median(ours / theirs for ours, theirs in pairs)


def _best(times: Times, size: int) -> _Arm:
    return min(_FIXED, key=lambda arm: _ratio(times, size, arm, _COPY))


def _excess(times: Times, size: int) -> float:
    return _ratio(times, size, _DEFAULT, _best(times, size)) - 1


def _table(times: Times, sizes: Sequence[int]) -> list[str]:
    rows = [["size", *(arm.title for arm in _ARMS), "best of three", "default against it"]]
    for size in sizes:
        medians = (number_text(statistics.median(times[arm.title, size])) for arm in _ARMS)
        rows.append([size_text(size), *medians, _best(times, size).title,
                     f"{_excess(times, size):+.0%}"])
    return list(align(rows))


def _crossover(times: Times, sizes: Sequence[int], arm: _Arm) -> str:
    """From where the arm wins at every size, so that noise at a small one does not count."""
    last_loss = max((size for size in sizes if _ratio(times, size, arm, _COPY) >= 1), default=0)
    wins = [size for size in sizes if size > last_loss]
    verdict = f"from {size_text(wins[0])}" if wins else f"not even at {size_text(sizes[-1])}"
    return f"Crossover: '{arm.title}' beats copying {verdict}."


def _distance(times: Times, sizes: Sequence[int]) -> str:
    worst = max(sizes, key=lambda size: _excess(times, size))
    return f"The default is furthest from the best at {size_text(worst)}: " \
           f"{_excess(times, worst):+.0%}."


def _counters(counters: dict[str, Counter[str]]) -> list[str]:
    names = ("gets", "rdma_reads", "registrations", "cache_hits")
    return list(align([["", *names], *([arm.title, *(f"{counters[arm.title][name]:,}"
                                                     for name in names)] for arm in _ARMS)]))
