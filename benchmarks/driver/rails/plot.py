"""Draws throughput through a failure and a repair."""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import Failure
from .experiments import END, FAILURE, REPAIR, STEP

# Told apart by the colour-blind, and in grey by their dashes.
_BASELINE_STYLE = {"color": "#d55e00", "linestyle": "--"}
_COLOURS = ["#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#000000"]


def check_ready(path: Path) -> None:
    if not importlib.util.find_spec("matplotlib"):
        raise Failure("--plot needs matplotlib. On Debian: apt-get install python3-matplotlib")
    if not path.parent.is_dir():
        raise Failure(f"there is no folder {path.parent} for the plot")


def draw(path: Path, rates: Mapping[str, Sequence[float]]) -> None:
    """`rates` holds each contender's MB/s in each step."""
    import matplotlib.figure  # type: ignore[import]

    # Text stays text, and the same data gives the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "weft"})
    figure = matplotlib.figure.Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.axvspan(FAILURE, REPAIR, color="0.92")
    axes.text((FAILURE + REPAIR) / 2, 0.93, "one rail is silent", ha="center", color="0.3",
              transform=axes.get_xaxis_transform())
    axes.set_prop_cycle(color=_COLOURS)
    for title, values in rates.items():
        axes.plot([(step + 0.5) * STEP for step in range(len(values))], values, linewidth=2,
                  label=title.replace("weft auto", "Weft"),
                  **({} if title.startswith("weft") else _BASELINE_STYLE))
    axes.set(xlim=(0, END), ylim=(-5, 280), xlabel="seconds", ylabel="MB/s",
             title="1 MiB messages over two gigabit rails")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, format="svg", metadata={"Date": None})
