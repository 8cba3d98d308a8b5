"""Checks that includes point one way, as docs/architecture.md says under "Layers".

Takes C files, named from the top of the checkout.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each layer may include. It may also include itself, and whatever those may.
BELOW: dict[str, list[str]] = {
    "component": ["common/node", "Open MPI's internals"],
    "tools": ["common/node", "MPI"],
    "tools/info": ["tools", "component"],  # it reads the settings as the component does
    "common/node": ["common/backends", "common/engine"],
    "common/backends": ["common/memory"],
    "common/engine": ["common/memory"],
    "common/memory": ["common/base"],
    "common/base": [],
    "Open MPI's internals": ["MPI"],
}
OUTSIDE_THE_LAYERS = ("benchmarks", "docs", "tests")


def layer_of(path: str) -> str | None:
    """None is a header of the system's."""
    if re.match(r"(opal|ompi|orte|pmix)[/_.]", path):
        return "Open MPI's internals"
    if path in ("mpi.h", "mpi-ext.h"):
        return "MPI"
    folder = re.match(
        rf"(common/\w+|component|tools/info|tools|{'|'.join(OUTSIDE_THE_LAYERS)})/", path)
    return folder[1] if folder else None


def within_reach(layer: str) -> set[str]:
    return {layer}.union(*map(within_reach, BELOW.get(layer, [])))


def faults(path: str) -> Iterator[str]:
    layer = layer_of(path)
    if layer in OUTSIDE_THE_LAYERS:
        return
    if layer is None or layer not in BELOW:
        yield f"{path}: it is in no layer"
        return
    for number, line in enumerate(Path(path).read_text().splitlines(), start=1):
        if not (include := re.match(r'\s*#\s*include\s*(["<])(.*?)[">]', line)):
            continue
        target = layer_of(include[2])
        if ".." in include[2] or (target is None and include[1] == '"'):
            yield f"{path}:{number}: name {include[2]} from the top of the checkout"
        elif target and target not in within_reach(layer):
            yield f"{path}:{number}: {layer} may not include {target} ({include[2]})"


if __name__ == "__main__":
    sys.exit("\n".join(fault for path in sys.argv[1:] for fault in faults(path)) or None)
