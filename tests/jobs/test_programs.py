"""Programs from Debian's packages pass their own checks across hosts."""

import re
from pathlib import Path

from harness import FULL, matrix, usual_backends
from harness.job import LOST
from harness.programs import assert_ran_on_weft

HPCC_ORDER = 300
# HPL's input, a value a line: two titles and the output; one order, one block size and one grid
# of 2 x 2; the threshold; and the choices of algorithm. Then no further cases for PTRANS.
HPCC_INPUT = ["-", "-", "-", 8, 1, HPCC_ORDER, 1, 50, 0, 1, 2, 2, 16.0,
              1, 2, 1, 4, 1, 2, 1, 1, 1, 1, 1, 1, 2, 64, 0, 0, 1, 8,
              "-", 0, 0, 0, 0]
# PTRANS alone sends a quarter of its matrix each way, five times, and its order is half of HPL's.
HPCC_PAYLOAD = 5 * 8 * (HPCC_ORDER // 2) ** 2 // 2


def write_rows(path, rows):
    path.write_text("".join(f"{row}\n" for row in rows))


def start_hpcc(cluster, folder, backend):
    write_rows(folder / "hpccinf.txt", HPCC_INPUT)
    return cluster.start(["hpcc"], per_host=2, mpirun=["--wdir", folder], backends=backend)


def assert_hpcc_passed(folder):
    output = (folder / "hpccoutf.txt").read_text()
    summary = dict(re.findall(r"^(\w+)=(\S+)$", output, re.M))
    assert summary["Success"] == "1"
    assert "FAILED" not in output
    # HPL and PTRANS.
    assert re.findall(r"(\d+) tests completed and passed", output) == ["5", "1"]
    # Its own verdict would let 1% of the updates go astray.
    assert summary["MPIRandomAccess_Errors"] == summary["MPIRandomAccess_LCG_Errors"] == "0"
    assert float(summary["MPIFFT_maxErr"]) < 1e-12


@usual_backends("auto")
def test_hpc_challenge_passes(cluster, backend, tmp_path):
    job = start_hpcc(cluster, tmp_path, backend).finish()
    assert_ran_on_weft(job, backend, HPCC_PAYLOAD)
    assert_hpcc_passed(tmp_path)


@usual_backends("auto")
def test_hpc_challenge_passes_though_a_rail_is_cut(make_cluster, backend, tmp_path):
    # At this rate the gigabyte that it sends each way outlasts setting the fault.
    cluster = make_cluster(rails=2, rate="4gbit")
    launch = start_hpcc(cluster, tmp_path, backend)
    launch.await_that(lambda: cluster.counters()["h0.r0.tx_bytes"] >= HPCC_PAYLOAD,
                      "the first rail carried data")
    cluster.fault("--rail", "r0", "silence")
    job = launch.finish()
    assert_ran_on_weft(job, backend, HPCC_PAYLOAD, LOST, rail="r?")
    assert_hpcc_passed(tmp_path)
    assert job.switch("fault.r0.silence.packets") > 0
    assert job.total("failovers") > 0


@matrix("options", [
    ("plain", "eth udp tcp auto", []),
    ("preposted", "", ["-a"]),
    ("synchronous", "", ["-S"]),
])
def test_netpipe_finds_every_byte_intact(cluster, backend, options, tmp_path):
    repeats, largest = 5, 1 << 22
    job = cluster.start(["NPopenmpi", "-i", "-n", repeats, "-u", largest, "-o", tmp_path / "np.out",
                         *options], backends=backend).finish()
    checks = re.findall(r"(\d+) bytes +\d+ times --> +(.*)", job.stderr)
    assert {verdict for _, verdict in checks} == {"Integrity check passed"}
    sizes = [int(size) for size, _ in checks]
    assert max(sizes) > largest // 2
    assert_ran_on_weft(job, backend, 2 * repeats * sum(sizes))


# Debian's inputs hold hundreds of tiny cases. These are few, with messages beyond the eager limit.
# Each list of values follows its length.
ORDERS = [2, "37 400"]
BLOCK = [1, 64]
RIGHT_HAND_SIDES = [1, 9, 1, 4]
GRIDS = [2, "2 1", "2 4"]
THRESHOLD = 3.0
LU = [*ORDERS, ORDERS[1], *BLOCK, *RIGHT_HAND_SIDES, *GRIDS, THRESHOLD, "F"]
CHOLESKY = ["'U'", *ORDERS, *BLOCK, *RIGHT_HAND_SIDES, *GRIDS, THRESHOLD, "F"]
QR = [1, "'QR'", *ORDERS, ORDERS[1], *BLOCK, BLOCK[1], *GRIDS, THRESHOLD]
INVERSE = [1, "'GEN'", *ORDERS, *BLOCK, *GRIDS, THRESHOLD]


@matrix("program, name, rows", [
    ("lu", "auto", "xdlu", "LU.dat", LU),
    ("cholesky", "udp", "xzllt", "LLT.dat", CHOLESKY),
    ("qr", "eth", "xdqr", "QR.dat", QR),
    ("inverse", "tcp", "xsinv", "INV.dat", INVERSE),
])
def test_scalapack_passes_its_residual_checks(cluster, backend, program, name, rows, tmp_path):
    [path] = Path("/usr/lib").glob(f"*/scalapack/openmpi-tests/{program}")
    # Two titles and the output come first.
    write_rows(tmp_path / name, ["'-'", "'-'", "'-'", 6, *rows])
    job = cluster.start([path], per_host=2, mpirun=["--wdir", tmp_path], backends=backend).finish()
    assert re.findall(r"(\d+) tests (?:completed and )?(passed|failed|skipped)", job.stdout) == [
        ("4", "passed"), ("0", "failed"), ("0", "skipped")]
    # A quarter of the larger matrix, in single precision.
    assert_ran_on_weft(job, backend, 400 * 400)


NWCHEM_INPUT = """start water
geometry; O 0 0 0; H 0 0.76 0.59; H 0 -0.76 0.59; end
basis; * library cc-pvdz; end
task mp2
"""


@FULL
def test_nwchem_runs_where_debians_btl_tcp_cannot_start_it(cluster, tmp_path):
    def run(**options):
        job = cluster.start(["nwchem.openmpi", "water.nw"], mpirun=["--wdir", tmp_path],
                            capabilities=False, **options).finish()
        return job, re.findall(r"Total MP2 energy +(-\d+\.\d{8})", job.stdout)

    (tmp_path / "water.nw").write_text(NWCHEM_INPUT)
    job, energies = run(btl="self,tcp")
    assert job.status != 0 and energies == []

    _, expected = run(btl="self,tcp", mca={"osc": "pt2pt"})
    job, energies = run(btl=None)
    assert_ran_on_weft(job, "udp,tcp", 1_000_000)
    assert job.total("atomics") > 0
    assert energies == expected != []
