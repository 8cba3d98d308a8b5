"""A plugin of pytest's: a test that is marked `alone` has no other beside it, whatever -n says."""

import fcntl

import pytest


def is_alone(item):
    return item.get_closest_marker("alone") is not None


def pytest_collection_modifyitems(items):
    """They go last, so that no worker waits while there are others to run."""
    items.sort(key=is_alone)


@pytest.fixture(autouse=True)
def turn(request, tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    of_run = own.parent if hasattr(request.config, "workerinput") else own
    with open(of_run / "alone.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if is_alone(request.node) else fcntl.LOCK_SH)
        yield
