"""How much of a stream had arrived, and when. All processes of a cluster share one clock."""

import bisect
import re
from dataclasses import dataclass

from .. import Failure


@dataclass(frozen=True)
class Trace:
    times: list[float]  # of time.monotonic()
    totals: list[int]  # bytes

    @staticmethod
    def parse(output: str) -> "Trace":
        rows = re.findall(r"^arrived ([\d.]+) (\d+)$", output, re.M)
        if len(rows) < 2:
            raise Failure(f"nothing arrived, by this output:\n{output}")
        return Trace([float(time) for time, _ in rows], [int(total) for _, total in rows])

    def longest_gap(self, since: float) -> tuple[float, float]:
        """When it began and ended."""
        gaps = [gap for gap in zip(self.times, self.times[1:]) if gap[1] > since]
        if not gaps:
            raise Failure("the traffic ended before the fault")
        return max(gaps, key=lambda gap: gap[1] - gap[0])

    def rate(self, start: float, end: float) -> float:
        """In MB/s."""
        return (self._total_at(end) - self._total_at(start)) / (end - start) / 1e6

    def _total_at(self, time: float) -> float:
        """A message is taken to have arrived evenly since the one before it."""
        after = min(max(bisect.bisect(self.times, time), 1), len(self.times) - 1)
        start, end = self.times[after - 1:after + 1]
        low, high = self.totals[after - 1:after + 1]
        return low + (high - low) * min(max((time - start) / (end - start), 0), 1)
