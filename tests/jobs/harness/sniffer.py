"""Runs a rank, and prints the protocols and traffic classes of the first packets on its rail."""

import socket
import subprocess
import sys

ETH_P_ALL, IPV4, IPV6 = 3, 0x800, 0x86dd
# Shorter ones may be the kernel's own, such as resets.
WITH_DATA = 100


def main():
    rail = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    rail.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    rail.bind(("r0", ETH_P_ALL))
    status = subprocess.run(sys.argv[1:], close_fds=False).returncode
    seen = set()
    try:
        while True:
            packet, (_, kind, *_) = rail.recvfrom(WITH_DATA)
            if len(packet) == WITH_DATA and kind == IPV4:
                seen.add((packet[9], packet[1]))
            elif len(packet) == WITH_DATA and kind == IPV6:
                seen.add((packet[6], int.from_bytes(packet[:2], "big") >> 4 & 0xff))
    except BlockingIOError:
        sys.stdout.write("".join(f"seen protocol={it[0]} traffic_class={it[1]}\n" for it in seen))
    sys.exit(status)


if __name__ == "__main__":
    main()
