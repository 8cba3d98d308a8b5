"""Turns the samples into one table."""

import math
import statistics
from collections.abc import Iterator, Sequence

from .contenders import BASELINE, find
from .measure import Samples
from .metrics import Case, Figure, Relation
from .options import Options


def render(options: Options, samples: Samples) -> str:
    header = ["", "size", "unit", *(find(name).title for name in options.contenders)]
    table = align([header, *_rows(options, samples)])
    return "\n".join([_conditions(options), "", *table, "", _legend(options)])


def _conditions(options: Options) -> str:
    parts = [options.program.title, f"MTU {options.mtu}", f"offloads {options.offloads}"]
    if options.rate != "none":
        parts.append(f"a {options.rate} rail")
    if options.queue:
        parts.append(f"queues of {size_text(options.queue)}")
    if options.loss:
        parts.append(f"{options.loss:g}% loss")
    return ", ".join(parts + [f"{name}={value}" for name, value in options.mca.items()])


def _legend(options: Options) -> str:
    legend = f"Medians of {options.rounds} rounds." if options.rounds > 1 else "One round."
    if BASELINE in options.contenders and len(options.contenders) > 1:
        legend += f" In brackets: against {find(BASELINE).title} in the same round."
    return legend


def _rows(options: Options, samples: Samples) -> Iterator[list[str]]:
    for case in options.cases:
        for figure in case.metric.figures:
            # OSU does not report every figure.
            if (case, figure.key, options.contenders[0]) in samples:
                cells = [_cell(samples, case, figure, name) for name in options.contenders]
                yield [figure.title, size_text(case.size), figure.unit, *cells]


def _cell(samples: Samples, case: Case, figure: Figure, contender: str) -> str:
    values = samples[case, figure.key, contender]
    baseline = samples.get((case, figure.key, BASELINE))
    text = number_text(figure.over_rounds(values))
    if contender == BASELINE or not baseline:
        return text
    pairs = list(zip(values, baseline))
    if figure.relation is Relation.DIFFERENCE:
        return f"{text} ({statistics.median(ours - base for ours, base in pairs):+.1f})"
    # OSU prints two decimals, so a very slow baseline reads as zero.
    if figure.relation is Relation.RATIO and all(baseline):
        return f"{text} ({statistics.median(ours / base for ours, base in pairs):.2f}x)"
    return text


def number_text(value: float) -> str:
    if math.isinf(value):
        return "fails"
    whole = isinstance(value, int) or value >= 1000
    decimals = 0 if whole else 1 if value >= 10 else 2 if value >= 1 else 3
    return f"{value:,.{decimals}f}"


def size_text(size: int) -> str:
    for unit, name in (1 << 20, "MiB"), (1 << 10, "KiB"):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


def align(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for title, *cells in rows:
        right = (cell.rjust(width) for cell, width in zip(cells, widths[1:]))
        yield "  ".join([title.ljust(widths[0]), *right])
