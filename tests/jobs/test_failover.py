"""One rail or backend fails in mid-traffic, and is repaired."""

import random
import time
from collections import Counter

import pytest

from harness import FULL, matrix, usual_backends
from harness.job import LOST, REPAIRED, SHORTENED, UNANSWERED
from harness.traffic import MIXED, SLOW_RAILS

# Seconds between two lines about a rail that flaps.
QUIET_PERIOD = 10


def fault(cluster, rail, words):
    cluster.fault("--rail", rail, *words.split())


def lines_by_subject(job, notice):
    return Counter((line["rank"], line["to"], line["rail"]) for line in job.said(notice))


def assert_told_once(job, notice, rail):
    lines = lines_by_subject(job, notice)
    assert set(lines.values()) == {1}
    assert {its_rail for _, _, its_rail in lines} == {rail}


def fail_and_repair(cluster, traffic, rail, words, seconds=0):
    """The job must do without the rail, and then take it back."""
    traffic.await_progress()
    cluster.await_data(rail)
    fault(cluster, rail, words)
    traffic.await_progress()
    traffic.await_notice(LOST)
    time.sleep(seconds)
    fault(cluster, rail, "repair")
    cluster.await_data(rail)
    traffic.await_notice(REPAIRED)

    job = traffic.finish(LOST, REPAIRED)
    assert job.switch(f"fault.{rail}.{words.split()[0]}*") > 0
    assert job.total("failovers") > 0
    assert job.total("repairs") > 0
    assert_told_once(job, LOST, rail)
    assert_told_once(job, REPAIRED, rail)
    return job


@pytest.mark.sanitize
@matrix("rail, words", [
    ("down", "udp auto", "r0", "link down h1"),
    ("silent", "eth tcp auto", "r0", "silence"),
    ("deaf", "tcp auto", "r0", "silence to h0"),
    ("mute", "udp", "r1", "silence from h0"),
    ("second-down", "eth", "r1", "link down h0"),
    ("second-silent", "", "r1", "silence"),
])
@pytest.mark.quick
def test_job_leaves_a_failed_rail_and_returns(make_cluster, start_traffic, backend, rail, words):
    cluster = make_cluster(rails=2, **SLOW_RAILS)
    job = fail_and_repair(cluster, start_traffic(cluster, backends=backend), rail, words)
    job.assert_carried_by(backend, "r?")
    assert all(line["other"] != rail for line in job.said(LOST))


@matrix("cases, options, settings", [
    ("put", "auto", MIXED, {}, {"flags": "send,put"}),
    ("checked", "", MIXED, {}, {"checksum": 1}),
    ("async", "", MIXED, {}, {"async_progress": 1}),
    ("sleeping", "", MIXED, {}, {"wait": "sleep"}),
    ("threads", "", f"{MIXED} threads", {}, {}),
    ("datatypes", "", f"{MIXED} datatypes", {}, {}),
    ("computing", "", f"{MIXED} away", {}, {}),
    ("ipv6", "auto", MIXED, {"ip": 6}, {}),
    ("two-ranks-a-host", "auto", MIXED, {}, {"per_host": 2}),
    ("three-hosts", "", MIXED, {"hosts": 3}, {}),
])
def test_failover_holds_for_each_kind_of_job(make_cluster, start_traffic, backend, cases, options,
                                             settings):
    cluster = make_cluster(rails=2, **SLOW_RAILS, **options)
    traffic = start_traffic(cluster, cases, backends=backend, **settings)
    fail_and_repair(cluster, traffic, "r0", "silence").assert_carried_by(backend, "r?")


@pytest.mark.parametrize("options", [
    pytest.param({"ip": "4,none"}, id="to-eth"),
    pytest.param({"ip": "none,6", "wiring": "switched,routed"}, id="from-eth", marks=FULL),
    pytest.param({"wiring": "masquerade"}, id="translated", marks=FULL),
])
def test_job_fails_over_between_unlike_rails(make_cluster, start_traffic, options):
    cluster = make_cluster(rails=2, **SLOW_RAILS, **options)
    job = fail_and_repair(cluster, start_traffic(cluster), "r0", "silence")
    assert job.switch("kind.*.bytes") >= job.payload


@FULL
@pytest.mark.parametrize("backend", ["tcp", "auto"])
def test_rail_is_used_again_after_a_long_time(make_cluster, start_traffic, backend):
    cluster = make_cluster(rails=2, **SLOW_RAILS)
    # Far beyond both timeouts, and beyond the time for which the kernel knows a neighbour.
    traffic = start_traffic(cluster, backends=backend, connect_timeout=5, peer_timeout=5)
    fail_and_repair(cluster, traffic, "r0", "silence", seconds=50).assert_carried_by(backend, "r?")


@matrix("words", [("silent", "auto", "silence"), ("one-way", "tcp", "silence to h1"),
                  ("down", "", "link down h0")])
def test_ping_pong_goes_on_whichever_rail_fails(make_cluster, start_traffic, backend, words):
    cluster = make_cluster(rails=2)
    traffic = start_traffic(cluster, "--count 200 pingpong", backends=backend)
    traffic.await_progress()
    # Whichever rail it began on, it is driven from that one and then from the other.
    for turn, rail in enumerate(["r0", "r1", "r0"]):
        fault(cluster, rail, words)
        traffic.await_progress()
        if turn > 0:
            traffic.await_notice(rf"lost the path to \w+ over {rail} ")
        fault(cluster, rail, "repair")
    job = traffic.finish(LOST, REPAIRED)
    job.assert_carried_by(backend, "r?")
    assert job.total("failovers") > 0
    assert {line["rail"] for line in job.said(LOST)} == {"r0", "r1"}


@matrix("words", [("silent", "tcp auto", "silence"), ("no-carrier", "auto", "link down h1")])
def test_rail_that_was_dead_at_the_start_is_taken_up(make_cluster, start_traffic, backend, words):
    cluster = make_cluster(rails=2, **SLOW_RAILS)
    fault(cluster, "r0", words)
    traffic = start_traffic(cluster, backends=backend)
    traffic.await_progress()
    assert cluster.counters()["h1.r0.rx_bytes"] == 0
    fault(cluster, "r0", "repair")
    cluster.await_data("r0")
    traffic.finish(REPAIRED).assert_carried_by(backend, "r?")


@matrix("percent", [("30%", "udp auto", 30), ("5%", "", 5), ("90%", "", 90)])
def test_job_goes_on_when_a_rail_turns_lossy(make_cluster, start_traffic, backend, percent):
    cluster = make_cluster(rails=2, offloads="off", **SLOW_RAILS)
    traffic = start_traffic(cluster, backends=backend)
    traffic.await_progress()
    fault(cluster, "r0", f"loss {percent}")
    traffic.await_progress()
    fault(cluster, "r0", "repair")
    cluster.await_data("r0")
    job = traffic.finish(LOST, REPAIRED)
    job.assert_carried_by(backend, "r?")
    assert job.switch("fault.r0.loss.packets") > 0


@matrix("words, counter", [
    ("link", "auto", "flap link h1 150 6", "link.downs"),
    ("silence", "udp", "flap silence h0 150 6", "flap.packets"),
    ("fast", "", "flap silence h1 10 60", "flap.packets"),
    ("slow", "", "flap link h0 1200 6", "link.downs"),
])
def test_flapping_rail_is_survived_with_few_words(make_cluster, start_traffic, backend, words,
                                                  counter):
    cluster = make_cluster(rails=2, **SLOW_RAILS)
    traffic = start_traffic(cluster, backends=backend)
    traffic.await_progress()
    start = time.monotonic()
    fault(cluster, "r0", words)
    cluster.await_data("r0")
    job = traffic.finish(LOST, REPAIRED)
    job.assert_carried_by(backend, "r?")
    assert job.switch(f"fault.r0.{counter}") > 0
    most = 1 + (time.monotonic() - start) // QUIET_PERIOD
    for notice in LOST, REPAIRED:
        assert all(count <= most for count in lines_by_subject(job, notice).values())


@pytest.mark.parametrize("words, kind", [
    ("block eth", "eth"), ("block udp", "udp"), ("block tcp", "tcp"),
    pytest.param("block ip", "tcp", marks=FULL), pytest.param("only tcp", "udp", marks=FULL),
    pytest.param("only udp", "eth", marks=FULL),
])
def test_auto_does_without_a_backend_for_as_long_as_it_is_blocked(make_cluster, start_traffic,
                                                                  words, kind):
    cluster = make_cluster(**SLOW_RAILS)
    traffic = start_traffic(cluster, f"{MIXED} wildcards")
    traffic.await_progress()
    fault(cluster, "r0", words)
    traffic.await_progress()
    fault(cluster, "r0", "repair")
    counter = f"kind.r0.{kind}.bytes"
    cluster.await_counter(counter, cluster.counters()[counter] + 200_000)
    job = traffic.finish(LOST, REPAIRED)
    job.assert_carried_by("auto")
    assert job.switch(f"fault.r0.{words.replace(' ', '_')}.packets") > 0
    assert job.total("failovers") > 0


def draw_fault(draws, backend):
    host = f"h{draws.randrange(2)}"
    return draws.choice([
        f"link down {host}", "silence", f"silence to {host}", f"silence from {host}",
        f"loss {draws.choice([1, 10, 60])}", f"flap link {host} 30 3", f"flap silence {host} 30 3",
        f"block {draws.choice(['eth', 'udp', 'tcp']) if backend == 'auto' else backend}",
        f"blackhole {draws.choice([1300, 1500, 4000])}", f"reset {host}",
    ])


@pytest.mark.sanitize
@usual_backends("auto", "tcp")
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=FULL) for seed in range(2, 6))])
def test_every_byte_arrives_through_a_random_mix_of_faults(make_cluster, start_traffic, backend,
                                                           seed):
    draws, rails = random.Random(f"{seed} {backend}"), ["r0", "r1", "r2"]
    cluster = make_cluster(hosts=2 + seed % 2, rails=3, mtu=9000, offloads="off", **SLOW_RAILS)
    traffic = start_traffic(cluster, f"--seed {seed} {MIXED}", backends=backend)
    traffic.await_progress()
    for _ in range(4):
        # One rail is whole when the job must show progress, but it may have just been cut too.
        spared = draws.choice(rails)
        for _ in range(4):
            rail, words = draws.choice(rails), draw_fault(draws, backend)
            print("fault:", rail, words)
            fault(cluster, rail, words)
            time.sleep(draws.random() / 10)
        print("repair:", spared)
        fault(cluster, spared, "repair")
        traffic.await_progress()
    cluster.fault("repair")
    for rail in rails:
        cluster.await_data(rail)
    job = traffic.finish(LOST, REPAIRED, SHORTENED, UNANSWERED)
    job.assert_carried_by(backend, "r?")
    assert job.switch("fault.*.packets") > 0
    assert job.total("failovers") > 0
