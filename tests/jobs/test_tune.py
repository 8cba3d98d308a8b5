"""weft-tune and the profiles, with real jobs. test_tune_command.py has what needs none."""

import csv
import os
import re
import signal
import subprocess

import pytest

from harness import ENVIRONMENT, FULL, PATIENCE, SOURCE_DIR, await_that
from harness.cluster import SCRIPT
from harness.tuning import BAD, model_launcher, settings_in, write_settings

# As the harness does for its own jobs.
CALM = ["--mca", "odls_base_sigkill_timeout", 0, "--mca", "mpi_yield_when_idle", 1]


@pytest.fixture
def start_tune(cluster, build, tmp_path):
    def start(options, mpirun, timeout=PATIENCE // 3, **environment):
        # Tests that were started in the background ignore SIGINT, and pass that on.
        words = [*cluster._enter, "env", "--default-signal=INT", "-C", tmp_path,
                 build / "weft-tune", "--trial-timeout", timeout, *options, "--", SCRIPT, "mpirun",
                 *CALM, *mpirun]
        return subprocess.Popen(
            [str(word) for word in words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, text=True, start_new_session=True,
            env=ENVIRONMENT | {"WEFT_COMPONENT_DIR": str(build)} | environment)

    return start


def finish(process):
    stdout, stderr = process.communicate(timeout=2 * PATIENCE)
    print(stdout, stderr)
    return process.returncode, stdout, stderr


def weft(**settings):
    pairs = {"pml": "ob1"} | {f"btl_weft_{name}": value for name, value in settings.items()}
    return [word for pair in pairs.items() for word in ("--mca", *pair)]


def number(text):
    unit = {"k": 1 << 10, "m": 1 << 20}.get(text[-1])
    return str(int(text[:-1]) * unit) if unit and text[:-1].isdigit() else text


def assert_job_has_settings_of(cluster, path):
    """Open MPI says what it read, and Weft's report what it made of the envelopes."""
    job = cluster.start("--scale 5 random", mpirun=["--tune", path],
                        mca={"mpi_show_mca_params": "all", "mpi_yield_when_idle": None}).finish()
    assert job.status == 0
    job.assert_carried_by("auto")
    shown = dict(re.findall(r"\] (\w+)=(\S*) \(", job.stderr))
    wanted = settings_in(path)
    assert {name: number(shown[name]).replace("true", "1").replace("false", "0")
            for name in wanted} == {name: number(value) for name, value in wanted.items()}
    for report in job.reports.values():
        assert report.device("r0", "tcp").envelope_size == int(shown["btl_weft_envelope_size"])
        assert (report.device("r0", "eth").envelope_count // int(shown["btl_weft_envelope_count"])
                == 1)


@pytest.mark.parametrize("profile", ["low-latency", "low-memory", "shared-cpus"])
def test_profile_runs_a_job_with_its_settings(cluster, profile):
    assert_job_has_settings_of(cluster, SOURCE_DIR / f"config/{profile}.conf")


def test_mpirun_reads_the_file_that_a_search_wrote(cluster, build, tmp_path):
    path = tmp_path / "tuned.conf"
    subprocess.run([build / "weft-tune", "-o", path, model_launcher(tmp_path)], check=True,
                   env=ENVIRONMENT)
    assert settings_in(path)["btl_weft_envelope_count"] == "4096"
    assert_job_has_settings_of(cluster, path)


def test_search_starts_from_the_command_line_a_file_and_the_environment(cluster, start_tune,
                                                                        tmp_path):
    old = write_settings(tmp_path / "old.conf", envelope_size="2k", eager_limit="8k",
                         credit_window="512k")
    status, stdout, stderr = finish(start_tune(
        ["--time", 1], ["--tag-output", "--tune", old, *weft(eager_limit="16k", backends="udp")],
        OMPI_MCA_btl_weft_envelope_count="300"))
    assert status == 0
    assert "Weft carries the trials between h0 and h1" in stderr
    assert re.search(r"^latency +8 us +\d+\.\d +\d+\.\d", stdout, re.M)
    assert "There was no time for envelope_size" in stdout
    assert {name.removeprefix("btl_weft_"): number(value)
            for name, value in settings_in(tmp_path / "weft-tuned.conf").items()} == {
        "envelope_size": "2048", "envelope_count": "300", "eager_limit": "16384",
        "tcp_threshold": "65536", "pin_threshold": "auto", "backends": "udp",
        "credit_window": "524288"}
    counters = cluster.counters()
    assert counters["kind.r0.udp.bytes"] > 8 << 20
    assert counters["kind.r0.tcp.bytes"] == 0


def test_swept_values_outrank_the_users_own_on_both_hosts(start_tune, tmp_path):
    old = write_settings(tmp_path / "old.conf", envelope_size=700)
    status, stdout, stderr = finish(start_tune(
        ["--verbose", "--sweep", "envelope_size=1k,1200", "--rounds", 1],
        ["--tune", old, *weft(envelope_size=800, report=1, report_detail="full")],
        OMPI_MCA_btl_weft_envelope_size="900"))
    assert status == 0
    for host in "h0", "h1":
        assert re.findall(rf"weft: {host}, rank \d: device r0 udp 10\.\S+ envelope_size=(\d+)",
                          stderr) == ["800", "1024", "1200"]
    rows = list(csv.DictReader(stdout.splitlines()))
    assert [(row["value"], row["trials"]) for row in rows] == [("1024", "1"), ("1200", "1")]
    assert all(float(row["bandwidth_1048576_mb_per_s"]) > 0 for row in rows)


@pytest.mark.parametrize("mpirun, cause", [
    pytest.param(["--mca", "btl", "self,tcp,weft", *weft(exclusivity=0)],
                 "another transport, and not Weft, carried the messages between h0 and h1",
                 id="outranked"),
    pytest.param(["--host", "h0:2", "--oversubscribe", *weft()], "every rank ran on h0",
                 id="one-host"),
    pytest.param(["--mca", "btl", "self,tcp", *weft()], "Open MPI did not load Weft on h0",
                 id="left-out", marks=FULL),
    pytest.param(weft(eager_limit="plenty"), 'btl_weft_eager_limit is "plenty"',
                 id="wrong-setting", marks=FULL),
])
def test_nothing_is_tuned_unless_weft_carries_the_trial_between_hosts(start_tune, tmp_path, mpirun,
                                                                      cause):
    status, stdout, stderr = finish(start_tune([], mpirun))
    assert (status, stdout, list(tmp_path.iterdir())) == (1, "", [])
    assert cause in stderr


def programs_in(cluster):
    return set(cluster.command("exec", "h0", "sh", "-c", "cat /proc/[0-9]*/comm; :").split())


@pytest.mark.parametrize("ending", ["interrupt", pytest.param("timeout", marks=FULL)])
def test_job_that_hangs_is_ended_on_every_host(cluster, start_tune, tmp_path, ending):
    cluster.fault("silence")
    process = start_tune([], weft(connect_timeout=0), timeout=15 if ending == "timeout" else 9999)
    if ending == "interrupt":
        cluster.await_counter("fault.r0.silence.packets", 20)
        await_that(lambda: programs_in(cluster) & {"orted", "prted"}, "the job began")
        os.killpg(process.pid, signal.SIGINT)
    _, _, stderr = finish(process)
    assert ("interrupted" if ending == "interrupt" else "did not finish within 15 s") in stderr
    await_that(lambda: not programs_in(cluster) & {"weft-tune", "mpirun", "prterun", "orted",
                                                   "prted"}, "the job was gone")
    assert list(tmp_path.iterdir()) == []


@FULL
def test_sweep_leaves_out_a_value_that_fails_while_other_ranks_wait(start_tune):
    status, stdout, stderr = finish(start_tune(
        ["--sweep", "if_include=nonesuch0,r0", "--rounds", 1],
        ["--host", "h0:2,h1:2", "--oversubscribe", *weft()]))
    assert status == 0
    assert "if_include=nonesuch0: dropped" in stderr
    assert [row["trials"] for row in csv.DictReader(stdout.splitlines())] == ["0", "1"]


@FULL
def test_search_from_bad_settings_gives_a_file_that_runs_a_job(cluster, start_tune, tmp_path):
    status, _, _ = finish(start_tune(["--time", 40], weft(**BAD)))
    assert status == 0
    job = cluster.run("pingpong", mpirun=["--tune", tmp_path / "weft-tuned.conf"])
    size = settings_in(tmp_path / "weft-tuned.conf")["btl_weft_envelope_size"]
    assert job.reports[1].device("r0", "tcp").envelope_size == int(number(size))
