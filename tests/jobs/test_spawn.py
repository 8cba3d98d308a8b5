"""Peers that join and leave a running job: spawn, connect, accept and disconnect."""

import pytest

from harness import matrix, usual_backends
from harness.hardship import run_on

# Children that have disconnected may hold their slots a little longer.
SPAWNING = {"mpirun": ["--oversubscribe"]}


def assert_weft_joined(job, backend, meetings):
    """Only Weft was there to carry it: vader serves one job, and btl/tcp is not loaded."""
    joined = job.printed("joined")
    assert len(joined) >= meetings
    far = sum(line.far_bytes for line in joined)
    kinds = "*" if backend == "auto" else backend
    assert job.switch(f"kind.*.{kinds}.bytes") >= far
    assert sum(path.bytes_sent for path in job.paths()) >= far
    return far, sum(line.near_bytes for line in joined)


@pytest.mark.sanitize
@matrix("network", [("calm", "eth", "calm"), ("loss", "udp", "loss")])
def test_children_on_another_host_come_and_go(make_cluster, tmp_path, backend, network):
    job = run_on(network, make_cluster, tmp_path, "--scale 60 spawn", ranks=2, per_host=2,
                 backends=backend, **SPAWNING)
    far, _ = assert_weft_joined(job, backend, meetings=2 * 2 * 4)
    assert far > 0


@usual_backends("tcp")
def test_children_on_the_same_host_come_and_go(cluster, backend):
    job = cluster.run("--scale 60 spawn-here", ranks=2, per_host=2, backends=backend, **SPAWNING)
    far, near = assert_weft_joined(job, backend, meetings=2 * 2 * 4)
    assert far == 0
    assert sum(path.bytes_sent for path in job.paths(same_host=True)) >= near > 0


@matrix("network, settings", [
    ("async", "auto", "calm", {"async_progress": 1}),
    ("sleep", "", "calm", {"wait": "sleep"}),
    ("rail-failure", "", "rail-failure", {}),
])
def test_job_goes_on_after_its_children_have_left(make_cluster, tmp_path, backend, network,
                                                  settings):
    cases = "--scale 1 spawn random spawn-here put-get"
    if "async_progress" in settings:
        cases = f"--size 8000000 --pause 40000 {cases} overlap"
    job = run_on(network, make_cluster, tmp_path, cases, backends=backend, **SPAWNING, **settings)
    assert min(assert_weft_joined(job, backend, meetings=2 * 2 * 4)) > 0
    assert all(line.arrived for line in job.printed("overlap"))


@pytest.mark.full
def test_brief_report_counts_the_ranks_of_other_jobs(cluster):
    job = cluster.start("--scale 1 spawn", report_detail="brief", **SPAWNING).finish()
    assert job.succeeded("paths ").said(r"paths .* to (\d and )?\d+ of other jobs sent")


@matrix("network, per_host", [
    ("calm", "auto", "calm", 2),
    ("loss", "", "loss", 1),
    ("rail-failure", "", "rail-failure", 1),
])
def test_halves_of_a_job_connect_and_disconnect(make_cluster, build, tmp_path, backend, network,
                                                per_host):
    daemon = f"env LD_PRELOAD={build}/tests/mpi/keep_memory.so prted"
    job = run_on(network, make_cluster, tmp_path, "--scale 40 connect", per_host=per_host,
                 backends=backend, environment={"PRTE_MCA_prte_launch_agent": daemon})
    far, _ = assert_weft_joined(job, backend, meetings=2 * job.ranks)
    assert far > 0
