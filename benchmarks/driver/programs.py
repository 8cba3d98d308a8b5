"""The benchmark programs: how to start each one, and how to read what it prints."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from . import Failure
from .contenders import Contender
from .metrics import BOUND, MIB, RESETS, Case

# Runs a command as each rank of a job, and returns the job's output.
Launch = Callable[[Sequence[str]], str]


@dataclass(frozen=True)
class Result:
    figures: dict[str, float]  # by key
    payload: float  # bytes that rank 0 sent, at least
    answer: str | None = None  # what an application computed


class Program(Protocol):
    @property
    def title(self) -> str:
        """For the table's heading and the CSV."""

    def run(self, case: Case, contender: Contender, launch: Launch) -> Result:
        """Raises Failure unless there is a good result."""


def weft_bench(build_dir: Path, contender: Contender) -> list[str]:
    bare = contender.bare
    return [str(build_dir / "benchmarks" / "weft-bench"),
            *(["--bare", bare.way, "--interface", str(contender.rails)] if bare else [])]


class WeftBench:
    title = "weft-bench"

    # Under loss, a rank must compute for longer than a resend may take, btl/tcp's 200 ms included,
    # and there must be enough bursts for some to lose their last packet.
    _LOSSY_COMPUTE_SECONDS = 0.25
    _LOSSY_BURSTS = 16

    _UNBROKEN_MESSAGES = 100_000

    def __init__(self, build_dir: Path, seconds: float, iterations: int | None, lossy: bool,
                 one_machine: bool) -> None:
        self._build_dir = build_dir
        self._seconds = seconds
        self._count = iterations or self._UNBROKEN_MESSAGES
        self._lossy = lossy
        self._one_machine = one_machine

    def run(self, case: Case, contender: Contender, launch: Launch) -> Result:
        metric = case.metric
        test = "crowd" if contender.idle_peers else metric.test
        with tempfile.TemporaryDirectory() as folder:
            output = launch([*weft_bench(self._build_dir, contender), *self._options(case, folder),
                             test, str(case.size)])
        values = {metric.test + suffix: float(value) for suffix, value
                  in re.findall(rf"^{test}(\S*) {case.size} (-?[\d.]+) \S+$", output, re.M)}
        try:
            return Result({it.key: values[it.key] for it in metric.figures
                           if it.key not in (RESETS, BOUND)},
                          values[f"{metric.test}-payload"])
        except KeyError:
            raise Failure(f"cannot read weft-bench's output:\n{output}") from None

    def _options(self, case: Case, folder: str) -> list[str]:
        test, seconds = case.metric.test, max(self._seconds, case.least_seconds)
        lossy_bursts = self._lossy and test.startswith("burst-")
        if lossy_bursts:
            seconds = max(seconds, self._LOSSY_BURSTS * self._LOSSY_COMPUTE_SECONDS)
        options = {
            "seconds": seconds, "pause": case.pause, "previous": case.previous,
            "compute": self._LOSSY_COMPUTE_SECONDS if lossy_bursts else None,
            "count": self._count if test == "unbroken" else None,
            "turns": f"{folder}/turns" if test == "exchange" and self._one_machine else None,
        }
        return [f"--{name}={value}" for name, value in options.items() if value is not None]


class Counter:
    """Counts what both ranks do in a ping-pong. The first ones cancel between two jobs."""

    _FEW = 100

    def __init__(self, tool: str, build_dir: Path, iterations: int | None) -> None:
        self.title = tool
        self._build_dir = build_dir
        self._iterations = iterations or 5000

    def run(self, case: Case, contender: Contender, launch: Launch) -> Result:
        few, many = (self._count(case, contender, launch, count)
                     for count in (self._FEW, self._FEW + self._iterations))
        return Result({case.metric.figures[0].key: (many - few) / self._iterations},
                      case.size * self._iterations)

    def _count(self, case: Case, contender: Contender, launch: Launch, count: int) -> int:
        with tempfile.TemporaryDirectory() as folder:
            launch([*self._tool(f"{folder}/count"), *weft_bench(self._build_dir, contender),
                    "--turns", f"{folder}/turns", "--count", str(count), case.metric.test,
                    str(case.size)])
            totals = [self._total(path.read_text(errors="replace"))
                      for path in Path(folder).glob("count.*")]
        if len(totals) != 2 or not all(totals):
            raise Failure(f"{self.title} did not count both ranks")
        return sum(totals)

    def _tool(self, stem: str) -> list[str]:
        """Writes a file for each rank."""
        if self.title == "strace":
            # Not -f: the helper thread wakes by the clock, and not for a message.
            return ["sh", "-c", 'exec strace -e verbose=none -e signal=none '
                    '-o "$0.$OMPI_COMM_WORLD_RANK" "$@"', stem]
        # hwloc would complain that it cannot ask the processor.
        return ["env", "HWLOC_COMPONENTS=-x86", "valgrind", "--quiet", "--tool=callgrind",
                "--collect-atstart=no", "--toggle-collect=bench_send",
                "--toggle-collect=bench_receive",
                f"--callgrind-out-file={stem}.%q{{OMPI_COMM_WORLD_RANK}}"]

    def _total(self, text: str) -> int:
        if self.title == "strace":
            return sum(part.count("\n") for part in text.split("/weft-bench-lockstep")[1:2])
        return sum(map(int, re.findall(r"^totals: (\d+)$", text, re.M)))


@dataclass(frozen=True)
class _OsuTest:
    program: str
    column: int
    messages: int  # in an iteration
    iterations: int  # for small messages


OSU_TESTS = {
    "latency": _OsuTest("osu_latency", column=1, messages=1, iterations=20000),
    "shm-latency": _OsuTest("osu_latency", column=1, messages=1, iterations=20000),
    "rate": _OsuTest("osu_mbw_mr", column=2, messages=64, iterations=1000),
    "bandwidth": _OsuTest("osu_bw", column=1, messages=64, iterations=1000),
    "bibandwidth": _OsuTest("osu_bibw", column=1, messages=64, iterations=1000),
}

_OSU_PREFIXES = ["/opt/osu", "/usr/local/libexec/osu-micro-benchmarks",
                 "/usr/libexec/osu-micro-benchmarks"]


def find_osu() -> Path | None:
    if named := os.environ.get("WEFT_OSU_DIR"):
        return Path(named)
    if on_path := shutil.which("osu_latency"):
        return Path(on_path).parent
    return next((path for path in map(Path, _OSU_PREFIXES) if any(path.rglob("osu_latency"))), None)


class Osu:
    """An installed copy of the OSU Micro-Benchmarks."""

    # Large messages get only enough iterations to move about this many bytes.
    _VOLUME = 512 * MIB
    # Validation repeats each iteration several times and checks every byte.
    _VALIDATION_SLOWDOWN = 50

    def __init__(self, folder: Path, validate: bool, iterations: int | None) -> None:
        self.title = "OSU with validation" if validate else "OSU"
        self._folder = folder
        self._validate = validate
        self._fixed_iterations = iterations

    def run(self, case: Case, contender: Contender, launch: Launch) -> Result:
        test = OSU_TESTS[case.name]
        iterations = self._iterations(case)
        output = launch([
            str(self._find(test.program)),
            "-m", f"{case.size}:{case.size}",
            "-i", str(iterations),
            "-x", str(max(1, iterations // 10)),
            *(["-c"] if self._validate else []),
        ])
        rows = {row[0]: row for row in map(str.split, re.findall(r"^\d.*", output, re.M))}
        if self._validate and not (rows and all(row[-1] == "Pass" for row in rows.values())):
            raise Failure(f"{test.program} did not pass its data validation:\n{output}")
        try:
            figure = float(rows[str(case.size)][test.column])
        except (LookupError, ValueError):
            raise Failure(f"cannot read {test.program}'s output:\n{output}") from None
        return Result({case.metric.test: figure}, case.size * test.messages * iterations)

    def _iterations(self, case: Case) -> int:
        if self._fixed_iterations:
            return self._fixed_iterations
        test = OSU_TESTS[case.name]
        count = min(test.iterations, self._VOLUME // (case.size * test.messages))
        return max(2, count // self._VALIDATION_SLOWDOWN if self._validate else count)

    def _find(self, name: str) -> Path:
        for path in sorted(self._folder.rglob(name)):
            if path.is_file() and os.access(path, os.X_OK):
                return path
        raise Failure(f"no {name} under {self._folder}: --osu needs an installed OSU's folder")
