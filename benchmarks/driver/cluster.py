"""The driver's use of scripts/cluster."""

import functools
import json
import os
import shlex
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from . import Failure

SOURCE_DIR = Path(__file__).resolve().parents[2]
RAIL = "r0"

_SCRIPT = str(SOURCE_DIR / "scripts" / "cluster")
_CONTROL_TIMEOUT = 30
_SECONDS_BETWEEN_RESETS = 0.25
_PORTS = Path("/sys/class/net")


class JobFailure(Failure):
    """A job that ended badly, or not at all."""


def require_built(build_dir: Path, *names: str) -> None:
    for name in names:
        if not (build_dir / name).is_file():
            raise Failure(
                f"{build_dir / name} is missing: build it, or name the folder with --build")


def enter(options: Sequence[str], command: Sequence[str]) -> NoReturn:
    """Replaces this process with `command` inside a new cluster."""
    os.execv(_SCRIPT, [_SCRIPT, "run", *options, "--", *command])


def run(options: Sequence[str], command: Sequence[str]) -> str:
    """Runs `command` inside a new cluster, and returns its output."""
    return _call(["run", *options, "--", *command], None)


def start_on(host: str, command: Sequence[str]) -> "subprocess.Popen[str]":
    return subprocess.Popen([_SCRIPT, "exec", host, *command], stdin=subprocess.DEVNULL,
                            stdout=subprocess.PIPE, text=True)


@functools.cache
def _standard_components() -> str:
    """Given WEFT_COMPONENT_DIR, the script would ask for each job. That doubles a short one."""
    line = output(["ompi_info", "--path", "pkglibdir", "--parsable"], _CONTROL_TIMEOUT)
    return line.strip().removeprefix("path:pkglibdir:")


def mpirun(
    arguments: Sequence[str], component_dir: Path | None, timeout: float, quiet: bool = False
) -> str:
    """Runs a job and returns its output. What a failed job leaves behind dies with the cluster."""
    environment = {**os.environ, "WEFT_COMPONENT_DIR": ""}
    if component_dir:
        environment["OMPI_MCA_mca_base_component_path"] = (
            f"{component_dir.resolve()}:{_standard_components()}")
    try:
        return _call(["mpirun", *arguments], timeout, environment, quiet)
    except Failure as failure:
        raise JobFailure(failure) from None


def fault(rail: str, words: str) -> None:
    _call(["fault", "--rail", rail, *words.split()], _CONTROL_TIMEOUT)


def set_loss(percent: float) -> None:
    _call(["fault", "loss", f"{percent:.4f}"], _CONTROL_TIMEOUT)


def set_congestion_control(name: str) -> None:
    """For new TCP connections on the rails. It goes on the routes, since the sysctl of a namespace
    takes only those that the machine allows to everyone."""
    for port in _PORTS.glob("r*-h*"):
        rail, host = port.name.split("-")
        ip = ["ip", "-n", host]
        for route in json.loads(output([*ip, "-json", "route", "show", "dev", rail],
                                       _CONTROL_TIMEOUT)):
            output([*ip, "route", "change", route["dst"], "dev", rail, "proto", "kernel", "scope",
                    "link", "src", route["prefsrc"], "congctl", name], _CONTROL_TIMEOUT, quiet=True)


@contextmanager
def resetting_connections() -> Iterator[None]:
    """Resets the TCP connections on the rail again and again, at each end in turn."""
    over = threading.Event()

    def keep_resetting() -> None:
        host = 0
        while not over.wait(_SECONDS_BETWEEN_RESETS):
            _call(["fault", "reset", f"h{host}"], _CONTROL_TIMEOUT)
            host = 1 - host

    with ThreadPoolExecutor() as pool:
        resets = pool.submit(keep_resetting)
        try:
            yield
        finally:
            over.set()
            resets.result()


def counters() -> dict[str, int]:
    lines = _call(["counters"], _CONTROL_TIMEOUT).splitlines()
    return {name: int(value) for name, value in map(str.split, lines)}


def rails() -> list[str]:
    return sorted(port.name.removesuffix("-h0") for port in _PORTS.glob("r*-h0"))


def bytes_a_second() -> int:
    """Of a rail that has a rate."""
    [queue] = json.loads(output(["tc", "-json", "qdisc", "show", "dev", f"{RAIL}-h0"],
                                _CONTROL_TIMEOUT))
    return int(queue["options"]["rate"])


def bytes_sent(host: str, rail: str = "r*") -> int:
    """Both names may be patterns. It starts no process, so it disturbs a job less than counters."""
    return sum(int((port / "statistics/rx_bytes").read_text())
               for port in _PORTS.glob(f"{rail}-{host}"))


def bytes_received(host: str) -> int:
    return sum(int((port / "statistics/tx_bytes").read_text())
               for port in _PORTS.glob(f"r*-{host}"))


def _call(
    arguments: Sequence[str], timeout: float | None, environment: Mapping[str, str] | None = None,
    quiet: bool = False,
) -> str:
    return output([_SCRIPT, *arguments], timeout, environment, quiet)


def output(
    command: Sequence[str], timeout: float | None, environment: Mapping[str, str] | None = None,
    quiet: bool = False,
) -> str:
    """Unless `quiet`, standard error is left alone, so that a warning reaches the user."""
    shown = shlex.join(command)
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if quiet else None, env=environment, timeout=timeout,
            text=True, errors="replace",
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"no result after {timeout:g} s (see --timeout) from:\n  {shown}") from None
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from None
    if result.returncode != 0:
        said = result.stdout + (result.stderr or "")
        raise Failure(f"status {result.returncode} from:\n  {shown}\n{said}".rstrip())
    return result.stdout
