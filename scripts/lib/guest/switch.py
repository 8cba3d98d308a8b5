"""The guests' wiring: one bridge a network, whose port to a guest is the tap NETWORK-GUEST."""

import json
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import STATE, SWITCH_ADDRESS, Refusal, management_address


@dataclass
class Switch:
    guests: list[str]
    rails: list[str]

    @staticmethod
    def load() -> "Switch":
        """Also the guard that keeps every subcommand off the machine's own network."""
        try:
            return Switch(**json.loads((STATE / "switch").read_text()))
        except FileNotFoundError:
            raise Refusal("this works only inside 'guest boot -- COMMAND'") from None

    def networks(self) -> list[str]:
        """A lone guest's rails lead nowhere, and so are dummy links."""
        return ["mgmt", *self.rails] if len(self.guests) > 1 else ["mgmt"]

    def number(self, guest: str) -> int:
        if guest not in self.guests:
            raise Refusal(f"the guest must be one of: {' '.join(self.guests)}; not '{guest}'")
        return self.guests.index(guest)

    def create(self) -> None:
        for setting, value in (("ipv6/conf/default/disable_ipv6", "1"), ("ipv4/ip_forward", "0")):
            if (path := Path("/proc/sys/net", setting)).exists():
                path.write_text(value)
        lines = ["link set lo up"]
        for network in self.networks():
            lines += [f"link add {network} up type bridge mcast_snooping 0"]
            for guest in self.guests:
                lines += [f"tuntap add {network}-{guest} mode tap",
                          f"link set {network}-{guest} master {network} up"]
        _ip([*lines, f"address add {SWITCH_ADDRESS}/24 dev mgmt"])

        socket.sethostname("switch")
        names = ["127.0.0.1 localhost", f"{SWITCH_ADDRESS} switch"]
        names += [f"{management_address(self.number(guest))} {guest}" for guest in self.guests]
        (STATE / "hosts").write_text("\n".join(names) + "\n")
        subprocess.run(["mount", "-n", "--bind", STATE / "hosts", "/etc/hosts"], check=True)
        (STATE / "switch").write_text(json.dumps(vars(self)))

    def set_rail(self, rail: str, passes: bool) -> None:
        """The guests keep their carrier, as when a link beyond their own switch fails."""
        if rail not in self.networks()[1:]:
            raise Refusal(f"no rail '{rail}' joins two guests")
        _ip([f"link set {rail}-{guest} {f'master {rail}' if passes else 'nomaster'}"
             for guest in self.guests])


def _ip(lines: list[str]) -> None:
    result = subprocess.run(["ip", "-batch", "-"], input="\n".join(lines), text=True,
                            stderr=subprocess.PIPE)
    if result.returncode != 0:
        raise Refusal(f"cannot wire the guests, which needs bridges and /dev/net/tun: "
                      f"{result.stderr}")
