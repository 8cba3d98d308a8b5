"""A component that was built for the other series of Open MPI. scripts/trixie runs these each way.

WEFT_OTHER_BUILD is its folder. WEFT_OTHER_LIBC, if set, is the folder of the newer C library that
it was built with, without which no loader would get as far as Weft.
"""

import os
import re
from pathlib import Path

import pytest

from harness import OPEN_MPI_5, OPEN_MPI_VERSION

OTHER_BUILD = Path(os.environ["WEFT_OTHER_BUILD"])
REFUSAL = (rf"weft: (h\d): {re.escape(str(OTHER_BUILD))}/mca_btl_weft.so is not used: it was built "
           rf"for Open MPI {'4.1' if OPEN_MPI_5 else '5.0'}, and this is Open MPI "
           rf"v{OPEN_MPI_VERSION}\w*\. Build Weft again, with this Open MPI's mpicc on PATH\.")


@pytest.fixture
def loader():
    if "WEFT_OTHER_LIBC" not in os.environ:
        return []
    folder = Path(os.environ["WEFT_OTHER_LIBC"])
    [program] = folder.glob("ld-linux*")
    return [program, "--preload", f"{folder}/libc.so.6:{folder}/libm.so.6"]


def test_it_says_why_and_leaves_the_job_to_btl_tcp(cluster, loader):
    cluster.component_dir = OTHER_BUILD
    job = cluster.start("pingpong", btl=None, wrapper=loader).finish()
    assert job.status == 0
    job.assert_carried_by_btl_tcp()
    assert sorted(re.findall(REFUSAL, job.stderr)) == ["h0", "h1"]
    assert len(job.complaints) == 2


def test_it_says_why_a_job_that_has_no_other_btl_fails(cluster, loader):
    cluster.component_dir = OTHER_BUILD
    job = cluster.start("pingpong", wrapper=loader).finish()
    assert job.status != 0
    assert re.search(REFUSAL, job.stderr)
    assert not re.search("(received|Caught) signal|not finished after", job.stderr)
