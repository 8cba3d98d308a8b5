"""Junk, truncated packets, silent clients and other jobs' packets, at a job that is under way."""

import sys

import pytest

from harness import stranger

PORT = 21400


@pytest.mark.parametrize("backend", ["eth", "udp", "tcp"])
def test_strangers_are_counted_and_dropped_while_the_job_goes_on(cluster, start_traffic, backend):
    traffic = start_traffic(cluster, "--scale 1 --size 100000 --count 2 random all-to-all",
                            backends=backend, port_min=PORT,
                            tcp_max_connections=2 * stranger.KEPT_CLIENTS)
    traffic.await_progress()
    sent = int(cluster.command("exec", "h1", sys.executable, stranger.__file__, backend, PORT))
    assert cluster.connections("h0") <= 2 * stranger.KEPT_CLIENTS
    traffic.await_progress()
    job = traffic.finish()

    job.assert_carried_by(backend, damaged=job.total("damaged") > 0)
    counters = job.reports[0].counters
    assert counters.rejected > 0
    assert counters.rejected + counters.damaged + counters.pool_overruns >= sent
    assert job.reports[1].counters.damaged == 0
