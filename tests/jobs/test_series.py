"""What lets one source serve each series of Open MPI, as far as one can show it alone."""

import re

import pytest

from harness import call
from harness.launcher import BTL_TCP, despite_launcher


@pytest.mark.parametrize("framework", ["btl", "coll"])
def test_component_names_only_libmpi_and_finds_every_symbol_through_it(build, framework):
    component = build / f"mca_{framework}_weft.so"
    needed = re.findall(r"Shared library: \[lib([\w-]+)", call("readelf", "-d", component).stdout)
    assert "mpi" in needed
    assert not {"open-pal", "pmix"} & set(needed)

    result = call("ldd", "--function-relocs", component)
    assert "undefined symbol" not in result.stdout + result.stderr


def start_from_a_prefix(cluster, build, tmp_path, cases, **options):
    folder = tmp_path / "lib/openmpi"
    if not folder.exists():
        folder.mkdir(parents=True)
        for component in build.glob("mca_*_weft.so"):
            (folder / component.name).symlink_to(component)
    cluster.component_dir = None
    return cluster.start(
        cases, report=None, mpirun=["--oversubscribe"],
        environment={"OMPI_MCA_mca_base_component_path": f"{folder}:SYSTEM_DEFAULT",
                     "PMIX_MCA_mca_base_component_path": str(tmp_path)}, **options)


def test_job_started_from_a_prefix_is_quiet(cluster, build, tmp_path):
    job = start_from_a_prefix(cluster, build, tmp_path, "pingpong").finish().succeeded()
    assert job.stderr == ""
    assert job.switch("kind.r0.eth.bytes") > 0


def test_children_of_such_a_job_find_weft(cluster, build, tmp_path):
    def run(**options):
        return start_from_a_prefix(cluster, build, tmp_path,
                                   "--timeout 20 --scale 1 pingpong spawn",
                                   **options).finish().succeeded()

    job = despite_launcher(run, lambda: run(btl=BTL_TCP))
    assert job.printed("joined")
    assert job.stderr == ""
    assert job.switch("kind.r0.eth.bytes") > 0
