"""The command line."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from driver.options import INSIDE, _names, _sizes, _within, add_build

PARTS = ("latency", "bandwidth", "pinning")

_DESCRIPTION = """\
Boots an emulated guest with soft-RoCE, and measures Weft's verbs backend there. Jobs that are to be
compared run back to back, in rotating order, and a ratio is the median of those within a round.

  latency     8 bytes, against ib_send_lat
  bandwidth   1 MiB, against ib_read_bw
  pinning     a ping-pong by size: always copy, pin every time, pin with the cache, and the default

It needs perftest, and what scripts/guest needs."""


@dataclass(frozen=True)
class Options:
    parts: list[str]
    sizes: list[int]
    rounds: int
    seconds: float
    mca: list[tuple[str, str]]
    build: Path
    inside: bool


def parse(arguments: Sequence[str]) -> Options:
    parser = argparse.ArgumentParser(description=_DESCRIPTION,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--parts", type=_names(PARTS), default=",".join(PARTS), metavar="LIST",
        help="which to run (default %(default)s)")
    add("--sizes", type=_sizes, default="1k,4k,16k,32k,64k,256k,1m", metavar="LIST",
        help="for pinning; 1k:64k is every power of two between (default %(default)s)")
    add("--rounds", type=_within(int, 1, 1000), default=5, metavar="N",
        help="jobs for each figure (default %(default)s)")
    add("--seconds", type=_within(float, 0.01, 60), default=0.25, metavar="S",
        help="for each size in a job (default %(default)s)")
    add("--mca", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"),
        help="an MCA variable for every job; may be repeated")
    add_build(add)
    add(INSIDE, dest="inside", action="store_true", help=argparse.SUPPRESS)
    return Options(**vars(parser.parse_args(arguments)))
