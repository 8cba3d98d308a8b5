"""Loss, blocked traffic, scarce envelopes and credit, and missing privileges."""

import pytest

from harness import DATAGRAM_BACKENDS, usual_backends

SMALLEST_POOL = {"envelope_size": 256, "envelope_count": 16}


@pytest.fixture
def lossy_cluster(make_cluster):
    def make(percent, **options):
        # With offloads on, the switch would see, and drop, 64 KiB at a time.
        cluster = make_cluster(offloads="off", **options)
        cluster.fault("loss", percent)
        return cluster
    return make


@pytest.mark.parametrize("percent, hosts, settings", [
    pytest.param(3, 2, {}, id="3%", marks=pytest.mark.sanitize),
    pytest.param(3, 3, {}, id="3%-three-hosts", marks=pytest.mark.full),
    pytest.param(3, 2, {"flags": "send,put"}, id="3%-put", marks=pytest.mark.full),
    pytest.param(3, 2, SMALLEST_POOL, id="3%-smallest-pool", marks=pytest.mark.full),
    pytest.param(10, 2, {}, id="10%", marks=pytest.mark.full),
])
def test_every_byte_arrives_under_loss(lossy_cluster, backend, percent, hosts, settings):
    job = lossy_cluster(percent, hosts=hosts).run("--scale 5 --around 1472,65536 all",
                                                  backends=backend, **settings)
    job.assert_carried_by(backend)
    job.assert_recovered_from_loss()


@pytest.mark.full
def test_threads_under_loss(lossy_cluster, backend):
    job = lossy_cluster(3).run("--scale 25 threads", backends=backend)
    job.assert_carried_by(backend)
    job.assert_recovered_from_loss()


@pytest.mark.parametrize("hosts", [2, pytest.param(4, marks=pytest.mark.full)])
def test_sixteen_envelopes_of_256_bytes_are_enough(make_cluster, backend, hosts):
    job = make_cluster(hosts=hosts).run("--scale 5 --around 256,512,65536 all", backends=backend,
                                        **SMALLEST_POOL)
    job.assert_carried_by(backend)
    devices = [device for report in job.reports.values() for device in report.devices]
    assert {device.envelope_size for device in devices} == {256}
    # tcp has no pool to overrun, and its bulk data needs no envelope.
    assert {device.envelope_count for device in devices if device.backend != "tcp"} == {16}
    in_envelopes = job.payload - job.switch("kind.*.tcp.bytes")
    assert job.total("packets_sent") >= in_envelopes / 256


@usual_backends("auto", "tcp")
def test_flood_into_the_smallest_pools_takes_bounded_memory(make_cluster, backend):
    cluster = make_cluster(hosts=3)
    # Windows keep Open MPI's own queue of unexpected messages, which no BTL can bound, short.
    short, long = (cluster.run(f"--size 4000 --count {count} stream hold", backends=backend,
                               credit_window="1k", transfer_budget="4k", **SMALLEST_POOL)
                   for count in (256, 6400))
    long.assert_carried_by(backend)
    assert long.total("credit_stalls") > 0
    most = [max(rank.hwm_kib for rank in job.holdings) for job in (short, long)]
    assert most[1] - most[0] < long.payload / 1024 / 8


@usual_backends("auto", "tcp")
def test_flood_from_many_into_the_smallest_pools_does_not_deadlock(make_cluster, backend):
    job = make_cluster(hosts=4).run("--scale 10 flood incast", backends=backend,
                                    credit_window="1k", transfer_budget="4k", **SMALLEST_POOL)
    job.assert_carried_by(backend)
    assert job.total("credit_stalls") > 0


@usual_backends("eth", "udp", among=DATAGRAM_BACKENDS)
def test_envelope_count_decides_whether_an_incast_overruns_the_pool(make_cluster, backend):
    cluster = make_cluster(hosts=4, offloads="off")
    few, many = (cluster.run("--scale 25 incast", backends=backend, envelope_size=1024,
                             envelope_count=count, credit_window="8k", transfer_budget="32k")
                 for count in (4, 4096))
    few.assert_carried_by(backend)
    many.assert_carried_by(backend)
    assert few.total("pool_overruns") > many.total("pool_overruns")


def test_sender_out_of_credit_waits(cluster, backend):
    job = cluster.run("--scale 10 flood", backends=backend, credit_window="16k")
    job.assert_carried_by(backend)
    assert job.total("credit_stalls") > 0


def test_eth_needs_no_ip(cluster):
    cluster.fault("block", "ip")
    cluster.run("--scale 10 all", backends="eth").assert_carried_by("eth")

    # eth gave the rule nothing to drop, so udp has to show that it was in force.
    job = cluster.start("pingpong", backends="udp", connect_timeout=1).finish()
    job.failed()
    assert job.switch("fault.r0.block_ip.packets") > 0


@pytest.mark.parametrize("fault, kind, left", [
    ("block", "ip", "eth"), ("block", "eth", "udp,tcp"), ("block", "udp", "eth,tcp"),
    ("only", "tcp", "tcp"), ("only", "udp", "udp"),
])
def test_auto_uses_what_the_switch_lets_through(cluster, fault, kind, left):
    cluster.fault(fault, kind)
    job = cluster.run("--scale 10 all")
    job.assert_carried_by(left)
    assert job.switch(f"fault.r0.{fault}_{kind}.packets") > 0
    assert (job.total("placed_bytes") > 0) == ("tcp" in left)


def test_auto_sends_large_messages_by_udp_when_tcp_is_blocked(cluster):
    cluster.fault("block", "tcp")
    job = cluster.run("--scale 25 large")
    job.assert_carried_by("eth,udp")
    assert job.switch("fault.r0.block_tcp.packets") > 0
    assert job.switch("kind.r0.udp.bytes") > 0.9 * job.payload


@pytest.mark.parametrize("backend", ["udp", "tcp", "auto"])
def test_ip_serves_quietly_without_capabilities(cluster, backend):
    job = cluster.run("--scale 10 all hold", backends=backend, capabilities=False)
    job.assert_carried_by("udp,tcp" if backend == "auto" else backend)
    assert [rank.packet for rank in job.holdings] == [0, 0]


def test_eth_without_capabilities_says_what_it_needs(cluster):
    message = cluster.run_to_failure("pingpong", backends="eth", capabilities=False)
    assert "btl_weft_backends names eth" in message
    assert "CAP_NET_RAW" in message


@pytest.mark.parametrize("percent", [pytest.param(0, marks=pytest.mark.full), 10])
def test_helper_thread_delivers_for_a_sender_that_computes(lossy_cluster, backend, percent,
                                                           tmp_path):
    job = lossy_cluster(percent).run(f"--scale 40 --signals {tmp_path} away", backends=backend)
    job.assert_carried_by(backend)
    assert all(report.counters.helper_polls > 0 for report in job.reports.values())
    if percent:
        job.assert_recovered_from_loss()


@pytest.mark.parametrize("percent", [pytest.param(0, marks=pytest.mark.full), 15])
def test_helper_thread_answers_strangers_for_a_rank_that_computes(lossy_cluster, backend, percent,
                                                                  tmp_path):
    job = lossy_cluster(percent, hosts=4).run(f"--size 60000 --signals {tmp_path} away-at-init",
                                              backends=backend)
    job.assert_carried_by(backend)
    assert job.reports[3].counters.helper_polls > 0
    if percent:
        job.assert_recovered_from_loss()


def test_staggered_finalize_under_loss_is_quiet(lossy_cluster, backend):
    job = lossy_cluster(20, hosts=4).run("staggered", backends=backend)
    job.assert_carried_by(backend)
    assert job.switch("fault.r0.loss.packets") > 0


def test_connect_timeout_ends_a_job_with_no_path(cluster, backend):
    cluster.fault("loss", 100)
    job = cluster.start("pingpong", backends=backend, connect_timeout=1).finish()
    message = job.failed()
    assert job.switch("fault.r0.loss.packets") > 0
    assert "weft: h0, rank 0: no path to h1, rank 1, after 1 s." in message
    assert "no answer to" in message
    assert "btl_weft_connect_timeout" in message


def test_peer_timeout_ends_a_job_whose_peer_falls_silent(cluster, backend):
    launch = cluster.start("--count 100000000 pingpong", backends=backend, peer_timeout=2)
    cluster.await_counter("h1.r0.tx_packets", 200)
    cluster.fault("loss", 100)
    job = launch.finish()
    message = job.failed()
    assert job.switch("fault.r0.loss.packets") > 0
    assert "has taken no data for 2 s." in message
    assert "btl_weft_peer_timeout" in message
