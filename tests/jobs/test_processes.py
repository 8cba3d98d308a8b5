"""Ranks that fork, abort or are killed."""

import signal

import pytest

from harness import await_that, matrix, usual_backends
from harness.hardship import run_on


@matrix("network, scale, settings", [
    ("calm", "auto", "calm", 30, {}),
    ("loss", "", "loss", 10, {}),
    ("rail-failure", "", "rail-failure", 1, {}),
    ("async", "", "calm", 30, {"async_progress": 1}),
    ("pinned", "tcp", "calm", 30, {"pin_threshold": "64k"}),
])
def test_parent_and_child_both_live_after_a_fork(make_cluster, tmp_path, backend, network, scale,
                                                 settings):
    job = run_on(network, make_cluster, tmp_path, f"--scale {scale} fork", backends=backend,
                 **settings)
    job.assert_carried_by(backend)
    if "pin_threshold" in settings:
        # Of these backends only tcp pins.
        assert (job.total("pinned_bytes") > 0) == (backend in ("tcp", "auto"))


@usual_backends("auto")
@pytest.mark.parametrize("case, status", [("abort", 42), ("killed", 128 + signal.SIGKILL)])
def test_job_ends_when_a_rank_does(make_cluster, backend, case, status):
    cluster = make_cluster(hosts=3)
    # No timeout of Weft's is left to end it.
    job = cluster.start(f"--timeout 30 hold {case}", backends=backend, peer_timeout=0,
                        connect_timeout=0).finish()
    assert job.status == status
    assert "not finished after" not in job.stderr
    assert "Process received signal" not in job.stderr
    assert job.switch("kind.r0.*.bytes") >= job.payload > 0
    assert len(job.holdings) == 3

    def survivors():
        return {str(rank.pid) for rank in job.holdings} & set(
            cluster.command("exec", "h0", "ls", "/proc").split())

    await_that(lambda: not survivors(), "every rank ended")
