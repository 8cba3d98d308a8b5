"""LAMMPS computes over Weft exactly what it does over btl/tcp. Collected only if WEFT_LAMMPS_DIR
names a folder that holds lmp, built with the KSPACE package."""

import re

import pytest

from harness.programs import assert_ran_on_weft, installed

pytestmark = pytest.mark.full

CELLS = 8
ATOMS = 4 * CELLS ** 3
STEPS = 100
# A molten salt. Atoms cross between the ranks, and the long-range forces need a parallel FFT.
INPUT = f"""
units lj
atom_style charge
lattice fcc 0.8
region cube block 0 {CELLS} 0 {CELLS} 0 {CELLS}
create_box 1 cube
create_atoms 1 box
mass 1 1
variable sign atom 2*(id%2)-1
set group all charge v_sign
velocity all create 2.5 1 loop geom
pair_style lj/cut/coul/long 2.5
pair_coeff * * 1 1
kspace_style pppm 1e-3
neigh_modify delay 0
fix motion all nve
thermo 10
thermo_style custom step temp pe elong press
thermo_modify format float %.17g
run {STEPS}
write_dump all custom atoms id x y z vx vy vz modify sort id format float %.17g
"""
# At each step, at least one face of the cube crosses between the hosts as coordinates.
PAYLOAD = STEPS * 2 * CELLS ** 2 * 3 * 8


def simulate(cluster, folder, **options):
    """Returns the job, and its results to the last bit: the totals over time, and every atom."""
    folder.mkdir()
    (folder / "input").write_text(INPUT)
    job = cluster.start([installed("WEFT_LAMMPS_DIR", "lmp"), "-in", "input"], per_host=2,
                        mpirun=["--wdir", folder], **options).finish()
    assert job.status == 0
    totals = re.search(r"^ *Step .*?\n(.*?)^Loop time", job.stdout, re.M | re.S)[1].splitlines()
    atoms = (folder / "atoms").read_text().partition("ITEM: ATOMS")[2].splitlines()[1:]
    assert (len(totals), len(atoms)) == (STEPS // 10 + 1, ATOMS)
    return job, (totals, atoms)


def test_lammps_gives_the_results_of_btl_tcp(cluster, backend, tmp_path):
    reference, expected = simulate(cluster, tmp_path / "tcp", btl="self,vader,tcp")
    reference.payload = PAYLOAD
    reference.assert_carried_by_btl_tcp()

    job, results = simulate(cluster, tmp_path / "weft", backends=backend)
    assert_ran_on_weft(job, backend, PAYLOAD)
    assert results == expected
