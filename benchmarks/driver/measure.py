"""Runs the jobs, and checks that each one measured what it claims to."""

import itertools
import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from . import Failure, cluster, plots
from .applications import APPLICATIONS
from .contenders import Contender, find
from .metrics import METRICS, RESETS, Case
from .options import Options
from .programs import OSU_TESTS, Counter, Osu, Program, Result, WeftBench, one_job_each
from .sites import Site, choose

# Of this many packets that a loss rule should have dropped, it cannot miss all by chance.
_CERTAIN_DROPS = 20

# btl/tcp may hang after a reset. It is given this many seconds more than the stream should take.
_HANG_SECONDS = 8


@dataclass
class Findings:
    # By case, figure and contender: one value a round.
    samples: dict[tuple[Case, str, str], list[float]] = field(
        default_factory=lambda: defaultdict(list))
    programs: dict[tuple[Case, str], str] = field(default_factory=dict)  # by case and contender
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Job:
    cases: list[Case]  # of one metric
    name: str
    contender: Contender
    program: Program


def check_ready(options: Options) -> None:
    """Fails now for what would otherwise fail in the middle of a long run."""
    needs_weft = any(find(name).needs_weft for name in options.contenders)
    for name in ["benchmarks/weft-bench", *["mca_btl_weft.so"] * needs_weft]:
        if not (options.build_dir / name).is_file():
            raise Failure(
                f"{options.build_dir / name} is missing: build it, or name the folder with --build")
    if options.plots:
        plots.check_ready(options.plots)
    if options.csv and (options.csv.is_dir() or not options.csv.parent.is_dir()):
        raise Failure(f"cannot write {options.csv}: --csv needs a file in a folder that exists")


def run_all(options: Options) -> Findings:
    site = choose(options)
    findings = Findings()
    jobs = list(_schedule(options, *_line_up(options, site, findings.notes)))
    if not jobs:
        raise Failure("\n".join(["no contender can measure any of this", *findings.notes]))
    if options.loss:
        cluster.set_loss(options.loss)
    for number, job in enumerate(jobs, start=1):
        result = (_run_under_resets if job.cases[0].metric.resets else _run_job)(options, site, job)
        for (case, key), value in result.figures.items():
            findings.samples[case, key, job.name].append(value)
            findings.programs[case, job.name] = job.program.title
        _show_progress(number, len(jobs), job, result)
    if options.loss:
        _check_loss(options.loss)
    return findings


def _line_up(
    options: Options, site: Site, notes: list[str]
) -> tuple[dict[str, Contender], list[Case]]:
    """Leaves out, with a note, what cannot run here."""
    def admit(name: str, obstacle: str | None) -> bool:
        if obstacle:
            notes.append(f"Left out {name}: {obstacle}.")
            print(notes[-1], file=sys.stderr)
        return not obstacle

    contenders = {name: find(name).on_rails(options.interface or find(name).rails)
                  for name in options.contenders}
    metrics = [name for name in dict.fromkeys(case.name for case in options.cases)
               if admit(name, site.metric_obstacle(METRICS[name]))]
    return ({name: it for name, it in contenders.items() if admit(name, site.obstacle(it))},
            [case for case in options.cases if case.name in metrics])


def _program(options: Options, case: Case, contender: Contender | None = None) -> Program:
    if tool := case.metric.program:
        return APPLICATIONS.get(tool) or Counter(tool, options.build_dir, options.iterations)
    ours = contender is not None and bool(contender.bare or contender.idle_peers)
    if options.osu and case.name in OSU_TESTS and not ours:
        return Osu(options.osu, options.validate, options.iterations)
    return WeftBench(options.build_dir, options.seconds, lossy=options.loss > 0)


def _schedule(
    options: Options, contenders: dict[str, Contender], cases: Sequence[Case]
) -> Iterator[_Job]:
    """The machine's speed drifts, so jobs to be compared run back to back, in rotating order."""
    metrics = [list(group) for _, group in itertools.groupby(cases, lambda case: case.name)]
    heats = [heat for group in metrics for heat in _program(options, group[0]).jobs(group)]
    names = list(contenders)
    for round_number, heat, place in itertools.product(
            range(options.rounds), heats, range(len(names))):
        name = names[(round_number + place) % len(names)]
        contender = contenders[name]
        own = [case for case in heat if contender.measures(case, options.mtu)]
        for part in one_job_each(own) if contender.idle_peers or not own else [own]:
            yield _Job(part, name, contender, _program(options, part[0], contender))


def _run_under_resets(options: Options, site: Site, job: _Job) -> Result:
    """For btl/tcp, not to survive is a result: an endless stall."""
    [case] = job.cases
    if not job.contender.needs_weft:
        limit = math.ceil(max(options.seconds, case.metric.least_seconds)) + _HANG_SECONDS
        job = replace(job, contender=replace(job.contender, mpirun=("--timeout", str(limit))))
    before = _resets()
    with cluster.resetting_connections():
        try:
            result = _run_job(options, site, job)
        except Failure:
            if job.contender.needs_weft or _resets() == before:
                raise
            result = Result({(case, case.metric.test): math.inf}, 0)
    return replace(result, figures=result.figures | {(case, RESETS): _resets() - before})


def _resets() -> int:
    return cluster.counters().get(f"fault.{cluster.RAIL}.reset.connections", 0)


def _run_job(options: Options, site: Site, job: _Job) -> Result:
    metric = job.cases[0].metric
    timeout = options.timeout + 2 * options.seconds * (len(job.cases) - 1)
    before = site.carried()
    result = job.program.run(job.cases, job.contender,
                             lambda command: site.run(job.contender, metric, command, timeout))
    after = site.carried()
    # Everything crosses between two hosts; on one host at most a stray probe does.
    if before is not None and after is not None:
        if (after - before >= result.payload) == metric.one_host:
            raise Failure(
                f"{job.cases[0].name} over {job.contender.title} took the wrong way: the rails "
                f"carried {after - before} bytes while rank 0 sent {result.payload:.0f}")
    return result


def _check_loss(percent: float) -> None:
    counters = cluster.counters()
    expected = counters[f"h0.{cluster.RAIL}.tx_packets"] * percent / 100
    if expected >= _CERTAIN_DROPS and counters[f"fault.{cluster.RAIL}.loss.packets"] == 0:
        raise Failure("the switch dropped no packet, in spite of --loss")


def _show_progress(number: int, total: int, job: _Job, result: Result) -> None:
    case = job.cases[-1]
    figure = case.metric.figures[0]
    sizes = f", {len(job.cases)} sizes up to" if len(job.cases) > 1 else ","
    print(
        f"[{number:{len(str(total))}}/{total}] {job.contender.title:<9} {figure.title}"
        f"{f'{sizes} {case.size} B' if case.size else ''}: "
        f"{result.figures[case, figure.key]:,.2f} {figure.unit}",
        file=sys.stderr,
    )
