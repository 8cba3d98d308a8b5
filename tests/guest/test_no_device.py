"""Where there is no RDMA device, or no libibverbs. These run on the test cluster, in no guest."""

import os

import pytest

from harness import SOURCE_DIR, call

BRIEF = "--scale 1 random"


@pytest.fixture(scope="module")
def built_without_verbs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("without-verbs")
    call("env", "-C", folder, SOURCE_DIR / "configure", "--without-verbs", "--enable-werror",
         "CFLAGS=-O0")
    call("make", "-C", folder, f"-j{len(os.sched_getaffinity(0))}", "mca_btl_weft.so")
    return folder


def test_job_without_a_device_says_nothing_of_verbs(cluster):
    job = cluster.run(BRIEF)
    job.assert_carried_by("auto")
    assert "verbs" not in job.stderr


def test_naming_verbs_without_a_device_is_a_clear_error(cluster):
    message = cluster.run_to_failure(BRIEF, backends="verbs")
    assert "verbs" in message
    assert "RDMA device" in message


def test_build_without_libibverbs_runs_quietly(cluster, built_without_verbs):
    component = built_without_verbs / "mca_btl_weft.so"
    assert b"ibv_" not in component.read_bytes()
    cluster.component_dir = built_without_verbs
    cluster.run(BRIEF).assert_carried_by("auto")


def test_naming_verbs_in_a_build_without_it_is_a_clear_error(cluster, built_without_verbs):
    cluster.component_dir = built_without_verbs
    assert "built without verbs" in cluster.run_to_failure(BRIEF, backends="verbs")
