"""Runs the jobs, and checks that each one measured what it claims to."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from . import Failure, cluster
from .contenders import Contender, find
from .metrics import RESETS, Case
from .options import Options
from .programs import Result

# By case, figure and contender: one value a round.
Samples = dict[tuple[Case, str, str], list[float]]

# Of this many packets that a loss rule should have dropped, it cannot miss all by chance.
_CERTAIN_DROPS = 20

# btl/tcp may hang after a reset. It is given this many seconds more than the stream should take.
_HANG_SECONDS = 8


def check_ready(options: Options) -> None:
    """Fails now for what would otherwise fail in the middle of a long run."""
    for case in options.cases:
        options.program.command(case)
    component = options.build_dir / "mca_btl_weft.so"
    if any(find(name).needs_weft for name in options.contenders) and not component.is_file():
        raise Failure(f"{component} is missing: build it, or name the folder with --build")


def run_all(options: Options) -> Samples:
    if options.loss:
        cluster.set_loss(options.loss)
    samples: Samples = defaultdict(list)
    jobs = list(_schedule(options))
    for number, (case, name) in enumerate(jobs, start=1):
        result = (_run_under_resets if case.metric.resets else _run_job)(options, case, find(name))
        for key, value in result.figures.items():
            samples[case, key, name].append(value)
        _show_progress(number, len(jobs), case, find(name), result)
    _check_loss(options.loss)
    return dict(samples)


def _schedule(options: Options) -> Iterator[tuple[Case, str]]:
    """The machine's speed drifts, so jobs to be compared run back to back, in rotating order."""
    names = options.contenders
    for round_number in range(options.rounds):
        first = round_number % len(names)
        for case in options.cases:
            for name in names[first:] + names[:first]:
                yield case, name


def _run_under_resets(options: Options, case: Case, contender: Contender) -> Result:
    """For btl/tcp, not to survive is a result: an endless stall."""
    if not contender.needs_weft:
        limit = math.ceil(max(options.seconds, case.metric.least_seconds)) + _HANG_SECONDS
        contender = replace(contender, mpirun=("--timeout", str(limit)))
    before = _resets()
    with cluster.resetting_connections():
        try:
            result = _run_job(options, case, contender)
        except Failure:
            if contender.needs_weft or _resets() == before:
                raise
            result = Result({case.metric.test: math.inf}, 0)
    return replace(result, figures=result.figures | {RESETS: _resets() - before})


def _resets() -> int:
    return cluster.counters().get(f"fault.{cluster.RAIL}.reset.connections", 0)


def _run_job(options: Options, case: Case, contender: Contender) -> Result:
    arguments = ["--ranks-per-host", "2" if case.metric.one_host else "1", "-np", "2"]
    arguments += [*contender.arguments(options.mca), *options.program.command(case)]
    component_dir = options.build_dir if contender.needs_weft else None

    before = _bytes_to_second_host()
    output = cluster.mpirun(arguments, component_dir, options.timeout)
    carried = _bytes_to_second_host() - before
    result = options.program.parse(case, output)
    # Everything crosses between two hosts; on one host at most a stray probe does.
    if (carried >= result.payload) == case.metric.one_host:
        raise Failure(
            f"{case.name} over {contender.title} took the wrong way: the rail carried {carried} "
            f"bytes while rank 0 sent {result.payload:.0f}"
        )
    return result


def _bytes_to_second_host() -> int:
    return cluster.counters()[f"h1.{cluster.RAIL}.rx_bytes"]


def _check_loss(percent: float) -> None:
    counters = cluster.counters()
    expected = counters[f"h0.{cluster.RAIL}.tx_packets"] * percent / 100
    if expected >= _CERTAIN_DROPS and counters[f"fault.{cluster.RAIL}.loss.packets"] == 0:
        raise Failure("the switch dropped no packet, in spite of --loss")


def _show_progress(
    number: int, total: int, case: Case, contender: Contender, result: Result
) -> None:
    figure = case.metric.figures[0]
    print(
        f"[{number:{len(str(total))}}/{total}] {contender.title:<9} {figure.title}, {case.size} B: "
        f"{result.figures[figure.key]:,.2f} {figure.unit}",
        file=sys.stderr,
    )
