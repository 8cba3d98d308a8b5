"""A bond hashes each flow onto one of its links. The guests' kernel has real ones."""

import pytest

from harness import PATIENCE
from harness.job import LOST, REPAIRED, UNANSWERED
from hosts import KIB, MIB

# Slow enough that a link, and not the emulated CPU, is the limit.
BOND = """
    ip link add bond0 type bond mode balance-xor xmit_hash_policy layer3+4
    for link in r0 r1; do
        ip link set $link down
        ip link set $link master bond0
        tc qdisc add dev $link root tbf rate 6mbit burst 3100 limit 200000
    done
    ip link set bond0 up
    ip address add 10.7.0.{}/24 dev bond0"""
UNBOND = """
    ip link delete bond0
    for link in r0 r1; do
        tc qdisc delete dev $link root
        ip link set $link up
    done"""


# A ping that waits for a core looks like one that met a queue, and then no flow is added.
@pytest.mark.alone
def test_pair_of_ranks_uses_both_links_of_a_bond_and_outlives_one(guests):
    for number, guest in enumerate(guests.names):
        guests.shell(guest, BOND.format(number + 1), undo=UNBOND)
    launch = guests.start(f"--until {guests.signals}/stop --timeout {3 * PATIENCE} "
                          f"--size {256 * KIB} --count 1 pingpong", backends="udp",
                          if_include="10.7.0.0/24")
    before = {rail: guests.counter(f"g0.{rail}.tx_bytes") for rail in ("r0", "r1")}
    launch.await_that(lambda: all(guests.counter(f"g0.{rail}.tx_bytes") > sent + 2 * MIB
                                  for rail, sent in before.items()), "both links carried data")
    # The kernel would ask for the peer's address again, on a link that may be the silent one.
    for number, guest in enumerate(guests.names):
        mac = guests.shell(guest, "cat /sys/class/net/bond0/address").strip()
        guests.shell(f"g{1 - number}",
                     f"ip neighbour replace 10.7.0.{number + 1} lladdr {mac} dev bond0")
    # Each in turn, since a trial may have left one without traffic by now.
    for cut, other in ("r0", "r1"), ("r1", "r0"):
        guests.cut(cut)
        counter = f"g0.{other}.tx_bytes"
        goal = guests.counter(counter) + MIB
        launch.await_that(lambda: guests.counter(counter) > goal, f"the job went on by {other}")
        guests.command("repair", cut)
    guests.signal("stop")
    job = launch.finish().succeeded(LOST, REPAIRED, UNANSWERED)
    assert job.total("flows_added") > 0 and job.total("failovers") > 0
    assert job.switch("g*.r*.tx_bytes") >= job.payload > 0
