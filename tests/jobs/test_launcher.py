"""Weft leaves the launcher alone: in an idle job, in an outage, and under overload."""

import time

import pytest

from harness import FULL, PATIENCE
from harness.gate import Gate
from harness.job import UNANSWERED


def launcher_packets(cluster, host):
    """What the host has sent to mpirun."""
    listing = cluster.command("exec", host, "ss", "--tcp", "--info", "--no-header", "state",
                              "established", "dst", "10.0.0.0/24")
    counts = [int(word.split(":")[1]) for word in listing.split()
              if word.startswith("data_segs_out:")]
    assert counts
    return sum(counts)


@pytest.mark.parametrize("fault", ["clear", "silence"])
def test_waiting_job_asks_nothing_of_the_launcher(cluster, tmp_path, fault):
    gate = Gate(tmp_path)
    launch = cluster.start(f"{gate.option} --count 10 pingpong meet pingpong")
    with gate:
        launch.await_that(lambda: "ok pingpong" in launch.so_far()[0], "the ranks had met")
        cluster.fault(fault)
        before = launcher_packets(cluster, "h1")
        time.sleep(2 if fault == "clear" else 0)
        after = launcher_packets(cluster, "h1")
    if fault == "silence":
        time.sleep(2)
        after = launcher_packets(cluster, "h1")
        cluster.fault("repair")
    job = launch.finish().succeeded(UNANSWERED)
    job.assert_carried_by("auto")
    assert after == before
    assert fault == "clear" or job.switch("fault.r0.silence.packets") > 0


@FULL
@pytest.mark.alone
def test_job_outlasts_the_loss_of_a_hosts_only_cable(make_cluster, tmp_path):
    cluster, gate = make_cluster(hosts=4), Gate(tmp_path)
    launch = cluster.start(f"{gate.option} --timeout 120 --count 1 all-to-all meet all-to-all",
                           per_host=8, report=0, wait="sleep")
    with gate:
        cluster.fault("link", "down", "h3")
        cluster.ip("h3", "link", "set", "mgmt", "down")
    time.sleep(30)
    assert launch.so_far()[0].count("ok all-to-all") == 1
    cluster.ip("h3", "link", "set", "mgmt", "up")
    cluster.fault("repair")
    job = launch.finish().succeeded(UNANSWERED, ".*the path to")
    assert job.stdout.count("ok all-to-all") == 2
    assert job.switch("kind.r0.*.bytes") >= job.payload


@FULL
@pytest.mark.alone
@pytest.mark.parametrize("capabilities", [True, False])
def test_overload_is_not_taken_for_a_failure(make_cluster, capabilities):
    job = make_cluster(hosts=4).start(
        f"--timeout {PATIENCE} --size 70000 --count 1 all-to-all", per_host=16,
        capabilities=capabilities, report=0).finish().succeeded()
    assert job.stderr == ""
    assert job.switch("kind.r0.udp.bytes") + job.switch("kind.r0.tcp.bytes") >= job.payload
