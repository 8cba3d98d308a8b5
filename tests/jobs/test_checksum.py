"""checksum=1, with packets damaged in the switch where no checksum of the kernel's notices."""

import pytest

from harness import FULL, usual_backends

# Offsets in a packet, or for tcp in a segment.
PAYLOAD = 150
# Where bulk data says which chunk it belongs to and where in it, and where a tcp frame says its
# length.
HEADERS = {"udp": [20, 25], "eth": [32, 37], "tcp": [1, 26, 31]}

CASES = "--scale 5 --around 1472 sizes burst large random"


def assert_survives_damage(cluster, backend, offset, askers):
    kinds = list(HEADERS) if backend == "auto" else [backend]
    for kind in kinds:
        cluster.damage(kind, 2, offset)
    job = cluster.run(CASES, backends=backend,
                      each_rank=[{"btl_weft_checksum": int(rank in askers)} for rank in (0, 1)])
    job.assert_carried_by(backend, damaged=True)
    assert all(job.switch(f"fault.r0.damage_{kind}.packets") > 0 for kind in kinds)
    assert all(report.counters.damaged > 0 for report in job.reports.values())
    assert job.total("resends") > 0


def test_either_end_has_both_send_checksums(cluster, backend):
    def reports(*asks):
        # Packets of bulk data far outnumber acknowledgements, whose number varies.
        job = cluster.run("--size 1000000 --count 20 pingpong", backends=backend,
                          each_rank=[{"btl_weft_checksum": ask} for ask in asks])
        job.assert_carried_by(backend)
        return [report for _, report in sorted(job.reports.items())]

    def overhead(report):
        sent = sum(path.bytes_sent for path in report.paths)
        return (sent - 20 * 1000000) / report.counters.packets_sent

    for report in reports(0, 0):
        if backend in ("eth", "udp"):
            resent = 1500 * report.counters.resends / report.counters.packets_sent
            assert 21 < overhead(report) < 24 + resent
        else:
            assert report.counters.placed_bytes > 0
    for report in reports(1, 0) + reports(0, 1):
        assert overhead(report) > 25
        # What is checked cannot be stored first.
        assert report.counters.placed_bytes == 0


@usual_backends("auto", "tcp")
def test_every_way_of_sending_works_with_checksums(cluster, backend):
    job = cluster.run("--scale 5 --around 1472,65536 all", backends=backend, checksum=1)
    job.assert_carried_by(backend)


@pytest.mark.parametrize("askers", [
    pytest.param({0}, id="first", marks=pytest.mark.sanitize),
    pytest.param({1}, id="second", marks=FULL), pytest.param({0, 1}, id="both", marks=FULL),
])
def test_damaged_payload_is_sent_again_if_either_end_asks(make_cluster, backend, askers):
    assert_survives_damage(make_cluster(offloads="off"), backend, PAYLOAD, askers)


@pytest.mark.parametrize("backend, offset", [
    pytest.param(backend, offset, marks=[] if offset in (1, 25, 37) else FULL)
    for backend, offsets in HEADERS.items() for offset in offsets
])
def test_damaged_header_moves_no_write(make_cluster, backend, offset):
    # The program checks the bytes on both sides of each buffer too.
    assert_survives_damage(make_cluster(offloads="off"), backend, offset, {0, 1})


@pytest.mark.parametrize("backend", ["udp", "tcp"])
def test_the_same_damage_reaches_the_program_without_checksums(make_cluster, backend):
    cluster = make_cluster(offloads="off")
    cluster.damage(backend, 2, PAYLOAD)
    job = cluster.start("--size 1000 --count 2000 pingpong", backends=backend).finish()
    assert job.switch(f"fault.r0.damage_{backend}.packets") > 0
    assert job.status != 0
    assert "wrong byte" in job.stderr
