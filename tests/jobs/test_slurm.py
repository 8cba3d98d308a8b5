"""Jobs and tools under srun --mpi=pmix, with Debian's slurmctld and slurmd."""

import csv
import json

import pytest

from harness import FULL, PATIENCE, SOURCE_DIR, await_that, info
from harness.cluster import SCRIPT

PACKAGES = SOURCE_DIR / "build-slurm"
CONFIGURATION = "SLURM_CONF=/run/slurm/slurm.conf"
SRUN = ["srun", "--mpi=pmix", "--nodes=3"]


class Slurm:
    def __init__(self, cluster, build):
        self.cluster = cluster
        cluster.call_on_switch(SOURCE_DIR / "tests/jobs/harness/slurm.sh", PACKAGES, SCRIPT,
                               "h0", "h1", "h2")
        settings = {"mca_base_component_path": f"{build}:SYSTEM_DEFAULT", "pml": "ob1",
                    "mpi_yield_when_idle": 1, "btl_tcp_if_include": "r0"}
        self.env = ["env", CONFIGURATION, *(f"OMPI_MCA_{name}={value}"
                                            for name, value in settings.items())]
        await_that(lambda: self.call("sinfo", "--noheader", "--format=%D %T",
                                     check=False).stdout == "3 idle\n", "all nodes were idle")

    def call(self, *command, **options):
        return self.cluster.call("h0", *self.env, *command, **options)

    def start(self, ranks, *program, environment=()):
        return self.cluster.start_by("h0", ranks, *self.env, "OMPI_MCA_btl_weft_report=1",
                                     "OMPI_MCA_btl_weft_report_detail=full", *environment, *SRUN,
                                     f"--ntasks-per-node={ranks // 3}", *program)


@pytest.fixture
def slurm(make_cluster, build):
    if not (PACKAGES / "usr/sbin").exists():
        pytest.skip("Slurm is not in build-slurm, where scripts/check unpacks it")
    return Slurm(make_cluster(hosts=3, rails=2, users="all"), build)


def test_job_runs_on_weft_with_the_settings_of_a_file(slurm, tmp_path):
    (tmp_path / "tuned.conf").write_text("btl_weft_envelope_size=1200\n")
    job = slurm.start(6, slurm.cluster.exercise, "--patience", PATIENCE // 3, "--scale", 2,
                      "random", "all-to-all",
                      environment=[f"OMPI_MCA_mca_base_envar_file_prefix={tmp_path}/tuned.conf"]
                      ).finish().succeeded()
    assert {report.device("r0", "udp").envelope_size for report in job.reports.values()} == {1200}
    assert sorted(job.reports) == list(range(6))
    assert {path.rail for path in job.paths()} == {"r0"}
    assert job.switch("kind.r0.*.bytes") >= sum(path.bytes_sent for path in job.paths()) > 0
    assert job.switch("kind.r0.eth.packets") > 0


@pytest.mark.parametrize("ranks", [6, pytest.param(3, marks=FULL)])
def test_weft_info_maps_the_paths_and_marks_the_broken(slurm, build, ranks):
    slurm.cluster.fault("--rail", "r0", "block", "eth")
    result = slurm.call("OMPI_MCA_btl_weft_if_include=r0", *SRUN,
                        f"--ntasks-per-node={ranks // 3}", build / "weft-info", "--json",
                        "--timeout", 5)
    report = info.parse(result.stdout)
    assert (report.ok, result.stderr) == (True, "")
    assert [(host.name, host.ranks) for host in report.hosts] == [
        (name, ranks // 3) for name in ("h0", "h1", "h2")]
    assert [info.states_of(pair) for pair in report.pairs] == 3 * [
        {("r0", "eth"): "silent", ("r0", "udp"): "ok", ("r0", "tcp"): "ok"}]


def test_weft_status_names_a_deadlock(slurm, build, tmp_path):
    job = slurm.start(3, build / "tests/mpi/stuck", "wrong-tag", tmp_path / "release")
    job.await_that(lambda: job.so_far()[0].count("ready ") == 3, "all ranks were ready")
    [number] = slurm.call("squeue", "--noheader", "--format=%A").stdout.split()
    text = slurm.call("srun", f"--jobid={number}", "--overlap", "--nodes=1", "--ntasks=1",
                      build / "weft-status", "--json").stdout
    verdict = json.loads(text)["verdict"]
    assert (verdict["kind"], verdict["ranks"]) == ("deadlock", [0, 1])
    slurm.call("scancel", number)
    assert job.finish().status != 0


@FULL
def test_weft_tune_starts_its_trials_with_srun(slurm, build):
    rows = slurm.call(build / "weft-tune", "--sweep", "eager_limit=16k,64k", "--rounds", 1, "--",
                      "srun", "--mpi=pmix", "--nodes=2").stdout.splitlines()
    assert [(row["value"], row["trials"]) for row in csv.DictReader(rows)] == [
        ("16384", "1"), ("65536", "1")]

    refusal = slurm.call(*SRUN, build / "weft-tune", "--host", "a,b", check=False)
    assert refusal.returncode == 2 and "weft-tune -- srun" in refusal.stderr


@FULL
def test_weft_tune_may_be_started_from_a_shell_that_is_a_step(slurm, build):
    result = slurm.call("srun", "--mpi=pmix", "--ntasks=1", build / "weft-tune", "--sweep",
                        "eager_limit=16k", "--", "no-such-launcher", check=False)
    assert result.returncode == 1 and 'cannot run "no-such-launcher"' in result.stderr
