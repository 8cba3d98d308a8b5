"""Weft goes where the kernel's routes lead, with no option, and starts from their MTU."""

import pytest

from harness import FULL, IP_BACKENDS, info, matrix, usual_backends

CASES = "--scale 5 random large"


def set_up(cluster, script):
    """Runs a script on both hosts. $me and $peer are the numbers in their addresses."""
    for me, peer in (1, 2), (2, 1):
        cluster.call(f"h{me - 1}", "sh", "-ec", f"me={me} peer={peer}\n{script}")


def bytes_by(job, rail):
    return sum(path.bytes_sent for path in job.paths() if path.rail == rail)


@matrix("ip, script", [
    ("multipath", "auto", 4, """
        ip -n router address add 10.1.$me.253/24 dev r0
        ip route replace 10.1.0.0/16 nexthop via 10.1.$me.254 nexthop via 10.1.$me.253"""),
    ("multipath-ipv6", "udp", 6, """
        ip -n router address add fd00:1:$me::fd/64 dev r0 nodad
        ip route replace fd00:1::/32 nexthop via fd00:1:$me::fe nexthop via fd00:1:$me::fd"""),
    ("policy", "udp", 4, """
        ip route delete 10.1.0.0/16
        ip route add default via 10.1.$me.254 table 7
        ip rule add from 10.1.$me.1 table 7"""),
], among=IP_BACKENDS)
def test_quick_routed_rail_carries_the_data_beside_a_slow_flat_one(make_cluster, backend, ip,
                                                                   script):
    cluster = make_cluster(rails=2, wiring="routed,switched", rate="none,10mbit", ip=ip)
    set_up(cluster, script)
    job = cluster.run("--size 1000000 --count 20 pingpong", backends=backend, if_exclude="mgmt")
    assert job.switch("kind.r0.*.bytes") > job.payload / 2


# As a container engine leaves one while it has no container: with no carrier.
ROUTED_BRIDGE = """
    ip link add br0 up type bridge
    ip link add port master br0 type veth peer name guest
    ip address add 172.18.$me.1/24 dev br0
    ip route add 172.18.$peer.0/24 via 10.1.0.$peer"""


@usual_backends("auto", "tcp", among=IP_BACKENDS)
@pytest.mark.parametrize("btl", ["weft", pytest.param("tcp", marks=FULL)])
def test_included_bridge_is_routed_over_the_nic(cluster, backend, btl):
    set_up(cluster, ROUTED_BRIDGE)
    job = cluster.run(CASES, backends=backend, mca={f"btl_{btl}_if_include": "172.18.0.0/16"})
    assert {path.rail for path in job.paths()} == {"br0"}
    assert job.switch("kind.r0.*.bytes") >= bytes_by(job, "br0") >= job.payload


@usual_backends("auto", "tcp", among=IP_BACKENDS)
def test_host_whose_only_address_is_on_lo_is_reached(make_cluster, backend):
    cluster = make_cluster(ip="none", mtu=1400, offloads="off")
    set_up(cluster, """
        echo 0 >/proc/sys/net/ipv4/conf/all/arp_ignore
        ip address add 10.9.0.$me/32 dev lo
        ip route add 10.9.0.$peer dev r0""")
    job = cluster.run(CASES, backends=backend, capabilities=False)
    assert {path.rail for path in job.paths()} == {"lo"}
    assert job.switch("kind.r0.*.bytes") >= bytes_by(job, "lo") >= job.payload


@pytest.mark.parametrize("variable, value", [
    ("btl_weft_if_exclude", "r0"), ("btl_weft_if_include", "lo,r1"),
    pytest.param("btl_tcp_if_exclude", "r0", marks=FULL), ("btl_tcp_if_include", "lo,r1")])
def test_address_on_lo_is_no_way_onto_a_nic_that_is_left_out(make_cluster, variable, value):
    cluster = make_cluster(rails=2)
    set_up(cluster, """
        ip address add 10.9.0.$me/32 dev lo
        ip route add 10.9.0.$peer via 10.1.0.$peer""")
    cluster.run(CASES, mca={variable: value}).assert_carried_by("auto", "r1")
    assert cluster.counters()["h0.r0.tx_packets"] == 0


@matrix("wiring, route", [
    ("gateway", "auto", "routed", "10.1.0.0/16 via 10.1.$me.254"),
    ("link", "auto", "switched", "10.1.0.0/24 dev r0"),
], among=IP_BACKENDS)
def test_routes_mtu_is_kept_to_from_the_start(make_cluster, backend, wiring, route):
    cluster = make_cluster(wiring=wiring, offloads="off")
    cluster.fault("blackhole", 1450)
    set_up(cluster, f"ip route replace {route} mtu 1450")
    job = cluster.run("--scale 5 --around 1400,1450,1500 sizes large", backends=backend)
    assert job.switch("kind.r0.*.bytes") >= job.payload > 0
    assert job.switch("fault.r0.blackhole.packets") == 0


def test_narrow_route_to_another_host_shortens_no_packet(cluster):
    set_up(cluster, "ip route add 10.1.0.77 dev r0 mtu 1000")
    job = cluster.run(CASES)
    assert job.reports[0].device("r0", "eth").envelope_size > 1400
    assert {path.max_packet > 1400 for path in job.paths()} == {True}


def test_weft_info_finds_no_fault_with_a_routes_mtu(make_cluster, build):
    cluster = make_cluster(offloads="off")
    cluster.fault("blackhole", 1450)
    set_up(cluster, "ip route replace 10.1.0.0/24 dev r0 mtu 1450")
    job = cluster.start([build / "weft-info", "--json"], if_include="r0").finish()
    [pair] = info.parse(job.stdout).pairs
    assert {path.backend: (path.state, path.mtu) for path in pair.paths} == dict.fromkeys(
        ["eth", "udp", "tcp"], ("ok", 1450))


@pytest.mark.parametrize("way", ["remote 10.1.0.$peer", "remote 10.1.0.$peer dev r0"])
def test_tunnel_stands_by_while_its_own_nic_reaches_the_peer(make_cluster, way):
    cluster = make_cluster(rate="500mbit")
    set_up(cluster, f"""
        ip link add vx0 up type vxlan id 7 dstport 4789 {way}
        ip address add 10.8.0.$me/24 dev vx0""")
    job = cluster.run("--size 1000000 --count 10 pingpong")
    assert 0 < bytes_by(job, "vx0") < job.payload / 100
    assert bytes_by(cluster.run(CASES, if_exclude="r0"), "vx0") > 0
