"""The command line of scripts/guest."""

import os
import sys
from argparse import REMAINDER, ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable

from . import SCRIPT, SHARED, Refusal, channel, kernel, machines, open_mpi
from .switch import Switch

DESCRIPTION = f"""\
Boots QEMU guests g0, g1, ... under software emulation, with Debian's kernel and its soft-RoCE
driver. Guest G has the address 10.(R+1).0.(G+1)/24 and the RDMA device rxeR on its rail rR. Its
interface "mgmt" carries commands and the launcher. Nothing reaches this machine's own network, and
nothing outlives the script. It needs /dev/net/tun, and user namespaces or root.

A guest sees this machine's files as they were when it first read them. What it writes is lost,
except in {SHARED}, which the guests and the switch have in common.

  WEFT_GUEST_CACHE     where the kernel is unpacked (default: build-guest in the source tree)
  WEFT_COMPONENT_DIR   the folder that holds mca_btl_weft.so, if that is not installed

Commands in a guest get CI and the variables that begin with {" ".join(channel.PASSED_ON)}.
Open MPI there loads few components, and only the BTLs self and weft, unless told otherwise."""


def _number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise ArgumentTypeError(f"must be a whole number from {least} to {most}, not '{text}'")
        return int(text)
    return parse


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="guest", description=DESCRIPTION,
                            formatter_class=RawDescriptionHelpFormatter)
    actions = parser.add_subparsers(dest="action", required=True)
    for name, text in (("run", "boot, run a command in g0, and exit with its status"),
                       ("boot", "the same, but the command runs outside, on the guests' switch")):
        action = actions.add_parser(name, help=text, description=text)
        for option, default, least, most, meaning in (
                ("guests", 1, 1, 8, "how many"), ("cpus", 2, 1, 64, "of each guest"),
                ("rails", 1, 1, 8, "of each guest"), ("memory", 1024, 256, 65536, "MiB a guest"),
                ("timeout", 600, 1, 86400, "seconds until all is ended, with status 124")):
            action.add_argument(f"--{option}", type=_number(least, most), default=default,
                                metavar="N", help=f"{meaning} (default {default})")
        action.add_argument("command", nargs="+", metavar="-- COMMAND")
    actions.add_parser("fetch", help="only download and unpack the kernel")

    action = actions.add_parser("exec", help="on the switch: run a command in a guest")
    action.add_argument("guest")
    action.add_argument("command", nargs=REMAINDER)
    actions.add_parser("mpirun", help="on the switch: [--ranks-per-host K] MPIRUN-ARGUMENT...")
    for name, text in (("cut", "silence a rail"), ("repair", "let a rail pass packets again")):
        actions.add_parser(name, help=f"on the switch: {text}").add_argument("rail")
    return parser


def _mpirun(arguments: list[str]) -> None:
    slots = 1
    if arguments[:1] == ["--ranks-per-host"]:
        slots, arguments = _number(1, 1024)("".join(arguments[1:2])), arguments[2:]
    open_mpi.mpirun(Switch.load().guests, slots, arguments)


def _dispatch(arguments: list[str]) -> int:
    match arguments:
        case ["mpirun", *rest]:
            _mpirun(rest)
        # Stands in for ssh, so the words after the guest are a shell command.
        case ["_rsh", guest, *words]:
            return channel.run(Switch.load().number(guest), ["sh", "-c", " ".join(words)])
        case ["exec", guest, *command] if command:
            return channel.run(Switch.load().number(guest), command)
        case ["_init", *rest]:
            options = _parser().parse_args(rest)
            prefix = [str(SCRIPT), "exec", "g0"] if options.action == "run" else []
            return machines.init(options, prefix + options.command)

    options = _parser().parse_args(arguments)
    match options.action:
        case "run" | "boot":
            return machines.enter_namespaces(arguments)
        case "fetch":
            kernel.fetch()
        case "cut" | "repair":
            Switch.load().set_rail(options.rail, passes=options.action == "repair")
        case "exec":
            raise Refusal("exec needs a guest and a command")
    return 0


def main(arguments: list[str]) -> int:
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    try:
        return _dispatch(arguments)
    except (Refusal, ArgumentTypeError, OSError) as reason:
        print(f"weft guest: {reason}", file=sys.stderr)
        return 2
