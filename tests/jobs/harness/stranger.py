"""Runs on h1 of a test cluster, and sends rank 0 on h0 what no rank of its job would.

    stranger.py eth|udp|tcp PORT

Prints how many things the rank must have dropped.
"""

import contextlib
import os
import random
import select
import socket
import struct
import sys
import time

TARGET = "10.1.0.1"
PATIENCE = 90
ROUNDS = 10
SILENT_CLIENTS = 200
KEPT_CLIENTS = 8
ALL_PROTOCOLS = 3
WEFT_TYPE = b"\x88\xb5"
noise = random.Random(1).randbytes


def crc32c(data):
    crc = 0xffffffff
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82f63b78 if crc & 1 else 0)
    return struct.pack("<I", crc ^ 0xffffffff)


def overhear(wanted):
    """A frame that this host's rank sends, so that the junk is as like the job's as can be."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as tap:
        tap.bind(("r0", ALL_PROTOCOLS))
        tap.settimeout(PATIENCE)
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            frame, (_, _, direction, _, _) = tap.recvfrom(2048)
            if direction == socket.PACKET_OUTGOING and len(frame) > 100 and wanted(frame):
                return frame
    sys.exit("the job sent nothing")


def spoilt(packet):
    """Junk, half a header, half of the token, and another wire version."""
    return [noise(40), packet[:6], packet[:5] + noise(4) + packet[9:],
            bytes([packet[0] + 0x10]) + packet[1:]]


def send_all(send, items):
    for item in items * ROUNDS:
        send(item)
        time.sleep(0.002)
    return len(items) * ROUNDS


def on_eth(_):
    real = overhear(lambda frame: frame[12:14] == WEFT_TYPE)

    def framed(packet):
        covered = real[18:38] + struct.pack("<H", len(packet)) + packet
        return real[:14] + crc32c(real[6:12] + covered) + covered

    frames = [*map(framed, spoilt(real[40:100])), real[:36], real[:-1], real[:28] + noise(60)]
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as raw:
        raw.bind(("r0", 0))
        return send_all(raw.send, frames)


def on_udp(port):
    real = overhear(lambda frame: frame[12:14] == b"\x08\x00" and frame[23] == socket.IPPROTO_UDP)
    datagrams = [struct.pack("<H", len(packet)) + packet for packet in spoilt(real[44:100])]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        return send_all(lambda datagram: udp.sendto(datagram, (TARGET, port)),
                        [*datagrams, b"", real[42:60], b"\xff\xff" + noise(1400)])


def call(port, first_bytes):
    client = socket.socket()
    client.settimeout(PATIENCE)
    # If this process is slow, it may be dropped for silence before it has spoken.
    with contextlib.suppress(ConnectionResetError, BrokenPipeError):
        client.connect((TARGET, port))
        client.sendall(first_bytes)
    return client


def await_drops(clients, left):
    """Until the rank has hung up on all but that many, and returns those."""
    deadline = time.monotonic() + PATIENCE
    while len(clients) > left:
        if time.monotonic() > deadline:
            sys.exit(f"{len(clients)} clients were not dropped")
        dropped = select.select(clients, [], [], 1)[0]
        clients = [client for client in clients if client not in dropped]
    return clients


def on_tcp(port):
    def framed(length, packet):
        return struct.pack("<I", length) + crc32c(struct.pack("<I", length)) + packet

    # The last two are a greeting for another job, and a frame of 16 MiB.
    firsts = [noise(1000), b"GET / HTTP/1.0\r\n\r\n", framed(64, noise(64)), framed(0xffffff, b"")]
    await_drops([call(port, first) for first in firsts], 0)
    # Nothing, half a header, or a header and half of what it announces.
    halves = [b"", noise(4), framed(64, noise(32))]
    kept = await_drops([call(port, halves[i % 3]) for i in range(SILENT_CLIENTS)], KEPT_CLIENTS)
    if os.fork() == 0:
        os.closerange(0, 3)
        await_drops(kept, 0)
        os._exit(0)
    return len(firsts) + SILENT_CLIENTS - KEPT_CLIENTS


if __name__ == "__main__":
    print({"eth": on_eth, "udp": on_udp, "tcp": on_tcp}[sys.argv[1]](int(sys.argv[2])))
