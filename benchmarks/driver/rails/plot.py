"""Draws throughput through a failure and a repair."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import plots
from .experiments import END, FAILURE, REPAIR, STEP


def draw(path: Path, rates: Mapping[str, Sequence[float]]) -> None:
    """`rates` holds each contender's MB/s in each step."""
    with plots.drawing(path, "lower right") as axes:
        axes.axvspan(FAILURE, REPAIR, color="0.92")
        axes.text((FAILURE + REPAIR) / 2, 0.93, "one rail is silent", ha="center", color="0.3",
                  transform=axes.get_xaxis_transform())
        for title, values in rates.items():
            axes.plot([(step + 0.5) * STEP for step in range(len(values))], values,
                      **plots.style(title))
        axes.set(xlim=(0, END), ylim=(-5, 280), xlabel="seconds", ylabel="MB/s",
                 title="1 MiB messages over two gigabit rails")
