"""btl_weft_report gives one summary for a job, and what a rank has if it is ended."""

import json
import re

import pytest

from harness import FULL, usual_backends
from harness.stuck import Stuck

SUMMARY = {"report_detail": None}
UCX = {"opal_common_ucx_tls": "any", "opal_common_ucx_devices": "any"}


def summary_of(cluster, cases, **options):
    job = cluster.start(cases, **SUMMARY, **options).finish()
    assert job.status == 0
    return job


@usual_backends("auto", "tcp")
def test_many_ranks_give_one_summary_as_text_and_as_json(make_cluster, backend, tmp_path):
    path = tmp_path / "summary.json"
    job = summary_of(make_cluster(hosts=3), "--size 2000 --count 1 all-to-all", per_host=3,
                     backends=backend, report_json=path)
    lines = job.stderr.splitlines()
    assert len(lines) <= 8 and job.stderr.count("weft: summary") == 1
    assert re.search(r"summary of 9 ranks on 3 hosts\. Weft carried [\d.]+ kB between", job.stderr)
    assert re.search(r"^weft:   bytes +r0 \w+: ", job.stderr, re.M)

    summary = json.loads(path.read_text())
    assert (summary["ranks"], summary["ranks_heard"], summary["hosts"]) == (9, 9, 3)
    assert summary["bytes"] == sum(device["bytes"] for device in summary["devices"])
    assert 9 * 6 * 2000 <= summary["bytes"] <= job.switch("kind.r0.*.bytes")


def test_summary_counts_a_path_that_only_sends(cluster, tmp_path):
    path = tmp_path / "summary.json"
    job = summary_of(cluster, "--size 1000000 --count 40 stream", report_json=path)
    assert 40 * 1000000 <= json.loads(path.read_text())["bytes"] <= job.switch("kind.r0.*.bytes")


def test_summary_has_the_advice(cluster):
    job = summary_of(cluster, "--size 1000 --count 2000 stream", credit_window="1k")
    assert re.search(r"^weft:   advice .*btl_weft_credit_window", job.stderr, re.M)


def test_summary_names_a_lossy_host(make_cluster):
    cluster = make_cluster(hosts=3, offloads="off")
    cluster.call("h2", "nft", "add table netdev lossy; add chain netdev lossy in "
                 '{ type filter hook ingress device "r0" priority 0; }; '
                 "add rule netdev lossy in udp length > 1000 numgen inc mod 10 == 0 drop")
    job = summary_of(cluster, "--size 50000 --count 20 all-to-all", backends="udp")
    assert re.search(r"^weft:   outlier +The link of h2 loses \d+%", job.stderr, re.M)


@pytest.mark.parametrize("options, reason", [
    ({"ranks": 2, "per_host": 2}, "all ranks were on one"),
    ({"btl": None, "mca": UCX | {"pml": "ucx"},
      "mpirun": ["-x", "UCX_TLS=tcp,self", "-x", "UCX_NET_DEVICES=r0"]}, "--mca pml ob1"),
    ({"btl": "self,tcp"}, "variable btl leaves it out"),
    pytest.param({"btl": "self,tcp,weft", "exclusivity": 1}, "another BTL", marks=FULL),
], ids=["one-host", "ucx", "left-out", "outranked"])
def test_summary_says_why_weft_carried_nothing(cluster, options, reason):
    [line] = summary_of(cluster, "pingpong", **options).stderr.splitlines()
    assert "Weft carried nothing" in line and reason in line


@pytest.mark.parametrize("rank, words", [(0, "1 ranks did not report"), (1, "rank 1: counters")])
def test_report_of_one_rank_alone_holds_nobody_up(cluster, rank, words):
    each = [{"btl_weft_report": int(rank == it)} for it in range(2)]
    assert words in summary_of(cluster, "pingpong", each_rank=each, report=None).stderr


def test_file_that_cannot_be_written_is_named_and_the_job_ends_well(cluster, tmp_path):
    job = summary_of(cluster, "pingpong", report=0, report_json=tmp_path / "no/file")
    assert "No such file or directory. Check btl_weft_report_json." in job.stderr


def test_sigterm_still_ends_a_rank_which_leaves_its_counters(cluster, build, tmp_path):
    stuck = Stuck(cluster, build, tmp_path, "busy", report_json=tmp_path / "report", **SUMMARY)
    cluster.await_data("r0")
    stuck.signal(1, "TERM")
    job = stuck.launch.finish()
    assert job.status != 0 and "signal 15" in job.stdout + job.stderr
    assert job.said(r"got SIGTERM: counters .*packet_bytes=\d{6}")
    assert json.loads((tmp_path / "report.1").read_text())["counters"]["large_messages"] > 0


def test_programs_own_handler_still_takes_sigterm(cluster, build, tmp_path):
    stuck = Stuck(cluster, build, tmp_path, "handler", **SUMMARY)
    for rank in 0, 1:
        stuck.signal(rank, "TERM")
    job = stuck.launch.finish()
    assert job.status == 0 and job.stdout.count("ok handler signal=15") == 2
    assert len(job.said("got SIGTERM")) == 2 and "weft: summary of 2 ranks" in job.stderr
