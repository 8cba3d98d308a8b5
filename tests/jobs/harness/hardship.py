"""Runs any cases on a good network, on a lossy one, or through the failure of a rail."""

from .job import LOST, REPAIRED
from .traffic import SLOW_RAILS, Traffic


def _calm(make_cluster, folder, cases, hosts, **options):
    return make_cluster(hosts=hosts).run(f"--signals {folder} {cases}", **options)


def _loss(make_cluster, folder, cases, hosts, **options):
    cluster = make_cluster(hosts=hosts, offloads="off")
    cluster.fault("loss", 3)
    job = cluster.run(f"--signals {folder} {cases}", **options)
    assert job.switch("fault.r0.loss.packets") > 0
    return job


def _rail_failure(make_cluster, folder, cases, hosts, **options):
    cluster = make_cluster(hosts=hosts, rails=2, **SLOW_RAILS)
    traffic = Traffic(folder, cluster, cases, **options)
    traffic.await_progress()
    # Whichever rail it began on, it is driven from that one and then from the other.
    for rail in "r0", "r1", "r0":
        cluster.fault("--rail", rail, "silence")
        traffic.await_progress()
        cluster.fault("--rail", rail, "repair")
    job = traffic.finish(LOST, REPAIRED)
    assert job.switch("fault.*.silence.packets") > 0
    assert job.total("failovers") > 0
    return job


NETWORKS = {"calm": _calm, "loss": _loss, "rail-failure": _rail_failure}


def run_on(network, make_cluster, folder, cases, hosts=2, **options):
    """Returns a job that succeeded, and that the network's fault did reach."""
    return NETWORKS[network](make_cluster, folder, cases, hosts, **options)
