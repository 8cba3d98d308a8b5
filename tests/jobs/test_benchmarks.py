"""The benchmark driver measures what it says, in the shortest runs."""

import re

import pytest

from harness import SOURCE_DIR, call


def test_compare_prints_a_ratio_for_each_backend(build):
    # The driver itself fails if a job's bytes did not cross the rail.
    table = call(SOURCE_DIR / "benchmarks/compare", "--build", build, "--rounds", 1,
                 "--seconds", 0.02, "--metrics", "latency,bandwidth").stdout
    assert re.search(r"btl/tcp +weft auto +weft eth +weft udp +weft tcp", table)
    for metric in "latency", "bandwidth":
        assert re.search(rf"^{metric}.*?( +[\d,.]+ \([\d.]+x\)){{4}}$", table, re.M | re.I)


@pytest.mark.full
def test_compare_measures_progress_and_faults_for_a_variant(build):
    table = call(SOURCE_DIR / "benchmarks/compare", "--build", build, "--rounds", 1,
                 "--seconds", 0.02, "--sizes", "256k", "--contenders", "tcp+wait=sleep",
                 "--metrics", "overlap,utilization,receive-cpu,first-message,reset-stall").stdout
    assert "weft tcp+wait=sleep" in table
    figures = dict(re.findall(r"^(\w.*?) +256 KiB .* ([\d,.]+)$", table, re.M))
    assert {"overlap", "effective utilization", "first message"} <= set(figures)
    assert float(figures["CPU in a long receive"]) < 20, "the variant's setting had no effect"
    assert int(figures["connections reset"]) > 0
