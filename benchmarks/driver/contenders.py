"""What is compared. A new contender is one row; a variant of one is named on the command line."""

import re
from dataclasses import dataclass, field, replace

from .cluster import RAIL
from .metrics import Case


@dataclass(frozen=True)
class Bare:
    """A socket or ring that weft-bench drives itself."""

    way: str  # as --bare takes it
    tests: tuple[str, ...]
    datagrams: bool = False  # a ping-pong is one packet, and nothing is sent again

    def measures(self, case: Case, mtu: int) -> bool:
        if case.metric.test not in self.tests or case.metric.one_host:
            return False
        return not self.datagrams or case.metric.test in _STREAMS or case.size <= mtu - _UDP_HEADERS


@dataclass(frozen=True)
class Contender:
    title: str
    mca: dict[str, str]
    selector: str = "btl_tcp_if_include"  # names its rails; in capitals, it is in the environment
    rails: str | None = RAIL
    needs_weft: bool = False
    variant: dict[str, str] = field(default_factory=dict)  # overrides even --mca
    mpirun: tuple[str, ...] = ()  # further arguments
    component: str | None = None  # of Open MPI's, which may not be installed
    bare: Bare | None = None
    privileged: bool = True
    idle_peers: int = 0
    other_collectives: bool = False  # and so it is a peer, though Weft carries it
    rival: str | None = None  # the contender that it is there to be set against

    def arguments(self, mca: dict[str, str]) -> list[str]:
        """For mpirun, with these variables too."""
        chosen, words = dict(self.mca), list(self.mpirun)
        if self.rails and self.selector.isupper():
            words += ["-x", f"{self.selector}={self.rails}"]
        elif self.rails:
            chosen[self.selector] = self.rails
        elif not self.needs_weft:
            chosen["btl_tcp_if_exclude"] = "lo,mgmt"
        chosen |= mca | self.variant
        return [*(word for pair in chosen.items() for word in ("--mca", *pair)), *words]

    def on_rails(self, rails: str | None) -> "Contender":
        """None leaves the choice to it, but spares btl/tcp the launcher's network."""
        return replace(self, rails=rails)

    def measures(self, case: Case, mtu: int) -> bool:
        if self.bare:
            return self.bare.measures(case, mtu)
        if self.other_collectives:
            return case.shape is not None
        if self.idle_peers:
            return case.metric.test == "latency" and not case.metric.one_host
        # These have no shared memory or windows here. Nothing is known of how they bear a reset.
        metric = case.metric
        return not (self.component and (metric.one_host or metric.one_sided or metric.resets))


def _weft(backends: str) -> Contender:
    mca = {"pml": "ob1", "btl": "self,vader,weft", "btl_weft_backends": backends}
    return Contender(f"weft {backends}", mca, "btl_weft_if_include", needs_weft=True)


def _collectives(name: str) -> Contender:
    return replace(_weft("auto"), title=f"coll/{name}", other_collectives=True,
                   variant={"coll": "^weft", f"coll_{name}_priority": "100"})


def _bare(way: str, tests: tuple[str, ...], datagrams: bool = False) -> Contender:
    return Contender(f"bare {way}", _BTL_TCP, bare=Bare(way, tests, datagrams))


_BTL_TCP = {"pml": "ob1", "btl": "self,vader,tcp"}
_UDP_HEADERS = 28
_PING_PONGS = ("latency", "lockstep")
_STREAMS = ("rate", "bandwidth", "load")

BASELINE = "btl-tcp"

# Those that can take any number of rails.
BTLS = {
    BASELINE: Contender("btl/tcp", _BTL_TCP),
    "btl-tcp-thread": Contender("btl/tcp thread", _BTL_TCP, variant={
        "btl_tcp_progress_thread": "1"
    }),
    "auto": _weft("auto"),
    "eth": _weft("eth"),
    "udp": _weft("udp"),
    "tcp": _weft("tcp"),
}

CONTENDERS = BTLS | {
    "unprivileged": replace(_weft("auto"), title="weft unprivileged", privileged=False,
                            rival="bare-udp"),
    # The idle peers are stopped, so the two that are timed have a core each and need not yield.
    "crowded": replace(_weft("auto"), title="weft crowded", rails="r0,r1", idle_peers=60,
                       variant={"mpi_yield_when_idle": "0"}, rival="auto"),
    "coll-tuned": _collectives("tuned"),
    "coll-han": _collectives("han"),
    "ucx": Contender(
        "UCX", {"pml": "ucx", "btl": "self", "pml_ucx_tls": "any", "pml_ucx_devices": "any"},
        "UCX_NET_DEVICES", mpirun=("-x", "UCX_TLS=tcp,self"), component="pml:ucx"),
    "libfabric": Contender(
        "libfabric",
        {"pml": "cm", "btl": "self", "mtl": "ofi", "mtl_ofi_provider_include": "tcp;ofi_rxm"},
        "FI_TCP_IFACE", component="mtl:ofi"),
    "bare-ring": _bare("ring", _PING_PONGS, datagrams=True),
    "bare-udp": _bare("udp", _PING_PONGS + _STREAMS, datagrams=True),
    "bare-tcp": _bare("tcp", _PING_PONGS + _STREAMS),
    "bare-tcp-pinned": _bare("tcp-pinned", ("bandwidth", "load")),
}

USUAL = [BASELINE, "auto", "eth", "udp", "tcp"]

TEAMS = {
    "peers": [BASELINE, "ucx", "libfabric"],
    "bare": [name for name, contender in CONTENDERS.items() if contender.bare],
}

_FULL_NAMES = ("btl_", "coll_", "pml_", "mtl_", "osc_", "mpi_", "opal_")


def find(name: str) -> Contender:
    """Reads NAME[+VARIABLE=VALUE]... Raises ValueError, with a text for the user."""
    row, *settings = name.split("+")
    contender = CONTENDERS[row]
    prefix = "btl_weft_" if contender.needs_weft else "btl_tcp_"
    variant = dict(contender.variant)
    for setting in settings:
        if not re.fullmatch(r"\w+=.+", setting):
            raise ValueError(f"'{setting}' in '{name}' is not like checksum=1")
        variable, value = setting.split("=", 1)
        variant[variable if variable.startswith(_FULL_NAMES) else prefix + variable] = value
    return replace(contender, title="+".join([contender.title, *settings]), variant=variant)
