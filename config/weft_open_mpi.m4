# WEFT_CHECK_OPEN_MPI
# -------------------
# Finds the Open MPI that the component will be loaded into, through its compiler wrapper.
# Sets MPI_CPPFLAGS and MPI_LIBS for MPI programs, and OPAL_CFLAGS besides for the component.
AC_DEFUN([WEFT_CHECK_OPEN_MPI], [
AC_ARG_WITH([mpi],
    [AS_HELP_STRING([--with-mpi=DIR], [Open MPI's prefix (default: that of mpicc on PATH)])])
AC_ARG_WITH([mpi-source],
    [AS_HELP_STRING([--with-mpi-source=DIR],
        [the source tree of that Open MPI, for headers that were not installed, as on Debian 13])])
AC_ARG_VAR([MPICC], [Open MPI's compiler wrapper])
AS_CASE([$with_mpi], [""|yes|no], [weft_mpi_path=$PATH], [weft_mpi_path=$with_mpi/bin])
AS_IF([test -z "$MPICC"], [AC_PATH_PROGS([MPICC], [mpicc mpicc.openmpi], [], [$weft_mpi_path])])
AS_IF([test -z "$MPICC" || ! $MPICC --showme:version >/dev/null 2>&1],
    [AC_MSG_ERROR([Open MPI's mpicc is missing. On Debian: apt-get install libopenmpi-dev.
If Open MPI is installed elsewhere, pass --with-mpi=DIR.])])

# As system headers, so that their warnings are not ours.
MPI_CPPFLAGS=
for weft_dir in `$MPICC --showme:incdirs`; do
    AS_IF([test "$weft_dir" != /usr/include], [MPI_CPPFLAGS="$MPI_CPPFLAGS -isystem $weft_dir"])
    AS_IF([test -d "$weft_dir/openmpi"], [MPI_CPPFLAGS="$MPI_CPPFLAGS -isystem $weft_dir/openmpi"])
done
MPI_LIBS=`$MPICC --showme:link`

# The inline free lists in Open MPI's headers use a 16-byte compare-and-swap.
AS_CASE([$host_cpu], [x86_64], [OPAL_CFLAGS=-mcx16], [OPAL_CFLAGS=])

weft_saved_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $MPI_CPPFLAGS $HWLOC_CFLAGS"
WEFT_FIND_OPEN_MPI_VERSION
AS_CASE([$with_mpi_source], [""|no], [], [WEFT_ADD_OPEN_MPI_SOURCE])
# 5.0's headers include those of PMIx, which mpicc does not name if that was installed apart.
AS_CASE([$weft_mpi_version], [5.*],
    [AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <pmix.h>]])], [],
        [for weft_dir in `$PKG_CONFIG --cflags-only-I pmix 2>&AS_MESSAGE_LOG_FD`; do
             OPAL_CFLAGS="$OPAL_CFLAGS -isystem ${weft_dir@%:@-I}"
         done])])
CPPFLAGS="$CPPFLAGS $OPAL_CFLAGS"
WEFT_CHECK_OPEN_MPI_HEADERS
CPPFLAGS=$weft_saved_cppflags

AC_SUBST([MPI_CPPFLAGS])
AC_SUBST([OPAL_CFLAGS])
AC_SUBST([MPI_LIBS])
AC_SUBST([MPI_VERSION], [$weft_mpi_version])
])

# WEFT_CHOOSE_COMPONENT_DIR
# -------------------------
# Sets componentdir. Also sets MPI_COMPONENT_DIR and MPI_SYSCONF_DIR to Open MPI's own folders, or
# to nothing on a host that has the headers and not ompi_info.
AC_DEFUN([WEFT_CHOOSE_COMPONENT_DIR], [
AC_ARG_WITH([component-dir],
    [AS_HELP_STRING([--with-component-dir=DIR],
        [where the components go (default: LIBDIR/openmpi). "mpi" is Open MPI's own folder,
         where mpirun needs no setting to find it])])
weft_mpi_bin=`command -v $MPICC | sed 1q`
weft_mpi_bin=`AS_DIRNAME(["$weft_mpi_bin"])`
weft_mpi_folder() {
    "$weft_mpi_bin/ompi_info" --path "$[]1" --parsable 2>&AS_MESSAGE_LOG_FD | sed -n "s/^path:$[]1://p"
}
AC_SUBST([MPI_COMPONENT_DIR], [`weft_mpi_folder pkglibdir`])
AC_SUBST([MPI_SYSCONF_DIR], [`weft_mpi_folder sysconfdir`])
AS_CASE([$with_component_dir],
    [""], [componentdir='${libdir}/openmpi'],
    [mpi], [componentdir=$MPI_COMPONENT_DIR],
    [/*], [componentdir=${with_component_dir%/}],
    [AC_MSG_ERROR([--with-component-dir takes an absolute path or "mpi", not "$with_component_dir".])])
AS_IF([test -z "$componentdir"],
    [AC_MSG_ERROR([cannot ask $weft_mpi_bin/ompi_info for Open MPI's folder.
On Debian: apt-get install openmpi-bin. Or name the folder: --with-component-dir=DIR.])])
AC_SUBST([componentdir])
])

# Sets weft_mpi_version, such as 5.0.7, and refuses a series that Weft does not know.
AC_DEFUN([WEFT_FIND_OPEN_MPI_VERSION], [
AC_MSG_CHECKING([the version of Open MPI])
AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <mpi.h>
weft_version OMPI_MAJOR_VERSION OMPI_MINOR_VERSION OMPI_RELEASE_VERSION]])],
    [weft_mpi_version=`grep -v '^@%:@' conftest.i | tr '\n' ' ' |
        sed -E 's/.*weft_version +([[^ ]]+) +([[^ ]]+) +([[^ ]]+).*/\1.\2.\3/'`],
    [weft_mpi_version=unknown])
AC_MSG_RESULT([$weft_mpi_version])
AS_CASE([$weft_mpi_version], [4.1.*|5.0.*], [],
    [AC_MSG_ERROR([Weft needs Open MPI 4.1 or 5.0, and the version of $MPICC is $weft_mpi_version.
Pass --with-mpi=DIR to name another installation.])])
])

# The tree is searched last, so that it gives only what the installation lacks. Headers of another
# release might compile, and yet lay a structure out differently.
AC_DEFUN([WEFT_ADD_OPEN_MPI_SOURCE], [
AS_IF([test ! -f "$with_mpi_source/VERSION" || test ! -f "$with_mpi_source/opal/mca/btl/btl.h"],
    [AC_MSG_ERROR([--with-mpi-source=$with_mpi_source is not the top of an Open MPI source tree.
Name the folder that holds VERSION and opal/.])])
weft_source_version=`sed -nE 's/^(major|minor|release)=//p' "$with_mpi_source/VERSION" | paste -sd .`
AS_IF([test "$weft_source_version" != "$weft_mpi_version"],
    [AC_MSG_ERROR([--with-mpi-source holds Open MPI $weft_source_version, but $MPICC is of $weft_mpi_version.
Name the source of the same release.])])
OPAL_CFLAGS="$OPAL_CFLAGS -idirafter `cd "$with_mpi_source" && pwd`"
])

AC_DEFUN([WEFT_CHECK_OPEN_MPI_HEADERS], [
AC_MSG_CHECKING([for Open MPI's development headers])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include "$srcdir/component/compat.h"]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include "opal_config.h"]])],
        [AC_MSG_ERROR([some of Open MPI's development headers are missing or do not compile (see
config.log). Debian 13's libopenmpi-dev lacks a few. Unpack the source of Open MPI $weft_mpi_version
(on Debian: apt-get source openmpi) and pass --with-mpi-source=DIR. It need not be built.])],
        [AC_MSG_ERROR([Open MPI's development headers are missing (see config.log).
On Debian: apt-get install libopenmpi-dev. An Open MPI built from source needs --with-devel-headers.])])])
])
