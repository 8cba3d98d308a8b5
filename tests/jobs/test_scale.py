"""64 ranks on 8 hosts, with few descriptors and the socket buffers of an ordinary machine."""

import re

import pytest

from harness import FULL, PATIENCE
from harness.gate import Gate
from harness.job import NO_PATH_YET, UNANSWERED

HOSTS, PER_HOST, DESCRIPTORS, BUFFER = 8, 8, 48, 208 * 1024


def receive_buffers(cluster, protocol):
    """What the kernel has granted to each socket on the first host's rail."""
    listing = cluster.command("exec", "h0", "ss", f"--{protocol}", "--all", "--memory", "--numeric",
                              "src", "10.1.0.0/24")
    return [int(size) for size in re.findall(r"\brb(\d+)", listing)]


@FULL
@pytest.mark.alone
@pytest.mark.parametrize("backend, btl", [
    pytest.param("auto", "self,vader,weft", id="auto"),
    pytest.param("tcp", "self,vader,weft", id="tcp"),
    pytest.param("udp", "self,vader,weft", id="udp"),
    pytest.param("auto", "self,weft", id="auto-no-vader"),
])
def test_all_to_all_needs_few_descriptors_and_small_buffers(make_cluster, build, tmp_path, backend,
                                                            btl):
    cluster, gate = make_cluster(hosts=HOSTS), Gate(tmp_path)
    # TCP sizes its own buffers, within limits that each namespace has to itself.
    for host in range(HOSTS):
        cluster.command("exec", f"h{host}", "sh", "-c",
                        f"echo 4096 65536 {BUFFER} | tee /proc/sys/net/ipv4/tcp_[rw]mem")
    launch = cluster.start(
        f"--patience {PATIENCE} --size 70000 --count 1 {gate.option} all-to-all meet",
        per_host=PER_HOST, btl=btl, backends=backend, report=0,
        wrapper=["prlimit", f"--nofile={DESCRIPTORS}",
                 "env", f"LD_PRELOAD={build}/tests/mpi/small_buffers.so"])
    launch.await_that(lambda: "ok all-to-all" in launch.so_far()[0], "the all-to-all ended")
    with gate:
        buffers = receive_buffers(cluster, "tcp" if backend == "tcp" else "udp")
    # With so many to a core, a rank may not run for seconds. Only tcp can show that it is there.
    job = launch.finish().succeeded(*([UNANSWERED, NO_PATH_YET] if backend == "udp" else []))

    # The kernel doubles what a program sets, to allow for its own overhead.
    assert len(buffers) >= PER_HOST
    assert max(buffers) <= BUFFER if backend == "tcp" else max(buffers) == 2 * BUFFER
    assert job.payload == 70000 * job.ranks * (job.ranks - PER_HOST)
    assert job.switch(f"kind.r0.{'*' if backend == 'auto' else backend}.bytes") >= job.payload
