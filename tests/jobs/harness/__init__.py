"""What the job tests share: a cluster to run jobs in, and the evidence that a job leaves."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

SOURCE_DIR = Path(__file__).resolve().parents[3]
BACKENDS = ["eth", "udp", "tcp", "auto"]
# Those that send a small message with no connection, into a pool that can overrun.
DATAGRAM_BACKENDS = ["eth", "udp", "auto"]
IP_BACKENDS = ["udp", "tcp", "auto"]
FULL = pytest.mark.full
SNIFFER = ["/usr/bin/python3", SOURCE_DIR / "tests/jobs/harness/sniffer.py"]

# Seconds. Only a guard against hangs, so generous enough for a loaded machine.
PATIENCE = 180

# The developer's own Open MPI settings, or those of a make that called us, must not reach a test.
ENVIRONMENT = {name: value for name, value in os.environ.items()
               if not name.startswith(("OMPI_", "MAKE", "WEFT_COMPONENT_DIR"))}

OPEN_MPI_VERSION = re.search(r"\d+\.\d+\.\d+",
                             subprocess.check_output(["mpirun", "--version"], text=True))[0]
OPEN_MPI_5 = not OPEN_MPI_VERSION.startswith("4.")  # or later


def usual_backends(*usual, among=BACKENDS):
    """Runs a test on these backends, and with --full on the rest too."""
    return pytest.mark.parametrize(
        "backend", [pytest.param(name, marks=[] if name in usual else FULL) for name in among])


def matrix(names, rows, among=BACKENDS):
    """Runs each row on the backends that it names, and with --full on the rest too.

    A row is its id, those backends, and a value for each of the names.
    """
    return pytest.mark.parametrize(f"backend, {names}", [
        pytest.param(backend, *values, id=f"{name}-{backend}",
                     marks=[] if backend in usual.split() else FULL)
        for name, usual, *values in rows for backend in among])


def await_that(condition, meaning):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"it never happened that {meaning}"
        time.sleep(0.05)


def call(*command, check=True, **environment):
    """Runs a command to its end. Whatever it prints is shown if the test fails."""
    result = subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL,
                            capture_output=True, text=True, timeout=PATIENCE,
                            env=ENVIRONMENT | environment)
    assert result.returncode == 0 or not check, f"{command}:\n{result.stdout}{result.stderr}"
    return result


def variables():
    """Maps the name of each row of the option table to its type."""
    table = (SOURCE_DIR / "common/settings/option_table.c").read_text()
    rows = dict(re.findall(r"\{OPTION\((\w+), (\w+),", table))
    assert "backends" in rows
    return rows
