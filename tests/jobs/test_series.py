"""What lets one source serve two series of Open MPI, as far as either can show it alone."""

import re

import pytest

from harness import OPEN_MPI_5, OPEN_MPI_VERSION, SOURCE_DIR, call

LAUNCHER_FAULT = re.compile(r"PRTE|PMIX ERROR|dpm\.c|LAUNCHER JOB OBJECT|case spawn: not finished")


def test_component_names_only_libmpi_and_finds_every_symbol_through_it(build):
    component = build / "mca_btl_weft.so"
    needed = re.findall(r"Shared library: \[lib([\w-]+)", call("readelf", "-d", component).stdout)
    assert "mpi" in needed
    assert not {"open-pal", "pmix"} & set(needed)

    result = call("ldd", "--function-relocs", component)
    assert "undefined symbol" not in result.stdout + result.stderr


def start_as_the_readme_says(cluster, build, tmp_path, cases):
    folder = tmp_path / "lib/openmpi"
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / "mca_btl_weft.so").symlink_to(build / "mca_btl_weft.so")
    cluster.component_dir = None
    return cluster.start(
        cases, report=None, mpirun=["--oversubscribe"],
        environment={"OMPI_MCA_mca_base_component_path": f"{folder}:SYSTEM_DEFAULT",
                     "PMIX_MCA_mca_base_component_path": str(tmp_path)})


def test_job_started_as_the_readme_says_is_quiet(cluster, build, tmp_path):
    job = start_as_the_readme_says(cluster, build, tmp_path, "pingpong").finish().succeeded()
    assert job.stderr == ""
    assert job.switch("kind.r0.eth.bytes") > 0


def test_children_of_such_a_job_find_weft(cluster, build, tmp_path):
    # Open MPI 5.0's launcher fails about one spawn in four, over btl/tcp too.
    for _ in range(10 if OPEN_MPI_5 else 1):
        launch = start_as_the_readme_says(cluster, build, tmp_path,
                                          "--timeout 20 --scale 1 pingpong spawn")
        job = launch.finish()
        assert "weft:" not in job.stderr
        if not LAUNCHER_FAULT.search(job.stderr):
            break
    assert job.succeeded().printed("joined")
    assert job.switch("kind.r0.eth.bytes") > 0


@pytest.mark.parametrize("version, cause", [
    (None, "is not the top of an Open MPI source tree"),
    ("major=5\nminor=0\nrelease=99\n", f"holds Open MPI 5.0.99, but .* is of {OPEN_MPI_VERSION}"),
], ids=["none", "another-release"])
def test_configure_refuses_the_wrong_source_tree(tmp_path, version, cause):
    tree = tmp_path / "tree"
    (tree / "opal/mca/btl").mkdir(parents=True)
    if version:
        (tree / "VERSION").write_text(version)
        (tree / "opal/mca/btl/btl.h").touch()
    result = call("env", "-C", tmp_path, SOURCE_DIR / "configure", f"--with-mpi-source={tree}",
                  check=False)
    assert result.returncode != 0
    assert re.search(cause, result.stderr)
