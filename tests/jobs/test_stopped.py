"""A rank that is stopped, as by a debugger, is waited for while its host shows that it is there."""

import re
import time

import pytest

from harness import FULL, matrix

TIMEOUTS = {"connect_timeout": 3, "peer_timeout": 3}


def await_stop(launch):
    """Returns the id of the stopped process."""
    launch.await_that(lambda: "stopping" in launch.so_far()[0], "the rank stopped")
    return re.search(r"stopping pid=(\d+)", launch.so_far()[0])[1]


@matrix("cases", [
    ("before-first-contact", "auto", "stopped-receiver"),
    ("receiver", "tcp", "pingpong stopped-receiver"),
    ("sender", "auto", "pingpong stopped-sender"),
], among=["tcp", "auto"])
def test_stopped_rank_is_waited_for_in_silence(cluster, backend, cases):
    launch = cluster.start(f"--count 10 {cases}", backends=backend, wait="sleep", **TIMEOUTS)
    pid = await_stop(launch)
    time.sleep(7)  # past both timeouts, and the warning
    assert "T (stopped)" in cluster.command("exec", "h1", "cat", f"/proc/{pid}/status")
    assert "ok stopped" not in launch.so_far()[0]
    cluster.command("exec", "h1", "sh", "-c", f"kill -CONT {pid}")
    launch.finish().succeeded().assert_carried_by(backend)


@FULL
def test_waiting_does_not_fill_the_stopped_ranks_queue_of_callers(cluster):
    launch = cluster.start("stopped-receiver", wait="sleep", if_include="r0", **TIMEOUTS)
    pid = await_stop(launch)
    time.sleep(25)
    listener = cluster.command("exec", "h1", "ss", "--tcp", "--listening", "--no-header", "src",
                               "10.1.0.2")
    cluster.command("exec", "h1", "sh", "-c", f"kill -CONT {pid}")
    launch.finish().succeeded()
    # The path's own connection, and one that asks after the rank.
    assert max(int(line.split()[1]) for line in listener.splitlines()) == 2


@pytest.mark.parametrize("cases", ["stopped-receiver",
                                   pytest.param("pingpong stopped-receiver", marks=FULL)])
def test_host_of_a_stopped_rank_may_not_vanish_unnoticed(cluster, cases):
    launch = cluster.start(f"--count 10 {cases}", wait="sleep", **TIMEOUTS)
    pid = await_stop(launch)
    time.sleep(2)
    cluster.fault("silence")
    launch.await_notice("(no path to h1|h1, rank 1, has taken no data)")
    cluster.call("h1", "sh", "-c", f"kill -KILL {pid}", check=False)
    job = launch.finish()
    assert job.status != 0
    assert job.switch("fault.r0.silence.packets") > 0
    assert "Weft cannot tell why" in job.stderr


@pytest.mark.parametrize("cases", ["stopped-receiver",
                                   pytest.param("pingpong stopped-sender", marks=FULL)])
def test_stopped_rank_on_the_same_host_is_waited_for(cluster, cases):
    launch = cluster.start(f"--count 10 {cases}", ranks=2, per_host=2, btl="self,weft",
                           wait="sleep", **TIMEOUTS)
    pid = await_stop(launch)
    time.sleep(4)
    assert "ok stopped" not in launch.so_far()[0]
    cluster.command("exec", "h0", "sh", "-c", f"kill -CONT {pid}")
    job = launch.finish().succeeded()
    assert sum(path.bytes_sent for path in job.paths(same_host=True)) > 3_000_000
