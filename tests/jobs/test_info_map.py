"""weft-info under mpirun."""

import json
import re

import pytest

from harness import FULL, SOURCE_DIR, info

KINDS = ["eth", "udp", "tcp"]
# Seconds. Only a broken path takes this long, and a loaded machine must not make one of the rest.
TIMEOUT = 5


def start(cluster, build, *arguments, timeout=TIMEOUT, **options):
    """With no option of mpirun's, and no component to be found."""
    cluster.component_dir = None
    return cluster.start([build / "weft-info", "--timeout", timeout, *arguments], btl=None,
                         mca={"pml": None}, report=None, **options)


def survey(cluster, build, status=0, **options):
    job = start(cluster, build, "--json", **options).finish()
    report = info.parse(job.stdout)
    assert (job.status, report.ok) == (status, status == 0)
    assert status != 0 or job.complaints == []
    return job, report


def keys_of(value):
    if isinstance(value, dict):
        return set(value).union(*(keys_of(it) for key, it in value.items() if key != "settings"))
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


def test_plain_mpirun_maps_each_path_and_marks_the_broken(make_cluster, build):
    cluster = make_cluster(rails=2, rate="none,100mbit")
    cluster.fault("--rail", "r0", "block", "tcp")
    job, report = survey(cluster, build, per_host=2)
    assert [(host.name, host.ranks) for host in report.hosts] == [("h0", 2), ("h1", 2)]
    [pair] = report.pairs
    assert (pair.hosts, pair.state) == (["h0", "h1"], "connected")
    # The hosts' management ports reach only the switch.
    assert info.states_of(pair) == {
        (rail, kind): "silent" if rail == "mgmt" or (rail, kind) == ("r0", "tcp") else "ok"
        for rail in ("mgmt", "r0", "r1") for kind in KINDS}
    assert job.switch("fault.r0.block_tcp.packets") > 0
    for (rail, kind), path in info.paths_of(pair).items():
        if path.state == "ok":
            assert (path.rails, path.mtu) == ([rail, rail], 1500)
            assert min(path.latency_us, path.send_mb_per_s, path.receive_mb_per_s) > 0
            assert job.switch(f"kind.{rail}.{kind}.bytes") > 4 * 65536
            # Load can only lower it. The switch passes 12.5 MB/s, after a short burst.
            assert rail == "r0" or max(path.send_mb_per_s, path.receive_mb_per_s) < 20

    manual = (SOURCE_DIR / "tools/info/weft-info.1").read_text()
    assert keys_of(json.loads(job.stdout)) - set(re.findall(r"^\.BR? (\w+)", manual, re.M)) == set()


def test_host_that_is_cut_off_is_named_once_and_fails_the_check(make_cluster, build):
    cluster = make_cluster(hosts=4)
    cluster.fault("silence", "to", "h2")
    job = start(cluster, build, if_include="r0", backends="udp,tcp").finish()
    assert job.status == 1
    assert job.switch("fault.r0.silence_to_h2.packets") > 0
    assert "  all: r0 (udp tcp)\n" in job.stdout
    assert re.search(r"^  r0 +udp +3/6 +1500 ", job.stdout, re.M)
    assert re.findall(r"^ +\d h\d  (.*)", job.stdout, re.M) == [
        ". 2 X 2", "2 . X 2", "X X . X", "2 2 X ."]
    assert "  r0 (tcp udp): no answer between h2 and every other host.\n" in job.stdout
    assert re.findall(r"^FAILED: .*", job.stdout, re.M) == [
        "FAILED: no path between h2 and every other host."]
    assert "pair of hosts has a path" not in job.stdout


@FULL
def test_black_hole_shows_as_the_mtu_that_passes(make_cluster, build):
    cluster = make_cluster(mtu=9000, offloads="off")
    cluster.fault("blackhole", 1500)
    job, report = survey(cluster, build, if_include="r0", timeout=30)
    assert job.switch("fault.r0.blackhole.packets") > 0
    paths = info.paths_of(report.pairs[0])
    assert {kind: path.state for (_, kind), path in paths.items()} == dict.fromkeys(KINDS, "narrow")
    assert paths["r0", "eth"].mtu == paths["r0", "udp"].mtu == 1500 >= paths["r0", "tcp"].mtu


@FULL
def test_path_that_passes_only_probes_has_stalled(make_cluster, build):
    cluster = make_cluster(offloads="off")
    cluster.fault("blackhole", 200)
    job, report = survey(cluster, build, status=1, if_include="r0", backends="udp")
    assert job.switch("fault.r0.blackhole.packets") > 0
    assert report.pairs[0].state == "unreachable"
    assert info.states_of(report.pairs[0]) == {("r0", "udp"): "stalled"}


@FULL
@pytest.mark.parametrize("network, working", [
    ({"ip": "6"}, KINDS), ({"ip": "none"}, ["eth"]), ({"bridge": "docker0"}, KINDS),
    ({"wiring": "routed"}, ["udp", "tcp"]), ({"wiring": "nat"}, ["udp", "tcp"])], ids=str)
def test_odd_network_shows_the_paths_that_a_job_would_find(make_cluster, build, network, working):
    _, report = survey(make_cluster(**network), build, if_exclude="mgmt")
    assert {kind for kind, state in info.states_of(report.pairs[0]).items() if state == "ok"} == {
        ("r0", kind) for kind in working}


@FULL
def test_firewall_is_passed_with_the_ports_that_a_job_would_have(cluster, build):
    cluster.fault("firewall", 7000, 7000)
    job = start(cluster, build, if_include="r0", backends="udp,tcp").finish()
    assert job.status == 1 and job.switch("fault.r0.firewall.packets") > 0
    assert re.search(r"r0 +udp +BROKEN: no answer from 10\.1\.0\.2:", job.stdout)
    _, report = survey(cluster, build, if_include="r0", port_min=7000, port_range=1)
    assert set(info.states_of(report.pairs[0]).values()) == {"ok"}


@FULL
def test_wrong_setting_on_one_host_is_part_of_the_map(make_cluster, build):
    each = [{"btl_weft_if_include": name} for name in ("r0", "r7", "r0")]
    _, report = survey(make_cluster(hosts=3), build, status=1, each_rank=each)
    assert [host.error is None for host in report.hosts] == [True, False, True]
    assert [pair.state for pair in report.pairs] == ["unreachable", "connected", "unreachable"]


def test_wrong_setting_is_not_blamed_on_the_network(cluster, build):
    job = cluster.start([build / "weft-info"], btl="self,tcp", backends="pigeon").finish()
    assert job.status == 1
    assert 'all: warning: Open MPI\'s variable btl is "self,tcp"' in job.stdout
    assert job.stdout.endswith("FAILED: no job can use 2 of the 2 hosts. See ERROR under Hosts.\n")


@FULL
def test_ranks_of_one_host_report_it_once_with_a_tuning_file_applied(cluster, build, tmp_path):
    (tmp_path / "weft.conf").write_text("btl_weft_eth_max_ranks=2\n")
    _, report = survey(cluster, build, ranks=3, per_host=3,
                       mpirun=["--tune", tmp_path / "weft.conf"])
    [host] = report.hosts
    assert "btl_weft_eth_max_ranks" in info.backend_of(host, "r0", "eth").reason


@FULL
def test_map_of_nine_hosts_fits_a_screen(make_cluster, build):
    job = start(make_cluster(hosts=9), build, timeout=10).finish()
    assert job.status == 0
    assert len(re.findall(r"^  r0 +\w+ +36/36 ", job.stdout, re.M)) == 3
    assert "mgmt (eth tcp udp): no answer between any two hosts." in job.stdout
    lines = job.stdout.splitlines()
    assert len(lines) <= 45 and max(map(len, lines)) <= 100


@FULL
@pytest.mark.parametrize("host, complaint", [("h1", "h1 stopped answering"),
                                             ("h0", "rank 0 has stopped answering")])
def test_host_that_freezes_does_not_hang_it(cluster, build, tmp_path, host, complaint):
    note = ["sh", "-c", f'echo $$ >{tmp_path}/$(hostname); exec "$@"', "sh"]
    # The silent rail holds the hosts at their probing for long enough to stop one.
    cluster.fault("silence")
    launch = start(cluster, build, timeout=3, if_include="r0", backends="udp", wrapper=note)
    cluster.await_counter("fault.r0.silence.packets", 1)
    cluster.call(host, "sh", "-c", f"kill -STOP $(cat {tmp_path}/{host})")
    job = launch.finish()
    assert job.status != 0
    assert complaint in job.stdout + job.stderr


def test_host_that_is_far_slower_is_named_and_the_verdict_is_not_ok(make_cluster, build):
    cluster = make_cluster(hosts=3, rate="200mbit")
    cluster.call("h1", "tc", "qdisc", "replace", "dev", "r0", "root", "tbf", "rate", "4mbit",
                 "burst", 4000, "limit", 100_000)
    job = start(cluster, build, if_include="r0", backends="tcp", timeout=30).finish()
    assert job.status == 0
    assert re.search(r"^SLOW: h1 has 0\.\d MB/s, where others have \d+\.", job.stdout, re.M)
    assert "OK" not in job.stdout
