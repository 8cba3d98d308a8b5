"""Checks that includes point one way, as docs/architecture.md says under "Layers", and that no
files of the engine call each other in a circle.

Takes C files, named from the top of the checkout.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ENGINE_HEADER = "common/engine/engine.h"
WIRE_HEADER = "common/engine/wire.h"

# What each layer may include. It may also include itself, and whatever those may.
BELOW: dict[str, list[str]] = {
    "component": ["common/runtime", "common/coll", "MPI"],
    "tools": ["common/runtime", "MPI"],
    "tools/info": ["tools", "component"],  # it reads the settings as the component does
    "common/runtime": ["common/report"],
    "common/report": ["common/discovery", "common/status"],
    "common/status": ["common/backends", ENGINE_HEADER],
    "common/discovery": ["common/settings"],
    "common/settings": ["common/backends", ENGINE_HEADER],
    "common/backends": ["common/memory"],
    "common/engine": ["common/engine/path"],
    "common/engine/path": [WIRE_HEADER],
    WIRE_HEADER: [ENGINE_HEADER],
    ENGINE_HEADER: ["common/memory"],
    "common/coll": ["common/base"],
    "common/memory": ["common/base"],
    "common/base": [],
}
OUTSIDE_THE_LAYERS = ("benchmarks", "docs", "tests")


def layer_of(path: str) -> str | None:
    """None is a header of the system's."""
    if re.match(r"(opal|ompi|orte|pmix)[/_.]", path):
        return "Open MPI's internals"  # which most installations lack
    if path in ("mpi.h", "mpi-ext.h"):
        return "MPI"
    if path in (ENGINE_HEADER, WIRE_HEADER):
        return path
    folders = ["common/engine/path", r"common/\w+", "component", "tools/info", "tools"]
    folder = re.match(f"({'|'.join([*folders, *OUTSIDE_THE_LAYERS])})/", path)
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


def circles(paths: list[str]) -> Iterator[str]:
    texts = {path: Path(path).read_text() for path in paths
             if re.fullmatch(r"common/engine/.*\.c", path)}
    homes = {name: path for path, text in texts.items()
             for name in re.findall(r"^(?!static)\w.*?\b(weft_\w+)\(", text, re.M)}
    calls = {path: {homes.get(name, path) for name in re.findall(r"\bweft_\w+(?=\()", text)}
             - {path} for path, text in texts.items()}
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        yield f"these call each other in a circle: {' '.join(error.args[1][1:])}"


if __name__ == "__main__":
    found = [fault for path in sys.argv[1:] for fault in faults(path)] + [*circles(sys.argv[1:])]
    sys.exit("\n".join(found) or None)
