"""Checksums, with packets damaged in the switch where no checksum of the kernel's notices."""

import pytest

from harness import FULL, usual_backends

# Offsets in a packet, or for tcp in a segment.
PAYLOAD = 150
# Where bulk data says which chunk it belongs to and where in it, where a tcp frame says its length,
# and where a long packet has its body's checksum.
HEADERS = {"udp": [24, 29], "eth": [44, 49], "tcp": [1, 30, 35, 39]}

CASES = "--scale 5 --around 1472 sizes burst large random"


def assert_survives_damage(cluster, backend, offset, **settings):
    kinds = ["udp", "eth", "tcp"] if backend == "auto" else [backend]
    for kind in kinds:
        cluster.damage(kind, 2, offset)
    job = cluster.run(CASES, backends=backend, **settings)
    job.assert_carried_by(backend, damaged=True)
    assert all(job.switch(f"fault.r0.damage_{kind}.packets") > 0 for kind in kinds)
    assert all(report.counters.damaged > 0 for report in job.reports.values())
    assert job.total("resends") > 0


def asking(*asks):
    return [{"btl_weft_checksum": ask} for ask in asks]


@pytest.mark.sanitize
def test_damaged_payload_is_sent_again_by_default(make_cluster, backend):
    assert_survives_damage(make_cluster(offloads="off"), backend, PAYLOAD)


@FULL
@pytest.mark.parametrize("backend, asks", [("udp", (0, "auto")), ("tcp", (1, 0)), ("eth", (0, 0))])
def test_damaged_payload_is_sent_again_if_either_end_asks_and_always_on_eth(make_cluster, backend,
                                                                            asks):
    assert_survives_damage(make_cluster(offloads="off"), backend, PAYLOAD, each_rank=asking(*asks))


@pytest.mark.parametrize("backend", ["eth", "udp"])
def test_a_packet_carries_one_checksum_at_most(cluster, backend):
    for asks in (0, 0), ("auto", 0), (0, 1):
        # Packets of bulk data far outnumber acknowledgements, whose number varies.
        job = cluster.run("--size 1000000 --count 20 pingpong", backends=backend,
                          each_rank=asking(*asks))
        job.assert_carried_by(backend)
        head = 26 + (4 if backend == "udp" and asks != (0, 0) else 0)
        for report in job.reports.values():
            sent = sum(path.bytes_sent for path in report.paths) - 20 * 1000000
            resent = 1500 * report.counters.resends
            packets = report.counters.packets_sent
            assert (head - 1) * packets < sent < (head + 2) * packets + resent


def test_checked_data_is_still_pinned_and_placed(cluster):
    job = cluster.run("--size 1000000 --count 20 pingpong", backends="tcp", checksum=1,
                      pin_threshold="128k")
    job.assert_carried_by("tcp")
    for report in job.reports.values():
        assert report.counters.placed_bytes > 10 * 1000000
        assert report.counters.pinned_bytes > 0


@usual_backends("auto")
def test_every_way_of_sending_works_without_checksums(cluster, backend):
    job = cluster.run("--scale 5 --around 1472,65536 all", backends=backend, checksum=0)
    job.assert_carried_by(backend)


@pytest.mark.parametrize("backend, offset", [
    pytest.param(backend, offset, marks=[] if offset in (1, 29, 35, 49) else FULL)
    for backend, offsets in HEADERS.items() for offset in offsets
])
def test_damaged_header_moves_no_write(make_cluster, backend, offset):
    # The program checks the bytes on both sides of each buffer too.
    assert_survives_damage(make_cluster(offloads="off"), backend, offset)


@pytest.mark.parametrize("backend", ["udp", "tcp"])
def test_the_same_damage_reaches_the_program_without_checksums(make_cluster, backend):
    cluster = make_cluster(offloads="off")
    cluster.damage(backend, 2, PAYLOAD)
    job = cluster.start("--size 1000 --count 2000 pingpong", backends=backend, checksum=0).finish()
    assert job.switch(f"fault.r0.damage_{backend}.packets") > 0
    assert job.status != 0
    assert "wrong byte" in job.stderr
