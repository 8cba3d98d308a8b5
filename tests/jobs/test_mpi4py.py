"""mpi4py's test suite. Collected only if WEFT_MPI4PY_DIR names a folder with the tests of the
version that /usr/bin/python3 imports."""

import re

import pytest

from harness import SOURCE_DIR
from harness.programs import assert_ran_on_weft, installed

pytestmark = pytest.mark.full

RUNNER = SOURCE_DIR / "tests/jobs/harness/mpi4py_rank.py"
# Each part is a job, and a pattern for the names of its modules.
PARTS = {
    "point-to-point": "test_(p2p|util_pkl5)",
    "collective": "test_cco",
    "one-sided": "test_(rma|win)",
    "connect": "test_dynproc",
}
SPAWN = "test_spawn"
PARTS["rest"] = f"(?!{'|'.join([*PARTS.values(), SPAWN])})"
# The suite does not count its bytes. The part that sends least sends this much.
PAYLOAD = 1000

# Patterns for the tests that are left out, and why.
LEFT_OUT = {
    r"test_dynproc\..*\.testJoin": "it looks up its host's name, and the cluster has no resolver",
    r"test_win\.TestWinAllocateSharedWorld\..*": "no BTL lets two hosts share memory",
}


def run(cluster, folder, modules, **options):
    suite = installed("WEFT_MPI4PY_DIR", "runtests.py").parent
    job = cluster.start(["/usr/bin/python3", "-B", RUNNER, suite, modules, *LEFT_OUT],
                        mpirun=["--wdir", folder, "--oversubscribe"], **options).finish()
    logs = [path.read_text() for path in sorted(folder.glob("rank-*.log"))]
    print(*(log[-5000:] for log in logs))
    assert len(logs) == job.ranks
    for log in logs:
        assert re.search(r"^Ran [1-9]\d* tests .*\n\nOK", log, re.M)
    return job


@pytest.mark.parametrize("part", PARTS)
def test_mpi4py_suite_passes(cluster, backend, part, tmp_path):
    # Weft leaves the collectives of two ranks to Open MPI.
    job = run(cluster, tmp_path, PARTS[part], backends=backend,
              per_host=2 if part == "collective" else 1)
    assert_ran_on_weft(job, backend, PAYLOAD)
    assert part != "collective" or job.reports[0].collectives["allreduce"] > 0


def test_mpi4py_spawns(cluster, backend, tmp_path):
    # Children would report under their parents' ranks. But no other BTL here can cross a rail.
    job = run(cluster, tmp_path, SPAWN, backends=backend, report=0)
    assert (job.status, job.complaints) == (0, [])
    assert job.switch("kind.r0.*.bytes") >= PAYLOAD
