"""configure, make install and the benchmark driver, used as the README says."""

import re

import pytest

from harness import SOURCE_DIR, call


def test_installed_component_runs_a_job_and_exports_one_symbol(cluster, build, tmp_path):
    call("make", "-C", build, "install", f"prefix={tmp_path}")
    [component] = tmp_path.rglob("mca_btl_weft.so")
    symbols = call("nm", "--dynamic", "--defined-only", "--format=just-symbols", component).stdout
    assert symbols.split() == ["mca_btl_weft_component"]

    cluster.component_dir = None
    job = cluster.run("--scale 5 random",
                      mca={"mca_base_component_path": f"{component.parent}:SYSTEM_DEFAULT"})
    job.assert_carried_by("auto")


@pytest.mark.parametrize("argument, cause, remedy", [
    ("--with-mpi={empty}", "Open MPI's mpicc is missing", "apt-get install libopenmpi-dev"),
    ("PKG_CONFIG_LIBDIR={empty}", "hwloc 2.0 or later is missing", "apt-get install libhwloc-dev"),
])
def test_configure_says_what_is_missing(tmp_path, argument, cause, remedy):
    result = call("env", "-C", tmp_path, SOURCE_DIR / "configure", argument.format(empty=tmp_path),
                  check=False, MPICC="", PKG_CONFIG_PATH="")
    assert result.returncode != 0
    assert cause in result.stderr
    assert remedy in result.stderr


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
