"""Which jobs and which windows Weft takes, and that it has no limit of osc/rdma's when it does."""

import pytest

from harness import FULL, OPEN_MPI_5

WINDOWS = "--scale 2 --windows allocated,created,dynamic put-get accumulate"
STATIC_WINDOWS = "--scale 2 --windows allocated,created put-get"
UCX = {"opal_common_ucx_tls": "any", "opal_common_ucx_devices": "any"}
UCX_ON_THE_RAIL = ["-x", "UCX_TLS=tcp,self", "-x", "UCX_NET_DEVICES=r0"]
CM = {"mtl": "ofi", "mtl_ofi_provider_include": "tcp;ofi_rxm"}
CM_ON_THE_RAIL = ["-x", "FI_TCP_IFACE=r0"]
# As on a site that excludes no component.
ANY = "^monitoring"


@pytest.fixture
def windows(build):
    return lambda case: [build / "tests/mpi/windows", case]


def run_with(cluster, arguments, mca, **settings):
    return cluster.run(arguments, btl=None, mca=mca, mpirun=UCX_ON_THE_RAIL + CM_ON_THE_RAIL,
                       **settings)


def assert_weft_had_no_part(job):
    assert job.paths() == []
    assert job.switch("kind.*.eth.packets") == job.switch("kind.*.udp.packets") == 0
    assert job.switch("kind.*.tcp.bytes") >= job.payload > 0


@pytest.mark.parametrize("mca", [
    pytest.param(UCX | {"pml": "ucx", "osc": ANY}, id="ucx-by-name"),
    pytest.param(UCX | {"pml": ANY, "osc": ANY}, id="ucx-by-priority"),
    pytest.param(CM | {"pml": "cm", "osc": "^ucx"}, id="cm-by-name", marks=FULL),
    pytest.param(CM | {"pml": "^ucx", "osc": "^ucx"}, id="cm-by-priority"),
])
def test_job_of_another_pml_holds_nothing_of_weft(cluster, mca):
    # Open MPI 5.0 starts no BTL for a PML that is named, and so has no osc/rdma.
    cases = "hold" if OPEN_MPI_5 and mca["pml"] == "cm" else f"{STATIC_WINDOWS} hold"
    job = run_with(cluster, cases, mca)
    assert_weft_had_no_part(job)
    without = cluster.run("hold", btl="^weft,uct,openib,ofi", mca=mca,
                          mpirun=UCX_ON_THE_RAIL + CM_ON_THE_RAIL)
    assert job.sockets_and_threads() == without.sockets_and_threads()


def test_nor_is_it_stopped_by_a_wrong_setting(cluster):
    job = run_with(cluster, "pingpong", UCX | {"pml": "ucx", "osc": ANY}, backends="none-such")
    assert job.stderr == ""


@pytest.mark.parametrize("mca", [
    pytest.param({"osc": "rdma"}, id="osc"),
    pytest.param({"osc": "^ucx", "osc_rdma_btls": "weft"}, id="osc_rdma_btls"),
])
def test_weft_serves_such_a_job_when_asked(cluster, mca):
    job = run_with(cluster, WINDOWS, UCX | {"pml": ANY if OPEN_MPI_5 else "ucx"} | mca)
    assert min(job.total("gets"), job.total("puts"), job.total("atomics")) > 0


def test_windows_stay_with_osc_ucx_while_weft_has_the_messages(cluster):
    job = run_with(cluster, f"{STATIC_WINDOWS} pingpong", UCX | {"osc": ANY})
    assert job.total("tiny_messages") > 0
    assert job.total("puts") == job.total("atomics") == 0


def test_windows_within_a_host_stay_in_shared_memory(cluster):
    job = cluster.run(STATIC_WINDOWS, ranks=2, per_host=2, btl=None)
    assert job.total("packets_sent") == job.total("atomics") == 0


if not OPEN_MPI_5:
    def test_weft_serves_another_pml_where_osc_rdma_is_the_only_one(cluster):
        job = run_with(cluster, WINDOWS, UCX | {"pml": "ucx"})
        assert min(job.total("gets"), job.total("puts"), job.total("atomics")) > 0

    def test_windows_stay_with_osc_pt2pt_where_it_is_allowed(cluster):
        job = cluster.run(WINDOWS, mca={"osc": "^ucx"})
        job.assert_carried_by("auto")
        assert job.total("atomics") == 0

    @pytest.mark.parametrize("threaded", ["0 1", "1"], ids=["all", "one"])
    def test_but_not_with_threads_which_it_refuses(cluster, windows, threaded):
        level = (f'case " {threaded} " in *" $OMPI_COMM_WORLD_RANK "*) '
                 'export OMPI_MPI_THREAD_LEVEL=3;; esac; exec "$@"')
        job = cluster.run(windows("ring"), mca={"osc": "^ucx"}, wrapper=["sh", "-c", level, "sh"])
        assert job.total("gets") > 0


@pytest.mark.parametrize("per_host", [1, 2])
def test_thousands_of_buffers_are_attached_and_one_put_spans_them(cluster, windows, per_host):
    job = cluster.run(windows("attach-many"), per_host=per_host)
    job.assert_carried_by("auto")
    assert job.total("puts") > 0


@FULL
def test_so_they_are_under_osc_monitoring_after_another_window(cluster, windows):
    job = cluster.run(windows("ring-and-attach"), mca={"pml": "ob1,monitoring",
                                                       "pml_monitoring_enable": 1})
    assert job.total("puts") > 0


def test_put_to_a_detached_buffer_ends_the_job(cluster, windows):
    assert "does not expose the memory" in cluster.run_to_failure(windows("put-to-detached"))


@pytest.mark.parametrize("hosts, ranks, mapping", [
    (3, 4, "node"), pytest.param(3, 7, "slot", marks=FULL), pytest.param(4, 6, "node", marks=FULL)])
def test_hosts_may_have_unequal_numbers_of_ranks(make_cluster, hosts, ranks, mapping):
    job = make_cluster(hosts=hosts).run("--scale 1 put-get", ranks=ranks, per_host=3,
                                        mpirun=["--map-by", mapping])
    job.assert_carried_by("auto")
    assert job.total("puts") > 0


def test_disjoint_communicators_make_windows_at_once(cluster, windows):
    job = cluster.run(windows("split"), per_host=4, mca={"mpi_yield_when_idle": 1})
    assert job.total("gets") > 0


def test_more_than_32_ranks_post_before_one_starts(cluster, windows):
    # The reports of so many ranks would be mixed. No other BTL here can cross the rail.
    job = cluster.run(windows("post-many"), per_host=17, report=None,
                      mca={"osc": "rdma", "mpi_yield_when_idle": 1})
    assert job.switch("kind.r0.udp.packets") > 0
