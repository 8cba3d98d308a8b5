"""MPI's ways of sending, on each backend, with every byte checked."""

import pytest

from harness import OPEN_MPI_5, usual_backends

EAGER_LIMIT = 64 * 1024
# What counts against each threshold besides the payload.
TINY_HEADERS = 36 + 14
CHECKSUM = 4  # eth's is in its own header
EAGER_HEADERS = 80 if OPEN_MPI_5 else 56


@pytest.mark.parametrize("mtu, settings", [
    pytest.param(1500, {}, id="defaults"),
    pytest.param(9000, {}, id="jumbo"),
    pytest.param(1500, {"envelope_size": 600, "eager_limit": 4096}, id="lowered"),
    pytest.param(1500, {"envelope_size": 256, "eager_limit": 100000}, id="spread",
                 marks=pytest.mark.full),
])
def test_protocol_changes_exactly_at_each_threshold(make_cluster, backend, mtu, settings):
    envelope = settings.get("envelope_size", {"udp": mtu - 30, "tcp": 9000}.get(backend, mtu - 26))
    eager = settings.get("eager_limit", EAGER_LIMIT)
    thresholds = [0, 256, envelope, 2 * envelope, eager]
    job = make_cluster(mtu=mtu).run(f"--around {','.join(map(str, thresholds))} sizes",
                                    backends=backend, **settings)
    job.assert_carried_by(backend)

    # Each rank sends each of these twice.
    sizes = [size for middle in thresholds for size in range(max(0, middle - 80), middle + 9)]
    assert job.payload == 4 * sum(sizes)
    large = sum(size + EAGER_HEADERS > eager for size in sizes)
    headers = TINY_HEADERS + (0 if backend in ("eth", "auto") else CHECKSUM)
    small = sum(size + headers > envelope for size in sizes) - large
    for report in job.reports.values():
        assert max(path.max_packet for path in report.paths
                   if path.backend != "tcp" or backend == "tcp") == envelope
        assert (report.counters.small_messages, report.counters.gets) == (2 * small, 2 * large)


@usual_backends("auto", "tcp")
@pytest.mark.parametrize("case", [
    pytest.param("datatypes", marks=pytest.mark.sanitize), "unexpected", "wildcards", "synchronous",
])
def test_matching_and_layout(cluster, backend, case):
    cluster.run(f"--scale 50 {case}", backends=backend).assert_carried_by(backend)


@pytest.mark.quick
def test_sizes_up_to_many_megabytes(cluster, backend):
    job = cluster.run("--scale 40 --around 126976,262144,1048576,4194304 sizes large",
                      backends=backend)
    job.assert_carried_by(backend)


@pytest.mark.sanitize
@pytest.mark.quick
def test_bursts_floods_and_a_random_mix(cluster, backend):
    cluster.run("--scale 25 burst flood random", backends=backend).assert_carried_by(backend)


@pytest.mark.sanitize
def test_threads_send_at_once(cluster, backend):
    cluster.run("--scale 50 threads", backends=backend).assert_carried_by(backend)


@pytest.mark.full
@pytest.mark.parametrize("mtu, offloads", [(1500, "on"), (1500, "off"), (9000, "on"), (576, "on")])
def test_everything(make_cluster, backend, mtu, offloads):
    cluster = make_cluster(mtu=mtu, offloads=offloads)
    cluster.run(f"--scale 50 --seed {mtu} all", backends=backend).assert_carried_by(backend)


@pytest.mark.sanitize
def test_large_messages_are_put_when_get_is_withdrawn(cluster, backend):
    job = cluster.run("--scale 20 large datatypes random", backends=backend,
                      flags="send,put,inplace", rdma_pipeline_frag_size="256k")
    job.assert_carried_by(backend)
    assert job.total("puts") > 0
    assert job.total("gets") == 0


def test_large_messages_are_sent_when_get_and_put_are_withdrawn(cluster, backend):
    job = cluster.run("--scale 20 large datatypes random", backends=backend, flags="send")
    job.assert_carried_by(backend)
    assert job.total("puts") == job.total("gets") == 0
