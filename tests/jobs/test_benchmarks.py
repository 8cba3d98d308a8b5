"""The benchmark driver measures what it says, in the shortest runs."""

import csv
import math
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import SOURCE_DIR, call

COMPARE = SOURCE_DIR / "benchmarks/compare"
CLUSTER = SOURCE_DIR / "scripts/cluster"


@pytest.fixture
def compare(build, tmp_path):
    """Returns the tables, and the lines of the CSV. Later options override the fixture's."""
    def run(options, *more, inside=(), **environment):
        file = tmp_path / "results.csv"
        tables = call(*inside, COMPARE, "--build", build, "--rounds", 1, "--seconds", 0.01, "--csv",
                      file, *([] if inside else ["--congestion", "cubic"]), *options.split(), *more,
                      **environment).stdout
        lines = list(csv.DictReader(file.read_text().splitlines()))
        return tables, lines

    return run


def measured(lines, figure):
    return {(line["contender"], line["size"]) for line in lines
            if line["figure"] == figure and float(line["median"]) > 0}


def test_compare_prints_a_ratio_for_each_backend(build):
    # The driver itself fails if a job's bytes did not cross the rail.
    table = call(COMPARE, "--build", build, "--rounds", 1, "--seconds", 0.02,
                 "--congestion", "cubic", "--metrics", "latency,bandwidth").stdout
    assert re.search(r"btl/tcp +weft auto +weft eth +weft udp +weft tcp", table)
    for metric in "latency", "bandwidth":
        assert re.search(rf"^{metric}.*?( +[\d,.]+ \([\d.]+x\)){{4}}$", table, re.M | re.I)


def test_compare_times_the_patterns_of_applications(compare):
    _, lines = compare("--contenders unprivileged --sizes 2k --pauses 200 --previous 40k "
                       "--iterations 500 --offloads off --mtu 9000 --metrics exchange,"
                       "after-silence,after-size,test-receiver,test-sender,rate-unbroken,overlap")
    assert {(it["metric"], it["figure"], it["pause_us"], it["previous_size"])
            for it in lines if 0 < float(it["median"]) < 1e9} >= {
        ("exchange", "exchange", "200", ""), ("after-silence", "one-way", "200", ""),
        ("after-size", "one-way", "200", "40960"), ("test-receiver", "test-receiver", "200", ""),
        ("test-sender", "test-sender", "200", ""), ("rate-unbroken", "unbroken", "", ""),
        ("rate-unbroken", "unbroken-first", "", ""), ("overlap", "overlap-both", "", "")}


def test_compare_polls_for_twelve_senders(compare):
    tables, [line] = compare("--contenders auto --metrics test-both --sizes 256k --senders 12")
    assert "pause 1000 us, 12 senders" in tables
    assert float(line["median"]) >= 1, "a batch cannot end before the first pause does"


def test_compare_times_one_sided_operations(compare):
    # weft-bench itself fails if they leave wrong data.
    _, lines = compare("--contenders auto --metrics one-sided --sizes 256")
    assert [float(line["median"]) > 0 for line in lines] == [True] * 6


def test_compare_sets_collectives_against_the_busiest_port(compare):
    tables, lines = compare("--contenders auto,coll-tuned --metrics coll-bcast,coll-once "
                            "--sizes 128k --ranks 2+1+1 --rate 100mbit")
    assert "/ coll-tuned" in tables
    assert {line["ranks"] for line in lines} == {"2+1+1"}
    assert measured(lines, "coll-once") == {("auto", "131072"), ("coll-tuned", "131072")}
    # A busy machine can only slow them. A port lets a tenth of this through at once.
    assert [float(it["median"]) > 0.8 for it in lines if it["figure"] == "bound"] == [True] * 2


def test_compare_sets_windows_and_the_start_of_a_job_against_btl_tcp(compare):
    _, lines = compare("--contenders btl-tcp,auto --metrics strided-put,init-finalize --sizes 256")
    ours = {line["figure"]: line for line in lines if line["contender"] == "auto"}
    assert float(ours["strided-put"]["against_btl_tcp"]) > 0
    assert float(ours["init-finalize"]["median"]) == pytest.approx(
        float(ours["init"]["median"]) + float(ours["finalize"]["median"]), rel=1e-5)


@pytest.fixture
def stand_ins(build, tmp_path):
    """Takes scripts, to stand in for programs or for weft-bench. In them, "$bench" is the real one.
    Returns a build folder, and the environment in which they are found."""
    def make(**scripts):
        folder = tmp_path / "build" / "benchmarks"
        folder.mkdir(parents=True)
        for name, script in scripts.items():
            file = folder / name.replace("weft_", "weft-")
            file.write_text(f"#!/bin/sh -e\nbench='{build}/benchmarks/weft-bench'\n{script}\n")
            file.chmod(0o755)
        for name in ("mca_btl_weft.so", "mca_coll_weft.so", "benchmarks/stopwatch.so",
                     "benchmarks/weft-bench"):
            if not (folder.parent / name).exists():
                (folder.parent / name).symlink_to(build / name)
        return folder.parent, {"PATH": f"{folder}:{os.environ['PATH']}",
                               "PKG_CONFIG_LIBDIR": str(folder), "PKG_CONFIG_PATH": ""}

    return make


def test_compare_takes_a_ratio_under_the_congestion_control_that_suits_the_peer(compare, stand_ins):
    # Every kernel has reno. The first rank's route decides the made-up latency.
    folder, environment = stand_ins(weft_bench="""
        "$bench" "$@" >/dev/null
        [ "$OMPI_COMM_WORLD_RANK" = 0 ] || exit 0
        case "$(ip route show dev r0) $OMPI_MCA_btl" in
        *reno*weft) time=5 ;; *reno*) time=10 ;; *cubic*weft) time=1 ;; *cubic*) time=20 ;;
        esac
        printf 'latency%s 8 %s us\\n' '' $time -p99 $time -payload 8""")
    _, lines = compare("--contenders btl-tcp,auto --metrics latency --congestion cubic,reno "
                       "--build", folder, **environment)
    assert {(it["contender"], it["congestion"], it["median"], it["against_btl_tcp"])
            for it in lines} == {("btl-tcp", "reno", "10", "1"), ("auto", "reno", "5", "0.5")}


# A simulation must send some megabytes, or the driver says that it took the wrong way.
TRAFFIC = '"$bench" --seconds 0.001 latency 4194304\n'


def test_compare_averages_the_simulations_that_are_installed(compare, stand_ins):
    folder, environment = stand_ins(lmp=TRAFFIC + "echo result 1.5", gmx="",
                                    gmx_mpi=TRAFFIC + "echo 2.5 >ener.edr")
    tables, lines = compare("--contenders btl-tcp,auto --metrics petsc,lammps-small,gromacs "
                            "--build", folder, **environment)
    assert re.search("Left out petsc: .* apt-get install libpetsc-real-dev", tables)
    assert "geometric mean of 2 simulations" in tables
    ratios = {it["metric"]: float(it["against_btl_tcp"]) for it in lines
              if it["contender"] == "auto"}
    assert ratios["geometric-mean"] == pytest.approx(
        math.sqrt(ratios["lammps-small"] * ratios["gromacs"]), rel=0.01)


def test_compare_fails_if_a_simulation_computes_something_else_over_weft(stand_ins):
    folder, environment = stand_ins(lmp=TRAFFIC + 'echo "result 1 $OMPI_MCA_btl"')
    result = call(COMPARE, "--build", folder, "--contenders", "btl-tcp,auto", "--metrics",
                  "lammps-small", check=False, **environment)
    assert result.returncode == 1
    assert re.search(r"results of lammps-small differ:\n +btl-tcp: 1 .*tcp\n +auto: 1 .*weft",
                     result.stderr)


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
    ("--pauses 0.5", "--pauses: invalid"),
    ("--senders 0", "not from 1 to 64"),
    ("--congestion vegas", "'vegas' is not one of"),
    ("--hosts a,b --interface r0 --congestion bbr", "do not work with --hosts"),
    ("--contenders mpich", "'mpich' is not one of"),
])
def test_compare_refuses_nonsense(options, complaint):
    # With no build, it could start no job even if it took the options.
    result = call(COMPARE, "--build", "/nonexistent", *options.split(), check=False)
    assert result.returncode == 2
    assert complaint in result.stderr
