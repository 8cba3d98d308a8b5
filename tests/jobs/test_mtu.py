"""Networks that pass less than the hosts believe, from the start or from some moment on."""

from harness import IP_BACKENDS, matrix, usual_backends
from harness.job import LOST, REPAIRED, SHORTENED
from harness.traffic import SLOW_RAILS

# With offloads on, the switch would see 64 KiB at a time.
JUMBO = {"mtu": 9000, "offloads": "off"}
EVERY_SIZE = "--scale 5 --around 1472,4000,9000 sizes random large"


def assert_shortened_to(job, length, least=None):
    assert job.switch("fault.r0.blackhole.packets") > 0
    assert job.total("mtu_drops") > 0
    lines = job.said(SHORTENED)
    assert lines
    for line in lines:
        floor = least if least and line["backend"] == "tcp" else length / 2
        assert line["rail"] == "r0" and floor < int(line["length"]) <= length


@matrix("options, length", [
    ("jumbo", "eth udp tcp auto", {}, 1500),
    ("tunnel", "auto", {"mtu": 1500}, 1450),
    ("ipv6", "", {"ip": 6}, 1280),
    ("baby-jumbo", "", {}, 4000),
])
def test_black_hole_is_found_at_the_start(make_cluster, backend, options, length):
    cluster = make_cluster(**JUMBO | options)
    cluster.fault("blackhole", length)
    job = cluster.start(EVERY_SIZE, backends=backend).finish().succeeded(SHORTENED)
    job.assert_carried_by(backend)
    # Each of tcp's steps costs a new connection, so its first goes straight to 1500.
    assert_shortened_to(job, length, least=min(length, 1500) / 2)


@matrix("host", [("first", "", "h0"), ("last", "tcp auto", "h1")])
def test_hosts_with_unequal_mtus_use_the_smaller(make_cluster, backend, host):
    cluster = make_cluster(**JUMBO)
    cluster.fault("mtu", host, 1500)
    job = cluster.start(EVERY_SIZE, backends=backend).finish().succeeded(SHORTENED)
    job.assert_carried_by(backend)
    assert job.switch("kind.*.packets") > job.payload / 1500
    assert all(1200 < path.max_packet < 1500 for path in job.paths() if path.backend != "tcp")


@matrix("ip", [("ipv4", "auto", 4), ("ipv6", "", 6)], among=IP_BACKENDS)
def test_black_hole_is_found_behind_a_router(make_cluster, backend, ip):
    cluster = make_cluster(wiring="routed", ip=ip, **JUMBO)
    cluster.fault("blackhole", 1500)
    job = cluster.start(EVERY_SIZE, backends=backend).finish().succeeded(SHORTENED)
    job.assert_carried_by("udp,tcp" if backend == "auto" else backend)
    assert_shortened_to(job, 1500)


@matrix("cases", [
    ("mixed", "eth udp tcp auto", []),
    ("ping-pong", "auto", ["--size 4000 --count 50 pingpong"]),
])
def test_mtu_falls_in_mid_traffic(make_cluster, start_traffic, backend, cases):
    cluster = make_cluster(**JUMBO, **SLOW_RAILS)
    traffic = start_traffic(cluster, *cases, backends=backend)
    traffic.await_progress()
    cluster.fault("blackhole", 1500)
    traffic.await_progress()
    job = traffic.finish(SHORTENED)
    job.assert_carried_by(backend)
    assert_shortened_to(job, 1500)


@usual_backends("auto")
def test_hosts_own_mtu_falls_in_mid_traffic(make_cluster, start_traffic, backend):
    cluster = make_cluster(**JUMBO, **SLOW_RAILS)
    traffic = start_traffic(cluster, backends=backend)
    traffic.await_progress()
    cluster.fault("mtu", "h0", 1500)
    traffic.await_progress()
    before = cluster.counters()
    traffic.await_progress()
    job = traffic.finish(SHORTENED)
    job.assert_carried_by(backend)
    length, packets = (cluster.counters()[name] - before[name]
                       for name in ("h0.r0.tx_bytes", "h0.r0.tx_packets"))
    assert 0 < length <= 1514 * packets
    # The kernel fits TCP to its own interface unasked.
    assert job.total("mtu_drops") > 0 or backend == "tcp"


@usual_backends("auto")
def test_rail_whose_mtu_fell_still_carries_its_share(make_cluster, start_traffic, backend):
    cluster = make_cluster(rails=2, **JUMBO, **SLOW_RAILS)
    traffic = start_traffic(cluster, backends=backend)
    traffic.await_progress()
    cluster.fault("--rail", "r0", "blackhole", 1500)
    traffic.await_progress()
    cluster.await_data("r0")
    job = traffic.finish(SHORTENED, LOST, REPAIRED)
    job.assert_carried_by(backend, "r?")
    assert_shortened_to(job, 1500)
