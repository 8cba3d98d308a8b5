"""Fault-tolerant jobs, which only Open MPI 5 has: a rank dies, and the others go on."""

import pytest

from harness import matrix, usual_backends
from harness.launcher import BTL_TCP

SURVIVORS = 2
TIMEOUT = 2


@pytest.fixture
def cluster(make_cluster):
    return make_cluster(hosts=SURVIVORS + 1)


def await_survivors(launch, word):
    launch.await_that(lambda: launch.so_far()[0].count(word) == SURVIVORS, f"all said {word}")


@pytest.fixture
def start(cluster, build, tmp_path):
    """Returns once the victim is stopped, and the others are waiting for it."""
    def start(use, seconds, **options):
        # The launcher's last fence waits for the dead, over btl/tcp too.
        launch = cluster.start([build / "tests/mpi/survivors", use, tmp_path, seconds],
                               mpirun=["--with-ft", "ulfm"], mca={"async_mpi_finalize": 1},
                               peer_timeout=TIMEOUT, **options)
        await_survivors(launch, "waiting")
        return launch

    return start


def assert_went_on(job):
    assert job.status == 0
    assert [line.receive_failed for line in job.printed("outlived")] == [1] * SURVIVORS
    assert len(job.printed("finalized")) == SURVIVORS


def assert_weft_carried_it(job):
    assert sum(path.bytes_sent for path in job.paths() if path.to != "h2") >= job.payload > 0
    assert not any(report.collectives for report in job.reports.values())


def test_survivors_go_on_over_btl_tcp(start, tmp_path):
    launch = start("messages", 0, btl=BTL_TCP)
    (tmp_path / "die").touch()
    job = launch.finish()
    assert_went_on(job)
    job.assert_carried_by_btl_tcp()


@matrix("settings", [
    ("defaults", "auto", {}),
    ("without-get", "", {"flags": "send,put"}),
    ("async-sleep", "", {"async_progress": 1, "wait": "sleep"}),
])
def test_survivors_of_a_killed_rank_go_on_past_the_timeout_in_silence(start, tmp_path, backend,
                                                                      settings):
    launch = start("messages", 2 * TIMEOUT, backends=backend, **settings)
    (tmp_path / "die").touch()
    job = launch.finish().succeeded()
    assert_went_on(job)
    assert_weft_carried_it(job)


@usual_backends("auto")
def test_rank_that_is_cut_off_is_reported_as_dead(cluster, start, tmp_path, backend):
    """The launcher still reaches it, so only Weft can tell."""
    launch = start("messages", 0, backends=backend, if_include="r0")
    cluster.fault("--rail", "r0", "silence", "to", "h2")
    await_survivors(launch, "outlived")
    (tmp_path / "die").touch()
    job = launch.finish()
    assert_went_on(job)
    assert_weft_carried_it(job)
    assert job.switch("fault.r0.silence_to_h2.packets") > 0
    assert job.said(rf"h2, rank 2, has taken no data for {TIMEOUT} s")


def test_window_on_a_dead_rank_ends_the_job_with_the_cause(start, tmp_path):
    launch = start("window", 0)
    (tmp_path / "die").touch()
    job = launch.finish()
    # Under --with-ft the launcher's status may be 0 though every rank has aborted.
    assert job.said("a transfer of 8 bytes with h2, rank 2, failed: that rank is dead")
    assert "gave its lock" not in job.stderr
    assert "MPI_ERRORS_ARE_FATAL" in job.stderr
