"""Carries Weft's raw frames between a switch's ports, and damages some: nftables cannot.

Usage: relay.py PERCENT OFFSET TALLY-FILE PORT...

The ports are those of hosts 0, 1, ... Goes into the background once it listens, and prints its
process id. It adds a line to the file for each frame that it damages.
"""

import contextlib
import os
import random
import select
import socket
import sys
from typing import BinaryIO

ETHER_TYPE = b"\x88\xb5"
ETHERNET_HEADER = 14
# The bridge takes a frame before a socket for its own EtherType would see it.
ETH_P_ALL = 3
SOL_PACKET = 263
PACKET_IGNORE_OUTGOING = 23


def open_port(name: str) -> socket.socket:
    port = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    port.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)
    port.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    port.bind((name, ETH_P_ALL))
    return port


def relay(ports: list[socket.socket], percent: float, position: int, tally: BinaryIO) -> None:
    draws = random.Random(1)
    while True:
        for port in select.select(ports, [], [])[0]:
            # A link that is down, or a full queue, loses the frame as the bridge would.
            with contextlib.suppress(OSError):
                frame = bytearray(port.recv(1 << 16))
                host = frame[5] - 1  # from the last byte of the destination's address
                if frame[12:14] != ETHER_TYPE or not 0 <= host < len(ports):
                    continue
                if position < len(frame) and draws.random() * 100 < percent:
                    frame[position] ^= 0x10
                    tally.write(b"1\n")
                ports[host].send(frame)


def main() -> None:
    percent, offset, tally_path, *names = sys.argv[1:]
    ports = [open_port(name) for name in names]
    with open(tally_path, "ab", buffering=0) as tally:
        if child := os.fork():
            print(child)
            return
        # Whoever reads our caller's output would wait for it to close.
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        relay(ports, float(percent), ETHERNET_HEADER + int(offset), tally)


if __name__ == "__main__":
    main()
