"""component/abi against Open MPI's real headers, and against a library that differs from it.

WEFT_OPEN_MPI_HEADERS holds further flags for the compiler, where mpicc's do not find those headers.
"""

import os
import platform
import re
import shutil

import pytest

from harness import FULL, SOURCE_DIR, call


def check(source):
    folders = call("mpicc", "--showme:incdirs").stdout.split()
    flags = [f"-I{folder}{inner}" for folder in folders for inner in ("", "/openmpi")]
    flags += ["-mcx16"] if platform.machine() == "x86_64" else []
    return call(source / "scripts/check-abi", *flags,
                *os.environ.get("WEFT_OPEN_MPI_HEADERS", "").split(), check=False)


def test_declarations_equal_the_real_headers():
    result = check(SOURCE_DIR)
    assert re.fullmatch(r"[2-9]\d\d names, 0 differences\n", result.stdout), result.stderr
    assert result.returncode == 0


def test_comparison_finds_each_kind_of_mistake(tmp_path):
    shutil.copytree(SOURCE_DIR / "component/abi", tmp_path / "component/abi")
    (tmp_path / "scripts").mkdir()
    shutil.copy(SOURCE_DIR / "scripts/check-abi", tmp_path / "scripts")
    mistakes = [
        ("btl.h", "MCA_BTL_NO_ORDER = 255", "MCA_BTL_NO_ORDER = 0", "MCA_BTL_NO_ORDER is 255"),
        ("btl.h", "btl_latency, btl_bandwidth", "btl_bandwidth, btl_latency", "btl_latency is at"),
        ("btl.h", "unused_room[40]", "unused_room[4]", "mca_btl_base_module_t has"),
        ("pml.h", "(void *buffer, size_t count", "(void *buffer, int count", "pml_irecv(2) has 8"),
        ("mca.h", "var_deregister(int index)", "var_deregister(void)", "takes other arguments"),
        ("osc.h", "    int32_t unused;\n", "", "ompi_win_t has"),
        ("object.h", "unused_condition[3]", "unused_condition[2]", "fl_allocations is at"),
    ]
    for name, right, wrong, _ in mistakes:
        file = tmp_path / "component/abi" / name
        assert right in file.read_text()
        file.write_text(file.read_text().replace(right, wrong))
    result = check(tmp_path)
    assert result.returncode == 1
    assert [said for *_, said in mistakes if said not in result.stdout] == []


@pytest.mark.parametrize("name, cause", [
    ("ompi_communicator_t", "has another layout of ompi_communicator_t_class. Build Weft again"),
    pytest.param("opal_object_t", "is a debugging build", marks=FULL),
    pytest.param("opal_free_list_t", "has another layout of opal_free_list_t_class", marks=FULL),
])
def test_weft_declines_another_layout_with_one_line_a_host(cluster, build, name, cause):
    wrapper = ["env", f"LD_PRELOAD={build}/tests/mpi/larger_class.so", f"CLASS={name}_class"]
    job = cluster.start("all-to-all", btl=None, per_host=2, wrapper=wrapper).finish()
    assert job.status == 0
    job.assert_carried_by_btl_tcp()
    assert sorted(line.split(":")[1] for line in job.complaints) == [" h0", " h1"]
    assert all("mca_btl_weft.so is not used" in line and cause in line for line in job.complaints)

    result = cluster.call("h0", *wrapper, build / "weft-info", check=False)
    assert result.returncode == 1 and cause in result.stderr
