"""Whole programs, each of which reports its own speed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from . import Failure
from .contenders import Contender
from .metrics import Case
from .programs import Launch, Result, one_job_each

# Each rank works in a folder of its own, so the hosts need share none.
_SCRIPT = """\
folder=$(mktemp -d) && cd "$folder" || exit
trap 'rm -r "$folder"' EXIT
printf '%s\\n' "$@" >{input}
{command}
"""


@dataclass(frozen=True)
class Application:
    title: str  # its executable
    script: str
    input: tuple[object, ...]  # lines
    figure: str  # a pattern
    scale: float
    success: str  # likewise
    payload: int

    def jobs(self, cases: Sequence[Case]) -> list[list[Case]]:
        return one_job_each(cases)

    def run(self, cases: Sequence[Case], contender: Contender, launch: Launch) -> Result:
        output = launch(["sh", "-ec", self.script, "sh", *map(str, self.input)])
        figure = re.search(self.figure, output, re.M)
        if not figure or not re.search(self.success, output, re.M):
            raise Failure(f"{self.title} did not succeed:\n{output}")
        return Result({(cases[0], cases[0].metric.test): float(figure[1]) * self.scale},
                      self.payload)


_HPCC_ORDER = 600
_LAMMPS_STEPS = 1000

APPLICATIONS = {
    "hpcc": Application(
        "hpcc",
        _SCRIPT.format(input="hpccinf.txt",
                       command="hpcc; [ ! -f hpccoutf.txt ] || cat hpccoutf.txt"),
        # HPL's input: titles and output; one order, block size and grid of 1 x 2; the threshold;
        # the choices of algorithm. Then no further cases for PTRANS. The order sizes the table.
        ("-", "-", "-", 8, 1, _HPCC_ORDER, 1, 50, 0, 1, 1, 2, 16.0,
         1, 2, 1, 4, 1, 2, 1, 1, 1, 1, 1, 1, 2, 64, 0, 0, 1, 8, "-", 0, 0, 0, 0),
        r"^MPIRandomAccess_GUPs=(\S+)", 1e3, r"^MPIRandomAccess_Errors=0$", _HPCC_ORDER ** 2),
    "lmp": Application(
        "lmp", _SCRIPT.format(input="input", command="lmp -in input -log none"),
        # A liquid of 500 atoms: so few that a step's messages count beside its forces.
        ("units lj", "lattice fcc 0.8", "region cube block 0 5 0 5 0 5", "create_box 1 cube",
         "create_atoms 1 box", "mass 1 1", "velocity all create 1.5 1 loop geom",
         "pair_style lj/cut 2.5", "pair_coeff * * 1 1", "neigh_modify delay 0",
         "fix motion all nve", f"run {_LAMMPS_STEPS}"),
        r"([\d.]+) timesteps/s", 1, r"^Loop time .* on 2 procs .* with 500 atoms",
        _LAMMPS_STEPS * 1000),
}
