"""Many hosts, many ranks on a host, and ranks or jobs that are not alike."""

import pytest


def test_collectives_and_incast_on_four_hosts(make_cluster, backend):
    job = make_cluster(hosts=4).run("--scale 25 collectives incast wildcards", backends=backend)
    job.assert_carried_by(backend)
    assert len({(path.host, path.to) for path in job.paths()}) == 4 * 3


@pytest.mark.parametrize("btl", ["self,vader,weft", "self,weft"])
@pytest.mark.parametrize("hosts, per_host, cases", [
    pytest.param(2, 2, "--scale 15 collectives wildcards random", id="2x2"),
    pytest.param(3, 3, "--scale 10 --around 1472,65536 all", id="3x3", marks=pytest.mark.full),
])
def test_several_ranks_a_host(make_cluster, backend, btl, hosts, per_host, cases):
    job = make_cluster(hosts=hosts).run(cases, per_host=per_host, btl=btl, backends=backend)
    job.assert_carried_by(backend)
    local = job.paths(same_host=True)
    assert len(local) == (0 if "vader" in btl else job.ranks * (per_host - 1))
    assert all(path.rail == "lo" and path.bytes_sent > 0 for path in local)


def test_auto_leaves_eth_to_hosts_with_few_ranks(cluster):
    cluster.run("hold", per_host=2, eth_max_ranks=1).assert_carried_by("udp")


def test_ranks_with_different_limits_negotiate(cluster, backend):
    modest = {"envelope_size": 300, "envelope_count": 8, "eager_limit": 1024, "coalesce": 0,
              "max_send_size": 4096, "credit_window": "4k", "transfer_budget": "16k"}
    job = cluster.run("--scale 5 --eager 900 --around 300,1024,65536 all", backends=backend,
                      each_rank=[{f"btl_weft_{name}": modest[name] for name in modest}, {}])
    job.assert_carried_by(backend)
    assert {path.max_packet for path in job.paths()} == {300}
    assert all(device.envelope_size > 300 for device in job.reports[1].devices)


@pytest.mark.parametrize("backend", ["eth", "udp", "tcp"])
def test_auto_meets_a_rank_on_the_backend_that_it_names(cluster, backend):
    job = cluster.run("--scale 10 random", each_rank=[{"btl_weft_backends": backend}, {}])
    job.assert_carried_by(backend)


def test_ranks_with_different_flags_negotiate(make_cluster):
    flags = ["send", "send,put", "send,get", "send,put,get,inplace"]
    job = make_cluster(hosts=4).run("--scale 20 large random",
                                    each_rank=[{"btl_weft_flags": each} for each in flags])
    job.assert_carried_by("auto")
    assert job.reports[0].counters.gets == job.reports[0].counters.puts == 0
    assert job.reports[3].counters.gets > 0


def test_two_jobs_share_a_nic(cluster, backend, tmp_path):
    # Neither job goes on before both have started, so they overlap however slow the machine is.
    launches = [cluster.start(f"--seed {seed} --scale 15 --signals {tmp_path} meet random meet",
                              backends=backend, mca={"mpi_yield_when_idle": 1})
                for seed in (1, 2)]
    jobs = [launch.finish().succeeded() for launch in launches]
    for job in jobs:
        job.assert_carried_by(backend)
        assert job.total("rejected") == 0, "a packet of the other job got past the kernel"
    assert jobs[1].switch("kind.*.bytes") >= jobs[0].payload + jobs[1].payload
