"""The samples as rows of medians, spreads and ratios, for the table, the CSV and the plots."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .contenders import BASELINE
from .measure import Findings
from .metrics import GROUPS, MEAN, Case, Figure, Relation
from .options import Options


def quartiles(values: Sequence[float]) -> tuple[float, float]:
    if len(values) < 2 or not all(map(math.isfinite, values)):
        return min(values), max(values)
    low, _, high = statistics.quantiles(values, method="inclusive")
    return low, high


def _cost(figure: Figure, values: Sequence[float]) -> float:
    """The lower, the better."""
    return figure.over_rounds(values) * (-1 if figure.unit.endswith("/s") else 1)


@dataclass(frozen=True)
class Heat:
    """The jobs under one congestion control."""

    control: str
    values: dict[str, list[float]]  # of the contenders that have any: one a round


@dataclass(frozen=True)
class Row:
    case: Case
    figure: Figure
    heats: dict[str, Heat]  # for each contender, the one that suits it

    @property
    def shown(self) -> Heat:
        return self.heats.get(BASELINE) or next(iter(self.heats.values()))

    @property
    def values(self) -> dict[str, list[float]]:
        return self.shown.values

    def value(self, name: str) -> float:
        return self.figure.over_rounds(self.values[name])

    def against(self, name: str, other: str | None) -> list[float]:
        """The ratio or difference in each round, if there is one, with the other at its best."""
        if other is None or other not in self.heats:
            return []
        values = self.heats[other].values
        pairs = list(zip(values.get(name, []), values[other]))
        if self.figure.relation is Relation.DIFFERENCE:
            return [ours - theirs for ours, theirs in pairs]
        # OSU prints two decimals, so something very slow reads as zero.
        if self.figure.relation is Relation.RATIO and all(theirs for _, theirs in pairs):
            return [ours / theirs for ours, theirs in pairs]
        return []

    def best(self, names: Sequence[str]) -> str | None:
        present = [(_cost(self.figure, self.heats[name].values[name]), name)
                   for name in names if name in self.heats]
        return min(present)[1] if present else None


def _heats(options: Options, findings: Findings, case: Case, figure: Figure) -> list[Heat]:
    heats = [Heat(control, {name: findings.samples[case, figure.key, name, control]
                            for name in options.contenders
                            if (case, figure.key, name, control) in findings.samples})
             for control in options.congestion]
    return [heat for heat in heats if heat.values]


def _case_rows(options: Options, findings: Findings, case: Case) -> Iterator[Row]:
    """One figure chooses the heats for all, so that a case's rows come from the same jobs."""
    deciding = case.metric.deciding or case.metric.figures[0]
    trials = _heats(options, findings, case, deciding)
    suits = {name: min(trials, key=lambda heat: _cost(deciding, heat.values[name])).control
             for name in (trials[0].values if trials else ())}
    # OSU has only a metric's first figure.
    osu = any(findings.programs.get((case, name), "").startswith("OSU") for name in suits)
    for figure in case.metric.figures[:1 if osu else None]:
        if heats := {heat.control: heat for heat in _heats(options, findings, case, figure)}:
            yield Row(case, figure, {name: heats[control] for name, control in suits.items()
                                     if name in heats[control].values})


def _geometric_mean(parts: Sequence[Row]) -> Row:
    """Of each round's times, so that its ratio is the geometric mean of that round's ratios."""
    def mean(heats: Sequence[Heat]) -> Heat:
        return Heat("", {name: [statistics.geometric_mean(times)
                                for times in zip(*(heat.values[name] for heat in heats))]
                         for name in heats[0].values})

    case = Case(MEAN, 0, shape=parts[0].case.shape)
    [figure] = case.metric.figures
    return Row(case, replace(figure, title=f"{figure.title} of {len(parts)} simulations"),
               {name: mean([row.heats[name] for row in parts]) for name in parts[0].heats})


def rows(options: Options, findings: Findings) -> list[Row]:
    found = [row for case in options.cases for row in _case_rows(options, findings, case)]
    simulations = [row for row in found if row.case.name in GROUPS["simulations"]]
    groups = [[row for row in simulations if row.case.shape == shape]
              for shape in dict.fromkeys(row.case.shape for row in simulations)]
    return [*found, *(_geometric_mean(group) for group in groups if len(group) > 1)]
