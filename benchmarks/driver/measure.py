"""Runs the jobs, and checks that each one measured what it claims to."""

import itertools
import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from . import Failure, cluster, plots
from .applications import APPLICATIONS, RECIPES, Lifetime, Simulation
from .contenders import BASELINE, Contender, find
from .metrics import BOUND, RESETS, Case
from .options import Options
from .programs import OSU_TESTS, Counter, Osu, Program, Result, WeftBench
from .sites import Site, choose

# Of this many packets that a loss rule should have dropped, it cannot miss all by chance.
_CERTAIN_DROPS = 20

# btl/tcp may hang after a reset. It is given this many seconds more than the stream should take.
_HANG_SECONDS = 8


@dataclass
class Findings:
    # By case, figure, contender and congestion control: one value a round.
    samples: dict[tuple[Case, str, str, str], list[float]] = field(
        default_factory=lambda: defaultdict(list))
    programs: dict[tuple[Case, str], str] = field(default_factory=dict)  # by case and contender
    # The first, and whose it was.
    answers: dict[tuple[Case, str | None], tuple[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, case: Case, name: str, control: str, result: Result) -> None:
        """Raises Failure unless an application has computed the same as in every job before.

        With more than two ranks the order of a sum shows, so only a contender's own jobs count."""
        if result.answer is not None:
            among = name if case.shape_text else None
            answer, whose = self.answers.setdefault((case, among), (result.answer, name))
            if result.answer != answer:
                raise Failure(f"the results of {case.name} differ:\n  {whose}: {answer}\n"
                              f"  {name}: {result.answer}")
        for key, value in result.figures.items():
            self.samples[case, key, name, control].append(value)


@dataclass(frozen=True)
class _Job:
    case: Case
    control: str  # of TCP's congestion
    name: str
    contender: Contender
    program: Program


def check_ready(options: Options) -> None:
    """Fails now for what would otherwise fail in the middle of a long run."""
    needs_weft = any(find(name).needs_weft for name in options.contenders)
    cluster.require_built(options.build_dir, "benchmarks/weft-bench", "benchmarks/stopwatch.so",
                          *["mca_btl_weft.so", "mca_coll_weft.so"] * needs_weft)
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
        site.use_congestion_control(job.control)
        resets = job.case.metric.resets
        result = _run_under_resets(options, site, job) if resets else _run_job(site, job)
        findings.add(job.case, job.name, job.control, _with_bound(options, job.case, result))
        findings.programs[job.case, job.name] = job.program.title
        _show_progress(number, len(jobs), job, result)
    if options.loss:
        _check_loss(options.loss)
    if any(among for _, among in findings.answers):
        findings.notes.append("Each simulation's result was the same in all of a contender's jobs.")
    elif findings.answers:
        findings.notes.append("Each simulation's result was the same in all jobs" + (
            "." if BASELINE in options.contenders else f", but none was {BASELINE}'s."))
    return findings


def _line_up(
    options: Options, site: Site, notes: list[str]
) -> tuple[dict[str, Contender], list[Case], list[str]]:
    """Leaves out, with a note, the contenders, cases and congestion controls that are not here."""
    def admit(name: str, obstacle: str | None) -> bool:
        if obstacle and (note := f"Left out {name}: {obstacle}.") not in notes:
            notes.append(note)
            print(note, file=sys.stderr)
        return not obstacle

    contenders = {name: find(name).on_rails(options.interface or find(name).rails)
                  for name in options.contenders}
    return ({name: it for name, it in contenders.items() if admit(name, site.obstacle(it))},
            [case for case in options.cases if admit(case.name, site.case_obstacle(case))],
            [name for name in options.congestion if admit(name, _control_obstacle(site, name))])


def _control_obstacle(site: Site, name: str) -> str | None:
    try:
        site.use_congestion_control(name)
    except Failure as failure:
        return f"TCP cannot use it ({str(failure).splitlines()[-1]}). As root: modprobe tcp_{name}"
    return None


def _program(options: Options, case: Case, contender: Contender) -> Program:
    if case.name in RECIPES:
        return Simulation(case.name, options.build_dir)
    if case.name == "init-finalize":
        return Lifetime(options.build_dir)
    if tool := case.metric.program:
        return APPLICATIONS.get(tool) or Counter(tool, options.build_dir, options.iterations)
    if options.osu and case.name in OSU_TESTS and not (contender.bare or contender.idle_peers):
        return Osu(options.osu, options.validate, options.iterations)
    return WeftBench(options.build_dir, options.seconds, options.iterations,
                     lossy=options.loss > 0, one_machine=not options.hosts)


def _schedule(
    options: Options, contenders: dict[str, Contender], cases: Sequence[Case],
    controls: Sequence[str]
) -> Iterator[_Job]:
    """The machine's speed drifts, so jobs to be compared run back to back, in rotating order.

    A job has one case: btl/tcp is slower on a connection that has carried larger messages."""
    names = list(contenders)
    for round_number, case in itertools.product(range(options.rounds), cases):
        for control, place in itertools.product(
                controls if case.metric.deciding else controls[:1], range(len(names))):
            name = names[(round_number + place) % len(names)]
            if (contender := contenders[name]).measures(case, options.mtu):
                yield _Job(case, control, name, contender, _program(options, case, contender))


def _run_under_resets(options: Options, site: Site, job: _Job) -> Result:
    """For btl/tcp, not to survive is a result: an endless stall."""
    if not job.contender.needs_weft:
        limit = math.ceil(max(options.seconds, job.case.least_seconds)) + _HANG_SECONDS
        job = replace(job, contender=replace(job.contender, mpirun=("--timeout", str(limit))))
    before = _resets()
    with cluster.resetting_connections():
        try:
            result = _run_job(site, job)
        except Failure:
            if job.contender.needs_weft or _resets() == before:
                raise
            result = Result({job.case.metric.test: math.inf}, 0)
    return replace(result, figures=result.figures | {RESETS: _resets() - before})


def _with_bound(options: Options, case: Case, result: Result) -> Result:
    """Counts the payload alone, and no headers."""
    if options.rate == "none" or not case.metric.port_load or not case.shape:
        return result
    least_us = case.size * case.metric.port_load(case.shape) / cluster.bytes_a_second() * 1e6
    return replace(result,
                   figures=result.figures | {BOUND: result.figures[case.metric.test] / least_us})


def _resets() -> int:
    return cluster.counters().get(f"fault.{cluster.RAIL}.reset.connections", 0)


def _run_job(site: Site, job: _Job) -> Result:
    before = site.carried()
    result = job.program.run(job.case, job.contender,
                             lambda command: site.run(job.contender, job.case, command))
    after = site.carried()
    # Everything crosses between two hosts; on one host at most a stray probe does.
    if before is not None and after is not None:
        if (after - before >= result.payload) == job.case.metric.one_host:
            raise Failure(
                f"{job.case.name} over {job.contender.title} took the wrong way: the rails "
                f"carried {after - before} bytes while rank 0 sent {result.payload:.0f}")
    return result


def _check_loss(percent: float) -> None:
    counters = cluster.counters()
    expected = counters[f"h0.{cluster.RAIL}.tx_packets"] * percent / 100
    if expected >= _CERTAIN_DROPS and counters[f"fault.{cluster.RAIL}.loss.packets"] == 0:
        raise Failure("the switch dropped no packet, in spite of --loss")


def _show_progress(number: int, total: int, job: _Job, result: Result) -> None:
    case, figure = job.case, job.case.metric.figures[0]
    words = [case.title(figure), f"{case.size} B" if case.size else "", job.control]
    print(
        f"[{number:{len(str(total))}}/{total}] {job.contender.title:<9} "
        f"{', '.join(filter(None, words))}: {result.figures[figure.key]:,.2f} {figure.unit}",
        file=sys.stderr,
    )
