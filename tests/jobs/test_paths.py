"""With no option, a job finds whatever path works, and gives data to no other."""

import re

import pytest

from harness import FULL, IP_BACKENDS, await_that, matrix, usual_backends
from harness.gate import Gate

CASES = "--scale 5 random large"


def over_ip(backend):
    """What is left of the backend where raw frames do not pass."""
    return "udp,tcp" if backend == "auto" else backend


@matrix("name, wiring", [
    # Behind a router, the bridge is the only subnet that the hosts share.
    ("routed", "tcp auto", "docker0", "routed"),
    ("any-name", "udp", "eth0", "routed"),
    ("switched", "", "virbr0", "switched"),
], among=IP_BACKENDS)
def test_bridge_with_one_address_on_all_hosts_is_passed_over(make_cluster, backend, name, wiring):
    job = make_cluster(bridge=name, wiring=wiring).run(CASES, backends=backend)
    job.assert_carried_by(backend if wiring == "switched" else over_ip(backend), "r0")
    assert all(name in {it.rail for it in report.devices} for report in job.reports.values())


@usual_backends("auto", "tcp", among=IP_BACKENDS)
def test_wrong_rank_never_answers_for_a_path(make_cluster, backend, tmp_path):
    cluster = make_cluster(bridge="docker0", wiring="routed")
    # Each address on a far rank's bridge, port and all, is also that of some rank nearby.
    launches = [cluster.start(f"--seed {seed} --scale 5 --signals {tmp_path} meet random meet",
                              per_host=2, backends=backend, port_min=21200, port_range=4,
                              mca={"mpi_yield_when_idle": 1}) for seed in (1, 2)]
    jobs = [launch.finish().succeeded() for launch in launches]
    for job in jobs:
        job.assert_carried_by(over_ip(backend), "r0")
    on_bridge = [device.address for job in jobs for report in job.reports.values()
                 for device in report.devices
                 if device.rail == "docker0" and device.backend != "eth"]
    assert len(set(on_bridge)) == 4


@matrix("wiring, dead, good", [("first", "udp auto", "nowhere,switched", "r0", "r1"),
                               ("last", "tcp", "switched,nowhere", "r1", "r0")])
def test_nic_that_leads_nowhere_is_given_no_data(make_cluster, backend, wiring, dead, good):
    job = make_cluster(rails=2, wiring=wiring).run(CASES, backends=backend)
    job.assert_carried_by(backend, good)
    assert 0 < job.switch(f"h?.{dead}.tx_bytes") < job.payload / 100


@matrix("ip, wiring, address", [
    ("ipv6", "udp tcp", 6, "switched", "fd00:1::"),
    ("ipv6-routed", "auto", 6, "routed", "fd00:1:"),
    ("link-local", "auto", "link-local", "switched", "fe80::"),
    ("dual", "auto", "dual", "switched", ""),
    ("dual-routed", "", "dual", "routed", ""),
], among=IP_BACKENDS)
def test_each_family_of_addresses_serves_quietly(make_cluster, backend, ip, wiring, address):
    job = make_cluster(ip=ip, wiring=wiring).run(CASES, backends=backend)
    job.assert_carried_by(backend if wiring == "switched" else over_ip(backend), "r0")
    assert all(address in path.address for path in job.paths() if path.backend != "eth")


@matrix("words", [
    ("no-ipv4-address", "auto", "-4 address flush dev r0"),
    ("no-ipv6-address", "", "-6 address flush dev r0"),
    ("no-ipv4-route", "auto", "-4 route flush dev r0"),
    ("no-ipv6-route", "", "-6 route flush dev r0"),
], among=IP_BACKENDS)
def test_dual_stack_host_uses_the_family_that_works(make_cluster, backend, words):
    cluster = make_cluster(ip="dual", wiring="routed")
    cluster.ip("h1", *words.split())
    job = cluster.run(CASES, backends=backend)
    job.assert_carried_by(over_ip(backend), "r0")
    assert all(("fd00:" in path.address) == words.startswith("-4") for path in job.paths())


def test_rail_with_no_address_serves_by_eth(make_cluster):
    make_cluster(ip="none").run(CASES).assert_carried_by("eth", "r0")


@matrix("wiring, ip", [
    ("masquerade", "udp tcp auto", "masquerade", 4),
    ("nat", "udp tcp auto", "nat", 4),
    ("masquerade-ipv6", "", "masquerade", 6),
    ("nat-ipv6", "", "nat", 6),
], among=IP_BACKENDS)
def test_translated_addresses_are_no_obstacle(make_cluster, backend, wiring, ip):
    # The first message is h0's, and large ones go both ways.
    job = make_cluster(wiring=wiring, ip=ip).run("--scale 5 --count 1 pingpong large",
                                                 backends=backend)
    job.assert_carried_by(over_ip(backend), "r0")
    assert job.switch("wiring.r0.translated.packets") > 0


@usual_backends("auto", among=IP_BACKENDS)
def test_preconnect_lets_a_first_message_reach_a_host_behind_nat(make_cluster, backend):
    cluster = make_cluster(wiring="nat")
    job = cluster.run("--scale 5 --count 1 pingpong large", backends=backend, preconnect=1,
                      mpirun=["--host", "h1,h0"])
    job.assert_carried_by(over_ip(backend), "r0")
    # h1 may have heard from h0 before it tried to call, so show that it could not have.
    cluster.call("h1", "bash", "-c", "! timeout 2 bash -c ': >/dev/tcp/10.1.1.1/9'")
    assert cluster.counters()["wiring.r0.refused.packets"] > job.switch("wiring.r0.refused.packets")


# Takes two ports of each protocol, and runs a rank.
SQUATTER = """
import os, socket, sys
for kind in socket.SOCK_DGRAM, socket.SOCK_STREAM:
    for port in 21200, 21202:
        taken = socket.socket(type=kind)
        taken.bind(("", port))
        os.set_inheritable(taken.detach(), True)
os.execv(sys.argv[1], sys.argv[1:])
"""


@usual_backends("auto", among=IP_BACKENDS)
def test_few_open_ports_are_enough_though_some_are_taken(make_cluster, backend, tmp_path):
    cluster = make_cluster(wiring="routed")
    cluster.fault("firewall", 21200, 21203)
    (tmp_path / "squat.py").write_text(SQUATTER)
    job = cluster.run(CASES, backends=backend, port_min=21200, port_range=4,
                      wrapper=["/usr/bin/python3", tmp_path / "squat.py"])
    job.assert_carried_by(over_ip(backend), "r0")
    assert {device.address.split(":")[-1] for report in job.reports.values()
            for device in report.devices
            if device.rail == "r0" and device.backend != "eth"} <= {"21201", "21203"}


def test_auto_passes_a_firewall_by_eth_with_no_port_named(cluster):
    cluster.fault("firewall", 22, 22)
    job = cluster.run(CASES)
    job.assert_carried_by("eth")
    assert job.switch("fault.r0.firewall.packets") > 0


@pytest.mark.parametrize("ip", [4, pytest.param("dual", marks=FULL)])
def test_sockets_are_bound_to_the_included_rail_alone(make_cluster, ip, tmp_path):
    cluster, gate = make_cluster(rails=2, ip=ip), Gate(tmp_path)
    launch = cluster.start(f"{gate.option} --size 1000000 --count 10 pingpong meet",
                           btl="self,weft", if_include="r1")
    with gate:
        listing = cluster.command("exec", "h0", "ss", "--all", "--tcp", "--udp", "--packet",
                                  "--numeric", "--processes", "--no-header")
    launch.finish().succeeded().assert_carried_by("auto", "r1")
    sockets = [(words[0], words[4]) for words in map(str.split, listing.splitlines())
               if '"exercise"' in words[-1]]
    on_rail = {it for it in sockets if re.search(r"\br1\b|^10\.2\.0\.1\b|fd00:2::1", it[1])}
    assert {kind for kind, _ in on_rail} >= {"udp", "tcp"}
    assert any(kind.startswith("p_") for kind, _ in on_rail)
    # A packet socket for protocol 0 receives nothing.
    assert [it for it in sockets if it not in on_rail
            and not re.search(r"%lo\b|^127\.0\.0\.1\b|^\[::1\]|^\[0\]:", it[1])] == []


def test_misspelt_exclusion_is_named(cluster):
    typo = r'btl_weft_if_exclude names "mgnt", which is not an interface here.* mgmt 10\.0\.0\.'
    job = cluster.start("--count 10 pingpong", if_exclude="mgnt").finish().succeeded(typo)
    assert len(job.said(typo)) == 2


def test_one_list_serves_hosts_whose_nics_have_different_names(make_cluster):
    cluster = make_cluster(rails=2)
    cluster.call("h1", "sh", "-c", "ip link set r1 down && ip link set r1 name ens5 up")
    await_that(lambda: "state UP" in cluster.call("h1", "ip", "link", "show", "ens5").stdout,
               "the renamed NIC was up")
    job = cluster.run(CASES, if_include="r1,ens5")
    assert {path.rail for path in job.paths()} == {"r1", "ens5"}
    assert job.switch("kind.r1.*.bytes") >= job.payload > job.switch("kind.r0.*.bytes") == 0
    message = cluster.run_to_failure("pingpong", if_include="r1,ens6")
    assert 'h1, rank 1: btl_weft_if_include names "r1", which is not an interface here' in message
