"""What the tests of other people's programs share."""

import os
from pathlib import Path

from .job import notices


def installed(variable, name):
    """The file of this name, somewhere in the folder that the environment variable names."""
    found = sorted(path for path in Path(os.environ[variable]).resolve().rglob(name)
                   if path.is_file())
    assert found, f"{variable} holds no {name}"
    return found[0]


def assert_ran_on_weft(job, backend, payload, *allowed, rail="r0"):
    """The job ended well, and Weft carried at least `payload` bytes between the hosts.

    The program may write to standard error, but Weft only its report and these notices.
    """
    assert job.status == 0
    assert [line for line in job.complaints
            if "weft" in line and not any(notices(line, notice) for notice in allowed)] == []
    job.payload = payload
    job.assert_carried_by(backend, rail)
