"""Jobs on a kernel that seems to lack each feature that is newer than Linux 4.18."""

import pytest

from harness import FULL
from harness.job import LOST, REPAIRED
from harness.traffic import MIXED, SLOW_RAILS

NEWER = ["gro", "poll", "bind", "window"]


def without(build, *features):
    return {"capabilities": False, "wrapper": [
        "env", f"LD_PRELOAD={build}/tests/mpi/old_kernel.so", f"LACKS={','.join(features)}"]}


def refused(job):
    return {name for line in job.printed("refused") for name in vars(line)}


@FULL
@pytest.mark.parametrize("feature, backends", [
    ("segment", "udp"), ("gro", "udp"), ("contexts", "udp,tcp"), ("poll", "udp,tcp"),
    ("bind", "tcp")])
def test_job_does_without_one_feature(cluster, build, feature, backends):
    job = cluster.run(MIXED, backends=backends, **without(build, feature))
    assert refused(job) == {feature}
    job.assert_carried_by(backends)


def test_job_without_any_uses_two_rails_and_outlives_one(make_cluster, build, start_traffic):
    cluster = make_cluster(rails=2, **SLOW_RAILS)
    traffic = start_traffic(cluster, **without(build, *NEWER))
    for rail in "r0", "r1":
        cluster.await_data(rail)
    cluster.fault("--rail", "r0", "silence")
    traffic.await_notice(LOST)
    traffic.await_progress()
    job = traffic.finish(LOST, REPAIRED)
    assert refused(job) == set(NEWER)
    assert job.switch("fault.r0.silence.packets") > 0
    job.assert_carried_by("udp,tcp")
