"""The benchmark programs: how to start each one, and how to read what it prints."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from . import Failure
from .metrics import MIB, RESETS, Case


@dataclass(frozen=True)
class Result:
    figures: dict[str, float]
    payload: float  # bytes that rank 0 sent, at least


class Program(Protocol):
    title: str

    def command(self, case: Case) -> list[str]:
        """Raises Failure if the program is missing or cannot measure the case."""

    def parse(self, case: Case, output: str) -> Result:
        """Raises Failure unless the output holds a good result."""


class WeftBench:
    title = "weft-bench"

    # Under loss, a rank must compute for longer than a resend may take, btl/tcp's 200 ms included,
    # and there must be enough bursts for some to lose their last packet.
    _LOSSY_COMPUTE_SECONDS = 0.25
    _LOSSY_BURSTS = 16

    def __init__(self, build_dir: Path, seconds: float, lossy: bool) -> None:
        self._path = build_dir / "benchmarks" / "weft-bench"
        self._seconds = seconds
        self._lossy = lossy

    def command(self, case: Case) -> list[str]:
        if not self._path.is_file():
            raise Failure(f"{self._path} is missing: build it, or name the folder with --build")
        seconds, options = max(self._seconds, case.metric.least_seconds), []
        if self._lossy and case.metric.test.startswith("burst-"):
            seconds = max(seconds, self._LOSSY_BURSTS * self._LOSSY_COMPUTE_SECONDS)
            options = ["--compute", str(self._LOSSY_COMPUTE_SECONDS)]
        options += ["--seconds", str(seconds)]
        return [str(self._path), *options, case.metric.test, str(case.size)]

    def parse(self, case: Case, output: str) -> Result:
        rows = [line.split() for line in output.splitlines() if line.startswith(case.metric.test)]
        try:
            values = {key: float(value) for key, _size, value, _unit in rows}
            keys = [figure.key for figure in case.metric.figures if figure.key != RESETS]
            figures = {key: values[key] for key in keys}
            return Result(figures, values[f"{case.metric.test}-payload"])
        except (KeyError, ValueError):
            raise Failure(f"cannot read weft-bench's output:\n{output}") from None


@dataclass(frozen=True)
class _OsuTest:
    program: str
    column: int
    messages: int  # in an iteration
    iterations: int  # for small messages


_OSU_TESTS = {
    "latency": _OsuTest("osu_latency", column=1, messages=1, iterations=20000),
    "rate": _OsuTest("osu_mbw_mr", column=2, messages=64, iterations=1000),
    "bandwidth": _OsuTest("osu_bw", column=1, messages=64, iterations=1000),
    "bibandwidth": _OsuTest("osu_bibw", column=1, messages=64, iterations=1000),
}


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

    def command(self, case: Case) -> list[str]:
        if case.metric.test not in _OSU_TESTS:
            raise Failure(f"OSU has no test for {case.name}: measure it without --osu")
        iterations = self._iterations(case)
        return [
            str(self._find(_OSU_TESTS[case.metric.test].program)),
            "-m", f"{case.size}:{case.size}",
            "-i", str(iterations),
            "-x", str(max(1, iterations // 10)),
            *(["-c"] if self._validate else []),
        ]

    def parse(self, case: Case, output: str) -> Result:
        test = _OSU_TESTS[case.metric.test]
        rows = [line.split() for line in output.splitlines() if line[:1].isdigit()]
        if self._validate and not (rows and all(row[-1] == "Pass" for row in rows)):
            raise Failure(f"{test.program} did not pass its data validation:\n{output}")
        try:
            [value] = [float(row[test.column]) for row in rows if row[0] == str(case.size)]
        except (IndexError, ValueError):
            raise Failure(f"cannot read {test.program}'s output:\n{output}") from None
        return Result({case.metric.test: value}, case.size * test.messages * self._iterations(case))

    def _iterations(self, case: Case) -> int:
        if self._fixed_iterations:
            return self._fixed_iterations
        test = _OSU_TESTS[case.metric.test]
        count = min(test.iterations, self._VOLUME // (case.size * test.messages))
        return max(2, count // self._VALIDATION_SLOWDOWN if self._validate else count)

    def _find(self, name: str) -> Path:
        for path in sorted(self._folder.rglob(name)):
            if path.is_file() and os.access(path, os.X_OK):
                return path
        raise Failure(f"no {name} under {self._folder}: --osu needs an installed OSU's folder")
