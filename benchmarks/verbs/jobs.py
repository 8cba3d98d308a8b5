"""Runs weft-bench and perftest in the guest, each end on a CPU of its own."""

import os
import re
import shlex
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeVar

from driver import Failure
from driver.cluster import SOURCE_DIR, require_built

from .options import Options

_SCRIPT = str(SOURCE_DIR / "scripts" / "guest")
_JOB_TIMEOUT = 120
_LIFETIME = 86400
_PERFTEST_PORT = 18515

Contender = TypeVar("Contender")


@dataclass(frozen=True)
class Result:
    figures: dict[tuple[str, int], float]  # by weft-bench's name, and size
    counters: Counter[str]  # Weft's, over both ranks


def enter(options: Options, command: Sequence[str]) -> NoReturn:
    """Replaces this process with `command` beside a new guest."""
    require_built(options.build, "mca_btl_weft.so", "benchmarks/weft-bench")
    if options.parts != ["pinning"] and not shutil.which("ib_send_lat"):
        raise Failure("ib_send_lat is missing. On Debian: apt-get install perftest")
    os.environ["WEFT_COMPONENT_DIR"] = str(options.build.resolve())
    os.execv(_SCRIPT, [_SCRIPT, "boot", "--timeout", str(_LIFETIME), "--", *command])


def schedule(options: Options, contenders: Sequence[Contender]) -> Iterator[Contender]:
    for number in range(options.rounds):
        first = number % len(contenders)
        yield from (*contenders[first:], *contenders[:first])


def warm_up(options: Options) -> None:
    """The first job pays for reading files from the host, and for translating their code."""
    weft(options, "latency", [8, 1 << 20], {}, seconds=0.05)


def weft(options: Options, test: str, sizes: Sequence[int], settings: Mapping[str, object],
         seconds: float) -> Result:
    variables = {f"btl_weft_{name}": str(value) for name, value in
                 {"backends": "verbs", "if_include": "r0", "report": 1, "report_detail": "full",
                  **settings}.items()}
    words = ["mpirun", "--ranks-per-host", "2", "-np", "2", "--bind-to", "core"]
    for name, value in (dict(options.mca) | variables).items():
        words += ["--mca", name, value]
    stdout, stderr = _call(*words, str(options.build.resolve() / "benchmarks/weft-bench"),
                           "--seconds", str(seconds), test, *map(str, sizes))

    if set(re.findall(r"path to .*?: \S+ (\w+)", stderr)) != {"verbs"}:
        raise Failure(f"the job did not run on verbs alone:\n{stderr}")
    counters: Counter[str] = Counter()
    for name, count in re.findall(r"(\w+)=(\d+)", " ".join(re.findall("counters .*", stderr))):
        counters[name] += int(count)
    rows = re.findall(rf"^({test}\S*) (\d+) ([\d.]+) ", stdout, re.M)
    return Result({(name, int(size)): float(value) for name, size, value in rows}, counters)


def perftest(program: str, size: int, *arguments: str) -> list[float]:
    """Returns the figures in its row of results. GID 1 is the rail's IPv4 address."""
    command = shlex.join([program, "-d", "rxe0", "-x", "1", "-F", "-s", str(size), *arguments])
    listening = f"grep -qs ':{_PERFTEST_PORT:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6"
    stdout, stderr = _call("exec", "g0", "sh", "-c", f"taskset -c 1 {command} >/dev/null & "
                           f"until {listening}; do kill -0 $! || exit; sleep 0.1; done; "
                           f"taskset -c 0 {command} 127.0.0.1 && wait $!")
    row = re.search(rf"^ *{size}(\s+[\d.]+)+\s*$", stdout, re.M)
    if row is None:
        raise Failure(f"cannot read {program}'s output:\n{stdout}{stderr}")
    return [float(word) for word in row[0].split()]


def _call(*arguments: str) -> tuple[str, str]:
    shown = shlex.join(["scripts/guest", *arguments])
    try:
        result = subprocess.run([_SCRIPT, *arguments], stdin=subprocess.DEVNULL, text=True,
                                capture_output=True, timeout=_JOB_TIMEOUT)
    except subprocess.TimeoutExpired:
        raise Failure(f"no result after {_JOB_TIMEOUT} s from:\n  {shown}") from None
    if result.returncode != 0:
        said = result.stdout + result.stderr
        raise Failure(f"status {result.returncode} from:\n  {shown}\n{said}")
    return result.stdout, result.stderr
