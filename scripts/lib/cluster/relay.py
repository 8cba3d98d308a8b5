"""Carries one kind of frame between a switch's ports, and damages some.

Usage: relay.py KIND PERCENT OFFSET TALLY-FILE PORT...

nftables cannot rewrite a raw frame, nor on some kernels any packet in a user namespace. The ports
are those of hosts 0, 1, ... Goes into the background once it listens, and prints its process id. It
adds a line to the file for each frame that it damages.
"""

import contextlib
import os
import random
import select
import socket
import sys
from typing import BinaryIO

ETHER_TYPE = b"\x88\xb5"
IPV4 = b"\x08\x00"
ETHERNET_HEADER = 14
TRANSPORT = ETHERNET_HEADER + 20
PROTOCOLS = {"udp": 17, "tcp": 6}
CHECKSUMS = {"udp": TRANSPORT + 6, "tcp": TRANSPORT + 16}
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


def payload_start(kind: str, frame: bytearray) -> int | None:
    """None for a frame of another kind."""
    if kind == "eth":
        return ETHERNET_HEADER if frame[12:14] == ETHER_TYPE else None
    if frame[12:14] != IPV4 or frame[23] != PROTOCOLS[kind]:
        return None
    return TRANSPORT + (8 if kind == "udp" else (frame[TRANSPORT + 12] >> 4) * 4)


def fill_in_checksum(kind: str, frame: bytearray) -> None:
    """Does what veth leaves to hardware, as a NIC does that damages a packet and then sums it."""
    at = CHECKSUMS[kind]
    frame[at:at + 2] = bytes(2)
    summed = frame[TRANSPORT - 8:] + bytes(len(frame) % 2)  # from the two addresses on
    total = int.from_bytes(summed, "big") + PROTOCOLS[kind] + len(frame) - TRANSPORT
    frame[at:at + 2] = (0xFFFF - total % 0xFFFF).to_bytes(2, "big")


def relay(ports: list[socket.socket], kind: str, percent: float, offset: int,
          tally: BinaryIO) -> None:
    draws = random.Random(1)
    while True:
        for port in select.select(ports, [], [])[0]:
            # A link that is down, or a full queue, loses the frame as the bridge would.
            with contextlib.suppress(OSError):
                frame = bytearray(port.recv(1 << 16))
                host = frame[5] - 1  # from the last byte of the destination's address
                start = payload_start(kind, frame)
                if start is None or not 0 <= host < len(ports):
                    continue
                if start + offset < len(frame) and draws.random() * 100 < percent:
                    frame[start + offset] ^= 0x10
                    tally.write(b"1\n")
                if kind != "eth":
                    fill_in_checksum(kind, frame)
                ports[host].send(frame)


def main() -> None:
    kind, percent, offset, tally_path, *names = sys.argv[1:]
    ports = [open_port(name) for name in names]
    with open(tally_path, "ab", buffering=0) as tally:
        if child := os.fork():
            print(child)
            return
        # Linux shares the CPUs between sessions first. Among ranks that spin, a relay would fall
        # seconds behind, and its kind of frame would seem to be blocked.
        os.setsid()
        # Whoever reads our caller's output would wait for it to close.
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        relay(ports, kind, float(percent), int(offset), tally)


if __name__ == "__main__":
    main()
