"""Networks that cap each flow, or hash flows over links of which one is silent."""

import pytest

from harness import FULL, usual_backends
from harness.job import LOST, REPAIRED
from harness.traffic import Traffic

CAPPED = {"rate": "200mbit", "flow-mbit": 10}
STREAM = "--size 500000 --count 6 pingpong"
UDP_BACKENDS = ["udp", "auto"]


def udp_ports(cluster, host):
    lines = cluster.call(host, "ss", "--udp", "--all", "--numeric", "--no-header", "src",
                         "10.1.0.0/24").stdout.splitlines()
    return {int(line.split()[3].rpartition(":")[2]) for line in lines}


@pytest.mark.parametrize("backend", UDP_BACKENDS)
def test_flows_are_added_where_each_is_capped(make_cluster, backend, tmp_path):
    cluster = make_cluster(**CAPPED)
    traffic = Traffic(tmp_path, cluster, STREAM, backends=backend, capabilities=False,
                      port_min=20000, port_range=100)
    seen = set()

    # Open ports alone do not show that a trial has ended: they may be scouts or spares.
    def had_many_trials():
        seen.update(udp_ports(cluster, "h0"))
        return traffic.passes() >= 4 and len(seen) > 9

    traffic.launch.await_that(had_many_trials, "h0 had several flows")
    job = traffic.finish()
    assert job.total("flows_added") > 0
    assert sum(path.bytes_sent for path in job.paths()) >= job.payload > 0
    assert seen - {20000} <= set(range(20050, 20100))


def test_small_range_of_ports_is_left_to_other_ranks(make_cluster):
    cluster = make_cluster(**CAPPED)
    cluster.fault("firewall", 20000, 20003)
    job = cluster.run("--size 200000 --count 3 pingpong", backends="udp", port_min=20000,
                      port_range=4)
    job.assert_carried_by("udp")
    assert job.total("flows_added") == job.switch("fault.r0.firewall.packets") == 0


@usual_backends("udp", "auto", among=UDP_BACKENDS)
@pytest.mark.parametrize("ip", [4, pytest.param(6, marks=FULL)])
def test_job_goes_round_each_of_four_links_while_it_is_silent(make_cluster, backend, ip, tmp_path):
    cluster = make_cluster(wiring="routed", ip=ip)
    traffic = Traffic(tmp_path, cluster, backends=backend, if_exclude="mgmt")
    traffic.await_progress()
    for link in range(4):
        cluster.fault("dark", link, 4)
        traffic.await_progress()
    job = traffic.finish(LOST, REPAIRED)
    assert job.switch("fault.r0.dark.packets") > 0 and job.total("failovers") > 0
    assert sum(path.bytes_sent for path in job.paths()) >= job.payload > 0


def test_large_messages_leave_a_connection_that_stalls(make_cluster, tmp_path):
    cluster = make_cluster(rate="200mbit")
    traffic = Traffic(tmp_path, cluster, "--size 1000000 --count 2 pingpong", capabilities=False)
    cluster.await_counter("kind.r0.tcp.bytes", 4_000_000)
    cluster.fault("block", "tcp")
    traffic.await_progress()
    job = traffic.finish(LOST, REPAIRED)
    assert job.switch("fault.r0.block_tcp.packets") > 0 and job.total("backend_changes") > 0
    assert job.switch("kind.r0.udp.bytes") > 4_000_000
