"""Writes the rows as CSV, and as a plot for each figure."""

import csv
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from . import plots
from .contenders import BASELINE, find
from .measure import Findings
from .report import number_text, size_text
from .summary import Row, quartiles

_TICKS = [1 << power for power in (0, 3, 6, 10, 13, 16, 20, 22, 26, 30)]


def write_csv(path: Path, rows: Sequence[Row], findings: Findings) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["metric", "figure", "size", "unit", "contender", "program", "median",
                         "lower_quartile", "upper_quartile", "against_btl_tcp", "rounds",
                         "congestion", "pause_us", "previous_size", "senders", "ranks"])
        for row in rows:
            for name, values in row.values.items():
                against = row.against(name, BASELINE)
                writer.writerow([
                    row.case.name, row.figure.key, row.case.size or "", row.figure.unit, name,
                    findings.programs.get((row.case, name), ""),
                    *(f"{value:.7g}" for value in (statistics.median(values), *quartiles(values))),
                    f"{statistics.median(against):.4g}" if against else "",
                    " ".join(f"{value:.7g}" for value in values),
                    row.shown.control, row.case.pause, row.case.previous, row.case.senders,
                    row.case.shape_text])


def write_plots(folder: Path, rows: Sequence[Row]) -> None:
    by_name = defaultdict(list)
    for row in rows:
        suffix = row.figure.key.removeprefix(row.case.metric.test).strip("-")
        words = filter(None, [row.case.name, suffix, *row.case.conditions])
        by_name["-".join(words).replace(" ", "-")].append(row)
    for name, own in by_name.items():
        own.sort(key=lambda row: row.case.size)
        (_draw_curves if len(own) > 1 else _draw_bars)(folder / f"{name}.svg", own)


def _unit(row: Row) -> str:
    return "µs" if row.figure.unit == "us" else row.figure.unit


def _draw_curves(path: Path, rows: Sequence[Row]) -> None:
    """Medians, in a band between the quartiles."""
    with plots.drawing(path, "best") as axes:
        for name in dict.fromkeys(name for row in rows for name in row.values):
            own = [row for row in rows if name in row.values]
            sizes = [row.case.size for row in own]
            [line] = axes.plot(sizes, [row.value(name) for row in own],
                               marker="o" if len(own) == 1 else "", **plots.style(find(name).title))
            axes.fill_between(sizes, *zip(*(quartiles(row.values[name]) for row in own)),
                              color=line.get_color(), alpha=0.15, linewidth=0)
        first, last = rows[0].case.size, rows[-1].case.size
        ticks = [size for size in _TICKS if first <= size <= last]
        ticks = ticks if len(ticks) > 1 else [first, last]
        axes.set(xscale="log", xlabel="message size", ylabel=_unit(rows[0]),
                 title=rows[0].case.title(rows[0].figure))
        axes.set_xticks(ticks, map(size_text, ticks))
        axes.set_xticks([], minor=True)
        values = [row.value(name) for row in rows for name in row.values]
        if rows[0].figure.unit != "MB/s" and 0 < 20 * min(values) < max(values):
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:,.10g}")
        else:
            axes.set_ylim(bottom=min(0, *values))


def _draw_bars(path: Path, rows: Sequence[Row]) -> None:
    [row] = rows
    with plots.drawing(path, None) as axes:
        for name in row.values:
            style, value = plots.style(find(name).title), row.value(name)
            bar = axes.barh(style["label"], 0 if value == float("inf") else value,
                            color=style.get("color"))
            axes.bar_label(bar, [number_text(value)], padding=3)
        axes.invert_yaxis()
        words = filter(None, [row.case.title(row.figure), size_text(row.case.size)])
        axes.set(xlabel=_unit(row), title=", ".join(words))
