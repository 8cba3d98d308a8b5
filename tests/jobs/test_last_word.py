"""A send that completed is delivered though its sender finalizes, or the job says it was not."""

import time

import pytest

from harness import FULL, OPEN_MPI_5, matrix
from harness.job import UNANSWERED

# The ways in which a rank can leave while its receiver is still waiting. 5.0's launcher cannot be
# relied on to spawn.
WAYS = [("session", "udp auto", "session", {})] if OPEN_MPI_5 else [
    ("spawn", "udp auto", "spawn", {}),
    ("no-barrier", "tcp", "world", {"async_mpi_finalize": 1})]


def send_into_silence(cluster, build, folder, way, **options):
    launch = cluster.start([build / "tests/mpi/last_word", way, folder],
                           ranks=1 if way == "spawn" else 2, **options)
    launch.await_that((folder / "ready").exists, "the sender was ready")
    cluster.fault("silence")
    (folder / "cut").touch()
    launch.await_that(lambda: "sent" in launch.so_far()[0], "the send completed")
    return launch


@matrix("way, mca", WAYS)
def test_sender_stays_until_its_last_message_has_arrived(cluster, build, tmp_path, backend, way,
                                                         mca):
    launch = send_into_silence(cluster, build, tmp_path, way, backends=backend, mca=mca)
    time.sleep(2)
    assert "ok" not in launch.so_far()[0]
    cluster.fault("repair")
    job = launch.finish().succeeded(UNANSWERED)
    assert job.switch("fault.r0.silence.packets") > 0
    assert sum(path.bytes_sent for path in job.paths()) >= job.payload > 0


@pytest.mark.parametrize("way, mca", [WAYS[0][2:]])
def test_job_ends_if_the_last_message_never_arrives(cluster, build, tmp_path, way, mca):
    job = send_into_silence(cluster, build, tmp_path, way, mca=mca, peer_timeout=2).finish()
    message = job.failed()
    assert job.switch("fault.r0.silence.packets") > 0
    assert "h0, rank 0, has taken no data for 2 s" in message
    assert "may not have arrived" in message


@FULL
@pytest.mark.parametrize("way, mca", [WAYS[0][2:]])
def test_sender_does_not_wait_for_a_receiver_that_has_left(cluster, build, tmp_path, way, mca):
    launch = cluster.start([build / "tests/mpi/last_word", way, tmp_path], mca=mca, peer_timeout=0,
                           ranks=1 if way == "spawn" else 2)
    launch.await_that((tmp_path / "ready").exists, "the sender was ready")
    cluster.fault("silence", "to", "h1")
    (tmp_path / "cut").touch()
    launch.await_that(lambda: "rank 0: counters" in launch.so_far()[1], "the receiver left")
    cluster.fault("repair")
    job = launch.finish()
    assert job.status == 0
    assert job.payload > 0
    assert job.switch("fault.r0.silence_to_h1.packets") > 0
    assert job.said("h0, rank 0, has ended, and .* may not have arrived")
