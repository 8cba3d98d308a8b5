"""async_progress and wait=sleep: who moves the data, and what waiting costs."""

import pytest

from harness import FULL, PATIENCE, usual_backends

LARGE = f"--size {8 << 20}"


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [None, pytest.param("send,put", marks=FULL),
                                   pytest.param("send", marks=FULL)])
def test_large_message_arrives_while_both_ranks_are_outside_mpi(cluster, backend, flags, tmp_path):
    job = cluster.run(f"{LARGE} --pause {PATIENCE // 4 * 1000} --signals {tmp_path} overlap",
                      backends=backend, async_progress=1, flags=flags)
    job.assert_carried_by(backend)
    assert [line.arrived for line in job.printed("overlap")] == [1, 1]


@usual_backends("auto")
def test_large_message_crosses_by_default_but_is_stored_only_inside_mpi(cluster, backend, tmp_path):
    job = cluster.run(f"{LARGE} --pause 500 --signals {tmp_path} overlap", backends=backend)
    job.assert_carried_by(backend)
    assert [line.arrived for line in job.printed("overlap")] == [0, 0]
    assert job.total("stashed_bytes") > job.total("pushed_bytes") > 0


OPTIONS = [
    pytest.param({"async_progress": 1}, id="async"),
    pytest.param({"wait": "sleep"}, id="sleep"),
    pytest.param({"async_progress": 1, "wait": "sleep"}, id="both", marks=FULL),
]


@pytest.mark.sanitize
@usual_backends("auto", "tcp")
@pytest.mark.parametrize("settings", OPTIONS)
def test_every_way_of_sending_works(cluster, backend, settings, tmp_path):
    job = cluster.run(f"--scale 5 --around 1472,65536 --signals {tmp_path} all away threads",
                      backends=backend, **settings)
    job.assert_carried_by(backend)
    assert job.total("helper_polls") > 0
    assert (job.total("naps") > 0) == ("wait" in settings)


@usual_backends("auto")
@pytest.mark.parametrize("settings", OPTIONS)
def test_shared_memory_peers_and_staggered_finalize_work(cluster, backend, settings):
    job = cluster.run("--scale 10 collectives wildcards random staggered", per_host=2,
                      backends=backend, **settings)
    job.assert_carried_by(backend)
    assert job.paths(same_host=True) == []
    assert (job.total("naps") > 0) == ("wait" in settings)


def test_sleeping_rank_gives_up_its_cpu_in_a_long_receive(cluster, backend):
    job = cluster.run("--pause 1000 long-receive", backends=backend, wait="sleep")
    job.assert_carried_by(backend)
    [receive] = job.printed("receive")
    # A busy machine can only lower the share, and could not make a spinning rank sleep.
    assert receive.cpu_us < receive.wall_us / 5
    assert receive.sleeps > 20
    assert job.reports[0].counters.naps > 20


def test_rank_spins_by_default(cluster):
    job = cluster.run("--pause 300 long-receive")
    job.assert_carried_by("auto")
    assert job.total("naps") == 0


def test_sleeping_rank_hears_from_shared_memory(cluster):
    job = cluster.run("--pause 500 long-receive test-loops pingpong", ranks=2, per_host=2,
                      wait="sleep")
    assert job.total("packets_sent") == 0
    assert job.printed("receive")[0].sleeps > 20


@usual_backends("auto", "tcp")
def test_loop_round_mpi_test_sleeps_only_if_it_has_no_work(cluster, backend):
    job = cluster.run("--pause 500 test-loops", backends=backend, wait="sleep")
    job.assert_carried_by(backend)
    [idle], [working] = job.printed("idle-loop"), job.printed("working-loop")
    assert idle.sleeps > 10
    assert working.sleeps < working.calls / 4
