"""btl_weft_trace, and the script that plots it."""

import json
import re
import time

import pytest

from harness import FULL, SOURCE_DIR, call, usual_backends
from harness.job import LOST, REPAIRED
from harness.traffic import SLOW_RAILS

PLOT = SOURCE_DIR / "scripts/plot-trace"
DOCUMENTED = set(re.findall(r"`(\w+)", (SOURCE_DIR / "docs/tracing.md").read_text()))


def read(folder):
    """Maps each rank to its description, its devices and its events."""
    ranks = {}
    for file in folder.iterdir():
        head, *lines = (json.loads(line) for line in file.read_text().splitlines())
        assert head["data"]["rank"] not in ranks
        devices = {line["data"]["device"]: line["data"] for line in lines
                   if line["name"] == "weft:device"}
        ranks[head["data"]["rank"]] = head["data"], devices, lines[len(devices):]
    return ranks


def trace_a_failover(make_cluster, start_traffic, folder, backend):
    cluster = make_cluster(rails=2, **SLOW_RAILS)
    traffic = start_traffic(cluster, backends=backend, trace=folder)
    cluster.await_data("r0")
    cluster.fault("--rail", "r0", "silence")
    traffic.await_notice(LOST)
    cluster.fault("--rail", "r0", "repair")
    traffic.await_notice(REPAIRED)
    job = traffic.finish(LOST, REPAIRED)
    assert job.switch("fault.r0.silence*") > 0
    job.assert_carried_by(backend, "r?")
    return job


@pytest.mark.sanitize
@usual_backends("auto")
def test_trace_shows_which_rail_failed_and_when(make_cluster, start_traffic, tmp_path, backend):
    began = time.time()
    job = trace_a_failover(make_cluster, start_traffic, tmp_path / "a trace", backend)
    ranks = read(tmp_path / "a trace")
    assert sorted(ranks) == [0, 1]

    downs, flow_downs, names = [], 0, set()
    for rank, (head, devices, events) in ranks.items():
        for event in events:
            assert event["peer"] == 1 - rank
            assert began < (head["reference_time"] + event["time"]) / 1000 < time.time()
            names.add(event["name"])
            assert {*event, *event["data"]} <= DOCUMENTED, "it may hold what it should not"
            if event["data"].get("new") == "down":
                downs.append(devices[event["device"]]["interface"])
                flow_downs += "flow" in event
    # A flow that carries nothing is no failover.
    assert len(downs) - flow_downs <= job.total("failovers") <= len(downs)
    assert "r0" in downs
    assert names >= {"weft:path_state_updated", "recovery:packet_lost",
                     "recovery:loss_timer_updated", "recovery:metrics_updated"}


def test_trace_is_json_whatever_an_interface_is_called(cluster, tmp_path):
    name = 'a"\\b'
    cluster.ip("h0", "link", "add", name, "type", "veth", "peer", "name", "other")
    cluster.ip("h0", "address", "add", "192.0.2.1/24", "dev", name)
    cluster.ip("h0", "link", "set", "other", "up")
    cluster.ip("h0", "link", "set", name, "up")
    cluster.run("--count 10 pingpong", trace=tmp_path)
    assert name in {device["interface"] for device in read(tmp_path)[0][1].values()}


def test_folder_that_cannot_be_made_ends_the_job_with_the_cause(cluster, tmp_path):
    said = cluster.run_to_failure("--count 10 pingpong", trace=tmp_path / "absent/trace")
    assert "btl_weft_trace" in said and "No such file or directory" in said


def test_trace_is_no_switch(cluster):
    assert "must be a folder" in cluster.run_to_failure("--count 10 pingpong", trace=0)


@FULL
def test_one_script_plots_a_job_and_the_simulator(make_cluster, start_traffic, build, tmp_path):
    trace_a_failover(make_cluster, start_traffic, tmp_path / "job", "udp")
    call(build / "tests/sim/simulate", "heavy_loss_is_repaired", WEFT_SIM_SEED="1",
         WEFT_SIM_TRACE=str(tmp_path / "simulated"))
    for folder, label in ("job", "0 to 1, r0 udp"), ("simulated", "0 to 1, link0 datagrams"):
        call(PLOT, tmp_path / folder, "-o", tmp_path / "plot.svg")
        assert label in (tmp_path / "plot.svg").read_text()

    call(build / "tests/sim/simulate", "heavy_loss_is_repaired", WEFT_SIM_SEED="1",
         WEFT_SIM_TRACE=str(tmp_path / "simulated"))
    call(PLOT, tmp_path / "simulated", "-o", tmp_path / "plot.svg")
    assert "rank0-2: 0 to 1" in (tmp_path / "plot.svg").read_text(), "two runs were merged"

    refused = call(PLOT, PLOT, check=False)
    assert refused.returncode == 1 and "is not from a trace" in refused.stderr
