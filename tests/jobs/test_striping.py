"""How bulk data is shared between rails, and a switch's queues between senders."""

import pytest

from harness import matrix, usual_backends

BULK = "--size 2000000 --count 16 stream"


def shares(job, rails):
    """Of the payload, for each rail."""
    return [job.switch(f"kind.r{rail}.*.bytes") / job.payload for rail in range(rails)]


# The rails are slow, so that they, and not a loaded machine's cores, decide which carries what.
@matrix("rails, cases, settings", [
    ("stream", "eth udp tcp auto", 2, BULK, {}),
    ("one-message", "auto", 2, "--size 32000000 --count 1 stream", {}),
    ("put", "", 2, BULK, {"flags": "send,put"}),
    ("both-ways", "", 2, "--size 4000000 --count 6 all-to-all", {}),
    ("three-rails", "", 3, BULK, {}),
])
def test_equal_rails_share_bulk_data(make_cluster, backend, rails, cases, settings):
    job = make_cluster(rails=rails, rate="100mbit").run(cases, backends=backend, **settings)
    job.assert_carried_by(backend, "r?")
    assert min(shares(job, rails)) > 0.6 / rails
    assert sum(shares(job, rails)) < 1.2, "data was sent twice"


@matrix("rate, fast", [
    ("slow-first", "udp auto", "40mbit,160mbit", 1),
    ("slow-last", "tcp", "160mbit,40mbit", 0),
])
def test_unequal_rails_carry_by_their_capacity(make_cluster, backend, rate, fast):
    # Both advertise the same speed.
    job = make_cluster(rails=2, rate=rate).run(BULK, backends=backend)
    job.assert_carried_by(backend, "r?")
    assert 0.08 < shares(job, 2)[1 - fast] < 0.35


@matrix("rate, fast", [
    ("slow-first", "auto", "20mbit,200mbit", 1),
    ("slow-last", "", "200mbit,20mbit", 0),
])
def test_eager_messages_find_the_fast_rail(make_cluster, backend, rate, fast):
    job = make_cluster(rails=2, rate=rate).run("--size 32768 --count 1000 stream", backends=backend)
    job.assert_carried_by(backend, "r?")
    assert shares(job, 2)[fast] > 0.75


@pytest.mark.parametrize("options", [
    pytest.param({"ip": "4,6"}, id="ipv4+ipv6"),
    pytest.param({"ip": "4,none"}, id="ip+eth"),
    pytest.param({"wiring": "switched,routed"}, id="switched+routed", marks=pytest.mark.full),
])
def test_unlike_rails_share_bulk_data(make_cluster, options):
    job = make_cluster(rails=2, rate="100mbit", **options).run(BULK)
    job.assert_carried_by("auto", "r?")
    assert min(shares(job, 2)) > 0.25


@pytest.mark.parametrize("variable, value", [
    ("if_include", "10.2.0.0/15"),
    pytest.param("if_include", "fd00:2::/31", marks=pytest.mark.full),
    pytest.param("if_exclude", "10.0.0.0/15", marks=pytest.mark.full),
])
def test_every_interface_in_a_network_counts(make_cluster, variable, value):
    job = make_cluster(rails=3, ip="dual", rate="200mbit").run(BULK, **{variable: value})
    job.assert_carried_by("auto", "r[12]")
    unused, *used = shares(job, 3)
    assert unused == 0
    assert min(used) > 0.25


@usual_backends("udp", "auto")
def test_many_senders_into_a_shallow_queue_do_not_collapse(make_cluster, backend):
    cluster = make_cluster(hosts=5, rate="200mbit", queue=32768, offloads="off")
    job = cluster.run("--scale 100 incast", backends=backend)
    job.assert_carried_by(backend)
    sent, received = job.switch("h?.r0.tx_bytes"), job.switch("h?.r0.rx_bytes")
    assert sent > received, "the queue never overflowed"
    assert sent < 2 * job.payload
