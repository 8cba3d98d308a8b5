"""What is compared. A new contender is one row."""

from dataclasses import dataclass

from .cluster import RAIL


@dataclass(frozen=True)
class Contender:
    title: str
    mca: dict[str, str]
    needs_weft: bool = False


def _weft(backends: str) -> Contender:
    mca = {
        "pml": "ob1",
        "btl": "self,vader,weft",
        "btl_weft_backends": backends,
        "btl_weft_if_include": RAIL,
    }
    return Contender(f"weft {backends}", mca, needs_weft=True)


BASELINE = "btl-tcp"

CONTENDERS = {
    BASELINE: Contender(
        "btl/tcp", {"pml": "ob1", "btl": "self,vader,tcp", "btl_tcp_if_include": RAIL}
    ),
    "auto": _weft("auto"),
    "eth": _weft("eth"),
    "udp": _weft("udp"),
}
