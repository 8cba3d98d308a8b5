"""Command lines and files that were written for btl/tcp."""

import pytest

from harness import FULL, info, matrix

BRIEF = "--scale 2 --size 1000000 --count 2 random pingpong"
ALONE, BESIDE_TCP = "self,vader,weft", None
FIRST = 21200


def tcp(**settings):
    return {f"btl_tcp_{name}": value for name, value in settings.items()}


def ports_opened(job, backend):
    return {int(device.address.rpartition(":")[2]) for report in job.reports.values()
            for device in report.devices if device.backend == backend and device.rail != "lo"}


def add_alias(cluster):
    for host in 0, 1:
        cluster.ip(f"h{host}", "address", "add", f"10.9.0.{host + 1}/24", "dev", "r1", "label",
                   "r1:9")


@matrix("btl, settings", [
    ("name", "auto", BESIDE_TCP, tcp(if_include="r1")),
    ("network", "eth", ALONE, tcp(if_include="10.2.0.0/16")),
    ("excluded", "auto", ALONE, tcp(if_exclude="127.0.0.1/8,10.1.0.0/24,mg,absent0")),
    ("excluded-beside-tcp", "", BESIDE_TCP, tcp(if_exclude="lo,r0,10.0.0.0/24")),
], among=["eth", "auto"])
def test_lists_keep_weft_to_their_rail(make_cluster, backend, btl, settings):
    job = make_cluster(rails=2, ip="dual").run(BRIEF, btl=btl, mca=settings, backends=backend)
    job.assert_carried_by(backend, "r1")
    assert job.rails_opened() == {"r1"}
    assert job.switch("kind.r0.*.packets") == 0


@pytest.mark.parametrize("source", ["file", pytest.param("environment", marks=FULL)])
def test_lists_count_wherever_they_are_set(make_cluster, tmp_path, source):
    path = tmp_path / "site.conf"
    path.write_text("btl_tcp_if_include = r1\n")
    options = {"file": {"environment": {"OMPI_MCA_mca_base_param_files": str(path)}},
               "environment": {"environment": {"OMPI_MCA_btl_tcp_if_include": "r1"}}}
    job = make_cluster(rails=2).run(BRIEF, **options[source])
    job.assert_carried_by("auto", "r1")


@pytest.mark.parametrize("btl, own, eager", [
    (BESIDE_TCP, None, True), (ALONE, None, True), pytest.param(ALONE, "64k", False, marks=FULL)])
def test_sends_that_btl_tcp_was_told_to_buffer_do_not_wait_either(cluster, btl, own, eager):
    job = cluster.run("--size 200000 --count 2 pingpong", btl=btl, mca=tcp(eager_limit=300000),
                      eager_limit=own)
    job.assert_carried_by("auto")
    assert (job.total("large_messages") == 0) == eager


def test_wefts_own_settings_come_first(make_cluster):
    job = make_cluster(rails=2).run(BRIEF, mca=tcp(if_include="r1", port_min_v4=FIRST),
                                    if_exclude="r1", port_min=22000)
    assert job.rails_opened() == {"mgmt", "r0"}
    assert ports_opened(job, "udp") == {22000}


@pytest.mark.parametrize("btl", [ALONE, BESIDE_TCP])
def test_the_clusters_own_setting_for_btl_tcp_does_not_help_weft(cluster, btl):
    assert cluster.run("pingpong", btl=btl).rails_opened() == {"mgmt", "r0"}


def test_weft_info_reads_the_lists_as_btl_tcp_does(make_cluster, build):
    cluster = make_cluster(rails=2)
    add_alias(cluster)
    for settings, used in [
        (tcp(if_include="r1:9"), {"r1"}),
        (tcp(if_include="10.9.0.0/24,192.0.2.0/24"), {"r1"}),
        (tcp(if_include="r0,absent0"), {"r0"}),
        (tcp(if_include="192.0.2.0/24,10.1.0.1"), {"mgmt", "r0", "r1"}),
        (tcp(if_include="r"), set()),
        (tcp(if_include="lo"), set()),
        (tcp(if_exclude="r"), {"mgmt"}),
        (tcp(if_exclude="r1:9,10.9.0.0/24,0.0.0.0/0"), {"mgmt", "r0", "r1"}),
        (tcp(if_include="r0,r1", if_exclude="r0"), {"r1"}),
        (tcp(if_include="r1", eager_limit="131072"), {"r1"}),
    ]:
        result = cluster.call("h0", build / "weft-info", "--json", check=False,
                              **{f"OMPI_MCA_{name}": value for name, value in settings.items()})
        [host] = info.parse(result.stdout).hosts
        assert vars(host.settings) == settings
        assert {it.name for it in host.interfaces if it.backends} - {"lo"} == used, settings
        assert all(it.reason.split()[0] in settings for it in host.interfaces if not it.backends)
        assert (result.returncode == 0) == bool(used)


@pytest.mark.parametrize("settings", [tcp(if_include="lo"), tcp(if_exclude="mgmt,r")], ids=str)
def test_job_on_one_host_needs_no_rail(cluster, settings):
    job = cluster.run("pingpong", ranks=2, per_host=2, btl=BESIDE_TCP, mca=settings)
    assert job.stderr == ""


def test_list_that_leaves_no_rail_is_named_when_btl_tcp_is_not_there_to_do_so(cluster):
    message = cluster.run_to_failure("pingpong", mca=tcp(if_include="eht0"))
    assert "btl_tcp_if_include leaves no interface" in message
    assert "r0 10.1.0." in message


@pytest.mark.parametrize("btl, count, family, tcp_ports", [
    (ALONE, 2, 4, {FIRST, FIRST + 1}),
    (BESIDE_TCP, 8, 4, {FIRST + 6, FIRST + 7}),
    (ALONE, 2, 6, {FIRST, FIRST + 1}),
])
def test_ports_pass_a_firewall_that_opens_only_tcp(make_cluster, btl, count, family, tcp_ports):
    cluster = make_cluster(ip=family)
    cluster.fault("only", "tcp")
    cluster.fault("firewall", FIRST, FIRST + count - 1)
    ports = {f"port_min_v{family}": FIRST, f"port_range_v{family}": count}
    job = cluster.run(BRIEF, per_host=2, btl=btl, mca=tcp(if_include="r0", **ports))
    job.assert_carried_by("tcp")
    assert ports_opened(job, "tcp") == tcp_ports
    assert ports_opened(job, "udp") == {FIRST, FIRST + 1}


@pytest.mark.parametrize("count", [2, 4, pytest.param(7, marks=FULL)])
def test_range_with_no_room_for_both_is_left_to_btl_tcp(cluster, count):
    cluster.fault("only", "tcp")
    cluster.fault("firewall", FIRST, FIRST + count - 1)
    job = cluster.run(BRIEF, per_host=2, btl=BESIDE_TCP,
                      mca=tcp(port_min_v4=FIRST, port_range_v4=count))
    assert job.stderr == ""
    assert job.switch("kind.r0.tcp.bytes") > 1_000_000


def test_range_that_is_too_small_for_anyone_is_named(cluster):
    message = cluster.run_to_failure(BRIEF, per_host=2,
                                     mca=tcp(port_min_v4=FIRST, port_range_v4=1))
    assert "btl_tcp_port_range_v4 leave no UDP port" in message
