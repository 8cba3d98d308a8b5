"""Receives that are shorter than their messages, in each of ob1's protocols."""

import pytest

from harness import matrix

PUT = {"flags": "send,put"}
PIPELINE = {"min_rdma_pipeline_size": "70k", "rdma_pipeline_send_length": 1000,
            "rdma_pipeline_frag_size": "20k", "mca": {"mpi_leave_pinned": 0}}


@pytest.fixture
def program(build):
    return [build / "tests/mpi/truncation"]


@matrix("settings, counter", [
    ("get", "udp auto", {}, "gets"),
    ("get-in-pieces", "auto", {"get_limit": "16k"}, "gets"),
    ("put", "auto", PUT, "puts"),
    ("put-in-pieces", "auto", PUT | {"rdma_pipeline_frag_size": "16k"}, "puts"),
    ("pipeline", "auto", PIPELINE, "puts"),
], among=["udp", "tcp", "auto"])
def test_no_byte_is_written_past_a_short_receive(cluster, program, backend, settings, counter):
    job = cluster.run(program, backends=backend, **settings)
    job.assert_carried_by(backend)
    assert job.total(counter) > 0


def test_nor_between_ranks_on_one_host(cluster, program):
    job = cluster.run(program, ranks=2, per_host=2, btl="self,weft")
    assert job.total("gets") > 0


@pytest.mark.parametrize("settings", [{}, PUT], ids=["get", "put"])
def test_data_goes_in_messages_when_ob1_is_laid_out_otherwise(cluster, build, program, settings):
    job = cluster.run(program, wrapper=["env", f"LD_PRELOAD={build}/tests/mpi/other_layout.so"],
                      **settings)
    job.assert_carried_by("auto")
    assert job.total("gets") == job.total("puts") == 0
