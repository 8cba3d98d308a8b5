"""The benchmark driver measures what it says, in the shortest runs."""

import csv
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import SOURCE_DIR, call

COMPARE = SOURCE_DIR / "benchmarks/compare"
CLUSTER = SOURCE_DIR / "scripts/cluster"


@pytest.fixture
def compare(build, tmp_path):
    """Returns the tables, and the lines of the CSV."""
    def run(options, *more, inside=(), **environment):
        file = tmp_path / "results.csv"
        tables = call(*inside, COMPARE, "--build", build, "--rounds", 1, "--seconds", 0.01, "--csv",
                      file, *options.split(), *more, **environment).stdout
        lines = list(csv.DictReader(file.read_text().splitlines()))
        return tables, lines

    return run


def measured(lines, figure):
    return {(line["contender"], line["size"]) for line in lines
            if line["figure"] == figure and float(line["median"]) > 0}


def test_compare_prints_a_ratio_for_each_backend(build):
    # The driver itself fails if a job's bytes did not cross the rail.
    table = call(COMPARE, "--build", build, "--rounds", 1, "--seconds", 0.02,
                 "--metrics", "latency,bandwidth").stdout
    assert re.search(r"btl/tcp +weft auto +weft eth +weft udp +weft tcp", table)
    for metric in "latency", "bandwidth":
        assert re.search(rf"^{metric}.*?( +[\d,.]+ \([\d.]+x\)){{4}}$", table, re.M | re.I)


@pytest.mark.full
def test_compare_measures_progress_and_faults_for_a_variant(build):
    table = call(COMPARE, "--build", build, "--rounds", 1,
                 "--seconds", 0.02, "--sizes", "256k", "--contenders", "tcp+wait=sleep",
                 "--metrics", "overlap,utilization,receive-cpu,first-message,reset-stall").stdout
    assert "weft tcp+wait=sleep" in table
    figures = dict(re.findall(r"^(\w.*?) +256 KiB .* ([\d,.]+)$", table, re.M))
    assert {"overlap", "effective utilization", "first message"} <= set(figures)
    assert float(figures["CPU in a long receive"]) < 20, "the variant's setting had no effect"
    assert int(figures["connections reset"]) > 0


@pytest.mark.full
def test_compare_sweeps_peers_and_bare_sockets_into_csv_and_plots(compare, tmp_path):
    tables, lines = compare("--contenders peers,auto,bare --metrics latency,bandwidth "
                            "--sizes 1k:2k/2 --plots", tmp_path)
    sizes = "1024", "1536", "2048"
    streams = "btl-tcp", "ucx", "libfabric", "auto", "bare-tcp"
    assert measured(lines, "latency-p99") == {
        *((name, size) for name in streams for size in sizes),
        ("bare-ring", "1024"), ("bare-udp", "1024")}
    assert measured(lines, "bandwidth") == {
        (name, size) for name in (*streams, "bare-udp", "bare-tcp-pinned") for size in sizes}
    assert "/ best peer" in tables and "/ bare-ring" in tables
    labels = set(ElementTree.parse(tmp_path / "latency.svg").getroot().itertext())
    assert {"Weft", "UCX", "bare ring"} <= labels


@pytest.mark.full
def test_compare_sets_a_crowd_and_a_plain_user_against_their_rivals(compare):
    tables, lines = compare("--contenders auto,crowded,unprivileged,bare-udp --metrics tail")
    assert len(measured(lines, "latency-p50")) == 4
    assert re.search(r"auto +crowded +unprivileged\n.*/ bare-udp +/ auto +/ bare-udp\n", tables)


@pytest.mark.full
def test_compare_counts_the_two_system_calls_of_a_bare_ring(compare):
    _, [line] = compare("--contenders bare-ring --metrics system-calls --iterations 200")
    assert float(line["median"]) == 2


@pytest.mark.full
def test_compare_runs_on_hosts_that_it_is_given_and_notes_what_they_lack(compare):
    tables, lines = compare(
        "--hosts h2,h1 --interface r1 --contenders btl-tcp,auto,bare-ring --rounds 2 "
        "--metrics first-reply,latency,first-message --mpirun",
        f"'{CLUSTER}' mpirun --no-capabilities",
        inside=[CLUSTER, "run", "--hosts", 3, "--rails", 2, "--ip", "none,4", "--"])
    assert measured(lines, "first-reply") == {("btl-tcp", "8"), ("auto", "8")}
    assert "Left out bare-ring: a trial failed" in tables
    assert "Left out first-message: it needs the private cluster" in tables
    assert re.search(r"^latency .* ±\d+% \([\d.]+x\)$", tables, re.M)
    for line in lines:
        assert float(line["median"]) == pytest.approx(
            sum(map(float, line["rounds"].split())) / 2, rel=1e-5)


@pytest.mark.full
def test_compare_leaves_out_a_peer_that_is_not_installed(compare, tmp_path):
    folder = call("ompi_info", "--path", "pkglibdir", "--parsable").stdout.strip().split(":")[-1]
    (fewer := tmp_path / "components").mkdir()
    for component in Path(folder).glob("*.so"):
        if "ucx" not in component.name:
            (fewer / component.name).symlink_to(component)
    tables, lines = compare("--contenders btl-tcp,ucx --metrics latency",
                            OMPI_MCA_mca_base_component_path=str(fewer))
    assert "Left out ucx: this Open MPI has no pml/ucx." in tables
    assert measured(lines, "latency") == {("btl-tcp", "8")}


@pytest.mark.parametrize("options, complaint", [
    ("--hosts a", "not two hosts"),
    ("--hosts a,b", "needs --interface"),
    ("--interface r0", "need --hosts"),
    ("--sizes 1:4M/3", "1, 2, 4 or 8 steps"),
    ("--contenders mpich", "'mpich' is not one of"),
])
def test_compare_refuses_nonsense(options, complaint):
    # With no build, it could start no job even if it took the options.
    result = call(COMPARE, "--build", "/nonexistent", *options.split(), check=False)
    assert result.returncode == 2
    assert complaint in result.stderr
