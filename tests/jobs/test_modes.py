"""Rarer ways to send: persistent, buffered, freed, from many threads, to oneself, above 4 GiB."""

import os

import pytest

from harness import FULL, matrix, usual_backends
from harness.hardship import run_on


@matrix("network, scale", [
    ("calm", "eth tcp", "calm", 20),
    ("loss", "auto", "loss", 5),
    ("rail-failure", "", "rail-failure", 1),
])
def test_persistent_and_buffered_sends(make_cluster, tmp_path, backend, network, scale):
    job = run_on(network, make_cluster, tmp_path, f"--scale {scale} persistent buffered",
                 backends=backend)
    job.assert_carried_by(backend)


@usual_backends("auto")
def test_memory_of_a_freed_request_may_go_once_its_message_has_arrived(cluster, backend):
    cluster.run("freed", per_host=2, backends=backend).assert_carried_by(backend)


@pytest.mark.sanitize
@usual_backends("auto")
def test_memory_of_a_cancelled_send_may_go_at_once(cluster, backend):
    job = cluster.run("cancelled", backends=backend)
    job.assert_carried_by(backend)
    assert job.total("pushed_bytes") > 0


@matrix("network, settings", [
    ("calm", "auto", "calm", {}),
    ("loss", "udp", "loss", {}),
    ("rail-failure", "", "rail-failure", {}),
    ("little-credit", "", "calm", {"credit_window": "4k"}),
    ("async", "", "calm", {"async_progress": 1}),
])
def test_eight_threads_keep_order_with_68000_messages_outstanding(make_cluster, tmp_path, backend,
                                                                  network, settings):
    # Each rank's threads get all the cores, so that they really do race.
    job = run_on(network, make_cluster, tmp_path, "backlog", backends=backend,
                 wrapper=["taskset", "--cpu-list", ",".join(map(str, os.sched_getaffinity(0)))],
                 mca={"mpi_yield_when_idle": 1}, **settings)
    job.assert_carried_by(backend)
    assert job.total("tiny_messages") + job.total("small_messages") > 2 * 65536


@pytest.mark.sanitize
@usual_backends("auto")
@pytest.mark.parametrize("per_host", [1, pytest.param(2, marks=FULL)])
def test_weft_needs_no_other_btl(cluster, backend, per_host):
    job = cluster.run("--scale 10 self collectives put-get counter", btl="weft", per_host=per_host,
                      backends=backend)
    job.assert_carried_by(backend)


@FULL
@pytest.mark.parametrize("backend, flags", [
    ("auto", None), ("auto", "send,put"), ("auto", "send"), ("tcp", None), ("udp", None),
    ("eth", None),
])
def test_message_above_4_gib_arrives_whole(make_cluster, backend, flags):
    job = make_cluster(mtu=9000).run("--timeout 170 huge", backends=backend, flags=flags)
    job.assert_carried_by(backend)
    assert job.payload > 1 << 32
