"""Turns the rows into tables."""

import math
import statistics
from collections.abc import Iterator, Sequence

from .contenders import BASELINE, find
from .measure import Findings
from .metrics import Relation
from .options import Options
from .summary import Row, quartiles


def render(options: Options, rows: Sequence[Row], findings: Findings) -> str:
    names = [name for name in options.contenders if any(name in row.values for row in rows)]
    table = [["", "size", "unit", "TCP", *(find(name).title for name in names)]]
    table += [[*_heading(row), row.figure.unit, row.shown.control or "-",
               *(_cell(row, name) for name in names)] for row in rows]
    return "\n".join([_conditions(options, findings), "", *align(table), *_matches(names, rows), "",
                      *_legend(options, names, findings), *findings.notes])


def _conditions(options: Options, findings: Findings) -> str:
    parts = list(dict.fromkeys(findings.programs.values()))
    if options.hosts:
        parts.append(f"{' and '.join(options.hosts)} over {options.interface}")
    else:
        parts += [f"MTU {options.mtu}", f"offloads {options.offloads}"]
    if options.rate != "none":
        parts.append(f"a {options.rate} rail")
    if options.queue:
        parts.append(f"queues of {size_text(options.queue)}")
    if options.loss:
        parts.append(f"{options.loss:g}% loss")
    return ", ".join(parts + [f"{name}={value}" for name, value in options.mca.items()])


def _legend(options: Options, names: Sequence[str], findings: Findings) -> Iterator[str]:
    legend = "One round."
    if options.rounds > 1:
        legend = f"Medians of {options.rounds} rounds, ± half the distance between the quartiles."
    if BASELINE in names and len(names) > 1:
        legend += f" In brackets: against {find(BASELINE).title} in the same round."
    yield legend
    if len({control for *_, control in findings.samples}) > 1:
        yield "Both sides of a ratio have the congestion control that suits the divisor."
    osu = {case for (case, _), title in findings.programs.items() if title.startswith("OSU")}
    if odd := {name for (case, name), title in findings.programs.items()
               if case in osu and not title.startswith("OSU")}:
        yield f"By weft-bench, where the rest are by OSU: {', '.join(sorted(odd))}."


def _heading(row: Row) -> list[str]:
    return [row.case.title(row.figure), size_text(row.case.size)]


def _spread(values: Sequence[float]) -> str:
    low, high = quartiles(values)
    middle = statistics.median(values)
    known = len(values) > 1 and middle > 0 and math.isfinite(high)
    return f" ±{(high - low) / 2 / middle:.0%}" if known else ""


def _relation(row: Row, name: str, other: str | None, spread: bool) -> str:
    if not (values := row.against(name, other)):
        return ""
    if row.figure.relation is Relation.DIFFERENCE:
        return f"{statistics.median(values):+.1f}"
    return f"{statistics.median(values):.2f}x{_spread(values) * spread}"


def _cell(row: Row, name: str) -> str:
    if name not in row.values:
        return "-"
    text = number_text(row.value(name))
    if row.figure.over_rounds is statistics.median:
        text += _spread(row.values[name])
    relation = name != BASELINE and _relation(row, name, BASELINE, spread=False)
    return f"{text} ({relation})" if relation else text


def _matches(names: Sequence[str], rows: Sequence[Row]) -> list[str]:
    """A second table, of the first Weft against each of the others, of each Weft against the
    best peer, and of each rivalry."""
    wefts = [name for name in names if find(name).needs_weft and not find(name).other_collectives]
    bare = [name for name in names if find(name).bare]
    peers = [name for name in names if name not in wefts + bare]
    # A contender, and a title for those whose best it is set against.
    matches = [(ours, name, [name]) for ours in wefts[:1] for name in peers + bare]
    matches += [(ours, "best peer", peers) for ours in wefts if len(peers) > 1]
    matches += [(ours, "best bare", bare) for ours in wefts[:1] if len(bare) > 1]
    matches += [(name, rival, [rival]) for name in wefts
                if (rival := find(name).rival) and rival in names
                and (name, rival, [rival]) not in matches]
    if all(team == [BASELINE] for _, _, team in matches):
        return []
    table = [["", "", *(ours for ours, _, _ in matches)],
             ["", "size", *(f"/ {title}" for _, title, _ in matches)]]
    table += [[*_heading(row), *(_relation(row, ours, row.best(team), spread=True) or "-"
                                 for ours, _, team in matches)]
              for row in rows if row.figure.relation is not Relation.NONE]
    return ["", *align(table)]


def number_text(value: float) -> str:
    if math.isinf(value):
        return "fails"
    whole = isinstance(value, int) or value >= 1000
    decimals = 0 if whole else 1 if value >= 10 else 2 if value >= 1 else 3
    return f"{value:,.{decimals}f}"


def size_text(size: int) -> str:
    if size == 0:
        return ""
    for unit, name in (1 << 20, "MiB"), (1 << 10, "KiB"):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


def align(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for title, *cells in rows:
        right = (cell.rjust(width) for cell, width in zip(cells, widths[1:]))
        yield "  ".join([title.ljust(widths[0]), *right])
