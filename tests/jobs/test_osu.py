"""The OSU Micro-Benchmarks with their data validation on. Collected only if WEFT_OSU_DIR names the
folder of an installed copy."""

import os
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.full

SIZES = [1 << power for power in range(21)]
ITERATIONS = 2


@pytest.mark.parametrize("name", ["osu_latency", "osu_bw", "osu_bibw", "osu_mbw_mr"])
def test_osu_validates(cluster, backend, name):
    folder = Path(os.environ["WEFT_OSU_DIR"]).resolve()
    programs = sorted(path for path in folder.rglob(name) if path.is_file())
    assert programs, f"WEFT_OSU_DIR holds no {name}"

    window = [] if name == "osu_latency" else ["-W", 8]
    job = cluster.start([programs[0], "-c", "-m", f"1:{SIZES[-1]}", "-i", ITERATIONS, "-x", 1,
                         *window], backends=backend).finish()
    assert (job.status, job.complaints) == (0, [])
    assert re.findall(r"^(\d+) .* Pass$", job.stdout, re.M) == [str(size) for size in SIZES]
    job.payload = ITERATIONS * sum(SIZES)
    job.assert_carried_by(backend)
