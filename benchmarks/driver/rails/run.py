"""Runs each trial in a cluster of its own, and prints the rows as they are finished."""

import json
import math
import statistics
import sys
import time
from collections.abc import Iterator, Sequence

from .. import cluster, plots
from ..contenders import BASELINE, find
from ..options import INSIDE
from ..report import align, number_text
from . import plot
from .options import Options
from .player import Player
from .table import ROWS, TIMELINE, TRIALS, Line, Row, Trial

# By contender, then round, then line.
Samples = dict[str, list[list[float]]]

_ALL_TRIALS = TRIALS | {TIMELINE.name: TIMELINE}


def run(options: Options) -> None:
    if options.inside_cluster:
        json.dump(_alternate(options, options.inside_cluster), sys.stdout)
        return
    _check_ready(options)
    start = time.monotonic()
    for name, row in ROWS.items():
        if trials := [trial for trial in options.trials if trial.startswith(f"{name}/")]:
            print("\n".join(_render(options, row, trials)), end="\n\n", flush=True)
    if options.trials:
        rounds = f"Medians of {options.rounds} rounds" if options.rounds > 1 else "One round"
        rounds += " (of btl/tcp one, but for ratios)" * options.brief_baseline
        print(f"{rounds}, in {time.monotonic() - start:.0f} s. "
              "In brackets: the worst round, or the ratio to btl/tcp.")
    if options.plot:
        samples = _in_cluster(TIMELINE.name)
        plot.draw(options.plot, {find(name).title: rates for name, [rates] in samples.items()})


def _check_ready(options: Options) -> None:
    """Fails now for what would otherwise fail in the middle of a long run."""
    cluster.require_built(options.build_dir, "mca_btl_weft.so", "benchmarks/weft-bench")
    if options.plot:
        plots.check_ready(options.plot.parent)


def _in_cluster(name: str) -> Samples:
    command = [sys.executable, *sys.argv, INSIDE, name]
    samples: Samples = json.loads(cluster.run(_ALL_TRIALS[name].cluster.split(), command))
    return samples


def _alternate(options: Options, name: str) -> Samples:
    """The machine's speed drifts, so contenders run back to back, in rotating order."""
    trial, names = _ALL_TRIALS[name], options.contenders
    samples: Samples = {contender: [] for contender in names}
    for round_number in range(1 if trial is TIMELINE else options.rounds):
        first = round_number % len(names)
        for contender in names[first:] + names[:first]:
            if not _is_settled(options, trial, contender, samples[contender]):
                samples[contender].append(_measure(options, name, trial, contender))
    return samples


def _is_settled(options: Options, trial: Trial, contender: str, rounds: list[list[float]]) -> bool:
    """That btl/tcp hangs takes long to see, and need not be seen again."""
    if not rounds or find(contender).needs_weft or any(line.with_ratio for line in trial.lines):
        return False
    return options.brief_baseline or math.isinf(rounds[0][0])


def _measure(options: Options, name: str, trial: Trial, contender: str) -> list[float]:
    player = Player(find(contender), options.build_dir, options.mca, options.verbose)
    try:
        return list(trial.measure(player))
    except cluster.JobFailure as failure:
        if trial is TIMELINE:
            raise
        if player.contender.needs_weft:
            print(f"weft rails: {name}: {failure}", file=sys.stderr)
        return [math.inf] * len(trial.lines)


def _render(options: Options, row: Row, trials: Sequence[str]) -> Iterator[str]:
    table = [["", "", *(find(name).title for name in options.contenders)]]
    for name in trials:
        samples = _in_cluster(name)
        for index, line in enumerate(TRIALS[name].lines):
            values = {name: [it[index] for it in rounds] for name, rounds in samples.items()}
            cells = [_cell(row, line, values, contender) for contender in options.contenders]
            table.append([f"  {line.title}", line.unit, *cells])
    yield row.title
    yield from align(table)


def _cell(row: Row, line: Line, values: dict[str, list[float]], contender: str) -> str:
    def show(value: float) -> str:
        return row.endless if math.isinf(value) else number_text(value)

    own, baseline = values[contender], values.get(BASELINE)
    median = statistics.median(own)
    if math.isinf(median):
        return show(median)
    if line.with_worst and len(own) > 1:
        return f"{show(median)} ({show(max(own))})"
    if line.with_ratio and baseline and contender != BASELINE:
        ratio = statistics.median(ours / theirs for ours, theirs in zip(own, baseline))
        return f"{show(median)} ({ratio:.3f}x)"
    return show(median)
