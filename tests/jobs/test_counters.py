"""The counters: through MPI_T, in the report of a large job, and as advice."""

import re

import pytest

from harness import SOURCE_DIR


def counter_names():
    return re.findall(r"^ +X\((\w+),", (SOURCE_DIR / "common/base/counters.h").read_text(), re.M)


@pytest.mark.sanitize
def test_tool_reads_the_counters_through_mpi_t_from_before_init_to_after_finalize(cluster, build):
    job = cluster.run([build / "tests/mpi/counters"])
    job.assert_carried_by("auto")
    during, after = [{}, {}], [{}, {}]
    for rank, name, *values in re.findall(r"^pvar (\d) (\S+) (\d+) (\d+)$", job.stdout, re.M):
        during[int(rank)][name], after[int(rank)][name] = map(int, values)
    sender, receiver = during

    assert set(counter_names()) < set(sender)
    assert (sender["small_messages"], sender["large_messages"], receiver["gets"]) == (20, 5, 5)
    assert sender["tiny_messages"] == 100 + 5, "each large message has a header"
    for values, way in (sender, "sent"), (receiver, "received"):
        assert sum(values[f"bytes_{way}_{kind}_r0"] for kind in ("eth", "udp", "tcp")) > job.payload
        assert values[f"bytes_{way}_udp"] >= values[f"bytes_{way}_udp_r0"]
        assert values[f"bytes_{way}_udp_lo"] == values[f"bytes_{way}_verbs"] == 0
    for rank in 0, 1:
        assert all(after[rank][name] >= value for name, value in during[rank].items())
        assert after[rank]["tiny_messages"] == job.reports[rank].counters.tiny_messages


def test_brief_report_has_two_lines_a_rank(make_cluster):
    launch = make_cluster(hosts=3).start("--size 2000 --count 1 all-to-all", per_host=3,
                                         report_detail="brief")
    job = launch.finish().succeeded("paths ")
    assert len(job.said("paths ")) == len(job.said("counters ")) == job.ranks
    assert len(job.stderr.splitlines()) == 2 * job.ranks
    assert re.search(r"rank 4: paths .*r0 udp to 0-2,6-8 sent [\d.]+ kB got [\d.]+ kB", job.stderr)
    assert "=0" not in job.stderr


@pytest.mark.parametrize("variable, value", [
    ("credit_window", "1k"),
    pytest.param("envelope_size", 256, marks=pytest.mark.full),
    pytest.param("eager_limit", 256, marks=pytest.mark.full),
])
def test_report_names_the_variable_that_is_set_badly(cluster, variable, value):
    job = cluster.run("--size 1000 --count 2000 stream", **{variable: value})
    assert f"btl_weft_{variable}" in " ".join(job.reports[0].advice)


def test_report_has_no_advice_for_a_job_that_the_defaults_suit(cluster):
    job = cluster.run("--size 1000 --count 200 pingpong")
    job.assert_carried_by("auto")
    assert "advice" not in job.stderr
    assert not hasattr(job.reports[0].device("r0", "tcp"), "envelope_count"), "tcp posts none"


def test_manual_lists_every_counter():
    page = (SOURCE_DIR / "docs/counters.md").read_text()
    assert [name for name in counter_names() if f"`{name}`" not in page] == []
