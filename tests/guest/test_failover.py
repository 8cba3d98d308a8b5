"""A verbs rail fails between two guests, with messages of every kind under way in both directions.

Each step waits for a counter or a notice, so none depends on how fast the guests run.
"""

import pytest

from harness import FULL, PATIENCE
from harness.job import LOST, REPAIRED, UNANSWERED
from hosts import KIB, MIB

# Far more than probes and retries could add up to.
BULK = MIB


def endure(guests, **settings):
    """Starts a job that goes on until `conclude`, and waits until the first rail has its data."""
    launch = guests.start(f"--until {guests.signals}/stop --timeout {3 * PATIENCE} --scale 1 "
                          f"--size {512 * KIB} --count 2 all-to-all synchronous", **settings)
    await_verbs_on_r0(launch)
    return launch


def await_verbs_on_r0(launch):
    launch.await_growth("g0.r0.tx_bytes", BULK // 2)
    launch.await_growth("g1.rxe0.rcvd_pkts", BULK // 2 // KIB)


def conclude(guests, launch):
    guests.signal("stop")
    return launch.finish().succeeded(LOST, REPAIRED, UNANSWERED)


def fail_over_and_back(guests, fault, **settings):
    launch = endure(guests, if_include="r0,r1", **settings)
    repair = fault(guests)
    launch.await_notice(LOST)
    launch.await_growth("g0.r1.tx_bytes", 2 * BULK)
    repair()
    launch.await_notice(REPAIRED)
    await_verbs_on_r0(launch)
    job = conclude(guests, launch)
    assert ("r0", "r1") in {(line["rail"], line["other"]) for line in job.said(LOST)}
    assert job.total("failovers") > 0
    assert job.total("repairs") > 0
    return job


def silence(guests):
    guests.cut("r0")
    return lambda: guests.command("repair", "r0")


def link_down(guests):
    guests.shell("g1", "ip link set r0 down", undo="ip link set r0 up")
    return lambda: guests.shell("g1", "ip link set r0 up")


def deaf(guests):
    """g1 still sends, but hears nothing."""
    undo = "ip neighbour flush dev r0 nud all"
    guests.shell("g0", "ip neighbour replace 10.1.0.2 lladdr 02:00:00:00:99:99 dev r0", undo=undo)
    return lambda: guests.shell("g0", undo)


def faults(usual):
    return pytest.mark.parametrize("fault", [
        pytest.param(fault, marks=[] if fault is usual else FULL)
        for fault in (silence, link_down, deaf)])


@faults(silence)
def test_job_moves_to_the_second_verbs_rail_and_back(guests, fault):
    job = fail_over_and_back(guests, fault)
    job.assert_carried_by_verbs()
    assert job.switch("g1.rxe1.rcvd_pkts") >= BULK // KIB


@faults(link_down)
def test_job_moves_to_udp_and_back(guests, fault):
    for guest in guests.names:
        guests.shell(guest, "rdma link delete rxe1", undo="rdma link add rxe1 type rxe netdev r1")
    job = fail_over_and_back(guests, fault, backends="verbs,udp")
    assert sum(path.bytes_sent for path in job.paths()
               if (path.rail, path.backend) == ("r1", "udp")) >= BULK


@pytest.mark.parametrize("settings", [
    {}, pytest.param({"flags": "send,put"}, marks=FULL),
    pytest.param({"async_progress": 1}, marks=FULL)], ids=str)
def test_only_queue_pair_in_error_is_not_a_dead_job(guests, settings):
    def errors():
        return sum(guests.counter(f"{guest}.rxe0.retry_exceeded_err") for guest in guests.names)

    launch = endure(guests, **settings)
    before = errors()
    repair = silence(guests)
    launch.await_that(lambda: errors() > before, "a queue pair ran out of retries")
    repair()
    await_verbs_on_r0(launch)
    job = conclude(guests, launch)
    job.assert_carried_by_verbs()
    assert job.total("resets") > 0


def test_vlan_on_the_adapter_is_deleted_and_made_again(guests):
    def make(number, **options):
        guests.shell(f"g{number}", "ip link add v7 link r0 type vlan id 7; ip link set v7 up; "
                     f"ip address add 10.7.0.{number + 1}/24 dev v7", **options)

    for number in 0, 1:
        make(number, undo="ip link delete v7")
    launch = endure(guests, if_include="v7")
    for guest in guests.names:
        guests.shell(guest, "ip link delete v7")
    for number in 0, 1:
        make(number)
    await_verbs_on_r0(launch)
    job = conclude(guests, launch)
    job.assert_carried_by_verbs()
    assert job.total("resets") > 0


@FULL
def test_rail_that_never_returns_ends_the_job_with_a_reason(guests):
    launch = guests.start(f"--size {512 * KIB} --count 100000 all-to-all", peer_timeout=5)
    await_verbs_on_r0(launch)
    silence(guests)
    message = launch.finish().failed()
    assert "r0" in message
    assert "verbs" in message
