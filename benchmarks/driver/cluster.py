"""The driver's use of scripts/cluster."""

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


def enter(options: Sequence[str], command: Sequence[str]) -> NoReturn:
    """Replaces this process with `command` inside a new cluster."""
    os.execv(_SCRIPT, [_SCRIPT, "run", *options, "--", *command])


def mpirun(arguments: Sequence[str], component_dir: Path | None, timeout: float) -> str:
    """Runs a job and returns its output. What a failed job leaves behind dies with the cluster."""
    environment = {**os.environ, "WEFT_COMPONENT_DIR": str(component_dir or "")}
    return _call(["mpirun", *arguments], timeout, environment)


def set_loss(percent: float) -> None:
    _call(["fault", "loss", f"{percent:.4f}"], _CONTROL_TIMEOUT)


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


def _call(
    arguments: Sequence[str], timeout: float, environment: Mapping[str, str] | None = None
) -> str:
    """Standard error is left alone, so that a warning or a report reaches the user."""
    shown = shlex.join(["scripts/cluster", *arguments])
    try:
        result = subprocess.run(
            [_SCRIPT, *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            env=environment, timeout=timeout, text=True, errors="replace",
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"no result after {timeout:g} s (see --timeout) from:\n  {shown}") from None
    if result.returncode != 0:
        raise Failure(f"status {result.returncode} from:\n  {shown}\n{result.stdout}".rstrip())
    return result.stdout
