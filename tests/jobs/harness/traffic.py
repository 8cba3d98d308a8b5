"""A job that goes on until it is told to stop, so that every fault falls in mid-traffic."""

from . import PATIENCE

# Every size and way of sending, and then enough bulk data in both directions to fill all rails.
MIXED = "--scale 1 --size 1000000 --count 2 random all-to-all"
# Slow enough that the rails, and not a loaded machine's cores, decide which carries what.
SLOW_RAILS = {"rate": "200mbit", "queue": 200_000}


class Traffic:
    def __init__(self, folder, cluster, cases=MIXED, **options):
        self._stop = folder / "stop"
        self.launch = cluster.start(
            f"--timeout {PATIENCE // 2} --signals {folder} --until {self._stop} {cases}", **options)
        self.await_notice = self.launch.await_notice

    def passes(self):
        """How many cases have passed."""
        return self.launch.so_far()[0].count("ok ")

    def await_progress(self):
        """Until two cases have passed that had not yet begun."""
        goal = self.passes() + 3
        self.launch.await_that(lambda: self.passes() >= goal, "the traffic went on")

    def finish(self, *allowed):
        """The job must succeed, and say nothing but its report and these notices."""
        self._stop.touch()
        return self.launch.finish().succeeded(*allowed)
