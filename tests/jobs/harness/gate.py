"""Holds a job still, so that a test can look at it."""

from . import await_that


class Gate:
    """Plays the other job in the case `meet`. Rank 0 waits outside MPI, and the rest in MPI."""

    def __init__(self, folder):
        self._folder = folder
        self.option = f"--signals {folder}"

    def __enter__(self):
        arrival = self._folder / "meeting-1-1"
        await_that(arrival.exists, "the job reached the gate")
        arrival.unlink()

    def __exit__(self, *_):
        (self._folder / "meeting-1-2").touch()
