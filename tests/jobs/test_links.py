"""A host's network is restarted in mid-job: interfaces, addresses and cables go, and come back."""

import json
import tempfile
import time
from pathlib import Path

import pytest

from harness import FULL, IP_BACKENDS, matrix, usual_backends
from harness.gate import Gate
from harness.job import LOST, NO_PATH_YET, REPAIRED, UNANSWERED
from harness.traffic import SLOW_RAILS, Traffic
from harness.user import User

NOTICES = LOST, REPAIRED, UNANSWERED


class Interface:
    """A host's r0 as a macvlan on its cable, which stands in for a bond or a VLAN."""

    def __init__(self, cluster, host):
        self._cluster, self._host = cluster, host
        link = self.show()
        self._mac = link["address"]
        self._ipv6 = any(it["family"] == "inet6" for it in link["addr_info"])
        self._addresses = [f"{it['local']}/{it['prefixlen']}" for it in link["addr_info"]]
        self._shell("ip link set r0 down; ip address flush dev r0; "
                    f"ip link set r0 name cable address 06{self._mac[2:]} addrgenmode none; "
                    "ip link set cable up")
        self.make()

    def _shell(self, text):
        return self._cluster.command("exec", self._host, "sh", "-ec", text)

    def show(self):
        return json.loads(self._shell("ip -json address show dev r0"))[0]

    def delete(self):
        self._shell("ip link delete r0")

    def make(self, mac="same", index=None):
        address = f"address {self._mac}" if mac == "same" else ""
        self._shell(f"ip link add r0 link cable {address} {f'index {index}' if index else ''} "
                    "type macvlan; ip link set r0 addrgenmode none; "
                    f"echo {int(not self._ipv6)} >/proc/sys/net/ipv6/conf/r0/disable_ipv6; "
                    "ip link set r0 up")
        self._shell("; ".join(f"ip address add {it} dev r0" for it in self._addresses))


def remake(interfaces, mac, meanwhile=lambda: None):
    before = [it.show() for it in interfaces]
    for interface in interfaces:
        interface.delete()
    meanwhile()
    for interface, old in zip(interfaces, before):
        interface.make(mac)
        new = interface.show()
        assert new["ifindex"] != old["ifindex"]
        assert (new["address"] == old["address"]) == (mac == "same")


def assert_stands_still(traffic):
    before = traffic.passes()
    time.sleep(1)
    assert traffic.passes() <= before + 1, "the job found a way round the fault"


def assert_every_backend_goes_on(cluster, traffic, backend):
    traffic.await_progress()
    for kind in ["eth", "udp", "tcp"] if backend == "auto" else [backend]:
        counter = f"kind.r0.{kind}.bytes"
        goal = cluster.counters()[counter] + 20_000
        traffic.launch.await_that(lambda: cluster.counters()[counter] >= goal, f"{kind} went on")
    traffic.finish(*NOTICES).assert_carried_by(backend)


@matrix("ip, hosts, mac", [
    ("both", "auto", 4, ["h0", "h1"], "new"),
    ("one", "eth", 4, ["h1"], "new"),
    ("same-mac", "udp tcp", 4, ["h0", "h1"], "same"),
    ("ipv6", "", 6, ["h0", "h1"], "new"),
    ("link-local", "udp", "link-local", ["h0", "h1"], "new"),
])
def test_interface_is_deleted_and_made_again(make_cluster, start_traffic, backend, ip, hosts, mac):
    cluster = make_cluster(ip=ip, **SLOW_RAILS)
    interfaces = [Interface(cluster, host) for host in hosts]
    traffic = start_traffic(cluster, backends=backend, if_exclude="cable*", peer_timeout=30)
    traffic.await_progress()
    remake(interfaces, mac, lambda: assert_stands_still(traffic))
    assert_every_backend_goes_on(cluster, traffic, backend)


@FULL
def test_new_interface_may_have_the_old_index(make_cluster, start_traffic, backend):
    cluster = make_cluster(**SLOW_RAILS)
    interface = Interface(cluster, "h1")
    traffic = start_traffic(cluster, backends=backend, if_exclude="cable*", peer_timeout=30)
    traffic.await_progress()
    index = interface.show()["ifindex"]
    interface.delete()
    assert_stands_still(traffic)
    interface.make(index=index)
    assert_every_backend_goes_on(cluster, traffic, backend)


@FULL
def test_new_interface_is_found_though_news_of_it_is_lost(cluster, start_traffic, tmp_path):
    interface = Interface(cluster, "h1")
    traffic = start_traffic(cluster, backends="udp", if_exclude="cable*", peer_timeout=30)
    traffic.await_progress()
    interface.delete()
    churn = "".join(f"link set cable txqueuelen {1 + turn}\n" for turn in range(1000))
    (tmp_path / "batch").write_text(f"{churn}link add r0 link cable up type macvlan\n"
                                    f"address add 10.1.0.2/24 dev r0\n{churn}")
    cluster.ip("h1", "-batch", tmp_path / "batch")
    sockets = cluster.command("exec", "h1", "cat", "/proc/net/netlink").splitlines()
    drops = sockets[0].split().index("Drops")
    assert any(int(line.split()[drops]) > 0 for line in sockets[1:])
    assert_every_backend_goes_on(cluster, traffic, "udp")


@usual_backends("eth", "tcp")
@pytest.mark.parametrize("before", ["", pytest.param("pingpong", marks=FULL)],
                         ids=["not-met", "met"])
def test_idle_ranks_are_found_on_their_new_interfaces(cluster, tmp_path, backend, before):
    interfaces = [Interface(cluster, host) for host in ("h0", "h1")]
    gate = Gate(tmp_path)
    launch = cluster.start(f"{gate.option} --count 10 {before} meet pingpong", backends=backend,
                           if_exclude="cable*", peer_timeout=30)
    with gate:
        remake(interfaces, "new")
    launch.finish().succeeded(NO_PATH_YET, *NOTICES).assert_carried_by(backend)


@pytest.fixture
def public_folder():
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@usual_backends("auto")
def test_ordinary_user_needs_no_privilege_to_follow(make_cluster, build, public_folder, backend):
    user = User(make_cluster, build)
    user.enable_rawsock()
    interfaces = [Interface(user.cluster, host) for host in ("h0", "h1")]
    traffic = Traffic(public_folder, user, backends=backend, if_exclude="cable*", peer_timeout=30)
    traffic.await_progress()
    remake(interfaces, "new", lambda: assert_stands_still(traffic))
    assert_every_backend_goes_on(user.cluster, traffic, backend)


@matrix("ip, address", [("ipv4", "udp tcp", 4, "10.1.0.2/24"), ("ipv6", "", 6, "fd00:1::2/64")],
        among=IP_BACKENDS)
def test_address_goes_and_comes_back(make_cluster, start_traffic, backend, ip, address):
    cluster = make_cluster(ip=ip, **SLOW_RAILS)
    traffic = start_traffic(cluster, backends=backend, capabilities=False, peer_timeout=30,
                            if_include=address)
    traffic.await_progress()
    cluster.ip("h1", "address", "delete", address, "dev", "r0")
    assert_stands_still(traffic)
    cluster.ip("h1", "address", "add", address, "dev", "r0")
    traffic.await_progress()
    cluster.await_data("r0")
    traffic.finish(*NOTICES).assert_carried_by("udp,tcp" if backend == "auto" else backend)


@usual_backends("auto")
@pytest.mark.parametrize("host", ["h0", pytest.param("h1", marks=FULL)],
                         ids=["mpirun's", "a-daemon's"])
def test_host_loses_its_only_cable(make_cluster, start_traffic, backend, host):
    """The launcher's connections share the rail, and mpirun is on h0."""
    cluster = make_cluster(**SLOW_RAILS)
    for each in "h0", "h1":
        cluster.ip(each, "link", "delete", "mgmt")
    traffic = start_traffic(cluster, backends=backend, launch_from="h0", peer_timeout=30,
                            mca={"oob_tcp_if_include": "r0"})
    traffic.await_progress()
    cluster.fault("link", "down", host)
    assert_stands_still(traffic)
    # Past the warning. If only the rank behind the cable gives it, it is heard after the repair.
    time.sleep(7)
    cluster.fault("repair")
    traffic.await_progress()
    job = traffic.finish(*NOTICES)
    assert job.said(UNANSWERED)
    assert job.switch("fault.r0.link.downs") == 1
    assert sum(path.bytes_sent for path in job.paths()) >= job.payload > 0


@FULL
@pytest.mark.parametrize("host", ["h0", "h1"])
def test_first_contact_outlasts_a_lost_cable(cluster, host):
    cluster.fault("link", "down", host)
    launch = cluster.start("--count 10 pingpong", wait="sleep")
    launch.await_notice(NO_PATH_YET)
    time.sleep(18)  # past connect_timeout
    cluster.fault("repair")
    job = launch.finish().succeeded(NO_PATH_YET)
    assert cluster.counters()["fault.r0.link.downs"] == 1
    assert sum(path.bytes_sent for path in job.paths()) >= job.payload > 0


@FULL
def test_firewall_is_not_taken_for_a_lost_cable(cluster):
    cluster.fault("firewall", 1, 2)
    job = cluster.start("pingpong", capabilities=False, wait="sleep").finish()
    assert "no path to h1, rank 1, after 20 s" in job.failed()
    assert job.switch("fault.r0.firewall.packets") > 0
