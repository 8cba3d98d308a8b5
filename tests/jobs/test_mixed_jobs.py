"""Jobs in which only some ranks have loaded Weft. The others are reached by btl/tcp."""

import pytest

from harness import FULL

WITHOUT = {"btl": "self,tcp"}
EXCHANGES = {
    "usual": {},
    "lazy": {"pmix_base_async_modex": 1, "pmix_base_collect_data": 0},
    "background": {"pmix_base_async_modex": 1},
    "background-all-at-once": {"pmix_base_async_modex": 1, "mpi_add_procs_cutoff": 1024},
    "on-demand": {"pmix_base_collect_data": 0},
}


def exchanges(*usual):
    return pytest.mark.parametrize("mca", [
        pytest.param(mca, id=name, marks=[] if name in usual else FULL)
        for name, mca in EXCHANGES.items()])


@exchanges("usual", "lazy")
def test_job_runs_with_one_rank_that_has_not_loaded_weft(make_cluster, mca):
    """With no fence, ranks that start together on one host can fail Open MPI's own check of the
    PML, over btl/tcp too. So each then has its own host."""
    per_host = 1 if mca.get("pmix_base_async_modex") else 2
    job = make_cluster(hosts=4 // per_host).run(
        "--timeout 30 --scale 5 random", per_host=per_host, btl="self,weft,tcp", mca=mca,
        each_rank=[{}, WITHOUT, {}, {}])
    assert sorted(job.reports) == [0, 2, 3]
    assert {path.to for path in job.paths() if path.bytes_sent} == {
        f"h{rank // per_host}" for rank in (0, 2, 3)}
    assert job.switch("kind.r0.tcp.bytes") > 0


@pytest.mark.parametrize("odd", [
    pytest.param({"btl_tcp_exclusivity": 4096}, id="tcp-first"),
    pytest.param({"btl_weft_exclusivity": 100}, id="level", marks=FULL),
    pytest.param({"btl_weft_exclusivity": 0, "btl_weft_flags": "send"}, id="send", marks=FULL),
])
def test_ranks_that_order_their_btls_differently_use_btl_tcp(make_cluster, odd):
    job = make_cluster(hosts=3).run("--timeout 60 --scale 1 collectives large", btl="self,weft,tcp",
                                    each_rank=[{}, {}, odd])
    assert {path.to for path in job.paths() if path.bytes_sent} == {"h0", "h1"}


def late(seconds):
    return ["sh", "-c", f'[ $OMPI_COMM_WORLD_RANK = 0 ] || sleep {seconds}; exec "$@"', "sh"]


@FULL
def test_job_runs_with_a_rank_that_has_only_shared_memory(cluster):
    cluster.run("--timeout 30 pingpong", ranks=2, per_host=2, mca=EXCHANGES["background"],
                each_rank=[{"btl": "self,vader"}, {}], wrapper=late(1))


def test_rank_that_starts_late_is_not_taken_for_one_without_weft(cluster):
    cluster.run("pingpong", btl="self,weft,tcp", mca=EXCHANGES["lazy"] | {"async_mpi_init": 1},
                wrapper=late(3)).assert_carried_by("auto")
