"""What only Open MPI 5 does. scripts/trixie runs these."""

import pytest

from harness import SOURCE_DIR, call, usual_backends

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


@usual_backends("auto")
@pytest.mark.parametrize("settings", [{}, {"async_progress": 1, "wait": "sleep"}],
                         ids=["defaults", "async-sleep"])
def test_one_session_follows_another(cluster, build, backend, settings):
    # About one such job in ten hangs in the launcher's fence, over btl/tcp too.
    for _ in range(10):
        job = cluster.start([build / "tests/mpi/sessions"], backends=backend, **settings).finish()
        if "stuck in MPI_Session_init" not in job.stderr:
            break
    assert job.succeeded().stdout.count("ok session") == 2 * 2 * SESSIONS
    assert job.stderr.count("rank 0: counters") == SESSIONS
    assert sum(path.bytes_sent for path in job.paths()) >= job.payload


def test_configure_asks_for_the_source_tree_that_debian_makes_necessary(tmp_path):
    result = call("env", "-C", tmp_path, SOURCE_DIR / "configure", check=False)
    assert result.returncode != 0
    assert "apt-get source openmpi" in result.stderr
    assert "--with-mpi-source=DIR" in result.stderr
