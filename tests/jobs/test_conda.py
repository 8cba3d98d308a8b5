"""conda-forge's Open MPI, which has no development headers. Its compiler has glibc 2.28's."""

import os
import shutil

import pytest

from harness import FULL, PATIENCE, SOURCE_DIR
from harness.machine import NOBODY

CACHE = SOURCE_DIR / "build-conda"
ACTIVATE = ("export CONDA_PREFIX=$HOME/env PATH=$HOME/env/bin:$PATH; "
            'for file in env/etc/conda/activate.d/*.sh; do source "$file" >/dev/null; done')
PROGRAM = """
from mpi4py import MPI
world, size = MPI.COMM_WORLD, 3_000_000
got = bytearray(size)
other = 1 - world.rank
world.Sendrecv(bytes([world.rank + 1]) * size, other, recvbuf=got, source=other)
assert got == bytes([other + 1]) * size
print(f"ok exchange bytes={size}\\n", end="")
"""


def run_mpi4py(machine):
    machine.outside(machine.home / "exchange.py").write_text(PROGRAM)
    return machine.run_job(ACTIVATE, "$HOME/env/bin/python $HOME/exchange.py")


@pytest.fixture
def micromamba():
    if not (CACHE / "packages").exists():
        pytest.skip("conda-forge's packages are not in build-conda, where scripts/check puts them")
    return shutil.which("micromamba")


def test_install_needs_no_option_and_one_for_another_open_mpi_is_ignored(machine, build,
                                                                         micromamba):
    machine.shell(f"{micromamba} create --offline --yes --root-prefix {CACHE} --prefix ./env "
                  f"--file {CACHE}/packages && mkdir -p .openmpi/components && "
                  f"cp {build}/mca_*_weft.so .openmpi/components && chown -Rh {NOBODY} .",
                  root=True)
    machine.shell("! find env -name opal_config.h -o -name pmix.h | grep .")
    run_mpi4py(machine).assert_carried_by_btl_tcp()

    machine.unpack_tarball()
    machine.shell(f"{ACTIVATE}; cd source && ./configure --enable-werror CFLAGS=-O0 CPPFLAGS= && "
                  f"make -j{os.cpu_count()} install LTO_CFLAGS=", timeout=4 * PATIENCE)
    assert machine.shell("objdump -T env/bin/weft-* env/lib/openmpi/*weft.so | "
                         "grep -E 'GLIBC_2.(29|[3-9][0-9])'", check=False).stdout == ""
    run_mpi4py(machine).assert_carried_by("auto")
    assert "env/lib/openmpi/mca_btl_weft.so" in machine.shell(f"{ACTIVATE}; weft-info").stdout
    # Debian's, by the components in the home folder.
    machine.run_job("export OPAL_PREFIX=/usr/").assert_carried_by("auto")


@FULL
def test_recipe_builds_from_a_clone_and_runs_mpi4py(machine, micromamba):
    """It fetches what the recipe names."""
    machine.clone()
    tool = f"{micromamba} create --yes --root-prefix ./cache --override-channels"
    machine.shell(f"{tool} -c conda-forge --prefix ./builder rattler-build && "
                  "builder/bin/rattler-build build --recipe source/packaging/conda && "
                  f"{tool} -c $HOME/output -c conda-forge --prefix ./env weft mpi4py",
                  timeout=10 * PATIENCE)
    run_mpi4py(machine).assert_carried_by("auto")
