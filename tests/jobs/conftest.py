"""Real MPI jobs in scripts/cluster. scripts/check runs them; to run some by hand after it:

    /usr/bin/python3 -m pytest tests/jobs [--full] [--build DIR] [-k WORD] [-n WORKERS]
"""

import contextlib
import functools
import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import BACKENDS, OPEN_MPI_5, SOURCE_DIR  # noqa: E402 (so that it is rewritten)
from harness.cluster import Cluster  # noqa: E402
from harness.machine import Machine, make_tarball  # noqa: E402
from harness.traffic import Traffic  # noqa: E402

pytest_plugins = ["harness.alone"]

# These need an installed copy of a program, in the folder that WEFT_OSU_DIR and the like name.
collect_ignore = [f"test_{name}.py" for name in ("imb", "lammps", "mpi4py", "osu")
                  if not os.environ.get(f"WEFT_{name.upper()}_DIR")]
collect_ignore += [] if os.environ.get("WEFT_OTHER_BUILD") else ["test_wrong_series.py"]
collect_ignore += [] if OPEN_MPI_5 else ["test_dead_ranks.py", "test_open_mpi_5.py"]


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the long matrix")
    parser.addoption("--build", type=Path, default=SOURCE_DIR / "build-check", metavar="DIR",
                     help="the build folder (default: the one that scripts/check makes)")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("full"):
        config.hook.pytest_deselected(items=[it for it in items if it.get_closest_marker("full")])
        items[:] = [it for it in items if not it.get_closest_marker("full")]


@pytest.fixture(scope="session")
def build(pytestconfig):
    folder = pytestconfig.getoption("build").resolve()
    for name in "mca_btl_weft.so", "mca_coll_weft.so", "tests/mpi/exercise":
        if not (folder / name).is_file():
            pytest.exit(f"{folder / name} is missing: run 'make all tests/mpi/exercise' there, "
                        "or name another folder with --build", returncode=2)
    return folder


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def make_cluster(build, request):
    """Takes the options of `scripts/cluster run`. The clusters end with the test.

    For a test of the tcp backend they pass nothing but TCP.
    """
    def make(**options):
        cluster = clusters.enter_context(Cluster(build, **options))
        if "backend" in request.fixturenames and request.getfixturevalue("backend") == "tcp":
            cluster.fault("only", "tcp")
        return cluster

    with contextlib.ExitStack() as clusters:
        yield make


@pytest.fixture
def cluster(make_cluster):
    return make_cluster()


@pytest.fixture
def start_traffic(tmp_path):
    """Takes a cluster, and the arguments of its `start`. See Traffic."""
    return functools.partial(Traffic, tmp_path)


@pytest.fixture
def machine(build, tmp_path_factory):
    with Machine(build, make_tarball(build, tmp_path_factory)) as machine:
        yield machine
