"""Runs a command in a guest, by way of its agent on the management link."""

import os
import selectors
import shlex
import socket
import sys
from collections.abc import Sequence

from . import AGENT_PORT, SWITCH_ADDRESS, Refusal, management_address, open_mpi

PASSED_ON = ("WEFT_", "OMPI_", "PMIX_", "CMOCKA_", "ASAN_", "UBSAN_", "TSAN_")


def is_listening(guest: int) -> bool:
    try:
        socket.create_connection((management_address(guest), AGENT_PORT), timeout=0.2).close()
    except OSError:
        return False
    return True


def _environment() -> list[str]:
    variables = {"PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", "HOME": "/run"}
    variables |= open_mpi.environment()
    variables |= {name: value for name, value in os.environ.items()
                  if name == "CI" or name.startswith(PASSED_ON)}
    return [f"{name}={value}" for name, value in variables.items()]


def run(guest: int, command: Sequence[str]) -> int:
    """Passes on the command's two outputs as they come, and returns its status."""
    # The guest calls back once for each output, which keeps them apart with no framing.
    listeners = {target: socket.create_server((SWITCH_ADDRESS, 0)) for target in (1, 2)}
    request = "exec " + " ".join(f"{target}>/dev/tcp/{SWITCH_ADDRESS}/{listener.getsockname()[1]}"
                                 for target, listener in listeners.items())
    request += f"; cd {shlex.quote(os.getcwd())} && export {shlex.join(_environment())}"
    request += f" && exec -- {shlex.join(command)}\0"

    with socket.create_connection((management_address(guest), AGENT_PORT)) as agent:
        agent.sendall(os.fsencode(request))
        _relay({listener.accept()[0]: target for target, listener in listeners.items()})
        status = agent.makefile().readline()
    if not status.strip().isdigit():
        raise Refusal(f"g{guest} gave no status for {command[0]}, but '{status}'")
    return int(status)


def _relay(streams: dict[socket.socket, int]) -> None:
    with selectors.DefaultSelector() as selector:
        for stream, target in streams.items():
            selector.register(stream, selectors.EVENT_READ, (sys.stdout, sys.stderr)[target - 1])
        while selector.get_map():
            for key, _ in selector.select():
                if data := os.read(key.fd, 65536):
                    key.data.buffer.write(data)
                    key.data.buffer.flush()
                else:
                    selector.unregister(key.fileobj)
