"""Whole programs. Each reports its own speed, or is timed from outside by stopwatch.so."""

import os
import re
import shlex
import shutil
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import Failure, cluster
from .contenders import Contender
from .metrics import Case
from .programs import Launch, Result, weft_bench

_SOURCES = cluster.SOURCE_DIR / "benchmarks" / "applications"
_PREPARATION_TIMEOUT = 300

# Each rank works in a folder of its own, so the hosts need share none.
_SCRIPT = """\
folder=$(mktemp -d) && cd "$folder" || exit
trap 'rm -r "$folder"' EXIT
"""


def _write(name: str, *lines: object) -> str:
    """A command that writes a file."""
    return f"printf '%s\\n' {shlex.join(map(str, lines))} >{name}\n"


@dataclass(frozen=True)
class Application:
    title: str  # its executable
    script: str
    figure: str  # a pattern
    scale: float
    success: str  # likewise
    payload: int

    def run(self, case: Case, contender: Contender, launch: Launch) -> Result:
        output = launch(["sh", "-ec", _SCRIPT + self.script])
        figure = re.search(self.figure, output, re.M)
        if not figure or not re.search(self.success, output, re.M):
            raise Failure(f"{self.title} did not succeed:\n{output}")
        return Result({case.metric.test: float(figure[1]) * self.scale}, self.payload)


_HPCC_ORDER = 600
_LAMMPS_STEPS = 1000


def _liquid(edge: int) -> tuple[str, ...]:
    """LAMMPS's input for 4 * edge ** 3 atoms: so few that messages count beside the forces."""
    return ("units lj", "lattice fcc 0.8", f"region cube block 0 {edge} 0 {edge} 0 {edge}",
            "create_box 1 cube", "create_atoms 1 box", "mass 1 1",
            "velocity all create 1.5 1 loop geom", "pair_style lj/cut 2.5", "pair_coeff * * 1 1")


APPLICATIONS = {
    "hpcc": Application(
        "hpcc",
        # HPL's input: titles and output; one order, block size and grid of 1 x 2; the threshold;
        # the choices of algorithm. Then no further cases for PTRANS. The order sizes the table.
        _write("hpccinf.txt", "-", "-", "-", 8, 1, _HPCC_ORDER, 1, 50, 0, 1, 1, 2, 16.0,
               1, 2, 1, 4, 1, 2, 1, 1, 1, 1, 1, 1, 2, 64, 0, 0, 1, 8, "-", 0, 0, 0, 0)
        + "hpcc; [ ! -f hpccoutf.txt ] || cat hpccoutf.txt",
        r"^MPIRandomAccess_GUPs=(\S+)", 1e3, r"^MPIRandomAccess_Errors=0$", _HPCC_ORDER ** 2),
    "lmp": Application(
        "lmp",
        _write("input", *_liquid(5), "neigh_modify delay 0", "fix motion all nve",
               f"run {_LAMMPS_STEPS}") + "lmp -in input -log none",
        r"([\d.]+) timesteps/s", 1, r"^Loop time .* on 2 procs .* with 500 atoms",
        _LAMMPS_STEPS * 1000),
}


def _timed(build_dir: Path, script: str) -> list[str]:
    """In the script, `timed` runs a command under the stopwatch."""
    # LD_PRELOAD is split at spaces and colons, which the build folder's path may hold.
    library = shlex.quote(str(build_dir / "benchmarks" / "stopwatch.so"))
    # A launcher need not pass on the PATH in which the driver found the program.
    path = shlex.quote(os.environ.get("PATH", os.defpath))
    return ["sh", "-ec", f"{_SCRIPT}ln -s {library} stopwatch.so\nPATH={path}:$PATH\n"
            f'timed() {{ LD_PRELOAD=./stopwatch.so OMP_NUM_THREADS=1 "$@"; }}\n{script}']


def _read_stopwatch(title: str, output: str, count: int = 2) -> list[Sequence[float]]:
    """The ranks' seconds in MPI_Init, between the two calls, and in MPI_Finalize."""
    ranks = re.findall(r"weft-stopwatch ([\d.]+) ([\d.]+) ([\d.]+)$", output, re.M)
    if len(ranks) != count:
        raise Failure(f"{title} did not reach the end of MPI_Finalize on every rank:\n{output}")
    return [[float(seconds) for seconds in phase] for phase in zip(*ranks)]


@dataclass(frozen=True)
class Lifetime:
    """The start and the end of a job that has one ping-pong between them."""

    build_dir: Path
    title = "weft-bench"

    def run(self, case: Case, contender: Contender, launch: Launch) -> Result:
        command = shlex.join([*weft_bench(self.build_dir, contender), "first-reply", "8"])
        starts, _, ends = _read_stopwatch(
            self.title, launch(_timed(self.build_dir, f"timed {command}")))
        # The rank that the launcher starts first also waits for the other's start.
        init, finalize = min(starts) * 1e3, statistics.mean(ends) * 1e3
        return Result({"init-finalize": init + finalize, "init-finalize-more": init + finalize,
                       "init": init, "finalize": finalize}, 8)


@dataclass(frozen=True)
class Recipe:
    """Its script prints "result" and what was computed, to the last bit."""

    script: str  # of each rank. What `preparation` made is in "$prepared"
    payload: int
    preparation: str = ""  # a script, run once
    source: str = ""  # a file that it reads as "$1"


def _compiled(source: str, flags: str, payload: int) -> Recipe:
    return Recipe('timed "$prepared/program"', payload,
                  f'mpicc -O2 -o program "$1" {flags}', source)


RECIPES = {
    "petsc": _compiled("petsc.c", "$(pkg-config --cflags --libs PETSc)", 1 << 20),
    "fftw": _compiled("fftw.c", "-lfftw3_mpi -lfftw3 -lm", 100 << 20),
    "lammps-small": Recipe(
        _write("input", *_liquid(4), "neigh_modify delay 0 every 10 check no",
               "fix motion all nvt temp 1 1 0.5", "run 4000",
               'print "result $(temp:%.17g) $(pe:%.17g) $(press:%.17g)"')
        + "timed lmp -in input -log none", 4 << 20),
    # The file of energies holds their bits, and no date.
    "gromacs": Recipe(
        'timed gmx_mpi -quiet mdrun -s "$prepared/topol.tpr" -ntomp 1 -npme 0 -pin off -reprod '
        "-noconfout 2>errors || { cat errors; exit 1; }\n"
        '[ ! -s ener.edr ] || echo "result $(cksum <ener.edr)"', 4 << 20,
        _write("topol.top", '#include "oplsaa.ff/forcefield.itp"', '#include "oplsaa.ff/spce.itp"',
               "[ system ]", "water", "[ molecules ]")
        + _write("grompp.mdp", "nsteps = 400", "dt = 0.002", "coulombtype = PME", "rcoulomb = 0.8",
                 "rvdw = 0.8", "gen-vel = yes", "gen-seed = 7", "ld-seed = 7", "nstenergy = 100")
        + "gmx solvate -cs spc216.gro -box 3.724 3.724 1.862 -p topol.top -o conf.gro\ngmx grompp"),
}


class Simulation:
    """Timed from MPI_Init's return to the call of MPI_Finalize, on the slowest rank."""

    def __init__(self, name: str, build_dir: Path) -> None:
        self.title = name
        self._recipe = RECIPES[name]
        self._build_dir = build_dir
        self._folder = build_dir / "benchmarks" / "prepared" / name

    def run(self, case: Case, contender: Contender, launch: Launch) -> Result:
        if self._recipe.preparation:
            self._prepare()
        script = f"prepared={shlex.quote(str(self._folder))}\n{self._recipe.script}"
        output = launch(_timed(self._build_dir, script))
        _, seconds, _ = _read_stopwatch(self.title, output, sum(case.shape or (1, 1)))
        if not (answer := re.search(r"^result (\d.*)", output, re.M)):
            raise Failure(f"{self.title} gave no result:\n{output}")
        return Result({case.metric.test: max(seconds) * 1e3}, self._recipe.payload, answer[1])

    def _prepare(self) -> None:
        """Again only when the recipe or the source has changed."""
        source, stamp = _SOURCES / self._recipe.source, self._folder / "made-from"
        made_from = self._recipe.preparation + (source.read_text() if self._recipe.source else "")
        if stamp.is_file() and stamp.read_text() == made_from:
            return
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True)
        cluster.output(["env", "-C", str(self._folder), "sh", "-ec", self._recipe.preparation, "sh",
                        str(source)], _PREPARATION_TIMEOUT, quiet=True)
        stamp.write_text(made_from)
