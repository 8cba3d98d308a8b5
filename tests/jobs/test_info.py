"""weft-info alone, and the command lines of both tools."""

import re
from pathlib import Path

import pytest

from harness import OPEN_MPI_5, SOURCE_DIR, await_that, call, info

POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


@pytest.fixture
def ask(cluster, build):
    """Runs weft-info on the first host. A keyword is a btl_weft_ variable."""
    def run(*arguments, wrapper=(), status=0, **settings):
        variables = {f"OMPI_MCA_btl_weft_{name}": str(value) for name, value in settings.items()}
        result = cluster.call("h0", *wrapper, build / "weft-info", *arguments, check=False,
                              **variables)
        print(result.stdout)
        assert (result.returncode, result.stderr) == (status, "")
        if "--json" not in arguments:
            return " ".join(result.stdout.split())
        report = info.parse(result.stdout)
        assert (report.ok, report.pairs) == (status == 0, [])
        return report.hosts[0]

    return run


@pytest.mark.parametrize("tool", ["weft-info", "weft-rawsock"])
def test_help_version_and_usage_errors(build, tool):
    assert re.fullmatch(rf"{tool} \(Weft\) \d+\.\d+\.\d+\n", call(build / tool, "--version").stdout)
    usage = call(build / tool, "--help").stdout
    [manual] = SOURCE_DIR.glob(f"tools/*/{tool}.1")
    flags = set(re.findall(r"--\w+", usage)) - {"--host"}
    assert usage.startswith(f"Usage: {tool}") and "--help" in flags
    assert [flag for flag in flags if flag.replace("-", r"\-") not in manual.read_text()] == []
    for wrong in ["--jason"], ["word"], ["--timeout"], ["--timeout", "soon"], ["--timeout=0"]:
        result = call(build / tool, *wrong, check=False)
        assert (result.returncode, result.stdout) == (2, "")
        assert "--help" in result.stderr


def test_each_unusable_interface_and_backend_has_its_cause_and_nothing_is_sent(cluster, ask):
    cluster.call("h0", "sh", "-ec", """
        ip link add off type veth peer name unplugged; ip link set unplugged up
        ip link add bare up type veth peer name port; ip link add br0 type bridge
        ip link set port master br0 up""")
    before = cluster.counters()
    host = ask("--json", if_exclude="mgmt,br0", backends="udp")
    assert (host.name, host.error) == ("h0", None)
    for name, cause in [("mgmt", "btl_weft_if_exclude"), ("off", "it is down"),
                        ("unplugged", "no carrier"), ("port", "belongs to a bridge")]:
        assert cause in info.named(host.interfaces, name).reason
    rail = info.named(host.interfaces, "r0")
    assert (rail.mtu, rail.addresses) == (1500, ["10.1.0.1/24"])
    assert {it.name: it.state for it in rail.backends} == {
        "eth": "available", "udp": "used", "tcp": "available", "verbs": "unusable"}
    assert info.named(rail.backends, "udp").address.startswith("10.1.0.1:")
    assert "btl_weft_backends" in info.named(rail.backends, "tcp").reason
    assert re.search("RDMA device|without verbs", info.named(rail.backends, "verbs").reason)

    text = ask(wrapper=POWERLESS, envelope_count=65536, if_include="r0")
    assert re.search(r"r0: MTU 1500.* eth unusable .*CAP_NET_RAW.* udp used 10\.1\.0\.1:", text)
    assert "not used: btl_weft_if_include leaves it out" in text
    assert cluster.counters() == before


def test_small_socket_buffers_are_named_with_a_size_that_is_enough(ask, build):
    def advice(**options):
        return [it for it in ask("--json", **options).warnings if "rmem_max" in it]

    assert advice(envelope_count=16) == []
    [warning] = advice(wrapper=["env", f"LD_PRELOAD={build}/tests/mpi/small_buffers.so",
                                "ASAN_OPTIONS=verify_asan_link_order=0"])
    assert int(re.search(r"rmem_max=(\d+)", warning)[1]) >= 1024 * 1500


def test_tunables_are_shown_with_commands_that_change_them(cluster, ask):
    odd = "r0';>x&"
    cluster.ip("h0", "link", "add", odd, "up", "type", "veth", "peer", "name", "far")
    cluster.ip("h0", "link", "set", "far", "up")
    await_that(lambda: "state UP" in cluster.call("h0", "ip", "link", "show", odd).stdout,
               "it had a carrier")

    def tunables():
        return {it.name: it for it in info.named(ask("--json").interfaces, odd).tunables}

    for name in "rx-gro", "tx-udp-segmentation", "tx-tcp-segmentation", "tx-generic-segmentation":
        before = tunables()[name]
        cluster.call("h0", "sh", "-c", before.command)
        assert {before.value, tunables()[name].value} == {"on", "off"}
    assert re.search(r" rx-gro o\w+ to change: ethtool -K r0 rx-gro o", ask())


def test_kernels_limits_are_shown(ask):
    for it in ask("--json").tunables:
        assert it.value == Path("/proc/sys", *it.name.split(".")).read_text().strip()
        assert re.fullmatch(rf"sysctl -w {it.name}=\d+", it.command)
    assert re.search(r"kernel: net.core.busy_read .* net.core.rmem_max .* net.core.wmem_max", ask())


def test_settings_come_from_files_and_the_environment(ask, build, tmp_path):
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi/mca-params.conf").write_text(
        "btl_weft_if_include = r0\nbtl_weft_envelope_size = 512\nbtl_weft_port_min = 7000\n")
    home = ["env", f"HOME={tmp_path}"]
    host = ask("--json", wrapper=[*home, f"OMPI_MCA_mca_base_component_path={tmp_path}:{build}"],
               envelope_size="1k")
    udp = info.backend_of(host, "r0", "udp")
    assert (udp.address, udp.envelope_size) == ("10.1.0.1:7000", 1024)
    assert info.named(host.interfaces, "mgmt").state == "unusable"
    assert vars(host.settings) == {"btl_weft_if_include": "r0", "btl_weft_envelope_size": "1k",
                                   "btl_weft_port_min": "7000"}
    assert host.component == f"{build}/mca_btl_weft.so"

    host = ask("--json", wrapper=[*home, f"OMPI_MCA_mca_base_component_path={tmp_path}"],
               port_mni=1)
    assert host.component is None
    assert any("The nearest is btl_weft_port_min" in warning for warning in host.warnings)
    assert any("component path" in warning for warning in host.warnings)


def test_what_keeps_weft_out_of_a_job_is_named(ask, build, tmp_path):
    def warnings(btl, path=build):
        (tmp_path / "conf").write_text(f"btl = {btl}\nmca_base_component_path = {path}\n")
        wrapper = ["env", "-u", "OMPI_MCA_mca_base_component_path",
                   f"OMPI_MCA_mca_base_param_files={tmp_path}/conf"]
        return ask("--json", wrapper=wrapper, envelope_count=16).warnings

    assert warnings("^tcp") == warnings("self,weft") == []
    for btl in "self,tcp", "^tcp,weft":
        [warning] = warnings(btl)
        assert f'btl is "{btl}", so jobs will not use Weft' in warning
    if not OPEN_MPI_5:
        [warning] = warnings("self,weft", f"{tmp_path}/gone:{build}")
        assert re.match(f"{tmp_path}/gone, .* searches no further", warning)


def test_what_would_end_a_job_is_an_error(ask):
    odd = 'é"\\\t'
    for name, value in [("envelope_count", "1.5M"), ("backends", odd), ("if_include", "nonesuch"),
                        ("rawsock", "relative"), ("port_range", "4")]:
        host = ask("--json", status=1, **{name: value})
        assert f"btl_weft_{name}" in host.error
        assert getattr(host.settings, f"btl_weft_{name}") == value
    assert "ERROR: btl_weft_backends names eth" in ask(wrapper=POWERLESS, status=1, backends="eth")
    assert "ERROR: no interface can reach another host" in ask(status=1, if_exclude="r0,mgmt")


@pytest.mark.parametrize("pml, warns", [("ucx", True), ("^ob1", True), ("ob1", False)])
def test_pml_that_would_bypass_weft_is_warned_of(cluster, build, pml, warns):
    text = " ".join(cluster.call("h0", build / "weft-info", OMPI_MCA_pml=pml).stdout.split())
    assert ("messages will bypass Weft" in text) == warns
