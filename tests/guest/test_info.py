"""weft-info on soft-RoCE."""

import shlex

from harness import FULL, info
from hosts import KIB
from test_memory import with_memlock


def test_soft_roce_is_available_and_a_low_memlock_limit_is_named(guest, build):
    def ask(limit, backends):
        words = ["env", f"OMPI_MCA_btl_weft_backends={backends}", *with_memlock(limit),
                 str(build / "weft-info"), "--json"]
        [host] = info.parse(guest.shell("g0", shlex.join(words))).hosts
        return info.backend_of(host, "r0", "verbs"), " ".join(host.warnings)

    verbs, _ = ask(4 * KIB, "udp")
    assert verbs.state == "unusable" and "ulimit -l" in verbs.reason
    verbs, _ = ask(8192 * KIB, "auto")
    assert verbs.state == "available" and "only hardware" in verbs.reason
    verbs, warnings = ask(8192 * KIB, "verbs")
    assert verbs.state == "used" and "the memlock limit is 8192 KiB" in warnings


@FULL
def test_verbs_path_is_measured(guests, build):
    before = guests.counter("g0.rxe0.sent_pkts")
    text = guests.command("mpirun", "--mca", "btl_weft_backends", "verbs", "--mca",
                          "btl_weft_if_include", "r0", "-np", 2, build / "weft-info", "--json",
                          "--timeout", 30)
    [pair] = info.parse(text).pairs
    assert info.states_of(pair) == {("r0", "verbs"): "ok"}
    assert guests.counter("g0.rxe0.sent_pkts") - before >= 128 * KIB // guests.largest_packet
