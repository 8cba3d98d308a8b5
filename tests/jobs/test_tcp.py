"""The tcp backend's bulk data, and its connections: few, made late, and broken at any moment."""

import time

import pytest

from harness import FULL, await_that
from harness.gate import Gate
from harness.job import NO_PATH_YET

MIB = 1 << 20


@pytest.fixture
def backend():
    """Has the clusters pass nothing but TCP."""
    return "tcp"


def test_bulk_data_is_read_into_the_users_buffer(cluster, backend):
    job = cluster.run(f"--size {8 * MIB} --count 4 pingpong", backends=backend)
    job.assert_carried_by(backend)
    # What follows a packet's head in the same read is copied.
    assert job.payload / 2 < job.total("placed_bytes") <= job.payload


@pytest.mark.parametrize("threshold, size, pinned", [
    (MIB, MIB - 1, False), (MIB, MIB, True), (None, 8 * MIB, False),
])
def test_pages_are_pinned_from_the_threshold(cluster, backend, threshold, size, pinned):
    # The program scribbles over each buffer as soon as its send completes.
    job = cluster.run(f"--size {size} --count 20 pingpong", backends=backend,
                      pin_threshold=threshold)
    job.assert_carried_by(backend)
    if pinned:
        assert job.payload / 2 < job.total("pinned_bytes") <= job.payload
    else:
        assert job.total("pinned_bytes") == 0


@pytest.mark.parametrize("fault, rule", [
    pytest.param(("block", "tcp"), "block_tcp", id="handshake"),
    pytest.param(("blackhole", 80), "blackhole", id="greeting"),
])
def test_resets_during_set_up_are_survived(cluster, backend, fault, rule):
    # The fault keeps set-up at one stage for as long as the resets take.
    cluster.fault(*fault)
    launch = cluster.start("--count 1 --scale 5 all-to-all random", backends=backend,
                           connect_timeout=0)
    cluster.await_counter(f"fault.r0.{rule}.packets", 1)
    for host in "h0", "h1":
        await_that(lambda: cluster.reset(host), f"{host} had a connection to reset")
    for _ in range(3):
        await_that(lambda: cluster.reset("h0") + cluster.reset("h1"), "a rank called again")
    cluster.fault("clear")
    job = launch.finish().succeeded(NO_PATH_YET)
    job.assert_carried_by(backend)
    assert job.total("connections") >= 6


def finish_under_resets(cluster, launch):
    for turn in range(40):
        if not launch.running():
            break
        cluster.reset(f"h{turn % cluster.hosts}")
        time.sleep(0.05)
    job = launch.finish().succeeded()
    assert job.switch("fault.r0.reset.connections") >= 3
    assert job.total("resets") >= 3
    return job


@pytest.mark.sanitize
@pytest.mark.parametrize("backend, settings", [
    pytest.param("tcp", {"pin_threshold": "128k"}, id="pinned"),
    pytest.param("auto", {}, id="auto"),
    pytest.param("tcp", {}, id="copied", marks=FULL),
    pytest.param("tcp", {"flags": "send,put", "pin_threshold": "128k"}, id="put", marks=FULL),
    pytest.param("tcp", {"flags": "send"}, id="send", marks=FULL),
    pytest.param("tcp", {"checksum": 1, "async_progress": 1, "pin_threshold": "128k"},
                 id="checked-async", marks=FULL),
])
def test_one_message_resumes_after_each_reset(make_cluster, backend, settings):
    # The rail is slow, so that the one message is under way during all of the resets.
    cluster = make_cluster(rate="40mbit", queue=200000)
    launch = cluster.start(f"--size {32 * MIB} --count 1 stream", backends=backend, **settings)
    cluster.await_counter("kind.r0.tcp.bytes", MIB // 4)
    job = finish_under_resets(cluster, launch)
    job.assert_carried_by(backend)
    assert job.total("resends") > 0


@pytest.mark.parametrize("hosts", [2, pytest.param(4, marks=FULL)])
def test_resets_neither_lose_nor_repeat_a_message(make_cluster, backend, hosts):
    # The rail is slow, so that the job outlasts the resets on a busy machine too.
    cluster = make_cluster(hosts=hosts, rate="50mbit", queue=200000)
    launch = cluster.start("--scale 10 --around 1472,65536 all", backends=backend)
    cluster.await_counter("kind.r0.tcp.packets", 100)
    finish_under_resets(cluster, launch).assert_carried_by(backend)


def test_only_ranks_that_talk_are_connected(make_cluster, backend):
    # Every rank sends rank 0 its verdict, and no other rank anything.
    job = make_cluster(hosts=5).run("--count 10 pingpong", backends=backend)
    job.assert_carried_by(backend)
    assert all("h0" in (path.host, path.to) for path in job.paths())
    # Two, if both ends called at once.
    assert all(1 <= job.reports[rank].counters.connections <= 2 for rank in range(1, 5))


@pytest.mark.parametrize("backend", ["auto"])
def test_auto_connects_for_no_message_below_its_threshold(cluster, backend):
    job = cluster.run(f"--size {MIB - 1} --count 20 pingpong", tcp_threshold=MIB)
    job.assert_carried_by("eth,udp")
    assert job.total("connections") == 0


@pytest.mark.parametrize("backend", ["tcp", "auto"])
def test_preconnect_opens_every_path_in_mpi_init(make_cluster, backend, tmp_path):
    cluster, gate = make_cluster(hosts=5), Gate(tmp_path)
    launch = cluster.start(f"{gate.option} --count 10 meet pingpong", backends=backend,
                           preconnect=1, tcp_idle_timeout=1)
    with gate:
        await_that(lambda: all(cluster.connections(f"h{host}") == 4 for host in range(5)),
                   "each pair had one connection")
        time.sleep(1.5)
        assert cluster.connections("h0") == 4, "idle connections were closed"
    job = launch.finish().succeeded()
    assert len({(path.host, path.to) for path in job.paths() if path.backend == "tcp"}) == 5 * 4


@pytest.mark.parametrize("backend", ["tcp", "auto"])
def test_idle_connection_closes_and_opens_again(cluster, backend, tmp_path):
    gate = Gate(tmp_path)
    launch = cluster.start(f"{gate.option} --size {MIB} --count 20 pingpong meet pingpong",
                           backends=backend, tcp_idle_timeout=1)
    with gate:
        await_that(lambda: cluster.connections("h0") + cluster.connections("h1") == 0,
                   "the connection closed")
        before = cluster.counters()["kind.r0.tcp.bytes"]
    job = launch.finish().succeeded()
    job.assert_carried_by(backend)
    assert job.payload / 4 < before < job.switch("kind.r0.tcp.bytes") - job.payload / 4
    assert job.total("resets") == 0


@pytest.mark.sanitize
def test_connections_take_turns_under_the_cap(make_cluster, backend):
    """The cap is for each interface, so there is one. A probe has a socket of its own for a
    moment, so a rank is counted three times. With no cap it would hold five each time."""
    cluster = make_cluster(hosts=6)
    free, capped = (cluster.run(f"{cases} hold hold hold", backends=backend, if_include="r0",
                                tcp_max_connections=cap)
                    for cases, cap in [("", None), ("--scale 5 collectives random", 2)])
    capped.assert_carried_by(backend)
    other_sockets = min(rank.tcp for rank in free.holdings) - 5
    for rank in range(6):
        assert min(held.tcp for held in capped.holdings if held.rank == rank) <= other_sockets + 2
    assert capped.total("connections") > 6 * 5


@pytest.mark.parametrize("backend", ["auto"])
def test_auto_takes_udp_beyond_the_cap(make_cluster, backend):
    cluster = make_cluster(hosts=6)
    job = cluster.run(f"--size {2 * MIB} --count 4 all-to-all", tcp_max_connections=2)
    job.assert_carried_by(backend)
    assert job.switch("kind.r0.tcp.bytes") > 2 * MIB
    assert job.switch("kind.r0.udp.bytes") > job.payload / 4


@pytest.mark.parametrize("backend, ranks", [
    ("tcp", 32), pytest.param("tcp", 48, marks=FULL), pytest.param("auto", 48, marks=FULL),
])
def test_all_to_all_with_no_more_descriptors_than_ranks(make_cluster, backend, ranks):
    job = make_cluster(hosts=8).run("--size 140000 --count 1 all-to-all", per_host=ranks // 8,
                                    btl="self,weft", backends=backend, if_include="r0", report=0,
                                    wrapper=["prlimit", f"--nofile={ranks}"])
    assert job.payload == 140000 * ranks * (ranks - ranks // 8)
    assert job.switch("kind.r0.tcp.bytes" if backend == "tcp" else "kind.*.bytes") >= job.payload
