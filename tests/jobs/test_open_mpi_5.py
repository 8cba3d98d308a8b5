"""What only Open MPI 5 does. scripts/trixie runs these."""

import pytest

from harness import matrix, usual_backends
from harness.launcher import BTL_TCP, despite_launcher

SESSIONS = 8
WINDOWS = "--scale 5 --windows allocated,created,dynamic put-get accumulate counter mutex"


def test_windows_use_our_own_put_get_and_atomics(cluster):
    job = cluster.run(WINDOWS, btl=None, mca={"pml": None})
    job.assert_carried_by("auto")
    assert min(job.total("puts"), job.total("gets"), job.total("atomics")) > 0


@pytest.mark.parametrize("flags", ["send", pytest.param("send,put,get", marks=pytest.mark.full),
                                   pytest.param("send,get,fetching-atomics",
                                                marks=pytest.mark.full)])
def test_open_mpi_emulates_windows_by_messages_when_ours_are_withdrawn(cluster, flags):
    job = cluster.run(WINDOWS, per_host=2, flags=flags)
    job.assert_carried_by("auto")
    assert job.total("atomics") == 0


def test_btl_tcp_stages_the_device_memory_of_these_tests(cluster, build):
    job = cluster.run([build / "tests/mpi/device", "messages"], btl="self,tcp")
    job.assert_carried_by_btl_tcp()


@matrix("use, flags, counters", [
    ("messages", "auto", "messages", None, ["gets"]),
    ("messages-without-get", "", "messages", "send,put", []),
    ("windows", "auto", "windows", None, ["gets", "puts"]),
])
def test_device_memory_is_staged(cluster, build, backend, use, flags, counters):
    job = cluster.run([build / "tests/mpi/device", use], backends=backend, flags=flags)
    job.assert_carried_by(backend)
    assert all(job.total(counter) > 0 for counter in counters)


@usual_backends("auto")
@pytest.mark.parametrize("settings", [{}, {"async_progress": 1, "wait": "sleep"}],
                         ids=["defaults", "async-sleep"])
def test_one_session_follows_another(cluster, build, backend, settings):
    program = [build / "tests/mpi/sessions"]
    job = despite_launcher(lambda: cluster.run(program, backends=backend, **settings),
                           lambda: cluster.run(program, btl=BTL_TCP))
    assert job.stdout.count("ok session") == 2 * 2 * SESSIONS
    assert job.stderr.count("rank 0: counters") == SESSIONS
    assert sum(path.bytes_sent for path in job.paths()) >= job.payload


@pytest.mark.full
def test_collectives_are_served_in_every_session(cluster, build):
    program = [build / "tests/mpi/sessions"]
    placement = {"ranks": 3, "per_host": 2}
    job = despite_launcher(lambda: cluster.run(program, **placement),
                           lambda: cluster.run(program, btl=BTL_TCP, **placement))
    served = "rank 0: collectives barrier=0 bcast=0 reduce=0 allreduce=1"
    assert job.stderr.count(served) == SESSIONS
