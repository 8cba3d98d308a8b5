"""The samples as rows of medians, spreads and ratios, for the table, the CSV and the plots."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .measure import Findings
from .metrics import Case, Figure, Relation
from .options import Options


def quartiles(values: Sequence[float]) -> tuple[float, float]:
    if len(values) < 2 or not all(map(math.isfinite, values)):
        return min(values), max(values)
    low, _, high = statistics.quantiles(values, method="inclusive")
    return low, high


@dataclass(frozen=True)
class Row:
    case: Case
    figure: Figure
    values: dict[str, list[float]]  # of the contenders that have any: one a round

    def value(self, name: str) -> float:
        return self.figure.over_rounds(self.values[name])

    def against(self, name: str, other: str | None) -> list[float]:
        """The ratio or difference in each round, if there is one."""
        pairs = list(zip(self.values.get(name, []), self.values.get(other or "", [])))
        if self.figure.relation is Relation.DIFFERENCE:
            return [ours - theirs for ours, theirs in pairs]
        # OSU prints two decimals, so something very slow reads as zero.
        if self.figure.relation is Relation.RATIO and all(theirs for _, theirs in pairs):
            return [ours / theirs for ours, theirs in pairs]
        return []

    def best(self, names: Sequence[str]) -> str | None:
        sign = -1 if self.figure.unit.endswith("/s") else 1
        present = [(sign * self.value(name), name) for name in names if name in self.values]
        return min(present)[1] if present else None


def rows(options: Options, findings: Findings) -> Iterator[Row]:
    for case in options.cases:
        # OSU has only a metric's first figure.
        osu = any(findings.programs.get((case, name), "").startswith("OSU")
                  for name in options.contenders)
        for figure in case.metric.figures[:1 if osu else None]:
            if values := {name: findings.samples[case, figure.key, name]
                          for name in options.contenders
                          if (case, figure.key, name) in findings.samples}:
                yield Row(case, figure, values)
