"""Windows, with the one-sided component that Debian's settings choose unless a test names one."""

import pytest

from harness import FULL, matrix, usual_backends
from harness.hardship import run_on

CASES = "put-get accumulate operations counter mutex"


@pytest.mark.sanitize
@matrix("network, scale", [
    ("calm", "eth udp tcp auto", "calm", 20),
    ("loss", "udp", "loss", 10),
    ("rail-failure", "auto", "rail-failure", 1),
])
def test_every_operation_happens_exactly_once(make_cluster, tmp_path, backend, network, scale):
    job = run_on(network, make_cluster, tmp_path, f"--scale {scale} {CASES}", backends=backend)
    job.assert_windows_carried_by(backend)
    assert min(job.total("gets"), job.total("puts")) > 0
    if network == "loss":
        job.assert_recovered_from_loss()


@matrix("network, hosts, per_host, btl", [
    ("2x2", "auto", "calm", 2, 2, "self,vader,weft"),
    ("2x2-no-vader", "tcp", "calm", 2, 2, "self,weft"),
    ("2x2-weft-alone", "", "calm", 2, 2, "weft"),
    ("3x1", "", "calm", 3, 1, "self,vader,weft"),
    ("3x3", "", "calm", 3, 3, "self,vader,weft"),
    ("2x2-loss", "", "loss", 2, 2, "self,vader,weft"),
    ("2x2-rail-failure", "", "rail-failure", 2, 2, "self,weft"),
])
def test_many_ranks_contend(make_cluster, tmp_path, backend, network, hosts, per_host, btl):
    job = run_on(network, make_cluster, tmp_path, f"--scale 5 {CASES} passive", hosts,
                 per_host=per_host, btl=btl, backends=backend)
    job.assert_windows_carried_by(backend)


def test_compare_and_swap_works_in_a_window_within_one_host(cluster):
    # Up to Open MPI 4.1.4, osc/rdma gives no handle for the memory that a rank has mapped.
    job = cluster.run("--scale 2 counter mutex", ranks=2, per_host=2, btl="self,weft",
                      mca={"osc": "rdma"})
    assert job.total("atomics") > 0


@pytest.mark.quick
def test_windows_need_no_option_at_all(cluster):
    job = cluster.run(f"--scale 5 {CASES}", btl=None, mca={"pml": None})
    job.assert_windows_carried_by("auto")


@matrix("network", [("calm", "auto", "calm"), ("loss", "", "loss"),
                    ("rail-failure", "", "rail-failure")])
def test_dynamic_windows(make_cluster, tmp_path, backend, network):
    # In Open MPI 4.1.1 to 4.1.4, osc/rdma waits for a lock that it holds itself, unless Weft
    # gets it out.
    job = run_on(network, make_cluster, tmp_path, f"--scale 5 --windows dynamic {CASES}",
                 backends=backend)
    job.assert_windows_carried_by(backend)


@matrix("network, size", [
    ("small", "eth", "calm", 8),
    ("large", "auto", "calm", 3_000_000),
    ("loss", "udp", "loss", 200_000),
    ("rail-failure", "", "rail-failure", 200_000),
])
def test_passive_target_answers_while_it_computes(make_cluster, tmp_path, backend, network, size):
    job = run_on(network, make_cluster, tmp_path, f"--size {size} passive", 3, backends=backend)
    job.assert_windows_carried_by(backend)
    assert job.reports[2].counters.helper_polls > 0


@usual_backends("udp", "auto")
def test_fence_waits_for_a_put_on_a_late_rail(make_cluster, backend):
    # The slow rail's queue holds a third of a second, and the fence overtakes it on the other.
    cluster = make_cluster(rails=2, rate="200mbit,20mbit", queue=800_000)
    job = cluster.run("--size 2000000 --count 5 put-fence", backends=backend)
    job.assert_carried_by(backend, "r?")
    assert job.total("puts") > 0
    assert job.switch("kind.r0.*.bytes") > job.switch("kind.r1.*.bytes") > 100_000


@usual_backends("auto")
@pytest.mark.parametrize("own", [
    pytest.param({"envelope_size": 256, "envelope_count": 16, "transfer_budget": "16k",
                  "credit_window": "4k", "checksum": 1}, id="modest"),
    pytest.param({"async_progress": 1}, id="async"),
    pytest.param({"wait": "sleep"}, id="sleep", marks=FULL),
])
def test_ranks_with_different_settings_share_windows(cluster, tmp_path, backend, own):
    job = cluster.run(f"--scale 5 --signals {tmp_path} {CASES} passive", backends=backend,
                      each_rank=[{}, {f"btl_weft_{name}": own[name] for name in own}])
    job.assert_windows_carried_by(backend)


def test_dynamic_windows_work_from_several_threads(make_cluster, tmp_path):
    job = run_on("calm", make_cluster, tmp_path, "--scale 25 dynamic-threads", backends="auto")
    job.assert_windows_carried_by("auto")
