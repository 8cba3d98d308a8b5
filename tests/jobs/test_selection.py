"""When Open MPI takes Weft, and which interfaces and ports Weft then takes."""

import pytest

from harness import usual_backends


@pytest.mark.parametrize("btl", [None, "self,weft,tcp", "self,tcp,weft", "self,vader,weft"])
def test_weft_outranks_tcp(cluster, btl):
    cluster.run("--scale 5 random", btl=btl, mca={"pml": None}).assert_carried_by("auto")


def test_lower_exclusivity_yields_to_tcp(cluster):
    cluster.run("pingpong", btl="self,weft,tcp", exclusivity=50).assert_carried_by_btl_tcp()


@pytest.mark.parametrize("btl", [None, "self,vader,weft"])
def test_shared_memory_wins_on_one_host(cluster, btl):
    job = cluster.run("--scale 5 random", ranks=2, per_host=2, btl=btl)
    assert sorted(job.reports) == [0, 1]
    assert job.total("packets_sent") == job.switch("kind.*.packets") == 0


def test_excluded_weft_opens_no_socket_or_thread(cluster):
    [(_, _, threads_with_weft)] = cluster.run("hold", btl=None).sockets_and_threads()
    job = cluster.run("hold", btl="^weft,uct,openib,ofi")
    job.assert_carried_by_btl_tcp()
    assert job.stderr == ""
    assert job.sockets_and_threads() == {(0, 0, threads_with_weft - 1)}


@pytest.mark.quick
def test_tcp_carries_on_quietly_when_weft_has_no_interface(cluster):
    job = cluster.run("pingpong hold", btl=None, if_exclude="10.0.0.0/8")
    job.assert_carried_by_btl_tcp()
    assert job.stderr == ""
    assert all(rank.udp == rank.packet == 0 for rank in job.holdings)


@pytest.mark.parametrize("mca", [{}, {"pmix_base_async_modex": 1, "pmix_base_collect_data": 0}],
                         ids=["usual-exchange", "lazy-exchange"])
def test_tcp_reaches_the_one_rank_that_has_no_weft(make_cluster, mca):
    job = make_cluster(hosts=3).run("--scale 10 random", btl=None, mca=mca,
                                    each_rank=[{}, {}, {"btl_weft_if_exclude": "10.0.0.0/8"}])
    assert {(path.host, path.to) for path in job.paths()} == {("h0", "h1"), ("h1", "h0")}
    assert job.switch("kind.r0.tcp.bytes") > 0
    assert job.switch("kind.*.bytes") >= job.payload


# A sandbox that forbids a call that Weft needs, and btl/tcp does not.
SANDBOX = ["strace", "--follow-forks", "--seccomp-bpf", "--output=/dev/null",
           "--trace=timerfd_create", "--inject=timerfd_create:error=EPERM"]


def test_tcp_carries_on_when_weft_cannot_start_and_nobody_asked_for_it(cluster):
    notice = "cannot start the helper thread.* This rank goes on without Weft"
    job = cluster.start("pingpong", btl=None, wrapper=SANDBOX).finish().succeeded(notice)
    job.assert_carried_by_btl_tcp()
    assert len(job.said(notice)) == 2


@pytest.mark.parametrize("wish", [{"btl": "self,weft,tcp"}, {"btl": None, "backends": "udp"}],
                         ids=["named", "configured"])
def test_job_that_asked_for_weft_ends_when_it_cannot_start(cluster, wish):
    message = cluster.run_to_failure("pingpong", wrapper=SANDBOX, **wish)
    assert "cannot start the helper thread: Operation not permitted" in message
    assert "goes on" not in message


def test_shared_memory_carries_on_quietly_on_a_host_with_no_network(make_cluster):
    cluster = make_cluster(hosts=1)
    for interface in "r0", "mgmt":
        cluster.command("exec", "h0", "ip", "link", "delete", interface)
    job = cluster.run("pingpong hold", per_host=2, btl=None, launch_from="h0",
                      mca={"oob_tcp_if_include": "lo", "btl_tcp_if_include": "lo"})
    assert job.stderr == ""
    assert all(rank.udp == rank.packet == 0 for rank in job.holdings)


@usual_backends("auto")
@pytest.mark.parametrize("variable, value, rail", [
    ("if_include", "r1", "r1"),
    ("if_include", "10.1.0.0/24", "r0"),
    ("if_include", "10.2.0.0/16", "r1"),
    ("if_exclude", "mgmt,r0", "r1"),
    ("if_exclude", "10.0.0.0/24,10.2.0.0/24", "r0"),
    ("if_exclude", "mgmt,10.1.0.0/24", "r1"),
])
def test_interface_lists_choose_the_rail(make_cluster, backend, variable, value, rail):
    job = make_cluster(rails=2).run("--scale 5 random", backends=backend, **{variable: value})
    job.assert_carried_by(backend, rail)
    assert job.rails_opened() == {rail}
    assert job.switch(f"kind.{rail}.*.packets") == job.switch("kind.*.packets")


def test_an_interface_that_leads_nowhere_needs_no_option(make_cluster, backend):
    job = make_cluster(rails=2).run("--scale 5 random", backends=backend)
    assert job.rails_opened() == {"mgmt", "r0", "r1"}
    job.assert_carried_by(backend, "r?")


@pytest.mark.parametrize("backend", ["udp", "tcp"])
def test_ports_stay_within_the_range(cluster, backend):
    job = cluster.run("hold", per_host=2, backends=backend, port_min=21200, port_range=2)
    job.assert_carried_by(backend)
    assert {report.device("r0", backend).address for report in job.reports.values()} == {
        f"10.1.0.{host}:{port}" for host in (1, 2) for port in (21200, 21201)}


def test_too_few_ports_end_the_job(cluster):
    message = cluster.run_to_failure("hold", per_host=2, port_min=41200, port_range=1)
    assert "btl_weft_port_range" in message
