"""Each way of installing in docs/installing.md, from the source to a job and back to nothing."""

import os

import pytest

from harness import FULL, PATIENCE
from harness.machine import Machine, make_tarball

MAKE = f"make -j{os.cpu_count()}"
OPTIONAL = ("/usr/bin/python* /usr/include/infiniband /usr/include/cmocka* /usr/lib/*/libcmocka* "
            "/usr/lib/*/pkgconfig/cmocka.pc /usr/lib/*/libibverbs.{a,so} /usr/bin/{git,*roff}")
AUTOTOOLS = "/usr/bin/{aclocal*,autoconf,autom4te,automake*,autoreconf,m4}"
LONG_BUILD_SECONDS = 3600


@pytest.fixture
def machine(build, tmp_path_factory):
    with Machine(build, make_tarball(build, tmp_path_factory)) as machine:
        yield machine


def build_with_nothing_optional(machine, origin, options):
    if origin == "tarball":
        machine.unpack_tarball()
        machine.shell(f"rm -rf {OPTIONAL} {AUTOTOOLS}", root=True)
    else:
        machine.copy_checkout()
        machine.shell(f"rm -rf {OPTIONAL}", root=True)
        machine.shell("cd source && ./autogen.sh")
    said = machine.shell(f"cd source && ./configure {options} CFLAGS=-O0 && "
                         f"{MAKE} LTO_CFLAGS=", timeout=4 * PATIENCE).stdout
    assert "needs cmocka" in said and "absent.o" in said


def assert_job_needs_no_source(machine):
    machine.shell("mv source gone && chmod 0 gone")
    machine.run_job().assert_carried_by("auto")
    machine.shell("chmod 755 gone && mv gone source")


@pytest.mark.parametrize("origin", ["tarball", pytest.param("clone", marks=FULL)])
def test_install_in_a_home_folder_runs_a_job_by_the_line_that_it_prints(machine, origin):
    build_with_nothing_optional(machine, origin, "--prefix=$HOME/weft")
    line = machine.shell(f"cd source && {MAKE} install").stdout.splitlines()[-1].strip()
    assert line == f"mca_base_component_path = {machine.home}/weft/lib/openmpi:SYSTEM_DEFAULT"
    machine.shell(f"mkdir .openmpi && echo '{line}' >>.openmpi/mca-params.conf")
    assert_job_needs_no_source(machine)

    machine.shell("cd source && make uninstall")
    assert machine.shell("cd weft && find ! -type d -o -name weft").stdout == ""
    machine.shell("mpirun --version")  # though the line is still there


@FULL
@pytest.mark.parametrize("origin, options", [("tarball", ""),
                                             ("clone", "--with-component-dir=mpi")])
def test_install_for_all_users_runs_a_job(machine, origin, options):
    build_with_nothing_optional(machine, origin, options)
    said = machine.shell(f"cd source && {MAKE} install", root=True).stdout.splitlines()
    if options:
        assert said[-1] == "mpirun looks there by itself."
    else:
        file = said[-3].split()[-1].rstrip(":")
        # Debian's file does not end in a newline.
        machine.shell(f"test -f {file} && printf '\\n%s\\n' '{said[-1].strip()}' >>{file}",
                      root=True)
    assert any(name.endswith("/mca_btl_weft.so") for name in machine.added("usr"))
    assert_job_needs_no_source(machine)

    machine.shell("cd source && make uninstall", root=True)
    assert machine.added("usr") == []
    machine.run_job().assert_carried_by_btl_tcp()


@FULL
def test_debian_package_is_found_with_no_setting_and_leaves_nothing(machine):
    machine.unpack_tarball()
    version = machine.shell("source/configure --version").stdout.split()[2]
    machine.shell("cd source && DEB_BUILD_OPTIONS=nocheck "
                  "dpkg-buildpackage --build=binary --no-sign --no-pre-clean && rm -r ../source",
                  timeout=LONG_BUILD_SECONDS)
    machine.shell(f"dpkg --no-triggers --install weft_{version}_*.deb", root=True)
    files = " ".join(machine.added("usr"))
    assert "/mca_btl_weft.so" in files and "/usr/share/doc/weft/docs/installing.md" in files
    for tool in machine.added("usr/bin"):
        assert f"/usr/share/man/man1/{os.path.basename(tool)}.1.gz" in files
    assert machine.shell(f"find {files} -perm /6000; getcap {files}", root=True).stdout == ""
    machine.run_job().assert_carried_by("auto")

    machine.shell("dpkg --no-triggers --remove weft", root=True)
    assert machine.added("usr") == machine.added("etc") == []
    assert machine.shell("dpkg --status weft", check=False).returncode != 0


@FULL
def test_distcheck_passes_without_root(machine):
    machine.unpack_tarball()
    said = machine.shell(f"cd source && ./configure && {MAKE} distcheck "
                         "DISTCHECK_CONFIGURE_FLAGS=CFLAGS=-O0 LTO_CFLAGS=",
                         timeout=LONG_BUILD_SECONDS).stdout
    assert "archives ready for distribution" in said
    assert "# SKIP:  0" in said
