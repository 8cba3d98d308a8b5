"""What a job costs in packets, sockets and memory. Speed is for the benchmarks."""

import time

import pytest

from harness import DATAGRAM_BACKENDS, usual_backends


def test_ping_pong_takes_one_packet_a_message(cluster, backend):
    start = time.monotonic()
    job = cluster.run("--count 10000 pingpong", backends=backend)
    # A rank that loses its core is sent pings, and answers them, so a slow run may have more.
    by_timers = 1000 * (time.monotonic() - start)
    job.assert_carried_by(backend)
    assert 20000 <= job.switch("kind.*.packets") <= 20000 * 1.02 + by_timers


@usual_backends("auto", "tcp")
def test_bursts_are_coalesced_unless_that_is_turned_off(make_cluster, backend):
    """A pause of the machine can cost 1,024 messages, so the run must be long beside a few."""
    cluster, count = make_cluster(offloads="off"), 128000
    packed = cluster.run(f"--count {count} stream", backends=backend)
    single = cluster.run("--count 12800 stream", backends=backend, coalesce=0)
    packed.assert_carried_by(backend)
    single.assert_carried_by(backend)
    assert packed.total("held_messages") > count / 2
    assert packed.switch("h0.r0.tx_packets") < count / 4
    assert single.total("held_messages") == 0
    assert single.switch("h0.r0.tx_packets") > 12800 / 2


@pytest.mark.parametrize("size, chosen", [
    (1000, "eth"), (32000, "udp"), (65000, "udp"), (64 * 1024, "tcp"), (500000, "tcp"),
])
def test_auto_chooses_the_backend_by_size(cluster, size, chosen):
    job = cluster.run(f"--size {size} --count {min(1000, 20000000 // size)} pingpong")
    job.assert_carried_by("auto")
    # The size gives the first guess. On a loaded machine a measurement may overturn it.
    measured = job.total("trials") + job.total("backend_changes") > 0
    assert job.switch(f"kind.r0.{chosen}.bytes") > (0.02 if measured else 0.9) * job.payload


@pytest.mark.parametrize("offload", [1, 0])
def test_udp_offload_decides_whether_runs_of_packets_pass_whole(cluster, offload):
    job = cluster.run("--scale 25 large datatypes", backends="udp", udp_offload=offload)
    job.assert_carried_by("udp")
    mean_length = job.switch("kind.r0.udp.bytes") / job.switch("kind.r0.udp.packets")
    assert (mean_length > 1500) == bool(offload)


def test_jumbo_frames_are_filled(make_cluster, backend):
    job = make_cluster(mtu=9000, offloads="off").run("--scale 25 large", backends=backend)
    job.assert_carried_by(backend)
    assert job.switch("kind.*.packets") < job.payload / 3000


@usual_backends("auto", among=DATAGRAM_BACKENDS)
def test_sockets_and_threads_do_not_grow_with_peers(make_cluster, backend):
    cluster = make_cluster(hosts=6)
    jobs = [cluster.run("hold", ranks=ranks, btl="self,weft", backends=backend) for ranks in (2, 6)]
    for job in jobs:
        job.assert_carried_by(backend)
        assert len(job.holdings) == job.ranks
    assert len({(rank.sockets, rank.threads) for job in jobs for rank in job.holdings}) == 1


@pytest.mark.parametrize("rails, mtu", [(1, 1500), (1, 9000),
                                        pytest.param(2, 9000, marks=pytest.mark.full)])
def test_a_rail_costs_a_rank_at_most_32_mib(make_cluster, rails, mtu):
    cluster = make_cluster(rails=rails, mtu=mtu)
    # Enough to go round every ring, and to fill the windows.
    cases = "--size 30000 --count 3000 pingpong stream hold"
    weft = cluster.run(cases, btl="self,weft", if_exclude="mgmt")
    tcp = cluster.run(cases, btl="self,tcp")
    weft.assert_carried_by("auto")
    tcp.assert_carried_by_btl_tcp()
    most = max(rank.hwm_kib for rank in weft.holdings)
    assert most - min(rank.hwm_kib for rank in tcp.holdings) <= rails * 32 * 1024
