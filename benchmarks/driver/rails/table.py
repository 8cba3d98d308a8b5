"""The rows of the table. A row is some trials, and each trial has a cluster of its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ..metrics import MIB
from ..report import size_text
from . import experiments
from .experiments import BULK
from .player import Player, Traffic


@dataclass(frozen=True)
class Line:
    title: str
    unit: str
    with_worst: bool = False
    with_ratio: bool = False  # to btl/tcp in the same round


@dataclass(frozen=True)
class Trial:
    name: str
    cluster: str  # the options of scripts/cluster run
    measure: Callable[[Player], Sequence[float]]
    lines: Sequence[Line]


@dataclass(frozen=True)
class Row:
    title: str
    trials: list[Trial]
    endless: str = "fails"  # the word for an infinite value


_PING_PONG = Traffic("8 B ping-pong", "trace-pingpong", 8)
_EAGER = Traffic("32 KiB stream", "trace-stream", 32 << 10)
_TWO_RAILS = "--rails 2 --rate 1gbit"
_FOUR_RAILS = f"--rails 4 --rate {experiments.UNEQUAL_RATES}"
# With offloads on, the switch would see, and drop, 64 KiB at a time.
_PACKETS = "--offloads off"
_JUMBO = f"--mtu 9000 {_PACKETS}"


def _striping() -> Iterator[Trial]:
    lines = [Line("1000 Mbit/s", "MB/s"), Line("1000 + 1000", "MB/s"), Line("  against one", "x")]
    for rates in "1000 + 250", "250 + 1000":
        lines += [Line(rates, "MB/s"), Line("  of the sum", "%")]
    yield Trial("all", _FOUR_RAILS, experiments.striping, lines)


def _slow_rail() -> Iterator[Trial]:
    lines = []
    for test, size in experiments.SLOW_RAIL_CASES:
        lines += [Line(f"{size_text(size)} {test}, 1000 Mbit/s alone",
                       "us" if test == "latency" else "MB/s"),
                  Line("  time taken on 1000 + 250", "x"), Line("  time taken on 250 + 1000", "x")]
    yield Trial("all", _FOUR_RAILS, experiments.slow_rail, lines)


def _stall(name: str, title: str, options: str, traffic: Traffic, fault: str,
           seconds: float) -> Trial:
    return Trial(name, options, partial(experiments.stall, traffic, fault, seconds),
                 [Line(title, "ms", with_worst=True)])


def _stalls(traffic: Traffic) -> Iterator[Trial]:
    for name, title, fault, options in [
        ("none", "no fault: this machine's noise", "", ""),
        ("down", "link down", "link down h1", ""),
        ("silent", "silent", "silence", ""),
        ("to", "silent towards the receiver", "silence to h1", ""),
        ("from", "silent from the receiver", "silence from h1", ""),
        ("lossy", "20% loss", "loss 20", _PACKETS),
        ("flap", "flapping, silent for 100 ms three times", "flap silence h1 100 3", ""),
        ("blocked", "all but UDP blocked", "only udp", ""),
        *([("mtu", "MTU falls from 9000 to 1500", "blackhole 1500", _JUMBO)] * (traffic is BULK)),
    ]:
        yield _stall(name, title, f"{_TWO_RAILS} {options}", traffic, fault,
                     0.5 if name == "flap" else 0.3)


def _mtu_stalls() -> Iterator[Trial]:
    options = f"--rate 1gbit {_JUMBO}"
    for name, traffic in [("bulk", BULK), ("eager", _EAGER),
                          ("pingpong", Traffic("4 KiB ping-pong", "trace-pingpong", 4096))]:
        yield _stall(name, f"in the switch, {traffic.title}", options, traffic, "blackhole 1500",
                     1.5)
    yield _stall("host", f"at the sender, {BULK.title}", options, BULK, "mtu h0 1500", 1.5)


def _first_paths() -> Iterator[Trial]:
    def trial(name: str, title: str, options: str = "", fault: str = "", size: int = 8,
              hosts: str = "h0,h1") -> Trial:
        return Trial(name, options, partial(experiments.first_path, fault, size, hosts),
                     [Line(title, "ms")])

    yield trial("plain", "a plain network")
    yield trial("nowhere", "a first NIC that leads nowhere", "--rails 2 --wiring nowhere,switched")
    yield trial("bridge", "routed, and one bridge address on all hosts",
                "--wiring routed --bridge br0")
    yield trial("ipv6", "IPv6 only, routed", "--ip 6 --wiring routed")
    yield trial("no-ip", "no IP address", "--ip none")
    yield trial("masquerade", "all sources translated", "--wiring masquerade")
    yield trial("nat", "the sender behind NAT", "--wiring nat")
    yield trial("nat-in", "the receiver behind NAT", "--wiring nat", hosts="h1,h0")
    yield trial("tcp", "only TCP passes", fault="only tcp")
    yield trial("mtu", "MTU 9000 with 1500 between; 1 MiB", _JUMBO, "blackhole 1500", MIB)


def _repairs() -> Iterator[Trial]:
    for name, title, measure in [
        ("down", "link down for 1 s", partial(experiments.repair, "link down h1")),
        ("silent", "silent for 1 s", partial(experiments.repair, "silence")),
        ("late", "silent since before the job", partial(experiments.late_rail, "silence")),
    ]:
        yield Trial(name, _TWO_RAILS, measure, [Line(title, "ms", with_worst=True)])


def _shares() -> Iterator[Trial]:
    short = Traffic("1 KiB stream", "trace-stream", 1 << 10)
    for name, traffic in [("bulk", BULK), ("eager", _EAGER), ("short", short)]:
        for control in "cubic", "bbr":
            yield Trial(f"{name}-{control}", "--hosts 3 --rate 1gbit --queue 100000",
                        partial(experiments.share, traffic, control),
                        [Line(f"{control}, beside a {traffic.title}", "%")])


def _incasts() -> Iterator[Trial]:
    for senders in 5, 16:
        for size in 32 << 10, MIB:
            yield Trial(f"{senders}x{size >> 10}k",
                        f"--hosts {senders + 1} --rate 1gbit --queue 65536",
                        partial(experiments.incast, senders, size),
                        [Line(f"{senders} senders, {size_text(size)}", "ms", with_ratio=True)])


def _lossy_streams() -> Iterator[Trial]:
    for percent in 1, 3:
        yield Trial(str(percent), _PACKETS, partial(experiments.lossy_stream, percent),
                    [Line(f"{percent}% loss", "MB/s", with_ratio=True),
                     Line("  longest pause", "ms", with_worst=True)])


def _dark_links() -> Iterator[Trial]:
    for name, traffic in [("bulk", BULK), ("eager", _EAGER), ("pingpong", _PING_PONG)]:
        yield Trial(name, "--rate 1gbit --wiring routed", partial(experiments.dark_links, traffic),
                    [Line(traffic.title, "ms", with_worst=True)])


def _single(options: str, measure: Callable[[Player], Sequence[float]], line: Line) -> list[Trial]:
    return [Trial("all", options, measure, [line])]


ROWS = {
    "bandwidth": Row("Bandwidth of 1 MiB messages", list(_striping())),
    "slow-rail": Row("A slow rail beside a fast one", list(_slow_rail())),
    "stall-bulk": Row(f"Longest stall of a {BULK.title}, from a fault on one of two gigabit rails",
                      list(_stalls(BULK)), "until repair"),
    "stall-pingpong": Row(f"Longest stall of an {_PING_PONG.title}, likewise",
                          list(_stalls(_PING_PONG)), "until repair"),
    "mtu": Row("Longest stall when the only rail's MTU falls from 9000 to 1500",
               list(_mtu_stalls()), "until repair"),
    "first-path": Row("The first message, with no interface named", list(_first_paths())),
    "repair": Row("From a rail's repair until it carries data", list(_repairs()), "never"),
    "loss": Row("Latency at 1% loss", _single(
        f"--rate 1gbit {_PACKETS}", partial(experiments.lossy_latency, 1),
        Line("mean for 8 B", "us", with_ratio=True))),
    "all-to-all": Row("All-to-all on 6 hosts, 200 Mbit/s ports with 64 KiB queues", _single(
        f"--hosts 6 --rate 200mbit --queue 65536 {_PACKETS}",
        partial(experiments.all_to_all, 6, 256 << 10),
        Line("256 KiB to each", "ms", with_ratio=True))),
    "incast": Row("Many senders into one gigabit port with a 64 KiB queue", list(_incasts())),
    "share": Row("What a plain TCP flow keeps of a gigabit port with a 100 kB queue",
                 list(_shares())),
    "capped": Row(f"A {BULK.title} on a gigabit port, with each flow capped at a tenth", _single(
        "--rate 1gbit --flow-mbit 100", experiments.capped,
        Line("in its third second", "MB/s", with_ratio=True))),
    "dark": Row("Longest stall while one of four equal-cost links is silent", list(_dark_links())),
    "lossy-stream": Row(f"A {BULK.title} under loss, with no limit on the rate",
                        list(_lossy_streams())),
    "beside": Row(f"An {_PING_PONG.title} beside a {BULK.title} of its own ranks, on a gigabit",
                  [Trial("all", "--rate 1gbit", experiments.beside,
                         [Line("median round trip", "us", with_ratio=True),
                          Line("99th percentile", "us", with_ratio=True)])]),
}

TIMELINE = Trial("timeline", _TWO_RAILS, experiments.timeline, [])

TRIALS = {f"{name}/{trial.name}": trial for name, row in ROWS.items() for trial in row.trials}
