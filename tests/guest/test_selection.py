"""Which device, port and GID a job takes, and what it says when a piece is missing."""

import re

import pytest

from harness import FULL
from hosts import MIB

BRIEF = f"--size {MIB} --count 2 pingpong"


def test_auto_never_takes_soft_roce(guests):
    job = guests.run(BRIEF, backends=None)
    assert job.switch("*.r0.tx_bytes") >= job.payload > 0
    assert job.switch("*.sent_pkts") == 0
    assert all(device.backend != "verbs" for it in job.reports.values() for device in it.devices)


@pytest.mark.parametrize("choice", [
    {"if_include": "10.2.0.0/24"},
    pytest.param({"if_include": "r1"}, marks=FULL),
    pytest.param({"if_include": None, "if_exclude": "r0"}, marks=FULL)], ids=str)
def test_device_is_chosen_by_its_interface(guest, choice):
    job = guest.run(BRIEF, **choice)
    job.assert_carried_by_verbs(least=4 * MIB)
    assert job.switch("*.rxe0.sent_pkts") == 0


def test_interface_without_a_device_is_passed_over(guests):
    job = guests.run(BRIEF, if_include=None)
    job.assert_carried_by_verbs()
    assert {path.rail for path in job.paths()} == {"r0", "r1"}


def gid_index(guests, guest):
    """Of the guest's address on the first rail."""
    found = guests.shell(guest, "grep -l :ffff:0a01:00 /sys/class/infiniband/rxe0/ports/1/gids/?")
    return int(found.split("/")[-1])


def test_gid_is_chosen_by_address_where_the_tables_differ(guests):
    guests.shell("g1", "ip -4 address flush dev r0; ip address add fd00:9::2/64 dev r0; "
                 "ip address add 10.9.0.2/24 dev r0; ip address add 10.1.0.2/24 dev r0",
                 undo="ip address flush dev r0 scope global; ip address add 10.1.0.2/24 dev r0")
    assert gid_index(guests, "g0") != gid_index(guests, "g1")
    guests.run(BRIEF, if_include="10.1.0.0/24").assert_carried_by_verbs()


@FULL
def test_rail_with_only_ipv6_carries_verbs(guests):
    for number, guest in enumerate(guests.names, start=1):
        guests.shell(guest,
                     f"ip -4 address flush dev r0; ip address add fd00:1::{number}/64 dev r0",
                     undo="ip address flush dev r0 scope global; "
                          f"ip address add 10.1.0.{number}/24 dev r0")
    guests.run(BRIEF).assert_carried_by_verbs()


# Each hides a piece from the ranks alone, in a mount namespace of their own.
HALF_SET_UP = [
    pytest.param("/dev/infiniband", "/dev/infiniband|uverbs", id="no-device-file"),
    pytest.param("/etc/libibverbs.d", "provider", id="no-provider"),
]


@pytest.mark.parametrize("hidden, named", HALF_SET_UP)
def test_missing_piece_of_the_rdma_stack_is_named(guest, hidden, named):
    hide = ["unshare", "--mount", "sh", "-ec", f'mount -t tmpfs tmpfs {hidden}; exec "$@"', "sh"]
    message = guest.run_to_failure(BRIEF, wrapper=hide)
    assert re.search(named, message)


def test_interface_without_a_device_is_named(guest):
    message = guest.run_to_failure(BRIEF, if_include="mgmt")
    assert "mgmt: no RDMA device is on this interface" in message


@FULL
def test_device_whose_link_is_down_is_named(guest):
    guest.shell("g0", "ip link set r0 down", undo="ip link set r0 up")
    message = guest.run_to_failure(BRIEF)
    assert "r0" in message
    assert re.search(r"\b(down|up)\b", message)
