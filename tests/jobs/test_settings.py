"""The variables: how they are listed, and what a wrong one does."""

import re

import pytest

from harness import OPEN_MPI_5, variables
from harness.tuning import write_settings

WRONG = [
    ("backends", "carrier-pigeon"),
    ("backends", "auto,udp"),
    ("if_include", "nonesuch0"),
    ("if_include", "192.0.2.0/24"),
    ("if_exclude", "10.1.0.0/33"),
    ("envelope_size", "16"),
    ("envelope_count", "0"),
    ("eager_limit", "1.5M"),
    ("port_min", "65536"),
    ("peer_timeout", "-1"),
    ("coalesce", "maybe"),
    ("wait", "doze"),
    ("pin_threshold", "never"),
    ("tcp_max_connections", "1"),
]


@pytest.mark.parametrize("name, value", WRONG)
def test_wrong_setting_on_the_command_line_ends_the_job(cluster, name, value):
    message = cluster.run_to_failure("pingpong", **{name: value})
    assert re.search(f'btl_weft_{name} .*"{re.escape(value)}"', message)


@pytest.mark.parametrize("name, value", [
    row if row[0] in ("backends", "eager_limit") else pytest.param(*row, marks=pytest.mark.full)
    for row in WRONG
])
def test_wrong_setting_in_a_tuning_file_ends_the_job(cluster, tmp_path, name, value):
    path = write_settings(tmp_path / "weft.conf", **{name: value})
    message = cluster.run_to_failure("pingpong", mpirun=["--tune", path])
    assert re.search(f'btl_weft_{name} .*"{re.escape(value)}"', message)


@pytest.mark.parametrize("source", ["command line", "parameter file"])
def test_every_number_is_checked(cluster, tmp_path, source):
    wrong = {name: "plenty" for name, kind in variables().items() if kind != "LIST"}
    if source == "command line":
        message = cluster.run_to_failure("pingpong", **wrong)
    else:
        message = cluster.run_to_failure(
            "pingpong", report=None,
            mca={"mca_base_param_files": write_settings(tmp_path / "weft.conf", **wrong)})
    assert set(re.findall(r'btl_weft_(\w+) is "plenty"', message)) == set(wrong)


def test_unknown_flag_ends_the_job(cluster):
    job = cluster.start("pingpong", flags="send,teleport").finish()
    assert job.status != 0
    assert re.search('weft: .* btl_weft_flags is "send,teleport", but must be', job.stderr)


def test_mistake_of_many_ranks_is_reported_by_few(cluster):
    job = cluster.start("pingpong", per_host=4, backends="pigeon").finish()
    assert 1 <= job.failed().count("btl_weft_backends is") < job.ranks


@pytest.mark.parametrize("source", [
    "command line", "tuning file", pytest.param("parameter file", marks=pytest.mark.full)])
def test_misspelt_name_gets_one_warning_with_the_nearest(cluster, tmp_path, source):
    path = write_settings(tmp_path / "weft.conf", eager_limt="4k")
    options = {"command line": {"eager_limt": "4k"},
               "tuning file": {"mpirun": ["--tune", path]},
               "parameter file": {"environment": {"OMPI_MCA_mca_base_param_files": str(path)}}}
    typo = '"btl_weft_eager_limt" is not a variable.* The nearest is btl_weft_eager_limit;'
    job = cluster.start("--count 10 pingpong", **options[source]).finish().succeeded(typo)
    assert len(job.said(typo)) == 1


def test_file_from_windows_with_quotes_and_comments_is_read(cluster, tmp_path):
    path = tmp_path / "weft.conf"
    path.write_bytes(b'# Tuned\r\nbtl_weft_backends = "UDP, tcp"\r\n'
                     b"btl_weft_envelope_size = 1K  # small, for now\r\n"
                     b"btl_weft_if_exclude = lo,docker0,mgmt \r\n"
                     b"--mca btl_weft_envelope_count 32\r\n")
    # The launcher of 5.0 reads a tuning file itself, and takes none of this.
    source = ({"environment": {"OMPI_MCA_mca_base_param_files": str(path)}} if OPEN_MPI_5 else
              {"mpirun": ["--tune", path]})
    job = cluster.run("--count 10 pingpong", **source)
    job.assert_carried_by("udp,tcp")
    device = job.reports[1].device("r0", "udp")
    assert (device.envelope_size, device.envelope_count) == (1024, 32)


def test_include_and_exclude_together_end_the_job(cluster):
    message = cluster.run_to_failure("pingpong", if_include="r0", if_exclude="mgmt")
    assert "btl_weft_if_include and btl_weft_if_exclude" in message


def test_command_line_overrides_a_file_whose_other_settings_hold(cluster, tmp_path):
    path = write_settings(tmp_path / "weft.conf", backends="udp", envelope_size="1k",
                          envelope_count="plenty")
    job = cluster.run("pingpong", mpirun=["--tune", path], envelope_count=32)
    job.assert_carried_by("udp")
    device = job.reports[1].device("r0", "udp")
    assert (device.envelope_size, device.envelope_count) == (1024, 32)


def test_weft_says_nothing_by_default(cluster):
    job = cluster.run("pingpong", report=None)
    assert job.stderr == ""
    assert job.switch("kind.r0.eth.bytes") + job.switch("kind.r0.udp.bytes") >= job.payload


def test_ompi_info_lists_every_variable_with_help(cluster, build):
    listing = cluster.command(
        "exec", "h0", "env", f"OMPI_MCA_mca_base_component_path={build}:SYSTEM_DEFAULT",
        "ompi_info", "--param", "btl", "weft", "--level", "9", "--parsable")
    helps = dict(re.findall(r"^mca:btl:weft:param:btl_weft_(\w+):help:(.*)", listing, re.M))
    assert [name for name in variables() if len(helps.get(name, "").split()) < 4] == []
