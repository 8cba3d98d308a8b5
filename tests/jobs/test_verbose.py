"""btl_base_verbose says which interfaces and paths were chosen, and why."""

import re

import pytest

from harness import await_that

SIZES = "--scale 10 --around 8,8192,1048576 sizes"


def run(cluster, level, mca=None, **options):
    job = cluster.start(SIZES, mca={"btl_base_verbose": level, **(mca or {})}, **options).finish()
    assert job.status == 0
    return job


def logged(stderr, rank=0):
    """Weft's lines on Open MPI's verbose stream, which begins each with the host and the pid."""
    return re.findall(rf"^\[h\d+:\d+\] btl: weft: rank {rank}: (.*)", stderr, re.M)


def assert_logged(job, *patterns):
    lines = logged(job.stderr)
    for pattern in patterns:
        assert any(re.match(pattern, line) for line in lines), pattern


def paths(stderr):
    """Maps the rail and backend of each of rank 0's paths to all that was said of it, in order."""
    history = {}
    for line in logged(stderr):
        if match := re.fullmatch(r"path to h1, rank 1: (r\d \w+) \S+ is (.*)", line):
            history.setdefault(match[1], []).append(match[2])
    return history


def test_nothing_is_logged_below_level_10(cluster):
    assert "btl: weft:" not in run(cluster, 9).stderr


def test_each_interface_and_backend_is_explained(make_cluster):
    cluster = make_cluster(rails=4)
    cluster.ip("h0", "link", "set", "r2", "down")
    cluster.ip("h0", "address", "flush", "dev", "r3")
    job = run(cluster, 10, if_exclude="r1", backends="udp,tcp")
    assert_logged(job,
                  r"interface lo is used within this host",
                  r"interface r0 is rail \d: allowed, up, .*10\.1\.0\.1/24",
                  r"interface r1 is not used: btl_weft_if_exclude leaves it out",
                  r"interface r2 is not used: it is down",
                  r"interface r3 is rail \d: .*no IP address",
                  r"eth is not used between hosts: btl_weft_backends leaves it out",
                  r"r0 udp 10\.1\.0\.1:\d+ is open",
                  r"r0 tcp 10\.1\.0\.1:\d+ is open",
                  r"r3 udp is not used: .*address")
    assert paths(job.stderr) == {}


def test_backend_that_is_refused_gives_its_reason(cluster):
    assert_logged(run(cluster, 10, capabilities=False), r"r0 eth is not used: .*CAP_NET_RAW")


def test_each_path_is_logged_with_the_messages_that_it_carries(cluster):
    job = run(cluster, 20)
    history = paths(job.stderr)
    assert "first large message" in history["r0 tcp"][0]
    assert {path: said[-1] for path, said in history.items()} == {
        "r0 eth": "validated, and carries tiny messages",
        "r0 udp": "validated, and carries small messages",
        "r0 tcp": "validated, and carries large messages"}
    assert all(len(said) <= 4 for said in history.values())
    assert {path.backend for path in job.paths() if path.bytes_sent} == {"eth", "udp", "tcp"}


def test_blocked_path_stays_a_candidate(cluster):
    cluster.fault("only", "tcp")
    history = paths(run(cluster, 20).stderr)
    assert history["r0 udp"] == ["a likely candidate, probed for the first message"]
    assert history["r0 tcp"][-1] == "validated, and carries tiny, small and large messages"


def test_failover_is_logged(make_cluster, start_traffic, tmp_path):
    cluster = make_cluster(rails=2)
    traffic = start_traffic(cluster, backends="udp", mca={"btl_base_verbose": 20})
    cluster.await_data("r0")
    cluster.fault("--rail", "r0", "silence")

    def moved():
        history = paths(traffic.launch.so_far()[1])
        return history["r0 udp"][-1].startswith("down") and "tiny" in history["r1 udp"][-1]

    await_that(moved, "the failover was logged")
    (tmp_path / "stop").touch()
    assert traffic.launch.finish().status == 0


@pytest.mark.parametrize("each_rank, pattern", [
    pytest.param([{}, {"btl": "self,tcp"}], "rank 1 is left to another BTL: it runs without Weft",
                 id="peer"),
    pytest.param([{"btl_weft_if_exclude": "10.0.0.0/8"}, {}],
                 "Weft is not used: it has no device", id="self"),
])
def test_doing_without_weft_is_explained(cluster, each_rank, pattern):
    assert_logged(run(cluster, 10, btl=None, each_rank=each_rank), pattern)
