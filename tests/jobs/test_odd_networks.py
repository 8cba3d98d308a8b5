"""Networks and settings that are unusual, but on which a job must run, or say why not."""

from socket import IPPROTO_TCP, IPPROTO_UDP

import pytest

from harness import SNIFFER
from harness.job import LOST, NO_PATH_YET


@pytest.mark.parametrize("backend", ["udp", "tcp"])
def test_traffic_keeps_to_its_rail_when_two_share_a_subnet(make_cluster, backend):
    cluster = make_cluster(rails=2)
    for host in 0, 1:
        cluster.ip(f"h{host}", "address", "flush", "dev", "r1")
        cluster.ip(f"h{host}", "address", "add", f"10.1.0.1{host}/24", "dev", "r1")
        cluster.command("exec", f"h{host}", "sh", "-c",
                        "for f in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 0 >$f; done")
    job = cluster.run("--size 1000000 --count 5 pingpong", backends=backend, if_include="r1")
    assert job.switch(f"kind.r1.{backend}.bytes") > job.payload
    assert job.switch(f"kind.r0.{backend}.bytes") == 0


def test_auto_goes_on_by_udp_when_its_connection_falls_silent(make_cluster):
    # The rate keeps the job running until the fault is in place.
    cluster = make_cluster(rate="200mbit")
    launch = cluster.start("--size 1000000 --count 60 pingpong", backends="auto", peer_timeout=20)
    cluster.await_counter("kind.r0.tcp.bytes", 4_000_000)
    cluster.fault("block", "tcp")
    job = launch.finish().succeeded(LOST)
    assert job.switch("fault.r0.block_tcp.packets") > 0
    assert job.total("failovers") > 0
    assert job.switch("kind.r0.udp.bytes") > job.payload / 4


def test_damaged_greeting_spoils_no_path(make_cluster):
    cluster = make_cluster(offloads="off")
    cluster.damage("tcp", 100, 36)  # in the sender's key
    launch = cluster.start("--count 100 pingpong", backends="tcp", checksum=1, connect_timeout=0)
    cluster.await_counter("fault.r0.damage_tcp.packets", 3)
    cluster.fault("clear")
    job = launch.finish().succeeded(NO_PATH_YET)
    assert job.total("rejected") > 0
    assert job.switch("kind.r0.tcp.bytes") > job.payload


@pytest.mark.parametrize("name", ["backends", "if_include", "if_exclude"])
def test_empty_list_is_the_default(cluster, name):
    cluster.run("--count 10 pingpong", **{name: ""}).assert_carried_by("auto")


def test_named_backend_with_every_interface_excluded_is_an_error(cluster):
    said = cluster.run_to_failure("hold", backends="udp", if_exclude="10.0.0.0/8")
    assert "btl_weft_backends names udp, which cannot be opened" in said


@pytest.mark.parametrize("ip", [4, 6])
def test_traffic_class_marks_all_that_is_sent_but_asks_for_no_ecn(make_cluster, ip):
    job = make_cluster(ip=ip).run("--size 100000 --count 5 pingpong", traffic_class=106,
                                  preconnect=1, wrapper=SNIFFER)
    job.assert_carried_by("udp,tcp")
    for protocol in IPPROTO_UDP, IPPROTO_TCP:
        assert {it.traffic_class for it in job.printed("seen") if it.protocol == protocol} == {104}
