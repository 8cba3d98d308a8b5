"""Reading what weft-info --json prints."""

import json
from types import SimpleNamespace


def parse(text):
    return json.loads(text, object_hook=lambda members: SimpleNamespace(**members))


def named(items, name):
    [item] = [it for it in items if it.name == name]
    return item


def backend_of(host, interface, backend):
    return named(named(host.interfaces, interface).backends, backend)


def paths_of(pair):
    """By the first host's rail and the backend."""
    paths = {(path.rails[0], path.backend): path for path in pair.paths}
    assert len(paths) == len(pair.paths)
    return paths


def states_of(pair):
    return {kind: path.state for kind, path in paths_of(pair).items()}
