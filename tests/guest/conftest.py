"""MPI jobs over verbs, in scripts/guest. scripts/check runs them; to run some by hand after it:

    /usr/bin/python3 -m pytest tests/guest [--full] [--build DIR] [--rdma-device NAME] [-k WORD]
"""

import contextlib

import pytest

pytest.register_assert_rewrite("harness", "hosts")

from jobs import conftest as jobs  # noqa: E402 (only now are their assertions rewritten)
from jobs.conftest import build, cluster, make_cluster  # noqa: E402, F401
from hosts import Guests, ThisMachine  # noqa: E402


def pytest_addoption(parser):
    jobs.pytest_addoption(parser)
    parser.addoption("--rdma-device", metavar="NAME",
                     help="run only the tests that need one host, on this device, with no guest")


def pytest_collection_modifyitems(config, items):
    jobs.pytest_collection_modifyitems(config, items)
    if config.getoption("rdma_device"):
        config.hook.pytest_deselected(items=[it for it in items if "host" not in it.fixturenames])
        items[:] = [it for it in items if "host" in it.fixturenames]


@pytest.fixture(scope="session")
def booted(pytestconfig):
    """By how many they are. A boot takes longer than most tests, so they share the guests."""
    folder = pytestconfig.getoption("build").resolve()
    # Two CPUs find more races, but on a busy machine each keeps waiting for the other.
    cpus = 2 if pytestconfig.getoption("full") else 1
    sets = {1: Guests(folder, guests=1, cpus=cpus), 2: Guests(folder, guests=2, cpus=1)}
    yield sets
    for guests in sets.values():
        guests.close()


@contextlib.contextmanager
def _lend(request, count):
    guests = request.getfixturevalue("booted")[count]
    failures = request.session.testsfailed
    guests.boot()
    try:
        yield guests
        guests.restore()
    finally:
        # One failure must not cause more.
        if request.session.testsfailed > failures or not guests.is_restored():
            guests.close()


@pytest.fixture
def guest(request, build):  # noqa: F811
    """One guest with two rails, which the test may alter."""
    with _lend(request, 1) as guests:
        yield guests


@pytest.fixture
def guests(request, build):  # noqa: F811
    """Two guests, joined by two rails."""
    with _lend(request, 2) as pair:
        yield pair


@pytest.fixture
def host(request, build, tmp_path):  # noqa: F811
    """Any one host with an RDMA device. It may be the user's own, so the test only runs jobs."""
    if device := request.config.getoption("rdma_device"):
        with contextlib.closing(ThisMachine(build, device, tmp_path)) as machine:
            yield machine
    else:
        yield request.getfixturevalue("guest")
