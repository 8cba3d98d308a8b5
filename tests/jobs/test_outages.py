"""Every path is out: what a job sits through, what ends it, and what Weft then says."""

import re
import time

import pytest

from harness import FULL, matrix, usual_backends
from harness.gate import Gate
from harness.job import LOST, NO_PATH_YET, REPAIRED, UNANSWERED
from harness.traffic import SLOW_RAILS


def paths_named(message):
    """The rail, backend and address on each of the message's lines about a path."""
    return set(re.findall(r"^  (\w+) +(eth|udp|tcp) (\S+)", message, re.M))


def assert_names_every_path(message, backend):
    kinds = ["eth", "udp", "tcp"] if backend == "auto" else [backend]
    assert {(rail, kind) for rail, kind, _ in paths_named(message)} >= {
        (rail, kind) for rail in ("r0", "r1") for kind in kinds}
    assert re.search(r"^weft: h(0, .*h1|1, .*h0), rank \d", message, re.M)


@matrix("words", [("silent", "udp auto", "silence"), ("down", "tcp", "link down h1"),
                  ("one-way", "eth", "silence to h0")])
def test_short_outage_of_every_rail_is_survived(make_cluster, start_traffic, backend, words):
    cluster = make_cluster(rails=2, **SLOW_RAILS)
    traffic = start_traffic(cluster, backends=backend)
    traffic.await_progress()
    cluster.fault(*words.split())
    before = traffic.passes()
    time.sleep(1)
    assert traffic.passes() <= before + 1, "the job found a way round the fault"
    cluster.fault("--rail", "r1", "repair")
    traffic.await_progress()
    cluster.fault("repair")
    cluster.await_data("r0")
    traffic.finish(LOST, REPAIRED, UNANSWERED).assert_carried_by(backend, "r?")


@usual_backends("auto")
def test_long_outage_brings_a_warning_and_is_survived(make_cluster, start_traffic, backend):
    cluster = make_cluster(**SLOW_RAILS)
    traffic = start_traffic(cluster, backends=backend, peer_timeout=0)
    traffic.await_progress()
    cluster.fault("silence")
    traffic.await_notice(UNANSWERED)
    cluster.fault("repair")
    traffic.await_progress()
    job = traffic.finish(LOST, REPAIRED, UNANSWERED)
    job.assert_carried_by(backend)
    assert job.switch("fault.r0.silence.packets") > 0


@usual_backends("auto")
def test_wait_for_a_first_path_brings_a_warning_and_is_survived(cluster, start_traffic, backend):
    cluster.fault("silence")
    traffic = start_traffic(cluster, backends=backend, connect_timeout=0)
    traffic.await_notice(NO_PATH_YET)
    cluster.fault("repair")
    traffic.await_progress()
    job = traffic.finish(NO_PATH_YET)
    job.assert_carried_by(backend)
    assert job.switch("fault.r0.silence.packets") > 0


@matrix("words, counter", [("vanishes", "auto", "link down h1", "link.downs"),
                           ("deaf", "udp", "silence to h1", "silence_to_h1.packets")])
def test_host_that_is_gone_ends_the_job_at_peer_timeout(make_cluster, backend, words, counter):
    cluster = make_cluster(rails=2, **SLOW_RAILS)
    launch = cluster.start("--size 1000000 --count 100000 all-to-all", backends=backend,
                           peer_timeout=2)
    for rail in "r0", "r1":
        cluster.await_data(rail)
    cluster.fault(*words.split())
    job = launch.finish()
    message = job.failed()
    assert job.switch(f"fault.r?.{counter}") > 0
    assert_names_every_path(message, backend)
    assert "btl_weft_peer_timeout" in message


@usual_backends("auto")
def test_job_with_no_path_names_each_one_tried_and_never_loopback(make_cluster, backend):
    cluster = make_cluster(rails=2, wiring="nowhere")
    # For btl/tcp, a list of one's own lets loopback back in.
    message = cluster.run_to_failure("pingpong", backends=backend, if_exclude="mgmt",
                                     connect_timeout=1)
    assert_names_every_path(message, backend)
    assert {rail for rail, _, _ in paths_named(message)} == {"r0", "r1"}
    assert "127.0.0.1" not in message
    assert "btl_weft_connect_timeout" in message


def test_firewall_that_leaves_no_path_is_named_with_protocol_and_port(make_cluster):
    cluster = make_cluster(wiring="routed")
    cluster.fault("firewall", 21200, 21203)
    job = cluster.start("pingpong", port_min=21300, connect_timeout=1).finish()
    message = job.failed()
    assert job.switch("fault.r0.firewall.packets") > 0
    assert "no path to h1, rank 1" in message
    assert paths_named(message) >= {("r0", kind, "10.1.2.1:21300") for kind in ("udp", "tcp")}
    assert "firewall" in message
    assert "btl_weft_port_min" in message


@matrix("milliseconds", [("past-the-warning", "auto", 7000), ("short", "tcp", 3000)])
def test_rank_that_computes_is_never_taken_for_dead(make_cluster, backend, milliseconds):
    job = make_cluster(rails=2).run(f"--pause {milliseconds} late-receiver", backends=backend,
                                    peer_timeout=2, wait="sleep")
    job.assert_carried_by(backend, "r?")
    assert job.reports[0].counters.credit_stalls > 0
    assert job.total("failovers") == 0


@FULL
def test_rank_that_computes_for_minutes_is_never_taken_for_dead(cluster):
    job = cluster.run("--timeout 170 --pause 125000 late-receiver", peer_timeout=2, wait="sleep")
    job.assert_carried_by("auto")
    assert job.total("failovers") == 0


@pytest.mark.parametrize("rails", [1, pytest.param(2, marks=FULL)])
@usual_backends("tcp", "auto")
def test_exit_is_quiet_when_the_last_acknowledgements_are_lost(make_cluster, backend, rails,
                                                               tmp_path):
    cluster, gate = make_cluster(rails=rails), Gate(tmp_path)
    # A rank that waited for its acknowledgement would wait for ever.
    launch = cluster.start(f"{gate.option} --scale 1 large pingpong last-word", backends=backend,
                           peer_timeout=0)
    with gate:
        cluster.fault("silence", "to", "h1")
    job = launch.finish().succeeded()
    job.assert_carried_by(backend, "r?")
    assert job.switch("fault.r?.silence_to_h1.packets") > 0
