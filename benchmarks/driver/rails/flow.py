"""A plain TCP flow, for a job to share a bottleneck with.

Usage: flow.py ADDRESS SECONDS [CONGESTION-CONTROL]

With a congestion control, which may be "default", it is the source. Without, it is the sink, and
prints what arrived as weft-bench's traces do.
"""

import socket
import sys
import time

TCP_CONGESTION = 13
PORT = 5001
CHUNK = 1 << 16
MAX_CHUNKS = 1 << 20
PATIENCE = 30


def sink(address: str) -> None:
    with socket.create_server((address, PORT)) as listener:
        print("listening", flush=True)
        connection, _ = listener.accept()
    total, arrivals = 0, []
    while data := connection.recv(CHUNK):
        total += len(data)
        arrivals.append((time.monotonic(), total))
        # Fewer, longer reads leave the cores to the ranks.
        time.sleep(0.001 if len(data) < CHUNK else 0)
    for moment, total in arrivals:
        print(f"arrived {moment:.6f} {total}")


def source(address: str, seconds: float, control: str) -> None:
    with socket.socket() as connection:
        if control != "default":
            connection.setsockopt(socket.IPPROTO_TCP, TCP_CONGESTION, control.encode())
        connection.connect((address, PORT))
        end = time.monotonic() + seconds
        for _ in range(MAX_CHUNKS):
            if time.monotonic() > end:
                break
            connection.sendall(bytes(CHUNK))


if __name__ == "__main__":
    socket.setdefaulttimeout(PATIENCE)
    if len(sys.argv) > 3:
        source(sys.argv[1], float(sys.argv[2]), sys.argv[3])
    else:
        sink(sys.argv[1])
