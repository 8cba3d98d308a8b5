"""The OSU Micro-Benchmarks with their data validation on. Collected only if WEFT_OSU_DIR names the
folder of an installed copy."""

import re

import pytest

from harness.programs import assert_ran_on_weft, installed

pytestmark = pytest.mark.full

ITERATIONS = 2
WINDOW = ["-W", 8]
# Each of these is there twice, blocking and not.
EXCHANGES = ["allgather", "allgatherv", "alltoall", "alltoallv", "alltoallw", "bcast", "gather",
             "gatherv", "scatter", "scatterv", "neighbor_allgather", "neighbor_allgatherv",
             "neighbor_alltoall", "neighbor_alltoallv", "neighbor_alltoallw"]
REDUCTIONS = ["allreduce", "reduce", "reduce_scatter", "reduce_scatter_block"]
WINDOWS = ["create", "allocate", "dynamic"]
SYNCHRONIZATIONS = ["pscw", "fence", "lock", "flush", "flush_local", "lock_all"]


def powers(first, last):
    return [1 << power for power in range(first, last + 1)]


def run(cluster, backend, name, sizes, arguments, verdict, **options):
    """It must print a row that ends in the verdict for each size."""
    limits = ["-m", f"{sizes[0]}:{sizes[-1]}"] if len(sizes) > 1 else []
    job = cluster.start([installed("WEFT_OSU_DIR", f"osu_{name}"), *limits, "-i", ITERATIONS,
                         "-x", 1, *arguments], backends=backend, **options).finish()
    # A rank that is only the origin of accumulates has nothing to check.
    assert job.complaints in ([], ["SKIPPED: No validations were performed!"])
    assert re.findall(rf"^(\d+) .* {verdict}$", job.stdout, re.M) == [str(size) for size in sizes]
    # Half of a scattered reduction stays on its host.
    assert_ran_on_weft(job, backend, ITERATIONS * sum(sizes) // (2 if "reduce_" in name else 1))
    return job


# In 7.4, osu_latency_mt never calls MPI_Finalize, and so its job fails over btl/tcp too.
@pytest.mark.parametrize("name", ["latency", "latency_mp", "latency_persistent", "multi_lat", "bw",
                                  "bw_persistent", "bibw", "bibw_persistent", "mbw_mr"])
def test_osu_point_to_point_validates(cluster, backend, name):
    run(cluster, backend, name, powers(0, 20), ["-c", *(WINDOW if "bw" in name else [])], "Pass")


@pytest.mark.parametrize("name", [prefix + name for name in EXCHANGES + REDUCTIONS
                                  for prefix in ("", "i")])
def test_osu_collective_validates(cluster, backend, name):
    # With OSU's default, MPI_CHAR, sums overflow. Open MPI's op/avx then saturates, and validation
    # fails over btl/tcp too.
    datatype = ["-T", "mpi_int"] if "reduce" in name else []
    run(cluster, backend, name, powers(2, 18), ["-c", "-u", 0, *datatype], "Pass", per_host=2)


@pytest.mark.parametrize("name, window, synchronization", [
    (name, WINDOWS[(shift + index) % len(WINDOWS)], synchronization)
    for shift, name in enumerate(["acc", "fop", "cas"])
    for index, synchronization in enumerate(SYNCHRONIZATIONS)])
def test_osu_atomic_validates(cluster, backend, name, window, synchronization):
    job = run(cluster, backend, f"{name}_latency", powers(2, 16) if name == "acc" else [4],
              ["-c", "-T", "mpi_int", "-w", window, "-s", synchronization], "passed")
    assert "FAILED" not in job.stdout
    assert "PASSED" in job.stdout


@pytest.mark.parametrize("name", ["put_latency", "put_bw", "put_bibw", "get_latency", "get_bw",
                                  "get_acc_latency"])
def test_osu_one_sided_transfer_completes(cluster, backend, name):
    """OSU has no validation for these."""
    run(cluster, backend, name, powers(0, 20), WINDOW if "bw" in name else [], r"[\d.]+")
