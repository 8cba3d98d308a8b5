"""What is compared. A new contender is one row; a variant of one is named on the command line."""

import re
from dataclasses import dataclass, field, replace

from .cluster import RAIL


@dataclass(frozen=True)
class Contender:
    title: str
    mca: dict[str, str]
    needs_weft: bool = False
    variant: dict[str, str] = field(default_factory=dict)  # overrides even --mca
    mpirun: tuple[str, ...] = ()  # further arguments

    def arguments(self, mca: dict[str, str]) -> list[str]:
        """For mpirun, with these variables too."""
        chosen = self.mca | mca | self.variant
        return [*(word for pair in chosen.items() for word in ("--mca", *pair)), *self.mpirun]

    def on_rails(self, rails: str | None) -> "Contender":
        """None leaves the choice to it, but spares btl/tcp the launcher's network."""
        mca = {name: value for name, value in self.mca.items() if not name.endswith("_if_include")}
        if rails:
            mca["btl_weft_if_include" if self.needs_weft else "btl_tcp_if_include"] = rails
        elif not self.needs_weft:
            mca["btl_tcp_if_exclude"] = "lo,mgmt"
        return replace(self, mca=mca)


def _weft(backends: str) -> Contender:
    mca = {
        "pml": "ob1",
        "btl": "self,vader,weft",
        "btl_weft_backends": backends,
        "btl_weft_if_include": RAIL,
    }
    return Contender(f"weft {backends}", mca, needs_weft=True)


_BTL_TCP = {"pml": "ob1", "btl": "self,vader,tcp", "btl_tcp_if_include": RAIL}

BASELINE = "btl-tcp"

CONTENDERS = {
    BASELINE: Contender("btl/tcp", _BTL_TCP),
    "btl-tcp-thread": Contender("btl/tcp thread", _BTL_TCP, variant={
        "btl_tcp_progress_thread": "1"
    }),
    "auto": _weft("auto"),
    "eth": _weft("eth"),
    "udp": _weft("udp"),
    "tcp": _weft("tcp"),
}

USUAL = [BASELINE, "auto", "eth", "udp", "tcp"]

_FULL_NAMES = ("btl_", "pml_", "mpi_", "opal_")


def find(name: str) -> Contender:
    """Reads NAME[+VARIABLE=VALUE]... Raises ValueError, with a text for the user."""
    row, *settings = name.split("+")
    if row not in CONTENDERS:
        raise ValueError(f"'{row}' is not one of {', '.join(CONTENDERS)}")
    contender = CONTENDERS[row]
    prefix = "btl_weft_" if contender.needs_weft else "btl_tcp_"
    variant = dict(contender.variant)
    for setting in settings:
        if not re.fullmatch(r"\w+=.+", setting):
            raise ValueError(f"'{setting}' in '{name}' is not like checksum=1")
        variable, value = setting.split("=", 1)
        variant[variable if variable.startswith(_FULL_NAMES) else prefix + variable] = value
    return replace(contender, title="+".join([contender.title, *settings]), variant=variant)
