"""Each way of installing in docs/installing.md, from the source to a job and back to nothing."""

import os
import re

from harness import FULL, OPEN_MPI_5, PATIENCE

MAKE = f"make -j{os.cpu_count()}"
OPTIONAL = ("/usr/bin/python* /usr/include/infiniband /usr/include/cmocka* /usr/lib/*/libcmocka* "
            "/usr/lib/*/libibverbs.{a,so} /usr/bin/{git,*roff,*pkg*conf*} /usr/include/hwloc* "
            "/usr/lib/*/openmpi/include/openmpi/{opal,ompi,orte}_config.h")
AUTOTOOLS = "/usr/bin/{aclocal*,autoconf,autom4te,automake*,autoreconf,m4}"
LONG_BUILD_SECONDS = 3600


def build_with_nothing_optional(machine, origin, options):
    if origin == "tarball":
        machine.unpack_tarball()
        machine.shell(f"rm -rf {OPTIONAL} {AUTOTOOLS}", root=True)
    else:
        machine.clone()
        machine.shell(f"rm -rf {OPTIONAL}", root=True)
        machine.shell("cd source && ./autogen.sh")
    said = machine.shell(f"cd source && ./configure {options} CFLAGS=-O0 && "
                         f"{MAKE} LTO_CFLAGS=", timeout=4 * PATIENCE).stdout
    assert "needs cmocka" in said and "absent.o" in said


def assert_job_needs_no_source(machine, before=":"):
    machine.shell("mv source gone && chmod 0 gone")
    machine.run_job(before).assert_carried_by("auto")
    machine.shell("chmod 755 gone && mv gone source")


def assert_nothing_is_left(machine):
    """A file that was set aside and put back counts as added."""
    back = machine.shell("echo /usr/lib/*/pmix2/share/pmix-mca-params.conf").stdout.split()
    assert machine.added("usr") + machine.added("etc") == (back if OPEN_MPI_5 else [])
    assert "weft" not in machine.shell("dpkg-divert --list").stdout


def test_one_build_installs_for_its_user_and_for_all_with_no_setting(machine):
    build_with_nothing_optional(machine, "tarball", "")
    for root in False, True:
        said = machine.shell(f"cd source && {MAKE} install LTO_CFLAGS=", root=root).stdout
        if OPEN_MPI_5 and not root:  # on Debian 13
            machine.shell(f"echo '{said.splitlines()[-1].strip()}' >.openmpi/mca-params.conf")
        else:
            assert said.endswith("mpirun looks there by itself.\n")
        own = machine.shell("find .local .openmpi ! -type d -printf '%f '").stdout.split()
        shared = [os.path.basename(name) for name in machine.added("usr")]
        assert {"weft-info", "mca_btl_weft.so"} <= set(shared if root else own)
        assert (own if root else shared) == []
        assert_job_needs_no_source(machine)
        machine.shell("rm -f .openmpi/*.conf; cd source && make uninstall", root=root)
    assert_nothing_is_left(machine)
    machine.run_job().assert_carried_by_btl_tcp()


@FULL
def test_install_under_a_prefix_runs_a_job_by_the_lines_that_it_prints(machine):
    build_with_nothing_optional(machine, "clone", "--prefix=$HOME/weft")
    said = machine.shell(f"cd source && {MAKE} install").stdout
    assert_job_needs_no_source(machine, "; ".join(re.findall("export .*", said)))
    if not OPEN_MPI_5:
        machine.shell("mkdir .openmpi && echo mca_base_component_path = "
                      "$HOME/weft/lib/openmpi:SYSTEM_DEFAULT >.openmpi/mca-params.conf")
        assert_job_needs_no_source(machine)

    machine.shell("cd source && make uninstall")
    assert machine.shell("cd weft && find ! -type d -o -name weft").stdout == ""
    machine.shell("mpirun --version")  # though the line is still there


@FULL
def test_debian_package_is_found_with_no_setting_and_leaves_nothing(machine):
    machine.clone()
    machine.shell("cd source && DEB_BUILD_OPTIONS=nocheck "
                  "dpkg-buildpackage --build=binary --no-sign --no-pre-clean && rm -r ../source",
                  timeout=LONG_BUILD_SECONDS)
    machine.shell("dpkg --no-triggers --path-include='/usr/*' --install weft_*.deb", root=True)
    files = " ".join(machine.added("usr"))
    assert "/mca_btl_weft.so" in files and "/usr/share/doc/weft/docs/installing.md" in files
    for tool in machine.added("usr/bin"):
        assert f"/usr/share/man/man1/{os.path.basename(tool)}.1.gz" in files
    assert machine.shell(f"find {files} -perm /6000; getcap {files}", root=True).stdout == ""
    machine.run_job().assert_carried_by("auto")

    machine.shell("dpkg --no-triggers --remove weft", root=True)
    assert_nothing_is_left(machine)
    assert machine.shell("dpkg --status weft", check=False).returncode != 0


@FULL
def test_distcheck_passes_without_root(machine):
    machine.unpack_tarball()
    said = machine.shell(f"cd source && ./configure && {MAKE} distcheck VERBOSE=1 "
                         "DISTCHECK_CONFIGURE_FLAGS=CFLAGS=-O0 LTO_CFLAGS=",
                         timeout=LONG_BUILD_SECONDS).stdout
    assert "archives ready for distribution" in said
    assert "# SKIP:  0" in said
