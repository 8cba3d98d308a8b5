"""What all plots share: one look, and the same SVG file for the same data."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import Failure

# Told apart by the colour-blind, and in grey by their dashes.
_WEFT_COLOURS = ["#0072b2", "#009e73", "#56b4e9", "#000000", "#cc79a7"]
_OTHER_STYLES = {
    "btl/tcp": ("#d55e00", "--"),
    "UCX": ("#e69f00", "-."),
    "libfabric": ("#cc79a7", (0, (5, 1, 1, 1, 1, 1))),
    "coll/tuned": ("#d55e00", "--"),
    "coll/han": ("#e69f00", "-."),
    "bare ring": ("0.1", ":"),
    "bare udp": ("0.35", (0, (1, 3))),
    "bare tcp": ("0.55", ":"),
    "bare tcp-pinned": ("0.7", (0, (3, 3))),
}


def check_ready(folder: Path) -> None:
    if not importlib.util.find_spec("matplotlib"):
        raise Failure("plots need matplotlib. On Debian: apt-get install python3-matplotlib")
    if not folder.is_dir():
        raise Failure(f"there is no folder {folder} for a plot")


def style(title: str) -> dict[str, Any]:
    """For the line of the contender with this title."""
    common = {"label": title.replace("weft auto", "Weft"), "linewidth": 2}
    if title.startswith("weft"):
        return common
    colour, dashes = _OTHER_STYLES.get(title, ("#d55e00", ":"))
    return common | {"color": colour, "linestyle": dashes}


@contextmanager
def drawing(path: Path, legend: str | None) -> Iterator[Any]:
    """Yields axes to draw on. `legend` is its place."""
    import matplotlib.figure  # type: ignore[import]

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "weft"})
    figure = matplotlib.figure.Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(color=_WEFT_COLOURS)
    axes.spines[["top", "right"]].set_visible(False)
    yield axes
    if legend:
        axes.legend(loc=legend, frameon=False)
    figure.savefig(path, format="svg", metadata={"Date": None})
