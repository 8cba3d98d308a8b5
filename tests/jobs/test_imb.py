"""The Intel MPI Benchmarks. Collected only if WEFT_IMB_DIR names the folder of a copy that was
built with -DCHECK, with which they compare all that they receive."""

import re

import pytest

from harness.programs import assert_ran_on_weft, installed

pytestmark = pytest.mark.full

SIZES = [0, 4, 100, 1500, 20_000, 300_000]
# In 2021.11 its check expects rank 0's share at every rank, and so fails over btl/tcp too.
LEFT_OUT = {"NBC": ["-exclude", "Ireduce_scatter"]}


@pytest.mark.parametrize("suite", ["MPI1", "NBC", "EXT", "RMA"])
def test_imb_finds_no_defect(cluster, backend, suite, tmp_path):
    lengths = tmp_path / "lengths"
    lengths.write_text("".join(f"{size}\n" for size in SIZES))
    # Ranks alternate between the hosts, since a benchmark runs on the first two, then on all.
    job = cluster.start([installed("WEFT_IMB_DIR", f"IMB-{suite}"), "-msglen", lengths,
                         "-iter", "3,40,3", "-time", 1000, *LEFT_OUT.get(suite, [])],
                        per_host=2, mpirun=["--map-by", "node"], backends=backend).finish()
    assert_ran_on_weft(job, backend, sum(SIZES))

    listed = job.stdout.partition("List of Benchmarks to run:")[2].partition("#---")[0]
    run = re.findall(r"^# Benchmarking (\w+)", job.stdout, re.M)
    assert set(run) == set(re.findall(r"^# (\w+)", listed, re.M)) != set()
    # Its status is 0 whatever it found.
    checked = re.findall(r" defects\n((?: +\d.*\n)+)", job.stdout)
    assert checked, "it was built without -DCHECK"
    assert {float(row.split()[-1]) for table in checked for row in table.splitlines()} == {0}
    assert not re.search("error|invalid|time-out|out-of-mem", job.stdout, re.I)
