"""The measurements. Each runs one contender once, and returns a value for each of its figures.

An infinite value says that what was awaited never came.
"""

import math
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .. import Failure, cluster
from ..metrics import MIB
from .player import Player, Traffic, await_data
from .trace import Trace

BULK = Traffic("1 MiB stream", "trace-stream", MIB)

# One cluster holds every set of rails that is compared, so that the jobs can run back to back.
UNEQUAL_RATES = "250mbit,1gbit,1gbit,250mbit"
_FAST, _BOTH_FAST, _SLOW_LAST, _SLOW_FIRST = "r1", "r1,r2", "r1,r3", "r0,r1"
_SUM_OVER_FAST = 1.25

SLOW_RAIL_CASES = [("latency", 8), ("latency", 32 << 10), ("latency", MIB), ("bandwidth", 8),
                   ("bandwidth", 32 << 10)]

# Far more than probes and acknowledgements, and 4 ms of a gigabit rail.
_DATA_BYTES = MIB // 2
REPAIR_PATIENCE = 5

# The plot's moments, in seconds.
FAILURE, REPAIR, END, STEP = 1.0, 3.0, 6.0, 0.05


@contextmanager
def _fault(rail: str, words: str) -> Iterator[None]:
    """Holds the fault, if there is one, for the block; and checks that it took effect."""
    try:
        if words:
            cluster.fault(rail, words)
        yield
        cluster.fault(rail, "repair")
        effects = [value for name, value in cluster.counters().items() if name.startswith("fault.")]
        # A change of MTU has no counter.
        if words and not words.startswith("mtu") and not any(effects):
            raise Failure(f"the fault '{words}' touched no packet")
    finally:
        cluster.fault(rail, "clear")


def striping(player: Player) -> list[float]:
    one, two, *unequal = (player.figures(["bandwidth", str(MIB)], rails)["bandwidth", MIB]
                          for rails in (_FAST, _BOTH_FAST, _SLOW_LAST, _SLOW_FIRST))
    return [one, two, two / one,
            *(it for both in unequal for it in (both, 100 * both / (one * _SUM_OVER_FAST)))]


def slow_rail(player: Player) -> list[float]:
    """For each case: the fast rail's figure, and the time taken with a slow one against it."""
    arguments = ["--seconds", "0.2", *(str(word) for case in SLOW_RAIL_CASES for word in case)]
    alone, *pairs = (player.figures(arguments, rails) for rails in (_FAST, _SLOW_LAST, _SLOW_FIRST))
    values = []
    for case in SLOW_RAIL_CASES:
        power = 1 if case[0] == "latency" else -1
        values += [alone[case], *((pair[case] / alone[case]) ** power for pair in pairs)]
    return values


def stall(traffic: Traffic, fault: str, seconds: float, player: Player) -> list[float]:
    """The fault strikes the rail that has the most traffic."""
    with player.stream(traffic) as stream:
        start = time.monotonic()
        with _fault(stream.busiest_rail, fault):
            # Flapping takes its own time.
            time.sleep(0 if fault.startswith("flap") else seconds)
            repair = time.monotonic()
    began, ended = stream.trace.longest_gap(since=start)
    return [math.inf if ended > repair and repair - began > 0.8 * seconds
            else (ended - began) * 1e3]


def first_path(fault: str, size: int, hosts: str, player: Player) -> list[float]:
    if fault:
        cluster.fault("r0", fault)
    # btl/tcp hangs on half of these networks, which is not worth waiting for.
    timeout = 8 if player.contender.needs_weft else 3
    figures = player.figures(["first-message", str(size)], timeout=timeout, hosts=hosts)
    return [figures["first-message", size] / 1e3]


def _time_to_data(rail: str) -> list[float]:
    """From before the command that repairs the rail, which itself takes some 20 ms."""
    start = time.monotonic()
    cluster.fault(rail, "repair")
    carries = await_data(rail, _DATA_BYTES, REPAIR_PATIENCE)
    return [(time.monotonic() - start) * 1e3 if carries else math.inf]


def repair(fault: str, player: Player) -> list[float]:
    with player.stream(BULK) as stream, _fault(stream.busiest_rail, fault):
        time.sleep(1)
        return _time_to_data(stream.busiest_rail)


def late_rail(fault: str, player: Player) -> list[float]:
    # btl/tcp may get no traffic going before the repair.
    with _fault("r1", fault), player.stream(BULK, begun_at=1):
        time.sleep(0.7)
        return _time_to_data("r1")


def lossy_latency(percent: int, player: Player) -> list[float]:
    # btl/tcp waits 200 ms for each loss, and needs a while to meet a fair number of them.
    seconds = "0.5" if player.contender.needs_weft else "2"
    with _fault("r0", f"loss {percent}"):
        return [player.figures(["--seconds", seconds, "latency", "8"])["latency", 8]]


def all_to_all(ranks: int, size: int, player: Player) -> list[float]:
    return [player.figures(["--seconds", "1", "alltoall", str(size)], ranks=ranks)[
        "alltoall", size]]


def incast(senders: int, size: int, player: Player) -> list[float]:
    return [player.figures(["--seconds", "0.7", "incast", str(size)], ranks=senders + 1)[
        "incast", size]]


def beside(player: Player) -> list[float]:
    figures = player.figures(["--seconds", "1", "beside", str(MIB)])
    return [figures[f"beside-{name}", MIB] for name in ("p50", "p99")]


def capped(player: Player) -> list[float]:
    """The rate in the third second."""
    with player.stream(BULK) as stream:
        time.sleep(2.8)
    start = stream.trace.times[0]
    return [stream.trace.rate(start + 2, start + 3)]


def lossy_stream(percent: int, player: Player) -> list[float]:
    with _fault("r0", f"loss {percent}"), player.stream(BULK) as stream:
        time.sleep(1.5)
    trace = stream.trace
    began, ended = trace.longest_gap(since=0)
    return [trace.rate(trace.times[0], trace.times[-1]), (ended - began) * 1e3]


def dark_links(traffic: Traffic, player: Player) -> list[float]:
    """Each of four links is dark in turn, so that one fault strikes each flow."""
    with player.stream(traffic) as stream:
        start = time.monotonic()
        for link in range(4):
            cluster.fault("r0", f"dark {link} 4")
            time.sleep(0.3)
        dropped = cluster.counters()["fault.r0.dark.packets"]
        cluster.fault("r0", "clear")
    if not dropped:
        raise Failure("no dark link touched a packet")
    began, ended = stream.trace.longest_gap(since=start)
    return [(ended - began) * 1e3]


def _flow(host: str, *arguments: str) -> "subprocess.Popen[str]":
    return cluster.start_on(host, [sys.executable, str(Path(__file__).with_name("flow.py")),
                                   "10.1.0.2", *arguments])


def share(traffic: Traffic, control: str, player: Player) -> list[float]:
    """A flow from h2 joins the job's, from h0, at the switch's port to h1."""
    settle, seconds = 0.7, 2.2
    with _flow("h1", str(seconds)) as sink, player.stream(traffic) as stream:
        assert sink.stdout
        sink.stdout.readline()
        with _flow("h2", str(seconds), control):
            flow = Trace.parse(sink.stdout.read())
    window = flow.times[0] + settle, flow.times[0] + seconds
    theirs, ours = flow.rate(*window), stream.trace.rate(*window)
    return [100 * theirs / (theirs + ours)]


def timeline(player: Player) -> Sequence[float]:
    """MB/s in each STEP, while one rail falls silent and is repaired."""
    with player.stream(BULK) as stream:
        start = time.monotonic()
        time.sleep(FAILURE)
        with _fault(stream.busiest_rail, "silence"):
            time.sleep(max(0, start + REPAIR - time.monotonic()))
        time.sleep(max(0, start + END + STEP - time.monotonic()))
    return [stream.trace.rate(start + step * STEP, start + (step + 1) * STEP)
            for step in range(round(END / STEP))]
