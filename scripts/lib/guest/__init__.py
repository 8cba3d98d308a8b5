"""The parts of scripts/guest, and the names that they share."""

import shutil
from pathlib import Path

LIB = Path(__file__).resolve().parent
SCRIPT = LIB.parents[1] / "guest"

# On a /run of our own, so every set of guests has this path to itself.
STATE = Path("/run/weft-guest")
SHARED = STATE / "shared"

MANAGEMENT_SUBNET = "10.0.0.0/24"
SWITCH_ADDRESS = "10.0.0.254"
AGENT_PORT = 7000


class Refusal(Exception):
    """What the user is told, in place of a traceback."""


def management_address(guest: int) -> str:
    return f"10.0.0.{guest + 1}"


def require_tool(name: str, package: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise Refusal(f"{name} is missing. On Debian: apt-get install {package}")
    return path
