"""The command line."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..contenders import BASELINE, BTLS
from ..options import INSIDE, add_build, add_contenders
from .table import ROWS, TRIALS

_ROUNDS = 3

_DESCRIPTION = """\
Alternates Weft with btl/tcp on private clusters that have several rails, faults or odd wiring, and
prints medians. With no ROW and no --plot it runs every row, in about ten minutes. To save
time, btl/tcp runs only once where no ratio to it is printed, unless --rounds is given."""

_EXAMPLES = """\
examples:
  rails bandwidth slow-rail --rounds 5
  rails stall-bulk/silent --contenders auto,eth,udp,tcp --verbose
  rails --plot docs/failover.svg
"""


@dataclass(frozen=True)
class Options:
    trials: list[str]
    plot: Path | None
    contenders: list[str]
    rounds: int
    brief_baseline: bool
    mca: dict[str, str]
    build_dir: Path
    verbose: bool
    inside_cluster: str | None  # the trial to run there


def _trials(word: str) -> list[str]:
    chosen = [name for name in TRIALS if word in (name, name.partition("/")[0])]
    if not chosen:
        raise argparse.ArgumentTypeError(f"'{word}' is neither a row nor ROW/PART; see --help")
    return chosen


def _list_rows() -> Sequence[str]:
    lines = ["rows, and their parts:"]
    for name, row in ROWS.items():
        lines.append(f"  {name:<15} {row.title}")
        if len(row.trials) > 1:
            lines.append(f"{'':<20}{' '.join(trial.name for trial in row.trials)}")
    return lines


def parse(arguments: Sequence[str]) -> Options:
    parser = argparse.ArgumentParser(
        prog="rails", usage="%(prog)s [OPTION...] [ROW[/PART]...]", description=_DESCRIPTION,
        epilog="\n".join([*_list_rows(), "", _EXAMPLES]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", type=_trials, help=argparse.SUPPRESS)
    add("--plot", type=Path, metavar="FILE",
        help="draw throughput through a failure and a repair, as SVG; needs matplotlib")
    add_contenders(add, BTLS, [BASELINE, "auto"], _ROUNDS)
    parser.set_defaults(rounds=None)
    add_build(add)
    add("--verbose", action="store_true", help="show each job's command and messages")
    add(INSIDE, help=argparse.SUPPRESS)
    given = parser.parse_intermixed_args(arguments)
    chosen = {name for names in given.rows for name in names}
    return Options(
        trials=[name for name in TRIALS if name in chosen or not (chosen or given.plot)],
        plot=given.plot,
        contenders=list(dict.fromkeys(given.contenders)),
        rounds=given.rounds or _ROUNDS,
        brief_baseline=not given.rounds,
        mca=dict(given.mca),
        build_dir=given.build.resolve(),
        verbose=given.verbose,
        inside_cluster=given.inside_cluster,
    )
