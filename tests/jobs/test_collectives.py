"""The collective component: its results, its packets, and when it keeps out."""

import pytest

from harness import FULL, OPEN_MPI_5, matrix
from harness.hardship import run_on

OPERATIONS = {"barrier", "bcast", "reduce", "allreduce", "allgather", "allgatherv", "alltoall",
              "alltoallv"}
MIX = "--count 144 coll-mix"


def placed(*shape):
    return {"per_host": max(shape), "ranks": sum(shape),
            "mpirun": ["--host", ",".join(f"h{host}:{ranks}" for host, ranks in enumerate(shape))]}


def served(job, rank=0):
    return {name for name in OPERATIONS if job.reports[rank].collectives.get(name)}


@pytest.mark.sanitize
@pytest.mark.parametrize("shape", [
    pytest.param((2, 2), id="two-hosts", marks=pytest.mark.quick),
    pytest.param((3, 1, 2), id="uneven"),
    pytest.param((4, 4, 4, 4), id="4x4", marks=FULL),
    pytest.param((1, 6, 1, 2, 1), id="lopsided", marks=FULL),
])
def test_any_call_gives_the_right_result(make_cluster, shape):
    job = make_cluster(hosts=len(shape)).run(MIX, **placed(*shape))
    assert served(job) == OPERATIONS - ({"alltoallv"} if sum(shape) < 6 else set())
    assert job.reports[0].collectives["left_to_open_mpi"] > 0


def test_one_rank_a_host_has_only_its_long_calls_served(make_cluster):
    job = make_cluster(hosts=5).run(f"{MIX} coll-bits")
    assert served(job) >= {"bcast", "allreduce"}
    assert not served(job) & {"barrier", "alltoall", "alltoallv"}


@matrix("network", [("loss", "udp", "loss"), ("rail-failure", "auto", "rail-failure")])
def test_calls_outlast_a_bad_network(make_cluster, backend, network, tmp_path):
    job = run_on(network, make_cluster, tmp_path, "--count 48 coll-mix", per_host=2,
                 backends=backend)
    assert {"bcast", "allreduce", "allgather"} <= served(job)


@pytest.mark.sanitize
def test_threads_call_on_their_own_communicators(cluster):
    assert served(cluster.run("--count 72 coll-threads", per_host=3)) == OPERATIONS


def test_sums_have_the_same_bits_in_every_run_whatever_the_settings(make_cluster):
    cluster = make_cluster(hosts=3)
    jobs = [cluster.run("coll-bits", **placed(2, 1, 3), **settings)
            for settings in ({}, {"backends": "tcp", "eager_limit": "8k"})]
    assert [job.reports[0].collectives["allreduce"] for job in jobs] == [8, 8]
    assert jobs[0].printed("sums") == jobs[1].printed("sums") != []


@FULL
@pytest.mark.alone
def test_calls_above_2_gib(cluster):
    job = cluster.run("--timeout 170 coll-huge", **placed(2, 1))
    assert served(job) == {"bcast", "allreduce", "allgather"}


@pytest.mark.parametrize("size, name, messages", [
    (0, "barrier", 6), (8, "allreduce", 6), pytest.param(16, "alltoall", 12, marks=FULL)])
def test_short_call_takes_one_message_between_two_hosts(make_cluster, size, name, messages):
    calls = 100
    job = make_cluster(hosts=4).run(f"--size {size} --count {calls} coll-short", per_host=4)
    assert job.reports[0].collectives[name] == calls
    # At the end, each of the other hosts' ranks has a word for rank 0.
    assert 0 <= job.total("tiny_messages") + job.total("small_messages") - calls * messages <= 24


@pytest.mark.parametrize("mca, left", [
    pytest.param({"coll": "^weft"}, OPERATIONS, id="no-component"),
    pytest.param({"btl": "self,vader,tcp"}, OPERATIONS, id="no-btl"),
    pytest.param({"btl_tcp_exclusivity": 4096}, OPERATIONS, id="another-btl", marks=FULL),
    pytest.param({"coll_tuned_priority": 31 if OPEN_MPI_5 else 90}, OPERATIONS, id="priority"),
    pytest.param({"coll_tuned_use_dynamic_rules": 1, "coll_tuned_reduce_algorithm": 0}, {"reduce"},
                 id="algorithm"),
    pytest.param({"btl_weft_eager_limit": "4k", "btl_weft_wait": "sleep"}, set(), id="settings",
                 marks=FULL),
])
def test_ranks_agree_though_one_differs(cluster, mca, left):
    """The first communicator of the mix has all ranks. On uneven hosts, han gives up."""
    job = cluster.run("--timeout 60 --count 24 --scale 1 coll-mix collectives", per_host=2,
                      btl="self,vader,weft,tcp", each_rank=[{}, {}, mca])
    assert served(job) & left == set()
    assert served(job) >= {"barrier", "bcast", "allreduce", "allgather"} - left


def test_han_below_it_can_give_up_on_a_communicator(make_cluster):
    mca = {} if OPEN_MPI_5 else {"coll": "^tuned", "coll_han_priority": 20}
    job = make_cluster(hosts=3).run("--timeout 60 --scale 1 collectives", mca=mca)
    assert job.reports[0].collectives["left_to_open_mpi"] > 20


@pytest.mark.parametrize("options", [
    pytest.param({"mca": {"coll": "^weft"}}, id="coll"),
    pytest.param({"btl": "^weft,openib,ofi,uct"}, id="btl"),
    pytest.param({"ranks": 3, "per_host": 3}, id="one-host"),
    # The mpirun of 5.0 would give a variable of this name to PMIx.
    pytest.param({"each_rank": [{"pmix_base_collect_data": 0}] * 4}, id="no-exchange", marks=FULL),
])
def test_it_keeps_out(cluster, options):
    job = cluster.run("--scale 1 collectives", **{"per_host": 2} | options)
    assert "collectives barrier" not in job.stderr
