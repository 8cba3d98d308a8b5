"""Gets sockets from the weft-rawsock that is named, and prints what their holder can then do.

It runs on a host of the cluster, and its frames stay on that host's loopback.
"""

import ctypes
import errno
import json
import select
import socket
import struct
import subprocess
import sys

WEFT, OTHER, ALL = 0x88b5, 0x88b6, 3
SO_ATTACH_FILTER, SO_DETACH_FILTER, SO_LOCK_FILTER = 26, 27, 44
SOL_PACKET, PACKET_ADD_MEMBERSHIP, PACKET_MR_PROMISC = 263, 1, 1
PACKET_FANOUT, PACKET_FANOUT_DATA, PACKET_FANOUT_CBPF = 18, 22, 6

ACCEPT_ALL = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0xffffffff))
PROGRAM = struct.pack("HP", 1, ctypes.addressof(ACCEPT_ALL))


def outcome(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "done"


def borrow():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    subprocess.run(sys.argv[1], stdout=theirs, stdin=subprocess.DEVNULL, timeout=60)
    grant, fds, _, _ = socket.recv_fds(ours, 64, 4, socket.MSG_DONTWAIT)
    return grant[8:18], [socket.socket(fileno=fd) for fd in fds]


def change_filter(held):
    return [outcome(held.setsockopt, socket.SOL_SOCKET, option, value) for option, value in
            [(SO_LOCK_FILTER, 0), (SO_DETACH_FILTER, 0), (SO_ATTACH_FILTER, PROGRAM)]]


def waiting(held):
    labels = set()
    while select.select([held], [], [], 0)[0]:
        labels.add(held.recv(2048)[28:].decode(errors="replace"))
    return sorted(labels)


def main():
    station, sockets = borrow()
    other_station, (witness, sender) = borrow()
    found = {"own": outcome(socket.socket, socket.AF_PACKET, socket.SOCK_RAW),
             "stations_differ": station != other_station, "station_bits": 8 * len(station),
             "protocols": [held.getsockname()[1] for held in sockets],
             "queued": [waiting(held) for held in sockets],
             "changes": [change_filter(held) for held in sockets]}

    promiscuous = struct.pack("iHH8x", socket.if_nametoindex("lo"), PACKET_MR_PROMISC, 0)
    for held in *sockets, witness:
        held.bind(("lo", ALL))
        held.setsockopt(SOL_PACKET, PACKET_ADD_MEMBERSHIP, promiscuous)
    # A socket on every protocol sees a frame as it leaves, so before this call returns.
    near_misses = [("near-miss", WEFT, station[:at] + bytes([byte ^ 1]) + station[at + 1:])
                   for at, byte in enumerate(station)]
    for label, kind, to in [("own", WEFT, station), ("other-protocol", OTHER, station),
                            ("other-station", WEFT, other_station), *near_misses]:
        frame = bytes(12) + struct.pack("!H4x", kind) + to + label.encode()
        sender.sendto(frame, ("lo", kind))
    found["seen"] = [waiting(held) for held in sockets]
    found["witness"] = waiting(witness)

    # A fan-out group has a program of its own, which runs before the filter.
    sockets[0].setsockopt(SOL_PACKET, PACKET_FANOUT, 1 | PACKET_FANOUT_CBPF << 16)
    found["fanout"] = outcome(sockets[0].setsockopt, SOL_PACKET, PACKET_FANOUT_DATA, PROGRAM)
    print(json.dumps(found))


if __name__ == "__main__":
    main()
