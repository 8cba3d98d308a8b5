"""Every way of sending, over verbs alone, under the settings that change its route."""

from socket import IPPROTO_UDP

import pytest

from harness import FULL, PATIENCE, SNIFFER
from hosts import KIB, MIB

# Emulated soft-RoCE moves some tens of MB a second, and fewer between guests.
EVERYTHING = "--scale 2 --around 256,9000,65536 all"
SAMPLE = "--scale 1 --around 256,9000,65536 sizes datatypes unexpected large random"

SMALLEST_POOLS = {"envelope_size": 256, "envelope_count": 16}
NEVER = 1 << 40


def rdma(job):
    return job.total("rdma_reads") + job.total("rdma_writes")


@pytest.mark.sanitize
def test_ranks_on_one_host_send_everything_by_verbs(host):
    job = host.run(f"{EVERYTHING} away threads")
    job.assert_carried_by_verbs(least=4 * MIB)
    assert job.total("rdma_reads") > 0
    assert job.total("pin_failures") == 0


def test_two_guests_send_everything_by_verbs(guests):
    job = guests.run(EVERYTHING)
    job.assert_carried_by_verbs()
    assert job.switch("*.r0.tx_bytes") >= job.payload > 4 * MIB
    assert job.switch("*.rxe1.sent_pkts") == 0
    assert job.total("rdma_reads") > 0


def test_roce_packets_have_the_traffic_class(guests):
    job = guests.run("--size 500 --count 10 pingpong", traffic_class=106, service_level=3,
                     wrapper=SNIFFER)
    job.assert_carried_by_verbs()
    assert {it.traffic_class for it in job.printed("seen") if it.protocol == IPPROTO_UDP} == {106}


def test_windows_and_atomics_work_over_verbs(guests):
    job = guests.run(f"--scale 1 --count 2 --size {256 * KIB} --windows allocated,dynamic "
                     "put-get accumulate counter put-fence passive")
    job.assert_carried_by_verbs()
    assert min(job.total("puts"), job.total("atomics")) > 0


def test_four_ranks_share_a_device_and_finalize_at_different_times(host):
    job = host.run("--scale 1 collectives wildcards incast staggered", ranks=4)
    job.assert_carried_by_verbs(least=MIB)
    assert len(job.paths(same_host=True)) == 4 * 3


@FULL
def test_verbs_joins_guests_whose_own_ranks_share_memory(guests):
    job = guests.run("--scale 1 collectives random", ranks=4, mca={"btl": "self,vader,weft"})
    job.assert_carried_by_verbs()
    assert job.payload > 0
    assert job.paths(same_host=True) == []


@pytest.mark.sanitize
def test_flood_into_the_smallest_pools_arrives(host):
    job = host.run("--scale 1 --around 256 sizes flood burst large", **SMALLEST_POOLS)
    job.assert_carried_by_verbs(least=MIB)
    for device in job.reports[0].devices:
        assert device.envelope_size <= 256
        assert device.envelope_count <= 16


def test_huge_pin_threshold_copies_everything(host):
    job = host.run(SAMPLE, pin_threshold=NEVER)
    job.assert_carried_by_verbs(least=MIB)
    assert job.total("gets") > 0
    assert job.total("registrations") == rdma(job) == 0


@pytest.mark.parametrize("budget", [0, pytest.param("auto", marks=FULL)])
def test_pin_threshold_0_pins_even_a_short_message(host, budget):
    """Unless it is sent eagerly or fits an envelope, so both are as small as they can be."""
    job = host.run("--size 300 --count 20 pingpong", pin_threshold=0, eager_limit=128,
                   envelope_size=256, rcache_max_bytes=budget)
    job.assert_carried_by_verbs()
    assert job.total("rdma_reads") >= job.total("gets") == 40


@pytest.mark.parametrize("size, pinned", [(256 * KIB - 1, False), (256 * KIB, True)])
@FULL
def test_pinning_begins_at_the_threshold(host, size, pinned):
    job = host.run(f"--size {size} --count 2 pingpong", pin_threshold="256k")
    job.assert_carried_by_verbs(least=4 * size)
    assert (job.total("registrations") > 0) == (rdma(job) > 0) == pinned


@pytest.mark.parametrize("flags", ["send,put", pytest.param("send", marks=FULL)])
def test_open_mpi_may_go_without_get(host, flags):
    job = host.run(SAMPLE, flags=flags)
    job.assert_carried_by_verbs(least=MIB)
    assert (job.total("puts") > 0) == (rdma(job) > 0) == ("put" in flags)


@pytest.mark.parametrize("each_rank", [
    pytest.param([{"checksum": 1}, {}], id="one-end"),
    pytest.param([{"checksum": 1}] * 2, id="both-ends", marks=FULL)])
def test_checksum_passes_sound_data(host, each_rank):
    host.run(SAMPLE, each_rank=each_rank).assert_carried_by_verbs(least=MIB)


@pytest.mark.parametrize("one_end", [
    pytest.param(SMALLEST_POOLS | {"pin_threshold": NEVER}, id="small-and-copying"),
    pytest.param({"pin_threshold": 0, "rcache_max_bytes": 0}, id="pinning", marks=FULL)])
def test_ranks_with_different_settings_agree(host, one_end):
    host.run(SAMPLE, each_rank=[one_end, {}]).assert_carried_by_verbs(least=MIB)


def test_sleeping_rank_gives_up_its_cpu_and_still_hears(host):
    job = host.run(f"--pause 1000 {SAMPLE} long-receive", wait="sleep")
    job.assert_carried_by_verbs(least=MIB)
    assert job.printed("receive")[0].sleeps > 20
    assert job.reports[0].counters.naps > 20


@pytest.mark.sanitize
def test_large_message_arrives_while_both_ranks_are_outside_mpi(host):
    job = host.run(f"--size {2 * MIB} --pause {PATIENCE // 4 * 1000} {SAMPLE} overlap",
                   async_progress=1)
    job.assert_carried_by_verbs(least=4 * MIB)
    assert [line.arrived for line in job.printed("overlap")] == [1, 1]


def test_first_send_completes_though_its_receiver_is_outside_mpi(host):
    host.run("away-at-init").assert_carried_by_verbs()


@FULL
@pytest.mark.parametrize("place", ["guest", "guests"])
@pytest.mark.parametrize("settings", [
    SMALLEST_POOLS, {"pin_threshold": 0, "eager_limit": 128}, {"pin_threshold": NEVER},
    {"rcache_max_bytes": 0}, {"rcache_max_bytes": "64k"}, {"checksum": 1}, {"wait": "sleep"},
    {"async_progress": 1}, {"flags": "send,put"}, {"if_include": "r0,r1"}], ids=str)
def test_everything_arrives_under_each_setting(request, place, settings):
    job = request.getfixturevalue(place).run(f"--seed 2 {EVERYTHING} threads", **settings)
    job.assert_carried_by_verbs(least=4 * MIB)
