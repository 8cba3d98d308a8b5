"""Open MPI's settings for the guests. All go in the environment, where --mca overrides them."""

import os
from collections.abc import Sequence
from pathlib import Path

from . import MANAGEMENT_SUBNET, SCRIPT, SHARED, STATE, Refusal, require_tool

# Loading and trying every component takes most of an emulated job's time.
COMPONENTS = {
    "pml": "ob1", "btl": "self,weft", "mtl": "^ofi,psm,psm2", "osc": "rdma,sm", "plm": "rsh",
    "coll": "basic,inter,libnbc,self,tuned", "ras": "^slurm,tm,gridengine,lsf,alps",
}


def environment() -> dict[str, str]:
    settings = COMPONENTS | {
        "orte_tmpdir_base": str(STATE / "sessions"),
        "hwloc_base_binding_policy": "none",
        "rmaps_base_oversubscribe": "1",
        "oob_tcp_if_include": MANAGEMENT_SUBNET,
    }
    if folder := os.environ.get("WEFT_COMPONENT_DIR"):
        if not Path(folder).is_dir():
            raise Refusal(f"WEFT_COMPONENT_DIR is not a folder: {folder}")
        settings["mca_base_component_path"] = f"{Path(folder).resolve()}:SYSTEM_DEFAULT"
    return {f"OMPI_MCA_{name}": value for name, value in settings.items()} | {
        "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "HWLOC_PLUGINS_PATH": str(STATE / "none"), "HWLOC_COMPONENTS": "-x86,-linuxio",
    }


def mpirun(guests: Sequence[str], slots: int, arguments: Sequence[str]) -> None:
    """Becomes mpirun. It stays on the switch, where it is not emulated."""
    # Open MPI splits an agent's command at spaces and colons, which the checkout's path may hold.
    # The daemons never use the agent, but insist on seeing it.
    agent = SHARED / f"guest.{os.getpid()}"
    agent.symlink_to(SCRIPT)
    hostfile = STATE / f"hostfile.{os.getpid()}"
    hostfile.write_text("".join(f"{guest} slots={slots}\n" for guest in guests))
    launcher = {
        "OMPI_MCA_orte_default_hostfile": str(hostfile),
        "OMPI_MCA_plm_rsh_agent": f"{agent} _rsh",
        "OMPI_MCA_plm_rsh_no_tree_spawn": "1",
        # A daemon that left its session would be killed with it.
        "OMPI_MCA_orte_leave_session_attached": "1",
    }
    os.execve(require_tool("mpirun", "openmpi-bin"), ["mpirun", *arguments],
              environment() | launcher | dict(os.environ))
