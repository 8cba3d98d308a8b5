"""weft-rawsock, for a real user who has no capability."""

import json
import re

import pytest

from harness import FULL, SOURCE_DIR, info
from harness.user import PREFIX, RAWSOCK, User

TRAFFIC = "--scale 2 random"


@pytest.fixture
def user(make_cluster, build):
    return User(make_cluster, build)


def eth_as_seen_by(user, *wrapper):
    report = info.parse(user.call(*wrapper, f"{PREFIX}/bin/weft-info", "--json").stdout)
    return info.backend_of(report.hosts[0], "r0", "eth")


def test_job_goes_by_eth_once_the_program_is_enabled_and_quietly_without_before(user):
    job = user.start(TRAFFIC).finish().succeeded()
    job.assert_carried_by("udp,tcp")

    user.enable_rawsock()
    job = user.start(TRAFFIC, backends="eth").finish().succeeded()
    job.assert_carried_by("eth")
    assert job.total("small_messages") > 0, "the second socket sent no batch"


@FULL
def test_auto_takes_eth_for_a_program_that_ignores_sigchld(user):
    user.enable_rawsock()
    launch = user.start(TRAFFIC, per_host=2, wrapper=["env", "--ignore-signal=CHLD"])
    job = launch.finish().succeeded()
    assert job.switch("kind.r0.eth.packets") > 0
    assert {path.backend for path in job.paths()} >= {"eth", "udp"}


def test_holder_cannot_change_the_filters_or_read_past_them(user):
    user.enable_rawsock()
    user.as_root("install", SOURCE_DIR / "tests/jobs/harness/holder.py", PREFIX)
    found = json.loads(user.call("/usr/bin/python3", "-I", f"{PREFIX}/holder.py", RAWSOCK).stdout)
    assert found == {"own": "EPERM", "stations_differ": True, "station_bits": 80,
                     "protocols": [0, 0], "queued": [[], []], "changes": [["EPERM"] * 3] * 2,
                     "seen": [["own"], []], "witness": ["other-station"], "fanout": "EPERM"}


def test_each_obstacle_is_named(user):
    assert f"{RAWSOCK} is not enabled" in eth_as_seen_by(user).reason
    user.enable_rawsock()
    assert eth_as_seen_by(user).state == "used"
    assert "no_new_privs" in eth_as_seen_by(user, "setpriv", "--no-new-privs").reason
    for setting, cause in ("none", "btl_weft_rawsock is none"), ("/run/gone", "was not found"):
        assert cause in eth_as_seen_by(user, "env", f"OMPI_MCA_btl_weft_rawsock={setting}").reason
    user.groups = []
    assert "ask to join its group" in eth_as_seen_by(user).reason


def test_it_refuses_to_be_set_user_id(user):
    user.as_root("chmod", "4755", RAWSOCK)
    named = ["env", f"OMPI_MCA_btl_weft_rawsock={RAWSOCK}"]
    assert eth_as_seen_by(user, *named).state == "unusable"
    result = user.call(RAWSOCK, check=False)
    assert result.returncode == 1
    assert "set-user-ID" in result.stderr


@pytest.mark.parametrize("script, cause", [
    ("echo nonsense", "is not this version's"),
    pytest.param("kill -KILL $$", "is not this version's", marks=FULL),
    pytest.param("exec /bin/sleep 170", "did not answer", marks=FULL)])
def test_faulty_program_costs_only_eth_and_is_not_left_behind(cluster, build, tmp_path, script,
                                                              cause):
    program = tmp_path / "rawsock"
    program.write_text(f"#!/bin/sh\necho $$ >>{tmp_path}/ids\n{script}\n")
    program.chmod(0o755)
    result = cluster.call("h0", "setpriv", "--bounding-set=-all", "--inh-caps=-all",
                          build / "weft-info", "--json", OMPI_MCA_btl_weft_rawsock=str(program))
    [host] = info.parse(result.stdout).hosts
    assert re.search(f"CAP_NET_RAW.*{cause}", info.backend_of(host, "r0", "eth").reason)
    assert info.backend_of(host, "r0", "udp").state == "used"
    ids = (tmp_path / "ids").read_text().split()
    assert ids and not set(ids) & set(cluster.call("h0", "ls", "/proc").stdout.split())
